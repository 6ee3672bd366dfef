//! One of our objects, kept as text until it is needed. So it is small, and a bad one stops no watch.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use runwitness_core::{
    Diagnostic::ObjectUnreadable,
    Problem,
    base::{json, names::ObjectName},
    job::profile::Profile,
    service::{Preview, ServiceId, ServiceIntent},
};
use runwitness_crds::{Input, Kind, Spec};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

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

    pub fn path(&self) -> String {
        format!("{}/{}", super::objects(self.kind, Some(&self.namespace)), self.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.kind.name(), self.namespace, self.name)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Wire")]
pub struct Object {
    pub key: Key,
    pub uid: String,
    pub version: u64,
    pub generation: i64,
    pub deleting: bool,
    pub requested_at: Option<String>,
    pub approved: Option<String>,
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

    /// A status that cannot be read counts as none, and is written anew.
    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        parse(&self.status).unwrap_or_default()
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

#[derive(Deserialize)]
struct Wire {
    kind: String,
    metadata: Metadata,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    uid: String,
    resource_version: String,
    generation: i64,
    deletion_timestamp: Option<String>,
    #[serde(default)]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "runwitness.dev/requestedAt")]
    requested_at: Option<String>,
    #[serde(rename = "runwitness.dev/approved")]
    approved: Option<String>,
}

impl TryFrom<Wire> for Object {
    type Error = &'static str;

    fn try_from(Wire { kind, metadata, spec, status }: Wire) -> Result<Self, Self::Error> {
        Ok(Self {
            key: Key::new(Kind::named(&kind).ok_or("not our kind")?, &metadata.namespace, &metadata.name),
            uid: metadata.uid,
            version: metadata.resource_version.parse().map_err(|_| "not a resource version")?,
            generation: metadata.generation,
            deleting: metadata.deletion_timestamp.is_some(),
            requested_at: metadata.annotations.requested_at,
            approved: metadata.annotations.approved,
            spec,
            status,
            profile: OnceLock::new(),
        })
    }
}
