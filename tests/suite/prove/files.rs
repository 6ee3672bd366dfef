//! The claim `configuration`, with a kept file.

use super::*;
use crate::service_plans::{converge, serving_desk};
use runwitness_samples::knative;

pub fn service_file(image: &str) -> Value {
    let container = json!({"image": image, "env": [{"name": "RELEASE", "value": "LEAKMARK-0"}]});
    let annotations = json!({"autoscaling.knative.dev/maxScale": "5", "run.googleapis.com/cloudsql-instances": "demo-project:us-central1:db"});
    json!({
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": "orders-staging", "annotations": {"run.googleapis.com/ingress": "internal"}},
        "spec": {"template": {"metadata": {"annotations": annotations}, "spec": {"containers": [container]}}},
    })
}

#[test]
fn a_service_file_is_held_against_the_service_and_the_revision_that_serves() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    let (file, container) = (service_file(&image), "/spec/template/spec/containers/0");
    desk.write_manifests("service.yaml", std::slice::from_ref(&file));
    let after_deploying = |deployed: &Value, flags: &str| {
        let service = knative::service_as_v2(deployed);
        let (is_open, traffic) = (service["invokerIamDisabled"] == true, items(&service["traffic"]).to_vec());
        desk.google
            .put_service(SERVICE, service.with("/invokerIamDisabled", is_open).with("/traffic", traffic));
        desk.run(&format!("runwitness prove --service-file service.yaml --json {flags}"))
    };
    assert!(outcomes(&after_deploying(&file, "").ok()).starts_with("serving=Proven configuration=Proven"));
    for (pointer, value, field) in [
        (format!("{container}/env/0/value"), json!("LEAKMARK-1"), "template.containers.0.env.RELEASE"),
        (format!("{container}/args"), json!(["LEAKMARK"]), "template.containers.0.args"),
        (
            "/spec/template/spec/serviceAccountName".into(),
            json!("1-compute@developer.gserviceaccount.com"),
            "template.serviceAccount",
        ),
        (
            "/spec/template/metadata/annotations/run.googleapis.com~1cpu-throttling".into(),
            json!("false"),
            "template.containers.0.resources.cpuIdle",
        ),
        ("/metadata/annotations/run.googleapis.com~1ingress".into(), json!("all"), "ingress"),
        (
            "/metadata/annotations/run.googleapis.com~1invoker-iam-disabled".into(),
            json!("true"),
            "invokerIamDisabled",
        ),
    ] {
        let ran = after_deploying(&file.clone().with(&pointer, value), "").exits(1, "RW155");
        assert_eq!(ran.json()["claims"][1]["fields"], json!([field]));
    }
    let next = file.clone().with(&format!("{container}/env/0/value"), "LEAKMARK-1");
    after_deploying(&next, "--update-env-vars RELEASE=LEAKMARK-1").ok();
    after_deploying(&next, "--update-env-vars RELEASE=LEAKMARK-2").exits(1, "RELEASE");

    // The template is as reviewed again, but the revision that was edited still serves.
    let edited = desk.google.resource(SERVICE)["trafficStatuses"][0]["revision"].take();
    let pinned = file.clone().with("/spec/traffic/-", json!({"revisionName": edited, "percent": 100}));
    after_deploying(&pinned, "").exits(1, "RW154");
    after_deploying(&pinned, &format!("--revision {}", text(&edited))).exits(1, "RELEASE");
    after_deploying(&file, "").ok();
    let revision = format!(
        "{SERVICE}/revisions/{}",
        text(&desk.google.resource(SERVICE)["trafficStatuses"][0]["revision"])
    );
    desk.google.edit(&revision, "/containers/0/newField", "LEAKMARK");
    desk.run("runwitness prove --service-file service.yaml").exits(2, "containers.newField");
}

#[test]
fn a_service_file_that_gcloud_refuses_gets_its_path_and_adopt_takes_the_rest() {
    let desk = released_desk();
    let image = build(&desk, "v1");
    let read_as = |file: Value, line: &str| {
        desk.write_manifests("service.yaml", &[file]);
        desk.run(&format!("runwitness {line}"))
    };
    let (file, gate) = (service_file(&image), "prove --service-file service.yaml");
    read_as(file.clone().with("/spec/template/spec/containers/0/env/0/valie", "x"), gate)
        .exits(2, "env.valie). Did you mean value?");
    read_as(file.clone().with("/spec/template/spec/containers/0/resources/limits/cpu", 1), gate)
        .exits(2, "resources.limits.cpu");
    read_as(file.clone().with("/spec/trafic", json!([])), gate).exits(2, "spec.trafic");
    read_as(file.clone(), &format!("{gate} --service other")).exits(2, "none of these services");
    read_as(intent(), gate).exits(2, "no Cloud Run service");
    for flag in ["--service-file", "--job-file", "--evidence"] {
        let adopt = format!(
            "adopt {flag} service.yaml --project {PROJECT} --region {REGION} --source-revision {REVISION}"
        );
        let owned = file
            .clone()
            .with("/spec/template/spec/serviceAccountName", "orders@demo-project.iam.gserviceaccount.com");
        read_as(owned, &adopt).exits(0, "kind: ServiceIntent");
    }
}

#[test]
fn manifests_give_the_job_its_image_and_its_configuration() {
    let desk = Desk::default();
    desk.write_manifests(
        "all.yaml",
        &[profile(), intent(), observation().with("/spec/rules/startedBy/-", "pipeline@*")],
    );
    let execution = migrate(&desk, IMAGE, Outcome::Succeeded);
    deploy(&desk, IMAGE);
    let ran = prove(&desk, IMAGE, "-f all.yaml --service orders-staging --json").ok();
    assert!(outcomes(&ran).starts_with("ran=Proven configuration=Proven"));
    prove(&desk, &build(&desk, "v2"), "-f all.yaml").exits(2, "declares another build");

    desk.google.edit(&execution, "/template/maxRetries", 3);
    let ran = desk.run("runwitness prove -f all.yaml --json").exits(1, "ASDEPLOY177");
    assert_eq!(outcomes(&ran), "ran=Proven configuration=Refuted");
    desk.google.edit(&execution, "/creator", "someone@example.com");
    desk.run("runwitness prove -f all.yaml").exits(1, "RW133");
}

#[test]
fn a_service_intent_is_held_against_the_service_and_the_revision_that_serves() {
    let (desk, revision) = serving_desk();
    let prove_with = |manifest: &Value, flags: &str| {
        desk.write_manifests("all.yaml", std::slice::from_ref(manifest));
        desk.run(&format!("runwitness prove -f all.yaml --json {flags}"))
    };
    assert!(outcomes(&prove_with(&service(), "").ok()).starts_with("serving=Proven configuration=Proven"));
    // A revision that has the configuration is kept, whichever commit it was made for.
    prove_with(&service().with("/spec/sourceRevision", NEXT_REVISION), "").ok();
    for (pointer, value, field) in [
        ("/spec/service/env/MODE", json!("LEAKMARK-other"), "env.MODE"),
        ("/spec/service/ingress", json!("internal"), "ingress"),
    ] {
        let ran = prove_with(&service().with(pointer, value), "").exits(1, "RW155");
        assert_eq!(ran.json()["claims"][1]["fields"], json!([field]));
    }
    let next = desk.google.push(&format!("{REPOSITORY}:v2"), "next");
    let other_build = service().with("/spec/service/image", next);
    assert!(outcomes(&prove_with(&other_build, "").exits(1, "")).starts_with("serving=Refuted"));
    prove_with(&other_build, &format!("--image {IMAGE}")).exits(1, "reviewed in image");
    prove_with(&service(), "--project orders-prod").exits(2, "--project");
    prove_with(&service(), &format!("--source-revision {NEXT_REVISION}")).exits(2, "--source-revision");
    let requiring = service().with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}}));
    prove_with(&requiring, "").exits(2, "requires a migration");

    desk.google.edit(&revision, "/containers/0/newField", "LEAKMARK");
    prove_with(&service(), "").exits(2, "containers.newField");
    desk.google.edit(SERVICE, "/sshEnabled", true);
    prove_with(&service(), "").exits(1, "sshEnabled");
}

#[test]
fn manifests_alone_prove_a_whole_release_and_a_flag_narrows_it_aloud() {
    let desk = Desk::default();
    desk.google.can(ACCOUNT, "{}");
    migrate(&desk, IMAGE, Outcome::Succeeded);
    converge(&desk, &service());
    desk.write_manifests("all.yaml", &[profile(), intent(), observation(), service()]);
    assert_eq!(
        outcomes(&desk.run("runwitness prove -f all.yaml --json").ok()),
        "ran=Proven configuration=Proven serving=Proven configuration=Proven order=Proven"
    );
    let ran = desk.run("runwitness prove -f all.yaml --job migrate --json");
    assert_eq!(outcomes(&ran.exits(0, "orders-staging is not checked")), "ran=Proven configuration=Proven");
}
