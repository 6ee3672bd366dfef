//! The CustomResourceDefinitions, with the parts that the derive macro cannot state.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{
    BindingProfile, DeploymentIntent, ExecutionObservation, ExecutionReceipt, Kind, MigrationJobIntent,
    PreviewRevision, RECEIPT_SHORT_NAME, Release, ServiceIntent, job_rules,
};

/// The definition of one kind, ready to apply.
pub fn definition(kind: Kind) -> Value {
    let mut crd = json!(match kind {
        Kind::BindingProfile => BindingProfile::crd(),
        Kind::MigrationJobIntent => MigrationJobIntent::crd(),
        Kind::DeploymentIntent => DeploymentIntent::crd(),
        Kind::ExecutionObservation => ExecutionObservation::crd(),
        Kind::ServiceIntent => ServiceIntent::crd(),
        Kind::PreviewRevision => PreviewRevision::crd(),
        Kind::Release => Release::crd(),
    });
    crd["spec"]["names"]["shortNames"] = json!([kind.short_name()]);
    crd["spec"]["names"]["categories"] = json!(["runwitness"]);

    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"] = printer_columns(kind);
    let root = &mut version["schema"]["openAPIV3Schema"];
    root["description"] = root["properties"]["spec"]["description"].clone();
    // An object with no status at all is green to Flux and Helm. This default keeps a new one in progress.
    root["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    if kind == Kind::MigrationJobIntent {
        job_rules::add_to(&mut root["properties"]["spec"]);
    }
    forbid_nulls(root);
    crd
}

pub fn receipt_definition() -> Value {
    let mut crd = json!(ExecutionReceipt::crd());
    // It is in no category, so that `kubectl delete runwitness --all` leaves the record.
    crd["spec"]["names"]["shortNames"] = json!([RECEIPT_SHORT_NAME]);
    let columns = [
        ("Observation", "observation"),
        ("Execution", "execution"),
        ("State", "state"),
        ("Code", "diagnosticCode"),
        ("Revision", "sourceRevision"),
        ("Ended", "completedAt"),
        ("Started by", "startedBy"),
    ];
    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"] =
        json!(columns.map(
            |(name, field)| json!({"name": name, "type": "string", "jsonPath": format!(".spec.{field}")})
        ));
    let root = &mut version["schema"]["openAPIV3Schema"];
    root["description"] = root["properties"]["spec"]["description"].clone();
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

fn printer_columns(kind: Kind) -> Value {
    let column =
        |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path, "priority": 0});
    let (state, url) = (column("State", ".status.state"), column("URL", ".status.url"));
    // Only `kubectl get -o wide` shows these.
    let wide =
        |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path, "priority": 1});
    let bundle = wide("Bundle", ".status.bundle.configMapName");
    let mut columns = match kind {
        Kind::BindingProfile => vec![
            column("Environment", ".spec.environment"),
            column("Project", ".spec.project"),
            column("Region", ".spec.region"),
        ],
        Kind::MigrationJobIntent | Kind::DeploymentIntent => vec![state, bundle],
        Kind::ExecutionObservation => vec![
            state,
            column("Intent", ".spec.intentRef.name"),
            column("Revision", ".spec.sourceRevision"),
            wide("Execution", ".status.executionResourceName"),
            wide("Ended", ".status.completedAt"),
        ],
        Kind::ServiceIntent => vec![state, column("Action", ".status.action"), url, bundle],
        Kind::PreviewRevision => vec![state, url, bundle],
        Kind::Release => vec![
            column("Build", ".status.build"),
            state,
            column("Unproven", ".status.unproven"),
            wide("Revision", ".spec.sourceRevision"),
        ],
    };
    columns.extend([
        column("Ready", r#".status.conditions[?(@.type=="Ready")].status"#),
        column("Reason", r#".status.conditions[?(@.type=="Ready")].reason"#),
        column("Code", ".status.diagnosticCode"),
        json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
    ]);
    columns.into()
}
