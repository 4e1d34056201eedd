//! Where the objects come from.

use std::sync::Arc;

use crate::{
    api::{Problem, Time, time},
    cluster::{Clock, Members, NoMembers, Reader, recording::Player},
    ui::Origin,
};

/// Somewhere to read from. It has no way to write.
#[derive(Clone)]
pub struct Source {
    pub reader: Arc<dyn Reader>,
    pub members: Arc<dyn Members>,
    pub clock: Clock,
    pub name: String,
    pub origin: Origin,
    /// Those of a live hub's kubeconfig.
    pub contexts: Vec<String>,
}

/// A recording stopped at `now`, or else at the moment that `otherwise` picks.
pub fn recording(
    path: &std::path::Path,
    now: Option<Time>,
    otherwise: fn(&Player) -> Time,
) -> Result<(Source, Arc<Player>), Problem> {
    let player = Arc::new(Player::open(path)?);
    let now = now.unwrap_or_else(|| otherwise(&player));
    if !player.covers(now) {
        return Err(Problem::new(
            format!(
                "the recording {} {}",
                if now < player.start() { "begins after" } else { "ends before" },
                time::stamp(now)
            ),
            format!("give --now a time from {} to {}", time::stamp(player.start()), time::stamp(player.end())),
        ));
    }
    player.go_to(player.position_at(now))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok((
        Source {
            reader: player.clone(),
            members: Arc::new(NoMembers),
            clock: Clock::stopped_at(now),
            name,
            origin: Origin::Recording,
            contexts: Vec::new(),
        },
        player,
    ))
}
