//! `rollscope get`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{globals::Globals, output, output::Format, values::tag};
use crate::{
    actions::many::Selection,
    api::{LabelSelector, Name, Problem, RolloutKind, Time, text, time},
    cluster::{Freshness, Reader},
    observe::{Follower, Sight},
    rollout::{
        Counts, Moment, Next, Phase, Report, TargetState,
        versions::Versions,
        wording::{look, report::journey},
    },
    state::{Scope, State},
    systems,
};

const TITLES: [&str; 11] =
    ["ROLLOUT", "PHASE", "DONE", "UPDATED", "DRIFTED", "NEXT", "WHY", "REVISION", "PAUSED-BY", "TARGETS", "VERSION"];
const NARROW: usize = 7;

#[derive(clap::Args)]
#[group(id = "listing")]
pub struct Args {
    /// Only this rollout, or only this kind: crp, rp, karmada, pp, cpp or cloneset
    #[arg(value_name = "REF|KIND")]
    rollout: Option<String>,
    /// After a kind, the name of one rollout
    name: Option<String>,
    /// Then print each rollout again when it changes
    #[arg(short, long)]
    watch: bool,
    /// Leave out the column titles
    #[arg(long)]
    no_headers: bool,
    /// Only the rollouts with these labels, or whose Karmada templates have them
    #[arg(short = 'l', long)]
    selector: Option<LabelSelector>,
    /// Only the rollouts with a target on this cluster; may be repeated
    #[arg(long, value_name = "NAME")]
    cluster: Vec<String>,
    /// Only the rollouts whose pause has this tag
    #[arg(long, value_parser = tag)]
    tag: Option<String>,
    /// Only the rollouts that this user has paused
    #[arg(long, value_name = "USER")]
    paused_by: Option<String>,
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    let mut kinds = args.rollout.as_deref().map(RolloutKind::spelled).unwrap_or_default();
    let typed = match (&args.rollout, &args.name) {
        (Some(kind), Some(name)) => Some(format!("{kind}/{name}")),
        (typed, _) => {
            if kinds.is_empty() {
                typed.clone()
            } else {
                None
            }
        }
    };
    let mut loaded = globals.read(typed.as_deref()).await?;
    // A rollout that is named like a kind is still found by its name.
    let namesake = args
        .rollout
        .as_ref()
        .filter(|word| typed.is_none() && loaded.rollouts.iter().any(|rollout| rollout.key.name == word.as_str()));
    kinds.retain(|_| namesake.is_none());
    if typed.is_none() && kinds.iter().any(|kind| kind.is_policy()) {
        loaded = globals.load(loaded.source, Scope::policies(globals.namespace()), Freshness::Cached).await?;
        // As `karmada` lists both kinds of binding, `pp` lists both kinds of policy.
        kinds.push(RolloutKind::KarmadaClusterPolicy);
    }
    let loaded = loaded.with_evidence().await;
    let selection = Selection {
        labels: args.selector,
        clusters: args.cluster.into_iter().map(Name::from).collect(),
        tag: args.tag,
    };
    let is_wanted = |state: &State, report: &Report| {
        let rollout = &report.summary.rollout;
        (kinds.is_empty() || kinds.contains(&rollout.kind))
            && namesake.is_none_or(|name| rollout.key.name == name.as_str())
            && selection.covers(state, report)
            && args.paused_by.as_ref().is_none_or(|user| report.summary.pauses.iter().any(|pause| pause.by == *user))
    };
    let reports =
        loaded.rollouts.iter().map(|rollout| loaded.report(rollout)).filter(|report| is_wanted(&loaded.state, report));
    let mut listed = Vec::new();
    let mut causes = Vec::new();
    let mut reports = reports.peekable();
    while reports.peek().is_some() {
        let some: Vec<_> = reports.by_ref().take(if has_versions(globals.format()) { usize::MAX } else { 1 }).collect();
        listed.extend(Listed::all(&some, &*loaded.source.reader, loaded.moment(), globals.format()).await);
        causes.extend(some.into_iter().flat_map(|report| report.summary.causes));
    }
    drop(reports);
    let mut printed: BTreeMap<_, _> = listed.iter().map(|one| (one.cells[0].clone(), one.gist.clone())).collect();
    if listed.is_empty() && matches!(globals.format(), Format::Table | Format::Wide | Format::Name) {
        output::remark("No rollouts found.");
    } else {
        print(globals.format(), listed, !args.no_headers, loaded.now)?;
    }
    loaded.note_unchecked(&causes);
    loaded.finish(&causes)?;
    if !args.watch || globals.from.is_some() {
        return Ok(());
    }

    let mut follower = Follower::start(loaded.sources, loaded.scope);
    let mut stamps = BTreeMap::new();
    let mut was_stale = false;
    loop {
        let sight = follower.look_within(std::time::Duration::MAX).await;
        let observer = &follower.observer;
        match &sight {
            Sight::Stale(failure) if !std::mem::replace(&mut was_stale, true) => {
                output::remark(&format!("warning: no fresh data: {failure}"))
            }
            Sight::Fresh if std::mem::take(&mut was_stale) => output::remark("The data is fresh again."),
            _ => {}
        }
        if sight != Sight::Fresh || observer.is_fetching() {
            continue;
        }
        let moment = observer.moment();
        let mut changed = Vec::new();
        for rollout in observer.summaries().keys() {
            let stamp = observer.digest.targets(rollout).map(|targets| targets.stamp);
            let report = (stamps.insert(rollout.clone(), stamp) != Some(stamp))
                .then(|| systems::of(rollout).report(moment, rollout));
            let is_news = |report: &Report| printed.get(&rollout.to_string()) != Some(&gist(report));
            changed.extend(report.filter(|report| is_wanted(moment.state, report) && is_news(report)));
        }
        printed.extend(changed.iter().map(|report| (report.summary.rollout.to_string(), gist(report))));
        for (gone, _) in stamps.extract_if(.., |rollout, _| !observer.summaries().contains_key(rollout)) {
            printed
                .remove(&gone.to_string())
                .into_iter()
                .for_each(|_| output::remark(&format!("{gone} has been deleted.")));
        }
        if !changed.is_empty() {
            print(
                globals.format(),
                Listed::all(&changed, &*observer.reader(), moment, globals.format()).await,
                false,
                moment.now,
            )?;
        }
    }
}

/// One rollout, in the forms that can be printed.
struct Listed {
    phase: Phase,
    cells: Vec<String>,
    item: Value,
    /// What must differ for a watch to print it again. It holds no age.
    gist: (Phase, Option<Counts>, String),
}

fn gist(report: &Report) -> (Phase, Option<Counts>, String) {
    (report.summary.phase, report.summary.counts, report.summary.reason.clone())
}

/// Naming versions takes a read for each rollout, which the plain table does without.
fn has_versions(format: Format) -> bool {
    !matches!(format, Format::Table | Format::Name)
}

impl Listed {
    async fn all(reports: &[Report], reader: &dyn Reader, moment: Moment<'_>, format: Format) -> Vec<Self> {
        let versions =
            if has_versions(format) { crate::observe::versions(reader, moment, reports).await } else { Vec::new() };
        let unnamed = Versions::default();
        reports
            .iter()
            .enumerate()
            .map(|(at, report)| Self::of(report, versions.get(at).unwrap_or(&unnamed), format, moment.now))
            .collect()
    }

    fn of(report: &Report, versions: &Versions, format: Format, now: Time) -> Self {
        let summary = &report.summary;
        let counts = report.summary.counts;
        let or_dash = |words: String| if words.is_empty() { "-".to_owned() } else { words };
        let drifted = match counts.map(|counts| counts.drifted) {
            Some(None) => "-".to_owned(),
            drifted => look::figure(drifted.flatten()),
        };
        let mut cells = vec![
            summary.rollout.to_string(),
            summary.phase.word().to_owned(),
            look::fraction(counts),
            look::figure(counts.map(|counts| counts.updated)),
            drifted,
            or_dash(look::next(&summary.next, now).text()),
            look::reason(summary, now),
        ];
        if format == Format::Wide {
            let revision = report.release.as_ref().map(|release| release.revision.to_string());
            let by = summary.pause().map(|pause| pause.by.clone());
            let targets = report.targets().map(|target| &target.name);
            cells.extend(
                [
                    revision.unwrap_or_default(),
                    by.unwrap_or_default(),
                    text::some_of(targets, 12),
                    journey(report, versions),
                ]
                .map(or_dash),
            );
        }
        let item = if matches!(format, Format::Table | Format::Wide | Format::Name) {
            Value::Null
        } else {
            item(report, versions)
        };
        Self { phase: summary.phase, cells, item, gist: gist(report) }
    }
}

fn print(format: Format, mut listed: Vec<Listed>, has_titles: bool, now: Time) -> Result<(), Problem> {
    match format {
        Format::Table | Format::Wide => {
            listed.sort_by_key(|one| one.phase);
            let titles = if !has_titles {
                0
            } else if format == Format::Wide {
                TITLES.len()
            } else {
                NARROW
            };
            output::table(&TITLES[..titles], listed.into_iter().map(|one| one.cells).collect())
        }
        Format::Name => output::table(&[], listed.into_iter().map(|one| one.cells[..1].to_vec()).collect()),
        format => {
            output::document(format, &output::envelope(now, listed.into_iter().map(|one| one.item).collect::<Vec<_>>()))
        }
    }
}

/// A count that cannot be known is `null`.
fn item(report: &Report, versions: &Versions) -> Value {
    let summary = &report.summary;
    let counts = report.summary.counts;
    let clusters = report.targets().map(|target| {
        let is_ready = (target.state != TargetState::Unknown).then_some(target.state == TargetState::Ready);
        let revision = Some(&target.revision).filter(|revision| !revision.is_empty());
        json!({"name": target.name, "revision": revision, "version": versions.tag_of(target), "updated": target.updated, "ready": is_ready, "detail": target.detail,
 "handSetImage": target.hand_set_image})
    });
    let clusters = counts.filter(|_| summary.rollout.kind.targets_clusters()).map(|_| clusters.collect::<Vec<_>>());
    json!({
        "ref": summary.rollout, "phase": summary.phase, "reason": summary.reason, "version": versions.latest_tag(), "since": summary.since.map(time::stamp),
        "total": counts.map(|counts| counts.total), "updated": counts.map(|counts| counts.updated),
        "done": counts.map(|counts| counts.done + counts.unchecked), "drifted": counts.and_then(|counts| counts.drifted),
        "unchecked": counts.map(|counts| counts.unchecked), "clusters": clusters, "pause": summary.pause(), "pauses": summary.pauses, "promotion": summary.promotion,
        "nextAt": match summary.next { Next::At(at) => Some(time::stamp(at)), _ => None },
    })
}
