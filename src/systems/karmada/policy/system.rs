//! A Karmada policy in the shared vocabulary.

use serde_json::{Map, Value};

use super::{members::Members, pages, report};
use crate::{
    api::{
        Name, Query, RolloutRef,
        karmada::{self, TEMPLATE_KINDS},
    },
    page::Page,
    rollout::{
        Clusters, Control, Forecast, Moment, OwnLoop, Part, PlanReport, Rehearsals, Releases, Report, RolloutCount,
        StagedRuns, Summary, System, TargetDetail, Versions, Wave, WhatIf, WorkDetail, wording,
    },
    state::{State, Table, karmada_policy::PolicyFamily},
    systems::karmada::Karmada,
};

/// How many watches one policy of many may add.
const MAX_AT_A_GLANCE: usize = 32;

pub struct KarmadaPolicy;

fn evidence(members: &Members, rollout_count: RolloutCount) -> Vec<Query> {
    let mut queries = if rollout_count == RolloutCount::Many { Vec::new() } else { super::unnoticed::needs(members) };
    for member in &members.all {
        queries.extend(Karmada.own_evidence(members.moment, &member.report.summary, rollout_count));
        let Some(analysis) = &member.analysis else { continue };
        let template = analysis.family.template_query();
        if member.copies().any(|copy| copy.held) && !TEMPLATE_KINDS.contains(&template.kind) {
            queries.push(template);
        }
    }
    queries.sort();
    queries.dedup();
    if rollout_count != RolloutCount::One {
        queries.sort_by_key(|query| !query.is_hub_wide());
        queries.truncate(MAX_AT_A_GLANCE);
    }
    queries
}

/// The policy's own object holds its pause, so `holder` and `can_be_held` are as for any rollout.
impl System for KarmadaPolicy {
    fn assess(&self, moment: Moment, rollout: &RolloutRef) -> Report {
        Members::with(moment, rollout, report::report).unwrap_or_else(|gap| Report::unknown(rollout, &[gap]))
    }

    fn own_evidence(&self, moment: Moment, summary: &Summary, rollout_count: RolloutCount) -> Vec<Query> {
        Members::with(moment, &summary.rollout, |members| evidence(members, rollout_count)).unwrap_or_default()
    }

    fn plan(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> PlanReport {
        let fields = |bindings| Map::from_iter([("bindings".to_owned(), bindings)]);
        let Ok(family) = PolicyFamily::of(moment.state, &rollout.key) else {
            return PlanReport { writes: Vec::new(), fields: fields(Value::Null) };
        };
        let mut writes = Vec::new();
        let mut bindings = Vec::new();
        for binding in family.bindings().cloned().map(karmada::rollout) {
            let mut plan = Karmada.plan(moment, &binding, what_if);
            plan.fields.insert("ref".to_owned(), binding.to_string().into());
            writes.extend(plan.writes);
            bindings.push(Value::Object(plan.fields));
        }
        PlanReport { writes, fields: fields(bindings.into()) }
    }

    fn forecast(&self, moment: Moment, rollout: &RolloutRef, _: WhatIf) -> Option<Forecast> {
        let wave = |name: &Name| Wave { starts: None, targets: vec![name.clone()] };
        let waves: Vec<_> =
            Members::with(moment, rollout, |members| members.step_order().into_iter().map(wave).collect()).ok()?;
        let basis = "paused: each step releases one cluster".to_owned();
        (!waves.is_empty()).then_some(Forecast { waves, eta: None, basis })
    }

    fn needs(&self, moment: Moment, rollout: &RolloutRef, part: &Part) -> Vec<Query> {
        let needs = |members: &Members| match part {
            Part::Work(cluster) => pages::work_needs(members, cluster),
            Part::Versions => pages::version_needs(members),
            Part::Changes(_) => pages::change_needs(members),
            Part::History => Vec::new(),
        };
        Members::with(moment, rollout, needs).unwrap_or_default()
    }

    fn versions(&self, moment: Moment, rollout: &RolloutRef, opened: &[&Table]) -> Versions {
        Members::with(moment, rollout, |members| pages::versions(members, opened)).unwrap_or_default()
    }

    fn work(&self, moment: Moment, rollout: &RolloutRef, cluster: &Name, opened: &[&Table]) -> WorkDetail {
        Members::with(moment, rollout, |members| pages::work(members, cluster, opened))
            .unwrap_or_else(|gap| WorkDetail { gaps: vec![gap], ..WorkDetail::default() })
    }

    fn changes(&self, moment: Moment, rollout: &RolloutRef, from: Option<&Name>, opened: &[&Table]) -> Page {
        Members::with(moment, rollout, |members| pages::changes(members, from, opened))
            .unwrap_or_else(|gap| wording::gap::page(&[gap]))
    }

    fn history(&self, moment: Moment, rollout: &RolloutRef, _: &[&Table]) -> Page {
        Members::with(moment, rollout, pages::bindings).unwrap_or_else(|gap| wording::gap::page(&[gap]))
    }

    fn target(&self, moment: Moment, rollout: &RolloutRef, cluster: &Name) -> Option<TargetDetail> {
        Members::with(moment, rollout, |members| pages::target(members, cluster)).ok()?
    }

    fn settings(&self, _: &State, _: &RolloutRef) -> WhatIf {
        WhatIf::default()
    }

    fn control(&self) -> &'static dyn Control {
        Karmada.control()
    }

    fn releases(&self) -> &'static dyn Releases {
        Karmada.releases()
    }

    fn rehearsals(&self) -> &'static dyn Rehearsals {
        Karmada.rehearsals()
    }

    fn clusters(&self) -> Option<&'static dyn Clusters> {
        Karmada.clusters()
    }

    fn staged_runs(&self, _: &State, _: &RolloutRef) -> Option<&'static dyn StagedRuns> {
        None
    }

    fn own_loop(&self) -> Option<&'static dyn OwnLoop> {
        None
    }
}
