//! The `job` form of an intent, from admission to a verdict.

use crate::prelude::*;

const TERRAFORM: &str = "orders-migrate_demo-project_us-central1.tf.json";

/// What an apply of an intent sends to Google.
fn applied(intent: &Value) -> Value {
    intent["spec"]["job"].clone().with("/labels/appsurface-source-revision", REVISION)
}

fn in_container(intent: Value, pointer: &str, value: impl Into<Value>) -> Value {
    intent.with(&format!("/spec/job{CONTAINER}{pointer}"), value)
}

#[test]
fn it_is_rendered_matched_and_observed_with_no_profile() {
    let world = World::default();
    let _controller = world.controller("");
    world.apply(&[job_intent(), observation()]);
    world.reaches(INTENT, "Missing");
    world.run("kubectl explain mji.spec.job.template.template.containers.workingDir").exits(0, "starts in");
    world.run(&format!("runwitness export {INTENT} --out bundle")).ok();
    world.tofu_init(&format!("bundle/{TERRAFORM}"));
    world.tofu("apply -auto-approve").ok();
    assert!(is_ready(&world.check(INTENT)));

    let execution = world.google.executed(JOB, Outcome::Succeeded);
    let short = runwitness_samples::short(&execution);
    world.run(&format!("runwitness bind migrate --execution {short} --source-revision {REVISION}")).ok();
    world.run(&format!("runwitness wait {OBSERVATION} --execution {short}")).ok();
    assert_eq!(world.status(OBSERVATION)["executionResourceName"], execution);
    world.run("runwitness doctor").exits(0, "Read access for MigrationJobIntent/migrate");

    let sidecar = json!({"name": "proxy", "image": IMAGE, "args": ["LEAKMARK"]});
    for (pointer, value, path) in [
        ("C/env/-", json!({"name": "EXTRA", "value": "LEAKMARK"}), "containers.app.env.EXTRA"),
        ("C/workingDir", json!("/LEAKMARK"), "containers.app.workingDir"),
        ("T/containers/-", sidecar, "containers.proxy"),
        ("T/maxRetries", json!(3), "maxRetries"),
        ("/labels/team", json!(null), "labels.team"),
        ("/binaryAuthorization/useDefault", json!(true), "binaryAuthorization.useDefault"),
    ] {
        world.google.deploy(
            JOB,
            applied(&job_intent()).with("/labels/other", "ignored").with(&expand(pointer), value),
        );
        assert_eq!(world.check(INTENT)["driftedFields"], json!([path]));
    }
}

#[test]
fn a_typo_and_an_execution_token_are_refused_in_the_cluster_and_offline() {
    let world = World::default();
    for (pointer, key) in [
        ("/spec/job/template/template/maxRetry", "maxRetry"),
        ("/spec/job/runExecutionToken", "runExecutionToken"),
    ] {
        world.write_manifests("bad.yaml", &[job_intent().with(pointer, "1")]);
        world.run("kubectl apply -f bad.yaml").exits(1, key);
        world.run("runwitness validate -f bad.yaml").exits(2, key);
    }
    world.write_manifests(
        "bad.yaml",
        &[in_container(job_intent(), "/volumeMounts", json!([{"name": "none"}]))],
    );
    world
        .run("runwitness validate -f bad.yaml")
        .exits(2, "containers.app.volumeMounts.none: there is no such volume");
}

#[test]
fn not_secret_vouches_for_a_name_on_every_kind() {
    let world = World::default();
    for object in [
        in_container(job_intent(), "/env/-", json!({"name": "TOKEN_URL", "value": "x"})),
        intent().with("/spec/env/TOKEN_URL", "x"),
        service().with("/spec/service/env/TOKEN_URL", "x"),
        service().with("/spec/service/sidecars/proxy", json!({"image": IMAGE, "env": {"TOKEN_URL": "x"}})),
        preview("pr-1").with("/spec/env/TOKEN_URL", "x"),
    ] {
        for (vouched, exits) in [("TOKEN", [1, 2]), ("TOKEN_URL", [0, 0])] {
            world.write_manifests("object.yaml", &[object.clone().with("/spec/notSecret", json!([vouched]))]);
            let commands = ["kubectl create --dry-run=server", "runwitness validate"];
            assert_eq!(commands.map(|command| world.run(&format!("{command} -f object.yaml")).code), exits);
        }
    }
    world.render(&[
        profile(),
        intent().with("/spec/env/TOKEN_URL", "x").with("/spec/notSecret", json!(["TOKEN_URL"])),
    ]);
    world.run("runwitness verify --bundle-dir bundle").exits(1, "Missing");
}

#[test]
fn an_empty_variable_the_path_of_a_file_and_a_url_with_no_password_need_no_vouching() {
    let world = World::default();
    for (name, value, exits) in [
        ("TOKEN", "", [0, 0]),
        ("TOKEN_FILE", "/run/token", [0, 0]),
        ("TOKEN_FILE", "x", [1, 2]),
        ("DATABASE_URL", "postgres://app@/app?host=/cloudsql/demo-project:us-central1:db", [0, 0]),
        ("DATABASE_URL", "postgres://app:pw@db/app", [1, 2]),
        ("DATABASE_URL", "jdbc:mysql://db/app?Password=pw", [1, 2]),
        ("DATABASE_URL", "app/pw@db", [1, 2]),
    ] {
        // The samples take that name for a secret.
        let (job_form, profile_form) = (
            in_container(job_intent(), "/env", json!([{"name": "SCHEMA", "value": "orders"}])),
            intent().with("/spec/connectionSecret/environmentVariable", "CONNECTION"),
        );
        for object in [
            in_container(job_form, "/env/-", json!({"name": name, "value": value})),
            profile_form.with(&format!("/spec/env/{name}"), value),
            service().without("/spec/service/secrets").with(&format!("/spec/service/env/{name}"), value),
            service().with("/spec/service/sidecars/proxy", json!({"image": IMAGE, "env": {name: value}})),
            preview("pr-1").with(&format!("/spec/env/{name}"), value),
        ] {
            world.write_manifests("object.yaml", &[object]);
            let commands = ["kubectl create --dry-run=server", "runwitness validate"];
            assert_eq!(commands.map(|command| world.run(&format!("{command} -f object.yaml")).code), exits);
        }
    }
}

fn assert_texts_arrived(desk: &Desk) {
    let (declared, live) = (&every_field_intent()["spec"]["job"], desk.google.resource(JOB));
    for pointer in [
        "C/args",
        "C/workingDir",
        "T/containers/1/startupProbe/httpGet/httpHeaders",
        "/annotations",
        "/template/annotations",
    ] {
        assert_eq!(live.pointer(&expand(pointer)), declared.pointer(&expand(pointer)), "{pointer}");
    }
}

#[test]
fn opentofu_applies_every_field_and_then_plans_nothing() {
    let desk = Desk::default();
    desk.render(&[every_field_intent()]);
    desk.tofu_init(&format!("bundle/{TERRAFORM}"));
    desk.tofu("plan -out plan").ok();
    desk.write("plan.json", desk.tofu("show -json plan").ok().stdout);
    desk.tofu("apply plan").ok();
    desk.tofu("plan -detailed-exitcode").exits(0, "No changes");
    assert_texts_arrived(&desk);
    desk.run("runwitness verify --bundle-dir bundle --parity owned").ok();
    crate::job_files::assert_gates_only_itself(&desk, "--bundle-dir bundle", JOB);

    // The OpenTofu, v1 and v2 forms of the one Job agree.
    desk.write("v1.yaml", desk.run("gcloud run jobs describe orders-migrate --format yaml").ok().stdout);
    desk.write("v2.json", desk.google.resource(JOB).to_string());
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    for file in ["plan.json", "v1.yaml", "v2.json"] {
        let source = format!("--job-file {file} --project {PROJECT} --project-number {PROJECT_NUMBER}");
        desk.run(&format!("runwitness verify {source}")).ok();
        desk.run(&format!("runwitness observe-execution {source} --execution {execution} --strict")).ok();
    }
}

#[test]
fn gcloud_takes_every_field_and_what_it_cannot_hold_is_refused() {
    let desk = Desk::default();
    desk.render(&[every_field_intent()]);
    desk.run("runwitness render -f manifests.yaml --format cloud-run-yaml --out yaml").ok();
    assert!(!desk.read("yaml/migrate.job.yaml").contains("namespace"));
    desk.run("gcloud run jobs replace yaml/migrate.job.yaml").ok();
    assert_texts_arrived(&desk);
    desk.run("runwitness verify --bundle-dir bundle --parity owned").ok();

    let elsewhere =
        in_container(job_intent(), "/volumeMounts", json!([{"name": "cloudsql", "mountPath": "/sql"}]));
    desk.write_manifests("manifests.yaml", &[elsewhere]);
    desk.run("runwitness render -f manifests.yaml --format cloud-run-yaml --out yaml").exits(2, "RW118");
}

#[test]
fn a_job_moves_from_the_profile_form_in_place_and_shares_its_root() {
    let desk = Desk::default();
    desk.render(&[profile(), intent()]);
    desk.tofu_apply();
    let uid = desk.google.resource(JOB)["uid"].clone();

    let other =
        job_intent().with("/metadata/name", "seed").with("/spec/job/name", format!("{PLACE}/jobs/seed"));
    desk.render(&[other]);
    desk.write("root/seed.tf.json", desk.read("bundle/seed_demo-project_us-central1.tf.json"));
    desk.render(&[job_intent()]);
    desk.tofu_init(&format!("bundle/{TERRAFORM}"));
    desk.tofu("apply -auto-approve").exits(0, "1 added, 1 changed, 0 destroyed");
    assert_eq!(desk.google.resource(JOB)["uid"], uid);
    desk.run("runwitness verify --bundle-dir bundle --parity owned").ok();
}

#[test]
fn a_deployment_gathers_both_forms_and_a_forged_bundle_is_refused() {
    let world = deployed_world();
    let seed =
        job_intent().with("/metadata/name", "seed").with("/spec/job/name", format!("{PLACE}/jobs/seed"));
    let spec = json!({"sourceRevision": REVISION, "jobRefs": [{"name": "migrate"}, {"name": "seed"}]});
    let objects = [profile(), intent(), seed.clone(), manifest("DeploymentIntent", "all", spec)];
    world.google.deploy(&format!("{PLACE}/jobs/seed"), applied(&seed));
    world.apply(&objects);
    let _controller = world.controller("");
    world.run("runwitness wait dpi/all").ok();
    world.run("runwitness export dpi/all --out exported").ok();
    world.render(&objects);
    assert_eq!(files(&world.path("exported")), files(&world.path("bundle")));
    world
        .run("runwitness verify --bundle-dir bundle --parity owned")
        .exits(0, "migrate: Matched\nseed: Matched");
    world.run("runwitness verify -f manifests.yaml --job seed").exits(0, "seed: Matched");
    let execution = world.google.executed(JOB, Outcome::Succeeded);
    world
        .run(&format!("runwitness observe-execution -f manifests.yaml --execution {execution}"))
        .exits(2, "--job must name");
    world
        .run(&format!("runwitness observe-execution -f manifests.yaml --job migrate --execution {execution}"))
        .ok();
    world.run("runwitness describe -f manifests.yaml").exits(0, "job seed\n  +-- runs image us-central1");

    let path = format!("bundle/{TERRAFORM}");
    world.write(&path, world.read(&path).replace("\"up\"", "\"down\""));
    world.run("runwitness verify --bundle-dir bundle").exits(2, "ASDEPLOY152");
}

#[test]
fn a_moved_tag_is_drift_and_an_execution_of_the_earlier_digest_is_refused() {
    let (world, tag) = (World::default(), format!("{REPOSITORY}:v1"));
    world.google.deploy(JOB, applied(&job_intent()).with(&expand("C/image"), &*tag));
    world.apply(&[job_intent(), observation()]);
    let _controller = world.controller("");
    assert_eq!(world.reaches(INTENT, "TagUnreadable")["state"], "Unknown");

    let first = world.google.push(&tag, "first");
    world.apply(&[in_container(job_intent(), "/image", first)]);
    world.reaches(INTENT, "Matched");
    let earlier = world.google.executed(JOB, Outcome::Succeeded);
    let second = world.google.push(&tag, "second");
    assert_eq!(world.check(INTENT)["driftedFields"], json!(["containers.app.image"]));

    world.apply(&[in_container(job_intent(), "/image", second)]);
    world.reaches(INTENT, "Matched");
    world.bind(OBSERVATION, &earlier);
    let refused = world.reaches(OBSERVATION, "OtherImage");
    assert!(is_stalled(&refused) && !refused.to_string().contains("child"));
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    world.reaches(OBSERVATION, "Succeeded");
}

#[test]
fn the_access_policy_bounds_what_a_job_or_a_service_runs_as() {
    let world = World::default();
    world.write(
        "policy.yaml",
        "- {namespaces: ['*'], projects: [demo-project], serviceAccounts: ['migrator@*']}",
    );
    let _controller = world.controller("--access-policy policy.yaml");
    world.apply(&[job_intent(), service()]);
    world.reaches(INTENT, "Missing");
    assert!(is_stalled(&world.reaches("svi/orders-staging", "AccountNotAllowed")));

    let account = format!("/spec/job{TASK}/serviceAccount");
    for (name, pointer, value, reason) in [
        ("owner", &*account, json!("owner@demo-project.iam.gserviceaccount.com"), "AccountNotAllowed"),
        ("default", &*account, json!(null), "AccountNotAllowed"),
        ("abroad", "/spec/job/name", json!(JOB.replace(PROJECT, "other-project")), "ProjectNotAllowed"),
    ] {
        let spec = json!({"sourceRevision": REVISION, "jobRefs": [{"name": name}]});
        world.apply(&[
            job_intent().with("/metadata/name", name).with(pointer, value),
            manifest("DeploymentIntent", name, spec),
        ]);
        for kind in ["mji", "dpi"] {
            let status = world.reaches(&format!("{kind}/{name}"), reason);
            assert!(is_stalled(&status) && status["bundle"].is_null());
        }
    }
}
