//! What Google shows, held against what is expected. A witness judges a document, and not a name.

pub mod execution;
pub mod job;
pub mod service;
