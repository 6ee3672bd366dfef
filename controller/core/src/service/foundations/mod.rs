//! What a service stands on. Each foundation is checked by a GET, and rendered as OpenTofu.

mod grants;
mod resources;
mod terraform;
mod validate;

use serde::Serialize;
use serde_json::Value;

use self::terraform::Root;
use super::{ServiceIntent, template::Versions};
use crate::{
    Diagnostic::{self, *},
    Problem,
    base::{
        json::text_of,
        names::{Number, Place, ProjectId},
    },
    google::{
        read::{Host, Request},
        recording::Recording,
    },
};

pub(crate) use validate::validate;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    InSync,
    Pending,
    Unknown,
    /// Google offers the policy only by POST.
    #[serde(rename = "not-independently-verified")]
    NotVerified,
}

/// When in a rollout a step must be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    BeforeRevision,
    SecretValues,
    ServiceTags,
    Access,
}

impl Phase {
    pub const ALL: [Self; 4] = [Self::BeforeRevision, Self::SecretValues, Self::ServiceTags, Self::Access];
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// The field that asks for it. Only this goes into a status.
    pub field: String,
    pub description: String,
    pub check: Check,
    /// What to do where OpenTofu cannot.
    pub fix: Option<String>,
    #[serde(skip)]
    phase: Phase,
    #[serde(skip)]
    error: Option<Diagnostic>,
}

/// Whether a foundation is in place, or why that is not known.
type Finding = Result<bool, Diagnostic>;

#[derive(Default)]
pub(crate) struct Survey {
    pub steps: Vec<Step>,
    pub versions: Versions,
    root: Root,
}

struct Surveyor<'a> {
    intent: &'a ServiceIntent,
    recording: &'a Recording,
    /// Until the service exists, nothing can be bound to it.
    service_exists: bool,
    found: Survey,
}

pub(crate) fn survey(intent: &ServiceIntent, service_exists: bool, recording: &Recording) -> Survey {
    let mut surveyor = Surveyor { intent, recording, service_exists, found: Survey::default() };
    surveyor.apis();
    surveyor.project_tags();
    surveyor.buckets();
    surveyor.secrets();
    surveyor.repository();
    surveyor.account();
    surveyor.grants();
    surveyor.secret_values();
    surveyor.service_tags();
    surveyor.access();
    surveyor.found
}

impl Survey {
    pub fn terraform(&self) -> Value {
        self.root.render()
    }

    /// A plan that the access policy keeps from reading everything is refused.
    pub fn require_allowed(&self) -> Result<(), Problem> {
        let refused = self.steps.iter().find(|step| step.error == Some(ProjectNotAllowed));
        refused.map_or(Ok(()), |step| Err(ProjectNotAllowed.at(&step.field)))
    }

    pub fn require_not_pending(&self, phase: Phase) -> Result<(), Problem> {
        let pending = self.steps.iter().filter(|step| step.phase == phase && step.check == Check::Pending);
        let diagnostic = if phase == Phase::SecretValues { SecretEmpty } else { FoundationsPending };
        let problem = diagnostic.at_all(pending.map(|step| step.field.clone()));
        if problem.fields.is_empty() { Ok(()) } else { Err(problem) }
    }

    pub fn require_in_sync(&self, phase: Phase) -> Result<(), Problem> {
        self.require_not_pending(phase)?;
        let unknown = self
            .steps
            .iter()
            .filter(|step| step.phase == phase)
            .find_map(|step| Some(step.error?.at(&step.field)));
        unknown.map_or(Ok(()), Err)
    }
}

impl Surveyor<'_> {
    fn place(&self) -> &Place {
        &self.intent.id.place
    }

    fn step(&mut self, phase: Phase, field: &str, description: String, finding: Finding) -> &mut Step {
        let (check, error) = match finding {
            Ok(true) => (Check::InSync, None),
            // Nothing exists behind an API that the foundations have yet to enable.
            Err(ApiDisabled) if self.intent.foundations.enable_apis => (Check::Pending, None),
            Ok(false) => (Check::Pending, None),
            Err(error) => (Check::Unknown, Some(error)),
        };
        self.found.steps.push_mut(Step { field: field.into(), description, check, fix: None, phase, error })
    }

    /// Reads from `api`. `project` is the one that is read, if it is not the service's own.
    fn get(&self, api: &str, project: Option<&str>, path: String) -> Result<Option<Value>, Diagnostic> {
        let project = project.map_or(Some(self.place().project.clone()), ProjectId::parse).ok_or(Internal)?;
        let place = Place { project, ..self.place().clone() };
        self.recording.resource(Request::new(
            Host::Api(format!("{api}.googleapis.com")),
            path,
            &place,
            "foundation",
        ))
    }

    fn project_number(&self) -> Result<Number, Diagnostic> {
        let project =
            self.get("cloudresourcemanager", None, format!("/v3/projects/{}", self.place().project))?;
        let number = project.and_then(|it| Number::parse(text_of(&it["name"]).strip_prefix("projects/")?));
        number.ok_or(ServiceReplyMalformed)
    }
}

impl Step {
    fn fix_if_pending(&mut self, fix: String) {
        self.fix = (self.check == Check::Pending).then_some(fix);
    }
}
