//! `promote`, with its undo and the report, beside a stock hub agent with its default timings.

use super::rig::Hub;
use crate::promote;

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn a_good_release_is_promoted_and_a_bad_one_undone() {
    promote::good_then_bad(&promote::start(|clusters, policy, budget| Hub::start("", clusters, policy, budget)));
}
