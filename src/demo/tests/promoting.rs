//! `promote`, `undo` and `start` on each kind of rollout.

use std::collections::BTreeSet;

use futures::executor::block_on;
use serde_json::json;

use super::{played::Played, *};
use crate::{
    actions::{
        Operator, StepUntil, Stop,
        promote::{Ending, OnFailure, Pace, Promote},
    },
    api::Key,
    observe::pods::PodSource,
    rollout::{Action, Code, Next, Phase},
};

const SCENARIO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/demo/tests/promoting.yaml");
const KINDS: [&str; 4] = ["crp/rolling", "crp/staged", "pp/media/media", "cloneset/cart/web"];
const BILLING: &str = "pp/billing/billing";
/// How long frozen loops go write by write.
const SLOW_SECONDS: u32 = 40;

fn operator(demo: &Played) -> Operator {
    Operator::new(demo.simulation.hub.clone(), "ana".to_owned(), demo.simulation.members(), 40)
}

fn finish<T: Send + 'static>(demo: &Played, work: impl Future<Output = T> + Send + 'static) -> T {
    let task = demo.simulation.runtime.spawn(work);
    let loops = demo.simulation.engine.reconciler();
    for second in (0..1000).take_while(|_| !task.is_finished()) {
        // Frozen loops send a write every other second, so that each state on their way is seen.
        if second % 2 == 1
            && let Some(write) = loops.queue(&|_| true, usize::MAX).first.first()
        {
            drop(loops.send(&write.id));
        }
        loops.status().frozen_since.inspect(|_| loops.set_frozen(second < SLOW_SECONDS));
        demo.wait(1);
    }
    assert!(task.is_finished());
    block_on(task).unwrap()
}

fn promote(demo: &Played, name: &str, on_failure: OnFailure) -> (Ending, String) {
    let pace = Pace { bake: Duration::from_secs(3), timeout: Duration::from_secs(900), on_failure, ..Pace::default() };
    let promote = Promote { rollout: demo.rollout(name), pace, checks: demo.simulation.checks(), command: None };
    let operator = operator(demo);
    let (ending, record) = finish(demo, async move { promote.run(&operator, std::future::pending()).await }).unwrap();
    (ending, record.status)
}

/// The images that its targets run, as their pods say.
fn images(demo: &Played, name: &str) -> Vec<String> {
    let hub = &demo.simulation.hub;
    let rollout = demo.rollout(name);
    let members = demo.simulation.members();
    let on = async |target| {
        let source = PodSource::find(&*hub.reader, &rollout, Some(target), hub.clock.now(), 0).await.unwrap();
        let pods = source.read(&*source.reader(&hub.reader, &*members).await.unwrap()).await.unwrap();
        pods.iter().find(|pod| pod.key.name.starts_with("web")).unwrap().containers[0].image.clone()
    };
    demo.report(name).targets().map(|target| block_on(on(&target.name))).collect()
}

/// The rollout complete on one version, then held, and then given a release with this suffix.
fn shipped(name: &str, suffix: &str) -> (Played, Vec<String>) {
    let demo = Played::open(SCENARIO, 1);
    let (ending, status) = promote(&demo, name, OnFailure::Hold);
    assert_eq!(ending, Ending::Promoted, "{name}: {status}");
    let before = images(&demo, name);
    if name != "crp/staged" {
        demo.act(Action::pause(""), name);
    }
    let rollout = demo.rollout(name);
    edits::ship(&demo.simulation.fleet.lock().hub, &rollout, suffix).unwrap();
    (demo, before)
}

#[test]
fn a_good_release_reaches_every_target_and_ends_resumed() {
    for name in KINDS {
        let (demo, before) = shipped(name, "");
        let (ending, status) = promote(&demo, name, OnFailure::Undo);
        assert_eq!(ending, Ending::Promoted, "{name}: {status}");
        let summary = demo.summary(name);
        let after = BTreeSet::from_iter(images(&demo, name));
        assert_eq!((summary.phase, summary.pause(), &summary.promotion), (Phase::Complete, None, &None), "{name}");
        assert!(after.len() == 1 && !after.contains(&before[0]), "{name}: {after:?}");
    }
}

#[test]
fn a_promotion_waits_for_a_controller_that_is_halfway_through_taking_the_release_in() {
    let only_prod = json!({"clusterSelectorTerms": [{"labelSelector": {"matchLabels": {"env": "prod"}}}]});
    let affinity = json!({"clusterAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": only_prod}});
    let new_policy = json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement",
        "metadata": {"name": "rolling"}, "spec": {"policy": {"placementType": "PickAll", "affinity": affinity}}});
    for (name, also) in KINDS.map(|name| (name, None)).into_iter().chain([("crp/rolling", Some(new_policy))]) {
        let (demo, before) = shipped(name, "");
        demo.simulation.engine.reconciler().set_frozen(true);
        also.inspect(|patch| edits::patch(&demo.simulation.fleet.lock().hub, patch).unwrap());
        let (ending, status) = promote(&demo, name, OnFailure::Hold);
        assert_eq!(ending, Ending::Promoted, "{name}: {status}");
        assert!(!images(&demo, name).contains(&before[0]), "{name}");
    }
}

#[test]
fn step_until_right_after_a_release_gives_it_to_the_canary() {
    let (demo, before) = shipped("crp/rolling", "");
    demo.simulation.engine.reconciler().set_frozen(true);
    let until = StepUntil {
        rollout: demo.rollout("crp/rolling"),
        selector: "env=prod".parse().unwrap(),
        tolerance: Default::default(),
    };
    let operator = operator(&demo);
    let (targets, stop) = finish(&demo, async move { until.run(&operator).await }).unwrap();
    assert_eq!(targets, ["a"]);
    assert_eq!(stop, Stop::Reached("at the breakpoint, still paused; not updated: b, c".to_owned()));
    assert_eq!(images(&demo, "crp/rolling").iter().filter(|image| **image != before[0]).count(), 1);
}

#[test]
fn a_release_that_fails_its_check_is_held_at_the_canary_and_others_see_why() {
    for name in KINDS {
        let (demo, _) = shipped(name, "-buggy");
        let (ending, status) = promote(&demo, name, OnFailure::Hold);
        assert!(ending == Ending::Failed && status.contains("error-rate failed"), "{name}: {status}");
        demo.wait(30);
        assert_eq!(images(&demo, name).iter().filter(|image| image.contains("buggy")).count(), 1, "{name}");
        let summary = demo.summary(name);
        assert!(summary.phase == Phase::Paused && summary.reason.contains("is above 0.01"), "{summary:?}");
        assert!(summary.causes.iter().any(|cause| cause.code == Code::Promotion));
    }
}

#[test]
fn a_release_that_crashes_is_recorded_as_failed_even_when_it_is_only_held() {
    for name in KINDS {
        let (demo, _) = shipped(name, "-crash");
        let (ending, status) = promote(&demo, name, OnFailure::Hold);
        assert_eq!(ending, Ending::Failed, "{name}: {status}");
        assert!(demo.summary(name).has_cause(&[Code::ReleaseFailed]), "{:?}", demo.summary(name));
    }
}

#[test]
fn an_undo_takes_the_canary_back_whether_it_serves_errors_or_never_starts() {
    for (name, suffix) in KINDS.into_iter().flat_map(|name| [(name, "-buggy"), (name, "-crash")]) {
        let (demo, before) = shipped(name, suffix);
        let (ending, status) = promote(&demo, name, OnFailure::Undo);
        assert_eq!(ending, Ending::Undone, "{name}{suffix}: {status}");
        demo.wait(30);
        assert_eq!(images(&demo, name), before, "{name}{suffix}: {status}");
        assert!(name == "crp/staged" || demo.summary(name).pause().is_some(), "{name}{suffix}");
    }
}

#[test]
fn a_run_is_started_only_with_a_known_strategy_and_revision_and_no_other_run_moving() {
    let demo = Played::open(SCENARIO, 1);
    let start = |name: &str, strategy: &str, revision: Option<u64>| {
        let operator = operator(&demo);
        let rollout = demo.rollout(name);
        let action = Action::Start { strategy: strategy.into(), revision: revision.map(|number| number.to_string()) };
        finish(&demo, async move {
            operator.carry_out(&rollout, action, None).await.map(drop).map_err(|problem| problem.cause)
        })
    };
    assert!(start("crp/rolling", "gated", None).unwrap_err().contains("External"));
    assert!(start("crp/staged", "nothing", None).unwrap_err().contains("no strategy nothing"));
    assert!(start("crp/staged", "gated", Some(9)).unwrap_err().contains("no revision 9"));
    assert!(start("crp/staged", "other", Some(0)).unwrap_err().contains("still moving"));
    demo.act(Action::pause(""), "crp/staged");
    assert_eq!(start("crp/staged", "gated", Some(0)), Ok(()));
    demo.wait(10);
    assert!(demo.summary("crp/staged").reason.starts_with("run staged-run-"));
}

#[test]
fn the_scenario_catches_a_bad_release_and_then_promotes_a_good_one() {
    let demo = Played::open("promotion", 1);
    let fleet = &demo.simulation.fleet;
    let running = |application: &str, clusters: &[&str]| {
        let image = |cluster: &&str| {
            let web =
                fleet.lock().server_of(&(*cluster).into()).get_now(Kind::Deployment, &Key::new(application, "web"));
            web.unwrap()["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap().to_owned()
        };
        Vec::from_iter(clusters.iter().map(image).collect::<BTreeSet<_>>())
    };
    let orders = || running("orders", &["canary-1", "eu-1", "eu-2", "us-1", "us-2"]);
    let billing = || running("billing", &["dublin", "frankfurt", "ohio"]);
    demo.wait(25);
    let binding = demo.summary("karmada/billing/web-deployment");
    assert!(
        binding.reason.starts_with("promotion by pipeline") && !matches!(binding.next, Next::Person(_)),
        "{binding:?}"
    );
    demo.wait(45);
    for (name, canary) in [("crp/orders", "canary-1"), (BILLING, "dublin")] {
        let reason = demo.summary(name).reason;
        assert!(reason.contains(&format!("1.4), as check error-rate failed on {canary}")), "{name}: {reason}");
    }
    assert_eq!([orders(), billing()], [["shop/orders:1.4"], ["shop/billing:1.4"]]);
    for (application, cluster) in
        [("orders", "canary-1"), ("orders", "us-2"), ("billing", "dublin"), ("billing", "ohio")]
    {
        let job = Key::new(application, "migrate-1-5-buggy");
        assert_eq!(fleet.lock().server_of(&cluster.into()).get_now(Kind::Job, &job), None, "{cluster}");
    }
    demo.wait(170);
    assert_eq!([orders(), billing()], [["shop/orders:1.6"], ["shop/billing:1.6"]]);
    assert_eq!(["crp/orders", BILLING].map(|name| demo.summary(name).phase), [Phase::Complete; 2]);
}
