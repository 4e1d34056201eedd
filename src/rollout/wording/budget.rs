//! A budget's figures as sums that a reader can check.

use chrono::TimeDelta;

use crate::{
    api::{IntOrPercent, text, time},
    page::{Line, Tone},
    rollout::budget::{
        BudgetFigures, ClusterBudget, Descheduling, Estimated, Limit, PodBudget, ReplicaShares, Scheduling,
    },
};

pub fn lines(budget: &BudgetFigures) -> Vec<Line> {
    match budget {
        BudgetFigures::None => Vec::new(),
        BudgetFigures::Clusters(budget) => clusters(budget),
        BudgetFigures::Pods(budget) => pods(budget),
        BudgetFigures::Replicas(shares) => replicas(shares),
    }
}

fn clusters(budget: &ClusterBudget) -> Vec<Line> {
    let ClusterBudget { wanted, ready, leaving, can_be_ready, .. } = budget;
    let limit = |name: &str, Limit { written, value }| match written {
        IntOrPercent::Percent(_) => format!("{name} {value}, {written}"),
        _ => format!("{name} {value}"),
    };
    let sum = |label: &str, allowed: i64, terms: String| {
        Line::faint(label)
            .and(if allowed > 0 { Tone::Good } else { Tone::Strong }, format!("{allowed:>2}"))
            .and(Tone::Faint, format!(" = {terms}"))
    };
    let (staying, unavailable) =
        (wanted - budget.max_unavailable.value, limit("maxUnavailable", budget.max_unavailable));
    let sums = [
        sum(
            "may go  ",
            budget.can_update,
            format!("{ready} ready − {leaving} leaving − {staying} that must stay ({wanted} − {unavailable})"),
        ),
        sum(
            "may join",
            budget.can_add,
            format!("{wanted} + {} − {can_be_ready} that can be ready", limit("maxSurge", budget.max_surge)),
        ),
    ];
    budget
        .saved
        .then(|| Line::faint("The live budget is 0/0. Steps follow the saved one:"))
        .into_iter()
        .chain(sums)
        .collect()
}

fn pods(budget: &PodBudget) -> Vec<Line> {
    let &PodBudget { replicas, partition, max_unavailable, max_surge, pods, old, updated, unavailable, .. } = budget;
    let sum = |name: &str, result: i64, terms: String| {
        Line::faint(format!("{name:<9} ")).and(Tone::Strong, result.to_string()).and(Tone::Plain, format!(" = {terms}"))
    };
    let to_update = if old <= replicas - updated {
        format!("{old} old − partition {partition}")
    } else {
        format!("{replicas} replicas − partition {partition} − {updated} updated")
    };
    let extra = match pods - replicas {
        0 => String::new(),
        short @ ..0 => format!(" − {} missing", -short),
        surplus => format!(" + {surplus} surged"),
    };
    let paused = if budget.paused { ", once unpaused" } else { "" };
    let mut lines = vec![
        sum("to update", budget.to_update, to_update),
        sum(
            "may go",
            budget.can_update,
            format!("maxUnavailable {max_unavailable}{extra} − {unavailable} unavailable{paused}"),
        ),
    ];
    if max_surge > 0 {
        lines.push(sum(
            "may surge",
            replicas + max_surge - pods,
            format!("{replicas} replicas + maxSurge {max_surge} − {pods} pods"),
        ));
    }
    lines
}

fn replicas(shares: &ReplicaShares) -> Vec<Line> {
    let labelled = |label: &str| Line::faint(format!("{label:<11}"));
    let of_all = |count: usize| {
        Line::of(
            if count == shares.clusters && count > 0 { Tone::Good } else { Tone::Warning },
            format!("{count}/{}", shares.clusters),
        )
    };
    let scheduled = match &shares.scheduling {
        Scheduling::Refused(reason) => Line::of(Tone::Bad, format!("no, {reason}")),
        Scheduling::Pending => Line::of(Tone::Warning, "not yet"),
        Scheduling::Done => Line::of(Tone::Good, "yes"),
    };
    let progress = labelled("scheduled").then(scheduled).and(Tone::Faint, "   applied ").then(of_all(shares.applied));
    let mut lines = vec![progress.and(Tone::Faint, "   healthy ").then(of_all(shares.healthy))];
    if shares.replicas > 0 {
        lines.push(labelled("replicas").and(Tone::Plain, division(shares)));
        lines.push(labelled("deschedule").then(descheduling(&shares.descheduling)));
    }
    lines
}

fn division(&ReplicaShares { replicas, assigned, duplicated, ref shares, .. }: &ReplicaShares) -> String {
    if assigned > replicas || duplicated {
        return format!("{replicas} wanted, {assigned} over all clusters");
    }
    let each = shares.iter().map(|(cluster, share)| format!("{share} {cluster}"));
    let mut terms: Vec<_> = if shares.len() > 4 { vec![format!("{assigned} assigned")] } else { each.collect() };
    terms.extend((assigned < replicas).then(|| format!("{} unassigned", replicas - assigned)));
    format!("{replicas} = {}", terms.join(" + "))
}

pub fn descheduling(descheduling: &Descheduling) -> Line {
    let unknown = |why: &str| Line::of(Tone::Warning, format!("unknown: {why}"));
    match descheduling {
        Descheduling::Never(why) => Line::faint(format!("never: {why}")),
        Descheduling::NoShareIsShort => Line::faint("no change: no share is short of ready replicas"),
        Descheduling::NoEstimator => unknown("no estimator is configured"),
        Descheduling::EstimatorsFailed(failure) => unknown(&format!("the estimators cannot be asked: {failure}")),
        Descheduling::AnswerOutdated => unknown("the last answer is out of date; asking again shortly"),
        Descheduling::Asking => unknown("asking the estimators"),
        Descheduling::NoAnswerFor(clusters) => {
            unknown(&format!("no estimator could tell for {}", text::some_of(clusters, 3)))
        }
        Descheduling::Answered { asked_at, outcome } => {
            estimated(outcome).and(Tone::Faint, format!("   asked at {} UTC", asked_at.format("%H:%M:%S")))
        }
    }
}

fn estimated(outcome: &Estimated) -> Line {
    match outcome {
        Estimated::NoneUnschedulable { threshold_seconds } => {
            let threshold = time::span(TimeDelta::try_seconds(*threshold_seconds).unwrap_or_default());
            Line::plain(format!("no change: no pod has been unschedulable for {threshold}"))
        }
        Estimated::AheadOfStatus => Line::plain("no change: the counts are ahead of the clusters' status"),
        Estimated::Lowered { changes, suspended } => {
            let changes = text::some_of(
                changes.iter().map(|change| format!("{} {} → {}", change.cluster, change.from, change.to)),
                3,
            );
            if *suspended {
                Line::plain(format!("{changes}, but not while suspended"))
            } else {
                Line::of(Tone::Accent, changes)
            }
        }
    }
}
