//! The reconciler's queue: each pending write with what it would change, and the writes that were sent.

use ratatui::layout::Rect;

use super::{Response, Screen};
use crate::{
    api::{Labels, RolloutRef, Time, text},
    observe::reconciler::{BlockedTask, LoopHealth, PendingWrite, Queue, Reconciler, WritePreview},
    page::{Line, Link, Page, Row, Tone, parts, yaml},
    rollout::{
        Task,
        wording::{self, look},
    },
    ui::{
        context::Context,
        filter::Filter,
        keys::Command,
        place::Subject,
        widgets::{
            Canvas, MAIN, Panes, Size, Split,
            table::{self, Column, TableRow},
        },
    },
};

const WRITE: usize = 1;
const SENT: usize = 2;
const LOOPS: usize = 3;
/// A filter brings later writes into the list.
const MAX_LISTED: usize = 2000;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Rollout(Option<RolloutRef>),
    /// By its task, and its title and reason.
    Write(Task, String, String),
    BlockedHeading,
    Blocked(Task),
}

pub struct Stepper {
    panes: Panes,
    rows: Vec<Item>,
    queue: Queue,
    blocked: Vec<BlockedTask>,
    breakpoints: Vec<RolloutRef>,
    frozen: bool,
    raw: bool,
}

/// The pending writes that the filter lets through. The first is the next to be sent.
pub fn queue(reconciler: &dyn Reconciler, filter: &str, limit: usize) -> Queue {
    let filter = Filter::parse(filter);
    let is_wanted = |rollout: Option<&RolloutRef>| {
        filter.is_empty() || rollout.is_some_and(|rollout| filter.matches(&rollout.to_string(), &Labels::default()))
    };
    reconciler.queue(&is_wanted, limit)
}

pub fn send(reconciler: &dyn Reconciler, write: Option<&PendingWrite>) -> Line {
    match write.map(|write| (write, reconciler.send(&write.id))) {
        _ if reconciler.status().frozen_since.is_none() => {
            Line::of(Tone::Warning, "The loops are not frozen: press F first.")
        }
        Some((write, Ok(()))) => Line::of(Tone::Good, format!("Sent: {}", write.id.reason)),
        Some((_, Err(why))) => Line::of(Tone::Warning, why),
        None => Line::plain("No write is pending."),
    }
}

fn item(write: &PendingWrite) -> Item {
    Item::Write(write.id.task.clone(), write.id.title.clone(), write.id.reason.clone())
}

fn effect(page: &mut Page, write: &PendingWrite, preview: &WritePreview, cx: &Context) {
    page.rows.push(Row::Blank);
    page.facts([("Because", write.id.reason.clone())]);
    let mut fact = |label, value: Line| {
        page.rows.extend((!value.is_empty()).then(|| Row::Cells(vec![Line::faint(label), value], None)))
    };
    fact(
        "Only if",
        Line::plain(
            preview
                .only_at_version
                .as_ref()
                .map(|version| format!("it is still at resourceVersion {version}"))
                .unwrap_or_default(),
        ),
    );
    let Some((before, after)) = &preview.reports else { return };
    let versions = cx.versions(&cx.report(&before.summary.rollout));
    let moved = after
        .targets()
        .filter_map(|target| Some((before.target(&target.id).filter(|was| was.revision != target.revision)?, target)));
    let moved = moved.map(|(was, target)| {
        format!("{} → {} to {}", versions.name(&was.revision), versions.name(&target.revision), target.name)
    });
    fact("Delivers", Line::of(Tone::Strong, text::some_of(moved, 3)));
    for (label, report) in [("Before", before), ("After", after)] {
        fact(label, Line::join([wording::report::strip(report, 10), wording::budget::brief(&report.budget)], "  "));
    }
}

fn journal(reconciler: &dyn Reconciler, now: Time) -> Page {
    let mut page = Page::titled(Line::plain("Sent, newest first"));
    page.columns(&[]);
    for write in reconciler.journal() {
        let (result, detail) = match &write.failure {
            None => (Line::of(Tone::Good, "✓"), Line::faint(text::shorten(&write.changed, 60))),
            Some(_) if write.is_conflict => {
                (Line::of(Tone::Warning, "! conflict"), Line::plain("read again and planned again"))
            }
            Some(failure) => (Line::of(Tone::Bad, "✗ error"), Line::of(Tone::Bad, failure.to_string())),
        };
        let rollout = Line::plain(write.rollout.map(|rollout| rollout.to_string()).unwrap_or_default());
        let named = format!("{} {}: {}", write.object.0, write.object.1.name, write.reason);
        page.link(
            Link::Yaml(write.object.0, write.object.1),
            vec![parts::age(Some(write.at), now), result, rollout, Line::join([Line::plain(named), detail], "  ")],
        );
    }
    if page.rows.len() == 1 {
        page.text(Tone::Faint, "Nothing has been written yet.");
    }
    page
}

impl Stepper {
    pub fn new() -> Self {
        let mut panes = Panes::list_and(&["Write", "Sent", "Loops"]);
        panes.documents[WRITE].searches = true;
        Self {
            panes,
            rows: Vec::new(),
            queue: Queue::default(),
            blocked: Vec::new(),
            breakpoints: Vec::new(),
            frozen: false,
            raw: false,
        }
    }

    fn write_at(&self, row: usize) -> Option<&PendingWrite> {
        let wanted = self.rows.get(row)?;
        self.queue.first.iter().find(|write| matches!(wanted, Item::Write(task, title, reason) if (task, title, reason) == (&write.id.task, &write.id.title, &write.id.reason)))
    }

    fn blocked_at(&self, row: usize) -> Option<&BlockedTask> {
        self.blocked
            .iter()
            .find(|blocked| matches!(self.rows.get(row), Some(Item::Blocked(task)) if *task == blocked.task))
    }
}

impl Screen for Stepper {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        let Some(reconciler) = cx.dashboard.reconciler.as_deref() else { return };
        let status = reconciler.status();
        self.queue = queue(reconciler, &self.panes.filter, MAX_LISTED);
        self.blocked = reconciler.blocked();
        let mut groups = Vec::<(&Option<RolloutRef>, Vec<Item>)>::new();
        for write in &self.queue.first {
            match groups.iter_mut().rfind(|(rollout, _)| **rollout == write.rollout) {
                Some((_, writes)) => writes.push(item(write)),
                None => groups.push((&write.rollout, vec![item(write)])),
            }
        }
        let mut rows: Vec<_> = groups
            .into_iter()
            .flat_map(|(rollout, writes)| [Item::Rollout(rollout.clone())].into_iter().chain(writes))
            .collect();
        rows.extend((!self.blocked.is_empty()).then_some(Item::BlockedHeading));
        rows.extend(self.blocked.iter().map(|blocked| Item::Blocked(blocked.task.clone())));
        // The cursor goes back to the next write when the one that it was on has been sent.
        self.panes.cursor.held &= self.rows.get(self.panes.cursor.at).is_some_and(|selected| rows.contains(selected));
        self.panes
            .cursor
            .replace(&mut self.rows, rows, false, |item| matches!(item, Item::Write(..) | Item::Blocked(_)));
        let waiting: usize = self.queue.counts.values().sum();
        let heading = self.panes.heading();
        heading.title = Line::of(Tone::Strong, format!("Pending writes ({waiting})"));
        heading.hint = Line::plain("● changes what runs");
        heading.legend = Line::plain("· bookkeeping");
        let mut loops = Page::default();
        for each in &status.loops {
            let tone = match each.health {
                LoopHealth::Running => Tone::Good,
                LoopHealth::Starting | LoopHealth::Standby => Tone::Warning,
                LoopHealth::Unhealthy => Tone::Bad,
            };
            loops.text(tone, format!("{}: {}", each.name, each.words));
            each.notes.iter().for_each(|note| loops.text(Tone::Plain, format!("  {note}")));
        }
        status.breakpoints.iter().for_each(|rollout| loops.text(Tone::Accent, format!("● breakpoint on {rollout}")));
        self.panes.documents[LOOPS].show(loops);
        self.panes.documents[SENT].show(journal(reconciler, cx.now));
        self.frozen = status.frozen_since.is_some();
        self.breakpoints = status.breakpoints;
    }

    fn preview(&mut self, cx: &Context) {
        let at = self.panes.cursor.at;
        let mut page = Page::titled(Line::plain("Write"));
        if let Some((write, reconciler)) = self.write_at(at).zip(cx.dashboard.reconciler.as_deref()) {
            page = Page::titled(Line::plain(&write.id.title));
            match reconciler.preview(&write.id) {
                None => page.text(Tone::Faint, "It is no longer pending."),
                Some(WritePreview { raw, .. }) if self.raw => yaml::object(&mut page, raw.unwrap_or_default()),
                Some(preview) => {
                    let mut diff = Page::default();
                    yaml::diff(&mut diff, preview.before.as_ref(), preview.after.as_ref());
                    // A long diff would push what matters most out of view.
                    let at = if diff.rows.len() > 12 { usize::MAX } else { 0 };
                    effect(&mut page, write, &preview, cx);
                    page.rows.rotate_left(usize::from(at > 0));
                    let at = at.min(page.rows.len());
                    page.rows.splice(at..at, diff.rows);
                }
            }
        } else if let Some(blocked) = self.blocked_at(at) {
            page = Page::titled(Line::plain(format!("{} {}", blocked.task.stage, blocked.task.key)));
            page.text(Tone::Warning, &blocked.why);
        }
        self.panes.documents[WRITE].heading.legend = cx.hint(Command::Raw, if self.raw { "diff" } else { "" });
        self.panes.documents[WRITE].show(page);
    }

    fn subject(&self, _: &Context) -> Subject {
        let write = self.write_at(self.panes.cursor.at);
        let blocked = self.blocked_at(self.panes.cursor.at);
        let rollout =
            write.map(|write| &write.rollout).or(blocked.map(|blocked| &blocked.rollout)).and_then(Option::as_ref);
        let subject = rollout.map(Subject::rollout).unwrap_or_default();
        Subject { object: write.map(|write| write.object.clone()).or(subject.object.clone()), ..subject }
    }

    fn handle(&mut self, command: Command, cx: &Context) -> Option<Response> {
        let reconciler = cx.dashboard.reconciler.as_deref()?;
        Some(Response::Say(match command {
            Command::StepHere => send(reconciler, self.write_at(self.panes.cursor.at)),
            Command::StepUntil => {
                let only =
                    (!self.panes.filter.is_empty()).then(|| self.queue.counts.keys().flatten().cloned().collect());
                match reconciler.send_bookkeeping(only) {
                    Ok(()) => Line::plain("Sending bookkeeping, up to the next write that changes what runs."),
                    Err(why) => Line::of(Tone::Warning, why),
                }
            }
            Command::Raw => {
                self.raw ^= true;
                return Some(Response::Done);
            }
            _ => return None,
        }))
    }

    fn hints(&self, _: &Context) -> Vec<(Command, &'static str)> {
        let frozen = [
            (Command::SendNext, ""),
            (Command::StepHere, "send selected"),
            (Command::StepUntil, "run to ●"),
            (Command::Unfreeze, ""),
        ];
        let own = if self.frozen { &frozen[..] } else { &[(Command::Freeze, "")] };
        [own, &[(Command::Breakpoint, ""), (Command::Open, "rollout"), (Command::NextPane, ""), (Command::Filter, "")]]
            .concat()
    }

    fn list_rows(&mut self) -> usize {
        self.rows.len().max(2)
    }

    fn split(&mut self, _: Size, area: Rect) -> Split {
        let below = Split::beside(&[(3, SENT), (1, LOOPS)]);
        if self.rows.is_empty() {
            return Split::over(6, Split::Pane(MAIN), below);
        }
        let list = (self.rows.len() as u16).saturating_add(2).clamp(5, (area.height / 3).max(5));
        Split::over(
            list,
            Split::Pane(MAIN),
            Split::over(area.height.saturating_sub(list) * 3 / 5, Split::Pane(WRITE), below),
        )
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, _: &Context) {
        let empty = if self.frozen {
            "No write is pending."
        } else {
            "The loops are running, so writes go out at once. F freezes them: each write then waits here with its diff, until you send it. b on a rollout freezes them just before they next change what it runs."
        };
        let mut cursor = std::mem::take(&mut self.panes.cursor);
        table::draw(canvas, area, &mut cursor, &[Column::fixed("", 4), Column::words("", 20)], empty, |at| {
            match (&self.rows[at], self.write_at(at)) {
                (_, Some(write)) => {
                    let next = if self.frozen && self.queue.first.first() == Some(write) { "next" } else { "" };
                    let (tone, glyph) =
                        if write.changes_what_runs { (Tone::Strong, "●") } else { (Tone::Plain, "·") };
                    TableRow::Cells(vec![
                        Line::of(Tone::Accent, next),
                        look::labelled((tone, glyph), &write.id.title)
                            .and(Tone::Plain, format!(": {}", write.id.reason)),
                    ])
                }
                (Item::Rollout(rollout), _) => {
                    let count = self.queue.counts.get(rollout).copied().unwrap_or_default();
                    let name = rollout.as_ref().map_or("Outside any rollout".to_owned(), ToString::to_string);
                    let stops = rollout.as_ref().is_some_and(|rollout| self.breakpoints.contains(rollout));
                    TableRow::Across(
                        Line::of(Tone::Strong, format!("▾ {name} ({count})"))
                            .and(Tone::Accent, if stops { "  breakpoint" } else { "" }),
                    )
                }
                (Item::BlockedHeading, _) => {
                    TableRow::Across(Line::of(Tone::Warning, format!("▾ Blocked ({})", self.blocked.len())))
                }
                _ => TableRow::Across(
                    self.blocked_at(at)
                        .map(|blocked| Line::plain(format!("  {}: {}", blocked.task.key, blocked.why)))
                        .unwrap_or_default(),
                ),
            }
        });
        self.panes.cursor = cursor;
    }
}
