//! Jobs, which KubeFleet counts as available whatever becomes of them. Only a mirrored status says more.

use super::faults::{Fault, FaultKind};
use crate::{
    api::{
        Query,
        kubefleet::{Binding, Identity, ManifestStatus, Work},
        secrets,
        workload::{Standing, Wanted, Workload, WorkloadStatus},
    },
    state::{
        Scope, Table,
        kubefleet::{Family, works},
    },
};

fn is_job(manifest: &Identity) -> bool {
    Workload::of(&manifest.group, &manifest.kind) == Some(Workload::Job)
}

pub fn placed<'a>(family: &Family<'a>) -> impl Iterator<Item = &'a Identity> + use<'a> {
    family.latest_parts().flat_map(|part| &part.contents).filter(|manifest| is_job(manifest))
}

pub fn needs(family: &Family) -> Option<Query> {
    (family.placement.mirrors_status() && placed(family).next().is_some())
        .then(|| works(&Scope::One(family.reference())))
}

/// The Works that mirror the Jobs' status, once they have been read.
pub fn mirrors<'a>(family: &Family<'a>) -> Option<&'a Table> {
    family.state.evidence.get(&needs(family)?).filter(|works| works.feed.has_data())
}

/// The Jobs of one cluster that have not succeeded.
pub fn faults(works: &Table, binding: &Binding) -> Vec<Fault> {
    let key = binding.meta.key();
    let works = works.children(&key).filter_map(|record| record.as_model::<Work>());
    let jobs =
        works.flat_map(|work| &work.status.manifest_conditions).filter(|status| is_job(&status.identifier.identity));
    let fault = |job: &ManifestStatus| {
        let mirrored = job.back_reported_status.as_ref().map(|mirror| &mirror.observed_status);
        // The agent wraps the status in an object with the kind.
        let status = mirrored.map(|mirrored| WorkloadStatus::from(mirrored.get("status").unwrap_or(mirrored)));
        let (kind, message) = match status.unwrap_or_default().standing(Workload::Job, Wanted::default()) {
            Standing::Done => return None,
            Standing::Underway(left) => (FaultKind::Unfinished, left),
            Standing::Failed { reason, message } => (FaultKind::JobFailed, format!("{reason}: {message}")),
        };
        let manifest = Some(job.identifier.identity.clone());
        Some(Fault { kind, manifest, message: secrets::shown_message("", &message), since: None })
    };
    jobs.filter_map(fault).collect()
}
