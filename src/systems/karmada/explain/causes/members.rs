//! What a copy's own status and its member say, beyond Karmada's word.

use std::collections::BTreeMap;

use super::{Analysis, parts::about_template};
use crate::{
    api::{Name, command, health::Standing, next_step, text, text::one_or_count},
    rollout::{
        Cause, Code, Severity,
        member_causes::{self, Unchecked},
    },
    systems::karmada::{
        decide::copies::{ClusterCopy, Stage},
        explain::analysis::non_empty,
    },
};

/// Copies that fail or are on their way, in the deepest words that there are.
pub fn diagnosed(analysis: &Analysis) -> Vec<Cause> {
    let mut alike = BTreeMap::<_, Vec<&ClusterCopy>>::new();
    for copy in analysis.copies.iter().filter(|copy| copy.outage.is_none() || copy.stage == Stage::Failed) {
        let Some(diagnosis) = copy.deep_diagnosis() else { continue };
        let is_stuck = copy.stage == Stage::Failed || analysis.has_stalled(copy);
        alike.entry((!is_stuck, diagnosis.subject)).or_default().push(copy);
    }
    let template = analysis.binding.spec.resource.identity();
    let cause = |((is_moving, _), copies): ((bool, _), Vec<&ClusterCopy>)| {
        let diagnosis = copies.first()?.diagnosis.as_ref()?;
        let severity = if is_moving { Severity::Note } else { Severity::Blocking };
        let clusters = copies.iter().map(|copy| copy.name.clone()).collect();
        let code = diagnosis.code(Code::WorkloadUnhealthy);
        let since = copies.iter().map(|copy| analysis.failing_since(copy)).min().flatten();
        Some(diagnosis.cause(code, severity, analysis.rollout, &template, clusters).since(since))
    };
    alike.into_iter().filter_map(cause).collect()
}

pub fn held_by_spec(analysis: &Analysis) -> Vec<Cause> {
    let mut alike = BTreeMap::<_, Vec<Name>>::new();
    for copy in analysis.copies.iter().filter(|copy| copy.stage == Stage::HeldBySpec) {
        if let Some(Standing::Held(words)) = &copy.standing {
            alike.entry(words).or_default().push(copy.name.clone());
        }
    }
    let cause = |(words, clusters): (&String, _)| {
        member_causes::held(&analysis.binding.spec.resource.identity(), words, clusters)
    };
    alike.into_iter().map(cause).collect()
}

pub fn unchecked(analysis: &Analysis) -> Vec<Cause> {
    let manifest = &analysis.binding.spec.resource.identity();
    let copies = analysis.copies.iter().filter(|copy| copy.stage == Stage::Unchecked);
    let all = copies.filter_map(|copy| {
        let Some(Standing::Unknown(why)) = &copy.standing else { return None };
        // The hub has its whole status, so the member would say no more.
        let was_read = copy.report.is_some_and(|report| report.whole.is_some()) || copy.from_member.live().is_some();
        Some(Unchecked { cluster: copy.name, manifest, why, was_read })
    });
    let being_checked = non_empty(analysis.names(|copy| copy.stage == Stage::BeingChecked)).map(|clusters| {
        let title = format!("{} is being checked on {}", manifest.short(), one_or_count(&clusters, "cluster"));
        Cause::new(Code::Loading, Severity::Note, title, "wait a moment").on(clusters)
    });
    member_causes::unchecked(all).into_iter().chain(being_checked).collect()
}

pub fn unread(analysis: &Analysis) -> Vec<Cause> {
    member_causes::unread(analysis.copies.iter().map(|copy| (copy.name, copy.from_member)))
}

pub fn missing(analysis: &Analysis) -> Vec<Cause> {
    let cause = |clusters: Vec<Name>| {
        let what = analysis.binding.spec.resource.identity().short();
        let title = format!("{what} has been deleted on {}", one_or_count(&clusters, "cluster"));
        let next = next_step![
            "Karmada puts it back, as the hub has it now, once that cluster is released: ",
            command!("rollscope step {} --cluster {}", analysis.advised, clusters[0])
        ];
        about_template(analysis, Cause::new(Code::MissingOnMember, Severity::Blocking, title, next).on(clusters))
    };
    non_empty(analysis.names(|copy| copy.stage == Stage::Missing)).map(cause).into_iter().collect()
}

pub fn drift(analysis: &Analysis) -> Vec<Cause> {
    let Some(first) = analysis.copies.iter().find(|copy| !copy.edits().is_empty()) else { return Vec::new() };
    let clusters = analysis.names(|copy| !copy.edits().is_empty());
    let what = analysis.binding.spec.resource.identity().short();
    let title = format!("{what} has drifted on {}", one_or_count(&clusters, "cluster"));
    let shown = |value: &str| if value.is_empty() { "absent".to_owned() } else { text::shorten(value, 60) };
    let fields = first.edits().iter().map(|edit| {
        format!(
            "{} (hub {}, member {}{})",
            edit.path,
            shown(&edit.hub),
            shown(&edit.member),
            member_causes::edited_by(edit)
        )
    });
    let next = next_step![
        "Karmada overwrites it when that cluster is released; ",
        command!("rollscope drift {}", analysis.rollout),
        " lists the fields; add --cluster NAME with --revert or --keep to resolve it"
    ];
    let since = first.edits().iter().filter_map(|edit| edit.editor.as_ref()?.at).min();
    let cause = Cause::new(Code::Drift, Severity::Warning, title, next).saying(text::some_of(fields, 3));
    vec![about_template(analysis, cause.on(clusters).since(since))]
}
