//! A stack that uses every foundation: its checks, its OpenTofu and its drawing. The replies are synthetic.

use std::collections::BTreeSet;

use crate::{prelude::*, resolve::example, service_plans::*};

const HOSTILE: &str = r#"${upper("a")} %{if true}b%{endif} "] --> x["<b>`#"#;

/// The replies of a project in which the example's staging foundations are all in place.
pub fn lay_foundations(desk: &Desk) {
    let email = "orders@demo-project.iam.gserviceaccount.com";
    let grant = |role: &str, member: &str| json!({"role": format!("roles/{role}"), "members": [member]});
    let (account, labels) = (
        format!("serviceAccount:{email}"),
        json!({"managed-by": "runway", "runway-app": "orders", "runway-stage": "staging"}),
    );
    let google = &desk.google;
    google.can(ACCOUNT, json!({"description": "managed-by=runway app=orders stage=staging role=runtime"}));
    google.can("/v3/projects/demo-project", json!({"name": format!("projects/{PROJECT_NUMBER}")}));
    google.can(
        "/v3/effectiveTags",
        json!({"effectiveTags": [{"namespacedTagValue": "demo-project/team/payments"}]}),
    );
    google.can(&format!("/v1/{PLACE}/repositories/apps"), json!({"format": "DOCKER"}));
    google.can(
        "/bigquery/v2/projects/demo-project/datasets/analytics",
        json!({"access": [{"role": "WRITER", "userByEmail": email}]}),
    );
    let bucket = "/storage/v1/b/demo-project-orders-staging-uploads";
    google.can(bucket, json!({
        "projectNumber": PROJECT_NUMBER, "location": "US-CENTRAL1", "storageClass": "STANDARD", "versioning": {"enabled": true},
        "iamConfiguration": {"uniformBucketLevelAccess": {"enabled": true}, "publicAccessPrevention": "enforced"},
        "lifecycle": {"rule": [{"action": {"type": "Delete"}, "condition": {"age": 30}}]},
        "labels": labels.clone().with("/cost-centre", "0420"),
    }));
    google.can(&format!("{bucket}/iam"), json!({"bindings": [grant("storage.objectUser", &account)]}));
    for id in ["orders-connection-staging", "certificate"] {
        let secret = format!("/v1/projects/demo-project/secrets/{id}");
        let bindings = [
            grant("secretmanager.secretAccessor", &account),
            grant("secretmanager.secretVersionAdder", "group:dba@example.com"),
        ];
        google.can(&secret, json!({"labels": labels}));
        google.can(&format!("{secret}:getIamPolicy"), json!({"bindings": bindings}));
        google.can(&format!("{secret}/versions"), json!({"versions": [{"name": "s/versions/3"}]}));
    }
}

fn steps(plan: &Ran, check: &str) -> BTreeSet<String> {
    items(&plan.json()["plans"][0]["plan"]["steps"])
        .iter()
        .filter(|it| it["check"] == check)
        .map(|it| text(&it["field"]).to_owned())
        .collect()
}

#[test]
fn the_whole_stack_is_held_bootstrapped_and_then_matched() {
    let desk = Desk::default();
    let manifest = example(&desk, "staging").with("/spec/service/bootstrap/image", image("placeholder"));
    let manifest = manifest.with("/spec/traffic/canary/percent", 10);
    desk.google.can("/v3/projects/demo-project", json!({"name": format!("projects/{PROJECT_NUMBER}")}));
    desk.google.can("/v1/projects/demo-project/services/pubsub.googleapis.com", json!({"state": "DISABLED"}));
    assert_eq!(steps(&plan(&desk, &manifest).exits(1, "RW221"), "pending").len(), 15);
    assert!(
        !desk.path("plan/next-request.json").exists()
            && !desk.read("plan/foundations.tf.json").contains("cloud_run")
    );

    desk.google.state().canned.clear();
    lay_foundations(&desk);
    plan(&desk, &manifest).exits(1, "RW210");
    carry_out(&desk);
    let created = desk.google.resource(SERVICE);
    assert_eq!(
        json!([created["ingress"], created["template"]["containers"][0]["image"]]),
        json!(["INGRESS_TRAFFIC_INTERNAL_ONLY", image("placeholder")])
    );
    plan(&desk, &manifest).exits(1, "(service.tags.demo-project/exposure)");

    let tags = ["team/payments", "exposure/internal"]
        .map(|tag| json!({"namespacedTagValue": format!("demo-project/{tag}")}));
    desk.google.can("/v3/effectiveTags", json!({"effectiveTags": tags}));
    for _request in ["revision", "traffic"] {
        plan(&desk, &manifest).exits(1, "RW211");
        carry_out(&desk);
    }
    plan(&desk, &manifest).exits(1, "(service.iap)");
    let agent = format!("serviceAccount:service-{PROJECT_NUMBER}@gcp-sa-iap.iam.gserviceaccount.com");
    desk.google.state().policies.insert(
        SERVICE.into(),
        json!({"etag": "A", "bindings": [{"role": "roles/run.invoker", "members": [agent]}]}),
    );
    let unverified = steps(&plan(&desk, &manifest).ok(), "not-independently-verified");
    assert_eq!(
        Vec::from_iter(unverified),
        ["service.iap.members", "service.identity.roles[0]", "service.otelCollector"]
    );

    assert!(crate::rollouts::shares(&desk).as_object().unwrap().values().eq([&json!(100)]));
    let manifest = manifest.without("/spec/traffic");
    plan(&desk, &manifest).exits(1, "(traffic.tags.canary)");
    carry_out(&desk);

    let containers = desk.google.resource(SERVICE)["template"]["containers"].take();
    assert_eq!(
        (&containers[0]["name"], &containers[0]["dependsOn"]),
        (&json!("app"), &json!(["otel-collector", "proxy"]))
    );
    for (pointer, value, field) in [
        ("/sidecars/proxy/args", json!(["LEAKMARK"]), "sidecars.proxy.args"),
        ("/sidecars/proxy/healthCheck/port", json!(1), "sidecars.proxy.healthCheck.startup"),
        ("/otelCollector/config", json!("{}"), "sidecars.otel-collector.env.OTELCOL_CONFIG"),
        ("/secrets/certificate/version", json!(3), "secretFiles./etc/tls/client.pem"),
        ("/volumes/uploads/mountPath", json!("/data"), "volumes.uploads"),
    ] {
        assert_eq!(
            fields(&plan(&desk, &manifest.clone().with(&format!("/spec/service{pointer}"), value))),
            [field, "traffic"]
        );
    }
    plan(&desk, &manifest.with("/spec/foundations/buckets/uploads/deleteAfterDays", 7))
        .exits(1, "(foundations.buckets.uploads)");
}

#[test]
fn opentofu_validates_every_foundation_and_keeps_text_as_text() {
    let desk = Desk::default();
    let labels = json!({"managed-by": "runway", "runway-app": "orders", "runway-stage": "staging"});
    desk.google.put_service(SERVICE, unmanaged_service().with("/labels", labels));
    let staging = example(&desk, "staging").with("/spec/service/identity/displayName", HOSTILE);
    let public = staging.clone().without("/spec/service/iap").with("/spec/service/public", true);
    let mut types = BTreeSet::new();
    for manifest in [&public, &staging] {
        plan(&desk, manifest);
        desk.tofu_init("plan/foundations.tf.json");
        desk.tofu("validate").ok();
        types.extend(
            desk.read_json("plan/foundations.tf.json")["resource"].as_object().unwrap().keys().cloned(),
        );
        // The second round finds them in place, so it imports ours, and leaves out the repository and two bindings.
        lay_foundations(&desk);
    }
    assert_eq!(types.len(), 13, "{types:?}");
    let second = desk.read_json("plan/foundations.tf.json");
    assert_eq!([&second["import"], &second["removed"]].map(|blocks| items(blocks).len()), [4, 3]);

    // Nothing exists, so OpenTofu can plan without a read.
    let desk = Desk::default();
    plan(&desk, &staging.without("/spec/foundations/tags"));
    desk.tofu_init("plan/foundations.tf.json");
    desk.tofu("plan -out plan").ok();
    let planned = desk.tofu("show -json plan").ok().json();
    assert!(
        items(&planned["resource_changes"])
            .iter()
            .any(|change| change["change"]["after"]["display_name"] == HOSTILE)
    );
}

#[test]
fn describe_draws_jobs_and_services_and_keeps_text_as_text() {
    let desk = Desk::default();
    let stack =
        example(&desk, "staging").with("/spec/service/identity/displayName", format!("{HOSTILE}\n\x1b"));
    let stack = stack.with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}}));
    desk.write_manifests("all.yaml", &[profile(), intent(), observation(), stack, preview("pr-1")]);
    let tree = desk
        .run("runwitness describe -f all.yaml")
        .exits(0, "+-- migrates Cloud SQL")
        .exits(0, HOSTILE)
        .stdout;
    assert!(!tree.contains('\x1b') && tree.contains("+-- waits for observation migrate"));

    let chart = desk.run("runwitness describe -f all.yaml --format mermaid").ok().stdout;
    let decode = |label: &str| {
        let entity = |part: &str| {
            part.split_once(';')
                .map(|(code, rest)| format!("{}{rest}", char::from_u32(code.parse().unwrap()).unwrap()))
        };
        label.split('#').map(|part| entity(part).unwrap_or(part.into())).collect::<String>()
    };
    let labels: Vec<_> =
        chart.lines().filter_map(|line| line.split("[\"").nth(1)?.strip_suffix("\"]")).collect();
    assert!(labels.iter().all(|label| !label.contains(['"', '<', '>', '[', ']', '`', '%', '{'])));
    assert!(labels.iter().any(|label| decode(label).contains(HOSTILE)));
    assert_eq!(chart.lines().filter(|line| !line.contains(" -->|")).count(), labels.len() + 1);
    checks::no_leak("the drawings", &(tree + &chart));
    assert!(desk.google.reads("").is_empty());
}

#[test]
fn opentofu_applies_the_foundations_of_both_stages_and_then_plans_nothing() {
    let desk = Desk::default();
    desk.google.state().foundations.starts_with_apis_disabled = true;
    desk.google.state().foundations.add_dataset("analytics");
    for stage in ["staging", "production"] {
        let (manifest, name) = (example(&desk, stage), format!("{PLACE}/services/orders-{stage}"));
        let apply = || {
            plan(&desk, &manifest);
            desk.write(&format!("{stage}/main.tf.json"), desk.read("plan/foundations.tf.json"));
            desk.tofu_in(stage, "init").ok();
            desk.tofu_in(stage, "apply -auto-approve -parallelism=40").exits(0, " 0 destroyed");
            desk.tofu_in(stage, "plan -detailed-exitcode").exits(0, "No changes");
        };
        let send_requests = || {
            while plan(&desk, &manifest).code == 1 && desk.path("plan/next-request.json").exists() {
                desk.google.put_service(&name, desk.read_json("plan/next-request.json")["body"].take());
            }
        };
        apply();
        for secret in [&format!("orders-connection-{stage}"), "certificate"] {
            let versions = format!("/v1/projects/{PROJECT}/secrets/{secret}/versions");
            desk.google.can(&versions, json!({"versions": [{"name": "s/versions/1"}]}));
        }
        send_requests();
        // Only now is there a service to bind to.
        apply();
        send_requests();
        plan(&desk, &manifest).exits(0, "no_change");
    }
}
