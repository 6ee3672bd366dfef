//! One of our objects, kept as text until it is needed. So it is small, and a bad one stops no watch.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, OnceLock},
};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::core::{DynamicResourceScope, ObjectMeta};
use runwitness_core::{
    Diagnostic::ObjectUnreadable,
    Problem,
    base::{json, names::ObjectName},
    deploy::{preview::Preview, service::ServiceIntent},
    google::service::ServiceId,
    job::profile_form::profile::Profile,
};
use runwitness_crds::{ACKNOWLEDGED, APPROVED, GROUP, Input, Kind, REQUESTED_AT, Spec, VERSION};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::ApiError;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    /// References stay in their namespace.
    pub fn sibling(&self, kind: Kind, name: &str) -> Self {
        Self { kind, namespace: self.namespace.clone(), name: name.into() }
    }

    pub fn of_input(&self, input: &Input) -> Option<Self> {
        Some(self.sibling(Kind::named(&input.kind)?, &ObjectName::parse(&input.name)?))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.kind.name(), self.namespace, self.name)
    }
}

/// The name of a ConfigMap, or of an object whose kind is understood.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Namespaced {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Namespaced {
    pub fn of(metadata: &ObjectMeta) -> Self {
        let text = |field: &Option<String>| field.as_deref().unwrap_or_default().into();
        Self { namespace: text(&metadata.namespace), name: text(&metadata.name) }
    }

    /// `name`, in the namespace of `key`.
    pub fn beside(key: &Key, name: &str) -> Self {
        Self { namespace: key.namespace.clone(), name: name.into() }
    }

    pub fn key(&self, kind: Kind) -> Key {
        Key { kind, namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

impl From<&Key> for Namespaced {
    fn from(key: &Key) -> Self {
        Self { namespace: key.namespace.clone(), name: key.name.clone() }
    }
}

pub struct Object {
    pub key: Key,
    pub uid: String,
    pub version: u64,
    pub generation: i64,
    pub deleting: bool,
    pub requested_at: Option<String>,
    pub approved: Option<String>,
    pub acknowledged: Option<String>,
    pub created_at: Option<Timestamp>,
    /// The whole second in which anything but its status was last written.
    pub edited_at: Option<Timestamp>,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
    /// Hundreds of intents can share a profile, so it is validated once.
    profile: OnceLock<Option<Box<Profile>>>,
}

impl Object {
    pub fn spec<S: Spec>(&self) -> Result<S, Problem> {
        parse(&self.spec).ok_or_else(|| {
            let misfit = json::typed::<S>(&self.untyped_spec(), "spec").err();
            ObjectUnreadable.at(misfit.map_or_else(|| "spec".into(), |misfit| misfit.to_string()))
        })
    }

    pub fn untyped_spec(&self) -> Value {
        parse(&self.spec).unwrap_or_default()
    }

    pub fn source_revision(&self) -> Option<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Released {
            source_revision: String,
        }
        parse::<Released>(&self.spec).map(|spec| spec.source_revision)
    }

    /// For looking at another object. A status that cannot be read counts as none, which proves nothing.
    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        parse(&self.status).unwrap_or_default()
    }

    /// A quick way to pass over the statuses that cannot be about something, without parsing them.
    pub fn status_mentions(&self, text: &str) -> bool {
        self.status.as_ref().is_some_and(|status| status.get().contains(text))
    }

    /// For writing the status. `None` means that there is one, and that it cannot be read.
    pub fn own_status<T: DeserializeOwned + Default>(&self) -> Option<T> {
        if self.status.is_some() { parse(&self.status) } else { Some(T::default()) }
    }

    /// The object as a profile, if it is a valid one.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.get_or_init(|| Profile::validate(&self.spec().ok()?).ok().map(Box::new)).as_deref()
    }

    /// The service that the object is about, if it is a valid intent or preview.
    pub fn service(&self) -> Option<ServiceId> {
        match self.key.kind {
            Kind::ServiceIntent => Some(ServiceIntent::validate(&self.spec().ok()?).ok()?.id),
            Kind::PreviewRevision => Some(Preview::validate(&self.key.name, &self.spec().ok()?).ok()?.id),
            _ => None,
        }
    }

    pub fn as_input(&self) -> Input {
        let Key { kind, name, .. } = &self.key;
        Input {
            kind: kind.name().into(),
            name: name.to_string(),
            uid: self.uid.clone(),
            generation: self.generation,
        }
    }
}

fn parse<T: DeserializeOwned>(text: &Option<Box<RawValue>>) -> Option<T> {
    serde_json::from_str(text.as_ref()?.get()).ok()
}

/// One of our objects of any kind, as kube's client and watcher read it.
#[derive(Clone, Debug, Deserialize)]
pub struct WireObject {
    #[serde(deserialize_with = "needed_metadata")]
    metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

impl WireObject {
    /// The API server gives every object these fields, so it is at fault if one is absent.
    pub fn into_object(self, kind: Kind) -> Result<Object, ApiError> {
        let Self { metadata, spec, status } = self;
        let key = Namespaced::of(&metadata).key(kind);
        let mut annotations = metadata.annotations.unwrap_or_default();
        let version = metadata.resource_version.and_then(|version| version.parse().ok());
        Ok(Object {
            key,
            uid: metadata.uid.ok_or(ApiError::Unavailable)?,
            version: version.ok_or(ApiError::Unavailable)?,
            generation: metadata.generation.ok_or(ApiError::Unavailable)?,
            deleting: metadata.deletion_timestamp.is_some(),
            requested_at: annotations.remove(REQUESTED_AT),
            approved: annotations.remove(APPROVED),
            acknowledged: annotations.remove(ACKNOWLEDGED),
            created_at: metadata.creation_timestamp.map(|time| time.0),
            edited_at: metadata.managed_fields.into_iter().flatten().find_map(|entry| Some(entry.time?.0)),
            spec,
            status,
            profile: OnceLock::new(),
        })
    }
}

/// Managed fields and kubectl's annotation are larger than the object, so they are not kept for a page of 500.
fn needed_metadata<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    let mut metadata = ObjectMeta::deserialize(deserializer)?;
    let edits =
        metadata.managed_fields.take().into_iter().flatten().filter(|entry| entry.subresource.is_none());
    let time = edits.filter_map(|entry| entry.time).max();
    metadata.managed_fields = Some(vec![ManagedFieldsEntry { time, ..ManagedFieldsEntry::default() }]);
    metadata.labels = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.retain(|key, _| [REQUESTED_AT, APPROVED, ACKNOWLEDGED].contains(&key.as_str()));
    }
    Ok(metadata)
}

impl kube::Resource for WireObject {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.name().into()
    }

    fn group(_: &Kind) -> Cow<'_, str> {
        GROUP.into()
    }

    fn version(_: &Kind) -> Cow<'_, str> {
        VERSION.into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.plural().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
