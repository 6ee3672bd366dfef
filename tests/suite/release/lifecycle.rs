//! What a Release says as a pipeline goes on, fails, is overtaken or is undone.

use super::*;

#[test]
fn it_waits_stalls_on_a_failure_and_is_ready_with_one_signed_receipt() {
    let (world, image) = released_world();
    world.make_keys("key");
    world.apply(&[release_of(&image).with("/spec/sourceRevision", REVISION)]);
    let controller = world.controller("--signing-key key.pem");
    let pending = checked(&world, "Pending");
    assert!(
        condition(&pending, "Reconciling")["status"] == "True"
            && pending["unproven"] == "ran (orders-migrate)"
    );
    world.run("kubectl get rel").exits(0, "ran (orders-migrate)").exits(0, "orders@sha256:");

    migrate(&world, &image, Outcome::Failed);
    assert!(is_stalled(&world.reaches(RELEASE, "Failed")));
    world.run("runwitness wait rel/orders --receipt receipt.json").exits(1, "exit code 3");
    release(&world, &image);
    world.reaches(RELEASE, "Proven");
    world
        .run(&format!("runwitness wait rel/orders --source-revision {REVISION} --receipt receipt.json"))
        .ok();
    checked(&world, "Proven");
    world.run("runwitness verify-receipt receipt.json --key key.pub -f live.yaml").ok();
    world.run("runwitness history rel/orders --key key.pub").exits(0, "verified");
    world.run("runwitness status").exits(0, "rel/orders");
    let ready_with = |image: &str| controller.metric(&["release_info{", image, REVISION, r#"ready="True""#]);
    assert_eq!(ready_with(&image), 1.0);

    // A restart reads no history and writes nothing, and another interval is the same release.
    drop(controller);
    let (writes, lists) = (world.history(RELEASE).len(), world.google.reads("/executions").len());
    let controller = world.controller("--signing-key key.pem");
    controller.has_checked("Release");
    assert_eq!((world.history(RELEASE).len(), world.google.reads("/executions").len()), (writes, lists));
    world.edit(RELEASE, json!({"interval": "2m"}));
    world.reaches(RELEASE, "Proven");
    assert_eq!(world.list("ExecutionReceipt").len(), 1);

    let next = pushed(&world, "v3");
    world.edit(RELEASE, json!({"image": next, "timeout": "1s"}));
    let timed_out = world.reaches(RELEASE, "TimedOut");
    assert!(is_stalled(&timed_out) && timed_out["receipt"].is_null());
    assert_eq!(controller.metric(&["release_info{", r#"ready="True""#]), 0.0);
    release(&world, &next);
    checked(&world, "Proven");
    assert_eq!(world.list("ExecutionReceipt").len(), 2);
    world.edit(RELEASE, json!({"suspend": true}));
    assert!(!is_ready(&world.reaches(RELEASE, "Suspended")));
}

#[test]
fn it_notices_a_rollback_and_a_run_by_hand_and_tells_those_from_the_next_release() {
    let (world, image) = released_world();
    release(&world, &image);
    world.apply(&[release_of(&image).with("/spec/interval", "10s")]);
    let _controller = world.controller("");
    checked(&world, "Proven");

    route(&world, &[(0, 100, None)]);
    assert_eq!(reason(&world.reaches(RELEASE, "Drifted")), "Drifted");
    until("the Event", || {
        world.list("Event").iter().any(|event| event["reason"] == "Drifted" && event["type"] == "Warning")
    });
    route(&world, &[(1, 100, None)]);
    checked(&world, "Proven");
    world.google.executed_with(JOB, &["LEAKMARK-downgrade"], Outcome::Succeeded);
    assert_eq!(checked(&world, "Drifted")["diagnosticCode"], "RW152");
    migrate(&world, &image, Outcome::Succeeded);
    checked(&world, "Proven");

    // The next release edits the Job, after which `prove` cannot tell what the last one ran.
    let next = pushed(&world, "v3");
    world.google.deploy(
        JOB,
        job().with(&format!("{CONTAINER}/image"), &*next).with(&format!("{CONTAINER}/args"), json!(["new"])),
    );
    world.google.executed(JOB, Outcome::Succeeded);
    world.run("runwitness prove -f live.yaml").exits(2, "RW152");
    assert!(is_ready(&world.check(RELEASE)));
    deploy(&world, &next);
    route(&world, &[(2, 100, None)]);
    let superseded = world.check(RELEASE);
    assert!(reason(&superseded) == "Superseded" && !is_stalled(&superseded) && !is_ready(&superseded));
    assert_eq!(world.list("ExecutionReceipt").len(), 1);
}

#[test]
fn blue_green_is_proven_from_what_was_seen_before_the_shift_and_only_then() {
    for (is_migrated_first, state) in [(true, "Proven"), (false, "Failed")] {
        let (world, image) = released_world();
        route(&world, &[(0, 100, None)]);
        deploy(&world, &image);
        crate::prove::update_job(&world, &image);
        world.apply(&[release_of(&image)]);
        let controller = world.controller("");
        checked(&world, "Pending");
        drop(controller);

        // The controller stores times, so here the clock really moves.
        let shift = json!({"traffic": [{"type": "TRAFFIC_TARGET_ALLOCATION_TYPE_LATEST", "percent": 100}]});
        let steps: [&dyn Fn(); 2] = [&|| drop(world.google.executed(JOB, Outcome::Succeeded)), &|| {
            world.google.put_service(SERVICE, shift.clone())
        }];
        steps[usize::from(!is_migrated_first)]();
        pause(0.7);
        steps[usize::from(is_migrated_first)]();
        let _controller = world.controller("");
        assert_eq!(world.check(RELEASE)["state"], state);
        assert_ne!(world.run("runwitness prove -f live.yaml").code, 0);
    }
}

#[test]
fn an_image_that_serves_before_any_migration_stalls_it() {
    let (world, image) = released_world();
    deploy(&world, &image);
    world.apply(&[release_of(&image)]);
    let _controller = world.controller("");
    assert_eq!(reason(&checked(&world, "Failed")), "ServesBeforeMigration");
    world.edit(RELEASE, json!({"services": [{"name": "orders-staging", "order": "Any"}]}));
    checked(&world, "Pending");
}

#[test]
fn a_scheduled_job_that_has_stopped_leaves_ready_alone() {
    let (world, _) = released_world();
    let spec = json!({"project": PROJECT, "region": REGION, "image": pushed(&world, "v1"), "scheduledJobs": [{"name": "orders-migrate", "successWithin": "1h"}]});
    world.apply(&[manifest("Release", "orders", spec)]);
    let controller = world.controller("");
    let on_time = |status: &Value| (is_ready(status), condition(status, "JobsOnTime")["status"].clone());
    assert_eq!(on_time(&checked(&world, "Proven")), (true, json!("True")));
    world.google.pass(Duration::from_secs(3600));
    world.google.executed(JOB, Outcome::Failed);
    assert_eq!(on_time(&world.check(RELEASE)), (true, json!("False")));
    assert_eq!(controller.metric(&["release_jobs_overdue{"]), 1.0);
    world.run("runwitness audit -f live.yaml").exits(1, "RW159");
    world.google.fail("/executions", Fault::Status(403), ALWAYS);
    assert_eq!(on_time(&world.check(RELEASE)), (true, json!("Unknown")));
    world.google.heal();
    world.google.executed(JOB, Outcome::Succeeded);
    assert_eq!(on_time(&world.check(RELEASE)), (true, json!("True")));
}

#[test]
fn a_backlog_of_other_writes_makes_no_proven_release_overdue() {
    let (world, _) = released_world();
    world.apply(&[release_of(&pushed(&world, "v1")).with("/spec/interval", "10s")]);
    let _controller = world.controller("");
    world.reaches(RELEASE, "Proven");
    let writes = world.history(RELEASE).len();

    // A namespace has 16 workers, so these keep them all busy for more than three intervals.
    let slow = proxy::Fault::Slow(Duration::from_secs(4));
    world.proxy.inject(move |_, path| path.contains("/bindingprofiles/").then_some(slow));
    let backlog = (0..160).map(|index| profile().with("/metadata/name", format!("backlog-{index}")));
    world.apply(&backlog.collect::<Vec<_>>());
    world.queue_is_worked_off();
    assert_eq!(world.history(RELEASE)[writes..], [] as [Value; 0]);
}

#[test]
fn a_result_outlives_an_outage_for_three_intervals_and_no_denial() {
    let (world, _) = released_world();
    world.apply(&[release_of(&pushed(&world, "v1")).with("/spec/interval", "10s")]);
    let _controller = world.controller("");
    world.reaches(RELEASE, "Proven");
    world.google.fail("/v2/projects", Fault::Status(503), ALWAYS);
    world.google.is_read_again("/jobs/", 2);
    assert!(is_ready(&world.status(RELEASE)));
    assert_eq!(condition(&world.reaches(RELEASE, "Unknown"), "Ready")["status"], "Unknown");
    world.google.heal();
    checked(&world, "Proven");

    world.google.state().denied.insert("run.revisions.list");
    checked(&world, "Unknown");
    world.google.state().denied.clear();
    world.reaches(RELEASE, "Proven");
}

#[test]
fn the_access_policy_applies_to_each_member() {
    let (world, _) = released_world();
    let abroad = json!({"name": "projects/other-project/locations/europe-west1/services/orders"});
    world.write("policy.yaml", json!([{"namespaces": ["*"], "projects": [PROJECT]}]).to_string());
    world.apply(&[release_of(&pushed(&world, "v1")).with("/spec/services/-", abroad)]);
    let _controller = world.controller("--access-policy policy.yaml");
    assert!(!is_ready(&world.reaches(RELEASE, "RW102")) && world.google.reads("other-project").is_empty());
}

#[test]
fn an_intent_adds_the_claim_configuration() {
    let world = deployed_world();
    world.google.executed(JOB, Outcome::Succeeded);
    let release =
        release_of(IMAGE).without("/spec/services").with("/spec/migrations/0/intentRef/name", "migrate");
    world.apply(std::slice::from_ref(&release));
    world.make_keys("key");
    let _controller = world.controller("--signing-key key.pem");
    world.run("runwitness wait rel/orders --receipt receipt.json").ok();
    assert_eq!(world.status(RELEASE)["claims"][1]["outcome"], "Proven");
    world.write_manifests("all.yaml", &[profile(), intent(), release]);
    world.run("runwitness verify-receipt receipt.json --key key.pub -f all.yaml").ok();
    // Its receipt does not take the run from an observation.
    world.bind(OBSERVATION, text(&world.status(RELEASE)["claims"][0]["executions"][0]["name"]));
    world.reaches(OBSERVATION, "Succeeded");

    world.edit(INTENT, json!({"args": ["other"]}));
    world.status_when(RELEASE, "judged again", |status| {
        status["claims"][1]["outcome"] == "Refuted" && !is_ready(status)
    });
    world.edit(INTENT, json!({"image": image("other")}));
    world.reaches(RELEASE, "WaitingForIntent");
}

#[test]
fn however_it_is_killed_no_release_is_ready_without_its_one_receipt() {
    let (world, _) = released_world();
    let names: Vec<_> = (0..12).map(|index| format!("app-{index}")).collect();
    let release = release_of(&pushed(&world, "v1"));
    world
        .apply(&names.iter().map(|name| release.clone().with("/metadata/name", &**name)).collect::<Vec<_>>());
    let count_ready = || {
        let ready: Vec<_> = world.list("rel").into_iter().filter(|it| is_ready(&it["status"])).collect();
        let receipts = world.list("ExecutionReceipt");
        assert!(ready.iter().all(|it| {
            receipts.iter().any(|receipt| receipt["metadata"]["name"] == it["status"]["receipt"])
        }));
        ready.len()
    };
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..8 {
        let (writes, controller) =
            (world.proxy.writes().len() + random.usize(1..4), world.controller("--reads-per-minute 0"));
        until("some writes", || world.proxy.writes().len() >= writes || count_ready() == names.len());
        controller.signal(Signal::KILL);
        count_ready();
    }
    let _controller = world.controller("--reads-per-minute 0");
    until("all to be Ready", || count_ready() == names.len());
    assert_eq!(world.list("ExecutionReceipt").len(), names.len());
}

#[test]
fn a_regions_lists_serve_many_releases_and_gets_serve_without_them() {
    for is_denied in [false, true] {
        let (world, _) = released_world();
        world
            .google
            .state()
            .denied
            .extend(["run.jobs.list", "run.services.list"].into_iter().filter(|_| is_denied));
        let release = release_of(&pushed(&world, "v1")).with("/spec/interval", "10s");
        world.apply(
            &(0..20)
                .map(|index| release.clone().with("/metadata/name", format!("app-{index}")))
                .collect::<Vec<_>>(),
        );
        let _controller = world.controller("--reads-per-minute 0");
        let are_all = |state: &str| world.list("rel").iter().all(|it| it["status"]["state"] == state);
        until("all to be proven", || are_all("Proven"));
        world.google.state().calls.clear();
        until("a round of checks", || world.google.reads("/jobs").len() >= if is_denied { 20 } else { 2 });
        assert_eq!(world.google.reads("/jobs/").is_empty(), !is_denied);
        assert!(world.google.reads("/executions").is_empty());
        route(&world, &[(0, 100, None)]);
        world.google.edit(SERVICE, "/scaling", json!({"scalingMode": "MANUAL"}));
        until("all to drift", || are_all("Drifted"));
    }
}
