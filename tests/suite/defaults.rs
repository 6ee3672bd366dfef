//! Nothing is opened, leaked or lost under default settings.

use crate::{
    prelude::*,
    service_plans::{carry_out, converge, plan},
};

#[test]
fn adopting_a_protected_service_by_hand_does_not_open_it() {
    let desk = Desk::default();
    desk.google.can(ACCOUNT, "{}");
    let protected = unmanaged_service()
        .with("/ingress", "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER")
        .with("/iapEnabled", true);
    desk.google.put_service(SERVICE, protected);
    let public = json!({"etag": "A", "bindings": [{"role": "roles/run.invoker", "members": ["allUsers"]}]});
    desk.google.state().policies.insert(SERVICE.into(), public);
    let adopting = service().with("/spec/adopt", true);
    plan(&desk, &adopting).exits(2, "RW226").exits(2, "(iapEnabled, ingress)");
    assert!(!desk.path("plan/next-request.json").exists());

    // Named, the two go only once nobody can call the service without a token.
    let opening = adopting.with("/spec/service/ingress", "all").with("/spec/service/iap/enabled", false);
    let protections = || ["ingress", "iapEnabled"].map(|field| desk.google.resource(SERVICE)[field].take());
    while plan(&desk, &opening).code == 1 && desk.path("plan/next-request.json").exists() {
        carry_out(&desk);
    }
    assert_eq!(protections(), [json!("INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER"), json!(true)]);
    desk.google.state().policies.clear();
    converge(&desk, &opening);
    assert_eq!(protections(), [json!("INGRESS_TRAFFIC_ALL"), Value::Null]);
}

/// Each grant that OpenTofu forgets: where the spec has it, its value there, and a part of the way to revoke it.
fn forgotten_grants() -> [(&'static str, Value, &'static str); 3] {
    let role = json!({"roles": [{"role": "roles/bigquery.dataViewer", "dataset": "analytics"}]});
    let tag = json!({"demo-project/team": "it's ours"});
    [
        (
            "/spec/service/identity",
            role,
            "REVOKE `roles/bigquery.dataViewer` ON SCHEMA `demo-project.analytics`",
        ),
        (
            "/spec/service/tags",
            tag.clone(),
            r"tags bindings delete --tag-value='demo-project/team/it'\''s ours' --parent=//run",
        ),
        (
            "/spec/foundations",
            json!({"tags": tag}),
            "--parent=//cloudresourcemanager.googleapis.com/projects/demo-project",
        ),
    ]
}

fn set_grants(desk: &Desk, are_in_place: bool) {
    let (email, tag) = if are_in_place {
        ("orders@demo-project.iam.gserviceaccount.com", "it's ours")
    } else {
        ("other", "other")
    };
    desk.google.can(ACCOUNT, "{}");
    desk.google.can("/v3/projects/demo-project", json!({"name": format!("projects/{PROJECT_NUMBER}")}));
    desk.google.can(
        "/v3/effectiveTags",
        json!({"effectiveTags": [{"namespacedTagValue": format!("demo-project/team/{tag}")}]}),
    );
    desk.google.can(
        "/bigquery/v2/projects/demo-project/datasets/analytics",
        json!({"access": [{"role": "READER", "userByEmail": email}]}),
    );
}

#[test]
fn a_grant_that_is_no_longer_declared_is_in_every_plan_until_it_is_revoked() {
    for (pointer, value, revoking) in forgotten_grants() {
        let desk = Desk::default();
        set_grants(&desk, true);
        converge(&desk, &service().with(pointer, value));
        let next = service().with("/spec/service/image", image("next"));
        while plan(&desk, &next).code == 1 && desk.path("plan/next-request.json").exists() {
            carry_out(&desk);
        }
        desk.run("runwitness plan -f service.yaml").exits(1, "RW221").exits(1, revoking);
        plan(&desk, &next.clone().with("/spec/discard/-", "undeclaredGrants")).ok();
        set_grants(&desk, false);
        plan(&desk, &next).ok();
    }
}

#[test]
fn the_controller_remembers_a_grant_that_no_revision_records() {
    const STAGE: &str = "svi/orders-staging";
    let world = World::default();
    set_grants(&world, true);
    converge(&world, &service());
    let _controller = world.controller("");
    let [(pointer, value, _), ..] = forgotten_grants();
    world.apply(&[service().with(pointer, value)]);
    world.reaches(STAGE, "Matched");
    world.apply(&[service()]);
    assert!(!is_ready(&world.reaches(STAGE, "RW221")));
    set_grants(&world, false);
    assert!(is_ready(&world.check(STAGE)));
}
