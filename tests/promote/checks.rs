//! A promotion's checks by themselves, with no hub.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use axum::{Router, http::HeaderMap, routing::post};
use clap::Parser;
use rollscope::{
    actions::promote::{Check, Options, Round},
    api::{Key, RolloutKind, RolloutRef, promotion::CheckResult},
};
use serde_json::{Value, json};

use crate::support::{Rollscope, asset, eventually};

fn check(flags: &[&str]) -> Arc<dyn Check> {
    Options::parse_from(flags).promotion(false).unwrap()(round(false).rollout).checks.remove(0)
}

fn round(is_last: bool) -> Round {
    let since = "2026-03-02T10:00:00Z".parse().unwrap();
    let rollout = RolloutRef { kind: RolloutKind::CloneSet, key: Key::new("shop", "web") };
    Round { rollout, wave: vec!["east".into()], revision: "1".into(), since, now: since, is_last }
}

/// The URL of a server that gives these replies in turn, with the request's `Authorization` in place of `§`.
async fn serve(replies: Vec<Value>) -> String {
    let replies = Arc::new(Mutex::new(replies.into_iter()));
    let reply = move |headers: HeaderMap, _form: String| async move {
        let login = headers.get("Authorization").map_or("", |login| login.to_str().unwrap());
        replies.lock().unwrap().next().unwrap().to_string().replace('§', login.rsplit(' ').next().unwrap())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/api/v1/query", post(reply))).into_future());
    url
}

#[tokio::test]
async fn a_reply_past_the_limit_is_unknown_and_says_how_to_reduce_it() {
    let reply = |series| json!({"status": "success", "data": {"resultType": "vector", "result": vec![json!({"value": [0, "0"]}); series]}});
    let url = serve(vec![reply(50_000), reply(70_000)]).await;
    let check = check(&["--prometheus", &url, "--metric", "errors", "--max", "1"]);
    assert_eq!(check.measure(&round(true)).await[0].result, CheckResult::Passed);
    let refused = check.measure(&round(true)).await.remove(0);
    assert_eq!(refused.result, CheckResult::Unknown);
    assert!(refused.detail.contains("over 1 MiB; reduce it with max() or sum()"), "{}", refused.detail);
}

#[tokio::test]
async fn an_empty_answer_is_asked_again_unless_the_bake_is_over_or_the_series_is_gone() {
    use CheckResult::{Passed, Unknown};
    let reply = |series: Value| json!({"status": "success", "data": {"resultType": "vector", "result": series}});
    let empty = reply(json!([]));
    let zero = reply(json!([{"value": [0, "0"]}]));
    let bakes = [
        vec![(&empty, false, None), (&empty, false, None), (&zero, false, Some(Passed)), (&empty, false, None)],
        vec![(&empty, false, None), (&empty, true, Some(Unknown))],
        vec![(&zero, false, Some(Passed)), (&empty, false, None), (&empty, false, Some(Unknown))],
    ];
    for rounds in bakes {
        let url = serve(rounds.iter().map(|(reply, ..)| (*reply).clone()).collect()).await;
        let check = check(&["--prometheus", &url, "--metric", "errors", "--max", "1"]);
        for (_, is_last, expected) in rounds {
            assert_eq!(check.measure(&round(is_last)).await.first().map(|measured| measured.result), expected);
        }
    }
}

#[tokio::test]
async fn a_server_that_repeats_the_login_is_quoted_without_it() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("checks.yaml");
    fs::write(folder.path().join("secret"), "hunter2\n").unwrap();
    for login in [
        "bearerToken: {file: secret}",
        "basicAuth: {username: ci, password: {file: secret}}",
        "secretHeaders: {Authorization: {file: secret}}",
        "headers: {Authorization: Bearer hunter2}",
    ] {
        let error = json!({"status": "error", "errorType": "bad_data", "error": "§ has expired"});
        let url = serve(vec![error.clone(), error, json!({"status": "success", "warnings": ["§ has expired"]})]).await;
        fs::write(&file, format!("checks: [{{prometheus: '{url}', metric: up, min: 1, {login}}}]")).unwrap();
        let check = check(&["--checks", file.to_str().unwrap()]);
        let refusal = check.rehearse(&round(false)).await.unwrap_err().cause;
        assert!(refusal.ends_with("refused: (masked) has expired"), "{refusal}");
        assert_eq!(check.measure(&round(true)).await[0].detail, "the query is refused: (masked) has expired");
        assert_eq!(check.measure(&round(true)).await[0].detail, "the server warns: (masked) has expired");
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_processes_of_a_check_end_with_it() {
    for (ending, result) in [("exit 0", CheckResult::Passed), ("wait", CheckResult::Unknown)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let note = format!("echo $! >> {}", file.path().display());
        let command = format!("sleep 60 & {note}; setsid sleep 60 & {note}; sleep 0.3; {ending}");
        let check = check(&["--check", &command, "--check-timeout", "3s"]);
        assert_eq!(check.measure(&round(true)).await[0].result, result);
        let ids = fs::read_to_string(file.path()).unwrap();
        assert_eq!(ids.lines().count(), 2);
        for id in ids.lines() {
            // One that has ended and was not yet reaped has no command line.
            let command_line = || fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
            eventually("the check's child to end", || command_line().is_empty().then_some(()));
        }
    }
}

#[test]
fn what_cannot_work_is_refused() {
    let hub = asset("sample-hub.yaml");
    let hub = hub.display();
    let promote = |flags: &str| Rollscope::offline().run(&format!("promote checkout --dry-run --from {hub} {flags}"));
    let metric = "--prometheus http://127.0.0.1:1 --max 1 --metric";
    for (flags, cause) in [
        (format!("{metric} up --min 2"), "min of 2 is above its max of 1"),
        (format!(r#"{metric} 'up{{c="$cluster_name"}}'"#), "uses $cluster_name"),
        (format!("{metric} 'rate(e[${{__rate_interval}}])'"), "uses ${__rate_interval}"),
        ("--bake 2h".to_owned(), "a bake of 2h cannot end within the --timeout of 1h"),
        ("--bake 5m --timeout 5m".to_owned(), "a bake of 5m"),
        ("--check './missing.sh --token hunter2'".to_owned(), "./missing.sh cannot be found"),
        ("--check 'MODE=a timeout 5 sh missing.sh; true'".to_owned(), "missing.sh cannot be found"),
        ("--check 'no-such-program | cat'".to_owned(), "no program no-such-program"),
        (format!("--check {hub}"), "not an executable file"),
        (r#"--check 'echo "hunter2'"#.to_owned(), "syntax error"),
    ] {
        assert!(!promote(&flags).refused(cause).contains("hunter2"));
    }
    for command in ["exit 1", "cd /tmp && ./later.sh", "$HOME/smoke.sh", "if true; then true; fi", "(true)", "[ -e a ]"]
    {
        assert!(promote(&format!("--check '{command}'")).ok().contains("pass the checks: 1"));
    }
}
