//! A Job as its owner keeps it: a `job.yaml`, what gcloud describes, or what `tofu show -json` prints.

use runwitness_crds::template::Job;
use serde_json::{Value, json};

use super::{
    asked::Asked,
    kept_file::{
        Candidate, Form, Kind, candidates_in, choose, is_for_a_template, note_of_idle, unknown_fields,
    },
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::shown,
        json,
        names::{Place, ResourceName},
    },
    google::evidence::{
        DeployedJob, Malformed, Name,
        survey::{IgnoredFields, Reach},
    },
};

/// The chosen Job of a file.
pub struct KeptJob {
    pub described: DeployedJob,
    /// The paths that OpenTofu marks as sensitive.
    pub sensitive: Vec<String>,
    /// What the user should know of how the file was read.
    pub notes: Vec<String>,
    pub form: Form,
}

impl KeptJob {
    /// The Job that is asked for, or the only one.
    pub fn read(bytes: &[u8], given: &Asked, ignored: &IgnoredFields) -> Result<Self, Problem> {
        Self::of(choose(candidates_in(bytes, Kind::Job)?, given.job.as_deref())?, given, ignored)
    }

    /// The Job that is asked for, or every one.
    pub fn read_all(bytes: &[u8], given: &Asked, ignored: &IgnoredFields) -> Result<Vec<Self>, Problem> {
        let mut candidates = candidates_in(bytes, Kind::Job)?;
        if given.job.is_some() {
            candidates = vec![choose(candidates, given.job.as_deref())?];
        }
        candidates.into_iter().map(|candidate| Self::of(candidate, given, ignored)).collect()
    }

    pub fn is_in(bytes: &[u8], name: &str) -> bool {
        candidates_in(bytes, Kind::Job).and_then(|candidates| choose(candidates, Some(name))).is_ok()
    }

    fn of(mut candidate: Candidate, given: &Asked, ignored: &IgnoredFields) -> Result<Self, Problem> {
        let mut notes: Vec<_> = candidate.as_sent(Kind::Job)?.iter().map(note_of_idle).collect();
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
        if !is_from_google {
            notes.extend(move_task_annotations(&mut document).iter().map(|key| {
                format!("{key} is on the Job, and is read as its template's. Google expects it in spec.template.metadata.")
            }));
        }
        let described = DeployedJob::read(&document).map_err(|Malformed(path)| InvalidJobFile.at(path))?;
        // In a file that a person wrote, an unknown key anywhere may be a setting in the wrong place.
        let reach = if is_from_google { Reach::Workload } else { Reach::Everywhere };
        let mut unread = described.survey.unclassified(ignored, reach);
        unread.extend(described.configuration.unsupported.iter().cloned());
        if !unread.is_empty() {
            return Err(unknown_fields(unread, Kind::Job));
        }
        Ok(Self { described, sensitive, notes, form })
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

/// People put a task's annotations on the Job. They still say what the task is meant to have.
fn move_task_annotations(job: &mut Value) -> Vec<String> {
    let on_job = job["metadata"]["annotations"].clone();
    let mut moved = Vec::new();
    for (key, value) in json::members(&on_job) {
        let Some(Value::Object(template)) = job.pointer_mut("/spec/template") else { break };
        if is_for_a_template(key)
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
