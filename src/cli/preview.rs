//! `rollscope plan -f`, and printing rehearsals.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    exit_status::ExitStatus,
    globals::Globals,
    output::{self, Format},
};
use crate::{
    actions::Preview,
    api::{Problem, Time, text},
    cluster::manifests,
    page::Page,
    rollout::{
        rehearsal::{Rehearsal, RiskCode},
        wording::rehearsal::{self as wording, Detail},
    },
};

#[derive(clap::Args)]
#[group(id = "files")]
pub struct Files {
    /// Show instead what `kubectl apply -f` of this file or folder would do, or with - of standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", conflicts_with_all = ["max_unavailable", "max_surge", "wait_period", "partition", "reconcile"])]
    pub paths: Vec<PathBuf>,
    /// With -f, also read the folders inside a folder
    #[arg(short = 'R', long, requires = "paths")]
    recursive: bool,
    /// With -f, exit with 3 if there is a risk of one of these kinds
    #[arg(long, value_name = "CODES", value_delimiter = ',', requires = "paths")]
    fail_on: Vec<RiskCode>,
}

/// A title, whole sentences about all of it, and the rehearsals.
pub struct Shown<'a> {
    pub title: &'a str,
    pub remarks: &'a [String],
    pub rehearsals: &'a [Rehearsal],
}

impl Shown<'_> {
    pub fn page(&self, detail: Detail) -> Page {
        wording::page(self.title, self.remarks, self.rehearsals, detail)
    }

    pub fn document(&self, now: Time) -> Value {
        let mut document = output::envelope(now, self.rehearsals.iter().map(wording::item).collect::<Vec<_>>());
        document["summary"] = self.title.into();
        document["notes"] = self.remarks.into();
        document
    }

    pub fn print_markdown(&self) -> Result<(), Problem> {
        output::bytes(wording::as_markdown(self.title, self.remarks, self.rehearsals).as_bytes())
    }
}

pub async fn run(globals: &Globals, only: Option<&str>, files: Files) -> Result<ExitStatus, Problem> {
    if globals.from.as_deref() == Some(Path::new("-")) && files.paths.iter().any(|path| path == Path::new("-")) {
        return Err(Problem::new("--from and -f cannot both read standard input", "save one of them to a file"));
    }
    let manifests = manifests::read(&files.paths, files.recursive)?;
    let (source, server) = globals.source_and_dry_runs().await?;
    let mut preview =
        Preview::of(&globals.sources(&source), &manifests, globals.namespace(), server.as_deref()).await?;
    if let Some(typed) = only {
        let rollout = globals.find(&*source.reader, typed, source.clock.now()).await?;
        preview.rehearsals.retain(|rehearsal| rehearsal.rollout() == Some(&rollout));
    }
    let title = format!("{} ({}: nothing written)", preview.summary(), source.name);
    let shown = Shown { title: &title, remarks: &preview.remarks, rehearsals: &preview.rehearsals };
    match globals.format() {
        Format::Table => output::pages([shown.page(Detail::WithDiffs)])?,
        Format::Markdown => shown.print_markdown()?,
        format => output::document(format, &shown.document(source.clock.now()))?,
    }
    let found = |code: &&RiskCode| preview.rehearsals.iter().any(|rehearsal| rehearsal.has_risk(&[**code]));
    let failing = text::some_of(files.fail_on.iter().filter(found).map(|code| code.name()), usize::MAX);
    if !failing.is_empty() {
        output::remark(&format!("--fail-on found {failing}."));
        Ok(ExitStatus::Stuck)
    } else if found(&&RiskCode::Unknown) {
        Err(Problem::new("a part of the change could not be rehearsed", "see the risks with the code unknown"))
    } else {
        Ok(ExitStatus::Done)
    }
}
