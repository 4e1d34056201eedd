//! What a confirmation and a dry run both show.

use crate::{
    page::{Page, Tone, parts::writes},
    rollout::Proposal,
};

/// `bodies` adds what each write sends.
pub fn add(page: &mut Page, proposal: &Proposal, bodies: bool) {
    for note in &proposal.notes {
        page.text(Tone::Warning, note);
    }
    if proposal.writes.is_empty() {
        return;
    }
    page.heading("Writes");
    writes(page, &proposal.writes, bodies);
    page.text(Tone::Plain, format!("  create an Event on {} {}", proposal.subject.kind, proposal.subject.key));
    if proposal.wake_up.is_empty() {
        return;
    }
    page.heading("Then, to wake the controller if it has not moved by itself");
    writes(page, &proposal.wake_up, bodies);
}
