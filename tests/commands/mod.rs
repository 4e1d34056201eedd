//! The command line on files, with no server.

mod config;
mod limits;
mod numbers;
mod output;
mod own_commands;
mod terminal;

use std::{fs, process::Stdio};

use serde_json::{Value, json};

use crate::support::{Outcome, Rollscope, sample, server::documents};

const SAMPLE: &str = "--from assets/sample-hub.yaml";
const AT_TEN: &str = "--from assets/sample-hub.yaml --now 2026-03-02T10:00:00Z";

fn run(arguments: &str) -> Outcome {
    Rollscope::offline().run(arguments)
}

fn pick(item: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| item[key].clone()).collect()
}

/// Expected values are from the sample's header.
#[test]
fn get_and_plan_keep_the_json_contract() {
    let list = run(&format!("get {AT_TEN} -o json")).json();
    assert_eq!(pick(&list, "apiVersion now"), json!(["rollscope/v1", "2026-03-02T10:00:00Z"]));
    let fields = "ref phase total updated done drifted";
    assert_eq!(
        [pick(&list["items"][0], fields), pick(&list["items"][1], fields)],
        [json!(["crp/audit", "complete", 2, 2, 2, 1]), json!(["crp/checkout", "waiting", 6, 3, 1, 1])]
    );
    assert_eq!(documents(&run(&format!("get {AT_TEN} -o yaml")).ok()), list["items"].as_array().unwrap().clone());

    let plan =
        |second: u8| Rollscope::offline().item(&format!("plan checkout {SAMPLE} --now 2026-03-02T10:00:{second:02}Z"));
    assert_eq!(
        pick(&plan(0)["rollout"], "target maxUnavailable maxSurge maxToRemove maxToAdd waitSeconds gate picked"),
        json!([6, 2, 2, 0, 3, 20, null, []])
    );
    assert_eq!(plan(0)["rollout"]["categories"].as_object().unwrap().len(), 9);
    assert_eq!(pick(&plan(0)["policySnapshot"], "name action prune"), json!(["checkout-0", "keep", []]));
    assert_eq!(plan(20)["writes"], json!([]));
    assert_eq!(plan(21)["rollout"]["picked"], json!(["checkout-us-east-1-00b53d2e"]));
    assert_eq!(
        pick(&plan(21)["writes"][0], "verb kind namespace name"),
        json!(["patch", "ClusterResourceBinding", "", "checkout-us-east-1-00b53d2e"])
    );
}

#[test]
fn why_drift_and_what_if() {
    let offline = Rollscope::offline();
    let causes = offline.item(&format!("why checkout {AT_TEN}"))["causes"].take();
    let unavailable = causes.as_array().unwrap().iter().find(|cause| cause["code"] == "manifest-unavailable").unwrap();
    assert_eq!(pick(unavailable, "clusters manifest"), json!([["eu-central-1"], "Deployment checkout/checkout"]));
    let drift = offline.item(&format!("drift checkout {AT_TEN}"));
    assert_eq!(pick(&drift, "type manifest path"), json!(["drift", "Deployment checkout/checkout", "/spec/replicas"]));
    assert_eq!(
        pick(&drift["clusters"][0], "name hub member firstSeen overwrittenByUpdate"),
        json!(["us-east-2", "3", "5", "2026-03-02T09:12:44Z", true])
    );
    assert_eq!(
        offline.item(&format!("plan checkout {AT_TEN} --max-unavailable 4"))["forecast"]["waves"][0]["targets"],
        json!(["us-east-1", "us-east-2"])
    );
    run(&format!("plan checkout {AT_TEN} --partition 1")).refused("has no partition");
    let previous = run(&format!("why checkout --previous {AT_TEN}"));
    assert!(
        previous.stdout.contains("checkout:2.7.4") && previous.stderr.contains("deleted by hand: PodMonitor"),
        "{previous:?}"
    );
}

#[test]
fn wait_on_a_dump_gives_each_exit_code() {
    let code = |rollout: &str, now: &str| run(&format!("wait {rollout} {SAMPLE} --now 2026-03-02T{now}Z")).code;
    assert_eq!([code("audit", "10:00:00"), code("checkout", "10:00:00"), code("checkout", "11:00:00")], [0, 4, 3]);
}

#[test]
fn a_dump_of_a_dump_gives_the_same_answers_and_no_secret() {
    let mut objects = sample::objects();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db", "namespace": "checkout"}, "data": {"password": "aHVudGVyMg=="}});
    for object in &mut objects {
        for place in ["/spec/selectedResources", "/spec/workload/manifests"] {
            object.pointer_mut(place).into_iter().for_each(|list| list.as_array_mut().unwrap().push(secret.clone()));
        }
        object["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
            secret.to_string().into();
    }
    let original = json!(objects).to_string();
    let ask =
        |command: &str, dump: &str| Rollscope::offline().feed(&format!("{command} --from -"), dump.as_bytes()).ok();
    for format in ["json", "yaml"] {
        let saved = ask(&format!("dump -o {format}"), &original);
        assert!(!saved.contains("aHVudGVyMg"));
        for command in ["plan -o json", "why", "drift"] {
            assert_eq!(ask(command, &saved), ask(command, &original));
        }
    }
    assert!(!ask("why checkout --previous", &original).contains("password"));
}

#[test]
fn text_from_a_cluster_stays_text_in_every_format() {
    let hostile =
        json!(sample::objects()).to_string().replace("Not ready yet", "\\u001b]0;owned\\u0007\\u009b2J\\u202e");
    for format in ["table", "json", "yaml"] {
        let shown = Rollscope::offline().feed(&format!("why --from - -o {format}"), hostile.as_bytes()).ok();
        assert!(shown.contains("owned") && !shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
}

#[test]
fn bad_input_gets_a_cause_and_a_next_step() {
    run("get").refused("there is no kubeconfig");
    run("get --kubeconfig /nonexistent/config").refused("cannot read kubeconfig /nonexistent/config");
    run("get --from nowhere.yaml").refused("cannot read nowhere.yaml");
    run(&format!("plan chekout {SAMPLE}")).refused("did you mean crp/checkout");
    run(&format!("pause checkout {SAMPLE}")).refused("needs a cluster");
    run(&format!("step checkout --dry-run {SAMPLE}")).refused("is not paused");
    run(SAMPLE).refused("needs a terminal");
    run("replay Cargo.toml").refused("is not a recording");
    for usage in ["frob nicate", "get --now noon", "step x --wave --cluster a", "get -o xml", "pause"] {
        assert_eq!(run(usage).code, 2, "{usage}");
    }

    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    run(&format!("get --from {}", file("hub.yaml", "apiVersion: v1\nitems:\n- kind: A\n  name: b: c\n")))
        .refused("hub.yaml, line 4");
    assert!(
        !run(&format!("get --kubeconfig {}", file("torn", "users: [{token: hunter2")))
            .refused("not a valid kubeconfig")
            .contains("hunter2")
    );
    run(&format!("get --config {}", file("c.toml", "\n[theme]\ncolour = 1\n"))).refused("c.toml, line 3");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let config = file("config", &json!({"clusters": [{"name": "c", "cluster": {"server": format!("http://{closed}")}}], "users": [{"name": "u", "user": {}}],
        "contexts": [{"name": "prod-eu", "context": {"cluster": "c", "user": "u"}}]}).to_string());
    run(&format!("get --kubeconfig {config}")).refused("one of: prod-eu");
    run(&format!("--kubeconfig {config} --context prod-eu")).refused("cannot reach");
    run(&format!("why {SAMPLE} --kubeconfig {config} --member east=nope")).refused("--member east=CONTEXT with one of");
    run(&format!(
        "pause x --kubeconfig {config} --context prod-eu --config {}",
        file("r.toml", "read-only-contexts = ['prod-*']")
    ))
    .refused("is read-only");
}

#[test]
fn an_empty_value_is_bad_usage_and_selects_nothing() {
    for arguments in [
        "pause --dry-run --all -n ''",
        "-n ' ' pause --dry-run --all",
        "pause --dry-run --all --namespace=",
        "pause --dry-run --all --context ''",
        "pause --dry-run --all --as ''",
        "pause --dry-run -l ''",
        "pause --dry-run -l 'team!='",
        "pause --dry-run --cluster us-east-1 ''",
        "pause --dry-run ''",
        "resume --dry-run --tag INC-1 ''",
        "resume --dry-run --tag INC-1 -n ''",
        "step checkout --dry-run --cluster ''",
        "history checkout --member east=",
        "get --paused-by ''",
        "dump ''",
    ] {
        let outcome = run(&format!("{arguments} {SAMPLE}"));
        assert!(outcome.code == 2 && outcome.stderr.contains("empty"), "{arguments}: {outcome:?}");
    }
    assert_eq!(run(&format!("resume --dry-run --tag '' {SAMPLE}")).code, 2);
    run(&format!("pause checkout --dry-run --reason '' {SAMPLE}")).ok();
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        Rollscope::offline().command(&format!("dump {SAMPLE}")).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn completions_the_man_page_and_the_plugin_name_come_from_the_definitions() {
    assert!(run("completions zsh").ok().contains("--stuck-after"));
    let manual = run("man").ok();
    let step = manual.split(".SS ").find(|section| section.starts_with("rollscope step")).unwrap();
    assert!(step.contains("\\-\\-until") && manual.contains("\\-\\-kubeconfig"), "{manual}");
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(crate::support::BINARY, folder.path().join("kubectl-rollscope")).unwrap();
    let help = std::process::Command::new(folder.path().join("kubectl-rollscope")).arg("--help").output().unwrap();
    assert!(String::from_utf8_lossy(&help.stdout).contains("Usage: kubectl rollscope"));
}

/// Made by `rollscope record --from assets/sample-hub.yaml`. It must open in every later release.
#[test]
fn a_recording_in_format_1_keeps_opening() {
    let recorded = run("plan -o json --from tests/commands/format-1.rec --now 2026-03-02T10:00:21Z").json();
    assert_eq!(recorded["items"][1]["rollout"]["picked"], json!(["checkout-us-east-1-00b53d2e"]));
    assert_eq!(
        run("why --from tests/commands/format-1.rec --now 2026-03-02T10:00:00Z").ok(),
        run(&format!("why {AT_TEN}")).ok()
    );
}

#[test]
fn a_yaml_dump_that_is_cut_short_at_any_line_is_refused() {
    let whole = run("dump --from assets/sample-hub.yaml -o yaml").ok();
    let read = |text: &str| Rollscope::offline().feed("get --from -", text.as_bytes());
    assert_eq!(read(&whole).ok(), run("get --from assets/sample-hub.yaml").ok());
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    for kept in (5..lines.len()).step_by(61).chain([lines.len() - 1]) {
        let outcome = read(&lines[..kept].concat());
        assert!(outcome.code == 1 && outcome.stdout.is_empty(), "{kept} lines: {outcome:#?}");
    }
}

#[test]
fn a_file_that_does_not_parse_is_refused_with_its_line_and_utf_16_is_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let with = |command: &str, bytes: &[u8]| {
        std::fs::write(file.path(), bytes).unwrap();
        run(&format!("{command} {}", file.path().display()))
    };
    let dump = "get --from";
    let config = "get --from assets/sample-hub.yaml --config";
    let checks = "promote checkout --dry-run --from assets/sample-hub.yaml --checks";
    for (command, text, words) in [
        (dump, "apiVersion:\u{a0}v1\nkind: List\n", "this is not valid YAML"),
        (dump, "apiVersion: v1\nmetadata:\n  a: b\n\tname: web\n", "line 3: this is not valid YAML"),
        (config, "[theme]\ncolor = “never”\n", "line 2: this is not valid TOML"),
        (config, "```toml\n[theme]\n```\n", "line 1: this is not valid TOML"),
        (checks, "checks: []\nchecks: []\n", "line 2: this is not valid YAML, or has a key twice"),
        ("demo", "warmUp:\u{a0}5\nevents: []\n", "this is not valid YAML"),
    ] {
        let refusal = with(command, text.as_bytes()).refused(words);
        assert!(refusal.contains("curly quotes") && !refusal.contains("Policy"), "{refusal}");
    }
    let utf_16: Vec<_> = "\u{feff}[theme]\r\ncolour = 1\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    with(config, &utf_16).refused("line 2: unknown field `colour`");
}
