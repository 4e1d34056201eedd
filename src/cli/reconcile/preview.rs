//! `rollscope plan --reconcile`.

use serde_json::{Value, json};

use crate::{
    api::{Problem, Write},
    cli::{globals::Globals, loops, loops::LoopName, output, output::Format},
    engine,
    engine::Planned,
    page::{Line, Page, Tone, parts},
};

pub async fn plan(globals: &Globals, only: Option<&str>, names: &[LoopName]) -> Result<(), Problem> {
    if globals.from.is_some() && names.contains(&LoopName::Kubefleet) {
        return Err(Problem::new(
            "the kubefleet loop reads the resources that placements select, and a dump does not have them",
            "run it against the hub, or leave --reconcile out",
        ));
    }
    let source = globals.source().await?;
    let now = source.clock.now();
    let only = match only {
        Some(typed) => Some(globals.find(&*source.reader, typed, now).await?),
        None => None,
    };
    let mut planned = engine::preview(&*source.reader, &loops::named(names), only.as_ref(), now).await?;
    planned.retain(|one| {
        only.is_some() || globals.namespace().is_none_or(|namespace| one.task.key.namespace == namespace)
    });
    planned.sort_by(|left, right| left.rollout.cmp(&right.rollout));
    let groups = planned.chunk_by(|left, right| left.rollout == right.rollout);
    match globals.format() {
        Format::Table if planned.is_empty() => output::bytes(b"The loops have nothing to write.\n"),
        Format::Table => output::pages(groups.map(page)),
        format => {
            let mut items: Vec<_> = groups.map(item).collect();
            items.extend(
                only.filter(|_| planned.is_empty()).map(|rollout| json!({"ref": rollout, "writes": [], "blocked": []})),
            );
            output::document(format, &output::envelope(now, items))
        }
    }
}

/// The plans of one rollout, or those that belong to none.
fn item(group: &[Planned]) -> Value {
    let write = |one: &Planned, write: &Write| {
        let mut write = json!(write);
        write["loop"] = one.name.into();
        write["stage"] = one.task.stage.into();
        write
    };
    let blocked = |one: &Planned| {
        let key = &one.task.key;
        Some(
            json!({"loop": one.name, "stage": one.task.stage, "namespace": key.namespace, "name": key.name, "reason": one.plan.blocked.as_ref()?}),
        )
    };
    json!({
        "ref": group.first().and_then(|one| one.rollout.as_ref()),
        "writes": group.iter().flat_map(|one| one.plan.writes.iter().map(move |each| write(one, each))).collect::<Vec<_>>(),
        "blocked": group.iter().filter_map(blocked).collect::<Vec<_>>(),
    })
}

fn page(group: &[Planned]) -> Page {
    let rollout = group.first().and_then(|one| one.rollout.as_ref());
    let mut page = Page::titled(Line::of(
        Tone::Strong,
        rollout.map_or_else(|| "Outside any rollout".to_owned(), ToString::to_string),
    ));
    for one in group {
        page.heading(format!("{} {}", one.task.stage, one.task.key));
        if let Some(reason) = &one.plan.blocked {
            page.text(Tone::Warning, format!("  blocked: {reason}"));
        }
        parts::writes(&mut page, &one.plan.writes, false);
    }
    page
}
