//! One cluster or pod of a rollout, from what is already in memory.

use crate::{
    api::{Time, text, time},
    page::{Line, Page, Tone},
    rollout::{
        ClusterStatus, Report, Target,
        wording::{look, targets},
    },
    systems,
    ui::context::Context,
};

/// `env=prod region=eu   heartbeat 4s`.
pub fn cluster_line(status: &ClusterStatus, now: Time) -> Line {
    let labels: Vec<_> = status.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let heartbeat = status.heartbeat.map(|at| format!("heartbeat {}", time::age(at, now))).unwrap_or_default();
    Line::join([Line::faint(labels.join(" ")), Line::plain(heartbeat)], "   ")
}

pub fn page(report: &Report, target: &Target, cx: &Context) -> Page {
    let rollout = &report.summary.rollout;
    let mut page = Page::titled(Line::of(Tone::Strong, &target.name));
    let detail = systems::of(rollout).target(cx.moment(), rollout, &target.id).unwrap_or_default();
    page.line(targets::chain(&detail.checks));
    if detail.checks.is_empty() {
        page.line(targets::state(target));
    }
    for trouble in &detail.troubles {
        page.line(look::labelled(look::outcome(trouble.outcome), &trouble.title));
        if !trouble.message.is_empty() {
            page.text(Tone::Plain, format!("  \"{}\"", text::shorten(&trouble.message, 600)));
        }
    }
    if let Some(drift) = target.drift() {
        page.text(Tone::Warning, format!("≠ {drift}"));
    }
    if rollout.kind.targets_clusters() {
        page.line(cluster_line(&cx.cluster_status(&target.name), cx.now));
    }
    page
}
