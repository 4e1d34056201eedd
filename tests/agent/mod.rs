//! `rollscope agent` against a real API server.

mod handover;
mod life;
mod rig;

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{Rollscope, grant_roles, server_with};

#[test]
fn bad_arguments_are_refused_before_anything_is_contacted() {
    let offline = Rollscope::offline();
    let no_member = offline.run("agent east");
    assert!(no_member.code == 2 && no_member.stderr.contains("--member-kubeconfig"), "{no_member:?}");
    let bad_name = offline.run("agent East/1 --member-kubeconfig none");
    assert!(bad_name.code == 2 && bad_name.stderr.contains("lower-case"), "{bad_name:?}");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn the_hub_is_refused_as_a_member_under_any_address_and_role() {
    let server = server_with(rig::GROUPS);
    let refuses = |hub_user: &Path, member_user: &Path, words: &str| {
        let mut config: Value = serde_json::from_slice(&fs::read(member_user).unwrap()).unwrap();
        let cluster = &mut config["clusters"][0]["cluster"];
        cluster["server"] = format!("https://localhost:{}", server.port()).into();
        cluster["tls-server-name"] = "kubernetes".into();
        let alias = server.dir().join("alias");
        fs::write(&alias, config.to_string()).unwrap();
        let mut agent =
            Rollscope::using(hub_user).spawn(&format!("agent east --member-kubeconfig {}", alias.display()));
        agent.wait_for(words);
        assert_eq!(agent.exit_code(), 1);
    };
    refuses(&server.kubeconfig(), &server.kubeconfig(), "are the same cluster");

    rig::invite(&server);
    rig::place(&server, "shop", json!({}), &[rig::shop()]);
    grant_roles(&server, "operator", &["agent.yaml"]);
    server.grant(
        "viewer",
        &json!([{"apiGroups": ["placement.kubernetes-fleet.io"], "resources": ["appliedworks"], "verbs": ["*"]}]),
    );
    refuses(&server.kubeconfig_of("agent"), &server.kubeconfig_of("operator"), "are the same cluster");
    refuses(&server.kubeconfig_of("agent"), &server.kubeconfig_of("viewer"), "may be the same cluster");
    assert_eq!(server.get(rig::MEMBERSHIP)["status"], Value::Null);
    assert_eq!(server.call("GET", "/api/v1/namespaces/shop", None).0, 404);
}
