//! Logs, metrics and probes.

pub mod audit;
pub mod http;
pub mod metrics;

use std::io::Write;

use jiff::Timestamp;
use serde_json::json;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

/// Only our own records are logged, at any level. The libraries' records quote objects and replies.
pub fn init_logs(level: LevelFilter, json: bool) {
    let format = fmt::layer().with_target(false).with_writer(std::io::stderr).log_internal_errors(false);
    let format = if json { format.json().flatten_event(true).boxed() } else { format.boxed() };
    tracing_subscriber::registry().with(format).with(Targets::new().with_target("runwitness", level)).init();
}

/// Deleting a namespace deletes its receipts, so the log has a copy that `history --from` reads. It is one line of
/// JSON, whatever the level and the format of the other records.
pub fn log_receipt(object: &str, receipt: &str) {
    let record = json!({"timestamp": Timestamp::now(), "level": "INFO", "message": "receipt", "object": object, "receipt": receipt});
    let _ = std::io::stderr().write_all(format!("{record}\n").as_bytes());
}
