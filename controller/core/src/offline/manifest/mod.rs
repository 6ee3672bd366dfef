//! Checks and renders manifests without a cluster, as the API server and the controller would.

mod cross_check;
mod objects;

pub use objects::{Located, Objects, Origin};
use std::collections::BTreeSet;

use runwitness_crds::{API_VERSION, APPROVED, GROUP, Kind};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::warnings;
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
        intent::Intent,
        profile::Profile,
        release::{Deployment, Release},
        wanted::WantedJob,
    },
    observation::Observation,
    service::{Preview, ServiceIntent},
};

/// The valid objects of some files, and the problems of the rest.
#[derive(Default)]
pub struct Manifests {
    pub profiles: Objects<Profile>,
    pub intents: Objects<Intent>,
    pub deployments: Objects<Deployment>,
    pub observations: Objects<Observation>,
    pub services: Objects<ServiceIntent>,
    pub previews: Objects<Preview>,
    seen: BTreeSet<(Kind, Option<String>, String)>,
    pub problems: Vec<Located<Problem>>,
    pub warnings: Vec<Located<Problem>>,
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
        if api_version == "run.googleapis.com/v1"
            && kind_name == "Job"
            && !document["metadata"]["namespace"].is_null()
        {
            self.warn(
                &Origin { file: file.to_owned(), ..Origin::default() },
                vec![JobFileNamesProject.into()],
            );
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
        let name = &origin.name;
        match kind {
            Kind::BindingProfile => self.profiles.add(origin, Profile::from_value(&document["spec"])?),
            Kind::DeploymentIntent => self.deployments.add(origin, Deployment::validate(&spec(document)?)?),
            Kind::ExecutionObservation => {
                self.observations.add(origin, Observation::validate(&spec(document)?)?)
            }
            Kind::MigrationJobIntent => {
                let intent = Intent::validate(name, &spec(document)?)?;
                self.warn(origin, warnings::of_intent(&intent));
                self.intents.add(origin, intent);
            }
            Kind::ServiceIntent => {
                let service = ServiceIntent::validate(&spec(document)?)?;
                self.warn(origin, warnings::of_service(&service));
                self.services.add(origin, service);
            }
            Kind::PreviewRevision => {
                let preview = Preview::validate(name, &spec(document)?)?;
                self.warn(origin, warnings::of_preview(&preview));
                self.previews.add(origin, preview);
            }
        }
        Ok(())
    }

    fn warn(&mut self, origin: &Origin, warnings: Vec<Problem>) {
        self.warnings.extend(warnings.into_iter().map(|value| Located { origin: origin.clone(), value }));
    }

    fn report(&mut self, origin: &Origin, problems: &Problems) {
        self.problems.extend(
            problems.iter().map(|problem| Located { origin: origin.clone(), value: problem.clone() }),
        );
    }

    /// One intent, with its profile's names filled in.
    pub fn job_of(&self, Located { origin, value: intent }: &Located<Intent>) -> Result<WantedJob, Problems> {
        let profile = intent.profile().and_then(|name| self.profiles.find(origin, name));
        Ok(Release::of(profile, vec![intent.clone()])?.only_job().ok_or(NoJobs)?)
    }

    /// Every job that is given. They need not share a profile or a revision.
    pub fn jobs(&self) -> Result<Vec<WantedJob>, Problems> {
        let jobs = self.intents.iter().map(|intent| self.job_of(intent)).collect::<Result<Vec<_>, _>>()?;
        if jobs.is_empty() { Err(NoJobs.into()) } else { Ok(jobs) }
    }

    /// The release of all the jobs given. `profile` stands in for the one that they refer to.
    pub fn release(&self, profile: Option<&Profile>) -> Result<Release, Problems> {
        // A bundle without one of a deployment's members would make OpenTofu destroy that job.
        for Located { origin, value: deployment } in self.deployments.iter() {
            deployment.gather(|name| self.intents.find(origin, name).cloned())?;
        }
        let profile = if profile.is_some() { profile } else { self.shared_profile()? };
        Release::of(profile, self.intents.iter().map(|intent| intent.value.clone()).collect())
    }

    /// The one profile that the intents refer to, if any does.
    fn shared_profile(&self) -> Result<Option<&Profile>, Problem> {
        let mut shared = None;
        for Located { origin, value: intent } in self.intents.iter() {
            let Some(name) = intent.profile() else { continue };
            let own = self.profiles.find(origin, name).ok_or_else(|| ProfileMissing.at("profileRef"))?;
            if !std::ptr::eq(own, *shared.get_or_insert(own)) {
                return Err(RevisionMismatch.at("profileRef"));
            }
        }
        Ok(shared)
    }
}

fn spec<T: DeserializeOwned>(document: &Value) -> Result<T, Problem> {
    let read = json::typed_leniently(&document["spec"], "spec").map_err(|misfit| match misfit {
        Misfit::UnknownKey { path } => UnknownProperty.at(path),
        other => ObjectUnreadable.at(other.to_string()),
    })?;
    // The model passes over unknown keys, since it reads Google's replies too.
    if read.unknown_keys.is_empty() {
        Ok(read.value)
    } else {
        Err(UnknownProperty.at_all(read.unknown_keys.into_iter().map(|key| key.path)))
    }
}
