//! `rollscope history`.

use serde_json::{Value, json};

use super::{globals::Globals, output, output::Format, values::MemberContexts};
use crate::{
    api::{Problem, secrets},
    page::{Line, Page},
    rollout::{history::History, wording},
};

#[derive(clap::Args)]
pub struct Args {
    /// Without one, what has changed across the fleet, which version runs where, and what is paused
    #[arg(value_name = "REF")]
    rollout: Option<String>,
    /// Without a REF, how far back to go [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = crate::api::time::parse_duration, conflicts_with = "rollout")]
    since: Option<std::time::Duration>,
    /// Show how this revision differs from the current one
    #[arg(long, value_name = "N", requires = "rollout")]
    revision: Option<String>,
    #[command(flatten)]
    pub members: MemberContexts,
}

fn item(history: &History, position: usize) -> Value {
    let release = &history.releases[position];
    json!({
        "revision": release.number().revision, "number": release.number().to_string(), "id": release.digest,
        "current": position == 0, "created": release.created, "images": release.images(), "version": release.tag,
        "sameAs": release.same_as.map(|same| same.revision), "targets": release.targets.len(), "ready": release.ready,
        "changed": wording::history::changes(history, position),
        "failed": history.failure_of(release).map(|failed| &failed.what), "unknown": release.gap,
    })
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    let Some(typed) = &args.rollout else { return super::hand_over::run(globals, args.since).await };
    let source = globals.source().await?;
    let reader = &*source.reader;
    let now = source.clock.now();
    let rollout = globals.find(reader, typed, now).await?;
    let history = globals.sources(&source).history(&rollout).await?;
    let revisions: Vec<_> = (0..history.releases.len()).map(|position| item(&history, position)).collect();
    let mut item = json!({"ref": rollout, "revisions": revisions, "member": history.member});
    let whose = history.member.as_ref().map(|member| format!(" on {member}")).unwrap_or_default();
    let mut page = Page::titled(Line::plain(format!("Revisions of {rollout}{whose}, newest first")));
    wording::history::table(&mut page, &history, now);
    if let Some(number) = args.revision {
        let current = history.current()?;
        let other = history.named(&number)?;
        if let Some(gap) = &other.gap {
            return Err(history.refuse(format!("revision {number} of {rollout} cannot be shown: {gap}")));
        }
        let differences = current.content.differences(&other.content);
        let verdict = if differences.is_empty() { "nothing changes" } else { "these objects change" };
        page = Page::titled(Line::plain(format!(
            "From revision {} of {rollout} to {number}, {verdict}",
            current.number()
        )));
        wording::history::differences(&mut page, &differences);
        let each =
            differences.iter().map(|one| json!({"manifest": one.identity.to_string(), "from": one.from, "to": one.to}));
        item["differences"] = secrets::masked(each.collect());
    }
    match globals.format() {
        Format::Table => output::pages([page]),
        format => output::document(format, &output::envelope(now, [item])),
    }
}
