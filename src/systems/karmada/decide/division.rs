//! Dividing replicas in proportion to weights, by the Sainte-Laguë method that Karmada's scheduler uses.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::Name;

/// Each cluster's replicas.
pub type Shares = BTreeMap<Name, i32>;

/// `weights` are positive, in the order in which ties are decided.
fn apportion(replicas: i32, weights: &[(&Name, i64)]) -> Shares {
    let total: i128 = weights.iter().map(|(_, weight)| i128::from(*weight)).sum();
    // Every cluster gets at least this many, so that only a few replicas are left to hand out one by one.
    let certain = (i128::from(replicas) - weights.len() as i128).max(0);
    let mut seats: Vec<_> = weights.iter().map(|(_, weight)| certain * i128::from(*weight) / total).collect();
    for _ in seats.iter().sum::<i128>()..i128::from(replicas) {
        let claim = |one: usize, against: usize| i128::from(weights[one].1) * (2 * seats[against] + 1);
        let best = |one: &usize, other: &usize| {
            claim(*other, *one).cmp(&claim(*one, *other)).then(seats[*one].cmp(&seats[*other]))
        };
        let Some(next) = (0..weights.len()).min_by(best) else { break };
        seats[next] += 1;
    }
    weights
        .iter()
        .zip(seats)
        .filter(|(_, seats)| *seats > 0)
        .map(|((name, _), seats)| ((*name).clone(), seats as i32))
        .collect()
}

/// The shares, and the clusters whose share hangs on a tie. A tie is guessed to stay as near to `present` as it can.
pub fn divide(replicas: i32, weights: &BTreeMap<&Name, i64>, present: &Shares) -> (Shares, BTreeSet<Name>) {
    let mut weights: Vec<_> =
        weights.iter().map(|(name, weight)| (*name, *weight)).filter(|(_, weight)| *weight > 0).collect();
    let forwards = apportion(replicas, &weights);
    weights.reverse();
    let backwards = apportion(replicas, &weights);
    let names = || weights.iter().map(|(name, _)| *name);
    let tied = names().filter(|name| forwards.get(*name) != backwards.get(*name)).cloned().collect();
    let share = |shares: &Shares, name: &Name| i64::from(shares.get(name).copied().unwrap_or(0));
    let distance =
        |shares: &Shares| names().map(|name| (share(shares, name) - share(present, name)).abs()).sum::<i64>();
    (if distance(&backwards) < distance(&forwards) { backwards } else { forwards }, tied)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn divided(replicas: i32, weights: &[i64]) -> (Vec<i32>, usize) {
        let names: Vec<Name> = (0..weights.len()).map(|at| format!("m{at}").into()).collect();
        let (shares, tied) = divide(replicas, &names.iter().zip(weights.iter().copied()).collect(), &Shares::new());
        (names.iter().map(|name| shares.get(name).copied().unwrap_or(0)).collect(), tied.len())
    }

    #[test]
    fn replicas_follow_the_weights_and_a_tie_is_told() {
        assert_eq!(divided(9, &[1, 2]), (vec![3, 6], 0));
        assert_eq!(divided(9, &[1, 3]), (vec![2, 7], 0));
        // The textbook example of the method.
        assert_eq!(divided(7, &[53_000, 24_000, 23_000]), (vec![3, 2, 2], 0));
        assert_eq!(divided(3, &[1, 1]), (vec![2, 1], 2));
        assert_eq!(divided(i32::MAX, &[1, 0]), (vec![i32::MAX, 0], 0));
    }
}
