//! What a namespace has on record about executions: its receipts, and its observations.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use runwitness_core::{
    Diagnostic::ClusterDenied,
    Problem,
    observation::{
        record::{Label, Record},
        reuse::OnRecord,
    },
};
use runwitness_crds::Kind;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::receipt_lists::ReceiptLists;
use crate::{
    cluster::{ApiError, Cluster, Key},
    runtime::cache::Cache,
};

/// The namespace of one observation, for use apart from its reconcile.
pub struct Namespace {
    pub cluster: Cluster,
    pub cache: Arc<Cache>,
    pub receipts: Arc<ReceiptLists>,
    pub observation: Key,
}

impl Namespace {
    /// The receipts with this label, and the other observations whose status has this part of a name.
    pub async fn on_record(&self, label: &Label, name: &str) -> Result<OnRecord, ApiError> {
        let namespace = &self.observation.namespace;
        let read =
            |selector: String| async move { self.cluster.list_receipts(Some(namespace), &selector).await };
        let stored = self.receipts.labelled(namespace, label, read).await?;
        let all = self.cache.all(Kind::ExecutionObservation, Some(namespace));
        let others = all
            .iter()
            .map(|entry| &entry.object)
            .filter(|it| it.key != self.observation && it.status_mentions(name));
        Ok(OnRecord {
            receipts: stored
                .into_iter()
                .filter_map(|stored| Some(Record::read(stored.spec.receipt).ok()?.statement))
                .collect(),
            others: others.map(|other| other.status()).collect(),
        })
    }
}

/// Why receipts could not be listed, in words for whoever runs the controller.
pub fn unlisted(error: ApiError) -> Problem {
    match error {
        ApiError::Denied { .. } => ClusterDenied.at(format!("the controller {error}")),
        _ => error.into(),
    }
}

/// Lets one observation at a time look up who has an execution, and store its own receipt of it.
#[derive(Default)]
pub struct ExecutionLocks(parking_lot::Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl ExecutionLocks {
    pub async fn lock(&self, namespace: &str, execution: &str) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.0.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let slot = locks.entry(format!("{namespace}/{execution}")).or_default();
            let lock = slot.upgrade().unwrap_or_default();
            *slot = Arc::downgrade(&lock);
            lock
        };
        lock.lock_owned().await
    }
}
