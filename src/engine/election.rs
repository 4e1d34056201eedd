//! Leader election without I/O: given the Leases that were read, decide to claim, wait or stop.

use chrono::SecondsFormat;
use serde_json::{Value, json};

use crate::api::{Failure, Guard, Key, Kind, Name, Operation, Problem, Time, Write, command, next_step, time};

pub const HOLDER_PREFIX: &str = "rollscope/";
/// The stock controllers' lease duration and renew deadline. The gap lets a write in flight finish.
const DURATION_SECONDS: i64 = 15;
pub const RENEW_DEADLINE_SECONDS: i64 = 10;
/// A released Lease has no holder, so this tells our releases from a stock controller's. Its value
/// is the `renewTime` of the release, which any later holder changes.
const RELEASED: &str = "rollscope/released";

/// The Leases that govern one loop, each as a namespace and a name.
#[derive(Debug, Clone, Copy)]
pub struct LeaseConfig {
    own: (&'static str, &'static str),
    stock: (&'static str, &'static str),
    /// The stock controller's name, as messages show it.
    pub stock_controller: &'static str,
    /// The kind without which the loop has nothing to do.
    pub required_kind: Kind,
}

impl LeaseConfig {
    pub const KUBEFLEET: Self = Self {
        own: crate::api::lease::OWN_KUBEFLEET,
        stock: crate::api::lease::HUB_AGENT,
        stock_controller: "KubeFleet's hub agent",
        required_kind: Kind::ClusterPlacement,
    };
    pub const CLONESET: Self = Self {
        own: ("kube-system", "rollscope-cloneset"),
        stock: ("kruise-system", "kruise-manager"),
        stock_controller: "kruise-manager",
        required_kind: Kind::CloneSet,
    };
    /// Only the descheduler uses this Lease, so rollscope holds that same one instead of its own.
    pub const DESCHEDULER: Self = Self {
        own: ("karmada-system", "karmada-descheduler"),
        stock: ("karmada-system", "karmada-descheduler"),
        stock_controller: "karmada-descheduler",
        required_kind: Kind::KarmadaBinding,
    };

    pub fn own(self) -> Key {
        Key::new(self.own.0, self.own.1)
    }

    pub fn stock(self) -> Key {
        Key::new(self.stock.0, self.stock.1)
    }

    pub fn is_shared(self) -> bool {
        self.own == self.stock
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Lease {
    key: Key,
    version: Name,
    holder: String,
    renewed: Option<Time>,
    seconds: i64,
    transitions: i64,
    released_by_us: bool,
}

impl From<&Value> for Lease {
    fn from(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let spec = &object["spec"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let instant = |value: &Value| value.as_str().and_then(time::parse);
        let renewed = instant(&spec["renewTime"]).or_else(|| instant(&spec["acquireTime"]));
        Self {
            key: Key::new(text(&metadata["namespace"]), text(&metadata["name"])),
            version: text(&metadata["resourceVersion"]).into(),
            holder: text(&spec["holderIdentity"]),
            renewed,
            seconds: spec["leaseDurationSeconds"].as_i64().unwrap_or(DURATION_SECONDS),
            transitions: spec["leaseTransitions"].as_i64().unwrap_or(0),
            released_by_us: renewed.is_some() && instant(&metadata["annotations"][RELEASED]) == renewed,
        }
    }
}

impl Lease {
    fn is_ours(&self) -> bool {
        self.holder.starts_with(HOLDER_PREFIX) || (self.holder.is_empty() && self.released_by_us)
    }

    fn looks_live(&self, now: Time) -> bool {
        !self.holder.is_empty() && self.renewed.is_some_and(|renewed| now < time::after(renewed, self.seconds))
    }

    fn last_renewal(&self, now: Time) -> String {
        self.renewed
            .map_or_else(|| "was never renewed".to_owned(), |at| format!("was last renewed {} ago", time::age(at, now)))
    }
}

pub struct Leases {
    pub stock: Option<Lease>,
    pub own: Option<Lease>,
}

impl Leases {
    /// The Leases held now or last by something other than rollscope. Our own, if unheld, is just free.
    fn foreign(&self) -> impl Iterator<Item = &Lease> {
        self.stock.iter().chain(self.own.iter().filter(|own| !own.holder.is_empty())).filter(|lease| !lease.is_ours())
    }
}

#[derive(Debug)]
pub enum Decision {
    /// Take or renew the Lease.
    Claim(Write),
    /// Another rollscope process holds the Lease. The string is its identity.
    Wait(String),
    Yield(Problem),
}

pub struct Election {
    pub config: LeaseConfig,
    identity: String,
    /// The lapsed Leases that the operator chose to take over from.
    lapsed: Vec<Lease>,
    /// The holder's version of our Lease, and when it was first seen. Expiry is timed from that, on
    /// our own clock, so two clocks need not agree.
    observed: Option<(Name, Time)>,
    has_looked: bool,
    /// Set when, after the first round, the Lease is seen with another holder or none.
    missed_a_term: bool,
}

impl Election {
    pub fn open(
        config: LeaseConfig,
        identity: &str,
        leases: &Leases,
        take_over: bool,
        now: Time,
    ) -> Result<Self, Problem> {
        let stock_controller = config.stock_controller;
        if let Some(live) = leases.foreign().find(|lease| lease.looks_live(now)) {
            return Err(Problem::new(
                format!(
                    "{stock_controller} is running: {} holds the Lease {}, which {}",
                    live.holder,
                    live.key,
                    live.last_renewal(now)
                ),
                next_step![
                    "use ",
                    command!("rollscope control"),
                    " without --reconcile, or stop that controller and add --take-over once its Lease has lapsed"
                ],
            ));
        }
        if !take_over && let Some(lapsed) = leases.foreign().next() {
            return Err(Problem::new(
                format!(
                    "{stock_controller} may only be restarting: its Lease {} has lapsed, and {}",
                    lapsed.key,
                    lapsed.last_renewal(now)
                ),
                "make sure that it is stopped, then add --take-over",
            ));
        }
        Ok(Self {
            config,
            identity: identity.to_owned(),
            lapsed: leases.foreign().cloned().collect(),
            observed: None,
            has_looked: false,
            missed_a_term: false,
        })
    }

    pub fn takes_over(&self) -> bool {
        !self.lapsed.is_empty()
    }

    /// Whether another reconciler may have been writing since this was last asked.
    pub fn take_missed_term(&mut self) -> bool {
        std::mem::take(&mut self.missed_a_term)
    }

    pub fn notice(&self) -> String {
        let stock_controller = self.config.stock_controller;
        let stock = self.config.stock();
        if self.takes_over() {
            return format!("taking over from {stock_controller}, whose Lease {stock} has lapsed");
        }
        format!(
            "{stock_controller} holds no Lease {stock}, which does not prove that it is stopped: it can run without one"
        )
    }

    pub fn decide(&mut self, leases: &Leases, now: Time) -> Decision {
        // Any change of `renewTime` shows that the holder is running, even if its clock is wrong.
        let is_known = |lease: &Lease| {
            self.lapsed
                .iter()
                .any(|old| (&old.key, &old.holder, old.renewed) == (&lease.key, &lease.holder, lease.renewed))
        };
        if let Some(alive) = leases.foreign().find(|lease| !is_known(lease)) {
            return Decision::Yield(Problem::new(
                format!("{} has come alive: the Lease {} has been renewed", self.config.stock_controller, alive.key),
                "leave the work to it, or stop it and start rollscope again with --take-over",
            ));
        }
        let is_holder = leases.own.as_ref().is_some_and(|own| own.holder == self.identity);
        self.missed_a_term |= std::mem::replace(&mut self.has_looked, true) && !is_holder;
        let mut spec =
            json!({"holderIdentity": self.identity, "leaseDurationSeconds": DURATION_SECONDS, "renewTime": micro(now)});
        let Some(own) = &leases.own else {
            // Whoever held a Lease that has been deleted goes on writing until it would have lapsed.
            if self.observed.as_ref().is_some_and(|(_, since)| now < time::after(*since, DURATION_SECONDS)) {
                return Decision::Wait("the holder of the deleted Lease".to_owned());
            }
            spec["acquireTime"] = micro(now).into();
            let create = Write::create(Kind::Lease, self.config.own(), json!({ "spec": spec }), "take the Lease");
            return Decision::Claim(create);
        };
        if own.holder != self.identity {
            if own.holder.starts_with(HOLDER_PREFIX) && !self.has_expired(own, now) {
                return Decision::Wait(own.holder.clone());
            }
            spec["acquireTime"] = micro(now).into();
            spec["leaseTransitions"] = own.transitions.saturating_add(1).into();
        }
        Decision::Claim(patch(own, json!({"metadata": {"annotations": {RELEASED: null}}, "spec": spec})))
    }

    pub fn release(&self, leases: &Leases, now: Time) -> Option<Write> {
        let own = leases.own.as_ref().filter(|own| own.holder == self.identity)?;
        let spec = json!({"holderIdentity": "", "leaseDurationSeconds": 1, "renewTime": micro(now)});
        Some(patch(own, json!({"metadata": {"annotations": {RELEASED: micro(now)}}, "spec": spec})))
    }

    fn has_expired(&mut self, lease: &Lease, now: Time) -> bool {
        self.observed.take_if(|(version, _)| *version != lease.version);
        let (_, since) = self.observed.get_or_insert_with(|| (lease.version.clone(), now));
        now >= time::after(*since, lease.seconds)
    }
}

fn patch(lease: &Lease, patch: Value) -> Write {
    Write::new(
        Kind::Lease,
        lease.key.clone(),
        Operation::Patch(Guard::Version(lease.version.clone()), patch),
        "hold the Lease",
    )
}

/// A server refuses a Lease's times unless they have exactly six decimals.
fn micro(at: Time) -> String {
    at.to_rfc3339_opts(SecondsFormat::Micros, true)
}

/// Whether a loop may write.
#[derive(Debug, Clone, PartialEq)]
pub enum LeaderState {
    /// The loop runs without leader election, as in the demo.
    NoLease,
    Acquiring,
    /// The loop holds the Lease. The time was taken just before the last renewal was sent.
    Leading(Time),
    Standby(String),
    InDoubt(Failure),
    /// The loop has stopped for good.
    Halted(Problem),
}

impl LeaderState {
    pub fn permits(&self, now: Time) -> bool {
        match self {
            Self::NoLease => true,
            // A clock that has been set back says nothing about how old the renewal is.
            Self::Leading(renewed) => {
                (time::after(*renewed, -1)..time::after(*renewed, RENEW_DEADLINE_SECONDS)).contains(&now)
            }
            _ => false,
        }
    }

    pub fn halt(&self) -> Option<&Problem> {
        if let Self::Halted(problem) = self { Some(problem) } else { None }
    }
}
