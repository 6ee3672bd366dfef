//! Checks and renders manifests without a cluster, as the API server and the controller would.

mod cross_check;
mod documents;
mod objects;
mod recognise;
mod typos;

pub use documents::MAX_MANIFEST_BYTES;
pub use objects::{Bounded, Located, Objects, Origin, Scope};

use std::collections::HashSet;

use runwitness_crds::{
    ACKNOWLEDGED, APPROVED, BindingProfileSpec, DeploymentIntentSpec, ExecutionObservationSpec, Kind,
    MigrationJobIntentSpec, PreviewRevisionSpec, REQUESTED_AT, ReleaseSpec, ServiceIntentSpec,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::recognise::{Recognised, check_envelope, recognise};
use super::warnings;
use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{
        diagnostic::shown,
        json::{self, Misfit, text_of},
        names::ObjectName,
        yaml,
    },
    deploy::{preview::Preview, service::ServiceIntent},
    job::{
        doubtful::{Doubtful, require_none_sure},
        intent::Intent,
        job_set::{Deployment, JobSet},
        profile_form::profile::Profile,
    },
    observation::Observation,
    release::{Declared, IntentRef},
    source::wanted_job::WantedJob,
};

/// With the limits on a file, this keeps a run within 512 MiB.
const MAX_OBJECTS: usize = 50_000;

/// The valid objects of some files, and the problems of the rest.
#[derive(Default)]
pub struct Manifests {
    pub profiles: Objects<Profile>,
    pub intents: Objects<Intent>,
    pub deployments: Objects<Deployment>,
    pub observations: Objects<Observation>,
    pub services: Objects<ServiceIntent>,
    pub previews: Objects<Preview>,
    pub releases: Objects<Declared>,
    /// Each valid spec with its defaults written in, if they are to be kept.
    pub specs: Option<Vec<Located<(Kind, Value)>>>,
    seen: HashSet<(Kind, Scope, String)>,
    /// How many objects were of other kinds.
    pub skipped: usize,
    /// Whether one of those was a `job.yaml` or a `service.yaml`.
    pub has_gcloud_file: bool,
    pub problems: Bounded<Problem>,
    pub warnings: Bounded<Problem>,
    /// What no cluster may hold, though a comparison can use it: a credential, or a Release's image with no digest.
    unfit_to_store: Bounded<Problem>,
}

/// The files that a kustomization lists as patches.
pub fn patch_files(kustomization: &[u8]) -> Vec<String> {
    let mut files = Vec::new();
    for document in yaml::documents(kustomization, json::MAX_FILE_BYTES).unwrap_or_default() {
        let by_path = json::items(&document["patches"]).iter().map(|patch| &patch["path"]);
        let listed = by_path.chain(json::items(&document["patchesStrategicMerge"]));
        files.extend(listed.filter_map(Value::as_str).map(str::to_owned));
    }
    files
}

/// Whether a file has an object of our kinds, valid or not. One that only looks like ours is refused.
pub fn has_any_of_ours(bytes: &[u8]) -> Result<bool, Problem> {
    fn count(document: &Value) -> Result<usize, Problem> {
        match recognise(document) {
            Recognised::List(items) => items.iter().map(count).sum(),
            Recognised::Lookalike(problem) => Err(problem),
            Recognised::Ours(_) => Ok(1),
            Recognised::Other => Ok(0),
        }
    }
    let mut counts = Vec::new();
    documents::for_each_document(bytes, |document| counts.push(count(&document)))
        .map_err(|why| ObjectUnreadable.at(why.to_string()))?;
    Ok(counts.into_iter().sum::<Result<usize, _>>()? > 0)
}

impl Manifests {
    pub fn keeping_specs() -> Self {
        Self { specs: Some(Vec::new()), ..Self::default() }
    }

    /// How many objects of our kinds were found, valid or not.
    pub fn count(&self) -> usize {
        self.seen.len()
    }

    pub fn add_file(&mut self, file: &str, bytes: &[u8]) {
        self.add_file_in(&Scope::Unstated, file, bytes);
    }

    /// `scope` is for the objects that name no namespace.
    pub fn add_file_in(&mut self, scope: &Scope, file: &str, bytes: &[u8]) {
        let read = documents::for_each_document(bytes, |document| {
            self.add(scope, file, &json::without_nulls(document))
        });
        if let Err(why) = read {
            self.add_file_problem(file, ObjectUnreadable.at(why.to_string()));
        }
    }

    pub fn add_file_problem(&mut self, file: &str, problem: Problem) {
        self.problems.add(&Origin { file: file.to_owned(), ..Origin::default() }, problem);
    }

    fn add(&mut self, scope: &Scope, file: &str, document: &Value) {
        let origin = || origin_of(document, scope, file);
        match recognise(document) {
            Recognised::List(items) => items.iter().for_each(|item| self.add(scope, file, item)),
            Recognised::Lookalike(problem) => self.problems.add(&origin(), problem),
            Recognised::Ours(kind) => {
                let origin = origin();
                if let Err(problems) = self.add_object(kind, &origin, document) {
                    problems.iter().for_each(|problem| self.problems.add(&origin, problem.clone()));
                }
            }
            Recognised::Other => {
                self.skipped += 1;
                self.has_gcloud_file |= ["run.googleapis.com/v1", "serving.knative.dev/v1"]
                    .iter()
                    .any(|version| document["apiVersion"] == *version);
                let is_job_file =
                    document["apiVersion"] == "run.googleapis.com/v1" && document["kind"] == "Job";
                if is_job_file && !document["metadata"]["namespace"].is_null() {
                    self.warnings.add(&origin(), JobFileNamesProject.into());
                }
            }
        }
    }

    fn add_object(&mut self, kind: Kind, origin: &Origin, document: &Value) -> Result<(), Problems> {
        if self.count() >= MAX_OBJECTS {
            return Err(ObjectUnreadable.at(format!("more than {MAX_OBJECTS} objects are given")).into());
        }
        if !self.seen.insert((kind, origin.scope.clone(), origin.name.clone())) {
            return Err(DuplicateJob.at("metadata.name").into());
        }
        let mut problems = check_envelope(document);
        if ObjectName::parse(&origin.name).is_none() {
            problems.push(InvalidLogicalId.at("metadata.name"));
        } else if let Err(found) = self.add_spec(kind, origin, document) {
            problems.extend(Self::look_past_typos(kind, origin, document, &found));
        }
        Problems::of(problems).map_or(Ok(()), Err)
    }

    /// Reading a spec stops at its first typo. This finds them all, and then what they hid.
    fn look_past_typos(kind: Kind, origin: &Origin, document: &Value, found: &Problems) -> Vec<Problem> {
        let mut corrected = document.clone();
        let mut problems = match (found.first().diagnostic, corrected.get_mut("spec")) {
            (UnknownProperty | ObjectUnreadable | ProfileMalformed, Some(spec)) => typos::correct(kind, spec),
            _ => Vec::new(),
        };
        if problems.is_empty() {
            return found.iter().cloned().collect();
        }
        // What is valid only once it is corrected must not be used, so it goes into a list of its own.
        if let Err(hidden) = Self::default().add_spec(kind, origin, &corrected) {
            problems.extend(hidden.iter().cloned());
        }
        problems
    }

    fn add_spec(&mut self, kind: Kind, origin: &Origin, document: &Value) -> Result<(), Problems> {
        let name = &origin.name;
        match kind {
            Kind::BindingProfile => self.profiles.add(origin, Profile::from_value(&document["spec"])?),
            Kind::DeploymentIntent => self.deployments.add(origin, Deployment::validate(&spec(document)?)?),
            Kind::ExecutionObservation => {
                self.observations.add(origin, Observation::validate(&spec(document)?)?)
            }
            Kind::MigrationJobIntent => {
                let intent = Intent::validate(name, &spec(document)?)?;
                self.warn(origin, intent.doubtful_values(), warnings::of_intent(&intent));
                self.intents.add(origin, intent);
            }
            Kind::ServiceIntent => {
                let service = ServiceIntent::validate(&spec(document)?)?;
                self.warn(origin, service.doubtful_values(), warnings::of_service(&service));
                self.services.add(origin, service);
            }
            Kind::PreviewRevision => {
                let preview = Preview::validate(name, &spec(document)?)?;
                self.warn(origin, preview.doubtful_values(), Vec::new());
                self.previews.add(origin, preview);
            }
            Kind::Release => {
                let release = Declared::validate(&spec(document)?)?;
                if let Err(problem) = release.require_digests() {
                    self.unfit_to_store.add(origin, problem);
                }
                self.releases.add(origin, release);
            }
        }
        if let Some(specs) = &mut self.specs {
            specs.push(Located { origin: origin.clone(), value: (kind, with_defaults(kind, document)?) });
        }
        Ok(())
    }

    fn warn(&mut self, origin: &Origin, doubtful: Vec<Doubtful>, others: Vec<Problem>) {
        if let Err(problem) = require_none_sure(&doubtful) {
            self.unfit_to_store.add(origin, problem);
        }
        let doubted = doubtful
            .into_iter()
            .filter(|value| !value.is_sure)
            .map(|value| LooksLikeCredential.at(value.path));
        doubted.chain(others).for_each(|warning| self.warnings.add(origin, warning));
    }

    /// For a command whose objects would be stored. One that only compares stores nothing.
    pub fn refuse_what_cannot_be_stored(&mut self) {
        for Located { origin, value } in std::mem::take(&mut self.unfit_to_store).first {
            self.problems.add(&origin, value);
        }
    }

    /// One intent, with its profile's names filled in.
    pub fn job_of(&self, intent: &Located<Intent>) -> Result<WantedJob, Problems> {
        Ok(self.own_release(intent)?.only_job().ok_or(NoJobs)?)
    }

    /// Holds a member of a Release to its intent. `Ok(false)` means that the intent is not among these files.
    pub fn attach(&self, release: &mut Declared, origin: &Origin, to: &IntentRef) -> Result<bool, Problems> {
        if to.kind == Kind::ServiceIntent {
            let Some(intent) = self.services.find(origin, &to.name) else { return Ok(false) };
            release.attach_service(to, intent)?;
        } else {
            let Some(intent) = self.intents.find_located(origin, &to.name) else { return Ok(false) };
            release.attach_job(to, &self.own_release(intent)?)?;
        }
        Ok(true)
    }

    pub fn observations_of(&self, intent: &Located<Intent>) -> Vec<&Observation> {
        let names_it = |observation: &&Located<Observation>| {
            let named = self.intents.find_located(&observation.origin, &observation.value.intent);
            named.is_some_and(|named| std::ptr::eq(named, intent))
        };
        self.observations.iter().filter(names_it).map(|observation| &observation.value).collect()
    }

    /// The release that the controller makes of one intent.
    pub fn own_release(
        &self,
        Located { origin, value: intent }: &Located<Intent>,
    ) -> Result<JobSet, Problems> {
        let profile = intent.profile().and_then(|name| self.profiles.find(origin, name));
        JobSet::of(profile, vec![intent.clone()])
    }

    /// The release of all the jobs given. `profile` stands in for the one that they refer to.
    pub fn release(&self, profile: Option<&Profile>) -> Result<JobSet, Problems> {
        // A bundle without one of a deployment's members would make OpenTofu destroy that job.
        for Located { origin, value: deployment } in self.deployments.iter() {
            deployment.gather(|name| self.intents.find(origin, name).cloned())?;
        }
        let profile = if profile.is_some() { profile } else { self.shared_profile()? };
        JobSet::of(profile, self.intents.iter().map(|intent| intent.value.clone()).collect())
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

fn origin_of(document: &Value, scope: &Scope, file: &str) -> Origin {
    let metadata = &document["metadata"];
    let (kind, name) = (text_of(&document["kind"]), text_of(&metadata["name"]));
    let shown_name = ObjectName::parse(name).map_or_else(|| shown(name).to_owned(), |name| name.to_string());
    Origin {
        file: file.to_owned(),
        object: if kind.is_empty() { String::new() } else { format!("{}/{shown_name}", shown(kind)) },
        scope: metadata["namespace"]
            .as_str()
            .map_or_else(|| scope.clone(), |namespace| Scope::Namespace(namespace.into())),
        name: name.to_owned(),
        size: size_of(document),
        approved: metadata["annotations"][APPROVED].as_str().map(str::to_owned),
        acknowledged: metadata["annotations"][ACKNOWLEDGED].as_str().map(str::to_owned),
        requested_at: metadata["annotations"][REQUESTED_AT].as_str().map(str::to_owned),
    }
}

fn size_of(value: &Value) -> usize {
    4 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_of).sum(),
        Value::Object(members) => members.iter().map(|(key, member)| key.len() + size_of(member)).sum(),
        _ => 0,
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

fn with_defaults(kind: Kind, document: &Value) -> Result<Value, Problem> {
    Ok(match kind {
        Kind::BindingProfile => json!(spec::<BindingProfileSpec>(document)?),
        Kind::DeploymentIntent => json!(spec::<DeploymentIntentSpec>(document)?),
        Kind::ExecutionObservation => json!(spec::<ExecutionObservationSpec>(document)?),
        Kind::MigrationJobIntent => json!(spec::<MigrationJobIntentSpec>(document)?),
        Kind::PreviewRevision => json!(spec::<PreviewRevisionSpec>(document)?),
        Kind::Release => json!(spec::<ReleaseSpec>(document)?),
        Kind::ServiceIntent => json!(spec::<ServiceIntentSpec>(document)?),
    })
}
