//! What may be asked of Google, what its replies say, and how they compare with what was declared.

pub mod access;
pub mod evidence;
pub mod read;
pub mod recording;
