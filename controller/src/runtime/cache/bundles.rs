//! The bundles' ConfigMaps, and which of them are known to hold the right bytes.
//!
//! Only their metadata is watched. A change that is not the echo of our own write wakes the owner.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::{
    cluster::{Key, Namespaced, Object, config_map::Owner},
    runtime::queue::{Priority, Queue},
};

pub struct BundleLedger {
    state: Mutex<State>,
    queue: Arc<Queue>,
}

#[derive(Default)]
struct State {
    maps: HashMap<Namespaced, KnownMap>,
    names_by_owner: HashMap<Key, Vec<Arc<str>>>,
}

struct KnownMap {
    owner: Option<Owner>,
    progress: WriteProgress,
}

#[derive(Clone, Copy)]
enum WriteProgress {
    /// We are writing it, and have not seen it yet.
    BeingWritten,
    /// `verified` is the version whose bytes we wrote or checked.
    Seen { version: u64, verified: Option<u64> },
}

/// A ConfigMap that an object owns.
pub struct OwnedMap {
    pub name: Arc<str>,
    pub version: u64,
}

impl BundleLedger {
    pub fn new(queue: Arc<Queue>) -> Self {
        Self { state: Mutex::default(), queue }
    }

    pub fn names(&self) -> Vec<Namespaced> {
        self.state.lock().maps.keys().cloned().collect()
    }

    pub fn has(&self, name: &Namespaced) -> bool {
        self.state.lock().maps.contains_key(name)
    }

    pub fn is_verified(&self, name: &Namespaced, owner: &Object) -> bool {
        let state = self.state.lock();
        let Some(map) = state.maps.get(name).filter(|map| map.is_of(owner)) else { return false };
        matches!(map.progress, WriteProgress::Seen { version, verified } if verified == Some(version))
    }

    pub fn owned_by(&self, owner: &Object) -> Vec<OwnedMap> {
        let state = self.state.lock();
        let mut owned = Vec::new();
        for name in state.names_by_owner.get(&owner.key).into_iter().flatten() {
            let map =
                state.maps.get(&Namespaced { namespace: owner.key.namespace.clone(), name: name.clone() });
            if let Some(map) = map
                && map.is_of(owner)
                && let WriteProgress::Seen { version, .. } = map.progress
            {
                owned.push(OwnedMap { name: name.clone(), version });
            }
        }
        owned
    }

    pub fn seen(&self, name: Namespaced, version: u64, owner: Option<Owner>) {
        let mut state = self.state.lock();
        let old = state.remove(&name);
        let (is_our_echo, verified) = match old.as_ref().map(|old| old.progress) {
            None => (false, None),
            Some(WriteProgress::BeingWritten) => (true, None),
            Some(WriteProgress::Seen { verified, .. }) => (verified == Some(version), verified),
        };
        if !is_our_echo {
            self.wake(old.and_then(|old| old.owner).as_ref());
            self.wake(owner.as_ref());
        }
        state.insert(name, KnownMap { owner, progress: WriteProgress::Seen { version, verified } });
    }

    pub fn gone(&self, name: &Namespaced) {
        let old = self.state.lock().remove(name);
        self.wake(old.and_then(|old| old.owner).as_ref());
    }

    /// Holds a place for a ConfigMap that we are about to write, so that its deletion cannot go unnoticed.
    pub fn begin_write(&self, name: &Namespaced, owner: &Object) {
        let mut state = self.state.lock();
        state.remove(name);
        let owner = Some(Owner { key: owner.key.clone(), uid: owner.uid.clone() });
        state.insert(name.clone(), KnownMap { owner, progress: WriteProgress::BeingWritten });
    }

    /// `written` is the version that holds the right bytes.
    pub fn finish_write(&self, name: &Namespaced, owner: &Key, written: u64) {
        let mut state = self.state.lock();
        match state.maps.get_mut(name) {
            Some(map) if !map.is_newer_than(written) => {
                map.progress = WriteProgress::Seen { version: written, verified: Some(written) };
            }
            // It has been changed or deleted since.
            Some(_) | None => self.queue.wake(owner, Priority::Routine),
        }
    }

    pub fn abandon_write(&self, name: &Namespaced) {
        let mut state = self.state.lock();
        if state.maps.get(name).is_some_and(|map| matches!(map.progress, WriteProgress::BeingWritten)) {
            state.remove(name);
        }
    }

    fn wake(&self, owner: Option<&Owner>) {
        if let Some(owner) = owner {
            self.queue.wake(&owner.key, Priority::Routine);
        }
    }
}

impl KnownMap {
    fn is_of(&self, object: &Object) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.uid == object.uid)
    }

    fn is_newer_than(&self, other: u64) -> bool {
        matches!(self.progress, WriteProgress::Seen { version, .. } if version > other)
    }
}

impl State {
    fn insert(&mut self, name: Namespaced, map: KnownMap) {
        if let Some(owner) = &map.owner {
            self.names_by_owner.entry(owner.key.clone()).or_default().push(name.name.clone());
        }
        self.maps.insert(name, map);
    }

    fn remove(&mut self, name: &Namespaced) -> Option<KnownMap> {
        let map = self.maps.remove(name)?;
        if let Some(owner) = &map.owner
            && let Some(names) = self.names_by_owner.get_mut(&owner.key)
        {
            names.retain(|other| *other != name.name);
            if names.is_empty() {
                self.names_by_owner.remove(&owner.key);
            }
        }
        Some(map)
    }
}
