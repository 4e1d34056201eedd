//! What holds of every update, whatever its settings and however its pods' starts interleave.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::{
    api::Kind,
    testing::kruise::{World, image, merged, rolling},
};

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_update_keeps_to_its_budget_and_ends_at_its_partition(
        (replicas, partition) in (1..9usize).prop_flat_map(|replicas| (Just(replicas), 0..replicas)),
        (unavailable, surge) in (0..4usize, 0..3usize).prop_map(|(unavailable, surge)| (unavailable.max(usize::from(surge == 0)), surge)),
        policy in prop::sample::select(vec!["ReCreate", "InPlaceIfPossible"]),
        (grace, min_ready) in (0..3i64, 0..3i64),
        release in prop::sample::select(vec!["web:2", "web:2", "web:bad"]),
        seed: u64,
    ) {
        let settings = json!({"podUpdatePolicy": policy, "maxUnavailable": unavailable, "maxSurge": surge, "partition": partition,
            "inPlaceUpdateStrategy": {"gracePeriodSeconds": grace}});
        let mut world = World::running(replicas as i64, merged(rolling(settings), json!({"minReadySeconds": min_ready})));
        let mut random = fastrand::Rng::with_seed(seed);
        world.edit(image(release));
        for turn in 0..120 {
            match random.u8(..4) {
                0 => world.wait(1),
                1 => drop(random.choice(world.list(Kind::Pod)).map(|pod| world.tend(&pod))),
                _ => drop(world.pass()),
            }
            if turn > 100 {
                world.wait(3);
                world.finish();
            }
            let (pods, now) = (world.pods(), world.now());
            let available = pods.iter().filter(|pod| pod.is_available(min_ready, now)).count();
            prop_assert!(available + unavailable >= replicas, "{available} available");
            prop_assert!(pods.len() <= replicas + surge);
            prop_assert!(world.running_image("web:1") >= partition);
        }
        if release == "web:2" {
            prop_assert_eq!((world.running_image("web:1"), world.running_image("web:2")), (partition, replicas - partition));
        } else {
            prop_assert!((1..=unavailable + surge).contains(&world.running_image(release)));
        }
    }
}
