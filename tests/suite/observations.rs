//! An observation in the cluster, from waiting to a verdict.

use crate::prelude::*;

fn finished(world: &World) -> Value {
    world.status_when(OBSERVATION, "finished", |status| status["finishedAt"].is_string())
}

#[test]
fn failed_reads_on_the_way_to_a_success_never_stall_and_the_verdict_is_final() {
    let world = deployed_world();
    let controller = world.controller("");
    assert!(world.reaches(OBSERVATION, "WaitingForExecution")["deadline"].is_null());
    let execution = running(&world);
    for (fault, reason) in
        [(Fault::Status(503), "ExecutionReadFailed"), (Fault::Status(429), "ExecutionReadThrottled")]
    {
        world.google.heal();
        world.google.fail("/executions/", fault, ALWAYS);
        assert_eq!(world.reaches(OBSERVATION, reason)["state"], "Unknown");
    }
    world.google.finish(&execution, Outcome::Succeeded);
    world.google.heal();
    let verdict = world.reaches(OBSERVATION, "Succeeded");
    assert!(is_ready(&verdict) && !world.history(OBSERVATION).iter().any(is_stalled));
    assert!(text(&verdict["logUrl"]).contains(execution.rsplit('/').next().unwrap()));
    until("the audit record", || {
        controller.records("verdict").iter().map(|it| &it["execution"]).eq([&json!(execution)])
    });

    // The intent's own check would ask for a run that the list lacks.
    world.edit(INTENT, json!({"suspend": true}));
    drop(controller);
    world.google.state().resources.remove(&execution);
    let (reads, _controller) = (world.google.reads("/executions/").len(), world.controller(""));
    world.edit(OBSERVATION, json!({"timeout": "1h"}));
    let later = world.check(OBSERVATION);
    assert!(is_ready(&later) && later["finishedAt"] == verdict["finishedAt"]);
    assert_eq!(world.google.reads("/executions/").len(), reads);
}

#[test]
fn failures_and_overridden_arguments_stall_and_are_remembered() {
    let world = deployed_world();
    let _controller = world.controller("");
    for (outcome, code) in [(Outcome::Failed, "ASDEPLOY184"), (Outcome::Cancelled, "ASDEPLOY185")] {
        world.bind(OBSERVATION, &world.google.executed(JOB, outcome));
        assert!(is_stalled(&world.reaches(OBSERVATION, code)));
    }
    let overridden = world.google.executed(JOB, Outcome::Succeeded);
    world.google.edit(&overridden, "/template/containers/0/args", json!(["--dry-run", "LEAKMARK"]));
    world.bind(OBSERVATION, &overridden);
    let status = world.reaches(OBSERVATION, "ASDEPLOY177");
    assert!(is_stalled(&status) && is_ready(&world.reaches(INTENT, "Matched")));
    let summary = json!([
        status["state"],
        status["configurationMatched"],
        status["mismatchedFields"],
        status["providerOutcome"]
    ]);
    assert_eq!(summary, json!(["Unknown", false, ["args"], "Succeeded"]));
    assert!(items(&status["previous"]).iter().map(|it| text(&it["state"])).eq(["Cancelled", "Failed"]));
}

#[test]
fn editing_the_subject_inherits_no_verdict_with_the_controller_running_or_stopped() {
    let world = deployed_world();
    let succeeded = world.google.executed(JOB, Outcome::Succeeded);
    let proven = observation().with("/spec/executionResourceName", &*succeeded);
    let edits = [
        ("/spec/executionResourceName", json!(format!("{JOB}/executions/orders-migrate-other"))),
        ("/spec/sourceRevision", json!(NEXT_REVISION)),
        ("/spec/executionSourceRevision", json!(NEXT_REVISION)),
        ("/spec/intentRef/name", json!("other")),
        ("/spec/bundleDigest", json!(digest("other"))),
        ("/spec/evidence", json!("Strict")),
    ];
    world.google.fail("/v1/", Fault::Hang, ALWAYS);
    let mut controller = world.controller("--reads-per-minute 0");
    for ((pointer, value), stopped) in edits.iter().flat_map(|edit| [(edit, false), (edit, true)]) {
        world.apply(std::slice::from_ref(&proven));
        let subject = world.reaches(OBSERVATION, "Succeeded")["subjectDigest"].take();
        if stopped {
            controller.signal(Signal::KILL);
            controller.wait();
        }
        world.apply(&[proven.clone().with(pointer, value.clone())]);
        if stopped {
            controller = world.controller("--reads-per-minute 0");
        }
        let status = world.status_when(OBSERVATION, "reconciled", |_| true);
        assert!(
            !is_ready(&status) && status["finishedAt"].is_null() && status["subjectDigest"] != subject,
            "{pointer}"
        );
        assert_eq!(status["previous"][0]["executionResourceName"], succeeded);
    }
}

#[test]
fn an_edited_profile_never_lets_the_old_bundle_be_pinned() {
    let world = deployed_world();
    let _controller = world.controller("");
    let old = world.reaches(INTENT, "Matched")["bundle"]["digest"].take();
    // The controller's cache keeps the old profile, so the intent's status looks current to it.
    world.proxy.hold_watches("bindingprofiles");
    world.edit("bprof/staging", json!({"secrets": {"orders-connection": {"secretId": "rotated"}}}));
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    world.reaches(OBSERVATION, "WaitingForBundle");
    for command in ["export mji/migrate --out bundle", "wait mji/migrate"] {
        world.run(&format!("runwitness {command} --timeout 500ms")).exits(2, "RW101");
    }
    world.proxy.heal();
    assert_eq!(finished(&world)["mismatchedFields"], json!(["secrets.orders-connection.secretId"]));
    assert!(world.history(OBSERVATION).iter().all(|status| status["bundleDigest"] != old));
}

#[test]
fn the_pins_survive_a_restart_and_a_lost_bundle_or_a_new_uid_ends_it() {
    let world = deployed_world();
    let controller = world.controller("");
    let first = config_map_of(&world.reaches(INTENT, "Matched"));
    let execution = running(&world);
    let pins = |status: Value| json!([status["deadline"], status["bundleDigest"], status["executionUid"]]);
    let pinned = pins(world.status(OBSERVATION));
    drop(controller);
    world.edit(INTENT, json!({"args": ["down"]}));
    world.google.edit(&execution, "/uid", "another");
    pause(1.1);
    let _controller = world.controller("");
    assert_eq!(pins(world.reaches(OBSERVATION, "ASDEPLOY173")), pinned);

    world.edit(OBSERVATION, json!({"bundleDigest": pinned[1]}));
    world.reaches(OBSERVATION, "Running");
    world.delete(&first);
    assert!(is_stalled(&world.reaches(OBSERVATION, "ASDEPLOY171")));
}

#[test]
fn a_pinned_bundle_that_lost_its_labels_still_gives_a_verdict() {
    let world = deployed_world();
    let _controller = world.controller("");
    let pinned = config_map_of(&world.reaches(INTENT, "Matched"));
    let execution = running(&world);
    // Only the current bundle gets its labels back, and the controller watches no ConfigMap without them.
    world.edit(INTENT, json!({"args": ["down"]}));
    world.reaches(INTENT, "Drifted");
    world.patch(&pinned, json!({"metadata": {"labels": null}}));
    let reads = world.google.reads("/executions/").len();
    until("two more polls", || world.google.reads("/executions/").len() >= reads + 2);
    world.google.finish(&execution, Outcome::Succeeded);
    assert_eq!(world.reaches(OBSERVATION, "Superseded")["previous"][0]["state"], "Succeeded");
}

#[test]
fn the_deadline_ends_it_and_a_request_starts_a_new_budget() {
    let world = deployed_world();
    let _controller = world.controller("");
    let execution = world.google.execute(JOB);
    world.edit(OBSERVATION, json!({"timeout": "2s", "executionResourceName": execution}));
    let status = world.reaches(OBSERVATION, "RunningAtDeadline");
    assert!(is_stalled(&status) && status["state"] == "Running");
    world.google.finish(&execution, Outcome::Succeeded);
    world.request_check(OBSERVATION);
    assert_eq!(world.reaches(OBSERVATION, "Succeeded")["executionUid"], status["executionUid"]);

    let absent = format!("{JOB}/executions/chosen-by-token");
    world.bind(OBSERVATION, &absent);
    assert!(is_stalled(&world.reaches(OBSERVATION, "ExecutionNotFound")));
    world.edit(OBSERVATION, json!({"awaitCreation": true}));
    assert_eq!(world.reaches(OBSERVATION, "ASDEPLOY181")["state"], "Unknown");
}

#[test]
fn a_controller_that_was_away_accepts_only_what_ended_within_the_deadline() {
    let world = deployed_world();
    for (late, code) in [(-1, "ASDEPLOY183"), (1, "ASDEPLOY181")] {
        let controller = world.controller("");
        let execution = world.google.execute(JOB);
        world.google.fail("/executions/", Fault::Hang, ALWAYS);
        world.edit(OBSERVATION, json!({"timeout": "1s", "executionResourceName": execution}));
        let pinned = world.status_when(OBSERVATION, "pinned", |status| status["deadline"].is_string());
        drop(controller);
        let deadline: jiff::Timestamp = text(&pinned["deadline"]).parse().unwrap();
        world.google.finish(&execution, Outcome::Succeeded);
        world.google.edit(
            &execution,
            "/completionTime",
            (deadline + jiff::SignedDuration::from_secs(late)).to_string(),
        );
        until("the deadline", || jiff::Timestamp::now() > deadline);
        world.google.heal();
        world.google.fail("/executions/", Fault::Status(503), 1);
        let _controller = world.controller("");
        assert_eq!(finished(&world)["diagnosticCode"], code);
    }
}
