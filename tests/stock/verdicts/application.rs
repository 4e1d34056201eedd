//! Seeded releases of the whole application, one after another. rollscope reads the members, and has its defaults.

use std::time::Duration;

use rollscope::demo::{Application, Delivery, Part};
use serde_json::{Value, json};

use super::{
    findings::{Findings, Inquiry, Truth},
    systems::System,
};
use crate::{
    kruise::kubelet::{holds, image},
    stock::rig::items,
    support::{Rollscope, Server, eventually},
};

pub const REGIONS: [&str; 2] = ["eu", "us"];

/// One release, as it should be on the members.
struct Shipped<'a> {
    system: &'a dyn System,
    release: Application,
}

fn is_faulty(version: &str) -> bool {
    version.starts_with("crash") || version.starts_with("bad")
}

impl Shipped<'_> {
    fn version(&self, part: Part) -> &str {
        self.release.version(part).unwrap()
    }

    fn pods(&self, member: &Server) -> Vec<Value> {
        let mut pods = items(member, &format!("/api/v1/namespaces/{}/pods", self.release.name));
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }

    fn runs_on(&self, member: &Server, region: &str) -> bool {
        let name = &self.release.name;
        let pods = self.pods(member);
        let has = |app: &str, count: usize, wanted: Value| {
            let describe = |pod: &Value| {
                let env = &pod["spec"]["containers"][0]["env"];
                json!([pod["status"]["containerStatuses"][0]["image"], env[0]["value"], env[1]["value"]])
            };
            let own: Vec<_> = pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == app).collect();
            own.len() == count && own.iter().all(|pod| describe(pod) == wanted && holds(pod, "Ready"))
        };
        let web = format!("shop/{name}:{}", self.version(Part::Image));
        if self.release.delivery == Delivery::CloneSet {
            return has("web", 3, json!([web, "none", "none"]));
        }
        let get = |root: &str, path: &str| member.call("GET", &format!("/{root}/namespaces/{name}/{path}"), None).1;
        let migration = format!("shop/{name}-migrate:{}", self.version(Part::Job));
        has("web", 3, json!([web, region, self.version(Part::Override)]))
            && has("worker", 1, json!([format!("shop/{name}-worker:{}", self.version(Part::Worker)), null, null]))
            && pods.iter().any(|pod| image(pod) == migration && pod["status"]["phase"] == "Succeeded")
            && get("api/v1", "configmaps/settings")["data"]["version"] == self.version(Part::ConfigMap)
            && holds(&get("apis/example.com/v1", "databases/main"), "Ready")
    }

    /// Writes what differs from `before`, and deletes the Job that it replaces.
    fn ship(&self, before: &[Value]) -> Vec<Value> {
        let hub = self.system.hub();
        let objects = self.system.objects_of(&self.release);
        let named = |one: &Value, among: &[Value]| among.iter().any(|other| hub.path_of(other) == hub.path_of(one));
        for object in objects.iter().filter(|object| !before.contains(object)) {
            match named(object, before) {
                true => hub.patch(&hub.path_of(object), object),
                false => hub.create(object),
            };
        }
        for gone in before.iter().filter(|object| !named(object, &objects)) {
            hub.expect("DELETE", &format!("{}?propagationPolicy=Background", hub.path_of(gone)), None);
        }
        objects
    }
}

impl Truth for Shipped<'_> {
    fn runs_everywhere(&self) -> bool {
        self.system.members().iter().zip(REGIONS).all(|(member, region)| self.runs_on(member, region))
    }

    fn has_a_fault(&self) -> bool {
        let is_at_fault = |pod: &Value| image(pod).rsplit(':').next().is_some_and(is_faulty);
        self.system.members().iter().any(|member| self.pods(member).iter().any(is_at_fault))
    }
}

/// The next release: a fix if this one is faulty, else a good, a slow or a faulty change of one part.
fn next_change(random: &mut fastrand::Rng, release: &Application, number: usize) -> (Part, String) {
    let parts: &[_] = match release.delivery {
        Delivery::CloneSet => &[Part::Image],
        _ => &[Part::Image, Part::Worker, Part::ConfigMap, Part::Override, Part::Job],
    };
    if let Some(part) = parts.iter().find(|part| release.version(**part).is_some_and(is_faulty)) {
        return (*part, format!("fix{number}"));
    }
    let part = *random.choice(parts).unwrap();
    let sorts: &[_] = match part {
        Part::Image | Part::Worker => &["good", "slow", "crash"],
        Part::Job => &["good", "slow", "bad"],
        _ => &["good"],
    };
    (part, format!("{}{number}", random.choice(sorts).unwrap()))
}

/// The first release counts as one of `releases`.
pub fn run(system: &dyn System, seed: u64, releases: usize) -> Findings {
    let mut random = fastrand::Rng::with_seed(seed);
    let name = format!("app-{seed}");
    let rollscope = Rollscope::using(&system.kubeconfig());
    let subject = system.reference_to_application(&name);
    let mut shipped = Shipped { system, release: Application::new(&name, system.delivery(), "1.0") };
    let mut findings = Findings::default();
    let inquiry = |description| Inquiry { rollscope: &rollscope, subject: &subject, description };

    let mut on_hub = shipped.ship(&[]);
    eventually("the rollout to exist", || (rollscope.run(&format!("get {subject}")).code == 0).then_some(()));
    findings.wait(&inquiry(format!("the first release of {name}")), &shipped, &[0]);
    for number in 2..=releases {
        let (part, version) = next_change(&mut random, &shipped.release, number);
        let is_paused = random.u8(..4) == 0;
        let inquiry = inquiry(format!("{part:?} {version} of {name}, paused: {is_paused}"));
        is_paused.then(|| rollscope.run(&format!("pause {subject}")).ok());
        shipped.release = shipped.release.with(part, &version);
        on_hub = shipped.ship(&on_hub);
        if is_paused {
            findings.look_for(Duration::from_secs(5), &inquiry, &shipped);
            rollscope.run(&format!("resume {subject}")).ok();
        }
        findings.wait(&inquiry, &shipped, if is_faulty(&version) { &[3] } else { &[0] });
    }
    findings
}
