//! Each claim, beside the ways in which it could be wrongly green.

use super::*;

#[test]
fn an_ordinary_release_is_proven_and_says_what_was_not_checked() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    desk.google.deploy(
        JOB,
        job()
            .with(&format!("{CONTAINER}/image"), &*image)
            .with(&format!("{CONTAINER}/command"), json!(["LEAKMARK"])),
    );
    desk.google.executed(JOB, Outcome::Succeeded);
    desk.google.pass_a_minute();
    deploy(&desk, &image);

    let text = prove(&desk, &image, WHOLE).ok().stdout;
    for part in [
        "@sha256:",
        "not checked    configuration",
        "and no override",
        "containers.0.command",
        "has 100% of the traffic",
        "--format export",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    assert!(desk.google.reads("").len() <= 8);
    let ran = prove(&desk, &image, &format!("{WHOLE} --json")).ok();
    assert_eq!(
        outcomes(&ran),
        "ran=Proven configuration=NotChecked serving=Proven configuration=NotChecked order=Proven"
    );
}

#[test]
fn the_migration_is_found_behind_empty_pages_and_replies_that_are_too_large() {
    let desk = released_desk();
    let long = json!({"name": "LONG", "value": "x".repeat(30_000)});
    desk.google.deploy(
        JOB,
        job()
            .with(&format!("{CONTAINER}/image"), build(&desk, "v2"))
            .with(&format!("{CONTAINER}/env/-"), long),
    );
    (0..60).for_each(|_| drop(desk.google.executed(JOB, Outcome::Failed)));
    for limit in [None, Some(7)] {
        desk.google.state().page_limit = limit;
        prove(&desk, &format!("{REPOSITORY}:v1"), WHOLE).exits(0, "Other runs since");
    }
}

#[test]
fn a_name_that_is_not_there_is_no_empty_history() {
    let desk = released_desk();
    let image = build(&desk, "v1");
    prove(&desk, &image, "--job orders-migrat")
        .exits(2, "no such Job (projects/demo-project/locations/us-central1/jobs/orders-migrat)");
    prove(&desk, &image, "--service order").exits(1, "no such service");
    prove(&desk, &image, "--job orders-migrate --execution orders-migrate-zzzzz")
        .exits(2, "no such execution");
    prove(&desk, &image, &format!("{WHOLE} --region europe-west1")).exits(1, "locations/europe-west1");
}

#[test]
fn a_failure_shows_its_cause_and_its_logs() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    let execution = migrate(&desk, &image, Outcome::Failed);
    let ran = prove(&desk, &image, "--job orders-migrate --json")
        .exits(1, "NonZeroExit, task 0, exit code 3")
        .exits(1, "Logs: ");
    assert_eq!(ran.json()["failure"]["exitCode"], 3);
    assert!(text(&ran.json()["logUrl"]).contains(short(&execution)));
    migrate(&desk, &image, Outcome::Cancelled);
    prove(&desk, &image, "--job orders-migrate").exits(1, "was cancelled");
    migrate(&desk, &image, Outcome::Succeeded);
    prove(&desk, &image, "--job orders-migrate").ok();
    prove(&desk, &image, &format!("--job orders-migrate --execution {execution}")).exits(1, "ASDEPLOY184");
}

#[test]
fn a_run_that_differs_is_overridden_only_if_the_job_has_not_changed() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    update_job(&desk, &image);
    desk.google.executed_with(JOB, &["LEAKMARK", "--fake"], Outcome::Succeeded);
    let ran = prove(&desk, &image, "--job orders-migrate --json").exits(1, "started with an override");
    assert_eq!(ran.json()["claims"][0]["fields"], json!(["containers.0.args"]));
    prove(&desk, &image, "--job orders-migrate --args=LEAKMARK,--fake").exits(0, "declared override of args");
    prove(&desk, &image, "--job orders-migrate --args=LEAKMARK").exits(1, "RW152");
    update_job(&desk, &image);
    prove(&desk, &image, "--job orders-migrate").exits(2, "which has changed since");
}

#[test]
fn deleting_a_failure_does_not_make_a_release_proven() {
    let desk = released_desk();
    let image = build(&desk, "v1");
    let failure = migrate(&desk, &image, Outcome::Failed);
    prove(&desk, &image, WHOLE).exits(1, "RW132");
    desk.google.state().resources.remove(&failure);
    prove(&desk, &image, WHOLE).exits(2, "that it does not list");
    prove(&desk, &build(&desk, "v2"), "--job orders-migrate").exits(2, "1 of 2");
}

#[test]
fn the_rules_choose_the_migration_and_latest_needs_one() {
    let desk = released_desk();
    let image = build(&desk, "latest");
    let execution = migrate(&desk, &image, Outcome::Succeeded);
    for image in [&image, REPOSITORY] {
        prove(&desk, image, "--job orders-migrate").exits(2, "--execution or --not-before");
    }
    for (flags, exit, part) in [
        (format!("--execution {}", short(&execution)), 0, "proven"),
        ("--not-before 2020-01-01T00:00:00Z".into(), 0, "proven"),
        ("--not-before 2100-01-01T00:00:00Z".into(), 1, "RW134"),
        ("--not-before 2020-01-01T00:00:00Z --started-by pipeline@*".into(), 0, "started by pipeline@"),
        ("--not-before 2020-01-01T00:00:00Z --started-by ci@*".into(), 1, "RW133"),
    ] {
        prove(&desk, &image, &format!("--job orders-migrate {flags}")).exits(exit, part);
    }
    prove(&desk, &build(&desk, "v1"), &format!("--job orders-migrate --execution {execution}"))
        .exits(1, "another build");
}

#[test]
fn no_flag_is_dropped_in_silence() {
    let desk = released_desk();
    let image = build(&desk, "v1");
    for flags in [
        "--args x",
        "--tasks 2",
        "--update-env-vars A=LEAKMARK",
        "--execution a",
        "--started-by a@b",
        "--job-image a/b:1",
    ] {
        prove(&desk, &image, &format!("--service orders-staging {flags}")).exits(2, "needs --job");
    }
    prove(&desk, &image, "--job orders-migrate --percent 10").exits(2, "needs --service");
    prove(&desk, &image, "--job orders-migrate --update-env-vars LEAKMARK").exits(2, "KEY=VALUE");
    prove(&desk, &image, "").exits(2, "at least one of --job, --service");
    desk.run(&format!("runwitness prove {WHOLE}")).exits(2, "--image is needed");
    prove(&desk, &format!("{image},other/image@{}", digest("")), WHOLE).exits(1, "other/image");
}

#[test]
fn work_that_is_under_way_is_followed_until_the_time_runs_out() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    update_job(&desk, &image);
    (desk.google.state().script, desk.google.state().settles_at_once) = (None, false);
    let execution = desk.google.execute(JOB);
    prove(&desk, &image, "--job orders-migrate --timeout 2s").exits(3, "still running");
    let mut following = desk
        .spawn(&mut desk.command(&format!(
            "runwitness prove --image {image} --job orders-migrate --poll-interval 100ms"
        )));
    let reads = desk.google.reads("/executions").len();
    until("two more looks", || desk.google.reads("/executions").len() > reads + 1);
    desk.google.finish(&execution, Outcome::Succeeded);
    assert_eq!(following.wait(), 0);

    deploy(&desk, &image);
    desk.google.edit(SERVICE, "/reconciling", true);
    prove(&desk, &image, "--service orders-staging --timeout 2s").exits(3, "still carrying out");
}

#[test]
fn only_traffic_that_serves_counts() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    migrate(&desk, &image, Outcome::Succeeded);
    prove(&desk, &image, WHOLE).exits(1, "No revision has the image");

    route(&desk, &[(0, 100, None)]);
    deploy(&desk, &image);
    prove(&desk, &image, WHOLE).exits(1, "has the image, and no traffic");
    route(&desk, &[(0, 100, None), (1, 0, Some("candidate"))]);
    prove(&desk, &image, &format!("{WHOLE} --percent 1")).exits(1, "only a tag");
    route(&desk, &[(0, 90, None), (1, 10, None)]);
    prove(&desk, &image, WHOLE).exits(1, "has 10% of the traffic, and 100% is wanted");
    prove(&desk, &image, &format!("{WHOLE} --percent 11")).exits(1, "RW154");
    prove(&desk, &image, &format!("{WHOLE} --percent 10")).ok();
    route(&desk, &[(1, 100, None)]);
    prove(&desk, &image, WHOLE).ok();
}

#[test]
fn a_failed_revision_and_one_that_shows_a_tag_prove_nothing() {
    let desk = released_desk();
    let image = desk.google.push(&format!("{REPOSITORY}:v2"), "v2");
    desk.google.state().broken_images.insert(image.clone());
    deploy(&desk, &image);
    prove(&desk, &image, "--service orders-staging").exits(1, "last deploy failed");
    prove(&desk, &build(&desk, "v1"), WHOLE).exits(0, "A later change to the service failed");
    deploy(&desk, &format!("{REPOSITORY}:unresolved"));
    prove(&desk, &image, "--service orders-staging").exits(2, "shows only a tag");
}

#[test]
fn sidecars_several_services_and_an_image_of_the_migrations_own() {
    let desk = released_desk();
    let (image, own) = (build(&desk, "v2"), desk.google.push(&format!("{REPOSITORY}-migrate:v2"), "own"));
    migrate(&desk, &own, Outcome::Succeeded);
    deploy(&desk, &image);
    let flags = format!("{WHOLE} --job-image {own} --service worker");
    let worker = |second: &str| {
        let containers =
            json!([{"image": desk.google.push("nginx", "proxy")}, {"image": image}, {"image": second}]);
        desk.google.put_service(
            &format!("{PLACE}/services/worker"),
            json!({"template": {"containers": containers}}),
        );
    };
    worker(&build(&desk, "v1"));
    let ran = prove(&desk, &image, &format!("{flags} --json")).exits(1, "worker: RW154");
    assert!(outcomes(&ran).contains("serving=Proven configuration=NotChecked order=Proven serving=Refuted"));
    migrate(&desk, &own, Outcome::Succeeded);
    worker(&image);
    prove(&desk, &image, &flags).ok();
    prove(&desk, &image, WHOLE).exits(1, "--job-image");
}

#[test]
fn a_multi_platform_image_matches_only_its_amd64_child() {
    let desk = released_desk();
    let listed = |os, architecture, seed| json!({"digest": digest(seed), "platform": {"os": os, "architecture": architecture}});
    let index = json!({"schemaVersion": 2, "manifests": [listed("linux", "amd64", "amd"), listed("unknown", "unknown", "attestation")]});
    let pinned = image(&index.to_string());
    desk.google.can(&format!("/v2/demo-project/apps/orders/manifests/{}", digest(index.to_string())), &index);
    for (child, exit) in [("attestation", 1), ("amd", 0)] {
        desk.google.state().children.insert(pinned.clone(), image(child));
        release(&desk, &pinned);
        prove(&desk, &pinned, WHOLE).exits(exit, "");
    }
    desk.google.fail("/manifests/", Fault::Status(403), ALWAYS);
    prove(&desk, &pinned, WHOLE).exits(2, "artifactregistry.repositories.downloadArtifacts");
    prove(&desk, &image("amd"), WHOLE).ok();
}

#[test]
fn an_image_of_githubs_registry_is_known_under_the_name_of_googles_cache() {
    let desk = released_desk();
    let image = format!("ghcr.io/acme/orders@{}", digest("build"));
    release(&desk, &image);
    prove(&desk, &image, WHOLE).ok();
}

#[test]
fn order_is_proven_by_creation_refuted_by_the_route_and_unknown_between() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    deploy(&desk, &image);
    migrate(&desk, &image, Outcome::Succeeded);
    prove(&desk, &image, WHOLE).exits(1, "had traffic before");
    release(&desk, &image);
    prove(&desk, &image, WHOLE).exits(2, "may have served before");
    let ran = prove(&desk, &image, &format!("{WHOLE} --order any --json")).ok();
    assert!(outcomes(&ran).ends_with("order=NotChecked"));
}

#[test]
fn each_permission_that_is_needed_is_named_and_no_other_is_needed() {
    const NEEDED: [&str; 5] = [
        "run.jobs.get",
        "run.executions.list",
        "run.services.get",
        "run.revisions.get",
        "run.revisions.list",
    ];
    let desk = released_desk();
    let image = build(&desk, "v1");
    for permission in NEEDED {
        desk.google.state().denied = [permission].into();
        prove(&desk, &image, WHOLE).exits(2, permission);
    }
    desk.google.state().denied = [
        "run.jobs.list",
        "run.services.list",
        "run.executions.get",
        "run.tasks.list",
        "run.jobs.getIamPolicy",
        "run.services.getIamPolicy",
    ]
    .into();
    prove(&desk, &image, WHOLE).ok();
    desk.google.fail("/jobs/", Fault::Forbidden("SECURITY_POLICY_VIOLATED"), 1);
    prove(&desk, &image, WHOLE).exits(2, "VPC Service Controls");
}

#[test]
fn a_passing_fault_is_waited_out_and_a_missing_credential_is_not() {
    let desk = released_desk();
    let image = build(&desk, "v1");
    for part in ["/manifests/", "/executions", "/revisions"] {
        desk.google.fail(part, Fault::Status(503), 1);
    }
    prove(&desk, &image, &format!("{WHOLE} --poll-interval 100ms")).ok();

    desk.render(&[profile(), intent()]);
    for token in ["", "refused"] {
        desk.write("witness-token", token);
        desk.google.fail("/", Fault::Status(401), ALWAYS);
        for line in [
            format!("prove --image {image} {WHOLE}"),
            format!("prove --image {IMAGE} {WHOLE}"),
            "observe-execution --bundle-dir bundle --execution orders-migrate-abcde".into(),
        ] {
            let ran = desk.run(&format!("runwitness {line} --timeout 30m")).exits(2, "--credentials gcloud");
            assert!(!ran.stderr.contains("longer timeout"));
        }
    }
}
