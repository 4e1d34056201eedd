//! What to do when a member has refused a manifest. The advice follows from the member's own words.

use super::{Code, diagnosis::describe_on_member};
use crate::api::{Command, Identity, Name, NextStep, command, next_step, text};

pub struct Refusal {
    pub code: Code,
    /// The member's words, without the wrapping that the hub gave them.
    pub gist: String,
    pub next: NextStep,
}

fn gist(message: &str) -> String {
    let wrappers = ["Failed to apply all manifests", "Failed to apply the manifest", "failed to apply"];
    let inner = wrappers.iter().find_map(|wrapper| Some(message.strip_prefix(wrapper)?.split_once(": ")?.1));
    text::shorten(inner.unwrap_or(message), 100)
}

pub fn explain(message: &str, manifest: &Identity, cluster: &Name) -> Refusal {
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let kubectl = |verb: Command| Command::on_member(cluster).and(verb);
    let (code, next) = if says(&["failed calling webhook"]) {
        let list = kubectl(command!("get validatingwebhookconfigurations,mutatingwebhookconfigurations"));
        (
            Code::ApplyFailed,
            next_step![format!("an admission webhook on {cluster} does not answer; find it with "), list],
        )
    } else if says(&["denied the request", "denied request", "violates podsecurity"]) {
        (
            Code::ApplyFailed,
            format!("an admission rule on {cluster} refuses it: meet that rule on the hub, or have it changed").into(),
        )
    } else if says(&["exceeded quota", "must specify limits", "must specify requests"]) {
        let quotas = kubectl(command!("describe resourcequota")).in_namespace(&manifest.namespace);
        (Code::ApplyFailed, next_step!["raise the quota, or ask for less; see ", quotas])
    } else if says(&["unauthorized", "provide credentials", "x509:", "token has expired"]) {
        (
            Code::ClusterCredentials,
            format!("renew the credentials with which the hub reaches {cluster}; the manifest is not at fault").into(),
        )
    } else if says(&["is forbidden: user"]) {
        (
            Code::ClusterCredentials,
            format!("give the hub's account on {cluster} the right that the message names").into(),
        )
    } else if says(&[
        "dial tcp",
        "connection refused",
        "i/o timeout",
        "deadline exceeded",
        "no such host",
        "etcdserver:",
    ]) {
        let ready = kubectl(command!("get --raw /readyz"));
        (
            Code::ClusterUnreachable,
            next_step![format!("check the API server of {cluster}, and the hub's way to it: "), ready],
        )
    } else if says(&["immutable", "updates to statefulset spec"]) {
        let next = "that field cannot be changed: put it back on the hub, or give the object a new name";
        (Code::ApplyFailed, next.into())
    } else if says(&["no matches for kind", "could not find the requested resource"]) {
        (
            Code::ApplyFailed,
            format!("install the CRD of {} on {cluster}, or use an apiVersion that it serves", manifest.kind).into(),
        )
    } else if says(&["already allocated"]) {
        (
            Code::ApplyFailed,
            format!("another Service on {cluster} has that port or address: choose another on the hub").into(),
        )
    } else if says(&[" is invalid", "unknown field", "cannot unmarshal", "too long"]) {
        (Code::ApplyFailed, "fix the field that it names, in the manifest or in its override".into())
    } else {
        (Code::ApplyFailed, next_step!["see more with ", describe_on_member(cluster, manifest)])
    };
    Refusal { code, gist: gist(message), next }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Key;

    #[test]
    fn the_advice_follows_from_the_error_and_an_unknown_one_gets_a_command() {
        let web = Identity::new("apps/v1", "Deployment", Key::new("shop", "web"));
        for (message, code, advice) in [
            ("Unauthorized", Code::ClusterCredentials, "credentials"),
            ("Get \"https://west:6443\": dial tcp: i/o timeout", Code::ClusterUnreachable, "readyz"),
            ("failed calling webhook \"a.example.com\": dial tcp: connection refused", Code::ApplyFailed, "webhook"),
            ("Deployment.apps \"web\" is invalid: spec.selector: field is immutable", Code::ApplyFailed, "put it back"),
            ("the moon is full", Code::ApplyFailed, "kubectl --context west describe deployments.apps web -n shop"),
        ] {
            let refusal = explain(&format!("Failed to apply all manifests (0/1): {message}"), &web, &"west".into());
            assert_eq!((refusal.code, &*refusal.gist), (code, message));
            assert!(refusal.next.to_string().contains(advice), "{}", refusal.next);
        }
    }
}
