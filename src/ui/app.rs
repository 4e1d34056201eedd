//! The open screens and what they share, and the making of one frame.

use std::time::Duration;

use ratatui::{
    Frame,
    layout::{Position, Rect},
};
use tokio::time::Instant;

use super::{
    Dashboard, Origin,
    alerts::Alerts,
    background::Acting,
    cache::Cache,
    context::{Context, Marks},
    launch::Launch,
    pacing::Pacing,
    place::{Place, Subject, Tab},
    popups::Popup,
    prompt::Prompt,
    screens::{self, Screen},
    signal::Signal,
    tally::Tally,
    tour::Tour,
    typing::Typing,
    widgets::{Canvas, Hit, Size},
};
use crate::{
    api::{Key, Problem, Time},
    observe::{Observer, reconciler::PendingWrite},
    page::{Line, Link, Tone},
    state::Scope,
};

const SMALLEST: (u16, u16) = (40, 8);
const MAX_RESULTS: usize = 50;
const MESSAGE_LIFE: Duration = Duration::from_secs(60);

pub(super) struct Opened {
    pub place: Place,
    pub screen: Box<dyn Screen>,
}

impl Opened {
    pub fn new(place: Place) -> Self {
        Self { screen: screens::open(&place), place }
    }
}

/// What must be worked out again before the next frame. Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outdated {
    Nothing,
    Previews,
    Rows,
    /// The user has asked for other rows, so their order changes at once.
    Order,
}

pub struct App {
    pub(super) dashboard: Dashboard,
    pub(super) overview: Opened,
    /// The screens that were opened from the overview, the last on top.
    pub(super) stack: Vec<Opened>,
    pub(super) cache: Cache,
    pub(super) marks: Marks,
    pub(super) popup: Option<Popup>,
    pub(super) prompt: Option<Prompt>,
    /// It stays until the next key, or until it is old enough to mislead.
    pub(super) message: Option<(Line, Instant)>,
    pub(super) alerts: Alerts,
    pub(super) tour: Option<Tour>,
    pub(super) acting: Acting,
    pub(super) pacing: Pacing,
    pub(super) signals: Vec<Signal>,
    /// The filter of the reconciler's screen, which decides the next write on every screen.
    pub(super) queue_filter: String,
    /// The write that the header named last. No other is sent as the next.
    pub(super) shown_next_write: Option<PendingWrite>,
    pub(super) typing: Typing,
    /// The write that was named as the next when the key that `typing` holds was pressed.
    pub(super) meant_write: Option<PendingWrite>,
    /// Those that were last typed for a promotion.
    pub(super) promotion_flags: Vec<String>,
    pub(super) is_wide: bool,
    pub(super) tally: Tally,
    /// How the actions that were started here have ended, oldest first.
    results: Vec<(Time, Line)>,
    /// One of the user's commands, which waits to be given the terminal.
    pub(super) launch: Option<Launch>,
    /// The next frame is to be saved.
    pub(super) saves_frame: bool,
    pub(super) hits: Vec<(Rect, Hit)>,
    outdated: Outdated,
    size: Option<Size>,
    /// The title that the terminal was last given, and whether we had the mouse.
    told_terminal: Option<(String, bool)>,
}

impl App {
    pub fn new(mut dashboard: Dashboard) -> Self {
        let open = dashboard.open.take();
        let notice = dashboard.notice.take();
        let acting = Acting::default();
        if let Some(operator) = &mut dashboard.operator {
            operator.cluster.writer = acting.counting(operator.cluster.writer.clone());
        }
        let mut app = Self {
            typing: Default::default(),
            meant_write: None,
            promotion_flags: Vec::new(),
            is_wide: false,
            tally: Tally::of(&dashboard.observer.digest),
            results: Vec::new(),
            launch: None,
            saves_frame: false,
            pacing: Pacing::new(&dashboard),
            tour: dashboard.tour.then(Tour::default),
            dashboard,
            overview: Opened::new(Place::Overview),
            stack: Vec::new(),
            cache: Cache::default(),
            marks: Marks::new(),
            popup: None,
            prompt: None,
            message: None,
            alerts: Alerts::default(),
            acting,
            signals: Vec::new(),
            queue_filter: String::new(),
            shown_next_write: None,
            hits: Vec::new(),
            outdated: Outdated::Order,
            size: None,
            told_terminal: None,
        };
        app.pacing.changes.push(app.cache.fetches.changes());
        app.say(Line::of(Tone::Warning, notice.unwrap_or_default()));
        if let Some(rollout) = open {
            app.open(Place::Rollout(rollout, Tab::Targets));
        }
        app
    }

    pub(super) fn place(&self) -> &Place {
        &self.stack.last().unwrap_or(&self.overview).place
    }

    pub(super) fn context(&self) -> Context<'_> {
        Context {
            dashboard: &self.dashboard,
            cache: &self.cache,
            marks: &self.marks,
            is_wide: self.is_wide,
            results: &self.results,
            is_about_policies: self.place().is_about_policies(),
            steady: false,
            moving: false,
            now: self.dashboard.observer.clock.now(),
        }
    }

    /// The screen at this depth, where the overview is 0, and what it may look at.
    pub(super) fn screen_at(&mut self, depth: usize) -> (&mut dyn Screen, Context<'_>) {
        let steady = self.pacing.is_steady() && self.outdated != Outdated::Order;
        let place = &depth.checked_sub(1).and_then(|at| self.stack.get(at)).unwrap_or(&self.overview).place;
        let cx = Context {
            is_about_policies: place.is_about_policies(),
            dashboard: &self.dashboard,
            cache: &self.cache,
            marks: &self.marks,
            is_wide: self.is_wide,
            results: &self.results,
            steady,
            moving: Instant::now() < self.pacing.rest_begins(),
            now: self.dashboard.observer.clock.now(),
        };
        (&mut *depth.checked_sub(1).and_then(|at| self.stack.get_mut(at)).unwrap_or(&mut self.overview).screen, cx)
    }

    pub(super) fn screen(&mut self) -> (&mut dyn Screen, Context<'_>) {
        self.screen_at(self.stack.len())
    }

    /// What the keys act on. A link in the focused pane comes before the list's row.
    pub(super) fn subject(&mut self) -> Subject {
        let (screen, cx) = self.screen();
        let subject = screen.subject(&cx);
        let Some(link) = screen.panes().focused().and_then(|document| document.selected().cloned()) else {
            return subject;
        };
        let opens = Some(link.clone().into());
        match link {
            Link::Rollout(rollout) => Subject::rollout(&rollout),
            Link::Target(rollout, id) => cx.report(&rollout).target(&id).map_or(subject.clone(), |target| Subject {
                drift: subject.drift,
                ..Subject::target(&rollout, target)
            }),
            Link::Placed(rollout, name) => Subject { name: Some(name), opens, ..Subject::rollout(&rollout) },
            Link::Log(..) => Subject { opens, ..subject },
            Link::Yaml(kind, key) => Subject { object: Some((kind, key)), opens, ..subject },
            Link::Cluster(name) => Subject {
                object: cx.cluster(&name).and_then(|(system, _)| Some((system.clusters()?.kind(), Key::global(&name)))),
                name: Some(name),
                opens,
                ..Subject::default()
            },
        }
    }

    pub(super) fn say(&mut self, message: Line) {
        self.message = (!message.is_empty()).then(|| (message, Instant::now()));
    }

    /// For a result, which stays in Activity after the status row has moved on.
    pub(super) fn tell(&mut self, result: Line) {
        self.results.drain(..self.results.len().saturating_sub(MAX_RESULTS));
        self.results.push((self.dashboard.observer.clock.now(), result.clone()));
        self.say(result);
        self.outdate(Outdated::Rows);
    }

    pub(super) fn complain(&mut self, problem: &Problem) {
        self.say(super::panes::advice::complaint(problem, &self.context()));
    }

    /// Watches another namespace, or with none all of them. Actions that are under way go on.
    pub(super) fn switch_namespace(&mut self, namespace: Option<&str>) {
        let sources = self.dashboard.observer.sources().clone();
        self.dashboard.observer = Observer::start(sources, Scope::within(namespace));
        self.overview = Opened::new(Place::Overview);
        self.alerts = Alerts::default();
        self.marks.clear();
        self.pacing.opened.clear();
        self.switch_to(Place::Overview);
        self.refresh();
    }

    pub(super) fn outdate(&mut self, what: Outdated) {
        self.outdated = self.outdated.max(what);
        self.ask_for_policies();
    }

    /// Takes in what has changed on the hub, and the time, at the next frame.
    pub fn refresh(&mut self) {
        self.pacing.behind = false;
        self.cache.expire_report();
        self.tally = Tally::of(&self.dashboard.observer.digest);
        for warning in self.dashboard.warnings.take() {
            let earlier = self.message.take().map(|(line, _)| line).unwrap_or_default();
            self.say(Line::join([earlier, Line::of(Tone::Warning, format!("The API server warns: {warning}"))], " "));
        }
        self.outdate(Outdated::Rows);
        let open = self.place().rollout().cloned();
        let Dashboard { observer, origin, notify, name, .. } = &mut self.dashboard;
        let newest = self.alerts.raise(
            &mut observer.digest,
            open.as_ref(),
            |rollout| self.acting.is_own_doing(rollout),
            observer.clock.now(),
        );
        if *origin != Origin::Recording
            && let Some(line) = newest
        {
            let text = Line::plain(format!("rollscope {name}: ")).then(line).text();
            self.signals.extend(
                notify.bell.then_some(Signal::Bell).into_iter().chain(notify.desktop.then_some(Signal::Notify(text))),
            );
        }
    }

    fn update(&mut self) {
        if self.outdated >= Outdated::Rows {
            let started = Instant::now();
            let (screen, cx) = self.screen();
            screen.update(&cx);
            self.pacing.behind |= self.screen().0.is_behind();
            self.pacing.wanted[0] = self.cache.take_queries();
            self.update_previews();
            self.pacing.note_update(started.elapsed());
        } else if self.outdated == Outdated::Previews {
            self.update_previews();
        }
        self.outdated = Outdated::Nothing;
        let (screen, cx) = self.screen();
        let selected = screen.subject(&cx).rollout;
        self.dashboard.observer.select(selected.as_ref());
    }

    fn update_previews(&mut self) {
        let (screen, cx) = self.screen();
        screen.preview(&cx);
        self.pacing.awaits_rest = self.screen().0.awaits_rest();
        self.pacing.wanted[1] = self.cache.take_queries();
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        let theme = self.dashboard.theme;
        let size = Size::of(area.width);
        if self.size.replace(size) != Some(size) {
            self.outdate(Outdated::Rows);
        }
        if self.outdated != Outdated::Nothing {
            // Screens choose what to work out by the size that they were last split for.
            self.screen().0.split(size, area);
            self.update();
        }
        self.message.take_if(|(_, since)| since.elapsed() > MESSAGE_LIFE);
        let mut canvas = Canvas { buffer: frame.buffer_mut(), theme, hits: Vec::new() };
        let mut cursor = None;
        if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
            canvas.put(area, 0, &Line::plain(format!("Too small: needs {}x{}", SMALLEST.0, SMALLEST.1)), false);
        } else {
            let frozen = self.dashboard.reconciler.as_deref().filter(|loops| loops.status().frozen_since.is_some());
            self.shown_next_write =
                frozen.and_then(|loops| screens::reconciler::queue(loops, &self.queue_filter, 1).first.pop());
            let rest = self.draw_header(&mut canvas, area);
            let body = Rect { height: rest.height.saturating_sub(self.footer_height()), ..rest };
            self.draw_body(&mut canvas, body, size);
            self.draw_footer(&mut canvas, rest);
            cursor =
                self.prompt.as_ref().map(|prompt| Position::new(1 + prompt.cursor(area.width - 2), area.bottom() - 1));
        }
        theme.finish(canvas.buffer);
        self.pacing.note_frame(canvas.buffer);
        if std::mem::take(&mut self.saves_frame) {
            self.save(canvas.buffer);
            self.pacing.behind = true;
            self.pacing.next_frame = Instant::now();
        }
        let policies = self.cache.listed.end_frame().iter().filter(|rollout| rollout.kind.is_policy());
        self.dashboard.observer.show_policies(policies.cloned().collect());
        self.hits = canvas.hits;
        self.pacing.want_forecasts(self.cache.take_forecast_jobs());
        if let Some(cursor) = cursor {
            frame.set_cursor_position(cursor);
        }
    }

    fn draw_body(&mut self, canvas: &mut Canvas, body: Rect, size: Size) {
        let mut popup = self.popup.take();
        let (screen, cx) = self.screen();
        let area = if screen.panes().zoomed { body } else { screen.draw_head(canvas, body, &cx) };
        let split = screen.split(size, area);
        let rows = screen.list_rows();
        if let Some(list) = screen.panes().draw(canvas, area, &split, rows) {
            screen.draw_list(canvas, list, &cx);
        }
        if let Some(popup) = &mut popup {
            popup.draw(canvas, body, &cx);
        }
        self.popup = popup;
    }

    /// After a suspension, the terminal has lost its title.
    pub(super) fn forget_terminal(&mut self) {
        self.told_terminal = None;
    }

    pub(super) fn take_signals(&mut self) -> Vec<Signal> {
        let title = self.title();
        let has_mouse = !self.screen().0.panes().zoomed;
        if self.told_terminal.replace((title.clone(), has_mouse)) != self.told_terminal {
            self.signals.extend([Signal::Title(title), Signal::Mouse(has_mouse)]);
        }
        std::mem::take(&mut self.signals)
    }
}
