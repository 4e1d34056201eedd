use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Key, Kind, Operation},
    systems::kubefleet::decide::rollout_writes,
    testing::kubefleet::*,
};

fn decide(fleet: &Fleet) -> Decision {
    let state = fleet.state();
    let family = family(&state);
    Decision::of(&family, family.placement.budget(), now())
}

fn writes(fleet: &Fleet) -> Vec<crate::api::Write> {
    rollout_writes::for_pass(&family(&fleet.state()).placement, &decide(fleet), now())
}

fn names<'a>(slots: impl Iterator<Item = &'a ClassifiedBinding>) -> String {
    slots.map(|slot| slot.name().as_str()).collect::<Vec<_>>().join(" ")
}

macro_rules! worked_cases {
    ($($name:ident: $policy:literal $budget:literal $bindings:literal => $expected:expr;)*) => {$(
        #[test]
        fn $name() {
            let decision = decide(&Fleet::new($policy, $budget, $bindings));
            let (picked, stale) = (names(decision.picked()), names(decision.stale()));
            assert_eq!((decision.max_to_remove, decision.max_to_add, &*picked, &*stale, decision.wait_seconds), $expected);
            assert!(decision.needs_roll() && decision.gate.is_none());
        }
    )*};
}

worked_cases! {
    first_placement_is_not_throttled: "All" "25%/25%" "sch sch sch sch" => (-3, 5, "a b c d", "", 0);
    percentages_round_up: "All" "25%/25%" "old old old old old" => (2, 2, "a b", "c d e", 0);
    work_in_flight_uses_budget: "All" "25%/25%" "new? new old old old" => (1, 2, "c", "d e", 60);
    a_bad_version_halts: "N=4" "1/1" "new! old old old" => (0, 2, "", "b c d", 60);
    failed_bindings_bypass_the_budget: "N=4" "1/1" "old old! old! old" => (-1, 3, "b c", "a d", 60);
    untrackable_timer: "N=3" "1/1" "newt45 old old" => (0, 1, "", "b c", 15);
    moving_to_other_clusters: "N=3" "1/1" "uns uns uns sch sch sch" => (1, 1, "a d", "e f", 0);
    removal_precedes_update: "N=3" "1/0" "old old old uns" => (2, -1, "d a", "b c", 0);
    a_deleting_binding_is_discounted: "N=2" "1/1" "unsx old old" => (1, 0, "b", "c", 0);
    diff_reported_uses_no_surge: "N=3" "1/0" "oldd oldd sch" => (0, 3, "c", "a b", 0);
    scale_to_zero_sticks: "N=0" "25%/25%" "uns! uns?" => (0, -1, "", "", 60);
    a_clean_pause: "All" "0/0" "old old old" => (0, 0, "", "a b c", 0);
    what_escapes_a_pause: "All" "0/0" "old old! sch" => (-2, 2, "b c", "a", 60);
    a_cluster_swap_is_held: "N=2" "0/0" "old uns sch" => (0, 0, "", "a c", 0);
    n_lowered_before_the_scheduler_reacts: "N=2" "0/0" "old old old" => (1, -1, "a", "b c", 0);
}

#[test]
fn the_untrackable_wait_ends_strictly_after_the_period() {
    assert_eq!(names(decide(&Fleet::new("All", "1/1", "newt60 old")).picked()), "");
    assert_eq!(names(decide(&Fleet::new("All", "1/1", "newt61 old")).picked()), "b");
}

#[test]
fn pick_fixed_wants_as_many_as_it_names() {
    let mut fleet = Fleet::new("All", "1/1", "old old");
    fleet.patch(
        Kind::ClusterPlacement,
        "web",
        json!({"spec": {"policy": {"placementType": "PickFixed", "clusterNames": ["a", "b", "gone"]}}}),
    );
    assert_eq!((decide(&fleet).target, decide(&fleet).max_to_remove), (3, 0));
}

#[test]
fn each_gate_holds_the_pass_back() {
    let gated = |kind, name, patch: Value| {
        let mut fleet = Fleet::new("All", "1/1", "old old sch");
        fleet.patch(kind, name, patch);
        assert!(writes(&fleet).is_empty());
        decide(&fleet).gate.unwrap()
    };
    assert_eq!(
        gated(Kind::ClusterPlacement, "web", json!({"metadata": {"deletionTimestamp": ago(1)}})),
        Gate::Deleting
    );
    assert_eq!(
        gated(Kind::ClusterPlacement, "web", json!({"spec": {"strategy": {"type": "External"}}})),
        Gate::External
    );
    assert_eq!(
        gated(
            Kind::ClusterResourceSnapshot,
            "web-1-snapshot",
            json!({"metadata": {"labels": {label::IS_LATEST: "false"}}})
        ),
        Gate::NoSnapshot
    );
    let twin = |cluster, deleted: Option<String>| {
        gated(
            Kind::ClusterBinding,
            "a",
            json!({"metadata": {"deletionTimestamp": deleted}, "spec": {"targetCluster": cluster}}),
        )
    };
    assert_eq!(twin("c", Some(ago(1))), Gate::Cleanup { cluster: "c".into(), conflict: false });
    assert_eq!(twin("b", Some(ago(1))), Gate::Cleanup { cluster: "b".into(), conflict: true });
    assert_eq!(twin("c", None), Gate::Cleanup { cluster: "c".into(), conflict: true });
}

#[test]
fn a_new_apply_strategy_goes_to_every_live_binding_and_nothing_else_moves() {
    let mut fleet = Fleet::new("All", "0/0", "old unsx sch");
    fleet.patch(
        Kind::ClusterPlacement,
        "web",
        json!({"spec": {"strategy": {"applyStrategy": {"type": "ServerSideApply"}}}}),
    );
    let pushed = writes(&fleet);
    assert_eq!(pushed.iter().map(|write| write.key.name.as_str()).collect::<Vec<_>>(), ["a", "c"]);
    fleet.carry_out(&pushed);
    assert_eq!(
        fleet.object(Kind::ClusterBinding, "a")["spec"]["applyStrategy"]["serverSideApplyConfig"],
        json!({"force": false})
    );
    assert_eq!(decide(&fleet).gate, None);
}

#[test]
fn writes_go_stale_then_up_to_date_then_picked_and_are_not_repeated() {
    let mut fleet = Fleet::new("N=3", "1/0", "old old new uns");
    let planned = writes(&fleet);
    let titles: Vec<_> = planned.iter().map(|write| write.title().replace(" ClusterResourceBinding", "")).collect();
    assert_eq!(titles, ["patch b status", "patch c status", "delete d", "patch a", "patch a status"]);
    let Operation::PatchStatus(_, status) = &planned[4].operation else { panic!("not a status write") };
    assert_eq!(status["status"]["conditions"][1]["observedGeneration"], 2);
    fleet.carry_out(&planned);
    assert_eq!(writes(&fleet), []);
}

fn with_override(fleet: &mut Fleet, kind: Kind, name: &str, spec: Value) {
    let namespace = kind.is_namespaced().then_some("shop");
    fleet.add(kind, name, json!({"metadata": {"namespace": namespace, "labels": {label::IS_LATEST: "true"}}, "spec": {"overrideSpec": spec}}));
}

#[test]
fn overrides_are_matched_by_placement_resource_and_cluster() {
    let mut fleet = Fleet::new("All", "1/1", "new new");
    let namespace = json!([{"group": "", "version": "v1", "kind": "Namespace", "name": "shop"}]);
    let deployment = |name| json!([{"group": "apps", "version": "v1", "kind": "Deployment", "name": name}]);
    let everywhere = json!({"overrideRules": [{"clusterSelector": {"clusterSelectorTerms": []}}]});
    let on_b = json!({"overrideRules": [{"clusterSelector": {"clusterSelectorTerms": [{"labelSelector": {"matchLabels": {"name": "b"}}}]}}]});
    with_override(
        &mut fleet,
        Kind::ClusterOverrideSnapshot,
        "z-0",
        json!({"clusterResourceSelectors": namespace, "policy": on_b}),
    );
    with_override(
        &mut fleet,
        Kind::ClusterOverrideSnapshot,
        "m-0",
        json!({"placement": {"name": "web"}, "clusterResourceSelectors": namespace, "policy": on_b}),
    );
    with_override(
        &mut fleet,
        Kind::ClusterOverrideSnapshot,
        "other-0",
        json!({"placement": {"name": "other"}, "clusterResourceSelectors": namespace, "policy": everywhere}),
    );
    with_override(
        &mut fleet,
        Kind::ClusterOverrideSnapshot,
        "nowhere-0",
        json!({"clusterResourceSelectors": namespace, "policy": {"overrideRules": [{}]}}),
    );
    with_override(
        &mut fleet,
        Kind::OverrideSnapshot,
        "size-0",
        json!({"resourceSelectors": deployment("web"), "policy": on_b}),
    );
    with_override(
        &mut fleet,
        Kind::OverrideSnapshot,
        "miss-0",
        json!({"resourceSelectors": deployment("api"), "policy": everywhere}),
    );
    let decision = decide(&fleet);
    assert_eq!(names(decision.members(Category::UpToDate)), "a");
    let desired = decision.slots[1].desired.clone().unwrap();
    assert_eq!(
        (desired.cluster_overrides, desired.overrides),
        (vec!["m-0".into(), "z-0".into()], vec![Key::new("shop", "size-0")])
    );
    assert_eq!(
        decide(fleet.remove(Kind::MemberCluster, "a")).gate,
        Some(Gate::Overrides { cluster: Some("a".into()) })
    );
}

fn amount() -> impl proptest::strategy::Strategy<Value = &'static str> {
    prop::sample::select(vec!["0", "1", "2", "5", "10%", "25%", "100%"])
}

fn codes(from: &'static [&'static str]) -> impl proptest::strategy::Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(prop::sample::select(from), 1..12)
}

const ANY: &[&str] = &[
    "old", "old", "new", "sch", "uns", "old!", "new!", "uns!", "old?", "new?", "oldd", "oldx", "unsx", "newt45",
    "oldt70",
];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_plan_never_spends_more_than_the_budget(codes in codes(ANY), wanted in 0..12i64, unavailable in amount(), surge in amount()) {
        let mut fleet = Fleet::new(&format!("N={wanted}"), &format!("{unavailable}/{surge}"), &codes.join(" "));
        let before = decide(&fleet);
        fleet.carry_out(&writes(&fleet));
        let after = decide(&fleet);
        let serving = |decision: &Decision| (decision.count(Category::Ready) - decision.count(Category::CanBeUnavailable)) as i64;
        prop_assert!(serving(&after) >= serving(&before).min(wanted - before.max_unavailable));
        let bound = (before.count(Category::BindCandidates) - after.count(Category::BindCandidates)) as i64;
        prop_assert!(bound == 0 || before.count(Category::CanBeReady) as i64 + bound <= wanted + before.max_surge);
    }

    #[test]
    fn input_order_does_not_matter(codes in codes(ANY), seed in any::<u64>()) {
        let mut fleet = Fleet::new("All", "25%/1", &codes.join(" "));
        let planned = writes(&fleet);
        fastrand::Rng::with_seed(seed).shuffle(&mut fleet.objects);
        prop_assert_eq!(writes(&fleet), planned);
    }

    #[test]
    fn a_healthy_fleet_converges(codes in codes(&["old", "new", "sch", "uns"]), unavailable in prop::sample::select(vec!["1", "3", "25%"]), surge in amount()) {
        let wanted = codes.iter().filter(|code| **code != "uns").count();
        let mut fleet = Fleet::new(&format!("N={wanted}"), &format!("{unavailable}/{surge}"), &codes.join(" "));
        for _ in 0..=codes.len() {
            fleet.carry_out(&writes(&fleet));
            decide(&fleet).members(Category::UpToDate).for_each(|slot| fleet.heal(slot.name()));
        }
        let end = decide(&fleet);
        prop_assert_eq!((end.slots.len(), end.count(Category::UpToDate), end.count(Category::Ready)), (wanted, wanted, wanted));
    }
}
