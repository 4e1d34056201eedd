use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Change, Detail, Key, Kind, Operation, Record, Time},
    state::State,
};

fn hash_of(policy: &str) -> String {
    let policy: Value = serde_saphyr::from_str(policy).unwrap();
    hash(&serde_json::from_value(json!({"metadata": {}, "spec": {"policy": policy}})).unwrap())
}

#[test]
fn policies_hash_as_they_do_in_go() {
    let cases = [
        ("null", "74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b"),
        (
            "{placementType: PickAll, tolerations: []}",
            "8cc57dee59684ff88766e26936c8fb125f4bde234a2beb5c54aded4569db0d5a",
        ),
        (
            "{numberOfClusters: 7, placementType: PickN}",
            "479f405eb7808cfc58366b2648680a3a815ef914fe6756ae8df0d6f74885416a",
        ),
        (
            "{clusterNames: [oslo, lima], placementType: PickFixed}",
            "ea4daba3157e9b47ea5453374d532fa5bb5e224f97493fc767ac123a14ce579b",
        ),
        (
            "{placementType: PickAll, affinity: {clusterAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
             {clusterSelectorTerms: [{labelSelector: {matchExpressions: [{key: gpu, operator: Exists, values: []}], \
             matchLabels: {tier: edge, env: prod}}}]}}}}",
            "90fcfce7e95ca1dc12b720ec2d77f4c530da0efb40cf2771337d7c21c2cf04d8",
        ),
        (
            "{placementType: PickN, numberOfClusters: 2, tolerations: [{value: 'yes', operator: Equal, key: spot}], \
             topologySpreadConstraints: [{topologyKey: 'a&b<c>', maxSkew: 1, whenUnsatisfiable: DoNotSchedule}], \
             affinity: {clusterAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{preference: {}, weight: 0}]}}}",
            "1781a8411fdf8bb647b2dbb7d9faf2fd36dc7f422d63d7b8daceb6b77d1a6348",
        ),
    ];
    for (policy, expected) in cases {
        assert_eq!(hash_of(policy), expected, "{policy}");
    }
    assert_eq!(
        stored_hash(cases[0].1),
        "NzQyMzRlOThhZmU3NDk4ZmI1ZGFmMWYzNmFjMmQ3OGFjYzMzOTQ2NGY5NTA3MDNiOGMwMTk4OTJmOTgyYjkwYg=="
    );
}

fn snapshot(index: &str, latest: bool, matches: bool, count: &str) -> Value {
    let hash = hash_of(if matches { "{placementType: PickN}" } else { "null" });
    json!({"metadata": {"name": format!("web-{index}"),
        "labels": {label::PARENT: "web", label::POLICY_INDEX: index, label::IS_LATEST: latest.to_string()},
        "annotations": {annotation::PLACEMENT_GENERATION: "4", annotation::NUMBER_OF_CLUSTERS: count}},
        "spec": {"policyHash": stored_hash(&hash)}})
}

/// For PickN 3, at generation 4.
fn plan(limit: usize, snapshots: &[Value]) -> Result<PolicyPlan, String> {
    let placement = json!({"metadata": {"name": "web", "uid": "u1", "generation": 4},
        "spec": {"revisionHistoryLimit": limit, "policy": {"placementType": "PickN", "numberOfClusters": 3}}});
    let mut state = State::default();
    for (kind, objects) in [(Kind::ClusterPlacement, &[placement][..]), (Kind::ClusterPolicySnapshot, snapshots)] {
        let records = objects.iter().map(|object| Record::decode(kind, &object.to_string(), Detail::Summary));
        state.apply(kind, Change::Listed(records.collect()), Time::default());
    }
    decide(&Family::of(&state, &Key::global("web")).unwrap())
}

fn steps(plan: &PolicyPlan) -> Vec<String> {
    plan.writes.iter().map(|write| format!("{} {}", write.verb(), write.key)).collect()
}

#[test]
fn the_first_snapshot_holds_the_count_only_in_its_annotation() {
    let plan = plan(10, &[]).unwrap();
    let Operation::Create(made) = &plan.writes[0].operation else { panic!("{plan:?}") };
    assert_eq!(steps(&plan), ["create web-0"]);
    assert_eq!(made["spec"]["policy"], json!({"placementType": "PickN"}));
    assert_eq!(made["metadata"]["annotations"], snapshot("0", true, true, "3")["metadata"]["annotations"]);
    assert_eq!(made["metadata"]["labels"], snapshot("0", true, true, "3")["metadata"]["labels"]);
    assert_eq!(made["metadata"]["ownerReferences"][0]["uid"], "u1");
}

#[test]
fn a_matching_snapshot_is_kept_or_refreshed() {
    let kept = plan(10, &[snapshot("0", true, true, "3")]).unwrap();
    assert_eq!((kept.action, kept.writes.len()), (Action::Keep, 0));
    let scaled = plan(10, &[snapshot("0", true, true, "2")]).unwrap();
    assert_eq!((scaled.action, steps(&scaled)), (Action::Update, vec!["patch web-0".to_owned()]));
}

#[test]
fn a_change_demotes_then_prunes_in_numeric_order_then_creates() {
    let history = [snapshot("10", false, true, "3"), snapshot("11", true, false, "3"), snapshot("9", false, true, "3")];
    assert_eq!(steps(&plan(3, &history).unwrap()), ["patch web-11", "delete web-9", "create web-12"]);
    assert_eq!(plan(1, &history).unwrap().prune, ["web-9", "web-10", "web-11"]);
}

#[test]
fn with_no_latest_the_highest_index_is_compared() {
    let history = |matches| [snapshot("10", false, matches, "3"), snapshot("9", false, true, "3")];
    assert_eq!(steps(&plan(10, &history(true)).unwrap()), ["patch web-10"]);
    assert_eq!(steps(&plan(10, &history(false)).unwrap()), ["create web-11"]);
}

#[test]
fn a_damaged_history_is_reported_and_left_alone() {
    let twins = [snapshot("0", true, true, "3"), snapshot("1", true, true, "3")];
    assert!(plan(10, &twins).unwrap_err().contains("web-0, web-1"));
    assert!(plan(10, &[snapshot("x", true, true, "3")]).unwrap_err().contains(label::POLICY_INDEX));
    assert!(plan(10, &[snapshot("0", true, true, "many")]).unwrap_err().contains(annotation::NUMBER_OF_CLUSTERS));
}
