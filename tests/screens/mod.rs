//! Every screen of the dashboard, on each sample.

mod driver;

use driver::Driver;

use crate::support::samples;

/// Each screen, and the keys that reach it from the overview. `@` opens the sample's rollout.
const SCREENS: [(&str, &str); 16] = [
    ("overview", ""),
    ("clusters", "2"),
    ("cluster", "2\n"),
    ("drift", "3"),
    ("causes", "4"),
    ("rollout", "@"),
    ("why", "@w"),
    ("changes", "@D"),
    ("forecast", "@f"),
    ("timeline", "@t"),
    ("history", "@H"),
    ("run", "@R"),
    ("yaml", "@y"),
    ("target", "@\n"),
    ("work", "@\n\n"),
    ("manifest", "@\n\n\n"),
];

#[test]
fn every_screen_on_every_sample() {
    for sample in &samples::ALL {
        let screens = SCREENS.map(|(name, keys)| {
            let keys = keys.replace('@', &format!(":{}\n", sample.rollout));
            format!("===== {name}\n{}", Driver::on(sample).press(&keys).text(120, 35))
        });
        insta::assert_snapshot!(sample.name, screens.concat());
    }
}

#[test]
fn help() {
    insta::assert_snapshot!(Driver::on(&samples::KUBEFLEET).press("?").text(120, 60));
}
