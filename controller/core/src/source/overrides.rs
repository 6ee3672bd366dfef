//! An override that is intended, spelt as for `gcloud run jobs execute`. No message here quotes a value.

use std::{collections::BTreeMap, time::Duration};

use runwitness_crds::template::{Container, EnvVar, Job};

use super::images::GivenImage;
use crate::{
    Diagnostic::InvalidOption,
    Problem,
    base::{diagnostic::child_path, units},
};

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    args: Option<Vec<String>>,
    variables: BTreeMap<String, String>,
    tasks: Option<i64>,
    timeout: Option<Duration>,
}

impl Overrides {
    /// `args` and `variables` have one text for each time that their flag was given.
    pub fn parse(
        args: &[String],
        variables: &[String],
        tasks: Option<i64>,
        timeout: Option<&str>,
    ) -> Result<Self, Problem> {
        let entry = |item: &str| {
            let (name, value) = item.split_once('=').filter(|(name, _)| !name.trim().is_empty())?;
            Some((name.trim().to_owned(), value.to_owned()))
        };
        let entries: Option<_> = variables.iter().flat_map(|text| gcloud_list(text)).map(entry).collect();
        let seconds = |text: &str| {
            let span = text.parse().map(Duration::from_secs).ok().or_else(|| units::duration(text));
            span.ok_or_else(|| {
                InvalidOption.at("--task-timeout").expecting("seconds, or a duration such as 1h5m")
            })
        };
        let words = args.iter().flat_map(|text| gcloud_list(text)).map(str::to_owned);
        Ok(Self {
            args: (!args.is_empty()).then(|| words.collect()),
            variables: entries
                .ok_or_else(|| InvalidOption.at("--update-env-vars").expecting("KEY=VALUE,…"))?,
            tasks,
            timeout: timeout.map(seconds).transpose()?,
        })
    }

    /// The paths that are overridden, for a receipt.
    pub fn fields(&self) -> Vec<String> {
        let single = [
            ("args", self.args.is_some()),
            ("taskCount", self.tasks.is_some()),
            ("timeout", self.timeout.is_some()),
        ];
        let single = single.into_iter().filter(|(_, is_set)| *is_set).map(|(field, _)| field.to_owned());
        single.chain(self.variables.keys().map(|name| child_path("env", name))).collect()
    }

    /// Arguments and variables go to the first container that has one of `images`, or else to the first of all.
    pub fn apply(&self, job: &mut Job, images: &[GivenImage]) {
        job.template.task_count = self.tasks.or(job.template.task_count);
        let task = &mut job.template.template;
        if let Some(timeout) = self.timeout {
            task.timeout = format!("{}s", timeout.as_secs());
        }
        let has_image = |container: &Container| images.iter().any(|given| given.is_for(container));
        let position = task.containers.iter().position(has_image).unwrap_or(0);
        let Some(container) = task.containers.get_mut(position) else { return };
        if let Some(args) = &self.args {
            container.args.clone_from(args);
        }
        container.env.retain(|variable| !self.variables.contains_key(&variable.name));
        let plain = |(name, value): (&String, &String)| EnvVar {
            name: name.clone(),
            value: value.clone(),
            value_source: None,
        };
        container.env.extend(self.variables.iter().map(plain));
    }

    /// A service file may have a variable that changes with each release too. It takes the given value where the
    /// revision has that, since the override may as well be meant for the Job alone.
    pub fn fill_in(&self, wanted: &mut [Container], live: &[Container]) {
        let is_live = |name: &String, value: &String| {
            live.iter()
                .flat_map(|container| &container.env)
                .any(|own| own.name == *name && own.value == *value)
        };
        for variable in wanted.iter_mut().flat_map(|container| &mut container.env) {
            if let Some(value) =
                self.variables.get(&variable.name).filter(|value| is_live(&variable.name, value))
            {
                variable.value.clone_from(value);
            }
        }
    }

    /// Whether all that is overridden is variables that these containers declare.
    pub fn are_variables_of(&self, containers: &[&Container]) -> bool {
        let is_declared = |name: &String| {
            containers.iter().flat_map(|container| &container.env).any(|own| own.name == *name)
        };
        self.fields().len() == self.variables.len() && self.variables.keys().all(is_declared)
    }
}

/// Splits at commas, or at the `DELIM` of a text that starts with `^DELIM^`. One may come last.
fn gcloud_list(text: &str) -> impl Iterator<Item = &str> {
    let chosen = text.strip_prefix('^').and_then(|rest| rest.split_once('^'));
    let (delimiter, list) = chosen.filter(|(delimiter, _)| !delimiter.is_empty()).unwrap_or((",", text));
    list.split_terminator(delimiter)
}
