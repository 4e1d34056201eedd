//! A policy's clusters, each as its worst binding leaves it.

use super::members::{Member, Members};
use crate::{
    api::Name,
    page::Tone,
    rollout::{Cell, Counted, Group, Mark, Target, TargetState},
    systems::karmada::explain::report::GROUPS,
};

/// What one binding says of one cluster.
struct Piece<'a> {
    binding: &'a Name,
    target: Target,
}

fn piece<'a>(member: &Member<'a>, cluster: &Name) -> Option<Piece<'a>> {
    let binding = &member.rollout.key.name;
    if member.is_unplaced() {
        let (state, detail) = match &member.analysis {
            Some(_) => (TargetState::Pending, "not scheduled yet"),
            None => (TargetState::Unknown, "no binding to read"),
        };
        let blank = Target::unknown(cluster, (member.rollout.kind.kind(), member.rollout.key.clone()));
        return Some(Piece { binding, target: Target { state, detail: detail.to_owned(), ..blank } });
    }
    let mut target = member.report.target(cluster)?.clone();
    if let Some(copy) = member.copy(cluster) {
        target.updated = member.is_updated(copy);
        if copy.is_settled() && member.may_hide_edit(copy) {
            target.caveat = None;
            target.state = TargetState::Unknown;
            target.detail = "held, and its template is not read".to_owned();
        }
    }
    Some(Piece { binding, target })
}

fn replicas(pieces: &[Piece]) -> Counted {
    let counted = pieces.iter().filter_map(|piece| match piece.target.counted {
        Counted::Replicas { ready, desired } if desired > 0 => Some((ready, desired)),
        _ => None,
    });
    let desired = counted.clone().fold(0, |sum: i32, (_, desired)| sum.saturating_add(desired));
    let ready = counted.map(|(ready, _)| ready).try_fold(0, |sum: i32, ready| Some(sum.saturating_add(ready?)));
    if desired > 0 { Counted::Replicas { ready, desired } } else { Counted::NotAtAll }
}

fn target(members: &Members, cluster: &Name, place: Option<usize>) -> Option<Target> {
    let pieces: Vec<_> = members.all.iter().filter_map(|member| piece(member, cluster)).collect();
    // A piece that has drifted or is not checked must not hide one that is still on its way.
    let rank = |target: &Target| {
        let is_ready = target.state == TargetState::Ready;
        let is_settled = is_ready || target.lacks_only_health();
        (is_settled, is_settled && target.updated, Cell::of(target), is_ready)
    };
    let worst = pieces.iter().min_by_key(|piece| rank(&piece.target))?;
    let cell = Cell::of(&worst.target);
    let detail = match pieces.iter().filter(|piece| Cell::of(&piece.target) == cell).count() {
        _ if cell == Cell::Done || pieces.iter().all(|piece| piece.target.detail == worst.target.detail) => {
            worst.target.detail.clone()
        }
        1 => format!("{}: {}", worst.binding, worst.target.detail),
        alike => format!("{}: {}, and {} more", worst.binding, worst.target.detail, alike - 1),
    };
    let mut marks = Vec::new();
    if place == Some(1) {
        marks.push(Mark::Next("next step".to_owned()));
    } else if members.paused.as_ref().is_ok_and(|paused| paused.found_held(cluster)) {
        marks.push(Mark::Note(Tone::Faint, "held before the pause".to_owned()));
    }
    marks.extend(pieces.iter().find_map(|piece| piece.target.drift()).map(|words| Mark::Drift(words.to_owned())));
    let mut staying = pieces.iter().filter(|piece| piece.target.state != TargetState::Leaving).peekable();
    Some(Target {
        labels: pieces
            .iter()
            .map(|piece| &piece.target.labels)
            .find(|labels| !labels.is_empty())
            .cloned()
            .unwrap_or_default(),
        revision: members.generation_on(cluster).map(|generation| generation.to_string().into()).unwrap_or_default(),
        updated: staying.peek().is_some() && staying.all(|piece| piece.target.updated),
        stuck_at: pieces.iter().filter_map(|piece| piece.target.stuck_at).min(),
        counted: replicas(&pieces),
        earlier_images: pieces.iter().flat_map(|piece| &piece.target.earlier_images).cloned().collect(),
        hand_set_image: pieces.iter().find_map(|piece| piece.target.hand_set_image.clone()),
        detail,
        marks,
        place,
        ..worst.target.clone()
    })
}

pub fn is_done(members: &Members, cluster: &Name) -> bool {
    let is_done =
        |member: &Member| !member.is_unplaced() && member.copy(cluster).is_none_or(|copy| member.is_done(copy));
    members.all.iter().all(is_done)
}

pub fn lacks_only_health(members: &Members, cluster: &Name) -> bool {
    let is_settled = |member: &Member| {
        !member.is_unplaced() && member.copy(cluster).is_none_or(|copy| copy.is_settled() && member.is_updated(copy))
    };
    members.all.iter().all(is_settled) && !is_done(members, cluster)
}

pub fn groups(members: &Members) -> Vec<Group> {
    let mut groups = GROUPS.map(|title| Group { title, targets: Vec::new() });
    let [healthy, unhealthy, unapplied, held, leaving] = &mut groups;
    let order = members.step_order();
    for cluster in &members.clusters {
        let place = order.iter().position(|name| name == cluster).map(|at| at + 1);
        let Some(target) = target(members, cluster, place) else { continue };
        let group = if members.holds(cluster) {
            &mut *held
        } else if is_done(members, cluster) {
            &mut *healthy
        } else if target.updated {
            &mut *unhealthy
        } else {
            &mut *unapplied
        };
        group.targets.push(target);
    }
    let own = members.all.iter().filter(|member| !member.is_dependency);
    for evicted in own.flat_map(|member| member.report.targets()) {
        let is_listed =
            members.clusters.contains(&&evicted.name) || leaving.targets.iter().any(|other| other.id == evicted.id);
        if !is_listed {
            leaving.targets.push(evicted.clone());
        }
    }
    groups.into()
}
