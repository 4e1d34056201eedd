//! Phases, causes, forecasts and pages.

use super::*;
use crate::{
    api::{Failure, IntOrPercent, Write, kruise::annotation, time},
    page::{Page, Row},
    rollout::{Code, Forecast, Next, Part, WhatIf},
    state::Table,
    testing::kruise::{image, state_of},
};

fn updating(replicas: i64, spec: Value, change: Value) -> World {
    let mut world = World::running(replicas, spec);
    world.edit(change);
    world.finish();
    world
}

fn forecast(world: &World, what_if: WhatIf) -> Forecast {
    Kruise.forecast(moment(world), &web(world), what_if).unwrap()
}

fn opened(world: &World, part: Part) -> Vec<&Table> {
    Kruise.needs(moment(world), &web(world), &part).iter().map(|query| world.state.table(query.kind)).collect()
}

fn text_of(Page { head, rows, .. }: Page) -> String {
    let rows = rows.into_iter().flat_map(|row| match row {
        Row::Heading(line) | Row::Text(line) => vec![line],
        Row::Cells(cells, _) => cells,
        Row::Columns(_) | Row::Blank => Vec::new(),
    });
    head.into_iter().chain(rows).map(|line| line.text() + "\n").collect()
}

#[test]
fn an_update_goes_through_each_phase() {
    let mut world = World::running(
        2,
        merged(in_place(json!({"inPlaceUpdateStrategy": {"gracePeriodSeconds": 10}})), json!({"minReadySeconds": 20})),
    );
    let seen = |world: &World| (report(world).summary.phase, report(world).summary.reason);
    assert_eq!(diagnosis(&world), (Phase::Complete, vec![]));
    world.edit(image("web:2"));
    assert_eq!(seen(&world), (Phase::Progressing, "about to update 2 pods in place".into()));
    assert!(report(&world).summary.unobserved.is_some());
    world.settle();
    assert_eq!(seen(&world), (Phase::Waiting, "2 pods in a 10s grace period".into()));
    assert_eq!(report(&world).summary.next, Next::At(time::after(world.now(), 10)));
    world.wait(10);
    world.settle();
    assert_eq!(seen(&world), (Phase::Progressing, "2 pods updating in place".into()));
    world.finish();
    assert_eq!(seen(&world), (Phase::Waiting, "2 pods in a 20s minReadySeconds timer".into()));
    world.wait(21);
    assert_eq!(diagnosis(&world), (Phase::Complete, vec![]));
}

#[test]
fn a_move_that_no_controller_makes_is_stuck_after_a_while() {
    let mut world = World::running(4, json!({}));
    world.edit(image("web:2"));
    assert_eq!(report(&world).summary.review_at, Some(time::after(world.now(), 300)));
    world.wait(300);
    assert_eq!(diagnosis(&world), (Phase::Stuck, vec![Code::ControllerIdle]));
    assert_eq!(forecast(&world, WhatIf::default()).eta, None);
}

#[test]
fn a_bad_image_is_stuck_at_once_and_says_how_to_go_back() {
    let world = updating(5, in_place(json!({})), image("web:bad"));
    assert_eq!(diagnosis(&world), (Phase::Stuck, vec![Code::ImagePull, Code::BadRelease, Code::BudgetExhausted]));
    let summary = report(&world).summary;
    assert_eq!(summary.reason, "image web:bad cannot be pulled for 2 pods");
    assert!(
        summary.causes[1]
            .next
            .to_string()
            .contains(r#""path":"/spec/template/spec/containers/0/image","value":"web:1""#)
    );
    assert_eq!(
        forecast(&world, WhatIf::default()),
        Forecast { basis: "it cannot finish as things are".into(), ..Forecast::default() }
    );
}

#[test]
fn a_fix_that_is_restarting_in_place_is_not_blamed_for_the_error_of_the_image_before() {
    for broken in ["web:crash", "web:bad"] {
        let mut world = updating(1, in_place(json!({})), image(broken));
        assert_eq!(diagnosis(&world).0, Phase::Stuck);
        world.edit(image("web:2"));
        world.settle();
        let summary = report(&world).summary;
        assert!(summary.phase == Phase::Progressing && summary.reason.ends_with("updating in place"), "{summary:?}");
    }
}

#[test]
fn each_trouble_of_a_pod_has_its_cause() {
    let waiting = |reason| json!({"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": reason}}}]});
    let cases = [
        (waiting("CrashLoopBackOff"), 0, Code::CrashLoop),
        (waiting("CreateContainerConfigError"), 0, Code::ContainerConfig),
        (
            json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}),
            0,
            Code::Unschedulable,
        ),
        (waiting("CreateContainerError"), 0, Code::ContainerConfig),
        (waiting("RunContainerError"), 0, Code::CrashLoop),
        (waiting("PostStartHookError"), 0, Code::CrashLoop),
        (waiting("ImageInspectError"), 0, Code::ImagePull),
        (
            json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]}),
            0,
            Code::SchedulingGated,
        ),
        (waiting("ContainerCreating"), 300, Code::PodNotReady),
    ];
    for (status, after, code) in cases {
        let mut world = World::running(1, json!({}));
        let pod = world.pods().remove(0);
        world.apply(&[Write::patch_status(
            Kind::Pod,
            &pod.meta,
            merged(
                json!({"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": world.now()}]}),
                status,
            ),
            "",
        )]);
        world.settle();
        world.wait(after);
        assert_eq!(diagnosis(&world), (Phase::Stuck, vec![code]));
    }
}

#[test]
fn each_setting_that_holds_a_set_has_its_cause() {
    let env = json!({"template": {"spec": {"containers": [{"name": "main", "image": "web:1"}]}}});
    let cases = [
        (rolling(json!({"partition": 2})), image("web:2"), Phase::Paused, Code::AtPartition),
        (rolling(json!({"paused": true})), image("web:2"), Phase::Paused, Code::Paused),
        (rolling(json!({"maxUnavailable": 0})), image("web:2"), Phase::Stuck, Code::BudgetZero),
        (json!({"updateStrategy": {"type": "OnDelete"}}), image("web:2"), Phase::Stuck, Code::OnDelete),
        (rolling(json!({"podUpdatePolicy": "InPlaceOnly"})), env, Phase::Stuck, Code::InPlaceImpossible),
    ];
    for (spec, change, phase, code) in cases {
        assert_eq!(diagnosis(&updating(3, spec, change)), (phase, vec![code]));
    }
}

#[test]
fn an_update_in_place_that_never_ends_is_told_from_one_that_cannot_be_read() {
    let mut world = World::running(1, in_place(json!({})));
    world.edit(image("web:2"));
    world.settle();
    world.wait(300);
    assert_eq!(diagnosis(&world), (Phase::Stuck, vec![Code::InPlaceIncomplete, Code::BadRelease]));
    world.patch(Kind::Pod, &world.list(Kind::Pod)[0], json!({"metadata": {"annotations": {annotation::GRACE: "{"}}}));
    assert_eq!(diagnosis(&world), (Phase::Stuck, vec![Code::InPlaceDamaged]));
}

#[test]
fn a_pod_that_hangs_in_a_hook_is_named_with_its_state_and_the_hook() {
    let hook = json!({"lifecycle": {"inPlaceUpdate": {"labelsHandler": {"lb": "on"}}}, "template": {"metadata": {"labels": {"lb": "on"}}}});
    let mut world = updating(1, merged(in_place(json!({})), hook), image("web:2"));
    let pod = world.list(Kind::Pod).remove(0);
    let began = world.now();
    assert_eq!(diagnosis(&world), (Phase::Progressing, vec![Code::HookWaiting]));
    world.wait(300);
    let summary = report(&world).summary;
    assert_eq!((summary.phase, summary.since), (Phase::Stuck, Some(began)));
    assert_eq!(summary.reason, format!("{pod} in PreparingUpdate, waiting on the inPlaceUpdate hook"));
    assert!(summary.causes[0].next.to_string().contains("remove label lb=on"));
    world.edit(rolling(json!({"partition": 1})));
    world.patch(Kind::Pod, &pod, json!({"metadata": {"labels": {"lb": null}}}));
    world.finish();
    assert_eq!(diagnosis(&world), (Phase::Paused, vec![Code::PodStranded, Code::AtPartition]));
}

#[test]
fn pods_that_cannot_be_read_make_the_set_unknown() {
    let mut world = World::running(2, json!({}));
    world.state = state_of(&[world.get(Kind::CloneSet, "web")]);
    for failure in [Failure::NotServed, Failure::Forbidden("no".into())] {
        world.state.apply(Kind::Pod, Change::Interrupted(failure), world.now());
    }
    assert_eq!(diagnosis(&world), (Phase::Unknown, vec![Code::Forbidden]));
    assert_eq!(Kruise.plan(moment(&world), &web(&world), WhatIf::default()).fields["update"], Value::Null);
}

#[test]
fn the_forecast_goes_at_the_pace_of_the_first_wave() {
    let surging = rolling(json!({"maxUnavailable": 1, "maxSurge": 1}));
    for (replicas, spec) in [(10, in_place(json!({}))), (10, surging), (700, in_place(json!({})))] {
        let mut world = World::running(replicas, spec);
        world.edit(image("web:2"));
        world.settle();
        assert_eq!(forecast(&world, WhatIf::default()).eta, None);
        world.wait(30);
        for pod in world.names(|pod| !pod.is_ready()) {
            world.tend(&pod);
            world.settle();
            world.tend(&pod);
        }
        world.settle();
        let left = |what_if| forecast(&world, what_if).eta.map(|eta| (eta - world.now()).num_seconds());
        assert_eq!(left(WhatIf::default()), Some((replicas - 2) / 2 * 30));
        let waves = forecast(&world, WhatIf::default()).waves;
        assert_eq!(waves.iter().map(|wave| wave.targets.len()).sum::<usize>(), world.running_image("web:1"));
        assert_eq!(
            left(WhatIf {
                max_unavailable: Some(IntOrPercent::Percent(100)),
                wait_seconds: Some(0),
                ..WhatIf::default()
            }),
            Some(30)
        );
    }
}

#[test]
fn nothing_shown_of_a_set_holds_an_env_value() {
    let mut world = World::running(2, in_place(json!({})));
    world.edit(json!({"replicas": 3, "template": {"spec": {"containers": [{"name": "main", "image": "web:2", "env": [{"name": "PASSWORD", "value": "hunter3"}]}]}}}));
    let plan = Kruise.plan(moment(&world), &web(&world), WhatIf::default());
    assert_eq!(plan.fields["update"]["waiting"].as_array().unwrap().len(), 2);
    let changes = text_of(Kruise.changes(moment(&world), &web(&world), None, &opened(&world, Part::Changes(None))));
    assert!(
        changes.contains("by recreating, as spec.containers[0].env changes")
            && changes.contains("(masked, changed)")
            && changes.contains("image: web:2"),
        "{changes}"
    );
    world.settle();
    let versions = Kruise.versions(moment(&world), &web(&world), &opened(&world, Part::Versions));
    assert!(!format!("{versions:?}").contains("hunter"));
    let name = world.list(Kind::Pod).remove(0);
    let target = Kruise.target(moment(&world), &web(&world), &name).unwrap();
    let work = Kruise.work(moment(&world), &web(&world), &name, &opened(&world, Part::Work(name.clone())));
    assert_eq!(work.manifests.len(), 1);
    let pod = format!("{target:?} {work:?}");
    assert!(!format!("{} {changes} {pod} {:?}", json!(plan.writes), report(&world)).contains("hunter"));
}

#[test]
fn a_failure_that_kruise_never_clears_is_no_planned_write_and_a_lost_race_no_cause() {
    let conflict =
        "Operation cannot be fulfilled on pods \"web-9hjln\": the object has been modified; please apply your changes";
    for (message, is_cause) in [(conflict, false), ("admission webhook denied the request", true)] {
        let mut world = World::running(2, in_place(json!({})));
        let conditions =
            ["FailedScale", "FailedUpdate"].map(|name| json!({"type": name, "status": "True", "message": message}));
        let meta = world.family().set.meta.clone();
        world.apply(&[Write::patch_status(Kind::CloneSet, &meta, json!({"conditions": conditions}), "")]);
        hand_to_kruise(&mut world);
        assert_eq!(Kruise.plan(moment(&world), &web(&world), WhatIf::default()).writes, []);
        world.edit(image("web:2"));
        assert_eq!(diagnosis(&world).1.contains(&Code::UpdateFailed), is_cause);
    }
}

#[test]
fn the_sets_own_conditions_count_while_their_symptom_lasts() {
    let reporting = |mut world: World, name: &str, status: &str| {
        let meta = world.family().set.meta.clone();
        let condition =
            json!({"type": name, "status": status, "message": "exceeded quota", "lastTransitionTime": world.now()});
        world.apply(&[Write::patch_status(Kind::CloneSet, &meta, json!({"conditions": [condition]}), "")]);
        diagnosis(&world).1
    };
    let mut scaling = World::running(2, json!({}));
    scaling.edit(json!({"replicas": 3}));
    assert_eq!(reporting(scaling, "FailedScale", "True"), [Code::ScaleFailed]);
    assert_eq!(reporting(World::running(2, json!({})), "FailedScale", "True"), []);
    let failing = updating(5, in_place(json!({})), image("web:bad"));
    assert!(reporting(failing, "Progressing", "False").contains(&Code::DeadlineExceeded));
    assert_eq!(reporting(World::running(2, json!({})), "Progressing", "False"), []);
}

#[test]
fn a_set_that_karmada_manages_says_so_while_it_updates() {
    let mut world = World::running(2, json!({}));
    world.patch(Kind::CloneSet, "web", json!({"metadata": {"labels": {"karmada.io/managed": "true"}}}));
    assert_eq!(diagnosis(&world).1, []);
    world.edit(image("web:2"));
    assert_eq!(diagnosis(&world).1, [Code::KarmadaManaged]);
}
