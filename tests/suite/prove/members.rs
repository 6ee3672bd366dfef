//! The rest of a release: scheduled Jobs, worker pools, other regions, and a Release in a file.

use super::*;

const NIGHTLY: &str = "projects/demo-project/locations/us-central1/jobs/nightly";
const POOL: &str = "projects/demo-project/locations/us-central1/workerPools/worker";

#[test]
fn a_scheduled_job_must_be_ready_and_have_the_image_that_its_tag_names_now() {
    let desk = released_desk();
    let (old, image) = (build(&desk, "v1"), build(&desk, "v2"));
    let schedule =
        |image: &str| desk.google.deploy(NIGHTLY, job().with(&format!("{CONTAINER}/image"), image));
    schedule(&old);
    prove(&desk, &image, "--scheduled-job nightly").exits(1, "The Job has orders@sha256:");
    schedule(&image);
    prove(&desk, &image, "--scheduled-job nightly").exits(0, "deployed (nightly)");
    prove(&desk, &image, "--scheduled-job nightly --job nightly").exits(2, "named twice");
    desk.google.edit(NIGHTLY, "/terminalCondition/state", "CONDITION_FAILED");
    prove(&desk, &image, "--scheduled-job nightly").exits(1, "not ready to run");

    let moving = format!("{REPOSITORY}:stable");
    schedule(&moving);
    for (build, exit) in [("v1", 1), ("v2", 0)] {
        desk.google.push(&moving, build);
        prove(&desk, &image, "--scheduled-job nightly").exits(exit, "");
    }
    desk.google.fail("/manifests/stable", Fault::Status(403), ALWAYS);
    prove(&desk, &image, "--scheduled-job nightly").exits(2, "downloadArtifacts");
    let latest = build(&desk, "latest");
    schedule(&latest);
    prove(&desk, &latest, "--scheduled-job nightly").exits(2, "--not-before");
    prove(&desk, &latest, "--scheduled-job nightly --not-before 2100-01-01T00:00:00Z").exits(1, "RW134");
}

#[test]
fn a_worker_pool_that_gcloud_deploys_is_held_to_serving_and_order() {
    let desk = released_desk();
    let _front = desk.serve_worker_pools();
    let gcloud = |flags: &str| step(&desk, &format!("gcloud run worker-pools {flags}")).ok();
    let (old, image, flags) =
        (build(&desk, "v1"), build(&desk, "v2"), "--job orders-migrate --worker-pool worker");
    gcloud(&format!("deploy worker --image {old}"));
    prove(&desk, &old, flags).exits(0, "100% of the instances");
    prove(&desk, &old, "--service worker")
        .exits(1, "It is a worker pool, and not a service. Name it with --worker-pool");
    prove(&desk, &old, "--worker-pool orders-staging").exits(1, "It is a service");

    gcloud(&format!("deploy worker --image {image} --no-promote"));
    migrate(&desk, &image, Outcome::Succeeded);
    prove(&desk, &image, flags).exits(1, "has the image, and no instances");
    desk.run("runwitness audit").exits(1, "workerPools/worker: RW157");
    prove(&desk, &image, &format!("{flags} --before-traffic")).ok();
    gcloud("update-instance-split worker --to-latest");
    prove(&desk, &image, flags).exits(2, "RW156");
    prove(&desk, &image, "--worker-pool worker").ok();
    for scaling in [json!({"manualInstanceCount": 0}), json!({})] {
        desk.google.edit(POOL, "/scaling", scaling);
        prove(&desk, &image, "--worker-pool worker").exits(1, "scaled to 0");
    }
}

#[test]
fn a_release_spans_regions_and_projects_by_full_names() {
    let desk = released_desk();
    desk.make_keys("key");
    let (old, image) = (build(&desk, "v1"), build(&desk, "v2"));
    let abroad = "projects/other-project/locations/europe-west1/services/orders-staging";
    let deploy_abroad = |image: &str| {
        desk.google.put_service(abroad, json!({"template": {"containers": [{"image": image}]}}))
    };
    deploy_abroad(&old);
    release(&desk, &image);
    let flags = format!("{WHOLE} --service {abroad}");
    prove(&desk, &image, &flags).exits(1, "Refuted: serving (other-project/europe-west1/orders-staging).");
    deploy_abroad(&image);
    prove(&desk, &image, &format!("{WHOLE} --receipt here.json --signing-key key.pem")).ok();
    prove(&desk, &image, &format!("{flags} --receipt both.json --signing-key key.pem")).ok();
    for (receipt, exit) in [("here", 1), ("both", 0)] {
        desk.run(&format!("runwitness verify-receipt {receipt}.json --key key.pub --project {PROJECT} --region {REGION} --image {image} {flags}")).exits(exit, "");
    }
    prove(&desk, &image, &format!("{WHOLE} --service {SERVICE}")).exits(2, "named twice");

    desk.google.edit(SERVICE, "/multiRegionSettings", json!({"regions": [REGION, "asia-east1"]}));
    prove(&desk, &image, WHOLE).exits(0, "also runs in asia-east1, which was not checked");
}

#[test]
fn a_release_in_a_file_serves_prove_verify_receipt_and_audit() {
    let desk = released_desk();
    desk.make_keys("key");
    let (old, image) = (desk.google.push(&format!("{REPOSITORY}:v1"), "v1"), build(&desk, "v2"));
    let file = release_of(&old)
        .with("/spec/sourceRevision", REVISION)
        .with("/spec/migrations/0/allowArgs", json!([["seed"]]));
    desk.write_manifests("release.yaml", std::slice::from_ref(&file));
    desk.google.executed_with(JOB, &["seed"], Outcome::Succeeded);
    let run = |line: &str| desk.run(&format!("runwitness {line} -f release.yaml"));
    run("prove --receipt old.json --signing-key key.pem").ok();
    run("audit").exits(0, "orders-migrate");
    run(&format!("prove --image {image}")).exits(1, "RW151");
    run("prove --percent 10").exits(2, "cannot go with a Release");
    run("prove --image other/image:1").exits(2, "one image for each repository");

    release(&desk, &image);
    run(&format!("prove --image {image} --receipt new.json --signing-key key.pem")).ok();
    assert!(desk.read("old.json") != desk.read("new.json"));
    for (receipt, flags, exit) in [("old", "", 0), ("new", "", 1), ("new", &*format!("--image {image}"), 0)] {
        run(&format!("verify-receipt {receipt}.json --key key.pub {flags}")).exits(exit, "");
    }
    let listed = desk.run("runwitness history --from new.json --json").ok().json();
    assert!(listed["receipts"][0]["sourceRevision"].is_null(), "the file's commit is not this build's");

    // A tag will do in a file, and not in a cluster.
    desk.write_manifests("release.yaml", &[file.clone().with("/spec/image", &*image)]);
    run("prove").ok();
    run("validate").exits(2, "ASDEPLOY102");
    desk.write_manifests("release.yaml", &[file.with("/spec/migrations/0/intentRef/name", "migrate")]);
    run("prove").exits(2, "MigrationJobIntent/migrate, so give its file too");
}
