//! The flags that say where Karmada's estimators are. Without one of them nothing is dialled.
//!
//! Few people need them, so they are left out of `--help`. The config file takes the same settings.

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
    time::Duration,
};

use clap::Args as _;
use serde::{Deserialize, Deserializer, de::Error};

use super::values::duration;
use crate::{
    api::{Name, Problem, whole_number},
    cluster::{
        Clock, Reader,
        live::{Access, Live},
    },
    estimator::{Address, Estimating, Estimator, Grpc, Members, Poll, Services, Timing, Tls, Trust},
    systems::karmada::decide::deschedule,
};

#[derive(Debug, Clone, Default, clap::Args, Deserialize)]
#[group(id = "estimators")]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Args {
    /// Ask this scheduler-estimator about a cluster's unschedulable pods
    #[arg(long, global = true, hide = true, value_name = "CLUSTER=HOST:PORT", value_parser = pair::<Address>)]
    #[serde(deserialize_with = "pairs")]
    estimator: Vec<(Name, Address)>,
    /// Find each cluster's scheduler-estimator by its Service
    #[arg(long, global = true, hide = true)]
    discover_estimators: bool,
    /// Count them through the member's own kubeconfig
    #[arg(long, global = true, hide = true, value_name = "CLUSTER=FILE", value_parser = pair::<PathBuf>)]
    #[serde(deserialize_with = "pairs")]
    estimator_kubeconfig: Vec<(Name, PathBuf)>,
    /// Count them through this context
    #[arg(long, global = true, hide = true, value_name = "CLUSTER=CONTEXT", value_parser = pair::<String>)]
    #[serde(deserialize_with = "pairs")]
    estimator_context: Vec<(Name, String)>,
    /// The Services' namespace [default: karmada-system]
    #[arg(long, global = true, hide = true, value_name = "NAME")]
    estimator_namespace: Option<String>,
    /// A Service is named PREFIX-CLUSTER [default: karmada-scheduler-estimator]
    #[arg(long, global = true, hide = true, value_name = "PREFIX")]
    estimator_prefix: Option<String>,
    /// The Services' port [default: 10352]
    #[arg(long, global = true, hide = true, value_name = "PORT")]
    #[serde(deserialize_with = "whole_number::optional")]
    estimator_port: Option<u16>,
    /// Use TLS, and trust this authority
    #[arg(long, global = true, hide = true, value_name = "FILE")]
    estimator_ca_file: Option<PathBuf>,
    /// Use TLS, and trust any certificate
    #[arg(long, global = true, hide = true, conflicts_with = "estimator_ca_file")]
    estimator_insecure_skip_verify: bool,
    /// A client certificate
    #[arg(long, global = true, hide = true, value_name = "FILE")]
    estimator_cert_file: Option<PathBuf>,
    /// Its key
    #[arg(long, global = true, hide = true, value_name = "FILE")]
    estimator_key_file: Option<PathBuf>,
    /// How long a pod must have been unschedulable [default: 5m]
    #[arg(long, global = true, hide = true, value_name = "DURATION", value_parser = duration)]
    #[serde(deserialize_with = "threshold")]
    unschedulable_threshold: Option<Duration>,
    /// The time between questions about one binding [default: 2m]
    #[arg(long, global = true, hide = true, value_name = "DURATION", value_parser = whole_second_or_more)]
    #[serde(deserialize_with = "period")]
    estimator_interval: Option<Duration>,
    /// The deadline for each call [default: 3s]
    #[arg(long, global = true, hide = true, value_name = "DURATION", value_parser = whole_second_or_more)]
    #[serde(deserialize_with = "period")]
    estimator_timeout: Option<Duration>,
}

fn pair<T: FromStr<Err: Display>>(text: &str) -> Result<(Name, T), String> {
    let halves = text.split_once('=').filter(|(cluster, value)| !cluster.is_empty() && !value.is_empty());
    let (cluster, value) = halves.ok_or("start with the cluster's name and =")?;
    Ok((cluster.into(), value.parse().map_err(|error: T::Err| error.to_string())?))
}

fn whole_second_or_more(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|length| length.as_secs() > 0).ok_or_else(|| "it must be at least 1s".to_owned())
}

/// The config file has one `CLUSTER=VALUE`, or a list of them.
fn pairs<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(deserializer: D) -> Result<Vec<(Name, T)>, D::Error> {
    let values = match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(values) => values,
        value => vec![value],
    };
    values.iter().map(|value| pair(value.as_str().unwrap_or_default()).map_err(D::Error::custom)).collect()
}

fn threshold<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    duration(&String::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}

fn period<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    whole_second_or_more(&String::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}

fn read_pem(path: &Path) -> Result<Vec<u8>, Problem> {
    std::fs::read(path).map_err(|error| {
        Problem::new(format!("cannot read {}: {error}", path.display()), "give the estimator's TLS flags PEM files")
    })
}
impl Args {
    /// Adds the estimators' answers to what `reader` serves, if any estimator is configured.
    pub async fn wrap(&self, reader: Arc<dyn Reader>, saved: Self, hub: &Access) -> Result<Arc<dyn Reader>, Problem> {
        let args = self.clone().over(saved);
        let estimators: Vec<_> = [args.grpc(&reader)?, args.members(hub).await?].into_iter().flatten().collect();
        if estimators.is_empty() {
            return Ok(reader);
        }
        let timing = Timing {
            interval: args.estimator_interval.unwrap_or(Duration::from_mins(2)),
            threshold: args.unschedulable_threshold.unwrap_or(Duration::from_mins(5)),
            deadline: args.estimator_timeout.unwrap_or(Duration::from_secs(3)),
        };
        Ok(Arc::new(Estimating::new(reader, Poll::new(estimators, timing, Clock::wall()), deschedule::question)))
    }

    /// Whether this is one of these flags, without its dashes.
    pub fn has_flag(name: &str) -> bool {
        Self::augment_args(clap::Command::new("")).get_arguments().any(|flag| flag.get_long() == Some(name))
    }

    /// What was typed wins. In the lists, the last entry for a cluster counts.
    fn over(self, saved: Self) -> Self {
        let typed_trust = self.estimator_ca_file.is_some() || self.estimator_insecure_skip_verify;
        let trust = if typed_trust { &self } else { &saved };
        Self {
            estimator_ca_file: trust.estimator_ca_file.clone(),
            estimator_insecure_skip_verify: trust.estimator_insecure_skip_verify,
            estimator: [saved.estimator, self.estimator].concat(),
            discover_estimators: self.discover_estimators || saved.discover_estimators,
            estimator_kubeconfig: [saved.estimator_kubeconfig, self.estimator_kubeconfig].concat(),
            estimator_context: [saved.estimator_context, self.estimator_context].concat(),
            estimator_namespace: self.estimator_namespace.or(saved.estimator_namespace),
            estimator_prefix: self.estimator_prefix.or(saved.estimator_prefix),
            estimator_port: self.estimator_port.or(saved.estimator_port),
            estimator_cert_file: self.estimator_cert_file.or(saved.estimator_cert_file),
            estimator_key_file: self.estimator_key_file.or(saved.estimator_key_file),
            unschedulable_threshold: self.unschedulable_threshold.or(saved.unschedulable_threshold),
            estimator_interval: self.estimator_interval.or(saved.estimator_interval),
            estimator_timeout: self.estimator_timeout.or(saved.estimator_timeout),
        }
    }

    fn tls(&self) -> Result<Option<Tls>, Problem> {
        let trust = match &self.estimator_ca_file {
            Some(path) => Some(Trust::Authority(read_pem(path)?)),
            None => self.estimator_insecure_skip_verify.then_some(Trust::Anyone),
        };
        match (trust, &self.estimator_cert_file, &self.estimator_key_file) {
            (trust, None, None) => Ok(trust.map(|trust| Tls { trust, identity: None })),
            (Some(trust), Some(certificate), Some(key)) => {
                Ok(Some(Tls { trust, identity: Some((read_pem(certificate)?, read_pem(key)?)) }))
            }
            _ => Err(Problem::new(
                "a client certificate for the estimators needs its key, and TLS",
                "give --estimator-cert-file, --estimator-key-file and --estimator-ca-file together",
            )),
        }
    }

    fn grpc(&self, hub: &Arc<dyn Reader>) -> Result<Option<Box<dyn Estimator>>, Problem> {
        let services = self.discover_estimators.then(|| Services {
            namespace: self.estimator_namespace.as_deref().unwrap_or("karmada-system").to_owned(),
            prefix: self.estimator_prefix.as_deref().unwrap_or("karmada-scheduler-estimator").to_owned(),
            port: self.estimator_port.unwrap_or(10352),
        });
        if services.is_none() && self.estimator.is_empty() {
            return Ok(None);
        }
        Ok(Some(Box::new(Grpc::new(hub.clone(), self.estimator.iter().cloned().collect(), services, self.tls()?)?)))
    }

    async fn members(&self, hub: &Access) -> Result<Option<Box<dyn Estimator>>, Problem> {
        let mut members: BTreeMap<&Name, Access> = BTreeMap::new();
        let context_flag = Some("--estimator-context CLUSTER=CONTEXT".to_owned());
        let beside_hub = || hub.elsewhere(None, context_flag.clone());
        for (cluster, file) in &self.estimator_kubeconfig {
            members.entry(cluster).or_insert_with(beside_hub).kubeconfig = Some(file.clone());
        }
        for (cluster, context) in &self.estimator_context {
            members.entry(cluster).or_insert_with(beside_hub).context = Some(context.clone());
        }
        let mut readers: BTreeMap<Name, Arc<dyn Reader>> = BTreeMap::new();
        // One at a time, since each may prompt for a login. Later the dashboard may own the terminal.
        for (cluster, access) in members {
            let member = Live::connect(&access).await;
            let member = member
                .map_err(|problem| Problem::new(format!("the estimator for {cluster}: {problem}"), problem.next))?;
            member.allow_prompts(false);
            readers.insert(cluster.clone(), Arc::new(member));
        }
        Ok((!readers.is_empty()).then(|| Box::new(Members { readers, clock: Clock::wall() }) as _))
    }
}
