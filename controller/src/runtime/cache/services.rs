//! Which intents and previews are about which Cloud Run service.
//!
//! It goes by the names in a spec, valid or not, so that nothing has to be validated to find a neighbour.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use runwitness_core::{base::json::text_of, google::service::ServiceId};
use runwitness_crds::Kind;

use crate::cluster::{Key, Object};

#[derive(Default)]
pub struct Services(HashMap<ServiceKey, Members>);

/// A service, as the objects of one namespace see it.
#[derive(PartialEq, Eq, Hash)]
pub struct ServiceKey {
    namespace: Arc<str>,
    full_name: String,
}

#[derive(Default)]
struct Members {
    intents: Vec<Key>,
    /// Each with its tag, unless that is to be removed.
    previews: BTreeMap<Key, Option<String>>,
}

impl ServiceKey {
    pub fn new(from: &Key, service: &ServiceId) -> Self {
        Self { namespace: from.namespace.clone(), full_name: service.full_name() }
    }

    fn of(object: &Object) -> Self {
        let spec = object.untyped_spec();
        let name = match (object.key.kind, spec["name"].as_str()) {
            (Kind::PreviewRevision, _) => text_of(&spec["service"]).to_owned(),
            (_, Some(name)) => name.to_owned(),
            (_, None) => format!("{}-{}", text_of(&spec["app"]), text_of(&spec["stage"])),
        };
        let (project, region) = (text_of(&spec["project"]), text_of(&spec["region"]));
        let full_name = format!("projects/{project}/locations/{region}/services/{name}");
        Self { namespace: object.key.namespace.clone(), full_name }
    }
}

impl Services {
    pub fn intents(&self, service: &ServiceKey) -> &[Key] {
        self.0.get(service).map_or(&[], |members| &members.intents)
    }

    pub fn declared_tags(&self, service: &ServiceKey) -> Vec<String> {
        self.0
            .get(service)
            .into_iter()
            .flat_map(|members| members.previews.values().flatten().cloned())
            .collect()
    }

    /// Moves an object that was edited, and gives the objects that this concerns. A preview builds on its
    /// service's intent, and an intent reports the tags that no preview declares.
    pub fn relink(&mut self, key: &Key, old: Option<&Object>, new: Option<&Object>) -> Vec<Key> {
        let mut concerned = Vec::new();
        if !matches!(key.kind, Kind::ServiceIntent | Kind::PreviewRevision) {
            return concerned;
        }
        if let Some(service) = old.map(ServiceKey::of)
            && let Some(members) = self.0.get_mut(&service)
        {
            members.remove(key);
            concerned.extend(members.neighbours_of(key));
            if members.intents.is_empty() && members.previews.is_empty() {
                self.0.remove(&service);
            }
        }
        if let Some(object) = new {
            let members = self.0.entry(ServiceKey::of(object)).or_default();
            members.add(object);
            concerned.extend(members.neighbours_of(key));
        }
        concerned
    }
}

impl Members {
    fn add(&mut self, object: &Object) {
        if object.key.kind == Kind::ServiceIntent {
            self.intents.push(object.key.clone());
            // If several claim the service, every replica must pick the same one.
            return self.intents.sort();
        }
        let spec = object.untyped_spec();
        let tag = spec["tag"].as_str().unwrap_or(&object.key.name);
        self.previews.insert(object.key.clone(), (spec["ensure"] != "Absent").then(|| tag.to_owned()));
    }

    fn remove(&mut self, key: &Key) {
        self.intents.retain(|intent| intent != key);
        self.previews.remove(key);
    }

    fn neighbours_of(&self, key: &Key) -> Vec<Key> {
        if key.kind == Kind::ServiceIntent {
            self.previews.keys().cloned().collect()
        } else {
            self.intents.clone()
        }
    }
}
