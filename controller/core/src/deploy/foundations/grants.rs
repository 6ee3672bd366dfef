//! The roles that the service's account and the secrets' adders are given. Grants only ever add.

use std::collections::BTreeSet;

use runwitness_crds::Role;
use serde_json::{Value, json};

use super::{InPlace, Inspector, Lookup, Phase, terraform::Tier};
use crate::{
    base::{diagnostic::child_path, json::items},
    deploy::service::{containers, workload::SecretName},
    google::{
        iam::Policy,
        permission::{GET_BUCKET_POLICY, GET_DATASET, GET_DATASET_ACCESS, GET_SECRET_POLICY},
        reply::ReadError,
        request::GET_POLICY,
    },
};

const COLLECTOR_ROLES: [&str; 3] =
    ["roles/cloudtrace.agent", "roles/monitoring.metricWriter", "roles/logging.logWriter"];

struct Grant<'a> {
    /// The field that asks for it.
    field: String,
    role: &'a str,
    on: Resource<'a>,
    member: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Resource<'a> {
    Project(&'a str),
    Bucket(&'a str),
    /// By its full path.
    Secret(String),
    Dataset(&'a str),
}

impl<'a> Inspector<'a> {
    pub(super) fn grants(&mut self) {
        let grants = self.wanted_grants();
        let mut made = BTreeSet::new();
        for grant in &grants {
            if made.insert((grant.role, &grant.on, &grant.member)) {
                self.grant(grant);
            }
        }
    }

    fn wanted_grants(&self) -> Vec<Grant<'a>> {
        let workload = &self.intent.workload;
        let account = format!("serviceAccount:{}", workload.service_account);
        let mut grants = Vec::new();
        let mut to_account =
            |field: String, role, on| grants.push(Grant { field, role, on, member: account.clone() });

        for used in containers::secrets(workload) {
            to_account(
                "service.secrets".into(),
                "roles/secretmanager.secretAccessor",
                self.secret(&used.secret),
            );
        }
        for (name, volume) in &workload.volumes {
            let role =
                if volume.read_only { "roles/storage.objectViewer" } else { "roles/storage.objectUser" };
            to_account(child_path("service.volumes", name), role, Resource::Bucket(&volume.bucket));
        }
        for instance in &workload.cloud_sql {
            let project = instance.split_once(':').map_or(&*self.place().project, |(project, _)| project);
            to_account("service.cloudSql".into(), "roles/cloudsql.client", Resource::Project(project));
        }
        if containers::collector(workload).is_some() {
            for role in COLLECTOR_ROLES {
                to_account("service.otelCollector".into(), role, Resource::Project(&self.place().project));
            }
        }
        for (index, role) in workload.identity.iter().flat_map(|identity| &identity.roles).enumerate() {
            if let Some(on) = self.resource_of(role) {
                to_account(format!("service.identity.roles[{index}]"), &role.role, on);
            }
        }
        for (key, declared) in &self.intent.foundations.secrets {
            grants.extend(declared.adders.iter().map(|adder| Grant {
                field: child_path("foundations.secrets", key) + ".adders",
                role: "roles/secretmanager.secretVersionAdder",
                on: self.secret(declared.name.as_ref().unwrap_or(key)),
                member: adder.clone(),
            }));
        }
        grants
    }

    fn secret(&self, name: &str) -> Resource<'a> {
        Resource::Secret(self.place().expand(name, "secrets"))
    }

    /// Validation has made sure that a role names exactly one.
    fn resource_of(&self, role: &'a Role) -> Option<Resource<'a>> {
        match role {
            Role { project: Some(project), .. } => Some(Resource::Project(project)),
            Role { bucket: Some(bucket), .. } => Some(Resource::Bucket(bucket)),
            Role { secret: Some(secret), .. } => Some(self.secret(secret)),
            Role { dataset: Some(dataset), .. } => Some(Resource::Dataset(dataset)),
            Role { .. } => None,
        }
    }

    fn grant(&mut self, Grant { field, role, on, member }: &Grant<'_>) {
        let describe = |resource: &str| format!("{role} on {resource} for {member}");
        let is_granted = |policy: Lookup| match policy? {
            Some(policy) => Ok(Policy::of_document(&policy)?.grants(role, member)),
            None => Ok(false),
        };
        match on {
            Resource::Project(project) => {
                self.unverifiable_step(Phase::BeforeRevision, field, describe(&format!("project {project}")));
                self.bind(
                    "google_project_iam_member",
                    json!({"project": project, "member": member, "role": role}),
                );
            }
            Resource::Bucket(bucket) => {
                let policy = self.get(
                    "storage",
                    format!("/storage/v1/b/{bucket}/iam?optionsRequestedPolicyVersion=3"),
                    GET_BUCKET_POLICY,
                );
                self.step(
                    Phase::BeforeRevision,
                    field,
                    describe(&format!("bucket {bucket}")),
                    is_granted(policy),
                );
                self.bind(
                    "google_storage_bucket_iam_member",
                    json!({"bucket": bucket, "member": member, "role": role}),
                );
            }
            Resource::Secret(path) => {
                let SecretName { project, id } = SecretName::of(path);
                let project = project.unwrap_or(&self.place().project);
                let policy = self.get_in(
                    project,
                    "secretmanager",
                    format!("/v1/{path}{GET_POLICY}"),
                    GET_SECRET_POLICY,
                );
                self.step(Phase::BeforeRevision, field, describe(path), is_granted(policy));
                let arguments = json!({"project": project, "secret_id": id, "member": member, "role": role});
                self.bind("google_secret_manager_secret_iam_member", arguments);
            }
            Resource::Dataset(dataset) => {
                let (project, id) =
                    dataset.split_once(['.', ':']).unwrap_or((&self.place().project, dataset));
                let email = &self.intent.workload.service_account;
                let has_access = self.has_dataset_access(project, id, role, email);
                let arguments =
                    json!({"project": project, "dataset_id": id, "user_by_email": email, "role": role});
                self.bind_once("google_bigquery_dataset_access", arguments, &has_access);
                self.step(Phase::BeforeRevision, field, describe(&format!("dataset {dataset}")), has_access);
            }
        }
    }

    pub(super) fn bind(&mut self, resource_type: &'static str, arguments: Value) -> &mut Value {
        self.found.root.add(Tier::Binding, resource_type, arguments)
    }

    /// For a binding that Google refuses to make twice.
    pub(super) fn bind_once(&mut self, resource_type: &'static str, arguments: Value, in_place: &InPlace) {
        if matches!(in_place, Ok(true)) {
            self.found.root.leave_out(resource_type, arguments);
        } else {
            self.bind(resource_type, arguments);
        }
    }

    pub(super) fn has_dataset_access(&self, project: &str, id: &str, role: &str, email: &str) -> InPlace {
        // BigQuery reports three of its roles by their older names.
        let older_name = match role {
            "roles/bigquery.dataViewer" => "READER",
            "roles/bigquery.dataEditor" => "WRITER",
            "roles/bigquery.dataOwner" => "OWNER",
            other => other,
        };
        let dataset = self.get_in(
            project,
            "bigquery",
            format!("/bigquery/v2/projects/{project}/datasets/{id}"),
            GET_DATASET,
        )?;
        let Some(dataset) = dataset else { return Ok(false) };
        // Every dataset has an owner, so an empty list is one that was withheld.
        if items(&dataset["access"]).is_empty() {
            return Err(ReadError::Denied(Some(GET_DATASET_ACCESS)).problem().into());
        }
        let mut entries = items(&dataset["access"]).iter().filter(|entry| entry["userByEmail"] == *email);
        Ok(entries.any(|entry| entry["role"] == role || entry["role"] == older_name))
    }
}
