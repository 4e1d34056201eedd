//! What a screen may look at.

use std::{collections::BTreeMap, rc::Rc};

use super::{
    cache::Cache,
    dashboard::{Dashboard, Origin},
    keys::{Command, binding},
    launch::Launch,
    own_commands::OwnCommand,
};
use crate::{
    api::{Key, Name, Record, RolloutRef, Time},
    observe::{
        Observer,
        digest::{Digest, Targets},
    },
    page::{Line, Tone},
    rollout::{ClusterStatus, Eviction, Maintenance, Moment, Part, Report, Summary, System, Versions},
    state::Table,
    systems,
};

/// The marked rollouts, each with the error of the last action on it, if that failed.
pub type Marks = BTreeMap<RolloutRef, Option<String>>;

pub struct Context<'a> {
    pub dashboard: &'a Dashboard,
    pub cache: &'a Cache,
    pub marks: &'a Marks,
    /// The screen lists Karmada's policies, or shows one.
    pub is_about_policies: bool,
    /// A key was pressed a moment ago, so rows keep their order.
    pub steady: bool,
    /// The cursor has yet to rest.
    pub moving: bool,
    /// Lists show all their columns.
    pub is_wide: bool,
    /// How the actions that were started here have ended, oldest first.
    pub results: &'a [(Time, Line)],
    pub now: Time,
}

impl<'a> Context<'a> {
    pub fn observer(&self) -> &'a Observer {
        &self.dashboard.observer
    }

    pub fn digest(&self) -> &'a Digest {
        if self.is_about_policies { &self.observer().policy_digest } else { &self.observer().digest }
    }

    pub fn summary(&self, rollout: &RolloutRef) -> Option<&'a Summary> {
        self.observer().digest_for(rollout).summaries.get(rollout)
    }

    pub fn targets(&self, rollout: &RolloutRef) -> Option<&'a Targets> {
        self.observer().digest_for(rollout).targets(rollout)
    }

    pub fn phase_label(&self, summary: &Summary) -> Line {
        let is_failing = self.targets(&summary.rollout).is_some_and(|targets| targets.is_failing);
        crate::rollout::wording::look::phase_label(summary, is_failing)
    }

    pub fn launch(&self, command: &OwnCommand, subject: &super::place::Subject) -> Result<Launch, String> {
        self.dashboard.shell.launch(command, subject, self.dashboard.operator.is_some())
    }

    /// A tab's title, with its key.
    pub fn tab(&self, command: Command, name: &str) -> Line {
        Line::join([Line::of(Tone::Accent, self.key(command)), Line::plain(name)], " ")
    }

    /// Karmada's policies, whether or not they are summarised.
    pub fn policies(&self) -> Vec<RolloutRef> {
        let mut policies = self.observer().state().policies();
        policies.retain(|policy| self.observer().scope().reaches(policy));
        policies
    }

    pub fn moment(&self) -> Moment<'a> {
        Moment { now: self.now, ..self.observer().moment() }
    }

    pub fn report(&self, rollout: &RolloutRef) -> Rc<Report> {
        self.cache.report(self.observer(), rollout)
    }

    pub fn versions(&self, report: &Report) -> Rc<Versions> {
        self.cache.versions(self.observer(), report)
    }

    pub fn tables(&self, rollout: &RolloutRef, part: &Part) -> Vec<&'a Table> {
        self.cache.tables(self.observer(), rollout, part)
    }

    pub fn is_demo(&self) -> bool {
        self.dashboard.origin == Origin::Demo
    }

    /// The first key of a command. It is empty if the config file has left it none.
    pub fn key(&self, command: Command) -> &'a str {
        self.dashboard.keymap.keys(command).next().unwrap_or_default()
    }

    /// `o group by`, with the words of the key table unless others are given.
    pub fn hint(&self, command: Command, words: &str) -> Line {
        if let Some((keys, words)) = super::keys::fixed(command) {
            return key_hint(&keys, words);
        }
        match self.key(command) {
            "" => Line::default(),
            key => key_hint(key, if words.is_empty() { binding(command).label } else { words }),
        }
    }

    /// The object that stands for a cluster, and the system that it belongs to.
    pub fn cluster(&self, name: &Name) -> Option<(&'static dyn System, &'a Record)> {
        let state = self.observer().state();
        systems::ALL
            .iter()
            .find_map(|system| Some((*system, state.record(system.clusters()?.kind(), &Key::global(name))?)))
    }

    pub fn cluster_status(&self, name: &Name) -> ClusterStatus {
        let Some((system, record)) = self.cluster(name).and_then(|(system, record)| Some((system.clusters()?, record)))
        else {
            return ClusterStatus::default();
        };
        let needs = system.maintenance().screen_needs(self.observer().state());
        system.status(record, &needs.iter().map(|query| self.observer().opened(query)).collect::<Vec<_>>(), self.now)
    }

    /// Those that are under way or were refused. Asking for them also has the pull members' heartbeats watched.
    pub fn evictions(&self) -> Vec<Eviction> {
        let state = self.observer().state();
        let own = |maintenance: &dyn Maintenance| {
            let opened =
                maintenance.screen_needs(state).into_iter().map(|query| self.cache.table(self.observer(), query));
            maintenance.evictions(state, &opened.collect::<Vec<_>>())
        };
        systems::ALL
            .iter()
            .filter_map(|system| system.clusters())
            .flat_map(|clusters| own(clusters.maintenance()))
            .collect()
    }

    /// Every cluster that is registered or that something is placed on, by name.
    pub fn cluster_names(&self) -> Vec<Name> {
        let registered = systems::ALL
            .iter()
            .filter_map(|system| system.clusters().map(|clusters| clusters.kind()))
            .flat_map(|kind| self.observer().state().table(kind).keys());
        let mut names: Vec<_> = registered.map(|key| &key.name).chain(self.digest().clusters.keys()).cloned().collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

pub fn key_hint(key: &str, words: &str) -> Line {
    Line::of(Tone::Accent, key).and(Tone::Plain, format!(" {words}"))
}
