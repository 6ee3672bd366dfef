//! A service in the cluster. The example script, with real curl, is the only writer.

use std::process::Command;

use crate::prelude::*;

pub const STAGE: &str = "svi/orders-staging";

pub fn service_world() -> (World, Controller) {
    let world = World::default();
    world.google.can(ACCOUNT, "{}");
    let controller = world.controller("--reads-per-minute 0");
    (world, controller)
}

pub fn apply_script(world: &World, object: &str) -> Command {
    let mut command = world.command("bash");
    command.arg(repository("examples/apply-service.sh")).arg(object);
    command
        .env("PLAN_DIR", object.replace('/', "-"))
        .env("POLL_SECONDS", "0.1")
        .env("TIMEOUT_SECONDS", "120");
    command
}

#[track_caller]
pub fn applies(world: &World, object: &str) -> Value {
    Ran::of(&mut apply_script(world, object)).exits(0, "no_change");
    let status = world.status(object);
    assert!(is_ready(&status) && status["action"] == "no_change");
    status
}

/// Asserts that the script stops with this code, and that there is no request to send.
#[track_caller]
pub fn is_held(world: &World, object: &str, code: &str) -> Value {
    Ran::of(&mut apply_script(world, object)).exits(1, code);
    assert!(!world.path(&object.replace('/', "-")).join("next-request.json").exists());
    world.reaches(object, code)
}

/// Each serving revision and its share, as the simulator has them.
pub fn shares(world: &Desk) -> Value {
    let statuses = world.google.resource(SERVICE)["trafficStatuses"].take();
    items(&statuses)
        .iter()
        .filter(|it| !it["percent"].is_null())
        .map(|it| (text(&it["revision"]), it["percent"].clone()))
        .collect()
}

fn next_release(traffic: Value) -> Value {
    json!({"sourceRevision": NEXT_REVISION, "service": {"image": image("next")}, "traffic": traffic})
}

#[test]
fn a_service_goes_from_absent_to_serving_canary_promoted_split_and_rolled_back() {
    let (world, _controller) = service_world();
    world.apply(&[service()]);
    assert_eq!(condition(&world.reaches(STAGE, "Missing"), "Ready")["reason"], "AwaitingApply");
    let first = applies(&world, STAGE);
    let old = text(&first["revision"]);
    assert_eq!((shares(&world), &first["url"]), (json!({old: 100}), &world.google.resource(SERVICE)["uri"]));

    world.edit(STAGE, next_release(json!({"canary": {"percent": 10}})));
    let canary = applies(&world, STAGE);
    let new = text(&canary["revision"]);
    assert_eq!(
        canary["serving"],
        json!([{"revision": old, "percent": 90}, {"revision": new, "percent": 10}])
    );
    let split = |old_share: u8| {
        json!({
            "split": [{"target": old, "percent": old_share}, {"target": "latest", "percent": 100 - old_share}],
        })
    };
    for (traffic, expected) in [
        (Value::Null, json!({new: 100})),
        (split(30), json!({old: 30, new: 70})),
        (split(100), json!({old: 100})),
    ] {
        world.edit(STAGE, json!({"traffic": traffic}));
        applies(&world, STAGE);
        assert_eq!(shares(&world), expected);
    }
    assert_eq!(world.google.revisions(SERVICE).len(), 2);
    for write in world.google.state().calls.iter().filter(|call| call.method != "GET") {
        assert!(
            write.agent.starts_with("curl/") && (write.method == "POST" || write.query.ends_with(",etag")),
            "{write:?}"
        );
    }
}

#[test]
fn drift_is_named_and_mended_and_a_quiet_service_writes_nothing() {
    let (world, controller) = service_world();
    world.apply(&[service().with("/spec/service/ingress", "all")]);
    applies(&world, STAGE);
    world.google.put_service(SERVICE, json!({"ingress": "INGRESS_TRAFFIC_INTERNAL_ONLY"}));
    let status = world.check(STAGE);
    assert_eq!(
        (&status["driftedFields"], &condition(&status, "Ready")["reason"]),
        (&json!(["ingress"]), &json!("ServiceDiffers"))
    );
    until("its series", || {
        controller.metric(&["resource_info", "ServiceIntent", r#"state="Drifted""#, "RW211"]) == 1.0
    });
    let settled = applies(&world, STAGE);
    assert_eq!(world.google.revisions(SERVICE).len(), 1);

    drop(controller);
    let controller = world.controller("");
    controller.has_checked("ServiceIntent");
    assert_eq!(world.status(STAGE), settled);
    world.edit(STAGE, json!({"suspend": true}));
    assert_eq!(condition(&world.reaches(STAGE, "Suspended"), "Rendered")["status"], "False");
}

#[test]
fn no_traffic_reaches_an_unproven_migration_and_a_rollback_needs_none() {
    let (world, _controller) = service_world();
    world.google.deploy(JOB, job());
    world.apply(&[service().with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}}))]);
    assert!(!is_stalled(&is_held(&world, STAGE, "RW220")));
    world.apply(&[profile(), intent(), observation()]);
    let migrate = |outcome, state| {
        world.bind(OBSERVATION, &world.google.executed(JOB, outcome));
        world.reaches(OBSERVATION, state);
    };
    migrate(Outcome::Succeeded, "Succeeded");
    let old = applies(&world, STAGE)["revision"].take();

    // The last release's success is not this one's.
    world.edit(STAGE, next_release(json!({"canary": {"percent": 10}})));
    is_held(&world, STAGE, "RW220");
    [INTENT, OBSERVATION]
        .iter()
        .for_each(|object| world.edit(object, json!({"sourceRevision": NEXT_REVISION})));
    world.edit(INTENT, json!({"image": image("next")}));
    world.google.edit(JOB, &format!("{CONTAINER}/image"), image("next"));
    world.status_when(INTENT, "rendered", |_| true);
    migrate(Outcome::Succeeded, "Succeeded");
    let new = applies(&world, STAGE)["revision"].take();

    // The promotion is planned, and then withdrawn: the migration has a newer bundle for this revision.
    world.edit(STAGE, json!({"traffic": null}));
    world.reaches(STAGE, "RW211");
    world.proxy.hold_watches("migrationjobintents");
    world.edit(INTENT, json!({"args": ["up", "LEAKMARK-arg", "--again"]}));
    world.run(&format!("runwitness export {STAGE} --out stale --timeout 500ms")).exits(2, "RW101");
    world.proxy.heal();
    is_held(&world, STAGE, "RW220");

    world.google.edit(JOB, &format!("{CONTAINER}/args/-"), "--again");
    migrate(Outcome::Failed, "Failed");
    for target in [text(&new), "canary", "latest"] {
        world.edit(STAGE, json!({"traffic": {"split": [{"target": target, "percent": 100}]}}));
        is_held(&world, STAGE, "RW220");
    }
    world.edit(STAGE, json!({"traffic": {"split": [{"target": old, "percent": 100}]}}));
    applies(&world, STAGE);
    assert_eq!(shares(&world), json!({text(&old): 100}));
}

#[test]
fn an_unlabelled_service_needs_adopt_and_anothers_is_a_conflict() {
    let (world, _controller) = service_world();
    world.google.put_service(
        SERVICE,
        unmanaged_service()
            .with("/template/containers/0/env/-", json!({"name": "OLD", "value": "live-value"})),
    );
    world.apply(&[service()]);
    assert!(is_stalled(&is_held(&world, STAGE, "RW214")));
    world.edit(STAGE, json!({"adopt": true}));
    assert!(is_stalled(&is_held(&world, STAGE, "RW226")));
    world.edit(STAGE, json!({"discard": ["env.OLD"]}));
    assert!(items(&world.reaches(STAGE, "RW211")["driftedFields"]).contains(&json!("env.OLD")));
    applies(&world, STAGE);
    assert_eq!(world.google.resource(SERVICE)["labels"]["team"], "payments");
    assert!(world.proxy.writes().iter().all(|write| !write.stored.to_string().contains("live-value")));

    world.google.edit(SERVICE, "/labels/runway-stage", "production");
    assert_eq!(is_held(&world, STAGE, "RW215")["action"], "conflict");
    assert!(!world.path("svi-orders-staging/foundations.tf.json").exists());
}

#[test]
fn a_failed_revision_gets_no_traffic_and_a_new_commit_tries_again() {
    let (world, _controller) = service_world();
    world.apply(&[service()]);
    applies(&world, STAGE);
    let before = shares(&world);
    world.google.state().broken_images.insert(image("next"));
    world.edit(STAGE, next_release(Value::Null));
    assert!(is_stalled(&is_held(&world, STAGE, "RW216")) && shares(&world) == before);
    world.google.state().broken_images.clear();
    world.edit(STAGE, json!({"sourceRevision": "c".repeat(40)}));
    applies(&world, STAGE);
    assert_eq!(world.google.revisions(SERVICE).len(), 3);
}

#[test]
fn an_empty_secret_holds_the_rollout_and_the_newest_version_is_pinned() {
    let (world, _controller) = service_world();
    let secret = "/v1/projects/demo-project/secrets/connection";
    world.apply(&[service().with("/spec/service/secrets/DATABASE_URL/secret", "connection")]);
    is_held(&world, STAGE, "RW221");
    let grant = json!({
        "role": "roles/secretmanager.secretAccessor",
        "members": ["serviceAccount:orders@demo-project.iam.gserviceaccount.com"],
    });
    world.google.can(&format!("{secret}:getIamPolicy"), json!({"bindings": [grant]}));
    world.google.can(&format!("{secret}/versions"), "{}");
    is_held(&world, STAGE, "RW219");
    world.google.can(
        &format!("{secret}/versions"),
        json!({"versions": [{"name": "s/versions/10"}, {"name": "s/versions/9"}]}),
    );
    applies(&world, STAGE);
    let env = world.google.resource(SERVICE)["template"]["containers"][0]["env"].take();
    assert!(items(&env).contains(&secret_variable("DATABASE_URL", "connection", "10")));
    assert!(world.google.reads(":access").is_empty());
}

#[test]
fn the_access_policy_covers_a_services_other_projects() {
    let world = World::default();
    world.write("policy.yaml", format!("- {{namespaces: ['*'], projects: [{PROJECT}]}}"));
    let _controller = world.controller("--access-policy policy.yaml");
    world.apply(&[
        service().with("/spec/service/secrets/DSN/secret", "projects/other-project/secrets/dsn"),
        preview("pr-1").with("/spec/project", "other-project"),
    ]);
    [STAGE, "prv/pr-1"].iter().for_each(|object| assert!(is_stalled(&is_held(&world, object, "RW102"))));
    assert!(world.google.reads("other-project").is_empty());
    world.run("runwitness doctor").exits(0, "ok    Read access for ServiceIntent/orders-staging");
}

#[test]
fn export_refuses_a_forged_request_to_another_service() {
    let (world, controller) = service_world();
    world.apply(&[service()]);
    let status = world.reaches(STAGE, "Missing");
    drop(controller);
    let mut map = world.get(&config_map_of(&status)).unwrap();
    let request =
        text(&map["data"]["next-request.json"]).replace("serviceId=orders-staging", "serviceId=billing");
    let hash = |text: &str| digest(text).replace("sha256:", "");
    let plan = text(&map["data"]["service.plan.json"])
        .replace(&hash(text(&map["data"]["next-request.json"])), &hash(&request));
    (map["data"]["next-request.json"], map["data"]["service.plan.json"]) = (json!(request), json!(plan));
    world.apply(&[map.clone().with("/metadata", json!({"name": "forged"}))]);
    let artifacts: Value = map["data"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, it)| json!({"name": name, "sha256": hash(text(it))}))
        .collect();
    world.patch(&format!("{STAGE}/status"), json!({
        "status": {"bundle": {"configMapName": "forged", "digest": digest(&plan), "artifacts": artifacts}},
    }));
    world.run(&format!("runwitness export {STAGE} --out plan")).exits(2, "RW240");
    assert!(!world.path("plan").exists());
}
