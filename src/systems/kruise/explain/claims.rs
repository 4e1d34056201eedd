//! Claims that are not of the size that their template asks for. Kruise creates a claim once, and never edits it.

use serde_json::Value;

use super::analysis::Analysis;
use crate::{
    api::{Kind, Query, Record, WrittenQuantity, command, kruise::CloneSet, next_step, text},
    rollout::{Cause, Code, Severity},
    state::kruise::instances,
};

pub fn needs(set: &CloneSet) -> Option<Query> {
    (!set.claim_templates.is_empty()).then(|| instances(Kind::VolumeClaim).within(&set.meta.namespace).full())
}

fn amount(size: &Value) -> Option<i128> {
    WrittenQuantity::read(size)?.billionths()
}

fn shown(size: &Value) -> String {
    size.as_str().map_or_else(|| size.to_string(), str::to_owned)
}

pub fn too_small(analysis: &Analysis) -> Option<Cause> {
    let claims = analysis.family.state.answer(&needs(analysis.set)?);
    analysis.set.claim_templates.iter().find_map(|template| {
        let wanted = amount(&template.size)?;
        let smaller = analysis.family.active.iter().filter_map(|pod| {
            let key = pod.meta.key().sibling(format!("{}-{}", template.name, pod.meta.name));
            let size = claims.get(&key).and_then(Record::body)?["spec"]["resources"]["requests"]["storage"].take();
            (amount(&size)? < wanted).then_some((pod.meta.name.clone(), key.name, size))
        });
        let smaller: Vec<_> = smaller.collect();
        let (_, claim, size) = smaller.first()?;
        let pods: Vec<_> = smaller.iter().map(|(pod, ..)| pod.clone()).collect();
        let title = format!(
            "the template asks for {} of {}, and Kruise will not resize the {} claim of {}",
            shown(&template.size),
            template.name,
            shown(size),
            text::one_or_count(&pods, "pod")
        );
        let next = next_step![
            "raise spec.resources.requests.storage in each claim yourself, as with ",
            analysis.kubectl(command!("edit persistentvolumeclaim"), claim)
        ];
        let cause = Cause::new(Code::ClaimsNotResized, Severity::Warning, title, next);
        Some(cause.saying("Only a pod that gets a new claim has the new size.").on(pods))
    })
}
