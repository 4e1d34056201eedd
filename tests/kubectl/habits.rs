//! kubectl's flags, and the commands that we print for it.

use std::{collections::BTreeSet, fs, os::unix::fs::symlink};

use serde_json::json;

use super::kubectl;
use crate::support::{
    BINARY, Rollscope, Server, asset, eventually, grant_roles,
    proxy::{Mood, Proxy},
    sample::{self, CHECKOUT},
};

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn kubectls_flags_mean_the_same() {
    let server = sample::hub();
    let admin = Rollscope::using(&server.kubeconfig());
    selecting(&server, &admin);
    printing(&admin);
    being_someone_else(&server, &admin);

    let before = server.get(CHECKOUT);
    admin.run("pause crp/checkout --dry-run=server").ok();
    admin.run("pause crp/checkout --dry-run --as viewer").ok();
    admin.run("pause crp/checkout --dry-run=server --as viewer").refused("kubectl auth can-i patch");
    assert_eq!(server.get(CHECKOUT), before);

    let watch = admin.spawn("get crp checkout -w");
    watch.wait_for("1/6");
    sample::heal(&server, "eu-west-1");
    watch.wait_for("2/6");

    let proxy = Proxy::before(&server);
    proxy.turn(Mood::Slow);
    let slow = Rollscope::using(&proxy.kubeconfig(&json!({"token": "any"})));
    slow.run("get --request-timeout 1").refused("--request-timeout of 1s");
}

fn selecting(server: &Server, admin: &Rollscope) {
    server.patch(CHECKOUT, &json!({"metadata": {"labels": {"region": "eu", "tier": "3"}}}));
    let names = |listed: String| {
        let mut names: Vec<_> = listed.lines().map(|line| line.rsplit('/').next().unwrap().to_owned()).collect();
        names.sort();
        names
    };
    for selector in
        ["region in(eu)", "region notin ( eu, us )", "region==eu,tier>2", "tier<3", "!region", "region != eu", "tier"]
    {
        let arguments = format!("get crp -o name -l '{selector}'");
        assert_eq!(names(admin.run(&arguments).ok()), names(kubectl(admin, &arguments).ok()), "{selector}");
    }
}

fn printing(admin: &Rollscope) {
    assert_eq!(admin.run("get clusterresourceplacements checkout -o name").ok(), "crp/checkout\n");
    let wide = admin.run("get crp checkout -o wide --no-headers").ok();
    assert!(wide.starts_with("crp/checkout") && wide.lines().count() == 1 && wide.contains("eu-west-1"), "{wide}");

    let theirs = r#"get clusterresourcebindings -l kubernetes-fleet.io/parent-CRP=checkout -o 'jsonpath={range .items[*]}{.spec.targetCluster}{"\n"}{end}'"#;
    let ours = r#"get crp checkout -o 'jsonpath={range .items[0].clusters[*]}{.name}{"\n"}{end}'"#;
    let lines = |text: String| text.lines().map(str::to_owned).collect::<BTreeSet<_>>();
    assert_eq!(lines(admin.run(ours).ok()), lines(kubectl(admin, theirs).ok()));
    assert_eq!(admin.run("get -o 'jsonpath={.items[0'").code, 2);
}

fn being_someone_else(server: &Server, admin: &Rollscope) {
    admin.run("get crp --as viewer").refused("viewer");
    admin.run("get crp --as viewer --as-group system:masters").ok();
    grant_roles(server, "viewer", &["viewer.yaml"]);
    admin.run("get crp --as viewer").ok();

    let files = format!("{}:{}", server.kubeconfig().display(), server.kubeconfig_of("operator").display());
    let two_users = Rollscope::offline().with("KUBECONFIG", files);
    two_users.run("get crp --user operator").refused("operator");
    two_users.run("get crp --user nobody").refused("pass --user with one of: admin, operator");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_printed_command_reaches_the_same_cluster_when_it_is_pasted() {
    let server = sample::hub();
    let flags = format!("--kubeconfig {} --context test-hub", server.kubeconfig().display());
    let refusal = Rollscope::offline().run(&format!("get crp nothing {flags}")).refused("nothing");
    let pasted = refusal.split('`').nth(1).unwrap().strip_prefix("rollscope ").unwrap();
    assert!(Rollscope::offline().run(pasted).ok().contains("crp/checkout"), "{refusal}");
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn kubectl_runs_and_completes_the_plugin() {
    let folder = tempfile::tempdir().unwrap();
    symlink(BINARY, folder.path().join("kubectl-rollscope")).unwrap();
    fs::copy(asset("krew/kubectl_complete-rollscope"), folder.path().join("kubectl_complete-rollscope")).unwrap();
    let installed = Rollscope::offline().with("PATH", folder.path().display());
    assert!(kubectl(&installed, "rollscope pause --help").ok().contains("Usage: kubectl rollscope pause"));
    // A script that was just written can be busy while another test starts a program.
    eventually("a completion", || {
        kubectl(&installed, "__complete rollscope prom").stdout.contains("promote").then_some(())
    });
    assert!(kubectl(&installed, "__complete rollscope pause --rea").ok().contains("--reason"));
}

#[test]
fn help_leaves_out_the_estimators_and_their_flags_still_work() {
    for command in ["", "why", "pause"] {
        let help = Rollscope::offline().run(&format!("{command} --help")).ok();
        assert!(help.contains("--context") && !help.contains("--estimator"), "{help}");
    }
    Rollscope::offline().run("--estimator-port 1 get --from assets/sample-hub.yaml --discover-estimators").ok();
}
