//! Stepping the real loops on the demo's fleet.

use super::{played::Played, *};
use crate::{
    api::secrets::MASK,
    observe::reconciler::{PendingWrite, WritePreview},
    rollout::{Action, Phase, Report},
};

/// Sends the rollout's bookkeeping, and returns the move at which that stops.
fn run_to_move(demo: &Played, name: &str) -> PendingWrite {
    let reconciler = demo.simulation.engine.reconciler();
    let rollout = demo.rollout(name);
    demo.wait(1);
    reconciler.send_bookkeeping(Some(vec![rollout.clone()])).unwrap();
    demo.wait(4);
    let mut firsts = reconciler.queue(&|_| true, usize::MAX).first;
    firsts.retain(|write| write.id.position == 0 && write.rollout.as_ref() == Some(&rollout));
    assert!(!firsts.is_empty() && firsts.iter().all(|write| write.changes_what_runs), "{name}: {firsts:?}");
    firsts.remove(0)
}

fn preview(demo: &Played, write: &PendingWrite) -> WritePreview {
    let reconciler = demo.simulation.engine.reconciler();
    assert!(reconciler.preview(&write.id).is_some());
    demo.simulation.advance(TICK);
    let preview = reconciler.preview(&write.id).unwrap();
    let (before, after) = preview.reports.as_ref().unwrap();
    assert!(before.summary.phase != Phase::Unknown && after.summary.phase != Phase::Unknown, "{after:?}");
    preview
}

#[test]
fn bookkeeping_runs_up_to_a_move_whose_preview_shows_the_change() {
    let demo = Played::open("default", 1).quiet();
    let reconciler = demo.simulation.engine.reconciler();
    reconciler.set_frozen(true);
    let frozen_at = demo.simulation.hub.clock.now();
    demo.press('V', "crp/payments");
    let binding = run_to_move(&demo, "crp/payments");
    let mut sent = reconciler.journal().into_iter().filter(|write| write.at > frozen_at);
    assert!(sent.all(|write| write.rollout == binding.rollout));
    assert_eq!(binding.id.reason, "update ap-south-1 to snapshot 2");
    let shown = preview(&demo, &binding);
    let before = shown.before.unwrap();
    let after = shown.after.unwrap();
    let reports = shown.reports.unwrap();
    let updated = |report: &Report| report.summary.counts.unwrap().updated;
    assert_eq!([updated(&reports.0), updated(&reports.1)], [0, 1]);
    assert_eq!(after["metadata"]["generation"], before["metadata"]["generation"].as_i64().unwrap() + 1);
    assert_eq!(shown.only_at_version.as_deref(), before["metadata"]["resourceVersion"].as_str());
    assert!(before["metadata"].get("managedFields").is_none());

    reconciler.send(&binding.id).unwrap();
    demo.wait(1);
    assert_eq!(reconciler.journal()[0].changed, "resourceSnapshotName payments-1-snapshot → payments-2-snapshot");
    let work = reconciler
        .queue(&|_| true, usize::MAX)
        .first
        .into_iter()
        .find(|write| write.object.0 == Kind::Work && write.rollout == binding.rollout);
    let shown = preview(&demo, &work.unwrap());
    let [before, after] = [shown.before, shown.after].map(|body| body.unwrap().to_string());
    assert!(before.contains("payments:2.5-typo") && after.contains("payments:2.6") && after.contains(MASK));

    demo.press('V', "cloneset/shop/ranker");
    let pod = run_to_move(&demo, "cloneset/shop/ranker");
    let shown = format!("{:?}", preview(&demo, &pod));
    assert!(
        pod.object.0 == Kind::Pod && shown.contains("MODEL") && !shown.contains("summer") && !shown.contains("spring")
    );

    reconciler.send(&pod.id).unwrap();
    let image = run_to_move(&demo, "cloneset/shop/ranker");
    assert_eq!(image.object, pod.object);
    assert!(preview(&demo, &image).raw.unwrap().to_string().contains("shop/ranker:7.4"));

    demo.act(Action::Resume, "karmada/media/captions-deployment");
    let share = run_to_move(&demo, "karmada/media/captions-deployment");
    let shown = preview(&demo, &share);
    assert_ne!(shown.before.unwrap()["spec"]["clusters"], shown.after.unwrap()["spec"]["clusters"]);
}

#[test]
fn a_breakpoint_freezes_every_loop_before_each_move() {
    let demo = Played::open("kubefleet", 1).quiet();
    let reconciler = demo.simulation.engine.reconciler();
    let catalog = demo.rollout("crp/catalog");
    assert!(reconciler.toggle_breakpoint(&catalog));
    demo.press('V', "crp/catalog");
    demo.wait(5);
    assert_eq!(demo.clusters_on("catalog-1-snapshot"), 0);
    assert!(reconciler.journal().iter().any(|write| write.changed == "RolloutStarted True → False"));
    for kind in [Kind::ClusterBinding, Kind::Work, Kind::ClusterBinding] {
        let status = reconciler.status();
        let next = reconciler.queue(&|_| true, usize::MAX).first.remove(0);
        assert_eq!((status.stopped_at.as_ref(), next.rollout.as_ref()), (Some(&catalog), Some(&catalog)));
        assert!(status.loops.iter().all(|one| one.words == "frozen"));
        assert!(next.changes_what_runs && next.object.0 == kind, "{next:?}");
        reconciler.set_frozen(false);
        demo.wait(20);
        assert!(reconciler.journal().iter().any(|write| write.reason == next.id.reason && write.object == next.object));
    }
    assert!(!reconciler.toggle_breakpoint(&catalog));
    reconciler.set_frozen(false);
    demo.wait(60);
    assert_eq!((demo.clusters_on("catalog-1-snapshot"), reconciler.status().frozen_since), (3, None));
}
