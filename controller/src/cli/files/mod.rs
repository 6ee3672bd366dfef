//! The commands that need nothing but files.

pub mod describe;
pub mod diff;
pub mod info;
pub mod render;
pub mod set;
pub mod validate;
pub mod verify_receipt;
