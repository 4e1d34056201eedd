//! A Karmada policy's releases. The hub has only the latest, so earlier ones come from members.

mod earlier;
mod history;
mod on_hub;
mod replica_sets;
mod reverse;

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{act::governed::Governed, decide::delivery};
use crate::{
    api::{
        Identity, Name, Problem, Query, RolloutRef,
        karmada::{Binding, OverridePolicy},
        ledger::Ledger,
        pause::{Found, Pause},
        text,
    },
    rollout::{
        MemberAnswer, MemberQuestion, Moment, Releases, Report,
        history::History,
        restore::{self, Restoration, Undoing, holds_credential},
    },
    state::State,
};

/// How many held members are read, and how many of the others.
const MAX_ASKED: usize = 5;
/// The most that a pause keeps of the overrides, well inside what an object's annotations may take.
const MAX_FOUND_BYTES: usize = 48 << 10;

pub struct Templates;

impl Releases for Templates {
    fn needs(&self, state: &State, rollout: &RolloutRef) -> Vec<Query> {
        Governed::of(state, rollout).map(|governed| on_hub::needs(&governed)).unwrap_or_default()
    }

    fn restore_needs(&self, state: &State, rollout: &RolloutRef) -> Vec<Query> {
        let Ok(governed) = Governed::of(state, rollout) else { return Vec::new() };
        let pause = governed.policy.and_then(|policy| Pause::read(policy.kind(), &policy.meta).ok()?);
        let found = pause.and_then(|pause| pause.found?.overrides).unwrap_or_default();
        let overrides = found.iter().map(|manifest| on_hub::query_for(&Identity::of(manifest)));
        governed.judged().into_iter().map(delivery::whole_works).chain(overrides).collect()
    }

    /// The held members come first, and among them those that a step would reach last.
    fn member_needs(&self, moment: Moment, report: &Report) -> Vec<MemberQuestion> {
        let Ok(governed) = Governed::of(moment.state, &report.summary.rollout) else { return Vec::new() };
        let ledger = governed.policy.and_then(|policy| Ledger::read(&policy.meta).ok()).unwrap_or_default();
        let had_failure: BTreeSet<_> = ledger.failed.iter().flat_map(|failed| &failed.targets).collect();
        let is_updated = |cluster: &Name| report.present().any(|target| target.updated && target.name == *cluster);
        let (mut behind, updated): (Vec<_>, Vec<_>) =
            governed.targets().into_iter().partition(|cluster| governed.holds(cluster) && !is_updated(cluster));
        behind.reverse();
        behind.sort_by_key(|cluster| had_failure.contains(cluster));
        let current = on_hub::current(&governed);
        let search = earlier::Search::new(&governed, &current, &[]);
        let concerned: Vec<_> = governed.judged().into_iter().filter(|binding| search.concerns(binding)).collect();
        let question = |cluster: &Name| {
            let on_it = concerned.iter().copied().filter(|binding| binding.targets().contains(&cluster));
            let queries = |binding: &Binding| {
                let object = governed.holds(cluster).then(|| on_hub::query_for(&binding.spec.resource.identity()));
                object.into_iter().chain(replica_sets::query(&binding.spec.resource))
            };
            let queries: BTreeSet<_> = on_it.flat_map(queries).collect();
            MemberQuestion { cluster: cluster.clone(), queries: queries.into_iter().collect() }
        };
        behind.into_iter().take(MAX_ASKED).chain(updated.into_iter().take(MAX_ASKED)).map(question).collect()
    }

    fn history(&self, moment: Moment, report: &Report, members: &[MemberAnswer]) -> Result<History, Problem> {
        history::of(&Governed::of(moment.state, &report.summary.rollout)?, report, members)
    }

    fn is_kept_by_members(&self) -> bool {
        true
    }

    fn latest_source(&self, state: &State, rollout: &RolloutRef) -> Option<String> {
        Some(history::source(&Governed::of(state, rollout).ok()?))
    }

    fn found_needs(&self, state: &State, rollout: &RolloutRef) -> Vec<Query> {
        self.needs(state, rollout)
    }

    fn found(&self, state: &State, rollout: &RolloutRef) -> Option<Found> {
        let governed = Governed::of(state, rollout).ok()?;
        let policy = governed.policy?;
        let mut own = on_hub::manifest(on_hub::record(&governed, &on_hub::identity_of(policy.kind(), &policy.meta))?);
        let keep = |policy: &OverridePolicy| {
            let mut manifest =
                on_hub::manifest(on_hub::record(&governed, &on_hub::identity_of(policy.kind(), &policy.meta))?);
            if holds_credential(&manifest) {
                manifest["spec"] = Value::Null;
            }
            Some(manifest)
        };
        let overrides: Option<Vec<_>> = on_hub::overrides(&governed).into_iter().map(keep).collect();
        let templates: Vec<_> = governed.bindings.iter().map(|binding| binding.spec.resource.identity()).collect();
        let fits = |json: Value| json.to_string().len() <= MAX_FOUND_BYTES;
        Some(Found {
            selectors: Deserialize::deserialize(own["spec"]["resourceSelectors"].take()).ok()?,
            overrides: overrides.filter(|overrides| fits(overrides.clone().into())),
            templates: if fits(serde_json::json!(templates)) { templates } else { Vec::new() },
        })
    }

    /// An edit is taken in once every template has its binding, and every Work has the edit.
    fn pending(&self, moment: Moment, report: &Report) -> Option<String> {
        let governed = Governed::of(moment.state, &report.summary.rollout).ok()?;
        let edits =
            governed.judged().into_iter().filter_map(|one| on_hub::record(&governed, &one.spec.resource.identity()));
        let overrides = on_hub::overrides(&governed).into_iter().map(|policy| &policy.meta);
        let newest = edits.map(|template| template.meta()).chain(overrides).filter_map(|meta| meta.last_change()).max();
        // A template that was just made has no binding yet, and nothing shows that it will get one.
        if newest.is_some_and(|newest| (0..2).contains(&(moment.now - newest).num_seconds())) {
            return Some("an edit has only just been made".to_owned());
        }
        let is_behind = |binding: &&Binding| {
            let family = governed.family(binding);
            let generation = family.template_generation();
            let mut carried = family.works().into_values().filter_map(|work| work.spec.carried.template_generation);
            let is_unscheduled = binding.targets().is_empty() && binding.status.conditions.get("Scheduled").is_none();
            is_unscheduled || carried.any(|carried| Some(carried) < generation)
        };
        let behind =
            governed.judged().into_iter().filter(is_behind).map(|binding| binding.spec.resource.identity().short());
        let behind = text::some_of(behind, 3);
        (!behind.is_empty()).then(|| format!("the latest {behind} has not reached its Works"))
    }

    fn restore(&self, moment: Moment, rollout: &RolloutRef, undoing: Undoing) -> Result<Restoration, Problem> {
        let governed = Governed::of(moment.state, rollout)?;
        let selectors =
            history::selectors(&governed, undoing.to).and_then(|selectors| Deserialize::deserialize(selectors).ok());
        let mut restoration = restore::restore(undoing, &on_hub::Objects { governed: &governed, selectors })?;
        if history::selectors(&governed, undoing.from) != history::selectors(&governed, undoing.to) {
            let note = "Karmada leaves a template that is no longer selected on the clusters that have it.";
            restoration.notes.push(note.to_owned());
        }
        Ok(restoration)
    }
}
