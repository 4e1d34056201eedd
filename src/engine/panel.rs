//! The reconciler's screen and keys.

use tokio::sync::watch;

use super::{
    control_loop::{Health, RunningLoop},
    journal::Entry,
    shared::SharedState,
};
use crate::{
    api::{Time, text, time},
    observe::{Panel, PanelKey, Selection},
    page::{Line, Link, Page, Tone, parts},
    rollout::Task,
};

const FREEZE: char = 'F';
const STEP: char = 'X';
const RUN: char = 'U';
const KEYS: &[PanelKey] = &[
    PanelKey { key: FREEZE, label: "freeze loops" },
    PanelKey { key: STEP, label: "next write" },
    PanelKey { key: RUN, label: "run loops" },
];
const MAX_ROWS: usize = 100;

impl Panel for SharedState {
    fn name(&self) -> &'static str {
        "reconciler"
    }

    fn page(&self, now: Time) -> Page {
        let mut page = Page::titled(Panel::status(self));
        self.show_loops(&mut page, now);
        self.show_pending(&mut page);
        self.show_troubles(&mut page, now);
        self.show_journal(&mut page, now);
        page
    }

    fn status(&self) -> Line {
        let (mut worst, mut pending, mut troubled) = (Health::Running, 0, 0);
        for running in &self.loops {
            let status = running.lock();
            let scheduler = &status.scheduler;
            worst = worst.max(status.health(self.clock.now()).0);
            pending += scheduler.pending().iter().map(|(_, pass)| pass.writes.len()).sum::<usize>();
            troubled += scheduler.blocked().len()
                + scheduler.backoffs().values().filter(|backoff| backoff.is_persistent()).count();
        }
        let line = match worst {
            Health::Unhealthy => Line::of(Tone::Bad, "NOT RECONCILING"),
            Health::Standby => Line::of(Tone::Warning, "on standby"),
            _ if self.is_frozen() => Line::of(Tone::Warning, format!("FROZEN, {pending} pending")),
            Health::Starting => Line::of(Tone::Busy, "reconciler starting"),
            Health::Running => Line::of(Tone::Good, "reconciling"),
        };
        if troubled > 0 { line.and(Tone::Warning, format!(", {troubled} held up")) } else { line }
    }

    fn keys(&self) -> &'static [PanelKey] {
        KEYS
    }

    fn press(&self, key: char, _: &Selection) -> Line {
        match key {
            FREEZE => {
                self.set_frozen(true);
                Line::of(
                    Tone::Warning,
                    format!("Loops frozen: {STEP} carries out the next write, {RUN} runs them again"),
                )
            }
            RUN => {
                self.set_frozen(false);
                Line::of(Tone::Good, "Loops unfrozen")
            }
            STEP if self.is_frozen() => self.step(),
            STEP => Line::of(Tone::Warning, format!("The loops are not frozen: press {FREEZE} first")),
            _ => Line::default(),
        }
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}

impl SharedState {
    fn step(&self) -> Line {
        let now = self.clock.now();
        let first_waiting =
            |running: &RunningLoop| running.lock().scheduler.pending().first().map(|(_, pass)| pass.since);
        let waiting = self.loops.iter().filter_map(|running| Some((first_waiting(running)?, running)));
        let Some((_, running)) = waiting.min_by_key(|(since, _)| *since) else {
            return Line::plain("No write is pending");
        };
        let outcome = running.lock().scheduler_at(now).step(now);
        running.wake.notify_one();
        match outcome {
            Ok(title) => Line::of(Tone::Good, format!("Sent: {title}")),
            Err(why) => Line::of(Tone::Warning, format!("Nothing sent: {why}")),
        }
    }

    fn show_loops(&self, page: &mut Page, now: Time) {
        page.heading("Loops");
        for running in &self.loops {
            let status = running.lock();
            let (health, words) = status.health(now);
            let tone = match health {
                Health::Running => Tone::Good,
                Health::Standby | Health::Starting => Tone::Warning,
                Health::Unhealthy => Tone::Bad,
            };
            page.text(tone, format!("  {}: {words}", running.name));
            if let Some(note) =
                status.leader_state.halt().map(|problem| problem.next.to_string()).or(status.notice.clone())
            {
                page.text(Tone::Faint, format!("    {note}"));
            }
            for (kind, failure) in status.scheduler.unreadable() {
                page.text(Tone::Warning, format!("    cannot read {}: {failure}", kind.qualified()));
            }
        }
    }

    fn show_pending(&self, page: &mut Page) {
        let (mut rows, mut total) = (Vec::new(), 0);
        for running in &self.loops {
            let status = running.lock();
            let pending = status.scheduler.pending();
            total += pending.iter().map(|(_, pass)| pass.writes.len()).sum::<usize>();
            let writes =
                pending.iter().flat_map(|(task, pass)| pass.writes.iter().map(move |write| (pass.since, task, write)));
            rows.extend(writes.take(MAX_ROWS).map(|(since, task, write)| {
                (since, [Line::faint(task.stage), Line::plain(write.title()), Line::plain(&write.reason)])
            }));
        }
        rows.sort_by_key(|(since, _)| *since);
        page.heading(format!("Pending writes {total}"));
        let frozen = self.is_frozen();
        if rows.is_empty() {
            let hint =
                if frozen { String::new() } else { format!("; {FREEZE} freezes the loops, so that writes wait here") };
            return page.text(Tone::Faint, format!("  none{hint}"));
        }
        page.columns(&["", "STAGE", "WRITE", "REASON"]);
        for (position, (_, cells)) in rows.into_iter().take(MAX_ROWS).enumerate() {
            let mark = Line::of(Tone::Accent, if frozen && position == 0 { "next" } else { "" });
            page.cells([mark].into_iter().chain(cells).collect());
        }
        show_rest(page, total);
    }

    fn show_troubles(&self, page: &mut Page, now: Time) {
        let row = |task: &Task, why: Line| vec![Line::faint(task.stage), Line::plain(task.key.to_string()), why];
        let mut rows = Vec::new();
        for running in &self.loops {
            let status = running.lock();
            rows.extend(
                status.scheduler.blocked().iter().map(|(task, reason)| row(task, Line::of(Tone::Warning, reason))),
            );
            for (task, backoff) in status.scheduler.backoffs().iter().filter(|(_, backoff)| backoff.is_persistent()) {
                let retry = format!(
                    " (tried {}, again in {})",
                    text::count(backoff.attempts as usize, "time"),
                    time::countdown(backoff.until, now)
                );
                rows.push(row(
                    task,
                    Line::of(Tone::Bad, format!("{}: {}", backoff.write, backoff.failure)).and(Tone::Faint, retry),
                ));
            }
        }
        let total = rows.len();
        if total > 0 {
            page.heading(format!("Held up {total}"));
            page.columns(&["STAGE", "OBJECT", "WHY"]);
            rows.into_iter().take(MAX_ROWS).for_each(|cells| page.cells(cells));
            show_rest(page, total);
        }
    }

    fn show_journal(&self, page: &mut Page, now: Time) {
        let journal = self.journal();
        match (journal.entries.len(), journal.total) {
            (kept, total) if kept < total => page.heading(format!("Journal: the last {kept} of {total}")),
            (_, total) => page.heading(format!("Journal {total}")),
        }
        if journal.entries.is_empty() {
            return page.text(Tone::Faint, "  nothing written yet");
        }
        page.columns(&["AGE", "RESULT", "STAGE", "WRITE", "REASON"]);
        for entry in &journal.entries {
            page.link(Link::Yaml(entry.object.0, entry.object.1.clone()), journal_row(entry, now));
        }
    }
}

fn journal_row(entry: &Entry, now: Time) -> Vec<Line> {
    let (tone, failure) = match &entry.failure {
        None => (Tone::Good, String::new()),
        Some(failure) => (if entry.result() == "error" { Tone::Bad } else { Tone::Warning }, format!("{failure}; ")),
    };
    vec![
        parts::age(Some(entry.at), now),
        Line::of(tone, entry.result()),
        Line::faint(entry.task.stage),
        Line::plain(&entry.title),
        Line::of(tone, failure).and(Tone::Plain, &entry.reason),
    ]
}

fn show_rest(page: &mut Page, total: usize) {
    if total > MAX_ROWS {
        page.text(Tone::Faint, format!("  and {} more", total - MAX_ROWS));
    }
}
