//! Reads Cloud Run's replies about a service and its revisions into the model.

mod id;
mod live;
mod revision;
mod settings;
pub mod traffic;
mod worker_pool;

pub use id::{MAX_SERVICE_AND_TAG, ServiceId, ServiceKind};
pub use live::{Progress, Service, ServiceVersion};
pub use revision::{Readiness, Revision};
pub use settings::{AUTOMATIC, DEFAULT_CAP, INGRESS_ALL, Scaling, ServiceSettings};
