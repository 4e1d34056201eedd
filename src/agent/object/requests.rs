//! The dry runs and writes that compare an object with its manifest and apply it.

use serde_json::{Value, json};

use super::{Degraded, ObjectSync, StepError, meta};
use crate::{
    api::{
        Failure, Guard, Operation, Write,
        kubefleet::{ApplyMethod, Comparison, Difference, WhenToApply},
    },
    systems::kubefleet::decide::member::{compare, handover, outcome::Processing},
};

const FIELD_CONFLICT: &str = "another manager holds a field, and serverSideApplyConfig.force is not set";

impl ObjectSync<'_> {
    pub(super) async fn compare(&self, live: &Value) -> Result<(Vec<Difference>, Degraded), Failure> {
        let body = &self.manifest.body;
        if self.spec.apply_strategy.comparison_option == Comparison::Full {
            return Ok((compare::differences(body, live), Degraded(false)));
        }
        let dry_run = Write {
            dry_run: true,
            ..self.apply((&meta(live)).into(), handover::with_generated_fields(body.clone(), live), true)
        };
        match self.clients.write_member(dry_run).await {
            Ok(would_be) => Ok((compare::differences(&would_be, live), Degraded(false))),
            Err(Failure::Invalid(_)) => Ok((compare::differences(body, live), Degraded(true))),
            Err(failure) => Err(failure),
        }
    }

    pub(super) async fn write(&self, live: Option<&Value>) -> Result<Value, StepError> {
        let kind = self.manifest.kind;
        let strategy = &self.spec.apply_strategy;
        let failed = self.step_error(Processing::ManifestApplyFailed);
        let object = self.manifest.stamped(self.owner, strategy.method);
        // An apply would also create it, but would not notice if someone else just had.
        let Some(live) = live else {
            let create = Write::new(kind, self.manifest.key(), Operation::Create(object), self.reason());
            return self.clients.write_member(create).await.map_err(failed);
        };
        let mut current = meta(live);
        if let Some(fields) = handover::adopted_fields(live) {
            let patch = json!({"metadata": {"managedFields": fields}});
            let adopt = Write::patch(kind, &current, patch, "own its fields, so that dropped ones are removed");
            current = meta(&self.clients.write_member(adopt).await.map_err(&failed)?);
        }
        let guard = if strategy.when_to_apply == WhenToApply::IfNotDrifted {
            (&current).into()
        } else {
            Guard::Uid(current.uid)
        };
        let force = handover::is_forced(strategy, live);
        let apply = self.apply(guard, handover::with_generated_fields(object.clone(), live), force);
        let written = self.clients.write_member(apply).await.map_err(|failure| match failure {
            Failure::Server { code: 409, message, .. } => {
                failed(Failure::Invalid(format!("{FIELD_CONFLICT}: {message}")))
            }
            failure => failed(failure),
        })?;
        let dropped = handover::dropped_fields(live, &object, &written);
        let Some(patch) = dropped.filter(|_| strategy.method == ApplyMethod::ClientSideApply) else {
            return Ok(written);
        };
        let removal = Operation::Patch(Guard::Uid(meta(&written).uid), patch);
        let removal = Write::new(kind, self.manifest.key(), removal, "remove the fields that the manifest dropped");
        self.clients.write_member(removal).await.map_err(failed)
    }

    fn apply(&self, guard: Guard, object: Value, force: bool) -> Write {
        let apply = Operation::Apply { guard: Some(guard), object, force };
        Write::new(self.manifest.kind, self.manifest.key(), apply, self.reason())
    }

    fn reason(&self) -> String {
        format!("Work {} lists it", self.owner.name)
    }
}
