//! Synthetic objects, and helpers for JSON, that core's tests and the testbed share.
//!
//! It needs no tool or server, and it shares no code with the product.

pub mod changes;
mod json;
pub mod knative;
pub mod objects;
pub mod v1;

use std::path::{Path, PathBuf};

pub use json::{Edit, condition, items, leaves, omit_zeros, text, yaml};

/// A path in the checkout.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

pub fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

/// The last segment of a resource's name.
pub fn short(name: &str) -> &str {
    name.rsplit('/').next().unwrap()
}
