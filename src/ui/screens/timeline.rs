//! A rollout over time: a lane for each target, in the order of starting.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use ratatui::layout::Rect;

use super::{
    Response, Screen,
    lanes::{self, Axis, Span},
    rollout_head::Seen,
};
use crate::{
    api::{Name, RolloutRef, Time, time},
    page::{Line, Page, Tone},
    rollout::{
        Cell, Code, Next, Phase, Source, Target, TargetState, WhatIf,
        timeline::{Happening, Timeline},
        wording::{activity, targets},
    },
    ui::{
        context::Context,
        filter::Filter,
        keys::Command,
        place::{Subject, Tab},
        widgets::{
            Canvas, MAIN, Panes, Size, Split, list_height,
            table::{self, Column, TableRow},
        },
    },
};

const CHANGES: usize = 1;
/// With more targets than this, each wave is one lane that unfolds.
const MAX_LANES: usize = 30;
/// Targets that started within this many seconds of a wave's first belong to it.
const WAVE_SECONDS: i64 = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Window {
    Release,
    QuarterHour,
    All,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    Milestones,
    /// By its number, from 1. Zero stands for the targets that have not started.
    Wave(usize),
    Target(Name),
}

pub struct TimelineScreen {
    panes: Panes,
    seen: Seen,
    window: Window,
    rows: Vec<Lane>,
    /// The ids in each wave, the worst first.
    waves: BTreeMap<usize, Vec<Name>>,
    open_waves: Vec<usize>,
    /// By name, when the forecast starts each target.
    starts: HashMap<Name, Time>,
}

static UNWATCHED: LazyLock<Timeline> = LazyLock::new(Timeline::default);

impl TimelineScreen {
    pub fn new(rollout: RolloutRef) -> Self {
        let panes = Panes::list_and(&["Changes"]);
        Self {
            panes,
            seen: Seen::nothing(&rollout),
            window: Window::Release,
            rows: Vec::new(),
            waves: BTreeMap::new(),
            open_waves: Vec::new(),
            starts: HashMap::new(),
        }
    }

    fn timeline<'a>(&self, cx: &Context<'a>) -> &'a Timeline {
        cx.digest().timeline(self.seen.rollout()).unwrap_or(&UNWATCHED)
    }

    /// A wave is drawn as its worst target.
    fn target_of<'a>(seen: &'a Seen, waves: &BTreeMap<usize, Vec<Name>>, lane: &Lane) -> Option<&'a Target> {
        match lane {
            Lane::Milestones => None,
            Lane::Wave(number) => seen.report.target(waves.get(number)?.first()?),
            Lane::Target(id) => seen.report.target(id),
        }
    }

    fn selected(&self) -> Option<&Target> {
        Self::target_of(&self.seen, &self.waves, self.rows.get(self.panes.cursor.at)?)
    }

    fn start(&self, timeline: &Timeline, now: Time) -> Time {
        let report = &self.seen.report;
        let released = report.release.as_ref().and_then(|release| release.since).or(report
            .targets()
            .filter(|target| target.updated)
            .filter_map(|target| target.started)
            .min());
        let watched = timeline.watched_since.unwrap_or(now);
        let start = match self.window {
            Window::Release => released.unwrap_or(watched),
            Window::QuarterHour => return time::after(now, -900),
            Window::All => released.into_iter().chain([watched]).min().unwrap_or(now),
        };
        lanes::with_margin(start.min(now), now)
    }

    fn milestones(&self, timeline: &Timeline) -> Vec<(Time, &'static str, String)> {
        let Seen { report, versions } = &self.seen;
        let mut all = Vec::new();
        let mut paused = false;
        for entry in &timeline.entries {
            match &entry.happening {
                Happening::Release { revision, edits } => {
                    let object = if edits.has_revision() { None } else { edits.0.iter().find_map(Source::object) };
                    all.push((entry.at, "◆", object.map_or(versions.name(revision), |(_, key)| key.name.to_string())));
                }
                Happening::Step { .. } => all.push((entry.at, "●", "step".to_owned())),
                Happening::Phase { phase, .. } if std::mem::replace(&mut paused, *phase == Phase::Paused) != paused => {
                    all.push(if paused {
                        (entry.at, "‖", "paused".to_owned())
                    } else {
                        (entry.at, "▶", "resumed".to_owned())
                    });
                }
                _ => {}
            }
        }
        // These two are known from the objects themselves, if they happened before the dashboard opened.
        let unwatched = |at: &Time| timeline.watched_since.is_none_or(|watched| *at < watched);
        if let Some(release) = &report.release
            && let Some(since) = release.since.filter(unwatched)
        {
            let last = release.ingredients.iter().find(|ingredient| ingredient.edited == Some(since));
            let name = match last.map(|ingredient| &ingredient.source) {
                Some(Source::Override(_, key)) => key.name.to_string(),
                _ => versions.name(&release.revision),
            };
            all.push((since, "◆", name));
        }
        let pause = report.summary.causes.iter().find(|cause| cause.code == Code::Paused);
        all.extend(pause.and_then(|pause| pause.since.filter(unwatched)).map(|at| (at, "‖", "paused".to_owned())));
        all
    }
}

impl Screen for TimelineScreen {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        self.seen = Seen::of(self.seen.rollout(), cx);
        let report = self.seen.report.clone();
        let filter = Filter::parse(&self.panes.filter);
        let forecast = cx.cache.forecast(&report.summary, WhatIf::default(), cx.now);
        let waves = forecast.as_deref().and_then(Option::as_ref).into_iter().flat_map(|forecast| &forecast.waves);
        self.starts = waves
            .filter_map(|wave| Some((wave, wave.starts?)))
            .flat_map(|(wave, at)| wave.targets.iter().map(move |name| (name.clone(), at)))
            .collect();
        if let Next::At(at) = report.summary.next {
            self.starts.extend(
                report.targets().filter(|target| target.next().is_some()).map(|target| (target.name.clone(), at)),
            );
        }
        let started = |target: &Target| target.started.or(target.since).filter(|_| target.updated);
        let mut shown: Vec<_> = report
            .targets()
            .filter(|target| {
                filter.is_empty()
                    || filter.matches(&format!("{} {}", target.name, targets::state(target).text()), &target.labels)
            })
            .collect();
        shown.sort_by_key(|target| (!target.updated, started(target), target.place, &target.name));
        if shown.len() <= MAX_LANES {
            self.panes.sorting.apply(&mut shown, |target, by| super::targets::sort_key(target, by));
        }
        let mut rows = vec![Lane::Milestones];
        if shown.len() <= MAX_LANES {
            rows.extend(shown.iter().map(|target| Lane::Target(target.id.clone())));
        } else {
            let mut waves = Vec::<(usize, Vec<&Target>)>::new();
            let mut wave_ends = None;
            for target in shown {
                let is_new = waves
                    .last()
                    .is_none_or(|(number, _)| if target.updated { started(target) > wave_ends } else { *number > 0 });
                if is_new {
                    wave_ends = started(target).map(|at| time::after(at, WAVE_SECONDS));
                    waves.push((if target.updated { waves.len() + 1 } else { 0 }, Vec::new()));
                }
                waves.last_mut().into_iter().for_each(|(_, members)| members.push(target));
            }
            for (number, members) in &mut waves {
                members.sort_by_key(|target| Cell::of(target));
                rows.push(Lane::Wave(*number));
                rows.extend(
                    members
                        .iter()
                        .filter(|_| self.open_waves.contains(number))
                        .map(|target| Lane::Target(target.id.clone())),
                );
            }
            self.waves = waves
                .into_iter()
                .map(|(number, members)| (number, members.iter().map(|target| target.id.clone()).collect()))
                .collect();
        }
        self.panes.cursor.replace(&mut self.rows, rows, cx.steady, |_| true);
        let window = match self.window {
            Window::Release => "this release",
            Window::QuarterHour => "the last 15 minutes",
            Window::All => "all that is known",
        };
        let heading = self.panes.heading();
        heading.title = Line::of(Tone::Strong, "Timeline").and(Tone::Plain, format!(" of {window}, in UTC"));
        heading.hint = cx.hint(Command::Group, "window");
        heading.legend = lanes::legend();
    }

    fn preview(&mut self, cx: &Context) {
        let timeline = self.timeline(cx);
        let selected = self.selected();
        let versions = &self.seen.versions;
        let mut page = Page::titled(Line::plain(format!(
            "{}, newest first",
            selected.map_or("Every change", |target| &target.name)
        )));
        page.columns(&[]);
        for entry in timeline.entries.iter().rev() {
            let (name, words) = activity::words(&entry.happening, Some(versions));
            if selected.is_none_or(|target| name.as_ref() == Some(&target.name)) {
                page.cells(vec![
                    activity::time_of_day(entry.at),
                    Line::plain(name.filter(|_| selected.is_none()).unwrap_or_default()),
                    words,
                ]);
            }
        }
        let unwatched = |at: &Time| timeline.watched_since.is_none_or(|watched| *at < watched);
        let mut earlier = Vec::new();
        for target in self
            .seen
            .report
            .targets()
            .filter(|target| selected.is_none_or(|selected| selected.id == target.id))
            .take(100)
        {
            earlier.extend(target.since.filter(unwatched).map(|at| (at, target, targets::state(target))));
            let updated = Line::of(Tone::Busy, format!("▶ updated to {}", versions.name_of(target)));
            earlier.extend(target.started.filter(|at| target.updated && unwatched(at)).map(|at| (at, target, updated)));
        }
        earlier.sort_by_key(|(at, ..)| std::cmp::Reverse(*at));
        for (at, target, words) in earlier {
            page.cells(vec![
                Line::faint("~").then(activity::time_of_day(at)),
                Line::plain(if selected.is_none() { &target.name } else { "" }),
                words,
            ]);
        }
        self.panes.documents[CHANGES].heading.hint = Line::plain("~ is from a condition's timestamp");
        self.panes.documents[CHANGES].show(page);
    }

    fn subject(&self, _: &Context) -> Subject {
        self.selected().map_or_else(
            || Subject::rollout(self.seen.rollout()),
            |target| Subject::target(self.seen.rollout(), target),
        )
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        match (command, self.rows.get(self.panes.cursor.at)) {
            (Command::Group, _) => {
                self.window = match self.window {
                    Window::Release => Window::QuarterHour,
                    Window::QuarterHour => Window::All,
                    Window::All => Window::Release,
                }
            }
            (Command::Open, Some(Lane::Wave(number))) => {
                if self.open_waves.extract_if(.., |open| open == number).count() == 0 {
                    self.open_waves.push(*number);
                }
            }
            _ => return None,
        }
        Some(Response::Done)
    }

    fn hints(&self, _: &Context) -> Vec<(Command, &'static str)> {
        vec![
            (Command::Open, ""),
            (Command::Back, ""),
            (Command::Group, "window"),
            (Command::NextPane, ""),
            (Command::Zoom, ""),
            (Command::Filter, ""),
        ]
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) -> Rect {
        self.seen.draw_head(canvas, area, &Tab::Timeline, cx)
    }

    fn list_rows(&mut self) -> usize {
        self.rows.len() + 2
    }

    fn split(&mut self, _: Size, area: Rect) -> Split {
        Split::over(list_height(self.rows.len() + 3, area), Split::Pane(MAIN), Split::Pane(CHANGES))
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let area = canvas.legend_if_narrow(area, &lanes::legend());
        let timeline = self.timeline(cx);
        let report = &self.seen.report;
        let name_width = report
            .targets()
            .map(|target| target.name.len())
            .max()
            .unwrap_or(0)
            .clamp(if self.waves.is_empty() { 8 } else { 18 }, 24)
            .min(usize::from(area.width) / 4);
        let notes =
            report.targets().take(MAX_LANES).map(|target| targets::wait(target, &report.summary, cx.now).width());
        let note_width = notes.max().unwrap_or(0).next_multiple_of(6).clamp(12, usize::from(area.width / 3).max(12));
        let width = usize::from(area.width).saturating_sub(name_width + note_width + 8).max(4);
        let has_future = !self.starts.is_empty() || report.targets().any(|target| Cell::of(target) == Cell::Timer);
        let future = if has_future { width / 6 } else { 2 };
        let axis = Axis { start: self.start(timeline, cx.now), now: cx.now, past: width - future - 1, future };
        let changes = lanes::changes(timeline);
        let milestones = self.milestones(timeline);
        let watched = timeline.watched_since.unwrap_or(cx.now);
        let columns =
            [Column::fixed("", name_width), Column::fixed("", width).titled(axis.titles()), Column::words("", 8)];
        table::draw(canvas, area, &mut self.panes.cursor, &columns, "", |at| {
            let lane = &self.rows[at];
            let Some(target) = Self::target_of(&self.seen, &self.waves, lane) else {
                return TableRow::Cells(vec![Line::faint("releases"), axis.milestones(&milestones)]);
            };
            let spans: Vec<Span> = lanes::spans(target, changes.get(&target.name).map_or(&[], Vec::as_slice), watched);
            let (next, note) = match target.state {
                TargetState::Waiting { until, .. } => (
                    Some((until, Cell::Done)),
                    Line::of(Tone::Warning, format!("{} left", time::countdown(until, cx.now))),
                ),
                _ => (
                    self.starts.get(&target.name).map(|at| (*at, Cell::Updating)),
                    targets::wait(target, &report.summary, cx.now),
                ),
            };
            let name = match lane {
                Lane::Wave(number) => {
                    let glyph = if self.open_waves.contains(number) { "▾" } else { "▸" };
                    let count = self.waves[number].len();
                    if *number == 0 {
                        format!("{glyph} to do ({count})")
                    } else {
                        format!("{glyph} wave {number} ({count})")
                    }
                }
                _ => target.name.to_string(),
            };
            TableRow::Cells(vec![Line::plain(name), axis.lane(&spans, next), note])
        });
    }
}
