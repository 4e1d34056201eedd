//! A CloneSet on an embedded server, with the controller and a kubelet that a test drives by hand.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    api::{
        Cascade, Change, Detail, Discovery, Guard, Key, Kind, Name, Operation, Query, Record, Time, Write, kruise::Pod,
        time,
    },
    cluster::{
        Clock,
        embedded::{Embedded, WatchQueue},
    },
    rollout::{Context, Controller, Plan},
    state::{State, kruise::Family},
    systems::kruise::decide::{CloneSets, pod_edits::set_condition},
};

pub fn start() -> Time {
    time::parse("2026-03-02T10:00:00Z").unwrap()
}

pub fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

/// A patch of `spec` that gives the one container this image.
pub fn image(image: &str) -> Value {
    json!({"template": {"spec": {"containers": [{"name": "main", "image": image, "env": [{"name": "PASSWORD", "value": "hunter2"}]}]}}})
}

/// A patch of `spec` with these rolling update settings.
pub fn rolling(settings: Value) -> Value {
    json!({"updateStrategy": {"rollingUpdate": settings}})
}

pub fn state_of(objects: &[Value]) -> State {
    let mut state = State::default();
    for kind in [Kind::CloneSet, Kind::Pod, Kind::ControllerRevision, Kind::VolumeClaim] {
        let records = objects.iter().filter(|object| object["kind"] == kind.name());
        state.apply(
            kind,
            Change::Listed(records.map(|object| Record::decode(kind, &object.to_string(), Detail::Full)).collect()),
            start(),
        );
    }
    state
}

pub struct World {
    pub server: Arc<Embedded>,
    pub state: State,
    pub key: Key,
    clock: Clock,
    log: WatchQueue,
    passes: u64,
}

impl World {
    /// `shop/web` with all its pods running `web:1`, an hour after they started.
    pub fn running(replicas: i64, spec: Value) -> Self {
        let clock = Clock::stopped_at(start());
        let server = Embedded::new(clock.clone(), 1);
        let mut world =
            Self { log: server.log(), server, state: state_of(&[]), key: Key::new("shop", "web"), clock, passes: 0 };
        let labels = json!({"app": "web"});
        let base = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
        let spec = merged(merged(base, image("web:1")), spec);
        world.server.load(&json!({"apiVersion": "apps.kruise.io/v1beta1", "kind": "CloneSet", "metadata": world.key, "spec": spec})).unwrap();
        world.finish();
        world.wait(3600);
        world.settle();
        world
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn wait(&mut self, seconds: i64) {
        self.clock.set(time::after(self.now(), seconds), 0.0);
    }

    pub fn family(&self) -> Family<'_> {
        Family::of(&self.state, &self.key).unwrap()
    }

    pub fn pods(&self) -> Vec<Pod> {
        self.family().active.into_iter().cloned().collect()
    }

    pub fn names(&self, chosen: impl Fn(&Pod) -> bool) -> Vec<Name> {
        self.pods().into_iter().filter(chosen).map(|pod| pod.meta.name).collect()
    }

    pub fn running_image(&self, image: &str) -> usize {
        self.names(|pod| pod.containers[0].image == image).len()
    }

    pub fn get(&self, kind: Kind, name: &str) -> Value {
        self.server.get_now(kind, &self.key.sibling(name)).unwrap_or_default()
    }

    pub fn list(&self, kind: Kind) -> Vec<Name> {
        self.server.list_now(&Query::all(kind)).iter().map(|record| record.key().name).collect()
    }

    pub fn edit(&mut self, spec: Value) {
        self.patch(Kind::CloneSet, "web", json!({"spec": spec}));
    }

    pub fn patch(&mut self, kind: Kind, name: &str, patch: Value) {
        let meta = self.state.record(kind, &self.key.sibling(name)).unwrap().meta();
        self.apply(&[Write::patch(kind, meta, patch, "")]);
    }

    pub fn apply(&mut self, writes: &[Write]) {
        for write in writes {
            let mut write = write.clone();
            let version = self.state.record(write.kind, &write.key).map(|record| Guard::from(record.meta()));
            if let Some(guard) = write.guard_mut().filter(|guard| **guard == Guard::PreviousWrite) {
                *guard = version.unwrap();
            }
            self.server.write_now(&write).unwrap_or_else(|failure| panic!("{}: {failure}", write.title()));
            self.catch_up();
        }
    }

    fn catch_up(&mut self) {
        for change in self.log.drain() {
            if let Change::Upserted(record) | Change::Deleted(record) = &change {
                self.state.apply(record.kind, change, self.clock.now());
            }
        }
    }

    pub fn pass(&mut self) -> Plan {
        self.catch_up();
        self.passes += 1;
        let context = Context { now: self.now(), discovery: &Discovery::default(), seed: self.passes };
        let plan = CloneSets.plan(&self.state, &CloneSets.tasks(&self.state)[0], context);
        self.apply(&plan.writes);
        plan
    }

    /// Runs the controller alone until it has nothing to write, and gives that last plan.
    pub fn settle(&mut self) -> Plan {
        (0..200).map(|_| self.pass()).find(|plan| plan.writes.is_empty()).expect("the controller never settles")
    }

    /// Runs the controller and the kubelet, with no time passing, until neither has anything to do.
    pub fn finish(&mut self) {
        for _ in 0..200 {
            self.settle();
            if !self.run_kubelet() {
                return;
            }
        }
        panic!("the set never comes to rest");
    }

    pub fn run_kubelet(&mut self) -> bool {
        self.list(Kind::Pod).iter().filter(|name| self.tend(name)).count() > 0
    }

    /// Brings one pod in line with its spec at once. An image with `bad` in it cannot be pulled, and one with `crash` crashes.
    pub fn tend(&mut self, name: &str) -> bool {
        let key = self.key.sibling(name);
        let pod = self.state.get::<Pod>(Kind::Pod, &key).unwrap().clone();
        if pod.meta.is_deleting() {
            self.apply(&[Write::new(Kind::Pod, key, Operation::Delete((&pod.meta).into(), Cascade::Immediate), "")]);
            return true;
        }
        if pod.node.is_empty() {
            self.apply(&[Write::new(
                Kind::Pod,
                key,
                Operation::Post("binding", json!({"target": {"name": "node"}})),
                "",
            )]);
            return self.tend(name);
        }
        let statuses: Vec<_> = pod.containers.iter().map(|container| {
            let last = container.status.clone().unwrap_or_default();
            if container.image.contains("bad") {
                let waiting = json!({"reason": "ImagePullBackOff", "message": format!("Back-off pulling image {:?}", &*container.image)});
                json!({"name": container.name, "image": last.image, "imageID": last.image_id, "ready": false, "state": {"waiting": waiting}})
            } else {
                let waiting = container.image.contains("crash").then(|| json!({"reason": "CrashLoopBackOff"}));
                json!({"name": container.name, "image": container.image, "imageID": format!("id-{}", container.image),
                    "ready": waiting.is_none(), "state": {"waiting": waiting}})
            }
        }).collect();
        let up = statuses.iter().all(|status| status["ready"] == true);
        let open = pod.gates.iter().all(|gate| pod.conditions.get(gate).is_some_and(|gate| gate.is_true()));
        let before = self.get(Kind::Pod, name);
        let mut after = merged(before.clone(), json!({"status": {"phase": "Running", "containerStatuses": statuses}}));
        set_condition(&mut after, "ContainersReady", up, json!({}), self.now());
        set_condition(&mut after, "Ready", up && open, json!({}), self.now());
        self.apply(&[Write::patch_status(Kind::Pod, &pod.meta, after["status"].clone(), "")]);
        after != before
    }
}
