//! Migration Jobs: what is declared, its bundle, and its parity with the deployed Job.

pub mod adopt;
pub mod compare;
pub mod format;
pub mod intent;
pub mod parity;
pub mod profile;
pub mod release;
pub mod status;
