//! What Google shows, held against what is expected. A witness judges a document, and not a name.

pub mod audit;
pub mod claims;
pub mod comparison;
pub mod execution;
pub mod findings;
pub mod history;
pub mod image;
pub mod job;
pub mod later_runs;
pub mod look;
mod remembered;
pub mod service;
pub mod watch;
