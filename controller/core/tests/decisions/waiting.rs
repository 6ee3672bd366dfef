//! What `wait` makes of one look at an observation.

use runwitness_core::{
    observation::waiting::{Ending, Seen, SeenIntent, Waiter},
    status::look::Look,
    witness::execution::ExecutionRef,
};

use crate::prelude::*;

fn with_conditions(status: Value, conditions: &[(&str, &str)]) -> Value {
    let condition = |(type_, status): &(&str, &str)| json!({"type": type_, "status": status, "reason": "", "message": "", "lastTransitionTime": "", "observedGeneration": 1});
    status.with("/conditions", conditions.iter().map(condition).collect::<Value>())
}

fn verdict(state: &str, condition: &str) -> Value {
    let status = json!({
        "state": state, "configurationMatched": true, "finishedAt": "2026-10-24T15:04:05Z", "sourceRevision": REVISION,
        "executionResourceName": format!("{JOB}/executions/a"), "bundleDigest": digest("observed"),
    });
    with_conditions(status, &[(condition, "True")])
}

fn intent_with(bundle: &str, rendered: &str) -> Value {
    let bundle =
        json!({"digest": digest(bundle), "configMapName": "", "sourceRevision": REVISION, "artifacts": []});
    with_conditions(json!({"bundle": bundle}), &[("Rendered", rendered)])
}

fn look(waiter: &mut Waiter, bound: &str, status: &Value, intent: Value) -> String {
    let spec =
        spec_of(&observation().with("/spec/executionResourceName", format!("{JOB}/executions/{bound}")));
    let intent = SeenIntent {
        source_revision: Some(REVISION.into()),
        status: serde_json::from_value(intent).unwrap(),
        is_current: true,
    };
    let seen = Seen {
        spec: &spec,
        generation: 1,
        observed: &serde_json::from_value(status.clone()).unwrap(),
        current: Some(&serde_json::from_value(status.clone()).unwrap()),
        intent: Some(&intent),
    };
    match waiter.look_at_observation(&seen) {
        Look::Done(Ending::With { end, .. }) => format!("{end:?}"),
        Look::Done(Ending::SetAside(diagnostic)) => diagnostic.reason().into(),
        Look::NotYet(_) | Look::SoFar(..) => "waits".into(),
    }
}

fn comes_to(status: Value, intent: Value, expected: &str) {
    assert_eq!(look(&mut Waiter::new(None, None), "a", &status, intent), expected);
}

cases! { comes_to:
    a_proven_success_is_met: verdict("Succeeded", "Ready"), intent_with("observed", "True"), "Met";
    a_failure_ends_it: verdict("Failed", "Stalled"), intent_with("observed", "True"), "Failed";
    an_unknown_verdict_stalls_it: verdict("Unknown", "Stalled"), intent_with("observed", "True"), "Stalled";
    ready_without_a_success_is_not_met: verdict("Failed", "Ready"), intent_with("observed", "True"), "waits";
    a_success_on_an_earlier_bundle_is_not_met: verdict("Succeeded", "Ready"), intent_with("newer", "True"), "waits";
    a_success_whose_intent_cannot_render_is_not_met: verdict("Succeeded", "Ready"), intent_with("observed", "False"), "waits";
}

#[test]
fn it_ends_when_the_execution_that_it_follows_is_replaced() {
    let (mut waiter, intent) = (Waiter::new(None, None), intent_with("observed", "True"));
    assert_eq!(look(&mut waiter, "a", &verdict("Running", "Reconciling"), intent.clone()), "waits");
    assert_eq!(look(&mut waiter, "b", &verdict("Succeeded", "Ready"), intent), "Replaced");
}

#[test]
fn it_does_not_pass_on_another_execution_than_the_one_named() {
    let mut waiter = Waiter::new(None, ExecutionRef::parse("b").ok());
    assert_eq!(
        look(&mut waiter, "a", &verdict("Succeeded", "Ready"), intent_with("observed", "True")),
        "waits"
    );
}

#[test]
fn a_short_name_is_bound_only_if_it_is_named_after_the_job() {
    let job = wanted_job(&[profile(), intent()]);
    let is_taken = |name| ExecutionRef::parse(name).unwrap().surely_of_job(&job).is_ok();
    assert_eq!(
        ["orders-migrate-x7k2p", "seed-x7k2p", "orders-migrate-seed-x7k2p"].map(is_taken),
        [true, false, false]
    );
}
