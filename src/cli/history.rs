//! `rollscope history`.

use serde_json::json;

use super::{globals::Globals, output, output::Format, values::MemberContexts};
use crate::{
    actions,
    api::{Problem, secrets},
    page::{Line, Page},
    rollout::wording,
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "REF")]
    rollout: String,
    /// Show how this revision differs from the current one
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    #[command(flatten)]
    pub members: MemberContexts,
}

pub async fn run(globals: &Globals, args: Args) -> Result<(), Problem> {
    let source = globals.source().await?;
    let (reader, now) = (&*source.reader, source.clock.now());
    let rollout = globals.find(reader, &args.rollout, now).await?;
    let history = actions::history(reader, &*source.members, &rollout, now).await?;
    let mut item = json!({"ref": rollout, "revisions": history.revisions, "member": history.member});
    let whose = history.member.as_ref().map(|member| format!(" on {member}")).unwrap_or_default();
    let mut page = Page::titled(Line::plain(format!("Revisions of {rollout}{whose}, newest first")));
    wording::history::table(&mut page, &history, now);
    if let Some(number) = args.revision {
        let (current, other) = (history.current()?, history.numbered(number)?);
        let differences = current.differences(other);
        let verdict = if differences.is_empty() { "nothing changes" } else { "these objects change" };
        page = Page::titled(Line::plain(format!(
            "From revision {} of {rollout} to {number}, {verdict}",
            current.revision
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
