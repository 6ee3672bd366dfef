//! Changes to the sample Job, which a Job and an execution must both be told apart by.

use serde_json::{Value, json};

use crate::objects::{CONTAINER, IMAGE, TASK};

/// A pointer into the Job, where `T` is the task and `C` its container.
pub fn expand(pointer: &str) -> String {
    match pointer.split_at(1) {
        ("T", rest) => format!("{TASK}{rest}"),
        ("C", rest) => format!("{CONTAINER}{rest}"),
        _ => pointer.into(),
    }
}

/// One change to each compared field, and the path that must be named.
#[rustfmt::skip]
pub fn changes() -> Vec<(&'static str, Value, &'static str)> {
    vec![
        ("C/image", json!("other.example/LEAKMARK"), "image"),
        ("C/command", json!(null), "command"),
        ("C/command/-", json!("LEAKMARK"), "command"),
        ("C/args", json!(["LEAKMARK-arg", "up"]), "args"),
        ("C/env/1/value", json!("LEAKMARK-other"), "env.MODE"),
        ("C/env/1", json!(null), "env.MODE"),
        ("C/env/-", json!({"name": "MODE", "value": "LEAKMARK-env"}), "env.MODE"),
        ("C/env/-", json!({"name": "EXTRA"}), "env.EXTRA"),
        ("C/env/-", json!({"name": "LEAKMARK in a name"}), "env.<hidden>"),
        ("C/env/2", json!({"name": "DATABASE_URL", "value": "LEAKMARK"}), "connectionSecret"),
        ("C/env/2/valueSource/secretKeyRef/version", json!("3"), "secrets.orders-connection.version"),
        ("C/env/2/valueSource/secretKeyRef/secret", json!("projects/other-project/secrets/orders-connection-staging"), "secrets.orders-connection.secretId"),
        ("C/resources/limits/cpu", json!("2"), "resources.cpu"),
        ("C/resources/limits/memory", json!("512M"), "resources.memory"),
        ("C/resources/limits/nvidia.com~1gpu", json!("1"), "resources.nvidia.com/gpu"),
        ("C/workingDir", json!("/tmp"), "workingDir"),
        ("C/volumeMounts/0/mountPath", json!("/elsewhere"), "volumeMounts"),
        ("T/containers/-", json!({"image": IMAGE}), "containers"),
        ("T/volumes/-", json!({"name": "scratch", "emptyDir": {}}), "volumes"),
        ("T/volumes/0/cloudSqlInstance/instances/0", json!("demo-project:us-central1:other"), "cloudSqlInstanceConnectionName"),
        ("T/maxRetries", json!(3), "execution.retries"),
        ("T/maxRetries", json!(null), "execution.retries"),
        ("T/timeout", json!("600.5s"), "execution.timeout"),
        ("T/serviceAccount", json!("other@demo-project.iam.gserviceaccount.com"), "serviceIdentity"),
        ("T/executionEnvironment", json!("EXECUTION_ENVIRONMENT_GEN1"), "executionEnvironment"),
        ("T/vpcAccess", json!(null), "network"),
        ("T/vpcAccess/egress", json!("ALL_TRAFFIC"), "network.egress"),
        ("T/vpcAccess/connector", json!("private"), "network.connector"),
        ("T/vpcAccess/networkInterfaces/0/network", json!("projects/other-project/global/networks/private"), "network.network"),
        ("T/vpcAccess/networkInterfaces/0/subnetwork", json!("public"), "network.subnetwork"),
        ("T/vpcAccess/networkInterfaces/0/tags", json!(["open"]), "network.tags"),
        ("/template/taskCount", json!(2), "execution.tasks"),
        ("/template/parallelism", json!(2), "execution.parallelism"),
    ]
}
