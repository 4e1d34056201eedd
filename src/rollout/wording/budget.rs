//! A budget's figures as sums that a reader can check.

use chrono::TimeDelta;

use crate::{
    api::{IntOrPercent, text, time},
    page::{Line, Tone},
    rollout::{
        Counted, Report, Target, TargetState,
        budget::{
            BindingTally, BudgetFigures, ClusterBudget, Descheduling, Estimated, Limit, PodBudget, ReplicaShares,
            Scheduling,
        },
    },
};

pub fn lines(report: &Report) -> Vec<Line> {
    match &report.budget {
        BudgetFigures::None => Vec::new(),
        BudgetFigures::Clusters(budget) => clusters(budget, report),
        BudgetFigures::Pods(budget) => pods(budget, report),
        BudgetFigures::Replicas(shares) => replicas(shares),
        BudgetFigures::Bindings(tally) => bindings(tally),
    }
}

/// The main figure, on one line.
pub fn brief(budget: &BudgetFigures) -> Line {
    match budget {
        BudgetFigures::None => Line::default(),
        BudgetFigures::Clusters(budget) => {
            allowance(if budget.saved { "A step can update now" } else { "Can update now" }, budget.can_update).and(
                Tone::Plain,
                format!(
                    " ({} ready, {} must stay ready; maxUnavailable {})",
                    budget.ready - budget.leaving,
                    (budget.wanted - budget.max_unavailable.value).max(0),
                    budget.max_unavailable.value
                ),
            )
        }
        BudgetFigures::Pods(budget) => allowance("Can update now", budget.can_update.min(budget.to_update))
            .and(Tone::Plain, format!(" ({})", pod_limit(budget))),
        BudgetFigures::Replicas(shares) => replicas(shares).swap_remove(0),
        BudgetFigures::Bindings(tally) => bindings(tally).swap_remove(0),
    }
}

fn bindings(tally: &BindingTally) -> Vec<Line> {
    let done = tally.total - tally.unfinished.len();
    let mut lines = vec![Line::plain(format!("Bindings done on every cluster: {done} of {}", tally.total))];
    if !tally.unfinished.is_empty() {
        lines.push(Line::plain(format!("Not done: {}", text::some_of(&tally.unfinished, 8))));
    }
    lines
}

fn allowance(label: &str, allowed: i64) -> Line {
    Line::plain(format!("{label}: "))
        .and(if allowed > 0 { Tone::Good } else { Tone::Strong }, allowed.max(0).to_string())
}

/// The targets that count against `maxUnavailable`, and those that count as ready without being known to be.
fn users(report: &Report) -> impl Iterator<Item = Line> {
    let names = |is_meant: fn(&Target) -> bool| {
        text::some_of(report.targets().filter(|target| is_meant(target)).map(|target| &target.name), 3)
    };
    let used = names(|target| target.counted == Counted::NotReady && target.state != TargetState::Pending);
    let doubtful = names(|target| {
        target.counted == Counted::Ready && target.state == TargetState::Unknown && !target.lacks_only_health()
    });
    [
        (!used.is_empty()).then(|| Line::plain(format!("Used by {used}"))),
        (!doubtful.is_empty()).then(|| Line::of(Tone::Warning, format!("! Silent, yet counted: {doubtful}"))),
    ]
    .into_iter()
    .flatten()
}

fn clusters(budget: &ClusterBudget, report: &Report) -> Vec<Line> {
    let limit = |name: &str, Limit { written, value }| match written {
        IntOrPercent::Percent(_) => format!("{name} {value}, from {written}"),
        _ => format!("{name} {value}"),
    };
    let wanted = text::count(budget.wanted.try_into().unwrap_or(0), "cluster");
    let staying = (budget.wanted - budget.max_unavailable.value).max(0);
    let leaving = if budget.leaving > 0 { format!(" besides {} leaving", budget.leaving) } else { String::new() };
    let mut lines = vec![
        allowance(if budget.saved { "A step can update now" } else { "Can update now" }, budget.can_update),
        Line::plain(format!("  {} ready{leaving}, and {staying} must stay ready", budget.ready - budget.leaving)),
        Line::plain(format!("  ({wanted} − {})", limit("maxUnavailable", budget.max_unavailable))),
    ];
    lines.extend(users(report));
    if report
        .targets()
        .any(|target| !target.updated && target.counted == Counted::NotReady && target.state == TargetState::Failed)
    {
        lines.push(Line::plain("Updating an old, unhealthy cluster costs no budget."));
    }
    if report.targets().any(|target| target.state == TargetState::Pending) {
        lines.push(allowance("Can add now", budget.can_add));
        lines.push(Line::plain(format!(
            "  ({wanted} + {} − {} that can be ready)",
            limit("maxSurge", budget.max_surge),
            budget.can_be_ready
        )));
    } else {
        lines.push(allowance("Can add now", budget.can_add).and(Tone::Plain, ", but none is waiting"));
    }
    lines.extend(budget.saved.then(|| Line::plain("The pause saved this budget, and set the live one to 0/0.")));
    lines
}

fn left_to_update(&PodBudget { replicas, partition, old, updated, .. }: &PodBudget) -> String {
    if old <= replicas - updated {
        format!("{old} old − partition {partition}")
    } else {
        format!("{replicas} replicas − partition {partition} − {updated} updated")
    }
}

/// The sum that allows the fewest pods.
fn pod_limit(budget: &PodBudget) -> String {
    let extra = match budget.pods - budget.replicas {
        _ if budget.to_update < budget.can_update => return left_to_update(budget),
        0 => String::new(),
        short @ ..0 => format!(" − {} missing", -short),
        surplus => format!(" + {surplus} surged"),
    };
    format!("maxUnavailable {}{extra} − {} unavailable", budget.max_unavailable, budget.unavailable)
}

fn pods(budget: &PodBudget, report: &Report) -> Vec<Line> {
    let &PodBudget { replicas, max_surge, pods, .. } = budget;
    let mut lines = vec![
        allowance("Left to update", budget.to_update),
        Line::plain(format!("  ({})", left_to_update(budget))),
        allowance(
            if budget.paused { "Can update once resumed" } else { "Can update now" },
            budget.can_update.min(budget.to_update),
        ),
        Line::plain(format!("  ({})", pod_limit(budget))),
    ];
    lines.extend(users(report));
    if max_surge > 0 {
        lines.push(allowance("Can add now", replicas + max_surge - pods));
        lines.push(Line::plain(format!("  ({replicas} replicas + maxSurge {max_surge} − {pods} pods)")));
    }
    lines
}

fn replicas(shares: &ReplicaShares) -> Vec<Line> {
    let labelled = |label: &str| Line::plain(format!("{label}: "));
    // Karmada calls a Deployment healthy while only its old pods serve, so its word is quoted and never green.
    let of_all = |count: usize| Line::plain(format!("{count}/{}", shares.clusters));
    let scheduled = match &shares.scheduling {
        Scheduling::Refused(reason) => Line::of(Tone::Bad, format!("no, {reason}")),
        Scheduling::Pending => Line::of(Tone::Warning, "not yet"),
        Scheduling::Done => Line::plain("yes"),
    };
    let progress = labelled("Karmada says")
        .and(Tone::Plain, "Scheduled ")
        .then(scheduled)
        .and(Tone::Plain, ", Applied ")
        .then(of_all(shares.applied));
    let mut lines = vec![progress.and(Tone::Plain, ", Healthy ").then(of_all(shares.healthy))];
    if shares.replicas > 0 {
        lines.push(labelled("Replicas").and(Tone::Plain, division(shares)));
        lines.push(labelled("Descheduler").then(descheduling(&shares.descheduling)));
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
    let unknown = |why: &str| Line::of(Tone::Warning, format!("unknown, because {why}"));
    match descheduling {
        Descheduling::Never(why) => Line::plain(format!("never acts, because {why}")),
        Descheduling::NoShareIsShort => Line::plain("no change, because every cluster has all of its replicas ready"),
        Descheduling::NoEstimator => unknown("no estimator is configured"),
        Descheduling::EstimatorsFailed(failure) => unknown(&format!("the estimators cannot be asked: {failure}")),
        Descheduling::AnswerOutdated => unknown("the last answer is out of date; asking again shortly"),
        Descheduling::Asking => unknown("the estimators have not answered yet"),
        Descheduling::NoAnswerFor(clusters) => {
            unknown(&format!("no estimator could tell for {}", text::some_of(clusters, 3)))
        }
        Descheduling::Answered { asked_at, outcome } => {
            estimated(outcome).and(Tone::Plain, format!(" (asked at {} UTC)", asked_at.format("%H:%M:%S")))
        }
    }
}

fn estimated(outcome: &Estimated) -> Line {
    match outcome {
        Estimated::NoneUnschedulable { threshold_seconds } => {
            let threshold = time::span(TimeDelta::try_seconds(*threshold_seconds).unwrap_or_default());
            Line::plain(format!("no change, because no pod has been unschedulable for {threshold}"))
        }
        Estimated::AheadOfStatus => Line::plain("no change, because the counts are ahead of the clusters' status"),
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
