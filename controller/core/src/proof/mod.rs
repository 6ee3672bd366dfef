//! What counts as proven.

pub mod receipt;
