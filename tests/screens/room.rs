//! No text is cut beside an empty box.

use super::{driver::Driver, snapshots::routes};
use crate::support::samples;

/// These end in an ellipsis of their own.
const WHOLE: [&str; 5] = ["Reading…", "Loading…", "until…", "Promote…", "run…"];
/// The margin, and the gap that a column would need.
const SLACK: usize = 4;

/// The rows inside each frame that no other frame lies over.
fn panes(screen: &str) -> Vec<Vec<String>> {
    let grid: Vec<Vec<char>> = screen.lines().map(|line| line.chars().collect()).collect();
    let at = |row: usize, column: usize| grid.get(row).and_then(|line| line.get(column)).copied().unwrap_or(' ');
    let mut panes = Vec::new();
    for (top, line) in grid.iter().enumerate() {
        for left in (0..line.len()).filter(|column| "╭┏╔".contains(line[*column])) {
            let Some(right) = (left..line.len()).find(|column| "╮┓╗".contains(line[*column])) else { continue };
            let rows = (top + 1..).take_while(|row| "│┃║".contains(at(*row, left)));
            let rows: Vec<String> = rows.map(|row| (left + 1..right).map(|column| at(row, column)).collect()).collect();
            panes.extend((!rows.concat().contains(['╔', '║', '╚'])).then_some(rows));
        }
    }
    panes
}

/// The first row that is cut although every row of its pane ends well before the frame.
fn needless_cut(screen: &str) -> Option<String> {
    let is_cut = |row: &String| WHOLE.iter().fold(row.clone(), |row, word| row.replace(word, "")).contains('…');
    let has_room = |row: &String| row.chars().rev().take_while(|c| *c == ' ').count() > SLACK;
    panes(screen).into_iter().filter(|rows| rows.iter().all(has_room)).find_map(|rows| rows.into_iter().find(is_cut))
}

#[test]
fn a_needless_cut_is_told_from_a_needed_one() {
    assert!(needless_cut("╭──────────────╮\n│ a…  b        │\n╰──────────────╯").is_some());
    assert!(needless_cut("╭──────────────╮\n│ a…  b        │\n│ aa  bbbbbbbb │\n╰──────────────╯").is_none());
}

#[test]
fn no_cell_is_cut_while_its_pane_has_room() {
    let mut cuts = Vec::new();
    for (sample, seed) in samples::ALL.iter().zip(0..) {
        let mut random = fastrand::Rng::with_seed(seed);
        for (name, keys) in routes(sample) {
            let mut driver = Driver::on(sample);
            // The snapshot itself, and then wherever a few more keys lead.
            let more = [(); 3].map(|()| random.choice("jj\to]N".chars().collect::<Vec<_>>()).unwrap().to_string());
            for keys in [keys].into_iter().chain(more) {
                driver.press(&keys);
                for (width, height) in [(120, 35), (200, 50)] {
                    let cut = needless_cut(&driver.sized(width, height).text());
                    cuts.extend(cut.map(|row| format!("{name} of {} at {width}: {row}", sample.name)));
                }
            }
        }
    }
    cuts.dedup();
    assert!(cuts.is_empty(), "{}", cuts.join("\n"));
}
