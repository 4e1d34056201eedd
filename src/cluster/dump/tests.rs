use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::api::{Unreadable, kubefleet::Binding, time};

impl Dump {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Problem> {
        let mut index = Index::default();
        read_text(&mut index, "dump", bytes)?;
        Self::of(index, "dump")
    }
}

fn binding(name: &str) -> Value {
    json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourceBinding",
        "metadata": {"name": name, "creationTimestamp": "2026-03-02T10:00:00Z"}, "spec": {"state": "Bound", "targetCluster": "oslo", "newField": 1}})
}

fn names(dump: &Dump) -> Vec<String> {
    let records = dump.select(&Query::all(Kind::ClusterBinding)).unwrap();
    records.iter().map(|record| record.as_model::<Binding>().unwrap().meta.name.to_string()).collect()
}

fn forms() -> Vec<Vec<u8>> {
    let a = binding("a");
    let b = binding("b");
    let to_yaml = |value: &Value| serde_saphyr::to_string(value).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [a, {"apiVersion": "x/v1", "kind": "Unheard"}, b]});
    let yaml = to_yaml(&list);
    // As the server lists built-in kinds, and with the keys sorted, which puts the kind last.
    let untyped = [&a, &b].map(|item| json!({"metadata": item["metadata"], "spec": item["spec"]}));
    let typed_list = json!({"apiVersion": a["apiVersion"], "items": untyped, "kind": "ClusterResourceBindingList"});
    let texts = [
        typed_list.to_string(),
        json!([typed_list]).to_string(),
        to_yaml(&typed_list),
        format!("[{{\"metadata\": {{\"name\": \"stray\"}}}}] {typed_list}"),
        list.to_string(),
        format!("{list:#}"),
        json!([a, b]).to_string(),
        format!("{a}\n{b}\n"),
        json!([list]).to_string(),
        yaml.clone(),
        yaml.replace("/v1beta1", "/v1"),
        yaml.replace('\n', "\r\n"),
        format!("\u{feff}{yaml}"),
        format!("\u{feff}{list}"),
        format!("---\n{}---\n# note\n---\n{}", to_yaml(&a), to_yaml(&b)),
        to_yaml(&json!([a, b])),
        format!("Seen at 10:00: this\n```yaml\n{yaml}```\nAny ideas?"),
        format!("```json\n{a:#}\n```\nand\n```\n{b}\n```"),
        format!("$ kubectl get crb \\\n  -o yaml\n{yaml}$ "),
        format!("[sre@bastion ~]$ k get crb -o json\n{list:#}\n[sre@bastion ~]$"),
        format!(
            "PS C:\\> kubectl get crb a -o yaml\n{}sre@host:~$ kubectl get crb b -o yaml\n{}",
            to_yaml(&a),
            to_yaml(&b)
        ),
    ];
    let utf16 = format!("\u{feff}{}", yaml.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian = format!("\u{feff}{list:#}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    texts.into_iter().map(String::into_bytes).chain([utf16, big_endian]).collect()
}

#[test]
fn every_form_gives_the_same_objects_from_a_file_and_from_a_stream() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hub.yaml");
    for form in forms() {
        fs::write(&path, &form).unwrap();
        for dump in [Dump::from_bytes(&form), Dump::open(&path), Dump::open(folder.path())] {
            let dump = dump.unwrap_or_else(|problem| panic!("{problem}\n{}", String::from_utf8_lossy(&form)));
            assert_eq!(names(&dump), ["a", "b"]);
            assert_eq!(dump.taken(), time::parse("2026-03-02T10:00:00Z"));
        }
    }
}

fn refusal(text: &str) -> String {
    Dump::from_bytes(text.as_bytes()).err().unwrap().cause
}

#[test]
fn damage_is_reported_by_line_without_quoting_the_file() {
    assert!(refusal("```\napiVersion: v1\nitems:\n- a: hunter2\n  b: [1\n c: 2\n```").starts_with("dump, line "));
    let json = refusal("$ cat hub.json\n{\"items\": [\n{\"password\": \"hunter2\" \"b\": 1}]}");
    assert!(json.starts_with("dump, line 3: ") && !json.contains("hunter2"), "{json}");
    assert!(refusal("NAME  GEN  SCHEDULED\nweb   1    True\n").contains("no whole Kubernetes objects"));
    assert!(refusal("status:\n  conditions: []\n").contains("no whole Kubernetes objects"));
    assert!(refusal("apiVersion: v1\nitems: []\nkind: List\n").contains("only an empty list"));
}

/// JSON and YAML with `note` on their third line.
fn noted(note: &str) -> [String; 3] {
    let object = binding("a").to_string().replace("oslo", note);
    [
        format!("{{\n\"items\": [\n{object}\n]}}\n"),
        format!("\n\n{object}\n"),
        format!("kind: List\nitems:\n- {object}\n"),
    ]
}

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let damage = |unit| if unit == u16::from(b'~') { 0xd800 } else { unit };
    format!("\u{feff}{text}").encode_utf16().map(damage).flat_map(bytes_of).collect()
}

#[test]
fn invalid_text_is_refused_with_its_file_and_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hub.json");
    let mut cases = vec![[utf16("a: 1\nb: 2\n", u16::to_le_bytes), vec![b'c']].concat()];
    for text in noted("malm~") {
        let latin1: Vec<_> = text.bytes().map(|byte| if byte == b'~' { 0xf6 } else { byte }).collect();
        cases.push(["\u{feff}".as_bytes(), &latin1].concat());
        cases.extend([latin1, utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes)]);
    }
    for bytes in cases {
        fs::write(&path, &bytes).unwrap();
        for (dump, name) in [(Dump::open(&path), path.to_str().unwrap()), (Dump::from_bytes(&bytes), "dump")] {
            let problem = dump.err().unwrap();
            assert_eq!(
                problem.cause,
                format!("{name}, line 3: the text is not valid UTF-8, or UTF-16 with a byte order mark")
            );
            assert!(problem.next.to_string().starts_with("save it as UTF-8"));
        }
    }
}

#[test]
fn valid_text_outside_ascii_is_kept() {
    let note = "malmö \u{fffd} \u{1f680}";
    for text in noted(note) {
        for bytes in [utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), text.into_bytes()] {
            let records = Dump::from_bytes(&bytes).unwrap().select(&Query::all(Kind::ClusterBinding).full()).unwrap();
            assert_eq!(records[0].body().unwrap()["spec"]["targetCluster"], note);
        }
    }
}

#[test]
fn bombs_are_refused() {
    let levels: String =
        (1..12).map(|n| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(","))).collect();
    assert!(refusal(&format!("l0: &l0 [x]\n{levels}")).contains("expand too far"));
    assert!(
        refusal(&format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), vec!["*a"; 90].join(",")))
            .contains("expand too far")
    );
    assert!(refusal(&format!("a: {}{}", "[".repeat(5000), "]".repeat(5000))).contains("deep"));
}

#[test]
fn one_undecodable_object_hides_no_other() {
    let mut odd = binding("odd");
    odd["spec"]["state"] = 7.into();
    odd["metadata"]["generation"] = "many".into();
    let dump = Dump::from_bytes(json!([odd, binding("fine")]).to_string().as_bytes()).unwrap();
    let records = dump.select(&Query::all(Kind::ClusterBinding)).unwrap();
    assert!(records[0].as_model::<Binding>().is_some());
    assert_eq!(records[1].as_model::<Unreadable>().unwrap().meta.name, "odd");
}

#[test]
fn an_absent_kind_is_not_an_empty_one() {
    let empty = json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "WorkList", "items": []});
    let dump = Dump::from_bytes(empty.to_string().as_bytes()).unwrap();
    assert_eq!(dump.select(&Query::all(Kind::Work)).map(|works| works.len()), Ok(0));
    assert_eq!(dump.select(&Query::all(Kind::ClusterBinding)).err(), Some(Failure::NotInDump));
}

proptest! {
    #![proptest_config(crate::testing::kubefleet::seeded(300))]

    #[test]
    fn damaged_input_is_read_or_refused_with_a_next_step(form in 0..forms().len(), edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4), cut in any::<Option<prop::sample::Index>>()) {
        let mut bytes = forms().swap_remove(form);
        for (at, byte) in edits { *at.get_mut(&mut bytes) = byte; }
        if let Some(cut) = cut { bytes.truncate(cut.index(bytes.len())); }
        match Dump::from_bytes(&bytes) {
            Ok(dump) => prop_assert!(dump.select(&Query::all(Kind::ClusterBinding)).map_or(true, |records| records.len() <= 2)),
            Err(problem) => prop_assert!(problem.cause.starts_with("dump") && !problem.next.to_string().is_empty()),
        }
    }
}
