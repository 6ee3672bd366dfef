//! Flags, variables and rules that must not be dropped.

use super::*;

#[test]
fn a_flag_or_a_variable_must_agree_with_the_manifests_and_with_a_bundle() {
    let desk = deployed_desk();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let other_image = image("other");
    for source in ["-f manifests.yaml", "--bundle-dir bundle"] {
        let line = format!("runwitness observe-execution {source} --execution {execution}");
        for (flag, right, wrong) in [
            ("source-revision", REVISION, NEXT_REVISION),
            ("image", IMAGE, other_image.as_str()),
            ("project", PROJECT, "orders-prod"),
            ("region", REGION, "europe-west1"),
            ("environment", "staging", "production"),
        ] {
            let variable = format!("RUNWITNESS_{}", flag.to_uppercase().replace('-', "_"));
            let run = |flags: String, value: &str| {
                Ran::of(desk.command(&format!("{line} {flags}")).env(&variable, value))
            };
            desk.run(&format!("{line} --{flag} {wrong}")).exits(2, &format!("--{flag}"));
            run(format!("--{flag} {wrong}"), right).exits(2, &format!("--{flag}"));
            run(String::new(), wrong).exits(2, &variable);
            run(String::new(), right).ok();
        }
    }
    Ran::of(desk.command("runwitness verify -f manifests.yaml").env("RUNWITNESS_IMAGE", &other_image))
        .exits(2, "RUNWITNESS_IMAGE");
}

#[test]
fn a_variable_never_narrows_verify() {
    let desk = Desk::default();
    desk.render(&[
        profile().with("/spec/jobs/seed", "seed"),
        intent(),
        intent().with("/metadata/name", "seed"),
    ]);
    desk.google.deploy(JOB, job());
    for source in ["-f manifests.yaml", "--bundle-dir bundle"] {
        let verify = |flags: &str| {
            Ran::of(
                desk.command(&format!("runwitness verify {source} {flags}")).env("RUNWITNESS_JOB", "migrate"),
            )
        };
        verify("").exits(1, "seed: Missing").exits(1, "RUNWITNESS_JOB");
        verify("--job migrate").ok();
    }
}

#[test]
fn the_observation_among_the_manifests_has_its_say() {
    let desk = deployed_desk();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let observe = |pointer: &str, value: Value, flags: &str| {
        desk.write_manifests("all.yaml", &[profile(), intent(), observation().with(pointer, value)]);
        desk.run(&format!("runwitness observe-execution -f all.yaml --execution {execution} {flags}"))
    };
    observe("/spec/rules/startedBy", json!(["pipeline@*"]), "").ok();
    observe("/spec/rules/startedBy", json!(["release@*"]), "").exits(2, "RW133");
    observe("/spec/rules/startedBy", json!(["release@*"]), "--started-by pipeline@*").exits(2, "RW133");
    observe("/spec/bundleDigest", json!(digest("other")), "").exits(2, "bundleDigest");
    observe("/spec/executionResourceName", json!(format!("{JOB}/executions/other")), "")
        .exits(2, "executionResourceName");
    observe("/spec/rules/reuse", json!("Forbid"), "--reuse Allow").exits(2, "--reuse");

    assert!(desk.google.reads("/apis/run.googleapis.com/v1/namespaces/demo-project/executions").is_empty());
    observe("/spec/evidence", json!("Strict"), "");
    assert!(!desk.google.reads("/apis/run.googleapis.com/v1/namespaces/demo-project/executions").is_empty());

    desk.google.executed(JOB, Outcome::Failed);
    observe("/spec/rules/reuse", json!("Forbid"), "").exits(1, "RW132");
    observe("/spec/rules/reuse", json!("Allow"), "").ok();
}

#[test]
fn a_success_that_a_failed_run_of_its_image_follows_is_refused() {
    let desk = deployed_desk();
    let success = desk.google.executed(JOB, Outcome::Succeeded);
    let observe = |flags: &str| {
        desk.run(&format!("runwitness observe-execution --bundle-dir bundle --execution {success} {flags}"))
    };
    desk.google.deploy(JOB, job().with(&format!("{CONTAINER}/image"), image("other")));
    desk.google.executed(JOB, Outcome::Failed);
    observe("").ok();

    desk.google.deploy(JOB, job().with(&format!("{CONTAINER}/args"), json!(["again"])));
    let failure = desk.google.executed(JOB, Outcome::Failed);
    // The failure is on the third page.
    (0..120).for_each(|_| drop(desk.google.executed(JOB, Outcome::Succeeded)));
    observe("").exits(1, "RW132").exits(1, failure.rsplit('/').next().unwrap());
    observe("--reuse Allow").ok();

    desk.google.state().denied.insert("run.executions.list");
    observe("").exits(2, "run.executions.list");
}
