//! A plan for a service or a preview, and the bundle that holds it.

use serde::Serialize;
use serde_json::{Value, json};

use super::{ServiceId, live::Service, traffic::Traffic};
use crate::{
    Consequence,
    Diagnostic::{self, *},
    Problem,
    base::{
        json::{self, text_of, without_nulls},
        names::{Digest, ResourceName, is_match, sha256_hex},
    },
    bundle::{Bundle, Files, GENERATOR_VERSION, folder::FolderKind},
    status::schedule::Checked,
};

pub use super::{
    flat::Change,
    foundations::{Check, Step},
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
    pub changes: Vec<Change>,
    pub traffic_before: Traffic,
    /// Where the requests lead in the end. The next one may be a step on the way.
    pub traffic_after: Option<Traffic>,
    pub steps: Vec<Step>,
    pub(super) desired: Value,
    pub(super) foundations: Option<Value>,
    request: Option<Value>,
}

/// What planning comes to, if nothing stands in its way.
pub(super) enum Next {
    Nothing,
    Create(Value, Problem),
    Patch(Box<Service>, Value, Problem),
}

impl Plan {
    /// `decide` fills in what it learns. If it fails, that is kept for review, and there is no request.
    pub(super) fn make(service: &ServiceId, decide: impl FnOnce(&mut Self) -> Result<Next, Problem>) -> Self {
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
            desired: Value::Null,
            foundations: None,
            request: None,
        };
        (plan.action, plan.request, plan.problem) = match decide(&mut plan) {
            Ok(Next::Nothing) => (Action::NoChange, None, None),
            Ok(Next::Create(body, why)) => (
                Action::Create,
                Some(json!({"method": "POST", "url": create_url(service), "body": body})),
                Some(why),
            ),
            Ok(Next::Patch(live, mut body, why)) => {
                // Google enforces the etag only if the mask names it.
                body["etag"] = live.etag.into();
                let mask: Vec<_> =
                    body.as_object().into_iter().flatten().map(|(field, _)| field.as_str()).collect();
                let url = format!("{}{}", patch_url(service), mask.join(","));
                (Action::Update, Some(json!({"method": "PATCH", "url": url, "body": body})), Some(why))
            }
            Err(problem) => {
                let action = match problem.consequence() {
                    Consequence::Stall => Action::Conflict,
                    Consequence::Apply | Consequence::Wait => plan.action,
                    Consequence::Pass
                    | Consequence::Underway
                    | Consequence::Retry
                    | Consequence::Unproven => Action::Unknown,
                };
                (action, None, Some(problem))
            }
        };
        plan
    }

    pub(super) fn aim_traffic(&mut self, from: &Traffic, to: &Traffic) {
        self.changes.extend(Change::of("traffic", json!(from.shares), json!(to.shares)));
        for tag in from.tags.keys().chain(to.tags.keys().filter(|tag| !from.tags.contains_key(*tag))) {
            let field = crate::base::diagnostic::child_path("traffic.tags", tag);
            self.changes.extend(Change::of(&field, json!(from.tags.get(tag)), json!(to.tags.get(tag))));
        }
        self.traffic_after = Some(to.clone());
    }

    pub(super) fn because(&self, diagnostic: Diagnostic) -> Problem {
        diagnostic.at_all(self.changes.iter().map(|change| change.field.clone()))
    }

    /// The contents of the plan file, but for the hashes of the others.
    pub fn document(&self) -> Value {
        let diagnostic = self.problem.as_ref().map(|problem| {
            let diagnostic = problem.diagnostic;
            let passes = matches!(diagnostic.consequence(), Consequence::Underway | Consequence::Retry);
            json!({
                "code": diagnostic.code(),
                "reason": diagnostic.reason(),
                "message": problem.to_string(),
                "transient": passes,
            })
        });
        without_nulls(json!({
            "schemaVersion": "1.0",
            "target": TARGET,
            "generatorVersion": GENERATOR_VERSION,
            "service": self.service.full_name(),
            "action": self.action,
            "exact": self.action != Action::Unknown && self.steps.iter().all(|step| step.check != Check::Unknown),
            "diagnostic": diagnostic,
            "revision": self.revision,
            "changes": self.changes,
            "traffic": {"before": self.traffic_before, "after": self.traffic_after},
            "steps": self.steps,
            "desired": self.desired,
        }))
    }

    pub fn bundle(&self) -> Bundle {
        let others = [(FOUNDATIONS_FILE, &self.foundations), (REQUEST_FILE, &self.request)];
        let others: Vec<_> =
            others.iter().filter_map(|(name, value)| Some((*name, json::pretty(value.as_ref()?)))).collect();
        let mut document = self.document();
        document["files"] = others.iter().map(|(name, text)| (*name, sha256_hex(text.as_bytes()))).collect();
        Bundle::new((PLAN_FILE, json::pretty(&document)), others)
    }
}

/// `None` stands for a plan that no read has confirmed for too long.
impl Checked for Option<Box<Plan>> {
    fn is_settled(&self) -> bool {
        self.as_ref().is_some_and(|plan| plan.problem.is_none())
    }

    fn is_missed(&self) -> bool {
        self.as_ref()
            .and_then(|plan| plan.problem.as_ref())
            .is_some_and(|problem| problem.consequence() == Consequence::Retry)
    }

    fn overdue() -> Self {
        None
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
    let plan = parse(
        files.get(PLAN_FILE).filter(|text| *Digest::of(text.as_bytes()) == *digest).ok_or(BundleUnusable)?,
    )?;
    let others = files.iter().filter(|(name, _)| *name != PLAN_FILE);
    let hashes: Value = others.map(|(name, text)| (name, sha256_hex(text.as_bytes()))).collect();
    if plan["files"] != hashes || !files.keys().all(|name| FILE_NAMES.contains(&name.as_str())) {
        return Err(BundleUnusable.into());
    }
    let Some(request) = files.get(REQUEST_FILE).map(parse).transpose()? else { return Ok(()) };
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
