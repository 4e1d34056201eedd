//! The three servers, and the programs that run against them.

use std::thread;

use serde_json::{Value, json};

use super::{BAD_IMAGE, DEPLOYMENT, IMAGE};
use crate::support::{
    Background, Rollscope, Server, asset, eventually, grant_roles, server::documents, server_with, signal,
};

const CLUSTERS: [&str; 2] = ["east", "west"];

pub struct Fleet {
    reconciler: Background,
    agents: Vec<Background>,
    pub hub: Server,
    pub members: [Server; 2],
}

fn reconciler(hub: &Server) -> Background {
    Rollscope::using(&hub.kubeconfig_of("reconciler"))
        .spawn("control --reconcile kubefleet --headless --listen 127.0.0.1:0")
}

impl Fleet {
    pub fn start() -> Self {
        let server = || {
            let mut server = server_with(&["kubernetes-fleet.io"]);
            server.start_garbage_collector();
            server
        };
        let [hub, east, west] =
            thread::scope(|scope| [(); 3].map(|()| scope.spawn(server)).map(|started| started.join().unwrap()));
        grant_roles(&hub, "reconciler", &["reconciler-kubefleet.yaml"]);
        [&east, &west].into_iter().for_each(|member| grant_roles(member, "agent", &["agent.yaml"]));
        documents(&std::fs::read_to_string(asset("deploy/deployment.yaml")).unwrap())
            .iter()
            .for_each(|object| drop(hub.create(object)));
        let mut fleet = Self { reconciler: reconciler(&hub), agents: Vec::new(), hub, members: [east, west] };
        for (name, member) in CLUSTERS.into_iter().zip(&fleet.members) {
            let spec = json!({"identity": {"kind": "User", "name": "agent"}, "heartbeatPeriodSeconds": 2});
            let api_version = "cluster.kubernetes-fleet.io/v1beta1";
            fleet.hub.create(
                &json!({"apiVersion": api_version, "kind": "MemberCluster", "metadata": {"name": name}, "spec": spec}),
            );
            let internal = format!("/apis/{api_version}/namespaces/fleet-member-{name}/internalmemberclusters/{name}");
            eventually(&internal, || (fleet.hub.call("GET", &internal, None).0 == 200).then_some(()));
            // On the hub, the agent has only the rights that joining gave it.
            let arguments = format!("agent {name} --member-kubeconfig {}", member.kubeconfig_of("agent").display());
            fleet.agents.push(Rollscope::using(&fleet.hub.kubeconfig_of("agent")).spawn(&arguments));
        }
        fleet
    }

    pub fn restart_hub(&mut self) {
        signal(self.reconciler.child.id(), "TERM");
        assert_eq!(self.reconciler.exit_code(), 0);
        self.reconciler = reconciler(&self.hub);
    }

    pub fn hub_log(&self) -> String {
        self.reconciler.log()
    }

    pub fn apply(&self, yaml: &str) {
        for object in documents(yaml) {
            self.hub.create(&object);
        }
    }

    /// Waits, and meanwhile stands in for each member's Deployment controller.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn() -> bool) {
        eventually(what, || {
            self.members.iter().for_each(run_deployment);
            holds().then_some(())
        });
    }

    /// Waits for a field of an object to be as given on each member.
    #[track_caller]
    pub fn until_members(&self, path: &str, field: &str, expected: [Option<&str>; 2]) {
        self.until(&format!("{path} to have {expected:?} at {field}"), || {
            self.members.iter().zip(expected).all(|(member, expected)| match member.call("GET", path, None) {
                (200, object) => expected.is_some() && object.pointer(field).and_then(Value::as_str) == expected,
                (code, _) => code == 404 && expected.is_none(),
            })
        });
    }
}

fn run_deployment(member: &Server) {
    let (code, deployment) = member.call("GET", DEPLOYMENT, None);
    let metadata = &deployment["metadata"];
    if code == 200 && deployment["status"]["observedGeneration"] != metadata["generation"] {
        let up = i32::from(deployment.pointer(IMAGE).is_some_and(|image| image != BAD_IMAGE));
        let status = json!({"observedGeneration": metadata["generation"], "replicas": 1, "updatedReplicas": 1,
            "readyReplicas": up, "availableReplicas": up, "unavailableReplicas": 1 - up});
        let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status});
        member.call("PATCH", &format!("{DEPLOYMENT}/status"), Some(&patch));
    }
}
