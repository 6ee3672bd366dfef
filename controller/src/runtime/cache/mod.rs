//! What the watches have seen. Each change wakes the objects that it concerns.
//!
//! The cache may lag. Nothing relies on it for safety: every write is conditional on what was evaluated.

mod bundles;
mod objects;
mod references;
mod services;
mod shard;

pub use bundles::BundleLedger;
pub use objects::Entry;

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use runwitness_core::google::service::ServiceId;
use runwitness_crds::Kind;

use self::{
    objects::Objects,
    references::References,
    services::{ServiceKey, Services},
    shard::Shard,
};
use super::{
    queue::{Priority, Queue},
    rechecks::Rechecks,
};
use crate::cluster::{Key, Object};

pub struct Cache {
    objects: Mutex<Objects>,
    references: Mutex<References>,
    services: Mutex<Services>,
    pub bundles: BundleLedger,
    pub shard: Shard,
    pub rechecks: Rechecks,
    queue: Arc<Queue>,
}

/// How an object came to us.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    /// A list is the whole truth, even if its version is older than ours.
    Listed,
    /// A watch lags behind our own writes.
    Watched,
}

impl Cache {
    pub fn new(queue: Arc<Queue>, is_sharded: bool) -> Self {
        Self {
            objects: Mutex::default(),
            references: Mutex::default(),
            services: Mutex::default(),
            bundles: BundleLedger::new(queue.clone()),
            shard: Shard::new(queue.clone(), is_sharded),
            rechecks: Rechecks::default(),
            queue,
        }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.objects.lock().get(key)
    }

    /// Every object of a kind, in one namespace or in all.
    pub fn all(&self, kind: Kind, namespace: Option<&str>) -> Vec<Entry> {
        self.objects.lock().all(kind, namespace).cloned().collect()
    }

    /// The objects of a kind whose specs name `key`.
    pub fn referrers(&self, key: &Key, kind: Kind) -> Vec<Arc<Object>> {
        let references = self.references.lock();
        references
            .referrers(key)
            .filter(|referrer| referrer.kind == kind)
            .filter_map(|referrer| self.get(referrer))
            .collect()
    }

    /// The intents beside `key` that name this service.
    pub fn intents_of(&self, key: &Key, service: &ServiceId) -> Vec<Arc<Object>> {
        let services = self.services.lock();
        services
            .intents(&ServiceKey::new(key, service))
            .iter()
            .filter_map(|intent| self.get(intent))
            .collect()
    }

    /// The tags that the previews beside `key` declare on this service.
    pub fn declared_tags(&self, key: &Key, service: &ServiceId) -> Vec<String> {
        self.services.lock().declared_tags(&ServiceKey::new(key, service))
    }

    pub fn note_check(&self, key: &Key, at: Timestamp) {
        self.objects.lock().note_check(key, at);
    }

    pub fn seen(&self, object: Object, arrival: Arrival) {
        let key = object.key.clone();
        let is_news = match (self.get(&key), arrival) {
            (None, _) => true,
            (Some(known), Arrival::Listed) => object.version != known.version,
            (Some(known), Arrival::Watched) => object.version > known.version,
        };
        if is_news {
            self.replace(&key, Some(Arc::new(object)));
            self.queue.wake(&key, Priority::Routine);
        }
    }

    /// Takes the result of our own write, so that the next reconcile does not evaluate what it replaced.
    pub fn written(&self, object: &Arc<Object>) {
        if self
            .get(&object.key)
            .is_some_and(|known| known.uid == object.uid && known.version < object.version)
        {
            self.replace(&object.key, Some(object.clone()));
        }
    }

    pub fn gone(&self, key: &Key) {
        self.rechecks.forget(key);
        self.replace(key, None);
        self.queue.wake(key, Priority::Routine);
    }

    fn replace(&self, key: &Key, new: Option<Arc<Object>>) {
        let old = self.objects.lock().replace(key, new.clone());
        let is_edited = match (&old, &new) {
            (Some(old), Some(new)) => old.uid != new.uid || old.generation != new.generation,
            (old, new) => old.is_some() || new.is_some(),
        };
        let mut references = self.references.lock();
        let mut concerned = BTreeSet::new();
        // An intent keeps the bundles that its observations pin.
        if key.kind == Kind::ExecutionObservation
            && let Some(old) = &old
        {
            concerned.extend(references::named_by(old));
        }
        if is_edited {
            references.relink(key, old.as_deref(), new.as_deref());
            concerned.extend(self.services.lock().relink(key, old.as_deref(), new.as_deref()));
        }
        // Nothing depends on a profile's status.
        if is_edited || key.kind != Kind::BindingProfile {
            references.add_dependants(key, &mut concerned);
        }
        for key in &concerned {
            self.queue.wake(key, Priority::Routine);
        }
    }
}
