//! `discover: true` finds the release's execution, and never another's.

use crate::prelude::*;

fn discovering_world() -> World {
    let world = deployed_world();
    world.edit(OBSERVATION, json!({"discover": true}));
    world
}

fn follows(world: &World, execution: &str, word: &str) {
    world.status_when(OBSERVATION, "found", |status| status["executionResourceName"] == execution);
    world.reaches(OBSERVATION, word);
}

#[test]
fn it_finds_the_run_with_the_bundles_configuration_and_goes_on_after_a_failure() {
    let world = discovering_world();
    world.google.executed_with(JOB, &["other"], Outcome::Succeeded);
    let _controller = world.controller("");
    world.reaches(OBSERVATION, "Discovering");
    let looks = world.google.reads("/jobs/orders-migrate").len();
    until("more looks", || world.google.reads("/jobs/orders-migrate").len() > looks + 3);
    assert!(
        world.google.reads("/executions").len() <= 2
            && world.status(OBSERVATION)["executionResourceName"].is_null()
    );

    let failed = world.google.execute(JOB);
    follows(&world, &failed, "Running");
    world.google.finish(&failed, Outcome::Failed);
    follows(&world, &failed, "Failed");
    let second = world.google.executed(JOB, Outcome::Succeeded);
    follows(&world, &second, "Succeeded");
    world.run(&format!("runwitness wait exo/migrate --execution {second} --receipt receipt.json")).ok();

    let bound = world.google.executed(JOB, Outcome::Succeeded);
    pause(2.5);
    assert_eq!(world.status(OBSERVATION)["executionResourceName"], second);
    world.run(&format!("runwitness bind migrate --execution {bound} --source-revision {REVISION}")).ok();
    follows(&world, &bound, "Succeeded");
}

#[test]
fn the_last_releases_run_does_not_prove_a_new_commit_nor_a_success_that_a_failure_follows() {
    let world = discovering_world();
    let _controller = world.controller("");
    follows(&world, &world.google.executed(JOB, Outcome::Succeeded), "Succeeded");
    [INTENT, OBSERVATION]
        .iter()
        .for_each(|object| world.edit(object, json!({"sourceRevision": NEXT_REVISION})));
    world.reaches(OBSERVATION, "Discovering");
    pause(2.5);
    assert!(world.status(OBSERVATION)["executionResourceName"].is_null());

    world.google.state().denied.insert("run.executions.list");
    let success = world.google.executed(JOB, Outcome::Succeeded);
    world.google.executed_with(JOB, &["other"], Outcome::Failed);
    world.reaches(OBSERVATION, "AccessDenied");
    world.google.state().denied.clear();
    follows(&world, &success, "FailureFollows");
}

#[test]
fn a_change_under_the_same_revision_is_looked_for_anew() {
    let world = discovering_world();
    let _controller = world.controller("");
    follows(&world, &world.google.executed(JOB, Outcome::Succeeded), "Succeeded");
    world.edit(INTENT, json!({"args": ["next"]}));
    world.reaches(OBSERVATION, "Superseded");
    follows(&world, &world.google.executed_with(JOB, &["next"], Outcome::Succeeded), "Succeeded");
}
