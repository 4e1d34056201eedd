//! Rollouts by cluster. A bad row is a bad release, and a bad column is a bad cluster.

use std::ops::Range;

use ratatui::layout::Rect;

use super::{Response, Screen, overview};
use crate::{
    api::{Name, RolloutRef, Time, time},
    observe::digest::Placed,
    page::{Line, Page, Row, Tone},
    rollout::{ClusterStatus, Phase, Summary, wording, wording::look},
    ui::{
        context::Context,
        filter::Filter,
        grouping,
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
/// The lines above the rollouts: label values, names and heartbeats.
const HEAD_LINES: usize = 3;

struct Member {
    name: Name,
    /// Its value of the label that the columns are grouped by.
    group: Option<Name>,
    status: ClusterStatus,
}

/// What a column shows, which is as much as fits.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Zoom {
    Names,
    Glyphs,
    Groups,
}

pub struct Matrix {
    panes: Panes,
    only: Vec<RolloutRef>,
    rows: Vec<RolloutRef>,
    /// Sorted by group, then by name.
    members: Vec<Member>,
    /// Where each of them is in `members`, sorted by name.
    positions: Vec<(Name, usize)>,
    labels: Vec<Name>,
    /// Which of `labels` groups the columns. One past the last means none.
    label: usize,
    /// The clusters of the column that was unfolded.
    unfolded: Option<Vec<Name>>,
    problems_only: bool,
    /// Each column's part of `members`, for the width that was last drawn.
    columns: Vec<Range<usize>>,
    zoom: Zoom,
    /// The first cluster of the selected column.
    selected: Option<Name>,
    first_column: usize,
}

impl Matrix {
    pub fn new(only: Vec<RolloutRef>) -> Self {
        Self {
            panes: Panes::list_and(&["Cell", "Cluster"]),
            only,
            rows: Vec::new(),
            members: Vec::new(),
            positions: Vec::new(),
            labels: Vec::new(),
            label: 0,
            unfolded: None,
            problems_only: false,
            columns: Vec::new(),
            zoom: Zoom::Names,
            selected: None,
            first_column: 0,
        }
    }

    fn position(&self, cluster: &Name) -> Option<usize> {
        self.positions.binary_search_by_key(&cluster, |(name, _)| name).ok().map(|at| self.positions[at].1)
    }

    fn column(&self) -> usize {
        let position = self.selected.as_ref().and_then(|name| self.position(name)).unwrap_or(0);
        self.columns.iter().position(|column| column.contains(&position)).unwrap_or(0)
    }

    fn members_of(&self, column: usize) -> &[Member] {
        self.columns.get(column).and_then(|range| self.members.get(range.clone())).unwrap_or_default()
    }

    /// The worst cell of each column, with the cluster that has it and how many do.
    fn worst<'a>(&self, rollout: &RolloutRef, cx: &Context<'a>) -> Vec<Option<(&'a Placed, usize)>> {
        let mut worst = vec![None::<(&Placed, usize)>; self.columns.len()];
        // Both are sorted by name, so one pass over each finds every pair. This runs for every row of every frame.
        let mut positions = self.positions.as_slice();
        for placed in cx.digest().targets(rollout).into_iter().flat_map(|targets| &targets.clusters) {
            if positions.first().is_none_or(|(name, _)| *name != placed.cluster) {
                positions = &positions[positions.partition_point(|(name, _)| *name < placed.cluster)..];
            }
            let Some(((_, position), rest)) = positions.split_first().filter(|((name, _), _)| *name == placed.cluster)
            else {
                continue;
            };
            positions = rest;
            let Some(slot) = worst.get_mut(self.columns.partition_point(|column| column.end <= *position)) else {
                continue;
            };
            *slot = match *slot {
                Some((known, count)) if known.cell == placed.cell => Some((known, count + 1)),
                Some((known, count)) if known.cell < placed.cell => Some((known, count)),
                _ => Some((placed, 1)),
            };
        }
        worst
    }

    fn selected_cell<'a>(&self, cx: &Context<'a>) -> Option<(&RolloutRef, Option<(&'a Placed, usize)>)> {
        let rollout = self.rows.get(self.panes.cursor.at)?;
        Some((rollout, self.worst(rollout, cx).get(self.column()).copied().flatten()))
    }

    fn group_name(&self, member: &Member) -> String {
        match (self.labels.get(self.label), &member.group) {
            (None, _) => String::new(),
            (Some(_), Some(value)) => value.to_string(),
            (Some(_), None) => "none".to_owned(),
        }
    }

    /// Chooses what the columns stand for, and returns their width.
    fn fit(&mut self, room: usize) -> usize {
        let (count, longest) =
            (self.members.len(), self.members.iter().map(|member| member.name.len()).max().unwrap_or(0).max(8) + 2);
        self.columns = (0..count).map(|at| at..at + 1).collect();
        if count * longest <= room {
            self.zoom = Zoom::Names;
            return longest;
        }
        if count * 3 <= room || self.unfolded.is_some() {
            self.zoom = Zoom::Glyphs;
            return (room / count.max(1)).clamp(3, 6);
        }
        let (width, mut start) = (8, 0);
        let lengths: Vec<_> = match self.labels.get(self.label) {
            Some(_) => self.members.chunk_by(|a, b| a.group == b.group).map(<[_]>::len).collect(),
            None => self.members.chunks(count.div_ceil((room / width).max(1))).map(<[_]>::len).collect(),
        };
        self.columns = lengths
            .into_iter()
            .map(|length| {
                start += length;
                start - length..start
            })
            .collect();
        self.zoom = Zoom::Groups;
        (room / self.columns.len().max(1)).clamp(width, 16)
    }

    fn head(&self, visible: Range<usize>, width: usize, now: Time) -> [Line; HEAD_LINES] {
        let (mut groups, mut names, mut beats) = (Line::default(), Line::default(), Line::default());
        for (position, column) in visible.enumerate() {
            let members = self.members_of(column);
            let Some(first) = members.first() else { continue };
            let put = |line: &mut Line, text: Line| *line = std::mem::take(line).fit(position * width + 1).then(text);
            if position == 0 || self.members_of(column - 1).first().is_some_and(|before| before.group != first.group) {
                let spanned = (column..self.columns.len())
                    .take_while(|at| self.members_of(*at).first().is_some_and(|other| other.group == first.group));
                put(&mut groups, Line::plain(self.group_name(first)).cut(spanned.count() * width - 1));
            }
            let tone = if column == self.column() { Tone::Strong } else { Tone::Plain };
            match self.zoom {
                Zoom::Names => put(&mut names, Line::of(tone, &first.name)),
                Zoom::Groups => put(&mut names, Line::of(tone, format!("▸ {}", members.len()))),
                Zoom::Glyphs if column == self.column() => put(&mut names, Line::of(tone, format!("▼ {}", first.name))),
                Zoom::Glyphs => {}
            }
            let look = |member: &Member| look::cluster_health(member.status.health).0;
            let unwell = members.iter().filter(|member| look(member).0 != Tone::Good);
            put(
                &mut beats,
                match (self.zoom, unwell.clone().next()) {
                    (Zoom::Groups, Some(member)) => look::labelled(look(member), unwell.count().to_string()),
                    (Zoom::Names, _) => look::labelled(
                        look(first),
                        first.status.heartbeat.map(|at| time::age(at, now)).unwrap_or_default(),
                    ),
                    _ => look::labelled(look(first), ""),
                },
            );
        }
        [groups, names, beats]
    }

    fn cells(
        &self,
        rollout: &RolloutRef,
        visible: Range<usize>,
        width: usize,
        selected: Option<usize>,
        cx: &Context,
    ) -> Line {
        let worst = self.worst(rollout, cx);
        let cell = |column: usize| {
            let text = match (worst[column], self.zoom) {
                (None, _) => Line::faint("·"),
                (Some((placed, _)), Zoom::Names) => look::labelled(look::cell(placed.cell), &placed.revision),
                (Some((placed, _)), Zoom::Glyphs) => look::strip(&[placed.cell]),
                (Some((placed, count)), Zoom::Groups) => look::labelled(look::cell(placed.cell), count.to_string()),
            };
            let (open, close) = if selected == Some(column) { ("[", "]") } else { (" ", "") };
            Line::of(Tone::Strong, open).then(text).and(Tone::Strong, close).fit(width)
        };
        visible.map(cell).fold(Line::default(), Line::then)
    }
}

impl Screen for Matrix {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        let filter = Filter::parse(&self.panes.filter);
        let is_shown = |summary: &&Summary| {
            summary.rollout.kind.targets_clusters()
                && (self.only.is_empty() || self.only.contains(&summary.rollout))
                && (!self.problems_only || summary.has_problem())
                && overview::matches(&filter, summary, cx)
        };
        let mut rows: Vec<_> = cx.digest().summaries.values().filter(is_shown).collect();
        rows.sort_by_key(|summary| overview::worst_first(summary));
        self.panes.cursor.replace(
            &mut self.rows,
            rows.into_iter().map(|summary| summary.rollout.clone()).collect(),
            cx.steady,
            |_| true,
        );

        let all =
            cx.cluster_names().into_iter().map(|name| Member { status: cx.cluster_status(&name), name, group: None });
        self.members = all.collect();
        let labels = self.members.iter().flat_map(|member| &member.status.labels).map(|(key, value)| (key, value));
        self.labels = grouping::useful_labels(labels, self.members.len());
        self.members
            .retain(|member| self.unfolded.as_ref().is_none_or(|names| names.binary_search(&member.name).is_ok()));
        for member in &mut self.members {
            member.group = member
                .status
                .labels
                .iter()
                .find(|(key, _)| Some(key) == self.labels.get(self.label))
                .map(|(_, value)| value.clone());
        }
        self.members.sort_by(|a, b| (a.group.is_none(), &a.group).cmp(&(b.group.is_none(), &b.group)));
        self.positions = self.members.iter().map(|member| member.name.clone()).zip(0..).collect();
        self.positions.sort_unstable();
        if self.columns.last().map_or(0, |last| last.end) != self.members.len() {
            self.columns = (0..self.members.len()).map(|at| at..at + 1).collect();
        }
        if self.selected.is_none() {
            let placed = self
                .rows
                .get(self.panes.cursor.at)
                .and_then(|rollout| cx.digest().targets(rollout))
                .into_iter()
                .flat_map(|targets| &targets.clusters);
            self.selected = placed
                .filter(|placed| self.position(&placed.cluster).is_some())
                .min_by_key(|placed| placed.cell)
                .map(|placed| placed.cluster.clone());
        }
        let heading = self.panes.heading();
        heading.title = Line::of(Tone::Strong, "Rollouts by cluster")
            .and(Tone::Accent, if self.problems_only { " · problems only" } else { "" });
        heading.hint = Line::join([cx.hint(Command::Group, "group by label"), cx.hint(Command::Problems, "")], "  ");
        heading.legend = look::legend().and(Tone::Plain, "  · not placed");
    }

    fn preview(&mut self, cx: &Context) {
        let (members, cell) = (self.members_of(self.column()), self.selected_cell(cx));
        let cluster =
            cell.and_then(|(_, worst)| Some(&worst?.0.cluster)).or(members.first().map(|member| &member.name));
        let mut page = Page::titled(Line::plain("Cell"));
        if let Some(((rollout, _), name)) = cell.zip(cluster) {
            let report = cx.report(rollout);
            match report.targets().find(|target| target.name == *name) {
                Some(target) => {
                    let version = cx.versions(&report).name(&target.revision);
                    page = panes::target::page(&report, target, true, cx);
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

    fn subject(&self, cx: &Context) -> Subject {
        let Some((rollout, worst)) = self.selected_cell(cx) else { return Subject::default() };
        let Some((placed, _)) = worst else {
            return Subject {
                name: self.members_of(self.column()).first().map(|member| member.name.clone()),
                ..Subject::rollout(rollout)
            };
        };
        let opens = Some(Place::Work(rollout.clone(), placed.cluster.clone(), None));
        Subject { name: Some(placed.cluster.clone()), opens, ..Subject::rollout(rollout) }
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        let (column, last) = (self.column(), self.columns.len().saturating_sub(1));
        match command {
            Command::Left | Command::Right if self.panes.focus == MAIN => {
                let column = if command == Command::Left { column.saturating_sub(1) } else { last.min(column + 1) };
                self.selected = self.members_of(column).first().map(|member| member.name.clone());
                self.panes.cursor.held = true;
                return Some(Response::Moved);
            }
            Command::Group => self.label = (self.label + 1) % (self.labels.len() + 1),
            Command::Problems => self.problems_only ^= true,
            Command::Open if self.zoom == Zoom::Groups && self.unfolded.is_none() => {
                self.unfolded = Some(self.members_of(column).iter().map(|member| member.name.clone()).collect());
            }
            Command::Back if self.unfolded.is_some() => self.unfolded = None,
            _ => return None,
        }
        Some(Response::Done)
    }

    fn hints(&self, _: &Context) -> Vec<(Command, &'static str)> {
        let open = if self.zoom == Zoom::Groups { "unfold" } else { "Work" };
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
        self.selected = None;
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
        let name_width = longest.unwrap_or(0).max(11).min(usize::from(area.width) / 4);
        let room = usize::from(area.width).saturating_sub(name_width + 5);
        let width = self.fit(room);
        let (shown, column) = ((room / width).max(1), self.column());
        self.first_column = self
            .first_column
            .min(self.columns.len().saturating_sub(shown))
            .clamp((column + 1).saturating_sub(shown), column);
        let visible = self.first_column..self.columns.len().min(self.first_column + shown);
        let titles = [self.labels.get(self.label).map_or("", Name::as_str), "", "health"];
        let head = self.head(visible.clone(), width, cx.now).into_iter().zip(titles);
        let area = canvas.lines(
            area,
            &head
                .map(|(line, title)| Line::faint(format!("  {title}")).fit(name_width + 3).then(line))
                .collect::<Vec<_>>(),
        );
        let mut cursor = std::mem::take(&mut self.panes.cursor);
        let at_cursor = cursor.at;
        table::draw(
            canvas,
            area,
            &mut cursor,
            &[Column::fixed("", name_width), Column::rest("")],
            "No rollout over clusters matches.",
            |at| {
                let rollout = &self.rows[at];
                let (tone, glyph) =
                    look::phase(cx.digest().summaries.get(rollout).map_or(Phase::Unknown, |summary| summary.phase));
                let name = Line::of(tone, glyph)
                    .and(Tone::Plain, " ")
                    .then(overview::name(rollout, name_width.saturating_sub(2)));
                let cells =
                    vec![name, self.cells(rollout, visible.clone(), width, (at == at_cursor).then_some(column), cx)];
                if cx.marks.contains_key(rollout) { TableRow::Marked(cells) } else { TableRow::Cells(cells) }
            },
        );
        self.panes.cursor = cursor;
    }
}
