//! The controller's machinery, which knows no kind's rules: watches feed a cache, and the cache wakes a queue.

pub mod background;
pub mod cache;
mod feed;
pub mod health;
pub mod queue;
pub mod rechecks;
pub mod watch;

use runwitness_core::base::names::sha256_hex;
use serde_json::json;

use crate::cluster::MANAGER;

/// What this process is responsible for.
pub struct Scope {
    /// Empty means all.
    pub namespaces: Vec<String>,
    /// The label selector of this shard.
    pub selector: Option<String>,
}

impl Scope {
    /// Replicas with the same scope compete for one Lease. Other shards have Leases of their own.
    pub fn lease_name(&self) -> String {
        if self.selector.is_none() && self.namespaces.is_empty() {
            return MANAGER.to_owned();
        }
        let mut namespaces = self.namespaces.clone();
        namespaces.sort();
        let hash = sha256_hex(json!([self.selector, namespaces]).to_string().as_bytes());
        format!("{MANAGER}-{}", &hash[..10])
    }
}
