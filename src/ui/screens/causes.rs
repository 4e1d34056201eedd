//! Causes across the fleet: those that rollouts share, then each rollout that is stuck for a reason of its own.

use ratatui::layout::Rect;

use super::Screen;
use crate::{
    api::{Labels, RolloutRef},
    observe::digest::Targets,
    page::{Line, Link, Page, Row, Tone},
    rollout::{Phase, SharedCause, Summary, shared_causes, wording::look},
    ui::{
        context::Context,
        filter::Filter,
        keys::Command,
        panes::advice,
        place::{Place, Subject},
        widgets::{
            Canvas, MAIN, Panes, Size, Split, list_height,
            table::{self, Column, TableRow},
        },
    },
};

const DETAIL: usize = 1;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Heading(&'static str),
    /// By its position among the shared causes.
    Shared(usize),
    Own(RolloutRef),
}

pub struct Causes {
    panes: Panes,
    rows: Vec<Item>,
    shared: Vec<SharedCause>,
}

impl Causes {
    pub fn new() -> Self {
        Self { panes: Panes::list_and(&["Cause"]), rows: Vec::new(), shared: Vec::new() }
    }

    fn shared_page(cause: &SharedCause, cx: &Context) -> Page {
        let mut page = Page::titled(Line::plain(cause.code.spelling()));
        page.text(Tone::Warning, format!("! {}", cause.title));
        advice::add(&mut page, &cause.next, Some(cause.code), cx);
        page.rows.push(Row::Blank);
        page.columns(&[]);
        for summary in cause.rollouts.iter().take(500).filter_map(|rollout| cx.digest().summaries.get(rollout)) {
            page.link(
                Link::Rollout(summary.rollout.clone()),
                vec![Line::plain(summary.rollout.to_string()), cx.phase_label(summary), Line::plain(&summary.reason)],
            );
        }
        page
    }
}

impl Screen for Causes {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        let filter = Filter::parse(&self.panes.filter);
        let summaries = cx.digest().summaries.values();
        self.shared = shared_causes(summaries);
        let shared: Vec<_> = (0..self.shared.len())
            .filter(|at| filter.matches(&self.shared[*at].title, &Labels::default()))
            .map(Item::Shared)
            .collect();
        let is_own = |(summary, targets): &(&Summary, &Targets)| {
            (targets.is_failing || summary.phase == Phase::Unknown)
                && !self.shared.iter().any(|cause| cause.explains(summary))
        };
        let mut own: Vec<_> =
            cx.digest().rows().filter(is_own).filter(|row| super::overview::matches(&filter, *row, cx)).collect();
        self.panes.sorting.apply(&mut own, |row, by| super::overview::sort_key(*row, by));
        let own = own.into_iter().map(|(summary, _)| Item::Own(summary.rollout.clone())).collect();
        let sections = [("Shared by several rollouts", shared), ("Failing or unknown for reasons of their own", own)];
        let rows = sections
            .into_iter()
            .filter(|(_, items)| !items.is_empty())
            .flat_map(|(title, items)| [Item::Heading(title)].into_iter().chain(items));
        self.panes.cursor.replace(&mut self.rows, rows.collect(), cx.steady, |item| !matches!(item, Item::Heading(_)));
        self.panes.heading().title = Line::of(Tone::Strong, "Causes across the fleet");
        self.panes.heading().hint = cx.hint(Command::Filter, "");
    }

    fn preview(&mut self, cx: &Context) {
        let page = match self.rows.get(self.panes.cursor.at) {
            Some(Item::Shared(at)) => Some(Self::shared_page(&self.shared[*at], cx)),
            Some(Item::Own(rollout)) => cx.digest().summaries.get(rollout).map(|summary| advice::why(summary, cx)),
            _ => None,
        };
        self.panes.documents[DETAIL].show(page.unwrap_or_else(|| Page::titled(Line::plain("Cause"))));
    }

    fn subject(&self, _: &Context) -> Subject {
        match self.rows.get(self.panes.cursor.at) {
            Some(Item::Own(rollout)) => Subject::rollout(rollout),
            Some(Item::Shared(at)) => {
                let SharedCause { cluster, rollouts, next, .. } = &self.shared[*at];
                let opens = Some(cluster.clone().map_or_else(|| Place::Matrix(rollouts.clone()), Place::Cluster));
                Subject { name: cluster.clone(), opens, advice: Some(next.clone()), ..Subject::default() }
            }
            _ => Subject::default(),
        }
    }

    fn hints(&self, _: &Context) -> Vec<(Command, &'static str)> {
        use Command::*;
        [Open, Back, NextPane, CopyAdvice, Filter].map(|command| (command, "")).into()
    }

    fn split(&mut self, _: Size, area: Rect) -> Split {
        Split::over(list_height(self.rows.len() + 2, area), Split::Pane(MAIN), Split::Pane(DETAIL))
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let columns = [Column::names("", 20), Column::words("", 30)];
        table::draw(
            canvas,
            area,
            &mut self.panes.cursor,
            &columns,
            "Nothing is stuck, and no cause is shared.",
            |at| match &self.rows[at] {
                Item::Heading(title) => TableRow::Across(Line::of(Tone::Strong, title)),
                Item::Shared(at) => {
                    TableRow::Across(Line::of(Tone::Warning, format!("  ! {}", self.shared[*at].title)))
                }
                Item::Own(rollout) => {
                    let summary = cx.digest().summaries.get(rollout);
                    let reason = summary
                        .map(|summary| look::labelled(look::phase(summary.phase), look::reason(summary, cx.now)));
                    TableRow::Cells(vec![Line::plain(rollout.to_string()), reason.unwrap_or_default()])
                }
            },
        );
    }
}
