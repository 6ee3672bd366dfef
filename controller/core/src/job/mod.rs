//! Migration Jobs: what is declared, its bundle, and its parity with the deployed Job.

pub mod adopt;
pub mod bound;
pub mod declared;
pub mod doubtful;
pub mod format;
pub mod intent;
pub mod parity;
pub mod profile;
mod profile_drift;
pub mod profile_intent;
pub mod release;
pub mod status;
