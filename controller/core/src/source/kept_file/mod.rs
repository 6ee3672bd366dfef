//! Finds the resources in a file that their owner keeps: YAML for gcloud, a saved description, or an OpenTofu plan.

mod opentofu;

use runwitness_crds::template::{Job, field_names};
use serde_json::Value;

use crate::{
    Diagnostic::*,
    Problem,
    base::{
        json::{self, items, text_of, without_nulls},
        names::{is_match, shell_word},
        suggest::nearest,
        yaml,
    },
};

/// A whole plan or state may be this large.
pub const MAX_JOB_FILE_BYTES: usize = 32 << 20;
const MAX_JSON_VALUES: usize = 3_000_000;
const MAX_YAML_BYTES: usize = 1 << 20;
const V1: &str = "run.googleapis.com/v1";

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

/// One of the Jobs of a file, as a reply of Google's would have it.
pub(super) struct Candidate {
    pub name: String,
    pub address: Option<String>,
    pub document: Value,
    /// The paths whose values are not known until an apply.
    pub unknown: Vec<String>,
    pub sensitive: Vec<String>,
    pub form: Form,
}

pub(super) fn unknown_fields(paths: Vec<String>) -> Problem {
    const ONLY_IN_V1: [&str; 6] =
        ["metadata", "spec", "serviceAccountName", "timeoutSeconds", "valueFrom", "secretName"];
    let (problem, known) = (UnknownJobField.at_all(paths), field_names::<Job>());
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

/// Adds the Jobs of one document. A service beside them is none of our business.
fn collect(document: Value, candidates: &mut Vec<Candidate>) {
    if opentofu::is_output(&document) {
        return candidates.extend(opentofu::candidates(&document));
    }
    let list = document.get("items").or(document.get("jobs")).unwrap_or(&document);
    if list.is_array() {
        return items(list).iter().for_each(|item| collect(item.clone(), candidates));
    }
    let name = if document["apiVersion"] == V1 && document["kind"] == "Job" {
        text_of(&document["metadata"]["name"])
    } else if document["template"]["template"].is_object() {
        text_of(&document["name"]).rsplit('/').next().unwrap_or_default()
    } else {
        return;
    };
    let name = name.to_owned();
    let is_from_google = !document["uid"].is_null() || !document["metadata"]["uid"].is_null();
    candidates.push(Candidate {
        form: if is_from_google { Form::Described } else { Form::Written },
        name,
        address: None,
        document: without_nulls(document),
        unknown: Vec::new(),
        sensitive: Vec::new(),
    });
}

pub(super) fn candidates_in(bytes: &[u8]) -> Result<Vec<Candidate>, Problem> {
    let mut candidates = Vec::new();
    for document in documents(bytes).map_err(|why| InvalidJobFile.at(why.to_string()))? {
        collect(document, &mut candidates);
    }
    if candidates.is_empty() {
        Err(InvalidJobFile.at("there is no Cloud Run Job in it"))
    } else {
        Ok(candidates)
    }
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
