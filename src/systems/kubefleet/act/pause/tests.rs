use serde_json::Value;

use super::*;
use crate::{
    api::{Kind, pause::ANNOTATION},
    testing::kubefleet::*,
};

const PAUSE: Action = Action::Pause(PauseNote { reason: String::new(), tag: String::new() });

fn ask(fleet: &Fleet, action: Action, id: &str, later: i64) -> Result<Proposal, Problem> {
    propose(
        &family(&fleet.state()),
        &Request { action, by: "sre".to_owned(), id: id.into(), now: time::after(now(), later) },
    )
}

fn act(fleet: &mut Fleet, action: Action) -> Proposal {
    let proposal = ask(fleet, action, "first", 0).unwrap();
    fleet.carry_out(&proposal.writes);
    proposal
}

fn spec(fleet: &mut Fleet) -> Value {
    fleet.object(Kind::ClusterPlacement, "web")["spec"].clone()
}

fn paused(policy: &str, budget: &str, bindings: &str) -> Fleet {
    let mut fleet = Fleet::new(policy, budget, bindings);
    act(&mut fleet, PAUSE);
    fleet
}

#[test]
fn resume_restores_the_spec_exactly_even_after_two_pauses() {
    for strategy in [
        json!(null),
        json!({"rollingUpdate": null, "deleteStrategy": {}}),
        json!({"rollingUpdate": {"maxSurge": null}}),
        json!({}),
    ] {
        let mut fleet = Fleet::new("All", "2/10%", "old old");
        fleet.patch(Kind::ClusterPlacement, "web", json!({"spec": {"strategy": strategy}}));
        let before = spec(&mut fleet);
        act(&mut fleet, PAUSE);
        assert_eq!(spec(&mut fleet)["strategy"]["rollingUpdate"], json!({"maxUnavailable": 0, "maxSurge": 0}));
        assert_eq!(act(&mut fleet, PAUSE).writes, []);
        act(&mut fleet, Action::Resume);
        assert_eq!(spec(&mut fleet), before);
        assert_eq!(fleet.object(Kind::ClusterPlacement, "web")["metadata"]["annotations"], json!({}));
    }
}

#[test]
fn a_resume_that_was_cut_off_before_it_woke_the_controller_says_so_when_it_is_run_again() {
    let mut fleet = paused("All", "1/1", "old old");
    let first = act(&mut fleet, Action::Resume);
    let again = act(&mut fleet, Action::Resume);
    assert_eq!(again.writes, []);
    assert!(again.notes[0].starts_with(&format!("The budget lets {} move.", first.moves[0])), "{again:?}");
    fleet.carry_out(&first.wake_up);
    assert!(act(&mut fleet, Action::Resume).notes.is_empty());
}

#[test]
fn resume_keeps_what_was_added_during_the_pause() {
    let mut fleet = Fleet::new("All", "1/1", "old");
    act(fleet.patch(Kind::ClusterPlacement, "web", json!({"spec": {"strategy": null}})), PAUSE);
    act(
        fleet.patch(
            Kind::ClusterPlacement,
            "web",
            json!({"spec": {"strategy": {"deleteStrategy": {"propagationPolicy": "Abandon"}}}}),
        ),
        Action::Resume,
    );
    assert_eq!(spec(&mut fleet)["strategy"], json!({"deleteStrategy": {"propagationPolicy": "Abandon"}}));
}

#[test]
fn an_overridden_pause_is_not_fought() {
    let mut fleet = paused("All", "1/1", "old old");
    fleet.patch(
        Kind::ClusterPlacement,
        "web",
        json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 5, "maxSurge": 3}}}}),
    );
    let synced = spec(&mut fleet);
    assert!(ask(&fleet, Action::Step(StepSize::One), "s", 0).unwrap_err().cause.contains("is not paused"));
    for actions in [vec![Action::Resume], vec![PAUSE, Action::Resume]] {
        let mut fleet = fleet.clone();
        actions.into_iter().for_each(|action| drop(act(&mut fleet, action)));
        assert_eq!(spec(&mut fleet), synced);
    }
}

#[test]
fn a_pause_names_what_escapes_it() {
    let leaks = act(&mut Fleet::new("All", "1/1", "old old! sch"), PAUSE).leaks;
    assert!(
        leaks[0].starts_with("Will move anyway: b (updated") && leaks[1].starts_with("Will move anyway: c (bound"),
        "{leaks:?}"
    );
}

#[test]
fn a_step_follows_the_saved_budget() {
    let fleet = paused("All", "2/1", "new old old old");
    let moves = |size| {
        ask(&fleet, Action::Step(size), "s", 0)
            .map(|proposal| text::some_of(proposal.moves, 9))
            .unwrap_or_else(|problem| problem.cause)
    };
    let only = |clusters: &[&str]| StepSize::Only(clusters.iter().map(|cluster| Name::from(*cluster)).collect());
    assert_eq!([moves(StepSize::One), moves(StepSize::Wave), moves(only(&["d"]))], ["b", "b, c", "d"]);
    assert!(moves(only(&["b", "c", "d"])).contains("allows too few"));
    assert!(moves(only(&["a"])).contains("a is already up to date"));
    assert!(moves(only(&["z"])).contains("those waiting are b, c, d"));
    let spent = ask(&paused("All", "1/1", "new! old"), Action::Step(only(&["b"])), "s", 0).unwrap_err();
    assert!(spent.cause.ends_with("allows nothing, with 1 ready and 1 must stay ready"), "{spent}");
}

#[test]
fn a_claim_binds_other_steps_for_thirty_seconds() {
    let mut fleet = paused("All", "1/1", "old old old");
    let first = ask(&fleet, Action::Step(StepSize::Only(vec!["c".into()])), "first", 0).unwrap();
    fleet.carry_out(&first.writes[..1]);
    assert!(ask(&fleet, Action::Step(StepSize::One), "second", 29).unwrap_err().next.to_string().contains("claimed c"));
    assert_eq!(ask(&fleet, Action::Step(StepSize::One), "first", 1).unwrap().moves, ["a"]);
    assert_eq!(ask(&fleet, Action::Step(StepSize::One), "second", 30).unwrap().moves, ["a"]);
}

/// Format 1, as users have it on their placements.
#[test]
fn the_stored_annotation_keeps_opening() {
    let stored = r#"{"version":1,"restore":{"maxUnavailable":2,"maxSurge":"10%"},"by":"sre","at":"2026-03-02T09:00:00Z","reason":"canary","claims":[{"target":"a","generation":1,"at":"2026-03-02T09:00:05Z","step":"x"}],"later":true}"#;
    let mut fleet = Fleet::new("All", "0/0", "old old");
    let annotate = |fleet: &mut Fleet, text: &str| {
        fleet.patch(Kind::ClusterPlacement, "web", json!({"metadata": {"annotations": {ANNOTATION: text}}}));
    };
    annotate(&mut fleet, stored);
    act(&mut fleet, Action::Step(StepSize::One));
    assert!(
        fleet.object(Kind::ClusterPlacement, "web")["metadata"]["annotations"][ANNOTATION]
            .as_str()
            .unwrap()
            .contains(r#""later":true"#)
    );
    act(&mut fleet, Action::Resume);
    assert_eq!(spec(&mut fleet)["strategy"]["rollingUpdate"], json!({"maxUnavailable": 2, "maxSurge": "10%"}));
    for unreadable in ["{", r#"{"version":2}"#] {
        annotate(&mut fleet, unreadable);
        assert!(ask(&fleet, PAUSE, "s", 0).is_err());
    }
}

#[test]
fn a_field_that_a_sync_left_at_zero_is_restored() {
    for actions in [vec![Action::Resume], vec![PAUSE, Action::Resume]] {
        let mut fleet = paused("All", "2/1", "old old");
        fleet.patch(Kind::ClusterPlacement, "web", json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3}}}}));
        actions.into_iter().for_each(|action| drop(act(&mut fleet, action)));
        let limits = &spec(&mut fleet)["strategy"]["rollingUpdate"];
        assert_eq!((&limits["maxUnavailable"], &limits["maxSurge"]), (&json!(2), &json!(3)));
    }
}

#[test]
fn whoever_drops_an_unspent_claim_first_fences_its_binding() {
    let mut fleet = paused("All", "1/1", "old old old");
    // Only the claim of this step has landed.
    let delayed = ask(&fleet, Action::Step(StepSize::One), "delayed", 0).unwrap();
    fleet.carry_out(&delayed.writes[..1]);
    let fenced = |action, later| {
        ask(&fleet, action, "other", later).unwrap().fences.iter().map(|write| write.key.clone()).collect::<Vec<_>>()
    };
    let claimed = [delayed.writes[1].key.clone()];
    assert_eq!(fenced(Action::Resume, 1), claimed);
    assert_eq!(fenced(Action::Step(StepSize::Only(vec!["b".into()])), 31), claimed);
    assert_eq!(fenced(Action::Step(StepSize::Only(vec!["a".into()])), 31), []);
}
