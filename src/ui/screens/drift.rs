//! Drift across the fleet: a row for each field that differs somewhere.

use std::{
    collections::BTreeMap,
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
            Canvas, MAIN, Panes, Size, Split, list_height,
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

pub struct Drift {
    panes: Panes,
    rows: Vec<Field>,
    /// Each with the stamp of the rollout's report when it was worked out.
    reports: BTreeMap<RolloutRef, (u64, Option<DriftReport>)>,
    behind: bool,
}

impl Drift {
    pub fn new() -> Self {
        Self {
            panes: Panes::list_and(&["Values", "What this cannot show"]),
            rows: Vec::new(),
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
        Self::group(&self.reports, self.rows.get(self.panes.cursor.at)?)
    }

    /// Those that have waited longest go first.
    fn catch_up(&mut self, cx: &Context) {
        let (digest, started) = (cx.digest(), Instant::now());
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
            filter.matches_or(&text, &Labels::default(), &|word| {
                group.clusters.iter().any(|cluster| cluster.name.contains(word))
            })
        };
        let groups = reports().filter_map(|(_, report)| report).flat_map(|report| &report.groups).filter(matches);
        let rows = groups.map(|group| (group.rollout.clone(), group.manifest.clone(), group.path.clone())).collect();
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
        self.panes.cursor.replace(&mut self.rows, rows, false, |_| true);
        let tally = match cx.digest().summaries.len() - self.reports.len() {
            0 if !spots.any_checked => "nothing was checked".to_owned(),
            0 => format!("{} reported", text::count(self.rows.len(), "field")),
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
        self.panes.documents[VALUES].show(page);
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
        let resolving = revert.into_iter().chain([Command::Keep]).filter(|_| !self.rows.is_empty());
        let others = [Command::Back].into_iter().chain(resolving).chain([Command::NextPane, Command::Filter]);
        [(Command::Open, "Work")].into_iter().chain(others.map(|command| (command, ""))).collect()
    }

    fn split(&mut self, size: Size, area: Rect) -> Split {
        let lower = Split::over(area.height / 2, Split::Pane(VALUES), Split::Pane(BLIND_SPOTS));
        match size {
            Size::Wide => Split::left_of(55, Split::Pane(MAIN), lower),
            _ => Split::over(
                list_height(self.rows.len() + 3, area),
                Split::Pane(MAIN),
                Split::beside(&[(3, VALUES), (2, BLIND_SPOTS)]),
            ),
        }
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, _: &Context) {
        let widest = |length: fn(&Field) -> usize| {
            self.rows.iter().map(length).max().unwrap_or(0).min(usize::from(area.width) * 3 / 10).max(8) + 1
        };
        let columns = [
            Column::fixed("ROLLOUT", widest(|field| field.0.key.name.len() + field.0.key.namespace.len() + 4)),
            Column::fixed("MANIFEST", widest(|field| field.1.len())),
            Column::fixed("FIELD", widest(|field| field.2.len())),
            Column::rest("DIFFERS ON"),
        ];
        table::draw(
            canvas,
            area,
            &mut self.panes.cursor,
            &columns,
            "No drift is reported. The pane below says what that cannot show.",
            |at| {
                let field @ (rollout, manifest, path) = &self.rows[at];
                let clusters = Self::group(&self.reports, field)
                    .map(|group| text::some_of(group.clusters.iter().map(|cluster| &cluster.name), 3));
                TableRow::Cells(vec![
                    Line::plain(rollout.to_string()),
                    Line::plain(manifest),
                    Line::plain(path),
                    Line::of(Tone::Warning, format!("≠ {}", clusters.unwrap_or_default())),
                ])
            },
        );
    }
}
