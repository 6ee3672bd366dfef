//! Migration Jobs: what is declared, its bundle, and its parity with the deployed Job.

pub mod adopt;
pub mod declared;
pub mod doubtful;
pub mod format;
pub mod intent;
pub mod job_set;
pub mod parity;
pub mod profile_form;
pub mod runs;
pub mod status;
