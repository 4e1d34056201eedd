//! Reading the state once, for commands.

use std::collections::BTreeSet;

use futures::future::join_all;

use crate::{
    api::{Change, Failure, Kind, Problem, Query, RolloutKind, RolloutRef, RolloutSearch, Time, command, next_step},
    cluster::{Freshness, Reader},
    state::{Scope, State, SyncState, Table},
};

/// Adds to `state` what each query finds, or why it found nothing.
pub async fn load_into(state: &mut State, reader: &dyn Reader, queries: &[Query], freshness: Freshness, now: Time) {
    let lists = join_all(queries.iter().map(|query| reader.list(query, freshness))).await;
    for (query, list) in queries.iter().zip(lists) {
        state.apply(query.kind, list.map_or_else(Change::Interrupted, Change::Listed), now);
    }
}

/// The rollouts' own objects are read first, and consistently when there is only one: a step's
/// claim is safe only if its bindings are at least as new as the placement that guards it.
pub async fn load(reader: &dyn Reader, scope: &Scope, freshness: Freshness, now: Time) -> State {
    let mut state = State::read_from(reader.provenance());
    let roots: Vec<_> = scope.rollout_kinds().into_iter().map(|kind| scope.root(kind)).collect();
    load_into(
        &mut state,
        reader,
        &roots,
        if matches!(scope, Scope::One(_)) { Freshness::Consistent } else { freshness },
        now,
    )
    .await;
    let freshness = match (freshness, scope) {
        (Freshness::AsNewAsPlacement(_), Scope::One(rollout)) => {
            let own = state.record(rollout.kind.kind(), &rollout.key);
            Freshness::AsNewAsPlacement(own.and_then(|record| record.meta().resource_version.parse().ok()))
        }
        (other, _) => other,
    };
    let wanted = scope.wanted(&state);
    load_into(&mut state, reader, &wanted, freshness, now).await;
    let mut more = scope.wanted(&state);
    more.retain(|query| !wanted.contains(query));
    load_into(&mut state, reader, &more, freshness, now).await;
    state
}

/// The rollout that a user's spelling names. A bare name is a policy's only when nothing else has it.
pub async fn find(reader: &dyn Reader, search: &RolloutSearch, now: Time) -> Result<RolloutRef, Problem> {
    let (listed, policies) = search.split();
    let first = listed.as_ref().unwrap_or(search);
    let state = look_for(reader, first, now).await;
    let mut known = state.rollouts_of(&first.kinds);
    if let (Some(_), Some(policies)) = (&listed, &policies)
        && !known.iter().any(|rollout| search.matches(rollout))
    {
        known.extend(look_for(reader, policies, now).await.policies());
    }
    if !known.iter().any(|rollout| search.matches(rollout)) {
        check_access(&state, &first.kinds)?;
    }
    search.resolve(&known)
}

/// Reads as little as it takes to find the rollout.
async fn look_for(reader: &dyn Reader, search: &RolloutSearch, now: Time) -> State {
    let mut state = State::read_from(reader.provenance());
    let scope = Scope::within(search.namespace.as_deref());
    let roots: Vec<_> = search.kinds.iter().map(|kind| scope.root(*kind)).collect();
    load_into(&mut state, reader, &roots, Freshness::Cached, now).await;
    if search.resolve(&state.rollouts_of(&search.kinds)).is_ok() {
        return state;
    }
    // It may be newer than the cache, or known only by its bindings or its template.
    load_into(&mut state, reader, &roots, Freshness::Consistent, now).await;
    let kinds: BTreeSet<_> = search.kinds.iter().flat_map(|kind| state.kinds_to_search(*kind)).collect();
    // Works are in their clusters' namespaces.
    let namespace = |kind| if matches!(kind, Kind::Work | Kind::KarmadaWork) { "" } else { scope.namespace() };
    let traces: Vec<_> = kinds.into_iter().map(|kind| Query::all(kind).within(namespace(kind))).collect();
    load_into(&mut state, reader, &traces, Freshness::Cached, now).await;
    // The policy that was meant for a template may be in another namespace.
    let policies = Query::all(Kind::KarmadaPolicy);
    let looked_nearby = traces.iter().any(|query| query.kind == policies.kind && *query != policies);
    if looked_nearby && search.resolve(&state.rollouts_of(&search.kinds)).is_err() {
        load_into(&mut state, reader, &[policies], Freshness::Cached, now).await;
    }
    state
}

/// Fails when there is nothing to show, and that is not because there are no rollouts.
pub fn check_access(state: &State, kinds: &[RolloutKind]) -> Result<(), Problem> {
    if !state.rollouts_of(kinds).is_empty() {
        return Ok(());
    }
    let failures: Vec<_> = kinds
        .iter()
        .filter_map(|kind| match state.feed(kind.kind()) {
            SyncState::Unavailable(failure) => Some((kind.kind(), failure)),
            _ => None,
        })
        .collect();
    let any_readable = kinds.iter().any(|kind| state.feed(kind.kind()).has_data());
    let names = || crate::api::text::some_of(kinds.iter().map(|kind| kind.kind().qualified()), 5);
    let Some((kind, failure)) =
        failures.iter().find(|(_, failure)| !matches!(failure, Failure::NotServed | Failure::NotInDump))
    else {
        return match failures.first() {
            _ if any_readable => Ok(()),
            Some((_, Failure::NotInDump)) => Err(Problem::new(
                format!("the dump has no rollouts: none of {}", names()),
                next_step!["collect everything with ", command!("rollscope dump > hub.json")],
            )),
            Some(_) => Err(Problem::new(
                format!("the server has no CRD for {}", names()),
                next_step![
                    "choose the hub with --context; on an empty test cluster, run ",
                    command!("rollscope crds | kubectl create -f -")
                ],
            )),
            None => Ok(()),
        };
    };
    Err(match failure {
        Failure::Forbidden(message) => Problem::new(
            format!("forbidden: {message}"),
            next_step![
                "check with ",
                command!("kubectl auth can-i list {}", kind.qualified()),
                "; if you may read only one namespace, pass -n NAMESPACE"
            ],
        ),
        Failure::Unauthorized(_) => Problem::new(
            failure.to_string(),
            next_step!["log in again, and check with ", command!("kubectl auth whoami")],
        ),
        _ => Problem::new(
            failure.to_string(),
            next_step![
                "check the network and the context with ",
                command!("kubectl cluster-info"),
                ", or choose another with --context"
            ],
        ),
    })
}

pub async fn load_tables(reader: &dyn Reader, queries: Vec<Query>, now: Time) -> Vec<Table> {
    let mut tables = Vec::new();
    for query in queries {
        let mut table = Table::new();
        table.apply(reader.list(&query, Freshness::Cached).await.map_or_else(Change::Interrupted, Change::Listed), now);
        tables.push(table);
    }
    tables
}
