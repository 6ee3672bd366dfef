//! What the record has against an execution that succeeded.

use runwitness_core::{
    base::names::ExecutionName,
    observation::{Observation, reuse::OnRecord},
    witness::execution::Reuse,
};

use crate::prelude::*;

fn name(execution: &str) -> String {
    format!("{JOB}/executions/{execution}")
}

fn finished(execution: &str, revision: &str, state: &str) -> Value {
    json!({
        "executionResourceName": name(execution), "sourceRevision": revision, "state": state,
        "diagnosticCode": "ASDEPLOY183", "finishedAt": "2026-10-24T15:04:05Z",
    })
}

fn being_read(execution: &str, revision: &str) -> Value {
    finished(execution, revision, "Running")
        .without("/finishedAt")
        .with("/bundleDigest", digest(""))
        .with("/deadline", "2026-10-24T15:04:05Z")
}

fn reuse_of(own: Value, another_observation: Value) -> Reuse {
    let record =
        OnRecord { others: vec![serde_json::from_value(another_observation).unwrap()], receipts: Vec::new() };
    record.reuse(&ExecutionName::parse(&name("a")).unwrap(), REVISION, &serde_json::from_value(own).unwrap())
}

fn record_says(another_observation: Value, expected: Reuse) {
    assert_eq!(reuse_of(json!({}), another_observation), expected);
}

#[test]
fn the_first_to_pin_an_execution_keeps_it_unless_another_has_proved_it() {
    assert_eq!(reuse_of(being_read("a", REVISION), being_read("a", NEXT_REVISION)), Reuse::Harmless);
    assert_eq!(
        reuse_of(being_read("a", REVISION), finished("a", NEXT_REVISION, "Succeeded")),
        Reuse::Certain
    );
}

cases! { record_says:
    it_proved_another_revision: finished("a", NEXT_REVISION, "Succeeded"), Reuse::Certain;
    it_is_being_read_for_another_revision: being_read("a", NEXT_REVISION), Reuse::Certain;
    it_was_being_read_for_another_revision: json!({"previous": [finished("a", NEXT_REVISION, "Running").with("/diagnosticCode", "RW131")]}), Reuse::Certain;
    it_proved_this_revision: finished("a", REVISION, "Succeeded"), Reuse::Harmless;
    it_was_refused_for_another_revision: finished("a", NEXT_REVISION, "Unknown"), Reuse::Harmless;
    another_execution_succeeded: finished("b", NEXT_REVISION, "Succeeded"), Reuse::Harmless;
    another_release_failed: finished("b", NEXT_REVISION, "Failed"), Reuse::Harmless;
}

#[test]
fn the_new_default_of_reuse_changes_no_stored_subject() {
    let subject =
        |rules: Value| Observation::subject_digest(&spec_of(&observation().with("/spec/rules", rules)));
    let released = digest(json!(["migrate", REVISION, null, null, "Standard"]).to_string());
    assert_eq!(*subject(Value::Null), released);
    assert_eq!(*subject(json!({"reuse": "Allow"})), released);
    assert_ne!(*subject(json!({"reuse": "Forbid"})), released);
    assert_ne!(*subject(json!({"notBefore": "2026-10-24T15:04:05Z"})), released);
}
