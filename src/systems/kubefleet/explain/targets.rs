//! A placement's report: its bindings by category, and the budget arithmetic.

use std::collections::HashMap;

use super::{analysis::Analysis, health::Health, partial, phase};
use crate::{
    api::{Name, RolloutRef, kubefleet::*, text, time},
    page::Tone,
    rollout::{
        Caveat, Cell, Counted, Group, Mark, Moment, Phase, Report, Target, TargetState,
        budget::{BudgetFigures, ClusterBudget, Limit},
    },
    state::Gap,
    systems::kubefleet::{
        act::pause::{PauseState, step_decision},
        decide::rolling_update::{Category, ClassifiedBinding, Decision, Role},
    },
};

const GROUPS: [(Role, &str); 7] = [
    (Role::UpToDate, Group::NEW),
    (Role::FailedUpdate, "Old and unhealthy"),
    (Role::Update, Group::OLD),
    (Role::Bind, "Joining"),
    (Role::Remove, "Leaving"),
    (Role::Leaving, "Being removed"),
    (Role::Undecided, "Version unknown"),
];

pub fn report(moment: Moment, rollout: &RolloutRef) -> Report {
    match Analysis::of(moment, rollout) {
        Ok(analysis) => of(&analysis),
        Err(gap) => {
            let bindings = moment.state.children::<Binding>(Kinds::of(&rollout.key).binding, &rollout.key);
            let targets =
                bindings.map(|binding| target(binding, &partial::health(binding, moment), Role::Undecided, moment));
            let groups = vec![Group { title: "Version unknown", targets: targets.collect() }];
            Report { groups, ..partial::without_placement(moment, rollout, gap) }
        }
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
    let order = stepping.as_ref().unwrap_or(&analysis.decision);
    let in_line = order.picked().chain(order.stale()).filter(|_| trusted).map(ClassifiedBinding::name);
    let places: HashMap<_, _> = in_line.zip(1..).collect();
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
        target.place = places.get(slot.name()).copied();
        target.counted = if slot.is_in(Category::Ready) { Counted::Ready } else { Counted::NotReady };
        if let Some((_, words)) = next.iter().find(|(name, _)| name == slot.name()) {
            target.marks.insert(0, Mark::Next((*words).to_owned()));
        }
        if let Some((group, _)) = groups.iter_mut().zip(GROUPS).find(|(_, (is, _))| *is == role) {
            group.targets.push(target);
        }
    }
    for group in &mut groups {
        group.targets.sort_by_key(|target| (target.place, Cell::of(target)));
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
    let release = super::shipment::of(&analysis.family);
    let visits = analysis.slots().filter_map(|(_, health)| health.evidence.visit.clone()).collect();
    Report { summary, release, facts: facts(analysis), budget, groups, stages: super::stages::of(analysis), visits }
}

fn unreadable(analysis: &Analysis) -> Option<Group> {
    let targets: Vec<_> = analysis
        .family
        .gaps
        .iter()
        .filter_map(|gap| match gap {
            Gap::Unreadable { kind, key, error } if *kind == analysis.family.placement.kinds().binding => {
                Some(Target {
                    detail: format!("unreadable: {error}"),
                    ..Target::unknown(&key.name, (*kind, key.clone()))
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
            "{finding} in {what}{}",
            if doomed { "; the update will overwrite it" } else { "" }
        )));
    }
    if let Some(Heartbeat::Stale(at) | Heartbeat::Late(at)) = health.heartbeat {
        marks.push(Mark::Note(Tone::Warning, format!("last heartbeat {} ago", time::age(at, moment.now))));
    }
    let evidence = &health.evidence;
    let (state, caveat, detail) = match (health.state, evidence.unchecked.first()) {
        (TargetState::Ready, Some(_)) => (TargetState::Unknown, Some(Caveat::Unchecked), "not checked".to_owned()),
        (state @ TargetState::Pending, _) if !evidence.held.is_empty() => {
            (state, Some(Caveat::HeldBySpec), health.detail.clone())
        }
        (state @ TargetState::InFlight, _) if evidence.is_awaited && health.faults.is_empty() => {
            (state, Some(Caveat::BeingChecked), health.detail.clone())
        }
        (state, _) => (state, None, health.detail.clone()),
    };
    let mut differences = binding.status.drifted_placements.iter().flat_map(|drifted| &drifted.findings.differences);
    let image = differences.find(|field| field.path.ends_with("/image") && !field.value_in_member.is_empty());

    Target {
        name: binding.cluster().clone(),
        id: binding.meta.name.clone(),
        object: (binding.kind(), binding.meta.key()),
        labels: health.member.as_ref().map(|member| member.meta().labels.clone()).unwrap_or_default(),
        revision: snapshot_index(&binding.spec.resource_snapshot_name),
        updated: role == Role::UpToDate,
        is_unscheduled: role == Role::Remove,
        state,
        caveat,
        earlier_images: Vec::new(),
        has_only_drifted: health.has_only_drifted(),
        milestones: super::detail::milestones(binding, state),
        hand_set_image: image.map(|field| field.value_in_member.as_str().into()),
        detail,
        since: health.since,
        marks,
        started: super::health::started(binding, moment),
        stuck_at: health
            .since
            .filter(|_| health.state == TargetState::InFlight)
            .map(|since| time::after(since, moment.stuck_after)),
        place: None,
        counted: Counted::NotAtAll,
    }
}

fn next_up(analysis: &Analysis, stepping: Option<&Decision>, phase: Phase) -> Vec<(Name, &'static str)> {
    let marked = |slots: Vec<&ClassifiedBinding>, words| {
        slots.into_iter().map(move |slot| (slot.name().clone(), words)).collect::<Vec<_>>()
    };
    let decision = &analysis.decision;
    let mut next = marked(
        if phase == Phase::Paused { analysis.leaking() } else { decision.moving() },
        if phase == Phase::Paused { "moves despite the pause" } else { "next" },
    );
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
    let mut facts = vec![placement.policy().title()];
    if placement.apply_strategy().method == ApplyMethod::ReportDiff {
        facts.push("ReportDiff".to_owned());
    }
    if placement.is_external() {
        facts.push(match analysis.family.run().map(|run| (&run.meta.name, run.ships())) {
            None => "External, no run".to_owned(),
            Some((name, None)) => format!("run {name}"),
            Some((name, Some(index))) => format!("run {name} ships snapshot {index}"),
        });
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
