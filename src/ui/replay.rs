//! The controls of a replay: play, speed, seek and step.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use chrono::{NaiveTime, TimeDelta};
use tokio::sync::watch;

use crate::{
    api::{Time, time},
    cluster::{
        Clock,
        recording::{Player, Position},
    },
    observe::{Panel, PanelKey, Selection},
    page::{Line, Page, Tone},
    rollout::wording::look,
};

const KEYS: [PanelKey; 7] = [
    PanelKey { key: ' ', label: "play" },
    PanelKey { key: ',', label: "event back" },
    PanelKey { key: '.', label: "event on" },
    PanelKey { key: '<', label: "−1m" },
    PanelKey { key: '>', label: "+1m" },
    PanelKey { key: '+', label: "faster" },
    PanelKey { key: '-', label: "slower" },
];

pub struct Replay {
    player: Arc<Player>,
    clock: Clock,
    controls: Mutex<Controls>,
    changed: watch::Sender<()>,
}

struct Controls {
    speed: f64,
    /// While playing, the clock decides the position. While stopped, this does.
    position: Position,
    trouble: Option<String>,
}

impl Replay {
    /// `clock` is stopped, at the moment that `player` shows.
    pub fn start(player: Arc<Player>, clock: Clock) -> Arc<Self> {
        let controls = Mutex::new(Controls { speed: 1.0, position: player.position_at(clock.now()), trouble: None });
        let replay = Arc::new(Self { player, clock, controls, changed: watch::Sender::new(()) });
        tokio::spawn(Self::follow(Arc::downgrade(&replay)));
        replay
    }

    fn controls(&self) -> MutexGuard<'_, Controls> {
        self.controls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_playing(&self) -> bool {
        self.clock.speed() > 0.0
    }

    /// Keeps the player where the controls say, off the thread that draws.
    async fn follow(replay: Weak<Self>) {
        let mut shown = None;
        while let Some(replay) = replay.upgrade() {
            if replay.is_playing() {
                replay.seek(replay.clock.now());
            }
            let wanted = replay.controls().position;
            let player = replay.player.clone();
            if shown.replace(wanted) != Some(wanted) {
                let moved = tokio::task::spawn_blocking(move || player.go_to(wanted)).await;
                replay.controls().trouble = moved.ok().and_then(Result::err).map(|problem| problem.cause);
                replay.changed.send_replace(());
            }
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
    }

    fn seek(&self, time: Time) {
        let time = time.clamp(self.player.start(), self.player.end());
        let mut controls = self.controls();
        controls.position = self.player.position_at(time);
        self.clock.set(time, if self.is_playing() && time < self.player.end() { controls.speed } else { 0.0 });
    }

    fn step(&self, to: fn(&Player, Position) -> Option<Position>) {
        let mut controls = self.controls();
        controls.position = to(&self.player, controls.position).unwrap_or(controls.position);
        self.clock.set(self.player.time_of(controls.position), 0.0);
    }

    /// `10:04:30`, a whole timestamp, or `+5m` and `-30s` from here.
    fn moment(&self, typed: &str) -> Option<Time> {
        let now = self.clock.now();
        let span = |text| TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok();
        let of_day = ["%H:%M:%S", "%H:%M"].iter().find_map(|format| NaiveTime::parse_from_str(typed, format).ok());
        match (typed.split_at_checked(1)?, of_day) {
            (("+", length), _) => now.checked_add_signed(span(length)?),
            (("-", length), _) => now.checked_sub_signed(span(length)?),
            (_, Some(of_day)) => now.with_time(of_day).single(),
            _ => time::parse(typed),
        }
    }
}

impl Panel for Replay {
    fn name(&self) -> &'static str {
        "replay"
    }

    fn page(&self, _: Time) -> Page {
        let mut page = Page::titled(Line::of(
            Tone::Strong,
            format!("From {} to {}", time::stamp(self.player.start()), time::stamp(self.player.end())),
        ));
        page.text(Tone::Plain, "Every screen shows the hub as it was at the time in the header.");
        page.text(Tone::Plain, "Go to a moment with :seek 10:04:30 (UTC), :seek +5m, :seek -30s or a whole timestamp.");
        page
    }

    fn status(&self) -> Line {
        let controls = self.controls();
        let start = self.player.start();
        let end = self.player.end();
        let (shown, events) = self.player.progress(controls.position);
        Line::of(Tone::Accent, if self.is_playing() { "▶ playing " } else { "‖ stopped " })
            .then(look::timer_bar(start, end, self.clock.now()))
            .and(
                Tone::Plain,
                format!(
                    " {} of {}  event {shown} of {events}  {}x  ",
                    time::age(start, self.clock.now()),
                    time::age(start, end),
                    controls.speed
                ),
            )
            .and(Tone::Bad, controls.trouble.as_deref().unwrap_or_default())
    }

    fn keys(&self) -> &'static [PanelKey] {
        &KEYS
    }

    fn press(&self, key: char, _: &Selection) -> Line {
        let now = self.clock.now();
        match key {
            ' ' if self.is_playing() => self.clock.set(now, 0.0),
            ' ' => {
                self.clock.set(if now >= self.player.end() { self.player.start() } else { now }, self.controls().speed)
            }
            ',' => self.step(Player::before),
            '.' => self.step(Player::after),
            '<' | '>' => self.seek(time::after(now, if key == '<' { -60 } else { 60 })),
            _ => {
                let mut controls = self.controls();
                controls.speed = (controls.speed * if key == '+' { 2.0 } else { 0.5 }).clamp(0.25, 256.0);
            }
        }
        self.changed.send_replace(());
        Line::default()
    }

    fn command(&self, name: &str, argument: &str) -> Option<Line> {
        let Some(moment) = self.moment(argument).filter(|_| name == "seek") else {
            return (name == "seek")
                .then(|| Line::of(Tone::Bad, "write it like :seek 10:04:30, :seek +5m or :seek -30s"));
        };
        self.seek(moment);
        self.changed.send_replace(());
        Some(Line::default())
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}
