//! What counts as proven. Every gate makes claims, or reads them back, and asks the one policy.

mod claim;
mod demand;
mod index;
mod policy;
pub mod receipt;
mod release;
mod shortfall;
mod testimony;
mod verified;

pub use claim::{Claim, ClaimKind, Outcome};
pub use demand::{About, Demand};
pub use policy::{Decision, Policy};
pub use release::Judged;
pub use testimony::{EvidenceSource, Testimony};
pub use verified::Verified;
