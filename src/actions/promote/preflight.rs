//! What a promotion checks before its first write, and what it would go back to.

use super::pace::{OnFailure, Pace};
use crate::{
    actions::{
        annotations::promotion_in,
        propose::UNKNOWN_USER,
        reading::Reading,
        rules,
        undo::{self, Standing},
        waves,
    },
    api::{Name, Problem, Time, command, next_step, pause::Signature, promotion::Promotion, text, time},
    rollout::{Action, Code, Escape, history::History, release::Release},
};

/// The pauses that it may lift only with `--force`.
pub fn foreign_pauses<'a>(reading: &'a Reading, by: &str) -> Vec<&'a Signature> {
    let is_foreign = |pause: &&Signature| !pause.tag.is_empty() || (pause.by != by && by != UNKNOWN_USER);
    reading.report.summary.pauses.iter().filter(is_foreign).collect()
}

fn check_pauses(reading: &Reading, by: &str, will_start_run: bool) -> Result<(), Problem> {
    let summary = &reading.report.summary;
    let rollout = &summary.rollout;
    let held_by_hand = summary.pauses.is_empty() && summary.has_cause(&[Code::Paused]);
    let stopped_by_hand = summary.pauses.is_empty() && summary.has_cause(&[Code::RunStopped]) && !will_start_run;
    let whose = match foreign_pauses(reading, by).first() {
        Some(pause) => pause.to_string(),
        None if held_by_hand || stopped_by_hand => "in its own settings, and not by rollscope".to_owned(),
        None => return Ok(()),
    };
    Err(Problem::new(
        format!(
            "nothing was written, as a promotion would lift a pause that is not yours: {rollout} is paused {whose}"
        ),
        next_step![
            "wait until that is lifted with ",
            command!("rollscope resume {}", rollout),
            ", or overrule it with --force"
        ],
    ))
}

fn check_targets(reading: &Reading, pace: &Pace) -> Result<(), Problem> {
    let report = &reading.report;
    let rollout = reading.rollout();
    let chooses_order = reading.is_staged() || !rollout.kind.targets_clusters();
    let skipped = &pace.tolerance.skipped;
    if chooses_order && (pace.first.is_some() || !skipped.is_empty()) {
        let flag = if pace.first.is_some() { "--first" } else { "--skip" };
        return Err(Problem::new(
            format!("the controller chooses the order of {rollout}"),
            format!("leave {flag} out"),
        ));
    }
    if let Some(stranger) = skipped.iter().find(|name| report.present().all(|target| target.name != **name)) {
        let names = text::some_of(report.present().map(|target| &target.name), 12);
        return Err(Problem::new(
            format!("--skip names {stranger}, which {rollout} does not have"),
            format!("name one of {names}"),
        ));
    }
    let mut counted = pace.tolerance.counted(report).peekable();
    if counted.peek().is_none() {
        return Err(Problem::new(format!("--skip leaves no cluster of {rollout} to check"), "skip fewer clusters"));
    }
    match &pace.first {
        Some(first) if counted.all(|target| !first.matches(&target.labels)) => {
            Err(Problem::new(format!("--first matches no cluster of {rollout}"), waves::choose_a_label(report)))
        }
        _ => Ok(()),
    }
}

/// The clusters that `--first` matches, or else the one that a step would take.
pub fn first_wave(reading: &Reading, pace: &Pace) -> Vec<Name> {
    let counted = pace.tolerance.counted(&reading.report);
    match &pace.first {
        Some(first) => {
            counted.filter(|target| first.matches(&target.labels)).map(|target| target.name.clone()).collect()
        }
        None => counted.min_by_key(|target| &target.id).map(|target| target.name.clone()).into_iter().collect(),
    }
}

/// The targets outside the first wave that would get a release at once, in words.
pub fn escapes(reading: &Reading, pace: &Pace) -> Option<String> {
    let first = first_wave(reading, pace);
    let describe = |Escape { mut targets, why }| {
        targets.retain(|target| !first.contains(target) && !pace.tolerance.skipped.contains(target));
        (!targets.is_empty()).then(|| format!("{} ({why})", text::some_of(targets, 6)))
    };
    let escapes = reading.system().control().escapes(reading.moment(), reading.rollout());
    let all: Vec<_> = escapes.into_iter().filter_map(describe).collect();
    (!all.is_empty()).then(|| format!("{} would get the release at once, despite the pause", all.join(" and ")))
}

/// The strategy of the run that it starts after its command.
pub fn strategy(reading: &Reading) -> Result<Option<Name>, Problem> {
    let state = &reading.state;
    let rollout = reading.rollout();
    let Some(staged) = reading.system().staged_runs(state, rollout) else { return Ok(None) };
    let strategy = staged.last_strategy(state, rollout).ok_or_else(|| {
        Problem::new(
            format!("{rollout} has had no run, so it is not known which strategy to use"),
            next_step![
                "ship the release, run ",
                command!("rollscope start {} --strategy NAME", rollout),
                ", and then promote"
            ],
        )
    })?;
    staged.check_strategy(state, rollout, &strategy)?;
    Ok(Some(strategy))
}

/// The failure after which an earlier promotion began to undo, if that undo is the last thing that has happened.
pub fn interrupted_undo(reading: &Reading, history: &History, earlier: Option<&Promotion>) -> Option<String> {
    let undo = history.ledger.undo.as_ref()?;
    let earlier = earlier.filter(|earlier| earlier.revision.as_ref() == Some(&undo.from.digest))?;
    let is_last = match undo.result {
        Some(_) => history.is_undone(),
        None => !matches!(undo::standing(reading, history, undo, None), Ok(Standing::Superseded)),
    };
    if is_last { earlier.failure.clone() } else { None }
}

fn check_run(reading: &Reading, pace: &Pace) -> Result<(), Problem> {
    let report = &reading.report;
    let rollout = reading.rollout();
    let Some(staged) = reading.system().staged_runs(&reading.state, rollout) else { return Ok(()) };
    let mut gates = report.stages.iter().flat_map(|stage| stage.before.iter().chain(&stage.after));
    if !report.stages.is_empty() && gates.all(|gate| gate.wait_seconds.is_some()) {
        return Err(Problem::new(
            format!("the run of {rollout} has no approval, so it would not wait for a check"),
            "add an Approval task between the stages of its strategy",
        ));
    }
    match staged.check_run(reading.moment(), rollout)? {
        Some(objection) if !pace.force && pace.revision.is_none() => {
            let cause = format!("nothing was written. {}", objection.words().trim_end_matches('.'));
            Err(Problem::new(cause, objection.next_step(rollout)))
        }
        _ => Ok(()),
    }
}

/// Refuses what can be seen to be wrong. `ships` says that a command will put the release on the hub.
pub fn check(reading: &Reading, pace: &Pace, ships: bool, by: &str) -> Result<(), Problem> {
    let report = &reading.report;
    let rollout = reading.rollout();
    let now = reading.now;
    let earlier = promotion_in(&reading.state, rollout);
    if let Some(other) = earlier.as_ref().filter(|other| other.is_live(now)) {
        let lapse = time::seconds_until(other.until.unwrap_or(now), now);
        return Err(Problem::new(
            format!("{} is already promoting {}", other.by, other.rollout),
            next_step![
                "stop that with ",
                command!("rollscope pause {}", rollout),
                format!("; if it has died, its claim lapses in {lapse}s")
            ],
        ));
    }
    let starts_run = ships && strategy(reading)?.is_some();
    let history = reading.history();
    let goes_on_undoing =
        !ships && history.as_ref().is_ok_and(|history| interrupted_undo(reading, history, earlier.as_ref()).is_some());
    let has_failed = history
        .as_ref()
        .is_ok_and(|history| history.shipping().is_ok_and(|release| history.failure_of(release).is_some()));
    // A run goes on by itself after its last approval, so it can be over before that stage has been checked.
    let shipping = history.as_ref().ok().and_then(|history| history.shipping().ok());
    let was_cut_off = shipping
        .zip(earlier.as_ref())
        .is_some_and(|(release, earlier)| earlier.revision.as_ref() == Some(&release.digest));
    let needs_no_hold = starts_run || goes_on_undoing || (reading.is_staged() && (has_failed || was_cut_off));
    if !needs_no_hold {
        waves::propose(reading.moment(), rollout, Action::pause(""))?;
    }
    if report.summary.counts.is_none_or(|counts| counts.total == 0) {
        let why = next_step!["see ", command!("rollscope why {}", rollout)];
        return Err(Problem::new(format!("no target of {rollout} is known: {}", report.summary.reason), why));
    }
    let history = history?;
    check_targets(reading, pace)?;
    if goes_on_undoing {
        return Ok(());
    }
    if !pace.force {
        check_pauses(reading, by, starts_run)?;
    }
    if ships {
        return match escapes(reading, pace).filter(|_| !pace.force) {
            None => Ok(()),
            Some(escapes) => Err(Problem::new(
                format!("nothing was written or shipped, as {escapes}"),
                next_step![
                    "see ",
                    command!("rollscope why {}", rollout),
                    "; --skip CLUSTER or --force ships all the same"
                ],
            )),
        };
    }
    rules::refuse_half_undone(reading, history)?;
    rules::check_named(history, history.shipping()?, pace.revision.as_deref())?;
    check_run(reading, pace)
}

/// When its hold began, or would.
pub fn held_since(reading: &Reading) -> Time {
    reading.report.summary.pause().map_or(reading.now, |pause| pause.at)
}

/// Whether the release is other than what ran when the hold began.
pub fn is_new(reading: &Reading, history: &History, earlier: Option<&Promotion>) -> Result<bool, Problem> {
    let release = history.shipping()?;
    let was_new =
        earlier.is_some_and(|earlier| earlier.revision.as_ref() == Some(&release.digest) && earlier.back_to.is_some());
    if was_new || history.failure_of(release).is_some() {
        return Ok(true);
    }
    let held_since = Some(held_since(reading));
    let at_hold = history.releases.iter().find(|kept| kept.created <= held_since);
    let has_returned = release.created > held_since && at_hold.is_some_and(|kept| kept.digest == release.digest);
    if history.is_undone() || has_returned {
        return Ok(false);
    }
    let running = waves::running(reading, &release.digest);
    let is_everywhere = reading.report.present().all(|target| running.contains(&target.name));
    Ok(!is_everywhere || release.created > held_since)
}

/// What an undo would go back to. `None` if it would undo nothing.
pub fn back_to<'a>(
    reading: &Reading,
    history: &'a History,
    pace: &Pace,
    earlier: Option<&Promotion>,
) -> Result<Option<&'a Release>, Problem> {
    let is_first_release = history.releases.len() < 2 && history.no_earlier.is_none();
    if pace.on_failure == OnFailure::Hold || is_first_release || !is_new(reading, history, earlier)? {
        return Ok(None);
    }
    let release = history.shipping()?;
    let earlier = earlier.filter(|earlier| earlier.revision.as_ref() == Some(&release.digest));
    match earlier.and_then(|earlier| history.find(earlier.back_to.as_ref()?)) {
        Some(recorded) => Ok(Some(recorded)),
        None => history.before_hold(held_since(reading)).map(Some),
    }
}
