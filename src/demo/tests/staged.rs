//! The stand-in for staged update runs.

use super::played::Played;
use crate::{
    api::{Key, Kind},
    rollout::{Action, Awaited, Next, Phase},
};

const LEDGER: &str = "crp/ledger";

#[test]
fn a_run_obeys_its_approval_its_wait_and_a_pause_and_shipping_starts_another() {
    let demo = Played::open("kubefleet", 1).quiet();
    let updated = || demo.clusters_on("ledger-1-snapshot");
    for (kind, name) in [(Kind::ClusterPlacement, "ledger"), (Kind::ClusterUpdateRun, "ledger-1")] {
        let object = demo.simulation.fleet.lock().hub.get_now(kind, &Key::global(name)).unwrap();
        assert!(!object.to_string().contains("NotSupported"));
    }
    demo.wait(30);
    assert_eq!(
        (updated(), demo.clusters_on("ledger-0-snapshot"), demo.summary(LEDGER).next),
        (1, 5, Next::Person(Awaited::Approve))
    );

    demo.act(Action::Approve, LEDGER);
    demo.act(Action::pause(""), LEDGER);
    demo.wait(30);
    assert_eq!((updated(), demo.summary(LEDGER).phase), (2, Phase::Paused));

    demo.act(Action::Resume, LEDGER);
    demo.wait(25);
    assert!(updated() == 3 && matches!(demo.summary(LEDGER).next, Next::At(_)));
    demo.wait(18);
    assert_eq!(updated(), 5);
    demo.wait(45);
    assert_eq!((updated(), demo.summary(LEDGER).phase), (6, Phase::Complete));

    for index in [2, 3] {
        assert!(demo.press('V', LEDGER).ends_with(&format!("started run ledger-{index}")));
        demo.wait(15);
        assert!(demo.summary(LEDGER).reason.starts_with(&format!("run ledger-{index} waits for an approval")));
        assert_eq!(demo.clusters_on(&format!("ledger-{index}-snapshot")), 1);
    }
}
