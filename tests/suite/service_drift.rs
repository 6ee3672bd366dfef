//! Drift of a service fails closed, and a plan removes nothing unlisted or unasked.

use crate::{
    prelude::*,
    rollouts::shares,
    schemas::{Fields, changed, filled, pinned},
    service_plans::*,
};

/// An intent with every setting that reaches the service or its template.
fn rich_service() -> Value {
    let settings = json!({
        "command": ["serve"],
        "args": ["LEAKMARK-arg"],
        "cloudSql": ["orders", "other-project:europe-west1:audit"],
        "vpc": {"network": "private", "subnet": "data", "networkTags": ["db"], "egress": "all-traffic"},
        "labels": {"team": "orders"},
        "sessionAffinity": true,
        "startupCpuBoost": true,
        "customAudiences": ["https://orders.example"],
        "executionEnvironment": "gen2",
        "billing": "instance-based",
    });
    let mut manifest = service();
    for (key, value) in settings.as_object().unwrap() {
        manifest["spec"]["service"][key] = value.clone();
    }
    manifest
}

fn rich_desk() -> Desk {
    let desk = Desk::default();
    desk.google.can(ACCOUNT, "{}");
    assert_eq!(converge(&desk, &rich_service()), 1);
    desk
}

/// Each change of a plan, with its mark.
pub fn marked(plan: &Ran) -> Vec<String> {
    let changes = plan.json()["plans"][0]["plan"]["changes"].take();
    items(&changes)
        .iter()
        .map(|change| format!("{} {}", text(&change["mark"]), text(&change["field"])))
        .collect()
}

/// Makes a revision from the service's template as gcloud would, and gives it all traffic.
fn update_by_hand(desk: &Desk, edit: impl FnOnce(Value) -> Value) {
    let template =
        desk.google.resource(SERVICE)["template"].take().without("/revision").with("/client", "gcloud");
    let latest = json!([{"type": "TRAFFIC_TARGET_ALLOCATION_TYPE_LATEST", "percent": 100}]);
    desk.google.put_service(SERVICE, json!({"template": edit(template), "traffic": latest}));
}

#[test]
fn the_new_settings_reach_google_the_foundations_and_previews() {
    let desk = rich_desk();
    let live = desk.google.resource(SERVICE);
    let instances = json!(["demo-project:us-central1:orders", "other-project:europe-west1:audit"]);
    let interface = json!({"network": "private", "subnetwork": "data", "tags": ["db"]});
    let of_template = [
        ("/volumes/0", json!({"name": "cloudsql", "cloudSqlInstance": {"instances": instances}})),
        ("/containers/0/volumeMounts/0", json!({"name": "cloudsql", "mountPath": "/cloudsql"})),
        ("/vpcAccess", json!({"networkInterfaces": [interface], "egress": "ALL_TRAFFIC"})),
        ("/containers/0/command", json!(["serve"])),
        ("/containers/0/resources/startupCpuBoost", json!(true)),
        ("/sessionAffinity", json!(true)),
        ("/executionEnvironment", json!("EXECUTION_ENVIRONMENT_GEN2")),
        ("/labels/team", json!("orders")),
    ];
    assert_eq!(
        json!([live["labels"]["team"], live["customAudiences"]]),
        json!(["orders", ["https://orders.example"]])
    );

    desk.write_manifests(
        "both.yaml",
        &[rich_service().with("/spec/foundations/enableApis", true), preview("pr-1")],
    );
    desk.run("runwitness plan -f both.yaml --out both").exits(1, "RW234");
    let of_preview = desk.read_json("both/prv-pr-1/next-request.json")["body"]["template"].take();
    for (pointer, value) in &of_template {
        assert_eq!(
            [live["template"].pointer(pointer), of_preview.pointer(pointer)],
            [Some(value); 2],
            "{pointer}"
        );
    }
    let foundations = desk.read("both/svi-orders-staging/foundations.tf.json");
    assert!(foundations.contains("sqladmin.googleapis.com") && foundations.contains("other-project"));
    assert_eq!(foundations.matches("roles/cloudsql.client").count(), 2);

    let connector = rich_service().with("/spec/service/vpc", json!({"connector": "private"}));
    converge(&desk, &connector);
    let expected =
        json!({"connector": format!("{PLACE}/connectors/private"), "egress": "PRIVATE_RANGES_ONLY"});
    assert_eq!(desk.google.resource(SERVICE)["template"]["vpcAccess"], expected);
}

#[test]
fn settings_that_contradict_each_other_are_refused() {
    let world = World::default();
    for (key, value, part, is_admitted) in [
        ("vpc", json!({"connector": "a", "subnet": "b"}), "or connector", false),
        ("vpc", json!({"egress": "all-traffic"}), "or connector", false),
        ("vpc", json!({"network": "${a}"}), "service.vpc.network", true),
        ("cloudSql", json!(["a:b"]), "service.cloudSql[0]", true),
        ("cpuIdle", json!(true), "contradicts cpuIdle", true),
        ("labels", json!({"runway-app": "other"}), "service.labels.runway-app", true),
    ] {
        world.write_manifests("bad.yaml", &[rich_service().with(&format!("/spec/service/{key}"), value)]);
        world.run("runwitness validate -f bad.yaml").exits(2, part);
        assert_eq!(world.run("kubectl create --dry-run=server -f bad.yaml").code == 0, is_admitted, "{key}");
    }
}

#[test]
fn a_deleted_line_needs_no_discard_even_after_another_tool_has_deployed() {
    let desk = rich_desk();
    let everything = [
        "- labels.team",
        "- customAudiences",
        "- args",
        "- cloudSql",
        "- command",
        "~ cpuIdle",
        "- executionEnvironment",
        "- sessionAffinity",
        "- startupCpuBoost",
        "- vpc.egress",
        "- vpc.networkTags",
        "- vpc.subnet",
        "~ traffic",
    ];
    assert_eq!(marked(&plan(&desk, &service()).exits(1, "RW211")), everything);
    desk.run("runwitness plan -f service.yaml").exits(1, "\n  - args\n");

    update_by_hand(&desk, |template| {
        template
            .with("/containers/0/env/-", json!({"name": "BY_HAND", "value": "LEAKMARK"}))
            .with("/volumes/0/cloudSqlInstance/instances/-", "demo-project:us-central1:replica")
    });
    plan(&desk, &service()).exits(2, "never declared (cloudSql, env.BY_HAND)");
    assert!(!desk.path("plan/next-request.json").exists());
    plan(&desk, &service().with("/spec/discard/-", "env.*")).exits(2, "never declared (cloudSql)");
    converge(&desk, &service().with("/spec/discard", json!(["env.BY_HAND", "cloudSql"])));
    let live = desk.google.resource(SERVICE);
    for pointer in ["/labels/team", "/customAudiences", "/template/labels/team", "/template/volumes"] {
        assert_eq!(live.pointer(pointer), None, "{pointer}");
    }
}

#[test]
fn a_revision_with_no_record_matches_and_loses_a_line_only_by_discard() {
    let (desk, revision) = serving_desk();
    desk.google.edit(&revision, "/annotations/runwitness.dev~1declared", Value::Null);
    plan(&desk, &service()).ok();
    let shorter = service().without("/spec/service/env/SCHEMA");
    plan(&desk, &shorter).exits(2, "RW226");
    plan(&desk, &shorter.with("/spec/discard/-", "env.SCHEMA")).exits(1, "env.SCHEMA");
}

#[test]
fn a_promotion_and_a_rollback_list_what_the_traffic_loses() {
    let (desk, _) = serving_desk();
    let first = desk.google.revisions(SERVICE).remove(0);
    update_by_hand(&desk, |template| template.with("/vpcAccess/connector", "private"));
    let next = service().with("/spec/service/image", image("next"));
    converge(&desk, &next.clone().with("/spec/traffic/canary/percent", 10).with("/spec/discard/-", "vpc"));

    plan(&desk, &next).exits(2, "never declared (vpc.connector, vpc.egress)");
    let rollback = next.with("/spec/traffic/split/-", json!({"target": first, "percent": 100}));
    assert_eq!(
        marked(&plan(&desk, &rollback).exits(1, "RW211")),
        ["- vpc.connector", "- vpc.egress", "~ traffic"]
    );
    carry_out(&desk);
    assert_eq!(shares(&desk), json!({first: 100}));
}

#[test]
fn a_setting_that_cannot_be_declared_stays_and_is_unknown_until_it_is_discarded_or_accepted() {
    let (desk, _) = serving_desk();
    desk.google.put_service(SERVICE, json!({"binaryAuthorization": {"useDefault": true}}));
    let next = service().with("/spec/service/image", image("next"));
    while plan(&desk, &next).code == 1 {
        carry_out(&desk);
    }
    plan(&desk, &next).exits(2, "does not declare (binaryAuthorization)");
    assert_eq!(desk.google.resource(SERVICE)["template"]["containers"][0]["image"], image("next"));
    desk.run("runwitness plan -f service.yaml --ignore-evidence-field binaryAuthorization").ok();

    let discarding = next.with("/spec/discard/-", "binaryAuthorization");
    assert_eq!(marked(&plan(&desk, &discarding)), ["- binaryAuthorization"]);
    assert_eq!(converge(&desk, &discarding), 1);
}

#[test]
fn a_field_that_google_adds_is_unknown_and_is_not_dropped_unasked() {
    for (of_revision, pointer, path) in [
        (false, "/invented", "(invented)"),
        (false, "/scaling/invented", "(scaling.invented)"),
        (false, "/traffic/0/invented", "(traffic.invented)"),
        (false, "/template/invented", "(template.invented)"),
        (true, "/invented", "(invented)"),
    ] {
        let (desk, revision) = serving_desk();
        desk.google.edit(if of_revision { &revision } else { SERVICE }, pointer, true);
        plan(&desk, &service()).exits(2, "ASDEPLOY175").exits(2, path);
        let next = plan(&desk, &service().with("/spec/service/image", image("next")));
        next.exits(
            if of_revision { 2 } else { 1 },
            if of_revision { "never declared (invented)" } else { "RW211" },
        );
    }
}

/// Sets each field of Google's schema in turn on the live service and its revision, and changes each that is set.
pub fn assert_no_change_to_a_service_is_green(schemas: &Value) {
    // None of these can change what runs, who reaches it or how it scales.
    const HARMLESS: [&str; 9] = [
        "client",
        "clientVersion",
        "launchStage",
        "description",
        "annotations",
        "labels",
        "etag",
        "name",
        "revision",
    ];
    let desk = rich_desk();
    let revision = format!("{SERVICE}/revisions/{}", desk.google.revisions(SERVICE)[0]);
    let mut tried = 0;
    for (resource, schema) in
        [(SERVICE, "GoogleCloudRunV2Service"), (&revision, "GoogleCloudRunV2RevisionTemplate")]
    {
        let (live, full) =
            (desk.google.resource(resource), filled(schemas, &schemas[schema], "", Fields::Writable));
        for (pointer, value) in leaves(&full.without("/template")) {
            let top = pointer.split('/').nth(1).unwrap();
            let other = match (pointer.as_str(), live.pointer(&pointer)) {
                // Cloud Run names the container, a tag is another writer's, and a revision's name implies its type.
                ("/containers/0/name" | "/traffic/0/tag" | "/traffic/0/type", _) => continue,
                _ if HARMLESS.contains(&top) => continue,
                ("/ingress", _) => value,
                ("/scaling/maxInstanceCount", _) => json!(7),
                (_, Some(set)) => changed(set),
                (_, None) => value,
            };
            let mut edited = live.clone();
            set_within_lists(&mut edited, &pointer, other);
            desk.google.state().resources.insert(resource.into(), edited);
            assert_ne!(plan(&desk, &rich_service()).code, 0, "{schema}{pointer}");
            tried += 1;
        }
        desk.google.state().resources.insert(resource.into(), live);
    }
    assert!(tried > 100, "{tried}");
    desk.google.edit(SERVICE, "/labels/team", "other");
    plan(&desk, &rich_service()).exits(1, "(labels.team)");
}

/// Like `set`, but it makes the first item of a list that is not there.
fn set_within_lists(document: &mut Value, pointer: &str, value: Value) {
    let parents = pointer.match_indices("/0").map(|(at, _)| &pointer[..at]);
    for list in parents {
        if document.pointer(list).is_none() {
            document.set(list, json!([null]));
        }
    }
    document.set(pointer, value);
}

#[test]
fn changing_any_classed_field_of_a_live_service_is_never_no_change() {
    assert_no_change_to_a_service_is_green(&pinned("v2"));
}
