//! Adopting a service that another tool deployed.

use crate::{prelude::*, rollouts::*, service_drift::marked, service_plans::*};

const STOREFRONT: &str = "projects/demo-project/locations/us-central1/services/storefront";
const ADOPTED: &str = "svi/storefront";

/// The service of `tests/fixtures/service.yaml`, as the v2 API has it.
fn as_gcloud_deployed(image: &str) -> Value {
    let container = json!({
        "image": image,
        "command": ["gunicorn"],
        "args": ["--bind", ":8000", "shop.wsgi"],
        "env": [{"name": "MODE", "value": "web"}],
        "ports": [{"containerPort": 8000}],
        "resources": {"limits": {"cpu": "2", "memory": "1Gi"}, "cpuIdle": true, "startupCpuBoost": true},
        "volumeMounts": [{"name": "cloudsql", "mountPath": "/cloudsql"}],
    });
    let interface = json!({"network": "private", "subnetwork": "data", "tags": ["db"]});
    json!({
        "labels": {"team": "shop"},
        "client": "gcloud",
        "ingress": "INGRESS_TRAFFIC_INTERNAL_ONLY",
        "customAudiences": ["https://shop.example"],
        "template": {
            "labels": {"team": "shop", "tier": "web", "client.knative.dev/nonce": "abcdefghij"},
            "scaling": {"minInstanceCount": 1, "maxInstanceCount": 100},
            "maxInstanceRequestConcurrency": 40,
            "timeout": "120s",
            "serviceAccount": "orders@demo-project.iam.gserviceaccount.com",
            "sessionAffinity": true,
            "vpcAccess": {"networkInterfaces": [interface], "egress": "ALL_TRAFFIC"},
            "containers": [container],
            "volumes": [{"name": "cloudsql", "cloudSqlInstance": {"instances": ["demo-project:us-central1:orders"]}}],
        },
    })
}

fn adopt(desk: &Desk, source: &str) -> Ran {
    desk.run(&format!("runwitness adopt {source} --source-revision {REVISION}"))
}

fn deployed(service: Value) -> Desk {
    let desk = Desk::default();
    desk.google.can(ACCOUNT, "{}");
    desk.google.put_service(STOREFRONT, service);
    desk
}

#[test]
fn it_keeps_every_setting_through_a_release_a_canary_a_promotion_and_a_rollback() {
    let (world, _controller) = service_world();
    world.google.put_service(STOREFRONT, as_gcloud_deployed(IMAGE));
    let before = world.google.resource(STOREFRONT);
    world.write("adopted.yaml", adopt(&world, STOREFRONT).ok().stdout);
    world.run("kubectl apply -f adopted.yaml").ok();
    assert_eq!(world.reaches(ADOPTED, "RW211")["driftedFields"], json!(["labels"]));
    let original = applies(&world, ADOPTED)["revision"].take();
    let owned = json!({"team": "shop", "managed-by": "runway", "runway-app": "storefront", "runway-stage": "production"});
    let after = world.google.resource(STOREFRONT);
    assert_eq!(
        [&after["labels"], &after["template"], &after["traffic"]],
        [&owned, &before["template"], &before["traffic"]]
    );

    let step = |spec: Value| {
        world.edit(ADOPTED, spec);
        let status = applies(&world, ADOPTED);
        let live = world.google.resource(STOREFRONT);
        for key in ["labels", "ingress", "customAudiences", "scaling"] {
            assert_eq!(live[key], after[key], "{key}");
        }
        for share in items(&status["serving"]) {
            let revision =
                world.google.resource(&format!("{STOREFRONT}/revisions/{}", text(&share["revision"])));
            // The service's cap of 20 was the limit in effect.
            let may_change =
                ["/containers/0/image", "/scaling/maxInstanceCount", "/labels/client.knative.dev~1nonce"];
            for (pointer, value) in
                leaves(&before["template"]).iter().filter(|(at, _)| !may_change.contains(&&**at))
            {
                assert_eq!(revision.pointer(pointer), Some(value), "{pointer}");
            }
        }
        status
    };
    let released = step(json!({"service": {"image": image("second")}}))["revision"].take();
    let canary = step(json!({"service": {"image": image("third")}, "traffic": {"canary": {"percent": 10}}}));
    assert_eq!(canary["canaryUrl"], "https://canary---storefront-k3x9q-uc.a.run.app");
    let promoted = step(json!({"traffic": null}));
    let served_before =
        json!([{"revision": released, "percent": 90}, {"revision": original, "percent": 100}]);
    assert_eq!([&promoted["servedBefore"], &promoted["canaryUrl"]], [&served_before, &Value::Null]);
    let rolled_back = step(json!({"traffic": {"split": [{"target": released, "percent": 100}]}}));
    assert_eq!(rolled_back["serving"], json!([{"revision": released, "percent": 100}]));
}

#[test]
fn an_intent_that_forgets_the_database_is_refused() {
    let desk = deployed(as_gcloud_deployed(IMAGE));
    let forgetful = service().with("/spec/name", "storefront").with("/spec/adopt", true);
    let refused = plan(&desk, &forgetful).exits(2, "RW226");
    assert!(
        ["- cloudSql", "- vpc.subnet", "- command"]
            .iter()
            .all(|change| marked(&refused).contains(&change.to_string()))
    );
    assert!(!desk.path("plan/next-request.json").exists());
}

#[test]
fn a_description_gives_the_same_intent_in_either_form() {
    let desk = Desk::default();
    let pinned = desk.google.push(&format!("{REPOSITORY}:v1"), "build");
    desk.google.put_service(STOREFRONT, as_gcloud_deployed(&pinned));
    let by_name = adopt(&desk, STOREFRONT).ok().stdout;
    desk.write("v1.yaml", read(repository("tests/fixtures/service.yaml")));
    desk.write("v2.json", desk.google.resource(STOREFRONT).to_string());
    for file in ["v1.yaml", "v2.json"] {
        assert_eq!(adopt(&desk, &format!("--evidence {file}")).exits(0, "service.public").stdout, by_name);
    }
    desk.write("v1.yaml", desk.read("v1.yaml").replace("sessionAffinity", "invented"));
    adopt(&desk, "--evidence v1.yaml").exits(2, "run.googleapis.com/invented");
}

#[test]
fn sidecars_secrets_buckets_a_split_and_another_tools_label_are_adopted_too() {
    let mut live = as_gcloud_deployed(IMAGE).with("/labels/managed-by", "github-actions");
    let probe =
        json!({"tcpSocket": {"port": 5432}, "periodSeconds": 5, "timeoutSeconds": 3, "failureThreshold": 24});
    for (pointer, value) in [
        ("/containers/0/name", json!("web")),
        ("/containers/0/dependsOn", json!(["proxy"])),
        ("/containers/0/livenessProbe", json!({"httpGet": {"path": "/up"}})),
        ("/containers/0/env/-", secret_variable("DSN", "dsn", "3")),
        ("/containers/0/volumeMounts/-", json!({"name": "key", "mountPath": "/keys"})),
        ("/containers/0/volumeMounts/-", json!({"name": "files", "mountPath": "/files"})),
        ("/volumes/-", json!({"name": "key", "secret": {"secret": "key", "items": [{"path": "key.pem"}]}})),
        ("/volumes/-", json!({"name": "files", "gcs": {"bucket": "files", "readOnly": true}})),
        ("/containers/-", json!({"name": "proxy", "image": image("proxy"), "startupProbe": probe})),
    ] {
        live.set(&format!("/template{pointer}"), value);
    }
    let desk = deployed(as_gcloud_deployed(&image("older")));
    desk.google.put_service(STOREFRONT, live);
    let [older, newer] = desk.google.revisions(STOREFRONT).try_into().unwrap();
    let traffic =
        json!([{"revision": newer, "percent": 70}, {"revision": older, "percent": 30, "tag": "blue"}]);
    desk.google.put_service(STOREFRONT, json!({"traffic": traffic}));
    let public = json!({"etag": "A", "bindings": [{"role": "roles/run.invoker", "members": ["allUsers"]}]});
    desk.google.state().policies.insert(STOREFRONT.into(), public);

    let manifest = yaml(&adopt(&desk, STOREFRONT).ok().stdout).remove(0);
    assert_eq!(manifest["spec"]["service"]["public"], true);
    // Its secrets have no version here, which is no change to the service.
    assert_eq!(marked(&plan(&desk, &manifest).exits(1, "RW211")), ["+ labels"]);
}

#[test]
fn what_cannot_be_declared_or_printed_is_named() {
    for (pointer, value, exit, part) in [
        ("/template/containers/0/env/0", json!({"name": "DB_PASS", "value": "LEAKMARK"}), 2, "env.DB_PASS"),
        ("/template/containers/0/args/-", json!("--password=LEAKMARK"), 2, "containers.0.args"),
        ("/template/volumes/-", json!({"name": "scratch", "emptyDir": {}}), 2, "(volumes.scratch)"),
        ("/template/encryptionKey", json!("key"), 2, "(encryptionKey)"),
        ("/scaling", json!({"scalingMode": "MANUAL"}), 2, "(scaling.scalingMode)"),
        ("/defaultUriDisabled", json!(true), 0, "RW225"),
    ] {
        let ran = adopt(&deployed(as_gcloud_deployed(IMAGE).with(pointer, value)), STOREFRONT);
        let ran = ran.exits(exit, &part.replace("containers.0", "containers.orders-1"));
        checks::no_leak("the manifest", &ran.stdout);
    }
    adopt(&Desk::default(), STOREFRONT).exits(2, "no such service");
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn the_recorded_services_are_adopted_or_refused_by_name() {
    let desk = Desk::default();
    let given =
        format!("--evidence service.json --image us-docker.pkg.dev/cloudrun/container/hello@{}", digest(""));
    desk.write("service.json", recording("v2-service-ready-defaults").to_string());
    adopt(&desk, &given).exits(0, "maxInstances: 20");
    desk.write("service.json", recording("v2-service-full-settings").to_string());
    adopt(&desk, &format!("{given} --not-secret EMPTY")).exits(2, "(volumes.scratch)");
    desk.write("service.json", recording("v2-service-pinned-older-revision").to_string());
    adopt(&desk, &given).exits(2, "another one serves");
}
