//! Commands over a link with 80 ms of delay, beside kubectl.

use std::{
    fs,
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::Command,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use crate::{
    hub::percentile,
    support::{Outcome, Rollscope, Server, server::program},
};

const ONE_WAY: Duration = Duration::from_millis(40);

/// `open` is held for as long as the connection is.
fn carry_late(mut from: TcpStream, mut to: TcpStream, open: Option<Arc<()>>) {
    let (sender, receiver) = mpsc::channel();
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut chunk = [0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut chunk) {
            let _ = sender.send((Instant::now() + ONE_WAY, chunk[..length].to_vec()));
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

pub fn measure(server: &Server) {
    let (listener, upstream, open) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port(), Arc::new(()));
    let (kubeconfig, port) = (server.dir().join("far"), listener.local_addr().unwrap().port());
    let near = fs::read_to_string(server.kubeconfig()).unwrap();
    fs::write(&kubeconfig, near.replace(&format!(":{upstream}"), &format!(":{port}"))).unwrap();
    let counter = Arc::downgrade(&open);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let open = counter.upgrade();
            thread::spawn(move || {
                // TCP's handshake takes a round trip too.
                thread::sleep(ONE_WAY * 2);
                let hub = TcpStream::connect(("127.0.0.1", upstream)).unwrap();
                carry_late(client.try_clone().unwrap(), hub.try_clone().unwrap(), open);
                carry_late(hub, client, None);
            });
        }
    });

    let rollscope = Rollscope::using(&kubeconfig).with("HOME", server.dir().display());
    let median = |run: &dyn Fn() -> Outcome| {
        let time = |_| {
            let began = Instant::now();
            run().ok();
            began.elapsed()
        };
        percentile((0..7).map(time).collect(), 50)
    };
    let kubectl =
        || Command::new(program("kubectl")).args(["get", "crp", "app-0005"]).envs(rollscope.env.clone()).output();
    println!("over 80 ms, kubectl get crp app-0005: {:.2?}", median(&|| kubectl().unwrap().into()));
    rollscope.run("pause crp/app-0005").ok();
    for arguments in ["why crp/app-0005", "step crp/app-0005"] {
        println!("over 80 ms, {arguments}: {:.2?}", median(&|| rollscope.run(arguments)));
    }

    let recorder = rollscope.spawn(&format!("record {}", server.dir().join("hub.rec").display()));
    recorder.wait_for("Recording");
    thread::sleep(Duration::from_secs(3));
    println!("connections held by record: {}", Arc::strong_count(&open) - 1);
}
