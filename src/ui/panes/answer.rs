//! A rollout in four facts: the cause, what changed, the impact, and what to do.

use super::advice;
use crate::{
    api::{text, time},
    page::{Line, Page, Tone},
    rollout::{
        Awaited, Cause, Code, Next, Phase, Report, Severity, Summary, Target,
        budget::BudgetFigures,
        cell::Cell,
        promotion,
        versions::{ManifestChange, Versions},
        wording::{look, report},
    },
    ui::context::Context,
};

/// The failure that it leads with. The budget that holds a failure back is never that.
fn failure(summary: &Summary) -> Option<&Cause> {
    let blocking = || summary.causes.iter().filter(|cause| cause.severity == Severity::Blocking);
    if summary.phase != Phase::Complete {
        blocking().find(|cause| !look::is_budget(cause)).or(blocking().next())
    } else {
        None
    }
}

fn changed(report: &Report, versions: &Versions, cx: &Context) -> Line {
    let edits = versions.changes.iter().flatten().map(|change| match change {
        ManifestChange::Added(manifest) => format!("+{}", manifest.short()),
        ManifestChange::Removed(manifest) => format!("-{}", manifest.short()),
        ManifestChange::Changed(manifest, fields) => format!("{} of {}", text::some_of(fields, 2), manifest.short()),
    });
    let edits = text::some_of(edits, 2);
    let journey = report::journey(report, versions);
    let blamed = report.summary.causes.iter().find_map(|cause| cause.blames.as_ref().map(|what| (what, cause.since)));
    let since = report.release.as_ref().and_then(|release| release.since);
    let (what, since) = match blamed {
        // An override, a mounted ConfigMap or a label is no part of the versions.
        Some((what, at)) if !edits.contains(what) && !journey.contains('→') => (what.clone(), at.or(since)),
        _ if edits.is_empty() => (journey, since),
        _ => (format!("{journey} ({edits})"), since),
    };
    let age = since.map(|since| format!("{} ago", time::age(since, cx.now))).unwrap_or_default();
    Line::join([Line::of(Tone::Strong, what), Line::plain(age)], ", ")
}

/// What keeps the targets that are still to do from moving.
fn holder(report: &Report) -> String {
    let summary = &report.summary;
    match &report.budget {
        _ if summary.is_promoting => " by the promotion".to_owned(),
        _ if summary.has_cause(&[Code::AtPartition]) => " by the partition".to_owned(),
        _ if summary.phase == Phase::Paused => " by the pause".to_owned(),
        _ if summary.next == Next::Person(Awaited::Approve) => " until the approval".to_owned(),
        BudgetFigures::Clusters(budget) if budget.can_update <= 0 => {
            format!(" by maxUnavailable {}", budget.max_unavailable.value)
        }
        BudgetFigures::Pods(budget) if budget.can_update <= 0 => {
            format!(" by maxUnavailable {}", budget.max_unavailable)
        }
        _ => String::new(),
    }
}

fn impact(report: &Report, versions: &Versions) -> Vec<Line> {
    let noun = report.summary.rollout.kind.target_noun();
    let those = |is_meant: fn(&Target) -> bool| Vec::from_iter(report.present().filter(|target| is_meant(target)));
    let mut lines = Vec::new();
    let failing = those(|target| Cell::of(target) == Cell::Failed);
    if !failing.is_empty() {
        let names = text::some_of(failing.iter().map(|target| &target.name), 2);
        lines.push(
            Line::of(Tone::Bad, format!("{} failing", text::count(failing.len(), noun)))
                .and(Tone::Plain, format!(": {names}")),
        );
    }
    let behind = those(|target| !target.updated && Cell::of(target) != Cell::Failed && !target.revision.is_empty());
    // After an undo, those that never left the good release are not behind.
    if let Some(first) = behind.first().filter(|first| versions.latest_tag() != Some(&versions.name_of(first))) {
        let name = versions.name_of(first);
        let on = if behind.iter().all(|target| versions.name_of(target) == name) {
            name
        } else {
            "earlier versions".to_owned()
        };
        let holder = holder(report);
        let verb = if holder.is_empty() { "still" } else { "held" };
        lines.push(Line::plain(format!("{} {verb} on {on}{holder}", text::count(behind.len(), noun))));
    }
    lines
}

fn facts(page: &mut Page, label: &str, lines: impl IntoIterator<Item = Line>) {
    for (at, line) in lines.into_iter().filter(|line| !line.is_empty()).enumerate() {
        page.cells(vec![Line::faint(if at == 0 { label } else { "" }), line]);
    }
}

/// Without a report, it has only what the summary says. `keys` are those of the actions on offer.
pub fn page(summary: &Summary, seen: Option<(&Report, &Versions)>, keys: Line, cx: &Context) -> Page {
    let mut page = Page::titled(Line::of(Tone::Strong, summary.rollout.to_string()));
    let failure = failure(summary);
    let lead = failure.or(summary.causes.iter().find(|cause| summary.reason.contains(&cause.title)));
    page.columns(&[]);
    match failure {
        Some(cause) => {
            let said = Some(&cause.message).filter(|message| **message != cause.title);
            let said = said.map(|message| Line::plain(text::shorten(message, 160)));
            facts(&mut page, "Cause", [Line::of(Tone::Bad, &cause.title)].into_iter().chain(said));
        }
        None if summary.reason.is_empty() => {
            facts(&mut page, "Now", [Line::plain("Every target has the latest version, and is ready.")])
        }
        None => {
            let timer = promotion::bake(summary, cx.now).map(|[since, until]| look::timer(since, until, cx.now));
            facts(
                &mut page,
                "Now",
                [Line::join([Line::plain(look::reason(summary, cx.now))].into_iter().chain(timer), "  ")],
            );
        }
    }
    if let Some((report, versions)) = seen {
        facts(&mut page, "Changed", [changed(report, versions, cx)]);
        facts(&mut page, "Impact", impact(report, versions));
    }
    let advice = lead.filter(|cause| keys.is_empty() || !advice::is_only_keys(&cause.next, cx));
    let advice = advice.into_iter().flat_map(|cause| advice::lines(&cause.next, Some(cause.code), cx));
    facts(&mut page, "Do", [keys].into_iter().chain(advice));
    let is_told = |cause: &&Cause| {
        Some(*cause) == lead || look::is_budget(cause) || (failure.is_none() && summary.reason.contains(&cause.title))
    };
    let others = summary.causes.iter().filter(|cause| !is_told(cause));
    facts(&mut page, "Also", others.map(|cause| look::labelled(look::cause(cause, summary), &cause.title)));
    match seen {
        Some((_, versions)) => page.retold(|text| versions.retell(text)),
        None => page,
    }
}
