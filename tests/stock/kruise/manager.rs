//! Installs and removes Kruise's manager, and edits a set as its users would.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::{
    kruise::{
        kubelet::{PODS, name},
        lab::{Lab, SET, template},
    },
    stock::programs::{self, Stock},
    support::eventually,
};

pub const WEB: &str = "cloneset/shop/web";
pub const ALPHA_SET: &str = "/apis/apps.kruise.io/v1alpha1/namespaces/shop/clonesets/web";
pub const ALPHA: &str = "apps.kruise.io/v1alpha1";
pub const BETA: &str = "apps.kruise.io/v1beta1";
const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/clonesets.apps.kruise.io";

pub fn lab() -> Lab {
    let server = programs::server_for("kruise.io");
    for namespace in ["kruise-system", "shop"] {
        server.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}));
    }
    Lab::on(server)
}

/// Its releases up to v1.9.0 serve CloneSets only as `v1alpha1`.
pub fn serves_beta(lab: &Lab) -> bool {
    lab.server.get(CRD)["spec"]["versions"].as_array().unwrap().iter().any(|version| version["name"] == "v1beta1")
}

/// Kruise's admission webhooks for CloneSets and pods. The manager adds its certificate authority to them.
fn configurations(lab: &Lab, port: u16) -> [Value; 2] {
    let of_sets = if serves_beta(lab) { "apps-kruise-io-cloneset" } else { "apps-kruise-io-v1alpha1-cloneset" };
    [("Mutating", "mutate", ["CREATE"].as_slice()), ("Validating", "validate", &["UPDATE", "DELETE"])].map(|(kind, verb, on_pods)| {
        let sets = json!({"apiGroups": ["apps.kruise.io"], "apiVersions": ["v1alpha1", "v1beta1"], "resources": ["clonesets"], "operations": ["CREATE", "UPDATE"]});
        let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": on_pods});
        let webhooks = [(of_sets, sets), ("pod", pods)].map(|(subject, rule)| {
            json!({"name": format!("{subject}.{verb}.test"), "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 30,
                "clientConfig": {"url": format!("https://127.0.0.1:{port}/{verb}-{subject}")}})
        });
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": format!("kruise-{}-webhook-configuration", kind.to_lowercase())}, "webhooks": webhooks})
    })
}

/// What the server would make of a new set. As v1alpha1, that takes both admission and conversion.
fn trial(lab: &Lab, version: &str) -> (u16, Value) {
    let set = json!({"apiVersion": format!("apps.kruise.io/{version}"), "kind": "CloneSet", "metadata": {"name": "trial"},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template("web:1")}});
    lab.server.call("POST", &format!("/apis/apps.kruise.io/{version}/namespaces/shop/clonesets?dryRun=All"), Some(&set))
}

/// Gives the manager once its webhooks answer.
pub fn install(lab: &Lab) -> Stock {
    let port = programs::free_port();
    for configuration in configurations(lab, port) {
        lab.server.create(&configuration);
    }
    if serves_beta(lab) {
        let webhook = json!({"clientConfig": {"url": format!("https://127.0.0.1:{port}/convert")}, "conversionReviewVersions": ["v1"]});
        lab.server.patch(CRD, &json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}}));
    }
    let manager = Stock::kruise_manager(&lab.server, port);
    eventually("Kruise's webhooks", || {
        (trial(lab, "v1alpha1").1["spec"]["updateStrategy"]["maxUnavailable"] == "20%").then_some(())
    });
    manager
}

/// Without the manager, its admission webhooks refuse every write to a set or a pod.
pub fn remove_admission(lab: &Lab) {
    for configuration in configurations(lab, 0) {
        lab.server.expect("DELETE", &lab.server.path_of(&configuration), None);
    }
    eventually("the webhooks to go", || (trial(lab, "v1beta1").0 == 201).then_some(()));
}

/// The set's template as it is stored, with another image.
pub fn with_image(lab: &Lab, image: &str) -> Value {
    let mut template = lab.server.get(SET)["spec"]["template"].take();
    template["spec"]["containers"][0]["image"] = image.into();
    template
}

/// Gives each pod its own time of becoming ready, in no order of names. Kruise breaks ties at random.
pub fn untie(lab: &Lab) {
    for (index, mut pod) in (0..).zip(lab.list(PODS)) {
        let mut conditions = pod["status"]["conditions"].take();
        let ready = conditions.as_array_mut().unwrap().iter_mut().find(|condition| condition["type"] == "Ready");
        ready.unwrap()["lastTransitionTime"] = json!(Utc::now() - TimeDelta::minutes(10 + index * 5 % 17));
        lab.server.patch(&format!("{PODS}/{}/status", name(&pod)), &json!({"status": {"conditions": conditions}}));
    }
}

/// Waits until `plan` would write nothing, so that it agrees with the manager even on the status.
#[track_caller]
pub fn until_agreed(lab: &Lab) {
    let mut last = Value::Null;
    lab.until("plan to have nothing left to write", |_, _| {
        let writes = lab.viewer.item(&format!("plan {WEB}"))["writes"].take();
        if writes != last && writes != json!([]) {
            eprintln!("still planned: {writes}");
        }
        last = writes;
        last == json!([])
    });
}
