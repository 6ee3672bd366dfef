//! What the watches have seen, and whom each change concerns.
//!
//! The cache may lag. Nothing relies on it for safety: every write is conditional on what was evaluated.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use runwitness_core::base::json::items;
use runwitness_crds::Kind;

use super::queue::{Priority, Queue};
use crate::cluster::{Key, Object, config_map::ConfigMap};

/// A namespace and a name.
pub type MapKey = (Arc<str>, Arc<str>);

pub struct Cache {
    state: Mutex<State>,
    queue: Arc<Queue>,
    sharded: bool,
}

#[derive(Default)]
struct State {
    objects: BTreeMap<Key, Entry>,
    /// The objects that refer to each key.
    referrers: HashMap<Key, BTreeSet<Key>>,
    /// The profiles whose status this shard writes.
    own_profiles: HashSet<Key>,
    maps: HashMap<MapKey, StoredMap>,
    maps_by_owner: HashMap<Key, Vec<Arc<str>>>,
}

#[derive(Clone)]
pub struct Entry {
    pub object: Arc<Object>,
    pub last_check: Option<Timestamp>,
}

#[derive(Default)]
struct StoredMap {
    /// Zero while we are writing it and have not seen it yet.
    version: u64,
    owner: Option<(Key, String)>,
    /// The version whose bytes we wrote or checked.
    verified: Option<u64>,
}

impl Cache {
    pub fn new(queue: Arc<Queue>, sharded: bool) -> Self {
        Self { state: Mutex::default(), queue, sharded }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        Some(self.state.lock().objects.get(key)?.object.clone())
    }

    /// Every object of a kind, in one namespace or in all.
    pub fn all(&self, kind: Kind, namespace: Option<&str>) -> Vec<Entry> {
        self.state.lock().range(kind, namespace).cloned().collect()
    }

    pub fn referrers(&self, key: &Key, kind: Kind) -> Vec<Arc<Object>> {
        let state = self.state.lock();
        let keys = state.referrers.get(key).into_iter().flatten().filter(|referrer| referrer.kind == kind);
        keys.filter_map(|key| Some(state.objects.get(key)?.object.clone())).collect()
    }

    /// Whether this shard writes the object's status.
    pub fn is_ours(&self, key: &Key) -> bool {
        !self.sharded || key.kind != Kind::BindingProfile || self.state.lock().own_profiles.contains(key)
    }

    pub fn note_check(&self, key: &Key, at: Timestamp) {
        if let Some(entry) = self.state.lock().objects.get_mut(key) {
            entry.last_check = Some(at);
        }
    }

    /// Takes an object from a watch. A watch lags behind our own writes, but a list is the whole truth.
    pub fn seen(&self, object: Object, listed: bool) {
        let key = object.key.clone();
        let known = self.get(&key).map(|known| known.version);
        if known.is_none_or(|known| object.version > known || listed && object.version != known) {
            self.replace(&key, Some(Arc::new(object)));
            self.queue.wake(&key, Priority::Routine);
        }
    }

    /// Takes the result of our own write, so that the next reconcile does not evaluate what it replaced.
    pub fn written(&self, object: Arc<Object>) {
        if self
            .get(&object.key)
            .is_some_and(|known| known.uid == object.uid && known.version < object.version)
        {
            self.replace(&object.key.clone(), Some(object));
        }
    }

    pub fn gone(&self, key: &Key) {
        self.replace(key, None);
        self.queue.wake(key, Priority::Routine);
    }

    fn replace(&self, key: &Key, new: Option<Arc<Object>>) {
        let mut state = self.state.lock();
        let old = state.objects.remove(key);
        let old_revision = old.as_ref().map(|old| (&old.object.uid, old.object.generation));
        let edited = old_revision != new.as_ref().map(|new| (&new.uid, new.generation));
        let mut concerned = BTreeSet::new();
        // An intent keeps the bundles that its observations pin.
        if key.kind == Kind::ExecutionObservation {
            concerned.extend(old.iter().flat_map(|old| references(&old.object)));
        }
        if edited {
            state.relink(key, old.as_ref().map(|old| &*old.object), new.as_deref());
            // A preview builds on its service's intent, which reports the tags that no preview declares.
            let related = match key.kind {
                Kind::ServiceIntent => Some(Kind::PreviewRevision),
                Kind::PreviewRevision => Some(Kind::ServiceIntent),
                _ => None,
            };
            let related = related.into_iter().flat_map(|kind| state.range(kind, Some(&key.namespace)));
            concerned.extend(related.map(|entry| entry.object.key.clone()));
        }
        // Nothing depends on a profile's status.
        if edited || key.kind != Kind::BindingProfile {
            state.collect_dependants(key, &mut concerned);
        }
        if let Some(new) = new {
            let last_check = old.filter(|old| old.object.uid == new.uid).and_then(|old| old.last_check);
            state.objects.insert(new.key.clone(), Entry { object: new, last_check });
        }
        concerned.iter().for_each(|key| self.queue.wake(key, Priority::Routine));
    }

    pub fn own_profiles(&self) -> Vec<Key> {
        self.state.lock().own_profiles.iter().cloned().collect()
    }

    pub fn set_own_profile(&self, key: &Key, own: bool) {
        let profiles = &mut self.state.lock().own_profiles;
        let changed = if own { profiles.insert(key.clone()) } else { profiles.remove(key) };
        if changed {
            self.queue.wake(key, Priority::Routine);
        }
    }

    pub fn map_keys(&self) -> Vec<MapKey> {
        self.state.lock().maps.keys().cloned().collect()
    }

    pub fn map_seen(&self, map: &ConfigMap) {
        let key = (map.metadata.namespace.as_str().into(), map.metadata.name.as_str().into());
        let mut state = self.state.lock();
        let old =
            state.remove_map(&key).unwrap_or_else(|| StoredMap { version: u64::MAX, ..StoredMap::default() });
        let owner = map.owner().map(|(key, uid)| (key, uid.to_owned()));
        // The echo of a write that is still under way concerns nobody.
        if old.version != 0 && old.verified != Some(map.version()) {
            old.owner.iter().chain(&owner).for_each(|(owner, _)| self.queue.wake(owner, Priority::Routine));
        }
        state.insert_map(key, StoredMap { version: map.version(), owner, verified: old.verified });
    }

    pub fn map_gone(&self, key: &MapKey) {
        if let Some((owner, _)) = self.state.lock().remove_map(key).and_then(|map| map.owner) {
            self.queue.wake(&owner, Priority::Routine);
        }
    }

    pub fn has_map(&self, key: &MapKey) -> bool {
        self.state.lock().maps.contains_key(key)
    }

    pub fn is_verified(&self, key: &MapKey, owner: &Object) -> bool {
        self.state
            .lock()
            .maps
            .get(key)
            .is_some_and(|map| map.verified == Some(map.version) && map.is_of(owner))
    }

    /// Holds a place for a ConfigMap that we are about to write, so that its deletion cannot go unnoticed.
    pub fn begin_write(&self, key: &MapKey, owner: &Object) {
        let mut state = self.state.lock();
        state.remove_map(key);
        let owner = Some((owner.key.clone(), owner.uid.clone()));
        state.insert_map(key.clone(), StoredMap { version: 0, owner, verified: None });
    }

    /// `verified` is the version that is known to hold the right bytes, if the write succeeded.
    pub fn end_write(&self, key: &MapKey, owner: &Key, verified: Option<u64>) {
        let mut state = self.state.lock();
        match (state.maps.get_mut(key), verified) {
            (Some(map), Some(verified)) if map.version <= verified => {
                (map.version, map.verified) = (verified, Some(verified));
            }
            (_, Some(_)) => self.queue.wake(owner, Priority::Routine),
            (Some(map), None) if map.version == 0 => drop(state.remove_map(key)),
            (_, None) => {}
        }
    }

    /// The names and versions of the ConfigMaps that an object owns.
    pub fn maps_of(&self, owner: &Object) -> Vec<(Arc<str>, u64)> {
        let state = self.state.lock();
        let owned = |name: &Arc<str>| {
            let map = state.maps.get(&(owner.key.namespace.clone(), name.clone()))?;
            map.is_of(owner).then(|| (name.clone(), map.version))
        };
        state.maps_by_owner.get(&owner.key).into_iter().flatten().filter_map(owned).collect()
    }
}

impl StoredMap {
    fn is_of(&self, owner: &Object) -> bool {
        self.owner.as_ref().is_some_and(|(_, uid)| *uid == owner.uid)
    }
}

impl State {
    fn range(&self, kind: Kind, namespace: Option<&str>) -> impl Iterator<Item = &Entry> {
        let within =
            move |key: &Key| key.kind == kind && namespace.is_none_or(|only| *key.namespace == *only);
        let from_first = self.objects.range(Key::new(kind, namespace.unwrap_or_default(), "")..);
        from_first.take_while(move |(key, _)| within(key)).map(|(_, entry)| entry)
    }

    fn relink(&mut self, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        for target in old.into_iter().flat_map(references) {
            if self.referrers.get_mut(&target).is_some_and(|set| set.remove(key) && set.is_empty()) {
                self.referrers.remove(&target);
            }
        }
        for target in new.into_iter().flat_map(references) {
            self.referrers.entry(target).or_default().insert(key.clone());
        }
    }

    fn collect_dependants(&self, key: &Key, found: &mut BTreeSet<Key>) {
        for referrer in self.referrers.get(key).into_iter().flatten() {
            if found.insert(referrer.clone()) {
                self.collect_dependants(referrer, found);
            }
        }
    }

    fn insert_map(&mut self, key: MapKey, map: StoredMap) {
        if let Some((owner, _)) = &map.owner {
            self.maps_by_owner.entry(owner.clone()).or_default().push(key.1.clone());
        }
        self.maps.insert(key, map);
    }

    fn remove_map(&mut self, key: &MapKey) -> Option<StoredMap> {
        let map = self.maps.remove(key)?;
        if let Some((owner, _)) = &map.owner
            && let Some(names) = self.maps_by_owner.get_mut(owner)
        {
            names.retain(|name| *name != key.1);
            if names.is_empty() {
                self.maps_by_owner.remove(owner);
            }
        }
        Some(map)
    }
}

/// The objects that a spec names, whether or not it is valid.
fn references(object: &Object) -> Vec<Key> {
    let spec = object.untyped_spec();
    let members = items(&spec["jobRefs"]).iter().map(|member| (Kind::MigrationJobIntent, member));
    let required =
        items(&spec["requires"]).iter().map(|entry| (Kind::ExecutionObservation, &entry["observationRef"]));
    let single =
        [(Kind::BindingProfile, &spec["profileRef"]), (Kind::MigrationJobIntent, &spec["intentRef"])];
    (single.into_iter().chain(members).chain(required))
        .filter_map(|(kind, reference)| Some(object.key.sibling(kind, reference["name"].as_str()?)))
        .collect()
}
