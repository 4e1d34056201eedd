//! Advances the pods whose update is under way: their grace periods, readiness gates and lifecycle states.

use super::{Decision, Inputs, Step};
use crate::api::kruise::{Lifecycle, Pod, UpdateState, annotation, condition, hash_of};

pub fn all<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'a>) {
    for &pod in &inputs.pods {
        if pod.grace.is_some() {
            grace(inputs, pod, decision);
        } else if pod.update_state().is_some_and(|state| next_batch_is_due(pod, state)) {
            decision.steps.push(Step::NextBatch(pod));
        } else if pod.gate_open != Some(true) && !pod.is_mid_update() && pod.has_gate(condition::IN_PLACE_READY) {
            decision.steps.push(Step::OpenGate(pod, condition::IN_PLACE_READY));
        }
        // Where Kruise runs, another of its controllers gives this gate its first value.
        if pod.hook_gate_is_unset {
            decision.steps.push(Step::OpenGate(pod, condition::HOOK_READY));
        }
        decision.steps.extend(next_state(inputs, pod).map(|state| Step::Enter(pod, state)));
    }
}

fn grace<'a>(inputs: &Inputs, pod: &'a Pod, decision: &mut Decision<'a>) {
    let name = &pod.meta.name;
    match (pod.grace.as_ref().and_then(|grace| grace.value.as_ref()), &pod.update) {
        (None, _) => decision.error = Some(format!("the annotation {} on {name} cannot be read", annotation::GRACE)),
        (_, None) => {
            decision.error =
                Some(format!("{name} is in a grace period and has no annotation {}", annotation::UPDATE_STATE))
        }
        (_, Some(state)) if state.value.is_none() => {}
        (Some(grace), _) if pod.revision != hash_of(&grace.revision) => decision.steps.push(Step::DropGrace(pod)),
        _ => match pod.grace_ends().filter(|end| inputs.now < *end) {
            None => decision.steps.push(Step::EndGrace(pod)),
            end => decision.recheck_at(end),
        },
    }
}

fn next_batch_is_due(pod: &Pod, state: &UpdateState) -> bool {
    let is_ready = |name: &str| {
        pod.container(name).and_then(|container| container.status.as_ref()).is_some_and(|status| status.ready)
    };
    !(state.next_container_images.is_empty() && state.next_container_ref_metadata.is_empty())
        && pod.has_restarted(state)
        && state.pre_check_before_next.containers_required_ready.iter().all(|name| is_ready(name))
}

fn next_state(inputs: &Inputs, pod: &Pod) -> Option<Lifecycle> {
    let hooked_again = || inputs.update_hook().map(|hook| hook.all_on(&pod.meta));
    let after_update = || {
        if inputs.hooks.is_none() || hooked_again() == Some(true) { Lifecycle::Normal } else { Lifecycle::Updated }
    };
    match pod.lifecycle? {
        Lifecycle::PreparingNormal => {
            let hook = inputs.hooks.and_then(|hooks| hooks.pre_normal.as_ref());
            hook.map_or(!pod.node.is_empty(), |hook| hook.all_on(&pod.meta)).then_some(Lifecycle::Normal)
        }
        Lifecycle::PreparingUpdate => inputs.is_updated(pod).then(after_update),
        Lifecycle::Updating => (!pod.is_mid_update()).then(after_update),
        Lifecycle::Updated => (hooked_again() != Some(false)).then_some(Lifecycle::Normal),
        Lifecycle::Normal | Lifecycle::PreparingDelete | Lifecycle::Unrecognised => None,
    }
}
