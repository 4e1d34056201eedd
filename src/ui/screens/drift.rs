//! Drift across the fleet: a row for each field that differs somewhere.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use ratatui::layout::Rect;

use super::Screen;
use crate::{
    api::{Labels, Name, RolloutRef, text},
    page::{Line, Page, Tone},
    rollout::{
        DriftGroup, DriftReport,
        wording::drift::{self, Drifts},
    },
    systems,
    ui::{
        context::Context,
        filter::Filter,
        keys::Command,
        place::{Place, Subject},
        widgets::{
            Canvas, MAIN, Panes, Size, Sort, SortKey, Split, list_height,
            table::{self, Column, TableRow},
        },
    },
};

const VALUES: usize = 1;
const BLIND_SPOTS: usize = 2;
/// On a large hub the rollouts are gone through over several frames, so that no key has to wait.
const ALLOWANCE: Duration = Duration::from_millis(3);

/// A rollout, a manifest and a path.
type Field = (RolloutRef, String, Name);

/// More rollouts than this with a drift in the same field of the same kind are one row.
const MAX_ALIKE: usize = 5;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Field(Field),
    /// By its kind and its path.
    Fold((Name, Name)),
}

/// `3 → 5`, from the hub's value to the member's, for each pair that occurs.
fn values<'a>(groups: impl Iterator<Item = &'a DriftGroup>) -> Line {
    let pairs: BTreeSet<_> =
        groups.flat_map(|group| &group.clusters).map(|cluster| (&cluster.hub, &cluster.member)).collect();
    let shown = |value: &str| if value.is_empty() { "(absent)".to_owned() } else { text::shorten(value, 40) };
    Line::plain(text::some_of(pairs.into_iter().map(|(hub, member)| format!("{} → {}", shown(hub), shown(member))), 2))
}

pub struct Drift {
    panes: Panes,
    rows: Vec<Item>,
    /// The fields of each fold, and its row.
    folds: BTreeMap<(Name, Name), (Vec<Field>, Vec<Line>)>,
    unfolded: Vec<(Name, Name)>,
    /// Each with the stamp of the rollout's report when it was worked out.
    reports: BTreeMap<RolloutRef, (u64, Option<DriftReport>)>,
    behind: bool,
}

impl Drift {
    pub fn new() -> Self {
        Self {
            panes: Panes::list_and(&["Values", "What this cannot show"]),
            rows: Vec::new(),
            folds: BTreeMap::new(),
            unfolded: Vec::new(),
            reports: BTreeMap::new(),
            behind: false,
        }
    }

    fn group(
        reports: &'_ BTreeMap<RolloutRef, (u64, Option<DriftReport>)>,
        (rollout, manifest, path): &Field,
    ) -> Option<DriftGroup> {
        reports
            .get(rollout)?
            .1
            .as_ref()?
            .groups
            .iter()
            .find(|group| group.manifest == *manifest && group.path == *path)
            .cloned()
    }

    fn selected(&self) -> Option<DriftGroup> {
        match self.rows.get(self.panes.cursor.at)? {
            Item::Field(field) => Self::group(&self.reports, field),
            Item::Fold(_) => None,
        }
    }

    /// Those that have waited longest go first.
    fn catch_up(&mut self, cx: &Context) {
        let digest = cx.digest();
        let started = Instant::now();
        self.reports.retain(|rollout, _| digest.summaries.contains_key(rollout));
        let stamp = |rollout| digest.targets(rollout).map_or(0, |targets| targets.stamp);
        let known =
            digest.summaries.keys().map(|rollout| (self.reports.get(rollout).map(|(stamp, _)| *stamp), rollout));
        let mut outdated: Vec<_> = known.filter(|(known, rollout)| *known != Some(stamp(rollout))).collect();
        outdated.sort();
        self.behind = false;
        for (done, (_, rollout)) in outdated.into_iter().enumerate() {
            if done > 0 && started.elapsed() > ALLOWANCE {
                self.behind = true;
                break;
            }
            let report = systems::of(rollout).clusters().and_then(|clusters| clusters.drift(cx.moment(), rollout));
            self.reports.insert(rollout.clone(), (stamp(rollout), report));
        }
    }
}

impl Screen for Drift {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn is_behind(&self) -> bool {
        self.behind
    }

    fn update(&mut self, cx: &Context) {
        self.catch_up(cx);
        let filter = Filter::parse(&self.panes.filter);
        let reports = || self.reports.iter().map(|(rollout, (_, report))| (rollout, report.as_ref()));
        let matches = |group: &&DriftGroup| {
            let text = format!("{} {} {} drift", group.rollout, group.manifest, group.path);
            filter.matches_or(&text, &Labels::default(), &|pattern| {
                group.clusters.iter().any(|cluster| pattern.is_match(&cluster.name))
            })
        };
        let mut groups: Vec<_> =
            reports().filter_map(|(_, report)| report).flat_map(|report| &report.groups).filter(matches).collect();
        let count = groups.len();
        self.panes.sorting.apply(&mut groups, |group, by| match by {
            Sort::Name => SortKey::text(&group.rollout),
            Sort::Phase => SortKey::text(&group.path),
            Sort::Age => SortKey::since(group.clusters.iter().filter_map(|cluster| cluster.first_seen).min()),
            Sort::Progress => SortKey::count(group.clusters.len()),
        });
        let field = |group: &DriftGroup| (group.rollout.clone(), group.manifest.clone(), group.path.clone());
        let likeness = |group: &DriftGroup| (group.identity.kind.clone(), group.path.clone());
        let mut alike = BTreeMap::<_, Vec<&DriftGroup>>::new();
        groups.iter().for_each(|group| alike.entry(likeness(group)).or_default().push(group));
        alike.retain(|_, groups| groups.len() > MAX_ALIKE);
        let exceptions = groups.iter().filter(|group| !alike.contains_key(&likeness(group)));
        let mut rows = Vec::from_iter(exceptions.map(|group| Item::Field(field(group))));
        let mut folds = BTreeMap::new();
        for (key, groups) in alike {
            let is_open = self.unfolded.contains(&key);
            let fields = Vec::from_iter(groups.iter().map(|group| field(group)));
            let clusters: BTreeSet<_> =
                groups.iter().flat_map(|group| &group.clusters).map(|cluster| &cluster.name).collect();
            let cells = vec![
                Line::plain(format!("{} {}", if is_open { "▾" } else { "▸" }, text::count(groups.len(), "object"))),
                Line::plain(&key.0),
                Line::plain(&key.1),
                values(groups.iter().copied()),
                Line::of(Tone::Warning, format!("≠ {}", text::some_of(clusters, 3))),
            ];
            rows.push(Item::Fold(key.clone()));
            rows.extend(fields.iter().filter(|_| is_open).cloned().map(Item::Field));
            folds.insert(key, (fields, cells));
        }
        let spots = Drifts::of(reports().map(|(rollout, report)| {
            (
                rollout,
                report.map(|report| DriftReport {
                    groups: Vec::new(),
                    blind_spots: report.blind_spots.clone(),
                    ..*report
                }),
            )
        }));
        self.folds = folds;
        self.panes.cursor.replace(&mut self.rows, rows, false, |_| true);
        let tally = match cx.digest().summaries.len() - self.reports.len() {
            0 if !spots.any_checked => "nothing was checked".to_owned(),
            0 => format!("{} reported", text::count(count, "field")),
            left => format!("{} still to check", text::count(left, "rollout")),
        };
        self.panes.heading().title = Line::of(Tone::Strong, "Drift").and(Tone::Plain, format!(" · {tally}"));
        self.panes.heading().hint = cx.hint(Command::Filter, "");
        let mut page = Page::default();
        spots.warnings().into_iter().for_each(|warning| page.text(Tone::Plain, format!("· {warning}")));
        page.text(Tone::Plain, "· An object that was deleted on a member is created again, and is not reported.");
        self.panes.documents[BLIND_SPOTS].show(page);
        if self.rows.is_empty() {
            self.panes.open_tab = BLIND_SPOTS;
        }
    }

    fn preview(&mut self, cx: &Context) {
        let mut page = Page::titled(Line::plain("Values"));
        if let Some(group) = self.selected() {
            page = Page::titled(Line::of(Tone::Strong, &group.path));
            drift::values(&mut page, &group, cx.now);
        }
        if let Some(Item::Fold(key)) = self.rows.get(self.panes.cursor.at) {
            page = Page::titled(Line::of(Tone::Strong, &key.1));
            page.columns(&["ROLLOUT", "OBJECT", "HUB → MEMBER"]);
            let groups = self.folds[key].0.iter().take(200).filter_map(|field| Self::group(&self.reports, field));
            groups.for_each(|group| {
                page.cells(vec![
                    Line::plain(group.rollout.to_string()),
                    Line::plain(&group.manifest),
                    values([&group].into_iter()),
                ])
            });
        }
        self.panes.documents[VALUES].show(page);
    }

    fn handle(&mut self, command: Command, _: &Context) -> Option<super::screen::Response> {
        let (Command::Open, MAIN, Some(Item::Fold(key))) =
            (command, self.panes.focus, self.rows.get(self.panes.cursor.at))
        else {
            return None;
        };
        if self.unfolded.extract_if(.., |open| open == key).count() == 0 {
            self.unfolded.push(key.clone());
        }
        Some(super::screen::Response::Done)
    }

    fn subject(&self, _: &Context) -> Subject {
        let Some(DriftGroup { rollout, manifest, clusters, path, .. }) = self.selected() else {
            return Subject::default();
        };
        let drift = Some((manifest.clone(), path));
        let opens =
            clusters.first().map(|cluster| Place::Work(rollout.clone(), cluster.target.clone(), Some(manifest)));
        Subject {
            opens,
            drift,
            name: clusters.first().map(|cluster| cluster.name.clone()),
            ..Subject::rollout(&rollout)
        }
    }

    fn hints(&self, cx: &Context) -> Vec<(Command, &'static str)> {
        let revert = cx.dashboard.operator.as_ref().map(|_| Command::Revert);
        let resolving = revert.into_iter().chain([Command::Keep]).filter(|_| self.selected().is_some());
        let others = [Command::Back].into_iter().chain(resolving).chain([Command::NextPane, Command::Filter]);
        [(Command::Open, if self.selected().is_some() { "Work" } else { "unfold" })]
            .into_iter()
            .chain(others.map(|command| (command, "")))
            .collect()
    }

    fn split(&mut self, _: Size, area: Rect) -> Split {
        Split::over(
            list_height(self.rows.len() + 3, area),
            Split::Pane(MAIN),
            Split::beside(&[(3, VALUES), (2, BLIND_SPOTS)]),
        )
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, _: &Context) {
        let columns = [
            Column::names("ROLLOUT", 14),
            Column::words("MANIFEST", 16).optional(1),
            Column::words("FIELD", 20),
            Column::words("HUB → MEMBER", 14),
            Column::words("DIFFERS ON", 14),
        ];
        table::draw(
            canvas,
            area,
            &mut self.panes.cursor,
            &columns,
            "No drift is reported. The pane below says what that cannot show.",
            |at| {
                let field @ (rollout, manifest, path) = match &self.rows[at] {
                    Item::Field(field) => field,
                    Item::Fold(key) => return TableRow::Cells(self.folds[key].1.clone()),
                };
                let group = Self::group(&self.reports, field);
                let clusters =
                    group.as_ref().map(|group| text::some_of(group.clusters.iter().map(|cluster| &cluster.name), 3));
                TableRow::Cells(vec![
                    Line::plain(rollout.to_string()),
                    Line::plain(manifest),
                    Line::plain(path),
                    values(group.iter()),
                    Line::of(Tone::Warning, format!("≠ {}", clusters.unwrap_or_default())),
                ])
            },
        );
    }
}
