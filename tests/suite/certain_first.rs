//! What a check of a service knows for certain is reported before what it could not read.

use crate::{prelude::*, rollouts::*, service_plans::*};

const SECRET: &str = "/v1/projects/demo-project/secrets/connection";

#[test]
fn a_failed_read_keeps_no_match_beside_a_certain_difference() {
    let (world, _controller) = service_world();
    world.apply(&[service().with("/spec/interval", "10s")]);
    let public = json!({"etag": "A", "bindings": [{"role": "roles/run.invoker", "members": ["allUsers"]}]});

    // The routine check must notice, since a requested one starts with no earlier match.
    applies(&world, STAGE);
    world.google.fail("/serviceAccounts/", Fault::Status(503), ALWAYS);
    world.google.state().policies.insert(SERVICE.into(), public.clone());
    let status = world.status_when(STAGE, "not Ready", |status| !is_ready(status));
    assert_eq!(status["diagnosticCode"], "RW221");

    for (part, times) in [("/services/", 1), ("/revisions/", ALWAYS), ("/serviceAccounts/", ALWAYS)] {
        for fault in [Fault::Status(503), Fault::Status(403)] {
            let (desk, _) = serving_desk();
            desk.google.state().policies.insert(SERVICE.into(), public.clone());
            desk.google.fail(part, fault, times);
            plan(&desk, &service()).exits(1, "(service.public)");
        }
    }
}

#[test]
fn so_is_any_other_difference_that_was_already_seen() {
    let (desk, revision) = serving_desk();
    desk.google.fail("/revisions/", Fault::Status(503), ALWAYS);
    desk.google.edit(SERVICE, "/invokerIamDisabled", true);
    let planned = plan(&desk, &service()).exits(1, "(invokerIamDisabled)").json();
    assert_eq!(planned["plans"][0]["plan"]["diagnostic"]["transient"], true);
    assert!(!desk.path("plan/next-request.json").exists());

    desk.google.edit(SERVICE, "/invokerIamDisabled", Value::Null);
    desk.google.edit(SERVICE, "/defaultUriDisabled", true);
    plan(&desk, &service()).exits(2, "RW225");

    // The registry might explain the image, but nothing explains the variable.
    desk.google.heal();
    desk.google.edit(SERVICE, "/defaultUriDisabled", Value::Null);
    desk.google.fail("/manifests/", Fault::Status(503), ALWAYS);
    desk.google.edit(&revision, "/containers/0/image", image("child"));
    plan(&desk, &service()).exits(2, "ASDEPLOY157");
    plan(&desk, &service().with("/spec/service/env/SCHEMA", "other")).exits(1, "env.SCHEMA");
}

#[test]
fn a_pinned_version_must_be_seen_on_some_page() {
    let (desk, _) = serving_desk();
    let members = ["serviceAccount:orders@demo-project.iam.gserviceaccount.com"];
    let grant = json!({"role": "roles/secretmanager.secretAccessor", "members": members});
    desk.google.can(&format!("{SECRET}:getIamPolicy"), json!({"bindings": [grant]}));
    let page = |version: u8, next: &str| json!({"versions": [{"name": format!("s/versions/{version}")}], "nextPageToken": next});
    desk.google.can(&format!("{SECRET}/versions"), page(9, "a+b/c="));
    desk.google.can(&format!("{SECRET}/versions#a+b/c="), page(5, ""));
    let pinned = |version: u8| {
        service().with("/spec/service/secrets/DSN", json!({"secret": "connection", "version": version}))
    };
    plan(&desk, &pinned(4)).exits(2, "RW219");
    converge(&desk, &pinned(5));

    desk.google.can(&format!("{SECRET}/versions#a+b/c="), page(6, "a+b/c="));
    plan(&desk, &pinned(5)).exits(2, "RW213");
}

#[test]
fn a_tag_that_still_serves_is_not_absent() {
    let (desk, _) = serving_desk();
    let present = preview("pr-1").with("/spec/copyLiveTemplate", true);
    converge(&desk, &present);
    desk.google.edit(SERVICE, "/traffic/1", Value::Null);
    plan(&desk, &present.with("/spec/ensure", "Absent")).exits(2, "RW223");
}

#[test]
fn a_disabled_api_is_a_pending_foundation_only_in_the_services_own_project() {
    let (desk, _) = serving_desk();
    desk.google.can("/v3/projects/demo-project", json!({"name": format!("projects/{PROJECT_NUMBER}")}));
    let manifest = service().with("/spec/foundations/enableApis", true);
    for (part, consumer, exit, said) in [
        ("/serviceAccounts/", PROJECT, 1, "RW221"),
        ("/serviceAccounts/", PROJECT_NUMBER, 1, "RW221"),
        ("/serviceAccounts/", "555555555555", 2, "iam.googleapis.com in project 555555555555"),
        ("/services/orders", "witness-project", 2, "iam.googleapis.com in project witness-project"),
    ] {
        desk.google.fail(part, Fault::ApiDisabledIn { project: consumer, api: "iam.googleapis.com" }, 1);
        plan(&desk, &manifest).exits(exit, said);
    }
}

#[test]
fn a_dataset_whose_access_is_withheld_is_unknown() {
    let (desk, _) = serving_desk();
    desk.google.can("/bigquery/v2/projects/demo-project/datasets/sales", json!({"id": "demo-project:sales"}));
    let role = json!({"role": "roles/bigquery.dataViewer", "dataset": "sales"});
    plan(&desk, &service().with("/spec/service/identity/roles/-", role))
        .exits(2, "bigquery.datasets.getIamPolicy");
}
