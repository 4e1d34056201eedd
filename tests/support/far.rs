//! A relay that makes a server seem far away.

use std::{
    fs,
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    path::PathBuf,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use super::Server;

/// `open` is held for as long as the connection is.
fn carry_late(mut from: TcpStream, mut to: TcpStream, one_way: Duration, open: Option<Arc<()>>) {
    let (sender, receiver) = mpsc::channel();
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut chunk = [0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut chunk) {
            let _ = sender.send((Instant::now() + one_way, chunk[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in receiver {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&bytes);
        }
        let _ = to.shutdown(Shutdown::Both);
        drop(open);
    });
}

/// The administrator's, with this delay each way. Each open connection holds a clone of the `Arc`.
pub fn kubeconfig(server: &Server, milliseconds: u64) -> (PathBuf, Arc<()>) {
    let one_way = Duration::from_millis(milliseconds);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let upstream = server.port();
    let port = listener.local_addr().unwrap().port();
    let path = server.dir().join("far");
    let near = fs::read_to_string(server.kubeconfig()).unwrap();
    fs::write(&path, near.replace(&format!(":{upstream}"), &format!(":{port}"))).unwrap();
    let open = Arc::new(());
    let counter = Arc::downgrade(&open);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let open = counter.upgrade();
            thread::spawn(move || {
                // TCP's handshake takes a round trip too.
                thread::sleep(one_way * 2);
                let Ok(hub) = TcpStream::connect(("127.0.0.1", upstream)) else { return };
                carry_late(client.try_clone().unwrap(), hub.try_clone().unwrap(), one_way, open);
                carry_late(hub, client, one_way, None);
            });
        }
    });
    (path, open)
}
