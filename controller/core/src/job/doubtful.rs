//! Finds the values of a Job that may be credentials.

use runwitness_crds::template::Job;
use serde_json::{Value, json};

use crate::{
    base::{
        credentials::{is_doubtful, is_doubtful_command},
        diagnostic::child_path,
        json::{items, members, text_of},
    },
    google::compare::MAPS,
};

pub struct Doubtful {
    pub path: String,
    /// What vouches for it: a variable's name, or else the path.
    pub name: String,
}

/// Looks at every text of the Job, so that a new field is looked at too.
pub fn doubtful_values(job: &Job) -> Vec<Doubtful> {
    let mut execution = job.template.clone();
    let task = std::mem::take(&mut execution.template);
    let outer = Job { template: execution, ..job.clone() };
    [json!(outer), json!(task)].iter().flat_map(doubtful_values_in).collect()
}

/// The same for any part of the model.
pub fn doubtful_values_in(configuration: &Value) -> Vec<Doubtful> {
    let mut found = Vec::new();
    look_at(configuration, "", &mut found);
    found
}

fn look_at(object: &Value, path: &str, found: &mut Vec<Doubtful>) {
    let at_path = |path: String| Doubtful { name: path.clone(), path };
    let words =
        |key: &str| items(&object[key]).iter().map(|word| text_of(word).to_owned()).collect::<Vec<_>>();
    let (command, args) = (words("command"), words("args"));
    if is_doubtful_command(&command) {
        found.push(at_path(child_path(path, "command")));
    }
    // An option at the end of the command can have its value in the arguments.
    if is_doubtful_command(&args)
        || (!is_doubtful_command(&command) && is_doubtful_command(command.iter().chain(&args)))
    {
        found.push(at_path(child_path(path, "args")));
    }

    for (key, member) in members(object) {
        let path = child_path(path, key);
        match member {
            Value::Array(_) if ["command", "args"].contains(&key.as_str()) => {}
            Value::Array(list) => {
                for (position, item) in list.iter().enumerate() {
                    let name = item["name"].as_str().map_or_else(|| position.to_string(), str::to_owned);
                    let path = child_path(&path, &name);
                    match (item.as_str(), item["value"].as_str()) {
                        (Some(text), _) if is_doubtful("", text) => found.push(at_path(path)),
                        (_, Some(value)) if is_doubtful(&name, value) => found.push(Doubtful { path, name }),
                        (None, None) => look_at(item, &path, found),
                        _ => {}
                    }
                }
            }
            Value::Object(entries) if MAPS.contains(&key.as_str()) => {
                let doubted = entries.iter().filter(|(name, value)| is_doubtful(name, text_of(value)));
                found.extend(doubted.map(|(name, _)| at_path(child_path(&path, name))));
            }
            Value::Object(_) => look_at(member, &path, found),
            // An image's `repository:tag@digest` only looks like a user and a password.
            Value::String(text) if key != "image" && is_doubtful("", text) => found.push(at_path(path)),
            _ => {}
        }
    }
}
