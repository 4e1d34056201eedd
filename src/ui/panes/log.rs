//! A container's log, as it grows.

use std::{collections::VecDeque, time::Duration};

use async_stream::try_stream;
use futures::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};

use super::advice::add_problem;
use crate::{
    api::{LogQuery, Problem, RolloutRef, text},
    observe::{Sources, pods::PodSource},
    page::{Line, Page, Tone},
    rollout::pods,
    ui::place::LogOf,
};

const MAX_LINES: usize = 2000;
const MAX_CHARACTERS: usize = 2000;
/// A busy log is drawn no more often than this.
const BETWEEN_PAGES: Duration = Duration::from_millis(200);

/// Which of a container's two runs is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Run {
    /// The one that crashed, or else the present one.
    Worst,
    Other,
}

impl Run {
    pub fn other(self) -> Self {
        if self == Self::Worst { Self::Other } else { Self::Worst }
    }
}

pub fn pages(sources: Sources, rollout: RolloutRef, of: LogOf, run: Run) -> impl Stream<Item = Page> {
    let pages = try_stream! {
        let (source, named) = match of {
            LogOf::Target(name) => (PodSource::find(&*sources.reader, &rollout, name.as_ref(), sources.clock.now(), sources.stuck_after).await?, None),
            LogOf::Worst(source) => (source, None),
            LogOf::Container(cluster, log) => (PodSource { cluster, owners: Vec::new() }, Some(log)),
        };
        let reader = source.reader(&sources.reader, &*sources.members).await?;
        let log = match named {
            Some(log) => log,
            None => pods::worst(&source.read(&*reader).await?, None, &source.place()).map(|(pod, container)| pod.log(container))?,
        };
        let previous = log.previous != (run == Run::Other);
        let log = LogQuery { previous, follow: !previous, ..log };
        let (mut arriving, mut lines, mut is_over) = (reader.log(log.clone()), VecDeque::new(), false);
        let mut is_drawn = false;
        while !is_over {
            // Lines are read as fast as they come, however few each chunk has. Only the drawing is paced.
            let (due, mut failure) = (Instant::now() + BETWEEN_PAGES, None);
            while !is_over && Instant::now() < due && let Ok(next) = timeout_at(due, arriving.next()).await {
                (is_drawn, is_over) = (false, !matches!(next, Some(Ok(_))));
                match next {
                    Some(Ok(line)) => lines.push_back(text::shorten(&line, MAX_CHARACTERS)),
                    other => failure = other.and_then(Result::err).map(|failure| source.refusal("the log", &failure)),
                }
                lines.drain(..lines.len().saturating_sub(MAX_LINES));
            }
            if !std::mem::replace(&mut is_drawn, true) {
                let mut page = Page::titled(Line::plain(format!("{}{}", pods::title(&log), source.place())));
                lines.iter().for_each(|line| page.text(Tone::Plain, line));
                if lines.is_empty() && failure.is_none() {
                    page.text(Tone::Faint, "No line has come so far.");
                }
                yield failure.iter().fold(page, add_problem);
            }
        }
    };
    pages.map(|page: Result<Page, Problem>| {
        page.unwrap_or_else(|problem| add_problem(Page::titled(Line::plain("Log")), &problem))
    })
}
