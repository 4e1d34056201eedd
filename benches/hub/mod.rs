//! A made-up hub of any size, and what the benchmarks measure a process by.
#![allow(dead_code, reason = "shared by benchmarks that each use a part")]

pub mod stream;

use std::{fs, thread, time::Duration};

use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::Server;

const API: &str = "placement.kubernetes-fleet.io/v1beta1";

#[derive(Debug, Clone, Copy)]
pub struct Hub {
    pub clusters: usize,
    pub placements: usize,
    /// How many clusters each placement picks.
    pub picks: usize,
    pub weather: Weather,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Weather {
    /// One placement in ten is stuck on a Deployment, one in ten is part-way, and the rest are complete.
    /// One binding in fifty has drifted.
    Mixed,
    Settled,
    /// The first placement fails on every cluster, and the rest are complete.
    Outage,
}

fn ago(seconds: i64) -> String {
    (Utc::now() - TimeDelta::seconds(seconds)).to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn condition(name: &str, holds: bool, reason: &str) -> Value {
    json!({"type": name, "status": if holds { "True" } else { "False" }, "reason": reason, "message": "", "observedGeneration": 1, "lastTransitionTime": ago(900)})
}

fn object(kind: &str, name: &str, labels: &[(&str, &str)], body: Value) -> Value {
    let labels: serde_json::Map<_, _> =
        labels.iter().map(|(key, value)| (format!("kubernetes-fleet.io/{key}"), json!(value))).collect();
    let mut object = json!({"apiVersion": API, "kind": kind, "metadata": {"name": name, "generation": 1, "resourceVersion": "1", "creationTimestamp": ago(86_400), "labels": labels}});
    json_patch::merge(&mut object, &body);
    object
}

fn strategy() -> Value {
    json!({"type": "ClientSideApply", "comparisonOption": "FullComparison", "whenToApply": "Always", "whenToTakeOver": "Always"})
}

pub fn manifests(app: &str, revision: usize) -> Vec<Value> {
    let labels = json!({"app.kubernetes.io/name": app, "app.kubernetes.io/part-of": "shop"});
    let metadata = json!({"name": app, "namespace": app, "labels": labels});
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10});
    let env: Vec<_> =
        (0..12).map(|n| json!({"name": format!("SETTING_{n}"), "value": format!("{app}-value-{n}")})).collect();
    let container = json!({"name": app, "image": format!("shop/{app}:1.{revision}.0"), "env": env, "livenessProbe": probe, "readinessProbe": probe,
        "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"memory": "512Mi"}}});
    let settings: String =
        (0..30u64).map(|n| format!("{app}.option{n} = {:016x}\n", n.wrapping_mul(0x9e37_79b9_7f4a_7c15))).collect();
    vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": app}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"app.conf": settings}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
            "spec": {"replicas": 3, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}}}}),
    ]
}

impl Hub {
    /// From the first two numbers among the arguments.
    pub fn from_arguments(clusters: usize, placements: usize) -> Self {
        let mut numbers = std::env::args().filter_map(|argument| argument.parse().ok());
        let clusters = numbers.next().unwrap_or(clusters);
        Self { clusters, placements: numbers.next().unwrap_or(placements), picks: clusters, weather: Weather::Mixed }
    }

    pub fn load_into(self, server: &Server) {
        const LANES: usize = 6;
        eprintln!("Loading {} bindings and as many Works", self.bindings());
        self.frame().for_each(|object| drop(server.create(&object)));
        thread::scope(|scope| {
            for lane in 0..LANES {
                let objects = (lane..self.bindings())
                    .step_by(LANES)
                    .flat_map(move |index| [self.binding(index), self.work(index)]);
                scope.spawn(move || objects.for_each(|object| drop(server.create(&object))));
            }
        });
    }

    pub fn bindings(self) -> usize {
        self.picks * self.placements
    }

    /// Everything but bindings and Works.
    pub fn frame(self) -> impl Iterator<Item = Value> {
        let members = (0..self.clusters).map(|cluster| {
            let name = format!("member-{cluster:04}");
            let agent = json!({"type": "MemberAgent", "lastReceivedHeartbeat": ago(-86_400), "conditions": [condition("Joined", true, "Joined"), condition("Healthy", true, "Healthy")]});
            object("MemberCluster", &name, &[], json!({"apiVersion": "cluster.kubernetes-fleet.io/v1beta1",
                "spec": {"identity": {"kind": "ServiceAccount", "name": name}}, "status": {"agentStatus": [agent]}}))
        });
        members.chain((0..self.placements).flat_map(|placement| {
            let app = format!("app-{placement:04}");
            let snapshot = |revision: usize| object("ClusterResourceSnapshot", &format!("{app}-{revision}-snapshot"),
                &[("parent-CRP", &app), ("resource-index", &revision.to_string()), ("is-latest-snapshot", &(revision == 1).to_string())],
                json!({"metadata": {"annotations": {"kubernetes-fleet.io/resource-hash": "0"}}, "spec": {"selectedResources": manifests(&app, revision)}}));
            let spec = json!({"resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": app}], "policy": {"placementType": "PickAll"}, "strategy": {"applyStrategy": strategy()}});
            [object("ClusterResourcePlacement", &app, &[], json!({"spec": spec})), snapshot(0), snapshot(1)]
        }))
    }

    fn position(self, index: usize) -> (String, String, usize, bool) {
        let placement = index / self.picks;
        let nth = index % self.picks;
        let stride = self.clusters / self.picks;
        let (updated, fails) = match (self.weather, placement % 10) {
            (Weather::Mixed, 0) => (self.picks.div_ceil(4), true),
            (Weather::Mixed, 5) => (self.picks / 2, false),
            (weather, _) => (self.picks, weather == Weather::Outage && placement == 0),
        };
        (
            format!("app-{placement:04}"),
            format!("member-{:04}", nth * stride + placement % stride),
            usize::from(nth < updated),
            !fails || nth >= updated,
        )
    }

    pub fn binding(self, index: usize) -> Value {
        let (app, cluster, revision, available) = self.position(index);
        let mut deployment =
            json!({"group": "apps", "version": "v1", "kind": "Deployment", "name": app, "namespace": app});
        let mut status = json!({"conditions": [condition("RolloutStarted", revision == 1, "RolloutStarted"), condition("Overridden", true, "NoOverrideSpecified"),
            condition("WorkSynchronized", true, "AllWorkSynced"), condition("Applied", true, "AllWorkHaveBeenApplied"), condition("Available", available, "AllWorkAreAvailable")]});
        if !available {
            deployment["condition"] = condition("Available", false, "ManifestNotAvailableYet");
            status["failedPlacements"] = json!([deployment]);
        } else if self.weather == Weather::Mixed && index % 50 == 7 {
            json_patch::merge(
                &mut deployment,
                &json!({"observationTime": ago(30), "firstDriftedObservedTime": ago(600), "targetClusterObservedGeneration": 2,
                "observedDrifts": [{"path": "/spec/replicas", "valueInHub": "3", "valueInMember": "5"}]}),
            );
            status["driftedPlacements"] = json!([deployment]);
        }
        object(
            "ClusterResourceBinding",
            &format!("{app}-{cluster}-{index:08x}"),
            &[("parent-CRP", &app)],
            json!({"status": status, "spec": {
            "state": "Bound", "targetCluster": cluster, "resourceSnapshotName": format!("{app}-{revision}-snapshot"), "schedulingPolicySnapshotName": format!("{app}-0"),
            "applyStrategy": strategy(), "clusterDecision": {"clusterName": cluster, "selected": true, "reason": "picked by policy"}}}),
        )
    }

    pub fn work(self, index: usize) -> Value {
        let (app, cluster, revision, available) = self.position(index);
        let content = manifests(&app, revision);
        let conditions =
            |available| json!([condition("Applied", true, "Applied"), condition("Available", available, "Available")]);
        let rows: Vec<_> = content.iter().enumerate().map(|(ordinal, manifest)| {
            json!({"identifier": {"ordinal": ordinal, "version": "v1", "kind": manifest["kind"], "name": app, "namespace": app}, "conditions": conditions(available || ordinal < 3)})
        }).collect();
        object(
            "Work",
            &format!("{app}-work"),
            &[("parent-CRP", &app), ("parent-resource-binding", &format!("{app}-{cluster}-{index:08x}"))],
            json!({
            "metadata": {"namespace": format!("fleet-member-{cluster}")}, "spec": {"workload": {"manifests": content}, "applyStrategy": strategy()},
            "status": {"manifestConditions": rows, "conditions": conditions(available)}}),
        )
    }

    /// Whether rollscope's overview shows every placement with all its data.
    pub fn is_shown(self, screen: &str) -> bool {
        let header = screen.lines().next().unwrap_or_default();
        let title = screen.lines().find(|line| line.contains(" Rollouts (")).unwrap_or_default();
        title.contains(&format!("Rollouts ({})", self.placements))
            && !header.contains("loading")
            && !title.contains("unknown")
            && screen.contains(&format!("/{}", self.picks))
    }
}

/// `VmHWM` for the peak, or `VmRSS` for the present, in MiB.
pub fn memory(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.trim_matches([':', '\t', ' ', 'k', 'B']).parse::<f64>().ok())
        .unwrap_or(0.0)
        / 1024.0
}

/// Summed over the process's threads, to the nanosecond.
pub fn cpu_time(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    Duration::from_nanos(
        threads
            .filter_map(|thread| {
                fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
            })
            .sum(),
    )
}

pub fn percentile(mut samples: Vec<Duration>, percent: usize) -> Duration {
    samples.sort();
    samples[(samples.len() - 1) * percent / 100]
}
