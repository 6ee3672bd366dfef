//! The overrides that a release declares, spelt as for `gcloud run jobs execute`. No message here quotes a value.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use runwitness_crds::template::{Container, EnvVar, Job};
use serde_json::{Value, json};

use super::{
    images::{GivenImage, is_sidecar},
    rules::Rules,
};
use crate::{
    Diagnostic::InvalidOption,
    Problem,
    base::{
        diagnostic::child_path,
        names::{Digest, is_match},
        units,
    },
};

/// What the migration was meant to be started with.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub args: Option<Vec<String>>,
    pub variables: BTreeMap<String, String>,
    pub tasks: Option<i64>,
    pub timeout: Option<Duration>,
    /// The arguments and the variables go to the container that has one of these images.
    pub images: Vec<GivenImage>,
    /// The variables that a service file declares too. Each may be meant for that service alone.
    pub of_services: BTreeSet<String>,
}

/// What other runs of the Job may be started with, such as a seed. No such run is the migration.
#[derive(Clone, Debug, Default)]
pub struct AllowedOverrides {
    pub args: Vec<Vec<String>>,
    pub variables: BTreeSet<String>,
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
            ..Self::default()
        })
    }

    pub fn is_empty(&self) -> bool {
        self.args.is_none() && self.variables.is_empty() && self.tasks.is_none() && self.timeout.is_none()
    }

    /// The rules, with the paths that are overridden, for a receipt. A variable's value may be a secret that could be
    /// guessed from its digest, so only its name is noted.
    pub fn recorded_in(&self, rules: &Rules) -> Rules {
        let mut rules = rules.clone();
        let values = [
            ("args", self.args.as_ref().map(|args| json!(args))),
            ("taskCount", self.tasks.map(|tasks| json!(tasks))),
            ("timeout", self.timeout.map(|timeout| json!(timeout.as_secs()))),
        ];
        let digests =
            values.into_iter().filter_map(|(path, value)| Some((path.to_owned(), digest_of(&value?))));
        rules.overridden_digests = digests.collect();
        let variables = self.variables.keys().map(|name| child_path("env", name));
        rules.overridden_fields = rules.overridden_digests.keys().cloned().chain(variables).collect();
        rules
    }

    /// The same, without the variables that are meant for a service alone. `containers` are the Job's and a run's.
    pub fn without_those_of_services(&self, containers: [&[Container]; 2]) -> Self {
        let in_use = variable_names(containers.into_iter().flatten());
        let mut narrowed = self.clone();
        narrowed.variables.retain(|name, _| !self.of_services.contains(name) || in_use.contains(name));
        narrowed
    }

    pub fn apply(&self, job: &mut Job) {
        job.template.task_count = self.tasks.or(job.template.task_count);
        let task = &mut job.template.template;
        if let Some(timeout) = self.timeout {
            task.timeout = format!("{}s", timeout.as_secs());
        }
        let position = self.overridden_container(&task.containers);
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

    /// The first container that has one of the images and is no sidecar, or else the first of all.
    fn overridden_container(&self, containers: &[Container]) -> usize {
        let is_meant = |container: &Container| {
            self.images.iter().any(|given| given.is_for(container)) && !is_sidecar(container, containers)
        };
        containers.iter().position(is_meant).unwrap_or(0)
    }
}

impl AllowedOverrides {
    /// `args` has one list of arguments for each time that `--allow-args` was given.
    pub fn parse(args: &[String], variables: &[String]) -> Result<Self, Problem> {
        if !variables.iter().all(|name| is_match!(r"^[^=\s]+$", name)) {
            return Err(InvalidOption.at("--allow-env").expecting("a variable's name, with no value"));
        }
        Ok(Self {
            args: args.iter().map(|text| gcloud_list(text).map(str::to_owned).collect()).collect(),
            variables: variables.iter().cloned().collect(),
        })
    }

    pub fn recorded_in(&self, rules: &Rules) -> Rules {
        let mut rules = rules.clone();
        rules.allowed_args = self.args.iter().map(|args| digest_of(&json!(args))).collect();
        rules.allowed_fields = self.variables.iter().map(|name| child_path("env", name)).collect();
        rules
    }
}

pub fn variable_names<'a>(containers: impl IntoIterator<Item = &'a Container>) -> BTreeSet<&'a String> {
    containers.into_iter().flat_map(|container| &container.env).map(|variable| &variable.name).collect()
}

fn digest_of(value: &Value) -> String {
    Digest::of(value.to_string().as_bytes()).to_string()
}

/// Splits at commas, or at the `DELIM` of a text that starts with `^DELIM^`. One may come last.
fn gcloud_list(text: &str) -> impl Iterator<Item = &str> {
    let chosen = text.strip_prefix('^').and_then(|rest| rest.split_once('^'));
    let (delimiter, list) = chosen.filter(|(delimiter, _)| !delimiter.is_empty()).unwrap_or((",", text));
    list.split_terminator(delimiter)
}
