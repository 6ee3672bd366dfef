//! The profile form: an intent names its resources by logical ids, and a profile binds them.

pub mod bound;
pub(super) mod drift;
pub mod intent;
pub mod profile;
