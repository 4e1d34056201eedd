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
fn mirrors<'a>(family: &Family<'a>) -> Option<&'a Table> {
    family.state.evidence.get(&needs(family)?).filter(|works| works.feed.has_data())
}

/// What is known of one cluster's Jobs.
#[derive(Default)]
pub struct Jobs {
    /// Those that have not succeeded.
    pub faults: Vec<Fault>,
    /// Whether any has no mirrored status.
    pub are_unjudged: bool,
}

/// `None` if the latest snapshot has no Job.
pub fn judge<'a>(family: &Family<'a>) -> Option<impl Fn(&Binding) -> Jobs + use<'a>> {
    placed(family).next()?;
    let works = mirrors(family);
    Some(move |binding: &Binding| {
        let key = binding.meta.key();
        let own =
            works.into_iter().flat_map(|works| works.children(&key)).filter_map(|record| record.as_model::<Work>());
        let jobs: Vec<_> = own
            .flat_map(|work| &work.status.manifest_conditions)
            .filter(|status| is_job(&status.identifier.identity))
            .collect();
        Jobs {
            are_unjudged: jobs.is_empty() || jobs.iter().any(|job| job.back_reported_status.is_none()),
            faults: jobs.into_iter().filter_map(fault).collect(),
        }
    })
}

fn fault(job: &ManifestStatus) -> Option<Fault> {
    let status = WorkloadStatus::from(&job.back_reported_status.as_ref()?.observed_status["status"]);
    let (kind, message) = match status.standing(Workload::Job, Wanted::default()) {
        Standing::Done => return None,
        Standing::Underway(left) => (FaultKind::Unfinished, left),
        Standing::Failed { reason, message } => (FaultKind::JobFailed, format!("{reason}: {message}")),
    };
    let manifest = Some(job.identifier.identity.clone());
    Some(Fault { kind, manifest, message: secrets::shown_message("", &message), since: None })
}
