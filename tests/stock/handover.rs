//! Each pairing of hub and agent in turn, on one real hub and one real member.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    thread,
};

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::{
    programs::{self, EAGER, Stock},
    rig::{PLACEMENTS, invite, items, text},
};
use crate::support::{Background, Rollscope, Server, eventually, server::documents, signal};

const CANARY: &str = "/api/v1/namespaces/canary/configmaps/canary";
const CANARY_PLACEMENT: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: canary, namespace: canary}
data: {owner: test}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: canary}
spec: {resourceSelectors: [{group: '', version: v1, kind: Namespace, name: canary}]}
";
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
    /// The hubs that have each placed a copy of the workload.
    makers: RefCell<Vec<&'static str>>,
}

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn a_hand_over_of_the_hub_or_the_agent_changes_nothing_in_either_direction() {
    let [hub, member] =
        thread::scope(|scope| [(); 2].map(|()| scope.spawn(programs::server)).map(|started| started.join().unwrap()));
    let fleet = Fleet { hub, member, edits: Cell::new(0), makers: RefCell::default() };
    let Fleet { hub, member, .. } = &fleet;
    let stock_hub = Stock::hub_agent(hub, EAGER);
    let membership = invite(hub, "east", 2);
    let stock_agent = Stock::member_agent("east", hub, member);
    for object in documents(CANARY_PLACEMENT) {
        hub.create(&object);
    }
    fleet.place("stock");

    let our_hub = fleet.unchanged_by("our hub taking over", || {
        drop(stock_hub);
        our_hub(hub)
    });
    fleet.place("ours");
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

pub fn our_hub(hub: &Server) -> Background {
    Rollscope::using(&hub.kubeconfig()).spawn("control --reconcile kubefleet --headless --listen 127.0.0.1:0")
}

fn workload(maker: &str) -> Vec<Value> {
    documents(&include_str!("workload.yaml").replace("MAKER", maker).replace("FILLER", &"x".repeat(450_000)))
}

pub fn stop(mut program: Background) {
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
        .map(|name| {
            format!(
                "{name}\n  was {:.4000}\n  now {:.4000}",
                json!(before.get(name)).to_string(),
                json!(after.get(name)).to_string()
            )
        })
        .collect()
}

impl Fleet {
    fn place(&self, maker: &'static str) {
        for object in workload(maker) {
            self.hub.create(&object);
        }
        self.makers.borrow_mut().push(maker);
        self.settle(maker);
        self.rolls_out(maker);
    }

    fn until_complete(&self, rollout: &str) {
        let rollscope = Rollscope::using(&self.hub.kubeconfig());
        eventually(rollout, || {
            let why = rollscope.item(&format!("why {rollout}"));
            // This is as far as a placement with a Job gets while its member is not read.
            let is_applied =
                text(&why["summary"]).contains("1/1 applied; PersistentVolumeClaim data, Job migrate not checked");
            (why["phase"] == "complete" || is_applied).then_some(())
        });
    }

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
        self.makers.borrow().last().into_iter().for_each(|maker| self.rolls_out(maker));
        eprintln!("{what}: {} objects unchanged", before.len());
        program
    }

    /// Each edit also drops the key that the one before added, whichever agent applied that.
    fn edit_reaches_member(&self, path: &str) {
        let edit = self.edits.replace(self.edits.get() + 1);
        let mut object = self.hub.get(path);
        object["data"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("edit-"));
        object["data"][format!("edit-{edit}")] = "made".into();
        self.hub.expect("PUT", path, Some(&object));
        let mut polls = 0;
        eventually(&format!("edit {edit} to reach {path}"), || {
            // A stock hub that has just started can miss an edit for a ResourcePlacement. No snapshot holds this annotation.
            polls += 1;
            if polls % 50 == 0 && path.ends_with("notes") {
                let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": polls.to_string()});
                self.hub.patch(path, &json!({"metadata": {"annotations": annotations}}));
            }
            let mut data = self.member.call("GET", path, None).1["data"].take();
            data.as_object_mut()?.remove("site");
            (data == object["data"]).then_some(())
        });
    }

    fn rolls_out(&self, maker: &str) {
        let settings = format!("/api/v1/namespaces/shop-{maker}/configmaps/settings");
        self.edit_reaches_member(&settings);
        eventually("the override", || (self.member.get(&settings)["data"]["site"] == "east").then_some(()));
        self.edit_reaches_member(&format!("/api/v1/namespaces/team-{maker}/configmaps/notes"));
        self.settle(maker);
    }

    fn settle(&self, maker: &str) {
        // It has no replicas, so this is all that a Deployment controller would say.
        let deployment = format!("/apis/apps/v1/namespaces/shop-{maker}/deployments/web");
        let generation =
            eventually(&deployment, || self.member.call("GET", &deployment, None).1["metadata"]["generation"].as_i64());
        self.member.patch(&format!("{deployment}/status"), &json!({"status": {"observedGeneration": generation}}));
        self.until_complete(&format!("crp/web-{maker}"));
        self.until_complete(&format!("crp/bulk-{maker}"));
        self.until_complete(&format!("crp/team-{maker}"));
        self.until_complete(&format!("rp/team-{maker}/notes"));
    }

    /// What the hub has made, and what is on the member, apart from the canary.
    fn objects(&self) -> Objects {
        let mut objects = Objects::new();
        for plural in MADE_BY_THE_HUB {
            for object in items(&self.hub, &format!("{PLACEMENTS}/{plural}")) {
                let metadata = &object["metadata"];
                objects.insert(
                    format!("{plural}/{}/{}", text(&metadata["namespace"]), text(&metadata["name"])),
                    json!([metadata["uid"], object["spec"]]),
                );
            }
        }
        objects.retain(|name, _| !name.contains("canary"));
        for manifest in self
            .makers
            .borrow()
            .iter()
            .flat_map(|maker| workload(maker))
            .filter(|manifest| !text(&manifest["apiVersion"]).contains("fleet"))
        {
            let path = self.member.path_of(&manifest);
            let mut object = self.member.get(&path);
            // An agent that takes over becomes the manager of the other's fields.
            for field in ["managedFields", "resourceVersion"] {
                object["metadata"].as_object_mut().unwrap().remove(field);
            }
            objects.insert(path, object);
        }

        objects
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- the plan ---\n{}", Rollscope::using(&self.hub.kubeconfig()).run("plan").stdout);
        }
    }
}
