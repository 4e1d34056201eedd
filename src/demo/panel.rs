//! The demo's screen and keys.

use std::sync::{Mutex, PoisonError};

use tokio::sync::watch;

use super::{
    SPEEDS, Settings,
    edits::{self, Outcome},
    fleet::{Fleet, SharedFleet},
};
use crate::{
    api::{Name, RolloutRef, Time, text, time},
    observe::{Panel, PanelKey, Selection},
    page::{Line, Link, Page, Tone},
};

const SHIP: char = 'V';
const BREAK: char = 'B';
const DRIFT: char = 'M';
const FASTER: char = '+';
const SLOWER: char = '-';
const KEYS: &[PanelKey] = &[
    PanelKey { key: SHIP, label: "new version" },
    PanelKey { key: BREAK, label: "break/heal" },
    PanelKey { key: DRIFT, label: "cause drift" },
    PanelKey { key: FASTER, label: "faster" },
    PanelKey { key: SLOWER, label: "slower" },
];
const EVENTS_AHEAD: usize = 6;

pub struct DemoPanel {
    description: String,
    seed: u64,
    speed: Mutex<f64>,
    fleet: SharedFleet,
}

impl DemoPanel {
    pub fn new(description: String, settings: Settings, fleet: SharedFleet) -> Self {
        Self { description, seed: settings.seed, speed: Mutex::new(settings.speed), fleet }
    }

    pub fn speed(&self) -> f64 {
        *self.speed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change_speed(&self, factor: f64) -> Line {
        let speed = (self.speed() * factor).clamp(*SPEEDS.start(), *SPEEDS.end());
        *self.speed.lock().unwrap_or_else(PoisonError::into_inner) = speed;
        self.fleet.lock().changed.send_replace(());
        Line::plain(format!("The fleet's clock runs at {speed}× real time"))
    }
}

impl Panel for DemoPanel {
    fn name(&self) -> &'static str {
        "demo"
    }

    fn page(&self, now: Time) -> Page {
        let mut page =
            Page::titled(Line::of(Tone::Strong, &self.description).and(Tone::Faint, format!("   seed {}", self.seed)));
        let fleet = self.fleet.lock();
        members(&mut page, &fleet);
        if !fleet.schedule.is_empty() {
            page.heading("Coming up");
            page.columns(&["IN", "EVENT"]);
        }
        for ((at, _), event) in fleet.schedule.iter().take(EVENTS_AHEAD) {
            page.cells(vec![
                Line::faint(time::countdown(*at, now)),
                Line::plain(event.note.clone().unwrap_or_else(|| event.title())),
            ]);
        }
        if !fleet.history.is_empty() {
            page.heading("So far");
            page.columns(&["AGE", "EVENT"]);
        }
        for (at, outcome) in &fleet.history {
            let line = outcome.as_ref().map_or_else(|why| Line::of(Tone::Bad, format!("Could not {why}")), Line::plain);
            page.cells(vec![Line::faint(time::age(*at, now)), line]);
        }
        page
    }

    fn status(&self) -> Line {
        Line::of(Tone::Accent, format!("speed {}×", self.speed()))
    }

    fn keys(&self) -> &'static [PanelKey] {
        KEYS
    }

    fn press(&self, key: char, selection: &Selection) -> Line {
        let action: fn(&mut Fleet, &Selection) -> Outcome = match key {
            FASTER => return self.change_speed(2.0),
            SLOWER => return self.change_speed(0.5),
            SHIP => |fleet, selection| fleet.ship(rollout(selection)?, ""),
            DRIFT => |fleet, selection| fleet.cause_drift(rollout(selection)?, selection.cluster.as_ref()),
            BREAK => break_or_heal,
            _ => return Line::default(),
        };
        let mut fleet = self.fleet.lock();
        match action(&mut fleet, selection) {
            Ok(done) => {
                fleet.record(Ok(done.clone()));
                Line::of(Tone::Good, done)
            }
            Err(why) => Line::of(Tone::Warning, why),
        }
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.fleet.lock().changed.subscribe()
    }
}

fn rollout(selection: &Selection) -> Result<&RolloutRef, String> {
    selection.rollout.as_ref().ok_or_else(|| "Select a rollout first".to_owned())
}

/// With only a rollout selected it heals one of its clusters if any needs that, and otherwise breaks the first.
fn break_or_heal(fleet: &mut Fleet, selection: &Selection) -> Outcome {
    let is_healthy = |name: &Name| match fleet.members.get(name) {
        Some(member) => member.has_agent() && !member.is_broken(),
        None => !edits::is_unreachable_karmada(&fleet.hub, name),
    };
    let first = || edits::clusters_of(&fleet.hub, selection.rollout.as_ref()?).into_iter().min_by_key(is_healthy);
    let name = selection.cluster.clone().or_else(first).ok_or("Select a cluster first: `:clusters` lists them")?;
    match fleet.members.get(&name) {
        Some(member) if member.is_broken() || !member.has_agent() => fleet.heal(&name),
        Some(_) => fleet.break_nodes(&name).map(|done| format!("{done}. {BREAK} again heals it")),
        None => edits::break_or_heal_karmada(&fleet.hub, &name, fleet.clock.now()),
    }
}

fn members(page: &mut Page, fleet: &Fleet) {
    if fleet.members.is_empty() {
        return;
    }
    page.heading("KubeFleet members");
    page.columns(&["CLUSTER", "NODES", "AGENT", "STARTS IN", "LABELS"]);
    let state = |good, yes, no| if good { Line::of(Tone::Good, yes) } else { Line::of(Tone::Bad, no) };
    for (name, member) in &fleet.members {
        let labels = text::some_of(member.spec.labels.iter().map(|(key, value)| format!("{key}={value}")), 6);
        page.link(
            Link::Cluster(name.clone()),
            vec![
                Line::plain(name),
                state(!member.is_broken(), "up", "down"),
                state(member.has_agent(), "running", "dead"),
                Line::plain(format!("~{}s", member.spec.start_seconds)),
                Line::faint(labels),
            ],
        );
    }
}
