//! An incident as Markdown.

use super::markdown::{self, escaped, table};
use crate::{
    api::{Time, text, time},
    rollout::incident::{Act, Incident},
};

pub fn markdown(incident: &Incident) -> String {
    let is_one_day = incident.from.date_naive() == incident.to.date_naive();
    let clock = |at: Time| at.format(if is_one_day { "%H:%M:%S" } else { "%m-%d %H:%M:%S" }).to_string();
    let seen = |at: Option<Time>| at.map_or("not seen".to_owned(), clock);
    let mut parts = vec![
        format!("# Incident report: {}\n", escaped(&incident.rollout.to_string())),
        "## What stopped the rollout\n".to_owned(),
    ];
    let stops = incident
        .stopped_by
        .iter()
        .map(|stop| format!("- {}: {}\n", stop.at.map_or("At the start".to_owned(), clock), escaped(&stop.what)));
    parts.push(if incident.stopped_by.is_empty() {
        "Nothing was seen to stop it.\n".to_owned()
    } else {
        stops.collect()
    });
    let reason = if incident.reason.is_empty() { String::new() } else { format!(": {}", escaped(&incident.reason)) };
    parts.push(format!(
        "It was watched from {} to {}, and was {} at the end{reason}. Each time below is when a change was seen, in UTC.\n",
        time::stamp(incident.from),
        time::stamp(incident.to),
        incident.phase.word()
    ));

    parts.push("## Versions\n".to_owned());
    let versions = incident.versions.iter().map(|version| {
        let same = version.same_as.as_ref().map(ToString::to_string).unwrap_or_default();
        [
            version.revision.to_string(),
            version.released.map_or("before the start".to_owned(), clock),
            text::some_of(&version.images, 6),
            same,
        ]
    });
    parts.push(table(["Revision", "Released", "Images", "Same as"], versions));
    for (at, version) in incident.versions.iter().enumerate() {
        let title = match incident.versions[..at].last() {
            _ if !version.changed.is_empty() => {
                format!("At {}, in {}", seen(version.released), escaped(&text::some_of(&version.changed, 6)))
            }
            Some(earlier) => format!("From revision {} to {}", escaped(&earlier.revision), escaped(&version.revision)),
            None => continue,
        };
        parts.push(match &version.diff {
            Some(diff) => {
                format!("{title}:\n\n{}", markdown::diff(diff))
            }
            None => format!("{title}, the change is unknown.\n"),
        });
    }

    parts.push(if incident.rollout.kind.targets_clusters() { "## Clusters\n" } else { "## Pods\n" }.to_owned());
    let stays = incident.targets.iter().map(|stay| {
        let failed = stay.failed.map(clock).unwrap_or_default();
        [
            stay.name.to_string(),
            stay.revision.to_string(),
            stay.given.map_or("before the start".to_owned(), clock),
            seen(stay.ready),
            failed,
            stay.state.clone(),
        ]
    });
    parts.push(table(["Name", "Revision", "Given", "Became ready", "Failed", "Last state"], stays));

    parts.push("## Actions\n".to_owned());
    let act = |act: &Act| {
        [clock(act.at), act.action.to_string(), act.by.clone().unwrap_or("unknown".to_owned()), act.detail.clone()]
    };
    parts.push(if incident.actions.is_empty() {
        "None was seen.\n".to_owned()
    } else {
        table(["Time", "Action", "By", "Detail"], incident.actions.iter().map(act))
    });

    parts.push("## Gaps\n".to_owned());
    let gaps = incident.gaps.iter().map(|gap| {
        format!("- What happened from {} to {} is unknown: {}\n", clock(gap.from), clock(gap.to), escaped(&gap.why))
    });
    parts.push(if incident.gaps.is_empty() { "There were none.\n".to_owned() } else { gaps.collect() });
    parts.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_cluster_stays_text() {
        assert_eq!(escaped("![x](u) <b>a|b</b>\n# `c`"), "\\!\\[x\\](u) \\<b\\>a\\|b\\</b\\> \\# \\`c\\`");
        assert_eq!(escaped("https://a @all"), "https:&#8203;//a @&#8203;all");
    }
}
