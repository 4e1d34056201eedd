//! What can be shown of an edit to an override. Karmada keeps its earlier rules only in a Work that lacks the edit.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::analysis::Analysis;
use crate::{
    api::{Fingerprint, Key, Name, Query, karmada::*, text, time},
    page::{Page, Tone, yaml},
    rollout::wording,
    state::{NOTHING_YET, Table},
};

/// By key, so that one that selects several templates is there once.
fn selecting<'a>(analyses: &[&Analysis<'a>]) -> BTreeMap<Key, &'a OverridePolicy> {
    let policies = analyses.iter().flat_map(|analysis| &analysis.latest.overrides);
    policies.map(|policy| (policy.meta.key(), *policy)).collect()
}

pub fn needs(analyses: &[&Analysis]) -> Vec<Query> {
    selecting(analyses).iter().map(|(key, policy)| Query::one(policy.kind(), key).full()).collect()
}

/// A cluster whose Work has other rules of an override than it should.
struct Lack<'a> {
    cluster: &'a Name,
    applied: Vec<Value>,
    wanted: Vec<Value>,
}

/// `spec` is that of the whole `policy`.
fn lack<'a>(analysis: &Analysis<'a>, policy: &OverridePolicy, spec: &Value, only: Option<&Name>) -> Option<Lack<'a>> {
    if !analysis.latest.overrides.iter().any(|own| std::ptr::eq(*own, policy)) {
        return None;
    }
    let rules = spec["overrideRules"].as_array().filter(|rules| !rules.is_empty());
    let rules = rules.map_or(std::slice::from_ref(spec), Vec::as_slice);
    let behind = analysis.copies.iter().filter(|copy| !copy.is_updated() && only.is_none_or(|only| only == copy.name));
    let mut each = behind.filter_map(|copy| {
        let for_cluster = analysis.latest.rules_for(policy, copy.name)?;
        let is_for_cluster = |rule: &OverrideRule| for_cluster.iter().any(|own| std::ptr::eq(*own, rule));
        let wanted = policy.rules().iter().zip(rules).filter(|(rule, _)| is_for_cluster(rule));
        Some(Lack {
            cluster: copy.name,
            applied: copy.work?.applied_overriders(&policy.meta.key()),
            wanted: wanted.map(|(_, rule)| rule["overriders"].clone()).collect(),
        })
    });
    // A Work's record outlives the last rule for its cluster, so with no rule left it proves nothing.
    each.find(|lack| {
        !lack.wanted.is_empty() && Fingerprint::of(&json!(lack.applied)) != Fingerprint::of(&json!(lack.wanted))
    })
}

/// `opened` are the answers to [`needs`], and `only` narrows it to one cluster.
pub fn show(page: &mut Page, analyses: &[&Analysis], only: Option<&Name>, opened: &[&Table]) {
    for (at, (key, policy)) in selecting(analyses).into_iter().enumerate() {
        let now = analyses[0].moment.now;
        let age = policy.meta.last_change().map(|at| format!(", edited {} ago", time::age(at, now)));
        page.heading(format!("{}{}", policy.title(), age.unwrap_or_default()));
        let spec = match opened.get(at).copied().unwrap_or(&NOTHING_YET).find(policy.kind(), &key) {
            Ok(record) => record.body().map(|body| body["spec"].clone()).unwrap_or_default(),
            Err(gap) => {
                wording::gap::add(page, &gap);
                continue;
            }
        };
        // The kind and the selectors are what tell the mask that the values are a Secret's.
        let object = |spec: Value| json!({"kind": policy.kind().name(), "spec": spec});
        let with = |overriders: Vec<Value>| {
            let rules: Vec<_> = overriders.into_iter().map(|overriders| json!({"overriders": overriders})).collect();
            object(json!({"resourceSelectors": spec["resourceSelectors"], "overrideRules": rules}))
        };
        match analyses.iter().find_map(|analysis| lack(analysis, policy, &spec, only)) {
            Some(Lack { cluster, applied, wanted }) => {
                page.text(Tone::Faint, format!("From the rules in the Work for {cluster} to the latest:"));
                yaml::diff(page, Some(&with(applied)), Some(&with(wanted)));
            }
            None => {
                let rules = text::count(policy.rules().len(), "rule");
                page.text(Tone::Faint, format!("It has {rules} now. Karmada keeps no earlier ones to compare with."));
                yaml::object(page, object(spec.clone()));
            }
        }
    }
}
