//! CloneSets in the shared vocabulary.

use serde_json::{Value, json};

use super::explain::history;
use super::explain::{owners, partial};
use super::{
    act,
    decide::{Bodies, How, Inputs, writes},
    explain::{analysis::Analysis, forecast, forecast::with_settings, pages, pod, summary, targets},
};
use crate::rollout::Phase;
use crate::{
    api::Record,
    rollout::history::{KeptRevision, Undoing},
};
use crate::{
    api::{Name, Problem, Query, RolloutRef, Write},
    page::Page,
    rollout::{
        Action, Forecast, Moment, Next, Part, PlanReport, Proposal, Report, Request, Summary, System, TargetDetail,
        Versions, WhatIf, WorkDetail, problem, wording,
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
        if let Some(template) = owners::karmada_template(family.set).filter(|_| family.active.is_empty()) {
            return Report::of_causes(rollout, Phase::Unknown, vec![template]);
        }
        if !family.gaps.is_empty() {
            return partial::report(family.set, rollout, &family.gaps);
        }
        let analysis = Analysis::of(&family, moment);
        Report {
            stages: Vec::new(),
            release: Some(targets::release(&analysis)),
            summary: summary::of(&analysis, rollout),
            facts: targets::facts(&analysis),
            budget: targets::budget(&analysis),
            groups: targets::groups(&analysis),
        }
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

    fn changes_what_runs(&self, write: &Write) -> Option<bool> {
        super::decide::effect::changes_what_runs(write)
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

    fn history(&self, moment: Moment, rollout: &RolloutRef, _: &[&Table]) -> Page {
        analysed(moment, rollout, |analysis| pages::history(analysis, rollout))
            .unwrap_or_else(|gaps| wording::gap::page(&gaps))
    }

    fn target(&self, moment: Moment, rollout: &RolloutRef, name: &Name) -> Option<TargetDetail> {
        analysed(moment, rollout, |analysis| Some(pod::target(analysis, pod::find(analysis.family, name)?))).ok()?
    }

    fn annotate(&self, state: &State, rollout: &RolloutRef, patch: Value, reason: &str) -> Option<Write> {
        Some(Family::of(state, &rollout.key).ok()?.set.patch(patch, reason))
    }

    fn can_be_held(&self, state: &State, rollout: &RolloutRef) -> bool {
        Family::of(state, &rollout.key).is_ok_and(|family| !family.set.is_karmada_template())
    }

    fn history_needs(&self, _: &State, rollout: &RolloutRef) -> Option<Query> {
        Some(history::revisions(rollout))
    }

    fn kept_revisions(&self, moment: Moment, rollout: &RolloutRef, records: &[Record]) -> Vec<KeptRevision> {
        Family::of(moment.state, &rollout.key).map(|family| history::kept(&family, records)).unwrap_or_default()
    }

    fn undo_needs(&self, _: &State, rollout: &RolloutRef, _: &Undoing) -> Vec<Query> {
        vec![history::whole_set(rollout), history::revisions(rollout)]
    }

    fn undo(&self, state: &State, rollout: &RolloutRef, undoing: &Undoing, _: &Request) -> Result<Proposal, Problem> {
        let family = Family::of(state, &rollout.key).map_err(|gap| problem(&gap))?;
        match owners::kruise_rollout(family.set) {
            Some(owner) => Err(Problem::new(format!("{rollout} cannot be undone here: {}", owner.title), owner.next)),
            None => history::undo(&family, undoing),
        }
    }

    /// Between a recreated pod's deletion and its replacement, no pod is in flight.
    fn is_between_targets(&self, summary: &Summary) -> bool {
        summary.unobserved.is_some() || matches!(summary.next, Next::Moves(_))
    }

    fn propose(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem> {
        let family = Family::of(state, &rollout.key).map_err(|gap| problem(&gap))?;
        // Only a step needs the pods. Someone who may not read them can still stop the update.
        match family.gaps.first().filter(|_| matches!(request.action, Action::Step(_))) {
            Some(gap) => Err(problem(gap)),
            None => act::propose(&Inputs::of(&family, request.now), request),
        }
    }
}
