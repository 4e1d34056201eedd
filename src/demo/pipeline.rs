//! The scenario's release pipeline, which uses the same actions as a person.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};

use super::{Application, Delivery, edits};
use crate::{
    actions::{
        Operator,
        promote::{Check, OnFailure, Pace, Promote, Ship},
    },
    api::{Identity, Key, Kind, Operation, Query, RolloutKind, RolloutRef, Write},
    cluster::embedded::Embedded,
    rollout::Action,
};

const BAKE: Duration = Duration::from_secs(20);

pub enum Job {
    Pause(RolloutRef),
    Promote(RolloutRef),
    /// A promotion whose command applies this version of the application.
    Release(Application),
}

impl Job {
    /// A job that is refused, because the user is acting on that rollout, is dropped.
    pub async fn run(self, operator: Operator, checks: Vec<Arc<dyn Check>>, hub: Arc<Embedded>) {
        let (rollout, command) = match self {
            Self::Pause(rollout) => {
                return drop(operator.carry_out(&rollout, Action::pause("a release is coming"), None).await);
            }
            Self::Promote(rollout) => (rollout, None),
            Self::Release(application) => {
                (application.rollout(), Some(Arc::new(Apply { hub, application }) as Arc<dyn Ship>))
            }
        };
        let pace = Pace { bake: BAKE, timeout: BAKE * 60, on_failure: OnFailure::Undo, ..Pace::default() };
        drop(Promote { rollout, pace, checks, command }.run(&operator, std::future::pending()).await);
    }
}

impl Application {
    pub fn rollout(&self) -> RolloutRef {
        match self.delivery {
            Delivery::Rolling | Delivery::Staged => RolloutRef::placement(Key::global(&self.name)),
            Delivery::Karmada => RolloutRef::karmada_policy(Key::new(&self.name, &self.name)),
            Delivery::CloneSet => RolloutRef { kind: RolloutKind::CloneSet, key: Key::new(&self.name, "web") },
        }
    }
}

/// Stands in for `kubectl apply --server-side --prune`. It leaves the placement or the policy as it is.
struct Apply {
    hub: Arc<Embedded>,
    application: Application,
}

impl Apply {
    fn apply(&self) -> Result<(), String> {
        let objects = self.application.objects();
        let discovery = self.hub.discover_now();
        let send = |write: Write| {
            self.hub.write_now(&Write { manager: "pipeline", ..write }).map(drop).map_err(|failure| failure.to_string())
        };
        for object in &objects {
            let identity = Identity::of(object);
            let kind = discovery
                .find(object["apiVersion"].as_str().unwrap_or_default(), &identity.kind)
                .ok_or_else(|| format!("{} is not served", identity.kind))?;
            match kind {
                Kind::ClusterPlacement | Kind::KarmadaPolicy => {}
                Kind::CloneSet => {
                    let mut patch = object.clone();
                    patch["spec"] = serde_json::json!({"template": object["spec"]["template"]});
                    edits::patch(&self.hub, &patch)?;
                }
                _ => {
                    let apply = Operation::Apply { guard: None, object: object.clone(), force: true };
                    send(Write::new(kind, identity.key(), apply, "demo"))?;
                }
            }
        }
        for job in self.hub.list_now(&Query::all(Kind::Job).within(&self.application.name)) {
            if objects.iter().all(|object| Identity::of(object).key() != job.key()) {
                send(Write::delete(Kind::Job, job.meta(), "demo"))?;
            }
        }
        Ok(())
    }
}

impl Ship for Apply {
    fn name(&self) -> &str {
        "kubectl"
    }

    fn run(&self) -> BoxFuture<'_, Result<(), String>> {
        async { self.apply().map_err(|why| format!("failed: {why}")) }.boxed()
    }
}
