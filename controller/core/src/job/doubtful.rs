//! Finds the values of a Job, or of any part of the model, that may be credentials.

use std::collections::BTreeMap;

use runwitness_crds::template::Job;
use serde_json::{Value, json};

use crate::{
    Diagnostic::HoldsCredential,
    Problem,
    base::{
        credentials::{Suspicion, of_command_line, of_text, of_value},
        diagnostic::child_path,
        json::{self, items, members, text_of},
        names::is_match,
    },
    google::compare::MAPS,
};

#[derive(Clone, Debug)]
pub struct Doubtful {
    pub path: String,
    /// What vouches for it: a variable's name, or else the path.
    pub name: String,
    /// If so, it is not rendered.
    pub is_sure: bool,
}

/// Looks at every text of the Job, so that a new field is looked at too.
pub fn doubtful_values(job: &Job) -> Vec<Doubtful> {
    let mut outer = json!(job);
    let task =
        outer.get_mut("template").map(|execution| json::take(execution, "template")).unwrap_or_default();
    [outer, task].iter().flat_map(credentials_in).collect()
}

pub fn credentials_in(configuration: &Value) -> Vec<Doubtful> {
    let mut found = Found::default();
    found.look_at(configuration, "");
    found.0
}

#[derive(Default)]
pub struct Found(pub Vec<Doubtful>);

impl Found {
    /// `name` is a variable's.
    fn add(&mut self, suspicion: Suspicion, path: impl FnOnce() -> String, name: Option<&str>) {
        if suspicion != Suspicion::None {
            let path = path();
            self.0.push(Doubtful {
                name: name.unwrap_or(&path).to_owned(),
                path,
                is_sure: suspicion == Suspicion::Sure,
            });
        }
    }

    pub fn look_at_command(
        &mut self,
        image: &str,
        command: &[impl AsRef<str>],
        args: &[impl AsRef<str>],
        parent: &str,
    ) {
        let (command, args) = (
            Vec::from_iter(command.iter().map(AsRef::as_ref)),
            Vec::from_iter(args.iter().map(AsRef::as_ref)),
        );
        for (suspicion, key) in of_command_line(image, &command, &args).into_iter().zip(["command", "args"]) {
            self.add(suspicion, || child_path(parent, key), None);
        }
    }

    pub fn look_at_settings(&mut self, env: &BTreeMap<String, String>, parent: &str) {
        for (name, value) in env {
            self.add(of_value(name, value), || child_path(parent, name), Some(name));
        }
    }

    pub fn look_at(&mut self, object: &Value, path: &str) {
        let words = |key: &str| items(&object[key]).iter().map(text_of).collect::<Vec<_>>();
        if object.get("command").or(object.get("args")).is_some() {
            self.look_at_command(text_of(&object["image"]), &words("command"), &words("args"), path);
        }
        for (key, member) in members(object) {
            let path = || child_path(path, key);
            match member {
                Value::Array(_) if ["command", "args"].contains(&key.as_str()) => {}
                Value::Array(list) => self.look_at_list(list, &path()),
                Value::Object(entries) if MAPS.contains(&key.as_str()) => {
                    for (name, value) in
                        entries.iter().filter(|(name, value)| !is_commit_label(key, name, text_of(value)))
                    {
                        self.add(of_value(name, text_of(value)), || child_path(&path(), name), None);
                    }
                }
                Value::Object(_) => self.look_at(member, &path()),
                // An image's `repository:tag@digest` only looks like a user and a password.
                Value::String(_) if key == "image" => {}
                Value::String(text) if key == "path" && text.contains('?') => {
                    self.add(of_value("", text), path, None)
                }
                Value::String(text) => self.add(of_text(text), path, None),
                _ => {}
            }
        }
    }

    fn look_at_list(&mut self, list: &[Value], parent: &str) {
        for (position, item) in list.iter().enumerate() {
            let name = item["name"].as_str().map_or_else(|| position.to_string(), str::to_owned);
            let path = || child_path(parent, &name);
            match (item.as_str(), item["value"].as_str()) {
                (Some(text), _) => self.add(of_text(text), path, None),
                (None, Some(value)) => self.add(of_value(&name, value), path, Some(&name)),
                (None, None) => self.look_at(item, &path()),
            }
        }
    }
}

/// Pipelines label a Job with its commit, whose hash looks random.
fn is_commit_label(map: &str, key: &str, value: &str) -> bool {
    map == "labels" && is_match!("commit|sha|revision", key) && is_match!("^[0-9a-f]{7,40}$", value)
}

/// Takes out those that the user vouches for.
pub fn not_vouched_for(
    mut found: Vec<Doubtful>,
    not_secret: impl IntoIterator<Item = impl AsRef<str>>,
) -> Vec<Doubtful> {
    for name in not_secret {
        found.retain(|value| value.name != name.as_ref());
    }
    found
}

/// Refuses to store what is surely a credential.
pub fn require_none_sure(found: &[Doubtful]) -> Result<(), Problem> {
    let paths: Vec<_> = found.iter().filter(|value| value.is_sure).map(|value| value.path.clone()).collect();
    if paths.is_empty() { Ok(()) } else { Err(HoldsCredential.at_all(paths)) }
}
