//! The newest known version of each of our objects.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use runwitness_crds::Kind;

use crate::cluster::{Key, Object};

#[derive(Default)]
pub struct Objects(BTreeMap<Key, Entry>);

#[derive(Clone)]
pub struct Entry {
    pub object: Arc<Object>,
    /// When Google last answered about it.
    pub last_check: Option<Timestamp>,
}

impl Objects {
    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        Some(self.0.get(key)?.object.clone())
    }

    pub fn all(&self, kind: Kind, namespace: Option<&str>) -> impl Iterator<Item = &Entry> {
        // Keys sort by kind and then by namespace, so the wanted ones are one run.
        let first = Key::new(kind, namespace.unwrap_or_default(), "");
        let is_wanted =
            move |key: &Key| key.kind == kind && namespace.is_none_or(|only| *key.namespace == *only);
        self.0.range(first..).take_while(move |(key, _)| is_wanted(key)).map(|(_, entry)| entry)
    }

    pub fn note_check(&mut self, key: &Key, at: Timestamp) {
        if let Some(entry) = self.0.get_mut(key) {
            entry.last_check = Some(at);
        }
    }

    /// Stores or removes an object, and gives back the one that was there.
    pub fn replace(&mut self, key: &Key, new: Option<Arc<Object>>) -> Option<Arc<Object>> {
        let old = self.0.remove(key);
        if let Some(object) = new {
            let last_check =
                old.as_ref().filter(|old| old.object.uid == object.uid).and_then(|old| old.last_check);
            self.0.insert(object.key.clone(), Entry { object, last_check });
        }
        Some(old?.object)
    }
}
