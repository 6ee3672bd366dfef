//! Migration Jobs: what is declared, its bundle, and its parity with the deployed Job.

pub mod adopt;
pub mod bound;
pub mod format;
pub mod parity;
pub mod profile;
pub mod profile_drift;
pub mod profile_intent;
pub mod status;
