//! A cluster that does not let go of what was placed on it.

use super::Analysis;
use crate::{
    api::{Query, Record, command, kubefleet::finalizer, next_step, text, time},
    rollout::{Cause, Code, Severity},
    state::{
        Scope,
        kubefleet::{Family, works},
    },
};

pub fn needs(family: &Family) -> Option<Query> {
    family.bindings.iter().any(|binding| binding.meta.is_deleting()).then(|| works(&Scope::One(family.reference())))
}

pub fn held(analysis: &Analysis) -> Option<Cause> {
    let moment = analysis.moment;
    let works = moment.state.evidence.get(&needs(&analysis.family)?).filter(|works| works.feed.has_data());
    let held = analysis.slots().filter(|(_, health)| !health.is_silent()).filter_map(|(slot, _)| {
        let binding = &slot.binding.meta;
        let deleted = binding.deletion_timestamp.filter(|at| time::after(*at, moment.stuck_after) <= moment.now)?;
        // A Work that is not being deleted is waiting for the hub, not for the member.
        let holder = match works {
            Some(works) => works.children(&binding.key()).map(Record::meta).find(|work| work.is_deleting())?,
            None => Some(binding).filter(|binding| binding.has_finalizer(finalizer::WORKS))?,
        };
        Some((slot.cluster(), holder, deleted))
    });
    let held: Vec<_> = held.collect();
    let (first, holder, since) = held.iter().min_by_key(|(.., deleted)| *deleted)?;
    let clusters: Vec<_> = held.iter().map(|(cluster, ..)| (*cluster).clone()).collect();
    let title = format!(
        "{} has not let go: the finalizer {} holds its Work",
        text::one_or_count(&clusters, "cluster"),
        text::some_of(&holder.finalizers, 2)
    );
    let next = next_step![
        format!("the member agent removes it once the objects are gone; see what is left on {first} with "),
        command!("kubectl --context {} get appliedworks -o yaml", first)
    ];
    Some(Cause::new(Code::RemovalHeld, Severity::Blocking, title, next).on(clusters).since(Some(*since)))
}
