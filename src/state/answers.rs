//! What the members of one rollout have answered.

use std::collections::BTreeMap;

use super::State;
use crate::api::{
    Identity, Kind, Name, RolloutRef,
    member::{Answer, LiveObject, MemberReport, Reply, Sighting},
};

pub struct Answers<'a>(BTreeMap<&'a Name, &'a Answer>);

/// What is known of one manifest from its member.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FromMember<'a> {
    /// The member was not asked, or there is no way to reach it.
    Nothing,
    Awaited,
    /// With why the member could not be read.
    Unread(&'a str),
    /// The member has answered, and would not show this object. With why.
    Withheld(&'a str),
    /// With why the context is not believed to lead to the member.
    Doubted(&'a str),
    Absent,
    Live(&'a LiveObject),
}

impl<'a> Answers<'a> {
    pub fn of(state: &'a State, rollout: &RolloutRef) -> Self {
        let reports = state.children::<MemberReport>(Kind::MemberReport, &rollout.key);
        let own = reports.filter(|report| report.meta.name.starts_with(rollout.kind.prefix()));
        Self(own.map(|report| (&report.spec.cluster, &report.spec)).collect())
    }

    /// `delivery` is as in `Visit::delivery`.
    pub fn about(&self, cluster: &Name, delivery: i64, manifest: &Identity) -> FromMember<'a> {
        let Some(answer) = self.0.get(cluster) else { return FromMember::Nothing };
        match &answer.reply {
            Reply::Failed(why) => FromMember::Unread(why),
            Reply::Doubted(why) => FromMember::Doubted(why),
            Reply::Read(sightings) if answer.delivery == delivery => {
                match sightings.iter().find(|(identity, _)| identity == manifest) {
                    Some((_, Sighting::Live(live))) => FromMember::Live(live),
                    Some((_, Sighting::Absent)) => FromMember::Absent,
                    Some((_, Sighting::Unreadable(why))) => FromMember::Withheld(why),
                    None => FromMember::Awaited,
                }
            }
            Reply::Read(_) | Reply::Awaited => FromMember::Awaited,
        }
    }
}

impl<'a> FromMember<'a> {
    /// Whether the member was asked in vain.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Unread(_) | Self::Doubted(_))
    }

    pub fn live(self) -> Option<&'a LiveObject> {
        if let Self::Live(live) = self { Some(live) } else { None }
    }
}
