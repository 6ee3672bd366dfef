//! The things that are watched, and where in the cache each goes.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, Resource, core::PartialObjectMeta};
use runwitness_crds::Kind;
use serde::de::DeserializeOwned;

use super::cache::{Arrival, Cache};
use crate::cluster::{
    Namespaced, WireObject,
    config_map::{self, Owner},
};

pub trait Feed {
    type Item: Resource + Clone + DeserializeOwned + std::fmt::Debug + Send + 'static;

    /// For logs and errors.
    fn kind_name(&self) -> &'static str;
    /// Whether the controller can go on without it.
    fn is_optional(&self) -> bool {
        false
    }
    fn api(&self, client: Client, namespace: Option<&str>) -> Api<Self::Item>;
    fn store(&self, cache: &Cache, item: Self::Item, arrival: Arrival);
    fn forget(&self, cache: &Cache, name: &Namespaced);
    /// What the cache holds from feeds like this one, in all namespaces.
    fn stored(&self, cache: &Cache) -> Vec<Namespaced>;
}

/// Our objects of one kind.
pub struct Objects(pub Kind);

impl Feed for Objects {
    type Item = WireObject;

    fn kind_name(&self) -> &'static str {
        self.0.name()
    }

    fn is_optional(&self) -> bool {
        self.0.is_optional()
    }

    fn api(&self, client: Client, namespace: Option<&str>) -> Api<WireObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &self.0),
            None => Api::all_with(client, &self.0),
        }
    }

    fn store(&self, cache: &Cache, item: WireObject, arrival: Arrival) {
        match item.into_object(self.0) {
            Ok(object) => cache.seen(object, arrival),
            Err(_) => tracing::warn!(resource = self.kind_name(), "an object came without its metadata"),
        }
    }

    fn forget(&self, cache: &Cache, name: &Namespaced) {
        cache.gone(&name.key(self.0));
    }

    fn stored(&self, cache: &Cache) -> Vec<Namespaced> {
        cache.all(self.0, None).iter().map(|entry| Namespaced::from(&entry.object.key)).collect()
    }
}

/// Every shard reads all profiles. This second watch tells it which are its own.
pub struct OwnProfiles;

impl Feed for OwnProfiles {
    type Item = WireObject;

    fn kind_name(&self) -> &'static str {
        Kind::BindingProfile.name()
    }

    fn api(&self, client: Client, namespace: Option<&str>) -> Api<WireObject> {
        Objects(Kind::BindingProfile).api(client, namespace)
    }

    fn store(&self, cache: &Cache, item: WireObject, _: Arrival) {
        cache.shard.claim(&Namespaced::of(item.meta()).key(Kind::BindingProfile));
    }

    fn forget(&self, cache: &Cache, name: &Namespaced) {
        cache.shard.release(&name.key(Kind::BindingProfile));
    }

    fn stored(&self, cache: &Cache) -> Vec<Namespaced> {
        cache.shard.profiles().iter().map(Namespaced::from).collect()
    }
}

/// The bundles' ConfigMaps, of which only the metadata is wanted.
pub struct Bundles;

impl Feed for Bundles {
    type Item = PartialObjectMeta<ConfigMap>;

    fn kind_name(&self) -> &'static str {
        "ConfigMap"
    }

    fn api(&self, client: Client, namespace: Option<&str>) -> Api<Self::Item> {
        match namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::all(client),
        }
    }

    fn store(&self, cache: &Cache, item: Self::Item, _: Arrival) {
        let metadata = &item.metadata;
        cache.bundles.seen(Namespaced::of(metadata), config_map::version_of(metadata), Owner::of(metadata));
    }

    fn forget(&self, cache: &Cache, name: &Namespaced) {
        cache.bundles.gone(name);
    }

    fn stored(&self, cache: &Cache) -> Vec<Namespaced> {
        cache.bundles.names()
    }
}
