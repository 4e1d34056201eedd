//! A slip writes nothing.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use futures::FutureExt;
use rollscope::{
    api::{Failure, Write},
    cluster::{Reply, Writer, dump::Dump},
    ui::Dashboard,
};
use serde_json::Value;

use super::{acting::controlled, driver::Driver, snapshots::routes, stepper::Frozen};
use crate::support::samples::{self, KUBEFLEET, Sample};

/// Many have a key that proposes an action and then a `y`, or a key of the loops.
const WORDS: &str = "pay payments ready retry deploy policy proxy query display supply pretty party puppy python type \
    yes why say sky ruby buy busy by us-east eu-west bug box job just kube ubuntu bubble next fix exit Ubuntu Xbox \
    Fury Friday Zany Only Okay July Way Year Any pay! apply prod-us rollback restart status web uploads";

#[derive(Default)]
struct Counted(AtomicUsize);

impl Writer for Counted {
    fn write<'a>(&'a self, _: &'a Write) -> Reply<'a, Value> {
        self.0.fetch_add(1, Relaxed);
        std::future::ready(Err(Failure::NotInDump)).boxed()
    }
}

/// A dashboard that can write and has loops to step, and a count of what it has asked of either.
fn armed(sample: &Sample) -> (Driver, impl Fn() -> usize + use<>) {
    let writer = Arc::new(Counted::default());
    let loops = Arc::new(Frozen::default());
    let driver = Driver::start(async {
        let mut dashboard = controlled(Dump::open(&sample.path()).unwrap(), sample.now);
        dashboard.operator.as_mut().unwrap().cluster.writer = writer.clone();
        Dashboard { reconciler: Some(loops.clone()), ..dashboard }
    });
    (driver, move || writer.0.load(Relaxed) + loops.orders.lock().unwrap().len())
}

#[test]
fn ordinary_words_typed_at_speed_on_any_screen_never_write() {
    let words: Vec<_> = WORDS.split_whitespace().collect();
    for (sample, seed) in samples::ALL.iter().zip(0..) {
        let mut random = fastrand::Rng::with_seed(seed);
        for (name, keys) in routes(sample).into_iter().chain([("reconciler", "5".to_owned())]) {
            let (mut driver, writes) = armed(sample);
            for _ in 0..4 {
                let phrase = [(); 2].map(|()| *random.choice(&words).unwrap()).join(" ");
                driver.press("~~1~~").press(&keys).rest().type_at_speed(&phrase, || random.u64(40..250));
                assert_eq!(writes(), 0, "{phrase:?} on {name} of {}:\n{}", sample.name, driver.text());
            }
        }
    }
}

#[test]
fn the_same_keys_write_when_they_are_meant() {
    for keys in ["py", "X", "U", "b", "5x", "5u"] {
        let (mut driver, writes) = armed(&KUBEFLEET);
        driver.press(keys);
        assert!(writes() > 0, "{keys}");
    }
}

#[test]
fn a_y_counts_only_once_the_question_could_be_read() {
    let (mut driver, writes) = armed(&KUBEFLEET);
    driver.type_at_speed("py", || 100).expect("", &[&["Pause crp/checkout on hub?"], &["Press it again"]]);
    driver.expect("k", &[&["Pause crp/checkout on hub?"]]).expect("a", &[&["Nothing was written"]]);
    assert_eq!(writes(), 0);
}
