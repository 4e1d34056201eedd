//! Who owns an object on the member, and whether a Work may take it over or let it go.

use serde_json::{Value, json};

use super::SPEC_HASH;
use crate::api::{Kind, Name, text};

/// The object on the member that stands for a Work, and owns all that the Work placed.
#[derive(Debug, Clone, PartialEq)]
pub struct AppliedWork {
    pub name: Name,
    pub uid: Name,
}

/// How to let go of an object that the Work no longer lists.
#[derive(Debug, PartialEq)]
pub enum Release {
    Delete,
    /// Remove our owner reference, and keep these.
    Disown(Vec<Value>),
}

fn owners(live: &Value) -> &[Value] {
    live["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
}

fn work_name(reference: &Value) -> Option<&str> {
    let kind = Kind::of(reference["apiVersion"].as_str()?, reference["kind"].as_str()?);
    if kind == Some(Kind::AppliedWork) { reference["name"].as_str() } else { None }
}

/// The names of the Works whose AppliedWorks are among the object's owners.
pub fn owning_works(live: &Value) -> impl Iterator<Item = &str> {
    owners(live).iter().filter_map(work_name)
}

impl AppliedWork {
    pub fn reference(&self) -> Value {
        let kind = Kind::AppliedWork;
        json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": self.name, "uid": self.uid, "blockOwnerDeletion": true})
    }

    fn is(&self, reference: &Value) -> bool {
        work_name(reference) == Some(&self.name) && reference["uid"] == *self.uid
    }

    pub fn owns(&self, live: &Value) -> bool {
        owners(live).iter().any(|reference| self.is(reference))
    }

    fn others(&self, live: &Value) -> Vec<Value> {
        owners(live).iter().filter(|reference| !self.is(reference)).cloned().collect()
    }

    /// The owner references after a takeover, or why it is refused. References to the deleted Works in `gone`, and to
    /// an earlier AppliedWork of this name, are dropped.
    pub fn take_over(&self, live: &Value, gone: &[&str], allow_co_ownership: bool) -> Result<Vec<Value>, String> {
        let mut kept = self.others(live);
        kept.retain(|reference| work_name(reference).is_none_or(|work| self.name != work && !gone.contains(&work)));
        check_co_owners(&kept, allow_co_ownership)?;
        kept.push(self.reference());
        Ok(kept)
    }

    pub fn may_write(&self, live: &Value, allow_co_ownership: bool) -> Result<(), String> {
        check_co_owners(&self.others(live), allow_co_ownership)
    }

    pub fn release(&self, live: &Value) -> Option<Release> {
        let others = self.others(live);
        let release = if others.is_empty() { Release::Delete } else { Release::Disown(others) };
        (self.owns(live) && live["metadata"]["deletionTimestamp"].is_null()).then_some(release)
    }

    /// The owner references without ours, if we own an object that no manifest was ever applied to. KubeFleet's agent
    /// leaves such objects behind under `ReportDiff`, and they would be deleted with the Work.
    pub fn disown_unapplied(&self, live: &Value) -> Option<Vec<Value>> {
        let was_applied = live["metadata"]["annotations"][SPEC_HASH].is_string();
        (self.owns(live) && !was_applied).then(|| self.others(live))
    }

    /// The owner references of a co-owned object, with `blockOwnerDeletion` off so that this AppliedWork can go.
    pub fn unblocked(&self, live: &Value) -> Option<Vec<Value>> {
        let mut owners = owners(live).to_vec();
        let shared = owners.len() > 1;
        let ours = owners
            .iter_mut()
            .find(|reference| shared && self.is(reference) && reference["blockOwnerDeletion"] == true)?;
        ours["blockOwnerDeletion"] = false.into();
        Some(owners)
    }
}

fn check_co_owners(others: &[Value], allow_co_ownership: bool) -> Result<(), String> {
    if let Some(work) = others.iter().find_map(work_name) {
        return Err(format!("The Work {work} has already placed this object"));
    }
    if others.is_empty() || allow_co_ownership {
        return Ok(());
    }
    let named =
        others.iter().map(|owner| ["kind", "name"].map(|field| owner[field].as_str().unwrap_or_default()).join(" "));
    Err(format!("The object is owned by {}, and allowCoOwnership is not set", text::some_of(named, 3)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work(name: &str, uid: &str) -> AppliedWork {
        AppliedWork { name: name.into(), uid: uid.into() }
    }

    fn owned_by(owners: &[&Value]) -> Value {
        json!({"metadata": {"ownerReferences": owners}})
    }

    #[test]
    fn a_takeover_respects_other_owners() {
        let ours = work("a", "1");
        let rival = work("b", "2").reference();
        let release = json!({"apiVersion": "x/v1", "kind": "Release", "name": "r"});
        assert!(ours.take_over(&owned_by(&[&rival]), &[], true).unwrap_err().contains("Work b"));
        assert_eq!(ours.take_over(&owned_by(&[&rival]), &["b"], false), Ok(vec![ours.reference()]));
        assert_eq!(ours.take_over(&owned_by(&[&work("a", "0").reference()]), &[], false), Ok(vec![ours.reference()]));
        assert!(ours.take_over(&owned_by(&[&release]), &[], false).unwrap_err().contains("Release r"));
        assert_eq!(ours.take_over(&owned_by(&[&release]), &[], true), Ok(vec![release, ours.reference()]));
    }

    #[test]
    fn only_what_is_ours_alone_is_deleted() {
        let ours = work("a", "1");
        let other = json!({"kind": "Release"});
        let mut alone = owned_by(&[&ours.reference()]);
        let shared = owned_by(&[&ours.reference(), &other]);
        assert_eq!(ours.release(&alone), Some(Release::Delete));
        assert_eq!(ours.release(&shared), Some(Release::Disown(vec![other])));
        assert_eq!(work("a", "2").release(&alone), None);
        assert_eq!(ours.unblocked(&alone), None);
        assert_eq!(ours.unblocked(&shared).unwrap()[0]["blockOwnerDeletion"], false);
        alone["metadata"]["deletionTimestamp"] = "2026-03-02T12:00:00Z".into();
        assert_eq!(ours.release(&alone), None);
    }
}
