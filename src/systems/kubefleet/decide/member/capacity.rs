//! The size of a member cluster, for policies that schedule by property.

use serde_json::{Value, json};

use crate::api::{Time, kubefleet::Quantity, time};

/// Thousandths of a core, and bytes.
#[derive(Debug, Clone, Copy, Default)]
struct Amounts {
    cpu: i64,
    memory: i64,
}

impl Amounts {
    fn add(&mut self, resources: &Value) {
        let count = |name: &str, unit: &str| {
            let amount = Quantity::parse(resources[name].as_str()?)?;
            Some(amount.fraction_of(Quantity::parse("0")?, Quantity::parse(unit)?)?.round() as i64)
        };
        self.cpu = self.cpu.saturating_add(count("cpu", "1m").unwrap_or(0));
        self.memory = self.memory.saturating_add(count("memory", "1").unwrap_or(0));
    }

    fn less(self, other: Self) -> Self {
        Self { cpu: (self.cpu - other.cpu).max(0), memory: (self.memory - other.memory).max(0) }
    }

    fn as_json(self) -> Value {
        json!({"cpu": format!("{}m", self.cpu), "memory": self.memory.to_string()})
    }
}

/// A patch for the InternalMemberCluster's status.
pub fn report(nodes: impl Iterator<Item = Value>, pods: impl Iterator<Item = Value>, now: Time) -> Value {
    let [mut capacity, mut allocatable, mut requested] = [Amounts::default(); 3];
    let mut count = 0;
    for node in nodes {
        count += 1;
        capacity.add(&node["status"]["capacity"]);
        allocatable.add(&node["status"]["allocatable"]);
    }
    for pod in pods.filter(|pod| {
        pod["spec"]["nodeName"].is_string() && !matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
    }) {
        pod["spec"]["containers"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|container| requested.add(&container["resources"]["requests"]));
    }
    let now = time::stamp(now);
    json!({
        "properties": {"kubernetes-fleet.io/node-count": {"value": count.to_string(), "observationTime": now}},
        "resourceUsage": {"capacity": capacity.as_json(), "allocatable": allocatable.as_json(), "available": allocatable.less(requested).as_json(), "observationTime": now},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_running_pods_request_is_not_available() {
        let node = json!({"status": {"capacity": {"cpu": "4", "memory": "2Ki"}, "allocatable": {"cpu": "3500m", "memory": "1Ki"}}});
        let pod = |node: Option<&str>, phase| json!({"spec": {"nodeName": node, "containers": [{"resources": {"requests": {"cpu": "0.5", "memory": "1k"}}}]}, "status": {"phase": phase}});
        let pods = [pod(Some("a"), "Running"), pod(Some("a"), "Succeeded"), pod(None, "Pending")];
        let report = report([node.clone(), node].into_iter(), pods.into_iter(), Time::UNIX_EPOCH);
        assert_eq!(report["properties"]["kubernetes-fleet.io/node-count"]["value"], "2");
        assert_eq!(report["resourceUsage"]["capacity"], json!({"cpu": "8000m", "memory": "4096"}));
        assert_eq!(report["resourceUsage"]["available"], json!({"cpu": "6500m", "memory": "1048"}));
    }
}
