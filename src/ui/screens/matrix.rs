//! Rollouts by cluster. A bad row is a bad release, and a bad column is a bad cluster.

mod columns;

use columns::{Columns, HEAD_LINES, Zoom};
use ratatui::layout::Rect;

use super::{Response, Screen, overview, resting::Previewed};
use crate::{
    api::RolloutRef,
    observe::digest::Placed,
    page::{Line, Page, Row, Tone},
    rollout::{
        Phase,
        wording::{self, look},
    },
    ui::{
        context::Context,
        filter::Filter,
        keys::Command,
        panes,
        place::{Place, Subject},
        widgets::{
            Canvas, MAIN, Panes, Size, Split,
            table::{self, Column, TableRow},
        },
    },
};

const CELL: usize = 1;
const CLUSTER: usize = 2;

pub struct Matrix {
    panes: Panes,
    only: Vec<RolloutRef>,
    rows: Vec<RolloutRef>,
    columns: Columns,
    previewed: Previewed,
}

impl Matrix {
    pub fn new(only: Vec<RolloutRef>) -> Self {
        Self {
            panes: Panes::list_and(&["Cell", "Cluster"]),
            only,
            rows: Vec::new(),
            columns: Columns::default(),
            previewed: Previewed::default(),
        }
    }

    fn selected_cell<'a>(&self, cx: &Context<'a>) -> Option<(&RolloutRef, Option<(&'a Placed, usize)>)> {
        let rollout = self.rows.get(self.panes.cursor.at)?;
        Some((rollout, self.columns.worst(rollout, cx).get(self.columns.column()).copied().flatten()))
    }
}

impl Screen for Matrix {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn can_narrow(&self) -> bool {
        true
    }

    fn update(&mut self, cx: &Context) {
        let filter = Filter::parse(&self.panes.filter);
        let mut rows: Vec<_> = cx.digest().rows().collect();
        rows.retain(|row @ (summary, _)| {
            summary.rollout.kind.targets_clusters()
                && (self.only.is_empty() || self.only.contains(&summary.rollout))
                && overview::is_shown(self.panes.showing, *row)
                && overview::matches(&filter, *row, cx)
        });
        rows.sort_by_key(|row| overview::worst_first(*row));
        self.panes.sorting.apply(&mut rows, |row, by| overview::sort_key(*row, by));
        self.panes.cursor.replace(
            &mut self.rows,
            rows.into_iter().map(|(summary, _)| summary.rollout.clone()).collect(),
            cx.steady,
            |_| true,
        );

        self.columns.update(cx);
        if self.columns.selected.is_none() {
            let placed = self
                .rows
                .get(self.panes.cursor.at)
                .and_then(|rollout| cx.digest().targets(rollout))
                .into_iter()
                .flat_map(|targets| &targets.clusters);
            self.columns.selected = placed
                .filter(|placed| self.columns.position(&placed.cluster).is_some())
                .min_by_key(|placed| placed.cell)
                .map(|placed| placed.cluster.clone());
        }
        let narrowing = cx.hint(Command::Problems, self.panes.showing.next().words());
        let heading = self.panes.heading();
        heading.title = Line::of(Tone::Strong, "Rollouts by cluster");
        heading.hint = Line::join([cx.hint(Command::Group, "group by label"), narrowing], "  ");
        heading.legend = look::legend().and(Tone::Plain, "  · not placed");
    }

    fn preview(&mut self, cx: &Context) {
        self.previewed.select(self.rows.get(self.panes.cursor.at), cx);
        let cell = self.selected_cell(cx);
        let cluster = cell.and_then(|(_, worst)| Some(&worst?.0.cluster)).or(self.columns.selected_clusters().next());
        let mut page = Page::titled(Line::plain("Cell"));
        if let Some(((rollout, _), name)) = cell.zip(cluster).filter(|_| !self.previewed.awaits_rest) {
            let report = cx.report(rollout);
            match report.targets().find(|target| target.name == *name) {
                Some(target) => {
                    let version = cx.versions(&report).name_of(target);
                    page = panes::target::page(&report, target, cx);
                    let state = [
                        wording::targets::state(target),
                        Line::plain(version),
                        wording::targets::wait(target, &report.summary, cx.now),
                    ];
                    page.rows.pop();
                    page.rows.retain(|row| *row != Row::Text(state[0].clone()));
                    page.rows.splice(..page.rows.len().min(1), [Row::Text(Line::join(state, "; "))]);
                }
                None => page.text(Tone::Plain, "It is not placed there."),
            }
            page.head = vec![Line::of(Tone::Strong, format!("{rollout} on {name}"))];
        }
        let brief =
            cluster.map_or_else(|| Page::titled(Line::plain("Cluster")), |name| panes::cluster::brief(name, cx));
        self.panes.documents[CELL].show(page);
        self.panes.documents[CLUSTER].show(brief);
    }

    fn awaits_rest(&self) -> bool {
        self.previewed.awaits_rest
    }

    fn subject(&self, cx: &Context) -> Subject {
        let Some((rollout, worst)) = self.selected_cell(cx) else { return Subject::default() };
        let Some((placed, _)) = worst else {
            return Subject { name: self.columns.selected_clusters().next().cloned(), ..Subject::rollout(rollout) };
        };
        let opens = Some(Place::Work(rollout.clone(), placed.cluster.clone(), None));
        Subject { name: Some(placed.cluster.clone()), opens, ..Subject::rollout(rollout) }
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        match command {
            Command::Left | Command::Right if self.panes.focus == MAIN => {
                self.columns.move_by(if command == Command::Left { -1 } else { 1 });
                self.panes.cursor.held = true;
                return Some(Response::Moved);
            }
            Command::Group => self.columns.group_by_next_label(),
            Command::Open if self.columns.zoom == Zoom::Groups && self.columns.unfolded.is_none() => {
                self.columns.unfolded = Some(self.columns.selected_clusters().cloned().collect());
            }
            Command::Back if self.columns.unfolded.is_some() => self.columns.unfolded = None,
            _ => return None,
        }
        Some(Response::Done)
    }

    fn hints(&self, _: &Context) -> Vec<(Command, &'static str)> {
        let open = if self.columns.zoom == Zoom::Groups { "unfold" } else { "Work" };
        vec![
            (Command::Left, ""),
            (Command::Open, open),
            (Command::Back, ""),
            (Command::Mark, ""),
            (Command::Group, ""),
            (Command::Filter, ""),
        ]
    }

    fn select(&mut self, rollout: &RolloutRef, _: isize) -> Option<RolloutRef> {
        self.panes.click(MAIN, self.rows.iter().position(|row| row == rollout)?);
        self.columns.selected = None;
        Some(rollout.clone())
    }

    fn list_rows(&mut self) -> usize {
        (self.rows.len() + HEAD_LINES + 1).max(14)
    }

    fn split(&mut self, _: Size, area: Rect) -> Split {
        let wanted = (self.rows.len() + HEAD_LINES + 2).try_into().unwrap_or(u16::MAX);
        Split::over(
            area.height.saturating_sub(7).min(wanted.max(6)),
            Split::Pane(MAIN),
            Split::beside(&[(1, CELL), (1, CLUSTER)]),
        )
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let area = canvas.legend_if_narrow(area, &look::legend());
        let longest = self
            .rows
            .iter()
            .map(|rollout| rollout.kind.prefix().len() + rollout.key.namespace.len() + rollout.key.name.len() + 4)
            .max();
        let name_width = longest.unwrap_or(0).max(11).min(usize::from(area.width) * 3 / 10);
        let room = usize::from(area.width).saturating_sub(name_width + 6);
        let (visible, width) = self.columns.lay_out(room);
        let column = self.columns.column();
        let titled = |(title, line)| Line::faint(format!("  {title}")).fit(name_width + 4).then(line);
        let head: Vec<_> = self.columns.head(visible.clone(), width, cx.now).into_iter().map(titled).collect();
        let area = canvas.lines(area, &head);
        let mut cursor = std::mem::take(&mut self.panes.cursor);
        let at_cursor = cursor.at;
        let shown = cursor.visible(area.height.into());
        let first = shown.start;
        let names = Vec::from_iter(self.rows[shown].iter().map(|rollout| Line::plain(rollout.to_string())));
        table::draw(
            canvas,
            area,
            &mut cursor,
            &[Column::fixed("", name_width), Column::fixed("", room)],
            "No rollout over clusters matches.",
            |at| {
                let rollout = &self.rows[at];
                let is_failing = cx.targets(rollout).is_some_and(|targets| targets.is_failing);
                let phase = cx.summary(rollout).map_or(Phase::Unknown, |summary| summary.phase);
                let (tone, glyph) = look::phase(if is_failing { Phase::Stuck } else { phase });
                let name =
                    crate::ui::widgets::shortened(&names[at - first], names.iter(), name_width.saturating_sub(2));
                let name = Line::of(tone, glyph).and(Tone::Plain, " ").then(name);
                let cells = vec![
                    name,
                    self.columns.cells(rollout, visible.clone(), width, (at == at_cursor).then_some(column), cx),
                ];
                if cx.marks.contains_key(rollout) { TableRow::Marked(cells) } else { TableRow::Cells(cells) }
            },
        );
        self.panes.cursor = cursor;
    }
}
