//! Serves `/metrics` and `/healthz`.

use std::sync::Arc;

use axum::{Router, extract::State, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};

use super::{control_loop::Health, shared::SharedState};
use crate::api::text;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(listener: tokio::net::TcpListener, shared: Arc<SharedState>) {
    let metrics = async |State(shared): State<Arc<SharedState>>| {
        ([(CONTENT_TYPE, OPEN_METRICS)], shared.metrics.render(&shared.loops, shared.clock.now()))
    };
    let routes = Router::new().route("/metrics", get(metrics)).route("/healthz", get(health));
    tokio::select! {
        _ = axum::serve(listener, routes.with_state(shared.clone())).into_future() => {}
        () = shared.stop_requested() => {}
    }
}

async fn health(State(shared): State<Arc<SharedState>>) -> (StatusCode, String) {
    let mut code = StatusCode::OK;
    let mut page = String::new();
    for running in &shared.loops {
        let (health, words) = running.lock().health(shared.clock.now());
        if health > Health::Standby {
            code = StatusCode::SERVICE_UNAVAILABLE;
        }
        page += &format!("{}: {}\n", running.name, text::printable(&words));
    }
    (code, page)
}
