//! What a service stands on. Each foundation is checked by a GET, and rendered as OpenTofu.

mod access;
mod account;
mod apis;
mod buckets;
mod grants;
mod reading;
mod repository;
mod secrets;
mod tags;
mod terraform;
mod undeclared;

pub(in crate::deploy) use reading::read;
pub(crate) use repository::DEFAULT_REPOSITORY;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use self::{
    reading::{number_in, project_request},
    terraform::{Existing, Root},
};
use super::service::{
    ServiceIntent, grants::LastingGrant, protections::is_wider_than_declared, template::Versions,
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        json,
        names::{Number, Place, ProjectId},
    },
    google::{
        permission::Permission,
        recording::{Halt, NotRead, Recording},
        reply::ReadError,
        request::{Host, Request},
        service::Service,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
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
    const ALL: [Self; 4] = [Self::BeforeRevision, Self::SecretValues, Self::ServiceTags, Self::Access];
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// The field that asks for it. Only this goes into a status.
    pub field: String,
    pub description: String,
    #[serde(rename = "check")]
    pub state: StepState,
    /// What to do where OpenTofu cannot.
    pub fix: Option<String>,
    #[serde(skip)]
    phase: Phase,
    /// Why the state is unknown.
    #[serde(skip)]
    error: Option<Problem>,
}

/// Whether a foundation is in place, or why that is not known.
type InPlace = Result<bool, Halt>;
/// A resource, `None` if it does not exist, or why that is not known.
type Lookup = Result<Option<Value>, Halt>;

/// The state of every foundation of one service.
#[derive(Default)]
pub(crate) struct Inspection {
    pub steps: Vec<Step>,
    pub versions: Versions,
    /// Those that are declared, and those that were and may still be in place.
    pub grants: BTreeSet<LastingGrant>,
    root: Root,
    is_surely_private: bool,
}

struct Inspector<'a> {
    intent: &'a ServiceIntent,
    recording: &'a Recording,
    /// Until the service exists, nothing can be bound to it.
    service_exists: bool,
    /// Its ingress has yet to be narrowed.
    is_wider_than_declared: bool,
    found: Inspection,
    /// Every step is tried before any read is asked for, so that the reads are made together.
    unread: Vec<Request>,
}

pub(crate) fn inspect(
    intent: &ServiceIntent,
    live: Option<&Service>,
    earlier_grants: &BTreeSet<LastingGrant>,
    recording: &Recording,
) -> Result<Inspection, NotRead> {
    let mut inspector = Inspector::new(intent, live.is_some(), recording);
    inspector.is_wider_than_declared =
        live.is_some_and(|live| is_wider_than_declared(&live.settings, intent));
    inspector.run();
    inspector.undeclared_grants(earlier_grants);
    recording.require_all(inspector.unread)?;
    Ok(inspector.found)
}

/// Only whether a service that should be private is so.
pub(crate) fn inspect_privacy(intent: &ServiceIntent, recording: &Recording) -> Result<Inspection, NotRead> {
    let mut inspector = Inspector::new(intent, true, recording);
    if !intent.workload.public {
        inspector.private();
    }
    recording.require_all(inspector.unread)?;
    Ok(inspector.found)
}

/// What would be checked for a service that exists, in order.
pub(crate) fn step_descriptions(intent: &ServiceIntent) -> Vec<String> {
    let recording = Recording::default();
    let mut inspector = Inspector::new(intent, true, &recording);
    inspector.run();
    inspector.found.steps.into_iter().map(|step| step.description).collect()
}

impl Inspection {
    /// Whether the service's policy was read, and binds nobody who stands for the public.
    pub fn is_surely_private(&self) -> bool {
        self.is_surely_private
    }

    pub fn terraform(&self) -> Value {
        self.root.render()
    }

    /// A plan that the access policy keeps from reading everything is refused.
    pub fn require_allowed(&self) -> Result<(), Problem> {
        let mut errors = self.steps.iter().flat_map(|step| &step.error);
        errors.find(|error| error.diagnostic == ProjectNotAllowed).cloned().map_or(Ok(()), Err)
    }

    pub fn require_not_pending(&self, phase: Phase) -> Result<(), Problem> {
        let pending = self.steps_of(phase).filter(|step| step.state == StepState::Pending);
        let fields: Vec<_> = pending.map(|step| step.field.clone()).collect();
        if fields.is_empty() {
            return Ok(());
        }
        let diagnostic = if phase == Phase::SecretValues { SecretEmpty } else { FoundationsPending };
        Err(diagnostic.at_all(fields))
    }

    pub fn require_in_sync(&self, phase: Phase) -> Result<(), Problem> {
        self.require_not_pending(phase)?;
        self.steps_of(phase).find_map(|step| step.error.clone()).map_or(Ok(()), Err)
    }

    /// What is pending, and then what could not be read.
    pub fn problems(&self) -> Vec<Problem> {
        let pending = Phase::ALL.into_iter().filter_map(|phase| self.require_not_pending(phase).err());
        pending.chain(self.steps.iter().filter_map(|step| step.error.clone())).collect()
    }

    fn steps_of(&self, phase: Phase) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.phase == phase)
    }
}

impl<'a> Inspector<'a> {
    fn new(intent: &'a ServiceIntent, service_exists: bool, recording: &'a Recording) -> Self {
        Self {
            intent,
            recording,
            service_exists,
            is_wider_than_declared: false,
            found: Inspection::default(),
            unread: Vec::new(),
        }
    }

    fn run(&mut self) {
        self.apis();
        self.project_tags();
        self.buckets();
        self.secrets();
        self.repository();
        self.account();
        self.grants();
        self.secret_values();
        self.service_tags();
        self.access();
    }

    fn place(&self) -> &'a Place {
        &self.intent.id.place
    }

    fn step(&mut self, phase: Phase, field: &str, description: String, in_place: InPlace) -> &mut Step {
        let mut error = None;
        let state = match in_place {
            Ok(true) => StepState::InSync,
            Ok(false) => StepState::Pending,
            Err(Halt::Problem(problem)) => {
                let fields = std::iter::once(field.to_owned()).chain(problem.fields).collect();
                error = Some(Problem { fields, ..problem });
                StepState::Unknown
            }
            Err(Halt::NotRead(NotRead(requests))) => {
                self.unread.extend(requests);
                StepState::Unknown
            }
        };
        self.found.steps.push_mut(Step { field: field.into(), description, state, fix: None, phase, error })
    }

    fn unverifiable_step(&mut self, phase: Phase, field: &str, description: String) {
        self.step(phase, field, description, Ok(true)).state = StepState::NotVerified;
    }

    /// Reads from `api`, in the service's own project.
    fn get(&self, api: &str, path: String, permission: Permission) -> Lookup {
        self.get_in(&self.place().project, api, path, permission)
    }

    /// `project` is the one that is read, which the access policy must allow.
    fn get_in(&self, project: &str, api: &str, path: String, permission: Permission) -> Lookup {
        let place = Place { project: ProjectId::parse(project).ok_or(Internal)?, ..self.place().clone() };
        let host = Host::Api(format!("{api}.googleapis.com"));
        read(self.intent, Request::new(host, path, &place, "foundation", permission), self.recording)
    }

    /// `None` while the API that gives it is still to be enabled.
    fn project_number(&self) -> Result<Option<Number>, Halt> {
        let request = project_request(self.place());
        let is_disabled = matches!(self.recording.error(&request), Some(ReadError::ApiDisabled(_)));
        match read(self.intent, request, self.recording)? {
            None if is_disabled => Ok(None),
            project => number_in(&project.unwrap_or_default()).map(Some),
        }
    }

    /// The declared labels, and then the owner's.
    fn labels(&self, declared: &BTreeMap<String, String>) -> Value {
        let declared = declared.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        declared.chain(self.intent.owner_labels()).collect()
    }

    fn has_our_labels(&self, resource: &Value) -> bool {
        self.intent.owns(&json::typed(&resource["labels"], "").unwrap_or_default())
    }
}

/// What a lookup says is already there. `import_id` is the id to import it by, if it is ours.
fn existing(lookup: &Lookup, is_ours: impl Fn(&Value) -> bool, import_id: String) -> Existing {
    match lookup {
        Ok(Some(found)) if is_ours(found) => Existing::Ours(import_id),
        Ok(Some(_)) => Existing::Another,
        Ok(None) | Err(_) => Existing::NoneKnown,
    }
}

impl Step {
    fn fix_if_pending(&mut self, fix: String) {
        if self.state == StepState::Pending {
            self.fix = Some(fix);
        }
    }
}
