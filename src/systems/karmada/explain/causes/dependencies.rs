//! The ConfigMaps, Secrets and claims that a workload's pods need. Each has a binding of its own, or lacks one.

use super::{Analysis, parts::show_policy};
use crate::{
    api::{
        Key, Kind, Name, Time, command,
        karmada::{Binding, Work, binding_of, rollout},
        next_step, secrets, text,
        text::one_or_count,
    },
    rollout::{Cause, Code, Severity, Shipment},
    systems::karmada::{decide::copies::Stage, explain::analysis::non_empty},
};

struct Dependency<'a> {
    /// `ConfigMap settings`.
    title: String,
    key: Key,
    binding: Option<&'a Binding>,
}

fn of<'a>(analysis: &Analysis<'a>) -> Vec<Dependency<'a>> {
    let dependency = |(kind, name): (Name, Name)| {
        let key = binding_of(&kind, &analysis.rollout.key.sibling(&name));
        let binding = analysis.moment.state.get::<Binding>(Kind::KarmadaBinding, &key).map(|binding| &**binding);
        Dependency { title: format!("{kind} {name}"), key, binding }
    };
    analysis.family.needed().into_iter().map(dependency).collect()
}

pub fn failed(analysis: &Analysis) -> Vec<Cause> {
    let cause = |dependency: Dependency| {
        let binding = dependency.binding?;
        let refusal =
            |name: &Name| binding.reports(name).next().filter(|one| !one.applied && !one.applied_message.is_empty());
        let clusters = non_empty(analysis.names(|copy| refusal(copy.name).is_some()))?;
        let message = secrets::shown_message(&binding.spec.resource.kind, &refusal(&clusters[0])?.applied_message);
        let title = format!(
            "{}, which its pods need, cannot be applied on {}",
            dependency.title,
            one_or_count(&clusters, "cluster")
        );
        let next = next_step!["see ", command!("rollscope why {}", rollout(dependency.key))];
        let cause = Cause::new(Code::DependencyFailed, Severity::Blocking, title, next).saying(message).on(clusters);
        Some(Cause { manifest: Some(binding.spec.resource.to_string()), ..cause })
    };
    of(analysis).into_iter().filter_map(cause).collect()
}

/// The clusters on which pods are not coming up, and nothing deeper says why.
fn unexplained(analysis: &Analysis) -> Vec<Name> {
    analysis.names(|copy| {
        let is_unwell = copy.stage == Stage::Failed || (copy.stage == Stage::Unhealthy && analysis.has_stalled(copy));
        is_unwell && copy.diagnosis.as_ref().is_none_or(|diagnosis| diagnosis.may_lack_a_mount())
    })
}

/// A member may have such an object of its own, so this is said only where the pods do not come up.
pub fn left_behind(analysis: &Analysis) -> Option<Cause> {
    let clusters = non_empty(unexplained(analysis))?;
    let is_absent = |dependency: &Dependency| match dependency.binding {
        None => analysis.moment.state.record(Kind::KarmadaBinding, &dependency.key).is_none(),
        Some(binding) => clusters.iter().any(|name| !binding.targets().contains(&name)),
    };
    let absent: Vec<_> = of(analysis).into_iter().filter(is_absent).collect();
    let lacks = if absent.first()?.binding.is_none() { "has no binding" } else { "is not placed there" };
    let title = format!("its pods mount {}, which {lacks}", text::some_of(absent.iter().map(|one| &one.title), 2));
    let next = next_step![
        "unless the members have it of their own, select it too, or set `propagateDeps: true`, in ",
        show_policy(analysis)
    ];
    Some(Cause::new(Code::MissingDependency, Severity::Warning, title, next).on(clusters))
}

/// A dependency that was edited after the workload last was, with when.
pub fn changed_last(analysis: &Analysis) -> Option<(String, Time)> {
    let state = analysis.moment.state;
    let edited = |dependency: Dependency| {
        let binding = dependency.binding?;
        let works = state.children::<Work>(Kind::KarmadaWork, &dependency.key).filter(|work| work.meta.generation > 1);
        let at = works.map(|work| work.meta.managers.edited).max().unwrap_or(binding.meta.managers.edited)?;
        // A pause or a new placement rewrites the workload's binding at the same time.
        let own = analysis.binding.meta.last_change().max(analysis.family.template().and_then(|one| one.last_change()));
        Shipment::is_separate_edit(Some(at), own).then_some((dependency.title, at))
    };
    of(analysis).into_iter().filter_map(edited).max_by_key(|(_, at)| *at)
}
