//! The kind `Release`: what its spec asks for, when to check it, and what its status then says.

mod declared;
pub mod fingerprint;
pub mod status;
pub mod timing;

pub use declared::{Declared, IntentRef};
