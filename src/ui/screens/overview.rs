//! The first screen: a row for each rollout, with the selected one's causes and targets.

use ratatui::layout::Rect;

use super::{Response, Screen};
use crate::{
    api::{Labels, RolloutRef, time},
    observe::Health,
    page::{Line, Link, Page, Tone, parts},
    rollout::{
        Cell, Next, Phase, Severity, Summary, WhatIf, shared_causes,
        wording::{self, look},
    },
    state::{Scope, SyncState},
    ui::{
        context::Context,
        filter::Filter,
        keys::Command,
        panes::{self, advice, happenings},
        place::Subject,
        widgets::{
            Canvas, Heading, MAIN, Panes, Size, Split, list_height,
            table::{self, Column, TableRow},
        },
    },
};

const WHY: usize = 1;
const TARGETS: usize = 2;
const RECENT: usize = 3;
const CLUSTERS: usize = 4;
/// A larger rollout's forecast is made only on its own screen, and its targets are listed once the cursor rests.
const MANY_TARGETS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Sort {
    Phase,
    Name,
    Age,
    Progress,
}

pub struct Overview {
    panes: Panes,
    rows: Vec<RolloutRef>,
    sort: Sort,
    reversed: bool,
    problems_only: bool,
    /// What cannot be read at all, and the widest shared causes.
    banners: Vec<Line>,
    /// The rollout that the previews show.
    previewed: Option<RolloutRef>,
    awaits_rest: bool,
    phase_width: usize,
    size: Size,
}

/// Whether a rollout matches by its name, its phase, its reason, the word `drift`, its labels or one of its clusters.
pub fn matches(filter: &Filter, summary: &Summary, cx: &Context) -> bool {
    if filter.is_empty() {
        return true;
    }
    let rollout = &summary.rollout;
    let mut label_sets = cx.observer().state().label_sets(rollout);
    if label_sets.is_empty() {
        label_sets.push(Labels::default());
    }
    let text = format!(
        "{rollout} {} {} {} {}",
        summary.phase.word(),
        summary.pause().map_or("", |pause| &pause.tag),
        summary.reason,
        if summary.has_drift() { "drift" } else { "" }
    );
    let clusters = cx.digest().targets(rollout).map_or(&[][..], |targets| &targets.clusters);
    let names_cluster = |word: &str| clusters.iter().any(|placed| placed.cluster.contains(word));
    label_sets.iter().any(|labels| filter.matches_or(&text, labels, &names_cluster))
}

/// A long name loses its namespace before its end.
pub fn name(rollout: &RolloutRef, width: usize) -> Line {
    let whole = Line::plain(rollout.to_string());
    if whole.width() <= width || !rollout.key.is_namespaced() {
        whole
    } else {
        Line::plain(format!("{}/…/{}", rollout.kind.prefix(), rollout.key.name))
    }
}

/// A pause must not hide the failure that it was made for.
fn phase(summary: &Summary, cx: &Context) -> Line {
    let fails = summary.phase == Phase::Paused
        && cx.digest().targets(&summary.rollout).is_some_and(|targets| targets.strip.contains(&Cell::Failed));
    look::phase_label(summary).and(Tone::Bad, if fails { " ✗" } else { "" })
}

/// The preview has the whole reason, so one that is too long for its row loses a clause, and not half a word.
fn first_clauses(reason: &str, width: usize) -> &str {
    let ends = ["; ", ", ", " for ", " after ", " on "]
        .into_iter()
        .flat_map(|joint| reason.match_indices(joint))
        .map(|(at, _)| at);
    &reason[..ends.chain([reason.len()]).filter(|end| (width / 3..=width).contains(end)).max().unwrap_or(reason.len())]
}

pub fn worst_first(summary: &Summary) -> impl Ord + use<> {
    (summary.phase, summary.causes.first().map_or(Severity::Note, |cause| cause.severity), summary.causes.is_empty())
}

impl Overview {
    pub fn new() -> Self {
        let panes = Panes::list_and(&["Why", "Targets", "Recent changes", "Clusters"]);
        Self {
            panes,
            rows: Vec::new(),
            sort: Sort::Phase,
            reversed: false,
            problems_only: false,
            banners: Vec::new(),
            previewed: None,
            awaits_rest: false,
            phase_width: 0,
            size: Size::Wide,
        }
    }

    fn selected(&self) -> Option<&RolloutRef> {
        self.rows.get(self.panes.cursor.at)
    }

    fn title(&self, cx: &Context) -> Line {
        let all = || cx.digest().summaries.values();
        let in_phase = |phase| all().filter(|summary| summary.phase == phase).count();
        let shown = if self.rows.len() == all().len() { String::new() } else { format!("{} of ", self.rows.len()) };
        let counts = [
            (in_phase(Phase::Stuck), "stuck", Tone::Bad),
            (in_phase(Phase::Unknown), "unknown", Tone::Warning),
            (in_phase(Phase::Paused), "paused", Tone::Accent),
            (all().filter(|summary| summary.has_drift()).count(), "drifted", Tone::Warning),
            (cx.marks.len(), "marked", Tone::Strong),
        ];
        let counts = counts
            .into_iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, word, tone)| Line::of(tone, format!("{count} {word}")));
        let problems = Line::of(Tone::Accent, if self.problems_only { "problems only" } else { "" });
        let noun = if cx.is_about_policies { "Policies" } else { "Rollouts" };
        Line::join(
            [Line::of(Tone::Strong, format!("{noun} {shown}{}", all().len()))]
                .into_iter()
                .chain(counts)
                .chain([problems]),
            " · ",
        )
    }

    fn why(summary: &Summary, with_next: bool, width: usize, cx: &Context) -> Line {
        if let Some(Some(error)) = cx.marks.get(&summary.rollout) {
            return Line::of(Tone::Bad, error);
        }
        let wants_eta =
            summary.phase == Phase::Progressing && summary.counts.is_some_and(|counts| counts.total <= MANY_TARGETS);
        let forecast = wants_eta.then(|| cx.cache.forecast(summary, WhatIf::default(), cx.now)).flatten();
        let end = match (forecast.and_then(|forecast| forecast.as_ref().as_ref()?.eta), &summary.next) {
            (Some(eta), _) if eta > cx.now => format!("; done in ~{}", time::span(eta - cx.now)),
            (_, Next::At(at)) if !with_next => format!("; {} left", time::countdown(*at, cx.now)),
            _ => String::new(),
        };
        Line::plain(first_clauses(&format!("{}{end}", look::brief_reason(summary)), width))
    }

    fn clusters(cx: &Context) -> Page {
        let mut page = Page::default();
        page.columns(&[]);
        for (name, status) in super::clusters::worst_first(cx).into_iter().take(60) {
            let trouble = panes::cluster::trouble(cx.digest().clusters.get(&name).copied().unwrap_or_default());
            page.link(Link::Cluster(name.clone()), vec![Line::plain(&name), panes::cluster::health(&status), trouble]);
        }
        page
    }
}

fn banners(cx: &Context) -> Vec<Line> {
    let observer = cx.observer();
    let scope = observer.scope();
    let kinds = if cx.is_about_policies {
        Scope::policies(Some(scope.namespace())).rollout_kinds()
    } else {
        scope.rollout_kinds()
    };
    let unreadable = kinds.into_iter().filter_map(|kind| match observer.state().feed(kind.kind()) {
        feed @ SyncState::Unavailable(failure) if !feed.is_absent() => {
            Some(format!("? {} are not shown: {failure}", kind.kind().resource().plural))
        }
        _ => None,
    });
    let shared =
        shared_causes(cx.digest().summaries.values()).into_iter().take(2).map(|cause| format!("! {}", cause.title));
    unreadable.take(2).chain(shared).map(|text| Line::of(Tone::Warning, text)).collect()
}

impl Screen for Overview {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn rollouts(&self) -> Vec<RolloutRef> {
        self.rows.clone()
    }

    fn update(&mut self, cx: &Context) {
        let filter = Filter::parse(&self.panes.filter);
        let all = cx.digest().summaries.values();
        let mut rows: Vec<_> = all
            .filter(|summary| (!self.problems_only || summary.has_problem()) && matches(&filter, summary, cx))
            .collect();
        match self.sort {
            Sort::Name => {}
            Sort::Phase => rows.sort_by_key(|summary| worst_first(summary)),
            Sort::Age => rows.sort_by_key(|summary| (summary.since.is_none(), summary.since)),
            Sort::Progress => rows.sort_by_key(|summary| {
                summary.counts.map(|counts| (counts.done * 1000).checked_div(counts.total).unwrap_or(1000))
            }),
        }
        if self.reversed {
            rows.reverse();
        }
        // It only grows, so that the columns stay where they are.
        self.phase_width =
            rows.iter().map(|summary| phase(summary, cx).width()).fold(self.phase_width.max(13), usize::max);
        let rows = rows.into_iter().map(|summary| summary.rollout.clone()).collect();
        self.panes.cursor.replace(&mut self.rows, rows, cx.steady, |_| true);
        self.banners = banners(cx);
        let hint = Line::join(
            [
                cx.hint(Command::Filter, ""),
                cx.hint(Command::Problems, if self.problems_only { "show all" } else { "" }),
            ],
            "  ",
        );
        *self.panes.heading() = Heading { title: self.title(cx), hint, legend: look::legend() };
        if self.size == Size::Wide {
            self.panes.documents[RECENT].show(happenings::recent(cx));
            self.panes.documents[CLUSTERS].show(Self::clusters(cx));
        }
    }

    fn preview(&mut self, cx: &Context) {
        let selected = self.selected().cloned();
        let has_moved = std::mem::replace(&mut self.previewed, selected.clone()) != selected;
        if has_moved {
            self.panes.documents[WHY..=TARGETS].iter_mut().for_each(|document| document.rewind());
        }
        let summary = selected.and_then(|rollout| cx.digest().summaries.get(&rollout));
        let is_large = summary.and_then(|summary| summary.counts).is_some_and(|counts| counts.total > MANY_TARGETS);
        self.awaits_rest = is_large && cx.moving && (has_moved || self.awaits_rest);
        let Some(summary) = summary else {
            return self.panes.documents[WHY..=TARGETS]
                .iter_mut()
                .for_each(|document| document.show(Page::titled(Line::plain(&document.tab))));
        };
        let report = (!self.awaits_rest).then(|| cx.report(&summary.rollout));
        let summary = report.as_ref().map_or(summary, |report| &report.summary);
        let targets = report.as_ref().map_or_else(
            || Page::titled(Line::of(Tone::Strong, summary.rollout.to_string())),
            |report| panes::rollout::preview(report, &cx.versions(report), cx.now),
        );
        let mut why = advice::why(summary, false, cx);
        if self.size == Size::Narrow {
            let strip = report.as_ref().map(|report| wording::report::strip(report, 10)).unwrap_or_default();
            why.head = vec![Line::join([targets.head[0].clone(), strip], "  ")];
        }
        let has_command = advice::command(summary.causes.iter().map(|cause| &cause.next), cx).is_some();
        self.panes.documents[WHY].heading.hint =
            if has_command { cx.hint(Command::CopyAdvice, "") } else { Line::default() };
        self.panes.documents[WHY].show(why);
        self.panes.documents[TARGETS].show(targets);
    }

    fn awaits_rest(&self) -> bool {
        self.awaits_rest
    }

    fn subject(&self, _: &Context) -> Subject {
        self.selected().map(Subject::rollout).unwrap_or_default()
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        let sort = match command {
            Command::SortName => Sort::Name,
            Command::SortPhase => Sort::Phase,
            Command::SortAge => Sort::Age,
            Command::SortProgress => Sort::Progress,
            Command::Problems => {
                self.problems_only ^= true;
                return Some(Response::Done);
            }
            _ => return None,
        };
        (self.reversed, self.sort) = (self.sort == sort && !self.reversed, sort);
        Some(Response::Done)
    }

    fn hints(&self, cx: &Context) -> Vec<(Command, &'static str)> {
        use Command::*;
        if cx.is_about_policies {
            return [Open, Back, NextPane, CopyAdvice, Why, Changes, Timeline, Filter]
                .map(|command| (command, ""))
                .into();
        }
        [Open, NextPane, Mark, CopyAdvice, Why, Changes, Timeline, Filter, Prompt].map(|command| (command, "")).into()
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, _: &Context) -> Rect {
        canvas.lines(area, &self.banners[..self.banners.len().min(usize::from(area.height) / 12)])
    }

    fn split(&mut self, size: Size, area: Rect) -> Split {
        self.size = size;
        let list = list_height(self.rows.len().max(1) + 3, area);
        if size != Size::Wide {
            return Split::over(list, Split::Pane(MAIN), Split::beside(&[(9, TARGETS), (11, WHY)]));
        }
        let left = Split::over(list, Split::Pane(MAIN), Split::beside(&[(11, RECENT), (9, CLUSTERS)]));
        Split::left_of(63, left, Split::over(area.height / 2, Split::Pane(WHY), Split::Pane(TARGETS)))
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let (width, digest) = (usize::from(area.width), cx.digest());
        let longest = self
            .rows
            .iter()
            .map(|rollout| rollout.kind.prefix().len() + rollout.key.namespace.len() + rollout.key.name.len() + 2)
            .max();
        let name_width = longest.unwrap_or(0).min(width * 25 / 100).max(9);
        let largest = digest
            .summaries
            .values()
            .filter_map(|summary| summary.counts)
            .map(|counts| counts.total.max(counts.done))
            .max();
        let done_width = (2 * largest.unwrap_or(0).to_string().len() + 1).max(5);
        let title = |text: &str, by| match (self.sort == by, self.reversed) {
            (false, _) => text.to_owned(),
            (true, reversed) => format!("{text} {}", if reversed { "↓" } else { "↑" }),
        };
        let (with_strip, with_next) = (width >= 95, width >= 110);
        let columns = [
            Column::fixed(&title("ROLLOUT", Sort::Name), name_width),
            Column::fixed(&title("PHASE", Sort::Phase), self.phase_width).only_if(width >= 50),
            Column::fixed("TARGETS", 10).only_if(with_strip),
            Column::fixed(&title("DONE", Sort::Progress), done_width.max(6)),
            Column::fixed(&title("FOR", Sort::Age), 5).only_if(with_next),
            Column::fixed("NEXT", 8).only_if(with_next),
            Column::rest("WHY"),
        ];
        let why_width = table::rest_width(&columns, area);
        let empty = match () {
            () if !self.panes.filter.is_empty() => "No rollout matches the filter. Esc clears it.",
            () if cx.observer().health() == Health::Loading => "Loading…",
            () if self.problems_only && !digest.summaries.is_empty() => "No rollout has a problem.",
            () if cx.is_about_policies => "No Karmada policies here yet. New ones appear by themselves.",
            () => "No rollouts here yet. New ones appear by themselves.",
        };
        table::draw(canvas, area, &mut self.panes.cursor, &columns, empty, |at| {
            let rollout = &self.rows[at];
            let Some(summary) = digest.summaries.get(rollout) else {
                return TableRow::Cells(vec![name(rollout, name_width)]);
            };
            let cells = vec![
                name(rollout, name_width),
                phase(summary, cx),
                digest.targets(rollout).map(|targets| look::strip(&targets.strip)).unwrap_or_default(),
                Line::plain(look::fraction(summary.counts)),
                parts::age(summary.since, cx.now),
                look::next(&summary.next, cx.now),
                Self::why(summary, with_next, why_width, cx),
            ];
            if cx.marks.contains_key(rollout) { TableRow::Marked(cells) } else { TableRow::Cells(cells) }
        });
    }

    fn select(&mut self, rollout: &RolloutRef, step: isize) -> Option<RolloutRef> {
        let at = self.rows.iter().position(|row| row == rollout)?.cast_signed();
        self.panes.cursor.select((at + step).rem_euclid(self.rows.len().cast_signed()).cast_unsigned());
        self.panes.cursor.held = true;
        self.selected().cloned()
    }
}
