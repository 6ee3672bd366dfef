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
        (
            format!("{here} {WHOLE}"),
            0,
            "Proven: projects/demo-project/locations/us-central1/services/orders-staging",
        ),
        (format!("{here} --job orders-migrate"), 0, "Proven"),
        (format!("--project {PROJECT} --image {tagged} --service orders-staging"), 0, "Proven"),
        (format!("--project production --image {pinned} {WHOLE}"), 1, "and not production"),
        (format!("--project {PROJECT} --image {IMAGE} {WHOLE}"), 1, "another image"),
        (format!("{here} --job other"), 1, "jobs/other"),
        (format!("{here} --service other"), 1, "services/other"),
        (format!("{here} --job-file job.yaml"), 1, "configuration was not checked"),
        (format!("{here} --service-file service.yaml"), 1, "configuration was not checked"),
        (format!("{here} {WHOLE} --source-revision {REVISION}"), 1, "names no revision"),
        (here.clone(), 2, "--job or --service"),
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
fn an_override_is_on_the_receipt_which_then_does_not_stand_for_the_file() {
    let desk = deployed_desk();
    desk.make_keys("key");
    let execution = desk.google.executed_with(JOB, &["LEAKMARK-other"], Outcome::Succeeded);
    for gate in [format!("observe-execution --execution {execution}"), "prove".into()] {
        desk.run(&format!("runwitness {gate} --bundle-dir bundle --args LEAKMARK-other {SIGNED}")).ok();
        verify(&desk, "--bundle-dir bundle").exits(1, "made with an override of args");
        let by_image =
            verify(&desk, &format!("--project {PROJECT} --job orders-migrate --image {IMAGE} --json"))
                .exits(0, "override of args");
        assert_eq!(by_image.json()["statement"]["predicate"]["rules"]["overriddenFields"], json!(["args"]));
    }
}
