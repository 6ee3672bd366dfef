//! Synthetic objects: the samples with markers planted, and the Job that they describe.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Edit, read, repository, yaml};

pub const PROJECT: &str = "demo-project";
pub const PROJECT_NUMBER: &str = "123456789012";
pub const REGION: &str = "us-central1";
pub const PLACE: &str = "projects/demo-project/locations/us-central1";
pub const JOB: &str = "projects/demo-project/locations/us-central1/jobs/orders-migrate";
pub const REVISION: &str = "9fceb02d0ae598e95dc970b74767f19372d61af8";
pub const NEXT_REVISION: &str = "1b2e1d63ff4c5a7e8d90a1b2c3d4e5f60718293a";
pub const REPOSITORY: &str = "us-central1-docker.pkg.dev/demo-project/apps/orders";
pub const IMAGE: &str = "us-central1-docker.pkg.dev/demo-project/apps/orders@sha256:\
    4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945";

/// Pointers into a v2 Job.
pub const TASK: &str = "/template/template";
pub const CONTAINER: &str = "/template/template/containers/0";

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// Another image of the same repository.
pub fn image(seed: &str) -> String {
    format!("{REPOSITORY}@{}", digest(seed))
}

pub fn sample(file: &str) -> Vec<Value> {
    yaml(&read(repository("config/samples").join(file)))
}

pub fn manifest(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "runwitness.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn profile() -> Value {
    sample("profile.yaml").remove(0)
}

pub fn intent() -> Value {
    sample("migration.yaml")
        .remove(0)
        .with("/spec/args/-", "LEAKMARK-arg")
        .with("/spec/env/MODE", "LEAKMARK-env")
}

pub fn observation() -> Value {
    sample("migration.yaml").remove(1).with("/spec/pollInterval", "1s")
}

/// What an apply of `intent()` sends to the v2 API, written without the product's help.
pub fn job() -> Value {
    let container = json!({
        "image": IMAGE,
        "command": ["/app/migrate"],
        "args": ["up", "LEAKMARK-arg"],
        "env": [
            {"name": "SCHEMA", "value": "orders"},
            {"name": "MODE", "value": "LEAKMARK-env"},
            secret_variable("DATABASE_URL", "orders-connection-staging", "latest"),
        ],
        "volumeMounts": [{"name": "cloudsql", "mountPath": "/cloudsql"}],
    });
    let interface = json!({
        "network": "projects/demo-project/global/networks/private",
        "subnetwork": "projects/demo-project/regions/us-central1/subnetworks/private",
    });
    json!({
        "labels": {"appsurface-environment": "staging", "appsurface-source-revision": REVISION},
        "template": {"taskCount": 1, "parallelism": 1, "template": {
            "containers": [container],
            "volumes": [{"name": "cloudsql", "cloudSqlInstance": {"instances": ["demo-project:us-central1:orders"]}}],
            "vpcAccess": {"egress": "PRIVATE_RANGES_ONLY", "networkInterfaces": [interface]},
            "maxRetries": 0,
            "timeout": "600s",
            "serviceAccount": "migrator@demo-project.iam.gserviceaccount.com",
        }},
    })
}

pub fn secret_variable(name: &str, secret: &str, version: &str) -> Value {
    json!({"name": name, "valueSource": {"secretKeyRef": {"secret": secret, "version": version}}})
}

/// Many intents in one project, with the profiles that they need and the Jobs that match them.
pub struct Fleet {
    pub profiles: Vec<Value>,
    pub intents: Vec<Value>,
    /// Each Job's full name.
    pub jobs: Vec<String>,
}

impl Fleet {
    pub fn new(project: &str, size: usize) -> Self {
        const JOBS_IN_A_PROFILE: usize = 250;
        let mut fleet = Self { profiles: Vec::new(), intents: Vec::new(), jobs: Vec::new() };
        let (profile, intent) = (profile().with("/spec/project", project).without("/spec/jobs"), intent());
        for index in 0..size {
            let (name, group) = (format!("{project}-{index}"), index / JOBS_IN_A_PROFILE);
            let profile_name = format!("{project}-{group}");
            if group == fleet.profiles.len() {
                fleet.profiles.push(profile.clone().with("/metadata/name", &*profile_name));
            }
            fleet.profiles[group].set(&format!("/spec/jobs/{name}"), &*name);
            fleet.intents.push(
                intent.clone().with("/metadata/name", &*name).with("/spec/profileRef/name", profile_name),
            );
            fleet.jobs.push(format!("projects/{project}/locations/{REGION}/jobs/{name}"));
        }
        fleet
    }

    pub fn manifests(&self) -> Vec<Value> {
        [&self.profiles[..], &self.intents].concat()
    }
}

pub const SERVICE: &str = "projects/demo-project/locations/us-central1/services/orders-staging";
/// Where the sample service's account is looked up.
pub const ACCOUNT: &str =
    "/v1/projects/demo-project/serviceAccounts/orders@demo-project.iam.gserviceaccount.com";

/// The sample service, which here requires no migration.
pub fn service() -> Value {
    sample("service.yaml").remove(0).without("/spec/requires").with("/spec/service/env/MODE", "LEAKMARK-env")
}

/// A Release of the sample Job and service, with this image.
pub fn release_of(image: &str) -> Value {
    sample("release.yaml").remove(0).with("/spec/image", image)
}

pub fn preview(name: &str) -> Value {
    let spec = sample("preview.yaml")[0]["spec"].clone().with("/image", image(name));
    manifest(
        "PreviewRevision",
        name,
        spec.with("/env", json!({format!("ONLY_{}", name.replace('-', "_")): "LEAKMARK-env"})),
    )
}

/// A service as another tool would have made it, with traffic on LATEST.
pub fn unmanaged_service() -> Value {
    json!({"labels": {"team": "payments"}, "template": {"containers": [{"image": image("unmanaged")}]}})
}

/// File name to text.
pub type Files = BTreeMap<String, String>;

pub fn files(folder: &Path) -> Files {
    let entries = std::fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), read(entry.path()))).collect()
}

/// Edits one file of a job bundle, and recomputes the hashes in the plan as a forger would.
pub fn forged(mut files: Files, file: &str, edit: impl FnOnce(&mut Value)) -> Files {
    const PLAN: &str = "gcp-cloud-run-migration.plan.json";
    let parse = |text: &String| serde_json::from_str::<Value>(text).unwrap();
    let mut edited = parse(&files[file]);
    edit(&mut edited);
    files.insert(file.into(), edited.to_string());
    let mut plan = parse(&files[PLAN]);
    let hashed = [
        ("intentSha256", "deployment-intent.v1.json"),
        ("terraformSha256", "gcp-cloud-run-migration.tf.json"),
    ];
    for (key, name) in hashed {
        plan[key] = digest(&files[name]).replace("sha256:", "").into();
    }
    files.insert(PLAN.into(), plan.to_string());
    files
}

/// The sample intent of the `job` form, for the same Job as the other samples, with markers planted.
pub fn job_intent() -> Value {
    let container = format!("/spec/job{CONTAINER}");
    let about_orders = read(repository("config/samples/job.yaml")).replace("billing", "orders");
    yaml(&about_orders)
        .remove(0)
        .with("/metadata/name", "migrate")
        .with(&format!("{container}/args/-"), "LEAKMARK-arg")
        .with(&format!("{container}/env/-"), json!({"name": "MODE", "value": "LEAKMARK-env"}))
}

/// An intent whose Job uses every field that both OpenTofu's provider and the v1 API have.
pub fn every_field_intent() -> Value {
    yaml(&read(repository("tests/fixtures/every-field.yaml"))).remove(0)
}
