//! A Job as its owner keeps it: a `job.yaml`, what gcloud describes, or what `tofu show -json` prints.

mod opentofu;

use runwitness_crds::template::{Job, field_names};
use serde_json::{Value, json};

use super::asked::Asked;
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::shown,
        json::{self, items, text_of, without_nulls},
        names::{Place, ResourceName, is_match, shell_word},
        suggest::nearest,
        yaml,
    },
    google::evidence::{
        DeployedJob, Malformed, Name,
        survey::{IgnoredFields, Reach},
    },
};

/// A whole plan or state may be this large.
pub const MAX_JOB_FILE_BYTES: usize = 32 << 20;
const MAX_JSON_VALUES: usize = 3_000_000;
const MAX_YAML_BYTES: usize = 1 << 20;
const V1: &str = "run.googleapis.com/v1";

/// The chosen Job of a file.
pub struct KeptJob {
    pub described: DeployedJob,
    /// The paths that OpenTofu marks as sensitive.
    pub sensitive: Vec<String>,
    /// Annotations that were on the Job, and are read as if they were on its template.
    pub moved_annotations: Vec<String>,
    pub form: Form,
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

/// One of the Jobs of a file, as a reply of Google's would have it.
struct Candidate {
    name: String,
    address: Option<String>,
    document: Value,
    /// The paths whose values are not known until an apply.
    unknown: Vec<String>,
    sensitive: Vec<String>,
    form: Form,
}

impl KeptJob {
    /// The Job that is asked for, or the only one.
    pub fn read(bytes: &[u8], given: &Asked, ignored: &IgnoredFields) -> Result<Self, Problem> {
        Self::of(choose(candidates_in(bytes)?, given.job.as_deref())?, given, ignored)
    }

    /// The Job that is asked for, or every one.
    pub fn read_all(bytes: &[u8], given: &Asked, ignored: &IgnoredFields) -> Result<Vec<Self>, Problem> {
        let mut candidates = candidates_in(bytes)?;
        if given.job.is_some() {
            candidates = vec![choose(candidates, given.job.as_deref())?];
        }
        candidates.into_iter().map(|candidate| Self::of(candidate, given, ignored)).collect()
    }

    fn of(candidate: Candidate, given: &Asked, ignored: &IgnoredFields) -> Result<Self, Problem> {
        let Candidate { mut document, unknown, sensitive, form, .. } = candidate;
        if !unknown.is_empty() {
            return Err(ValueNotKnown.at_all(unknown));
        }
        // The Job's full name is printed, so a part that is sensitive must come from the command line.
        for (path, flag, is_given) in [
            ("name", "--job", given.job.is_some()),
            ("project", "--project", given.project.is_some()),
            ("location", "--region", given.region.is_some()),
        ] {
            if !is_given && sensitive.iter().any(|marked| marked == path) {
                return Err(
                    InvalidOption.at(format!("{flag} is needed: the file marks its own as sensitive"))
                );
            }
        }

        let is_from_google = form == Form::Described;
        let moved_annotations =
            if is_from_google { Vec::new() } else { move_task_annotations(&mut document) };
        let described = DeployedJob::read(&document).map_err(|Malformed(path)| InvalidJobFile.at(path))?;
        // In a file that a person wrote, an unknown key anywhere may be a setting in the wrong place.
        let reach = if is_from_google { Reach::Workload } else { Reach::Everywhere };
        let mut unread = described.survey.unclassified(ignored, reach);
        unread.extend(described.configuration.unsupported.iter().cloned());
        if !unread.is_empty() {
            return Err(unknown_fields(unread));
        }
        Ok(Self { described, sensitive, moved_annotations, form })
    }

    /// What the user should know of how the file was read.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.moved_annotations.iter().map(|key| {
            format!("{key} is on the Job, and is read as its template's. Google expects it in spec.template.metadata.")
        })
    }

    pub fn job(&self) -> &Job {
        &self.described.configuration.job
    }

    /// Where the Job is, from the file and the command line together. The two must not disagree.
    pub fn locate(&self, asked: &Asked) -> Result<(Place, ResourceName), Problem> {
        let Name { project, region, job, .. } = &self.described.name;
        let name =
            ResourceName::parse(job).ok_or_else(|| InvalidJobFile.at("the Job's name is not valid"))?;
        Ok((asked.locate(project, region)?, name))
    }
}

fn unknown_fields(paths: Vec<String>) -> Problem {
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

fn candidates_in(bytes: &[u8]) -> Result<Vec<Candidate>, Problem> {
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

fn choose(mut candidates: Vec<Candidate>, wanted: Option<&str>) -> Result<Candidate, Problem> {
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

/// People put a task's annotations on the Job. They still say what the task is meant to have.
fn move_task_annotations(job: &mut Value) -> Vec<String> {
    const OF_THE_TASK: &str = "^run.googleapis.com/(cloudsql-instances|execution-environment|secrets|network-interfaces|vpc-access-.*|encryption-key|container-dependencies|gpu-zonal-redundancy-disabled)$";
    let on_job = job["metadata"]["annotations"].clone();
    let mut moved = Vec::new();
    for (key, value) in json::members(&on_job) {
        let Some(Value::Object(template)) = job.pointer_mut("/spec/template") else { break };
        if is_match!(OF_THE_TASK, key)
            && let Value::Object(metadata) = template.entry("metadata").or_insert(json!({}))
            && let Value::Object(annotations) = metadata.entry("annotations").or_insert(json!({}))
            && !annotations.contains_key(key)
        {
            annotations.insert(key.clone(), value.clone());
            moved.push(shown(key).to_owned());
        }
    }
    moved
}
