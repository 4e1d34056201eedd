//! Timing a key to its frame.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::support::terminal::Terminal;

/// A key's frame is told from the others by where the cursor is, or where there is none by the prompt.
fn cursor(screen: &str) -> Option<usize> {
    screen
        .lines()
        .zip(0..)
        .filter(|(line, _)| line.starts_with("│›") || line.starts_with(" :"))
        .map(|(_, row)| row)
        .max()
}

/// Presses the two keys in turn, 500 times in all.
pub fn time_to_frame(terminal: &mut Terminal, keys: [&str; 2], before_each: impl Fn()) -> Vec<Duration> {
    let press = |key: &&str| {
        thread::sleep(Duration::from_millis(fastrand::u64(10..30)));
        before_each();
        let before = cursor(&terminal.text());
        let pressed = Instant::now();
        terminal.press(key).wait_until("the cursor to move", |screen| cursor(screen) != before);
        pressed.elapsed()
    };
    keys.iter().cycle().take(500).map(press).collect()
}
