//! The screens that are one document: most of a rollout's tabs, YAML, Events, one cluster, and the demo's page.

use ratatui::layout::Rect;

use super::{Response, Screen, rollout_head::Seen};
use crate::{
    api::{Key, Kind, Query},
    page::{Line, Page, Tone, yaml},
    rollout::{Action, Part, Report, WhatIf, WorkDetail, wording},
    state::Table,
    systems,
    ui::{
        context::Context,
        keys::Command,
        panes,
        place::{Place, Subject, Tab},
        widgets::{Canvas, MAIN, Panes},
    },
};

pub struct DocumentScreen {
    panes: Panes,
    place: Place,
    seen: Option<Seen>,
    changes: panes::releases::Changes,
    /// The changes of the tables, and the second, for which a page of YAML was made. Such a page can be large.
    read_at: Option<(Vec<u64>, i64)>,
}

fn yaml_page(kind: Kind, key: &Key, table: &Table) -> Page {
    let mut page = Page::titled(Line::plain(format!("{kind} {key}")));
    page.object = Some((kind, key.clone()));
    match table.find(kind, key) {
        Ok(record) => yaml::object(&mut page, record.body().unwrap_or_default()),
        Err(gap) => wording::gap::add(&mut page, &gap),
    }
    page
}

fn manifest_page(detail: WorkDetail, identity: &str) -> Page {
    let mut page = Page { head: vec![Line::plain(identity)], ..wording::gap::page(&detail.gaps) };
    match detail.manifests.into_iter().find(|manifest| manifest.identity.to_string() == identity) {
        Some(manifest) => {
            page.object = Some(manifest.holder);
            yaml::object(&mut page, manifest.body);
        }
        None if detail.gaps.is_empty() => page.text(Tone::Plain, "This manifest is no longer in the Work."),
        None => {}
    }
    page
}

fn forecast_page(report: &Report, tried: WhatIf, cx: &Context) -> Page {
    let rollout = &report.summary.rollout;
    let mut page = Page::titled(Line::plain("The coming waves"));
    let own = systems::of(rollout).settings(cx.observer().state(), rollout);
    let as_it_is = if own == WhatIf::default() { "As it is".to_owned() } else { format!("As it is ({own})") };
    let what_if = (tried != WhatIf::default()).then(|| (format!("With {tried}"), tried));
    page.head.extend(what_if.is_some().then(|| Line::of(Tone::Accent, "This is a what-if: nothing has been written.")));
    for (title, settings) in what_if.into_iter().chain([(as_it_is, WhatIf::default())]) {
        let mut waves = Page::default();
        let outlook = panes::rollout::waves(&mut waves, report, settings, 30, cx);
        page.heading(outlook.map_or(title.clone(), |outlook| format!("{title}: {outlook}")));
        page.rows.extend(waves.rows);
    }
    page
}

impl DocumentScreen {
    pub fn new(place: Place) -> Self {
        let searches =
            matches!(place, Place::Yaml(..) | Place::Manifest(..) | Place::Rollout(_, Tab::Yaml | Tab::Changes(_)));
        Self { panes: Panes::document(searches), place, seen: None, changes: Default::default(), read_at: None }
    }

    /// `None` if the page as it stands will do.
    fn page(&mut self, cx: &Context) -> Option<Page> {
        let mut if_changed = |tables: &[&Table]| {
            let read_at = Some((tables.iter().map(|table| table.changes).collect(), cx.now.timestamp()));
            (std::mem::replace(&mut self.read_at, read_at) != self.read_at || tables.is_empty()).then_some(())
        };
        let moment = cx.moment();
        let table = |query| cx.cache.table(cx.observer(), query);
        let mut yaml = |kind, key: &Key| {
            let table = table(Query::one(kind, key).full());
            if_changed(&[table]).map(|()| yaml_page(kind, key, table))
        };
        match &self.place {
            Place::Yaml(kind, key) => yaml(*kind, key),
            Place::Rollout(rollout, Tab::Yaml) => yaml(rollout.kind.kind(), &rollout.key),
            Place::Events(kind, key) => Some(panes::events::page(*kind, key, table(Query::events_about(key)), cx.now)),
            Place::Picks(rollout) => Some(panes::picks::page(rollout, cx)),
            Place::Cluster(name) => Some(panes::cluster::page(name, cx)),
            Place::Panel(index) => Some(cx.dashboard.panels.get(*index)?.page(cx.now)),
            Place::Manifest(rollout, target, identity) => {
                let tables = cx.tables(rollout, &Part::Work(target.clone()));
                if_changed(&tables)
                    .map(|()| manifest_page(systems::of(rollout).work(moment, rollout, target, &tables), identity))
            }
            Place::Rollout(rollout, Tab::Changes(from)) => self.changes.page(rollout, from.as_ref(), cx),
            Place::Rollout(rollout, Tab::Forecast(tried)) => Some(forecast_page(&cx.report(rollout), *tried, cx)),
            Place::Rollout(rollout, _) => Some(panes::advice::why(&cx.report(rollout).summary, cx)),
            _ => None,
        }
    }
}

impl Screen for DocumentScreen {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        self.seen = self.place.rollout().map(|rollout| Seen::of(rollout, cx));
        if let Some(page) = self.page(cx) {
            self.panes.documents[MAIN].show(page);
        }
        let searches = self.panes.documents[MAIN].searches;
        self.panes.heading().hint = if searches {
            Line::join([cx.hint(Command::Filter, "search"), cx.hint(Command::NextMatch, "")], "  ")
        } else {
            Line::default()
        };
    }

    fn subject(&self, _: &Context) -> Subject {
        let mut subject = self.place.rollout().map(Subject::rollout).unwrap_or_default();
        subject.object = self.panes.documents[MAIN].page.object.clone().or(subject.object);
        match (&self.place, &self.seen) {
            (Place::Cluster(name), _) => Subject { name: Some(name.clone()), ..subject },
            (Place::Manifest(_, id, _), Some(seen)) => Subject {
                target: Some(id.clone()),
                name: seen.report.target(id).map(|target| target.name.clone()),
                opens: None,
                ..subject
            },
            _ => subject,
        }
    }

    fn handle(&mut self, command: Command, cx: &Context) -> Option<Response> {
        if let (Place::Rollout(_, Tab::Forecast(tried)), Command::Approve) = (&self.place, command) {
            return Some(Response::Propose(Action::Set(*tried)));
        }
        let (Place::Cluster(name), Command::Next | Command::Previous) = (&self.place, command) else { return None };
        let names = cx.cluster_names();
        let at =
            names.iter().position(|other| other == name)? + if command == Command::Next { 1 } else { names.len() - 1 };
        Some(Response::Replace(Place::Cluster(names[at % names.len()].clone())))
    }

    fn hints(&self, cx: &Context) -> Vec<(Command, &'static str)> {
        let document = &self.panes.documents[MAIN];
        let own = match &self.place {
            Place::Rollout(rollout, Tab::Forecast(_)) => {
                let can_apply = cx.dashboard.operator.is_some()
                    && cx.summary(rollout).is_some_and(|summary| summary.pauses.is_empty());
                can_apply
                    .then_some((Command::Approve, "apply these limits"))
                    .into_iter()
                    .chain([(Command::WhatIf, "")])
                    .collect()
            }
            Place::Rollout(_, Tab::Why) => vec![(Command::CopyAdvice, ""), (Command::Next, "next rollout")],
            Place::Rollout(..) => vec![(Command::Next, "next rollout")],
            Place::Cluster(_) => vec![(Command::Next, "next cluster"), (Command::Yaml, "")],
            _ => Vec::new(),
        };
        let open = document.selected().map(|_| (Command::Open, ""));
        let search = (Command::Filter, if document.searches { "search" } else { "" });
        open.into_iter()
            .chain([(Command::Back, "")])
            .chain(own)
            .chain([search, (Command::Zoom, ""), (Command::Events, "")])
            .collect()
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) -> Rect {
        match (&self.place, &self.seen) {
            (Place::Rollout(_, tab), Some(seen)) => seen.draw_head(canvas, area, tab, cx),
            (Place::Manifest(rollout, id, _), Some(seen)) => {
                let name = seen.report.target(id).map_or(id, |target| &target.name);
                canvas.lines(area, &[Line::plain(format!("{rollout} › {name} › ")).and(Tone::Strong, "manifest")])
            }
            _ => area,
        }
    }
}
