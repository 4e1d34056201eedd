//! A check that asks Prometheus, Thanos or Mimir.

use std::{
    collections::BTreeMap,
    future::ready,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use http::{HeaderMap, Request, Uri, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use serde_json::Value;

use super::{
    check::{Check, Round},
    limits::Limits,
    promql::Query,
};
use crate::{
    api::{
        Name, Problem, Time,
        promotion::{CheckResult, Measurement},
        secrets::{self, KnownSecrets},
    },
    cluster::root_cause,
};

/// A rate needs two scrapes in its range, so a query over `$window` is not asked sooner, unless the bake is over.
const SHORTEST_WINDOW: Duration = Duration::from_secs(120);
/// Several thousand series. A check needs a few numbers, and a parsed reply takes forty times its size.
const MAX_REPLY_BYTES: usize = 1 << 20;
const AT_ONCE: usize = 4;

pub struct MetricCheck {
    pub name: String,
    /// Of `api/v1/query`.
    pub url: Uri,
    pub login: Login,
    pub query: Query,
    pub limits: Limits,
    pub timeout: Duration,
    pub answers: Answers,
}

pub struct Login {
    pub headers: HeaderMap,
    /// The credentials in the headers, which a server can repeat in an error.
    pub secrets: KnownSecrets,
}

/// The latest answer for each wave's targets, from the first that had data in a bake.
#[derive(Default)]
pub struct Answers(Mutex<BTreeMap<(Time, Vec<Name>), Answer>>);

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Data,
    Empty,
}

impl Answers {
    /// Says whether this answer counts. A new pod has no series until it is scraped, and a scrape can be missed,
    /// so an empty one counts only at the end of the bake, or as the second in a row after there was data.
    fn note(&self, round: &Round, on: &[Name], answer: Answer) -> bool {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (round.since, on.to_vec());
        let before = latest.get(&key).copied();
        if answer == Answer::Data || before.is_some() {
            latest.insert(key, answer);
        }
        answer == Answer::Data || round.is_last || before == Some(Answer::Empty)
    }
}

pub fn query_url(base: &str) -> Result<Uri, String> {
    let url = format!("{}/api/v1/query", base.trim_end_matches('/')).parse::<Uri>().ok();
    let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none());
    match url {
        Some(url) if url.authority().is_some_and(|authority| authority.as_str().contains('@')) => {
            Err("the Prometheus URL holds a login, which belongs under basicAuth in a --checks file".to_owned())
        }
        url => url.ok_or("the Prometheus URL must look like https://prometheus.example.com/PATH".to_owned()),
    }
}

/// The value of every sample in a query's result.
fn values(reply: &Value) -> Result<Vec<f64>, String> {
    // Thanos puts among its warnings the hints that Prometheus gives as `infos`. They do not make the result wrong.
    let mut warnings = reply["warnings"].as_array().into_iter().flatten().map(|text| text.as_str().unwrap_or_default());
    if let Some(warning) = warnings.find(|warning| !warning.starts_with("PromQL info")) {
        return Err(format!("the server warns: {warning}"));
    }
    let result = &reply["data"]["result"];
    let samples: Vec<_> = match (reply["data"]["resultType"].as_str(), result.as_array()) {
        (Some("scalar"), _) => vec![result],
        (Some("vector"), Some(all)) => all.iter().map(|series| &series["value"]).collect(),
        (Some("matrix"), Some(all)) => all.iter().filter_map(|series| series["values"].as_array()).flatten().collect(),
        _ => return Err("the result is not a number".to_owned()),
    };
    let value = |sample: &&Value| {
        let text = sample[1].as_str().unwrap_or("not a number");
        text.parse::<f64>().ok().filter(|value| value.is_finite()).ok_or(format!("the result is {text}"))
    };
    samples.iter().map(value).collect()
}

impl MetricCheck {
    async fn exchange(
        &self,
        query: &str,
    ) -> Result<(http::StatusCode, Bytes), Box<dyn std::error::Error + Send + Sync>> {
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("query", query)
            .append_pair("timeout", &format!("{}s", self.timeout.as_secs().max(1)))
            // The store that is missing may be the broken cluster's.
            .append_pair("partial_response", "false")
            .finish();
        let mut request = Request::post(&self.url)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(Full::from(form))?;
        request.headers_mut().extend(self.login.headers.clone());
        let client = Client::builder(TokioExecutor::new());
        let response = if self.url.scheme_str() == Some("https") {
            #[allow(deprecated, reason = "ring is what kube and tonic are built with")]
            let tls = HttpsConnectorBuilder::new()
                .with_provider_and_native_roots(rustls::crypto::ring::default_provider())?
                .https_only()
                .enable_http1()
                .build();
            client.build::<_, Full<Bytes>>(tls).request(request).await?
        } else {
            client.build_http().request(request).await?
        };
        Ok((response.status(), Limited::new(response.into_body(), MAX_REPLY_BYTES).collect().await?.to_bytes()))
    }

    async fn ask(&self, cluster: &str, window: Duration) -> Result<Value, String> {
        let query = self.query.fill_in(cluster, window);
        let host = self.url.host().unwrap_or_default();
        let reply = tokio::time::timeout(self.timeout + Duration::from_secs(1), self.exchange(&query)).await;
        let reply =
            reply.map_err(|_| format!("{host} gave no answer in {}", humantime::format_duration(self.timeout)))?;
        let (status, body) = reply.map_err(|error| match error.is::<LengthLimitError>() {
            true => format!("the result is over {} MiB; reduce it with max() or sum()", MAX_REPLY_BYTES >> 20),
            false => format!("cannot reach {host}: {}", root_cause(&*error)),
        })?;
        // A proxy's error page is not shown, as it can repeat the request's headers.
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        match (reply["status"].as_str(), reply["error"].as_str()) {
            (Some("success"), _) if status.is_success() => Ok(reply),
            (Some("error"), Some(error)) if reply["errorType"].is_string() => {
                Err(format!("the query is refused: {error}"))
            }
            _ => Err(format!("{host} answered HTTP {status}, and not with a query's result")),
        }
    }

    /// `None` if it is too early to tell, and the next round asks again.
    async fn measure_on(&self, round: &Round, on: &[Name]) -> Option<Measurement> {
        let reply = self.ask(on.first().map_or("", |name| name), round.window()).await;
        let (result, detail) = match reply.and_then(|reply| values(&reply)) {
            Ok(values) => {
                let answer = if values.is_empty() { Answer::Empty } else { Answer::Data };
                if !self.answers.note(round, on, answer) {
                    return None;
                }
                self.limits.judge(&values).unwrap_or((CheckResult::Unknown, "the result is empty".to_owned()))
            }
            Err(why) => (CheckResult::Unknown, self.without_credentials(&why)),
        };
        Some(round.measurement(&self.name, on, result, &detail))
    }

    /// What the server says is shown, and stored on the hub.
    fn without_credentials(&self, text: &str) -> String {
        secrets::shown_message("", &self.login.secrets.remove_from(text))
    }
}

impl Check for MetricCheck {
    fn name(&self) -> &str {
        &self.name
    }

    fn rehearse<'a>(&'a self, round: &'a Round) -> BoxFuture<'a, Result<(), Problem>> {
        async move {
            let reply = self.ask(round.wave.first().map_or("", |name| name), SHORTEST_WINDOW).await;
            reply.map(drop).map_err(|why| {
                Problem::new(
                    format!(
                        "nothing was written, as check {} cannot run: {}",
                        self.name,
                        self.without_credentials(&why)
                    ),
                    "check the URL, the credentials and the query",
                )
            })
        }
        .boxed()
    }

    fn measure<'a>(&'a self, round: &'a Round) -> BoxFuture<'a, Vec<Measurement>> {
        if self.query.uses("window") && round.window() < SHORTEST_WINDOW && !round.is_last {
            return async { Vec::new() }.boxed();
        }
        let each = round.wave.chunks(if self.query.uses("cluster") { 1 } else { round.wave.len().max(1) });
        let each: Vec<_> = each.map(|on| self.measure_on(round, on)).collect();
        stream::iter(each).buffered(AT_ONCE).filter_map(ready).collect().boxed()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_finite_values_with_no_warning_are_judged() {
        let vector = |values: &[&str]| {
            let series: Vec<_> = values.iter().map(|value| json!({"value": [0, value]})).collect();
            json!({"data": {"resultType": "vector", "result": series}})
        };
        let limits = Limits::new(None, Some(1.0)).unwrap();
        let result = |reply: &Value| limits.judge(&values(reply).ok()?).map(|(result, _)| result);
        assert_eq!(result(&vector(&["0", "1"])), Some(CheckResult::Passed));
        assert_eq!(result(&vector(&["0", "1.5", "0"])), Some(CheckResult::Failed));
        assert_eq!(result(&json!({"data": {"resultType": "scalar", "result": [0, "2"]}})), Some(CheckResult::Failed));
        let mut warned = vector(&["0"]);
        let hint = "PromQL info: metric might not be a counter, name does not end in _total/_sum/_count/_bucket";
        warned["warnings"] = json!([hint]);
        assert_eq!(result(&warned), Some(CheckResult::Passed));
        warned["warnings"] = json!([hint, "a store is down"]);
        for unknown in [vector(&[]), vector(&["0", "NaN"]), vector(&["+Inf"]), vector(&["-Inf"]), warned] {
            assert_eq!(result(&unknown), None, "{unknown}");
        }
    }
}
