//! The releases of a rollout, and which of them to go back to.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    content::Content,
    release::{Form, Number, Past, Release, Turn},
    versions,
};
use crate::api::{
    Name, Problem, RolloutRef, Time, command,
    ledger::{Digest, Failed, Ledger, ReleaseId},
    next_step, text,
};

#[derive(Debug, Clone, PartialEq)]
pub struct History {
    pub rollout: RolloutRef,
    /// The member that the earlier releases were read from, where the hub keeps none.
    pub member: Option<Name>,
    /// Newest first. The first is what is on the hub now.
    pub releases: Vec<Release>,
    pub ledger: Ledger,
    /// The release that a staged run ships, which need not be the first.
    pub in_run: Option<Digest>,
    /// Why there is no earlier release, where the system can say.
    pub no_earlier: Option<Problem>,
}

/// Neighbours with the same content are one release.
fn merge_repeats(releases: Vec<Release>) -> Vec<Release> {
    let mut merged: Vec<Release> = Vec::new();
    for older in releases {
        let Some(newer) = merged.last_mut().filter(|newer| newer.digest == older.digest) else {
            merged.push(older);
            continue;
        };
        newer.merged.extend(older.revisions().cloned());
        newer.created = older.created.or(newer.created);
        let is_counted = older.targets.iter().any(|target| newer.targets.contains(target));
        if !is_counted {
            newer.ready += older.ready;
            newer.serving += older.serving;
            newer.failing += older.failing;
        }
        let all: BTreeSet<_> = newer.targets.drain(..).chain(older.targets).collect();
        newer.targets = all.into_iter().collect();
    }
    merged
}

/// A release that repeats an earlier one takes back those in between, unless that one was itself taken back.
fn mark_turns(releases: &mut [Release]) {
    let mut last_seen = BTreeMap::<Digest, usize>::new();
    let mut first_number = BTreeMap::<Digest, Number>::new();
    for position in (0..releases.len()).rev() {
        if releases[position].gap.is_some() {
            continue;
        }
        let digest = releases[position].digest.clone();
        let oldest = *first_number.entry(digest).or_insert(releases[position].number());
        releases[position].same_as = Some(oldest).filter(|oldest| *oldest != releases[position].number());
        let repeated = last_seen.insert(releases[position].content.without_jobs().digest(), position);
        let Some(earlier) = repeated.filter(|earlier| releases[*earlier].turn != Turn::TakenBack) else { continue };
        if earlier > position + 1 {
            releases[position].turn = Turn::Rollback;
            releases[position + 1..earlier].iter_mut().for_each(|between| between.turn = Turn::TakenBack);
        }
    }
}

/// The tag that its workloads' images share, or else the one of the images that `before` does not have.
fn tag(content: &Content, before: Option<&Content>) -> Option<String> {
    let images = |content: &Content| versions::all_images(&content.without_jobs().manifests());
    let sole_tag = |images: &[String]| {
        let mut tags: BTreeSet<_> = images.iter().map(|image| versions::name_and_tag(image).1).collect();
        if tags.len() == 1 { tags.pop_first() } else { None }
    };
    let mut own = images(content);
    if let Some(tag) = sole_tag(&own) {
        return Some(tag);
    }
    let old = images(before?);
    own.retain(|image| !old.contains(image));
    sole_tag(&own)
}

impl History {
    /// `noun` is the system's word for a revision, such as `snapshot`.
    pub fn new(rollout: &RolloutRef, noun: &str, releases: Vec<Release>, ledger: Ledger) -> Self {
        let mut releases = merge_repeats(releases);
        mark_turns(&mut releases);
        for position in 0..releases.len() {
            let release = &releases[position];
            let place = match release.form {
                Form::Pending => "the latest edit".to_owned(),
                Form::Whole | Form::Partial => format!("{noun} {}", release.number()),
            };
            let before = releases.get(position + 1).map(|before| &before.content);
            let mut tags = Vec::from_iter(tag(&release.content, before));
            let overridden = versions::overriding_tags(&release.content.manifests());
            tags.extend(overridden.into_iter().filter(|tag| !tags.contains(tag)).collect::<Vec<_>>());
            let tag = (!tags.is_empty()).then(|| tags.join(" or "));
            releases[position].name = tag.as_ref().map_or(place.clone(), |tag| format!("{place} ({tag})"));
            releases[position].tag = tag;
        }
        Self { rollout: rollout.clone(), member: None, releases, ledger, in_run: None, no_earlier: None }
    }

    pub fn refuse(&self, cause: String) -> Problem {
        let kept = text::some_of(self.releases.iter().map(Release::number), 12);
        let next = next_step![
            format!("the revisions kept are {kept}; compare them with "),
            command!("rollscope history {}", self.rollout),
            ", and name one with --to-revision"
        ];
        Problem::new(cause, next)
    }

    /// What is on the hub now.
    pub fn current(&self) -> Result<&Release, Problem> {
        self.releases.first().ok_or_else(|| {
            Problem::new(
                format!("{} has no current revision yet", self.rollout),
                next_step!["see ", command!("rollscope why {}", self.rollout)],
            )
        })
    }

    /// What a step, a resume or an approval gives to more targets.
    pub fn shipping(&self) -> Result<&Release, Problem> {
        let in_run = self.releases.iter().find(|release| Some(&release.digest) == self.in_run.as_ref());
        in_run.map_or_else(|| self.current(), Ok)
    }

    /// By its number or its digest.
    pub fn named(&self, typed: &str) -> Result<&Release, Problem> {
        let found = self.releases.iter().find(|release| release.is_called(typed));
        found.ok_or_else(|| self.refuse(format!("{} keeps no revision {typed}", self.rollout)))
    }

    /// The oldest, since a later one with the same content may only be an edit with no revision yet.
    pub fn find(&self, id: &ReleaseId) -> Option<&Release> {
        let same = || self.releases.iter().rev().filter(|release| release.is(id));
        same().find(|release| release.revisions().any(|revision| revision.source == id.source)).or(same().next())
    }

    pub fn failure_of(&self, release: &Release) -> Option<&Failed> {
        self.ledger.failed.iter().find(|failed| release.is(&failed.release))
    }

    /// The targets that run this content, under whichever revision.
    pub fn targets_of(&self, digest: &Digest) -> BTreeSet<&Name> {
        let same = self.releases.iter().filter(|release| release.digest == *digest);
        same.flat_map(|release| &release.targets).collect()
    }

    /// Whether what is on the hub is what the last undo left there.
    pub fn is_undone(&self) -> bool {
        let result = self.ledger.undo.as_ref().and_then(|undo| undo.result.as_ref());
        result.zip(self.releases.first()).is_some_and(|(result, current)| current.is(result))
    }

    /// The targets that still run a release that has been taken back, now that the hub has the earlier one again.
    pub fn stranded(&self) -> BTreeSet<&Name> {
        let Some((current, earlier)) = self.releases.split_first() else { return BTreeSet::new() };
        let has_gone_back =
            current.turn == Turn::Rollback || self.is_undone() || self.ledger.unfinished_undo().is_some();
        if !has_gone_back || self.failure_of(current).is_some() {
            return BTreeSet::new();
        }
        let is_bad = |release: &&Release| {
            self.failure_of(release).is_some() || (current.turn == Turn::Rollback && release.turn == Turn::TakenBack)
        };
        // A target that an override's edit does not concern runs the releases before and after it alike.
        let good = self.releases.iter().filter(|release| !is_bad(release) && release.form != Form::Partial);
        let is_fine: BTreeSet<_> = good.flat_map(|release| &release.targets).collect();
        let bad = earlier.iter().filter(|release| is_bad(release) || release.form == Form::Partial);
        bad.flat_map(|release| &release.targets).filter(|target| !is_fine.contains(target)).collect()
    }

    /// The earlier releases that differ from the one that is shipping, and are not known to have failed.
    fn candidates<'a>(&'a self, from: &'a Release) -> impl Iterator<Item = &'a Release> + Clone {
        self.releases.iter().skip(1).filter(move |release| {
            release.digest != from.digest && release.form != Form::Partial && self.failure_of(release).is_none()
        })
    }

    /// The newest with the best evidence of having worked.
    fn best<'a>(candidates: impl Iterator<Item = &'a Release> + Clone) -> Option<&'a Release> {
        let tests: [fn(&Release) -> bool; 5] = [
            |release| release.serving > 0 && release.failing == 0 && release.past != Past::Failed,
            |release| release.serving > 0,
            |release| release.past == Past::Served,
            |release| release.turn != Turn::TakenBack && release.past != Past::Failed && release.targets.is_empty(),
            |release| release.turn != Turn::TakenBack,
        ];
        tests.into_iter().find_map(|test| candidates.clone().find(|release| test(release)))
    }

    fn no_way_back(&self) -> Problem {
        self.no_earlier.clone().unwrap_or_else(|| {
            let which = if self.releases.len() > 1 { " that has not failed" } else { "" };
            Problem::new(
                format!("{} keeps no earlier revision{which}", self.rollout),
                "go back from your source control; revisionHistoryLimit says how many are kept",
            )
        })
    }

    pub fn refuse_second_undo(&self) -> Problem {
        self.refuse(format!(
            "the current revision of {} is a rollback, so an undo would bring back what was taken back",
            self.rollout
        ))
    }

    /// The newest earlier release that has not failed and that was serving.
    pub fn last_good(&self) -> Result<&Release, Problem> {
        let current = self.current()?;
        let has_gone_back = current.turn == Turn::Rollback || self.is_undone();
        if has_gone_back && self.failure_of(current).is_none() {
            return Err(self.refuse_second_undo());
        }
        Self::best(self.candidates(current)).ok_or_else(|| self.no_way_back())
    }

    /// What most targets ran when a hold began, for a promotion to go back to.
    pub fn before_hold(&self, held_since: Time) -> Result<&Release, Problem> {
        let candidates = self.candidates(self.shipping()?);
        let serving = candidates.clone().filter(|release| release.serving > 0);
        let most_used = serving.min_by_key(|release| std::cmp::Reverse(release.serving));
        let before = candidates.clone().filter(|release| release.created <= Some(held_since));
        most_used.or_else(|| Self::best(before)).or_else(|| Self::best(candidates)).ok_or_else(|| self.no_way_back())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::Key,
        rollout::{content::Scaled, release::Revision},
    };

    /// Oldest first. Each release is its content, and how many targets are ready and failing on it.
    fn history(releases: &[(&str, usize, usize)], failed: &str) -> History {
        let content = |name: &str| Content::new(vec![json!({"kind": "ConfigMap", "data": name})], Scaled::ByAutoscaler);
        let release = |(&(name, ready, failing), number): (&(&str, usize, usize), u64)| Release {
            serving: ready,
            failing,
            targets: (0..ready + failing).map(|target| format!("{name}{number}-{target}").into()).collect(),
            ..Release::new(Revision { number: number.into(), ..Revision::default() }, None, content(name))
        };
        let mut releases: Vec<_> = releases.iter().zip(0..).map(release).collect();
        releases.reverse();
        let mut ledger = Ledger::default();
        for name in failed.split_whitespace() {
            let release = ReleaseId { digest: content(name).digest(), ..ReleaseId::default() };
            ledger.add_failure(Failed { release, what: String::new(), at: Time::default(), targets: Vec::new() });
        }
        History::new(&RolloutRef::placement(Key::global("web")), "snapshot", releases, ledger)
    }

    fn last_good(releases: &[(&str, usize, usize)], failed: &str) -> Result<u64, String> {
        history(releases, failed).last_good().map(|to| to.number().revision).map_err(|problem| problem.cause)
    }

    #[test]
    fn an_undo_goes_to_the_newest_release_that_has_not_failed_and_was_serving() {
        assert_eq!(last_good(&[("a", 1, 0), ("b", 4, 0), ("c", 0, 0), ("d", 0, 1)], ""), Ok(1));
        assert_eq!(last_good(&[("a", 0, 0), ("b", 0, 0), ("c", 3, 0)], ""), Ok(1));
        assert_eq!(last_good(&[("a", 3, 0), ("b", 1, 1), ("c", 0, 1)], ""), Ok(0));
        assert_eq!(last_good(&[("a", 0, 0), ("b", 2, 0), ("c", 1, 0)], "b"), Ok(0));
        assert!(last_good(&[("a", 3, 0)], "").unwrap_err().contains("no earlier revision"));
    }

    #[test]
    fn a_rollback_is_never_undone_and_the_same_bad_release_is_undone_twice() {
        assert!(last_good(&[("a", 2, 0), ("b", 1, 0), ("a", 1, 0)], "").unwrap_err().contains("is a rollback"));
        assert_eq!(last_good(&[("a", 0, 0), ("b", 0, 0), ("a", 2, 0), ("b", 0, 1)], ""), Ok(2));
        assert_eq!(last_good(&[("a", 0, 0), ("b", 0, 0), ("a", 0, 0), ("b", 3, 0)], "b"), Ok(2));
    }

    #[test]
    fn only_a_target_on_what_was_taken_back_is_stranded() {
        let stranded =
            |releases: &[_]| history(releases, "").stranded().iter().map(ToString::to_string).collect::<Vec<_>>();
        assert_eq!(stranded(&[("a", 1, 0), ("b", 1, 0), ("a", 0, 1)]), ["b1-0"]);
        assert!(stranded(&[("a", 1, 0), ("b", 1, 0), ("c", 0, 1)]).is_empty());
    }

    #[test]
    fn a_promotion_goes_back_to_what_most_targets_ran() {
        let history = history(&[("a", 4, 0), ("b", 1, 0), ("c", 0, 0)], "");
        assert_eq!(history.before_hold(Time::default()).unwrap().number().revision, 0);
    }
}
