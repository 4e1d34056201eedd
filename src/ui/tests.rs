//! The whole dashboard, with keys in and text out.

use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use ratatui::{
    Terminal,
    backend::TestBackend,
    buffer::Buffer,
    style::{Color, Modifier},
};
use serde_json::json;

use super::*;
use crate::{
    api::Kind,
    cluster::{Clock, dump::Dump},
    observe::{Health, Observer},
    state::Scope,
    testing::kubefleet::{Fleet, now, seeded},
};

const SAMPLE: &str = include_str!("../../assets/sample-hub.yaml");

struct Session {
    app: App,
    runtime: tokio::runtime::Runtime,
}

impl Session {
    fn on(dump: Dump, theme: Theme) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let observer = runtime
            .block_on(async { Observer::start(Arc::new(dump), Clock::stopped_at(now()), Scope::Everything, 300) });
        let app = App::new(Dashboard {
            observer,
            name: "hub".to_owned(),
            origin: Origin::Dump,
            operator: None,
            panels: Vec::new(),
            contexts: Vec::new(),
            open: None,
            notice: None,
            theme,
            keymap: Keymap::default(),
        });
        let mut session = Self { app, runtime };
        session.draw(80, 24);
        session
    }

    fn sample() -> Self {
        Self::on(sample(), Theme::default())
    }

    fn draw(&mut self, width: u16, height: u16) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        self.runtime.block_on(async {
            terminal.draw(|frame| self.app.draw(frame)).unwrap();
            while self.app.observer.health() == Health::Loading || self.app.observer.is_behind() {
                self.app.observer.wait().await;
                self.app.catch_up(Duration::from_secs(9));
                self.app.refresh();
            }
            terminal.draw(|frame| self.app.draw(frame)).unwrap().buffer.clone()
        })
    }

    /// A line feed is Enter and `~` is Escape.
    fn press(&mut self, keys: &str) -> String {
        for key in keys.chars() {
            self.app.handle(Event::Key(
                match key {
                    '\n' => KeyCode::Enter,
                    '~' => KeyCode::Esc,
                    key => KeyCode::Char(key),
                }
                .into(),
            ));
            self.draw(80, 24);
        }
        let screen = self.draw(80, 24);
        screen.content.chunks(80).map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>() + "\n").collect()
    }

    #[track_caller]
    fn expect(&mut self, keys: &str, lines: &[&[&str]]) {
        let screen = self.press(keys);
        for parts in lines {
            assert!(
                screen.lines().any(|line| parts.iter().all(|part| line.contains(part))),
                "no line with {parts:?} in\n{screen}"
            );
        }
    }
}

fn sample() -> Dump {
    static DUMP: std::sync::LazyLock<Dump> = std::sync::LazyLock::new(|| Dump::from_bytes(SAMPLE.as_bytes()).unwrap());
    DUMP.clone()
}

/// The expected values are the ones in the sample's own header.
#[test]
fn the_sample_reads_as_its_header_says_at_80_by_24() {
    let mut session = Session::sample();
    session.expect("", &[&["crp/checkout", "waiting", "1/6", "0:20"], &["crp/audit", "complete", "2/2"]]);
    session.expect(
        "\n",
        &[
            &["may go", "0 = 4 ready", "4 that must stay"],
            &["ap-south-1", "✓ ready"],
            &["eu-central-1", "4m39s", "Deployment checkout not available"],
            &["eu-west-1", "untrackable", "0:20"],
            &["us-east-1", "next"],
            &["us-east-2", "drift /spec/replicas"],
            &["us-west-2", "last heartbeat 11m ago"],
        ],
    );
    session.expect("jjjjD", &[&["-", "checkout:2.7.4"], &["+", "checkout:2.8.0"], &["PodMonitor", "added"]]);
    session.expect(
        "~\n\n\n",
        &[&["/spec/replicas", "3", "5"], &["first seen 2026-03-02T09:12:44Z"], &["work › manifest"]],
    );
    session.expect("y/replicas: 3\n", &[&["Work fleet-member-us-east-2/checkout-work"], &["replicas: 3"]]);
    session.expect("2", &[&["us-west-2", "stale", "11m"]]);
    session.expect("/us-east-1\n\n", &[&["crp/audit", "diff /data/retentionDays"], &["crp/checkout", "behind"]]);
    session.expect(":checkout\ne\x08", &[&["what if maxUnavailable=2"]]);
}

#[test]
fn filter_sort_and_commands() {
    let mut session = Session::sample();
    let order = |screen: String| {
        screen
            .lines()
            .filter_map(|line| line.trim_end().strip_prefix(" crp/")?.split_once("  "))
            .map(|(name, _)| name.to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        [order(session.press("")), order(session.press("N")), order(session.press("N"))],
        ["checkout audit", "audit checkout", "checkout audit"]
    );
    assert_eq!(
        [order(session.press("/AUD\n")), order(session.press("~/!complete\n")), order(session.press("~/-f cko\n"))],
        ["audit", "checkout", "checkout"]
    );
    session.expect("~:chekout\n", &[&["did you mean crp/checkout"]]);
    session.expect("p", &[&["a file cannot be changed"]]);
    session.expect("?", &[&["w d", "causes"]]);
    session.app.handle(Event::Mouse(MouseEvent {
        kind: MouseEventKind::ScrollDown,
        column: 0,
        row: 0,
        modifiers: KeyModifiers::NONE,
    }));
    session.expect("", &[&["─ 4-"]]);
}

#[test]
fn only_the_terminals_own_colours_are_used_and_none_under_no_color() {
    for colour in [true, false] {
        let mut session = Session::on(sample(), Theme { colour, ascii: !colour, light: false });
        session.press("\n");
        let cells = session.draw(80, 24).content;
        assert!(cells.iter().all(|cell| cell.bg == Color::Reset
            && !matches!(cell.fg, Color::White | Color::Black | Color::Gray | Color::DarkGray | Color::Rgb(..))));
        assert_eq!(cells.iter().any(|cell| cell.fg != Color::Reset), colour);
        assert_eq!(cells.iter().all(|cell| cell.symbol().is_ascii()), !colour);
        assert!(cells.iter().any(|cell| cell.modifier.contains(Modifier::REVERSED)));
    }
}

#[test]
fn no_screen_shows_a_secret_or_a_control_character() {
    let mut fleet = Fleet::new("All", "1/1", "old");
    let secret = |value: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db", "namespace": "shop"}, "data": {"password": value}});
    let drifts = json!([{"path": "/data/password", "valueInHub": "hunter2", "valueInMember": "hunter3"}, {"path": "/type", "valueInMember": "\u{1b}[2J\u{9b}"}]);
    let identity = json!({"version": "v1", "kind": "Secret", "name": "db", "namespace": "shop"});
    let mut drifted = identity.clone();
    drifted["observedDrifts"] = drifts.clone();
    fleet.patch(Kind::ClusterBinding, "a", json!({"status": {"driftedPlacements": [drifted]}}));
    fleet.patch(
        Kind::ClusterResourceSnapshot,
        "web-0-snapshot",
        json!({"spec": {"selectedResources": [secret("hunter2")]}}),
    );
    fleet.patch(
        Kind::ClusterResourceSnapshot,
        "web-1-snapshot",
        json!({"spec": {"selectedResources": [secret("hunter4")]}}),
    );
    fleet.add(Kind::Work, "web-work", json!({"metadata": {"namespace": "fleet-member-a", "labels": {"kubernetes-fleet.io/parent-resource-binding": "a"}},
        "spec": {"workload": {"manifests": [secret("hunter2")]}}, "status": {"manifestConditions": [{"identifier": identity, "driftDetails": {"observedDrifts": drifts}}]}}));
    let objects: Vec<_> = fleet.objects.iter().map(|(_, object)| object).collect();
    let mut session = Session::on(Dump::from_bytes(json!(objects).to_string().as_bytes()).unwrap(), Theme::default());
    for keys in ["1w", "3", "1\nD", "1\n\n", "yG", "~\n\n", "G", "y", "G"] {
        let screen = session.press(keys);
        assert!(screen.contains("(masked)") || keys.contains('y') || keys == "G", "{keys:?}\n{screen}");
        assert!(!screen.contains("hunter") && !screen.contains(['\u{1b}', '\u{9b}']), "{keys:?}\n{screen}");
    }
}

#[test]
fn every_screen_draws_at_every_small_size() {
    let mut session = Session::sample();
    for keys in ["", "\n", "\n", "\n", "\n", "y", "1w", "1f", "1t", "1H", "1D", "1R", "2", "\n", "3", "4", "?", "/x"] {
        session.press(keys);
        for (width, height) in [1, 2, 3, 20, 39, 40, 41, 47, 69, 200]
            .into_iter()
            .flat_map(|width| [1, 2, 7, 8, 9, 14].map(|height| (width, height)))
        {
            let screen = session.draw(width, height);
            assert!(screen.content.iter().any(|cell| cell.symbol() != " "), "{keys:?} at {width}x{height}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn any_keys_at_any_size_leave_a_way_back(keys in "[\n\n\n~jjkgG1234wyDHRtfe/:?NSAPpsxc]{0,25}", width in 1..120u16, height in 1..40u16) {
        let mut session = Session::sample();
        for key in keys.chars() { session.press(&key.to_string()); session.draw(width, height); }
        prop_assert!(session.press("~~1~").contains("crp/audit"));
    }
}
