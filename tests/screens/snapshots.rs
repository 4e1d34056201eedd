//! Every screen of the dashboard, at each size and on each sample.

use super::driver::Driver;
use crate::support::samples::{self, Sample};

/// Each screen, and the keys that reach it from the overview. `@` opens the sample's rollout.
const SCREENS: [(&str, &str); 20] = [
    ("overview", ""),
    ("clusters", "2"),
    ("cluster", "2\n"),
    ("drift", "3"),
    ("causes", "4"),
    ("matrix", "6"),
    ("rollout", "@"),
    ("why", "@w"),
    ("changes", "@D"),
    ("forecast", "@f"),
    ("timeline", "@t"),
    ("history", "@H"),
    ("run", "@R"),
    ("yaml", "@y"),
    ("events", "@E"),
    ("work", "@\n"),
    ("manifest", "@\n\n"),
    ("menu", "m"),
    ("help", "?"),
    ("completion", ":c"),
];

pub const SIZES: [(u16, u16); 3] = [(80, 24), (120, 35), (200, 50)];

pub fn routes(sample: &Sample) -> [(&'static str, String); SCREENS.len()] {
    SCREENS.map(|(name, keys)| (name, keys.replace('@', &format!(":{}\n", sample.rollout))))
}

fn screens(sample: &Sample, width: u16, height: u16) -> String {
    let screens = routes(sample)
        .map(|(name, keys)| format!("===== {name}\n{}", Driver::on(sample).sized(width, height).press(&keys).text()));
    screens.concat()
}

#[test]
fn every_screen_on_every_sample() {
    for sample in &samples::ALL {
        insta::assert_snapshot!(sample.name, screens(sample, 120, 35));
    }
}

#[test]
fn every_screen_on_a_small_and_a_large_terminal() {
    for (width, height) in [(80, 24), (200, 50)] {
        insta::assert_snapshot!(format!("{width}x{height}"), screens(&samples::KUBEFLEET, width, height));
    }
}
