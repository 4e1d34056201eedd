//! Commands over a link with 80 ms of delay, beside kubectl.

use std::{
    process::Command,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use crate::{
    hub::percentile,
    support::{Outcome, Rollscope, Server, server::program},
};

pub fn measure(server: &Server) {
    let (kubeconfig, open) = crate::support::far::kubeconfig(server, 40);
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
