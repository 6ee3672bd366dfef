//! `foundations.tf.json`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{base::json::without_nulls, bundle::opentofu::literal, deploy::naming::short_hash};

/// A resource is applied after every resource of an earlier tier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Api,
    Thing,
    Binding,
}

/// What is already in the cloud under a resource's name.
pub enum Existing {
    NoneKnown,
    /// With the id to import it by.
    Ours(String),
    /// It is used as it is, and never managed.
    Another,
}

#[derive(Default)]
pub struct Root {
    /// By type and name.
    resources: BTreeMap<(&'static str, String), (Tier, Value)>,
    imports: BTreeMap<String, String>,
    forgotten: Vec<String>,
    numbered_project: Option<String>,
}

impl Root {
    /// Adds a resource that is nothing but its arguments. Every text in them stays text.
    pub fn add(&mut self, tier: Tier, type_: &'static str, arguments: Value) -> &mut Value {
        let arguments = without_nulls(arguments);
        let key = (type_, name_for(&arguments));
        &mut self.resources.entry(key).or_insert((tier, escaped(&arguments))).1
    }

    /// Leaves out a resource that exists. Creating it again would fail and it cannot be imported, and nothing
    /// says which root made it. A root that did make it forgets it, and does not destroy it.
    pub fn leave_out(&mut self, type_: &'static str, arguments: Value) {
        let address = format!("{type_}.{}", name_for(&without_nulls(arguments)));
        if !self.forgotten.contains(&address) {
            self.forgotten.push(address);
        }
    }

    /// Adds a resource that keeps its identity when its arguments change, and that no plan may destroy.
    pub fn add_lasting(&mut self, type_: &'static str, identity: &str, existing: Existing, arguments: Value) {
        let name = name_for(&identity.into());
        match existing {
            // Leaving it out would destroy it, if it had once been in the state.
            Existing::Another => return self.forgotten.push(format!("{type_}.{name}")),
            Existing::Ours(id) => drop(self.imports.insert(format!("{type_}.{name}"), literal(&id))),
            Existing::NoneKnown => {}
        }
        let mut arguments = escaped(&without_nulls(arguments));
        arguments["lifecycle"] = json!({"prevent_destroy": true});
        self.resources.insert((type_, name), (Tier::Thing, arguments));
    }

    /// An expression for the project's number.
    pub fn project_number(&mut self, project: &str) -> &'static str {
        self.numbered_project = Some(project.into());
        "${data.google_project.runwitness.number}"
    }

    pub fn render(&self) -> Value {
        let mut resources = Value::Null;
        for ((type_, name), (tier, arguments)) in &self.resources {
            let earlier = self.resources.iter().filter(|(_, (other, _))| other < tier);
            resources[type_][name] = arguments.clone();
            resources[type_][name]["depends_on"] =
                earlier.map(|((type_, name), _)| format!("{type_}.{name}")).collect();
        }
        let listed = |blocks: Vec<Value>| (!blocks.is_empty()).then_some(blocks);
        without_nulls(json!({
            "terraform": {"required_providers": {"google": {"source": "hashicorp/google"}}},
            "data": self.numbered_project.as_ref().map(|id| json!({"google_project": {"runwitness": {"project_id": id}}})),
            "resource": resources,
            "import": listed(self.imports.iter().map(|(to, id)| json!({"to": to, "id": id})).collect()),
            "removed": listed(self.forgotten.iter().map(|from| json!({"from": from, "lifecycle": {"destroy": false}})).collect()),
        }))
    }
}

/// A resource is named for its contents, so that reordering a list moves nothing in the state.
fn name_for(contents: &Value) -> String {
    format!("runwitness_{}", short_hash(contents))
}

fn escaped(value: &Value) -> Value {
    match value {
        Value::String(text) => literal(text).into(),
        Value::Array(items) => items.iter().map(escaped).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (literal(key), escaped(member))).collect()
        }
        other => other.clone(),
    }
}
