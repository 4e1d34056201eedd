//! Each pairing of hub and agent in turn, on one real hub and one real member.

use std::{cell::Cell, collections::BTreeMap, thread};

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::{
    programs::{self, EAGER, Stock},
    rig::{PLACEMENTS, SETTINGS, invite, items, text},
};
use crate::support::{Background, Rollscope, Server, eventually, server::documents, signal};

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/shop/deployments/web";
const CANARY: &str = "/api/v1/namespaces/canary/configmaps/canary";
const WORKLOAD: &str = include_str!("workload.yaml");
const MADE_BY_THE_HUB: [&str; 9] = [
    "clusterresourcesnapshots",
    "clusterschedulingpolicysnapshots",
    "clusterresourcebindings",
    "clusterresourceoverridesnapshots",
    "resourcesnapshots",
    "schedulingpolicysnapshots",
    "resourcebindings",
    "resourceoverridesnapshots",
    "works",
];

type Objects = BTreeMap<String, Value>;

struct Fleet {
    hub: Server,
    member: Server,
    edits: Cell<u32>,
}

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn a_hand_over_of_the_hub_or_the_agent_changes_nothing_in_either_direction() {
    let [hub, member] =
        thread::scope(|scope| [(); 2].map(|()| scope.spawn(programs::server)).map(|started| started.join().unwrap()));
    let fleet = Fleet { hub, member, edits: Cell::new(0) };
    let Fleet { hub, member, .. } = &fleet;
    let stock_hub = Stock::hub_agent(hub, EAGER);
    let membership = invite(hub, "east", 2);
    let stock_agent = Stock::member_agent("east", hub, member);
    for object in documents(WORKLOAD) {
        hub.create(&object);
    }
    fleet.rolls_out();

    let our_hub = fleet.unchanged_by("our hub taking over", || {
        drop(stock_hub);
        Rollscope::using(&hub.kubeconfig()).spawn("control --reconcile kubefleet --headless --listen 127.0.0.1:0")
    });
    let our_agent = fleet.unchanged_by("our agent taking over", || {
        drop(stock_agent);
        eventually("the stock agent's heartbeat to lapse", || {
            let beat: DateTime<Utc> =
                text(&hub.get(&membership)["status"]["agentStatus"][0]["lastReceivedHeartbeat"]).parse().unwrap();
            (Utc::now() - beat > TimeDelta::seconds(10)).then_some(())
        });
        Rollscope::using(&hub.kubeconfig_of("agent"))
            .spawn(&format!("agent east --member-kubeconfig {}", member.kubeconfig().display()))
    });
    let _stock_hub = fleet.unchanged_by("the stock hub taking over", || {
        stop(our_hub);
        Stock::hub_agent(hub, EAGER)
    });
    fleet.unchanged_by("the stock agent taking over", || {
        stop(our_agent);
        Stock::member_agent("east", hub, member)
    });
}

fn stop(mut program: Background) {
    signal(program.child.id(), "TERM");
    assert_eq!(program.exit_code(), 0);
}

fn differences(before: &Objects, after: &Objects) -> Vec<String> {
    let mut names: Vec<_> =
        before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name)).collect();
    names.sort();
    names.dedup();
    names
        .into_iter()
        .map(|name| format!("{name}\n  was {}\n  now {}", json!(before.get(name)), json!(after.get(name))))
        .collect()
}

impl Fleet {
    /// Swaps a program, checks that nothing has changed, and then that the new pair can roll out an edit.
    fn unchanged_by<T>(&self, what: &str, swap: impl FnOnce() -> T) -> T {
        let before = self.objects();
        let program = swap();
        // A controller first queues all that exists, so it is past that once later edits have gone through.
        for _ in 0..2 {
            self.edit_reaches_member(CANARY);
        }
        let changed = differences(&before, &self.objects());
        assert!(changed.is_empty(), "{what} changed:\n{}", changed.join("\n"));
        self.rolls_out();
        println!("{what}: {} objects unchanged", before.len());
        program
    }

    /// Each edit also drops the key that the one before added, whichever agent applied that.
    fn edit_reaches_member(&self, path: &str) {
        let edit = self.edits.replace(self.edits.get() + 1);
        let mut object = self.hub.get(path);
        object["data"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("edit-"));
        object["data"][format!("edit-{edit}")] = "made".into();
        self.hub.expect("PUT", path, Some(&object));
        eventually(&format!("edit {edit} to reach {path}"), || {
            let mut data = self.member.call("GET", path, None).1["data"].take();
            data.as_object_mut()?.remove("site");
            (data == object["data"]).then_some(())
        });
    }

    fn rolls_out(&self) {
        self.edit_reaches_member(SETTINGS);
        eventually("the override", || (self.member.get(SETTINGS)["data"]["site"] == "east").then_some(()));
        self.edit_reaches_member("/api/v1/namespaces/team/configmaps/notes");
        // It has no replicas, so this is all that a Deployment controller would say.
        let generation =
            eventually(DEPLOYMENT, || self.member.call("GET", DEPLOYMENT, None).1["metadata"]["generation"].as_i64());
        self.member.patch(&format!("{DEPLOYMENT}/status"), &json!({"status": {"observedGeneration": generation}}));
        for rollout in ["crp/web", "rp/team/notes"] {
            Rollscope::using(&self.hub.kubeconfig()).run(&format!("wait {rollout} --timeout 2m")).ok();
        }
    }

    /// What the hub has made, and what is on the member, apart from the canary.
    fn objects(&self) -> Objects {
        let mut objects = Objects::new();
        for plural in MADE_BY_THE_HUB {
            for object in items(&self.hub, &format!("{PLACEMENTS}/{plural}")) {
                let metadata = &object["metadata"];
                objects
                    .insert(format!("{plural}/{}", text(&metadata["name"])), json!([metadata["uid"], object["spec"]]));
            }
        }
        objects.retain(|name, _| !name.contains("canary"));
        for manifest in documents(WORKLOAD).iter().filter(|manifest| !text(&manifest["apiVersion"]).contains("fleet")) {
            let path = self.member.path_of(manifest);
            let mut object = self.member.get(&path);
            // An agent that takes over becomes the manager of the other's fields.
            for field in ["managedFields", "resourceVersion"] {
                object["metadata"].as_object_mut().unwrap().remove(field);
            }
            objects.insert(path, object);
        }
        objects.remove(CANARY);
        objects
    }
}
