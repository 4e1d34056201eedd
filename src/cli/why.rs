//! `rollscope why`.

use serde_json::json;

use super::{globals::Globals, loaded::Loaded, output, output::Format};
use crate::{
    api::{Name, Problem, RolloutRef, command, manifest::is_job, next_step, secrets, text},
    page::{Line, Page},
    rollout::{Code, Phase, Summary, shared_causes, wording::why},
    systems,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this rollout
    #[arg(value_name = "REF")]
    rollout: Option<String>,
    /// The kubeconfig context of a member, where it is not named after the cluster. It may prompt for a login; may be repeated
    #[arg(long, value_name = "CLUSTER[=CONTEXT]")]
    member: Vec<String>,
    /// Print the previous revision's manifests instead, for `kubectl apply`, with Secrets left out
    #[arg(long, requires = "rollout", conflicts_with = "member")]
    previous: bool,
    /// Say instead why this cluster is picked, or is not
    #[arg(long, value_name = "NAME", requires = "rollout", conflicts_with_all = ["member", "previous"])]
    cluster: Option<String>,
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    let mut globals = globals.clone();
    for member in &args.member {
        let (cluster, context) =
            member.split_once('=').map_or((&**member, None), |(cluster, context)| (cluster, Some(context)));
        let known = globals.config.members.entry(cluster.to_owned()).or_insert_with(|| cluster.to_owned());
        context.inspect(|context| (*context).clone_into(known));
        globals.asked_members.insert(cluster.to_owned());
    }
    let globals = &globals;
    let loaded = globals.read(args.rollout.as_deref()).await?;
    // These were asked for, so a login may prompt, and one that fails is an error.
    for cluster in &globals.asked_members {
        loaded.source.members.reach(&cluster.as_str().into()).await?;
    }
    let loaded = loaded.with_evidence().await;
    if let (true, [only]) = (args.previous, &loaded.rollouts[..]) {
        return previous(globals, &loaded, only).await;
    }
    if let (Some(cluster), [only]) = (&args.cluster, &loaded.rollouts[..]) {
        return pick(globals, &loaded, only, &cluster.as_str().into());
    }
    let now = loaded.moment().now;
    let mut summaries: Vec<_> = loaded.rollouts.iter().map(|rollout| loaded.report(rollout).summary).collect();
    let shared = shared_causes(&summaries);
    if globals.format() == Format::Table {
        summaries.sort_by_key(|summary| summary.phase);
        let mut fleet = Page::default();
        why::shared(&mut fleet, &shared);
        // What a shared cause accounts for is not said again for each rollout.
        let explained =
            |summary: &Summary| shared.iter().any(|cause| cause.rollouts.len() > 3 && cause.explains(summary));
        let has_news = |summary: &Summary| {
            summary.phase != Phase::Complete || summary.causes.iter().any(|cause| cause.code != Code::NotChecked)
        };
        let notable =
            summaries.iter().filter(|summary| summaries.len() == 1 || (!explained(summary) && has_news(summary)));
        let pages: Vec<_> = Some(fleet)
            .filter(|_| !shared.is_empty())
            .into_iter()
            .chain(notable.map(|summary| why::rollout(summary, now)))
            .collect();
        if pages.is_empty() {
            output::remark(if summaries.is_empty() { "No rollouts found." } else { "Every rollout is complete." });
        }
        output::pages(pages)?;
    } else {
        let items = summaries.iter().map(|summary| json!({ "ref": summary.rollout, "phase": summary.phase, "summary": why::sentence(summary, now), "causes": summary.causes }));
        let mut document = output::envelope(now, items.collect::<Vec<_>>());
        document["shared"] = json!(shared);
        output::document(globals.format(), &document)?;
    }
    loaded.finish(summaries.iter().flat_map(|summary| &summary.causes))
}

fn pick(globals: &Globals, loaded: &Loaded, rollout: &RolloutRef, cluster: &Name) -> Result<(), Problem> {
    let report = loaded.report(rollout);
    let pick = if report.summary.counts.is_some() {
        systems::of(rollout)
            .clusters()
            .and_then(|clusters| clusters.picks(loaded.moment(), rollout, std::slice::from_ref(cluster)).pop())
    } else {
        None
    };
    let pick = pick.ok_or_else(|| match report.summary.causes.first().filter(|_| rollout.kind.targets_clusters()) {
        Some(cause) => Problem::new(&cause.title, &cause.next),
        None => Problem::new(format!("{rollout} runs on one cluster, and picks none"), "leave --cluster out"),
    })?;
    let mut summary = report.summary;
    summary.causes.retain(|cause| cause.clusters.contains(cluster));
    let sentence =
        format!("{cluster} is {}picked for {rollout}. {}", if pick.picked { "" } else { "not " }, pick.reason);
    if globals.format() == Format::Table {
        return output::pages([Page { head: vec![Line::plain(sentence)], ..why::rollout(&summary, loaded.now) }]);
    }
    let item = json!({"ref": rollout, "phase": summary.phase, "summary": sentence, "causes": summary.causes, "cluster": cluster, "picked": pick.picked, "reason": pick.reason});
    output::document(globals.format(), &output::envelope(loaded.now, [item]))
}

async fn previous(globals: &Globals, loaded: &Loaded, rollout: &RolloutRef) -> Result<(), Problem> {
    // A CloneSet's history masks its env values, so its manifests are only for showing.
    if !rollout.kind.targets_clusters() {
        return Err(Problem::new(
            format!("the hub keeps no earlier manifests of {rollout}"),
            next_step![command!("rollscope why {}", rollout), " says how to go back"],
        ));
    }
    let history = loaded.sources.history(rollout).await?;
    let current = history.current()?;
    let previous = history.last_good()?;
    if let Some(gap) = &previous.gap {
        return Err(history.refuse(format!("{} cannot be shown: {gap}", previous.name)));
    }
    output::remark(&format!(
        "These are the manifests of {}. Applying them does not remove a field that was added since; `rollscope undo` does.",
        previous.name
    ));
    let mut manifests = Vec::new();
    let mut jobs = Vec::new();
    let mut secret = Vec::new();
    for (identity, manifest) in previous.content.iter() {
        let manifest = secrets::without_last_applied(manifest.clone());
        // A dump's snapshots are masked already, and a masked value must never be applied.
        if identity.kind == "Secret" || secrets::is_masked(&secrets::masked(manifest.clone())) {
            secret.push(identity);
        } else if is_job(&manifest) {
            jobs.push(identity);
        } else {
            manifests.push(manifest);
        }
    }
    // A namespace must exist before what is in it.
    manifests.sort_by_key(|manifest| manifest["kind"] != "Namespace");
    let added: Vec<_> = current
        .content
        .iter()
        .map(|(identity, _)| identity)
        .filter(|one| previous.content.get(one).is_none())
        .collect();
    let lists = [
        ("Left out, as they hold Secret values", secret),
        ("Left out, as they would run again", jobs),
        ("Added since, and to be deleted by hand", added),
    ];
    for (what, identities) in lists.into_iter().filter(|(_, identities)| !identities.is_empty()) {
        output::remark(&format!("{what}: {}", text::some_of(identities, 50)));
    }
    let format = if globals.format() == Format::Json { Format::Json } else { Format::Yaml };
    output::document(format, &json!({ "apiVersion": "v1", "kind": "List", "items": manifests }))
}
