//! Karmada in the shared vocabulary.

use serde_json::{Map, Value, json};

use super::{
    clusters::Registered,
    control::Suspensions,
    decide::{
        delivery,
        deschedule::{Decision, Ineligible},
        health,
    },
    explain::{analysis::Analysis, override_edits, pages, report, unbound, works},
    releases::Templates,
};
use crate::{
    api::{Name, Query, RolloutRef, karmada::TEMPLATE_KINDS},
    page::Page,
    rollout::{
        Clusters, Control, Forecast, Moment, OwnLoop, Part, Phase, PlanReport, Rehearsals, Releases, Report,
        RolloutCount, StagedRuns, Summary, System, TargetDetail, Versions, Wave, WhatIf, WorkDetail, wording,
    },
    state::{State, Table, karmada::Family},
};

pub struct Karmada;

impl System for Karmada {
    fn assess(&self, moment: Moment, rollout: &RolloutRef) -> Report {
        match Analysis::of(moment, rollout) {
            Ok(analysis) => report::report(&analysis),
            Err(gap) => unbound::report(moment, rollout, gap),
        }
    }

    fn own_evidence(&self, moment: Moment, summary: &Summary, rollout_count: RolloutCount) -> Vec<Query> {
        let rollout = &summary.rollout;
        let Ok(family) = Family::of(moment.state, &rollout.key) else { return Vec::new() };
        let mut queries = health::needs(&family.binding.spec.resource.identity());
        if summary.phase == Phase::Complete && rollout_count == RolloutCount::Many {
            return queries;
        }
        let Ok(analysis) = Analysis::of(moment, rollout) else { return queries };
        queries.extend(analysis.is_late().then(|| Query::events_about(&rollout.key)));
        let template = family.template_query();
        // Unless it is paused, Karmada ships an edit at once.
        let may_hide_edit = rollout_count != RolloutCount::Many || summary.phase == Phase::Paused;
        if may_hide_edit && !TEMPLATE_KINDS.contains(&template.kind) {
            queries.extend([template, delivery::whole_works(analysis.binding)]);
        }
        queries
    }

    fn plan(&self, moment: Moment, rollout: &RolloutRef, _: WhatIf) -> PlanReport {
        let fields = |deschedule| Map::from_iter([("deschedule".to_owned(), deschedule)]);
        let Ok(family) = Family::of(moment.state, &rollout.key) else {
            return PlanReport { writes: Vec::new(), fields: fields(Value::Null) };
        };
        let decision = Decision::of(&family, moment.now);
        let deschedule = json!({
            "eligible": decision.ineligible.is_none(),
            "whyNot": decision.ineligible.map(Ineligible::words),
            "suspended": decision.suspended,
            "clusters": decision.rows,
        });
        PlanReport { writes: decision.write(family.binding).into_iter().collect(), fields: fields(deschedule) }
    }

    fn forecast(&self, moment: Moment, rollout: &RolloutRef, _: WhatIf) -> Option<Forecast> {
        let order = Analysis::of(moment, rollout).ok()?.step_order;
        let waves: Vec<_> = order.into_iter().map(|name| Wave { starts: None, targets: vec![name.clone()] }).collect();
        (!waves.is_empty()).then(|| Forecast {
            waves,
            eta: None,
            basis: "paused: each step releases one cluster".to_owned(),
        })
    }

    fn needs(&self, moment: Moment, rollout: &RolloutRef, part: &Part) -> Vec<Query> {
        match part {
            Part::Work(cluster) => vec![works::needs(moment.state, rollout, cluster)],
            Part::Versions => {
                Analysis::of(moment, rollout).map(|analysis| pages::version_needs(&analysis)).unwrap_or_default()
            }
            Part::Changes(_) => {
                Analysis::of(moment, rollout).map(|analysis| override_edits::needs(&[&analysis])).unwrap_or_default()
            }
            Part::History => Vec::new(),
        }
    }

    fn versions(&self, moment: Moment, rollout: &RolloutRef, opened: &[&Table]) -> Versions {
        Analysis::of(moment, rollout).map(|analysis| pages::versions(&analysis, opened)).unwrap_or_default()
    }

    fn work(&self, moment: Moment, rollout: &RolloutRef, cluster: &Name, opened: &[&Table]) -> WorkDetail {
        match Analysis::of(moment, rollout) {
            Ok(analysis) => works::detail(&analysis, cluster, Table::first(opened)),
            Err(gap) => WorkDetail { gaps: vec![gap], ..WorkDetail::default() },
        }
    }

    fn changes(&self, moment: Moment, rollout: &RolloutRef, from: Option<&Name>, opened: &[&Table]) -> Page {
        Analysis::of(moment, rollout)
            .map_or_else(|gap| wording::gap::page(&[gap]), |analysis| pages::changes(&analysis, from, opened))
    }

    fn history(&self, moment: Moment, rollout: &RolloutRef, _: &[&Table]) -> Page {
        Analysis::of(moment, rollout)
            .map_or_else(|gap| wording::gap::page(&[gap]), |analysis| pages::history(&analysis))
    }

    fn target(&self, moment: Moment, rollout: &RolloutRef, cluster: &Name) -> Option<TargetDetail> {
        works::target(&Analysis::of(moment, rollout).ok()?, cluster)
    }

    fn settings(&self, _: &State, _: &RolloutRef) -> WhatIf {
        WhatIf::default()
    }

    fn control(&self) -> &'static dyn Control {
        &Suspensions
    }

    fn releases(&self) -> &'static dyn Releases {
        &Templates
    }

    fn rehearsals(&self) -> &'static dyn Rehearsals {
        &super::rehearse::Policies
    }

    fn clusters(&self) -> Option<&'static dyn Clusters> {
        Some(&Registered)
    }

    fn staged_runs(&self, _: &State, _: &RolloutRef) -> Option<&'static dyn StagedRuns> {
        None
    }

    /// Our descheduler moves replicas, and no rollout.
    fn own_loop(&self) -> Option<&'static dyn OwnLoop> {
        None
    }
}
