//! Pause, step and resume, with the controller running.

use super::*;
use crate::{
    api::{Operation, Problem, pause},
    rollout::{Action, Code, Proposal, Request, StepSize, WhatIf},
    testing::kruise::{image, state_of},
};

fn request(world: &World, action: Action) -> Request {
    Request { action, by: "dana".into(), id: "1".into(), now: world.now() }
}

fn act(world: &mut World, action: Action) -> Result<Proposal, Problem> {
    let proposal = Kruise.control().propose(&world.state, &web(world), &request(world, action))?;
    world.apply(&proposal.writes);
    Ok(proposal)
}

fn pause() -> Action {
    Action::pause("canary")
}

fn paused_before_an_update(replicas: i64, spec: Value) -> World {
    let mut world = World::running(replicas, spec);
    act(&mut world, pause()).unwrap();
    world.edit(image("web:2"));
    world.finish();
    world
}

fn strategy(world: &World) -> Value {
    world.get(Kind::CloneSet, "web")["spec"]["updateStrategy"].clone()
}

#[test]
fn steps_move_the_pods_that_they_name_and_resume_restores_the_strategy_exactly() {
    let surging = rolling(json!({"maxUnavailable": 0, "maxSurge": 2}));
    for (spec, in_the_end) in [
        (json!({}), 10),
        (json!({"updateStrategy": {"type": "RollingUpdate"}}), 10),
        (in_place(json!({"partition": "30%"})), 7),
        (surging, 10),
    ] {
        let mut world = paused_before_an_update(10, spec.clone());
        assert_eq!(report(&world).summary.reason, "paused by dana: canary");
        for (size, updated) in [(StepSize::One, 1), (StepSize::Wave, 3)] {
            let old = world.names(|pod| pod.containers[0].image == "web:1");
            let moves = act(&mut world, Action::Step(size)).unwrap().moves;
            world.finish();
            let still_old = world.names(|pod| pod.containers[0].image == "web:1");
            assert_eq!(old.into_iter().filter(|pod| !still_old.contains(pod)).collect::<Vec<_>>(), moves);
            assert_eq!((world.running_image("web:2"), diagnosis(&world).0), (updated, Phase::Paused));
        }
        act(&mut world, pause()).unwrap();
        assert!(act(&mut world, pause()).unwrap().writes.is_empty());
        act(&mut world, Action::Resume).unwrap();
        world.finish();
        assert_eq!((strategy(&world), world.running_image("web:2")), (spec["updateStrategy"].clone(), in_the_end));
        assert!(world.family().set.meta.annotations.is_empty());
    }
}

#[test]
fn a_step_says_when_kruise_may_pick_another_pod() {
    let mut world = paused_before_an_update(2, in_place(json!({})));
    let second = world.list(Kind::Pod).remove(1);
    let notes = |world: &World| {
        Kruise
            .control()
            .propose(&world.state, &web(world), &request(world, Action::Step(StepSize::One)))
            .unwrap()
            .notes
            .join(" ")
    };
    assert!(!notes(&world).contains("at random"));
    hand_to_kruise(&mut world);
    assert!(notes(&world).contains(&format!("it may take {second} instead")));
    world.patch(Kind::Pod, &second, json!({"metadata": {"labels": {"zone": "1"}}}));
    world.edit(rolling(json!({"priorityStrategy": {"orderPriority": [{"orderedKey": "zone"}]}})));
    world.settle();
    hand_to_kruise(&mut world);
    assert!(!notes(&world).contains("at random"));
}

#[test]
fn kruise_recreates_for_a_default_that_only_one_revision_spells_out() {
    let mut world = paused_before_an_update(1, in_place(json!({})));
    world.edit(json!({"template": {"spec": {"dnsPolicy": "ClusterFirst"}}}));
    world.edit(image("web:3"));
    world.settle();
    act(&mut world, Action::Resume).unwrap();
    hand_to_kruise(&mut world);
    let plan = Kruise.plan(moment(&world), &web(&world), WhatIf::default());
    assert_eq!(plan.fields["update"]["picked"][0]["how"], "recreate");
    let pods = world.list(Kind::Pod);
    world.finish();
    assert_eq!((world.list(Kind::Pod), world.running_image("web:3")), (pods, 1), "our controller need not");
}

#[test]
fn a_step_is_refused_when_it_cannot_be_kept_to() {
    let refusal = |world: &mut World, size| act(world, Action::Step(size)).unwrap_err().cause;
    let mut world = World::running(4, in_place(json!({"maxUnavailable": 1, "partition": 2})));
    world.edit(image("web:2"));
    assert!(refusal(&mut world, StepSize::One).contains("is not paused"));
    act(&mut world, pause()).unwrap();
    assert!(refusal(&mut world, StepSize::One).contains("has not yet seen"));
    world.settle();
    let last = world.list(Kind::Pod).pop().unwrap();
    assert!(refusal(&mut world, StepSize::Only(vec![last])).contains("picks its own pods"));
    act(&mut world, Action::Step(StepSize::One)).unwrap();
    world.settle();
    assert!(refusal(&mut world, StepSize::One).contains("1 unavailable of 1 allowed"));
    world.finish();
    act(&mut world, Action::Step(StepSize::Wave)).unwrap();
    world.finish();
    assert!(refusal(&mut world, StepSize::One).contains("own partition of 2"));
}

#[test]
fn settings_that_someone_else_has_changed_are_left_alone() {
    let mut world = paused_before_an_update(4, in_place(json!({})));
    act(&mut world, Action::Step(StepSize::One)).unwrap();
    world.edit(rolling(json!({"partition": 2})));
    world.finish();
    assert_eq!(diagnosis(&world).1, [Code::PauseOverridden, Code::AtPartition]);
    let theirs = strategy(&world);
    act(&mut world, Action::Resume).unwrap();
    let again = act(&mut world, Action::Resume).unwrap();
    assert!(strategy(&world) == theirs && again.writes.is_empty());
    assert!(again.summary.contains("only its own partition: `kubectl"), "{}", again.summary);
}

#[test]
fn an_unreadable_pause_is_never_overwritten() {
    let mut world = World::running(1, json!({}));
    world.patch(Kind::CloneSet, "web", json!({"metadata": {"annotations": {pause::ANNOTATION: "{"}}}));
    assert!(act(&mut world, pause()).is_err() && act(&mut world, Action::Resume).is_err());
    assert_eq!(diagnosis(&world).1, [Code::PauseUnreadable]);
}

#[test]
fn a_pause_goes_through_v1alpha1_only_where_that_is_known_to_work() {
    let world = World::running(1, rolling(json!({"maxUnavailable": 0, "maxSurge": 1})));
    let beta = world.get(Kind::CloneSet, "web");
    let managed = json!([{"apiVersion": "apps.kruise.io/v1alpha1", "fieldsV1": {"f:spec": {"f:updateStrategy": {"f:maxUnavailable": {}}}}}]);
    let converted = merged(beta.clone(), json!({"metadata": {"managedFields": managed}}));
    let ours = json!([managed[0], {"manager": "rollscope", "subresource": "status"}]);
    let taken_over = merged(beta.clone(), json!({"metadata": {"managedFields": ours}}));
    let alpha = merged(
        beta.clone(),
        json!({"apiVersion": "apps.kruise.io/v1alpha1", "spec": {"updateStrategy": {"rollingUpdate": null}}}),
    );
    for (set, version, path) in [
        (beta, "v1beta1", "rollingUpdate/paused"),
        (converted, "v1alpha1", "paused"),
        (taken_over, "v1beta1", "rollingUpdate/paused"),
        (alpha, "v1alpha1", "paused"),
    ] {
        let write = Kruise
            .control()
            .propose(&state_of(&[set]), &web(&world), &request(&world, pause()))
            .unwrap()
            .writes
            .remove(0);
        let Operation::Patch(_, patch) = &write.operation else { panic!("{write:?}") };
        assert_eq!(
            (write.version, patch.pointer(&format!("/spec/updateStrategy/{path}"))),
            (Some(version), Some(&json!(true)))
        );
    }
}

#[test]
fn a_paused_surge_is_shown_shrinking_only_under_kruise() {
    let mut world = World::running(4, rolling(json!({"maxUnavailable": 0, "maxSurge": 2})));
    world.edit(image("web:2"));
    world.settle();
    act(&mut world, pause()).unwrap();
    world.finish();
    let wrote = |manager, at| json!({"manager": manager, "subresource": "status", "time": at});
    for (last, deletions) in [("rollscope", 0), ("manager", 2)] {
        let managers = [wrote(last, "2026-03-02T11:00:00Z"), wrote("rollscope", "2026-03-02T10:00:00Z")];
        let set = merged(world.get(Kind::CloneSet, "web"), json!({"metadata": {"managedFields": managers}}));
        let record = Record::decode(Kind::CloneSet, &set.to_string(), Detail::Summary);
        world.state.apply(Kind::CloneSet, Change::Upserted(record), world.now());
        let writes = Kruise.plan(moment(&world), &web(&world), WhatIf::default()).writes;
        assert_eq!(writes.iter().filter(|write| write.verb() == "delete").count(), deletions);
    }
}
