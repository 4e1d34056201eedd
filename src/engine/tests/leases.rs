//! The Lease rules, in virtual time.

use super::*;
use crate::{
    api::Problem,
    engine::{Engine, LeaseConfig, Loop, Options},
    observe::reconciler::LoopHealth::{self, Running, Standby, Unhealthy},
};

const ALL: [LeaseConfig; 3] = [LeaseConfig::KUBEFLEET, LeaseConfig::CLONESET, LeaseConfig::DESCHEDULER];
const TAKE_OVER: Options = Options { take_over: true, attended: false };

async fn run(cluster: &Cluster, config: LeaseConfig, options: Options) -> Result<Engine, Problem> {
    let engine = Engine::start(cluster, &[Loop::new("copier", Copier).under(config)], options).await;
    pass(4).await;
    engine
}

fn renew_stock(gate: &Gate, config: LeaseConfig, holder: &str, seconds_ago: i64) {
    let renewed = time::stamp(time::after(gate.clock.now(), -seconds_ago));
    upsert(
        &gate.server,
        Kind::Lease,
        config.stock(),
        json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed}}),
    );
}

fn status(engine: &Engine) -> LoopHealth {
    engine.reconciler().status().loops[0].health
}

async fn is_reconciled(gate: &Gate, name: &str) -> bool {
    want(&gate.server, name, 1);
    pass(1).await;
    copies(&gate.server, name).len() == 1
}

#[tokio::test(start_paused = true)]
async fn a_stock_lease_refuses_a_start_until_it_has_lapsed_and_is_taken_over() {
    for config in ALL {
        let (gate, cluster) = Gate::open();
        renew_stock(&gate, config, "stock-0", 1);
        assert!(run(&cluster, config, TAKE_OVER).await.err().unwrap().cause.contains("is running: stock-0 holds"));
        // A stock controller that stops cleanly leaves its Lease with no holder.
        for (holder, age) in [("", 0), ("stock-0", 16)] {
            renew_stock(&gate, config, holder, age);
            assert!(
                run(&cluster, config, Options::default()).await.err().unwrap().next.to_string().contains("--take-over")
            );
        }
        assert_eq!(gate.attempts("").len(), 0);
        let stock = gate.server.get_now(Kind::Lease, &config.stock());
        let engine = run(&cluster, config, Options { attended: true, ..TAKE_OVER }).await.unwrap();
        assert!(!is_reconciled(&gate, "a").await, "with a screen it starts frozen");
        engine.reconciler().set_frozen(false);
        assert!(is_reconciled(&gate, "a").await);
        assert_eq!(gate.server.get_now(Kind::Lease, &config.stock()) == stock, !config.is_shared());
    }
}

#[tokio::test(start_paused = true)]
async fn a_stock_controller_that_comes_alive_halts_the_loop_for_good() {
    for config in ALL {
        let (gate, cluster) = Gate::open();
        let engine = run(&cluster, config, Options::default()).await.unwrap();
        assert!(engine.reconciler().status().loops[0].notes[0].contains("does not prove that it is stopped"));
        assert!(is_reconciled(&gate, "a").await);
        renew_stock(&gate, config, "stock-0", 0);
        assert!(engine.halted().await.cause.contains("has come alive"));
        pass(60).await;
        assert!(!is_reconciled(&gate, "b").await);
        engine.reconciler().set_frozen(true);
        pass(1).await;
        assert!(engine.reconciler().queue(&|_| true, usize::MAX).first.is_empty());
        assert!(engine.reconciler().send_bookkeeping(None).unwrap_err().contains("Lease"));
        engine.stop().await;
        assert!(copies(&gate.server, "b").is_empty());
        assert_eq!(gate.server.get_now(Kind::Lease, &config.stock()).unwrap()["spec"]["holderIdentity"], "stock-0");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stock_controller_with_a_slow_clock_is_not_taken_over() {
    let (gate, cluster) = Gate::open();
    renew_stock(&gate, LeaseConfig::DESCHEDULER, "stock-0", 600);
    let engine = Engine::start(&cluster, &[Loop::new("copier", Copier).under(LeaseConfig::DESCHEDULER)], TAKE_OVER)
        .await
        .unwrap();
    pass(2).await;
    renew_stock(&gate, LeaseConfig::DESCHEDULER, "stock-0", 600);
    engine.halted().await;
    assert_eq!(gate.attempts("").len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_standby_waits_out_a_dead_leader_but_not_one_that_has_released() {
    for config in ALL {
        let (gate, cluster) = Gate::open();
        let first = run(&cluster, config, Options::default()).await.unwrap();
        let second = run(&cluster, config, Options::default()).await.unwrap();
        pass(60).await;
        assert_eq!([status(&first), status(&second)], [Running, Standby]);
        drop(first);
        pass(11).await;
        assert!(!is_reconciled(&gate, "a").await);
        pass(8).await;
        assert!(is_reconciled(&gate, "a").await);
        let third = run(&cluster, config, Options::default()).await.unwrap();
        second.stop().await;
        pass(2).await;
        assert!(is_reconciled(&gate, "b").await);
        third.stop().await;
        assert_eq!(status(&run(&cluster, config, Options::default()).await.unwrap()), Running);
    }
}

#[tokio::test(start_paused = true)]
async fn writes_stop_before_a_lease_that_cannot_be_renewed_could_be_taken() {
    let (gate, cluster) = Gate::open();
    let engine = run(&cluster, LeaseConfig::KUBEFLEET, Options::default()).await.unwrap();
    gate.refuse(Some(("rollscope-kubefleet", Failure::Unreachable("timed out".into()))));
    assert!(is_reconciled(&gate, "a").await, "one missed renewal is no reason to stop");
    pass(10).await;
    assert!(!is_reconciled(&gate, "b").await);
    assert_eq!(status(&engine), Unhealthy);
    gate.refuse(None);
    pass(2).await;
    assert!(is_reconciled(&gate, "b").await);

    // A suspended process finds the clock moved on before its next renewal is due.
    gate.refuse(Some(("rollscope-kubefleet", Failure::Unreachable("timed out".into()))));
    cluster.clock.set(time::after(cluster.clock.now(), 300), 1.0);
    assert!(!is_reconciled(&gate, "c").await);
}

#[tokio::test(start_paused = true)]
async fn a_standby_whose_watch_has_gone_silent_does_not_repeat_the_leaders_work() {
    let (gate, cluster) = Gate::open();
    let (wire, remote) = gate.wire();
    want(&gate.server, "a", 0);
    let leader = run(&cluster, LeaseConfig::KUBEFLEET, Options::default()).await.unwrap();
    let standby = run(&remote, LeaseConfig::KUBEFLEET, Options::default()).await.unwrap();
    wire.silence(COPY);
    assert!(is_reconciled(&gate, "a").await);
    leader.stop().await;
    pass(4).await;
    assert_eq!((status(&standby), copies(&gate.server, "a").len()), (Running, 1));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_held_up_past_the_lease_is_never_sent() {
    let (gate, cluster) = Gate::open();
    let (wire, remote) = gate.wire();
    let leader = run(&remote, LeaseConfig::KUBEFLEET, Options::default()).await.unwrap();
    let _standby = run(&cluster, LeaseConfig::KUBEFLEET, Options::default()).await.unwrap();
    wire.set_blocked(true);
    assert!(!is_reconciled(&gate, "a").await);
    pass(20).await;
    assert_eq!(copies(&gate.server, "a").len(), 1);
    let mut changes = gate.server.watch_now(Query::all(COPY));
    changes.pop();
    wire.set_blocked(false);
    pass(4).await;
    assert_eq!((status(&leader), changes.drain().len()), (Standby, 0));
}

#[tokio::test(start_paused = true)]
async fn a_step_is_refused_once_the_lease_is_overdue() {
    let (gate, cluster) = Gate::open();
    let engine = run(&cluster, LeaseConfig::KUBEFLEET, Options::default()).await.unwrap();
    let reconciler = engine.reconciler();
    reconciler.set_frozen(true);
    assert!(!is_reconciled(&gate, "a").await);
    let shown = reconciler.queue(&|_| true, usize::MAX).first.remove(0);
    cluster.clock.set(time::after(cluster.clock.now(), 300), 1.0);
    assert!(reconciler.send(&shown.id).unwrap_err().contains("does not hold its Lease"));
}
