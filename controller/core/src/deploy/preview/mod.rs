//! The preview of a pull request: a revision with a tag, and no share.

mod plan;
mod spec;
mod template;

pub use spec::Preview;
