//! What counts as proven. Every gate makes claims, or reads them back, and asks the one policy.

mod claim;
mod policy;
pub mod receipt;
mod release;
mod testimony;

pub use claim::{Claim, ClaimKind, ClaimedImage, Outcome};
pub use policy::{About, Decision, Demand, Policy};
pub use release::Judged;
pub use testimony::{EvidenceSource, Testimony};
