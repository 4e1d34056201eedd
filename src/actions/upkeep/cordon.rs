//! Closing a cluster to new placements, and opening it again.

use serde_json::{Value, json};

use super::{
    outlook::{Done, Outlook},
    writing::write_afresh,
};
use crate::{
    actions::{Operator, Preview, Rehearser, event},
    api::{Detail, Failure, Key, Name, Problem, Query, Record, Write, command, next_step, text},
    cluster::Freshness,
    observe::{self, Sources},
    rollout::{Clusters, Subject, rehearsal::Question},
    state::State,
    systems,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Door {
    Open,
    Closed,
}

/// A cluster's own object, and the system that it belongs to.
pub struct Member {
    pub system: &'static dyn Clusters,
    pub record: Record,
}

impl Member {
    pub async fn find(sources: &Sources, name: &Name) -> Result<Self, Problem> {
        let key = Key::global(name);
        let mut failure = None;
        let mut others = Vec::new();
        let all = || systems::ALL.iter().filter_map(|system| system.clusters());
        for system in all() {
            match sources.reader.get(system.kind(), &key).await {
                Ok(Some(object)) => {
                    return Ok(Self {
                        system,
                        record: Record::decode(system.kind(), &object.to_string(), Detail::Full),
                    });
                }
                Ok(None) | Err(Failure::NotServed | Failure::NotInDump) => {}
                Err(other) => failure = Some(other),
            }
        }
        for system in all() {
            let records = sources.reader.list(&Query::all(system.kind()), Freshness::Cached).await.unwrap_or_default();
            others.extend(records.iter().map(|record| record.meta().name.clone()));
        }
        others.sort_by_key(|other| strsim::levenshtein(other, name));
        Err(match failure {
            Some(failure) if others.is_empty() => Problem::new(
                format!("cannot read the cluster {name}: {failure}"),
                next_step!["check the login and the context with ", command!("kubectl auth whoami")],
            ),
            _ if others.is_empty() => {
                Problem::new("there are no member clusters here", "choose the hub with --context")
            }
            _ => Problem::new(
                format!("there is no cluster {name}"),
                format!("choose from {}", text::some_of(&others, 8)),
            ),
        })
    }

    pub fn subject(&self) -> Subject {
        Subject { kind: self.record.kind, key: self.record.key(), uid: self.record.meta().uid.clone() }
    }

    /// `None` if it is so already. A patch replaces the whole list, so the other taints are sent as they are.
    pub fn set(&self, door: Door) -> Option<Write> {
        let cordon = self.system.maintenance().cordon_taint();
        let mut taints = self.record.body()?["spec"]["taints"].as_array().cloned().unwrap_or_default();
        let is_cordon = |taint: &Value| taint["key"] == cordon["key"];
        let reason = match (door, taints.iter().any(is_cordon)) {
            (Door::Closed, false) => {
                taints.push(cordon.clone());
                "add the taint"
            }
            (Door::Open, true) => {
                taints.retain(|taint| !is_cordon(taint));
                "remove the taint"
            }
            _ => return None,
        };
        let patch = json!({"spec": {"taints": Some(taints).filter(|taints| !taints.is_empty())}});
        Some(Write::patch(self.record.kind, self.record.meta(), patch, format!("{reason} {}", cordon["key"].as_str()?)))
    }

    /// The taint goes first, or the scheduler would turn the cluster down again.
    async fn writes(&self, sources: &Sources, door: Door) -> Result<Vec<Write>, Problem> {
        let mut writes = Vec::from_iter(self.set(door));
        if door == Door::Open {
            let maintenance = self.system.maintenance();
            let mut state = State::read_from(sources.reader.provenance());
            let needs = maintenance.eviction_needs();
            observe::load_into(&mut state, &*sources.reader, &needs, Freshness::Consistent, sources.clock.now()).await;
            let unread =
                needs.iter().map(|query| (query.kind, state.feed(query.kind))).filter(|(_, feed)| !feed.is_absent());
            if let Some(gap) = unread.into_iter().find_map(|(kind, feed)| feed.gap(kind)) {
                return Err(crate::rollout::problem(&gap));
            }
            writes.extend(maintenance.cancel_evictions(&state, &self.record.meta().name));
        }
        Ok(writes)
    }
}

pub async fn preview(sources: &Sources, cluster: &Name, door: Door) -> Result<Outlook, Problem> {
    let member = Member::find(sources, cluster).await?;
    let writes = member.writes(sources, door).await?;
    let mut rehearser = Rehearser::new(sources).await.map_err(Preview::unreachable)?;
    let edits = rehearser.edits_of(&writes).await;
    let mut rehearsals = rehearser.rehearse(&rehearser.premise(Question::Apply, edits)).await;
    rehearsals.retain(|rehearsal| !rehearsal.is_empty());
    let evictions = writes.iter().filter(|write| write.kind != member.record.kind && !write.is_status()).count();
    let (summary, note) = match door {
        Door::Closed if writes.is_empty() => (format!("{cluster} is cordoned already"), None),
        Door::Open if writes.is_empty() => {
            (format!("{cluster} is not cordoned, and nothing is being evicted from it"), None)
        }
        Door::Closed => (
            format!("Cordon {cluster}"),
            Some("Nothing new is placed there. What is there stays, and still gets updates.".to_owned()),
        ),
        Door::Open if evictions > 0 => (
            format!("Uncordon {cluster}"),
            Some(format!("This takes back {}.", text::count(evictions, "unfinished eviction"))),
        ),
        Door::Open => (
            format!("Uncordon {cluster}"),
            Some("What another cluster has taken over does not come back by itself.".to_owned()),
        ),
    };
    Ok(Outlook { summary, writes, rehearsals, notes: Vec::from_iter(note), ..Outlook::default() })
}

pub async fn set(operator: &Operator, cluster: &Name, door: Door) -> Result<Done, Problem> {
    let sources = &operator.sources();
    let plan = || async move { Member::find(sources, cluster).await?.writes(sources, door).await };
    let made = write_afresh(operator, plan).await?;
    let (verb, reason) = if door == Door::Closed { ("cordon", "Cordoned") } else { ("uncordon", "Uncordoned") };
    let mut summary = format!("{cluster} is {}.", reason.to_lowercase());
    if !made.is_empty() {
        let subject = Member::find(sources, cluster).await?.subject();
        let words = format!("{} {cluster}", text::capitalized(verb));
        summary.extend(
            event::record(&operator.cluster, &operator.user, &subject, [verb, reason], &words)
                .await
                .map(|remark| format!(" {remark}")),
        );
    }
    Ok(Done { summary, ..Done::default() })
}
