//! Previews in the cluster.

use crate::{prelude::*, rollouts::*};

const PREVIEW: &str = "prv/pr-1";

fn variables_of(world: &World, revision: &Value) -> Vec<String> {
    let revision = world.google.resource(&format!("{SERVICE}/revisions/{}", text(revision)));
    items(&revision["containers"][0]["env"])
        .iter()
        .map(|variable| text(&variable["name"]).to_owned())
        .collect()
}

fn tagged(world: &World, tag: &str) -> Value {
    let service = world.google.resource(SERVICE);
    items(&service["trafficStatuses"]).iter().find(|status| status["tag"] == tag).cloned().unwrap_or_default()
}

/// Sends a planned request as it is, and gives the HTTP status.
fn send(world: &World, request: &Value) -> String {
    let url = text(&request["url"]).replace("https://run.googleapis.com", &world.google.url());
    let mut curl = world.command(&format!(
        "curl -s -o /dev/null -w %{{http_code}} -X PATCH {url} --oauth2-bearer {}",
        simulator::PIPELINE_TOKEN
    ));
    Ran::of(curl.args(["--json", &request["body"].to_string()])).ok().stdout
}

#[test]
fn two_previews_and_a_rollout_race_on_one_service() {
    let (world, _controller) = service_world();
    world.apply(&[service()]);
    let old = applies(&world, STAGE)["revision"].take();
    let traffic = world.google.resource(SERVICE)["traffic"].take();
    let foreign = traffic[0].clone().without("/percent").with("/tag", "blue");
    world.google.put_service(SERVICE, json!({"traffic": traffic.with("/-", foreign)}));
    world.edit(STAGE, json!({"service": {"image": image("next")}}));
    world.apply(&[preview("pr-1"), preview("pr-2")]);

    // All three plan on one etag, so only the first request can land.
    let objects = [PREVIEW, "prv/pr-2", STAGE];
    let requests = objects.map(|object| {
        world.run(&format!("runwitness export {object} --out plan")).ok();
        world.read_json("plan/next-request.json")
    });
    assert_eq!(requests.each_ref().map(|request| send(&world, request)), ["200", "409", "409"]);
    assert_eq!(send(&world, &requests[0]), "409");
    for mut script in objects.map(|object| world.spawn(&mut apply_script(&world, object))) {
        assert_eq!(script.wait(), 0, "{}", script.log());
    }

    let [one, two, stage] = objects.map(|object| world.check(object));
    assert!([&one, &two, &stage].into_iter().all(is_ready));
    assert_eq!(
        (shares(&world), world.google.revisions(SERVICE).len()),
        (json!({text(&stage["revision"]): 100}), 4)
    );
    assert_eq!((&tagged(&world, "blue")["revision"], &stage["undeclaredTags"]), (&old, &json!(["blue"])));
    for (status, tag, variable) in [(&one, "pr-1", "ONLY_pr_1"), (&two, "pr-2", "ONLY_pr_2")] {
        assert_eq!(
            (&status["url"], &status["revision"]),
            (&tagged(&world, tag)["uri"], &tagged(&world, tag)["revision"])
        );
        assert_eq!(variables_of(&world, &status["revision"]), ["MODE", "SCHEMA", variable]);
    }
    assert_eq!(variables_of(&world, &stage["revision"]), ["MODE", "SCHEMA"]);
    for target in world.google.state().served.iter().flat_map(items) {
        assert!(target["percent"].is_null() || !text(&target["revision"]).contains("-pr-"), "{target}");
    }

    world.edit(STAGE, json!({"traffic": {"split": [{"target": "pr-1", "percent": 100}]}}));
    is_held(&world, STAGE, "RW222");
}

#[test]
fn latest_is_pinned_only_on_request_and_no_preview_inherits_anothers_variables() {
    let (world, _controller) = service_world();
    world.apply(&[preview("pr-1"), preview("pr-2")]);
    assert!(!is_stalled(&is_held(&world, PREVIEW, "RW237")));
    world.google.put_service(SERVICE, unmanaged_service());
    let before = shares(&world);
    let refused = is_held(&world, PREVIEW, "RW230");
    let message = text(&condition(&refused, "Stalled")["message"]);
    assert!(
        refused["state"] == "Refused"
            && ["pinLatest", "--to-latest", "--to-revisions"].iter().all(|part| message.contains(part))
    );

    world.edit(PREVIEW, json!({"pinLatest": true}));
    assert_eq!(applies(&world, PREVIEW)["revision"], refused["revision"]);
    assert_eq!(variables_of(&world, &applies(&world, "prv/pr-2")["revision"]), ["ONLY_pr_2"]);
    assert_eq!(shares(&world), before);
}

#[test]
fn a_live_templates_values_are_copied_only_on_request_and_a_secret_never() {
    let (world, _controller) = service_world();
    let with_variable = |name| {
        unmanaged_service().with("/template/containers/0/env/-", json!({"name": name, "value": "live-value"}))
    };
    world.google.put_service(SERVICE, with_variable("API_TOKEN"));
    world.apply(&[preview("pr-1").with("/spec/pinLatest", true).with("/spec/copyLiveTemplate", true)]);
    is_held(&world, PREVIEW, "RW232");
    world.edit(PREVIEW, json!({"copyLiveTemplate": false}));
    world.google.put_service(SERVICE, with_variable("REGION"));
    is_held(&world, PREVIEW, "RW231");
    assert!(world.proxy.writes().iter().all(|write| !write.stored.to_string().contains("live-value")));

    world.edit(PREVIEW, json!({"copyLiveTemplate": true, "container": "absent"}));
    is_held(&world, PREVIEW, "RW236");
    world.edit(PREVIEW, json!({"container": null, "secrets": {"DSN": {"secret": "dsn"}}}));
    assert_eq!(variables_of(&world, &applies(&world, PREVIEW)["revision"]), ["REGION", "ONLY_pr_1", "DSN"]);
}

#[test]
fn a_preview_is_approved_drifts_returns_and_is_removed() {
    let (world, _controller) = service_world();
    world.apply(&[service(), preview("pr-1").with("/spec/production", true)]);
    let stage = applies(&world, STAGE)["revision"].take();
    let approve = |revision: &Value| {
        world.patch(PREVIEW, json!({"metadata": {"annotations": {"runwitness.dev/approved": revision}}}))
    };
    approve(&stage);
    let revision = is_held(&world, PREVIEW, "RW233")["revision"].take();
    approve(&revision);
    applies(&world, PREVIEW);

    let traffic = world.google.resource(SERVICE)["traffic"].take();
    for (edited, state, code) in [
        (traffic.clone().with("/1/revision", stage), "Changed", "RW235"),
        (traffic.without("/1"), "Missing", "RW234"),
    ] {
        world.google.put_service(SERVICE, json!({"traffic": edited}));
        let status = world.check(PREVIEW);
        assert_eq!(
            json!([status["state"], status["diagnosticCode"], status["url"]]),
            json!([state, code, null])
        );
        assert_eq!(applies(&world, PREVIEW)["revision"], revision);
    }
    // The approval was for other contents.
    world.edit(PREVIEW, json!({"env": null}));
    is_held(&world, PREVIEW, "RW233");

    world.edit(PREVIEW, json!({"ensure": "Absent", "production": false}));
    assert_eq!(world.check(STAGE)["undeclaredTags"], json!(["pr-1"]));
    applies(&world, PREVIEW);
    assert!(
        tagged(&world, "pr-1").is_null()
            && world.google.revisions(SERVICE).len() == 2
            && is_ready(&world.check(STAGE))
    );
}

#[test]
fn the_tag_of_a_deleted_preview_is_removed_once_discard_names_it() {
    let (world, _controller) = service_world();
    world.apply(&[service().with("/spec/discard/-", "traffic.tags.pr-*"), preview("pr-1"), preview("pr-2")]);
    for object in [STAGE, PREVIEW, "prv/pr-2", STAGE] {
        applies(&world, object);
    }
    let traffic = world.google.resource(SERVICE)["traffic"].take();
    let foreign = traffic[0].clone().without("/percent").with("/tag", "blue");
    world.google.put_service(SERVICE, json!({"traffic": traffic.with("/-", foreign)}));

    // A preview that is only invalid still holds its tag.
    world.edit("prv/pr-2", json!({"container": "Not A Name"}));
    world.delete(PREVIEW);
    assert_eq!(world.reaches(STAGE, "RW211")["driftedFields"], json!(["traffic.tags.pr-1"]));
    applies(&world, STAGE);
    assert_eq!(["pr-1", "pr-2", "blue"].map(|tag| tagged(&world, tag).is_object()), [false, true, true]);
}

#[test]
fn a_tag_is_removed_with_no_image_and_with_no_object_at_all() {
    let (world, _controller) = service_world();
    world.apply(&[service(), preview("pr-1"), preview("pr-2")]);
    for object in [STAGE, PREVIEW, "prv/pr-2"] {
        applies(&world, object);
    }
    world.write_manifests("imageless.yaml", &[preview("pr-3").without("/spec/image")]);
    world.run("kubectl apply -f imageless.yaml").exits(1, "ASDEPLOY102");
    world.run("runwitness validate -f imageless.yaml").exits(2, "ASDEPLOY102");
    world.edit(PREVIEW, json!({"ensure": "Absent", "image": null}));
    applies(&world, PREVIEW);

    let remove = format!("runwitness plan --service {SERVICE} --remove-tag pr-2 --out plan");
    world.run(&remove).exits(1, "- traffic.tags.pr-2");
    crate::service_plans::carry_out(&world);
    world.run(&remove).exits(0, "no_change");
    assert!(tagged(&world, "pr-1").is_null() && tagged(&world, "pr-2").is_null());
}

#[test]
fn an_edit_reconciles_only_the_objects_of_its_own_service() {
    let (world, controller) = service_world();
    for index in 0..12 {
        let name = format!("app{index}-staging");
        world.apply(&[
            service().with("/metadata/name", &*name).with("/spec/app", format!("app{index}")),
            preview(&format!("pr-{index}")).with("/spec/service", &*name),
        ]);
        world.reaches(&format!("svi/{name}"), "Missing");
        world.reaches(&format!("prv/pr-{index}"), "RW237");
    }
    // A suspended service is due for no check, so only an edit can reconcile it.
    for index in 0..12 {
        world.edit(&format!("svi/app{index}-staging"), json!({"suspend": true}));
        world.reaches(&format!("svi/app{index}-staging"), "Suspended");
    }
    world.queue_is_worked_off();
    let reconciles = || controller.metric(&["reconcile_total", "ServiceIntent"]);
    let before = reconciles();
    world.edit(PREVIEW, json!({"image": image("edited")}));
    world.reaches(PREVIEW, "RW237");
    world.queue_is_worked_off();
    assert_eq!(reconciles() - before, 1.0);
}

#[test]
fn not_secret_vouches_for_a_name_in_the_live_template() {
    let desk = Desk::default();
    let variable = json!({"name": "TOKEN_URL", "value": "https://login.example"});
    desk.google.put_service(SERVICE, unmanaged_service().with("/template/containers/0/env/-", variable));
    let manifest = preview("pr-1").with("/spec/pinLatest", true).with("/spec/copyLiveTemplate", true);
    crate::service_plans::plan(&desk, &manifest).exits(2, "RW232");
    crate::service_plans::plan(&desk, &manifest.with("/spec/notSecret/-", "TOKEN_URL")).exits(1, "RW234");
}
