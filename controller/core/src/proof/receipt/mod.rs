//! A receipt: an in-toto Statement of some claims. It holds no argument and no setting.

mod envelope;
mod statement;

pub use envelope::{Receipt, Signature, signed_bytes};
pub use statement::{ExecutionId, ObjectRef, Predicate, Statement};
