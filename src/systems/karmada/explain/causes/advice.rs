//! Next steps that several causes share.

use crate::{
    api::{Command, NextStep, command, karmada::policy_kind, next_step},
    rollout::kubectl_get,
    systems::karmada::explain::analysis::Analysis,
};

pub fn check_running(component: &str) -> NextStep {
    next_step![
        format!("check that {component} is running: "),
        command!("kubectl get lease {} -n karmada-system -o yaml", component)
    ]
}

pub fn show_policy(analysis: &Analysis) -> Command {
    let binding = || kubectl_get(analysis.binding.kind(), &analysis.rollout.key);
    analysis.binding.policy().map_or_else(binding, |policy| kubectl_get(policy_kind(&policy), &policy))
}
