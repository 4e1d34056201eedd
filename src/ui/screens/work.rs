//! What one cluster was sent: its manifests, with the selected one's conditions and drift. For a CloneSet, a pod.

use ratatui::layout::Rect;

use super::{Response, Screen, rollout_head::Seen};
use crate::{
    api::{Labels, Name, RolloutRef, Time, text, time},
    observe::pods::{PodSource, has_pods},
    page::{Line, Page, Row, Tone, yaml},
    rollout::{
        Cause, Check, Finding, Manifest, ManifestDrift, Part, Report, Target, WorkDetail,
        wording::{self, targets},
    },
    systems,
    ui::{
        context::Context,
        dashboard::Origin,
        filter::Filter,
        keys::Command,
        panes,
        place::{LogOf, Place, Subject},
        widgets::{
            Canvas, MAIN, Panes, Size, Sort, SortKey, Split,
            table::{self, Column, TableRow},
        },
    },
};

const CONDITIONS: usize = 1;
const BODY: usize = 2;
const ABOUT: usize = 3;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    /// A Work's name, where there are several.
    Heading(Name),
    /// A manifest by its Work and its identity.
    Manifest(Name, String),
}

pub struct Work {
    panes: Panes,
    seen: Seen,
    /// The target's id, or its cluster's name.
    target: Name,
    /// The manifest to put the cursor on, once it has been read.
    wanted: Option<String>,
    detail: WorkDetail,
    checks: Vec<Check>,
    /// The changes of the tables, and the second, for which `detail` was worked out. Its manifests can be large.
    read_at: Option<(Vec<u64>, i64)>,
    rows: Vec<Item>,
    /// The manifest that the other panes show.
    previewed: Option<String>,
}

pub fn find<'a>(report: &'a Report, id_or_name: &Name) -> Option<&'a Target> {
    report.target(id_or_name).or_else(|| report.targets().find(|target| target.name == *id_or_name))
}

impl Work {
    pub fn new(rollout: RolloutRef, target: Name, wanted: Option<String>) -> Self {
        let mut panes = Panes::list_and(&["Conditions", "Manifest", "Work"]);
        panes.documents[BODY].searches = true;
        Self {
            panes,
            seen: Seen::nothing(&rollout),
            target,
            wanted,
            detail: WorkDetail::default(),
            checks: Vec::new(),
            read_at: None,
            rows: Vec::new(),
            previewed: None,
        }
    }

    fn target(&self) -> Option<&Target> {
        find(&self.seen.report, &self.target)
    }

    fn manifest_of<'a>(detail: &'a WorkDetail, item: &Item) -> Option<&'a Manifest> {
        let Item::Manifest(holder, identity) = item else { return None };
        detail.manifests.iter().find(|manifest| {
            manifest.holder.1.name == *holder
                && identity.ends_with(&*manifest.identity.name)
                && manifest.identity.to_string() == *identity
        })
    }

    fn selected(&self) -> Option<&Manifest> {
        Self::manifest_of(&self.detail, self.rows.get(self.panes.cursor.at)?)
    }

    fn whole_manifest(&self) -> Option<Place> {
        Some(Place::Manifest(self.seen.rollout().clone(), self.target.clone(), self.selected()?.identity.to_string()))
    }

    /// The pods of the selected manifest, if it has any and they can be reached.
    fn pods(&self, cx: &Context) -> Option<PodSource> {
        let target = self.target().filter(|_| matches!(cx.dashboard.origin, Origin::Live | Origin::Demo))?;
        if !self.seen.rollout().kind.targets_clusters() {
            return Some(PodSource::pod(target));
        }
        let workload = Some(self.selected()?.identity.clone()).filter(has_pods)?;
        Some(PodSource { cluster: Some(target.name.clone()), owners: vec![workload] })
    }

    /// In the order of names, which stays put while the rollout moves.
    fn neighbours(&self) -> Vec<&Target> {
        let mut all: Vec<_> = self.seen.report.targets().collect();
        all.sort_by_key(|target| &target.name);
        all
    }

    fn drift_page(&self, manifest: &Manifest, drift: &ManifestDrift, cx: &Context) -> Page {
        let ago = |label, at: Option<Time>| {
            at.map(|at| format!(", {label} {} ago", time::age(at, cx.now))).unwrap_or_default()
        };
        let word = if drift.finding == Finding::Drift { "Drift" } else { "Diff" };
        let title = format!(
            "{word}: {}{}{}",
            text::count(drift.fields.len(), "field"),
            ago("first seen", drift.first_seen),
            ago("checked", drift.checked)
        );
        let mut page = Page::titled(Line::of(Tone::Warning, title));
        let Some(target) = self.target() else { return page };
        panes::drift::side_by_side(&mut page, &manifest.body, drift, &target.name);
        page.rows.push(Row::Blank);
        if drift.finding == Finding::Drift
            && !target.updated
            && let Some(release) = self.seen.report.release.as_ref()
        {
            page.text(
                Tone::Warning,
                format!("! The update to {} will overwrite this.", self.seen.versions.name(&release.revision)),
            );
        }
        let others = self
            .seen
            .report
            .targets()
            .filter(|other| other.id != target.id && other.drift().is_some())
            .map(|other| &other.name);
        page.text(
            Tone::Plain,
            match text::some_of(others, 5) {
                none if none.is_empty() => "No other cluster of this rollout reports a difference.".to_owned(),
                others => format!("Differences are also reported on {others}."),
            },
        );
        page
    }
}

impl Screen for Work {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        self.seen = Seen::of(self.seen.rollout(), cx);
        self.target = self.target().map_or(&self.target, |target| &target.id).clone();
        let rollout = self.seen.rollout();
        let system = systems::of(self.seen.rollout());
        let tables = cx.tables(rollout, &Part::Work(self.target.clone()));
        let read_at = Some((tables.iter().map(|table| table.changes).collect(), cx.now.timestamp()));
        if tables.is_empty() || std::mem::replace(&mut self.read_at, read_at) != self.read_at {
            self.detail = system.work(cx.moment(), rollout, &self.target, &tables);
            self.detail.manifests.sort_by_key(Manifest::rank);
        }
        self.checks = system.target(cx.moment(), rollout, &self.target).unwrap_or_default().checks;

        let filter = Filter::parse(&self.panes.filter);
        let text = |manifest: &Manifest| {
            format!("{} {}", manifest.identity, if manifest.drift.is_some() { "drift" } else { "" })
        };
        let mut shown: Vec<_> = self
            .detail
            .manifests
            .iter()
            .filter(|manifest| filter.matches(&text(manifest), &Labels::default()))
            .collect();
        self.panes.sorting.apply(&mut shown, |manifest, by| match by {
            Sort::Name => SortKey::text(&manifest.identity),
            Sort::Phase | Sort::Progress => SortKey::count(manifest.rank().into()),
            Sort::Age => SortKey::since(manifest.checks.iter().filter_map(|check| check.since).max()),
        });
        let mut holders = Vec::new();
        shown
            .iter()
            .map(|manifest| &manifest.holder.1.name)
            .for_each(|holder| holders.extend(Some(holder).filter(|holder| !holders.contains(holder))));
        let rows = holders.iter().flat_map(|holder| {
            let manifests = shown
                .iter()
                .filter(|manifest| manifest.holder.1.name == **holder)
                .map(|manifest| Item::Manifest((*holder).clone(), manifest.identity.to_string()));
            (holders.len() > 1).then(|| Item::Heading((*holder).clone())).into_iter().chain(manifests)
        });
        self.panes.cursor.replace(&mut self.rows, rows.collect(), cx.steady, |item| matches!(item, Item::Manifest(..)));
        if let Some(wanted) = self.wanted.take_if(|_| !self.rows.is_empty()) {
            let at =
                self.rows.iter().position(|item| matches!(item, Item::Manifest(_, identity) if *identity == wanted));
            self.panes.cursor.select(at.unwrap_or(0));
            self.panes.cursor.held = at.is_some();
        }
        let within = if let [only] = holders[..] { format!(", in {only}") } else { String::new() };
        self.panes.heading().title =
            Line::of(Tone::Strong, format!("{} ({})", self.detail.noun, self.detail.manifests.len()))
                .and(Tone::Plain, within);
        self.panes.documents[ABOUT].show(self.detail.about.clone());
        self.panes.documents[ABOUT].tab = self.panes.documents[ABOUT].heading.title.text();
    }

    fn preview(&mut self, cx: &Context) {
        let mut conditions = wording::gap::page(&self.detail.gaps);
        let mut body = Page::titled(Line::plain("Manifest"));
        conditions.head = vec![Line::plain("Conditions")];
        let selected = self.selected();
        if let Some(manifest) = selected {
            conditions.head = vec![Line::plain(format!("Conditions of {}", manifest.identity))];
            conditions.rows.splice(..0, manifest.conditions.rows.iter().cloned());
            match &manifest.drift {
                Some(drift) => body = self.drift_page(manifest, drift, cx),
                None if manifest.body.is_null() => body.text(Tone::Plain, "It is in the Work, which cannot be read."),
                None => yaml::object(&mut body, manifest.body.clone()),
            }
        }
        let (drifted, is_well) =
            selected.map_or((false, false), |manifest| (manifest.drift.is_some(), manifest.rank() >= 2));
        let identity = selected.map(|manifest| manifest.identity.to_string());
        if std::mem::replace(&mut self.previewed, identity) != self.previewed {
            self.panes.documents[CONDITIONS..=BODY].iter_mut().for_each(|document| document.rewind());
            if self.panes.focus == MAIN && self.panes.open_tab != ABOUT {
                self.panes.open_tab = if is_well { BODY } else { CONDITIONS };
            }
        }
        let document = &mut self.panes.documents[BODY];
        document.tab = if drifted { "Drift" } else { "Manifest" }.to_owned();
        document.heading.hint = if drifted { cx.hint(Command::NextMatch, "next field") } else { Line::default() };
        document.show(body);
        self.panes.documents[CONDITIONS].show(conditions);
    }

    fn subject(&self, cx: &Context) -> Subject {
        let rollout = self.seen.rollout();
        let subject = self.target().map_or_else(
            || Subject::rollout(rollout),
            |target| Subject { object: Some(target.object.clone()), ..Subject::target(rollout, target) },
        );
        let selected = self.selected();
        Subject {
            opens: self.pods(cx).map(|source| Place::Pods(rollout.clone(), source)).or(self.whole_manifest()),
            manifest: if rollout.kind.targets_clusters() {
                selected.map(|manifest| manifest.identity.clone())
            } else {
                None
            },
            object: selected.map(|manifest| manifest.holder.clone()).or(subject.object.clone()),
            ..subject
        }
    }

    fn manifest(&self) -> Option<serde_json::Value> {
        self.selected().map(|manifest| manifest.body.clone()).filter(|body| !body.is_null())
    }

    fn handle(&mut self, command: Command, cx: &Context) -> Option<Response> {
        let step = match command {
            Command::Next => 1,
            Command::Previous => -1,
            Command::Raw => return self.whole_manifest().map(Response::Open),
            Command::Logs => {
                return Some(Response::Open(Place::Log(self.seen.rollout().clone(), LogOf::Worst(self.pods(cx)?))));
            }
            Command::NextMatch if self.panes.focus == MAIN => {
                return self.panes.documents[BODY].next_match().then_some(Response::Done);
            }
            _ => return None,
        };
        let all = self.neighbours();
        let at = all.iter().position(|target| target.id == self.target).unwrap_or(0).cast_signed();
        let next = all.get((at + step).rem_euclid(all.len().max(1).cast_signed()).cast_unsigned())?;
        let manifest = self.selected().map(|manifest| manifest.identity.to_string()).or(self.wanted.clone());
        Some(Response::Replace(Place::Work(self.seen.rollout().clone(), next.id.clone(), manifest)))
    }

    fn hints(&self, cx: &Context) -> Vec<(Command, &'static str)> {
        let opens = match self.pods(cx) {
            Some(_) => vec![
                (Command::Open, "pods"),
                (Command::Logs, ""),
                (Command::NextPane, ""),
                (Command::Raw, "whole manifest"),
            ],
            None => vec![(Command::NextPane, ""), (Command::Open, "whole manifest")],
        };
        let next = if self.seen.rollout().kind.targets_clusters() { "next cluster" } else { "next pod" };
        [
            vec![(Command::Back, ""), (Command::Next, next)],
            opens,
            vec![(Command::Yaml, ""), (Command::Events, ""), (Command::Changes, "")],
        ]
        .concat()
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) -> Rect {
        let rollout = self.seen.rollout();
        let all = self.neighbours();
        let Some((position, target)) = all.iter().enumerate().find(|(_, target)| target.id == self.target) else {
            return canvas.lines(
                area,
                &[
                    Line::of(Tone::Strong, format!("{rollout} › {}", self.target)),
                    Line::of(Tone::Warning, "? The rollout no longer has this target."),
                ],
            );
        };
        let heartbeat = rollout.kind.targets_clusters().then(|| cx.cluster_status(&target.name).heartbeat).flatten();
        let title = [
            Line::plain(format!("{rollout} › ")).and(Tone::Strong, &target.name),
            Line::plain(
                Some(self.seen.versions.name_of(target))
                    .filter(|name| !name.is_empty())
                    .map(|name| format!("{} {name}", if target.is_serving() { "runs" } else { "was given" }))
                    .unwrap_or_default(),
            ),
            targets::state(target),
            Line::plain(heartbeat.map(|at| format!("heartbeat {}", time::age(at, cx.now))).unwrap_or_default()),
            Line::faint(format!("{} of {}", position + 1, all.len())),
        ];
        canvas.lines(area, &[Line::join(title, "   "), targets::chain(&self.checks)])
    }

    fn split(&mut self, _: Size, area: Rect) -> Split {
        let longest = self.detail.manifests.iter().map(|manifest| manifest.identity.short().len()).max().unwrap_or(0);
        let left_percent = ((longest + 34) * 100 / usize::from(area.width.max(1)) + 1).clamp(35, 55) as u16;
        let right_width = area.width - area.width * left_percent / 100;
        let conditions =
            (self.panes.documents[CONDITIONS].height_at(right_width.saturating_sub(2)) + 2).min(area.height / 2);
        let list = (self.rows.len() as u16).saturating_add(3).clamp(5, (area.height / 2).max(5));
        Split::left_of(
            left_percent,
            Split::over(list, Split::Pane(MAIN), Split::Pane(ABOUT)),
            Split::over(conditions, Split::Pane(CONDITIONS), Split::Pane(BODY)),
        )
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let [first, second] = self.detail.columns;
        let longest =
            self.detail.manifests.iter().map(|manifest| manifest.identity.to_string().len()).max().unwrap_or(0);
        let roomy = longest + 34 <= area.width.into();
        let columns = [
            Column::words(&format!("  {}", self.detail.noun.trim_end_matches('s').to_uppercase()), 20),
            Column::words(first, first.len()),
            Column::words(second, second.len()).only_if(!second.is_empty()),
        ];
        let empty =
            self.detail.gaps.first().map_or("There is nothing to show.".to_owned(), |gap| Cause::from_gap(gap).title);
        table::draw(canvas, area, &mut self.panes.cursor, &columns, &empty, |at| {
            match (&self.rows[at], Self::manifest_of(&self.detail, &self.rows[at])) {
                (_, Some(manifest)) => {
                    let name = if roomy { manifest.identity.to_string() } else { manifest.identity.short() };
                    let name = Line::of(Tone::Warning, if manifest.drift.is_some() { "≠ " } else { "  " })
                        .and(Tone::Plain, name);
                    TableRow::Cells(
                        [name]
                            .into_iter()
                            .chain(manifest.checks.iter().map(|check| targets::check(check, cx.now)))
                            .collect(),
                    )
                }
                (Item::Heading(holder) | Item::Manifest(holder, _), None) => {
                    TableRow::Across(Line::of(Tone::Strong, format!("▾ {holder}")))
                }
            }
        });
    }
}
