//! Each claim of a release, as a function of a history. `docs/evidence.md` says what each promises.

pub mod configuration;
mod finding;
pub mod order;
pub mod ran;
pub mod scheduled;
pub mod serving;

pub use finding::{Basis, ClaimedImage, ClaimedRevision, ClaimedRun, Conclusion, Finding, Proviso};
