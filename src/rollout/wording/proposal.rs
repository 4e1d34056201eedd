//! What a confirmation and a dry run both show.

use crate::{
    api::Name,
    page::{Line, Page, Tone, parts},
    rollout::{FieldChange, Proposal, Versions},
};

/// The later writes of an action depend on what the controller does, so they can only be described.
pub const LATER_WRITES: &str = "More writes follow as the controller answers, to finish what is described above.";

/// `bodies` adds what each write sends.
pub fn add(page: &mut Page, proposal: &Proposal, versions: &Versions, bodies: bool) {
    changes(page, proposal, versions);
    for objection in &proposal.objections {
        page.text(Tone::Bad, objection.words());
    }
    if let Some(effect) = Some(&proposal.effect).filter(|effect| proposal.continues && !effect.is_empty()) {
        page.text(Tone::Plain, format!("It {effect}."));
    }
    for note in proposal.notes.iter().chain(&proposal.leaks) {
        page.text(Tone::Warning, note);
    }
    consequences(page, proposal);
    diffs(page, proposal);
    writes(page, proposal, bodies);
}

/// Its risks, and what each target gets.
pub fn consequences(page: &mut Page, proposal: &Proposal) {
    proposal.rehearsal.iter().for_each(|rehearsal| super::rehearsal::add_to_confirmation(page, rehearsal));
}

/// An undo shows the change of the hub's own objects, which is what it writes.
pub fn diffs(page: &mut Page, proposal: &Proposal) {
    match &proposal.rehearsal {
        Some(rehearsal) if proposal.differences.is_empty() => {
            super::rehearsal::add_diffs(page, rehearsal, |effect| !effect.is_held)
        }
        _ => super::history::differences(page, &proposal.differences),
    }
}

pub fn writes(page: &mut Page, proposal: &Proposal, bodies: bool) {
    if proposal.writes.is_empty() {
        return;
    }
    page.heading("Writes");
    parts::writes(page, &[&proposal.fences[..], &proposal.writes].concat(), bodies);
    if proposal.gives_up_fields {
        page.text(
            Tone::Plain,
            format!("  take rollscope out of the managedFields of {} {}", proposal.subject.kind, proposal.subject.key),
        );
    }
    page.text(Tone::Plain, format!("  create an Event on {} {}", proposal.subject.kind, proposal.subject.key));
    if proposal.continues {
        page.text(Tone::Plain, format!("  {LATER_WRITES}"));
    }
    if proposal.wake_up.is_empty() {
        return;
    }
    page.heading("Then, to wake the controller if it has not moved by itself");
    parts::writes(page, &proposal.wake_up, bodies);
}

/// The fields that change, from and to.
pub fn changes(page: &mut Page, proposal: &Proposal, versions: &Versions) {
    const MAX_SHOWN: usize = 12;
    page.columns(&[]);
    for change in proposal.changes.iter().take(MAX_SHOWN) {
        let (name, from, to) = match change {
            FieldChange::Setting { name, from, to } => (*name, from.clone(), to.clone()),
            FieldChange::Revision { target, from, to } => {
                let name = |revision: &Name, otherwise: &str| {
                    if revision.is_empty() { otherwise.to_owned() } else { versions.name(revision) }
                };
                (target.as_str(), name(from, "nothing"), name(to, "removed"))
            }
        };
        page.cells(vec![Line::plain(format!("  {name}")), Line::plain(format!("{from} → ")).and(Tone::Strong, to)]);
    }
    if proposal.changes.len() > MAX_SHOWN {
        page.text(Tone::Plain, format!("  and {} more", proposal.changes.len() - MAX_SHOWN));
    }
}
