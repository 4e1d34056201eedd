//! A rollout's targets as rows: under headings, with many that are alike folded into one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{
    api::{Name, text},
    rollout::{Cell, Forecast, Gate, Group, Report, Target, Versions, wording},
};

/// More rows than this with the same version, state and message become one.
const MAX_ALIKE: usize = 5;

#[derive(Debug, Clone, PartialEq)]
pub enum Grouping {
    Stage,
    Category,
    Wave,
    Version,
    Label(Name),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entry {
    Heading(String),
    /// By `Target::id`.
    Target(Name),
    Fold(Fold),
    /// The position of a stage, and of the gate among that stage's.
    Gate(usize, usize),
    /// Text under the last group.
    Note(String),
}

#[derive(Debug, Clone, Eq)]
pub struct Fold {
    /// What its members have in common. It stays the same fold while members come and go.
    pub key: String,
    pub members: Vec<Name>,
    pub open: bool,
}

impl PartialEq for Fold {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Ord for Fold {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.key.cmp(&other.key)
    }
}

impl PartialOrd for Fold {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// The label keys that tell some of these apart from others, and that fewer than all have a value of their own for.
/// Those that make real groups come first, and of them a region.
pub fn useful_labels<'a>(labels: impl Iterator<Item = (&'a Name, &'a Name)>, items: usize) -> Vec<Name> {
    let mut values = BTreeMap::<_, (usize, BTreeSet<_>)>::new();
    for (key, value) in labels {
        let (count, seen) = values.entry(key).or_default();
        *count += 1;
        seen.insert(value);
    }
    let useful =
        values.into_iter().filter(|(_, (count, seen))| seen.len() < items.max(3) && (seen.len() > 1 || *count < items));
    let mut keys: Vec<_> =
        useful.map(|(key, (_, seen))| (seen.len() * 3 > items * 2, !key.ends_with("region"), key)).collect();
    keys.sort();
    keys.into_iter().map(|(.., key)| key.clone()).collect()
}

impl Grouping {
    pub fn initial(report: &Report) -> Self {
        if report.stages.is_empty() { Self::Category } else { Self::Stage }
    }

    pub fn next(&self, report: &Report) -> Self {
        let labels = report.targets().flat_map(|target| target.labels.iter());
        let labels = useful_labels(labels, report.targets().count()).into_iter().map(Self::Label);
        let stage = (!report.stages.is_empty()).then_some(Self::Stage);
        let all: Vec<_> = stage.into_iter().chain([Self::Category, Self::Wave, Self::Version]).chain(labels).collect();
        all.iter().skip_while(|other| *other != self).nth(1).unwrap_or(&all[0]).clone()
    }

    pub fn word(&self) -> &str {
        match self {
            Self::Stage => "stage",
            Self::Category => "category",
            Self::Wave => "wave",
            Self::Version => "version",
            Self::Label(key) => key,
        }
    }
}

pub fn gate(report: &Report, stage: usize, at: usize) -> Option<&Gate> {
    let stage = report.stages.get(stage)?;
    stage.before.iter().chain(&stage.after).nth(at)
}

/// `▸ 25 clusters`.
pub fn fold_name(fold: &Fold, report: &Report) -> String {
    let noun = report.summary.rollout.kind.target_noun();
    format!("{} {}", if fold.open { "▾" } else { "▸" }, text::count(fold.members.len(), noun))
}

/// A category that is a version is called by that.
fn title(group: &Group, report: &Report, versions: &Versions) -> String {
    let mut names = group.targets.iter().map(|target| versions.name_on(&target.name, &target.revision));
    let name = names.next().filter(|first| !first.is_empty() && names.all(|other| other == *first));
    let latest = report.release.as_ref().map(|release| versions.name(&release.revision));
    match (group.title, name) {
        (Group::NEW, Some(name)) => format!("On {name}"),
        // After an undo, the hub has a new snapshot of what these have run all along.
        (Group::OLD, Some(name))
            if Some(&name) == latest.as_ref()
                && group
                    .targets
                    .iter()
                    .all(|target| report.release.iter().all(|one| one.revision != target.revision)) =>
        {
            format!("Never left {name}")
        }
        (Group::OLD, Some(name)) => format!("Still on {name}"),
        (title, _) => title.to_owned(),
    }
}

/// `open` has the keys of the folds that are unfolded. `arrange` filters and sorts the targets of one group.
pub fn entries(
    report: &Report,
    grouping: &Grouping,
    versions: &Versions,
    forecast: Option<&Forecast>,
    open: &[String],
    arrange: &dyn Fn(&mut Vec<&Target>),
) -> Vec<Entry> {
    let shown = || report.targets();
    let mut entries = Vec::new();
    let groups: Vec<(String, Vec<&Target>)> = match grouping {
        Grouping::Category => {
            report.groups.iter().map(|group| (title(group, report, versions), group.targets.iter().collect())).collect()
        }
        Grouping::Version => grouped(shown(), |target| {
            (
                !target.updated,
                Some(versions.name_of(target)).filter(|name| !name.is_empty()).unwrap_or("No version".to_owned()),
            )
        }),
        Grouping::Label(key) => grouped(shown(), |target| {
            target.labels.get(key).map_or((true, format!("No {key}")), |value| (false, format!("{key}={value}")))
        }),
        Grouping::Wave => {
            let waves = forecast.into_iter().flat_map(|forecast| forecast.waves.iter().zip(1..));
            let waves: HashMap<_, usize> =
                waves.flat_map(|(wave, number)| wave.targets.iter().map(move |name| (name, number))).collect();
            grouped(shown(), |target| match waves.get(&target.name) {
                Some(number) => (*number, format!("Wave {number}")),
                None if target.updated => (0, "Already updated".to_owned()),
                None => (usize::MAX, "In no wave".to_owned()),
            })
        }
        Grouping::Stage => {
            let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
            shown().for_each(|target| by_name.entry(&target.name).or_default().push(target));
            for (position, stage) in report.stages.iter().enumerate() {
                entries.push(Entry::Heading(wording::targets::stage_title(stage)));
                let mut gates = (0..stage.before.len() + stage.after.len()).map(|at| Entry::Gate(position, at));
                entries.extend(gates.by_ref().take(stage.before.len()));
                let mut targets = stage.clusters.iter().filter_map(|name| by_name.remove(name)).flatten().collect();
                arrange(&mut targets);
                fold(&mut entries, &stage.name, targets, open);
                entries.extend(gates);
            }
            vec![("In no stage".to_owned(), by_name.into_values().flatten().collect())]
        }
    };
    for (title, mut targets) in groups {
        arrange(&mut targets);
        entries.extend((!targets.is_empty()).then(|| Entry::Heading(format!("{title} ({})", targets.len()))));
        fold(&mut entries, &title, targets, open);
    }
    entries
}

/// `group` gives a target's group as its place in the order, and its title.
fn grouped<'a, K: Ord>(
    targets: impl Iterator<Item = &'a Target>,
    group: impl Fn(&Target) -> (K, String),
) -> Vec<(String, Vec<&'a Target>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    targets.for_each(|target| groups.entry(group(target)).or_default().push(target));
    groups.into_iter().map(|((_, title), targets)| (title, targets)).collect()
}

/// The exceptions come first, then the folds.
fn fold(entries: &mut Vec<Entry>, group: &str, targets: Vec<&Target>, open: &[String]) {
    fn likeness(target: &Target) -> (Cell, &Name, &String, Option<&str>) {
        (Cell::of(target), &target.revision, &target.detail, target.drift())
    }
    let mut alike = BTreeMap::<_, Vec<Name>>::new();
    targets.iter().for_each(|target| alike.entry(likeness(target)).or_default().push(target.id.clone()));
    alike.retain(|_, members| members.len() > MAX_ALIKE);
    entries.extend(
        targets
            .iter()
            .filter(|target| !alike.contains_key(&likeness(target)))
            .map(|target| Entry::Target(target.id.clone())),
    );
    for (likeness, members) in alike {
        let key = format!("{group} {likeness:?}");
        let open = open.contains(&key);
        let unfolded: Vec<_> = members.iter().filter(|_| open).cloned().map(Entry::Target).collect();
        entries.push(Entry::Fold(Fold { key, members, open }));
        entries.extend(unfolded);
    }
}
