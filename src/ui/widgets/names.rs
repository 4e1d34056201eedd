//! Cutting a name so that it keeps the part which tells it from its neighbours.

use crate::page::{Line, Tone};

const JOINTS: [char; 3] = ['/', '-', '.'];

/// It loses first the start and then the end that it shares with the others of its kind, and only then its own end.
pub fn shortened<'a>(name: &Line, all: impl Iterator<Item = &'a Line>, width: usize) -> Line {
    if name.width() <= width {
        return name.clone();
    }
    let text = name.text();
    let kind = text.find('/').map_or("", |end| &text[..=end]);
    let others: Vec<_> = all.map(Line::text).filter(|other| other.starts_with(kind) && *other != text).collect();
    let joints = || text.match_indices(JOINTS).map(|(at, _)| at);
    let is_shared = |holds: &dyn Fn(&String) -> bool| !others.is_empty() && others.iter().all(holds);
    let starts = joints().filter(|at| at + 1 == kind.len() || is_shared(&|other| other.starts_with(&text[..=*at])));
    let ends = joints().filter(|at| is_shared(&|other| other.ends_with(&text[*at..])));
    // A glyph before the name stays.
    let indent = text.rfind(' ').filter(|at| *at < kind.len().max(1)).map_or(0, |at| at + 1);
    let part = |start: Option<usize>, end: Option<usize>| {
        let lead = start.map_or("", |_| "…");
        let tail = end.map_or("", |_| "…");
        let kept = name.slice(start.unwrap_or(indent)..end.unwrap_or(text.len()));
        name.slice(0..indent).and(Tone::Faint, lead).then(kept).and(Tone::Faint, tail)
    };
    let (starts, end): (Vec<_>, _) = (starts.collect(), ends.min());
    let last = starts.last().copied();
    let end = end.filter(|end| Some(*end) > last);
    let tries = starts.iter().map(|start| part(Some(*start), None)).chain([part(last, end)]);
    tries.into_iter().find(|line| line.width() <= width).unwrap_or_else(|| part(last, None).cut(width))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_part_that_tells_rows_apart_stays() {
        let cases: [(&[&str], usize, &str); 5] = [
            (&["karmada/checkout/web-deployment", "karmada/search/web-deployment"], 26, "…/checkout/web-deployment"),
            (&["karmada/checkout/web-deployment", "karmada/search/web-deployment"], 12, "…/checkout…"),
            (&["karmada/media/player-deployment", "karmada/media/uploads-deployment", "crp/a"], 10, "…/player…"),
            (&["aks-production-westeurope-1", "aks-production-eastus-2"], 16, "…-westeurope-1"),
            (&["storefront"], 6, "store…"),
        ];
        for (all, width, expected) in cases {
            let lines: Vec<_> = all.iter().map(Line::plain).collect();
            assert_eq!(shortened(&lines[0], lines.iter(), width).text(), expected);
        }
    }
}
