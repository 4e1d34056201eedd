//! A whole control plane with two push members and a pull member. rollscope reaches them only by the cluster proxy.

use std::thread;

use rollscope::demo::{Application, Delivery};
use serde_json::{Value, json};

use super::audit;
use crate::{
    stock::{
        karmada::{CLUSTERS, ControlPlane},
        programs::Stock,
    },
    support::{Rollscope, Server, eventually, grant_roles},
};

pub const PUSHED: &str = "eu-1";
pub const PULLING: &str = "us-1";
const NAMES: [&str; 3] = [PUSHED, "eu-2", PULLING];
const USER: &str = "operator";

pub struct Member {
    pub name: &'static str,
    _controllers: Stock,
    pub server: Server,
}

pub struct Fleet {
    plane: ControlPlane,
    pub members: [Member; 3],
    pub rollscope: Rollscope,
    _dir: tempfile::TempDir,
}

/// Gives the user these verbs on the kinds of the application.
fn grant_application(server: &Server, verbs: &[&str]) {
    let groups = ["", "apps", "batch", "autoscaling", "example.com", "policy.karmada.io"];
    let resources = [
        "configmaps",
        "secrets",
        "services",
        "deployments",
        "jobs",
        "horizontalpodautoscalers",
        "databases",
        "overridepolicies",
    ];
    server.grant(USER, &json!([{"apiGroups": groups, "resources": resources, "verbs": verbs}]));
}

impl Member {
    fn start(name: &'static str, flags: &str, definition: &Value) -> Self {
        let server = Server::with_flags(flags);
        server.establish(std::slice::from_ref(definition));
        grant_roles(&server, USER, &["member-viewer.yaml"]);
        grant_application(&server, &["get", "list"]);
        Self { name, _controllers: Stock::controller_manager(&server), server }
    }

    pub fn region(&self) -> &str {
        &self.name[..2]
    }
}

impl Fleet {
    pub fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let definition = Application::new("any", Delivery::Karmada, "any").definition();
        let placed = json!([{"resources": ["configmaps", "secrets"]}, {"group": "apps", "resources": ["deployments"]},
            {"group": "batch", "resources": ["jobs"]}]);
        let on_members = audit::flags(&dir.path().join("members.json"), json!({"resources": placed}));
        let on_hub = audit::flags(&dir.path().join("hub.json"), json!({"users": [USER]}));
        let (mut plane, members) = thread::scope(|scope| {
            let members = NAMES.map(|name| scope.spawn(|| Member::start(name, &on_members, &definition)));
            (ControlPlane::whole(dir.path(), &on_hub), members.map(|started| started.join().unwrap()))
        });
        plane.server.establish(&[definition]);
        plane.server.start_garbage_collector();
        grant_roles(&plane.server, USER, &["viewer.yaml", "operator.yaml", "cluster-proxy.yaml"]);
        grant_application(&plane.server, &["get", "list", "watch", "create", "update", "patch", "delete"]);
        for member in &members {
            match member.name {
                PULLING => plane.join_by_agent(member.name, &member.server),
                _ => plane.join(member.name, &member.server),
            }
            let labels = json!({"region": member.region(), "site": member.name});
            plane.server.patch(&format!("{CLUSTERS}/{}", member.name), &json!({"metadata": {"labels": labels}}));
        }
        let impersonation = "/apis/rbac.authorization.k8s.io/v1/clusterroles/karmada-impersonator";
        for Member { name, server, .. } in &members {
            eventually(&format!("Karmada to let {USER} through its proxy to {name}"), || {
                server.call("GET", impersonation, None).1["rules"].to_string().contains(USER).then_some(())
            });
        }
        Self { rollscope: Rollscope::using(&plane.server.kubeconfig_of(USER)), plane, members, _dir: dir }
    }

    pub fn hub(&self) -> &Server {
        &self.plane.server
    }
}
