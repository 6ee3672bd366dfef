//! The model and the simulator, against Google's own descriptions of its API.

use runwitness_core::{
    base::names::{Place, ProjectId, Region},
    google::{
        compare::{Subject, job_differences},
        evidence::{
            DeployedJob, Execution,
            fields::{V2_REVISION, V2_SERVICE},
            survey::{Reach, Survey},
        },
        service::ServiceSettings,
    },
};
use runwitness_crds::template::RevisionTemplate;
use runwitness_testbed::simulator::Simulator;

use crate::prelude::*;

/// The schemas of the description that `google-api-python-client` ships.
pub fn pinned(version: &str) -> Value {
    let script = "import googleapiclient; print(googleapiclient.__path__[0])";
    let package = Ran::of(Desk::default().command("python3 -c").arg(script)).ok().stdout;
    schemas_in(&read(format!("{}/discovery_cache/documents/run.{version}.json", package.trim())))
}

fn schemas_in(description: &str) -> Value {
    serde_json::from_str::<Value>(description).unwrap()["schemas"].take()
}

/// Asserts that a value has only the fields, types and enum values of its schema.
pub fn conforms(schemas: &Value, schema: &Value, value: &Value, path: &str) {
    let schema = schema["$ref"].as_str().map_or(schema, |name| &schemas[name]);
    let fits = match (text(&schema["type"]), value) {
        ("object", Value::Object(members)) => {
            for (key, member) in members {
                let inner = schema.get("additionalProperties").unwrap_or(&schema["properties"][key]);
                conforms(schemas, inner, member, &format!("{path}.{key}"));
            }
            true
        }
        ("array", Value::Array(list)) => {
            list.iter().for_each(|item| conforms(schemas, &schema["items"], item, path));
            true
        }
        ("string", Value::String(_)) => schema["enum"].is_null() || items(&schema["enum"]).contains(value),
        ("integer", Value::Number(_)) | ("boolean", Value::Bool(_)) => true,
        _ => false,
    };
    assert!(fits, "{path} does not fit Google's schema: {value}");
}

#[test]
fn the_simulator_answers_within_googles_schemas() {
    let (google, older, newer) = (Simulator::start(), pinned("v1"), pinned("v2"));
    google.deploy(JOB, job());
    conforms(&newer, &newer["GoogleCloudRunV2Job"], &google.resource(JOB), "job");
    conforms(&older, &older["Job"], &v1::job(&google.resource(JOB)), "job");
    let ended = [Outcome::Succeeded, Outcome::Failed, Outcome::Cancelled]
        .map(|outcome| google.executed(JOB, outcome));
    for execution in ended.iter().chain([&google.execute(JOB)]).map(|name| google.resource(name)) {
        conforms(&newer, &newer["GoogleCloudRunV2Execution"], &execution, "execution");
        conforms(&older, &older["Execution"], &v1::execution(&execution), "execution");
    }
    for outcome in [Outcome::Failed, Outcome::OutOfMemory, Outcome::Killed] {
        let execution = google.executed(JOB, outcome);
        conforms(
            &newer,
            &newer["GoogleCloudRunV2ListTasksResponse"],
            &google.state().tasks[&execution],
            "tasks",
        );
    }
}

/// Which fields a generated document has.
#[derive(Clone, Copy, PartialEq)]
pub enum Fields {
    All,
    Writable,
}

/// A value of a schema with every field set, and one item in every list.
pub fn filled(schemas: &Value, schema: &Value, key: &str, fields: Fields) -> Value {
    let schema = schema["$ref"].as_str().map_or(schema, |name| &schemas[name]);
    match (text(&schema["type"]), text(&schema["format"]), key) {
        ("object", _, "nodeSelector") if schema["properties"].is_null() => {
            json!({"run.googleapis.com/accelerator": "text"})
        }
        ("object", ..) if schema["properties"].is_null() && schema["additionalProperties"].is_object() => {
            json!({"key": "7"})
        }
        ("object", ..) => {
            let mut object = json!({});
            for (key, field) in schema["properties"].as_object().into_iter().flatten() {
                if fields == Fields::All || field["readOnly"] != true {
                    object[key] = filled(schemas, field, key, fields);
                }
            }
            object
        }
        ("array", _, "env") => {
            // A variable has a value or a source, and never both.
            let both = filled(schemas, &schema["items"], key, fields);
            json!([both.clone().without("/value"), json!({"name": "plain", "value": both["value"]})])
        }
        ("array", ..) => json!([filled(schemas, &schema["items"], key, fields)]),
        ("string", ..) if schema["enum"].is_array() => items(&schema["enum"]).last().unwrap().clone(),
        ("string", "google-duration", _) => json!("7s"),
        ("string", "int64", _) => json!("7"),
        ("string", _, "medium") => json!("Memory"),
        ("string", ..) => json!("text"),
        ("boolean", ..) => json!(true),
        ("integer" | "number", ..) => json!(7),
        other => panic!("no value for {other:?}"),
    }
}

fn assert_every_field_is_classed(older: &Value, newer: &Value) {
    let full = |schemas: &Value, name: &str| filled(schemas, &schemas[name], "", Fields::All);
    let v1 = |kind| full(older, kind).with("/apiVersion", "run.googleapis.com/v1").with("/kind", kind);
    let surveys = [
        DeployedJob::read(&full(newer, "GoogleCloudRunV2Job").with("/name", JOB)).unwrap().survey,
        DeployedJob::read(&v1("Job")).unwrap().survey,
        Execution::read(&full(newer, "GoogleCloudRunV2Execution")).unwrap().survey,
        Execution::read(&v1("Execution")).unwrap().survey,
        {
            let revision = full(newer, "GoogleCloudRunV2Revision");
            let (_, survey) = Survey::read_v2::<RevisionTemplate>(&revision, &V2_REVISION, "").unwrap();
            survey
        },
        {
            let service = full(newer, "GoogleCloudRunV2Service");
            Survey::read_v2::<ServiceSettings>(&service, &V2_SERVICE, "").unwrap().1
        },
    ];
    for survey in surveys {
        assert_eq!(survey.unclassified(&Default::default(), Reach::Everywhere), [""; 0]);
    }
}

#[test]
fn every_field_that_google_defines_is_classed() {
    assert_every_field_is_classed(&pinned("v1"), &pinned("v2"));
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn so_is_every_field_of_the_newer_descriptions() {
    let [older, newer] =
        ["v1", "v2"].map(|version| schemas_in(&read(reference(&format!("reference/run.{version}.json")))));
    assert_every_field_is_classed(&older, &newer);
    assert_every_change_is_a_difference(&newer);
    assert_declared_and_compared(&newer);
    crate::service_drift::assert_no_change_to_a_service_is_green(&newer);
}

/// Another value of the same type. An enum becomes unset.
pub fn changed(value: &Value) -> Value {
    match value {
        Value::Bool(set) => json!(!set),
        Value::Number(number) => json!(number.as_u64().unwrap() + 1),
        Value::String(text)
            if text.chars().all(|c| c.is_ascii_uppercase() || "_12".contains(c)) && text.len() > 3 =>
        {
            Value::Null
        }
        other => json!(format!("1{}", text(other))),
    }
}

/// None of these fields of a Job can change what an execution does.
pub const HARMLESS: [&str; 7] = [
    "/client",
    "/clientVersion",
    "/template/client",
    "/template/clientVersion",
    "/launchStage",
    "/etag",
    "/name",
];

fn assert_every_change_is_a_difference(schemas: &Value) {
    let place = Place {
        project: ProjectId::parse(PROJECT).unwrap(),
        number: None,
        region: Region::parse(REGION).unwrap(),
    };
    let job = filled(schemas, &schemas["GoogleCloudRunV2Job"], "", Fields::Writable).with("/name", JOB);
    // These are the values that differ from Google's default.
    let job = job
        .with(&format!("{TASK}/executionEnvironment"), "EXECUTION_ENVIRONMENT_GEN1")
        .with(&format!("{TASK}/vpcAccess/egress"), "ALL_TRAFFIC")
        .with(&format!("{TASK}/volumes/0/emptyDir/medium"), "DISK");
    let model = |job: &Value| DeployedJob::read(job).unwrap().configuration.job;
    let mut compared = 0;
    for (pointer, value) in leaves(&job) {
        if HARMLESS.contains(&pointer.as_str()) || pointer.ends_with("ExecutionToken") {
            continue;
        }
        let other = job.clone().with(&pointer, changed(&value));
        assert!(!job_differences(&model(&job), &model(&other), Subject::Job, &place).is_empty(), "{pointer}");
        compared += 1;
    }
    assert!(compared > 80, "{compared}");
}

#[test]
fn changing_any_writable_field_of_a_job_is_a_difference() {
    assert_every_change_is_a_difference(&pinned("v2"));
}

/// The model of every writable field, as an intent.
fn declared_in_full(schemas: &Value) -> Value {
    let mut job = filled(schemas, &schemas["GoogleCloudRunV2Job"], "", Fields::Writable);
    for not_declared in ["/etag", "/startExecutionToken", "/runExecutionToken"] {
        job.set(not_declared, Value::Null);
    }
    for (pointer, _) in leaves(&job).iter().filter(|(pointer, _)| pointer.ends_with("/image")) {
        job.set(pointer, IMAGE);
    }
    job_intent().with("/spec/job", job.with("/name", JOB))
}

fn assert_declared_and_compared(schemas: &Value) {
    let (world, intent) = (World::default(), declared_in_full(schemas));
    world.write_manifests("full.yaml", std::slice::from_ref(&intent));
    world.run("kubectl apply --validate=strict -f full.yaml").ok();
    assert_eq!(world.get(INTENT).unwrap()["spec"]["job"], intent["spec"]["job"]);

    world.google.deploy(JOB, intent["spec"]["job"].clone());
    world.run("runwitness verify -f full.yaml").ok();
    crate::job_files::assert_gates_only_itself(&world, "-f full.yaml", JOB);
}

#[test]
fn every_writable_field_can_be_declared_and_no_change_to_one_is_green() {
    assert_declared_and_compared(&pinned("v2"));
}
