//! A promotion's flags and its file of checks, which the command line and the dashboard's prompt share.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use serde::Deserialize;

use super::{
    check::Check,
    command::ShellCheck,
    limits::Limits,
    pace::{OnFailure, Pace},
    preview::Promote,
    prometheus::{Login, MetricCheck, query_url},
    promql::Query,
    script,
    ship::{Program, Ship},
};
use crate::{
    actions::waves::Tolerance,
    api::{
        LabelSelector, Problem, RolloutRef,
        secrets::{self, KnownSecrets},
        time::parse_duration,
        yaml_file,
    },
};

#[derive(Debug, Clone, clap::Parser)]
#[command(no_binary_name = true, name = "promote", about = None)]
#[command(group = clap::ArgGroup::new("limit").multiple(true))]
pub struct Options {
    /// The clusters that go first, by their labels [default: one target]
    #[arg(long, value_name = "SELECTOR")]
    first: Option<LabelSelector>,
    /// How long each wave must be ready, with its checks passing, before the next
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    bake: Duration,
    /// Give up after this long, and leave it held
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_duration)]
    timeout: Duration,
    /// What to do when a check fails or a stepped target is stuck
    #[arg(long, value_name = "WHAT", default_value = "hold")]
    on_failure: OnFailure,
    /// A shell command that exits with 0 to pass or 1 to fail; may be repeated
    #[arg(long, value_name = "COMMAND")]
    check: Vec<String>,
    /// The base URL of Prometheus, Thanos or Mimir
    #[arg(long, value_name = "URL", requires = "metric")]
    prometheus: Option<String>,
    /// A query, in which $cluster is each cluster of the wave and $window the time since it became ready
    #[arg(long, value_name = "QUERY", requires = "prometheus", requires = "limit")]
    metric: Option<String>,
    /// The most that any series of --metric may be
    #[arg(long, value_name = "N", group = "limit", requires = "metric", allow_negative_numbers = true)]
    max: Option<f64>,
    /// The least that any series of --metric may be
    #[arg(long, value_name = "N", group = "limit", requires = "metric", allow_negative_numbers = true)]
    min: Option<f64>,
    /// A YAML file of checks, with headers and where to read tokens
    #[arg(long, value_name = "FILE")]
    checks: Option<PathBuf>,
    /// How long one check may run before its result is unknown
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    check_timeout: Duration,
    /// Go on without this cluster, and do not count it against the budget; may be repeated
    #[arg(long, value_name = "CLUSTER")]
    skip: Vec<String>,
    /// Count a cluster as ready when everything is applied, although the hub cannot tell whether a Job has succeeded
    #[arg(long)]
    accept_unknown_health: bool,
    /// Promote only this revision, by its number or id, even if it has failed before
    #[arg(long, value_name = "N")]
    revision: Option<String>,
    /// Lift other people's pauses and tagged ones, and ship although a cluster would escape the hold
    #[arg(long)]
    force: bool,
    /// The command that ships the release. It runs once the rollout is held
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    checks: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Entry {
    name: Option<String>,
    command: Option<String>,
    prometheus: Option<String>,
    metric: Option<String>,
    min: Option<f64>,
    max: Option<f64>,
    timeout: Option<String>,
    headers: BTreeMap<String, String>,
    secret_headers: BTreeMap<String, Credential>,
    bearer_token: Option<Credential>,
    basic_auth: Option<BasicAuth>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BasicAuth {
    username: String,
    password: Credential,
}

/// Where to read a secret. It is read as any value, so that an error cannot quote a secret that was written in its place.
#[derive(Deserialize)]
struct Credential(serde_json::Value);

impl Credential {
    fn read(&self, folder: &Path) -> Result<String, String> {
        let secret = match (self.0["env"].as_str(), self.0["file"].as_str()) {
            (Some(name), None) => std::env::var(name).map_err(|_| format!("the variable {name} is not set"))?,
            (None, Some(path)) => {
                fs::read_to_string(folder.join(path)).map_err(|error| format!("cannot read {path}: {error}"))?
            }
            _ => return Err("a token or a password is written as {env: NAME} or {file: PATH}".to_owned()),
        };
        Ok(secret.trim_end_matches(['\r', '\n']).to_owned())
    }
}

impl Entry {
    fn login(&self, folder: &Path) -> Result<Login, String> {
        let mut known = KnownSecrets::default();
        let mut read = |credential: &Credential| credential.read(folder).inspect(|secret| known.add(secret));
        let mut all: Vec<_> = self.headers.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        for (name, credential) in &self.secret_headers {
            all.push((name, read(credential)?));
        }
        if let Some(token) = &self.bearer_token {
            all.push((AUTHORIZATION.as_str(), format!("Bearer {}", read(token)?)));
        }
        if let Some(BasicAuth { username, password }) = &self.basic_auth {
            let login = BASE64_STANDARD.encode(format!("{username}:{}", read(password)?));
            all.push((AUTHORIZATION.as_str(), format!("Basic {login}")));
        }
        for (_, value) in all.iter().filter(|(name, _)| secrets::names_credential(name)) {
            known.add(value.rsplit(' ').next().unwrap_or(value));
        }
        let header = |(name, value): (&str, String)| {
            HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::try_from(value).ok())
                .ok_or(format!("the header {name} has a character that HTTP does not allow"))
        };
        Ok(Login { headers: all.into_iter().map(header).collect::<Result<_, _>>()?, secrets: known })
    }

    fn check(self, number: usize, options: &Options, is_heard: bool) -> Result<Arc<dyn Check>, String> {
        let folder = options.checks.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let timeout = self
            .timeout
            .as_deref()
            .map_or(Ok(options.check_timeout), parse_duration)
            .map_err(|why| format!("timeout: {why}"))?;
        if timeout.is_zero() {
            return Err("its timeout is zero, so it could never answer".to_owned());
        }
        let name = self.name.clone().unwrap_or(number.to_string());
        let login = self.login(folder)?;
        match (self.command, self.prometheus, self.metric) {
            (Some(command), None, None) if !command.trim().is_empty() => {
                script::verify(&command)?;
                Ok(Arc::new(ShellCheck { name, command, timeout, is_heard }))
            }
            (None, Some(url), Some(query)) => {
                let limits = Limits::new(self.min, self.max)?;
                let url = query_url(&url)?;
                let query = Query::new(query)?;
                Ok(Arc::new(MetricCheck { name, url, login, query, limits, timeout, answers: Default::default() }))
            }
            _ => Err("it needs either a command, or prometheus and a metric".to_owned()),
        }
    }
}

impl Options {
    /// Refuses options that cannot work. `is_heard` lets the output of commands through to stderr.
    pub fn promotion(&self, is_heard: bool) -> Result<impl FnOnce(RolloutRef) -> Promote + use<>, Problem> {
        let skipped = self.skip.iter().map(|name| name.as_str().into()).collect();
        let pace = Pace {
            first: self.first.clone(),
            bake: self.bake,
            timeout: self.timeout,
            on_failure: self.on_failure,
            tolerance: Tolerance { skipped, accepts_unknown_health: self.accept_unknown_health },
            force: self.force,
            revision: self.revision.clone(),
        };
        let checks = self.checks(is_heard)?;
        let command = self.command(is_heard)?;
        Ok(move |rollout| Promote { rollout, pace, checks, command })
    }

    fn command(&self, is_heard: bool) -> Result<Option<Arc<dyn Ship>>, Problem> {
        let Some((program, arguments)) = self.command.split_first() else { return Ok(None) };
        script::verify(&shell_words::quote(program)).map_err(|why| {
            Problem::new(format!("the command after -- cannot be run: {why}"), "correct its name or its path")
        })?;
        Ok(Some(Arc::new(Program { program: program.clone(), arguments: arguments.to_vec(), is_heard })))
    }

    fn checks(&self, is_heard: bool) -> Result<Vec<Arc<dyn Check>>, Problem> {
        if self.bake >= self.timeout {
            let [bake, timeout] = [self.bake, self.timeout].map(humantime::format_duration);
            return Err(Problem::new(
                format!("a bake of {bake} cannot end within the --timeout of {timeout}"),
                "give a --timeout that covers the bakes of all the waves, or a shorter --bake",
            ));
        }
        let invalid = |cause: String| Problem::new(cause, "correct that; docs/promote.md describes checks");
        let mut entries: Vec<_> =
            self.check.iter().map(|command| Entry { command: Some(command.clone()), ..Entry::default() }).collect();
        if self.metric.is_some() {
            let prometheus = self.prometheus.clone();
            let metric = self.metric.clone();
            entries.push(Entry {
                name: Some("metric".to_owned()),
                prometheus,
                metric,
                min: self.min,
                max: self.max,
                ..Entry::default()
            });
        }
        if let Some(path) = &self.checks {
            let unreadable = |why: String| invalid(format!("cannot read the checks in {}: {why}", path.display()));
            let bytes = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
            let file: File = yaml_file::read(&encoding_rs::UTF_8.decode(&bytes).0).map_err(unreadable)?;
            if file.checks.is_empty() {
                return Err(unreadable("the list is empty".to_owned()));
            }
            entries.extend(file.checks);
        }
        let check = |(entry, number): (Entry, usize)| {
            let name = entry.name.clone().unwrap_or(number.to_string());
            entry.check(number, self, is_heard).map_err(|why| invalid(format!("check {name} cannot be used: {why}")))
        };
        entries.into_iter().zip(1..).map(check).collect()
    }
}
