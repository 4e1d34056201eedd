//! A binding's release: its template, and the overrides that select it.

use super::analysis::Analysis;
use crate::{
    api::{Kind, Name, karmada::*},
    rollout::{Ingredient, Shipment, Source},
    state::karmada::Family,
};

pub fn of(analysis: &Analysis) -> Shipment {
    let revision = analysis.latest.generation.map(|generation| generation.to_string().into()).unwrap_or_default();
    let mut ingredients = vec![template(analysis, Source::Revision)];
    ingredients.extend(overrides(analysis));
    Shipment::new(revision, ingredients)
}

pub fn template(analysis: &Analysis, source: Source) -> Ingredient {
    let family = &analysis.family;
    let resource = &analysis.binding.spec.resource;
    let workload = family.template_record().and_then(|record| record.as_model::<WorkloadTemplate>());
    // A Work can be heard of before its template, and only the template tells what the edit was.
    let generation = workload.and(family.template_generation()).or(analysis.latest.generation);
    let version = match generation {
        Some(generation) => Some(Name::from(generation.to_string())),
        // A kind with no generation is told by its resourceVersion. Only a Work shows that the kind has none.
        None if resource.workload().is_none() && analysis.copies.iter().any(|copy| copy.work.is_some()) => {
            Some(resource.resource_version.clone())
        }
        None => None,
    };
    let edited = family.template().and_then(|template| template.last_change());
    let scaling = workload.map(|workload| {
        let mut scaling = workload.scaling;
        scaling.is_automatic |= has_autoscaler(family);
        scaling
    });
    Ingredient { source, version, edited, scaling }
}

/// Karmada labels the target of an autoscaler that it propagates, where its `hpaScaleTargetMarker` controller runs.
fn has_autoscaler(family: &Family) -> bool {
    let namesake = binding_of("HorizontalPodAutoscaler", &family.binding.spec.resource.key());
    family.template().is_some_and(|template| template.labels.has(label::RETAIN_REPLICAS, "true"))
        || family.state.record(Kind::KarmadaBinding, &namesake).is_some()
}

pub fn overrides(analysis: &Analysis) -> Vec<Ingredient> {
    let ingredient = |policy: &&OverridePolicy| {
        let source = Source::Override(policy.kind(), policy.meta.key());
        Ingredient::new(source, Some(policy.meta.generation.to_string().into()), policy.meta.last_change())
    };
    analysis.latest.overrides.iter().map(ingredient).collect()
}
