//! The question about many rollouts in brief: the exceptions by name, and the rest as a count.

use std::collections::BTreeMap;

use crate::{
    actions::many::Plan,
    api::text,
    page::{Line, Page, Tone},
    rollout::{Action, Objection, Proposal, rehearsal::RiskCode},
    ui::context::Context,
};

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Refused,
    /// These two are written only when all are asked for.
    Harmful,
    OthersPause,
    Noteworthy,
    Plain,
    Unchanged,
}

impl Standing {
    pub fn is_doubtful(self) -> bool {
        matches!(self, Self::Harmful | Self::OthersPause)
    }
}

fn harm(objection: &Objection, plan: &Plan, cx: &Context) -> String {
    let left = cx
        .summary(&plan.rollout)
        .and_then(|summary| summary.counts)
        .map(|counts| counts.total.saturating_sub(counts.updated));
    match (objection, left) {
        (Objection::Failing(_) | Objection::Failed(..), Some(left @ 1..)) => {
            format!("would give a failing release to {}", text::count(left, plan.rollout.kind.target_noun()))
        }
        _ => objection.words().to_owned(),
    }
}

/// With words that fit one rollout or several.
pub fn standing(plan: &Plan, action: &Action, is_by_tag: bool, cx: &Context) -> (Standing, String) {
    let proposal: &Proposal = match &plan.proposal {
        Err(problem) => return (Standing::Refused, format!("cannot {}: {}", action.verb(), problem.cause)),
        Ok(proposal) if proposal.writes.is_empty() => return (Standing::Unchanged, "nothing to change".to_owned()),
        Ok(proposal) => proposal,
    };
    if let Some(objection) = proposal.objections.first() {
        return (Standing::Harmful, harm(objection, plan, cx));
    }
    let summary = cx.summary(&plan.rollout);
    let user = cx.dashboard.operator.as_ref().map(|operator| &operator.user);
    let others =
        summary.into_iter().flat_map(|summary| &summary.pauses).map(|pause| &pause.by).filter(|by| Some(*by) != user);
    let others = text::some_of(others, 2);
    let mut risks = proposal.rehearsal.iter().flat_map(|rehearsal| &rehearsal.risks);
    match action {
        // Naming a tag is asking for those very pauses to be lifted.
        Action::Resume if is_by_tag => {}
        Action::Resume if !others.is_empty() => return (Standing::OthersPause, format!("paused by {others}")),
        Action::Resume if summary.is_some_and(|summary| summary.pauses.is_empty()) => {
            return (Standing::OthersPause, "paused outside rollscope".to_owned());
        }
        _ => {}
    }
    match (risks.find(|risk| risk.code != RiskCode::NoEffect), proposal.notes.first()) {
        (Some(risk), _) => (Standing::Noteworthy, risk.message.clone()),
        (None, Some(note)) if *action != Action::Resume => (Standing::Noteworthy, note.clone()),
        _ if *action == Action::Resume => (Standing::Plain, "the settings from before the pause come back".to_owned()),
        _ => (Standing::Plain, "nothing more is updated".to_owned()),
    }
}

pub fn add(page: &mut Page, plans: &[Plan], standings: &[(Standing, String)]) {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    plans.iter().zip(standings).for_each(|(plan, standing)| alike.entry(standing).or_default().push(&plan.rollout));
    let is_all = alike.len() == 1;
    page.columns(&[]);
    for ((standing, words), rollouts) in alike {
        let (tone, glyph) = match standing {
            Standing::Refused | Standing::Harmful => (Tone::Bad, "✗"),
            Standing::OthersPause | Standing::Noteworthy => (Tone::Warning, "!"),
            Standing::Plain | Standing::Unchanged => (Tone::Plain, " "),
        };
        let who = match rollouts.len() {
            ..=2 => text::some_of(&rollouts, 2),
            count if *standing >= Standing::Plain => format!("{count} {}", if is_all { "rollouts" } else { "others" }),
            _ => text::some_of(&rollouts, 1),
        };
        page.cells(vec![Line::of(tone, format!("{glyph} {who}")), Line::plain(words)]);
    }
}
