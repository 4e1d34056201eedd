//! The screens that read for themselves: a member's pods, logs and revisions, and an incident's report.

use std::{collections::VecDeque, time::Duration};

use async_stream::{stream, try_stream};
use futures::{Stream, StreamExt, stream::BoxStream};
use ratatui::layout::Rect;

use super::{Response, Screen};
use crate::{
    actions::incident,
    api::{LogQuery, Problem, RolloutRef, text},
    observe::{Sources, pods::PodSource},
    page::{Line, Page, Tone},
    rollout::{pods, wording},
    ui::{
        context::Context,
        fetch::Fetch,
        keys::Command,
        panes,
        place::{LogOf, Place, Subject},
        widgets::{Canvas, MAIN, Panes},
    },
};

const REFRESH: Duration = Duration::from_secs(3);
const MAX_LOG_LINES: usize = 2000;
/// A busy log is drawn no more often than this.
const LOG_FRAME: Duration = Duration::from_millis(200);

pub struct Fetched {
    panes: Panes,
    rollout: RolloutRef,
    place: Place,
    fetch: Option<Fetch>,
}

pub fn add_problem(mut page: Page, problem: &Problem) -> Page {
    page.text(Tone::Bad, text::capitalized(&problem.cause));
    page.text(Tone::Plain, format!("→ {}", problem.next));
    page
}

fn pod_pages(sources: Sources, rollout: RolloutRef, source: PodSource) -> impl Stream<Item = Page> {
    stream! {
        loop {
            let pods = async { source.read(&*source.reader(&sources.reader, &*sources.members).await?).await }.await;
            yield match pods {
                Ok(pods) => panes::pods::page(&rollout, &source, &pods, sources.clock.now()),
                Err(problem) => add_problem(Page::titled(Line::plain(format!("Pods{}", source.place()))), &problem),
            };
            tokio::time::sleep(REFRESH).await;
        }
    }
}

fn log_pages(sources: Sources, rollout: RolloutRef, of: LogOf) -> impl Stream<Item = Page> {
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
        let (mut batches, mut lines) = (reader.log(LogQuery { follow: !log.previous, ..log.clone() }).ready_chunks(MAX_LOG_LINES), VecDeque::new());
        // A followed log may have nothing to say for a long time.
        let mut batch = tokio::time::timeout(REFRESH, batches.next()).await.ok().flatten().or(Some(Vec::new()));
        while let Some(read) = batch {
            let failure = read.iter().find_map(|line| line.as_ref().err()).map(|failure| source.refusal("the log", failure));
            lines.extend(read.into_iter().flatten());
            lines.drain(..lines.len().saturating_sub(MAX_LOG_LINES));
            let mut page = panes::pods::log(&log, &source, lines.iter());
            page.rows.truncate(if failure.is_some() { lines.len() } else { usize::MAX });
            yield failure.iter().fold(page, add_problem);
            tokio::time::sleep(LOG_FRAME).await;
            batch = batches.next().await;
        }
    };
    pages.map(|page: Result<Page, Problem>| {
        page.unwrap_or_else(|problem| add_problem(Page::titled(Line::plain("Log")), &problem))
    })
}

async fn revisions_page(sources: Sources, rollout: RolloutRef) -> Page {
    let (now, title) =
        (sources.clock.now(), |place: &str| Page::titled(Line::plain(format!("Revisions{place}, newest first"))));
    let history = match sources.history(&rollout).await {
        Ok(history) => history,
        Err(problem) => return add_problem(title(""), &problem),
    };
    let mut page = title(&history.member.as_ref().map(|member| format!(" on {member}")).unwrap_or_default());
    wording::history::table(&mut page, &history, now);
    if let [latest, before, ..] = &history.releases[..] {
        page.heading(format!("From revision {} to {}", before.number(), latest.number()));
        wording::history::differences(&mut page, &before.content.differences(&latest.content));
    }
    page
}

fn report_page(rollout: &RolloutRef, cx: &Context) -> impl Stream<Item = Page> + use<> {
    let (hub, now, last) = (cx.observer().reader(), cx.now, (*cx.report(rollout)).clone());
    let (timeline, gaps) =
        (cx.digest().timeline(rollout).cloned().unwrap_or_default(), cx.digest().outages.iter().cloned().collect());
    futures::stream::once(async move {
        let mut page = Page::titled(Line::plain("Report, as Markdown"));
        match incident::of_timeline(&*hub, timeline, last, gaps, now).await {
            Ok(incident) => {
                for line in wording::incident::markdown(&incident).lines() {
                    page.text(if line.starts_with('#') { Tone::Strong } else { Tone::Plain }, line);
                }
                page
            }
            Err(problem) => add_problem(page, &problem),
        }
    })
}

impl Fetched {
    pub fn new(rollout: RolloutRef, place: Place) -> Self {
        let mut panes = Panes::document(!matches!(place, Place::Pods(..)));
        panes.documents[MAIN].show(Page::titled(Line::plain("Reading…")));
        panes.documents[MAIN].follows = matches!(place, Place::Log(..));
        Self { panes, rollout, place, fetch: None }
    }

    fn pages(&self, cx: &Context) -> BoxStream<'static, Page> {
        let (sources, rollout) = (cx.observer().sources().clone(), self.rollout.clone());
        match self.place.clone() {
            Place::Pods(_, source) => pod_pages(sources, rollout, source).boxed(),
            Place::Log(_, of) => log_pages(sources, rollout, of).boxed(),
            Place::Revisions(_) => futures::stream::once(revisions_page(sources, rollout)).boxed(),
            _ => report_page(&rollout, cx).boxed(),
        }
    }
}

impl Screen for Fetched {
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
        Subject { opens: None, ..Subject::rollout(&self.rollout) }
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        let document = &self.panes.documents[MAIN];
        match (command, &self.place) {
            (Command::Logs, Place::Pods(..)) => Some(Response::Open(document.selected()?.clone().into())),
            (Command::Copy, Place::Log(..) | Place::Report(_)) => Some(Response::Copy(document.page.plain_text())),
            _ => None,
        }
    }

    fn hints(&self, _: &Context) -> Vec<(Command, &'static str)> {
        match self.place {
            Place::Pods(..) => vec![(Command::Open, "log"), (Command::Back, ""), (Command::Filter, "")],
            Place::Revisions(_) => vec![(Command::Back, ""), (Command::Filter, "search")],
            _ => {
                vec![(Command::Back, ""), (Command::Copy, "copy all"), (Command::Filter, "search"), (Command::Zoom, "")]
            }
        }
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, _: &Context) -> Rect {
        let what = match self.place {
            Place::Pods(..) => "pods",
            Place::Log(..) => "log",
            Place::Revisions(_) => "revisions",
            _ => "report",
        };
        canvas.lines(area, &[Line::plain(format!("{} › ", self.rollout)).and(Tone::Strong, what)])
    }
}
