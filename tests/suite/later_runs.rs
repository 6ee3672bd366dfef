//! An observation judges the Job's other runs as `prove` does, and one run proves one commit.

use crate::prelude::*;

#[test]
fn a_bound_success_waits_for_a_second_run_and_is_not_ready_after_a_failure_or_an_undo() {
    let world = deployed_world();
    let _controller = world.controller("");
    let [success, second] = [world.google.executed(JOB, Outcome::Succeeded), world.google.execute(JOB)];
    world.bind(OBSERVATION, &success);
    assert!(!is_ready(&world.reaches(OBSERVATION, "StillRunning")));
    world.google.finish(&second, Outcome::Failed);
    assert!(is_stalled(&world.reaches(OBSERVATION, "FailureFollows")));

    let retry = world.google.executed(JOB, Outcome::Succeeded);
    world.google.executed_with(JOB, &["LEAKMARK-down"], Outcome::Succeeded);
    world.bind(OBSERVATION, &retry);
    assert!(is_stalled(&world.reaches(OBSERVATION, "DifferentRunFollows")));
    assert!(!world.history(OBSERVATION).iter().any(is_ready));

    let [last, beside] = [world.google.executed(JOB, Outcome::Succeeded), world.google.execute(JOB)];
    world.bind(OBSERVATION, &last);
    world.reaches(OBSERVATION, "StillRunning");
    world.google.finish(&beside, Outcome::Succeeded);
    assert!(is_ready(&world.reaches(OBSERVATION, "Succeeded")));
}

/// The sample's intent and observation under another name, at the next commit.
fn second_intent() -> [Value; 2] {
    let renamed =
        |object: Value| object.with("/metadata/name", "second").with("/spec/sourceRevision", NEXT_REVISION);
    [
        renamed(intent()).with("/spec/logicalId", "migrate"),
        renamed(observation()).with("/spec/intentRef/name", "second"),
    ]
}

#[test]
fn of_two_intents_of_one_job_the_first_to_take_a_run_keeps_it() {
    let world = deployed_world();
    world.apply(&second_intent());
    let _controller = world.controller("");
    let execution = running(&world);
    world.bind("exo/second", &execution);
    world.reaches("exo/second", "ExecutionReused");
    world.google.finish(&execution, Outcome::Succeeded);
    assert!(is_ready(&world.reaches(OBSERVATION, "Succeeded")));
    world.bind("exo/second", &world.google.executed(JOB, Outcome::Succeeded));
    assert!(is_ready(&world.reaches("exo/second", "Succeeded")));
}

#[test]
fn of_two_that_ask_for_one_run_at_the_same_moment_exactly_one_is_ready() {
    let world = deployed_world();
    world.apply(&second_intent());
    let controller = world.controller("");
    [INTENT, "mji/second"]
        .iter()
        .for_each(|intent| drop(world.status_when(intent, "rendered", |it| it["bundle"].is_object())));
    drop(controller);
    let execution = world.google.executed(JOB, Outcome::Succeeded);
    let both = [OBSERVATION, "exo/second"];
    both.iter().for_each(|observation| world.bind(observation, &execution));
    let _controller = world.controller("");
    let finished =
        both.map(|it| world.status_when(it, "finished", |status| status["finishedAt"].is_string()));
    assert_eq!(finished.iter().filter(|status| is_ready(status)).count(), 1, "{finished:?}");
}

#[test]
fn a_status_that_google_has_half_updated_is_called_a_wait() {
    let world = deployed_world();
    let _controller = world.controller("");
    let execution = running(&world);
    world.google.edit(&execution, "/completionTime", jiff::Timestamp::now().to_string());
    world.reaches(OBSERVATION, "EvidenceSettling");
    let table = world.run("runwitness status").stdout;
    assert!(table.contains("Waiting for Google's status") && !table.contains("malformed"), "{table}");
    world.google.finish(&execution, Outcome::Succeeded);
    world.reaches(OBSERVATION, "Succeeded");
}

#[test]
fn a_service_whose_unmigrated_image_already_serves_is_stalled() {
    let world = deployed_world();
    world.google.can(ACCOUNT, "{}");
    let (stage, requiring) = (
        "svi/orders-staging",
        service().with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}})),
    );
    world.apply(&[requiring]);
    let controller = world.controller("");
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    // The script does not wait for a migration. It ends at a plan that is held.
    world.reaches(stage, "AwaitingApply");
    Ran::of(
        world
            .command("bash")
            .arg(repository("examples/apply-service.sh"))
            .arg(stage)
            .env("POLL_SECONDS", "0.1"),
    )
    .ok();

    // A commit that keeps the image only waits, since that image was migrated. So does an image that does not serve.
    [INTENT, OBSERVATION, stage]
        .iter()
        .for_each(|object| world.edit(object, json!({"sourceRevision": NEXT_REVISION})));
    assert!(!is_stalled(&world.reaches(stage, "MigrationUnproven")));
    let next = image("next");
    world.edit(stage, json!({"service": {"image": next}}));
    assert!(!is_stalled(&world.reaches(stage, "MigrationUnproven")));

    world.run("gcloud run services update-traffic orders-staging --to-latest").ok();
    world.run(&format!("gcloud run deploy orders-staging --image {next}")).ok();
    let status = world.check(stage);
    assert!(
        is_stalled(&status) && condition(&status, "Stalled")["reason"] == "ServesBeforeMigration",
        "{status}"
    );
    // The alert RunwitnessReleaseBlocked fires on this series.
    until("the gauge", || {
        controller.metric(&["runwitness_resource_info{", r#"kind="ServiceIntent""#, r#"state="Refused""#])
            == 1.0
    });

    world.edit(INTENT, json!({"image": next}));
    world.google.edit(JOB, &format!("{CONTAINER}/image"), &*next);
    world.status_when(INTENT, "rendered", |status| status["bundle"].is_object());
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    world.status_when(stage, "no longer stalled", |status| {
        !is_stalled(status) && status["migratedImage"] == *next
    });
}
