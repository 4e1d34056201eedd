//! Marks, the menu and confirmations.

use std::sync::Arc;

use crossterm::event::{MouseButton, MouseEventKind};
use rollscope::{
    actions::Operator,
    cluster::{Cluster, dump::Dump, embedded::Embedded},
    ui::{Dashboard, Origin},
};

use super::driver::{Driver, watching};
use crate::support::samples::{KUBEFLEET, Sample};

/// Plans are made from the sample. Writes go to an empty store, so each of them fails.
pub fn controlling(sample: &Sample) -> Driver {
    controlling_dump(Dump::open(&sample.path()).unwrap(), sample.now)
}

pub fn controlling_dump(dump: Dump, now: &str) -> Driver {
    Driver::start(async { controlled(dump, now) })
}

pub fn controlled(dump: Dump, now: &str) -> Dashboard {
    let dashboard = watching(dump.clone(), now);
    let clock = dashboard.observer.clock.clone();
    let cluster = Cluster { reader: Arc::new(dump), writer: Embedded::new(clock.clone(), 1), clock };
    Dashboard {
        operator: Some(Operator::new(cluster, "ana".to_owned(), dashboard.observer.sources().members.clone(), 300)),
        origin: Origin::Live,
        ..dashboard
    }
}

#[test]
fn the_menu_and_the_confirmation_at_each_size() {
    let screens = super::snapshots::SIZES.map(|(width, height)| {
        let mut driver = controlling(&KUBEFLEET);
        driver.sized(width, height);
        [" j m", "peerrors in eu\n"].map(|keys| driver.press(keys).text()).concat()
    });
    insta::assert_snapshot!(screens.concat());
}

#[test]
fn a_confirmation_says_what_changes_and_only_y_confirms() {
    let mut driver = controlling(&KUBEFLEET);
    let question: &[&[&str]] = &[&["Pause crp/checkout on hub?"], &["maxUnavailable", "2 → 0"]];
    driver.expect("p", question).expect("\n", &[&["Nothing was written"]]).expect("p", question);
    driver.point(MouseEventKind::Down(MouseButton::Left), "y pause").expect("", question);
    driver.expect("eINC-1\n", &[&["Reason: INC-1"]]).expect("v", &[&["INC-1"], &["\"maxSurge\":0"]]);
    assert!(!driver.press("n").text().contains("on hub?"));
}

#[test]
fn a_question_that_could_not_be_shown_cannot_be_confirmed() {
    let mut driver = controlling(&KUBEFLEET);
    driver.sized(30, 5).press("py").sized(80, 24).expect("", &[&["Pause crp/checkout on hub?"]]);
}

#[test]
fn a_marked_rollout_is_named_although_a_filter_hides_it_and_stays_marked_if_it_fails() {
    let mut driver = controlling(&KUBEFLEET);
    driver.sized(160, 40).expect(" /audit\n p", &[&["║", "crp/checkout"], &["║", "crp/audit"]]);
    driver.expect("y/~", &[&["*", "crp/checkout", "could not pause"]]);
    driver.expect("s", &[&["only pause and resume take several rollouts"]]);
    assert!(!driver.press("~").text().contains("marked"));
}

#[test]
fn what_cannot_be_done_is_listed_with_the_reason() {
    controlling(&KUBEFLEET).expect("m", &[&["(Resume)", "it is not paused"], &["(Approve)", "no approval is waiting"]]);
    Driver::on(&KUBEFLEET).expect("p", &[&["a file cannot be changed"]]);
    let mut watch_mode = Driver::start(async {
        Dashboard { origin: Origin::Live, ..watching(Dump::open(&KUBEFLEET.path()).unwrap(), KUBEFLEET.now) }
    });
    watch_mode.expect("mp", &[&["(Pause)", "needs `rollscope control`"]]);
}
