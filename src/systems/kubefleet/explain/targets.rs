//! A placement's report: its bindings by category, and the budget arithmetic.

use super::{analysis::Analysis, health::Health, phase, revisions::index};
use crate::{
    api::{Name, RolloutRef, kubefleet::*, text, time},
    page::Tone,
    rollout::{
        Group, Mark, Moment, Phase, Report, Target, TargetState,
        budget::{BudgetFigures, ClusterBudget, Limit},
    },
    state::Gap,
    systems::kubefleet::{
        act::pause::{PauseState, step_decision},
        decide::{
            readiness::Readiness,
            rolling_update::{Category, ClassifiedBinding, Decision, Role},
        },
    },
};

const GROUPS: [(Role, &str); 7] = [
    (Role::UpToDate, "Up to date"),
    (Role::FailedUpdate, "Unhealthy, to update at once"),
    (Role::Update, "To update"),
    (Role::Bind, "To bind"),
    (Role::Remove, "To remove"),
    (Role::Leaving, "Leaving"),
    (Role::Undecided, "Revision unknown"),
];

pub fn report(moment: Moment, rollout: &RolloutRef) -> Report {
    match Analysis::of(moment, rollout) {
        Ok(analysis) => of(&analysis),
        Err(gap) => without_placement(moment, rollout, &gap),
    }
}

pub fn of(analysis: &Analysis) -> Report {
    let summary = phase::summary(analysis);
    let trusted = analysis.family.gaps.is_empty();
    let stepping = match &analysis.pause {
        Ok(PauseState::Paused { pause, budget }) if trusted => {
            Some(step_decision(&analysis.family, pause, *budget, None, analysis.moment.now))
        }
        _ => None,
    };
    let next = if trusted { next_up(analysis, stepping.as_ref(), summary.phase) } else { Vec::new() };
    let mut groups: Vec<_> = GROUPS.iter().map(|(_, title)| Group { title, targets: Vec::new() }).collect();
    for (slot, health) in analysis.slots() {
        // Without all overrides and snapshots, "outdated" would be a guess.
        let comparable = analysis
            .family
            .gaps
            .iter()
            .all(|gap| matches!(gap, Gap::Unreadable { kind, .. } if *kind == slot.binding.kind()));
        let role =
            if !comparable && slot.binding.spec.state == BindingState::Bound { Role::Undecided } else { slot.role };
        let mut target = target(&slot.binding, health, role, analysis.moment);
        if let Some((_, words)) = next.iter().find(|(name, _)| name == slot.name()) {
            target.marks.insert(0, Mark::Next((*words).to_owned()));
        }
        if let Some((group, _)) = groups.iter_mut().zip(GROUPS).find(|(_, (is, _))| *is == role) {
            group.targets.push(target);
        }
    }
    for group in &mut groups {
        group.targets.sort_by_key(|target| {
            (target.state == TargetState::Ready && target.updated, target.state != TargetState::Failed)
        });
    }
    let is_usual = |(group, (role, _)): &(Group, (Role, _))| {
        !group.targets.is_empty() || !matches!(role, Role::Leaving | Role::Undecided)
    };
    let mut groups: Vec<_> = groups.into_iter().zip(GROUPS).filter(is_usual).map(|(group, _)| group).collect();
    groups.extend(unreadable(analysis));
    let budget = if trusted && !analysis.family.placement.is_external() {
        BudgetFigures::Clusters(budget(stepping.as_ref().unwrap_or(&analysis.decision), stepping.is_some()))
    } else {
        BudgetFigures::None
    };
    Report { summary, facts: facts(analysis), budget, groups }
}

/// What can be shown from bindings alone.
fn without_placement(moment: Moment, rollout: &RolloutRef, gap: &Gap) -> Report {
    let bindings = moment.state.children::<Binding>(Kinds::of(&rollout.key).binding, &rollout.key);
    let targets = bindings.map(|binding| {
        target(
            binding,
            &Health::of(binding, Readiness::of(binding, Budget::DEFAULT.unavailable_period, moment.now), moment),
            Role::Undecided,
            moment,
        )
    });
    Report {
        groups: vec![Group { title: "Revision unknown", targets: targets.collect() }],
        ..Report::unknown(rollout, std::slice::from_ref(gap))
    }
}

fn unreadable(analysis: &Analysis) -> Option<Group> {
    let targets: Vec<_> = analysis
        .family
        .gaps
        .iter()
        .filter_map(|gap| match gap {
            Gap::Unreadable { kind, key, error } if *kind == analysis.family.placement.kinds().binding => {
                Some(Target {
                    name: key.name.clone(),
                    id: key.name.clone(),
                    object: (*kind, key.clone()),
                    labels: Default::default(),
                    revision: Name::default(),
                    updated: false,
                    state: TargetState::Unknown,
                    detail: format!("unreadable: {error}"),
                    since: None,
                    marks: Vec::new(),
                })
            }
            _ => None,
        })
        .collect();
    (!targets.is_empty()).then_some(Group { title: "Unreadable", targets })
}

pub fn target(binding: &Binding, health: &Health, role: Role, moment: Moment) -> Target {
    let mut marks = Vec::new();
    if let Some((finding, found)) = binding.findings().next() {
        let paths = text::some_of(
            binding.findings().flat_map(|(_, found)| &found.findings.differences).map(|field| &field.path),
            1,
        );
        let doomed = finding == FindingType::Drift && matches!(role, Role::Update | Role::FailedUpdate);
        let what = if paths.is_empty() { found.identity.short() } else { paths };
        marks.push(Mark::Drift(format!(
            "{finding} {what}{}",
            if doomed { "; the update will overwrite it" } else { "" }
        )));
    }
    match health.heartbeat {
        Some(Heartbeat::Stale(at) | Heartbeat::Late(at)) => {
            marks.insert(0, Mark::Note(Tone::Warning, format!("last heartbeat {} ago", time::age(at, moment.now))))
        }
        Some(Heartbeat::Never) => marks.insert(0, Mark::Note(Tone::Warning, "no heartbeat known".to_owned())),
        _ => {}
    }

    Target {
        name: binding.cluster().clone(),
        id: binding.meta.name.clone(),
        object: (binding.kind(), binding.meta.key()),
        labels: health.member.as_ref().map(|member| member.meta().labels.clone()).unwrap_or_default(),
        revision: index(&binding.spec.resource_snapshot_name),
        updated: role == Role::UpToDate,
        state: health.state,
        detail: health.detail.clone(),
        since: health.since,
        marks,
    }
}

fn next_up(analysis: &Analysis, stepping: Option<&Decision>, phase: Phase) -> Vec<(Name, &'static str)> {
    let marked = |slots: Vec<&ClassifiedBinding>, words| {
        slots.into_iter().map(move |slot| (slot.name().clone(), words)).collect::<Vec<_>>()
    };
    let decision = &analysis.decision;
    let mut next = marked(decision.moving(), if phase == Phase::Paused { "moves despite the pause" } else { "next" });
    next.extend(
        stepping.into_iter().flat_map(|stepping| marked(stepping.moving().into_iter().take(1).collect(), "next step")),
    );
    if next.is_empty() && phase == Phase::Waiting {
        next.extend(analysis.release().into_iter().flat_map(|(.., then)| marked(then.moving(), "next")));
    }
    if next.is_empty() {
        next = marked(
            decision
                .members(Category::RemoveCandidates)
                .chain(decision.stale())
                .take(1)
                .filter(|_| decision.gate.is_none())
                .collect(),
            "next, once the budget allows",
        );
    }
    next
}

fn facts(analysis: &Analysis) -> Vec<String> {
    let placement = &analysis.family.placement;
    let mut facts = Vec::new();
    if let Some(latest) = analysis.family.latest.map(|latest| index(&latest.meta.name)) {
        let mut older: Vec<_> = analysis
            .family
            .bindings
            .iter()
            .map(|binding| index(&binding.spec.resource_snapshot_name))
            .filter(|running| !running.is_empty() && *running != latest)
            .collect();
        older.sort_by_key(|index| (index.len(), index.clone()));
        older.dedup();
        facts.push(if older.is_empty() {
            format!("snapshot {latest}")
        } else {
            format!("snapshot {} → {latest}", text::some_of(older, 3))
        });
    }
    facts.push(placement.policy().title());
    if placement.apply_strategy().method == ApplyMethod::ReportDiff {
        facts.push("ReportDiff".to_owned());
    }
    if placement.is_external() {
        facts.push(analysis.family.run().map_or("External, no run".to_owned(), |run| format!("run {}", run.meta.name)));
    }
    facts
}

fn budget(decision: &Decision, saved: bool) -> ClusterBudget {
    ClusterBudget {
        wanted: decision.target,
        ready: decision.count(Category::Ready),
        leaving: decision.count(Category::CanBeUnavailable),
        can_be_ready: decision.count(Category::CanBeReady),
        max_unavailable: Limit { written: decision.budget.max_unavailable, value: decision.max_unavailable },
        max_surge: Limit { written: decision.budget.max_surge, value: decision.max_surge },
        can_update: decision.max_to_remove,
        can_add: decision.max_to_add,
        saved,
    }
}
