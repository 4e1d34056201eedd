//! Serves `/metrics` and `/healthz`.

use std::sync::Arc;

use axum::{Router, extract::State, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};

use super::{board::Board, control_loop::Health};
use crate::api::text;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(listener: tokio::net::TcpListener, board: Arc<Board>) {
    let metrics = async |State(board): State<Arc<Board>>| {
        ([(CONTENT_TYPE, OPEN_METRICS)], board.metrics.render(&board.loops, board.clock.now()))
    };
    let routes = Router::new().route("/metrics", get(metrics)).route("/healthz", get(health));
    tokio::select! {
        _ = axum::serve(listener, routes.with_state(board.clone())).into_future() => {}
        () = board.stop_requested() => {}
    }
}

async fn health(State(board): State<Arc<Board>>) -> (StatusCode, String) {
    let (mut code, mut page) = (StatusCode::OK, String::new());
    for running in &board.loops {
        let (health, words) = running.lock().health(board.clock.now());
        if health > Health::Standby {
            code = StatusCode::SERVICE_UNAVAILABLE;
        }
        page += &format!("{}: {}\n", running.name, text::printable(&words));
    }
    (code, page)
}
