//! What every other module stands on: diagnostics, JSON, YAML, units and names.

pub mod credentials;
pub mod diagnostic;
pub mod image;
pub mod json;
pub mod names;
pub mod printable;
mod randomness;
pub mod suggest;
pub mod units;
pub mod validate;
pub mod yaml;
