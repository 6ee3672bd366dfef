//! Receipts that are about something else.

use super::*;

const STAGING: &str = "projects/orders-staging/locations/us-central1";

#[test]
fn one_job_file_serves_every_environment_but_its_receipt_does_not() {
    let desk = Desk::default();
    desk.make_keys("key");
    desk.write_manifests("job.yaml", &[job_file("migrate"), job_file("seed")]);
    let job = deploy_job_file(&desk, STAGING, "migrate", IMAGE);
    let honest = format!("--project orders-staging --region {REGION} --job migrate --image {IMAGE}");
    let signing = "--job-file job.yaml --signing-key key.pem --receipt receipt.json";
    observed(&desk, &job, Outcome::Succeeded, &format!("{honest} {signing}")).ok();

    for file in ["--job-file job.yaml", ""] {
        let verify = |flags: &str| {
            desk.run(&format!("runwitness verify-receipt receipt.json --key key.pub {file} {flags}"))
        };
        verify(&honest).exits(0, "Proven");
        verify(&honest.replace("orders-staging", "orders-prod")).exits(1, "orders-prod");
        verify(&honest.replace("--region us-central1", "--region europe-west1")).exits(1, "europe-west1");
        verify(&honest.replace("--job migrate", "--job seed")).exits(1, "seed");
        verify(&honest.replace(IMAGE, &image("other"))).exits(1, "image");
        verify("--job migrate").exits(2, "--project");
        verify(honest.split(" --image").next().unwrap()).exits(2, "--image");
    }
}

#[test]
fn a_receipt_records_the_place_the_images_that_ran_the_rules_and_what_was_ignored() {
    let desk = Desk::default();
    let child = image("child");
    let platform = json!({"os": "linux", "architecture": "amd64"});
    let index = json!({"schemaVersion": 2, "manifests": [{"digest": digest("child"), "platform": platform}]})
        .to_string();
    let declared = image(&index);
    desk.google.can(&format!("/v2/demo-project/apps/orders/manifests/{}", digest(&index)), &index);
    desk.google.state().children.insert(declared.clone(), child.clone());
    desk.render(&[profile(), intent().with("/spec/image", &*declared)]);
    desk.google.deploy(JOB, job().with(&format!("{CONTAINER}/image"), &*declared));

    let rules =
        "--started-by pipeline@* --not-before 2020-01-01T00:00:00Z --ignore-evidence-field template.invented";
    observed(&desk, JOB, Outcome::Succeeded, &format!("--bundle-dir bundle --receipt receipt.json {rules}"))
        .ok();
    let predicate = desk.read_json("receipt.json")["predicate"].take();
    let images = json!([{"image": declared, "child": child}]);
    assert_eq!(
        predicate["claims"][0],
        json!({"claim": "ran", "resource": JOB, "outcome": "Proven", "images": images})
    );
    assert_eq!(predicate["claims"][1]["reviewed"]["kind"], "bundle");
    assert_eq!(predicate["evidenceSource"], "live");
    assert_eq!(
        predicate["rules"],
        json!({
            "reuse": "Forbid",
            "startedBy": [["pipeline@*"]],
            "notBefore": "2020-01-01T00:00:00Z",
            "ignoredFields": ["template.invented"],
        })
    );
}

#[test]
fn each_job_of_a_bundle_needs_a_receipt_of_its_own() {
    let desk = Desk::default();
    desk.make_keys("key");
    let seed = format!("{PLACE}/jobs/seed");
    desk.render(&[
        profile().with("/spec/jobs/seed", "seed"),
        intent(),
        intent().with("/metadata/name", "seed"),
    ]);
    let sign = |job: &str, id: &str, outcome| {
        desk.google.deploy(job, fixtures::job());
        observed(
            &desk,
            job,
            outcome,
            &format!("--bundle-dir bundle --job {id} --signing-key key.pem --receipt {id}.json"),
        )
    };
    let verify =
        |rest: &str| desk.run(&format!("runwitness verify-receipt --key key.pub --bundle-dir bundle {rest}"));
    sign(JOB, "migrate", Outcome::Succeeded).ok();
    sign(&seed, "seed", Outcome::Failed).exits(1, "");
    verify("migrate.json").exits(1, "seed");
    verify("migrate.json seed.json").exits(1, "Failed");
    verify("migrate.json --job migrate").ok();

    sign(&seed, "seed", Outcome::Succeeded).ok();
    verify("migrate.json seed.json").ok();
}

#[test]
fn a_receipt_that_names_no_environment_releases_no_stage_by_itself() {
    let desk = Desk::default();
    desk.google.can(ACCOUNT, "{}");
    desk.write_manifests("job.yaml", &[job_file("migrate")]);
    desk.write_manifests("service.yaml", &[requiring_service()]);
    let job = deploy_job_file(&desk, PLACE, "migrate", IMAGE);
    let plan_after = |environment: &str| {
        let place =
            format!("--project {PROJECT} --region {REGION} --image {IMAGE} --source-revision {REVISION}");
        observed(
            &desk,
            &job,
            Outcome::Succeeded,
            &format!("--job-file job.yaml {place} --receipt r.json {environment}"),
        )
        .ok();
        desk.run("runwitness plan -f service.yaml --proof r.json")
    };
    plan_after("").exits(2, "names no environment");
    plan_after("--environment production").exits(2, "production");
    plan_after("--environment staging").exits(1, "RW210");
}

#[test]
fn a_receipt_does_not_release_another_build_of_the_migrations_repository() {
    let desk = deployed_desk();
    desk.google.can(ACCOUNT, "{}");
    observed(&desk, JOB, Outcome::Succeeded, "--bundle-dir bundle --receipt r.json").ok();
    let of_another_repository = image("web").replace("apps/orders", "apps/web");
    for migration in [vec![], vec![profile(), intent(), observation()]] {
        let plan = |image: &str| {
            let service = requiring_service().with("/spec/service/image", image);
            desk.write_manifests("all.yaml", &[&migration[..], &[service]].concat());
            desk.run("runwitness plan -f all.yaml --proof r.json")
        };
        plan(&image("other")).exits(2, "another build");
        plan(IMAGE).exits(1, "RW210");
        plan(&of_another_repository).exits(1, "RW210");
    }
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn the_reported_service_with_another_digest_than_its_migration_is_held() {
    let desk = Desk::default();
    desk.google
        .can("/v1/projects/demo-project/serviceAccounts/runtime@demo-project.iam.gserviceaccount.com", "{}");
    let mut command = desk.command("runwitness plan -f service-intent.yaml --proof receipt.json");
    Ran::of(command.current_dir(reference("cases/gates/service-after-migration"))).exits(2, "another build");
}

#[test]
fn a_gate_that_fails_early_or_is_killed_leaves_no_earlier_success_behind() {
    let desk = deployed_desk();
    let succeed = || observed(&desk, JOB, Outcome::Succeeded, "--bundle-dir bundle --receipt r.json").ok();
    for early_failure in [
        "observe-execution --bundle-dir absent --execution x --receipt r.json",
        "observe-execution --misspelt --receipt=r.json",
        "wait exo/migrate --receipt r.json",
    ] {
        succeed();
        desk.run(&format!("runwitness {early_failure}")).exits(2, "");
        assert!(!desk.path("r.json").exists(), "{early_failure}");
    }

    succeed();
    let running = desk.google.execute(JOB);
    let line =
        format!("runwitness observe-execution --bundle-dir bundle --execution {running} --receipt r.json");
    let mut gate = desk.spawn(&mut desk.command(&line));
    until("a read", || !desk.google.reads(&running).is_empty());
    gate.signal(Signal::KILL);
    gate.wait();
    assert!(!desk.path("r.json").exists());

    // A slip of the hand must not cost a file that is no receipt.
    desk.run("runwitness observe-execution --receipt manifests.yaml").exits(2, "");
    assert!(desk.path("manifests.yaml").exists());
}

#[test]
fn a_full_disk_never_says_to_go_on() {
    let desk = deployed_desk();
    let ran = observed(&desk, JOB, Outcome::Succeeded, "--bundle-dir bundle --receipt /dev/full")
        .exits(2, "ASDEPLOY188");
    assert!(!ran.stderr.contains("Go on"), "{}", ran.stderr);
}

#[test]
fn a_saved_reply_is_chosen_only_by_its_flag_and_its_receipt_releases_nothing() {
    let desk = deployed_desk();
    desk.google.can(ACCOUNT, "{}");
    desk.write_manifests("all.yaml", &[profile(), intent(), observation(), requiring_service()]);
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    desk.write("saved.json", desk.google.resource(&execution).to_string());
    let line =
        format!("runwitness observe-execution --bundle-dir bundle --execution {execution} --receipt r.json");
    Ran::of(desk.command(&line).env("RUNWITNESS_EVIDENCE", "saved.json")).exits(2, "RUNWITNESS_EVIDENCE");

    desk.run(&format!("{line} --evidence saved.json")).ok();
    assert_eq!(desk.read_json("r.json")["predicate"]["evidenceSource"], "saved");
    desk.run("runwitness plan -f all.yaml --proof r.json").exits(2, "saved reply");
    desk.run(&line).ok();
    desk.run("runwitness plan -f all.yaml --proof r.json").exits(1, "RW210");
}
