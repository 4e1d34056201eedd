//! The release before the one on the hub. Karmada keeps none, so it is put together from what members show.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{
    on_hub::{self, identity_of},
    replica_sets::{self, PodRevision},
    reverse::{Overridden, overlap, reverse},
};
use crate::{
    api::{
        Identity, Key, Kind, Meta, Name, Record, Time,
        karmada::*,
        manifest::{is_job, remove_fields},
        pause::{Found, Pause},
        time,
    },
    rollout::{MemberAnswer, content::Content},
    systems::karmada::{act::governed::Governed, decide::delivery},
};

/// Edits this close together are one release: about as long as an apply takes.
const APPLY_SECONDS: i64 = 10;
/// Karmada labels a new template within this long, and that is no edit.
const CLAIM_SECONDS: i64 = 3;

pub struct Earlier {
    pub content: Content,
    /// Where it was read, and the members that were seen to run it.
    pub member: Name,
    pub targets: Vec<Name>,
    /// Why a part of it is not known.
    pub gap: Option<String>,
    /// The member has gone back to an earlier ReplicaSet, so this is what was taken back.
    pub was_taken_back: bool,
}

/// What one member shows of one template before the release.
enum Before {
    Same,
    Absent,
    /// The template as it was, and the changes that an override made.
    Changed(Value, Vec<Overridden>),
}

pub struct Search<'a> {
    governed: &'a Governed<'a>,
    current: &'a Content,
    /// The members that answered, the best to believe first.
    members: Vec<(&'a Name, &'a [Record])>,
    found: Option<Found>,
    paused_at: Option<Time>,
    /// The start of the release.
    since: Option<Time>,
}

/// The JSON pointers that an override policy can set.
fn paths_of(policy: &Value) -> Vec<String> {
    let rules = policy["spec"]["overrideRules"].as_array().cloned().unwrap_or_else(|| vec![policy["spec"].clone()]);
    let mut paths = Vec::new();
    for (kind, patches) in rules.iter().filter_map(|rule| rule["overriders"].as_object()).flatten() {
        let in_containers = |field: &str| format!("/spec/template/spec/containers/*/{field}");
        for patch in patches.as_array().into_iter().flatten() {
            paths.push(match kind.as_str() {
                "imageOverrider" => in_containers("image"),
                "commandOverrider" => in_containers("command"),
                "argsOverrider" => in_containers("args"),
                "labelsOverrider" => "/metadata/labels".to_owned(),
                "annotationsOverrider" => "/metadata/annotations".to_owned(),
                _ => patch["path"].as_str().or(patch["fieldPath"].as_str()).unwrap_or_default().to_owned(),
            });
        }
    }
    paths
}

/// A member's object, with only the labels and annotations that Karmada gave it.
fn as_dispatched(record: &Record, work: &Value) -> Option<Value> {
    let mut object = record.body()?;
    for map in ["labels", "annotations"] {
        let listed = record.meta().annotations.get(&format!("resourcetemplate.karmada.io/managed-{map}"));
        let is_managed = |key: &str| match listed {
            Some(keys) => keys.split(',').any(|listed| listed == key),
            None => work["metadata"][map].get(key).is_some(),
        };
        if let Some(entries) = object["metadata"].get_mut(map).and_then(Value::as_object_mut) {
            entries.retain(|key, _| is_managed(key));
        }
    }
    Some(on_hub::bare(record.kind, object))
}

impl<'a> Search<'a> {
    pub fn new(governed: &'a Governed<'a>, current: &'a Content, answers: &'a [MemberAnswer]) -> Self {
        let pause = governed.policy.and_then(|policy| Pause::read(policy.kind(), &policy.meta).ok()?);
        let templates =
            governed.judged().into_iter().filter_map(|one| on_hub::record(governed, &one.spec.resource.identity()));
        let overrides = on_hub::overrides(governed).into_iter().map(|policy| &policy.meta);
        let newest = templates.map(Record::meta).chain(overrides).filter_map(Meta::last_change).max();
        let applied = newest.map(|newest| time::after(newest, -APPLY_SECONDS));
        let members = answers.iter().filter_map(|answer| Some((&answer.cluster, &answer.records.as_ref().ok()?[..])));
        Self {
            governed,
            current,
            members: members.collect(),
            since: pause.as_ref().map_or(applied, |pause| applied.min(Some(pause.at))),
            paused_at: pause.as_ref().map(|pause| pause.at),
            found: pause.and_then(|pause| pause.found),
        }
    }

    fn is_touched(&self, meta: &Meta) -> bool {
        meta.last_change().is_none_or(|changed| Some(changed) >= self.since)
    }

    /// Whether the release can have changed what this binding sends.
    pub fn concerns(&self, binding: &Binding) -> bool {
        let template = on_hub::record(self.governed, &binding.spec.resource.identity());
        let overrides = on_hub::overrides(self.governed);
        let mut own = overrides.iter().filter(|policy| on_hub::applies(self.governed, policy, binding));
        self.governed.named.is_some()
            || binding.meta.creation_timestamp >= self.since
            || template.is_some_and(|template| self.is_touched(template.meta()))
            || own.any(|policy| self.is_touched(&policy.meta))
    }

    /// Whether the release made it, and did not only find it with a policy that is itself new.
    fn is_new(&self, meta: &Meta) -> bool {
        let first_applied = self.governed.policy.and_then(|policy| policy.meta.creation_timestamp);
        meta.creation_timestamp >= self.since
            && meta.creation_timestamp > first_applied.map(|at| time::after(at, CLAIM_SECONDS))
    }

    fn is_edited(&self, meta: &Meta) -> bool {
        let claimed =
            meta.creation_timestamp.max(self.governed.policy.and_then(|policy| policy.meta.creation_timestamp));
        let is_rewritten = match meta.generation {
            0 => meta.managers.edited > claimed.map(|at| time::after(at, CLAIM_SECONDS)),
            generation => generation > 1,
        };
        is_rewritten && self.is_touched(meta)
    }

    /// The overrides that the pause found, where they differ from those on the hub now.
    fn found_overrides(&self) -> Option<Content> {
        let found = on_hub::content(self.found.as_ref()?.overrides.clone()?);
        let present = self.current.only(|identity, _| on_hub::is_override(identity));
        // One that holds a credential was not kept, so it can only be used as it is now.
        let is_kept = |identity: &Identity, manifest: &Value| {
            !manifest["spec"].is_null()
                || on_hub::record(self.governed, identity).is_none_or(|live| self.is_edited(live.meta()))
        };
        let found = present.only(|identity, _| found.get(identity).is_some()).with(&found.only(is_kept));
        (found.digest() != present.digest()).then_some(found)
    }

    /// Whether an override has been edited during the pause, and is again as the pause found it.
    fn has_returned(&self, identity: &Identity, meta: &Meta) -> bool {
        let found = self.found.as_ref().and_then(|found| found.overrides.clone()).map(on_hub::content);
        meta.last_change() > self.paused_at
            && found.is_some_and(|found| found.digest_at(identity) == self.current.digest_at(identity))
    }

    /// The paths that only an earlier override can have set.
    fn foreign_paths(&self) -> Vec<String> {
        let Some(found) = self.found_overrides() else { return Vec::new() };
        let changed =
            found.iter().filter(|(identity, _)| found.digest_at(identity) != self.current.digest_at(identity));
        changed.flat_map(|(_, policy)| paths_of(policy)).collect()
    }

    fn reversed(&self, binding: &Binding, mut new: Value, mut old: Value) -> Option<Before> {
        let identity = binding.spec.resource.identity();
        let hub = self.current.get(&identity)?;
        for side in [&mut new, &mut old] {
            remove_fields(side, "/spec", &["replicas"]);
        }
        let (mut template, overridden) = reverse(hub, &new, &old, &self.foreign_paths());
        // What differs in an object that nobody has edited is a change on the member.
        let is_named = self.governed.named.is_some() && self.governed.bindings.len() == 1;
        if !is_named && on_hub::record(self.governed, &identity).is_some_and(|live| !self.is_touched(live.meta())) {
            template = hub.clone();
        }
        Some(if template == *hub && overridden.is_empty() {
            Before::Same
        } else {
            Before::Changed(template, overridden)
        })
    }

    /// From the object that a held member runs. `None` if that member cannot tell.
    fn on_held_member(&self, binding: &'a Binding, cluster: &Name, records: &[Record]) -> Option<Before> {
        let template = &binding.spec.resource;
        let kind = Kind::of_manifest(&template.identity());
        let Some(live) = records.iter().find(|record| record.kind == kind && record.key() == template.key()) else {
            return (binding.meta.creation_timestamp >= self.since).then_some(Before::Absent);
        };
        if is_job(self.current.get(&template.identity())?) {
            return Some(Before::Same);
        }
        let works = self.governed.state.answer(&delivery::whole_works(binding));
        let is_its_work = |work: &&Record| {
            work.parent() == Some(binding.meta.key()) && *work.meta().namespace == *execution_namespace(cluster)
        };
        let work = works.records().find(is_its_work)?.body()?.pointer_mut("/spec/workload/manifests/0")?.take();
        if !replica_sets::is_from(template, live) {
            return None;
        }
        let old = as_dispatched(live, &work)?;
        self.reversed(binding, on_hub::bare(kind, work), old)
    }

    /// From two of a member's revisions.
    fn between(&self, binding: &Binding, new: &PodRevision, old: &PodRevision) -> Option<Before> {
        self.reversed(binding, new.manifest.clone(), old.manifest.clone())
    }

    /// From a member that has the release. Only workloads leave a trace there.
    fn on_updated_member(&self, binding: &Binding, records: &[Record]) -> Option<Before> {
        let meta = on_hub::record(self.governed, &binding.spec.resource.identity())?.meta();
        let revisions = replica_sets::of(&binding.spec.resource, records);
        match &revisions[..] {
            _ if self.is_new(meta) && !self.is_edited(meta) => Some(Before::Absent),
            [] => (!self.is_edited(meta)).then_some(Before::Same),
            [new, ..] if new.created.is_some() && new.created < self.since && !new.is_reused => Some(Before::Same),
            [_] => Some(Before::Same),
            [new, earlier @ ..] => {
                let old = earlier.iter().find(|old| old.has_ready_pods).or(earlier.first())?;
                self.between(binding, new, old)
            }
        }
    }

    /// The first held member that has not been given the release, or else the revisions of those that have.
    pub fn run(&self) -> Option<Earlier> {
        let held = self.members.iter().filter(|(cluster, _)| self.governed.holds(cluster));
        let behind: Vec<_> = held
            .filter(|(cluster, records)| {
                let mut on_it =
                    self.governed.judged().into_iter().filter(|binding| binding.targets().contains(cluster));
                on_it.any(|binding| {
                    matches!(self.on_held_member(binding, cluster, records), Some(Before::Absent | Before::Changed(..)))
                })
            })
            .copied()
            .collect();
        if !behind.is_empty() {
            let earlier =
                self.compose(&behind, |binding, cluster, records| self.on_held_member(binding, cluster, records))?;
            return Some(Earlier {
                targets: behind.iter().map(|(cluster, _)| (*cluster).clone()).collect(),
                ..earlier
            });
        }
        let earlier = self.compose(&self.members, |binding, _, records| self.on_updated_member(binding, records))?;
        let is_reused = |binding: &Binding| {
            let is_touched = on_hub::record(self.governed, &binding.spec.resource.identity())
                .is_some_and(|live| self.is_touched(live.meta()));
            let mut newest = self
                .members
                .iter()
                .filter_map(|(_, records)| replica_sets::of(&binding.spec.resource, records).into_iter().next());
            is_touched && newest.any(|revision| revision.is_reused)
        };
        Some(Earlier { was_taken_back: self.governed.judged().into_iter().any(is_reused), ..earlier })
    }

    /// One of the revisions that a member keeps of a workload, with everything else as it is now.
    pub fn of_revision(&self, binding: &Binding, new: &PodRevision, old: &PodRevision) -> Result<Content, String> {
        let hub = self.current.get(&binding.spec.resource.identity()).cloned().unwrap_or_default();
        let (template, overridden) = reverse(&hub, &new.manifest, &old.manifest, &[]);
        match overridden.first() {
            Some(Overridden { path, .. }) => Err(format!("an override or a later edit sets {path}")),
            None => Ok(self.current.with(&on_hub::content(vec![template]))),
        }
    }

    fn compose(
        &self,
        members: &[(&'a Name, &'a [Record])],
        read: impl Fn(&'a Binding, &Name, &[Record]) -> Option<Before>,
    ) -> Option<Earlier> {
        let mut content = self.current.clone();
        let mut gap = None;
        let mut overridden = Vec::new();
        for binding in self.governed.judged() {
            let identity = binding.spec.resource.identity();
            let on_it = members.iter().filter(|(cluster, _)| binding.targets().contains(cluster));
            let mut views: Vec<_> =
                on_it.filter_map(|(cluster, records)| Some((*cluster, read(binding, cluster, records)?))).collect();
            // The member that an override changes least shows the template best.
            views.sort_by_key(|(_, before)| match before {
                Before::Absent => 0,
                Before::Changed(_, overridden) => overridden.len(),
                Before::Same => usize::MAX,
            });
            match views.first() {
                Some((_, Before::Absent)) => content = content.only(|other, _| *other != identity),
                Some((_, Before::Changed(template, _))) => {
                    content = content.with(&on_hub::content(vec![template.clone()]))
                }
                Some((_, Before::Same)) => {}
                None if on_hub::record(self.governed, &identity).is_some_and(|live| !self.is_edited(live.meta())) => {}
                None => gap = Some(format!("no member that can be read still has the earlier {}", identity.short())),
            }
            let is_explained =
                views.first().is_some_and(|(_, before)| matches!(before, Before::Changed(_, rest) if rest.is_empty()));
            for (cluster, before) in views {
                if let Before::Changed(_, changes) = before {
                    overridden.extend(changes.into_iter().map(|change| Change {
                        binding,
                        cluster,
                        change,
                        is_explained,
                    }));
                }
            }
        }
        let clusters: Vec<_> = members.iter().map(|(cluster, _)| *cluster).collect();
        match self.earlier_overrides(&overridden, &clusters) {
            Ok(overrides) => content = content.only(|identity, _| !on_hub::is_override(identity)).with(&overrides),
            Err(why) => gap = Some(why),
        }
        if self.governed.named.is_none()
            && let Some((policy, found)) = self.governed.policy.zip(self.found.as_ref())
        {
            let selectors = on_hub::content(vec![on_hub::selectors_manifest(policy, found.selectors.clone().into())]);
            let has_same_selectors = self.current.with(&selectors) == *self.current;
            content = content.with(&selectors);
            let mut gone = found.templates.iter().filter(|one| one.kind != "Job" && self.current.get(one).is_none());
            if has_same_selectors && let Some(deleted) = gone.next() {
                gap = Some(format!("{} has been deleted, and Karmada holds no deletion back", deleted.short()));
            }
        }
        let member = (*clusters.first()?).clone();
        (gap.is_some() || content.digest() != self.current.digest()).then_some(Earlier {
            content,
            member,
            targets: Vec::new(),
            gap,
            was_taken_back: false,
        })
    }

    /// As the pause found them, or else with the values that members show at the paths that they set.
    fn earlier_overrides(&self, changes: &[Change], clusters: &[&Name]) -> Result<Content, String> {
        let Some(found) = self.found_overrides() else { return self.overrides_on_members(changes, clusters) };
        let lost = |identity: &Identity| {
            format!("Karmada keeps no earlier {}, and the pause could not keep it", identity.short())
        };
        let present = on_hub::overrides(self.governed).into_iter().filter(|policy| !self.is_new(&policy.meta));
        let mut present = present.map(|policy| identity_of(policy.kind(), &policy.meta));
        if let Some(identity) = present.find(|identity| found.get(identity).is_none()) {
            return Err(lost(&identity));
        }
        let mut overrides = found.clone();
        for (identity, _) in found.iter().filter(|(_, manifest)| manifest["spec"].is_null()) {
            let shown = self.overrides_on_members(changes, clusters)?;
            overrides =
                overrides.with(&on_hub::content(vec![shown.get(identity).ok_or_else(|| lost(identity))?.clone()]));
        }
        Ok(overrides)
    }

    fn overrides_on_members(&self, changes: &[Change], clusters: &[&Name]) -> Result<Content, String> {
        let mut manifests = Vec::new();
        let mut unexplained: BTreeSet<_> = (0..changes.len()).filter(|at| !changes[*at].is_explained).collect();
        for policy in on_hub::overrides(self.governed) {
            let identity = identity_of(policy.kind(), &policy.meta);
            let Some(mut manifest) = self.current.get(&identity).cloned() else { continue };
            let concerns =
                self.governed.judged().into_iter().any(|binding| on_hub::applies(self.governed, policy, binding));
            let is_new = self.is_new(&policy.meta);
            if concerns && (is_new || self.is_edited(&policy.meta)) && !self.has_returned(&identity, &policy.meta) {
                let paths = paths_of(&manifest);
                unexplained.retain(|at| !paths.iter().any(|path| overlap(&changes[*at].change.path, path)));
                if is_new {
                    continue;
                }
                let lost = || {
                    format!("Karmada keeps no earlier {}, and no member that can be read shows it", identity.short())
                };
                manifest = self.with_earlier_values(policy, manifest, changes, clusters).ok_or_else(lost)?;
            }
            manifests.push(manifest);
        }
        match unexplained.first().map(|at| &changes[*at]) {
            Some(Change { cluster, change, .. }) => {
                Err(format!("an override sets {} on {cluster}, and hides what the template had", change.path))
            }
            None => Ok(on_hub::content(manifests)),
        }
    }

    /// `None` unless a member was read for every rule, and the members show what changed.
    fn with_earlier_values(
        &self,
        policy: &OverridePolicy,
        mut manifest: Value,
        changes: &[Change],
        clusters: &[&Name],
    ) -> Option<Value> {
        let before = manifest.clone();
        for rule in manifest.pointer_mut("/spec/overrideRules")?.as_array_mut()? {
            let affinity = Option::<ClusterAffinity>::deserialize(&rule["targetCluster"]).ok()?;
            let is_for = |cluster: &Name| {
                let known = self.governed.state.get::<Cluster>(Kind::KarmadaCluster, &Key::global(cluster));
                affinity
                    .as_ref()
                    .is_none_or(|affinity| affinity.matches(cluster, known.map(|known| &**known)) == Some(true))
            };
            if self.governed.targets().into_iter().any(is_for) && !clusters.iter().copied().any(is_for) {
                return None;
            }
            let patches = rule.pointer_mut("/overriders/plaintext").and_then(Value::as_array_mut);
            for patch in patches.into_iter().flatten() {
                let own = changes
                    .iter()
                    .filter(|one| is_for(one.cluster) && on_hub::applies(self.governed, policy, one.binding));
                for Change { change, .. } in own {
                    let inside =
                        patch["path"].as_str().and_then(|path| change.path.strip_prefix(path)).map(str::to_owned);
                    if let Some(value) = inside.and_then(|inside| patch.get_mut("value")?.pointer_mut(&inside)) {
                        value.clone_from(&change.old);
                    }
                }
            }
        }
        (manifest != before).then_some(manifest)
    }
}

/// A change on one member that an override made.
struct Change<'a> {
    binding: &'a Binding,
    cluster: &'a Name,
    change: Overridden,
    /// Another member shows the template with no override in the way.
    is_explained: bool,
}
