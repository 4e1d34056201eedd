//! A check that asks Prometheus, Thanos or Mimir.

use std::time::Duration;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use http::{HeaderMap, Request, Uri, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use serde_json::Value;

use super::check::{Check, Round};
use crate::{
    api::{
        Name, Problem,
        promotion::{CheckResult, Measurement},
    },
    cluster::root_cause,
};

/// A rate needs two scrapes in its range, so a query over `$window` is not asked sooner, unless the bake is over.
const SHORTEST_WINDOW: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 16 << 20;
const AT_ONCE: usize = 4;

pub struct MetricCheck {
    pub name: String,
    /// Of `api/v1/query`.
    pub url: Uri,
    pub headers: HeaderMap,
    pub query: String,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub timeout: Duration,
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

/// The name goes into a PromQL string, which after `=~` or `!~` is a regular expression too.
fn fill_in(query: &str, cluster: &str, window: Duration) -> String {
    let query = query.replace("${cluster}", "$cluster").replace("${window}", "$window");
    let query = query.replace("$window", &format!("{}s", window.as_secs().max(1)));
    let mut parts = query.split("$cluster");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |mut filled, part| {
        let opening = filled.rfind(['"', '\'', '`']).unwrap_or(0);
        let (is_pattern, is_raw) = (filled[..opening].trim_end().ends_with('~'), filled[opening..].starts_with('`'));
        for c in cluster.chars() {
            match c {
                _ if c.is_ascii_alphanumeric() || c == '-' || c == '_' => filled.push(c),
                _ if is_pattern => filled += &format!("{}x{{{:x}}}", if is_raw { "\\" } else { "\\\\" }, u32::from(c)),
                '.' => filled.push(c),
                _ => filled += &format!("\\U{:08x}", u32::from(c)),
            }
        }
        filled + part
    })
}

/// Every series must be within the limits. The value that is given is the nearest to one, or the furthest past it.
fn judge(reply: &Value, min: Option<f64>, max: Option<f64>) -> Result<(CheckResult, String), String> {
    if let Some(warning) = reply["warnings"].as_array().and_then(|warnings| warnings.first()) {
        return Err(format!("the server warns: {}", warning.as_str().unwrap_or_default()));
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
    let values = samples.iter().map(value).collect::<Result<Vec<_>, _>>()?;
    let excess =
        |value: &f64| f64::max(min.map_or(f64::MIN, |min| min - value), max.map_or(f64::MIN, |max| value - max));
    let worst = values.iter().max_by(|a, b| excess(a).total_cmp(&excess(b))).ok_or("the result is empty")?;
    Ok(match (min.filter(|min| worst < min), max.filter(|max| worst > max)) {
        (Some(min), _) => (CheckResult::Failed, format!("{worst} is below {min}")),
        (_, Some(max)) => (CheckResult::Failed, format!("{worst} is above {max}")),
        _ => {
            let limits = [min.map(|min| format!("at least {min}")), max.map(|max| format!("at most {max}"))];
            (
                CheckResult::Passed,
                format!("{worst} is {}", limits.into_iter().flatten().collect::<Vec<_>>().join(" and ")),
            )
        }
    })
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
        request.headers_mut().extend(self.headers.clone());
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
        let (query, host) = (fill_in(&self.query, cluster, window), self.url.host().unwrap_or_default());
        let reply = tokio::time::timeout(self.timeout + Duration::from_secs(1), self.exchange(&query)).await;
        let reply =
            reply.map_err(|_| format!("{host} gave no answer in {}", humantime::format_duration(self.timeout)))?;
        let (status, body) = reply.map_err(|error| format!("cannot reach {host}: {}", root_cause(&*error)))?;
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

    async fn measure_on(&self, round: &Round, on: &[Name]) -> Measurement {
        let reply = self.ask(on.first().map_or("", |name| name), round.window()).await;
        let (result, detail) =
            reply.and_then(|reply| judge(&reply, self.min, self.max)).unwrap_or_else(|why| (CheckResult::Unknown, why));
        round.measurement(&self.name, on, result, &detail)
    }

    fn uses(&self, variable: &str) -> bool {
        self.query.contains(&format!("${variable}")) || self.query.contains(&format!("${{{variable}}}"))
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
                    format!("nothing was written, as check {} cannot run: {why}", self.name),
                    "check the URL, the credentials and the query",
                )
            })
        }
        .boxed()
    }

    fn measure<'a>(&'a self, round: &'a Round) -> BoxFuture<'a, Vec<Measurement>> {
        if self.uses("window") && round.window() < SHORTEST_WINDOW && !round.is_last {
            return async { Vec::new() }.boxed();
        }
        let each = round.wave.chunks(if self.uses("cluster") { 1 } else { round.wave.len().max(1) });
        let each: Vec<_> = each.map(|on| self.measure_on(round, on)).collect();
        stream::iter(each).buffered(AT_ONCE).collect().boxed()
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
        let result = |reply: &Value| judge(reply, None, Some(1.0)).map(|(result, _)| result).ok();
        assert_eq!(result(&vector(&["0", "1"])), Some(CheckResult::Passed));
        assert_eq!(result(&vector(&["0", "1.5", "0"])), Some(CheckResult::Failed));
        assert_eq!(result(&json!({"data": {"resultType": "scalar", "result": [0, "2"]}})), Some(CheckResult::Failed));
        let mut warned = vector(&["0"]);
        warned["warnings"] = json!(["a store is down"]);
        for unknown in [vector(&[]), vector(&["0", "NaN"]), vector(&["+Inf"]), vector(&["-Inf"]), warned] {
            assert_eq!(result(&unknown), None, "{unknown}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_string_or_act_as_a_pattern() {
        let fill = |query, name| fill_in(query, name, Duration::from_secs(90));
        assert_eq!(fill(r#"rate(e{c="$cluster"}[$window])"#, "eu.1"), r#"rate(e{c="eu.1"}[90s])"#);
        assert_eq!(fill(r#"e{c=~"${cluster}-.*"}"#, "eu.1"), r#"e{c=~"eu\\x{2e}1-.*"}"#);
        assert_eq!(fill(r#"e{c="$cluster"}"#, "a\"b"), r#"e{c="a\U00000022b"}"#);
    }
}
