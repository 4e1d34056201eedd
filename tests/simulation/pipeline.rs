//! What a team's pipeline does with kubectl, and without rollscope.

use rollscope::{
    api::{Identity, Key, Kind, Operation, Query, Write, kubefleet::staged::strategy_kind, salvage_meta},
    demo::{Application, Delivery, Part},
};
use serde_json::{Value, json};

use super::{
    judge::{EARLIER, Judge, Rule, SERVING},
    release::Release,
    world::{NAME, World, wait},
};

/// A staged strategy that has no gates.
const AT_ONCE: &str = "at-once";

impl World {
    fn write(&self, write: Write) {
        self.hub.write_now(&Write { manager: "pipeline", ..write }).unwrap();
    }

    fn locate(&self, object: &Value) -> (Kind, Key) {
        let kind =
            self.hub.discover_now().find(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
        (kind.unwrap(), Identity::of(object).key())
    }

    /// It leaves a rollout's strategy alone once that exists, since applying it again would override a pause.
    fn apply(&self, mut object: Value) {
        let (kind, key) = self.locate(&object);
        let (field, strategy) = match kind {
            Kind::ClusterPlacement => (Some("resourceSelectors"), "strategy"),
            Kind::KarmadaPolicy => (Some("resourceSelectors"), ""),
            Kind::CloneSet => (Some("template"), "updateStrategy"),
            _ => (None, ""),
        };
        if let Some((field, live)) = field.zip(self.hub.get_now(kind, &key)) {
            let patch = json!({"spec": {field: object["spec"][field]}});
            return self.write(Write::patch(kind, &salvage_meta(&live.to_string()), patch, ""));
        }
        if let Some(budget) = object.pointer_mut(&format!("/spec/{strategy}/rollingUpdate/maxUnavailable")) {
            *budget = self.plot.budget.into();
        }
        if kind == Kind::CloneSet {
            object["spec"]["replicas"] = self.plot.targets.into();
        }
        self.write(Write::new(kind, key, Operation::Apply { guard: None, object, force: true }, ""));
    }

    /// Applies the objects, and deletes those that the application no longer has. It never makes an old Job again.
    fn deploy(&self, application: &Application, has_new_job: bool) {
        let objects = application.objects();
        for object in objects.iter().filter(|object| has_new_job || object["kind"] != "Job") {
            self.apply(object.clone());
        }
        for kind in [Kind::Job, Kind::ConfigMap] {
            for record in self.hub.list_now(&Query::all(kind).labelled("app.kubernetes.io/part-of", NAME)) {
                if objects.iter().all(|object| Identity::of(object).key() != record.key()) {
                    self.write(Write::delete(kind, record.meta(), ""));
                }
            }
        }
    }

    fn at(&self, version: &str) -> Application {
        Application::new(NAME, self.plot.delivery, version)
    }

    /// Rolls out two good releases, so that an undo can go back too far.
    pub async fn install(&self) {
        let stages = json!({"spec": {"stages": [{"name": "all", "labelSelector": {}, "maxConcurrency": "100%"}]}});
        self.write(Write::create(strategy_kind(false), Key::global(AT_ONCE), stages, ""));
        for version in [EARLIER, SERVING] {
            self.deploy(&self.at(version), true);
            self.application.neighbours().into_iter().for_each(|object| self.apply(object));
            self.run_everywhere(version).await;
            let is_serving = |judge: &Judge| {
                let mut targets = judge.targets.values();
                targets.len() == self.plot.targets
                    && targets.all(|target| target.is_ready() && target.pieces().all(|piece| piece.version == version))
            };
            assert!(self.within(200, is_serving).await, "{version} was never rolled out: {:?}", self.plot);
            wait(30).await;
        }
        self.judge().began = Some(self.rig.hub.clock.now());
    }

    /// Each release is made from the one that was serving, so it has nothing of a bad one before it.
    pub fn ship(&self, mut release: Release) {
        let with = |application: Application, part: &Part| application.with(*part, &release.version);
        let application = release.parts.iter().fold(self.at(SERVING), with);
        let has_new_job = release.parts.contains(&Part::Job);
        let mut judge = self.judge();
        judge.note(format!("the pipeline ships {} of {:?}", release.version, release.parts));
        if self.plot.delivery == Delivery::Karmada
            && let Some(last) = judge.releases.last()
        {
            // Karmada gives a cluster that a step has released whatever comes next.
            let released = last.confirmed.iter().filter(|name| last.has_reached(&judge.targets[*name]));
            release.confirmed.extend(released.cloned());
        }
        if judge.releases.iter().all(|known| known.version != release.version) {
            judge.releases.push(release);
        }
        self.deploy(&application, has_new_job);
    }

    fn create_run(&self, name: &str, state: &str) {
        let run = json!({"spec": {"placementName": NAME, "stagedRolloutStrategyName": AT_ONCE, "state": state}});
        self.write(Write::create(Kind::ClusterUpdateRun, Key::global(name), run, ""));
    }

    /// Makes the hub notice an edit of a staged placement, and waits until the next run will snapshot it.
    pub async fn wait_out_snapshot_delay(&self) {
        self.create_run("early", "Initialize");
        wait(31).await;
        for run in self.hub.list_now(&Query::one(Kind::ClusterUpdateRun, &Key::global("early"))) {
            self.write(Write::delete(run.kind, run.meta(), ""));
        }
    }

    /// Only a staged placement needs this. The others roll out by themselves.
    pub async fn run_everywhere(&self, name: &str) {
        if self.plot.delivery == Delivery::Staged {
            self.wait_out_snapshot_delay().await;
            self.create_run(name, "Run");
        }
    }

    pub fn expect_neighbours(&self) {
        for object in self.application.neighbours() {
            let (kind, key) = self.locate(&object);
            let live = self.hub.get_now(kind, &key);
            if !live
                .is_some_and(|live| live["data"] == object["data"] && live["metadata"]["deletionTimestamp"].is_null())
            {
                self.judge()
                    .breaks(Rule::UndoHasNoSideEffects, format!("another team's {kind} {key} is gone or changed"));
            }
        }
    }
}
