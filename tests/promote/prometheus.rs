//! A real Prometheus on loopback, which scrapes an error rate for each cluster from the test.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use crate::support::{Background, eventually, server::program};

/// The password is `hunter2`.
const LOGIN: &str = "basic_auth_users: {ana: '$2b$04$abcdefghijklmnopqrstuuV3duMsC0HpUex6N9qapiuOHHWkwRXVm'}";

pub struct Prometheus {
    _process: Background,
    folder: tempfile::TempDir,
    rates: Arc<Mutex<String>>,
    pub url: String,
}

impl Prometheus {
    pub fn start(needs_login: bool) -> Self {
        let exporter = TcpListener::bind("127.0.0.1:0").unwrap();
        let rates = Arc::new(Mutex::new(String::new()));
        let folder = tempfile::tempdir().unwrap();
        let served = rates.clone();
        let job = format!("{{job_name: app, static_configs: [{{targets: ['{}']}}]}}", exporter.local_addr().unwrap());
        fs::write(
            folder.path().join("prometheus.yml"),
            format!("global: {{scrape_interval: 200ms}}\nscrape_configs: [{job}]"),
        )
        .unwrap();
        fs::write(folder.path().join("web.yml"), if needs_login { LOGIN } else { "{}" }).unwrap();
        thread::spawn(move || {
            for mut stream in exporter.incoming().flatten() {
                BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .for_each(drop);
                let _ = write!(
                    stream,
                    "HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n{}",
                    served.lock().unwrap()
                );
            }
        });
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let flags = [
            format!("--web.listen-address={address}"),
            "--web.route-prefix=/prom".to_owned(),
            "--web.config.file=web.yml".to_owned(),
        ];
        let process =
            Background::start(Command::new(program("prometheus")).env_clear().current_dir(folder.path()).args(flags));
        process.wait_for("Server is ready");
        Self { _process: process, folder, rates, url: format!("http://{address}/prom/") }
    }

    /// Returns once they have been scraped.
    pub fn set(&self, rates: &[(&str, &str)]) {
        let serial = fastrand::u32(..);
        let lines = rates.iter().map(|(cluster, rate)| format!("error_rate{{cluster=\"{cluster}\"}} {rate}\n"));
        *self.rates.lock().unwrap() = lines.chain([format!("serial {serial}\n")]).collect();
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        eventually("a scrape", || {
            let request = agent
                .get(format!("{}api/v1/query?query=serial", self.url))
                .header("Authorization", "Basic YW5hOmh1bnRlcjI=");
            request.call().ok()?.body_mut().read_to_string().ok().filter(|reply| reply.contains(&serial.to_string()))
        });
    }

    /// A file of this name in a folder that lasts as long as the server.
    pub fn file(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path.display().to_string()
    }
}
