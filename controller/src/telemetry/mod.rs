//! Logs, metrics and probes.

pub mod http;
pub mod metrics;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

/// Only our own records are logged, at any level. The libraries' records quote objects and replies.
pub fn init_logs(level: LevelFilter, json: bool) {
    let format = fmt::layer().with_target(false).with_writer(std::io::stderr).log_internal_errors(false);
    let format = if json { format.json().flatten_event(true).boxed() } else { format.boxed() };
    tracing_subscriber::registry().with(format).with(Targets::new().with_target("runwitness", level)).init();
}
