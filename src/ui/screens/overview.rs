//! The first screen: a row for each rollout, the answer for the selected one, and the fleet's activity.

mod rows;

use std::collections::BTreeSet;

use ratatui::layout::Rect;

use self::rows::{Entry, Rows};
pub use self::rows::{is_shown, matches, sort_key, worst_first};
use super::{
    resting::{MANY_TARGETS, Previewed},
    screen::{Response, Screen},
};
use crate::{
    api::{RolloutRef, text, time},
    observe::Health,
    page::{Line, Page, Tone, parts},
    rollout::{Next, Phase, Summary, WhatIf, promotion, shared_causes, wording::look},
    state::{Scope, SyncState},
    ui::{
        context::Context,
        keys::Command,
        offers,
        panes::{self, activity, advice, answer},
        place::Subject,
        widgets::{
            Canvas, Heading, MAIN, Panes, Showing, Size, Split, list_height,
            table::{self, Column, TableRow},
        },
    },
};

const ANSWER: usize = 1;
const ACTIVITY: usize = 2;
const TARGETS: usize = 3;
/// A larger policy is judged as a whole only while it is selected. Until then its row is its worst binding's.
const MANY_BINDINGS: usize = 200;

pub struct Overview {
    panes: Panes,
    rows: Rows,
    unfolded: BTreeSet<RolloutRef>,
    /// What cannot be read at all, and the widest shared causes.
    banners: Vec<Line>,
    previewed: Previewed,
    size: Size,
}

fn why(summary: &Summary, cx: &Context) -> Line {
    if let Some(Some(error)) = cx.marks.get(&summary.rollout) {
        return Line::of(Tone::Bad, error);
    }
    let is_moving = summary.phase == Phase::Progressing || summary.is_promoting;
    let wants_eta = is_moving && summary.counts.is_some_and(|counts| counts.total <= MANY_TARGETS);
    let forecast = wants_eta.then(|| cx.cache.forecast(summary, WhatIf::default(), cx.now)).flatten();
    let eta = forecast.and_then(|forecast| forecast.as_ref().as_ref()?.eta).filter(|eta| *eta > cx.now);
    let status = summary.promotion.as_ref().filter(|_| summary.is_promoting).map(|promotion| &*promotion.status);
    let (reason, until) = match (status, promotion::bake(summary, cx.now), &summary.next) {
        (Some(status), Some([_, until]), _) => (status.split(" until ").next().unwrap_or(status), Some(until)),
        (Some(status), ..) => (status, None),
        (None, _, Next::At(until)) => (look::brief_reason(summary), Some(*until)),
        (None, ..) => (look::brief_reason(summary), None),
    };
    let left = until.map(|until| format!(", {} left", time::countdown(until, cx.now))).unwrap_or_default();
    let eta = eta.map(|eta| format!("; done in ~{}", time::span(eta - cx.now))).unwrap_or_default();
    let words = format!("{reason}{left}{eta}");
    Line::plain(cx.cache.listed.known(&summary.rollout).map_or(words.clone(), |named| named.versions.retell(&words)))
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

impl Overview {
    pub fn new() -> Self {
        Self {
            panes: Panes::list_and(&["Answer", "Activity", "Targets"]),
            rows: Rows::default(),
            unfolded: BTreeSet::new(),
            banners: Vec::new(),
            previewed: Previewed::default(),
            size: Size::Wide,
        }
    }

    fn selected(&self) -> Option<&Entry> {
        self.rows.entries.get(self.panes.cursor.at)
    }

    /// The policy that the selected row is, or is a part of.
    fn selected_policy(&self) -> Option<&RolloutRef> {
        let entry = self.selected()?;
        entry.under.as_ref().or(Some(&entry.rollout)).filter(|policy| self.rows.bindings.contains_key(*policy))
    }

    fn title(&self, cx: &Context) -> Line {
        let Rows { shown, total, paused, drifted, .. } = self.rows;
        let count = if shown == total { total.to_string() } else { format!("{shown} of {total}") };
        let counts = [
            (paused, "paused", Tone::Accent),
            (drifted, "drifted", Tone::Warning),
            (cx.marks.len(), "marked", Tone::Strong),
        ];
        let counts = counts
            .into_iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, word, tone)| Line::of(tone, format!("{count} {word}")));
        let noun = if cx.is_about_policies { "Policies" } else { "Rollouts" };
        Line::join([Line::of(Tone::Strong, format!("{noun} ({count})"))].into_iter().chain(counts), " · ")
    }

    fn row(rows: &Rows, at: usize, is_selected: bool, cx: &Context) -> TableRow {
        let Entry { rollout, under } = &rows.entries[at];
        let bindings = rows.bindings.get(rollout).map_or(&[][..], Vec::as_slice);
        let is_open = rows.entries.get(at + 1).is_some_and(|next| next.under.as_ref() == Some(rollout));
        let name = match (under, bindings.len()) {
            (Some(_), _) => format!("  {rollout}"),
            (None, 0) => rollout.to_string(),
            (None, count) => format!("{} {rollout} ({count})", if is_open { "▾" } else { "▸" }),
        };
        let named = (is_selected || bindings.len() <= MANY_BINDINGS).then(|| cx.cache.listed.ask(rollout)).flatten();
        let Some(summary) = [rollout].into_iter().chain(bindings).find_map(|one| cx.summary(one)) else {
            return TableRow::Cells(vec![Line::plain(name)]);
        };
        let targets = cx.targets(&summary.rollout);
        let version = named.map(|named| named.versions.briefly(&named.journey)).unwrap_or_default();
        let clusters = targets.into_iter().flat_map(|targets| &targets.clusters).map(|placed| &placed.cluster);
        let cells = vec![
            Line::plain(name),
            Line::plain(version),
            look::phase_label(summary, targets.is_some_and(|targets| targets.is_failing)),
            targets.map(|targets| look::strip(&targets.strip)).unwrap_or_default(),
            Line::plain(look::done(summary)),
            parts::age(summary.since, cx.now),
            look::next(&summary.next, cx.now),
            Line::plain(text::some_of(summary.pauses.iter().map(|pause| &pause.by), 2)),
            Line::plain(if cx.is_wide { text::some_of(clusters, 3) } else { String::new() }),
            why(summary, cx),
        ];
        let is_marked = cx.marks.contains_key(rollout) || bindings.iter().any(|binding| cx.marks.contains_key(binding));
        if is_marked { TableRow::Marked(cells) } else { TableRow::Cells(cells) }
    }
}

impl Screen for Overview {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn rollouts(&self) -> Vec<RolloutRef> {
        self.rows.matching.clone()
    }

    fn parts_of(&self, rollout: &RolloutRef) -> Vec<RolloutRef> {
        self.rows.bindings.get(rollout).cloned().unwrap_or_else(|| vec![rollout.clone()])
    }

    fn can_narrow(&self) -> bool {
        true
    }

    fn update(&mut self, cx: &Context) {
        let mut rows = Rows::of(&self.panes, &self.unfolded, cx);
        let entries = std::mem::replace(&mut rows.entries, std::mem::take(&mut self.rows.entries));
        self.panes.cursor.replace(&mut rows.entries, entries, cx.steady, |_| true);
        self.rows = rows;
        self.banners = banners(cx);
        let hint = cx.hint(Command::Problems, self.panes.showing.next().words());
        *self.panes.heading() = Heading { title: self.title(cx), hint, legend: look::legend() };
        if self.size != Size::Narrow || self.panes.open_tab == ACTIVITY {
            self.panes.documents[ACTIVITY].show(activity::page(cx));
        }
    }

    fn preview(&mut self, cx: &Context) {
        if self.size == Size::Narrow && self.panes.open_tab == ACTIVITY {
            self.panes.documents[ACTIVITY].show(activity::page(cx));
        }
        let selected = self.selected().map(|entry| entry.rollout.clone());
        let has_moved = self.previewed.select(selected.as_ref(), cx);
        let summary = selected.and_then(|rollout| cx.summary(&rollout));
        let documents = &mut self.panes.documents;
        for pane in [ANSWER, TARGETS].into_iter().filter(|_| has_moved || summary.is_none()) {
            documents[pane].rewind();
            let title = Line::plain(&documents[pane].tab);
            documents[pane].show(Page::titled(title));
        }
        let Some(summary) = summary else { return };
        let report = (!self.previewed.awaits_rest).then(|| cx.report(&summary.rollout));
        let versions = cx.cache.listed.known(&summary.rollout).map(|named| named.versions.clone()).unwrap_or_default();
        let summary = report.as_ref().map_or(summary, |report| &report.summary);
        let has_command = advice::command(summary.causes.iter().map(|cause| &cause.next), cx).is_some();
        documents[ANSWER].heading.hint = if has_command { cx.hint(Command::CopyAdvice, "") } else { Line::default() };
        let seen = report.as_deref().map(|report| (report, &*versions));
        documents[ANSWER].show(answer::page(summary, seen, offers::keys(summary, &versions, cx), cx));
        if self.size == Size::Wide
            && let Some(report) = report
        {
            documents[TARGETS].show(panes::rollout::preview(&report, &versions, cx.now));
        }
    }

    fn awaits_rest(&self) -> bool {
        self.previewed.awaits_rest
    }

    fn subject(&self, _: &Context) -> Subject {
        self.selected().map(|entry| Subject::rollout(&entry.rollout)).unwrap_or_default()
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        let policy = self.selected_policy().filter(|_| command == Command::Group)?.clone();
        self.select(&policy, 0);
        if !self.unfolded.remove(&policy) {
            self.unfolded.insert(policy);
        }
        Some(Response::Done)
    }

    fn hints(&self, cx: &Context) -> Vec<(Command, &'static str)> {
        use Command::*;
        let fold = self
            .selected_policy()
            .map(|policy| (Group, if self.unfolded.contains(policy) { "fold" } else { "unfold" }));
        let own = if cx.is_about_policies { Back } else { Mark };
        let usual = [NextPane, own, Why, Changes, History, Filter, Prompt].map(|command| (command, ""));
        [(Open, "")].into_iter().chain(fold).chain(usual).collect()
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, _: &Context) -> Rect {
        canvas.lines(area, &self.banners[..self.banners.len().min(usize::from(area.height) / 12)])
    }

    fn split(&mut self, size: Size, area: Rect) -> Split {
        self.size = size;
        let below = match size {
            Size::Wide => Split::beside(&[(5, ANSWER), (4, TARGETS), (4, ACTIVITY)]),
            _ => Split::beside(&[(3, ANSWER), (2, ACTIVITY)]),
        };
        Split::over(list_height(self.rows.entries.len().max(1) + 3, area), Split::Pane(MAIN), below)
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let columns = [
            Column::names("ROLLOUT", 20),
            Column::words("VERSION", 14),
            Column::new("PHASE"),
            Column::new("TARGETS").optional(2),
            Column::new("DONE").optional(1),
            Column::new("FOR").optional(3),
            Column::new("NEXT").only_if(cx.is_wide),
            Column::words("PAUSED BY", 12).only_if(cx.is_wide),
            Column::words("CLUSTERS", 16).only_if(cx.is_wide),
            Column::words("WHY", if self.size == Size::Narrow { 20 } else { 36 }),
        ];
        let empty = match self.panes.showing {
            _ if !self.panes.filter.is_empty() => "No rollout matches the filter. Esc clears it.",
            _ if cx.observer().health() == Health::Loading => "Loading…",
            Showing::Failing if self.rows.total > 0 => "No rollout is failing.",
            Showing::NeedingAttention if self.rows.total > 0 => "No rollout needs attention.",
            _ if cx.is_about_policies => "No Karmada policies here yet. New ones appear by themselves.",
            _ => "No rollouts here yet. New ones appear by themselves.",
        };
        let selected = self.panes.cursor.at;
        table::draw(canvas, area, &mut self.panes.cursor, &columns, empty, |at| {
            Self::row(&self.rows, at, at == selected, cx)
        });
    }

    fn select(&mut self, rollout: &RolloutRef, step: isize) -> Option<RolloutRef> {
        let entries = &self.rows.entries;
        let holds_it =
            |entry: &Entry| self.rows.bindings.get(&entry.rollout).is_some_and(|bindings| bindings.contains(rollout));
        let at = entries.iter().position(|entry| entry.rollout == *rollout).or(entries.iter().position(holds_it))?;
        self.panes.cursor.select((at.cast_signed() + step).rem_euclid(entries.len().cast_signed()).cast_unsigned());
        self.panes.cursor.held = true;
        self.selected().map(|entry| entry.rollout.clone())
    }
}
