//! The screens that read for themselves: a member's pods and logs, and an incident's report.

use futures::{Stream, StreamExt, stream::BoxStream};
use ratatui::layout::Rect;

use super::screen::{Response, Screen};
use crate::{
    actions::incident,
    api::RolloutRef,
    page::{Line, Page, Tone},
    rollout::wording,
    ui::{
        context::Context,
        fetch::Fetch,
        keys::Command,
        panes::{self, advice::add_problem, log::Run},
        place::{Place, Subject},
        widgets::{Canvas, MAIN, Motion, Panes},
    },
};

pub struct Fetched {
    panes: Panes,
    rollout: RolloutRef,
    place: Place,
    fetch: Option<Fetch>,
    /// Of a log.
    run: Run,
}

fn report_page(rollout: &RolloutRef, cx: &Context) -> impl Stream<Item = Page> + use<> {
    let hub = cx.observer().reader();
    let now = cx.now;
    let last = (*cx.report(rollout)).clone();
    let timeline = cx.digest().timeline(rollout).cloned().unwrap_or_default();
    let gaps = cx.digest().outages.iter().cloned().collect();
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
        Self { panes, rollout, place, fetch: None, run: Run::Worst }
    }

    fn pages(&self, cx: &Context) -> BoxStream<'static, Page> {
        let sources = cx.observer().sources().clone();
        let rollout = self.rollout.clone();
        match self.place.clone() {
            Place::Pods(_, source) => panes::pods::pages(sources, rollout, source).boxed(),
            Place::Log(_, of) => panes::log::pages(sources, rollout, of, self.run).boxed(),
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
        let document = &mut self.panes.documents[MAIN];
        let is_log = matches!(self.place, Place::Log(..));
        // With autoscroll off, the lines stay where they are to be read, although older ones are being dropped.
        if let Some(page) = self.fetch.as_mut().filter(|_| !is_log || document.follows).and_then(Fetch::take) {
            document.show(page);
        }
        if is_log {
            let state = |is_on| if is_on { "on" } else { "off" };
            document.heading.hint =
                Line::plain(format!("autoscroll {}, wrap {}", state(document.follows), state(!document.cuts_lines)));
        }
    }

    fn subject(&self, _: &Context) -> Subject {
        Subject { opens: None, ..Subject::rollout(&self.rollout) }
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        let document = &mut self.panes.documents[MAIN];
        match (command, &self.place) {
            (Command::Logs, Place::Pods(..)) => return Some(Response::Open(document.selected()?.clone().into())),
            (Command::Copy, Place::Log(..) | Place::Report(_)) => {
                return Some(Response::Copy(document.page.plain_text()));
            }
            (Command::OtherRun, _) => (self.run, self.fetch, document.follows) = (self.run.other(), None, true),
            (Command::Autoscroll, _) => {
                document.follows ^= true;
                if document.follows {
                    document.shift(Motion::Bottom);
                }
            }
            (Command::Wrap, _) => document.cuts_lines ^= true,
            _ => return None,
        }
        Some(Response::Done)
    }

    fn hints(&self, _: &Context) -> Vec<(Command, &'static str)> {
        use Command::*;
        let text = [(Filter, "search"), (Save, ""), (Copy, "copy all"), (Zoom, "")];
        match self.place {
            Place::Pods(..) => vec![(Open, "log"), (Back, ""), (Filter, "")],
            Place::Log(..) => [[(Back, ""), (OtherRun, ""), (Autoscroll, ""), (Wrap, "")], text].concat(),
            _ => [&[(Back, "")][..], &text].concat(),
        }
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, _: &Context) -> Rect {
        let what = match self.place {
            Place::Pods(..) => "pods",
            Place::Log(..) => "log",
            _ => "report",
        };
        canvas.lines(area, &[Line::plain(format!("{} › ", self.rollout)).and(Tone::Strong, what)])
    }
}
