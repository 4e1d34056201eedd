//! A stand-in for the scheduler and the kubelets, for the pods of CloneSets.
use serde_json::{Value, json};

use super::containers;
use crate::{
    api::{
        Cascade, Condition, Discovery, Guard, Kind, Operation, Query, Record, Time, Write,
        kruise::{Container, Pod, condition},
        time,
    },
    rollout::{Context, Controller, Plan, Task},
    state::{State, kruise::instances},
};

const STAGE: &str = "kubelet";
const NODES: u32 = 12;
const STOP_SECONDS: i64 = 2;

#[derive(Debug, Default)]
pub struct Kubelet;

impl Controller for Kubelet {
    fn queries(&self, _: &State, _: &Discovery) -> Vec<Query> {
        vec![instances(Kind::Pod)]
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        state.table(Kind::Pod).keys().map(|key| Task { stage: STAGE, key: key.clone() }).collect()
    }

    fn touched(&self, _: &State, _: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        new.filter(|record| record.kind == Kind::Pod)
            .map(|pod| Task { stage: STAGE, key: pod.key() })
            .into_iter()
            .collect()
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        match state.get::<Pod>(Kind::Pod, &task.key) {
            None => Plan::default(),
            Some(pod) if pod.node.is_empty() && pod.meta.is_deleting() => Plan::default(),
            Some(pod) if pod.node.is_empty() => Plan { writes: vec![schedule(pod)], ..Plan::default() },
            Some(pod) => run(pod, context.now),
        }
    }
}

fn schedule(pod: &Pod) -> Write {
    let node = format!("node-{}", 1 + containers::stable_hash(&pod.meta.name) % NODES);
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod.meta.name}, "target": {"kind": "Node", "name": node}});
    Write::new(Kind::Pod, pod.meta.key(), Operation::Post("binding", binding), format!("schedule it on {node}"))
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Run {
    Starting,
    Running,
    Unpullable,
    Crashing,
}

impl Run {
    fn outcome(image: &str) -> Self {
        if containers::cannot_be_pulled(image) {
            Self::Unpullable
        } else if containers::never_starts(image) {
            Self::Crashing
        } else {
            Self::Running
        }
    }

    /// `None` when the container has been given an image that it has not begun to start.
    fn of(container: &Container) -> Option<Self> {
        let reason = container.waiting().map(|waiting| waiting.reason.as_str());
        let seen = [Self::Starting, Self::Running, Self::Unpullable, Self::Crashing]
            .into_iter()
            .find(|run| run.reason() == reason)?;
        let is_current =
            seen == Self::outcome(&container.image) && (seen != Self::Running || container.reports_its_image());
        (seen == Self::Starting || is_current).then_some(seen)
    }

    fn reason(self) -> Option<&'static str> {
        match self {
            Self::Starting => Some("ContainerCreating"),
            Self::Running => None,
            Self::Unpullable => Some("ImagePullBackOff"),
            Self::Crashing => Some("CrashLoopBackOff"),
        }
    }

    fn status(self, container: &Container, now: Time) -> Value {
        let last = container.status.clone().unwrap_or_default();
        let new_id = format!("{}@sha256:{:016x}", container.image, containers::stable_hash(&container.image));
        // Until the new image has been pulled, the status goes on naming the old one.
        let (image, id) = match self {
            Self::Running | Self::Crashing => (&container.image, new_id.as_str()),
            _ if last.image.is_empty() => (&container.image, ""),
            _ => (&last.image, last.image_id.as_str()),
        };
        let message = match self {
            Self::Unpullable => format!("Back-off pulling image \"{}\": not found", container.image),
            Self::Crashing => format!("back-off restarting failed container={}", container.name),
            Self::Starting | Self::Running => String::new(),
        };
        let state = self.reason().map_or_else(
            || json!({"running": {"startedAt": time::stamp(now)}}),
            |reason| json!({"waiting": {"reason": reason, "message": message}}),
        );
        let restarts = last.restart_count + i32::from(!last.image_id.is_empty() && last.image_id != id);
        json!({"name": container.name, "image": image, "imageID": id, "ready": self == Self::Running, "restartCount": restarts, "state": state})
    }
}

fn run(pod: &Pod, now: Time) -> Plan {
    let stopping = pod.meta.is_deleting();
    let down = pod.conditions.get(condition::CONTAINERS_READY).filter(|ready| ready.is_false());
    let takes = if stopping { STOP_SECONDS } else { start_seconds(pod) };
    let due = down.and_then(|down| down.last_transition_time.max(pod.started())).map(|since| time::after(since, takes));
    let is_due = due.is_some_and(|due| due <= now);
    if stopping && is_due {
        let finish = Operation::Delete(Guard::Uid(pod.meta.uid.clone()), Cascade::Immediate);
        return Plan {
            writes: vec![Write::new(Kind::Pod, pod.meta.key(), finish, "its containers have stopped")],
            ..Plan::default()
        };
    }
    let next = |container: &Container| {
        if is_due { Run::outcome(&container.image) } else { Run::of(container).unwrap_or(Run::Starting) }
    };
    let up = !stopping && pod.containers.iter().all(|container| next(container) == Run::Running);
    let open = pod.gates.iter().all(|gate| pod.conditions.get(gate).is_some_and(Condition::is_true));
    let mut conditions = pod.conditions.clone();
    for (name, holds) in [(condition::CONTAINERS_READY, up), (condition::READY, up && open)] {
        if conditions.get(name).is_none_or(|old| old.status != holds.into()) {
            conditions.set(Condition::new(name, holds, "", "").observed(0, now));
        }
    }
    let mut plan = Plan { recheck: if is_due { None } else { due }, ..Plan::default() };
    if conditions != pod.conditions
        || pod.containers.iter().any(|container| Run::of(container) != Some(next(container)))
    {
        let statuses: Vec<_> = pod.containers.iter().map(|container| next(container).status(container, now)).collect();
        let phase = if statuses.iter().any(|status| status["imageID"] == "") { "Pending" } else { "Running" };
        let status = json!({"phase": phase, "conditions": conditions, "containerStatuses": statuses});
        plan.writes.push(Write::patch_status(Kind::Pod, &pod.meta, status, "report its containers"));
    }
    plan
}

/// From 5 to 12 seconds, with one pod in eight 6 seconds slower.
fn start_seconds(pod: &Pod) -> i64 {
    let roll = i64::from(containers::stable_hash((&pod.meta.name, &pod.revision)) % 64);
    5 + roll % 8 + if roll < 8 { 6 } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::{RolloutKind, RolloutRef},
        rollout::{Moment, Phase, WhatIf},
        testing::kruise::{World, image, rolling},
    };

    fn run_for(world: &mut World, seconds: i64) {
        for _ in 0..seconds {
            world.wait(1);
            let mut busy = true;
            while std::mem::take(&mut busy) {
                world.settle();
                for task in Kubelet.tasks(&world.state) {
                    let plan = Kubelet.plan(
                        &world.state,
                        &task,
                        Context { now: world.now(), discovery: &Discovery::default(), seed: 0 },
                    );
                    busy |= !plan.writes.is_empty();
                    world.apply(&plan.writes);
                }
            }
        }
    }

    /// The error of the ETA at each second after the first wave, as a percentage of the time that was left.
    fn forecast_errors(replicas: i64, strategy: &Value) -> Vec<i64> {
        let mut world = World::running(replicas, rolling(strategy.clone()));
        let rollout = RolloutRef { kind: RolloutKind::CloneSet, key: world.key.clone() };
        let mut forecasts = Vec::new();
        // The image seeds the start times, so each size gets its own.
        world.edit(image(&format!("web:{replicas}")));
        loop {
            run_for(&mut world, 1);
            let moment = Moment { state: &world.state, now: world.now(), stuck_after: 300 };
            let summary = crate::systems::of(&rollout).report(moment, &rollout).summary;
            if summary.phase == Phase::Complete {
                let error = |(made, eta): (Time, Time)| {
                    100 * (eta - moment.now).num_seconds().abs() / (moment.now - made).num_seconds()
                };
                return forecasts.into_iter().map(error).collect();
            }
            assert_ne!(summary.phase, Phase::Stuck, "{summary:?}");
            if summary.counts.unwrap().done >= 3 {
                let eta = crate::systems::of(&rollout).forecast(moment, &rollout, WhatIf::default()).unwrap().eta;
                forecasts.push((moment.now, eta.unwrap()));
            }
        }
    }

    #[test]
    fn the_median_forecast_is_within_a_fifth_of_the_time_left() {
        let strategies = [
            json!({"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": 3, "inPlaceUpdateStrategy": {"gracePeriodSeconds": 5}}),
            json!({"maxUnavailable": 0, "maxSurge": 3}),
            json!({"maxUnavailable": 3}),
        ];
        let runs = strategies.iter().flat_map(|strategy| [11, 14, 18, 25].map(|replicas| (replicas, strategy)));
        let mut errors: Vec<_> = runs.flat_map(|(replicas, strategy)| forecast_errors(replicas, strategy)).collect();
        errors.sort_unstable();
        let median = errors[errors.len() / 2];
        let tail = errors[errors.len() * 9 / 10];
        eprintln!("{} forecasts: median error {median}%, 90th percentile {tail}%", errors.len());
        assert!(median < 20);
    }

    #[test]
    fn pods_take_time_to_start_and_bad_images_never_do() {
        for policy in ["ReCreate", "InPlaceIfPossible"] {
            let mut world = World::running(2, rolling(json!({"podUpdatePolicy": policy, "maxUnavailable": 2})));
            let available = |world: &World| world.family().set.status.counters.updated_available_replicas;
            for (release, reason, expected) in [
                ("web:2", None, 2),
                ("web:typo", Some("ImagePullBackOff"), 0),
                ("web:crash", Some("CrashLoopBackOff"), 0),
                ("web:3", None, 2),
            ] {
                world.edit(image(release));
                run_for(&mut world, 1);
                assert_eq!(available(&world), 0);
                run_for(&mut world, 25);
                assert_eq!((available(&world), world.list(Kind::Pod).len()), (expected, 2), "{policy} {release}");
                assert_eq!(world.pods()[0].containers[0].waiting().map(|waiting| waiting.reason.as_str()), reason);
            }
        }
    }
}
