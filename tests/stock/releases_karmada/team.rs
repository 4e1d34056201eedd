//! One team's application in a namespace of its own: its pipeline, and what the members really have of it.

use std::{
    cell::RefCell,
    fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::{DateTime, Utc};
use rollscope::demo::{Application, Delivery, Part};
use serde_json::{Value, json};

use super::{
    audit,
    fleet::{Fleet, Member},
};
use crate::{
    kruise::kubelet::{holds, image},
    stock::rig::{items, text},
    support::{Outcome, Server, server::program},
};

pub const FIRST: &str = "1.0";
pub const GOOD: &str = "good";
/// Its pods never become ready, and its Job fails.
pub const CRASHING: &str = "bad";
/// It runs, and only the check finds fault with it.
pub const WRONG: &str = "wrong";
pub const FIXED: &str = "fixed";

const BAKE_SECONDS: i64 = 5;
/// Karmada is slow to place many applications at once.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Team<'a> {
    fleet: &'a Fleet,
    pub first: Application,
    pub canary: &'a Member,
    /// Whether its pipeline deletes the Jobs of other releases.
    pub prunes: bool,
    dir: tempfile::TempDir,
    transcript: RefCell<String>,
}

fn kubectl(server: &Server) -> String {
    let cache = server.dir().join("kubectl-cache");
    format!(
        "{} --kubeconfig={} --cache-dir={}",
        program("kubectl").display(),
        server.kubeconfig().display(),
        cache.display()
    )
}

fn password(version: &str) -> String {
    STANDARD.encode(format!("password-{version}"))
}

fn carries(object: &Value, version: &str) -> bool {
    let content = json!([object["spec"], object["data"]]).to_string();
    content.contains(&format!("{version}\"")) || content.contains(&password(version))
}

impl<'a> Team<'a> {
    /// Ships the first release, and waits for it to run everywhere.
    pub fn start(fleet: &'a Fleet, name: &str, canary: &str) -> Self {
        let team = Self {
            fleet,
            first: Application::new(name, Delivery::Karmada, FIRST),
            canary: fleet.members.iter().find(|member| member.name == canary).unwrap(),
            prunes: false,
            dir: tempfile::tempdir().unwrap(),
            transcript: RefCell::default(),
        };
        team.apply(&team.first);
        team.until_all_run(&team.first);
        team.run(&format!("wait {} --timeout 3m", team.policy())).ok();
        // rollscope takes edits that are less than ten seconds apart for one release.
        thread::sleep(Duration::from_secs(12));
        team
    }

    pub fn name(&self) -> &str {
        &self.first.name
    }

    pub fn policy(&self) -> String {
        format!("pp/{0}/{0}", self.name())
    }

    pub fn production(&self) -> impl Iterator<Item = &Member> {
        self.fleet.members.iter().filter(|member| member.name != self.canary.name)
    }

    pub fn release(&self, parts: &[Part], version: &str) -> Application {
        parts.iter().fold(self.first.clone(), |release, part| release.with(*part, version))
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        let began = Utc::now();
        let outcome = self.fleet.rollscope.run(arguments);
        let Outcome { code, stdout, stderr } = &outcome;
        let entry = format!("{began} $ rollscope {arguments}\n{stderr}{stdout}{} exit {code}\n", Utc::now());
        self.transcript.borrow_mut().push_str(&entry);
        outcome
    }

    fn script(&self, name: &str, lines: &str) -> String {
        let path = self.dir.path().join(name);
        fs::write(&path, lines).unwrap();
        format!("sh {}", path.display())
    }

    /// A server-side apply, which fails on a conflict with another field manager.
    fn shipping(&self, release: &Application) -> String {
        let file = self.dir.path().join("release.json");
        let kubectl = kubectl(self.fleet.hub());
        let mut objects = release.objects();
        // With the default retries, a Job takes ten minutes to fail.
        objects
            .iter_mut()
            .filter(|object| object["kind"] == "Job")
            .for_each(|job| job["spec"]["backoffLimit"] = 0.into());
        fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
        let mut lines = format!(
            "set -e\n{kubectl} apply --server-side --field-manager=pipeline -f {} >/dev/null\n",
            file.display()
        );
        if self.prunes {
            let others = format!("metadata.name!=migrate-{}", release.version(Part::Job).unwrap());
            lines += &format!("{kubectl} delete jobs -n {} --field-selector '{others}'\n", self.name());
        }
        self.script("ship", &lines)
    }

    #[track_caller]
    pub fn apply(&self, release: &Application) {
        Outcome::from(Command::new("sh").args(["-c", &self.shipping(release)]).output().unwrap()).ok();
    }

    /// Notes what each cluster of the wave has, and fails if any of that is `WRONG`.
    fn check(&self) -> String {
        let seen = self.dir.path().join("seen");
        fs::write(&seen, "").unwrap();
        let fields = "{.items[*].spec.template.spec.containers[0].image} {.items[*].spec.template.spec.containers[0].env[*].value} {.items[*].data.*}";
        let read = |Member { name, server, .. }: &Member| {
            format!(
                "{name}) {} get deployments,configmaps,secrets,jobs -n {} -o jsonpath='{fields}';;\n",
                kubectl(server),
                self.name()
            )
        };
        let lines = format!(
            "read_cluster() {{ case $1 in\n{}esac; }}
            for cluster in $(echo $ROLLSCOPE_CLUSTERS | tr , ' '); do
                has=$(read_cluster $cluster) || exit 2
                echo $cluster $has >>{}
                for word in $has; do
                    case $word in *-migrate:*) ;; *{WRONG} | {}) exit 1;; esac
                done
            done",
            self.fleet.members.iter().map(read).collect::<String>(),
            seen.display(),
            password(WRONG),
        );
        self.script("check", &lines)
    }

    pub fn promote_flags(&self) -> String {
        format!(
            "--first site={} --bake {BAKE_SECONDS}s --stuck-after 45s --timeout 20m --on-failure undo --check '{}'",
            self.canary.name,
            self.check()
        )
    }

    pub fn promote(&self, release: &Application) -> Outcome {
        self.run(&format!("promote {} {} -- {}", self.policy(), self.promote_flags(), self.shipping(release)))
    }

    /// How a member differs from a release, by its objects and its pods. Jobs are left out.
    fn difference(&self, member: &Member, release: &Application) -> Option<String> {
        let name = self.name();
        let version = |part| release.version(part).unwrap();
        let web = json!([format!("shop/{name}:{}", version(Part::Image)), member.region(), version(Part::Override)]);
        let worker = json!([format!("shop/{name}-worker:{}", version(Part::Worker)), null, null]);
        let wanted = json!({"settings": version(Part::ConfigMap), "password": password(version(Part::Secret)),
            "templates": [web, worker], "pods": [[web, true], [web, true], [web, true], [worker, true]], "others": [200, 200, 200]});

        let get =
            |group: &str, path: &str| member.server.call("GET", &format!("/{group}/namespaces/{name}/{path}"), None);
        let summary = |pod: &Value| {
            let env = &pod["spec"]["containers"][0]["env"];
            json!([image(pod), env[0]["value"], env[1]["value"]])
        };
        let deployments = items(&member.server, &format!("/apis/apps/v1/namespaces/{name}/deployments"));
        let mut pods = items(&member.server, &format!("/api/v1/namespaces/{name}/pods?labelSelector=app"));
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        let others = [
            ("api/v1", "services/web"),
            ("apis/autoscaling/v2", "horizontalpodautoscalers/web"),
            ("apis/example.com/v1", "databases/main"),
        ];
        let found = json!({
            "settings": get("api/v1", "configmaps/settings").1["data"]["version"],
            "password": get("api/v1", "secrets/credentials").1["data"]["password"],
            "templates": deployments.iter().map(|one| summary(&one["spec"]["template"])).collect::<Vec<_>>(),
            "pods": pods.iter().map(|pod| json!([summary(pod), holds(pod, "Ready")])).collect::<Vec<_>>(),
            "others": others.map(|(group, path)| get(group, path).0),
        });
        (found != wanted).then(|| format!("{} has {found}, and not {wanted}", member.name))
    }

    fn first_difference(&self, release: &Application) -> Option<String> {
        self.fleet.members.iter().find_map(|member| self.difference(member, release))
    }

    /// It does not wait, so what rollscope has just said must be true already.
    #[track_caller]
    pub fn assert_all_run(&self, release: &Application) {
        assert_eq!(self.first_difference(release), None);
    }

    #[track_caller]
    pub fn until_all_run(&self, release: &Application) {
        let deadline = Instant::now() + PATIENCE;
        while let Some(difference) = self.first_difference(release) {
            assert!(Instant::now() < deadline, "{difference}");
            thread::sleep(Duration::from_secs(2));
        }
    }

    /// When a member was first sent any object at this version.
    pub fn arrival(&self, member: &Member, version: &str) -> Option<DateTime<Utc>> {
        audit::writes(&member.server, self.name())
            .iter()
            .find(|write| carries(&write.object, version))
            .map(|write| write.at)
    }

    #[track_caller]
    pub fn assert_only_canary_got(&self, version: &str) {
        let got = self.fleet.members.iter().filter(|member| self.arrival(member, version).is_some());
        assert_eq!(
            got.map(|member| member.name).collect::<Vec<_>>(),
            [self.canary.name],
            "the members that were sent `{version}`"
        );
    }

    /// The canary went first, and each cluster was checked on this version and baked before the next was sent it.
    #[track_caller]
    pub fn assert_went_in_waves(&self, version: &str) {
        let arrival =
            |member: &Member| (self.arrival(member, version).expect("every member is sent the release"), member.name);
        let mut arrivals = self.fleet.members.each_ref().map(arrival);
        arrivals.sort();
        assert_eq!(arrivals[0].1, self.canary.name, "{arrivals:?}");
        assert!(arrivals.windows(2).all(|pair| (pair[1].0 - pair[0].0).num_seconds() >= BAKE_SECONDS), "{arrivals:?}");
        let seen = fs::read_to_string(self.dir.path().join("seen")).unwrap();
        let is_on_it = |line: &str| line.contains(version) || line.contains(&password(version));
        let is_checked = |member: &Member| seen.lines().any(|line| line.starts_with(member.name));
        assert!(seen.lines().all(is_on_it) && self.fleet.members.iter().all(is_checked), "the check saw:\n{seen}");
    }

    /// Each creation of a Job on a member, by the Job's version, but for the first release's first.
    pub fn jobs_started(&self, member: &Member) -> Vec<String> {
        let writes = audit::writes(&member.server, self.name());
        let created = writes.iter().filter(|write| write.resource == "jobs" && write.verb == "create");
        created.skip(1).map(|write| text(&write.object["metadata"]["name"]).replace("migrate-", "")).collect()
    }

    /// Exactly these Jobs have been started since the first, each once. rollscope itself has made none on the hub.
    #[track_caller]
    pub fn assert_jobs(&self, on_canary: &[&str], in_production: &[&str]) {
        assert_eq!(self.jobs_started(self.canary), on_canary, "the Jobs on the canary");
        for member in self.production() {
            assert_eq!(self.jobs_started(member), in_production, "the Jobs on {}", member.name);
        }
        let own = self.own_writes();
        assert!(!own.iter().any(|write| write.starts_with("create jobs")), "{own:?}");
    }

    /// What rollscope has written to the hub.
    pub fn own_writes(&self) -> Vec<String> {
        let writes = audit::writes(self.fleet.hub(), self.name());
        writes.iter().map(|write| format!("{} {} {}", write.verb, write.resource, write.name)).collect()
    }
}

impl Drop for Team<'_> {
    fn drop(&mut self) {
        eprintln!("--- {} ---\n{}", self.name(), self.transcript.borrow());
        // Each command about a policy reads all Works, so those of a story that is over would slow the others.
        let bindings = format!("/apis/work.karmada.io/v1alpha2/namespaces/{}/resourcebindings", self.name());
        for path in [format!("/api/v1/namespaces/{}", self.name()), bindings] {
            self.fleet.hub().call("DELETE", &path, None);
        }
    }
}
