//! Writes the ServiceIntent that matches an existing service.
//!
//! What it writes is compared with the service as a plan would compare it. So a setting that `workload` misses
//! is refused by its name, and is never lost.

mod workload;

use std::collections::BTreeSet;

use runwitness_crds::{Kind, template::RevisionTemplate};
use serde_json::{Value, json};

use super::service::{
    ServiceIntent,
    declared::DeclaredRevision,
    intent::{MANAGED_BY, MANAGED_BY_PATH},
    record::Record,
    template::Versions,
};
use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{
        json::{self, if_set, text_of, without_nulls},
        names::{ProjectId, ResourceName, SourceRevision},
    },
    google::{
        evidence::{
            Malformed,
            survey::{IgnoredFields, Reach, Survey},
            v1_service,
        },
        iam::Policy,
        recording::{Halt, Recording},
        service::{
            Progress, Revision, Service, ServiceId, ServiceSettings,
            traffic::{CANARY_TAG, Traffic},
        },
    },
    job::{
        adopt::{guess_project, manifest, names_to_vouch_for, unvouched},
        doubtful::credentials_in,
    },
    source::{asked::Asked, service_file::KeptService},
};

/// The usual endings of a service's name that say which stage it is.
const STAGES: [&str; 7] = ["dev", "development", "test", "qa", "staging", "prod", "production"];

/// A service, and the configuration that serves most of its traffic.
pub struct Existing {
    pub id: ServiceId,
    pub template: RevisionTemplate,
    /// `None` for a description, which does not show the IAM policy.
    pub is_public: Option<bool>,
    settings: ServiceSettings,
    serving: Traffic,
    surveys: Vec<Survey>,
    /// The paths that only the v1 API has.
    unread: Vec<String>,
}

pub struct Options {
    pub source_revision: SourceRevision,
    pub stage: Option<String>,
    /// The variables and the paths that the user vouches for.
    pub not_secret: Vec<String>,
}

pub struct Adopted {
    pub manifest: Value,
    /// Settings that the intent cannot declare, and that its plans will leave as they are.
    pub undeclared: Option<Problem>,
}

/// Whether Google wrote it, and not a person.
pub fn is_description(document: &Value) -> bool {
    (v1_service::is_v1_service(document) && document["status"].is_object())
        || text_of(&document["name"]).split('/').nth(4) == Some("services")
}

impl Existing {
    pub fn read(id: &ServiceId, recording: &Recording) -> Result<Self, Halt> {
        recording.require_all([id.request(), id.policy_request()])?;
        let service =
            Service::read(id, recording)?.ok_or_else(|| InvalidOption.at("there is no such service"))?;
        let policy = Policy::read(recording.reply(id.policy_request())?)?;
        let revision = Revision::read(id, most_served(&service)?, recording)?.ok_or(TrafficNotServing)?;
        let Revision { template, survey, .. } = service.complete(revision);
        let is_public = Some(policy.grants("roles/run.invoker", "allUsers"));
        Ok(Self {
            id: id.clone(),
            template,
            is_public,
            settings: service.settings,
            serving: service.serving,
            surveys: vec![survey, service.survey],
            unread: Vec::new(),
        })
    }

    /// `document` is what `gcloud run services describe` prints, or the v2 API's reply.
    pub fn of_description(document: &Value, given: &Asked) -> Result<Self, Problem> {
        let malformed = |Malformed(path)| ServiceReplyMalformed.at(path);
        let (mut document, unread) = if v1_service::is_v1_service(document) {
            v1_service::as_v2(document).map_err(malformed)?
        } else {
            (document.clone(), Vec::new())
        };
        let template: RevisionTemplate =
            json::typed(&document["template"], "template").map_err(|misfit| malformed(misfit.into()))?;
        let id = locate(text_of(&document["name"]), &template, given)?;
        document["name"] = id.full_name().into();
        let service = Service::of(&id, &document)?;
        if service.newest_revision.as_ref() != Some(most_served(&service)?) {
            let advice = "--evidence: it shows the newest revision, and another one serves. Give the service's resource name";
            return Err(InvalidOption.at(advice));
        }
        let mut survey = Survey::default();
        survey.note_v2_annotations(&template.annotations, "template.annotations");
        Ok(Self {
            id,
            template,
            is_public: None,
            settings: service.settings,
            serving: service.serving,
            surveys: vec![survey, service.survey],
            unread,
        })
    }

    /// `bytes` is a `service.yaml`, or a plan.
    pub fn of_file(bytes: &[u8], given: &Asked, ignored: &IgnoredFields) -> Result<Self, Problem> {
        let Ok([kept]) = <[KeptService; 1]>::try_from(KeptService::read_all(bytes, given, ignored)?) else {
            return Err(InvalidServiceFile.at("it has several services, and adopt takes one"));
        };
        if kept.has_sensitive_values {
            return Err(SensitiveValue.into());
        }
        let KeptService { id, settings, template, .. } = kept;
        Ok(Self {
            id,
            template,
            is_public: None,
            settings,
            serving: Traffic::default(),
            surveys: Vec::new(),
            unread: Vec::new(),
        })
    }

    /// A problem for each value that must not be printed.
    pub fn unprintable(&self, not_secret: &[String]) -> Vec<Problem> {
        // The template's labels and annotations are not printed.
        let printed = json!({"containers": self.template.containers, "volumes": self.template.volumes});
        unvouched(credentials_in(&printed), &self.template.containers, not_secret)
    }

    /// Every image is pinned by now, and nothing is unprintable.
    pub fn adopt(&self, options: &Options, ignored: &IgnoredFields) -> Result<Adopted, Problems> {
        let spec = self.spec(options);
        let intent = ServiceIntent::validate(&json::typed(&spec, "").map_err(|_| Internal)?)?;
        intent.require_ownership(&self.settings.labels)?;

        let declared = DeclaredRevision::of(&intent, &Versions::new());
        let of_template = declared.changes_from(&self.template, self.settings.cap(), &Recording::default());
        let mending = self.settings.mend(&intent, &Record::default());
        let changes = of_template.map_err(|_| Internal)?.into_iter().chain(mending.changes);
        let mut unfit: BTreeSet<_> = changes.map(|change| change.field).collect();
        // These are the owner's labels, which adopting is meant to add.
        unfit.remove("labels");
        unfit.extend(self.unread.iter().cloned());
        for survey in &self.surveys {
            unfit.extend(survey.unclassified(ignored, Reach::Everywhere));
        }
        if !unfit.is_empty() {
            return Err(ServiceNotExpressible.at_all(unfit).into());
        }
        let undeclared =
            (!mending.undeclared.is_empty()).then(|| UndeclaredSetting.at_all(mending.undeclared));
        Ok(Adopted { manifest: manifest(Kind::ServiceIntent, &self.id.name, spec), undeclared })
    }

    fn spec(&self, options: &Options) -> Value {
        let labels = &self.settings.labels;
        let (app, stage) = app_and_stage(&self.id.name, options.stage.as_deref());
        let is_another_tools = labels.get(MANAGED_BY).is_some_and(|tool| tool != "runway");
        without_nulls(json!({
            "name": self.id.name,
            "app": labels.get("runway-app").unwrap_or(&app),
            "stage": labels.get("runway-stage").unwrap_or(&stage),
            "project": self.id.place.project,
            "region": self.id.place.region,
            "sourceRevision": options.source_revision,
            "adopt": true,
            "discard": is_another_tools.then_some([MANAGED_BY_PATH]),
            "notSecret": if_set(names_to_vouch_for(&self.template.containers, &options.not_secret)),
            "service": workload::of(&self.template, &self.settings, self.is_public == Some(true)),
            "traffic": self.split(),
        }))
    }

    /// A full rollout would end a split, and would take the tag `canary` away.
    fn split(&self) -> Option<Value> {
        let serving = &self.serving;
        let share = |(rank, revision): (usize, &ResourceName)| json!({"target": if rank == 0 { "latest" } else { revision }, "percent": serving.share(revision)});
        let shares: Vec<_> = serving.by_share().into_iter().enumerate().map(share).collect();
        (shares.len() > 1 || serving.tags.contains_key(CANARY_TAG)).then(|| json!({"split": shares}))
    }
}

fn most_served(service: &Service) -> Result<&ResourceName, Problem> {
    if service.progress == Progress::Reconciling {
        return Err(InvalidOption.at("the service is not Ready: try again once its last change has ended"));
    }
    match service.serving.by_share().first() {
        Some(largest) if service.is_routed() => Ok(largest),
        _ => Err(TrafficNotServing.into()),
    }
}

/// The v1 API names a project only by its number.
fn locate(name: &str, template: &RevisionTemplate, given: &Asked) -> Result<ServiceId, Problem> {
    let ["projects", project, "locations", region, "services", service] =
        name.split('/').collect::<Vec<_>>()[..]
    else {
        return Err(ServiceReplyMalformed.at("name"));
    };
    let by_id = ProjectId::parse(project).or_else(|| given.project.clone());
    let project = by_id.or_else(|| guess_project(&template.service_account));
    let project =
        project.ok_or_else(|| InvalidOption.at("--project is needed, since the file does not give it"))?;
    let id = ServiceId::parse(&format!("projects/{project}/locations/{region}/services/{service}"));
    id.ok_or_else(|| ServiceReplyMalformed.at("name"))
}

/// These only fill the owner's labels, since the intent states the service's name.
fn app_and_stage(name: &str, given: Option<&str>) -> (String, String) {
    let ending = name.rsplit_once('-').map(|(_, ending)| ending).filter(|ending| STAGES.contains(ending));
    let stage = given.or(ending).unwrap_or("production").to_ascii_lowercase();
    let app = name.strip_suffix(&format!("-{stage}")).unwrap_or(name);
    let words: Vec<_> = app[..app.len().min(40)].split('-').filter(|word| !word.is_empty()).collect();
    (words.join("-"), stage)
}
