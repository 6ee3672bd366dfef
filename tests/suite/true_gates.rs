//! Pipelines that race each other or the sync, and replies that are not settled yet.

use crate::prelude::*;

fn wait(world: &World, flags: &str) -> Ran {
    world.run(&format!("runwitness wait {flags}"))
}

fn proven(world: &World) -> String {
    let execution = world.google.executed(JOB, Outcome::Succeeded);
    world.bind(OBSERVATION, &execution);
    world.reaches(OBSERVATION, "Succeeded");
    execution
}

#[test]
fn a_change_under_one_revision_takes_the_green_from_every_gate() {
    let world = deployed_world();
    world.edit(INTENT, json!({"readyWhen": "Rendered"}));
    let controller = world.controller("");
    let first = proven(&world);
    drop(controller);
    world.edit(INTENT, json!({"args": ["down"]}));
    wait(&world, "exo/migrate --timeout 5s").exits(2, "intent has changed");

    // While the observation cannot be written, the intent must not be Ready beside it.
    world.proxy.inject(|method, path| {
        (method == Method::PATCH && path.contains("executionobservations"))
            .then_some(proxy::Fault::Refuse(500))
    });
    let controller = world.controller("");
    assert!(!is_ready(&world.reaches(INTENT, "WaitingForObservation")));
    wait(&world, "exo/migrate --timeout 5s").exits(2, "intent has changed");
    world.proxy.heal();
    let status = world.reaches(OBSERVATION, "Superseded");
    assert_eq!(
        json!([condition(&status, "Ready")["status"], is_stalled(&status), status["previous"][0]["state"]]),
        json!(["Unknown", false, "Succeeded"])
    );
    world.status_when(INTENT, "Ready", is_ready);
    world.run("kubectl wait exo/migrate --for condition=Ready --timeout 1s").exits(1, "timed out");
    assert_eq!(controller.metric(&["resource_info", "ExecutionObservation", r#"ready="True""#]), 0.0);
    wait(&world, &format!("exo/migrate --execution {first}")).exits(2, "RW130");

    // A wait that starts now is for the next bind.
    let mut waiting = world.spawn(&mut world.command("runwitness wait exo/migrate"));
    waiting.is_waiting();
    world.google.edit(JOB, &expand("C/args"), json!(["down"]));
    proven(&world);
    assert_eq!(waiting.wait(), 0);
}

#[test]
fn a_replaced_execution_fails_its_own_pipeline_and_is_on_record() {
    let world = deployed_world();
    let _controller = world.controller("");
    let first = running(&world);
    // The command reads through a proxy of its own, which tells when it has seen the binding.
    let (route, looks) = (world.another_proxy(), std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0)));
    let counted = looks.clone();
    route.inject(move |_, _| {
        counted.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        None
    });
    world.write("routed", world.plane.kubeconfig(&route.url, &world.plane.admin.token, &world.namespace));
    let mut waiting =
        world.spawn(world.command("runwitness wait exo/migrate").env("KUBECONFIG", world.path("routed")));
    until("its second look", || looks.load(std::sync::atomic::Ordering::SeqCst) >= 2);

    world.bind(OBSERVATION, &world.google.execute(JOB));
    assert_eq!(waiting.wait(), 2);
    world.google.finish(&first, Outcome::Failed);
    assert!(waiting.log().contains("RW131"));
    wait(&world, &format!("exo/migrate --execution {first}")).exits(2, "RW131");
    let noted = world.status(OBSERVATION)["previous"][0].take();
    assert_eq!((text(&noted["executionResourceName"]), text(&noted["diagnosticCode"])), (&*first, "RW131"));
    until("the Event", || {
        world
            .list("Event")
            .iter()
            .any(|event| event["reason"] == "Replaced" && text(&event["message"]).contains(&first))
    });
}

#[test]
fn a_digest_keeps_a_pipeline_that_outruns_the_sync_off_the_old_configuration() {
    let world = deployed_world();
    let _controller = world.controller("");
    proven(&world);
    let old = text(&world.status(INTENT)["bundle"]["digest"]).to_owned();
    let changed = intent().with("/spec/args", json!(["down"]));
    world.write_manifests("next.yaml", &[profile(), changed.clone()]);
    let new = world.run("runwitness render -f next.yaml --out rendered").ok().stdout;
    world.google.pass_a_minute();
    world.google.edit(JOB, &expand("C/args"), json!(["down"]));
    let execution = world.google.executed(JOB, Outcome::Succeeded);

    let commands = [
        "export mji/migrate --out bundle".into(),
        format!("bind migrate --execution {execution}"),
        "wait exo/migrate".into(),
        "wait mji/migrate --for Rendered".into(),
    ]
    .map(|command| format!("runwitness {command} --source-revision {REVISION} --bundle-digest {new}"));
    for command in &commands {
        world.run(&format!("{command} --timeout 500ms")).exits(2, "RW101");
    }
    let mut waiting = commands.map(|command| world.spawn(&mut world.command(&command)));
    waiting.iter_mut().for_each(|command| command.is_waiting());
    world.apply(&[changed]);
    for command in &mut waiting {
        assert_eq!(command.wait(), 0, "{}", command.log());
    }
    assert_eq!(files(&world.path("bundle")), files(&world.path("rendered")));

    world.edit(INTENT, json!({"sourceRevision": NEXT_REVISION}));
    world
        .run(&format!(
            "runwitness export mji/migrate --out old --source-revision {REVISION} --bundle-digest {old}"
        ))
        .exits(0, &old);
}

#[test]
fn rules_refuse_a_reused_execution_and_one_that_another_started() {
    let world = deployed_world();
    let _controller = world.controller("");
    let first = proven(&world);
    for object in [INTENT, OBSERVATION] {
        world.edit(object, json!({"sourceRevision": NEXT_REVISION}));
    }
    assert!(is_stalled(&world.reaches(OBSERVATION, "ExecutionReused")));
    let by_number = first.replace(PROJECT, PROJECT_NUMBER);
    let other = observation().with("/metadata/name", "other").with("/spec/sourceRevision", NEXT_REVISION);
    world.apply(&[other.with("/spec/executionResourceName", by_number)]);
    world.reaches("exo/other", "ExecutionReused");
    world.edit(OBSERVATION, json!({"sourceRevision": REVISION}));
    world.reaches(OBSERVATION, "Succeeded");

    world.edit(OBSERVATION, json!({"rules": {"startedBy": ["deployer@*"]}}));
    assert!(is_stalled(&world.reaches(OBSERVATION, "StartedByAnother")));
    world.edit(OBSERVATION, json!({"sourceRevision": NEXT_REVISION, "rules": {"reuse": "Allow", "startedBy": ["deployer@*", "Pipeline@*"]}}));
    world.reaches(OBSERVATION, "Succeeded");
}

#[test]
fn the_same_rules_are_flags_without_a_cluster() {
    let desk = deployed_desk();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let observe = |flags: &str| {
        desk.run(&format!("runwitness observe-execution --bundle-dir bundle --execution {execution} {flags}"))
    };
    for policy in ["", "--strict"] {
        observe(&format!("{policy} --started-by pipeline@* --not-before 2020-01-01T00:00:00Z")).ok();
        observe(&format!("{policy} --started-by *@other.example")).exits(2, "RW133");
        observe(&format!("{policy} --not-before 2999-01-01T00:00:00+01:00")).exits(2, "RW134");
    }
    desk.google.edit(&execution, "/creator", Value::Null);
    observe("--started-by *").exits(2, "RW133");
}

#[test]
fn a_deployment_answers_a_request_only_after_its_members_have_read() {
    let world = deployed_world();
    world.apply(&[manifest(
        "DeploymentIntent",
        "all",
        json!({"sourceRevision": REVISION, "jobRefs": [{"name": "migrate"}]}),
    )]);
    let _controller = world.controller("--read-timeout 1h");
    wait(&world, "dpi/all").ok();
    world.google.edit(JOB, &expand("T/maxRetries"), 1);
    assert!(!is_ready(&world.check("dpi/all")) && world.status(INTENT)["state"] == "Drifted");
    world.google.deploy(JOB, job());
    assert!(is_ready(&world.check("dpi/all")));

    world.google.fail("", Fault::Hang, ALWAYS);
    world.request_check(INTENT);
    wait(&world, "dpi/all --timeout 5s").exits(2, "a member is not Ready");
    world.request_check("dpi/all");
    wait(&world, "dpi/all --for Rendered --timeout 5s").exits(2, "the controller");
}

#[test]
fn a_refusal_ends_a_match_at_once() {
    let world = deployed_world();
    world.edit(INTENT, json!({"interval": "10s"}));
    world.write(
        "policy.yaml",
        "- {namespaces: ['*'], projects: ['*'], impersonate: witness@demo-project.iam.gserviceaccount.com}",
    );
    let _controller = world.controller("--access-policy policy.yaml");
    for (fault, impersonation, reason) in [
        (Fault::Status(400), None, "ReadRefused"),
        (Fault::Redirect, None, "ReadRefused"),
        // The 401 makes the controller ask for a new token.
        (Fault::Status(401), Some(Fault::Status(403)), "AccessDenied"),
    ] {
        assert_eq!(world.check(INTENT)["state"], "Matched");
        world.google.fail("/jobs/", fault, ALWAYS);
        impersonation.into_iter().for_each(|fault| world.google.fail(":generateAccessToken", fault, ALWAYS));
        assert!(!is_ready(&world.reaches(INTENT, reason)));
        world.google.heal();
    }
    assert!(
        world.history(INTENT).iter().all(|status| condition(status, "Ready")["reason"] != "CheckOverdue")
    );
}

#[test]
fn wait_says_still_running_only_of_what_is_still_there() {
    let world = deployed_world();
    let _controller = world.controller("");
    running(&world);
    let start = || {
        world.spawn(
            &mut world
                .command(&format!("runwitness wait exo/migrate --source-revision {REVISION} --timeout 5s")),
        )
    };
    let mut waiting = start();
    waiting.is_waiting();
    world.edit(OBSERVATION, json!({"sourceRevision": NEXT_REVISION}));
    assert_eq!(waiting.wait(), 2);
    world.edit(OBSERVATION, json!({"sourceRevision": REVISION}));
    world.reaches(OBSERVATION, "Running");
    let mut waiting = start();
    waiting.is_waiting();
    world.delete(OBSERVATION);
    assert_eq!(waiting.wait(), 2);
}

#[test]
fn a_reply_that_may_not_be_settled_ends_nothing_and_its_cause_is_kept() {
    let world = deployed_world();
    let _controller = world.controller("");
    let execution = world.google.executed(JOB, Outcome::Succeeded);
    let settled = world.google.resource(&execution);
    let path = format!("/v2/{execution}");
    world.google.can(&path, "{");
    world.bind(OBSERVATION, &execution);
    let silent_failure =
        settled.clone().without("/succeededCount").with("/conditions/1/state", "CONDITION_FAILED");
    for (body, part) in [
        (settled.to_string()[..300].to_owned(), "syntax error"),
        (
            settled.clone().with("/conditions/1/state", "CONDITION_RECONCILING").to_string(),
            "(completionTime)",
        ),
        (settled.clone().with("/reconciling", true).to_string(), "(reconciling)"),
        (settled.clone().without("/succeededCount").with("/runningCount", 1).to_string(), "(counters)"),
        (silent_failure.to_string(), "(conditions.Completed)"),
        (settled.clone().without("/template").to_string(), "(containers)"),
    ] {
        world.google.can(&path, body);
        world.status_when(OBSERVATION, part, |status| {
            text(&condition(status, "Ready")["message"]).contains(part)
        });
    }
    world.render(&[profile(), intent()]);
    world
        .run(&format!(
            "runwitness observe-execution --bundle-dir bundle --execution {execution} --timeout 3s"
        ))
        .exits(2, "ASDEPLOY174");
    world.google.can(&path, settled);
    world.reaches(OBSERVATION, "Succeeded");
    assert!(!world.history(OBSERVATION).iter().any(is_stalled));

    let deleted = running(&world);
    world.google.state().resources.remove(&deleted);
    assert!(!world.reaches(OBSERVATION, "ExecutionGone").to_string().contains("Check the name"));
}
