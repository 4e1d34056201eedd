//! What the dashboard is showing, and when that has to be worked out again.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Margin},
};
use tokio::{sync::mpsc, task::AbortHandle};

use super::{
    Dashboard, Keymap, Origin, Theme,
    dialog::{Dialog, News},
    overview::Overview,
    pager::Pager,
    prompt::Prompt,
    view::{View, rollout_of},
};
use crate::{
    actions::Operator,
    api::{Name, RolloutRef, Time, time},
    observe::{Observer, Panel},
    page::{Line, Link, Part, Tone},
    rollout::{Target, wording::clusters},
    systems,
};

const SMALLEST: (u16, u16) = (40, 8);
const STATUS_LIFE: Duration = Duration::from_secs(60);

/// Something for the terminal that is not a drawing.
pub enum Signal {
    Bell,
    Copy(String),
}

pub struct App {
    pub observer: Observer,
    pub name: String,
    pub origin: Origin,
    pub operator: Option<Operator>,
    pub panels: Vec<Arc<dyn Panel>>,
    pub contexts: Vec<String>,
    pub theme: Theme,
    pub keymap: Keymap,
    pub overview: Overview,
    /// The screens opened from the overview, the last on top.
    pub stack: Vec<(View, Pager)>,
    pub prompt: Option<Prompt>,
    pub dialog: Option<Dialog>,
    /// Stays until the next key, or until it is old enough to mislead.
    pub status: Line,
    status_drawn: (Line, Instant),
    /// A run to a breakpoint.
    pub stepping: Option<(RolloutRef, AbortHandle)>,
    pub reporter: mpsc::UnboundedSender<News>,
    pub news: mpsc::UnboundedReceiver<News>,
    pub signals: Vec<Signal>,
    /// The user is waiting for the next frame.
    pub pressed: bool,
    pub rows_outdated: bool,
    /// The next frame must work the page out again.
    pub page_outdated: bool,
    /// The state has changed since the page was worked out.
    page_behind: bool,
    page_width: u16,
}

impl App {
    pub fn new(dashboard: Dashboard) -> Self {
        let Dashboard { observer, name, origin, operator, panels, contexts, open, notice, theme, keymap } = dashboard;
        let (reporter, news) = mpsc::unbounded_channel();
        let mut app = Self {
            observer,
            name,
            origin,
            operator,
            panels,
            contexts,
            theme,
            keymap,
            reporter,
            news,
            overview: Overview::default(),
            stack: Vec::new(),
            prompt: None,
            dialog: None,
            stepping: None,
            signals: Vec::new(),
            status: Line::of(Tone::Warning, notice.unwrap_or_default()),
            status_drawn: (Line::default(), Instant::now()),
            pressed: true,
            rows_outdated: true,
            page_outdated: true,
            page_behind: false,
            page_width: 0,
        };
        if let Some(rollout) = open {
            app.overview.select(&rollout);
            app.open(View::Linked(Link::Rollout(rollout)));
        }
        app
    }

    pub fn view(&self) -> Option<&View> {
        self.stack.last().map(|(view, _)| view)
    }

    pub fn open(&mut self, view: View) {
        if self.view() != Some(&view) {
            self.stack.push((view, Pager::default()));
        }
        self.refresh();
    }

    pub fn selected_link(&self) -> Option<&Link> {
        self.stack.last()?.1.selected()
    }

    /// The rollout that the screen or the selected row is about.
    pub fn rollout(&self) -> Option<RolloutRef> {
        match self.view() {
            None => self.overview.selected(),
            Some(View::Linked(Link::Yaml(..))) => self.stack.iter().rev().find_map(|(view, _)| view.rollout()),
            Some(view) => view.rollout().or_else(|| rollout_of(self.selected_link()?)),
        }
        .cloned()
    }

    /// The cluster or pod that the cursor is on, or that the screen was reached through.
    pub fn target(&self) -> Option<Target> {
        let rollout = self.rollout()?;
        let opened = self.stack.iter().rev().filter_map(|(view, _)| match view {
            View::Linked(link) => Some(link),
            _ => None,
        });
        let mut links =
            self.selected_link().into_iter().chain(opened.take_while(|link| !matches!(link, Link::Rollout(_))));
        let id = links.find_map(|link| match link {
            Link::Within(of, Part::Target(id)) if *of == rollout => Some(id),
            _ => None,
        })?;
        self.report(&rollout).targets().find(|target| target.id == *id).cloned()
    }

    pub fn cluster(&self) -> Option<Name> {
        match (self.selected_link(), self.view()) {
            (_, Some(View::Linked(Link::Cluster(name)))) | (Some(Link::Cluster(name)), _) => Some(name.clone()),
            _ => self.target().map(|target| target.name),
        }
    }

    pub fn refresh(&mut self) {
        self.page_outdated = true;
    }

    pub fn catch_up(&mut self, allowance: Duration) {
        self.rows_outdated |= self.observer.catch_up(allowance);
        self.page_behind = true;
    }

    pub fn is_outdated(&self) -> bool {
        self.page_outdated || self.page_behind
    }

    /// Ages and countdowns change on the second.
    pub fn next_tick(&self) -> Time {
        time::after(time::whole(self.observer.clock.now()), 1)
    }

    fn update_page(&mut self, width: u16) {
        self.page_behind = false;
        let view = self.view().cloned();
        self.observer.open(&view.as_ref().map(|view| view.needs(self.observer.state())).unwrap_or_default());
        let Some(view) = view else { return };
        let page = self.page(&view);
        let by_label = self.stack.last().is_some_and(|(_, pager)| pager.filter.contains("-l"));
        let report = view.rollout().filter(|_| by_label).map(|rollout| self.report(rollout));
        let moment = self.observer.moment();
        let labels = |link: &Link| {
            match link {
                Link::Within(_, Part::Target(id)) => report
                    .iter()
                    .flat_map(|report| report.targets())
                    .find(|target| target.id == *id)
                    .map(|target| target.labels.clone()),
                Link::Cluster(name) => {
                    clusters::find(systems::ALL, moment.state, name).map(|(_, record)| record.meta().labels.clone())
                }
                _ => None,
            }
            .unwrap_or_default()
        };
        if let Some((_, pager)) = self.stack.last_mut() {
            pager.show(page, width.into(), labels);
        }
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area().inner(Margin::new(1, 0));
        if std::mem::take(&mut self.page_outdated) | (std::mem::replace(&mut self.page_width, area.width) != area.width)
        {
            self.update_page(area.width.max(SMALLEST.0 - 2));
        }
        if self.stack.is_empty() && std::mem::take(&mut self.rows_outdated) {
            self.overview.rebuild(&self.observer);
        }
        if frame.area().width < SMALLEST.0 || frame.area().height < SMALLEST.1 {
            let whole = frame.area();
            return self.theme.put(
                frame.buffer_mut(),
                whole,
                0,
                &Line::plain(format!("Too small: needs {}x{}", SMALLEST.0, SMALLEST.1)),
                false,
            );
        }
        if self.status != self.status_drawn.0 {
            self.status_drawn = (self.status.clone(), Instant::now());
        } else if self.status_drawn.1.elapsed() > STATUS_LIFE {
            self.status = Line::default();
        }
        let (header, footer) = (self.header(area.width.into()), self.footer(area.width.into()));
        let [top, body, bottom] = Layout::vertical([
            Constraint::Length(header.len() as u16),
            Constraint::Fill(1),
            Constraint::Length(footer.len() as u16),
        ])
        .areas(area);
        let buffer = frame.buffer_mut();
        for (area, lines) in [(top, &header), (bottom, &footer)] {
            for (y, line) in lines.iter().enumerate() {
                self.theme.put(buffer, area, y, line, false);
            }
        }
        match (&mut self.dialog, self.stack.last_mut()) {
            (Some(dialog), _) => dialog.draw(buffer, body, self.theme, &self.name),
            (None, Some((_, pager))) => pager.draw(buffer, body, self.theme),
            (None, None) => self.overview.draw(buffer, body, self.theme, &self.observer),
        }
        if let Some(prompt) = &self.prompt {
            frame.set_cursor_position((bottom.x + prompt.cursor(area.width), bottom.y));
        }
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.stepping.iter().for_each(|(_, task)| task.abort());
    }
}
