//! Resolving hand edits on one cluster: putting the hub's values back, or making the override that keeps them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::outlook::{Done, Outlook};
use crate::{
    actions::{Operator, dry_run::refused, ownership, reading::read_evidence},
    api::{
        Detail, Failure, Identity, Kind, Name, Problem, Record, RolloutRef, Write, command,
        member::{Urgency, Visit, resolution},
        merge_patch, next_step, secrets, text,
    },
    cluster::{Freshness, Reader},
    observe::{self, Sources},
    rollout::{
        Clusters, Drifted, Moment, Part, problem,
        rehearsal::{ChangeKind, Effect, ManifestEffect, Rehearsal},
    },
    state::{Scope, State},
    systems,
};

/// The drifted fields of one rollout on one cluster.
#[derive(Debug, Clone, PartialEq)]
pub struct HandEdits {
    pub rollout: RolloutRef,
    pub cluster: Name,
    /// Only this manifest, as `drift` names it.
    pub manifest: Option<String>,
    /// Only these JSON pointers.
    pub fields: Vec<Name>,
}

/// One object that has drifted.
struct Found {
    kind: Kind,
    identity: Identity,
    /// As the hub has it for this cluster.
    sent: Value,
    fields: Vec<(Name, Drifted)>,
}

impl HandEdits {
    fn system(&self) -> Result<&'static dyn Clusters, Problem> {
        let refusal = || {
            Problem::new(
                format!("{} is not placed on other clusters, so it has no drift", self.rollout),
                "name a placement or a policy",
            )
        };
        systems::of(&self.rollout).clusters().ok_or_else(refusal)
    }

    async fn find(&self, sources: &Sources) -> Result<(State, Vec<Found>), Problem> {
        let rollout = &self.rollout;
        let clusters = self.system()?;
        let now = sources.clock.now();
        let mut state = sources.state(rollout, Freshness::Consistent).await?;
        let mut visits = clusters.drift_visits(sources.moment(&state, now), rollout);
        visits.retain(|visit| visit.cluster == self.cluster);
        observe::ask_members(&mut state, sources, &Scope::One(rollout.clone()), &[(rollout.clone(), visits)], now)
            .await;
        let moment: Moment = sources.moment(&state, now);
        let mut found = BTreeMap::<Identity, Vec<(Name, Drifted)>>::new();
        for group in clusters.drift(moment, rollout).unwrap_or_default().groups {
            let is_meant = self.manifest.as_ref().is_none_or(|manifest| *manifest == group.manifest)
                && (self.fields.is_empty() || self.fields.contains(&group.path));
            let here = group.clusters.into_iter().find(|drifted| is_meant && drifted.name == self.cluster);
            here.into_iter().for_each(|drifted| {
                found.entry(group.identity.clone()).or_default().push((group.path.clone(), drifted))
            });
        }
        let Some(target) = found.values().flatten().map(|(_, drifted)| drifted.target.clone()).next() else {
            let cause = format!("no such drift of {rollout} is known on {}", self.cluster);
            return Err(Problem::new(
                cause,
                next_step!["see what has drifted with ", command!("rollscope drift {}", rollout)],
            ));
        };
        let system = systems::of(rollout);
        let tables =
            observe::load_tables(&*sources.reader, system.needs(moment, rollout, &Part::Work(target.clone())), now)
                .await;
        let work = system.work(moment, rollout, &target, &tables.iter().collect::<Vec<_>>());
        let with_body = |(identity, fields): (Identity, _)| {
            let sent = work.manifests.iter().find(|manifest| manifest.identity == identity && !manifest.body.is_null());
            let unread = || {
                work.gaps.first().map_or_else(
                    || Problem::new(format!("no Work has {identity}"), "run it again in a moment"),
                    problem,
                )
            };
            Ok(Found { kind: state.kind_of(&identity), sent: sent.ok_or_else(unread)?.body.clone(), identity, fields })
        };
        let found = found.into_iter().map(with_body).collect::<Result<_, Problem>>()?;
        Ok((state, found))
    }

    /// The object on the member, once that is known to be this hub's member.
    async fn live(&self, member: &dyn Reader, found: &Found) -> Result<Option<Value>, Problem> {
        let advice = || format!("name its context with --member {}=CONTEXT", self.cluster);
        let unread =
            |failure| Problem::new(format!("cannot read {} on {}: {failure}", found.identity, self.cluster), advice());
        let live = member.get(found.kind, &found.identity.key()).await.map_err(unread)?;
        let visit = Visit {
            rollout: self.rollout.clone(),
            cluster: self.cluster.clone(),
            delivery: 0,
            urgency: Urgency::Unchecked,
            manifests: [].into(),
            imprint: self.system()?.imprint(),
            comparison: None,
        };
        let doubt = |why| {
            Problem::new(format!("the context for {} may lead to another cluster, as {why}", self.cluster), advice())
        };
        observe::check_imprint(member, &visit, &Vec::from_iter(&live)).await.map_err(doubt)?;
        Ok(live)
    }

    pub(super) async fn preview_revert(&self, sources: &Sources) -> Result<Outlook, Problem> {
        let rollout = &self.rollout;
        let cluster = &self.cluster;
        let (_, all) = self.find(sources).await?;
        if all.iter().flat_map(|found| &found.fields).any(|(_, drifted)| !drifted.is_delivered) {
            return Err(Problem::new(
                format!("the hub's values for {cluster} may be those of a release that it has not been given"),
                next_step![
                    "give it that release, which ends the drift, with ",
                    command!("rollscope step {} --cluster {}", rollout, cluster)
                ],
            ));
        }
        let member = sources.members.reach(cluster).await?;
        let mut writes = Vec::new();
        let mut changes = Vec::new();
        for found in &all {
            let live = self.live(&*member, found).await?;
            let reason = format!("put the hub's values back on {cluster}");
            let paths = found.fields.iter().map(|(path, _)| &**path);
            let reverted =
                live.as_ref().map_or_else(|| found.sent.clone(), |live| resolution::reverted(live, &found.sent, paths));
            let bare = |object: &Value| crate::api::manifest::without_server_fields(found.kind, object.clone());
            changes.extend(ManifestEffect::between(live.as_ref().map(bare).as_ref(), Some(&bare(&reverted))));
            writes.extend(match &live {
                None => Some(Write::create(found.kind, found.identity.key(), reverted, reason)),
                Some(live) => merge_patch(live, &reverted).map(|patch| {
                    let stored = Record::decode(found.kind, &live.to_string(), Detail::Full);
                    Write::patch(found.kind, stored.meta(), patch, reason).over(&stored)
                }),
            });
        }
        let mut rehearsal = Rehearsal::of(rollout);
        let fields = text::count(all.iter().map(|found| found.fields.len()).sum(), "field");
        let summary = if writes.is_empty() {
            format!("{cluster} has the hub's values again already")
        } else {
            format!("Revert {fields} of {rollout} on {cluster}")
        };
        rehearsal.effects.extend(
            (!changes.is_empty())
                .then(|| Effect { wave: Some(1), ..Effect::new(cluster, ChangeKind::Update, changes.into()) }),
        );
        rehearsal.warn_of_effects();
        let notes = Vec::from_iter(
            (!writes.is_empty()).then(|| format!("This writes to {cluster} itself, and not to the hub.")),
        );
        Ok(Outlook { summary, writes, rehearsals: vec![rehearsal], notes, ..Outlook::default() })
    }

    pub(super) async fn revert(&self, operator: &Operator, shown: &Outlook) -> Result<Done, Problem> {
        let member = operator.member_writers.open(&self.cluster).await?;
        let mut writes = shown.writes.clone();
        // A workload's status changes its resourceVersion all the time, so a conflict alone is no news.
        for _ in 0..super::writing::ATTEMPTS {
            while let Some(write) = writes.first() {
                match member.writer.write(write).await {
                    Ok(_) => {}
                    Err(Failure::Conflict) => break,
                    Err(failure) => return Err(refused(write, &failure)),
                }
                // Otherwise the hub's next server-side apply of these fields would meet a conflict with us.
                if let Err(failure) = ownership::give_up(&member, write).await {
                    (operator.progress)(format!("rollscope still owns the fields on {}: {failure}", self.cluster));
                }
                writes.remove(0);
            }
            if writes.is_empty() {
                return Ok(Done {
                    summary: format!("{} has the hub's values again.", self.cluster),
                    moved: vec![self.rollout.clone()],
                    ..Done::default()
                });
            }
            let afresh = self.preview_revert(&operator.sources()).await?;
            let changes = |outlook: &Outlook| {
                outlook
                    .rehearsals
                    .iter()
                    .flat_map(|one| &one.effects)
                    .flat_map(|one| one.manifests.to_vec())
                    .collect::<Vec<_>>()
            };
            if !changes(&afresh).iter().all(|change| changes(shown).contains(change)) {
                break;
            }
            writes = afresh.writes;
        }
        Err(Problem::new(
            format!("the objects on {} have changed since they were shown", self.cluster),
            "look at them, and run it again",
        ))
    }

    /// The overrides as a file for `kubectl apply -f`.
    pub fn as_yaml(&self, overrides: &[Value]) -> String {
        let mut text = format!(
            "# This keeps the hand edits of {} on {}, and changes no other cluster.\n",
            self.rollout, self.cluster
        );
        if overrides.iter().any(secrets::is_masked) {
            text += &format!("# Each {} stands for a credential. Fill those in before you apply it.\n", secrets::MASK);
        }
        let documents =
            overrides.iter().map(|one| crate::page::yaml::escaped(one).unwrap_or_else(|error| format!("# {error}\n")));
        text + &documents.collect::<Vec<_>>().join("---\n")
    }

    /// The overrides that give this cluster, and no other, the values that it has now. Credentials in them are masked.
    pub async fn keeping(&self, sources: &Sources) -> Result<Vec<Value>, Problem> {
        let clusters = self.system()?;
        let (mut state, all) = self.find(sources).await?;
        let needs = all.iter().flat_map(|found| clusters.override_needs(&found.identity)).collect();
        read_evidence(&mut state, &*sources.reader, needs, sources.clock.now()).await;
        let member = sources.members.reach(&self.cluster).await.ok();
        let mut kept = Vec::new();
        for found in &all {
            let live = match &member {
                Some(member) => self.live(&**member, found).await.ok().flatten(),
                None => None,
            };
            if found.fields.iter().any(|(path, _)| path == "/") {
                return Err(Problem::new(
                    format!("{} was deleted on {}", found.identity, self.cluster),
                    "take the cluster out of its policy",
                ));
            }
            let reported = || {
                resolution::as_reported(
                    &found.sent,
                    found.fields.iter().map(|(path, drifted)| (&**path, &*drifted.member)),
                )
            };
            let live = secrets::masked(live.unwrap_or_else(reported));
            let patches = resolution::keeping(&found.sent, &live, found.fields.iter().map(|(path, _)| &**path));
            kept.push((found.identity.clone(), patches));
        }
        Ok(clusters
            .overrides_that_keep(&state, &self.rollout, &self.cluster, &kept)?
            .into_iter()
            .map(secrets::masked)
            .collect())
    }
}
