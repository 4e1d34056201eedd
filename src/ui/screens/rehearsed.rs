//! The screens that show what something would do: some files, a drain, or the override that keeps a hand edit.

use std::{path::PathBuf, sync::Arc, time::Duration};

use async_stream::stream;
use futures::{Stream, StreamExt, stream::BoxStream};
use ratatui::layout::Rect;

use super::{Response, Screen};
use crate::{
    actions::{
        Planner, Preview, Requester, UNKNOWN_USER,
        upkeep::{Drain, HandEdits, Upkeep},
    },
    api::Name,
    cluster::{Writer, manifests},
    observe::Sources,
    page::{Line, Page, Tone, yaml},
    rollout::wording::rehearsal::{self, Detail},
    ui::{
        context::Context,
        fetch::Fetch,
        keys::Command,
        panes::advice::add_problem,
        place::{Place, Subject},
        widgets::{Canvas, MAIN, Panes},
    },
};

const BETWEEN_READS: Duration = Duration::from_millis(500);
/// The hub changes too, so the files are rehearsed again after this many reads although they are the same.
const READS_UNTIL_STALE: usize = 30;

pub struct Rehearsed {
    panes: Panes,
    place: Place,
    fetch: Option<Fetch>,
}

fn file_pages(sources: Sources, server: Option<Arc<dyn Writer>>, path: PathBuf) -> impl Stream<Item = Page> {
    stream! {
        let (paths, mut shown, mut reads) = ([path], None, 0);
        loop {
            let read = manifests::read(&paths, false);
            if shown.as_ref() != Some(&read) || reads >= READS_UNTIL_STALE {
                let preview = async { Preview::of(&sources, read.as_ref().map_err(Clone::clone)?, None, server.as_deref()).await };
                yield match preview.await {
                    Ok(preview) => rehearsal::page(&preview.summary(), &preview.remarks, &preview.rehearsals, Detail::WithDiffs),
                    Err(problem) => add_problem(Page::titled(Line::plain("It cannot be rehearsed")), &problem),
                };
                (shown, reads) = (Some(read), 0);
            }
            reads += 1;
            tokio::time::sleep(BETWEEN_READS).await;
        }
    }
}

async fn drain_page(sources: Sources, cluster: Name) -> Page {
    let planner = Planner { sources, user: UNKNOWN_USER.to_owned(), requester: Requester::Person };
    match Upkeep::Drain(Drain::of(cluster)).preview(&planner).await {
        Ok(outlook) => {
            let mut page = rehearsal::page(&outlook.summary, &[], &outlook.rehearsals, Detail::Brief);
            rehearsal::add_left(&mut page, "It leaves", &outlook.left);
            page
        }
        Err(problem) => add_problem(Page::titled(Line::plain("It cannot be rehearsed")), &problem),
    }
}

async fn keeping_page(sources: Sources, edits: HandEdits) -> Page {
    let mut page = Page::titled(Line::plain(format!("The override that keeps this on {} alone", edits.cluster)));
    match edits.keeping(&sources).await {
        Ok(overrides) => {
            let text = edits.as_yaml(&overrides);
            text.lines().for_each(|line| {
                page.line(if line.starts_with('#') { Line::faint(line) } else { yaml::highlighted(line) })
            });
            page
        }
        Err(problem) => add_problem(page, &problem),
    }
}

impl Rehearsed {
    pub fn new(place: Place) -> Self {
        let mut panes = Panes::document(true);
        panes.documents[MAIN].show(Page::titled(Line::plain("Reading…")));
        Self { panes, place, fetch: None }
    }

    fn pages(&self, cx: &Context) -> BoxStream<'static, Page> {
        let sources = cx.observer().sources().clone();
        match self.place.clone() {
            Place::Plan(path) => file_pages(
                sources,
                cx.dashboard.operator.as_ref().map(|operator| operator.cluster.writer.clone()),
                path,
            )
            .boxed(),
            Place::Draining(cluster) => futures::stream::once(drain_page(sources, cluster)).boxed(),
            Place::Keeping(edits) => futures::stream::once(keeping_page(sources, edits)).boxed(),
            _ => futures::stream::empty().boxed(),
        }
    }
}

impl Screen for Rehearsed {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        if self.fetch.is_none() {
            self.fetch = Some(cx.cache.fetches.start(self.pages(cx)));
        }
        if let Some(page) = self.fetch.as_mut().and_then(Fetch::take) {
            self.panes.documents[MAIN].show(page);
        }
    }

    fn subject(&self, _: &Context) -> Subject {
        Subject::default()
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        let is_for_copying = command == Command::Copy && matches!(self.place, Place::Keeping(_));
        is_for_copying.then(|| Response::Copy(self.panes.documents[MAIN].page.plain_text()))
    }

    fn hints(&self, _: &Context) -> Vec<(Command, &'static str)> {
        let copy = matches!(self.place, Place::Keeping(_)).then_some((Command::Copy, "copy all"));
        [(Command::Back, "")]
            .into_iter()
            .chain(copy)
            .chain([(Command::Filter, "search"), (Command::Zoom, "")])
            .collect()
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, _: &Context) -> Rect {
        let (what, how) = match &self.place {
            Place::Plan(path) => {
                (format!("plan {}", path.display()), "It follows the file as you save it. Nothing is written.")
            }
            Place::Draining(cluster) => (format!("what if {cluster} is drained, or dies?"), "Nothing is written."),
            _ => ("keep".to_owned(), "Nothing is written. Add it to your source control, and apply it from there."),
        };
        canvas.lines(area, &[Line::of(Tone::Strong, what).and(Tone::Plain, format!("  {how}"))])
    }
}
