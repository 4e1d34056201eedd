//! CloneSets in the shared vocabulary.

use serde_json::{Value, json};

use super::{
    act,
    control::UpdateStrategy,
    decide::{Bodies, How, Inputs, writes},
    explain::{
        analysis::Analysis, claims, disruption, forecast, forecast::with_settings, owners, pages, partial, pod,
        summary, targets,
    },
    releases::ControllerRevisions,
};
use crate::{
    api::{Name, Query, RolloutRef, Write},
    page::Page,
    rollout::{
        Clusters, Control, Forecast, Moment, OwnLoop, Part, Phase, PlanReport, Rehearsals, Releases, Report,
        RolloutCount, StagedRuns, Summary, System, TargetDetail, Versions, WhatIf, WorkDetail, wording,
    },
    state::{Gap, State, Table, kruise::Family},
};

pub struct Kruise;

/// A set about which nothing is missing.
fn whole_family<'a>(state: &'a State, rollout: &RolloutRef) -> Result<Family<'a>, Vec<Gap>> {
    let family = Family::of(state, &rollout.key).map_err(|gap| vec![gap])?;
    if family.gaps.is_empty() { Ok(family) } else { Err(family.gaps) }
}

fn analysed<T>(moment: Moment, rollout: &RolloutRef, answer: impl FnOnce(&Analysis) -> T) -> Result<T, Vec<Gap>> {
    Ok(answer(&Analysis::of(&whole_family(moment.state, rollout)?, moment)))
}

impl System for Kruise {
    fn assess(&self, moment: Moment, rollout: &RolloutRef) -> Report {
        let family = match Family::of(moment.state, &rollout.key) {
            Ok(family) => family,
            Err(gap) => return Report::unknown(rollout, &[gap]),
        };
        if family.active.is_empty()
            && let Some(template) = owners::karmada_template(family.set)
        {
            return Report::of_causes(rollout, Phase::Unknown, vec![template]);
        }
        if !family.gaps.is_empty() {
            return partial::report(family.set, rollout, &family.gaps);
        }
        let analysis = Analysis::of(&family, moment);
        Report {
            stages: Vec::new(),
            visits: Vec::new(),
            release: Some(targets::release(&analysis)),
            summary: summary::of(&analysis, rollout),
            facts: targets::facts(&analysis),
            budget: targets::budget(&analysis),
            groups: targets::groups(&analysis),
        }
    }

    fn own_evidence(&self, moment: Moment, summary: &Summary, rollout_count: RolloutCount) -> Vec<Query> {
        let Ok(family) = Family::of(moment.state, &summary.rollout.key) else { return Vec::new() };
        let budgets = if summary.phase == Phase::Stuck { disruption::needs(&family) } else { Vec::new() };
        claims::needs(family.set).filter(|_| rollout_count != RolloutCount::Many).into_iter().chain(budgets).collect()
    }

    fn plan(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> PlanReport {
        let keyed = |update: Value| [("update".to_owned(), update)].into_iter().collect();
        let Ok(family) = whole_family(moment.state, rollout) else {
            return PlanReport { writes: Vec::new(), fields: keyed(Value::Null) };
        };
        let inputs = with_settings(Inputs::of(&family, moment.now), what_if);
        let decision = inputs.decide();
        let picked = decision.picks.iter().filter_map(|pick| match &pick.how {
            How::InPlace => Some(json!({"pod": pick.pod.meta.name, "how": "in-place"})),
            How::Recreate(why) => Some(json!({"pod": pick.pod.meta.name, "how": "recreate", "reason": why})),
            How::Refused(_) => None,
        });
        let figures = decision.figures;
        let update = json!({
            "partition": figures.partition, "maxUnavailable": figures.max_unavailable, "maxSurge": figures.max_surge,
            "waiting": decision.waiting.iter().map(|pod| &pod.meta.name).collect::<Vec<_>>(), "picked": picked.collect::<Vec<_>>(),
            "toUpdate": figures.to_update(), "budget": figures.budget(), "unavailable": figures.down, "paused": inputs.settings.paused,
            "currentRevision": inputs.revisions.current, "updateRevision": inputs.revisions.update, "error": decision.error,
        });
        PlanReport { writes: writes(&family, &inputs, &decision, Bodies::Outlined, 0).writes, fields: keyed(update) }
    }

    fn forecast(&self, moment: Moment, rollout: &RolloutRef, what_if: WhatIf) -> Option<Forecast> {
        Some(forecast::of(&Analysis::of(&whole_family(moment.state, rollout).ok()?, moment), what_if))
    }

    fn settings(&self, state: &State, rollout: &RolloutRef) -> WhatIf {
        let Ok(family) = Family::of(state, &rollout.key) else { return WhatIf::default() };
        let settings = family.set.settings;
        WhatIf {
            max_unavailable: Some(settings.max_unavailable),
            max_surge: Some(settings.max_surge),
            wait_seconds: Some(settings.min_ready_seconds),
            partition: Some(act::own_partition(family.set)),
        }
    }

    fn needs(&self, moment: Moment, rollout: &RolloutRef, part: &Part) -> Vec<Query> {
        Family::of(moment.state, &rollout.key).map(|family| pages::needs(&family, part)).unwrap_or_default()
    }

    fn versions(&self, moment: Moment, rollout: &RolloutRef, _: &[&Table]) -> Versions {
        Family::of(moment.state, &rollout.key).map(|family| pages::versions(&family)).unwrap_or_default()
    }

    fn work(&self, moment: Moment, rollout: &RolloutRef, name: &Name, _: &[&Table]) -> WorkDetail {
        analysed(moment, rollout, |analysis| pod::detail(analysis, name))
            .unwrap_or_else(|gaps| WorkDetail { gaps, ..WorkDetail::default() })
    }

    fn changes(&self, moment: Moment, rollout: &RolloutRef, from: Option<&Name>, opened: &[&Table]) -> Page {
        analysed(moment, rollout, |analysis| pages::changes(analysis, from, opened))
            .unwrap_or_else(|gaps| wording::gap::page(&gaps))
    }

    fn target(&self, moment: Moment, rollout: &RolloutRef, name: &Name) -> Option<TargetDetail> {
        analysed(moment, rollout, |analysis| Some(pod::target(analysis, pod::find(analysis.family, name)?))).ok()?
    }

    fn control(&self) -> &'static dyn Control {
        &UpdateStrategy
    }

    fn releases(&self) -> &'static dyn Releases {
        &ControllerRevisions
    }

    fn rehearsals(&self) -> &'static dyn Rehearsals {
        &super::rehearse::Pods
    }

    fn clusters(&self) -> Option<&'static dyn Clusters> {
        None
    }

    fn staged_runs(&self, _: &State, _: &RolloutRef) -> Option<&'static dyn StagedRuns> {
        None
    }

    fn own_loop(&self) -> Option<&'static dyn OwnLoop> {
        Some(&Kruise)
    }
}

impl OwnLoop for Kruise {
    fn name(&self) -> &'static str {
        "cloneset"
    }

    fn changes_what_runs(&self, write: &Write) -> Option<bool> {
        super::decide::effect::changes_what_runs(write)
    }
}
