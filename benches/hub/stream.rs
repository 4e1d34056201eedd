//! A made-up hub, served on loopback.

use std::{
    fs,
    io::{self, BufRead, BufReader, BufWriter, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::Hub;
use crate::support::{Background, signal};

const LISTED_VERSION: usize = 1;

/// Reads the head of a request, and gives its first line.
pub fn request_line(client: &TcpStream) -> String {
    let head: Vec<_> =
        BufReader::new(client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    head.first().cloned().unwrap_or_default()
}

pub fn write_list(out: &mut impl Write, objects: impl Iterator<Item = Value>) -> io::Result<()> {
    out.write_all(br#"{"apiVersion":"v1","kind":"List","metadata":{"resourceVersion":"1"},"items":["#)?;
    for (position, object) in objects.enumerate() {
        writeln!(out, "{}{object}", if position > 0 { "," } else { "" })?;
    }
    out.write_all(b"]}")
}

/// Serves a hub over plain HTTP. Each watch of the bindings is sent every event up to `due`, which flips one's health.
pub struct Stream {
    hub: Hub,
    pub due: AtomicUsize,
    /// To the watch that is furthest on.
    pub sent: AtomicUsize,
}

impl Stream {
    pub fn start(hub: Hub, folder: &Path) -> (Arc<Self>, PathBuf) {
        let stream = Arc::new(Self { hub, due: AtomicUsize::new(0), sent: AtomicUsize::new(0) });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let config = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}], "users": [{"name": "u", "user": {}}],
            "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}]});
        fs::write(folder.join("kubeconfig"), config.to_string()).unwrap();
        let served = stream.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let served = served.clone();
                thread::spawn(move || served.answer(client));
            }
        });
        (stream, folder.join("kubeconfig"))
    }

    fn answer(&self, client: TcpStream) -> io::Result<()> {
        let request = request_line(&client);
        let mut out = BufWriter::with_capacity(1 << 16, &client);
        if !request.contains("fleet.io/v1beta1/") {
            return out.write_all(b"HTTP/1.1 404 X\r\nConnection: close\r\n\r\n404 page not found");
        }
        out.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?;
        let hub = self.hub;
        let asks_for = |kind: &str| request.contains(&format!("/{}s?", kind.to_lowercase()));
        match (request.contains("watch=true"), asks_for("ClusterResourceBinding")) {
            (false, true) => write_list(&mut out, (0..hub.bindings()).map(|index| hub.binding(index))),
            (false, _) if asks_for("Work") => write_list(&mut out, (0..hub.bindings()).map(|index| hub.work(index))),
            (false, _) => write_list(&mut out, hub.frame().filter(|object| asks_for(object["kind"].as_str().unwrap()))),
            (true, bindings) => {
                let opened = Instant::now();
                let version = request.split(['?', '&', ' ']).find_map(|part| part.strip_prefix("resourceVersion="));
                let mut number = version.unwrap().parse::<usize>().unwrap() - LISTED_VERSION;
                while opened.elapsed() < Duration::from_secs(18) {
                    if bindings && number < self.due.load(Relaxed) {
                        number += 1;
                        self.event(number, &mut out)?;
                        self.sent.fetch_max(number, Relaxed);
                    } else {
                        out.flush()?;
                        thread::sleep(Duration::from_millis(if bindings { 2 } else { 500 }))
                    }
                }
                Ok(())
            }
        }
    }

    fn event(&self, number: usize, out: &mut impl Write) -> io::Result<()> {
        let mut binding = self.hub.binding(fastrand::Rng::with_seed(number as u64).usize(..self.hub.bindings()));
        binding["metadata"]["resourceVersion"] = (LISTED_VERSION + number).to_string().into();
        binding["status"]["conditions"][4]["status"] = if number.is_multiple_of(3) { "False" } else { "True" }.into();
        binding["status"]["conditions"][4]["message"] = format!("as of the check numbered {number}").into();
        writeln!(out, r#"{{"type":"MODIFIED","object":{binding}}}"#)
    }

    pub fn send(&self, events: usize) {
        let due = self.due.fetch_add(events, Relaxed) + events;
        while self.sent.load(Relaxed) < due {
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// As a hub does, this does not wait for its watchers.
    pub fn send_steadily(&self, events: usize, per_second: usize) {
        let (began, before) = (Instant::now(), self.due.load(Relaxed));
        while self.due.load(Relaxed) < before + events {
            thread::sleep(Duration::from_millis(5));
            let due = began.elapsed().as_millis() as usize * per_second / 1000;
            self.due.store(before + due.min(events), Relaxed);
        }
    }

    /// Stops `rollscope record` a second after the last event. It must have kept up.
    pub fn stop_recorder(&self, mut recorder: Background) {
        thread::sleep(Duration::from_secs(1));
        signal(recorder.child.id(), "TERM");
        assert_eq!(recorder.exit_code(), 0);
        let log = recorder.log();
        let count = log.split_whitespace().skip_while(|word| *word != "Recorded").nth(1).unwrap();
        let (recorded, due) = (count.replace(',', "").parse::<usize>().unwrap(), self.due.load(Relaxed));
        assert!(recorded >= due, "only {recorded} of {due} events were recorded");
    }
}
