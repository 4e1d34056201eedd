//! One seeded release, and whether rollscope's verdicts on it were true.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{members, systems::System};
use crate::support::{Rollscope, eventually};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Workload {
    Deployment,
    StatefulSet,
    Job,
    ConfigMap,
    CloneSet,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Release {
    Good,
    Slow,
    Bad,
    /// A bad one that is taken back a few seconds later.
    Reverted,
}

#[derive(Debug)]
pub struct Trial {
    pub namespace: String,
    pub workload: Workload,
    replicas: usize,
    release: Release,
    /// The release is an edit to an override for the first cluster, and not to the workload.
    by_override: bool,
    is_paused: bool,
}

#[derive(Default)]
pub struct Findings {
    pub verdicts: usize,
    pub wrong: Vec<String>,
    /// rollscope rightly said that it cannot tell.
    pub is_unknown: bool,
}

const FIRST: &str = "web:1";

impl Trial {
    pub fn seeded(seed: u64, system: &dyn System) -> Self {
        use Release::*;
        let mut random = fastrand::Rng::with_seed(seed);
        let workload = *random.choice(system.workloads()).unwrap();
        // A Job cannot be edited, so its creation is the release. No ConfigMap is slow or fails.
        let releases: &[_] = match workload {
            Workload::Job => &[Good, Slow, Bad],
            Workload::ConfigMap => &[Good, Reverted],
            _ => &[Good, Slow, Bad, Reverted],
        };
        Self {
            namespace: format!("seed-{seed}"),
            workload,
            replicas: if random.bool() { 1 } else { 3 },
            release: *random.choice(releases).unwrap(),
            by_override: workload != Workload::CloneSet && random.bool(),
            is_paused: workload != Workload::Job && random.bool(),
        }
    }

    pub fn manifest(&self, version: &str) -> Value {
        let labels = json!({"app": "web"});
        let template =
            json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": version}]}});
        let mut spec = json!({"replicas": self.replicas, "selector": {"matchLabels": labels}, "template": template});
        let api_version = match self.workload {
            Workload::Deployment => "apps/v1",
            Workload::StatefulSet => {
                // In the default order, a pod that never starts blocks its own replacement.
                spec["podManagementPolicy"] = "Parallel".into();
                "apps/v1"
            }
            Workload::Job => {
                spec = json!({"backoffLimit": 0, "template": template});
                spec["template"]["spec"]["restartPolicy"] = "Never".into();
                "batch/v1"
            }
            Workload::ConfigMap => "v1",
            Workload::CloneSet => "apps.kruise.io/v1beta1",
        };
        let (field, content) =
            if self.workload == Workload::ConfigMap { ("data", json!({"version": version})) } else { ("spec", spec) };
        json!({"apiVersion": api_version, "kind": format!("{:?}", self.workload), "metadata": {"name": "web", "namespace": self.namespace}, field: content})
    }

    pub fn version_path(&self) -> &'static str {
        if self.workload == Workload::ConfigMap { "/data/version" } else { "/spec/template/spec/containers/0/image" }
    }

    fn ship(&self, system: &dyn System, version: &str) {
        let object = if self.by_override { system.override_of(self, version) } else { self.manifest(version) };
        let (hub, field) = (system.hub(), if object["data"].is_object() { "data" } else { "spec" });
        match hub.call("GET", &hub.path_of(&object), None).0 {
            404 => hub.create(&object),
            _ => hub.patch(&hub.path_of(&object), &json!({field: object[field]})),
        };
    }

    fn runs(&self, system: &dyn System, version: &str) -> bool {
        system.members().iter().enumerate().all(|(place, member)| {
            let version = if self.by_override && place > 0 { FIRST } else { version };
            members::runs(member, &self.namespace, self.workload, self.replicas, version)
        })
    }

    fn until_settled(&self, system: &dyn System, rollscope: &Rollscope, subject: &str) {
        eventually(&format!("the first version of {self:?}"), || {
            (self.runs(system, FIRST) && rollscope.run(&format!("wait {subject} --timeout 30s")).code == 0)
                .then_some(())
        });
    }

    /// Promotes a good release, and then one that never starts. The pods must end on the good one.
    pub fn promote_and_undo(system: &dyn System, workload: Workload) {
        let namespace = format!("promote-{workload:?}").to_lowercase();
        let trial =
            Self { namespace, workload, replicas: 3, release: Release::Good, by_override: false, is_paused: true };
        let (rollscope, subject) = (Rollscope::using(&system.kubeconfig()), system.reference(&trial));
        trial.ship(system, FIRST);
        system.place(&trial);
        trial.until_settled(system, &rollscope, &subject);
        for (version, code) in [("web:2", 0), ("web:bad", 3)] {
            rollscope.run(&format!("pause {subject}")).ok();
            trial.ship(system, version);
            let promoted =
                rollscope.run(&format!("promote {subject} --bake 2s --on-failure undo --stuck-after 20s --timeout 5m"));
            assert_eq!(promoted.code, code, "{promoted:#?}");
            eventually(&format!("web:2 everywhere after {promoted:#?}"), || trial.runs(system, "web:2").then_some(()));
        }
        let second_undo = rollscope.run(&format!("undo {subject}")).ok();
        assert!(second_undo.contains("has been taken back already"), "{second_undo}");
        rollscope.run(&format!("resume {subject}")).ok();
        rollscope.run(&format!("wait {subject}")).ok();
    }

    pub fn run(&self, system: &dyn System) -> Findings {
        let (hub, rollscope) = (system.hub(), Rollscope::using(&system.hub().kubeconfig()));
        let subject = format!("{} --stuck-after {}s", system.reference(self), system.stuck_after());
        let mut version = match self.release {
            Release::Good => "web:2",
            Release::Slow => "web:slow",
            Release::Bad | Release::Reverted => "web:bad",
        };
        let mut findings = Findings::default();
        if self.workload == Workload::Job {
            self.ship(system, version);
            self.by_override.then(|| hub.create(&self.manifest(FIRST)));
            system.place(self);
        } else {
            hub.create(&self.manifest(FIRST));
            system.place(self);
            self.until_settled(system, &rollscope, &subject);
            self.is_paused.then(|| rollscope.run(&format!("pause {subject}")).ok());
            self.ship(system, version);
        }
        // The members are read after the verdict. They only get nearer to the release, so a false `complete` could
        // be missed by a moment, and a true one is never called false.
        let mut judge = |command: &str, is_complete: bool, is_stuck: bool, version: &str, said: &str| {
            findings.verdicts += 1;
            let is_bad = version == "web:bad" && self.workload != Workload::ConfigMap;
            if is_complete && !self.runs(system, version) {
                findings.wrong.push(format!("false complete from {command}: {self:?}: {said}"));
            } else if is_stuck && !is_bad {
                findings.wrong.push(format!("false stuck from {command}: {self:?}: {said}"));
            }
        };
        let look = || {
            let item = rollscope.item(&format!("why {subject}"));
            (item["phase"] == "complete", item["phase"] == "stuck", item.to_string())
        };
        let shipped = Instant::now();
        while (self.is_paused || self.release == Release::Reverted) && shipped.elapsed() < Duration::from_secs(5) {
            let (is_complete, is_stuck, said) = look();
            judge("why", is_complete, is_stuck, version, &said);
            thread::sleep(Duration::from_secs(1));
        }
        if self.release == Release::Reverted {
            version = FIRST;
            self.ship(system, version);
        }
        self.is_paused.then(|| rollscope.run(&format!("resume {subject}")).ok());
        let mut waiting = rollscope.spawn(&format!("wait {subject} --timeout 5m"));
        let mut next_look = Instant::now();
        let code = loop {
            if let Some(status) = waiting.child.try_wait().unwrap() {
                break status.code().unwrap();
            }
            if Instant::now() >= next_look {
                let (is_complete, is_stuck, said) = look();
                judge("why", is_complete, is_stuck, version, &said);
                next_look = Instant::now() + Duration::from_secs(3);
            }
            thread::sleep(Duration::from_millis(20));
        };
        judge("wait", code == 0, code == 3, version, &waiting.log());
        findings.is_unknown = code == 5 && !system.can_judge(self.workload);
        if ![0, 3].contains(&code) && !findings.is_unknown {
            findings.wrong.push(format!("no verdict from wait, which exited with {code}: {self:?}: {}", waiting.log()));
        }
        // The stand-in kubelet reads every pod, so those of finished trials would slow it down.
        hub.call("DELETE", &format!("{}?propagationPolicy=Background", hub.path_of(&self.manifest(FIRST))), None);
        findings
    }
}
