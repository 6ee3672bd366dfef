//! Receipts, from the controller and from the command, and all that reads them.

use crate::prelude::*;

const PREDICATE: &str = "https://runwitness.dev/attestation/execution/v2";
const PLAN: &str = "gcp-cloud-run-migration.plan.json";

/// Observes a new execution that has ended, and writes its receipt.
fn observed(desk: &Desk, job: &str, outcome: Outcome, flags: &str) -> Ran {
    let execution = desk.google.executed(job, outcome);
    desk.run(&format!("runwitness observe-execution --execution {execution} {flags}"))
}

fn cosign(desk: &Desk, key: &str, receipt: &str, subject: &str) -> Ran {
    desk.run(&format!(
        "cosign verify-blob-attestation --key {key} --insecure-ignore-tlog --type {PREDICATE} --bundle {receipt} {subject}"
    ))
}

/// The text of a receipt's Statement, which a signed one holds in base64.
fn statement_in(desk: &Desk, receipt: &str) -> String {
    let Some(payload) = desk.read_json(receipt)["dsseEnvelope"]["payload"].as_str().map(str::to_owned) else {
        return desk.read(receipt);
    };
    desk.write("payload", payload);
    desk.run("base64 --decode payload").exits(0, "predicate").stdout
}

fn history(world: &World, flags: &str) -> Vec<Value> {
    items(&world.run(&format!("runwitness history exo/migrate --json {flags}")).ok().json()["receipts"])
        .to_vec()
}

fn requiring_service() -> Value {
    service().with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}}))
}

#[test]
fn only_this_environments_signed_success_is_a_proof() {
    let desk = deployed_desk();
    desk.google.can(ACCOUNT, "{}");
    ["key", "other"].iter().for_each(|name| desk.make_keys(name));
    let sign = |outcome, key: &str, file: &str| {
        observed(
            &desk,
            JOB,
            outcome,
            &format!("--bundle-dir bundle --signing-key {key}.pem --receipt {file}"),
        )
    };
    let keys = |ran: Ran| ran.json().as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let plain =
        observed(&desk, JOB, Outcome::Succeeded, "--bundle-dir bundle --receipt unsigned.json --json");
    assert_eq!(keys(plain), keys(observed(&desk, JOB, Outcome::Succeeded, "--bundle-dir bundle --json")));
    sign(Outcome::Succeeded, "key", "good.json").ok();
    sign(Outcome::Succeeded, "other", "other-key.json").ok();
    sign(Outcome::Failed, "key", "failure.json").exits(1, "");
    assert_eq!(desk.read_json("failure.json")["predicate"]["failure"]["exitCode"], 3);

    // A failure's statement under a success's signature, with its verdict rewritten.
    let forged = desk.read_json("failure.json").with("/predicate/state", "Succeeded");
    desk.write("forged", forged.to_string());
    let payload = desk.run("base64 --wrap 0 forged").ok().stdout;
    desk.write("edited.json", desk.read_json("good.json").with("/dsseEnvelope/payload", payload).to_string());

    // Production shares the project, the revision and the image.
    let production = |object: Value| object.with("/spec/environment", "production");
    desk.write_manifests(
        "production.yaml",
        &[production(profile()).with("/spec/jobs/migrate", "prod"), production(intent())],
    );
    desk.google.deploy(&format!("{PLACE}/jobs/prod"), job());
    let flags = "-f production.yaml --signing-key key.pem --receipt production.json";
    observed(&desk, &format!("{PLACE}/jobs/prod"), Outcome::Succeeded, flags).ok();

    desk.write_manifests("all.yaml", &[profile(), intent(), observation(), requiring_service()]);
    desk.write_manifests("alone.yaml", &[requiring_service()]);
    for (receipt, refusal) in [
        ("good.json", None),
        ("edited.json", Some("it was edited, or another key signed it")),
        ("other-key.json", Some("it was edited, or another key signed it")),
        ("production.json", Some("RW140")),
        ("failure.json", Some("its verdict is Failed")),
        ("unsigned.json", Some("it is not signed")),
    ] {
        let verify = format!(
            "runwitness verify-receipt {receipt} --key key.pub --bundle-dir bundle --source-revision {REVISION}"
        );
        desk.run(&verify).exits(i32::from(refusal.is_some()), refusal.unwrap_or("Proven"));
        assert_eq!(
            cosign(&desk, "key.pub", receipt, &format!("bundle/{PLAN}")).code == 0,
            refusal.is_none(),
            "{receipt}"
        );
        for manifests in ["all.yaml", "alone.yaml"] {
            let planned = desk
                .run(&format!("runwitness plan -f {manifests} --proof {receipt} --key key.pub --out plan"));
            planned.exits(if refusal.is_some() { 2 } else { 1 }, refusal.unwrap_or("RW210"));
            assert_eq!(desk.path("plan/next-request.json").exists(), refusal.is_none());
        }
        checks::no_leak(receipt, &statement_in(&desk, receipt));
    }

    let other_revision = format!(
        "--key key.pub --project {PROJECT} --region {REGION} --job orders-migrate --source-revision {NEXT_REVISION}"
    );
    desk.run(&format!("runwitness verify-receipt good.json {other_revision}"))
        .exits(1, "it is for the revision");
    desk.run("runwitness verify-receipt all.yaml --key key.pub").exits(2, "RW141");
    desk.run("runwitness verify-receipt good.json --key key.pem").exits(2, "public key in PEM");
    desk.run("runwitness plan -f all.yaml --proof unsigned.json").exits(1, "taken on trust");
    desk.run("runwitness plan -f all.yaml --proof failure.json").exits(2, "its verdict is Failed");
    let choosy = observation().with("/spec/rules/startedBy/-", "release@*");
    desk.write_manifests("all.yaml", &[profile(), intent(), choosy, requiring_service()]);
    desk.run("runwitness plan -f all.yaml --proof good.json --key key.pub")
        .exits(2, "started by an account that is not listed");
}

#[test]
fn a_job_files_receipt_is_about_that_file_and_a_saved_reply_is_never_signed() {
    let desk = Desk::default();
    desk.make_keys("key");
    desk.write("job.yaml", read(repository("tests/fixtures/job.yaml")));
    let image = desk.google.push(&format!("{REPOSITORY}:v1"), "build");
    desk.google.deploy(JOB, v1::job_as_v2(&yaml(&desk.read("job.yaml"))[0]));
    let flags = format!(
        "--job-file job.yaml --project {PROJECT} --region {REGION} --signing-key key.pem --receipt receipt.json"
    );
    observed(&desk, JOB, Outcome::Succeeded, &format!("{flags} --source-revision {REVISION}")).ok();

    cosign(&desk, "key.pub", "receipt.json", "job.yaml").ok();
    let verify = format!(
        "runwitness verify-receipt receipt.json --key key.pub --job-file job.yaml --project {PROJECT} --region {REGION} --source-revision {REVISION} --json"
    );
    let statement = desk.run(&verify).ok().json()["statement"].take();
    assert_eq!(statement["predicate"]["images"], json!([image]));
    checks::no_leak("the statement", &statement.to_string());
    desk.write("job.yaml", desk.read("job.yaml") + "# edited\n");
    desk.run(&verify).exits(1, "it is about the configuration");

    observed(&desk, JOB, Outcome::Succeeded, &format!("{flags} --evidence job.yaml"))
        .exits(2, "not --evidence");
    observed(&desk, JOB, Outcome::Succeeded, &flags.replace("receipt.json", "absent/receipt.json"))
        .exits(2, "ASDEPLOY188");
}

#[test]
fn the_controller_signs_a_success_and_wait_hands_its_receipt_over() {
    let world = deployed_world();
    world.make_keys("key");
    world.render(&[profile(), intent()]);
    let _controller = world.controller("--signing-key key.pem");
    for (outcome, exit) in [(Outcome::Failed, 1), (Outcome::Succeeded, 0)] {
        let execution = world.google.executed(JOB, outcome);
        world.bind(OBSERVATION, &execution);
        world
            .run(&format!("runwitness wait exo/migrate --execution {execution} --receipt receipt.json"))
            .exits(exit, "");
        world.run("runwitness verify-receipt receipt.json --key key.pub --bundle-dir bundle").exits(exit, "");
        let (newest, status) = (history(&world, "").remove(0), world.status(OBSERVATION));
        for field in
            ["state", "sourceRevision", "finishedAt", "startedBy", "completedAt", "failure", "logUrl"]
        {
            assert_eq!(newest[field], status[field], "{field}");
        }
        assert_eq!(newest["evidenceDigest"], digest(world.google.resource(&execution).to_string()));
        assert_eq!(json!([newest["signed"], newest["images"]]), json!([exit == 0, [IMAGE]]));
    }
    cosign(&world, "key.pub", "receipt.json", &format!("bundle/{PLAN}")).ok();
    world
        .run("runwitness history migrate")
        .exits(0, "pipeline@demo-project.iam.gserviceaccount.com   unverified");

    let stored = format!("exr/migrate-exr-{}", &text(&world.status(OBSERVATION)["receipts"][0])[7..19]);
    world.run("kubectl get exr").exits(0, "ASDEPLOY183");
    world
        .run(&format!(r#"kubectl patch {stored} --type merge --patch {{"spec":{{"state":"Failed"}}}}"#))
        .exits(1, "cannot be changed");
    world.run(&format!("kubectl delete {stored}")).ok();
    world.run("runwitness history migrate").exits(0, "RW142").exits(0, "Failed");
    world.run("runwitness wait exo/migrate --receipt receipt.json").exits(2, "RW142");
}
