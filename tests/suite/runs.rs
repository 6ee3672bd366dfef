//! The controller accounts for every run of an intent's Job.

use crate::prelude::*;

fn reviewed(status: &Value) -> &str {
    text(&condition(status, "RunsReviewed")["status"])
}

fn unreviewed(status: &Value) -> Vec<(&str, &str)> {
    items(&status["runs"]["unreviewed"])
        .iter()
        .map(|run| (text(&run["execution"]), text(&run["cause"])))
        .collect()
}

fn acknowledge(world: &World, names: &str) -> Value {
    world.run(&format!("kubectl annotate {INTENT} --overwrite runwitness.dev/acknowledged={names}")).ok();
    world.check(INTENT)
}

#[test]
fn a_run_by_hand_is_raised_once_and_lasts_until_it_is_acknowledged() {
    let world = World::default();
    world.google.deploy(JOB, job());
    world.google.executed_with(JOB, &["before the intent"], Outcome::Succeeded);
    world.apply(&[profile(), intent()]);
    let controller = world.controller("");
    assert_eq!(reviewed(&world.reaches(INTENT, "Matched")), "True");
    assert!(world.google.reads("/executions").is_empty());
    world.google.executed(JOB, Outcome::Failed);
    assert_eq!(reviewed(&world.check(INTENT)), "True");

    // It comes and goes while the controller is down.
    drop(controller);
    world.google.state().script = Some((Outcome::Succeeded, Duration::ZERO));
    let by_hand = world.run("gcloud run jobs execute orders-migrate --args LEAKMARK,--no-input --wait --format value(metadata.name)").ok().stdout;
    let (by_hand, controller) = (by_hand.trim(), world.controller(""));
    let raised = world.reaches(INTENT, "UnreviewedRuns");
    assert!(is_ready(&raised) && raised["diagnosticCode"].is_null());
    assert_eq!(
        (unreviewed(&raised), &raised["runs"]["unreviewed"][0]["fields"]),
        (vec![(by_hand, "MatchesNoBundle")], &json!(["args"]))
    );
    assert!(world.run("runwitness status").stdout.contains(by_hand));
    until("the gauge", || controller.metric(&["runwitness_unreviewed_executions{"]) == 1.0);
    let events = || {
        world
            .list("Event")
            .iter()
            .filter(|event| event["type"] == "Warning" && text(&event["message"]).contains(by_hand))
            .count()
    };
    until("the Event", || events() == 1);

    // An idle Job costs no list and no write, and a restart raises nothing again.
    until("the run to be seen as ended", || world.check(INTENT)["runs"]["ledger"]["open"].is_null());
    drop(controller);
    let (lists, writes) = (world.google.reads("/executions").len(), world.history(INTENT).len());
    let controller = world.controller("");
    controller.has_checked("MigrationJobIntent");
    assert_eq!(
        (world.google.reads("/executions").len(), world.history(INTENT).len(), events()),
        (lists, writes, 1)
    );

    world.edit(INTENT, json!({"suspend": true}));
    assert_eq!(reviewed(&acknowledge(&world, "another")), "False");
    world.edit(INTENT, json!({"suspend": false}));
    assert_eq!(reviewed(&acknowledge(&world, by_hand)), "True");
    assert_eq!(reviewed(&acknowledge(&world, "another")), "True");
    assert_eq!(controller.metric(&["runwitness_unreviewed_executions{"]), 0.0);
}

#[test]
fn a_bundles_time_lasts_until_the_job_has_matched_a_later_one() {
    let world = deployed_world();
    let _controller = world.controller("");
    world.reaches(INTENT, "Matched");
    world.google.executed(JOB, Outcome::Succeeded);
    world.edit(INTENT, json!({"args": ["next"]}));
    world.reaches(INTENT, "Drifted");
    world.google.executed(JOB, Outcome::Succeeded);
    assert_eq!(reviewed(&world.check(INTENT)), "True");

    world.google.edit(JOB, &format!("{CONTAINER}/args"), json!(["next"]));
    assert!(is_ready(&world.check(INTENT)));
    let old = world.google.executed_with(JOB, &["up", "LEAKMARK-arg"], Outcome::Succeeded);
    assert_eq!(unreviewed(&world.check(INTENT)), [(short(&old), "MatchesNoBundle")]);
}

#[test]
fn an_overlap_and_a_deleted_run_are_raised_and_a_denied_list_is_unknown() {
    let world = deployed_world();
    let _controller = world.controller("");
    world.reaches(INTENT, "Matched");
    let long = world.google.execute(JOB);
    assert_eq!(reviewed(&world.check(INTENT)), "True");
    let short_one = world.google.executed(JOB, Outcome::Succeeded);
    world.google.finish(&long, Outcome::Succeeded);
    let both = [short(&short_one), short(&long)];
    assert_eq!(unreviewed(&world.check(INTENT)), both.map(|name| (name, "Overlapped")));
    assert_eq!(reviewed(&acknowledge(&world, &both.join(","))), "True");

    let deleted = world.google.executed_with(JOB, &["flush"], Outcome::Succeeded);
    world.google.state().resources.remove(&deleted);
    assert_eq!(unreviewed(&world.check(INTENT)), [(short(&deleted), "Deleted")]);
    acknowledge(&world, short(&deleted));

    world.google.state().denied.insert("run.executions.list");
    world.google.executed_with(JOB, &["flush"], Outcome::Succeeded);
    let denied = world.check(INTENT);
    assert!(is_ready(&denied) && reviewed(&denied) == "Unknown");
    assert!(text(&condition(&denied, "RunsReviewed")["message"]).contains("run.executions.list"));
    world.google.state().denied.clear();
    assert_eq!(reviewed(&world.check(INTENT)), "False");
}

#[test]
#[ignore = "needs promtool, which conda-forge lacks"]
fn the_alerts_fire_for_an_unreviewed_run_and_for_an_apply_that_never_comes() {
    let desk = Desk::default();
    let labels = r#"kind="MigrationJobIntent",resource_namespace="orders",name="migrate""#;
    let firing = |time: &str, alert: &str, count: u8| {
        let samples = (count > 0).then(|| json!({"labels": "{}", "value": count}));
        json!({"expr": format!(r#"count(ALERTS{{alertname="{alert}", alertstate="firing"}})"#), "eval_time": time, "exp_samples": Vec::from_iter(samples)})
    };
    let test = json!({
        "interval": "1m",
        "input_series": [
            {"series": format!("runwitness_unreviewed_executions{{{labels}}}"), "values": "0 0 1 1 0 0"},
            {"series": format!(r#"runwitness_resource_info{{{labels},state="Drifted",reason="AwaitingApply"}}"#), "values": "1x130"},
        ],
        "promql_expr_test": [
            firing("1m", "RunwitnessUnreviewedRun", 0),
            firing("3m", "RunwitnessUnreviewedRun", 1),
            firing("5m", "RunwitnessUnreviewedRun", 0),
            firing("110m", "RunwitnessNeverApplied", 0),
            firing("125m", "RunwitnessNeverApplied", 1),
        ],
    });
    desk.write(
        "test.yaml",
        json!({"rule_files": [repository("config/prometheus/rules.yaml")], "tests": [test]}).to_string(),
    );
    desk.run("promtool test rules test.yaml").exits(0, "SUCCESS");
}

#[test]
fn one_list_serves_many_observations_and_gets_serve_without_it() {
    for (is_denied, count) in [(false, 60), (true, 30)] {
        let (world, fleet) = (World::default(), Fleet::new(PROJECT, count));
        world.google.state().page_limit = Some(30);
        // A role on each Job, and none on the project, may not list the whole region.
        world.google.fail("/jobs/-/", Fault::Status(403), if is_denied { ALWAYS } else { 0 });
        world.apply(&fleet.manifests());
        let mut executions = Vec::new();
        for (name, intent) in fleet.jobs.iter().zip(&fleet.intents) {
            world.google.deploy(name, job());
            executions.push(world.google.execute(name));
            let own = observation()
                .with("/metadata/name", intent["metadata"]["name"].clone())
                .with("/spec/intentRef/name", intent["metadata"]["name"].clone());
            world.apply(&[own.with("/spec/executionResourceName", executions.last().cloned())]);
        }
        // Newer Jobs that nobody observes come first in the list of Jobs.
        world.google.pass_a_minute();
        (0..30).for_each(|index| world.google.deploy(&format!("{PLACE}/jobs/other-{index}"), job()));
        let _controller = world.controller("--reads-per-minute 0");
        let are_all =
            |state: &str| world.list("exo").iter().all(|observation| observation["status"]["state"] == state);
        until("all to run", || are_all("Running"));
        until("a list", || !world.google.reads("/jobs/-/").is_empty());
        // Each observation has had its turn by then, and is served by the list if it can be.
        let (part, times) = if is_denied { ("/executions/", count) } else { ("/jobs/-/", 4) };
        world.google.is_read_again(part, times);
        let gets_of_jobs = || {
            let is_of_a_job = |call: &&simulator::Call| fleet.jobs.iter().any(|job| call.path.ends_with(job));
            world.google.reads("/jobs/").iter().filter(is_of_a_job).count()
        };
        let (gets, of_jobs) = (world.google.reads("/executions/").len(), gets_of_jobs());
        executions.iter().for_each(|execution| world.google.finish(execution, Outcome::Succeeded));
        until("all to succeed", || are_all("Succeeded"));
        assert_eq!(world.google.reads("/executions/").len() >= gets + 30, is_denied);
        assert_eq!(gets_of_jobs() >= of_jobs + 30, is_denied);
    }
}

#[test]
fn a_run_that_comes_before_its_commit_is_cleared_when_the_bundle_arrives() {
    let world = deployed_world();
    let _controller = world.controller("");
    world.reaches(INTENT, "Matched");
    let by_hand = world.google.executed_with(JOB, &["flush"], Outcome::Succeeded);
    world.google.edit(JOB, &format!("{CONTAINER}/args"), json!(["next"]));
    let early = world.google.executed(JOB, Outcome::Succeeded);
    assert_eq!(
        unreviewed(&world.check(INTENT)),
        [&early, &by_hand].map(|run| (short(run), "MatchesNoBundle"))
    );
    world.edit(INTENT, json!({"args": ["next"]}));
    assert_eq!(unreviewed(&world.check(INTENT)), [(short(&by_hand), "MatchesNoBundle")]);
}

#[test]
fn a_list_that_fails_as_the_job_moves_on_accuses_nobody() {
    let world = deployed_world();
    let _controller = world.controller("");
    world.reaches(INTENT, "Matched");
    world.google.fail("/executions", Fault::Status(503), ALWAYS);
    world.google.executed(JOB, Outcome::Succeeded);
    world.google.edit(JOB, &format!("{CONTAINER}/args"), json!(["next"]));
    world.edit(INTENT, json!({"args": ["next"]}));
    assert!(is_ready(&world.check(INTENT)));
    world.google.heal();
    assert_eq!(reviewed(&world.check(INTENT)), "True");
}

#[test]
fn a_list_that_lags_accuses_nobody_for_long_and_hides_nothing() {
    let world = deployed_world();
    let _controller = world.controller("");
    world.reaches(INTENT, "Matched");
    let newest = world.google.executed(JOB, Outcome::Succeeded);
    world.google.state().unlisted.insert(newest);
    assert_eq!(reviewed(&world.check(INTENT)), "Unknown");
    world.google.state().unlisted.clear();
    assert_eq!(reviewed(&world.check(INTENT)), "True");

    // Nothing tells a run that is late from one that was deleted, until it is listed.
    let late = [
        world.google.executed(JOB, Outcome::Succeeded),
        world.google.executed_with(JOB, &["flush"], Outcome::Succeeded),
    ];
    world.google.executed(JOB, Outcome::Succeeded);
    world.google.state().unlisted.extend(late.clone());
    assert_eq!(unreviewed(&world.check(INTENT)), [("unlisted-4", "Deleted"), ("unlisted-3", "Deleted")]);
    world.google.state().unlisted.clear();
    assert_eq!(unreviewed(&world.check(INTENT)), [(short(&late[1]), "MatchesNoBundle")]);
}

#[test]
fn a_job_that_was_made_again_is_counted_anew_and_a_deleted_run_is_missed_whatever_the_newest_is() {
    let world = deployed_world();
    let _controller = world.controller("");
    world.reaches(INTENT, "Matched");
    for _ in 0..2 {
        world.google.executed(JOB, Outcome::Succeeded);
        assert_eq!([reviewed(&world.check(INTENT)), reviewed(&world.check(INTENT))], ["True"; 2]);
        world.google.delete(JOB);
        world.google.deploy(JOB, job());
    }
    world.google.executed(JOB, Outcome::Succeeded);
    assert_eq!(reviewed(&world.check(INTENT)), "True");
    world.google.edit(JOB, "/executionCount", 2);
    assert_eq!(unreviewed(&world.check(INTENT)), [("unlisted-2", "Deleted")]);
}
