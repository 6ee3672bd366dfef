//! What counts as drift, and what does not.

use runwitness_samples::changes::{changes, expand};

use crate::prelude::*;

fn verify(desk: &Desk, flags: &str) -> Ran {
    desk.run(&format!("runwitness verify --bundle-dir bundle --json {flags}"))
}

#[test]
fn each_changed_field_is_named_in_status_and_no_other() {
    let world = deployed_world();
    let _controller = world.controller("--reads-per-minute 0");
    world.reaches(INTENT, "Matched");
    let labels = [
        ("/labels/appsurface-source-revision", json!(NEXT_REVISION), "sourceRevision"),
        ("/labels/appsurface-environment", json!(null), "environment"),
    ];
    for (pointer, value, field) in changes().into_iter().chain(labels) {
        world.google.deploy(JOB, job());
        world.google.edit(JOB, &expand(pointer), value);
        let status = world.check(INTENT);
        assert_eq!(
            (&status["state"], &status["driftedFields"]),
            (&json!("Drifted"), &json!([field])),
            "{pointer}"
        );
        assert!(condition(&status, "Ready")["reason"] == "Drifted" && !is_stalled(&status));
    }
    world.edit(INTENT, json!({"parity": "Shadow"}));
    world.reaches(INTENT, "Matched");
}

#[test]
fn noise_and_other_spellings_are_not_drift() {
    let desk = deployed_desk();
    let mut env = items(&job().pointer(CONTAINER).unwrap()["env"]).to_vec();
    env.reverse();
    for (pointer, value) in [
        ("/client", json!("gcloud")),
        ("/clientVersion", json!("588.0.0")),
        ("/launchStage", json!("BETA")),
        ("/launchStage", json!(null)),
        ("/labels/managed-by", json!("github-actions")),
        ("/labels/commit-sha", json!(NEXT_REVISION)),
        ("/labels/goog-terraform-provisioned", json!("true")),
        ("/annotations/example.com~1owner", json!("team")),
        ("/startExecutionToken", json!("a1")),
        ("/someNewField", json!(true)),
        ("/template/parallelism", json!(null)),
        ("T/timeout", json!("600.000s")),
        ("T/executionEnvironment", json!(2)),
        ("T/vpcAccess/egress", json!(null)),
        ("T/vpcAccess/networkInterfaces/0", json!({"network": "private", "subnetwork": "private"})),
        ("C/name", json!("orders-1")),
        ("C/resources/limits", json!({"cpu": "1.00", "memory": "0.5Gi"})),
        ("C/env/2/value", json!("")),
        (
            "C/env/2/valueSource/secretKeyRef/secret",
            json!("projects/123456789012/secrets/orders-connection-staging"),
        ),
        ("C/env", json!(env)),
    ] {
        desk.google.edit(JOB, &expand(pointer), value);
        assert_eq!(verify(&desk, "--parity owned").json()["matched"], true, "{pointer}");
    }
}

#[test]
fn verify_shows_values_only_on_request() {
    let desk = deployed_desk();
    desk.google.edit(JOB, &expand("C/env/1/value"), "LEAKMARK-other");
    let report = verify(&desk, "").exits(1, "ASDEPLOY161");
    checks::no_leak("the report", &report.stdout);
    assert_eq!(report.json()["jobs"][0]["driftedFields"], json!(["env.MODE"]));
    let values = json!({"expected": "LEAKMARK-env", "found": "LEAKMARK-other"});
    assert_eq!(verify(&desk, "--show-values").json()["jobs"][0]["values"]["env.MODE"], values);
}

#[test]
fn a_public_job_always_fails_and_a_failed_read_is_never_a_match() {
    let desk = deployed_desk();
    for member in ["allUsers", "allAuthenticatedUsers"] {
        let policy = json!({"etag": "A", "bindings": [{"role": "roles/run.invoker", "members": [member]}]});
        desk.google.state().policies.insert(JOB.into(), policy);
        verify(&desk, "").exits(1, "ASDEPLOY153");
    }
    desk.google.state().policies.clear();
    for (part, fault, exit, expected) in [
        ("/jobs/", Fault::Status(404), 1, "ASDEPLOY154"),
        ("/jobs/", Fault::Status(403), 2, "ASDEPLOY155"),
        ("/jobs/", Fault::ApiDisabled, 2, "Enable the API"),
        ("/jobs/", Fault::Status(401), 2, "ASDEPLOY156"),
        ("/jobs/", Fault::Status(503), 2, "ASDEPLOY157"),
        ("/jobs/", Fault::Redirect, 2, "ASDEPLOY157"),
        ("/jobs/", Fault::Garbage, 2, "ASDEPLOY160"),
        ("/jobs/", Fault::Endless, 2, "ASDEPLOY160"),
        (":getIamPolicy", Fault::Garbage, 2, "ASDEPLOY162"),
        (":getIamPolicy", Fault::Status(403), 2, "ASDEPLOY155"),
    ] {
        desk.google.fail(part, fault, ALWAYS);
        verify(&desk, "").exits(exit, expected);
        desk.google.heal();
    }
    desk.google.fail("/jobs/", Fault::Trickle, 5);
    verify(&desk, "--read-timeout 300ms").exits(2, "ASDEPLOY166");
    verify(&desk, "--parity strict").exits(2, "ASDEPLOY164");
    assert!(desk.google.reads("/elsewhere").is_empty());
}

#[test]
fn an_unknown_task_field_is_named_until_an_operator_accepts_it() {
    let desk = deployed_desk();
    desk.google.edit(JOB, &expand("T/newOption"), "LEAKMARK");
    verify(&desk, "").exits(2, "template.template.newOption");
    verify(&desk, "--ignore-evidence-field template.template.newOption").ok();
    verify(&desk, "--ignore-evidence-field template.template.containers.args").exits(2, "RW113");
}

#[test]
fn verify_reads_its_jobs_at_the_same_time() {
    let (desk, fleet) = (Desk::default(), Fleet::new(PROJECT, 10));
    desk.render(&fleet.manifests());
    desk.google.fail("", Fault::Hang, ALWAYS);
    let _verify = desk.spawn(&mut desk.command("runwitness verify --bundle-dir bundle --read-timeout 1h"));
    until("every read to be under way", || desk.google.reads("/jobs/").len() == fleet.jobs.len());
}
