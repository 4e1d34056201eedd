//! Any number of made-up members behind one TLS port. On each, the new pods of `app-0000` crash.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    hub::{
        self,
        stream::{request_line, write_list},
    },
    support::{Server, tls},
};

const APP: &str = "app-0000";
const PODS: usize = 30;
const ROUND_TRIP: Duration = Duration::from_millis(20);

#[derive(Clone, Default)]
pub struct Tally {
    pub requests: usize,
    pub visited: BTreeSet<String>,
    pub most_at_once: usize,
    /// From the first request until the last member had had one.
    pub round: Duration,
    first_request: Option<Instant>,
    open: BTreeMap<String, usize>,
}

pub struct Members {
    /// It has a context for each.
    pub kubeconfig: PathBuf,
    tally: Arc<Mutex<Tally>>,
}

impl Members {
    /// They show the certificate of `server`.
    pub fn start(count: usize, server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = tls::before(listener.local_addr().unwrap().port(), server);
        let names = || (0..count).map(|number| format!("member-{number:04}"));
        let authority = server.dir().join("certs/apiserver.crt");
        let cluster = |name| json!({"name": name, "cluster": {"server": format!("https://127.0.0.1:{port}/{name}"), "certificate-authority": authority}});
        let context = |name| json!({"name": name, "context": {"cluster": name, "user": "viewer"}});
        let config = json!({"clusters": names().map(cluster).collect::<Vec<_>>(), "contexts": names().map(context).collect::<Vec<_>>(),
            "users": [{"name": "viewer", "user": {"token": "viewer"}}]});
        let members = Self { kubeconfig: server.dir().join("members.kubeconfig"), tally: Arc::default() };
        fs::write(&members.kubeconfig, config.to_string()).unwrap();
        let tally = members.tally.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let tally = tally.clone();
                thread::spawn(move || while let Ok(true) = answer(&client, &tally) {});
            }
        });
        members
    }

    pub fn tally(&self) -> Tally {
        self.tally.lock().unwrap().clone()
    }
}

impl Tally {
    fn begin(&mut self, member: &str) {
        self.requests += 1;
        let first = *self.first_request.get_or_insert_with(Instant::now);
        if self.visited.insert(member.to_owned()) {
            self.round = first.elapsed();
        }
        *self.open.entry(member.to_owned()).or_default() += 1;
        self.most_at_once = self.most_at_once.max(self.open.len());
    }

    fn end(&mut self, member: &str) {
        self.open.entry(member.to_owned()).and_modify(|open| *open -= 1);
        self.open.retain(|_, open| *open > 0);
    }
}

/// Answers one request. False once the client has hung up.
fn answer(mut client: &TcpStream, tally: &Mutex<Tally>) -> io::Result<bool> {
    let request = request_line(client);
    let Some(member) = request.split('/').nth(1) else { return Ok(false) };
    tally.lock().unwrap().begin(member);
    thread::sleep(ROUND_TRIP);
    tally.lock().unwrap().end(member);
    let mut body = Vec::new();
    if request.contains("/appliedworks/") {
        write!(body, "{}", json!({"spec": {"workNamespace": format!("fleet-member-{member}")}}))?;
    } else {
        write_list(&mut body, objects(&request).into_iter())?;
    }
    let head = format!("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n", body.len());
    client.write_all(&[head.as_bytes(), &body].concat()).map(|()| true)
}

fn objects(request: &str) -> Vec<Value> {
    let mut deployment = hub::manifests(APP, 1).pop().unwrap();
    if request.contains("/deployments") {
        let owner = json!({"kind": "AppliedWork", "name": format!("{APP}-work")});
        let metadata = json!({"generation": 1, "ownerReferences": [owner]});
        let status = json!({"observedGeneration": 1, "replicas": PODS, "updatedReplicas": PODS});
        json_patch::merge(
            &mut deployment,
            &json!({"metadata": metadata, "spec": {"replicas": PODS}, "status": status}),
        );
        return vec![deployment];
    }
    let container =
        json!({"name": APP, "ready": false, "restartCount": 4, "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    let pod = |number| {
        let mut pod = deployment["spec"]["template"].clone();
        let rest = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("{APP}-{number}"), "namespace": APP},
            "status": {"phase": "Running", "containerStatuses": [container]}});
        json_patch::merge(&mut pod, &rest);
        pod
    };
    if request.contains("/pods") { (0..PODS).map(pod).collect() } else { Vec::new() }
}
