//! The receipt of a whole release, which gates the next environment.

use super::*;

const SIGNED: &str = "--receipt receipt.json --signing-key key.pem";

fn verify(desk: &Desk, flags: &str) -> Ran {
    desk.run(&format!("runwitness verify-receipt receipt.json --key key.pub --region {REGION} {flags}"))
}

fn cosign(desk: &Desk, pinned: &str) -> Ran {
    let digest = pinned.rsplit(':').next().unwrap();
    desk.run(&format!(
        "cosign verify-blob-attestation --key key.pub --insecure-ignore-tlog --bundle receipt.json \
         --type https://runwitness.dev/attestation/release/v1 --digest {digest} --digestAlg sha256"
    ))
}

#[test]
fn it_proves_its_own_place_image_and_claims_and_nothing_else() {
    let desk = released_desk();
    desk.make_keys("key");
    let (tagged, pinned) = (build(&desk, "v1"), desk.google.push(&format!("{REPOSITORY}:v1"), "v1"));
    prove(&desk, &tagged, &format!("{WHOLE} {SIGNED}")).ok();
    cosign(&desk, &pinned).ok();
    assert_ne!(cosign(&desk, IMAGE).code, 0);

    desk.write_manifests("job.yaml", &[v1::job(&desk.google.resource(JOB))]);
    desk.write_manifests("service.yaml", &[super::files::service_file(&tagged)]);
    let here = format!("--project {PROJECT} --image {pinned}");
    for (flags, exit, part) in [
        (format!("{here} {WHOLE}"), 0, "serving (orders-staging)"),
        (format!("{here} --job orders-migrate"), 0, "Proven"),
        (format!("--project {PROJECT} --image {tagged} --service orders-staging"), 0, "Proven"),
        (format!("--project production --image {pinned} {WHOLE}"), 1, "and not production"),
        (format!("--project {PROJECT} --image {IMAGE} {WHOLE}"), 1, "another image"),
        (format!("{here} --job other"), 1, "jobs/other"),
        (format!("{here} --service other"), 1, "services/other"),
        (format!("{here} --job-file job.yaml"), 1, "configuration was not checked"),
        (format!("{here} --service-file service.yaml"), 1, "configuration was not checked"),
        (format!("{here} {WHOLE} --source-revision {REVISION}"), 1, "names no revision"),
        (here.clone(), 2, "at least one of --job"),
    ] {
        verify(&desk, &flags).exits(exit, part);
    }
    let statement = verify(&desk, &format!("{here} {WHOLE} --json")).ok().json()["statement"].take();
    assert_eq!(statement["predicate"]["claims"][1]["outcome"], "NotChecked");
    assert_eq!(statement["predicate"]["configurationMatched"], false);
}

#[test]
fn a_receipt_that_was_asked_less_never_meets_a_gate_that_asks_more() {
    let desk = released_desk();
    desk.make_keys("key");
    let pinned = desk.google.push(&format!("{REPOSITORY}:v2"), "v2");
    let here = format!("--project {PROJECT} --image {pinned}");
    release(&desk, &pinned);
    for (asked, part) in
        [("--job orders-migrate", "no claim serving"), ("--service orders-staging", "no claim ran")]
    {
        prove(&desk, &pinned, &format!("{asked} {SIGNED}")).ok();
        verify(&desk, &format!("{here} {WHOLE}")).exits(1, part);
    }
    prove(&desk, &pinned, &format!("{WHOLE} --order any {SIGNED}")).ok();
    verify(&desk, &format!("{here} {WHOLE}")).exits(1, "order was not checked");
    verify(&desk, &format!("{here} {WHOLE} --order any")).ok();

    let revisions = desk.google.revisions(SERVICE);
    let share = |at: usize, percent| json!({"type": "TRAFFIC_TARGET_ALLOCATION_TYPE_REVISION", "revision": revisions[at], "percent": percent});
    desk.google.put_service(SERVICE, json!({"traffic": [share(0, 90), share(1, 10)]}));
    prove(&desk, &pinned, &format!("{WHOLE} --percent 10 {SIGNED}")).ok();
    verify(&desk, &format!("{here} {WHOLE}")).exits(1, "had 10% of the traffic");
    verify(&desk, &format!("{here} {WHOLE} --percent 10")).ok();

    // It takes the place of the success, and is not signed.
    prove(&desk, &pinned, &format!("{WHOLE} {SIGNED}")).exits(1, "RW154");
    assert_eq!(desk.read_json("receipt.json")["predicate"]["state"], "Failed");
    verify(&desk, &format!("{here} --job orders-migrate")).exits(1, "not signed");
}

#[test]
fn an_override_is_on_the_receipt_which_then_verifies_only_with_it() {
    let desk = deployed_desk();
    desk.make_keys("key");
    let execution = desk.google.executed_with(JOB, &["LEAKMARK-other"], Outcome::Succeeded);
    for gate in [format!("observe-execution --execution {execution}"), "prove".into()] {
        desk.run(&format!("runwitness {gate} --bundle-dir bundle --args LEAKMARK-other {SIGNED}")).ok();
        verify(&desk, "--bundle-dir bundle").exits(1, "made with an override of args");
        let line = format!("--project {PROJECT} --job orders-migrate --image {IMAGE} --json");
        verify(&desk, &line).exits(1, "made with an override of args");
        let by_image = verify(&desk, &format!("{line} --args LEAKMARK-other")).ok();
        assert_eq!(by_image.json()["statement"]["predicate"]["rules"]["overriddenFields"], json!(["args"]));
    }
}

fn signed(desk: &Desk, image: &str, flags: &str, file: &str) {
    prove(desk, image, &format!("{flags} --receipt {file} --signing-key key.pem")).ok();
}

fn verify_files(desk: &Desk, files: &str, image: &str, flags: &str) -> Ran {
    desk.run(&format!("runwitness verify-receipt {files} --key key.pub --project {PROJECT} --region {REGION} --image {image} {flags}"))
}

#[test]
fn a_receipt_verifies_with_the_flags_that_made_it_and_never_with_stricter_ones() {
    let desk = released_desk();
    desk.make_keys("key");
    let image = build(&desk, "v2");
    update_job(&desk, &image);
    let overrides = json!({"containerOverrides": [{"args": ["--help"], "env": [{"name": "A", "value": "LEAKMARK"}]}], "taskCount": 2, "timeoutSeconds": 60});
    let execution = desk.google.executed_overriding(JOB, &overrides, Outcome::Succeeded);
    desk.google.pass_a_minute();
    route(&desk, &[(0, 100, None)]);
    (0..2).for_each(|_| deploy(&desk, &image));
    route(&desk, &[(1, 100, None)]);
    let revision = desk.google.revisions(SERVICE).remove(1);

    let needed = [
        "--args=--help",
        "--update-env-vars A=LEAKMARK",
        "--tasks 2",
        "--task-timeout 60",
        "--allow-args seed",
        "--allow-env B",
        &format!("--revision {revision}"),
    ]
    .join(" ");
    let stricter =
        format!("--execution {execution} --started-by pipeline@* --not-before 2020-01-01T00:00:00Z");
    signed(&desk, &image, &format!("{WHOLE} {needed} {stricter}"), "receipt.json");
    let verify = |flags: &str| verify_files(&desk, "receipt.json", &image, &format!("{WHOLE} {flags}"));
    verify(&format!("{needed} {stricter}")).ok();
    let table = verify(&needed).exits(0, "receipt        written at 20").stdout;
    assert!(
        table.contains("not checked    configuration") && table.contains("deployed by pipeline@"),
        "{table}"
    );
    assert!(
        table
            .lines()
            .last()
            .unwrap()
            .ends_with("Not checked: configuration (orders-migrate), configuration (orders-staging).")
    );

    for (given, in_its_place, part) in [
        ("--args=--help", "", "made with an override of args"),
        ("--args=--help", "--args=up", "another override of args"),
        ("--update-env-vars A=LEAKMARK", "", "override of env.A"),
        ("A=LEAKMARK", "A=LEAKMARK,C=1", "no override of env.C"),
        ("--tasks 2", "--tasks 3", "another override of taskCount"),
        ("--task-timeout 60", "", "override of timeout"),
        ("--allow-args seed", "--allow-args other", "--allow-args"),
        ("--allow-env B", "", "--allow-env for env.B"),
        (&format!("--revision {revision}"), "", "--revision"),
        (&revision, "orders-staging-other", "--revision"),
        ("--tasks 2", "--tasks 2 --execution orders-migrate-other", "for the execution"),
        ("--tasks 2", "--tasks 2 --started-by ci@*", "not listed"),
        ("--tasks 2", "--tasks 2 --not-before 2100-01-01T00:00:00Z", "from before 2100"),
        ("--tasks 2", "--tasks 2 --strict", "Strict"),
        ("--tasks 2", "--tasks 2 --max-age 1ms", "--max-age"),
    ] {
        verify(&needed.replace(given, in_its_place)).exits(1, part);
    }
    verify(&format!("{needed} --max-age 1d")).ok();
}

#[test]
fn an_order_that_rests_on_not_before_verifies_only_with_it() {
    let desk = released_desk();
    desk.make_keys("key");
    let image = build(&desk, "v2");
    deploy(&desk, &image);
    release(&desk, &image);
    let began = text(&desk.google.resource(JOB)["updateTime"]).to_owned();
    signed(&desk, &image, &format!("{WHOLE} --not-before {began}"), "receipt.json");
    verify_files(&desk, "receipt.json", &image, &format!("{WHOLE} --not-before {began}")).ok();
    verify_files(&desk, "receipt.json", &image, WHOLE).exits(1, "only with the --not-before");
}

#[test]
fn only_the_two_receipts_of_one_blue_green_shift_add_up_to_an_order() {
    let desk = released_desk();
    desk.make_keys("key");
    let (old, image) = (build(&desk, "v1"), build(&desk, "v2"));
    route(&desk, &[(0, 100, None)]);
    deploy(&desk, &image);
    // This order is about the last release's migration.
    route(&desk, &[(1, 100, None)]);
    let of_old = text(&desk.google.resource(JOB)["latestCreatedExecution"]["name"]).to_owned();
    signed(&desk, &image, &format!("{WHOLE} --job-image {old} --execution {of_old}"), "old-migration.json");
    migrate(&desk, &image, Outcome::Succeeded);
    signed(&desk, &image, "--job orders-migrate", "job.json");
    verify_files(&desk, "old-migration.json job.json", &image, WHOLE).exits(1, "another image");
    verify_files(&desk, "old-migration.json job.json", &image, &format!("{WHOLE} --order any")).ok();

    let image = build(&desk, "v3");
    deploy(&desk, &image);
    migrate(&desk, &image, Outcome::Succeeded);
    signed(&desk, &image, &format!("{WHOLE} --before-traffic"), "before.json");
    verify_files(&desk, "before.json", &image, &format!("{WHOLE} --before-traffic")).ok();
    verify_files(&desk, "before.json", &image, WHOLE).exits(1, "no claim serving");
    route(&desk, &[(2, 100, None)]);
    signed(&desk, &image, "--service orders-staging", "after.json");
    verify_files(&desk, "after.json before.json", &image, WHOLE).ok();
    verify_files(&desk, "after.json", &image, WHOLE).exits(1, "no claim ran");

    deploy(&desk, &image);
    route(&desk, &[(3, 100, None)]);
    signed(&desk, &image, "--service orders-staging", "another-revision.json");
    verify_files(&desk, "before.json another-revision.json", &image, WHOLE).exits(1, "order was not checked");
}

#[test]
fn a_receipt_that_looked_at_no_later_run_needs_reuse_allowed() {
    let desk = deployed_desk();
    desk.make_keys("key");
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    desk.google.executed(JOB, Outcome::Failed);
    desk.run(&format!(
        "runwitness observe-execution --bundle-dir bundle --execution {execution} --reuse Allow {SIGNED}"
    ))
    .ok();
    verify(&desk, "--bundle-dir bundle").exits(1, "reuse allowed");
    verify(&desk, "--bundle-dir bundle --reuse Allow").ok();
}
