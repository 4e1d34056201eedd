//! An SRE takes a KubeFleet cluster out, and puts it back.

use serde_json::json;

use super::{CLUSTERS, left, ready_pods, resolve_drift, risks, ship, wait_for};
use crate::{
    stock::{rig::patiently, verdicts::systems::System},
    support::Rollscope,
};

pub fn upkeep(system: &dyn System, rollscope: &Rollscope) {
    let pick = |count: usize| json!({"policy": {"placementType": "PickN", "numberOfClusters": count}});
    let watchful = json!({"strategy": {"applyStrategy": {"whenToApply": "IfNotDrifted"}}});
    let specs = [
        ("two", pick(2)),
        ("single", pick(1)),
        ("guarded", pick(2)),
        ("everywhere", watchful),
        ("fixed", json!({"policy": {"placementType": "PickFixed", "clusterNames": ["west"]}})),
    ];
    specs.iter().for_each(|(name, spec)| ship(system, name, spec));
    let budget = system.hub().create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacementDisruptionBudget",
        "metadata": {"name": "guarded"}, "spec": {"minAvailable": 2}}));
    specs.iter().for_each(|(name, _)| wait_for(system, rollscope, name));
    // Among clusters that rank alike, the scheduler takes the last names.
    assert_eq!([ready_pods(system, "two"), ready_pods(system, "single")], [[0, 3, 3], [0, 0, 3]], "{CLUSTERS:?}");

    eprintln!("{}", rollscope.run("drain west --dry-run").ok());
    let preview = rollscope.run("drain west --dry-run -o json").json();
    assert!(risks(&preview, "crp/single").contains(&"downtime".to_owned()));
    assert!(["crp/guarded", "crp/fixed"].iter().all(|one| risks(&preview, one).contains(&"cannot-move".to_owned())));

    let drained = rollscope.run("drain west -o json");
    eprintln!("{}", drained.stderr);
    assert_eq!(
        (drained.code, left(&drained)),
        (3, ["crp/fixed", "crp/guarded", "crp/single"].map(str::to_owned).to_vec())
    );
    assert_eq!(
        [ready_pods(system, "two"), ready_pods(system, "everywhere"), ready_pods(system, "guarded")],
        [[3, 3, 0], [3, 3, 0], [0, 3, 3]]
    );

    system.hub().expect("DELETE", &system.hub().path_of(&budget), None);
    let forced = rollscope.run("drain west --force -o json");
    eprintln!("{}", forced.stderr);
    assert_eq!((forced.code, left(&forced)), (3, vec!["crp/fixed".to_owned()]));
    assert_eq!([ready_pods(system, "single").iter().sum::<usize>(), ready_pods(system, "single")[2]], [3, 0]);

    let back = rollscope.run("uncordon west -o json").json();
    assert_eq!(
        (&back["items"][0]["ref"], &back["items"][0]["effects"][0]["change"]),
        (&json!("crp/everywhere"), &json!("add")),
        "{back:#}"
    );
    patiently("the copy to return", || (ready_pods(system, "everywhere") == [3, 3, 3]).then_some(()));
    wait_for(system, rollscope, "everywhere");
    resolve_drift(system, rollscope, "everywhere", 0);
}
