//! Statuses that must not be Ready.

use super::*;

/// The samples, with an observation that states no rule.
fn world_with_default_rules() -> World {
    let world = World::default();
    world.google.deploy(JOB, job());
    world.apply(&[profile(), intent(), observation().without("/spec/rules")]);
    world
}

fn proven(world: &World) -> String {
    let execution = world.google.executed(JOB, Outcome::Succeeded);
    world.bind(OBSERVATION, &execution);
    assert!(is_ready(&world.reaches(OBSERVATION, "Succeeded")));
    execution
}

fn release_next(world: &World) {
    [INTENT, OBSERVATION]
        .iter()
        .for_each(|object| world.edit(object, json!({"sourceRevision": NEXT_REVISION})));
}

fn finished(world: &World, observation: &str) -> Value {
    world.status_when(observation, "finished", |status| status["finishedAt"].is_string())
}

#[test]
fn the_last_releases_execution_proves_no_new_commit_unless_reuse_is_allowed() {
    let world = world_with_default_rules();
    let _controller = world.controller("");
    proven(&world);
    release_next(&world);
    assert_eq!(finished(&world, OBSERVATION)["diagnosticCode"], "RW132");

    world.edit(OBSERVATION, json!({"rules": {"reuse": "Allow"}}));
    assert!(is_ready(&finished(&world, OBSERVATION)));
    world.edit(OBSERVATION, json!({"rules": null}));
    assert_eq!(finished(&world, OBSERVATION)["diagnosticCode"], "RW132");
    proven(&world);
}

#[test]
fn an_execution_that_was_running_for_the_last_release_proves_no_new_commit() {
    let world = world_with_default_rules();
    let _controller = world.controller("");
    let execution = running(&world);
    release_next(&world);
    world.status_when(OBSERVATION, "seen", |_| true);
    world.google.finish(&execution, Outcome::Succeeded);
    assert_eq!(finished(&world, OBSERVATION)["diagnosticCode"], "RW132");
}

#[test]
fn an_old_success_cannot_be_bound_after_a_failure() {
    let world = world_with_default_rules();
    let _controller = world.controller("");
    let old = world.google.executed(JOB, Outcome::Succeeded);
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Failed));
    world.reaches(OBSERVATION, "Failed");
    world.bind(OBSERVATION, &old);
    assert_eq!(finished(&world, OBSERVATION)["diagnosticCode"], "RW132");
    proven(&world);
}

#[test]
fn a_failure_still_counts_once_its_observation_is_pruned() {
    let world = world_with_default_rules();
    let _controller = world.controller("");
    let old = world.google.executed(JOB, Outcome::Succeeded);
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Failed));
    world.reaches(OBSERVATION, "Failed");
    world.delete(OBSERVATION);
    world.apply(&[observation().without("/spec/rules").with("/spec/executionResourceName", old)]);
    assert_eq!(finished(&world, OBSERVATION)["diagnosticCode"], "RW132");
}

#[test]
fn two_observations_at_different_revisions_never_both_take_one_running_execution() {
    let world = deployed_world();
    let _controller = world.controller("");
    let execution = running(&world);
    world.edit(INTENT, json!({"sourceRevision": NEXT_REVISION}));
    let second = observation().with("/metadata/name", "second").with("/spec/sourceRevision", NEXT_REVISION);
    world.apply(&[second.with("/spec/executionResourceName", &*execution)]);
    world.status_when("exo/second", "read", |status| status["executionUid"].is_string());
    world.google.finish(&execution, Outcome::Succeeded);
    assert_eq!(finished(&world, "exo/second")["diagnosticCode"], "RW132");
    assert!(is_ready(&finished(&world, OBSERVATION)));
}

#[test]
fn a_verdict_is_not_ready_while_its_intent_cannot_be_rendered() {
    let world = World::default();
    world.apply(&[job_intent(), observation()]);
    let declared = job_intent()["spec"]["job"].clone();
    world.google.deploy(JOB, declared.clone());
    let _controller = world.controller("");
    proven(&world);
    let reads = world.google.reads("/executions/").len();

    let mount = json!({"name": "absent", "mountPath": "/absent"});
    world.edit(INTENT, json!({"job": declared.clone().with(&format!("{CONTAINER}/volumeMounts/-"), mount)}));
    world.reaches(INTENT, "RW115");
    world.run("runwitness wait exo/migrate --timeout 20s").exits(2, "RW130");
    let held = world.reaches(OBSERVATION, "IntentNotRendered");
    assert!(!is_ready(&held) && held["state"] == "Succeeded");

    world.edit(INTENT, json!({"job": declared}));
    world.run("runwitness wait exo/migrate").ok();
    assert_eq!(world.google.reads("/executions/").len(), reads);
}

/// Deploys the service as its intent declares it, with no regard for what it requires.
fn deploy_early(world: &World, service: &Value) {
    world.google.can(ACCOUNT, "{}");
    world.write_manifests("early.yaml", &[service.clone().without("/spec/requires")]);
    world.run("runwitness plan -f early.yaml --out plan").exits(1, "RW210");
    world.google.put_service(SERVICE, world.read_json("plan/next-request.json")["body"].take());
}

#[test]
fn a_service_that_was_deployed_before_its_migration_is_not_ready_until_that_is_proven() {
    const STAGE: &str = "svi/orders-staging";
    let world = deployed_world();
    deploy_early(&world, &service());
    world.write_manifests("service.yaml", &[requiring_service()]);
    world.run("runwitness plan -f service.yaml").exits(2, "RW220");

    world.apply(&[requiring_service()]);
    let _controller = world.controller("");
    assert!(!is_ready(&world.reaches(STAGE, "RW220")));
    proven(&world);
    assert!(is_ready(&world.reaches(STAGE, "Matched")));

    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Failed));
    assert!(!is_ready(&world.reaches(STAGE, "RW220")));
}

#[test]
fn requires_holds_another_build_of_the_migrations_repository() {
    const STAGE: &str = "svi/orders-staging";
    let world = deployed_world();
    world.google.can(ACCOUNT, "{}");
    let _controller = world.controller("");
    proven(&world);
    world.apply(&[requiring_service().with("/spec/service/image", image("other"))]);
    let held = world.status_when(STAGE, "planned", |status| status["action"].is_string());
    assert!(text(&condition(&held, "Ready")["message"]).contains("another build"), "{held:#}");
    world.apply(&[requiring_service()]);
    world.reaches(STAGE, "Missing");
}

#[test]
fn bind_refuses_the_execution_of_another_job_and_keeps_the_verdict() {
    let world = deployed_world();
    let _controller = world.controller("");
    let good = proven(&world);
    let bind = |execution: &str| {
        world.run(&format!("runwitness bind migrate --source-revision {REVISION} --execution {execution}"))
    };
    for other in
        [&format!("{PLACE}/jobs/seed/executions/seed-x7k2p"), "seed-x7k2p", "orders-migrate-seed-x7k2p"]
    {
        bind(other).exits(2, "ASDEPLOY172");
    }
    assert_eq!(world.get(OBSERVATION).unwrap()["spec"]["executionResourceName"], good);
    bind(good.rsplit('/').next().unwrap()).ok();
}
