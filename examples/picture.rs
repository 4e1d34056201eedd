//! Draws the README's picture: `cargo run --example picture`.

use std::{
    error::Error,
    fmt::{self, Write},
    time::Duration,
};

use crossterm::event::{Event, KeyCode};
use ratatui::{
    Terminal,
    backend::TestBackend,
    buffer::Cell,
    style::{Color, Modifier},
};
use rollscope::{
    actions::Operator,
    api::time,
    cluster::Clock,
    demo::{Demo, Scenario, Settings},
    observe::{Observer, Sources},
    state::Scope,
    ui::{App, Dashboard, Origin, Theme},
};

const COLUMNS: u16 = 132;
const CELL: (f64, f64) = (8.4, 17.0);
const PAPER: &str = "#1e2127";
const CURSOR: &str = "#3a3f4b";

/// The keys that lead to each screen, and its height.
const SCREENS: [(&str, u16); 2] = [("", 34), (":checkout\n", 26)];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let settings = Settings { seed: 1, speed: 1.0, opening: time::whole(Clock::wall().now()) };
    let Demo { hub, panels, reconciler, members, .. } = Demo::start(Scenario::load("default")?, settings).await?;
    let sources = Sources::hub_only(hub.reader.clone(), hub.clock.clone(), 300).with_members(members.clone());
    let observer = Observer::start(sources, Scope::Everything);
    let operator = Some(Operator::new(hub, "you".to_owned(), members, 300));
    let theme = Theme { colour: true, ..Theme::default() };
    let mut app = App::new(Dashboard {
        operator,
        panels,
        reconciler: Some(reconciler),
        theme,
        ..Dashboard::new(observer, "demo".to_owned(), Origin::Demo)
    });
    let mut rows = Vec::new();
    for (keys, height) in SCREENS {
        keys.chars().for_each(|key| {
            _ = app.handle(Event::Key(if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) }.into()))
        });
        let mut terminal = Terminal::new(TestBackend::new(COLUMNS, height))?;
        let until = tokio::time::Instant::now() + Duration::from_secs(2);
        while tokio::time::timeout_at(until, app.work()).await.is_ok() && tokio::time::Instant::now() < until {
            app.refresh();
            terminal.draw(|frame| app.draw(frame))?;
        }
        rows.extend(terminal.backend().buffer().content.chunks(COLUMNS.into()).map(<[Cell]>::to_vec));
        rows.push(Vec::new());
    }
    let mut svg = String::new();
    let width = f64::from(COLUMNS + 2) * CELL.0;
    let height = (rows.len() + 1) as f64 * CELL.1;
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="14">"#
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="{PAPER}"/>"#)?;
    for (row, number) in rows.iter().zip(1..) {
        add_row(&mut svg, row, f64::from(number) * CELL.1)?;
    }
    writeln!(svg, "</svg>")?;
    Ok(std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/picture.svg"), svg)?)
}

fn add_row(svg: &mut String, row: &[Cell], top: f64) -> fmt::Result {
    let mut x = CELL.0;
    // Each word is placed by itself, so that the columns hold in any font.
    for run in row.chunk_by(|a, b| a.style() == b.style() && (a.symbol() == " ") == (b.symbol() == " ")) {
        let has = |modifier| run[0].modifier.contains(modifier);
        let length = run.len() as f64 * CELL.0;
        let ink = match run[0].fg {
            Color::Red => "#e06c75",
            Color::Green => "#98c379",
            Color::Yellow => "#e5c07b",
            Color::Cyan => "#56b6c2",
            Color::Magenta => "#c678dd",
            _ if has(Modifier::DIM) => "#8b919d",
            _ => "#d7dae0",
        };
        // Only the cursor's row has a background colour.
        let background = match run[0].bg {
            _ if has(Modifier::REVERSED) => Some(ink),
            Color::Reset => None,
            _ => Some(CURSOR),
        };
        if let Some(background) = background {
            writeln!(
                svg,
                r#"<rect x="{x:.1}" y="{top}" width="{:.1}" height="{}" fill="{background}"/>"#,
                length + 0.5,
                CELL.1
            )?;
        }
        let text = run.iter().map(Cell::symbol).collect::<String>().replace('&', "&amp;").replace('<', "&lt;");
        let fill = if has(Modifier::REVERSED) { PAPER } else { ink };
        let bold = if has(Modifier::BOLD) { r#" font-weight="bold""# } else { "" };
        if !text.trim().is_empty() {
            writeln!(
                svg,
                r#"<text x="{x:.1}" y="{}" textLength="{length:.1}" fill="{fill}"{bold}>{text}</text>"#,
                top + 13.0
            )?;
        }
        x += length;
    }
    Ok(())
}
