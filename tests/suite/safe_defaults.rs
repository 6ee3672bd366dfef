//! Nothing is lost, stopped, weakened or leaked under default settings.

use runwitness_testbed::proxy::Fault::Hang;

use crate::{
    prelude::*,
    prove::{WHOLE, build, deploy, files::service_file, prove, released_desk},
};

#[test]
fn only_a_command_that_writes_receipts_replaces_a_file_and_only_a_receipt() {
    let desk = released_desk();
    desk.make_keys("key");
    let image = build(&desk, "v1");
    prove(&desk, &image, &format!("{WHOLE} --receipt staging.json")).ok();
    let receipt = desk.read("staging.json");
    for line in ["verify-receipt --receipt staging.json", "audit --job prove --receipt=staging.json"] {
        desk.run(&format!("runwitness {line}")).exits(2, "unexpected argument");
        assert_eq!(desk.read("staging.json"), receipt);
    }

    desk.write(
        "provenance.json",
        receipt.replace("runwitness.dev/attestation/release", "slsa.dev/provenance"),
    );
    for file in ["key.pem", "provenance.json"] {
        let before = desk.read(file);
        prove(&desk, &image, &format!("{WHOLE} --receipt {file} --signing-key key.pem"))
            .exits(2, "is not a receipt");
        prove(&desk, &image, &format!("--receipt {file} --nonsense")).exits(2, "--nonsense");
        desk.run(&format!("runwitness wait exo/migrate --receipt {file}")).exits(2, "is not a receipt");
        assert_eq!(desk.read(file), before);
    }
    desk.write("empty.json", "");
    prove(&desk, &image, &format!("{WHOLE} --receipt empty.json")).ok();
    prove(&desk, &image, "--receipt staging.json --nonsense").exits(2, "--nonsense");
    assert!(!desk.path("staging.json").exists());
}

#[test]
fn a_variable_that_would_weaken_a_gate_is_refused_by_name() {
    let desk = released_desk();
    desk.make_keys("key");
    let (old, image) = (build(&desk, "v1"), build(&desk, "v2"));
    let with = |line: &str, name: &str, value: &str| {
        Ran::of(desk.command(&format!("runwitness {line}")).env(format!("RUNWITNESS_{name}"), value))
    };
    let honest = format!("prove --image {old} {WHOLE} --receipt receipt.json --signing-key key.pem");
    for (name, value) in
        [("PERCENT", "100"), ("ORDER", "migration-first"), ("JOB_IMAGE", ""), ("STARTED_BY", "*")]
    {
        with(&honest, name, value).ok();
    }
    with(&format!("{honest} --percent 100"), "PERCENT", "1").ok();
    let verify =
        format!("verify-receipt receipt.json --key key.pub --project {PROJECT} --image {old} {WHOLE}");
    with(&verify, "PERCENT", "10").exits(2, "RUNWITNESS_PERCENT is set");
    with(&verify, "ORDER", "any").exits(2, "RUNWITNESS_ORDER is set");
    with(&honest, "ALLOW_ARGS", "LEAKMARK").exits(2, "RUNWITNESS_ALLOW_ARGS is set");
    assert!(!desk.path("receipt.json").exists());

    // This build was never migrated.
    deploy(&desk, &image);
    let line = format!("prove --image {image} --service orders-staging");
    with(&format!("{line} --job orders-migrate"), "JOB_IMAGE", old.as_str())
        .exits(2, "RUNWITNESS_JOB_IMAGE is set");
    with(&line, "JOB", format!("orders-migrate={old}").as_str()).exits(2, "RUNWITNESS_JOB is set");
    with(&line, "JOB", "orders-migrate").exits(1, "RW151");
    desk.write_manifests(
        "two.yaml",
        &[service_file(&image), service_file(&image).with("/metadata/name", "worker")],
    );
    with("prove --service-file two.yaml", "SERVICE", "orders-staging").exits(2, "RUNWITNESS_SERVICE is set");
    with("audit", "SINCE", "1h").exits(2, "RUNWITNESS_SINCE is set");
}

#[test]
fn no_job_or_service_of_a_file_is_passed_over() {
    let desk = released_desk();
    let image = build(&desk, "v1");
    let (job, service) = (v1::job(&desk.google.resource(JOB)), service_file(&image));
    let other = service.clone().with("/metadata/name", "worker");
    for mistyped in [
        other.clone().with("/apiVersion", "serving.knative.dev/v2"),
        other.clone().with("/apiVersion", "servng.knative.dev/v1"),
        other.with("/kind", "Sevice"),
    ] {
        desk.write_manifests("typo.yaml", &[service.clone(), mistyped]);
        prove(&desk, &image, "--service-file typo.yaml").exits(2, "worker would not be checked");
    }
    let of_kubernetes =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "other"}, "spec": {"ports": []}});
    desk.write_manifests("both.yaml", &[job, service, of_kubernetes]);
    prove(&desk, &image, "--service-file both.yaml").exits(2, "also has the Job orders-migrate");
    prove(&desk, &image, "--job-file both.yaml").exits(2, "also has the service orders-staging");
    prove(&desk, &image, "--job-file both.yaml --service-file both.yaml").exits(1, "RW155");
}

#[test]
fn a_stray_word_is_never_printed() {
    let desk = Desk::default();
    for line in [
        "prove --update-env-vars A=1 DB_PASSWORD=LEAKMARK",
        "prove --args up LEAKMARK",
        "DB_PASSWORD=LEAKMARK prove",
    ] {
        let ran = desk.run(&format!("runwitness {line}")).exits(2, "It is not shown");
        assert!(!ran.stderr.contains("LEAKMARK"));
    }
}

/// Every page of this list leads on to another, and has nothing new.
fn make_endless(google: &simulator::Simulator, list: &str) {
    for (token, next) in [("", "a"), ("#a", "b"), ("#b", "a")] {
        google.can(&format!("/v2/{list}{token}"), json!({"nextPageToken": next}));
    }
}

#[test]
fn an_audit_tries_again_and_always_ends() {
    let desk = released_desk();
    desk.google.fail("/revisions/", Fault::Status(503), 2);
    desk.run("runwitness audit").ok();
    desk.google.fail("/revisions/", Fault::Hang, ALWAYS);
    desk.run("runwitness audit --timeout 3s").exits(2, "orders-migrate").exits(2, "services/orders-staging");
    desk.google.heal();
    make_endless(&desk.google, &format!("{JOB}/executions"));
    desk.run("runwitness audit --job orders-migrate").exits(2, "the list does not end");
    assert!(desk.google.reads("/executions").len() < 50);
}

#[test]
fn runs_are_reviewed_only_while_they_can_be_seen_and_drift_shows_meanwhile() {
    let world = deployed_world();
    world.edit(INTENT, json!({"interval": "10s"}));
    let controller = world.controller("");
    let reviewed = |wanted: &str| {
        world.status_when(INTENT, wanted, |status| condition(status, "RunsReviewed")["status"] == wanted)
    };
    let unread =
        |wanted: f64| until("the gauge", || controller.metric(&["runwitness_runs_unread{"]) == wanted);
    reviewed("True");
    // The match outlives this, and the runs do not.
    world.google.fail("/jobs/orders-migrate", Fault::Status(503), ALWAYS);
    assert!(is_ready(&reviewed("Unknown")));
    unread(1.0);
    until("the Event", || world.list("Event").iter().any(|event| event["reason"] == "RunsUnread"));

    for fault in [Fault::Status(429), Fault::Status(403)] {
        world.google.heal();
        assert_eq!(condition(&world.check(INTENT), "RunsReviewed")["status"], "True");
        unread(0.0);
        world.google.fail("/executions", fault, ALWAYS);
        world.google.executed(JOB, Outcome::Succeeded);
        assert_eq!(condition(&world.check(INTENT), "RunsReviewed")["status"], "Unknown");
    }
    world.google.heal();
    make_endless(&world.google, &format!("{JOB}/executions"));
    world.google.edit(JOB, "/template/template/maxRetries", 7);
    assert_eq!(world.check(INTENT)["state"], "Drifted");
}

#[test]
fn a_controller_with_no_access_policy_reads_nothing() {
    let world = deployed_world();
    let _controller =
        world.start(world.controller_command(&world.proxy.url, "").env_remove("RUNWITNESS_ACCESS_POLICY"));
    world.reaches(INTENT, "RW102");
    assert!(world.google.reads("").is_empty());
}

#[test]
fn a_namespace_whose_writes_hang_or_that_cannot_be_listed_holds_up_no_other() {
    let (world, sick) = (World::default(), World::default());
    sick.apply(&Fleet::new(PROJECT, 100).manifests());
    let namespace = format!("/namespaces/{}/", sick.namespace);
    world.proxy.inject(move |method, path| {
        ((method != "GET" && path.contains(&namespace)) || path.contains("/namespaces/unlisted/"))
            .then_some(Hang)
    });
    let all = format!("--watch-namespace {},{},unlisted --api-timeout 1h", world.namespace, sick.namespace);
    let controller = world.controller(&all);
    world.google.deploy(JOB, job());
    world.apply(&[profile(), intent(), observation()]);
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    world.reaches(OBSERVATION, "Succeeded");
    assert!(!controller.is_ready());
}

#[test]
fn wait_writes_the_receipt_that_the_status_does_not_list() {
    let world = deployed_world();
    world.edit(OBSERVATION, json!({"receiptsKept": 0}));
    let _controller = world.controller("");
    let execution = world.google.executed(JOB, Outcome::Succeeded);
    world.bind(OBSERVATION, &execution);
    world.run("runwitness wait exo/migrate --receipt receipt.json").ok();
    assert_eq!(world.read_json("receipt.json")["predicate"]["execution"]["name"], execution);
}
