//! `promote` under faults, in virtual time: conflicts, lost requests and replies, kills, a second operator and
//! checks that flap. The hub's loops are the real ones. Every write of an operator is judged as it lands.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use rollscope::{
    actions::{
        Operator, Outcome,
        promote::{Check, Ending, OnFailure, Pace, Promote, Round},
    },
    api::{
        Condition, Failure, Key, Kind, Name, Operation, Query, RolloutRef, Write,
        kubefleet::Binding,
        promotion::{CheckResult, Measurement},
        time,
    },
    cluster::{Clock, Cluster, NoMembers, Reply, Writer, embedded::Embedded},
    engine::{Engine, Loop},
    rollout::{Action, StepSize},
    systems::kubefleet::decide::hub::Hub,
};
use serde_json::{Value, json};
use tokio::time::sleep;

const RELEASE: &str = "web-1-snapshot";

/// How often each ending and each fault occurred.
pub type Tally = BTreeMap<String, usize>;

#[derive(Default)]
struct Promoter {
    has_written: bool,
    was_stopped: bool,
    has_undone: bool,
    /// The worst result of its checks.
    worst: Option<CheckResult>,
}

struct Truth {
    random: fastrand::Rng,
    budget: usize,
    /// The clusters on which a whole bake has passed.
    passed: BTreeSet<Name>,
    promoters: Vec<Promoter>,
    /// The release never becomes available there.
    broken: Option<String>,
    flapping: f64,
    violations: Vec<String>,
    tally: Tally,
}

/// One operator's way to the hub. `promoter` is `None` for the second operator.
#[derive(Clone)]
struct Party {
    server: Arc<Embedded>,
    truth: Arc<Mutex<Truth>>,
    promoter: Option<usize>,
}

fn is_available(binding: &Binding) -> bool {
    binding.status.conditions.fresh("Available", binding.meta.generation).is_some_and(Condition::is_true)
}

impl Party {
    fn chance(&self, probability: f64, name: &str) -> bool {
        let mut truth = self.truth.lock().unwrap();
        let happens = truth.random.f64() < probability;
        *truth.tally.entry(name.to_owned()).or_default() += usize::from(happens);
        happens
    }

    async fn dally(&self, most_millis: u64) {
        let length = self.truth.lock().unwrap().random.u64(..most_millis);
        sleep(Duration::from_millis(length)).await;
    }

    fn bindings(&self) -> Vec<Arc<Binding>> {
        self.server
            .list_now(&Query::all(Kind::ClusterBinding))
            .iter()
            .filter_map(|record| record.as_model().cloned())
            .collect()
    }

    fn operator(&self, clock: &Clock) -> Operator {
        let cluster = Cluster { reader: self.server.clone(), writer: Arc::new(self.clone()), clock: clock.clone() };
        Operator::new(cluster, format!("{:?}", self.promoter), Arc::new(NoMembers))
    }

    fn judge(&self, write: &Write) {
        let (bindings, truth) = (self.bindings(), &mut *self.truth.lock().unwrap());
        let mut violate = |what: &str| truth.violations.push(format!("{what}: {}: {}", write.title(), write.reason));
        let is_move = write.kind == Kind::ClusterBinding
            && matches!(&write.operation, Operation::Patch(_, patch) if patch["spec"].is_object());
        if is_move && bindings.iter().filter(|binding| !is_available(binding)).count() > truth.budget {
            violate("the budget is overspent");
        }
        let Some(own) = self.promoter.map(|number| &mut truth.promoters[number]) else { return };
        own.has_written = true;
        let goes_on = write.kind == Kind::ClusterPlacement
            && ["claim", "restore"].iter().any(|verb| write.reason.starts_with(verb));
        if goes_on && own.was_stopped {
            violate("a pause is lost");
        }
        let released =
            bindings.iter().filter(|binding| binding.spec.resource_snapshot_name == RELEASE && is_available(binding));
        let is_unchecked = released.into_iter().any(|binding| !truth.passed.contains(binding.cluster()));
        if goes_on && !own.has_undone && (is_unchecked || own.worst.is_some_and(|worst| worst != CheckResult::Passed)) {
            violate("a wave follows a check that did not pass");
        }
        if write.kind == Kind::ConfigMap {
            let is_stuck = bindings
                .iter()
                .any(|binding| truth.broken.as_deref() == Some(binding.cluster()) && !is_available(binding));
            if std::mem::replace(&mut own.has_undone, true) || own.worst != Some(CheckResult::Failed) && !is_stuck {
                violate("an undo has no failure behind it, or is the second");
            }
        }
    }
}

impl Writer for Party {
    fn write<'a>(&'a self, write: &'a Write) -> Reply<'a, Value> {
        async move {
            let lost = Err(Failure::Unreachable("the connection broke".to_owned()));
            self.dally(800).await;
            if self.chance(0.06, "fault: conflict") {
                return Err(Failure::Conflict);
            } else if self.chance(0.03, "fault: lost request") {
                return lost;
            }
            let stored = self.server.write_now(write)?;
            if !write.dry_run {
                self.judge(write);
            }
            if self.chance(0.03, "fault: lost reply") { lost } else { Ok(stored) }
        }
        .boxed()
    }
}

impl Check for Party {
    fn name(&self) -> &str {
        "flapping"
    }

    fn measure<'a>(&'a self, round: &'a Round) -> BoxFuture<'a, Vec<Measurement>> {
        async move {
            self.dally(3000).await;
            let flapping = self.truth.lock().unwrap().flapping;
            let result = match () {
                () if self.chance(flapping, "fault: failed check") => CheckResult::Failed,
                () if self.chance(flapping, "fault: unknown check") => CheckResult::Unknown,
                () => CheckResult::Passed,
            };
            let truth = &mut *self.truth.lock().unwrap();
            let worst = &mut truth.promoters[self.promoter.unwrap()].worst;
            *worst = Some(worst.map_or(result, |worst| worst.min(result)));
            if result == CheckResult::Passed && round.window() >= BAKE {
                truth.passed.extend(round.wave.iter().cloned());
            }
            vec![round.measurement("flapping", &round.wave, result, "")]
        }
        .boxed()
    }
}

const BAKE: Duration = Duration::from_secs(6);

/// Stands in for the member agents, which take a few seconds over each Work.
async fn members(world: Party, clock: Clock) {
    for second in 0.. {
        let condition =
            |name, holds, generation| Condition::new(name, holds, "Reported", "").observed(generation, clock.now());
        for record in world
            .server
            .list_now(&Query::all(Kind::InternalMemberCluster))
            .iter()
            .filter(|_| second < 4 || second % 50 == 0)
        {
            let conditions = ["Joined", "Healthy"].map(|name| condition(name, true, 1));
            let agent = json!({"type": "MemberAgent", "lastReceivedHeartbeat": time::stamp(clock.now()), "conditions": conditions});
            drop(world.server.write_now(&Write::patch_status(
                record.kind,
                record.meta(),
                json!({"agentStatus": [agent]}),
                "",
            )));
        }
        for record in world.server.list_now(&Query::all(Kind::Work).full()) {
            let (work, meta, mut truth) = (record.body().unwrap(), record.meta(), world.truth.lock().unwrap());
            if work["status"]["conditions"][0]["observedGeneration"] != meta.generation && truth.random.u8(..3) == 0 {
                let is_broken = truth.broken.as_deref() == meta.namespace.strip_prefix("fleet-member-")
                    && work.to_string().contains("released");
                let conditions =
                    [condition("Applied", true, meta.generation), condition("Available", !is_broken, meta.generation)];
                drop(world.server.write_now(&Write::patch_status(
                    Kind::Work,
                    meta,
                    json!({"conditions": conditions}),
                    "",
                )));
            }
        }
        sleep(Duration::from_secs(1)).await;
    }
}

async fn interfere(world: Party, clock: Clock, rollout: RolloutRef) {
    world.dally(90_000).await;
    let action = world
        .truth
        .lock()
        .unwrap()
        .random
        .choice([Action::pause("wait"), Action::pause("wait"), Action::Step(StepSize::Wave), Action::Resume])
        .unwrap();
    let running: Vec<_> = world.truth.lock().unwrap().promoters.iter().map(|promoter| promoter.has_written).collect();
    let outcome = world.operator(&clock).carry_out(&rollout, action.clone(), None).await;
    if matches!((&action, outcome), (Action::Pause(_), Ok(Outcome::Done { .. }))) {
        world
            .truth
            .lock()
            .unwrap()
            .promoters
            .iter_mut()
            .zip(running)
            .for_each(|(promoter, was_running)| promoter.was_stopped = was_running);
    }
}

async fn play(seed: u64) -> Tally {
    let (clock, mut random) =
        (Clock::starting_at(time::parse("2026-03-02T10:00:00Z").unwrap(), 1.0), fastrand::Rng::with_seed(seed));
    fastrand::seed(seed);
    let (server, clusters, budget) = (Embedded::new(clock.clone(), seed), random.usize(3..=6), random.usize(1..=2));
    let (broken, flapping) = (
        (random.u8(..6) == 0).then(|| format!("c{}", random.usize(..clusters))),
        random.choice([0.0, 0.0, 0.03, 0.1]).unwrap(),
    );
    let on_failure = if random.bool() { OnFailure::Undo } else { OnFailure::Hold };
    let truth = Truth {
        random,
        budget,
        broken,
        flapping,
        passed: BTreeSet::new(),
        promoters: Vec::new(),
        violations: Vec::new(),
        tally: Tally::new(),
    };
    let world = Party { server: server.clone(), truth: Arc::new(Mutex::new(truth)), promoter: None };
    let _hub =
        Engine::spawn(&Cluster::new(server.clone(), clock.clone()), &[Loop::new("kubefleet", Hub::default())], seed);
    let load = |kind: Kind, mut object: Value| {
        (object["apiVersion"], object["kind"]) = (kind.api_version().into(), kind.name().into());
        server.load(&object).unwrap()
    };
    for number in 0..clusters {
        load(
            Kind::MemberCluster,
            json!({"metadata": {"name": format!("c{number}")}, "spec": {"identity": {"kind": "User", "name": "agent"}}}),
        );
    }
    load(Kind::ConfigMap, json!({"metadata": {"name": "app", "namespace": "shop"}, "data": {"version": "first"}}));
    let (limits, selector) = (
        json!({"maxUnavailable": budget, "maxSurge": 1}),
        json!({"group": "", "version": "v1", "kind": "Namespace", "name": "shop"}),
    );
    load(
        Kind::ClusterPlacement,
        json!({"metadata": {"name": "web"}, "spec": {"resourceSelectors": [selector], "strategy": {"rollingUpdate": limits}}}),
    );
    tokio::spawn(members(world.clone(), clock.clone()));
    while world.bindings().iter().filter(|binding| is_available(binding)).count() < clusters {
        sleep(Duration::from_secs(2)).await;
    }

    let rollout = RolloutRef::placement(Key::global("web"));
    while world.operator(&clock).carry_out(&rollout, Action::pause(""), None).await.is_err() {}
    let app = server.list_now(&Query::one(Kind::ConfigMap, &Key::new("shop", "app"))).remove(0);
    server.write_now(&Write::patch(Kind::ConfigMap, app.meta(), json!({"data": {"version": "released"}}), "")).unwrap();
    if world.chance(0.4, "fault: second operator") {
        tokio::spawn(interfere(world.clone(), clock.clone(), rollout.clone()));
    }
    let ending = loop {
        let number = world.truth.lock().unwrap().promoters.len();
        world.truth.lock().unwrap().promoters.push(Promoter::default());
        let party = Party { promoter: Some(number), ..world.clone() };
        let pace = Pace { first: None, bake: BAKE, timeout: Duration::from_secs(900), on_failure };
        let promote =
            Promote { rollout: rollout.clone(), pace, checks: vec![Arc::new(party.clone())], stuck_after: 30 };
        let (operator, is_killed) = (party.operator(&clock), world.chance(0.3, "fault: kill"));
        tokio::select! {
            biased;
            ended = promote.run(&operator, std::future::pending(), drop) => break ended.unwrap().0,
            () = world.dally(60_000), if is_killed => sleep(Duration::from_secs(31)).await,
        }
        // A pipeline that is run again after an undo would promote the old release.
        if world.truth.lock().unwrap().promoters[number].has_undone {
            break Ending::Undone;
        }
    };

    let placement = server.get_now(Kind::ClusterPlacement, &rollout.key).unwrap();
    let pause = placement["metadata"]["annotations"]["rollscope/pause"]
        .as_str()
        .map(|text| serde_json::from_str::<Value>(text).unwrap());
    let (live, mut truth) = (&placement["spec"]["strategy"]["rollingUpdate"], world.truth.lock().unwrap());
    assert_eq!(
        pause.as_ref().map_or(live, |pause| &pause["restore"])["maxUnavailable"],
        budget,
        "seed {seed}: the saved budget is lost"
    );
    assert!(
        pause.is_some() || ending == Ending::Promoted || truth.tally["fault: second operator"] > 0,
        "seed {seed}: it is not held"
    );
    assert!(ending != Ending::Promoted || truth.passed.len() == clusters, "seed {seed}: a cluster was never checked");
    assert!(truth.violations.is_empty(), "seed {seed}: {:#?}", truth.violations);
    truth.tally.insert(format!("ending: {ending:?}"), 1);
    truth.tally.clone()
}

/// Panics at the first run that breaks a rule.
pub fn simulate(seeds: std::ops::Range<u64>) -> Tally {
    let mut all = Tally::new();
    for seed in seeds {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(play(seed)).into_iter().for_each(|(name, count)| *all.entry(name).or_default() += count);
    }
    all
}
