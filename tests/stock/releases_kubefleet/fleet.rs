//! The stock hub agent, and two members that each run the stock member agent.

use std::{thread, time::Duration};

use rollscope::demo::{Application, Delivery};
use serde_json::json;

use super::member::Member;
use crate::{
    stock::{
        programs::{self, Stock},
        rig::{CLUSTERS, invite},
    },
    support::{Server, eventually},
};

/// The name, the stage and the region of each. The canary is not the first by name.
const MEMBERS: [(&str, &str, &str); 2] = [("lab", "canary", "eu"), ("east", "prod", "us")];

pub struct Fleet {
    _agents: Vec<Stock>,
    pub hub: Server,
    pub members: [Member; 2],
}

fn server() -> Server {
    let server = programs::server();
    server.establish(&[Application::new("any", Delivery::Rolling, "1").definition()]);
    server
}

impl Fleet {
    pub fn start() -> Self {
        let (hub, members) = thread::scope(|scope| {
            let starting = MEMBERS.map(|(name, _, region)| scope.spawn(move || Member::start(name, region, server())));
            (server(), starting.map(|member| member.join().unwrap()))
        });
        let mut agents = vec![Stock::hub_agent(&hub, "")];
        for ((name, stage, region), member) in MEMBERS.into_iter().zip(&members) {
            invite(&hub, name, 20);
            let labels = json!({"metadata": {"labels": {"env": stage, "region": region}}});
            hub.patch(&format!("{CLUSTERS}/memberclusters/{name}"), &labels);
            agents.push(Stock::member_agent(name, &hub, &member.server));
        }
        for (name, ..) in MEMBERS {
            eventually(&format!("{name} to join"), || {
                let status = hub.get(&format!("{CLUSTERS}/memberclusters/{name}"))["status"].take();
                let mut conditions = status["conditions"].as_array()?.iter();
                conditions.any(|one| one["type"] == "Joined" && one["status"] == "True").then_some(())
            });
        }
        Self { _agents: agents, hub, members }
    }

    pub fn canary(&self) -> &Member {
        &self.members[0]
    }

    pub fn production(&self) -> &[Member] {
        &self.members[1..]
    }

    /// One round of the stand-in kubelets.
    pub fn start_pods(&self) {
        self.members.iter().for_each(Member::start_pods);
        thread::sleep(Duration::from_millis(400));
    }
}
