//! Missing data, on a page.

use crate::{
    page::{Page, Tone},
    rollout::Cause,
    state::Gap,
};

pub fn add(page: &mut Page, gap: &Gap) {
    let cause = Cause::from_gap(gap);
    if let Gap::Loading(_) = gap {
        return page.text(Tone::Faint, format!("  {}…", cause.title));
    }
    page.text(Tone::Warning, format!("  ? {}", cause.title));
    page.text(Tone::Faint, format!("    {}", cause.next));
}

/// A page that says only what is missing.
pub fn page(gaps: &[Gap]) -> Page {
    let mut page = Page::default();
    gaps.iter().for_each(|gap| add(&mut page, gap));
    page
}
