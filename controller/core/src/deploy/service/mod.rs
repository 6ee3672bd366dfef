//! What a `ServiceIntent` declares, and how a live service differs from it.

pub(super) mod changes;
pub(crate) mod connections;
pub(crate) mod containers;
pub(super) mod declared;
mod foundation_names;
pub mod grants;
pub(super) mod intent;
pub(super) mod marks;
pub(super) mod protections;
pub(super) mod record;
mod reviewed;
pub(super) mod settings;
pub(super) mod spelling;
pub(crate) mod template;
pub(super) mod workload;

pub use intent::{Rollout, ServiceIntent};
