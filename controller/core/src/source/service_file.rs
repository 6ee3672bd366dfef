//! A service as its owner keeps it: a `service.yaml`, what gcloud describes, or an OpenTofu plan.

use std::collections::HashSet;

use runwitness_crds::template::RevisionTemplate;
use serde_json::Value;

use super::{
    asked::Asked,
    expectation::Reviewed,
    kept_file::{Candidate, Kind, candidates_in, note_of_idle, unknown_fields},
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        json::{self, text_of},
        names::{Digest, ResourceName},
    },
    google::{
        evidence::{
            Malformed,
            fields::V2_SERVICE,
            survey::{IgnoredFields, Reach, Survey},
            v1_service,
        },
        service::{ServiceId, ServiceSettings},
    },
};

/// One service of a file. What it says of traffic is left out, since the claim `serving` is about that.
#[derive(Clone, Debug)]
pub struct KeptService {
    pub id: ServiceId,
    pub settings: ServiceSettings,
    pub template: RevisionTemplate,
    pub reviewed: Reviewed,
    /// Whether OpenTofu marks anything in it as sensitive.
    pub has_sensitive_values: bool,
    /// What the user should know of how the file was read.
    pub notes: Vec<String>,
}

impl KeptService {
    /// The services that are asked for, or every one if none is.
    pub fn read_all(bytes: &[u8], asked: &Asked, ignored: &IgnoredFields) -> Result<Vec<Self>, Problem> {
        let mut candidates = candidates_in(bytes, Kind::Service)?;
        let named: HashSet<&str> = asked.services.iter().map(|name| &**name).collect();
        candidates.retain(|found| named.is_empty() || named.contains(found.name.as_str()));
        if candidates.is_empty() {
            return Err(asked.refuse("service", "the service file has none of these services"));
        }
        let file = Digest::of(bytes);
        candidates.into_iter().map(|candidate| Self::of(candidate, &file, asked, ignored)).collect()
    }

    /// Whether a file has a service, and no Job.
    pub fn is_all_there_is_in(bytes: &[u8]) -> bool {
        candidates_in(bytes, Kind::Job).is_err() && candidates_in(bytes, Kind::Service).is_ok()
    }

    fn of(
        mut candidate: Candidate,
        file: &Digest,
        asked: &Asked,
        ignored: &IgnoredFields,
    ) -> Result<Self, Problem> {
        let reviewed = Reviewed::file(&candidate.form, file)?;
        let mut notes: Vec<_> = candidate.as_sent(Kind::Service)?.iter().map(note_of_idle).collect();
        let Candidate { document, unknown, sensitive, .. } = candidate;
        const UNSHOWN: &str = "run.googleapis.com/secure-session-agent";
        if !document["spec"]["template"]["metadata"]["annotations"][UNSHOWN].is_null() {
            notes.push(format!("{UNSHOWN} is not compared, since Google's v2 API does not show it"));
        }
        if !unknown.is_empty() {
            return Err(ValueNotKnown.at_all(unknown));
        }
        // The service's full name is printed, so a part that is sensitive must come from the command line.
        let is_named = !asked.services.is_empty() && asked.project.is_some() && asked.region.is_some();
        if !is_named && sensitive.iter().any(|path| ["name", "project", "location"].contains(&path.as_str()))
        {
            return Err(InvalidOption
                .at("--service, --project and --region are needed: the file marks its own as sensitive"));
        }
        let malformed = |Malformed(path)| InvalidServiceFile.at(path);
        let (document, mut unread) = if v1_service::is_v1_service(&document) {
            v1_service::as_v2(&document).map_err(malformed)?
        } else {
            (document, Vec::new())
        };
        unread.retain(|path| !ignored.has(path));
        let (settings, mut survey) =
            Survey::read_v2::<ServiceSettings>(&document, &V2_SERVICE, "").map_err(malformed)?;
        let mut template: RevisionTemplate =
            json::typed(&document["template"], "template").map_err(|misfit| malformed(misfit.into()))?;
        survey.note_unknown_in::<RevisionTemplate>(&document["template"], "template");
        survey.note_v2_annotations(&settings.annotations, "metadata.annotations");
        survey.note_v2_annotations(&template.annotations, "spec.template.metadata.annotations");
        unread.extend(survey.unclassified(ignored, Reach::Everywhere));
        if !unread.is_empty() {
            return Err(unknown_fields(unread, Kind::Service));
        }
        if template.containers.is_empty() {
            return Err(InvalidServiceFile.at("it has no container"));
        }
        // Google keeps its own annotations out of the v2 API's replies.
        template.annotations.retain(|key, _| !key.starts_with("run.googleapis.com/"));
        Ok(Self {
            id: locate(&document, asked)?,
            settings,
            template,
            reviewed,
            has_sensitive_values: !sensitive.is_empty(),
            notes,
        })
    }
}

fn locate(document: &Value, asked: &Asked) -> Result<ServiceId, Problem> {
    let invalid = || InvalidServiceFile.at("the service's name is not valid");
    let ["projects", project, "locations", region, "services", name] =
        text_of(&document["name"]).split('/').collect::<Vec<_>>()[..]
    else {
        return Err(invalid());
    };
    let name = ResourceName::parse(name).ok_or_else(invalid)?;
    Ok(ServiceId::of_service(asked.locate(project, region)?, name))
}
