//! A scenario file: the clusters of a fleet, what is on its hub, and what happens when.

use std::{collections::BTreeMap, fs, num::NonZeroU32, path::Path};

use serde::Deserialize;
use serde_json::Value;

use super::application::{Application, Delivery};
use crate::{
    api::{Name, Problem, RolloutSearch, Time, command, kubefleet::Identity, next_step, text, yaml_file},
    systems::kubefleet::decide::hub::Pacing,
};

const BUILT_IN: &[(&str, &str)] = &[
    ("default", include_str!("../../assets/scenarios/default.yaml")),
    ("kubefleet", include_str!("../../assets/scenarios/kubefleet.yaml")),
    ("cloneset", include_str!("../../assets/scenarios/cloneset.yaml")),
    ("karmada", include_str!("../../assets/scenarios/karmada.yaml")),
    ("promotion", include_str!("../../assets/scenarios/promotion.yaml")),
];
const FIRST_VERSION: &str = "1.4";
const LONGEST_WARM_UP: u32 = 3600;
pub const SPEEDS: std::ops::RangeInclusive<f64> = 0.25..=64.0;

/// How a scenario is played.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub seed: u64,
    pub speed: f64,
    /// What the fleet's clock reads when the warm-up ends.
    pub opening: Time,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Scenario {
    pub description: String,
    /// Built-in scenarios that play alongside this one.
    #[serde(default)]
    include: Vec<String>,
    /// Seconds that are played, as fast as can be, before the screen opens.
    #[serde(default)]
    pub warm_up: u32,
    /// KubeFleet takes its snapshots as late as the stock hub does.
    #[serde(default)]
    snapshot_delays: bool,
    #[serde(default)]
    pub clusters: Vec<ClusterSpec>,
    /// Created on the hub when the warm-up begins.
    #[serde(default)]
    objects: Vec<Value>,
    /// Created after the objects.
    #[serde(default)]
    applications: Vec<ApplicationSpec>,
    #[serde(default)]
    pub events: Vec<Event>,
}

/// A copy of the built-in application.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct ApplicationSpec {
    name: Name,
    delivery: Delivery,
}

/// A KubeFleet member, with an API server and an agent of its own.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub name: Name,
    #[serde(default)]
    pub labels: BTreeMap<Name, Name>,
    /// About how long a workload takes to come up there.
    pub start_seconds: u32,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    /// Seconds after the screen opens. It is negative during the warm-up.
    pub at: i32,
    /// Seconds between repeats.
    pub every: Option<NonZeroU32>,
    /// The member that it happens to, if not the hub.
    pub cluster: Option<Name>,
    /// Shown on the demo's screen in place of a bare description.
    pub note: Option<String>,
    #[serde(rename = "do")]
    pub action: EventAction,
}

/// A version of the application, all of whose parts change.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReleaseSpec {
    pub name: Name,
    pub delivery: Delivery,
    pub version: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EventAction {
    Create(Value),
    /// A merge patch that carries its object's type and name.
    Patch(Value),
    Delete(Value),
    Ship(String),
    ShipBroken(String),
    ShipCrashing(String),
    ShipBuggy(String),
    Pause(String),
    Promote(String),
    Release(ReleaseSpec),
    #[serde(rename = "causeDrift", alias = "meddle")]
    Drift(String),
    Break,
    StopAgent,
    Heal,
}

impl Scenario {
    pub fn built_in() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    /// `source` is a built-in scenario's name or a file's path.
    pub fn load(source: &str) -> Result<Self, Problem> {
        if let Some((_, text)) = BUILT_IN.iter().find(|(name, _)| *name == source) {
            return Self::parse(source, text);
        }
        match fs::read(source) {
            Ok(bytes) => Self::parse(source, &encoding_rs::UTF_8.decode(&bytes).0),
            Err(error) if Path::new(source).exists() || source.contains(['/', '.']) => Err(Problem::new(
                format!("cannot read the scenario {source}: {error}"),
                next_step!["check the path, or choose one from ", command!("rollscope demo --list")],
            )),
            Err(_) => Err(unknown(source)),
        }
    }

    pub fn parse(source: &str, text: &str) -> Result<Self, Problem> {
        let invalid = |why: String| {
            Problem::new(format!("the scenario {source} is not valid: {why}"), "docs/demo.md describes the format")
        };
        let mut scenario: Self = yaml_file::read(text).map_err(invalid)?;
        if scenario.warm_up > LONGEST_WARM_UP {
            return Err(invalid(format!("warmUp is more than {LONGEST_WARM_UP} seconds")));
        }
        let at = -scenario.warm_up.cast_signed();
        for spec in std::mem::take(&mut scenario.applications) {
            scenario.objects.extend(Application::new(&spec.name, spec.delivery, FIRST_VERSION).objects());
        }
        let creations = std::mem::take(&mut scenario.objects).into_iter().map(|object| Event {
            at,
            every: None,
            cluster: None,
            note: None,
            action: EventAction::Create(object),
        });
        scenario.events.splice(..0, creations);
        for name in std::mem::take(&mut scenario.include) {
            let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name).ok_or_else(|| unknown(&name))?;
            let included = Self::parse(&name, text)?;
            scenario.warm_up = scenario.warm_up.max(included.warm_up);
            scenario.snapshot_delays |= included.snapshot_delays;
            scenario.clusters.splice(..0, included.clusters);
            scenario.events.splice(..0, included.events);
        }
        scenario
            .events
            .iter()
            .try_for_each(|event| scenario.check(event).map_err(|why| invalid(format!("at {} s: {why}", event.at))))?;
        Ok(scenario)
    }

    pub(super) fn pacing(&self) -> Pacing {
        if self.snapshot_delays { Pacing::Stock } else { Pacing::Prompt }
    }

    fn check(&self, event: &Event) -> Result<(), String> {
        if event.at < -self.warm_up.cast_signed() {
            return Err("that is before the warm-up begins".to_owned());
        }
        if let Some(name) =
            event.cluster.as_ref().filter(|name| self.clusters.iter().all(|cluster| cluster.name != **name))
        {
            return Err(format!("{name} is not among its clusters"));
        }
        match &event.action {
            EventAction::Create(object) | EventAction::Patch(object) | EventAction::Delete(object) => {
                let Identity { version, kind, name, .. } = Identity::of(object);
                let complete = ![version, kind, name].iter().any(Name::is_empty);
                complete.then_some(()).ok_or("an object needs an apiVersion, a kind and a metadata.name".to_owned())
            }
            EventAction::Ship(rollout)
            | EventAction::ShipBroken(rollout)
            | EventAction::ShipCrashing(rollout)
            | EventAction::ShipBuggy(rollout)
            | EventAction::Pause(rollout)
            | EventAction::Promote(rollout)
            | EventAction::Drift(rollout) => {
                RolloutSearch::parse(rollout, None).map(drop).map_err(|problem| problem.cause)
            }
            EventAction::Release(_) => Ok(()),
            EventAction::Break | EventAction::StopAgent | EventAction::Heal => {
                event.cluster.as_ref().map(drop).ok_or("the event needs a cluster".to_owned())
            }
        }
    }
}

fn unknown(name: &str) -> Problem {
    Problem::new(
        format!("there is no scenario {name}"),
        format!("choose one of {}, or give the path of a file", text::some_of(Scenario::built_in(), 10)),
    )
}

impl Event {
    /// What is to be done, in the imperative.
    pub fn title(&self) -> String {
        let place = self.cluster.as_ref().map(|cluster| format!(" on {cluster}")).unwrap_or_default();
        match &self.action {
            EventAction::Create(object) => format!("create {}{place}", Identity::of(object)),
            EventAction::Patch(object) => format!("patch {}{place}", Identity::of(object)),
            EventAction::Delete(object) => format!("delete {}{place}", Identity::of(object)),
            EventAction::Ship(rollout) => format!("ship a new version of {rollout}"),
            EventAction::ShipBroken(rollout) => format!("ship a broken version of {rollout}"),
            EventAction::ShipCrashing(rollout) => format!("ship a version of {rollout} that crashes"),
            EventAction::ShipBuggy(rollout) => format!("ship a version of {rollout} that serves errors"),
            EventAction::Pause(rollout) => format!("pause {rollout}"),
            EventAction::Promote(rollout) => format!("promote {rollout}"),
            EventAction::Release(release) => format!("release version {} of {}", release.version, release.name),
            EventAction::Drift(rollout) => format!("cause drift in {rollout}{place}"),
            EventAction::Break => format!("break the nodes{place}"),
            EventAction::StopAgent => format!("stop the agent{place}"),
            EventAction::Heal => format!("heal everything{place}"),
        }
    }
}
