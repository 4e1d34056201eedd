//! What the default scenario opens on, and how the keys fix it.

use super::{played::Played, *};
use crate::rollout::{Next, Phase};

const STUCK: [&str; 3] = ["crp/payments", "karmada/media/uploads-deployment", "cloneset/shop/mailer"];

#[test]
fn any_seed_opens_on_the_same_story() {
    for seed in 1..=3 {
        let demo = Played::open("default", seed);
        assert_eq!(STUCK.map(|name| demo.summary(name).phase), [Phase::Stuck; 3]);
        assert_eq!([demo.clusters_on("payments-0-snapshot"), demo.clusters_on("payments-1-snapshot")], [4, 2]);
        for name in ["audit", "catalog", "checkout", "ledger", "reports", "search", "till"] {
            assert_ne!(demo.summary(&format!("crp/{name}")).phase, Phase::Stuck, "{name}");
        }
        let checkout = demo.summary("crp/checkout");
        assert!(matches!(checkout.next, Next::At(_)), "{checkout:?}");
        assert_eq!(checkout.counts.map(|counts| (counts.done, counts.total)), Some((1, 6)));
        assert_eq!(demo.summary("crp/catalog").counts.unwrap().drifted, Some(1));
        assert_eq!(demo.summary("karmada/media/player-deployment").phase, Phase::Paused);
        assert!(demo.summary("crp/ledger").reason.contains("approval after stage canary"));
    }
}

#[test]
fn the_keys_mend_bad_images_and_clusters_in_every_system() {
    let demo = Played::open("default", 1).quiet();
    assert!(demo.press('B', "crp/till").starts_with("Healed store-lima"));
    for (name, cluster) in [("crp/payments", "ap-south-1"), ("karmada/media/uploads-deployment", "dublin")] {
        assert!(demo.press('B', name).starts_with(&format!("Broke {cluster}")));
        demo.wait(5);
        assert!(demo.press('B', name).starts_with(&format!("Healed {cluster}")));
    }
    STUCK.iter().for_each(|name| assert!(demo.press('V', name).starts_with("Shipped")));
    demo.wait(120);
    for name in STUCK.into_iter().chain(["crp/till"]) {
        let summary = demo.summary(name);
        assert!(summary.phase == Phase::Complete && summary.causes.is_empty(), "{summary:?}");
    }
}

#[test]
fn the_older_key_for_drift_is_still_read() {
    Scenario::parse("mine.yaml", "description: mine\nevents: [{at: 0, do: {meddle: crp/a}}]").unwrap();
}
