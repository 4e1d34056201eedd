//! The pods behind a rollout.

use async_stream::stream;
use futures::Stream;

use super::advice::add_problem;
use crate::{
    api::{Name, RolloutRef, Time, secrets, text},
    observe::{Sources, pods::PodSource},
    page::{Line, Link, Page, Tone, parts},
    rollout::pods::{ContainerHealth, Pod},
};

const REFRESH: std::time::Duration = std::time::Duration::from_secs(3);
const MAX_PODS: usize = 200;
const MAX_EVENTS: usize = 30;

fn page(rollout: &RolloutRef, source: &PodSource, pods: &[Pod], now: Time) -> Page {
    let owners = text::some_of(source.owners.iter().map(|owner| owner.short()), 2);
    let mut page = Page::titled(Line::plain(format!("{owners}{}: {}", source.place(), text::count(pods.len(), "pod"))));
    page.columns(&["POD", "CONTAINER", "STATE", "RESTARTS", "AGE", "IMAGE"]);
    for pod in pods.iter().take(MAX_PODS) {
        for container in &pod.containers {
            let (tone, glyph) = match container.health {
                ContainerHealth::Crashed | ContainerHealth::CannotStart => (Tone::Bad, "✗"),
                ContainerHealth::NotReady | ContainerHealth::NotStarted => (Tone::Warning, "!"),
                ContainerHealth::Ready | ContainerHealth::Finished => (Tone::Good, "✓"),
            };
            let state = if pod.phase == "Terminating" { &pod.phase } else { &container.state };
            page.link(
                Link::Log(rollout.clone(), source.cluster.clone(), pod.log(container)),
                vec![
                    Line::plain(&pod.key.name),
                    Line::plain(&container.name),
                    Line::of(tone, format!("{glyph} {state}")),
                    Line::plain(container.restarts.to_string()),
                    parts::age(pod.created, now),
                    Line::plain(&container.image),
                ],
            );
        }
    }
    if pods.len() > MAX_PODS {
        page.text(Tone::Faint, format!("and {} more, none of them worse", pods.len() - MAX_PODS));
    }
    page.heading("Events, those of the worst pod first");
    page.columns(&["AGE", "POD", "REASON", "MESSAGE"]);
    for (pod, event) in pods.iter().flat_map(|pod| pod.events.iter().map(move |event| (pod, event))).take(MAX_EVENTS) {
        let reason = Line::of(if event.is_warning() { Tone::Warning } else { Tone::Plain }, &event.reason);
        page.cells(vec![
            parts::age(event.last_seen(), now),
            Line::plain(&pod.key.name),
            reason,
            Line::plain(secrets::shown_message("", &event.message)),
        ]);
    }
    if pods.iter().all(|pod| pod.events.is_empty()) {
        page.text(Tone::Faint, "None were found.");
    }
    page
}

pub fn pages(sources: Sources, rollout: RolloutRef, source: PodSource) -> impl Stream<Item = Page> {
    stream! {
        loop {
            let pods = async { source.read(&*source.reader(&sources.reader, &*sources.members).await?).await }.await;
            yield match pods {
                Ok(pods) => page(&rollout, &source, &pods, sources.clock.now()),
                Err(problem) => add_problem(Page::titled(Line::plain(format!("Pods{}", source.place()))), &problem),
            };
            tokio::time::sleep(REFRESH).await;
        }
    }
}

/// Those of every workload on one target.
pub fn of_target(sources: Sources, rollout: RolloutRef, name: Name) -> impl Stream<Item = Page> {
    stream! {
        match PodSource::find(&*sources.reader, &rollout, Some(&name), sources.clock.now(), sources.stuck_after).await {
            Ok(source) => {
                for await page in pages(sources, rollout, source) {
                    yield page;
                }
            }
            Err(problem) => yield add_problem(Page::titled(Line::plain(&name)), &problem),
        }
    }
}
