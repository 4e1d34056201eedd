//! `rollscope agent` against a real API server.

mod handover;
mod life;
mod rig;

use crate::support::Rollscope;

#[test]
fn bad_arguments_are_refused_before_anything_is_contacted() {
    let offline = Rollscope::offline();
    let no_member = offline.run("agent east");
    assert!(no_member.code == 2 && no_member.stderr.contains("--member-kubeconfig"), "{no_member:?}");
    let bad_name = offline.run("agent East/1 --member-kubeconfig none");
    assert!(bad_name.code == 2 && bad_name.stderr.contains("lower-case"), "{bad_name:?}");
}
