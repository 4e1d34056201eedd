//! The command that takes a set back to an earlier revision.

use serde_json::json;

use super::analysis::Analysis;
use crate::api::{
    Command, command,
    kruise::{Revision, TemplateContainer},
};

/// Plain kubectl will do where only images differ. Anything else takes Kruise's plugin.
pub fn undo_command(analysis: &Analysis, revision: &Revision) -> Command {
    let set = analysis.set;
    let now = &analysis.set.template;
    let Some(old) =
        revision.template.as_ref().filter(|old| now.in_place_blocker(old).is_none() && now.has_metadata_of(old))
    else {
        return analysis
            .kubectl(command!("kruise rollout undo cloneset"), &set.meta.name)
            .and(command!("--to-revision={}", revision.number));
    };
    let replace = |(index, _, old): (usize, _, &TemplateContainer)| json!({"op": "replace", "path": format!("/spec/template/spec/containers/{index}/image"), "value": old.image});
    let patch: Vec<_> = now.image_changes(old).map(replace).collect();
    let verb = command!("patch clonesets.{}.apps.kruise.io", set.writable_version.word());
    analysis.kubectl(verb, &set.meta.name).and(command!("--type json -p {}", json!(patch)))
}
