//! Sending writes that are planned again after a conflict.

use std::collections::BTreeSet;

use crate::{
    actions::{Operator, dry_run::refused},
    api::{Failure, Problem, Write},
    cluster::Sequence,
};

pub const ATTEMPTS: usize = 8;

/// Plans and writes until no write meets a conflict. It returns the writes that were made.
pub async fn write_afresh<Planning>(operator: &Operator, plan: impl Fn() -> Planning) -> Result<Vec<Write>, Problem>
where
    Planning: Future<Output = Result<Vec<Write>, Problem>>,
{
    let mut made = Vec::new();
    for _ in 0..ATTEMPTS {
        let mut sequence = Sequence::default();
        let mut in_conflict = BTreeSet::new();
        for write in plan().await? {
            if in_conflict.contains(&write.key) {
                continue;
            }
            match sequence.write(&*operator.cluster.writer, &write).await {
                Ok(_) => made.push(write),
                Err(Failure::Conflict) => in_conflict.extend([write.key]),
                Err(failure) => return Err(refused(&write, &failure)),
            }
        }
        if in_conflict.is_empty() {
            return Ok(made);
        }
    }
    Err(Problem::new(format!("the objects kept changing through {ATTEMPTS} attempts"), "run it again in a moment"))
}
