//! The Event that tells other people of an action.

use serde_json::json;

use super::propose::new_id;
use crate::{
    api::{
        ACTION_LABEL, Key, Kind, Write,
        event::{self, EventType},
        text,
    },
    cluster::Cluster,
    rollout::{Action, Proposal, Subject},
};

/// Returns a remark if the Event could not be written.
pub async fn leave(cluster: &Cluster, user: &str, action: &Action, proposal: &Proposal) -> Option<String> {
    let (reason, why) = match action {
        Action::Pause(note) => ("Paused", note.reason.as_str()),
        Action::Step(_) => ("Stepped", ""),
        Action::Resume => ("Resumed", ""),
        Action::Approve => ("Approved", ""),
        Action::Set(_) => ("LimitsChanged", ""),
        Action::Undo { .. } => ("UndoStarted", ""),
        Action::Start { .. } => ("Started", ""),
    };
    let message = format!("{}, by {}{}{why}", proposal.summary, user, if why.is_empty() { "" } else { ": " });
    write(cluster, &proposal.subject, [action.verb(), reason], &message).await
}

/// For what is done to a cluster. `words` are the verb and the Event's reason.
pub async fn record(
    cluster: &Cluster,
    user: &str,
    subject: &Subject,
    words: [&str; 2],
    summary: &str,
) -> Option<String> {
    write(cluster, subject, words, &format!("{summary}, by {user}")).await
}

async fn write(cluster: &Cluster, subject: &Subject, [verb, reason]: [&str; 2], message: &str) -> Option<String> {
    let now = cluster.clock.now();
    let about = json!({ "apiVersion": subject.kind.api_version(), "kind": subject.kind.name(), "namespace": subject.key.namespace, "name": subject.key.name, "uid": subject.uid });
    let mut event = event::body(about, "rollscope", EventType::Normal, reason, &text::shorten(message, 250), now);
    event["metadata"] = json!({"labels": {ACTION_LABEL: verb}});
    let namespace = if subject.key.is_namespaced() { &subject.key.namespace } else { "default" };
    let key = Key::new(namespace, format!("{:.200}.{}", subject.key.name, new_id()));
    let failure = cluster.writer.write(&Write::create(Kind::Event, key, event, "leave a record")).await.err()?;
    Some(format!("It is done, but no Event records it: {failure}"))
}
