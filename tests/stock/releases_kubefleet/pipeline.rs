//! What one team runs to ship its application: kubectl, and the built program.

use std::{
    fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use rollscope::demo::{Application, Delivery, Part};
use serde_json::{Value, json};

use super::{
    fleet::Fleet,
    member::{BROKEN, Member},
};
use crate::{
    stock::rig::{PLACEMENTS, items},
    support::{Outcome, Rollscope, eventually, server::program},
};

pub struct Pipeline<'a> {
    pub fleet: &'a Fleet,
    pub name: String,
    pub first: Application,
    rollscope: Rollscope,
    folder: tempfile::TempDir,
}

pub fn job_of(release: &Application) -> String {
    format!("migrate-{}", release.version(Part::Job).unwrap().replace('.', "-"))
}

impl<'a> Pipeline<'a> {
    /// Returns once every member runs version 1.4.
    pub fn first_release(fleet: &'a Fleet, name: &str, delivery: Delivery) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let rollscope = Rollscope::using(&fleet.hub.kubeconfig()).with("HOME", folder.path().display());
        let first = Application::new(name, delivery, "1.4");
        let pipeline = Self { fleet, name: name.to_owned(), first, rollscope, folder };
        pipeline.apply(&pipeline.first);
        eventually("the placement to be scheduled", || {
            let path =
                format!("{PLACEMENTS}/clusterresourcebindings?labelSelector=kubernetes-fleet.io/parent-CRP={name}");
            (items(&fleet.hub, &path).len() == fleet.members.len()).then_some(())
        });
        pipeline.roll_out(&pipeline.first);
        pipeline
    }

    pub fn is_staged(&self) -> bool {
        self.first.delivery == Delivery::Staged
    }

    /// Runs a verb on the placement, and prints all that it said.
    pub fn run(&self, verb: &str, flags: &str) -> Outcome {
        let began = Instant::now();
        let outcome = self.rollscope.run(&format!("{verb} crp/{} {flags}", self.name));
        let Outcome { code, stdout, stderr } = &outcome;
        let now = chrono::Utc::now().format("%T");
        let seconds = began.elapsed().as_secs();
        eprintln!("=== {now} {}: {verb} exited with {code} after {seconds}s\n{stderr}{stdout}", self.name);
        outcome
    }

    /// A shell command that applies these objects on the server's side, forcing no conflict, and deletes older Jobs.
    fn shipping(&self, release: &Application, objects: &[Value]) -> String {
        let file = self.folder.path().join("release.json");
        fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
        let kubectl = program("kubectl").display().to_string();
        format!(
            "{kubectl} apply --server-side --validate=false -f {} >/dev/null && \
             {kubectl} delete jobs -n {} --field-selector metadata.name!={}",
            file.display(),
            self.name,
            job_of(release)
        )
    }

    /// Puts a release on the hub, with its placement, and with no help from rollscope.
    #[track_caller]
    pub fn apply(&self, release: &Application) {
        let mut shell = Command::new("sh");
        shell.args(["-c", &self.shipping(release, &release.objects())]).env_clear().envs(self.rollscope.env.clone());
        Outcome::from(shell.output().unwrap()).ok();
    }

    /// Takes what has been applied to every member, with no checks.
    #[track_caller]
    pub fn roll_out(&self, release: &Application) {
        if self.is_staged() {
            self.run("start", &format!("--strategy {}", self.name)).ok();
            self.until("the gate", || {
                let why = self.rollscope.item(&format!("why crp/{}", self.name));
                let mut causes = why["causes"].as_array().into_iter().flatten();
                (!causes.any(|cause| cause["code"] == "run-approval-pending")).then(|| why["reason"].to_string())
            });
            self.run("approve", "").ok();
        }
        self.until_everywhere(release);
        self.run("wait", "--accept-unknown-health --timeout 3m").ok();
    }

    /// A shell command that fails if a cluster of the wave has anything of a bad release.
    fn check(&self) -> String {
        let folder = self.folder.path().display();
        for member in &self.fleet.members {
            fs::copy(member.server.kubeconfig(), self.folder.path().join(member.name)).unwrap();
        }
        let get = format!("{} get deployments,configmaps,jobs -n {} -o json", program("kubectl").display(), self.name);
        format!(
            "for cluster in $(echo $ROLLSCOPE_CLUSTERS | tr , ' '); do \
             found=$(KUBECONFIG={folder}/$cluster {get}) || exit 2; case $found in *{BROKEN}*) exit 1;; esac; done"
        )
    }

    /// The command leaves the placement out, since a pause owns its budget for as long as it holds.
    pub fn promote(&self, release: &Application) -> Outcome {
        let mut objects = release.objects();
        objects.retain(|object| object["kind"] != "ClusterResourcePlacement");
        let first = if self.is_staged() { "" } else { "--first env=canary" };
        let flags = format!(
            "{first} --on-failure undo --accept-unknown-health --bake 2s --stuck-after 75s --timeout 15m --check {} -- sh -c {}",
            shell_words::quote(&self.check()),
            shell_words::quote(&self.shipping(release, &objects))
        );
        self.run("promote", &flags)
    }

    /// Polls until `lack` finds nothing amiss.
    #[track_caller]
    pub fn until(&self, what: &str, lack: impl Fn() -> Option<String>) {
        let deadline = Instant::now() + Duration::from_secs(180);
        while let Some(lack) = lack() {
            assert!(Instant::now() < deadline, "gave up waiting for {what}: {lack}");
            thread::sleep(Duration::from_secs(2));
        }
    }

    #[track_caller]
    pub fn until_each(&self, what: &str, holds: impl Fn(&Member) -> bool) {
        self.until(what, || Some(format!("not on {}", self.fleet.members.iter().find(|one| !holds(one))?.name)));
    }

    #[track_caller]
    pub fn until_everywhere(&self, release: &Application) {
        self.until("every member", || self.fleet.members.iter().find_map(|member| member.departure_from(release)));
    }
}

impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.run("why", "");
            self.run("history", "");
        } else {
            eprintln!("=== {} has passed", self.name);
        }
    }
}
