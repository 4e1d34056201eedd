//! One seeded release, and whether rollscope's verdicts on it were true.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    findings::{Findings, Inquiry, Truth},
    members,
    systems::System,
};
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
    clone_set_api: &'static str,
}

/// A trial at the version that it has shipped last.
struct Shipped<'a> {
    trial: &'a Trial,
    system: &'a dyn System,
    version: &'a str,
}

impl Truth for Shipped<'_> {
    fn runs_everywhere(&self) -> bool {
        self.trial.runs(self.system, self.version)
    }

    fn has_a_fault(&self) -> bool {
        self.version == "web:bad" && self.trial.workload != Workload::ConfigMap
    }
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
            clone_set_api: system.clone_set_api(),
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
            Workload::CloneSet => self.clone_set_api,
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
        let hub = system.hub();
        let field = if object["data"].is_object() { "data" } else { "spec" };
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
        let trial = Self {
            namespace,
            workload,
            replicas: 3,
            release: Release::Good,
            by_override: false,
            is_paused: true,
            clone_set_api: system.clone_set_api(),
        };
        let rollscope = Rollscope::using(&system.kubeconfig());
        let subject = system.reference(&trial);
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
        let hub = system.hub();
        let rollscope = Rollscope::using(&system.hub().kubeconfig());
        let subject = format!("{} --stuck-after {}s", system.reference(self), system.stuck_after());
        let version = match self.release {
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
        let inquiry = Inquiry { rollscope: &rollscope, subject: &subject, description: format!("{self:?}") };
        let mut shipped = Shipped { trial: self, system, version };
        if self.is_paused || self.release == Release::Reverted {
            findings.look_for(Duration::from_secs(5), &inquiry, &shipped);
        }
        if self.release == Release::Reverted {
            shipped.version = FIRST;
            self.ship(system, FIRST);
        }
        self.is_paused.then(|| rollscope.run(&format!("resume {subject}")).ok());
        let allowed: &[_] = match (system.can_judge(self.workload), shipped.has_a_fault()) {
            (false, _) => &[5],
            (true, true) => &[3],
            (true, false) => &[0],
        };
        findings.wait(&inquiry, &shipped, allowed);
        // The stand-in kubelet reads every pod, so those of finished trials would slow it down.
        hub.call("DELETE", &format!("{}?propagationPolicy=Background", hub.path_of(&self.manifest(FIRST))), None);
        findings
    }
}
