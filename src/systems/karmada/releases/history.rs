//! The releases of a policy or of one binding: what is on the hub, and what members or our own record show before it.

use serde_json::Value;

use super::{
    earlier::{Earlier, Search},
    on_hub, replica_sets,
};
use crate::{
    api::{
        Identity, Problem,
        karmada::Binding,
        ledger::{Digest, Ledger},
        text,
    },
    rollout::{
        MemberAnswer, Report,
        content::Content,
        history::History,
        release::{Number, Past, Release, Revision, Turn},
        restore,
    },
    systems::karmada::act::governed::Governed,
};

/// As in `ReleaseId::source`. It changes with every edit of a template or an override.
pub fn source(governed: &Governed) -> String {
    let template = |binding: &&Binding| match governed.family(binding).template_generation() {
        Some(generation) => format!("{}@{generation}", binding.meta.name),
        None => format!("{}@{}", binding.meta.name, binding.spec.resource.resource_version),
    };
    let overrides =
        on_hub::overrides(governed).into_iter().map(|one| format!("{}@{}", one.meta.name, one.meta.generation));
    format!("versions {}", Digest::of(governed.bindings.iter().map(template).chain(overrides)))
}

/// The release that a promotion or an undo saved, while the hub's other objects are still as they were then.
fn saved(governed: &Governed, current: &Content, ledger: &Ledger, on_member: Option<&Content>) -> Option<Release> {
    let saved = ledger.earlier.as_ref()?;
    let mut content =
        current.only(|identity, _| !saved.absent.contains(identity)).with(&on_hub::content(saved.objects.clone()));
    if content.digest() != saved.release.digest
        && let Some(on_member) = on_member
    {
        content = content.with(&on_member.only(|identity, _| saved.unsaved.contains(identity)));
    }
    if content.digest() == saved.release.digest {
        return Some(Release { past: Past::Served, ..Release::new(Revision::default(), None, content) });
    }
    let marks = &ledger.unfinished_undo()?.marks;
    let is_unrestored =
        |identity: &&Identity| marks.contains(&restore::mark(identity, on_hub::record(governed, identity), current));
    let unrestored = saved.unsaved.iter().find(is_unrestored)?;
    let why = format!("no member that can be read still has the earlier {}", unrestored.short());
    Some(Release { digest: saved.release.digest.clone(), ..Release::lost(Revision::default(), why) })
}

fn of_earlier(earlier: Earlier) -> Release {
    let mut release = match earlier.gap {
        Some(why) => Release { content: earlier.content, ..Release::lost(Revision::default(), why) },
        None => Release::new(Revision::default(), None, earlier.content),
    };
    release.serving = earlier.targets.len();
    release.ready = release.serving;
    release.targets = earlier.targets;
    if earlier.was_taken_back {
        release.turn = Turn::TakenBack;
    }
    release
}

/// The revisions of one workload on the first member that has its latest template, newest first.
fn of_workload(search: &Search, binding: &Binding, report: &Report, answers: &[MemberAnswer]) -> Vec<Release> {
    let updated =
        answers.iter().filter(|answer| report.present().any(|target| target.updated && target.name == answer.cluster));
    let mut each =
        updated.filter_map(|answer| Some(replica_sets::of(&binding.spec.resource, answer.records.as_ref().ok()?)));
    let revisions = each.find(|revisions| !revisions.is_empty()).unwrap_or_default();
    let release = |kept: &replica_sets::PodRevision| {
        let revision = Revision { number: kept.number.into(), id: kept.generation.clone(), source: String::new() };
        let mut release = match search.of_revision(binding, &revisions[0], kept) {
            Ok(content) => Release::new(revision, kept.created, content),
            Err(why) => Release { created: kept.created, ..Release::lost(revision, why) },
        };
        if kept.has_ready_pods {
            release.past = Past::Served;
        }
        let behind = report.present().filter(|target| !target.updated && target.revision == kept.generation);
        behind.for_each(|target| release.add_target(target));
        release
    };
    revisions.iter().map(release).collect()
}

fn no_earlier(governed: &Governed, answers: &[MemberAnswer]) -> Problem {
    let rollout = &governed.rollout;
    if answers.iter().any(|answer| answer.records.is_ok()) {
        return Problem::new(
            format!("Karmada keeps no earlier release of {rollout}, and no member shows one"),
            "apply the earlier objects from your source control",
        );
    }
    let refusals =
        answers.iter().filter_map(|answer| Some(format!("{}: {}", answer.cluster, answer.records.as_ref().err()?)));
    Problem::new(
        format!(
            "only members keep the earlier releases of {rollout}, and no member can be read ({})",
            text::some_of(refusals, 3)
        ),
        "name a member's context with --member CLUSTER=CONTEXT, with the right to list the kinds that you place there",
    )
}

/// Those without a member's own number count down from the one before.
fn number(releases: &mut [Release], has_numbers: bool) {
    let count = releases.len() as u64;
    for position in 0..releases.len() {
        if !has_numbers {
            releases[position].revision.number = (count - position as u64).into();
        } else if releases[position].number() == Number::default() {
            let below = releases[position..].iter().map(Release::number).find(|number| *number != Number::default());
            releases[position].revision.number =
                Number { revision: below.map_or(0, |below| below.revision), edit: position as u64 };
        }
    }
}

pub fn of(governed: &Governed, report: &Report, answers: &[MemberAnswer]) -> Result<History, Problem> {
    let ledger = governed.policy.map(|policy| Ledger::read(&policy.meta)).transpose()?.unwrap_or_default();
    let content = on_hub::current(governed);
    let search = Search::new(governed, &content, answers);
    let earlier = search.run();
    let mut member = earlier.as_ref().map(|earlier| earlier.member.clone());
    let saved = saved(governed, &content, &ledger, earlier.as_ref().map(|earlier| &earlier.content));

    let id = report.release.as_ref().map(|release| release.revision.clone()).unwrap_or_default();
    let templates =
        governed.judged().into_iter().filter_map(|one| on_hub::record(governed, &one.spec.resource.identity()));
    let overrides = on_hub::overrides(governed).into_iter().map(|policy| &policy.meta);
    let edited = templates.map(|template| template.meta()).chain(overrides).filter_map(|meta| meta.last_change()).max();
    let mut current =
        Release::new(Revision { id, source: source(governed), ..Revision::default() }, edited, content.clone());
    report.present().filter(|target| target.updated).for_each(|target| current.add_target(target));
    if earlier.as_ref().is_some_and(|earlier| earlier.was_taken_back) {
        current.turn = Turn::Rollback;
    }

    let mut kept = governed.named.map(|binding| of_workload(&search, binding, report, answers)).unwrap_or_default();
    let has_numbers = !kept.is_empty();
    if has_numbers {
        current.revision.number = kept.remove(0).number();
        member = member
            .or_else(|| answers.iter().find(|answer| answer.records.is_ok()).map(|answer| answer.cluster.clone()));
    }
    let mut releases = vec![current];
    // With our own record at hand, what a member cannot show no longer matters.
    let earlier =
        earlier.filter(|earlier| earlier.gap.is_none() || saved.as_ref().is_none_or(|saved| saved.gap.is_some()));
    for release in saved.into_iter().chain(earlier.map(of_earlier)) {
        match kept.iter_mut().find(|known| known.digest == release.digest) {
            Some(known) if release.serving > 0 => {
                known.ready = release.ready;
                known.serving = release.serving;
                known.targets = release.targets;
            }
            Some(_) => {}
            None => releases.push(release),
        }
    }
    releases.extend(kept);
    number(&mut releases, has_numbers);
    let history = History::new(&governed.rollout, "revision", releases, ledger);
    Ok(History { member, no_earlier: Some(no_earlier(governed, answers)), ..history })
}

/// The policy's selectors in a release.
pub fn selectors<'a>(governed: &Governed, release: &'a Release) -> Option<&'a Value> {
    let policy = governed.policy?;
    release.content.get(&on_hub::identity_of(policy.kind(), &policy.meta))?.pointer("/spec/resourceSelectors")
}
