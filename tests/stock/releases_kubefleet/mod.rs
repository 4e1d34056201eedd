//! Releases of the whole application, beside KubeFleet's hub agent and member agents with their default delays.
//!
//! Each story has a namespace and a placement of its own, and all run at once. They are judged on the members.

mod fleet;
mod member;
mod pipeline;
mod stories;

use std::{env, thread};

use fleet::Fleet;
use pipeline::Pipeline;
use rollscope::demo::{Delivery, Part};

type Story = Box<dyn Fn(Pipeline) + Send>;

fn all_stories() -> Vec<(String, Delivery, Story)> {
    let mut all: Vec<(&str, Delivery, Story)> = vec![
        ("start", Delivery::Staged, Box::new(stories::start_after_an_edit)),
        ("late-pause", Delivery::Rolling, Box::new(stories::prune_after_a_late_pause)),
    ];
    for delivery in [Delivery::Rolling, Delivery::Staged] {
        all.push(("selectors", delivery, Box::new(stories::prune_after_wider_selectors)));
        for (name, part) in
            [("image", Part::Image), ("config", Part::ConfigMap), ("override", Part::Override), ("job", Part::Job)]
        {
            all.push((name, delivery, Box::new(move |pipeline| stories::good_bad_fix_and_undo(pipeline, part))));
        }
    }
    let named = |(name, delivery, story)| (format!("{delivery:?}-{name}").to_lowercase(), delivery, story);
    all.into_iter().map(named).collect()
}

/// `ROLLSCOPE_TEST_STORIES=staged,rolling-job` runs only the stories that have one of those in their name.
#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn each_sort_of_release_is_promoted_and_undone() {
    let wanted = env::var("ROLLSCOPE_TEST_STORIES").unwrap_or_default();
    let mut stories = all_stories();
    stories.retain(|(name, ..)| wanted.split(',').any(|word| name.contains(word)));
    assert!(!stories.is_empty(), "no story is named {wanted}");

    let fleet = &Fleet::start();
    let failed: Vec<_> = thread::scope(|scope| {
        let begin = |(name, delivery, story): (String, Delivery, Story)| {
            let thread = thread::Builder::new().name(name.clone());
            let own = name.clone();
            (name, thread.spawn_scoped(scope, move || story(Pipeline::first_release(fleet, &own, delivery))).unwrap())
        };
        let running: Vec<_> = stories.into_iter().map(begin).collect();
        while !running.iter().all(|(_, thread)| thread.is_finished()) {
            fleet.start_pods();
        }
        running.into_iter().filter_map(|(name, thread)| thread.join().is_err().then_some(name)).collect()
    });
    assert!(failed.is_empty(), "these stories failed: {failed:?}");
}
