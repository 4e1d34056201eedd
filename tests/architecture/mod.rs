//! The rules of `docs/architecture.md` about what may import what.

mod imports;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use imports::Module;

/// Top first.
const LAYERS: [&str; 14] = [
    "cli",
    "ui",
    "demo",
    "actions",
    "engine",
    "agent",
    "observe",
    "estimator",
    "systems",
    "rollout",
    "page",
    "state",
    "cluster",
    "api",
];
const SYSTEMS: [&str; 3] = ["kubefleet", "karmada", "kruise"];
/// The parts of a system, top first.
const PARTS: [&str; 3] = ["explain", "act", "decide"];

/// Fails with every import for which `is_forbidden(importer, imported)` holds.
#[track_caller]
fn forbid(is_forbidden: impl Fn(&Module, &Module) -> bool) {
    let graph = imports::graph();
    let all: Vec<_> = graph.iter().flat_map(|(from, imported)| imported.iter().map(move |to| (from, to))).collect();
    assert!(all.len() > 1000, "only {} imports were found, so the sources were not understood", all.len());
    let broken = all.into_iter().filter(|(from, to)| is_forbidden(from, to));
    let broken: Vec<_> = broken.map(|(from, to)| format!("{} imports {}", from.join("/"), to.join("/"))).collect();
    assert!(broken.is_empty(), "\n{}", broken.join("\n"));
}

fn layer(module: &Module) -> usize {
    LAYERS.iter().position(|layer| *layer == module[0]).unwrap_or_else(|| panic!("{} is not a layer", module[0]))
}

/// The system whose folder or file this is, in any layer.
fn system(module: &Module) -> Option<&String> {
    module.get(1).filter(|name| SYSTEMS.contains(&name.as_str()))
}

#[test]
fn imports_point_down() {
    forbid(|from, to| layer(from) > layer(to));
}

#[test]
fn no_system_imports_another() {
    forbid(|from, to| system(from).zip(system(to)).is_some_and(|(from, to)| from != to));
}

#[test]
fn within_a_system_explain_is_above_act_and_act_above_decide() {
    let part = |module: &Module| PARTS.iter().position(|part| module.get(2).is_some_and(|name| name == part));
    forbid(|from, to| part(from).zip(part(to)).is_some_and(|(from, to)| from > to));
}

#[test]
fn the_pure_layers_do_not_import_the_port() {
    forbid(|from, to| ["systems", "rollout", "page", "state"].contains(&from[0].as_str()) && to[0] == "cluster");
}

#[test]
fn shared_code_reaches_a_system_only_through_the_trait() {
    // These hold the flags that name a system: `--reconcile` and `--estimator`.
    let names_a_system = |module: &Module| module.len() > 1 && ["loops", "estimators"].contains(&module[1].as_str());
    forbid(|from, to| {
        ["cli", "ui", "actions", "engine", "observe", "rollout", "page"].contains(&from[0].as_str())
            && !(from[0] == "cli" && names_a_system(from))
            && system(to).is_some()
    });
}

/// The shortest way from `start` back to itself.
fn circle<'a>(graph: &'a BTreeMap<Module, BTreeSet<Module>>, start: &'a Module) -> Option<Vec<&'a Module>> {
    let mut ways = VecDeque::from([vec![start]]);
    let mut seen = BTreeSet::new();
    while let Some(way) = ways.pop_front() {
        for next in &graph[*way.last().unwrap()] {
            if next == start {
                return Some(way);
            }
            if seen.insert(next) {
                ways.push_back([&way[..], &[next]].concat());
            }
        }
    }
    None
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let graph = imports::graph();
    let circles = graph.keys().filter_map(|start| circle(&graph, start));
    let circles: Vec<_> =
        circles.map(|way| way.iter().map(|module| module.join("/")).collect::<Vec<_>>().join(" -> ")).collect();
    assert!(circles.is_empty(), "\n{}", circles.join("\n"));
}
