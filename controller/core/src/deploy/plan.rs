//! A plan for a service or a preview, and the bundle that holds it.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::foundations::Inspection;
use crate::{
    Consequence,
    Diagnostic::{self, *},
    Problem,
    base::{
        diagnostic::child_path,
        json::{self, text_of, without_nulls},
        names::{Digest, ResourceName, is_match, sha256_hex},
    },
    bundle::{Bundle, Files, GENERATOR_VERSION, folder::FolderKind},
    google::{
        recording::{Halt, NotRead},
        service::{
            Service, ServiceId,
            traffic::{CANARY_TAG, Traffic},
        },
    },
    status::schedule::Checked,
};

pub use super::{
    foundations::{Step, StepState},
    service::changes::{Change, Mark},
};

pub const PLAN_FILE: &str = "service.plan.json";
pub const FOUNDATIONS_FILE: &str = "foundations.tf.json";
pub const REQUEST_FILE: &str = "next-request.json";
pub const FILE_NAMES: [&str; 3] = [FOUNDATIONS_FILE, REQUEST_FILE, PLAN_FILE];
pub const TARGET: &str = "gcp-cloud-run-service";
pub const PLAN_FOLDER: FolderKind = FolderKind { target: TARGET, writes: |file| FILE_NAMES.contains(&file) };
const API: &str = "https://run.googleapis.com/v2";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Create,
    Update,
    NoChange,
    Conflict,
    Unknown,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    pub service: ServiceId,
    pub action: Action,
    /// Why the cloud is not as declared, or not known to be. `None` is a match.
    pub problem: Option<Problem>,
    pub revision: Option<ResourceName>,
    pub url: Option<String>,
    pub canary_url: Option<String>,
    pub changes: Vec<Change>,
    pub traffic_before: Traffic,
    /// Where the requests lead in the end. The next one may be a step on the way.
    pub traffic_after: Option<Traffic>,
    pub steps: Vec<Step>,
    /// The grants that the next plan must be told of. `None` if the plan did not get that far.
    pub grants: Option<Vec<String>>,
    pub(in crate::deploy) desired: Value,
    pub(in crate::deploy) foundations: Option<Value>,
    /// What is known to stand against a match, but holds no request back.
    pub(in crate::deploy) findings: Vec<Problem>,
    /// Whether asking again may be enough.
    is_transient: bool,
    request: Option<Value>,
}

/// What planning comes to, if nothing stands in its way.
pub(in crate::deploy) enum NextWrite {
    Nothing,
    Create { body: Value, why: Problem },
    Patch { etag: String, body: Value, why: Problem },
}

impl Plan {
    /// `decide` fills in what it learns. If it fails, that is kept for review, and there is no request.
    /// `differs` is the diagnostic for a plan with changes.
    pub(in crate::deploy) fn make(
        service: &ServiceId,
        differs: Diagnostic,
        decide: impl FnOnce(&mut Self) -> Result<NextWrite, Halt>,
    ) -> Result<Self, NotRead> {
        let mut plan = Self {
            service: service.clone(),
            action: Action::Unknown,
            problem: None,
            revision: None,
            url: None,
            changes: Vec::new(),
            traffic_before: Traffic::default(),
            traffic_after: None,
            steps: Vec::new(),
            grants: None,
            desired: Value::Null,
            foundations: None,
            canary_url: None,
            findings: Vec::new(),
            is_transient: false,
            request: None,
        };
        match decide(&mut plan) {
            Ok(NextWrite::Nothing) => match plan.surest_finding() {
                None => plan.action = Action::NoChange,
                Some(finding) => plan.stop_at(finding),
            },
            Ok(NextWrite::Create { body, why }) => {
                plan.action = Action::Create;
                plan.request = Some(json!({"method": "POST", "url": create_url(service), "body": body}));
                plan.problem = Some(why);
            }
            Ok(NextWrite::Patch { etag, mut body, why }) => {
                // Google enforces the etag only if the mask names it.
                body["etag"] = etag.into();
                let mask: Vec<_> = json::members(&body).map(|(field, _)| field.as_str()).collect();
                let url = format!("{}{}", patch_url(service), mask.join(","));
                plan.action = Action::Update;
                plan.request = Some(json!({"method": "PATCH", "url": url, "body": body}));
                plan.problem = Some(why);
            }
            Err(halt) => {
                let obstacle = halt.into_problem()?;
                plan.stop_at(obstacle.clone());
                // A failed read leaves an earlier match standing, so it must not hide what was already seen.
                if obstacle.consequence() == Consequence::Retry && !plan.changes.is_empty() {
                    plan.findings.push(plan.because(differs));
                }
                if let Some(finding) =
                    plan.surest_finding().filter(|finding| doubt(finding) < doubt(&obstacle))
                {
                    plan.problem = Some(finding);
                }
            }
        }
        Ok(plan)
    }

    fn surest_finding(&self) -> Option<Problem> {
        self.findings.iter().min_by_key(|finding| doubt(finding)).cloned()
    }

    fn stop_at(&mut self, problem: Problem) {
        self.action = match problem.consequence() {
            Consequence::Stall => Action::Conflict,
            Consequence::Apply | Consequence::Wait => self.action,
            Consequence::Pass
            | Consequence::Underway
            | Consequence::Retry
            | Consequence::Unproven
            | Consequence::Warn => Action::Unknown,
        };
        self.is_transient = matches!(problem.consequence(), Consequence::Underway | Consequence::Retry);
        self.problem = Some(problem);
    }

    pub(in crate::deploy) fn note_service(&mut self, live: &Service) {
        self.url.clone_from(&live.url);
        self.canary_url = live.tag_urls.get(CANARY_TAG).cloned();
        self.traffic_before = live.serving.clone();
    }

    pub(in crate::deploy) fn note_foundations(&mut self, foundations: &Inspection) {
        self.steps.clone_from(&foundations.steps);
        self.findings.extend(foundations.problems());
    }

    /// A field is listed once, as it was first found.
    pub(in crate::deploy) fn add_changes(&mut self, changes: impl IntoIterator<Item = Change>) {
        let listed: BTreeSet<_> = self.changes.iter().map(|change| change.field.clone()).collect();
        self.changes.extend(changes.into_iter().filter(|change| !listed.contains(&change.field)));
    }

    pub(in crate::deploy) fn aim_traffic(&mut self, from: &Traffic, to: &Traffic) {
        self.changes.extend(Change::of("traffic", &from.shares, &to.shares));
        for tag in from.tags.keys().chain(to.tags.keys().filter(|tag| !from.tags.contains_key(*tag))) {
            let field = child_path("traffic.tags", tag);
            self.changes.extend(Change::of(&field, from.tags.get(tag), to.tags.get(tag)));
        }
        self.traffic_after = Some(to.clone());
    }

    /// `None` is a match.
    pub fn diagnostic(&self) -> Option<Diagnostic> {
        self.problem.as_ref().map(|problem| problem.diagnostic)
    }

    pub(in crate::deploy) fn because(&self, diagnostic: Diagnostic) -> Problem {
        diagnostic.at_all(self.changes.iter().map(|change| change.field.clone()))
    }

    /// The contents of the plan file, but for the hashes of the others.
    pub fn document(&self) -> Value {
        let diagnostic = self.problem.as_ref().map(|problem| {
            let diagnostic = problem.diagnostic;
            json!({
                "code": diagnostic.code(),
                "reason": diagnostic.reason(),
                "message": problem.to_string(),
                "transient": self.is_transient,
            })
        });
        without_nulls(json!({
            "schemaVersion": "1.0",
            "target": TARGET,
            "generatorVersion": GENERATOR_VERSION,
            "service": self.service.full_name(),
            "action": self.action,
            "exact": self.action != Action::Unknown && self.steps.iter().all(|step| step.state != StepState::Unknown),
            "diagnostic": diagnostic,
            "revision": self.revision,
            "changes": self.changes,
            "traffic": {"before": self.traffic_before, "after": self.traffic_after},
            "steps": self.steps,
            "desired": self.desired,
        }))
    }

    pub fn bundle(&self) -> Bundle {
        let mut others = Files::new();
        for (name, contents) in [(FOUNDATIONS_FILE, &self.foundations), (REQUEST_FILE, &self.request)] {
            if let Some(contents) = contents {
                others.insert(name.to_owned(), json::pretty(contents));
            }
        }
        let mut document = self.document();
        document["files"] = hashes_beside_plan(&others);
        Bundle::new(PLAN_FILE, json::pretty(&document), others)
    }
}

/// How little a problem says of the cloud, from nothing in doubt to everything.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    /// It is sure, and waiting cannot help. So it goes before a wait that is just as sure.
    Final,
    None,
    Lasting,
    Passing,
}

fn doubt(problem: &Problem) -> Doubt {
    match problem.consequence() {
        Consequence::Retry => Doubt::Passing,
        Consequence::Unproven => Doubt::Lasting,
        Consequence::Pass
        | Consequence::Underway
        | Consequence::Wait
        | Consequence::Apply
        | Consequence::Warn => Doubt::None,
        Consequence::Stall => Doubt::Final,
    }
}

impl Checked for Plan {
    fn consequence(&self) -> Consequence {
        self.diagnostic().map_or(Consequence::Pass, Diagnostic::consequence)
    }
}

fn create_url(service: &ServiceId) -> String {
    format!("{API}/{}?serviceId={}", service.place.resource("services"), service.name)
}

fn patch_url(service: &ServiceId) -> String {
    format!("{API}/{}?updateMask=", service.full_name())
}

/// Checks that files are the bundle that `digest` names, and that its request is a guarded write to `service`.
pub fn check_files(files: &Files, digest: &str, service: &ServiceId) -> Result<(), Problem> {
    let parse =
        |text: &String| json::admit(text.as_bytes(), json::MAX_FILE_BYTES).map_err(|_| BundleUnusable);
    let plan_text = files.get(PLAN_FILE).ok_or(BundleUnusable)?;
    let is_that_bundle = *Digest::of(plan_text.as_bytes()) == *digest
        && parse(plan_text)?["files"] == hashes_beside_plan(files)
        && files.keys().all(|name| FILE_NAMES.contains(&name.as_str()));
    if !is_that_bundle {
        return Err(BundleUnusable.into());
    }
    let Some(request_text) = files.get(REQUEST_FILE) else { return Ok(()) };
    let request = parse(request_text)?;
    let url = text_of(&request["url"]);
    let is_ours = match text_of(&request["method"]) {
        "POST" => url == create_url(service),
        "PATCH" => {
            url.strip_prefix(&patch_url(service)).is_some_and(|mask| is_match!("^([A-Za-z]+,)+etag$", mask))
        }
        _ => false,
    };
    if is_ours { Ok(()) } else { Err(RequestNotOurs.into()) }
}

fn hashes_beside_plan(files: &Files) -> Value {
    let others = files.iter().filter(|(name, _)| *name != PLAN_FILE);
    others.map(|(name, text)| (name, sha256_hex(text.as_bytes()))).collect()
}
