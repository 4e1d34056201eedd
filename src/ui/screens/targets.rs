//! One rollout: its clusters or pods, each with its conditions and its wave.

mod tabs;

use std::collections::HashMap;

use ratatui::layout::Rect;

use self::tabs::{ANSWER, Tabs};
use super::{
    rollout_head::Seen,
    screen::{Response, Screen},
};
use crate::{
    api::{Name, RolloutRef, Time, time},
    page::{Line, Tone, parts},
    rollout::{
        Counted, Forecast, Phase, Severity, Target, WhatIf,
        cell::Cell,
        promotion,
        wording::{budget, look, report, targets},
    },
    ui::{
        context::Context,
        filter::Filter,
        grouping::{self, Entry, Fold, Grouping},
        keys::Command,
        place::{Subject, Tab},
        widgets::{
            Canvas, MAIN, Panes, Size, Sort, SortKey, Split, list_height,
            table::{self, Column, TableRow},
        },
    },
};

pub struct Targets {
    panes: Panes,
    seen: Seen,
    rows: Vec<Entry>,
    /// `None` until the user has chosen.
    grouping: Option<Grouping>,
    open_folds: Vec<String>,
    /// By name: the wave that the forecast has for it, and when that starts.
    waves: HashMap<Name, (usize, Option<Time>)>,
    tabs: Tabs,
    size: Size,
}

pub fn sort_key(target: &Target, by: Sort) -> SortKey {
    match by {
        Sort::Name => SortKey::text(&target.name),
        Sort::Phase => SortKey::count(Cell::of(target) as usize),
        Sort::Age => SortKey::since(target.since),
        Sort::Progress => SortKey::count(target.place.unwrap_or(0)),
    }
}

impl Targets {
    /// The forecast and the run are this table, by wave and by stage.
    pub fn new(rollout: RolloutRef, tab: &Tab) -> Self {
        let mut panes = Panes::list_and(&tabs::NAMES);
        panes.documents[tabs::DIFF].searches = true;
        if *tab == Tab::Run {
            panes.open_tab = tabs::RUN;
        }
        Self {
            panes,
            seen: Seen::nothing(&rollout),
            rows: Vec::new(),
            grouping: matches!(tab, Tab::Forecast(_)).then_some(Grouping::Wave),
            open_folds: Vec::new(),
            waves: HashMap::new(),
            tabs: Tabs::default(),
            size: Size::Medium,
        }
    }

    fn grouping(&self) -> Grouping {
        self.grouping.clone().unwrap_or_else(|| Grouping::initial(&self.seen.report))
    }

    /// A fold stands for its first member.
    fn target_of<'a>(seen: &'a Seen, entry: &Entry) -> Option<&'a Target> {
        match entry {
            Entry::Target(id) => seen.report.target(id),
            Entry::Fold(fold) => seen.report.target(fold.members.first()?),
            Entry::Heading(_) | Entry::Gate(..) | Entry::Note(_) => None,
        }
    }

    fn selected(&self) -> Option<&Entry> {
        self.rows.get(self.panes.cursor.at)
    }

    fn select_worst(&mut self) {
        let report = &self.seen.report;
        let blocking = report.summary.causes.first().filter(|cause| cause.severity == Severity::Blocking);
        let blamed = blocking.and_then(|cause| cause.clusters.first());
        let worst = report.targets().find(|target| Some(&target.name) == blamed).or_else(|| {
            let unwell = report.targets().filter(|target| Cell::of(target) < Cell::ToDo);
            unwell.min_by_key(|target| (Cell::of(target) != Cell::Failed, !target.updated, Cell::of(target)))
        });
        let holds_worst = |entry: &Entry| match (entry, worst) {
            (Entry::Target(id), Some(worst)) => *id == worst.id,
            (Entry::Fold(fold), Some(worst)) => fold.members.contains(&worst.id),
            _ => false,
        };
        self.panes.cursor.select(self.rows.iter().position(holds_worst).unwrap_or(0));
    }

    /// The lines under the last group.
    fn notes(&self, forecast: Option<&Forecast>, now: Time) -> Vec<String> {
        let forecast = forecast.filter(|forecast| !forecast.waves.is_empty());
        match (self.grouping(), forecast) {
            (Grouping::Wave, Some(forecast)) => vec![report::outlook(forecast, now), forecast.basis.clone()],
            (Grouping::Wave, None) => vec!["There are no waves to forecast.".to_owned()],
            (_, Some(forecast)) if forecast.eta.is_some() => vec![report::outlook(forecast, now)],
            _ => Vec::new(),
        }
    }
}

/// The row's timer, or else its wave.
fn wait(seen: &Seen, target: &Target, wave: Option<&(usize, Option<Time>)>, now: Time) -> Line {
    let summary = &seen.report.summary;
    let is_baking = target.updated && summary.promotion.as_ref().is_some_and(|one| !one.passed.contains(&target.name));
    if is_baking
        && target.is_serving()
        && let Some([since, until]) = promotion::bake(summary, now)
    {
        return Line::plain("baking ").then(look::timer(since, until, now));
    }
    let own = match wave {
        _ if target.updated || (target.next().is_some() && summary.phase != Phase::Stuck) => None,
        Some((number, Some(at))) if *at > now => Some(format!("wave {number}, in ~{}", time::span(*at - now))),
        Some((number, _)) => Some(format!("wave {number}")),
        None => target
            .place
            .filter(|_| summary.phase == Phase::Stuck)
            .map(|place| format!("{}, blocked", crate::api::text::ordinal(place))),
    };
    match own {
        Some(words) => Line::join([Line::plain(words), targets::notes(target)], "; "),
        None => targets::wait(target, summary, now),
    }
}

/// Every row would repeat `Deployment web` for the rollout `web`.
fn without_namesake(words: &str, rollout: &RolloutRef) -> String {
    match words.splitn(4, ' ').collect::<Vec<_>>()[..] {
        [glyph, kind, name, rest] if name == rollout.key.name.as_str() && kind.starts_with(char::is_uppercase) => {
            format!("{glyph} {rest}")
        }
        _ => words.to_owned(),
    }
}

fn cells(seen: &Seen, target: &Target, fold: Option<&Fold>, wait: Line, now: Time) -> Vec<Line> {
    let name = fold.map_or(target.name.to_string(), |fold| grouping::fold_name(fold, &seen.report));
    let [sent, applied, available] = target.milestones.map(|outcome| {
        let (tone, glyph) = look::outcome(outcome);
        Line::of(tone, glyph)
    });
    let example = fold.map(|_| Line::faint(format!("as {}", target.name))).unwrap_or_default();
    let labels = target.labels.iter().map(|(key, value)| Line::faint(format!("{key}={value}")));
    vec![
        Line::plain(name),
        Line::plain(seen.versions.name_of(target)),
        sent,
        applied,
        available,
        parts::age(target.since, now),
        targets::counted(target),
        wait,
        Line::plain(&target.revision),
        Line::join(labels, " "),
        Line::join([targets::state(target).retold(|words| without_namesake(words, seen.rollout())), example], ", "),
    ]
}

impl Screen for Targets {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn can_narrow(&self) -> bool {
        true
    }

    fn update(&mut self, cx: &Context) {
        self.seen = Seen::of(self.seen.rollout(), cx);
        let Seen { report, versions } = &self.seen;
        let grouping = self.grouping();
        let filter = Filter::parse(&self.panes.filter);
        let is_shown = |target: &Target| {
            let text = || format!("{} {} {}", target.name, versions.name_of(target), targets::state(target).text());
            self.panes
                .showing
                .admits(Cell::of(target) == Cell::Failed, !matches!(Cell::of(target), Cell::Done | Cell::ToDo))
                && (filter.is_empty() || filter.matches(&text(), &target.labels))
        };
        let forecast = cx.cache.forecast(&report.summary, WhatIf::default(), cx.now);
        let forecast = forecast.as_deref().and_then(Option::as_ref);
        let waves = forecast.into_iter().flat_map(|forecast| forecast.waves.iter().zip(1..));
        self.waves = waves
            .flat_map(|(wave, number)| wave.targets.iter().map(move |name| (name.clone(), (number, wave.starts))))
            .collect();
        let arrange = |targets: &mut Vec<&Target>| {
            targets.retain(|target| is_shown(target));
            self.panes.sorting.apply(targets, |target, by| sort_key(target, by));
        };
        let mut rows = grouping::entries(report, &grouping, versions, forecast, &self.open_folds, &arrange);
        if !rows.is_empty() {
            rows.extend(self.notes(forecast, cx.now).into_iter().map(Entry::Note));
        }
        self.panes
            .cursor
            .replace(&mut self.rows, rows, cx.steady, |entry| !matches!(entry, Entry::Heading(_) | Entry::Note(_)));
        let noun = if report.summary.rollout.kind.targets_clusters() { "Clusters" } else { "Pods" };
        let allowance = if self.size == Size::Narrow { Line::default() } else { budget::brief(&report.budget) };
        let heading = self.panes.heading();
        heading.title =
            Line::join([Line::of(Tone::Strong, format!("{noun} by {}", grouping.word())), allowance], " · ");
        heading.hint = cx.hint(Command::Group, "");
        heading.legend = look::legend();
        if !self.panes.cursor.held {
            self.select_worst();
        }
    }

    fn preview(&mut self, cx: &Context) {
        let target = self.rows.get(self.panes.cursor.at).and_then(|entry| Self::target_of(&self.seen, entry));
        self.tabs.fill(&mut self.panes, &self.seen, target, self.size, cx);
    }

    fn awaits_rest(&self) -> bool {
        self.tabs.awaits_rest
    }

    fn subject(&self, _: &Context) -> Subject {
        match self.selected().and_then(|entry| Self::target_of(&self.seen, entry)) {
            Some(target) => Subject::target(self.seen.rollout(), target),
            None => Subject { opens: None, ..Subject::rollout(self.seen.rollout()) },
        }
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        match (command, self.selected()) {
            (Command::Group, _) => self.grouping = Some(self.grouping().next(&self.seen.report)),
            (Command::Forecast, _) => self.grouping = Some(Grouping::Wave),
            (Command::Targets, _) if self.panes.focus == MAIN => self.grouping = None,
            (Command::Run, _) if self.seen.report.stages.is_empty() => {
                return Some(Response::Say(Line::plain("No staged update run drives it.")));
            }
            (Command::Run, _) => (self.grouping, self.panes.open_tab, self.panes.focus) = (None, tabs::RUN, MAIN),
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

    fn hints(&self, cx: &Context) -> Vec<(Command, &'static str)> {
        let open = match self.selected() {
            Some(Entry::Fold(fold)) if fold.open => "fold",
            Some(Entry::Fold(_)) => "unfold",
            _ => "",
        };
        let what_if = crate::ui::offers::has_limits(self.seen.rollout(), cx).then_some((Command::WhatIf, ""));
        let first = [(Command::Open, open), (Command::Back, ""), (Command::NextPane, ""), (Command::Forecast, "waves")];
        first.into_iter().chain(what_if).chain([(Command::Next, "next rollout"), (Command::Filter, "")]).collect()
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) -> Rect {
        self.seen.draw_head(canvas, area, &Tab::Targets, cx)
    }

    fn split(&mut self, size: Size, area: Rect) -> Split {
        self.size = size;
        let tabs = Split::Tabs(tabs::offered(&self.seen));
        let below = if size == Size::Wide { Split::left_of(58, tabs, Split::Pane(ANSWER)) } else { tabs };
        Split::over(list_height(self.rows.len() + 3, area), Split::Pane(MAIN), below)
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let seen = &self.seen;
        let kind = self.seen.rollout().kind;
        let milestones =
            if kind.targets_clusters() { ["SENT", "APPLIED", "AVAILABLE"] } else { ["SCHEDULED", "STARTED", "READY"] };
        let has_milestones = self.size != Size::Narrow;
        let counts_replicas = seen.report.targets().any(|target| matches!(target.counted, Counted::Replicas { .. }));
        let columns = [
            Column::names(&kind.target_noun().to_uppercase(), 16),
            Column::words("VERSION", 14),
            Column::new(milestones[0]).only_if(has_milestones).optional(4),
            Column::new(milestones[1]).only_if(has_milestones).optional(3),
            Column::new(milestones[2]).only_if(has_milestones).optional(2),
            Column::new("FOR"),
            Column::new(if counts_replicas { "REPLICAS" } else { "COUNTS AS" }).optional(1),
            Column::words("WAIT", 16),
            Column::new("REVISION").only_if(cx.is_wide),
            Column::words("LABELS", 16).only_if(cx.is_wide),
            Column::words("DETAIL", if has_milestones { 32 } else { 16 }),
        ];
        let empty = if seen.report.targets().next().is_none() { "It has no targets." } else { "No target matches." };
        table::draw(canvas, area, &mut self.panes.cursor, &columns, empty, |at| {
            let entry = &self.rows[at];
            let fold = match entry {
                Entry::Heading(title) => return TableRow::Across(Line::of(Tone::Strong, format!("▾ {title}"))),
                Entry::Note(note) => return TableRow::Across(Line::faint(format!("  {note}"))),
                Entry::Gate(stage, at) => {
                    let gate = grouping::gate(&seen.report, *stage, *at).map(|gate| targets::gate(gate, cx.now));
                    return TableRow::Across(Line::plain("  ").then(Line::join(gate.unwrap_or_default(), "  ")));
                }
                Entry::Target(_) => None,
                Entry::Fold(fold) => Some(fold),
            };
            let row = |target: &Target| {
                cells(seen, target, fold, wait(seen, target, self.waves.get(&target.name), cx.now), cx.now)
            };
            TableRow::Cells(Self::target_of(seen, entry).map(row).unwrap_or_default())
        });
    }
}
