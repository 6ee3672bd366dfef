//! Finds the resources in a file that their owner keeps: YAML for gcloud, a saved description, or an OpenTofu plan.

mod gcloud;
mod opentofu;

pub(super) use gcloud::is_for_a_template;

use runwitness_crds::template::{Job, RevisionTemplate, field_names};
use serde_json::Value;

use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::shown,
        json::{self, items, text_of, without_nulls},
        names::{is_match, shell_word},
        suggest::nearest,
        yaml,
    },
    google::evidence::v1_service::is_v1_service,
};

/// A whole plan or state may be this large.
pub const MAX_JOB_FILE_BYTES: usize = 32 << 20;
const MAX_JSON_VALUES: usize = 3_000_000;
const MAX_YAML_BYTES: usize = 1 << 20;
const V1: &str = "run.googleapis.com/v1";

/// Which resources of a file are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Job,
    Service,
}

/// What kind of file a resource was found in.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A person wrote it.
    Written,
    /// Google's own description, saved.
    Described,
    /// A plan that creates or replaces the resource, and so holds nothing but its configuration.
    Plan,
    /// Any other plan, or a state. It holds the live value of whatever is ignored or computed.
    CopyOfLive { address: String },
}

impl Form {
    /// Refuses a file that would make every edit by hand count as reviewed.
    pub fn require_reviewed(&self) -> Result<(), Problem> {
        let Self::CopyOfLive { address } = self else { return Ok(()) };
        let quoted = shell_word(address);
        let command = format!(
            "tofu plan -replace={quoted} -out=gate.tfplan && tofu show -json gate.tfplan > plan.json"
        );
        Err(CopyOfLiveResource.at(command))
    }
}

/// One of the resources of a file, as a reply of Google's would have it.
pub(super) struct Candidate {
    pub name: String,
    pub address: Option<String>,
    pub document: Value,
    /// The paths whose values are not known until an apply.
    pub unknown: Vec<String>,
    pub sensitive: Vec<String>,
    pub form: Form,
}

pub(super) fn unknown_fields(paths: Vec<String>, kind: Kind) -> Problem {
    const ONLY_IN_V1: [&str; 6] =
        ["metadata", "spec", "serviceAccountName", "timeoutSeconds", "valueFrom", "secretName"];
    let (problem, known) = match kind {
        Kind::Job => (UnknownJobField.at_all(paths), field_names::<Job>()),
        Kind::Service => (UnknownServiceField.at_all(paths), field_names::<RevisionTemplate>()),
    };
    let [only] = &problem.fields[..] else { return problem };
    let key = only.rsplit('.').next().unwrap_or(only);
    // A key that is spelt rightly is in the wrong place.
    let meant =
        nearest(key, known.iter().map(String::as_str).chain(ONLY_IN_V1)).filter(|meant| *meant != key);
    problem.suggesting(meant)
}

fn documents(bytes: &[u8]) -> Result<Vec<Value>, json::Refusal> {
    let text = json::file_text(bytes, MAX_JOB_FILE_BYTES)?;
    // YAML can start with a brace too, but then its first key has no quotes.
    if is_match!(r#"^[\s\[]*\{\s*""#, &text) {
        let (document, _) = json::admit_counted(&text, MAX_JSON_VALUES)?;
        return Ok(vec![document]);
    }
    yaml::gcloud_documents(text.as_bytes(), MAX_YAML_BYTES)
}

impl Kind {
    pub fn unreadable(self, why: impl Into<String>) -> Problem {
        match self {
            Self::Job => InvalidJobFile.at(why),
            Self::Service => InvalidServiceFile.at(why),
        }
    }

    /// The short name of the resource, if the document is one of this kind.
    fn name_in(self, document: &Value) -> Option<&str> {
        let (is_v1, is_v2) = match self {
            Self::Job => (
                document["apiVersion"] == V1 && document["kind"] == "Job",
                document["template"]["template"].is_object(),
            ),
            Self::Service => (is_v1_service(document), document["template"]["containers"].is_array()),
        };
        if is_v1 {
            Some(text_of(&document["metadata"]["name"]))
        } else if is_v2 {
            text_of(&document["name"]).rsplit('/').next()
        } else {
            None
        }
    }
}

/// Whether a document looks like a Cloud Run Job or service, and yet would be read as neither.
fn is_mistyped(document: &Value) -> bool {
    let (version, template) = (text_of(&document["apiVersion"]), &document["spec"]["template"]);
    let kind = text_of(&document["kind"]);
    let is_of_cloud_run =
        ["serving.knative.dev", "run.googleapis.com"].iter().any(|group| version.starts_with(group));
    // A Kubernetes Service has no template, and a Kubernetes Job has one template where Cloud Run's has two.
    let has_their_shape = (kind.eq_ignore_ascii_case("Service") && template.is_object())
        || (kind.eq_ignore_ascii_case("Job") && template["spec"]["template"].is_object());
    let is_known = [Kind::Job, Kind::Service].iter().any(|kind| kind.name_in(document).is_some());
    !is_known && (has_their_shape || (is_of_cloud_run && template.is_object()))
}

/// Adds the resources of one document. Those of other products are none of our business.
fn collect(document: &Value, kind: Kind, candidates: &mut Vec<Candidate>) -> Result<(), Problem> {
    if opentofu::is_output(document) {
        candidates.extend(opentofu::candidates(document, kind));
        return Ok(());
    }
    let list = ["items", "jobs", "services"].iter().find_map(|key| document.get(key)).unwrap_or(document);
    if list.is_array() {
        return items(list).iter().try_for_each(|item| collect(item, kind, candidates));
    }
    if is_mistyped(document) {
        return Err(kind.unreadable(format!(
            "{} would not be checked. A service has apiVersion serving.knative.dev/v1 and kind Service, and a Job has {V1} and Job",
            shown(text_of(&document["metadata"]["name"]))
        )));
    }
    let Some(name) = kind.name_in(document) else { return Ok(()) };
    let is_from_google = !document["uid"].is_null() || !document["metadata"]["uid"].is_null();
    candidates.push(Candidate {
        form: if is_from_google { Form::Described } else { Form::Written },
        name: name.to_owned(),
        address: None,
        document: without_nulls(document.clone()),
        unknown: Vec::new(),
        sensitive: Vec::new(),
    });
    Ok(())
}

/// The resources of this kind that the file declares. A plan's copies of what is live are not among them.
pub(crate) fn names_in(bytes: &[u8], kind: Kind) -> Vec<String> {
    let candidates = candidates_in(bytes, kind).unwrap_or_default().into_iter();
    candidates.filter(|found| found.form.require_reviewed().is_ok()).map(|found| found.name).collect()
}

pub(super) fn candidates_in(bytes: &[u8], kind: Kind) -> Result<Vec<Candidate>, Problem> {
    const ZIP: &[u8] = b"PK\x03\x04";
    if bytes.starts_with(ZIP) {
        return Err(kind.unreadable("it is a binary plan. Give what this prints: tofu show -json FILE"));
    }
    let documents = documents(bytes).map_err(|why| kind.unreadable(why.to_string()))?;
    let mut candidates = Vec::new();
    documents.iter().try_for_each(|document| collect(document, kind, &mut candidates))?;
    if !candidates.is_empty() {
        return Ok(candidates);
    }
    if let Some(address) =
        documents.iter().find_map(|document| opentofu::address_in_raw_state(document, kind))
    {
        Form::CopyOfLive { address }.require_reviewed()?;
    }
    Err(kind.unreadable(match kind {
        Kind::Job => "there is no Cloud Run Job in it",
        Kind::Service => "there is no Cloud Run service in it",
    }))
}

impl Candidate {
    /// Makes the document what gcloud sends for it. It gives the paths that were sent, and have no effect.
    pub fn as_sent(&mut self, kind: Kind) -> Result<Vec<String>, Problem> {
        if self.form != Form::Written || self.document.get("apiVersion").is_none() {
            return Ok(Vec::new());
        }
        gcloud::coerce(&mut self.document).map_err(|why| kind.unreadable(why))?;
        Ok(gcloud::take_idle_settings(&mut self.document, kind))
    }
}

/// The note that goes with a path from `as_sent`.
pub(super) fn note_of_idle(path: &String) -> String {
    format!("{path} has no effect there, and Google does not show it, so it is not compared.")
}

pub(super) fn choose(mut candidates: Vec<Candidate>, wanted: Option<&str>) -> Result<Candidate, Problem> {
    if let Some(wanted) = wanted {
        candidates
            .retain(|candidate| candidate.name == wanted || candidate.address.as_deref() == Some(wanted));
    }
    match (<[Candidate; 1]>::try_from(candidates), wanted) {
        (Ok([only]), _) => Ok(only),
        (Err(several), None) => {
            Err(InvalidOption.at(format!("--job is needed, since the file has {} Jobs", several.len())))
        }
        (Err(none), Some(_)) if none.is_empty() => Err(InvalidOption.at("--job: the file has no such Job")),
        (Err(_), Some(_)) => {
            Err(InvalidOption.at("--job: several Jobs have this name, so give the OpenTofu address"))
        }
    }
}
