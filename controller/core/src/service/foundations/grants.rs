//! Grants, which only ever add, and who may call the service.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Check, Finding, Phase, Surveyor, terraform::Tier};
use crate::{
    Diagnostic::PolicyReplyMalformed,
    base::{
        diagnostic::child_path,
        json::{items, text_of},
        names::Number,
    },
    google::read::GET_POLICY,
    service::{template, workload::split_secret},
};

const INVOKER: &str = "roles/run.invoker";
const COLLECTOR_ROLES: [&str; 3] =
    ["roles/cloudtrace.agent", "roles/monitoring.metricWriter", "roles/logging.logWriter"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target<'a> {
    Project(&'a str),
    Bucket(&'a str),
    /// By its full path.
    Secret(String),
    Dataset(&'a str),
}

/// A conditional binding may not apply, so it does not count.
fn binds(policy: &Value, role: &str, member: &str) -> bool {
    let mut bindings =
        items(&policy["bindings"]).iter().filter(|it| it["role"] == role && it["condition"].is_null());
    bindings
        .any(|binding| items(&binding["members"]).iter().any(|it| text_of(it).eq_ignore_ascii_case(member)))
}

impl Surveyor<'_> {
    pub(super) fn grants(&mut self) {
        let (workload, place) = (&self.intent.workload, &self.intent.id.place);
        let secret = |name: &str| Target::Secret(place.expand(name, "secrets"));
        let mut own: Vec<(String, &str, Target)> = Vec::new();
        own.extend(
            template::secrets(workload).map(|it| {
                ("service.secrets".into(), "roles/secretmanager.secretAccessor", secret(&it.secret))
            }),
        );
        for (name, volume) in &workload.volumes {
            let role =
                if volume.read_only { "roles/storage.objectViewer" } else { "roles/storage.objectUser" };
            own.push((child_path("service.volumes", name), role, Target::Bucket(&volume.bucket)));
        }
        if template::collector(workload).is_some() {
            own.extend(
                COLLECTOR_ROLES
                    .map(|role| ("service.otelCollector".into(), role, Target::Project(&place.project))),
            );
        }
        for (index, role) in workload.identity.iter().flat_map(|identity| &identity.roles).enumerate() {
            let target =
                (role.project.as_deref().map(Target::Project).or(role.bucket.as_deref().map(Target::Bucket)))
                    .or(role.secret.as_deref().map(secret))
                    .or(role.dataset.as_deref().map(Target::Dataset));
            own.extend(
                target.map(|target| (format!("service.identity.roles[{index}]"), &*role.role, target)),
            );
        }

        let account = format!("serviceAccount:{}", workload.service_account);
        let adders = self.intent.foundations.secrets.iter().flat_map(|(key, declared)| {
            let (field, target) = (
                child_path("foundations.secrets", key) + ".adders",
                secret(declared.name.as_ref().unwrap_or(key)),
            );
            declared.adders.iter().map(move |adder| {
                ((field.clone(), "roles/secretmanager.secretVersionAdder", target.clone()), adder)
            })
        });
        let mut made = BTreeSet::new();
        for ((field, role, target), member) in own.into_iter().map(|grant| (grant, &account)).chain(adders) {
            if made.insert((role, target.clone(), member)) {
                self.grant(&field, role, &target, member);
            }
        }
    }

    fn grant(&mut self, field: &str, role: &str, target: &Target, member: &str) {
        let holds = |policy: Option<Value>| binds(&policy.unwrap_or_default(), role, member);
        let (on, type_, mut arguments, finding) = match target {
            Target::Project(project) => (
                format!("project {project}"),
                "google_project_iam_member",
                json!({"project": project, "member": member}),
                None,
            ),
            Target::Bucket(bucket) => {
                let policy = self.get(
                    "storage",
                    None,
                    format!("/storage/v1/b/{bucket}/iam?optionsRequestedPolicyVersion=3"),
                );
                (
                    format!("bucket {bucket}"),
                    "google_storage_bucket_iam_member",
                    json!({"bucket": bucket, "member": member}),
                    Some(policy.map(holds)),
                )
            }
            Target::Secret(path) => {
                let (project, id) = split_secret(path);
                let policy = self.get("secretmanager", project, format!("/v1/{path}{GET_POLICY}"));
                let arguments = json!({"project": project, "secret_id": id, "member": member});
                (path.clone(), "google_secret_manager_secret_iam_member", arguments, Some(policy.map(holds)))
            }
            Target::Dataset(dataset) => {
                let (project, id) =
                    dataset.split_once('.').unwrap_or((&self.intent.id.place.project, dataset));
                let email = &self.intent.workload.service_account;
                let arguments = json!({"project": project, "dataset_id": id, "user_by_email": email});
                (
                    format!("dataset {dataset}"),
                    "google_bigquery_dataset_access",
                    arguments,
                    Some(self.has_dataset_access(project, id, role)),
                )
            }
        };
        let step = self.step(
            Phase::BeforeRevision,
            field,
            format!("{role} on {on} for {member}"),
            finding.unwrap_or(Ok(true)),
        );
        if finding.is_none() {
            step.check = Check::NotVerified;
        }
        arguments["role"] = role.into();
        self.found.root.add(Tier::Binding, type_, arguments);
    }

    fn has_dataset_access(&self, project: &str, id: &str, role: &str) -> Finding {
        // BigQuery reports three of its roles by their older names.
        let reported = match role {
            "roles/bigquery.dataViewer" => "READER",
            "roles/bigquery.dataEditor" => "WRITER",
            "roles/bigquery.dataOwner" => "OWNER",
            other => other,
        };
        let dataset = self
            .get("bigquery", Some(project), format!("/bigquery/v2/projects/{project}/datasets/{id}"))?
            .unwrap_or_default();
        let email = &self.intent.workload.service_account;
        Ok(items(&dataset["access"]).iter().any(|entry| {
            entry["userByEmail"] == *email && (entry["role"] == role || entry["role"] == reported)
        }))
    }

    pub(super) fn access(&mut self) {
        let (intent, id) = (self.intent, &self.intent.id);
        let (project, region, name) = (&id.place.project, &id.place.region, &id.name);
        let policy = match self.service_exists {
            true => (self.recording.resource(id.policy_request())).and_then(|policy| {
                policy.filter(|policy| policy["etag"].is_string()).ok_or(PolicyReplyMalformed)
            }),
            false => Ok(Value::Null),
        };
        let invokes = |member: &str| {
            policy.as_ref().map(|policy| binds(policy, INVOKER, member)).map_err(|error| *error)
        };
        let invoker = |member: &str| {
            json!({
                "project": project,
                "location": region,
                "name": name,
                "role": INVOKER,
                "member": member,
            })
        };

        if let Some(iap) = intent.iap() {
            let agent =
                |number: &str| format!("serviceAccount:service-{number}@gcp-sa-iap.iam.gserviceaccount.com");
            let admitted = self.project_number().and_then(|number: Number| invokes(&agent(number.as_str())));
            let fix = format!(
                "Once, before the foundations: \
                 gcloud beta services identity create --service=iap.googleapis.com --project={project}"
            );
            self.step(Phase::Access, "service.iap", "the IAP agent may call the service".into(), admitted)
                .fix_if_pending(fix);
            for member in &iap.members {
                self.step(Phase::Access, "service.iap.members", format!("{member} may pass IAP"), Ok(true))
                    .check = Check::NotVerified;
            }
            if self.service_exists {
                let number = self.found.root.project_number(project);
                self.found.root.add(
                    Tier::Binding,
                    "google_cloud_run_v2_service_iam_member",
                    invoker("iap"),
                )["member"] = agent(number).into();
                for member in &iap.members {
                    let role = "roles/iap.httpsResourceAccessor";
                    let arguments = json!({
                        "project": project,
                        "location": region,
                        "cloud_run_service_name": name,
                        "role": role,
                        "member": member,
                    });
                    self.found.root.add(
                        Tier::Binding,
                        "google_iap_web_cloud_run_service_iam_member",
                        arguments,
                    );
                }
            }
        }

        if intent.workload.public {
            self.step(
                Phase::Access,
                "service.public",
                "anyone may call the service".into(),
                invokes("allUsers"),
            );
            if self.service_exists {
                self.found.root.add(
                    Tier::Binding,
                    "google_cloud_run_v2_service_iam_member",
                    invoker("allUsers"),
                );
            }
        } else {
            // Any role, under any condition, counts here.
            let members = |policy: &Value| {
                items(&policy["bindings"])
                    .iter()
                    .flat_map(|it| items(&it["members"]))
                    .cloned()
                    .collect::<Vec<_>>()
            };
            let public = policy.map(|policy| {
                ["allUsers", "allAuthenticatedUsers"]
                    .into_iter()
                    .find(|it| members(&policy).contains(&json!(it)))
            });
            let member = public.ok().flatten().unwrap_or_default();
            let fix = format!(
                "gcloud run services remove-iam-policy-binding {name} --project={project} --region={region} \
                 --member={member} --role={INVOKER}"
            );
            let private = public.map(|member| member.is_none());
            self.step(Phase::Access, "service.public", "the service is private".into(), private)
                .fix_if_pending(fix);
        }
    }
}
