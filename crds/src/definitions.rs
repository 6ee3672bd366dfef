//! The CustomResourceDefinitions, with the parts that the derive macro cannot state.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{
    BindingProfile, DeploymentIntent, ExecutionObservation, Kind, MigrationJobIntent, PreviewRevision,
    ServiceIntent,
};

/// The definition of one kind, ready to apply.
pub fn definition(kind: Kind) -> Value {
    let (derived, columns): (_, &[(&str, &str)]) = match kind {
        Kind::BindingProfile => (
            BindingProfile::crd(),
            &[("Environment", ".spec.environment"), ("Project", ".spec.project"), ("Region", ".spec.region")],
        ),
        Kind::MigrationJobIntent => (MigrationJobIntent::crd(), &[STATE, BUNDLE]),
        Kind::DeploymentIntent => (DeploymentIntent::crd(), &[STATE, BUNDLE]),
        Kind::ExecutionObservation => {
            (ExecutionObservation::crd(), &[STATE, ("Intent", ".spec.intentRef.name")])
        }
        Kind::ServiceIntent => (ServiceIntent::crd(), &[STATE, ("Action", ".status.action"), URL, BUNDLE]),
        Kind::PreviewRevision => (PreviewRevision::crd(), &[STATE, URL, BUNDLE]),
    };
    let mut crd = json!(derived);
    crd["spec"]["names"]["shortNames"] = json!([kind.short_name()]);
    crd["spec"]["names"]["categories"] = json!(["runwitness"]);

    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"] = printer_columns(columns);
    let root = &mut version["schema"]["openAPIV3Schema"];
    root["description"] = root["properties"]["spec"]["description"].clone();
    // An object with no status at all is green to Flux and Helm. This default keeps a new one in progress.
    root["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    forbid_nulls(root);
    crd
}

/// Without `nullable` the API server drops a null, so that no rule and no reader has to expect one.
fn forbid_nulls(schema: &mut Value) {
    if let Some(members) = schema.as_object_mut() {
        members.shift_remove("nullable");
        members.values_mut().for_each(forbid_nulls);
    }
    if let Some(Value::Array(options)) = schema.get_mut("enum") {
        options.retain(|option| !option.is_null());
    }
}

const STATE: (&str, &str) = ("State", ".status.state");
const URL: (&str, &str) = ("URL", ".status.url");
const BUNDLE: (&str, &str) = ("Bundle", ".status.bundle.configMapName");

fn printer_columns(own: &[(&str, &str)]) -> Value {
    const READY: [(&str, &str); 3] = [
        ("Ready", r#".status.conditions[?(@.type=="Ready")].status"#),
        ("Reason", r#".status.conditions[?(@.type=="Ready")].reason"#),
        ("Code", ".status.diagnosticCode"),
    ];
    let text = own.iter().chain(&READY).map(|(name, path)| {
        json!({"name": name, "type": "string", "jsonPath": path, "priority": i32::from(*name == BUNDLE.0)})
    });
    text.chain([json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"})]).collect()
}
