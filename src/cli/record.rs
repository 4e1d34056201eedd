//! `rollscope record` and `rollscope replay`.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::{
    dashboard,
    globals::{Globals, Source, duration},
    output,
};
use crate::{
    api::{Problem, Time, text, time},
    cluster::{
        Clock, Freshness,
        recording::{Player, Recorder},
    },
    observe,
    state::Scope,
    ui::{Origin, Replay},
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
    let Source { reader, clock, name: context, .. } = globals.source().await?;
    let scope = match &args.rollout {
        Some(typed) => Scope::One(globals.find(&*reader, typed, clock.now()).await?),
        None => Scope::within(globals.namespace()),
    };
    let mut roots = crate::state::State::default();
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
        error = observe::record(&*reader, &clock, &scope, &mut recorder, announce) => return Err(failed(error)),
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

/// A recording stopped at `now`, or else at the moment that `otherwise` picks.
pub fn open(path: &Path, now: Option<Time>, otherwise: fn(&Player) -> Time) -> Result<(Source, Arc<Player>), Problem> {
    let player = Arc::new(Player::open(path)?);
    let now = now.unwrap_or_else(|| otherwise(&player));
    if now < time::whole(player.start()) {
        return Err(Problem::new(
            format!("the recording begins after {}", time::stamp(now)),
            format!("give --now a time from {} to {}", time::stamp(player.start()), time::stamp(player.end())),
        ));
    }
    player.go_to(player.position_at(now))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok((Source { reader: player.clone(), clock: Clock::stopped_at(now), name, origin: Origin::Recording }, player))
}

pub async fn replay(
    globals: &Globals,
    path: &Path,
    rollout: Option<&str>,
    from: fn(&Player) -> Time,
) -> Result<(), Problem> {
    let (source, player) = open(path, globals.now, from)?;
    let controls = Replay::start(player, source.clock.clone());
    dashboard::show(globals, source, rollout, None, vec![controls]).await
}
