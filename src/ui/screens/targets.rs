//! One rollout: its clusters or pods, with its budget, waves and versions.

use ratatui::layout::Rect;

use super::{Response, Screen, rollout_head::Seen};
use crate::{
    api::{RolloutRef, Time},
    page::{Line, Page, Tone, parts},
    rollout::{
        Cell, Counted, Severity, Target, WhatIf,
        wording::{look, targets},
    },
    ui::{
        context::Context,
        filter::Filter,
        grouping::{self, Entry, Fold, Grouping},
        keys::Command,
        panes,
        place::{Subject, Tab},
        widgets::{
            Canvas, MAIN, Panes, Size, Split, list_height,
            table::{self, Column, TableRow},
        },
    },
};

const TARGET: usize = 1;
const BUDGET: usize = 2;
const WAVES: usize = 3;
const VERSIONS: usize = 4;
const WHY: usize = 5;

pub struct Targets {
    panes: Panes,
    seen: Seen,
    rows: Vec<Entry>,
    /// `None` until the user has chosen.
    grouping: Option<Grouping>,
    open_folds: Vec<String>,
    problems_only: bool,
    /// The longest name, version and state.
    widths: [usize; 3],
    size: Size,
}

impl Targets {
    pub fn new(rollout: RolloutRef) -> Self {
        let panes = Panes::list_and(&["Target", "Budget", "Waves", "Versions", "Why"]);
        Self {
            panes,
            seen: Seen::nothing(&rollout),
            rows: Vec::new(),
            grouping: None,
            open_folds: Vec::new(),
            problems_only: false,
            widths: [0; 3],
            size: Size::Medium,
        }
    }

    fn grouping(&self) -> Grouping {
        self.grouping.clone().unwrap_or_else(|| Grouping::initial(&self.seen.report))
    }

    /// A fold stands for its first member.
    fn target_of(&self, entry: &Entry) -> Option<&Target> {
        match entry {
            Entry::Target(id) => self.seen.report.target(id),
            Entry::Fold(fold) => self.seen.report.target(fold.members.first()?),
            Entry::Heading(_) | Entry::Gate(..) | Entry::Note(_) => None,
        }
    }

    fn selected(&self) -> Option<&Entry> {
        self.rows.get(self.panes.cursor.at)
    }

    fn cells(seen: &Seen, target: &Target, fold: Option<&Fold>, with_counts: bool, now: Time) -> Vec<Line> {
        let Seen { report, versions } = seen;
        let (name, wait) = match fold {
            None => (target.name.to_string(), targets::wait(target, &report.summary, now)),
            Some(fold) => (
                grouping::fold_name(fold, report),
                Line::plain(format!("{}, …  ", target.name)).then(targets::wait(target, &report.summary, now)),
            ),
        };
        // No other column says how many replicas are ready.
        let replicas =
            (!with_counts && matches!(target.counted, Counted::Replicas { .. })).then(|| targets::counted(target));
        let wait = Line::join([replicas.unwrap_or_default(), wait], "; ");
        vec![
            Line::plain(name),
            Line::plain(versions.name_of(target)),
            targets::state(target),
            parts::age(target.since, now),
            targets::counted(target),
            wait,
        ]
    }
}

impl Screen for Targets {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        self.seen = Seen::of(self.seen.rollout(), cx);
        let (Seen { report, versions }, grouping, filter) =
            (&self.seen, self.grouping(), Filter::parse(&self.panes.filter));
        let is_shown = |target: &Target| {
            let text = || format!("{} {} {}", target.name, versions.name_of(target), targets::state(target).text());
            (!self.problems_only || !matches!(Cell::of(target), Cell::Done | Cell::ToDo))
                && (filter.is_empty() || filter.matches(&text(), &target.labels))
        };
        let forecast = cx.cache.forecast(&report.summary, WhatIf::default(), cx.now);
        let mut rows = grouping::entries(
            report,
            &grouping,
            versions,
            forecast.as_deref().and_then(Option::as_ref),
            &self.open_folds,
            is_shown,
        );
        let empty = Some(targets::empty_groups(report))
            .filter(|line| !line.is_empty() && !rows.is_empty() && grouping == Grouping::Category);
        rows.extend(empty.map(Entry::Note));
        self.panes
            .cursor
            .replace(&mut self.rows, rows, cx.steady, |entry| !matches!(entry, Entry::Heading(_) | Entry::Note(_)));
        if !self.panes.cursor.held {
            let blamed = report
                .summary
                .causes
                .first()
                .filter(|cause| cause.severity == Severity::Blocking)
                .and_then(|cause| cause.clusters.first());
            let worst = report.targets().find(|target| Some(&target.name) == blamed).or_else(|| {
                report
                    .targets()
                    .filter(|target| Cell::of(target) < Cell::ToDo)
                    .min_by_key(|target| (Cell::of(target) != Cell::Failed, !target.updated, Cell::of(target)))
            });
            let holds_worst = |entry: &Entry| match (entry, worst) {
                (Entry::Target(id), Some(worst)) => *id == worst.id,
                (Entry::Fold(fold), Some(worst)) => fold.members.contains(&worst.id),
                _ => false,
            };
            self.panes.cursor.select(self.rows.iter().position(holds_worst).unwrap_or(0));
        }
        let longest = |length: &dyn Fn(&Target) -> usize| report.targets().map(length).max().unwrap_or(0);
        let version_width =
            versions.list.iter().map(|version| versions.name(&version.revision).len()).max().unwrap_or(10);
        let version_width = version_width.max(longest(&|target| versions.name_of(target).len()));
        let fold_width = if self.rows.iter().any(|entry| matches!(entry, Entry::Fold(_))) { 15 } else { 10 };
        let state_width = longest(&|target| target.detail.len() + if target.drift().is_some() { 9 } else { 2 })
            .max(if report.stages.is_empty() { 8 } else { 18 });
        self.widths = [longest(&|target| target.name.len()).max(fold_width), version_width.max(7), state_width];

        let noun = if report.summary.rollout.kind.targets_clusters() { "Clusters" } else { "Pods" };
        let heading = self.panes.heading();
        heading.title = Line::of(Tone::Strong, format!("{noun} by {}", grouping.word()))
            .and(Tone::Accent, if self.problems_only { " · problems only" } else { "" });
        (heading.hint, heading.legend) = (cx.hint(Command::Group, ""), look::legend());
        let documents = &mut self.panes.documents;
        documents[BUDGET].show(panes::rollout::budget(report));
        let mut waves = Page::default();
        let outlook = panes::rollout::waves(&mut waves, report, WhatIf::default(), 4, cx);
        documents[WAVES].show(Page {
            head: vec![Line::plain(outlook.filter(|_| waves.rows.len() > 2).unwrap_or("Waves".to_owned()))],
            ..waves
        });
        documents[WAVES].heading.hint = cx.hint(Command::WhatIf, "");
        documents[VERSIONS].show(panes::rollout::versions(report, versions, cx.now));
        documents[VERSIONS].heading.title =
            Line::plain(versions.image.as_ref().map_or("Versions".to_owned(), |image| format!("Versions of {image}")));
        documents[VERSIONS].heading.hint = cx.hint(Command::Changes, "diff");
        documents[WHY].show(panes::advice::why(&report.summary, false, cx));
    }

    fn preview(&mut self, cx: &Context) {
        let page = match self.selected().and_then(|entry| self.target_of(entry)) {
            Some(target) => panes::target::page(&self.seen.report, target, self.size == Size::Narrow, cx),
            None if matches!(self.selected(), Some(Entry::Gate(..))) => {
                panes::advice::why(&self.seen.report.summary, false, cx)
            }
            None => Page::titled(Line::plain("Target")),
        };
        self.panes.documents[TARGET].show(page);
        self.panes.documents[TARGET].heading.hint =
            cx.hint(Command::Open, if self.seen.rollout().kind.targets_clusters() { "Work" } else { "pod" });
    }

    fn subject(&self, _: &Context) -> Subject {
        match self.selected().and_then(|entry| self.target_of(entry)) {
            Some(target) => Subject::target(self.seen.rollout(), target),
            None => Subject { opens: None, ..Subject::rollout(self.seen.rollout()) },
        }
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        match (command, self.selected()) {
            (Command::Group, _) => self.grouping = Some(self.grouping().next(&self.seen.report)),
            (Command::Problems, _) => self.problems_only ^= true,
            (Command::Open, Some(Entry::Fold(fold))) if self.panes.focus == MAIN => {
                let key = fold.key.clone();
                if self.open_folds.extract_if(.., |open| *open == key).count() == 0 {
                    self.open_folds.push(key);
                }
            }
            _ => return None,
        }
        Some(Response::Done)
    }

    fn hints(&self, _: &Context) -> Vec<(Command, &'static str)> {
        let open = match self.selected() {
            Some(Entry::Fold(fold)) if fold.open => "fold",
            Some(Entry::Fold(_)) => "unfold",
            _ => "",
        };
        vec![
            (Command::Open, open),
            (Command::Back, ""),
            (Command::NextPane, ""),
            (Command::Next, "next rollout"),
            (Command::Zoom, ""),
            (Command::Events, ""),
            (Command::Filter, ""),
        ]
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) -> Rect {
        self.seen.draw_head(canvas, area, &Tab::Targets, cx)
    }

    fn split(&mut self, size: Size, area: Rect) -> Split {
        self.size = size;
        let figures = Split::beside(&[(1, BUDGET), (1, WAVES), (1, VERSIONS)]);
        let list = list_height((self.rows.len() + 3).max(14), area);
        match size {
            Size::Wide => Split::left_of(
                66,
                Split::over(list.max(area.height / 2), Split::Pane(MAIN), figures),
                Split::over(area.height / 2, Split::Pane(TARGET), Split::Pane(WHY)),
            ),
            _ => {
                Split::over(list.max(area.height.saturating_sub(12)), Split::beside(&[(7, MAIN), (3, TARGET)]), figures)
            }
        }
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let (width, seen) = (usize::from(area.width), &self.seen);
        let [name, version, state] = self.widths;
        let (name, version) = (name.min(width / 4), version.min(width / 6));
        let state = state.min(width.saturating_sub(name + version + 32).max(12));
        let with_counts = width >= name + version + state + 42;
        let columns = [
            Column::fixed(if seen.rollout().kind.targets_clusters() { "CLUSTER" } else { "POD" }, name + 1),
            Column::fixed("VERSION", version + 1),
            Column::fixed("STATE", state + 1),
            Column::fixed("FOR", 6),
            Column::fixed("COUNTS AS", 10).only_if(with_counts),
            Column::rest("WAIT"),
        ];
        let empty = if self.panes.filter.is_empty() && !self.problems_only {
            "It has no targets."
        } else {
            "No target matches."
        };
        table::draw(canvas, area, &mut self.panes.cursor, &columns, empty, |at| {
            let (id, fold) = match &self.rows[at] {
                Entry::Heading(title) => return TableRow::Across(Line::of(Tone::Strong, format!("▾ {title}"))),
                Entry::Note(note) => return TableRow::Across(Line::faint(format!("  {note}"))),
                Entry::Gate(stage, at) => {
                    let [name, state] = grouping::gate(&seen.report, *stage, *at)
                        .map(|gate| targets::gate(gate, cx.now))
                        .unwrap_or_default();
                    return TableRow::Cells(vec![name, Line::default(), state]);
                }
                Entry::Target(id) => (Some(id), None),
                Entry::Fold(fold) => (fold.members.first(), Some(fold)),
            };
            TableRow::Cells(
                id.and_then(|id| seen.report.target(id))
                    .map(|target| Self::cells(seen, target, fold, with_counts, cx.now))
                    .unwrap_or_default(),
            )
        });
    }
}
