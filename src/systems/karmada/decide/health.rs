//! How a cluster's copy is doing, as far as the hub can tell. Karmada's `Healthy` counts only where it has an interpreter.

use serde_json::{Value, json};

use crate::{
    api::{
        Identity, Kind, Query, Record,
        health::{CustomKind, Nature, Standing, workload::Wanted},
        karmada::{ClusterReport, Health, Interpreter, Work},
    },
    state::{State, karmada::Family},
};

/// What is the same for every cluster of one binding.
pub struct Judge<'a> {
    state: &'a State,
    pub template: Identity,
    pub nature: Nature,
    has_health: bool,
    /// The user has given Karmada a health interpreter for the kind.
    is_customized: bool,
}

fn interpreters() -> Query {
    Query::all(Kind::KarmadaInterpreter).full()
}

pub fn needs(template: &Identity) -> Vec<Query> {
    if Nature::of(template) == Nature::Custom { vec![CustomKind::query(template), interpreters()] } else { Vec::new() }
}

impl<'a> Judge<'a> {
    pub fn of(family: &Family<'a>) -> Self {
        let state = family.state;
        let template = family.binding.spec.resource.identity();
        let mut customizations = state.answer(&interpreters()).records().filter_map(Record::as_model::<Interpreter>);
        Self {
            state,
            nature: Nature::of(&template),
            has_health: state.has_health(&template),
            is_customized: customizations.any(|interpreter| interpreter.judges(&template)),
            template,
        }
    }

    /// Whether the user has a rule for the kind, which goes before Karmada's.
    pub fn is_by_own_rule(&self) -> bool {
        self.state.rules.has_health(&self.template).is_some()
    }

    fn vouches(&self, report: &ClusterReport) -> bool {
        report.health == Health::Healthy && (self.is_customized || Interpreter::is_bundled_for(&self.template))
    }

    /// `None` for a workload whose status has not come back.
    pub fn standing(&self, report: &ClusterReport, work: Option<&Work>, wanted: Wanted) -> Option<Standing> {
        let by_rule = self.state.rules.judge(&self.template, || self.object(report, work));
        let standing = match (by_rule, self.nature) {
            (Some(standing), _) if self.state.rules.has_health(&self.template) == Some(false) => return Some(standing),
            // Karmada sends only some counters of these, and a rule may be about anything.
            (Some(_), Nature::Workload(_)) if report.whole.is_none() => {
                Standing::Unknown("Karmada does not send its whole status".to_owned())
            }
            (Some(standing), _) => standing,
            (None, Nature::Workload(workload)) => {
                // `Healthy` does prove that as many are updated and available as the member's own spec asks for.
                let is_vouched_for = self.vouches(report) && wanted.partition == 0;
                let wanted = Wanted { replicas: if is_vouched_for { None } else { wanted.replicas }, ..wanted };
                let mut status = report.status.clone()?;
                status.available = status.available.or(status.ready.filter(|_| is_vouched_for));
                status.standing(workload, wanted)
            }
            (None, _) => self.of_other_kind(report, wanted),
        };
        let is_done_too_soon = standing == Standing::Done && !self.vouches(report) && predates_edit(report, work);
        Some(if is_done_too_soon {
            Standing::Unknown("its status is from before its last edit".to_owned())
        } else {
            standing
        })
    }

    fn of_other_kind(&self, report: &ClusterReport, wanted: Wanted) -> Standing {
        let own = report.whole.as_ref().map_or(Standing::Unreported, |whole| whole.standing.clone());
        match (own, self.nature) {
            (Standing::Done | Standing::Unreported | Standing::Unknown(_), _) if report.health == Health::Unhealthy => {
                let has_address = matches!(&*self.template.kind, "Service" | "Ingress");
                Standing::Underway(
                    if has_address { "it has no address" } else { "Karmada calls it unhealthy" }.to_owned(),
                )
            }
            (_, Nature::BuiltIn) if self.vouches(report) => Standing::Done,
            _ if self.is_customized && self.vouches(report) => Standing::Done,
            // Karmada sends a Service's status only for a load balancer.
            (Standing::Unreported, _) if !self.has_health || self.template.kind == "Service" => Standing::Done,
            (own, _) if own.is_open() && (self.vouches(report) || !self.has_health) => Standing::Done,
            (own, Nature::Custom) => wanted.holding(own),
            (own, _) => own,
        }
    }

    /// As much of the member's object as the hub has.
    fn object(&self, report: &ClusterReport, work: Option<&Work>) -> Value {
        let parse = |json: Option<&str>| json.and_then(|json| serde_json::from_str::<Value>(json).ok());
        let status = parse(report.whole.as_ref().map(|whole| &*whole.json)).unwrap_or_default();
        let spec = parse(work.and_then(|work| work.spec.carried.custom_spec.as_ref()).map(|spec| spec.get()));
        let of_condition = || status["conditions"].as_array()?.iter().find_map(|one| one.get("observedGeneration"));
        let generation = status.get("generation").or(status.get("observedGeneration")).or_else(of_condition);
        let Identity { kind, namespace, name, .. } = &self.template;
        json!({"kind": kind, "metadata": {"namespace": namespace, "name": name, "generation": generation}, "spec": spec, "status": status})
    }
}

/// Whether the controller has not written a status since the Work was edited, although it does for each new spec.
fn predates_edit(report: &ClusterReport, work: Option<&Work>) -> bool {
    let is_silent = |work: &Work| {
        let written = work.meta.managers;
        work.meta.generation > 1 && written.reported.is_some() && written.reported < written.edited
    };
    report.whole.as_ref().is_some_and(|whole| whole.follows_generation) && work.is_some_and(is_silent)
}
