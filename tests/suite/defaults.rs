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
