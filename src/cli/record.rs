//! `rollscope record`.

use std::{
    fs,
    fs::File,
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{globals::Globals, output, source::Source, values::duration};
use crate::{
    api::{Problem, text},
    cluster::{Freshness, recording::Recorder},
    observe,
    state::{Scope, State},
};

#[derive(clap::Args)]
#[group(id = "recording")]
pub struct Args {
    file: PathBuf,
    /// Only this rollout
    #[arg(value_name = "REF")]
    rollout: Option<String>,
    /// Stop after this long, instead of at Ctrl-C
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    duration: Option<Duration>,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

/// A new file even with `force`, since an existing one would keep its wider permissions.
fn create(path: &Path, force: bool) -> io::Result<File> {
    if force && path.is_file() {
        fs::remove_file(path)?;
    }
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

pub async fn record(globals: &Globals, args: Args) -> Result<(), Problem> {
    let name = args.file.display();
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Problem::new(format!("{name} exists already"), "choose another name, or pass --force to replace it")
        }
        _ => Problem::new(
            format!("cannot write {name}: {error}"),
            "check the folder and the disk; whatever was recorded until now still opens",
        ),
    };
    let source = globals.source().await?;
    let sources = globals.sources(&source);
    let Source { reader, clock, name: context, .. } = source;
    let scope = match &args.rollout {
        Some(typed) => Scope::One(globals.find(&*reader, typed, clock.now()).await?),
        None => Scope::within(globals.namespace()),
    };
    let mut roots = State::default();
    let kinds = scope.rollout_kinds();
    observe::load_into(
        &mut roots,
        &*reader,
        &kinds.iter().map(|kind| scope.root(*kind)).collect::<Vec<_>>(),
        Freshness::Cached,
        clock.now(),
    )
    .await;
    observe::check_access(&roots, &kinds)?;
    let stop = observe::stop_signal(&[])?;
    let mut recorder = create(&args.file, args.force).and_then(Recorder::new).map_err(failed)?;
    let begun = tokio::sync::Notify::new();
    let announce = || {
        output::remark(&format!("Recording {context} to {name}. Ctrl-C stops."));
        begun.notify_one();
    };
    tokio::select! {
        error = observe::record(&sources, &scope, &mut recorder, announce) => return Err(failed(error)),
        () = stop => {}
        () = async { begun.notified().await; tokio::time::sleep(args.duration.unwrap_or(Duration::MAX)).await } => {}
    }
    recorder.tick(clock.now()).map_err(failed)?;
    if !recorder.has_begun() {
        return Err(Problem::new(
            format!("stopped before the hub had been read, so {name} holds nothing"),
            "record again with --force",
        ));
    }
    output::remark(&format!(
        "Recorded {}. Open it with `rollscope replay {name}`.",
        text::count(recorder.events, "event")
    ));
    Ok(())
}
