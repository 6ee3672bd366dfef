//! What stands against an execution that succeeded: the record, and the runs that follow it.

use runwitness_core::{
    base::names::ExecutionName,
    google::reply::ReadError,
    observation::{Observation, reuse::on_record},
    witness::execution::{LaterRuns, Reading, Reuse, Target},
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

fn record_says(another_observation: Value, expected: Reuse) {
    let other = serde_json::from_value(another_observation).unwrap();
    assert_eq!(
        on_record(&ExecutionName::parse(&name("a")).unwrap(), REVISION, &Default::default(), &[other], &[]),
        expected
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
    another_execution_failed: finished("b", REVISION, "Failed"), Reuse::FailureMayFollow;
}

#[test]
fn the_new_default_of_reuse_changes_no_stored_subject() {
    let subject =
        |rules: Value| Observation::subject_digest(&spec_of(&observation().with("/spec/rules", rules)));
    let released = digest(json!(["migrate", REVISION, null, null, "Standard"]).to_string());
    assert_eq!(*subject(Value::Null), released);
    assert_eq!(*subject(json!({"reuse": "Allow"})), released);
    assert_ne!(*subject(json!({"reuse": "Forbid"})), released);
}

fn later(state: &str, image: &str) -> Value {
    let run = fixture("execution").with("/uid", "later").with("/createTime", "2999-01-01T00:00:00Z");
    run.with("/conditions/1/state", state).with("/template/containers/0/image", image)
}

fn success_followed_by(page: Result<Value, ReadError>, code: &str) {
    let (success, job) =
        (fixture("execution"), wanted_job(&[profile(), intent().with("/spec/execution/tasks", 3)]));
    let target = Target::new(expecting(&job), ExecutionName::parse(text(&success["name"])).unwrap()).unwrap();
    let reading =
        Reading::of_document(&target, &Ok(success), &Default::default(), &Default::default()).unwrap();
    let page = page.map(|run| json!({"executions": [run]}).to_string().into_bytes());
    let judged = LaterRuns::after(&reading, &target).unwrap().judge(&page).unwrap();
    assert_eq!(judged.into_verdict().problem.diagnostic.code(), code);
}

cases! { success_followed_by:
    a_failure_of_its_image: Ok(later("CONDITION_FAILED", IMAGE)), "RW132";
    a_failure_that_shows_only_a_tag: Ok(later("CONDITION_FAILED", REPOSITORY)), "RW132";
    a_failure_of_another_build: Ok(later("CONDITION_FAILED", &image("other"))), "ASDEPLOY183";
    another_success: Ok(later("CONDITION_SUCCEEDED", IMAGE)), "ASDEPLOY183";
    nothing_since_the_failure_is_older: Ok(later("CONDITION_FAILED", IMAGE).with("/createTime", "2000-01-01T00:00:00Z")), "ASDEPLOY183";
    a_run_that_cannot_be_read: Ok(json!({"uid": "later"})), "ASDEPLOY174";
    a_list_that_is_denied: Err(ReadError::Denied(None)), "ASDEPLOY179";
}
