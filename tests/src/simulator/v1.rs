//! The v1 API, which gcloud and the Strict policy use, as a translation of the stored v2 resources.

use runwitness_samples::v1::{execution, job, job_as_v2};
use serde_json::Value;

use super::{Call, State};
use crate::{fixtures::REGION, text};

impl State {
    pub(super) fn v1(
        &mut self,
        call: &Call,
        project: &str,
        path: &[&str],
        verb: &str,
        body: &Value,
    ) -> Result<Value, u16> {
        let region = call.host.split_once("-run.").map_or(REGION, |(region, _)| region);
        let jobs = format!("projects/{project}/locations/{region}/jobs");
        match (call.method.as_str(), path, verb) {
            ("GET", ["jobs", name], "") => self.resources.get(&format!("{jobs}/{name}")).map(job).ok_or(404),
            ("GET", ["executions", name], "") => {
                let is_it =
                    |full: &str| full.starts_with(&jobs) && full.ends_with(&format!("/executions/{name}"));
                let full = self.resources.keys().find(|full| is_it(full)).ok_or(404_u16)?.clone();
                self.read(call, &full).as_ref().map(execution).ok_or(404)
            }
            ("POST", ["jobs"], "") | ("PUT", ["jobs", _], "") => {
                Ok(job(&self.deploy(&format!("{jobs}/{}", text(&body["metadata"]["name"])), job_as_v2(body))))
            }
            ("POST", ["jobs", name], "run") => {
                let started =
                    self.execute(&format!("{jobs}/{name}"), &body["overrides"]["containerOverrides"][0]);
                Ok(execution(&self.resources[&started.ok_or(404_u16)?]))
            }
            _ => Err(400),
        }
    }
}
