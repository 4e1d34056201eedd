//! The matrix's columns: one for each cluster where they fit, and otherwise one for each group.

use std::ops::Range;

use crate::{
    api::{Name, RolloutRef, Time, time},
    observe::digest::Placed,
    page::{Line, Tone},
    rollout::{ClusterStatus, wording::look},
    ui::{context::Context, grouping},
};

/// The most lines above the rollouts: label values, two of names, and health.
pub const HEAD_LINES: usize = 4;

/// Leaves room for a glyph and a tag.
const MIN_NAMED: usize = 11;
/// Up to this many screenfuls of clusters are scrolled through, and more are grouped.
const MAX_SCREENFULS: usize = 3;

pub type Worst<'a> = Option<(&'a Placed, usize)>;

struct Member {
    name: Name,
    /// Its value of the label that the columns are grouped by.
    group: Option<Name>,
    status: ClusterStatus,
}

/// What a column shows, which is as much as fits.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Zoom {
    #[default]
    Names,
    /// The names take turns on two lines.
    Staggered,
    Groups,
}

#[derive(Default)]
pub struct Columns {
    /// Sorted by group, then by name.
    members: Vec<Member>,
    /// Where each of them is in `members`, sorted by name.
    positions: Vec<(Name, usize)>,
    labels: Vec<Name>,
    /// Which of `labels` groups the columns. One past the last means none.
    label: usize,
    /// The clusters of the column that was unfolded.
    pub unfolded: Option<Vec<Name>>,
    /// Each column's part of `members`, for the width that was last drawn.
    ranges: Vec<Range<usize>>,
    pub zoom: Zoom,
    /// The first cluster of the selected column.
    pub selected: Option<Name>,
    first_visible: usize,
}

impl Columns {
    pub fn update(&mut self, cx: &Context) {
        let all =
            cx.cluster_names().into_iter().map(|name| Member { status: cx.cluster_status(&name), name, group: None });
        self.members = all.collect();
        let labels = self.members.iter().flat_map(|member| &member.status.labels).map(|(key, value)| (key, value));
        self.labels = grouping::useful_labels(labels, self.members.len());
        self.members
            .retain(|member| self.unfolded.as_ref().is_none_or(|names| names.binary_search(&member.name).is_ok()));
        for member in &mut self.members {
            member.group = member
                .status
                .labels
                .iter()
                .find(|(key, _)| Some(key) == self.labels.get(self.label))
                .map(|(_, value)| value.clone());
        }
        self.members.sort_by(|a, b| (a.group.is_none(), &a.group).cmp(&(b.group.is_none(), &b.group)));
        self.positions = self.members.iter().map(|member| member.name.clone()).zip(0..).collect();
        self.positions.sort_unstable();
        if self.ranges.last().map_or(0, |last| last.end) != self.members.len() {
            self.ranges = (0..self.members.len()).map(|at| at..at + 1).collect();
        }
    }

    pub fn group_by_next_label(&mut self) {
        self.label = (self.label + 1) % (self.labels.len() + 1);
    }

    pub fn move_by(&mut self, step: isize) {
        let column = self.column().saturating_add_signed(step).min(self.ranges.len().saturating_sub(1));
        self.selected = self.members_of(column).first().map(|member| member.name.clone());
    }

    pub fn selected_clusters(&self) -> impl Iterator<Item = &Name> {
        self.members_of(self.column()).iter().map(|member| &member.name)
    }

    /// The columns that fit in `room` with the selected one among them, and the width of each.
    pub fn lay_out(&mut self, room: usize) -> (Range<usize>, usize) {
        let width = self.fit(room);
        // A staggered name runs on into the next column.
        let shown = (room / width).saturating_sub((self.zoom == Zoom::Staggered).into()).max(1);
        let column = self.column();
        self.first_visible = self
            .first_visible
            .min(self.ranges.len().saturating_sub(shown))
            .clamp((column + 1).saturating_sub(shown), column);
        (self.first_visible..self.ranges.len().min(self.first_visible + shown), width)
    }

    pub fn position(&self, cluster: &Name) -> Option<usize> {
        self.positions.binary_search_by_key(&cluster, |(name, _)| name).ok().map(|at| self.positions[at].1)
    }

    pub fn column(&self) -> usize {
        let position = self.selected.as_ref().and_then(|name| self.position(name)).unwrap_or(0);
        self.ranges.iter().position(|column| column.contains(&position)).unwrap_or(0)
    }

    fn members_of(&self, column: usize) -> &[Member] {
        self.ranges.get(column).and_then(|range| self.members.get(range.clone())).unwrap_or_default()
    }

    /// The worst cell of each column, with the cluster that has it and how many do.
    pub fn worst<'a>(&self, rollout: &RolloutRef, cx: &Context<'a>) -> Vec<Worst<'a>> {
        self.tally(rollout, cx).0
    }

    /// Also how many clusters of each column it is placed on.
    fn tally<'a>(&self, rollout: &RolloutRef, cx: &Context<'a>) -> (Vec<Worst<'a>>, Vec<usize>) {
        let mut worst = vec![None::<(&Placed, usize)>; self.ranges.len()];
        let mut totals = vec![0; self.ranges.len()];
        // Both are sorted by name, so one pass over each finds every pair. This runs for every row of every frame.
        let mut positions = self.positions.as_slice();
        for placed in cx.digest().targets(rollout).into_iter().flat_map(|targets| &targets.clusters) {
            if positions.first().is_none_or(|(name, _)| *name != placed.cluster) {
                positions = &positions[positions.partition_point(|(name, _)| *name < placed.cluster)..];
            }
            let Some(((_, position), rest)) = positions.split_first().filter(|((name, _), _)| *name == placed.cluster)
            else {
                continue;
            };
            positions = rest;
            let column = self.ranges.partition_point(|column| column.end <= *position);
            let Some((slot, total)) = worst.get_mut(column).zip(totals.get_mut(column)) else { continue };
            *total += 1;
            *slot = match *slot {
                Some((known, count)) if known.cell == placed.cell => Some((known, count + 1)),
                Some((known, count)) if known.cell < placed.cell => Some((known, count)),
                _ => Some((placed, 1)),
            };
        }
        (worst, totals)
    }

    fn group_name(&self, member: &Member) -> String {
        match (self.labels.get(self.label), &member.group) {
            (None, _) => String::new(),
            (Some(_), Some(value)) => value.to_string(),
            (Some(_), None) => "none".to_owned(),
        }
    }

    /// Chooses what the columns stand for, and returns their width.
    fn fit(&mut self, room: usize) -> usize {
        let count = self.members.len();
        let longest = self.members.iter().map(|member| member.name.len()).max().unwrap_or(0).max(MIN_NAMED) + 2;
        self.ranges = (0..count).map(|at| at..at + 1).collect();
        if count * longest <= room {
            self.zoom = Zoom::Names;
            return longest;
        }
        let staggered = longest.div_ceil(2);
        if count * staggered <= room * MAX_SCREENFULS || self.unfolded.is_some() {
            self.zoom = Zoom::Staggered;
            return (room / (count + 1)).max(staggered);
        }
        let width = 11;
        let mut start = 0;
        let lengths: Vec<_> = match self.labels.get(self.label) {
            Some(_) => self.members.chunk_by(|a, b| a.group == b.group).map(<[_]>::len).collect(),
            None => self.members.chunks(count.div_ceil((room / width).max(1))).map(<[_]>::len).collect(),
        };
        self.ranges = lengths
            .into_iter()
            .map(|length| {
                start += length;
                start - length..start
            })
            .collect();
        self.zoom = Zoom::Groups;
        (room / self.ranges.len().max(1)).clamp(width, 16)
    }

    pub fn head(&self, visible: Range<usize>, width: usize, now: Time) -> Vec<(&str, Line)> {
        let [mut groups, mut names, mut more_names, mut beats] = <[Line; HEAD_LINES]>::default();
        for (position, column) in visible.enumerate() {
            let members = self.members_of(column);
            let Some(first) = members.first() else { continue };
            let put = |line: &mut Line, text: Line| *line = std::mem::take(line).fit(position * width + 1).then(text);
            if position == 0 || self.members_of(column - 1).first().is_some_and(|before| before.group != first.group) {
                let spanned = (column..self.ranges.len())
                    .take_while(|at| self.members_of(*at).first().is_some_and(|other| other.group == first.group));
                put(&mut groups, Line::plain(self.group_name(first)).cut(spanned.count() * width - 1));
            }
            let tone = if column == self.column() { Tone::Strong } else { Tone::Plain };
            match self.zoom {
                Zoom::Staggered if position % 2 == 1 => put(&mut more_names, Line::of(tone, &first.name)),
                Zoom::Names | Zoom::Staggered => put(&mut names, Line::of(tone, &first.name)),
                Zoom::Groups => put(&mut names, Line::of(tone, format!("▸ {}", members.len()))),
            }
            let look = |member: &Member| look::cluster_health(member.status.health).0;
            let unwell = members.iter().filter(|member| look(member).0 != Tone::Good);
            put(
                &mut beats,
                match (self.zoom, unwell.clone().next()) {
                    (Zoom::Groups, Some(member)) => look::labelled(look(member), unwell.count().to_string()),
                    (Zoom::Names, _) => look::labelled(
                        look(first),
                        first.status.heartbeat.map(|at| time::age(at, now)).unwrap_or_default(),
                    ),
                    _ => look::labelled(look(first), ""),
                },
            );
        }
        let more_names = (self.zoom == Zoom::Staggered).then_some(("", more_names));
        let label = self.labels.get(self.label).map_or("", Name::as_str);
        [(label, groups), ("", names)].into_iter().chain(more_names).chain([("health", beats)]).collect()
    }

    pub fn cells(
        &self,
        rollout: &RolloutRef,
        visible: Range<usize>,
        width: usize,
        selected: Option<usize>,
        cx: &Context,
    ) -> Line {
        let (worst, totals) = self.tally(rollout, cx);
        let versions =
            (self.zoom != Zoom::Groups).then(|| cx.cache.listed.ask(rollout)).flatten().map(|named| &named.versions);
        let cell = |column: usize| {
            let text = match (worst[column], self.zoom) {
                (None, _) => Line::faint("·"),
                (Some((placed, count)), Zoom::Groups) => {
                    look::labelled(look::cell(placed.cell), format!("{count}/{}", totals[column]))
                }
                (Some((placed, _)), _) => {
                    let name =
                        versions.map(|versions| versions.briefly(&versions.name_on(&placed.cluster, &placed.revision)));
                    look::labelled(look::cell(placed.cell), name.unwrap_or_default())
                        .cut(width - 1 - usize::from(selected == Some(column)))
                }
            };
            let (open, close) = if selected == Some(column) { ("[", "]") } else { (" ", "") };
            Line::of(Tone::Strong, open).then(text).and(Tone::Strong, close).fit(width)
        };
        visible.map(cell).fold(Line::default(), Line::then)
    }
}
