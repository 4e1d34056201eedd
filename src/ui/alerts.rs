//! Telling the user of a rollout that completes, gets stuck or needs them while they look elsewhere.

use std::time::Duration;

use tokio::time::Instant;

use super::context::Context;
use crate::{
    api::{RolloutRef, Time, time},
    observe::digest::{Alert, Digest},
    page::{Line, Tone},
    rollout::{Phase, wording::look},
};

/// A key does not clear an alert that has been on screen for less than this.
const TIME_TO_READ: Duration = Duration::from_secs(10);

/// At most one for each rollout, the newest last.
#[derive(Default)]
pub struct Alerts(Vec<Raised>);

struct Raised {
    rollout: RolloutRef,
    alert: Alert,
    at: Time,
    shown: Instant,
}

fn sentence(rollout: &RolloutRef, alert: Alert, digest: &Digest) -> Line {
    let reason = digest.summaries.get(rollout).map_or("", look::brief_reason);
    let (look, words) = match alert {
        Alert::Complete => (look::phase(Phase::Complete), format!("{rollout} is complete")),
        Alert::Stuck => (look::phase(Phase::Stuck), format!("{rollout} is stuck: {reason}")),
        Alert::NeedsPerson => ((Tone::Warning, "!"), format!("{rollout} needs a person: {reason}")),
    };
    look::labelled(look, words)
}

impl Alerts {
    pub fn clear_those_read(&mut self) {
        self.0.retain(|raised| raised.shown.elapsed() < TIME_TO_READ);
    }

    /// The newest of the worst.
    pub fn line(&self, cx: &Context) -> Option<Line> {
        let raised =
            self.0.iter().max_by_key(|raised| (raised.alert == Alert::Stuck, raised.alert != Alert::Complete))?;
        let more = if self.0.len() > 1 { format!(" (+{} more)", self.0.len() - 1) } else { String::new() };
        Some(Line::of(Tone::Strong, format!("{} ago{more}: ", time::age(raised.at, cx.now))).then(sentence(
            &raised.rollout,
            raised.alert,
            cx.digest(),
        )))
    }

    /// Takes the digest's new alerts, and drops those that no longer hold. Returns the newest, for a bell or a notification.
    /// The open rollout needs no line, but it rings too, since the terminal itself may be out of sight.
    pub fn raise(
        &mut self,
        digest: &mut Digest,
        open: Option<&RolloutRef>,
        is_own_doing: impl Fn(&RolloutRef) -> bool,
        at: Time,
    ) -> Option<Line> {
        let new = std::mem::take(&mut digest.alerts);
        let holds = |rollout: &RolloutRef, alert| digest.summaries.get(rollout).and_then(Alert::of) == Some(alert);
        let mut newest = None;
        for (rollout, alert) in new {
            if holds(&rollout, alert) && (alert != Alert::NeedsPerson || !is_own_doing(&rollout)) {
                newest = Some(sentence(&rollout, alert, digest));
                self.0.retain(|raised| raised.rollout != rollout);
                self.0.push(Raised { rollout, alert, at, shown: Instant::now() });
            }
        }
        self.0
            .retain(|raised| holds(&raised.rollout, raised.alert) && raised.at <= at && Some(&raised.rollout) != open);
        newest
    }
}
