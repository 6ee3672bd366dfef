//! Replies that others published from live Google Cloud.
//! The expected results are model-labelled, from each source's account of what happened.

use runwitness_core::google::{
    evidence::{DeployedJob, survey::Reach},
    iam::Policy,
    reply::ReadError,
};
use runwitness_testbed::simulator::Simulator;

use crate::prelude::*;

/// The code under Standard, and under Strict.
const EXECUTIONS: [(&str, u16, u16); 17] = [
    ("v1-execution-succeeded-01", 183, 183),
    ("v1-execution-succeeded-empty-env-02", 183, 183),
    ("v1-execution-failed-exit-01", 184, 184),
    ("v1-execution-failed-oom-01", 184, 175),
    ("v1-execution-failed-internal-01", 184, 175),
    ("v1-execution-failed-internal-during-cancel-01", 184, 175),
    ("v1-execution-cancelled-01", 185, 185),
    ("v1-execution-cancelled-no-reason-02", 185, 175),
    ("v1-execution-pending-01", 182, 182),
    ("v1-execution-running-01", 182, 182),
    ("v1-execution-just-created-01", 176, 176),
    ("v2-execution-succeeded-01", 183, 175),
    ("v2-execution-failed-exit-01", 184, 175),
    ("v2-execution-cancelled-before-start-02", 185, 175),
    ("v2-execution-running-01", 182, 175),
    ("v2-execution-just-created-01", 176, 175),
    ("v2-execution-cancel-requested-01", 176, 175),
];

pub fn recordings(part: &str) -> Vec<String> {
    let names = std::fs::read_dir(reference("recorded")).unwrap().map(|entry| entry.unwrap().file_name());
    names
        .filter_map(|name| Some(name.to_str()?.strip_suffix(".json")?.to_owned()))
        .filter(|name| name.contains(part))
        .collect()
}

/// The recording's own metadata and status, with the names and the task of a new execution of the sample.
fn grafted(name: &str, google: &Simulator) -> (String, Value) {
    let execution = google.execute(JOB);
    let (mut recorded, ours) = (recording(name), google.resource(&execution));
    if name.starts_with("v2") {
        ["name", "job", "template"].into_iter().for_each(|key| recorded[key] = ours[key].clone());
        return (execution, recorded);
    }
    let ours = v1::execution(&ours);
    for pointer in [
        "/spec",
        "/metadata/name",
        "/metadata/selfLink",
        "/metadata/labels/run.googleapis.com~1job",
        "/metadata/ownerReferences/0/name",
    ] {
        recorded.set(pointer, ours.pointer(pointer).cloned());
    }
    for (key, value) in ours["metadata"]["annotations"].as_object().unwrap() {
        recorded["metadata"]["annotations"][key] = value.clone();
    }
    (execution, recorded)
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn every_recorded_execution_gets_its_result_under_both_policies() {
    assert_eq!(
        recordings("-execution-").iter().filter(|name| name.starts_with('v')).count(),
        EXECUTIONS.len()
    );
    let desk = deployed_desk();
    for (name, standard, strict) in EXECUTIONS {
        let (execution, reply) = grafted(name, &desk.google);
        desk.write("reply.json", reply.to_string());
        let observe = format!(
            "runwitness observe-execution --json --bundle-dir bundle --job migrate --execution {execution}"
        );
        for (flag, code) in [("", standard), ("--strict", strict)] {
            let ran = desk.run(&format!("{observe} --evidence reply.json {flag}"));
            assert_eq!(
                ran.json()["diagnosticCode"],
                format!("ASDEPLOY{code}"),
                "{name} {flag}: {}",
                ran.stderr
            );
            assert_eq!(ran.stderr.contains(". Wait."), [176, 182].contains(&code), "{name} {flag}");
        }
    }
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn every_recorded_failure_gets_its_cause() {
    let desk = deployed_desk();
    for (name, cause) in [
        ("v1-execution-failed-exit-01", "(NonZeroExit)"),
        ("v2-execution-failed-exit-01", "(NonZeroExit)"),
        ("v1-execution-failed-oom-01", "(OutOfMemory)"),
        ("v1-execution-failed-internal-01", "(Internal)"),
        ("v1-execution-failed-internal-during-cancel-01", "(Internal)"),
    ] {
        let (execution, reply) = grafted(name, &desk.google);
        desk.write("reply.json", reply.to_string());
        desk.run(&format!(
            "runwitness observe-execution --bundle-dir bundle --execution {execution} --evidence reply.json"
        ))
        .exits(1, cause);
    }
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn the_finished_ones_get_it_through_the_controller_too() {
    let world = deployed_world();
    // The recordings are older than any verdict of this test.
    world.edit(OBSERVATION, json!({"rules": {"reuse": "Allow"}}));
    let _controller = world.controller("");
    for (name, standard, strict) in EXECUTIONS.into_iter().filter(|(_, code, _)| *code > 182) {
        let (execution, reply) = grafted(name, &world.google);
        let short = execution.rsplit('/').next().unwrap();
        world.google.can(&format!("/v2/{execution}"), &reply);
        world
            .google
            .can(&format!("/apis/run.googleapis.com/v1/namespaces/{PROJECT}/executions/{short}"), &reply);
        for (evidence, code) in [("Standard", standard), ("Strict", strict)] {
            world.edit(OBSERVATION, json!({"executionResourceName": execution, "evidence": evidence}));
            let status =
                world.status_when(OBSERVATION, "finished", |status| status["finishedAt"].is_string());
            assert_eq!(status["diagnosticCode"], format!("ASDEPLOY{code}"), "{name} {evidence}");
            assert_eq!((is_ready(&status), is_stalled(&status)), (code == 183, code != 183));
        }
    }
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn every_recorded_job_normalises_and_adopt_names_all_that_it_cannot_express() {
    let desk = Desk::default();
    let expected = [
        ("v1-job-console-02", "connectionSecret image"),
        ("v1-job-gcloud-01", "connectionSecret"),
        ("v2-job-cloudsql-02", "connectionSecret image"),
        ("v2-job-int-enums-nfs-04", "connectionSecret image nfs volumeMounts volumes"),
        ("v2-job-rest-01", "connectionSecret image"),
        ("v2-job-secret-env-03", "image"),
    ];
    assert_eq!(recordings("-job-").len(), expected.len());
    for (name, unfit) in expected {
        let job = DeployedJob::read(&recording(name)).unwrap();
        assert!(
            job.survey.unclassified(&Default::default(), Reach::Everywhere).is_empty()
                && job.configuration.task().max_retries.is_some(),
            "{name}"
        );
        desk.write("job.json", recording(name).to_string());
        let ran = desk.run(&format!("runwitness adopt --json --form profile --evidence job.json --project {PROJECT} --project-number {PROJECT_NUMBER} --source-revision {REVISION}"));
        assert_eq!(
            ran.exits(2, "RW111").json()["problems"][0]["fields"],
            json!(unfit.split(' ').collect::<Vec<_>>()),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn the_recorded_errors_and_policy_are_told_apart() {
    let error = |status, body: Value| ReadError::from_response(status, body.to_string().as_bytes());
    assert_eq!(
        error(403, json!({"error": recording("error-403-service-disabled-01.partial")})).problem().fields,
        ["run.googleapis.com in project demo-project"]
    );
    assert_eq!(error(403, recording("error-403-unknown-region-01")), ReadError::Denied(None));
    assert!(Policy::read(&Ok(recording("iam-policy-empty-01").to_string().into())).is_ok());
}
