//! No credential gets into a preview, an error, a dump or a recording, and the masks make no answer wrong.

mod refusals;

use rollscope::{
    api::{Change, Detail, Kind, Query, Record},
    cluster::{
        Freshness, Reader,
        recording::{Player, Recorder},
    },
};
use serde_json::{Value, json};

use crate::support::{Rollscope, server::documents};

const ENVELOPE: &str = include_str!("../cases/dumps/fleet-undo-secret-in-envelope.json");
const KARMADA: &str = include_str!("../cases/dumps/karmada-override-sets-replicas.yaml");
const CLONESET: &str = include_str!("../samples/cloneset.yaml");
/// The Secret's password in the two snapshots of `ENVELOPE`.
const OLD: &str = "T0xELVBBU1NXT1JE";
const NEW: &str = "TkVXLVBBU1NXT1JE";
const REFUSAL: &str = r#"admission webhook "strength" denied the request: "#;

fn ask(command: &str, dump: &str) -> String {
    Rollscope::offline().feed(&format!("{command} --from - --now 2026-03-02T10:00:00Z"), dump.as_bytes()).ok()
}

fn of_kind<'a>(objects: &'a mut [Value], kind: &'a str) -> impl Iterator<Item = &'a mut Value> {
    objects.iter_mut().filter(move |object| object["kind"] == kind)
}

/// The hub of `ENVELOPE`, where the two snapshots of `checkout` hold only these manifests.
fn releases(manifests: [Value; 2]) -> Vec<Value> {
    let mut hub = documents(ENVELOPE);
    for (index, manifest) in manifests.into_iter().enumerate() {
        let name = format!("checkout-{index}-snapshot");
        let snapshot = hub.iter_mut().find(|object| object["metadata"]["name"] == name).unwrap();
        snapshot["spec"]["selectedResources"] = json!([manifest]);
    }
    hub
}

fn manifest(kind: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "login", "namespace": "checkout"}, "data": data})
}

#[test]
fn an_undo_shows_no_secret_from_inside_an_envelope() {
    for format in ["table", "json", "yaml"] {
        let shown = ask(&format!("undo checkout --dry-run -o {format}"), ENVELOPE);
        assert!(shown.contains("password") && !shown.contains(OLD) && !shown.contains(NEW), "{shown}");
    }
}

#[test]
fn a_release_of_only_a_secret_value_reads_as_changed_from_a_dump() {
    for (kind, template) in [("Secret", "§"), ("ConfigMap", "MODE=fast\nDB_PASSWORD=§\n")] {
        let history = |passwords: [&str; 2]| {
            let hub =
                releases(passwords.map(|password| manifest(kind, json!({"app": template.replace('§', password)}))));
            let dump = ask("dump", &json!(hub).to_string());
            assert!(!dump.contains(OLD) && !dump.contains(NEW), "{dump}");
            ask("history checkout --revision 0", &ask("dump", &dump))
        };
        assert!(history([OLD, NEW]).contains("~ /data/app changes (masked)"));
        assert!(history([OLD, OLD]).contains("nothing changes"));
    }
}

#[test]
fn a_dump_keeps_no_digest_that_a_guess_could_be_tested_against() {
    let digests = || {
        let mut dump = documents(&ask("dump checkout", ENVELOPE));
        let snapshot = of_kind(&mut dump, "ClusterResourceSnapshot").next().unwrap();
        [
            "/metadata/annotations/kubernetes-fleet.io~1resource-hash",
            "/spec/selectedResources/2/data/secret.yaml/data/password",
        ]
        .map(|pointer| snapshot.pointer(pointer).unwrap().as_str().unwrap().to_owned())
    };
    for (first, second) in digests().into_iter().zip(digests()) {
        assert!(first.starts_with("(masked)") && first != second, "{first} {second}");
    }
}

#[test]
fn a_dump_with_the_plain_masks_of_earlier_releases_still_opens() {
    let old_dump = ENVELOPE.replace(OLD, "(masked)").replace(NEW, "(masked)");
    assert_eq!(ask("get", &ask("dump", &old_dump)), ask("get", ENVELOPE));
}

#[test]
fn a_cloneset_with_a_password_has_the_same_plan_from_a_dump() {
    let edited = |image: &str, password: &str| {
        let mut hub = documents(CLONESET);
        hub[0]["metadata"]["generation"] = 3.into();
        hub[0]["spec"]["template"]["spec"]["containers"] =
            json!([{"name": "main", "image": image, "env": [{"name": "PASSWORD", "value": password}]}]);
        json!(hub).to_string()
    };
    for (hub, how) in [(edited("web:3", "hunter2"), "in-place"), (edited("web:2", "hunter3"), "recreate")] {
        let dump = ask("dump", &ask("dump", &hub));
        assert!(!dump.contains("hunter"), "{dump}");
        assert!(ask("plan -o json", &dump).contains(how));
        for command in ["plan -o json", "why -o json", "get -o json"] {
            assert_eq!(ask(command, &dump), ask(command, &hub));
        }
    }
}

#[test]
fn a_karmada_override_with_a_password_is_still_compared_with_its_work() {
    let overriders = |password: &str| {
        json!({"plaintext": [
            {"operator": "replace", "path": "/spec/replicas", "value": 0},
            {"operator": "add", "path": "/metadata/annotations", "value": {"team": "shop"}},
            {"operator": "add", "path": "/spec/template/spec/containers/0/env/0/value", "value": password},
        ]})
    };
    let phase = |wanted: &str, selects_everything: bool| {
        let mut hub = documents(KARMADA);
        let policy = of_kind(&mut hub, "OverridePolicy").next().unwrap();
        policy["metadata"]["creationTimestamp"] = "2026-03-02T09:59:59Z".into();
        policy["spec"]["overrideRules"][0]["overriders"] = overriders(wanted);
        if selects_everything {
            policy["spec"]["resourceSelectors"].take();
        }
        let applied = "/metadata/annotations/policy.karmada.io~1applied-overrides";
        for annotation in of_kind(&mut hub, "Work").filter_map(|work| work.pointer_mut(applied)) {
            *annotation = json!([{"policyName": "standby", "overriders": overriders("hunter2")}]).to_string().into();
        }
        let dump = ask("dump", &json!(hub).to_string());
        assert!(!dump.contains("hunter"), "{dump}");
        serde_json::from_str::<Value>(&ask("get -o json", &dump)).unwrap()["items"][0]["phase"].take()
    };
    for selects_everything in [false, true] {
        assert_eq!(phase("hunter2", selects_everything), "complete");
        assert_ne!(phase("hunter3", selects_everything), "complete");
    }
}

/// The placement is listed before the snapshot that says which value is a credential.
fn refused_for_its_password() -> Vec<Value> {
    let mut hub = releases(["hunter1", "hunter2"].map(|password| manifest("ConfigMap", json!({"PASSWORD": password}))));
    for placement in of_kind(&mut hub, "ClusterResourcePlacement") {
        placement["status"]["conditions"][0]["message"] = format!("{REFUSAL}hunter2 is too weak").into();
    }
    hub
}

#[test]
fn a_credential_that_a_webhook_quotes_reaches_no_dump() {
    let dump = ask("dump", &json!(refused_for_its_password()).to_string());
    assert!(dump.contains("request: (masked) is too weak") && !dump.contains("hunter"), "{dump}");
}

#[tokio::test]
async fn a_recording_masks_as_a_dump_does() {
    let mut hub = refused_for_its_password();
    let file = tempfile::NamedTempFile::new().unwrap();
    let now = chrono::Utc::now();
    let kinds = [Kind::ClusterPlacement, Kind::ClusterResourceSnapshot];
    let mut recorder = Recorder::new(file.as_file()).unwrap();
    for kind in kinds {
        let records =
            of_kind(&mut hub, kind.name()).map(|object| Record::decode(kind, &object.to_string(), Detail::Full));
        recorder.record(kind, &Change::Listed(records.collect()), now).unwrap();
    }
    recorder.keyframe(now).unwrap();
    let player = Player::open(file.path()).unwrap();
    player.go_to(player.position_at(now)).unwrap();
    let mut saved = Vec::new();
    for kind in kinds {
        saved.extend(
            player.list(&Query::all(kind).full(), Freshness::Cached).await.unwrap().iter().filter_map(Record::body),
        );
    }
    let text = json!(saved).to_string();
    assert!(text.contains("request: (masked) is too weak") && !text.contains("hunter"), "{text}");
    let passwords: Vec<_> =
        saved.iter().filter_map(|one| one.pointer("/spec/selectedResources/0/data/PASSWORD")).collect();
    assert!(passwords.len() == 2 && passwords[0] != passwords[1], "{passwords:?}");
}
