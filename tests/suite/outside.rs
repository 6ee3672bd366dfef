//! What Google, its registries and its provider do that is easy to assume otherwise, and first mistakes.

use crate::{
    prelude::*,
    prove::{build, prove, released_desk, update_job},
};

#[test]
fn an_image_of_googles_own_is_looked_up_though_its_path_names_no_project() {
    let desk = released_desk();
    let image = "gcr.io/google.com/cloudsdktool/google-cloud-cli:slim";
    desk.google.push(image, "build");
    update_job(&desk, image);
    desk.google.executed(JOB, Outcome::Succeeded);
    prove(&desk, image, "--job orders-migrate").ok();
    desk.google.fail("/manifests/", Fault::Status(403), ALWAYS);
    prove(&desk, image, "--job orders-migrate").exits(2, "artifactregistry.repositories.downloadArtifacts");
}

#[test]
fn google_picks_the_parallelism_only_where_none_is_declared() {
    let desk = released_desk();
    for (declared, exit) in [(Value::Null, 0), (json!(500), 1)] {
        let image = build(&desk, &format!("v{exit}0"));
        let many = job().with("/template/taskCount", 500).with("/template/parallelism", declared);
        desk.google.deploy(JOB, many.with(&format!("{CONTAINER}/image"), &*image));
        desk.google.edit(&desk.google.executed(JOB, Outcome::Succeeded), "/parallelism", 100);
        desk.write_manifests("job.yaml", &[v1::job(&desk.google.resource(JOB))]);
        prove(&desk, &image, "--job-file job.yaml").exits(exit, "");
        prove(&desk, &image, "--job orders-migrate").exits(exit, "");
    }
}

#[test]
fn the_providers_tags_and_tokens_are_no_part_of_what_runs() {
    let desk = released_desk();
    let task = json!({"containers": [{"image": IMAGE}]});
    desk.google.deploy(JOB, json!({"template": {"template": task}}));
    let after = json!({"name": short(JOB), "project": PROJECT, "location": REGION, "tags": {"a": "b"}, "template": [{"template": [task]}]});
    let change = json!({"actions": ["create"], "after": after, "after_unknown": {"start_execution_token": true, "run_execution_token": true}});
    let resource = json!({"address": "google_cloud_run_v2_job.a", "mode": "managed", "type": "google_cloud_run_v2_job", "change": change});
    desk.write("plan.json", json!({"format_version": "1.2", "resource_changes": [resource]}).to_string());
    desk.run("runwitness verify --job-file plan.json").exits(0, "Matched");
}

#[test]
fn one_bad_reply_of_the_registry_does_not_end_a_gate() {
    let desk = released_desk();
    desk.write_manifests("job.yaml", &[v1::job(&desk.google.resource(JOB))]);
    let gate = format!(
        "runwitness observe-execution --job-file job.yaml --project {PROJECT} --execution {}",
        desk.google.executed(JOB, Outcome::Succeeded)
    );
    desk.google.fail("/manifests/", Fault::Status(503), 1);
    desk.run(&gate).ok();
    desk.google.fail("/manifests/", Fault::Status(404), 1);
    desk.run(&gate).exits(2, "do not just start it again");
}

#[test]
fn the_quota_project_of_the_default_credentials_is_sent() {
    let desk = released_desk();
    let mut audit = desk.command("runwitness audit");
    Ran::of(
        audit.env_remove("RUNWITNESS_ACCESS_TOKEN_FILE").env("GOOGLE_CLOUD_QUOTA_PROJECT", "billed-project"),
    )
    .ok();
    let reads = desk.google.reads("/v2/projects/");
    assert!(!reads.is_empty() && reads.iter().all(|read| read.quota_project == "billed-project"));
}

#[test]
fn each_first_mistake_names_its_cure() {
    let desk = released_desk();
    desk.write("job.yaml", read(repository("tests/fixtures/job.yaml")));
    let image = build(&desk, "v1");
    let elsewhere = format!("--job-file job.yaml --project {PROJECT} --region europe-west1");
    for (line, exit, cure) in [
        (
            format!("observe-execution {elsewhere} --execution orders-migrate-abcde"),
            2,
            "(projects/demo-project/locations/europe-west1/jobs/orders-migrate/executions/orders-migrate-abcde). Check --project, --region",
        ),
        (
            format!("verify {elsewhere}"),
            1,
            "looked for as projects/demo-project/locations/europe-west1/jobs/orders-migrate",
        ),
        ("verify -f job.yaml".into(), 2, "--job-file"),
        (format!("prove -f job.yaml --image {image}"), 2, "--job-file"),
        (format!("prove --job orders-migrate --image {REPOSITORY}:v9"), 2, "orders:v9"),
        ("prove --job orders-migrate --image ${IMAGE}".into(), 2, "--image: expected REPO"),
        (
            format!("prove --job jobs/orders-migrate --image {image}"),
            2,
            "--job: expected a name, or projects/",
        ),
        ("audit --region us-central1-a".into(), 2, "--region: expected a region"),
        (
            "audit --region europe-west1".into(),
            0,
            "Services: 0. Jobs: 0. Findings: 0. That is in demo-project, europe-west1",
        ),
        ("audit --since yesterday".into(), 2, "such as 12h or 7d"),
    ] {
        desk.run(&format!("runwitness {line}")).exits(exit, cure);
    }
    Ran::of(desk.command("runwitness audit").env_remove("CLOUDSDK_CORE_PROJECT"))
        .exits(2, "--project is needed");
}
