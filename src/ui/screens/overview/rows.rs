//! Which rollouts the overview lists, and in what order. The bindings of one Karmada policy are one row.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{Labels, RolloutRef},
    observe::digest::Targets,
    rollout::{Next, Phase, Severity, Summary},
    ui::{
        context::Context,
        filter::Filter,
        widgets::{Panes, Showing, Sort, SortKey},
    },
};

type Row<'a> = (&'a Summary, &'a Targets);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub rollout: RolloutRef,
    /// The unfolded policy that it is listed under.
    pub under: Option<RolloutRef>,
}

#[derive(Default)]
pub struct Rows {
    pub entries: Vec<Entry>,
    /// Of each listed policy, the worst first.
    pub bindings: BTreeMap<RolloutRef, Vec<RolloutRef>>,
    /// Every rollout that the filter lets through, folded or not.
    pub matching: Vec<RolloutRef>,
    /// These count a policy as one.
    pub shown: usize,
    pub total: usize,
    pub paused: usize,
    pub drifted: usize,
}

/// Whether a rollout matches by its name, its policy, its phase, its reason, the word `drift`, its labels or a cluster.
pub fn matches(filter: &Filter, (summary, targets): Row, cx: &Context) -> bool {
    if filter.is_empty() {
        return true;
    }
    let rollout = &summary.rollout;
    let mut label_sets = cx.observer().state().label_sets(rollout);
    if label_sets.is_empty() {
        label_sets.push(Labels::default());
    }
    let text = format!(
        "{rollout} {} {} {} {} {}",
        targets.policy.as_ref().map(ToString::to_string).unwrap_or_default(),
        if summary.is_promoting { "promoting" } else { summary.phase.word() },
        summary.pause().map_or("", |pause| &pause.tag),
        summary.reason,
        if summary.has_drift() { "drift" } else { "" }
    );
    let names_cluster =
        |pattern: &regex::Regex| targets.clusters.iter().any(|placed| pattern.is_match(&placed.cluster));
    label_sets.iter().any(|labels| filter.matches_or(&text, labels, &names_cluster))
}

pub fn is_shown(showing: Showing, (summary, targets): Row) -> bool {
    let is_warned = summary.causes.iter().any(|cause| cause.severity != Severity::Note);
    showing.admits(
        targets.is_failing,
        is_warned || summary.phase == Phase::Unknown || matches!(summary.next, Next::Person(_)),
    )
}

/// A pause does not move a failing rollout down the list.
pub fn worst_first((summary, targets): Row) -> i64 {
    let phase = match summary.phase {
        _ if targets.is_failing => Phase::Stuck,
        _ if summary.is_promoting => Phase::Progressing,
        own => own,
    };
    phase as i64 * 4 + summary.causes.first().map_or(3, |cause| cause.severity as i64)
}

pub fn sort_key(row @ (summary, _): Row, by: Sort) -> SortKey {
    match by {
        Sort::Name => SortKey::text(&summary.rollout),
        Sort::Phase => SortKey::Number(worst_first(row)),
        Sort::Age => SortKey::since(summary.since),
        Sort::Progress => summary.counts.map_or(SortKey::Unknown, |counts| {
            SortKey::count((counts.done * 1000).checked_div(counts.total).unwrap_or(1000))
        }),
    }
}

/// A rollout, or a policy with its bindings.
struct Group<'a> {
    policy: Option<&'a RolloutRef>,
    members: Vec<Row<'a>>,
}

fn groups<'a>(cx: &Context<'a>) -> Vec<Group<'a>> {
    let mut groups = Vec::<Group>::new();
    let mut by_policy = BTreeMap::new();
    for row @ (_, targets) in cx.digest().rows() {
        let policy = targets.policy.as_ref();
        match policy.map(|policy| *by_policy.entry(policy).or_insert(groups.len())).and_then(|at| groups.get_mut(at)) {
            Some(group) => group.members.push(row),
            None => groups.push(Group { policy, members: vec![row] }),
        }
    }
    groups
}

impl Rows {
    pub fn of(panes: &Panes, unfolded: &BTreeSet<RolloutRef>, cx: &Context) -> Self {
        let filter = Filter::parse(&panes.filter);
        let mut groups = groups(cx);
        let count = |holds: fn(&Summary) -> bool| {
            groups.iter().filter(|group| group.members.iter().any(|(summary, _)| holds(summary))).count()
        };
        let mut rows = Self {
            total: groups.len(),
            paused: count(|summary| summary.phase == Phase::Paused && !summary.is_promoting),
            drifted: count(Summary::has_drift),
            ..Self::default()
        };
        let is_wanted = |row: &Row| is_shown(panes.showing, *row) && matches(&filter, *row, cx);
        let is_watched =
            |policy: &RolloutRef| cx.observer().state().has_rollout(policy) && cx.observer().scope().reaches(policy);
        for group in groups.iter_mut().filter(|group| group.policy.is_some()) {
            group.members.sort_by_key(|row| worst_first(*row));
            group.policy = group.policy.filter(|policy| group.members.len() > 1 && is_watched(policy));
            let bindings = group.members.iter().map(|(summary, _)| summary.rollout.clone());
            rows.bindings.extend(group.policy.map(|policy| (policy.clone(), bindings.collect())));
        }
        groups.retain_mut(|group| {
            group.members.retain(is_wanted);
            !group.members.is_empty()
        });
        groups.sort_by_key(|group| worst_first(group.members[0]));
        panes.sorting.apply(&mut groups, |group, by| match (group.policy, by) {
            (Some(policy), Sort::Name) => SortKey::text(policy),
            _ => sort_key(group.members[0], by),
        });
        rows.shown = groups.len();
        for Group { policy, members } in groups {
            rows.entries.extend(policy.map(|policy| Entry { rollout: policy.clone(), under: None }));
            let members = members.into_iter().map(|(summary, _)| &summary.rollout);
            if policy.is_none_or(|policy| unfolded.contains(policy) || !filter.is_empty()) {
                rows.entries
                    .extend(members.clone().map(|rollout| Entry { rollout: rollout.clone(), under: policy.cloned() }));
            }
            rows.matching.extend(members.cloned());
        }
        rows
    }
}
