//! Reasons not to trust a green status.

use super::Analysis;
use crate::{
    api::{Kind, command, kubefleet::*, next_step, text},
    rollout::{Cause, Code, Severity::*, TargetState},
    state::Gap,
    systems::kubefleet::{decide::rolling_update::Category, explain::edits::HubObjects},
};

pub fn of(analysis: &Analysis) -> Vec<Cause> {
    let placement = &analysis.family.placement;
    let state = analysis.moment.state;
    let mut causes = Vec::new();
    let hub_agent =
        next_step!["if it lasts, check the hub agent: ", command!("kubectl -n fleet-system get pods,lease")];
    // Under the External strategy an edit waits for a run, which is no fault of the hub agent's.
    let awaits_run = if placement.is_external() { analysis.pending_edit() } else { None };
    causes.extend(
        analysis
            .unobserved()
            .filter(|what| awaits_run.as_ref() != Some(what))
            .map(|what| Cause::new(Code::StatusBehind, Note, format!("its status is behind: {what}"), &hub_agent)),
    );
    if analysis.pending_revision().is_none()
        && let Some(marked) = analysis.marked()
    {
        let next = next_step!["nothing, if it was undone; ", &hub_agent];
        causes.push(
            Cause::new(Code::EditUnsnapshotted, Warning, "the hub saw an edit and never snapshotted it", next)
                .since(Some(marked)),
        );
    }
    let members = analysis.slots().filter_map(|(_, health)| health.member.as_ref());
    causes.extend(members.filter_map(|member| {
        Some(
            Cause { severity: Warning, ..Cause::from_gap(&Gap::in_record(member)?) }
                .on(vec![member.meta().name.clone()]),
        )
    }));
    let failed: Vec<_> = analysis
        .slots()
        .filter(|(slot, health)| health.state == TargetState::Failed && !slot.is_in(Category::Ready))
        .map(|(slot, _)| slot.cluster().clone())
        .collect();
    if !failed.is_empty() && placement.fresh(condition::AVAILABLE).is_some_and(|available| available.is_true()) {
        causes.push(
            Cause::new(
                Code::LayersDisagree,
                Warning,
                format!(
                    "the placement says Available, but not the binding on {}",
                    text::one_or_count(&failed, "cluster")
                ),
                next_step!["trust the bindings; ", hub_agent],
            )
            .on(failed),
        );
    }
    if let Some(refusal) = placement.status.conditions.iter().find(|condition| {
        condition.reason == "NotSupported" && condition.observed_generation == placement.meta.generation
    }) {
        causes.push(
            Cause::new(
                Code::NotSupported,
                Warning,
                "it asks for something that rollscope's reconciler does not do",
                "run the stock hub agent for this placement",
            )
            .saying(refusal.explanation()),
        );
    }
    if let Some(gap) =
        state.feed(Kind::MemberCluster).gap(Kind::MemberCluster).filter(|gap| !matches!(gap, Gap::Loading(_)))
    {
        let gap = Cause::from_gap(&gap);
        causes.push(
            Cause::new(
                Code::HeartbeatsUnknown,
                Note,
                "heartbeats are unknown, so a dead agent would go unnoticed",
                gap.next,
            )
            .saying(gap.title),
        );
    }
    if let HubObjects::Incomplete { kinds, why } = &analysis.hub_objects {
        causes.push(Cause::not_checked(&format!("the selected objects ({})", text::some_of(kinds, 4)), why));
    }
    if analysis.family.shows_no_cluster_override() {
        causes.push(Cause::not_checked("cluster-wide overrides", "No binding has one, or waits for one."));
    }
    let members = analysis.slots().filter_map(|(_, health)| Gap::in_record(health.member.as_ref()?));
    causes.extend(members.take(3).map(|gap| Cause::from_gap(&gap)));
    causes
}
