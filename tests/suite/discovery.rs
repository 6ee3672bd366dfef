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
    world.check(OBSERVATION);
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
    world.google.is_read_again("/jobs/orders-migrate", 3);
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

fn set_commit(world: &World, revision: &str) {
    [INTENT, OBSERVATION].iter().for_each(|object| world.edit(object, json!({"sourceRevision": revision})));
}

/// Waits until the observation's message has every one of these, and checks that it does not ask for a run.
#[track_caller]
fn says(world: &World, parts: &[&str]) {
    let message = |status: &Value| text(&condition(status, "Ready")["message"]).to_owned();
    let status = world.status_when(OBSERVATION, &parts.join(" "), |status| {
        parts.iter().all(|part| message(status).contains(part))
    });
    assert!(
        !is_ready(&status) && !is_stalled(&status) && !message(&status).contains("start the Job"),
        "{status}"
    );
}

#[test]
fn a_commit_that_changes_nothing_takes_no_spare_run_and_no_failure_of_the_commit_before() {
    let world = discovering_world();
    let controller = world.controller("");
    let first = world.google.executed(JOB, Outcome::Succeeded);
    follows(&world, &first, "Succeeded");
    let spare = world.google.executed(JOB, Outcome::Succeeded);
    set_commit(&world, NEXT_REVISION);
    says(&world, &["RW134", short(&spare), "--not-before"]);

    // The API server's times are whole seconds. A run that comes while no controller looks is still this commit's.
    drop(controller);
    pause(1.1);
    let failed = world.google.executed(JOB, Outcome::Failed);
    let _controller = world.controller("");
    follows(&world, &failed, "Failed");

    let third = "c".repeat(40);
    set_commit(&world, &third);
    world.reaches(OBSERVATION, "Discovering");
    let own = world.google.executed(JOB, Outcome::Succeeded);
    follows(&world, &own, "Succeeded");
    assert!(
        world
            .history(OBSERVATION)
            .iter()
            .all(|status| status["sourceRevision"] != *third || !is_stalled(status))
    );
}

#[test]
fn after_a_revert_the_run_that_proved_that_commit_proves_it_again() {
    let world = discovering_world();
    let _controller = world.controller("");
    let first = world.google.executed(JOB, Outcome::Succeeded);
    follows(&world, &first, "Succeeded");
    set_commit(&world, NEXT_REVISION);
    world.reaches(OBSERVATION, "Discovering");
    follows(&world, &world.google.executed(JOB, Outcome::Succeeded), "Succeeded");
    world.google.executed(JOB, Outcome::Succeeded);
    set_commit(&world, REVISION);
    follows(&world, &first, "Succeeded");
}

#[test]
fn with_not_before_in_git_a_pipeline_may_outrun_the_sync() {
    let world = World::default();
    world.google.deploy(JOB, job());
    let before = world.google.executed(JOB, Outcome::Succeeded);
    world.google.pass_a_minute();
    let adopted =
        world.run(&format!("runwitness adopt {JOB} --source-revision {REVISION} --discover")).ok().stdout;
    let created = text(&world.google.resource(&before)["createTime"])[..19].to_owned();
    assert!(adopted.contains(&format!("{created}Z")), "{adopted}");
    world.write("deploy/migration.yaml", adopted);
    let _controller = world.controller("");
    let sync_and_follow = |execution: &str| {
        world.run("kubectl apply -f deploy").ok();
        world.status_when("exo/orders-migrate", "proven", |status| {
            status["executionResourceName"] == execution && is_ready(status)
        });
    };
    sync_and_follow(&before);

    world.google.executed(JOB, Outcome::Succeeded);
    world.google.pass_a_minute();
    world.run(&format!("runwitness set -f deploy --source-revision {NEXT_REVISION}")).exits(0, "notBefore");
    sync_and_follow(&world.google.executed(JOB, Outcome::Succeeded));

    // This pipeline migrates first.
    let (third, own) = ("c".repeat(40), world.google.executed(JOB, Outcome::Succeeded));
    let began = text(&world.google.resource(&own)["createTime"]).to_owned();
    world
        .run(&format!("runwitness set -f deploy --source-revision {third} --not-before 2100-01-01T00:00:00Z"))
        .ok();
    world.run("kubectl apply -f deploy").ok();
    world.reaches("exo/orders-migrate", "StartedTooEarly");
    world.run(&format!("runwitness set -f deploy --not-before {began}")).ok();
    sync_and_follow(&own);

    world.write_manifests("other.yaml", &[observation()]);
    world.run(&format!("runwitness set -f other.yaml --not-before {began}")).exits(2, "has a notBefore");
    world.write_manifests("other.yaml", &[observation().with("/spec/rules/notBefore", "yesterday")]);
    world.run("runwitness validate -f other.yaml").exits(2, "rules.notBefore");
    world.run("kubectl apply -f other.yaml").exits(1, "notBefore");
}

#[test]
fn a_look_is_not_settled_while_the_list_lags_a_run_shows_a_tag_or_the_registry_is_denied() {
    let world = discovering_world();
    let _controller = world.controller("");
    world.reaches(OBSERVATION, "Discovering");
    let execution = {
        // The run is hidden from the list before the controller can see it there.
        world.google.state().denied.insert("run.executions.list");
        let execution = world.google.executed(JOB, Outcome::Succeeded);
        world.google.state().unlisted.insert(execution.clone());
        world.google.edit(&execution, "/template/containers/0/image", format!("{REPOSITORY}:v1"));
        world.google.state().denied.clear();
        execution
    };
    says(&world, &["RW153", short(&execution)]);
    world.google.state().unlisted.clear();
    says(&world, &["only a tag", short(&execution)]);

    world.google.fail("/manifests/", Fault::Status(403), ALWAYS);
    world.google.edit(&execution, "/template/containers/0/image", image("child"));
    says(&world, &["artifactregistry.repositories.downloadArtifacts"]);
    world.google.edit(&execution, "/template/containers/0/image", IMAGE);
    follows(&world, &execution, "Succeeded");
}

#[test]
fn it_names_the_real_cause_and_does_not_invite_a_second_migration() {
    let world = discovering_world();
    let _controller = world.controller("");
    world.reaches(OBSERVATION, "Discovering");
    let overridden = world.google.executed_with(JOB, &["LEAKMARK"], Outcome::Succeeded);
    says(&world, &[short(&overridden), "args"]);
    world.google.delete(&overridden);
    world.google.edit(JOB, "/updateTime", jiff::Timestamp::now().to_string());
    says(&world, &["does not list", short(&overridden)]);

    world.proxy.inject(|method, path| {
        (method == "GET" && path.contains("/executionreceipts")).then_some(proxy::Fault::Refuse(403))
    });
    let execution = world.google.executed(JOB, Outcome::Succeeded);
    says(&world, &["cannot list executionreceipts"]);
    world.proxy.heal();
    world.reaches(OBSERVATION, "Succeeded");
    assert_eq!(world.status(OBSERVATION)["executionResourceName"], execution);
}
