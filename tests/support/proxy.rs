//! A gateway on loopback in front of a real server, which can be told to misbehave.

use std::{
    collections::BTreeSet,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::Server;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Mood {
    #[default]
    Well,
    Slow,
    /// Replies arrive at 4 kB a second.
    Trickling,
    /// Open watches stay open and carry nothing. New requests work.
    Silent,
    /// Watches are cut, and every request is answered with this status and a page of HTML.
    Refusing(u16),
    /// Watches are cut, and the next ones start from a version that the server has forgotten.
    Forgetful,
}

#[derive(Default)]
pub struct Conduct {
    pub mood: Mood,
    /// The bearer token that it accepts, if it is particular.
    pub token: Option<String>,
    /// The next request with this method is told to come back in two seconds.
    pub throttles_once: Option<&'static str>,
    /// `METHOD path`, in order of arrival.
    pub requests: Vec<String>,
    /// The headers that have said who is asking, as `name: value`.
    pub identities: BTreeSet<String>,
    watches: Vec<TcpStream>,
}

pub struct Proxy {
    pub port: u16,
    pub conduct: Arc<Mutex<Conduct>>,
    folder: PathBuf,
}

impl Proxy {
    pub fn before(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            conduct: Arc::default(),
            folder: server.dir().to_owned(),
        };
        let conduct = Arc::downgrade(&proxy.conduct);
        let upstream = server.port();
        let token = server.admin_token();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (Some(conduct), token) = (conduct.upgrade(), token.clone()) else { return };
                thread::spawn(move || serve(client, upstream, &token, &conduct));
            }
        });
        proxy
    }

    /// Over plain HTTP, where the user's credentials are not sent.
    pub fn kubeconfig(&self, user: &Value) -> PathBuf {
        self.write_kubeconfig(json!({"server": format!("http://127.0.0.1:{}", self.port)}), user)
    }

    pub fn kubeconfig_with_tls(&self, server: &Server, user: &Value) -> PathBuf {
        let address = format!("https://127.0.0.1:{}", super::tls::before(self.port, server));
        let authority = server.dir().join("certs/apiserver.crt");
        self.write_kubeconfig(json!({"server": address, "certificate-authority": authority}), user)
    }

    fn write_kubeconfig(&self, cluster: Value, user: &Value) -> PathBuf {
        let path = self.folder.join(format!("kubeconfig-proxy-{}", self.port));
        let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "gateway",
            "clusters": [{"name": "gateway", "cluster": cluster}],
            "users": [{"name": "user", "user": user}], "contexts": [{"name": "gateway", "context": {"cluster": "gateway", "user": "user"}}]});
        std::fs::write(&path, config.to_string()).unwrap();
        path
    }

    pub fn turn(&self, mood: Mood) {
        self.conduct.lock().unwrap().mood = mood;
        if matches!(mood, Mood::Refusing(_) | Mood::Forgetful) {
            self.cut_watches();
        }
    }

    pub fn cut_watches(&self) {
        self.conduct.lock().unwrap().watches.drain(..).for_each(|watch| drop(watch.shutdown(std::net::Shutdown::Both)));
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.conduct.lock().unwrap().requests)
    }
}

fn serve(mut client: TcpStream, upstream: u16, admin: &str, conduct: &Mutex<Conduct>) -> io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some([method, path, _]) =
        head.first().and_then(|line| <[&str; 3]>::try_from(line.split(' ').collect::<Vec<_>>()).ok())
    else {
        return Ok(());
    };
    let header = |name: &str| {
        head.iter()
            .filter_map(|line| line.split_once(": "))
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    };
    let (mood, welcome) = {
        let mut conduct = conduct.lock().unwrap();
        conduct.requests.push(format!("{method} {path}"));
        for name in ["authorization", "impersonate-user", "impersonate-group"] {
            conduct.identities.extend(header(name).map(|value| format!("{name}: {value}")));
        }
        if path.contains("watch=true") {
            conduct.watches.push(client.try_clone()?);
        }
        (
            conduct.mood,
            conduct.token.as_ref().is_none_or(|token| header("authorization") == Some(&format!("Bearer {token}"))),
        )
    };
    let mut path = path.to_owned();
    match if welcome { mood } else { Mood::Refusing(401) } {
        // As a forward proxy it leads to the one server, whatever is asked for.
        _ if method == "CONNECT" => return tunnel(client, reader, upstream),
        Mood::Refusing(status) => {
            write!(
                client,
                "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Type: text/html\r\n\r\n<html>\x1b[2J gateway</html>\n"
            )?;
            return client.shutdown(std::net::Shutdown::Both);
        }
        Mood::Slow => thread::sleep(Duration::from_secs(2)),
        Mood::Forgetful => {
            if path.contains("watch=true")
                && let Some((start, _)) = path.split_once("&resourceVersion=")
            {
                path = format!("{start}&resourceVersion=1")
            }
        }
        Mood::Well | Mood::Silent | Mood::Trickling => {}
    }
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    if conduct.lock().unwrap().throttles_once.take_if(|throttled| *throttled == method).is_some() {
        return client.write_all(b"HTTP/1.1 429 X\r\nConnection: close\r\nRetry-After: 2\r\nContent-Length: 0\r\n\r\n");
    }
    let tls = ureq::tls::TlsConfig::builder().disable_verification(true).build();
    let agent: ureq::Agent =
        ureq::Agent::config_builder().tls_config(tls).proxy(None).http_status_as_error(false).build().into();
    let request = http::Request::builder()
        .method(method)
        .uri(format!("https://127.0.0.1:{upstream}{path}"))
        .header("Authorization", format!("Bearer {admin}"))
        .header("Content-Type", header("content-type").unwrap_or("application/json"));
    let reply =
        if body.is_empty() { agent.run(request.body(()).unwrap()) } else { agent.run(request.body(body).unwrap()) }
            .map_err(io::Error::other)?;
    write!(
        client,
        "HTTP/1.1 {} X\r\nConnection: close\r\nContent-Type: application/json\r\n\r\n",
        reply.status().as_u16()
    )?;
    let mut reply = reply.into_body().into_reader();
    let mut chunk = [0; 1 << 14];
    loop {
        let length = reply.read(&mut chunk).unwrap_or(0);
        // Holds the connection until the client gives up on it.
        if mood != Mood::Silent && conduct.lock().unwrap().mood == Mood::Silent {
            return reader.read(&mut chunk).map(drop);
        }
        if length == 0 {
            return client.shutdown(std::net::Shutdown::Both);
        }
        client.write_all(&chunk[..length])?;
        if conduct.lock().unwrap().mood == Mood::Trickling {
            thread::sleep(Duration::from_millis(length as u64 / 4));
        }
    }
}

fn tunnel(mut client: TcpStream, mut from_client: impl Read + Send + 'static, upstream: u16) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", upstream))?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut to_server = server.try_clone()?;
    thread::spawn(move || io::copy(&mut from_client, &mut to_server));
    io::copy(&mut server, &mut client).map(drop)
}
