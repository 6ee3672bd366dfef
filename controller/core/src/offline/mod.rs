//! What the commands do with files, and without a cluster.

pub mod describe;
pub mod diff;
pub mod manifest;
pub mod planned;
pub mod proofs;
pub mod release;
pub mod reviewed;
pub mod runway;
pub mod stamp;
mod warnings;
