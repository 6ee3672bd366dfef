//! The one comparison, for jobs and for services.
//!
//! Each side is listed as settings, by path and in one spelling. Whatever is not the same in both lists is a
//! difference, so nothing has to be looked for. `fields` says which settings each field of the model gives.

mod fields;
mod job;
mod revision;
mod service;
mod settings;
mod spelling;

pub use job::{Subject, add_cloud_sql_mount, forget_cloud_sql_mount, job_differences, with_job_defaults};
pub use revision::{MAIN, main_container, normalise};
pub use service::{keep_declared, revision_differences};
pub use settings::{Compared, Difference, FieldPath, Lister, Setting, Settings, outermost};
pub use spelling::*;
