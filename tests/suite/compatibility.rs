//! The current build against each recorded release in `tests/fixtures/releases`.

use std::collections::BTreeSet;

use runwitness_testbed::release;

use crate::prelude::*;

/// The names that were taken away on purpose. `CHANGELOG.md` has the upgrade step of each.
const RETIRED: [&str; 5] = [
    "RUNWITNESS_EVIDENCE",
    "RUNWITNESS_IGNORE_EVIDENCE_FIELD",
    "RUNWITNESS_FOR",
    "RUNWITNESS_SHOW_VALUES",
    "RUNWITNESS_NOT_SECRET",
];

/// One of the recorded files, from each release.
fn recorded(file: &str) -> Vec<Value> {
    let releases = std::fs::read_dir(repository("tests/fixtures/releases")).unwrap();
    let files = releases.map(|release| read(release.unwrap().path().join(file)));
    let recorded: Vec<Value> = files.map(|text| serde_json::from_str(&text).unwrap()).collect();
    assert!(!recorded.is_empty());
    recorded
}

/// Creates an object at the generation that it was stored at, and gives its new UID.
fn create_at_generation(world: &World, stored: &Value) -> String {
    let object = stored.clone().without("/status").without("/metadata/uid").without("/metadata/namespace");
    let field =
        if object["kind"] == "ExecutionObservation" { "/spec/pollInterval" } else { "/spec/interval" };
    for generation in 1..stored["metadata"]["generation"].as_u64().unwrap() {
        world.apply(&[object.clone().with(field, format!("{generation}h"))]);
    }
    let created = world.plane.admin.apply(&world.namespace, &object);
    assert_eq!(created["metadata"]["generation"], stored["metadata"]["generation"]);
    text(&created["metadata"]["uid"]).to_owned()
}

fn name_of(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]))
}

/// A namespace that holds what a release stored. The API server picks UIDs, so references are rewritten.
fn restore(objects: &Value, google: &Value) -> World {
    let world = World::default();
    world.google.can(ACCOUNT, "{}");
    world.google.state().resources = serde_json::from_value(google.clone()).unwrap();
    let mut rewritten = objects.to_string();
    for object in items(objects).iter().filter(|object| object["kind"] != "ConfigMap") {
        rewritten =
            rewritten.replace(text(&object["metadata"]["uid"]), &create_at_generation(&world, object));
    }
    for object in serde_json::from_str::<Vec<Value>>(&rewritten).unwrap() {
        if object["kind"] == "ConfigMap" {
            world.apply(&[object
                .with("/apiVersion", "v1")
                .without("/metadata/uid")
                .without("/metadata/namespace")]);
        } else {
            let stored = json!({"status": object["status"]});
            world.patch(&format!("{}/status", name_of(&object)), stored);
        }
    }
    world
}

/// Asserts that `current` has all that `released` has. It may have more members, and reworded prose.
#[track_caller]
fn assert_keeps(released: &Value, current: &Value, path: &str) {
    const MAY_CHANGE: [&str; 4] = ["message", "observedAt", "lastHandledReconcileAt", "uid"];
    match (released, current) {
        (Value::Object(members), Value::Object(_)) => {
            for (key, member) in members {
                let path = format!("{path}/{key}");
                if MAY_CHANGE.contains(&key.as_str()) {
                    assert_eq!(member.is_string(), current[key].is_string(), "{path}");
                } else {
                    assert_keeps(member, &current[key], &path);
                }
            }
        }
        (Value::Array(before), Value::Array(now)) if before.len() == now.len() => {
            for (index, (before, now)) in before.iter().zip(now).enumerate() {
                assert_keeps(before, now, &format!("{path}/{index}"));
            }
        }
        _ => assert_eq!(released, current, "{path}"),
    }
}

#[test]
fn stored_objects_keep_their_verdicts_bundles_and_revisions_and_no_name_is_gone() {
    for (index, objects) in recorded("objects.json").iter().enumerate() {
        let world = restore(objects, &recorded("google.json")[index]);
        // If a final verdict were read again, it would now be lost.
        world.google.state().resources.retain(|name, _| !name.contains("/executions/"));
        let controller = world.controller("--reads-per-minute 0");

        for object in items(objects).iter().filter(|object| object["kind"] != "ConfigMap") {
            let mut released = object["status"].clone();
            if object["kind"] == "PreviewRevision" {
                // It is a hash of the service's UID, among other things.
                released = released.without("/subjectDigest");
            }
            let mut current = world.check(&name_of(object));
            // No recorded release has this condition.
            current["conditions"].as_array_mut().unwrap().retain(|it| it["type"] != "RunsReviewed");
            assert_keeps(&released, &current, &name_of(object));
        }
        assert!(world.google.reads("/executions/").is_empty());
        let bundle_writes = world.proxy.writes().into_iter().filter(|write| write.stored["data"].is_object());
        assert_eq!(bundle_writes.map(|write| write.path).collect::<Vec<_>>(), [""; 0]);
        for map in items(objects).iter().filter(|object| object["kind"] == "ConfigMap") {
            assert_eq!(world.get(&name_of(map)).unwrap()["data"], map["data"]);
        }

        let current = release::public_names(&world, &controller);
        for (list, released) in recorded("names.json")[index].as_object().unwrap() {
            let names =
                |list: &Value| items(list).iter().map(|name| text(name).to_owned()).collect::<BTreeSet<_>>();
            assert!(!names(released).is_empty(), "{list}");
            let mut gone = &names(released) - &names(&current[list]);
            gone.retain(|name| !RETIRED.iter().any(|retired| name.ends_with(retired)));
            assert_eq!(gone, BTreeSet::new(), "gone from {list}");
        }
        let (released, mut now) =
            (&recorded("cluster-commands.json")[index], release::cluster_commands(&world));
        // Newer checks come after the released ones.
        now["doctor"]["json"]["checks"]
            .as_array_mut()
            .unwrap()
            .truncate(items(&released["doctor"]["json"]["checks"]).len());
        assert_keeps(released, &now, "");
    }
}

#[test]
fn a_receipt_with_predicate_v1_verifies_for_what_it_records() {
    let desk = Desk::default();
    let verify = |flags: &str| {
        let mut command = desk.command(&format!("runwitness verify-receipt --key key.pub {flags}"));
        Ran::of(command.current_dir(repository("tests/fixtures/predicate-v1")))
    };
    let place = format!("--project {PROJECT} --region {REGION} --job orders-migrate");
    verify("signed.json --bundle-dir bundle").ok();
    verify(&format!("signed.json {place} --image {IMAGE}")).ok();
    verify(&format!("signed.json {place} --image {}", image("other"))).exits(1, "another image");
    verify(&format!("signed.json {place} --image {IMAGE} --environment staging"))
        .exits(1, "names no environment");
    verify("failure.json --bundle-dir bundle").exits(1, "its verdict is Failed");
}

#[test]
fn each_command_prints_what_it_printed() {
    for released in recorded("offline-commands.json") {
        assert_keeps(&released, &release::offline_commands(), "");
    }
}

#[test]
fn service_bundles_keep_their_revision_names_and_all_that_they_held() {
    let current = release::service_bundles();
    let parse = |file: &Value| serde_json::from_str::<Value>(text(file)).unwrap();
    for released in recorded("service-bundles.json") {
        for (case, files) in released.as_object().unwrap() {
            assert!(
                files.as_object().unwrap().keys().eq(current[case].as_object().unwrap().keys()),
                "{case}"
            );
            assert_eq!(current[case]["foundations.tf.json"], files["foundations.tf.json"], "{case}");
            // A plan lists more of its changes, and a request records what was declared.
            let mut plan = parse(&files["service.plan.json"]).without("/files/next-request.json");
            // A live probe's path is no longer stored, since it can hold a token.
            for change in plan["changes"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .filter(|change| change["before"]["path"].is_string())
            {
                change.set("/before/path", Value::Null);
            }
            let mut now = parse(&current[case]["service.plan.json"]);
            let was_listed =
                |change: &Value| items(&plan["changes"]).iter().any(|it| it["field"] == change["field"]);
            now["changes"].as_array_mut().unwrap().retain(was_listed);
            assert_keeps(&plan, &now, case);
            if let Some(request) = files.get("next-request.json") {
                let record = "/body/template/annotations/runwitness.dev~1declared";
                assert_eq!(
                    parse(&current[case]["next-request.json"]).without(record),
                    parse(request),
                    "{case}"
                );
            }
        }
    }
}

/// Version 0.2.0 wrote these, of a synthetic release.
#[test]
fn a_receipt_of_a_release_from_version_0_2_verifies_for_what_it_records() {
    let (desk, folder) = (Desk::default(), repository("tests/fixtures/release-v1"));
    let verify = |file: &str, flags: &str| {
        let image =
            format!("{REPOSITORY}@sha256:2bf2805f9caaf941ec8149ded8cd42ad24c419cb7a00a022ea4577fe3f4108bf");
        let line = format!(
            "runwitness verify-receipt {file} --key key.pub --project {PROJECT} --region {REGION} --image {image} --service orders {flags}"
        );
        Ran::of(desk.command(&line).current_dir(&folder))
    };
    verify("plain.json", "--job migrate").exits(0, "proven         order");
    verify("plain.json", "--job migrate --before-traffic --max-age 36500d").ok();
    verify("plain.json", "--job migrate --revision orders-00001-abc").exits(1, "--revision");
    verify("overridden-variable.json", "--job migrate --update-env-vars BUILD=1").ok();
    verify("overridden-variable.json", "--job migrate").exits(1, "override of env.BUILD");
    verify("overridden-args.json", "").ok();
    verify("overridden-args.json", "--job migrate").exits(1, "made with an override of args");
    verify("overridden-args.json", "--job migrate --args up").exits(1, "does not record the value");
}
