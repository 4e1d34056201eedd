//! Asking rollscope about one release until `wait` exits, and comparing each verdict with the truth.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::support::Rollscope;

const BETWEEN_LOOKS: Duration = Duration::from_secs(3);

/// What is so on the members, read from their pods and objects.
pub trait Truth {
    fn runs_everywhere(&self) -> bool;
    fn has_a_fault(&self) -> bool;
}

#[derive(Default)]
pub struct Findings {
    pub rollouts: usize,
    pub verdicts: usize,
    /// Those of which rollscope rightly said that it cannot tell.
    pub unknown: usize,
    pub wrong: Vec<String>,
}

/// One release that is being asked about. `subject` is the rollout and the flags.
pub struct Inquiry<'a> {
    pub rollscope: &'a Rollscope,
    pub subject: &'a str,
    pub description: String,
}

impl Findings {
    pub fn add(mut self, other: Self) -> Self {
        self.rollouts += other.rollouts;
        self.verdicts += other.verdicts;
        self.unknown += other.unknown;
        self.wrong.extend(other.wrong);
        self
    }

    fn note(&mut self, inquiry: &Inquiry, what: &str, said: &str) {
        let wrong = format!("{what}: {}: {said}", inquiry.description);
        eprintln!("{wrong}");
        self.wrong.push(wrong);
    }

    /// The members are read after the verdict. They only get nearer to the release, so a false `complete` could be
    /// missed by a moment, and a true one is never called false. A fault counts if it is there before or after.
    pub fn look(&mut self, inquiry: &Inquiry, truth: &dyn Truth) {
        let had_a_fault = truth.has_a_fault();
        let item = inquiry.rollscope.item(&format!("why {}", inquiry.subject));
        self.verdicts += 1;
        if item["phase"] == "complete" && !truth.runs_everywhere() {
            self.note(inquiry, "false complete from why", &item.to_string());
        } else if item["phase"] == "stuck" && !had_a_fault && !truth.has_a_fault() {
            self.note(inquiry, "false stuck from why", &item.to_string());
        }
    }

    pub fn look_for(&mut self, duration: Duration, inquiry: &Inquiry, truth: &dyn Truth) {
        let began = Instant::now();
        while began.elapsed() < duration {
            self.look(inquiry, truth);
            thread::sleep(Duration::from_secs(1));
        }
    }

    /// `allowed` are the exit codes of `wait` that can be true of this release.
    pub fn wait(&mut self, inquiry: &Inquiry, truth: &dyn Truth, allowed: &[i32]) {
        let mut waiting = inquiry.rollscope.spawn(&format!("wait {} --timeout 8m", inquiry.subject));
        let mut next_look = Instant::now();
        let code = loop {
            if let Some(status) = waiting.child.try_wait().unwrap() {
                break status.code().unwrap();
            }
            if Instant::now() >= next_look {
                self.look(inquiry, truth);
                next_look = Instant::now() + BETWEEN_LOOKS;
            }
            thread::sleep(Duration::from_millis(20));
        };
        self.rollouts += 1;
        self.verdicts += 1;
        if !allowed.contains(&code) {
            self.note(inquiry, &format!("wait exited with {code}"), &waiting.log());
        } else if code == 0 && !truth.runs_everywhere() {
            self.note(inquiry, "false complete from wait", &waiting.log());
        } else if code == 5 {
            self.unknown += 1;
        }
    }
}
