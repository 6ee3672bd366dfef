//! Parity of the sample intent with a deployed Job.

use runwitness_core::{
    Diagnostic::*,
    google::request::Request,
    job::parity::{self, Mode, Parity},
};
use runwitness_samples::changes::{changes, expand};

use crate::prelude::*;

fn judge(live: &Value, mode: Mode, policy: Value) -> Parity {
    let job = wanted_job(&[profile(), intent()]);
    let google =
        |request: &Request| Ok(if request.resource == "job" { live.clone() } else { policy.clone() });
    decide(|recording| parity::check(&job, mode, &Default::default(), recording), google).parity
}

fn owned(live: &Value) -> Parity {
    judge(live, Mode::Owned, json!({"etag": "A"}))
}

#[test]
fn the_job_matches_in_both_apis_and_in_other_spellings() {
    assert_eq!([owned(&fixture("job")), owned(&v1::job(&fixture("job")))], [Ok(()), Ok(())]);
    for (pointer, value) in [
        ("C/resources/limits/cpu", json!("1")),
        ("C/resources/limits/memory", json!("0.5Gi")),
        ("C/name", json!("named-by-google")),
        ("T/vpcAccess/networkInterfaces/0", json!({"subnetwork": "private"})),
        ("/labels/team", json!("orders")),
    ] {
        assert_eq!(owned(&fixture("job").with(&expand(pointer), value)), Ok(()), "{pointer}");
    }
}

#[test]
fn each_changed_field_is_named_and_no_other() {
    for (pointer, value, field) in changes() {
        let result = owned(&fixture("job").with(&expand(pointer), value));
        assert_eq!(result, Err(Drifted.at(field)), "{pointer}");
    }
}

#[test]
fn only_owned_parity_compares_the_provenance_labels() {
    let unlabelled = fixture("job").without("/labels");
    assert_eq!(judge(&unlabelled, Mode::Shadow, json!({"etag": "A"})), Ok(()));
    assert_eq!(owned(&unlabelled).unwrap_err().fields, ["environment", "sourceRevision"]);
}

#[test]
fn a_public_job_comes_before_drift_and_drift_before_an_unknown_key() {
    let unknown = fixture("job").with(&expand("C/invented"), true);
    assert_eq!(owned(&unknown), Err(UnclassifiedField.at("template.template.containers.invented")));
    let drifted = unknown.with(&expand("T/maxRetries"), 1);
    assert_eq!(owned(&drifted), Err(Drifted.at("execution.retries")));
    let public = json!({"etag": "A", "bindings": [{"role": "roles/run.invoker", "members": ["allUsers"]}]});
    assert_eq!(judge(&drifted, Mode::Owned, public), Err(PublicPrincipal.at("execution.retries")));
}
