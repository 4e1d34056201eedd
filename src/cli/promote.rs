//! `rollscope promote`.

use serde_json::json;

use super::{
    exit_status::ExitStatus,
    globals::Globals,
    output::{self, Format},
    values::{DryRunFlag, MemberContexts},
};
use crate::{
    actions::{
        Operator, Requester,
        promote::{Ending, Options},
    },
    api::{Problem, text},
    observe,
    page::{Line, Page, Tone},
    rollout::wording,
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "REF")]
    rollout: String,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    dry_run: DryRunFlag,
    #[command(flatten)]
    pub members: MemberContexts,
}

pub async fn run(globals: &Globals, args: Args) -> Result<ExitStatus, Problem> {
    let promotion = args.options.promotion(true)?;
    let (source, operator) = globals.source_and_operator(args.dry_run.needs_writer()).await?;
    let rollout = globals.find(&*source.reader, &args.rollout, source.clock.now()).await?;
    let promote = promotion(rollout.clone());
    let planner = operator.as_ref().map_or_else(|| globals.planner(&source, Requester::Person), Operator::planner);
    let notes = promote.preview(&planner).await?;
    let print = |item: serde_json::Value, page| match globals.format() {
        Format::Table => output::pages([page]),
        format => output::document(format, &output::envelope(source.clock.now(), [item])),
    };
    let title = format!("Promote {rollout} on {}", source.name);
    if let Some(operator) = &operator {
        promote.rehearse(operator).await?;
    }
    let Some(operator) = operator.filter(|_| !args.dry_run.is_set()) else {
        let mut page = Page::titled(Line::plain(format!("{title} (dry run, nothing written)")));
        notes.iter().for_each(|note| page.text(Tone::Plain, note));
        let mut item = json!({"ref": rollout, "summary": title, "dryRun": true, "notes": notes});
        if let Some(rehearsal) = promote.consequences(&planner.sources).await {
            wording::rehearsal::add_to_confirmation(&mut page, &rehearsal);
            wording::rehearsal::add_diffs(&mut page, &rehearsal, |_| true);
            wording::rehearsal::add_fields(&mut item, &rehearsal);
        }
        return print(item, page).map(|()| ExitStatus::Done);
    };
    [&title].into_iter().chain(&notes).for_each(|line| output::remark(line));
    let clock = source.clock.clone();
    let operator =
        operator.telling(move |words| output::remark(&format!("{} {words}", clock.now().format("%H:%M:%S"))));
    let (ending, record) = promote.run(&operator, observe::stop_signal(&[])?).await?;
    let summary = format!("{rollout}: {}.", text::capitalized(&record.status));
    let item = json!({"ref": rollout, "summary": summary, "dryRun": false, "notes": notes, "outcome": ending, "passed": record.passed, "measurements": record.measurements});
    print(item, Page::titled(Line::plain(&summary)))?;
    Ok(match ending {
        Ending::Promoted => ExitStatus::Done,
        Ending::Failed | Ending::Undone => ExitStatus::Stuck,
        Ending::TimedOut => ExitStatus::TimedOut,
        Ending::Unknown => ExitStatus::NeedsPerson,
    })
}
