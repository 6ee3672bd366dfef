//! Which objects name which.

use std::collections::{BTreeSet, HashMap};

use runwitness_core::base::json::items;
use runwitness_crds::Kind;
use serde_json::Value;

use crate::cluster::{Key, Object};

/// For each key, the objects whose specs name it.
#[derive(Default)]
pub struct References(HashMap<Key, BTreeSet<Key>>);

impl References {
    pub fn referrers(&self, key: &Key) -> impl Iterator<Item = &Key> {
        self.0.get(key).into_iter().flatten()
    }

    pub fn relink(&mut self, key: &Key, old: Option<&Object>, new: Option<&Object>) {
        for named in old.into_iter().flat_map(named_by) {
            let Some(referrers) = self.0.get_mut(&named) else { continue };
            referrers.remove(key);
            if referrers.is_empty() {
                self.0.remove(&named);
            }
        }
        for named in new.into_iter().flat_map(named_by) {
            self.0.entry(named).or_default().insert(key.clone());
        }
    }

    /// Adds the objects that name `key`, those that name them, and so on.
    pub fn add_dependants(&self, key: &Key, found: &mut BTreeSet<Key>) {
        for referrer in self.referrers(key) {
            if found.insert(referrer.clone()) {
                self.add_dependants(referrer, found);
            }
        }
    }
}

/// The objects that a spec names, whether or not it is valid.
pub fn named_by(object: &Object) -> Vec<Key> {
    let spec = object.untyped_spec();
    let mut named = Vec::new();
    let mut add = |kind, reference: &Value| {
        named.extend(reference["name"].as_str().map(|name| object.key.sibling(kind, name)))
    };
    add(Kind::BindingProfile, &spec["profileRef"]);
    add(Kind::MigrationJobIntent, &spec["intentRef"]);
    for member in items(&spec["jobRefs"]) {
        add(Kind::MigrationJobIntent, member);
    }
    for migration in items(&spec["migrations"]) {
        add(Kind::MigrationJobIntent, &migration["intentRef"]);
    }
    for service in items(&spec["services"]) {
        add(Kind::ServiceIntent, &service["intentRef"]);
    }
    for requirement in items(&spec["requires"]) {
        add(Kind::ExecutionObservation, &requirement["observationRef"]);
    }
    named
}
