//! What is shipped and undone, and what must then be true on the members.

use rollscope::demo::{Application, Part};

use super::{
    member::BROKEN,
    pipeline::{Pipeline, job_of},
};
use crate::stock::rig::PLACEMENTS;

/// Each member must have created the Jobs of these releases, once each, and no other. Only the canary gets a bad one.
#[track_caller]
fn assert_only_sent(pipeline: &Pipeline, releases: &[&Application]) {
    let Pipeline { fleet, name, .. } = pipeline;
    let mut jobs: Vec<_> = releases.iter().map(|release| job_of(release)).collect();
    jobs.dedup();
    assert_eq!(fleet.canary().jobs_created(name), jobs, "the Jobs created on the canary");
    jobs.retain(|job| !job.contains(BROKEN));
    for member in fleet.production() {
        assert_eq!(member.jobs_created(name), jobs, "the Jobs created on {}", member.name);
        assert!(!member.ever_had_a_bad_release(name), "{} was sent the bad release", member.name);
    }
}

/// The members are read at once, since `promoted` must be true when it is said.
#[track_caller]
fn promote_everywhere(pipeline: &Pipeline, release: &Application) {
    pipeline.promote(release).ok();
    for member in &pipeline.fleet.members {
        assert_eq!(member.departure_from(release), None);
        assert_eq!(member.jobs(&pipeline.name), [job_of(release)], "on {}", member.name);
    }
}

pub fn good_bad_fix_and_undo(pipeline: Pipeline, part: Part) {
    let Pipeline { fleet, name, first, .. } = &pipeline;
    let [good, bad, fix, next] =
        ["1.5", &format!("1.6-{BROKEN}"), "1.7", "1.8"].map(|version| first.clone().with(part, version));
    let objects = || fleet.members.each_ref().map(|member| member.objects(name));

    promote_everywhere(&pipeline, &good);
    let when_good = objects();

    let failed = pipeline.promote(&bad);
    assert!(failed.code == 3 && failed.stdout.to_lowercase().contains("undone to"), "{failed:#?}");
    for member in &fleet.members {
        assert_eq!(member.departure_from(&good), None);
        assert!(member.jobs(name).iter().all(|job| *job == job_of(&good)), "{} keeps the bad Job", member.name);
    }
    assert_eq!(objects(), when_good);
    assert!(fleet.canary().ever_had_a_bad_release(name), "the canary was never tried");
    assert_only_sent(&pipeline, &[first, &good, &bad]);

    // Its command fails if the undo has kept any field.
    promote_everywhere(&pipeline, &fix);

    // The release before the fix has failed, so this must pass over it.
    pipeline.run("undo", "").ok();
    pipeline.until_everywhere(&good);
    pipeline.until_each("the fix's Job to go", |member| member.jobs(name).iter().all(|job| *job == job_of(&good)));
    pipeline.run("wait", "--accept-unknown-health --timeout 3m").ok();
    assert_eq!(objects(), when_good);
    assert_only_sent(&pipeline, &[first, &good, &bad, &fix]);
    // With the rollout resumed, the placement too can be applied.
    pipeline.apply(&next);
}

pub fn prune_after_wider_selectors(pipeline: Pipeline) {
    let Pipeline { fleet, name, first, .. } = &pipeline;
    let placement = format!("{PLACEMENTS}/clusterresourceplacements/{name}");
    let spec = fleet.hub.get(&placement)["spec"].take();
    let neighbours: Vec<_> = first.neighbours().iter().map(|object| fleet.hub.create(object)).collect();
    let flags = format!("/api/v1/namespaces/{name}/configmaps/flags");
    let shared = format!("/api/v1/namespaces/{name}-shared/configmaps/shared");

    let wider = first.clone().with(Part::Selectors, "1.5").with(Part::Addition, "1.5").with(Part::Image, "1.5");
    pipeline.apply(&wider);
    pipeline.roll_out(&wider);
    pipeline.until_each("the wider release", |member| member.has(&flags) && member.has(&shared));

    pipeline.run("undo", "--prune --force").ok();
    pipeline.until_everywhere(first);
    pipeline.until_each("what the release added to go", |member| !member.has(&flags) && !member.has(&shared));
    for neighbour in neighbours {
        assert_eq!(fleet.hub.get(&fleet.hub.path_of(&neighbour)), neighbour);
    }
    assert_eq!((fleet.hub.call("GET", &flags, None).0, &fleet.hub.get(&placement)["spec"]), (404, &spec));
    assert_only_sent(&pipeline, &[first]);
    // This fails if the undo has kept the selectors as its own.
    pipeline.apply(&wider);
}

/// The pause finds the wider selectors while the latest snapshot is still the earlier release's.
pub fn prune_after_a_late_pause(pipeline: Pipeline) {
    let Pipeline { fleet, name, first, .. } = &pipeline;
    let neighbours: Vec<_> = first.neighbours().iter().map(|object| fleet.hub.create(object)).collect();
    let selectors =
        || fleet.hub.get(&format!("{PLACEMENTS}/clusterresourceplacements/{name}"))["spec"]["resourceSelectors"].take();
    let narrow = selectors();

    pipeline.apply(&first.clone().with(Part::Selectors, "1.5"));
    pipeline.run("pause", "").ok();
    let snapshot = format!("{PLACEMENTS}/clusterresourcesnapshots/{name}-1-snapshot");
    pipeline.until("the next snapshot", || (fleet.hub.call("GET", &snapshot, None).0 != 200).then(String::new));

    pipeline.run("undo", "--prune --force").ok();
    assert_eq!(selectors(), narrow);
    for neighbour in neighbours {
        assert_eq!(fleet.hub.get(&fleet.hub.path_of(&neighbour)), neighbour);
    }
}

/// The hub gives the first run after an edit the old snapshot.
pub fn start_after_an_edit(pipeline: Pipeline) {
    let edited = pipeline.first.clone().with(Part::Image, "1.5").with(Part::Job, "1.5");
    pipeline.apply(&edited);
    pipeline.roll_out(&edited);
    assert_only_sent(&pipeline, &[&pipeline.first, &edited]);
}
