//! Causes and next steps as the dashboard gives them: with its own keys in place of our commands, where it has them.

use crate::{
    api::{self, NextStep, Piece, text, time},
    page::{Line, Page, Row, Tone},
    rollout::{Code, Phase, Summary, wording::look},
    ui::{context::Context, keys::Command},
};

/// The key that does here what one of our commands does in a shell.
fn key_for(command: &api::Command, cx: &Context) -> Option<Command> {
    let arguments: Vec<_> = command.arguments().collect();
    let (key, writes) = match arguments[..] {
        ["rollscope", "pause", _] => (Command::Pause, true),
        ["rollscope", "resume", _] => (Command::Resume, true),
        ["rollscope", "approve", _] => (Command::Approve, true),
        ["rollscope", "undo", _] => (Command::Undo, true),
        ["rollscope", "promote", _] => (Command::Promote, true),
        ["rollscope", "start", _, "--strategy", _] => (Command::Start, true),
        ["rollscope", "logs", _, ..] => (Command::Logs, false),
        ["rollscope", "history", _] => (Command::History, false),
        ["rollscope", "step", _] => (Command::Step, true),
        ["rollscope", "step", _, "--cluster", _] => (Command::StepHere, true),
        ["rollscope", "why", _] => (Command::Why, false),
        ["rollscope", "drift", _] => (Command::Drift, false),
        ["rollscope", "plan", _, "--max-unavailable", _] => (Command::WhatIf, false),
        _ => return None,
    };
    Some(key).filter(|key| (!writes || cx.dashboard.operator.is_some()) && !cx.key(*key).is_empty())
}

/// A shell cannot reach the demo's fleet, so advice that needs one is replaced.
fn in_demo(code: Option<Code>) -> &'static str {
    match code {
        Some(Code::ControllerIdle) => "If the loops are frozen, U lets them run again.",
        Some(Code::ClusterSilent | Code::ClusterNotReady | Code::ClusterDisconnected) => {
            "In the demo, select that cluster and press B to heal it."
        }
        Some(Code::BadRelease | Code::ImagePull | Code::CrashLoop) => {
            "In the demo, Z undoes it, and V ships a working version."
        }
        _ => "In the demo, V ships a working version, and B heals the selected cluster.",
    }
}

fn with_keys(pieces: &[Piece], cx: &Context) -> Line {
    pieces.iter().fold(Line::default(), |line, piece| match piece {
        Piece::Words(words) => line.and(Tone::Plain, words),
        Piece::Command(command) => match key_for(command, cx) {
            Some(key) => {
                line.and(Tone::Accent, format!("key {} ({})", cx.key(key), crate::ui::keys::binding(key).label))
            }
            None => line.and(Tone::Accent, format!("`{command}`")),
        },
    })
}

/// Whether it says no more than the keys of some actions do.
pub fn is_only_keys(next: &NextStep, cx: &Context) -> bool {
    next.commands().next().is_some()
        && next.commands().all(|command| key_for(command, cx).is_some_and(|key| key != Command::Drift))
}

pub fn complaint(problem: &api::Problem, cx: &Context) -> Line {
    Line::of(Tone::Bad, &problem.cause).and(Tone::Plain, " → ").then(with_keys(problem.next.pieces(), cx))
}

pub fn add_problem(mut page: Page, problem: &api::Problem) -> Page {
    page.text(Tone::Warning, format!("? {}", text::capitalized(&problem.cause)));
    page.text(Tone::Plain, format!("→ {}", problem.next));
    page
}

/// A shell command that ends the sentence gets a line of its own, where it is easy to read and to select.
pub fn lines(next: &NextStep, code: Option<Code>, cx: &Context) -> Vec<Line> {
    let needs_shell = |command: &api::Command| key_for(command, cx).is_none();
    if code == Some(Code::AtPartition) && cx.dashboard.operator.is_some() && next.commands().next().is_some() {
        return vec![Line::plain("A partition is often someone's canary. Lower it once that has passed.")];
    }
    if cx.is_demo() && next.commands().any(needs_shell) {
        return vec![Line::plain(in_demo(code))];
    }
    let (pieces, last) = match next.pieces().split_last() {
        Some((Piece::Command(command), before)) if needs_shell(command) => (before, Some(command)),
        _ => (next.pieces(), None),
    };
    [with_keys(pieces, cx)]
        .into_iter()
        .filter(|line| !line.is_empty())
        .chain(last.map(|command| Line::of(Tone::Accent, command.to_string())))
        .collect()
}

pub fn add(page: &mut Page, next: &NextStep, code: Option<Code>, cx: &Context) {
    lines(next, code, cx).into_iter().for_each(|line| page.line(Line::plain("  ").then(line)));
}

/// The first shell command that has a line of its own. One inside a sentence may be meant for another cluster.
pub fn command<'a>(advice: impl IntoIterator<Item = &'a NextStep>, cx: &Context) -> Option<&'a api::Command> {
    let last = |next: &'a NextStep| match next.pieces().last()? {
        Piece::Command(command) => Some(command),
        Piece::Words(_) => None,
    };
    if cx.is_demo() { None } else { advice.into_iter().filter_map(last).find(|command| key_for(command, cx).is_none()) }
}

/// Every cause in full.
pub fn why(summary: &Summary, cx: &Context) -> Page {
    let title = if summary.phase == Phase::Unknown {
        "Why its state is unknown".to_owned()
    } else {
        format!("Why it is {}", summary.phase.word())
    };
    let mut page = Page::titled(Line::plain(title));
    if summary
        .causes
        .first()
        .is_none_or(|first| !first.title.contains(&summary.reason) && !summary.reason.contains(&first.title))
    {
        let reason = if summary.reason.is_empty() {
            "every target has the latest version, and is ready".to_owned()
        } else {
            look::reason(summary, cx.now)
        };
        page.line(look::labelled(look::phase(summary.phase), reason));
    }
    for cause in &summary.causes {
        page.rows.extend((!page.rows.is_empty()).then_some(Row::Blank));
        let age = cause.since.map(|since| format!(", {}", time::age(since, cx.now))).unwrap_or_default();
        page.line(
            look::labelled(look::cause(cause, summary), format!("{}{age}", cause.title))
                .and(Tone::Faint, format!("  [{}]", cause.code)),
        );
        if cause.clusters.len() > 1 {
            page.text(Tone::Plain, format!("  on {}", text::some_of(&cause.clusters, 50)));
        }
        if let Some(manifest) = &cause.manifest {
            page.text(Tone::Plain, format!("  in {manifest}"));
        }
        if cause.message != cause.title {
            page.text(Tone::Plain, format!("  {}", text::shorten(&cause.message, 2000)));
        }
        add(&mut page, &cause.next, Some(cause.code), cx);
    }
    let versions = cx.cache.known_versions(&summary.rollout).unwrap_or_default();
    page.retold(|text| versions.retell(text))
}
