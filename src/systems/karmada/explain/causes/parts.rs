//! What several causes are made of.

use crate::{
    api::{Command, NextStep, Time, command, karmada::policy_kind, next_step},
    rollout::{Cause, Code, Severity, kubectl_get},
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

/// Something that is normal for a while, and a fault once it has lasted.
pub fn slow(analysis: &Analysis, code: Code, title: String, next: impl Into<NextStep>) -> Cause {
    slow_since(analysis, analysis.changed, Cause::new(code, Severity::Note, title, next))
}

pub fn slow_since(analysis: &Analysis, since: Option<Time>, cause: Cause) -> Cause {
    let severity = if analysis.is_overdue(since) { Severity::Blocking } else { Severity::Note };
    Cause { severity, ..cause.since(since) }
}

pub fn about_template(analysis: &Analysis, cause: Cause) -> Cause {
    Cause { manifest: Some(analysis.binding.spec.resource.to_string()), ..cause }
}
