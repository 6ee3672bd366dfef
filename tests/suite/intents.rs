//! An intent in the cluster: its status, its checks and its ConfigMaps.

use crate::prelude::*;

#[test]
fn objects_arrive_in_any_order_and_the_intent_goes_from_missing_to_matched_to_drifted() {
    let world = World::default();
    let mut controller = world.controller("");
    world.apply(&[observation(), intent().with("/spec/interval", "10s")]);
    assert!(!is_stalled(&world.reaches(INTENT, "WaitingForProfile")));
    world.apply(&[profile().with("/spec/secrets", json!({}))]);
    assert!(!is_stalled(&world.reaches(INTENT, "BindingMissing")));
    world.apply(&[profile()]);
    assert_eq!(condition(&world.reaches(INTENT, "Missing"), "Ready")["reason"], "AwaitingApply");

    // Nothing asks for these checks. The interval brings them.
    world.google.deploy(JOB, job());
    assert_eq!(world.reaches(INTENT, "Matched")["authorization"], "not-independently-verified");
    world.google.edit(JOB, "/template/template/maxRetries", 3);
    assert_eq!(world.reaches(INTENT, "Drifted")["driftedFields"], json!(["execution.retries"]));
    until("the Event", || {
        world.list("Event").iter().any(|event| event["reason"] == "Drifted" && event["type"] == "Warning")
    });
    world.run("kubectl get mji").exits(0, "ASDEPLOY161");

    assert_eq!((controller.get("/healthz").status, controller.is_ready()), (200, true));
    controller.signal(Signal::TERM);
    assert_eq!((controller.wait(), controller.records("stopped").len()), (0, 1));
}

#[test]
fn unchanged_checks_polls_and_a_restart_write_nothing() {
    let world = deployed_world();
    world.edit(INTENT, json!({"interval": "10s"}));
    let controller = world.controller("");
    world.reaches(INTENT, "Matched");
    let execution = running(&world);
    // The first check after a run has started takes note of it.
    world.check(INTENT);
    let announced = |reason| world.proxy.writes().iter().any(|write| write.stored["reason"] == reason);
    until("the Events", || ["Valid", "Matched", "Running"].into_iter().all(announced));
    let writes = world.proxy.writes().len();
    let checks = || world.google.reads(":getIamPolicy").len();
    let polls = || world.google.reads(&execution).len();
    until("two more checks", || checks() >= 3 && polls() >= 20);

    drop(controller);
    let (checks_before, polls_before) = (checks(), polls());
    let _controller = world.controller("");
    until("a check after the restart", || checks() > checks_before && polls() > polls_before + 1);
    assert_eq!(world.proxy.writes().len(), writes);
}

#[test]
fn only_parity_modes_read_and_ready_when_rendered_ignores_drift() {
    let world = World::default();
    let _controller = world.controller("");
    world.apply(&[profile(), intent().with("/spec/parity", "None")]);
    assert!(is_ready(&world.reaches(INTENT, "Rendered")));
    world.edit(INTENT, json!({"parity": "Owned", "suspend": true}));
    assert!(!is_ready(&world.reaches(INTENT, "Suspended")) && world.google.reads("").is_empty());
    world.edit(INTENT, json!({"suspend": false, "readyWhen": "Rendered"}));
    assert!(is_ready(&world.reaches(INTENT, "Missing")));
    world.edit(INTENT, json!({"environment": "production"}));
    assert!(is_stalled(&world.reaches(INTENT, "ASDEPLOY134")));
}

#[test]
fn five_bundles_are_kept_and_any_that_an_open_observation_pins() {
    let world = deployed_world();
    let _controller = world.controller("");
    let first = config_map_of(&world.reaches(INTENT, "Matched"));
    let execution = running(&world);
    for release in 0..7 {
        world.edit(INTENT, json!({"image": image(&release.to_string())}));
        world.reaches(INTENT, "Drifted");
    }
    until("the pruning", || world.config_maps().len() == 6);
    assert!(world.get(&first).is_some());
    world.google.finish(&execution, Outcome::Succeeded);
    assert_eq!(world.reaches(OBSERVATION, "Superseded")["previous"][0]["state"], "Succeeded");
    until("the pinned bundle to go", || world.get(&first).is_none());
    assert_eq!((world.config_maps().len(), items(&world.status(INTENT)["history"]).len()), (5, 4));
}

#[test]
fn the_config_map_is_immutable_owned_and_free_of_gitops_labels() {
    let world = deployed_world();
    let tracking =
        json!({"app.kubernetes.io/instance": "orders", "kustomize.toolkit.fluxcd.io/name": "orders"});
    let annotations =
        json!({"argocd.argoproj.io/tracking-id": "orders", "meta.helm.sh/release-name": "orders"});
    world.patch(INTENT, json!({"metadata": {"labels": tracking, "annotations": annotations}}));
    let _controller = world.controller("");
    let map = world.get(&config_map_of(&world.reaches(INTENT, "Matched"))).unwrap();
    let (metadata, owner) = (&map["metadata"], world.get(INTENT).unwrap());
    assert_eq!(
        metadata["labels"],
        json!({"app.kubernetes.io/managed-by": "runwitness", "runwitness.dev/bundle": "mji"})
    );
    assert_eq!(
        json!([map["immutable"], metadata["annotations"], metadata["ownerReferences"][0]["controller"]]),
        json!([true, null, true])
    );
    assert_eq!(metadata["ownerReferences"][0]["uid"], owner["metadata"]["uid"]);
}

#[test]
fn a_deleted_or_replaced_config_map_returns_byte_for_byte() {
    let world = deployed_world();
    let controller = world.controller("");
    let name = config_map_of(&world.reaches(INTENT, "Matched"));
    let original = world.get(&name).unwrap();
    let restored =
        || until("the bundle", || world.get(&name).is_some_and(|map| map["data"] == original["data"]));
    world.delete(&name);
    restored();

    drop(controller);
    world.delete(&name);
    let forged = original
        .clone()
        .with("/data/gcp-cloud-run-migration.tf.json", "{}")
        .without("/metadata/resourceVersion");
    world.plane.admin.expect(Method::POST, &object_path(&world.namespace, "ConfigMap"), &forged);
    world.run("runwitness export mji/migrate --out bundle --timeout 5s").exits(2, "absent or altered");
    let _controller = world.controller("");
    restored();
}

#[test]
fn a_config_map_that_is_not_ours_is_left_alone_and_an_orphan_of_ours_is_taken_over() {
    let world = deployed_world();
    let digest = {
        world.render(&[profile(), intent()]);
        digest(world.read("bundle/gcp-cloud-run-migration.plan.json"))
    };
    let name = format!("migrate-mji-{}", &digest[7..19]);
    let object = format!("ConfigMap/{name}");
    world.apply(&[json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name},
        "data": {"theirs": "LEAKMARK"},
    })]);
    let theirs = world.get(&object);
    let _controller = world.controller("");
    assert!(!is_stalled(&world.reaches(INTENT, "ConfigMapNotOurs")));
    assert_eq!(world.get(&object), theirs);
    world.delete(&object);
    world.reaches(INTENT, "Matched");

    let uid = || world.get(&object).unwrap()["metadata"]["uid"].take();
    let orphan = uid();
    world.run("kubectl delete mji/migrate --cascade=orphan").ok();
    world.apply(&[intent()]);
    world.reaches(INTENT, "Matched");
    let owner = world.get(&object).unwrap()["metadata"]["ownerReferences"][0]["uid"].take();
    assert_eq!((uid(), owner), (orphan, world.get(INTENT).unwrap()["metadata"]["uid"].take()));
}

#[test]
fn an_exhausted_quota_or_an_oversized_bundle_renders_nothing() {
    let world = deployed_world();
    let quota = |count: &str| {
        let spec = json!({"hard": {"configmaps": count}});
        world.apply(&[
            json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "maps"}, "spec": spec}),
        ]);
        until("the quota", || world.status("ResourceQuota/maps")["hard"]["configmaps"] == count);
    };
    quota("0");
    let _controller = world.controller("");
    let status = world.reaches(INTENT, "ConfigMapNotWritable");
    assert!(!is_stalled(&status) && status["bundle"].is_null());
    quota("1");
    world.reaches(INTENT, "Matched");

    world.edit(INTENT, json!({"args": vec!["a".repeat(1000); 400]}));
    assert!(is_stalled(&world.reaches(INTENT, "RW103")));
    world.run("runwitness export mji/migrate --out bundle").exits(2, "RW103");
}

#[test]
fn deletion_needs_no_controller_and_the_garbage_collector_takes_the_bundles() {
    let world = deployed_world();
    let controller = world.controller("");
    world.reaches(INTENT, "Matched");
    running(&world);
    drop(controller);
    world.google.fail("", Fault::Hang, ALWAYS);
    assert_eq!(world.config_maps().len(), 1);
    world.run("kubectl delete runwitness --all --timeout 60s").exits(0, "deleted");
    until("the garbage collector", || world.config_maps().is_empty());
}
