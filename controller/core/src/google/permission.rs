//! The permission that each read needs, so that a denial can say what to grant.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Permission {
    pub name: &'static str,
    /// The smallest predefined role that has it.
    pub role: &'static str,
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it needs {}, which {} has", self.name, self.role)
    }
}

const fn in_role(name: &'static str, role: &'static str) -> Permission {
    Permission { name, role }
}

const RUN_VIEWER: &str = "roles/run.viewer";
const SECRET_VIEWER: &str = "roles/secretmanager.viewer";
const REGISTRY_READER: &str = "roles/artifactregistry.reader";
const TAG_VIEWER: &str = "roles/resourcemanager.tagViewer";
const DATASET_VIEWER: &str = "roles/bigquery.metadataViewer";

pub const GET_JOB: Permission = in_role("run.jobs.get", RUN_VIEWER);
pub const GET_JOB_POLICY: Permission = in_role("run.jobs.getIamPolicy", RUN_VIEWER);
pub const GET_EXECUTION: Permission = in_role("run.executions.get", RUN_VIEWER);
pub const LIST_EXECUTIONS: Permission = in_role("run.executions.list", RUN_VIEWER);
pub const LIST_TASKS: Permission = in_role("run.tasks.list", RUN_VIEWER);
pub const GET_SERVICE: Permission = in_role("run.services.get", RUN_VIEWER);
pub const GET_SERVICE_POLICY: Permission = in_role("run.services.getIamPolicy", RUN_VIEWER);
pub const GET_WORKER_POOL: Permission = in_role("run.workerpools.get", RUN_VIEWER);
pub const LIST_WORKER_POOLS: Permission = in_role("run.workerpools.list", RUN_VIEWER);
pub const LIST_LOCATIONS: Permission = in_role("run.locations.list", RUN_VIEWER);
pub const GET_REVISION: Permission = in_role("run.revisions.get", RUN_VIEWER);
pub const LIST_JOBS: Permission = in_role("run.jobs.list", RUN_VIEWER);
pub const LIST_SERVICES: Permission = in_role("run.services.list", RUN_VIEWER);
pub const LIST_REVISIONS: Permission = in_role("run.revisions.list", RUN_VIEWER);
pub const LIST_SERVICE_TAGS: Permission = in_role("run.services.listEffectiveTags", TAG_VIEWER);
pub const LIST_PROJECT_TAGS: Permission =
    in_role("resourcemanager.hierarchyNodes.listEffectiveTags", TAG_VIEWER);
pub const GET_PROJECT: Permission = in_role("resourcemanager.projects.get", "roles/browser");
pub const GET_API: Permission = in_role("serviceusage.services.get", "roles/serviceusage.serviceUsageViewer");
pub const GET_ACCOUNT: Permission = in_role("iam.serviceAccounts.get", "roles/iam.serviceAccountViewer");
pub const IMPERSONATE: Permission =
    in_role("iam.serviceAccounts.getAccessToken", "roles/iam.serviceAccountTokenCreator");
pub const GET_SECRET: Permission = in_role("secretmanager.secrets.get", SECRET_VIEWER);
pub const GET_SECRET_POLICY: Permission = in_role("secretmanager.secrets.getIamPolicy", SECRET_VIEWER);
pub const LIST_SECRET_VERSIONS: Permission = in_role("secretmanager.versions.list", SECRET_VIEWER);
pub const GET_BUCKET: Permission = in_role("storage.buckets.get", "roles/storage.bucketViewer");
pub const GET_BUCKET_POLICY: Permission = in_role(
    "storage.buckets.getIamPolicy",
    "roles/iam.securityReviewer (grant it on the bucket alone, since it is wide)",
);
pub const GET_REPOSITORY: Permission = in_role("artifactregistry.repositories.get", REGISTRY_READER);
pub const GET_MANIFEST: Permission =
    in_role("artifactregistry.repositories.downloadArtifacts", REGISTRY_READER);
pub const GET_DATASET: Permission = in_role("bigquery.datasets.get", DATASET_VIEWER);
pub const GET_DATASET_ACCESS: Permission = in_role("bigquery.datasets.getIamPolicy", DATASET_VIEWER);
