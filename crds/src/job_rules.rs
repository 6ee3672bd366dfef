//! The admission rules of `spec.job`.
//!
//! They are added to the schema afterwards, because the model also reads replies, which obey none of them.

use kube::core::Rule;
use serde_json::{Value, json};

use crate::rules::*;

/// The words of `SECRET_SHAPED`. One rule for all of them, over every variable, would pass CEL's cost limit.
const SECRET_WORDS: [&str; 4] = [
    "(?i)secret|passw(or)?d|token",
    "(?i)credential|database_?url",
    "(?i)connection_?string",
    "(?i)(api|private|access)_?key",
];

pub(crate) fn add_to(spec: &mut Value) {
    let containers_path = "self.job.template.template.containers";
    for words in SECRET_WORDS {
        let is_fine = format!(
            "!has(e.value) || !e.name.matches('{words}') || has(self.notSecret) && e.name in self.notSecret || e.value == '' \
             || e.name.endsWith('_FILE') && e.value.startsWith('/') || e.name == '{DATABASE_URL}'"
        );
        add_rule(
            spec,
            no_secret_shaped(format!(
                "!has(self.job) || {containers_path}.all(c, !has(c.env) || c.env.all(e, {is_fine}))"
            )),
        );
    }

    let is_fine = has_harmless_database_url_in_list("c.env");
    add_rule(spec, no_secret_shaped(format!("!has(self.job) || {containers_path}.all(c, {is_fine})")));

    let job = &mut spec["properties"]["job"];
    job["required"] = json!(["name", "template"]);
    add_text_rule(&mut job["properties"]["name"], identifier(JOB, "projects/ID/locations/REGION/jobs/JOB"));

    let execution = &mut job["properties"]["template"];
    execution["required"] = json!(["template"]);
    add_rule(
        &mut execution["properties"]["taskCount"],
        rule("ASDEPLOY104", "self >= 1 && self <= 10000", "must be from 1 to 10000"),
    );

    let task = &mut execution["properties"]["template"];
    task["required"] = json!(["containers"]);
    add_rule(
        &mut task["properties"]["maxRetries"],
        rule("ASDEPLOY106", "self >= 0 && self <= 10", "must be from 0 to 10"),
    );

    let containers = &mut task["properties"]["containers"];
    containers["minItems"] = 1.into();
    containers["maxItems"] = MAX_CONTAINERS.into();
    containers["items"]["required"] = json!(["image"]);
    let container = &mut containers["items"]["properties"];
    add_text_rule(&mut container["image"], image());
    container["env"]["maxItems"] = MAX_VARIABLES.into();
    container["env"]["items"]["required"] = json!(["name"]);
    container["env"]["items"]["properties"]["name"]["maxLength"] = MAX_VARIABLE_NAME.into();
    container["env"]["items"]["properties"]["value"]["maxLength"] = VALUE_BOUND.into();
}

/// The variable is found by its position, so that one search is priced, and not one for each variable.
fn has_harmless_database_url_in_list(env: &str) -> String {
    let marks = format!("{env}.map(e, e.name == '{DATABASE_URL}' && has(e.value))");
    let is_harmless = is_harmless_database_url(&format!("{env}[i].value"));
    format!(
        "!has({env}) || [{marks}.indexOf(true)].all(i, i < 0 || i == {marks}.lastIndexOf(true) && {is_harmless})"
    )
}

fn add_text_rule(schema: &mut Value, rule: Rule) {
    schema["maxLength"] = 1024.into();
    add_rule(schema, rule);
}

fn add_rule(schema: &mut Value, rule: Rule) {
    match &mut schema["x-kubernetes-validations"] {
        Value::Array(rules) => rules.push(json!(rule)),
        none => *none = json!([rule]),
    }
}
