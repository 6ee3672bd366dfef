//! `plan`, without a cluster.

use runwitness_core::{
    deploy::service::ServiceIntent,
    google::{
        recording::Recording,
        service::{Progress, Service, ServiceId},
    },
};

use crate::{prelude::*, rollouts::shares, schemas};

pub fn plan(desk: &Desk, manifest: &Value) -> Ran {
    desk.write_manifests("service.yaml", std::slice::from_ref(manifest));
    desk.run("runwitness plan -f service.yaml --out plan --json")
}

pub fn fields(plan: &Ran) -> Vec<String> {
    items(&plan.json()["plans"][0]["plan"]["changes"])
        .iter()
        .map(|change| text(&change["field"]).to_owned())
        .collect()
}

/// Carries out the planned request in the simulator.
pub fn carry_out(desk: &Desk) {
    desk.google.put_service(SERVICE, desk.read_json("plan/next-request.json")["body"].take());
}

/// Plans and applies until nothing is left, and gives the number of requests that it took.
pub fn converge(desk: &Desk, manifest: &Value) -> usize {
    let done = (0..4).find(|_| {
        let planned = plan(desk, manifest);
        assert_ne!(planned.code, 2, "{planned:?}");
        (planned.code == 1).then(|| carry_out(desk)).is_none()
    });
    done.expect("three requests are enough")
}

pub fn serving_desk() -> (Desk, String) {
    let desk = Desk::default();
    desk.google.can(ACCOUNT, "{}");
    assert_eq!(converge(&desk, &service()), 1);
    let revision = format!("{SERVICE}/revisions/{}", desk.google.revisions(SERVICE)[0]);
    (desk, revision)
}

#[test]
fn planning_after_applying_gives_no_change_for_seeded_sequences() {
    let (desk, _) = serving_desk();
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..40 {
        let earlier = desk
            .google
            .revisions(SERVICE)
            .into_iter()
            .filter(|name| !name.contains("-pr-"))
            .collect::<Vec<_>>();
        let (percent, before) = (random.u8(1..100), shares(&desk));
        let traffic = match random.u8(..4) {
            0 => Value::Null,
            1 => json!({"canary": {"percent": percent}}),
            2 => {
                json!({
                    "split": [{"target": random.choice(earlier), "percent": percent}, {"target": "latest", "percent": 100 - percent}],
                })
            }
            _ => {
                converge(
                    &desk,
                    &preview(&format!("pr-{}", percent % 3)).with("/spec/copyLiveTemplate", true),
                );
                assert_eq!(shares(&desk), before);
                continue;
            }
        };
        let manifest = service()
            .with("/spec/service/image", image(&random.u8(..4).to_string()))
            .with("/spec/traffic", traffic);
        converge(&desk, &manifest);
        assert_eq!(fields(&plan(&desk, &manifest)), [""; 0]);
    }
}

#[test]
fn each_changed_setting_is_named_and_only_the_templates_make_a_revision() {
    let (desk, _) = serving_desk();
    for (field, value, makes_revision) in [
        ("image", json!(image("next")), true),
        ("port", json!(9000), true),
        ("cpu", json!(2), true),
        ("cpuIdle", json!(false), true),
        ("memory", json!("1Gi"), true),
        ("timeoutSeconds", json!(60), true),
        ("concurrency", json!(1), true),
        ("minInstances", json!(1), true),
        ("maxInstances", json!(20), true),
        ("env.MODE", json!("LEAKMARK-other"), true),
        ("env.SCHEMA", json!(null), true),
        ("healthCheck.liveness", json!({"enabled": false}), true),
        ("healthCheck.startup", json!({"failureThreshold": 1}), true),
        ("ingress", json!("internal"), false),
    ] {
        let planned =
            plan(&desk, &service().with(&format!("/spec/service/{}", field.replace('.', "/")), value))
                .exits(1, "RW211");
        assert_eq!(fields(&planned), if makes_revision { vec![field, "traffic"] } else { vec![field] });
        assert_eq!(desk.read_json("plan/next-request.json")["body"]["template"].is_object(), makes_revision);
        checks::no_leak("the changes", &planned.json()["plans"][0]["plan"]["changes"].to_string());
    }
    let respelt = service()
        .with("/spec/service/cpu", "1000m")
        .with("/spec/service/memory", "0.5Gi")
        .with("/spec/sourceRevision", NEXT_REVISION);
    plan(&desk, &respelt).exits(0, "no_change");
}

#[test]
fn a_split_back_is_never_held_even_to_a_revision_of_the_same_commit() {
    let (desk, _) = serving_desk();
    let old = desk.google.revisions(SERVICE).remove(0);
    let next = service().with("/spec/service/image", image("next"));
    converge(&desk, &next);
    let unproven = |manifest: &Value, target: &str| {
        let manifest =
            manifest.clone().with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}}));
        plan(&desk, &manifest.with("/spec/traffic/split/-", json!({"target": target, "percent": 100})))
    };
    // The second is the reverted manifest, whose own revision is the old one.
    unproven(&next, &old).exits(1, "RW211");
    unproven(&service(), "latest").exits(1, "RW211");
    carry_out(&desk);
    assert_eq!(shares(&desk), json!({old: 100}));
    unproven(&next, "latest").exits(2, "RW220");
}

#[test]
fn a_revision_must_have_the_contents_of_its_name_or_a_proven_child_image() {
    let (desk, revision) = serving_desk();
    desk.google.edit(&revision, "/containers/0/args", json!(["LEAKMARK"]));
    plan(&desk, &service()).exits(2, "RW217");
    desk.google.edit(&revision, "/containers/0/args", Value::Null);

    let index = json!({
        "manifests": [{"digest": digest("child"), "platform": {"os": "linux", "architecture": "amd64"}}],
    })
    .to_string();
    let manifest = service().with("/spec/service/image", image(&index));
    desk.google.state().children.insert(image(&index), image("child"));
    plan(&desk, &manifest).exits(1, "RW211");
    carry_out(&desk);
    plan(&desk, &manifest).exits(2, "RW218");
    desk.google.can(&format!("/v2/demo-project/apps/orders/manifests/{}", digest(&index)), index);
    assert_eq!(converge(&desk, &manifest), 1);
}

#[test]
fn what_cannot_be_known_gives_no_request_and_no_match() {
    let (desk, _) = serving_desk();
    let unknown = |manifest: &Value, code| {
        assert_eq!(plan(&desk, manifest).exits(2, code).json()["plans"][0]["plan"]["exact"], false);
        assert!(!desk.path("plan/next-request.json").exists());
    };
    for (part, fault, code) in [
        ("/services/", Fault::Garbage, "RW213"),
        ("/revisions/", Fault::Status(503), "ASDEPLOY157"),
        (":getIamPolicy", Fault::Status(403), "ASDEPLOY155"),
        ("/serviceAccounts/", Fault::Status(403), "service.serviceAccount"),
    ] {
        desk.google.fail(part, fault, ALWAYS);
        unknown(&service(), code);
        desk.google.heal();
    }
    desk.google.edit(SERVICE, "/trafficStatuses", Value::Null);
    unknown(&preview("pr-1"), "RW223");
    desk.google.edit(SERVICE, "/reconciling", true);
    unknown(&service(), "RW212");
}

#[test]
fn a_route_that_failed_is_replaced_and_a_public_binding_is_reported() {
    let (desk, _) = serving_desk();
    let before = shares(&desk);
    desk.google
        .put_service(SERVICE, json!({"traffic": [{"revision": "orders-staging-absent", "percent": 100}]}));
    assert_eq!((converge(&desk, &service()), shares(&desk)), (1, before));

    let policy = json!({"etag": "A", "bindings": [{"role": "roles/run.invoker", "members": ["allUsers"]}]});
    desk.google.state().policies.insert(SERVICE.into(), policy);
    plan(&desk, &service()).exits(1, "remove-iam-policy-binding orders-staging");
    plan(&desk, &service().with("/spec/service/public", true)).ok();
}

#[test]
fn the_offline_plan_is_the_controllers_byte_for_byte() {
    let (world, _controller) = crate::rollouts::service_world();
    world.apply(&[service()]);
    world.run("runwitness export svi/orders-staging --out exported").ok();
    plan(&world, &service()).exits(1, "RW210");
    assert_eq!(files(&world.path("plan")), files(&world.path("exported")));
    world.run("runwitness plan -f service.yaml").exits(1, "+ memory: \"512Mi\"");
}

fn id(name: &str) -> ServiceId {
    let mut id =
        ServiceIntent::validate(&serde_json::from_value(service()["spec"].take()).unwrap()).unwrap().id;
    id.name = runwitness_core::base::names::ResourceName::parse(name).unwrap();
    id
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn the_recorded_services_are_read_rightly() {
    // Whether it reconciles, whether it follows LATEST, what it asks for and what serves.
    for (file, name, expected) in [
        ("ready-defaults", "web", json!([false, true, {"web-00001-ct8": 100}, {"web-00001-ct8": 100}])),
        ("revision-failed", "web", json!([false, true, {"web-00001-ct8": 100}, {"web-00001-ct8": 100}])),
        ("traffic-reconciling", "api", json!([true, false, {"api-00001-527": 100}, {"api-00002-v7z": 100}])),
        (
            "pinned-older-revision",
            "api",
            json!([false, false, {"api-00001-527": 100}, {"api-00001-527": 100}]),
        ),
        ("full-settings", "shop", json!([false, true, {"shop-00001-cld": 100}, {"shop-00001-cld": 100}])),
    ] {
        let (id, mut replies, recorded) =
            (id(name), Recording::default(), recording(&format!("v2-service-{file}")));
        replies.add(id.request(), Ok(recorded.to_string().into()));
        let read = Service::read(&id, &replies).unwrap().unwrap();
        assert_eq!(
            json!([
                read.progress == Progress::Reconciling,
                !read.following_latest.is_empty(),
                read.requested.shares,
                read.serving.shares
            ]),
            expected,
            "{file}"
        );
        assert_eq!(json!(read.url), recorded["uri"]);
    }
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn the_recorded_server_defaults_cause_no_drift() {
    let desk = Desk::default();
    let renamed = |name: &str| {
        serde_json::from_str::<Value>(&recording(name).to_string().replace("web", "orders-staging")).unwrap()
    };
    let revision = renamed("v2-revision-ready");
    let workload = json!({
    "image": revision["containers"][0]["image"],
    "serviceAccount": revision["serviceAccount"],
    });
    desk.google
        .can(&format!("/v1/projects/{PROJECT}/serviceAccounts/{}", text(&revision["serviceAccount"])), "{}");
    desk.google.can(&format!("/v2/{}", text(&revision["name"])), &revision);
    let labels = json!({"managed-by": "runway", "runway-app": "orders", "runway-stage": "staging"});
    let planned = |recorded: &str, max_instances: u8| {
        desk.google.can(&format!("/v2/{SERVICE}"), renamed(recorded).with("/labels", labels.clone()));
        plan(&desk, &service().with("/spec/service", workload.clone().with("/maxInstances", max_instances)))
    };
    // The revision has no limit of its own, and Google has capped the service at 20.
    assert_eq!(fields(&planned("v2-service-ready-defaults", 20).ok()), [""; 0]);
    assert_eq!(
        fields(&planned("v2-service-ready-defaults", 100).exits(1, "RW211")),
        ["scaling.maxInstanceCount"]
    );
    // A newer revision failed, while this one still serves.
    assert_eq!(fields(&planned("v2-service-revision-failed", 20).exits(2, "RW224")), [""; 0]);
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn requests_and_the_simulators_services_fit_googles_schemas() {
    let (desk, schemas) = (Desk::default(), schemas::pinned("v2"));
    // Google's recorded replies have this field, which is newer than the pinned description.
    let schemas = schemas.with("/GoogleCloudRunV2Service/properties/sshEnabled/type", "boolean");
    crate::stacks::lay_foundations(&desk);
    plan(&desk, &crate::resolve::example(&desk, "staging")).exits(1, "RW210");
    carry_out(&desk);
    let revision = format!("{SERVICE}/revisions/{}", desk.google.revisions(SERVICE)[0]);
    for (schema, value) in [
        ("Service", desk.read_json("plan/next-request.json")["body"].take()),
        ("Service", desk.google.resource(SERVICE)),
        ("Revision", desk.google.resource(&revision)),
    ] {
        schemas::conforms(&schemas, &schemas[format!("GoogleCloudRunV2{schema}")], &value, schema);
    }
}
