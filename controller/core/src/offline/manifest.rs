//! Checks and renders manifests without a cluster, as the API server and the controller would.

use std::collections::BTreeSet;

use runwitness_crds::{API_VERSION, APPROVED, GROUP, Kind};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{
        diagnostic::shown,
        json::{self, Misfit},
        names::ObjectName,
        yaml,
    },
    job::{
        bound::{BoundJobs, Deployment},
        profile::Profile,
        profile_intent::ProfileIntent,
    },
    observation::Observation,
    service::{Preview, Rollout, ServiceIntent},
};

/// Where an object came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub file: String,
    /// `Kind/name`, or empty for a problem with the whole file.
    pub object: String,
    pub namespace: Option<String>,
    pub name: String,
    /// The revision that a preview's annotation approves.
    pub approved: Option<String>,
}

pub struct Located<T> {
    pub origin: Origin,
    pub value: T,
}

/// The valid objects of some files, and the problems of the rest.
#[derive(Default)]
pub struct Manifests {
    pub profiles: Vec<Located<Profile>>,
    pub intents: Vec<Located<ProfileIntent>>,
    pub deployments: Vec<Located<Deployment>>,
    pub observations: Vec<Located<Observation>>,
    pub services: Vec<Located<ServiceIntent>>,
    pub previews: Vec<Located<Preview>>,
    seen: BTreeSet<(Kind, Option<String>, String)>,
    pub problems: Vec<Located<Problem>>,
}

impl Manifests {
    /// How many objects of our kinds were found, valid or not.
    pub fn count(&self) -> usize {
        self.seen.len()
    }

    pub fn add_file(&mut self, file: &str, bytes: &[u8]) {
        match yaml::documents(bytes, yaml::MAX_MANIFEST_BYTES) {
            Ok(documents) => {
                documents.into_iter().for_each(|document| self.add(file, &json::without_nulls(document)))
            }
            Err(why) => self.add_file_problem(file, ObjectUnreadable.at(why.to_string())),
        }
    }

    pub fn add_file_problem(&mut self, file: &str, problem: Problem) {
        let origin = Origin { file: file.to_owned(), ..Origin::default() };
        self.problems.push(Located { origin, value: problem });
    }

    fn add(&mut self, file: &str, document: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (api_version, kind_name) = (text(&document["apiVersion"]), text(&document["kind"]));
        if kind_name.ends_with("List") {
            return json::items(&document["items"]).iter().for_each(|item| self.add(file, item));
        }
        let kind = Kind::named(&kind_name);
        // One of our kinds with no apiVersion is a slip, not another group's object.
        if api_version.split('/').next() != Some(GROUP) && !(api_version.is_empty() && kind.is_some()) {
            return;
        }
        let name = text(&document["metadata"]["name"]);
        let namespace = document["metadata"]["namespace"].as_str().map(str::to_owned);
        let object =
            format!("{}/{}", shown(&kind_name), ObjectName::parse(&name).as_deref().unwrap_or(shown(&name)));
        let approved = document["metadata"]["annotations"][APPROVED].as_str().map(str::to_owned);
        let origin = Origin { file: file.to_owned(), object, namespace, name, approved };
        let added = match kind {
            Some(kind) if api_version == API_VERSION => self.add_object(kind, &origin, document),
            Some(_) | None => Err(ObjectUnreadable.at("apiVersion or kind").into()),
        };
        if let Err(problems) = added {
            self.report(&origin, &problems);
        }
    }

    fn add_object(&mut self, kind: Kind, origin: &Origin, document: &Value) -> Result<(), Problems> {
        if !self.seen.insert((kind, origin.namespace.clone(), origin.name.clone())) {
            return Err(DuplicateJob.at("metadata.name").into());
        }
        ObjectName::parse(&origin.name).ok_or_else(|| InvalidLogicalId.at("metadata.name"))?;
        let mut keys = document.as_object().into_iter().flat_map(|members| members.keys());
        if let Some(key) =
            keys.find(|key| !["apiVersion", "kind", "metadata", "spec", "status"].contains(&key.as_str()))
        {
            return Err(UnknownProperty.at(shown(key)).into());
        }
        let origin = origin.clone();
        match kind {
            Kind::BindingProfile => {
                self.profiles.push(Located { value: Profile::from_value(&document["spec"])?, origin })
            }
            Kind::MigrationJobIntent => {
                self.intents.push(Located {
                    value: ProfileIntent::validate(&origin.name, &spec(document)?)?,
                    origin,
                });
            }
            Kind::DeploymentIntent => {
                self.deployments.push(Located { value: Deployment::validate(&spec(document)?)?, origin })
            }
            Kind::ExecutionObservation => {
                self.observations.push(Located { value: Observation::validate(&spec(document)?)?, origin });
            }
            Kind::ServiceIntent => {
                self.services.push(Located { value: ServiceIntent::validate(&spec(document)?)?, origin })
            }
            Kind::PreviewRevision => self
                .previews
                .push(Located { value: Preview::validate(&origin.name, &spec(document)?)?, origin }),
        }
        Ok(())
    }

    fn report(&mut self, origin: &Origin, problems: &Problems) {
        self.problems.extend(
            problems.iter().map(|problem| Located { origin: origin.clone(), value: problem.clone() }),
        );
    }

    /// Checks the objects against each other. A reference to an object that was not given is left to the cluster.
    pub fn cross_check(&mut self, profile: Option<&Profile>) {
        let mut found: Vec<(Origin, Problems)> = Vec::new();
        for Located { origin, value: intent } in &self.intents {
            let profile = profile.or_else(|| self.profile_of(origin, intent));
            let problems = profile.and_then(|profile| BoundJobs::bind(profile, vec![intent.clone()]).err());
            found.extend(problems.map(|problems| (origin.clone(), problems)));
        }
        for Located { origin, value: observation } in &self.observations {
            let intent = find(&self.intents, origin, &observation.intent);
            if intent.is_some_and(|intent| intent.source_revision != observation.source_revision) {
                found.push((origin.clone(), RevisionMismatch.at("sourceRevision").into()));
            }
        }
        for Located { origin, value: deployment } in &self.deployments {
            let members: Vec<_> =
                deployment.members.iter().filter_map(|name| find(&self.intents, origin, name)).collect();
            if members.iter().any(|member| {
                member.source_revision != deployment.source_revision || member.profile != members[0].profile
            }) {
                found.push((origin.clone(), RevisionMismatch.at("jobRefs").into()));
            }
            if members.iter().map(|member| &member.id).collect::<BTreeSet<_>>().len() < members.len() {
                found.push((origin.clone(), DuplicateJob.at("jobRefs").into()));
            }
        }
        for Located { origin, value: service } in &self.services {
            let mut required =
                service.requires.iter().filter_map(|name| find(&self.observations, origin, name));
            // A rollback is planned whatever its migration's revision is.
            if !matches!(service.rollout, Rollout::Split(_))
                && required.any(|it| it.source_revision != service.source_revision)
            {
                found.push((origin.clone(), RevisionMismatch.at("requires").into()));
            }
        }
        // Two objects for one service, or for one tag, would undo each other's requests for ever.
        let services = self.services.iter().map(|it| (&it.origin, it.value.id.full_name(), "stage"));
        let tags = self
            .previews
            .iter()
            .map(|it| (&it.origin, format!("{} {}", it.value.id.full_name(), it.value.tag), "tag"));
        let mut claimed = BTreeSet::new();
        for (origin, _, field) in services.chain(tags).filter(|(_, claim, _)| !claimed.insert(claim.clone()))
        {
            found.push((origin.clone(), DuplicateJob.at(field).into()));
        }
        found.iter().for_each(|(origin, problems)| self.report(origin, problems));
    }

    pub fn profile_of(&self, origin: &Origin, intent: &ProfileIntent) -> Option<&Profile> {
        find(&self.profiles, origin, &intent.profile)
    }

    /// The release of all the jobs given. `profile` stands in for the one that they refer to.
    pub fn release(&self, profile: Option<&Profile>) -> Result<BoundJobs, Problems> {
        // A bundle without one of a deployment's members would make OpenTofu destroy that job.
        for Located { origin, value: deployment } in &self.deployments {
            deployment.gather(|name| find(&self.intents, origin, name).cloned())?;
        }
        let first = self.intents.first().ok_or(NoJobs)?;
        let referenced = |intent: &Located<ProfileIntent>| {
            find(&self.profiles, &intent.origin, &intent.value.profile)
                .ok_or_else(|| ProfileMissing.at("profileRef"))
        };
        let chosen = profile.map_or_else(|| referenced(first), Ok)?;
        for intent in &self.intents {
            if profile.is_none() && !std::ptr::eq(referenced(intent)?, chosen) {
                return Err(RevisionMismatch.at("profileRef").into());
            }
        }
        BoundJobs::bind(chosen, self.intents.iter().map(|intent| intent.value.clone()).collect())
    }
}

/// An object without a namespace lands wherever it is applied, so it may be any namespace's neighbour.
fn find<'a, T>(objects: &'a [Located<T>], from: &Origin, name: &str) -> Option<&'a T> {
    let named = || objects.iter().filter(|object| object.origin.name == name);
    let loosely = || named().find(|object| object.origin.namespace.is_none() || from.namespace.is_none());
    named()
        .find(|object| object.origin.namespace == from.namespace)
        .or_else(loosely)
        .map(|object| &object.value)
}

fn spec<T: DeserializeOwned>(document: &Value) -> Result<T, Problem> {
    json::typed(&document["spec"], "spec").map_err(|misfit| match misfit {
        Misfit::UnknownKey { path } => UnknownProperty.at(path),
        other => ObjectUnreadable.at(other.to_string()),
    })
}
