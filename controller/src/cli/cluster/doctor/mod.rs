//! `doctor`: whether this identity, in this cluster, can do what it needs to.

mod argo_cd;
mod controller;

use clap::ValueEnum;
use futures::future::join_all;
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use runwitness_core::{
    Diagnostic::{ClusterDenied, ClusterUnavailable},
    Problem,
    base::names::ResourceName,
    google::{evidence::survey::IgnoredFields, pages::Cursor, reply::ReadError, request::Request},
    job::declared::locate,
    release::{Declared, fingerprint::members_of},
};
use runwitness_crds::{GROUP, Kind, MigrationJobIntentSpec, RECEIPT_PLURAL};
use serde_json::{Value, json};

use self::controller::Seen;
use crate::{
    cli::{
        Exit, Outcome, Output,
        options::{ClusterArgs, GoogleArgs, object_name},
    },
    cluster::{Cluster, Object},
    google::Reader,
};

#[derive(Clone, Copy, ValueEnum)]
enum Role {
    /// What export, bind and wait need
    Pipeline,
    /// What run needs
    Controller,
}

#[derive(clap::Args)]
pub struct Args {
    /// Whose Kubernetes permissions to check for
    #[arg(long, default_value = "pipeline")]
    role: Role,
    /// Check only the Google credentials, for a pipeline without a cluster
    #[arg(long)]
    no_cluster: bool,
    /// Where the controller holds its Lease
    #[arg(long, value_name = "NAME", default_value = "runwitness-system", value_parser = object_name)]
    lease_namespace: String,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    google: GoogleArgs,
}

/// One line of the report.
struct Examined {
    name: String,
    result: Result<(), Problem>,
}

impl Examined {
    fn new(name: impl Into<String>, result: Result<(), Problem>) -> Self {
        Self { name: name.into(), result }
    }

    fn line(&self) -> String {
        match &self.result {
            Ok(()) => format!("ok    {}\n", self.name),
            Err(problem) => format!("FAIL  {}: {problem}\n", self.name),
        }
    }

    fn entry(&self) -> Value {
        let problem = self.result.as_ref().err();
        json!({
            "name": self.name,
            "ok": problem.is_none(),
            "diagnosticCode": problem.map(|problem| problem.diagnostic.code()),
            "message": problem.map(Problem::to_string),
        })
    }
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let reader = args.google.reader()?;
    let credentials = reader.google.client.check_credentials().await.map_err(|error| error.problem());
    let has_token = credentials.is_ok();
    let mut checks = vec![Examined::new("Google credentials", credentials)];
    if !args.no_cluster {
        match args.cluster.connect().await {
            Ok((cluster, namespace)) => {
                checks.push(Examined::new("CRDs", definitions(&cluster).await));
                checks.push(Examined::new("RBAC", permissions(&cluster, &namespace, args.role).await));
                if has_token {
                    checks.extend(read_access(&cluster, &namespace, &reader).await);
                }
                checks.push(match controller::check(&cluster, &namespace, &args.lease_namespace).await {
                    Ok(Seen::NothingAmiss) => Examined::new(
                        "Controller: no object waits for it, though no Lease shows that it runs",
                        Ok(()),
                    ),
                    seen => Examined::new("Controller", seen.map(drop)),
                });
                checks
                    .extend(argo_cd::check(&cluster).await.map(|(name, result)| Examined::new(name, result)));
            }
            Err(problem) => checks.push(Examined::new("Kubernetes", Err(problem))),
        }
    }
    let text: String = checks.iter().map(Examined::line).collect();
    out.result(text, json!({"checks": checks.iter().map(Examined::entry).collect::<Value>()}))?;
    Ok(if checks.iter().all(|check| check.result.is_ok()) { Exit::Yes } else { Exit::Unknown })
}

async fn definitions(cluster: &Cluster) -> Result<(), Problem> {
    let installed = cluster.installed_kinds().await?;
    let absent = Kind::ALL.into_iter().filter(|kind| !installed.contains(kind));
    let absent: Vec<_> = absent.map(|kind| format!("{} is not installed", kind.name())).collect();
    if absent.is_empty() { Ok(()) } else { Err(ClusterUnavailable.at_all(absent)) }
}

struct Permission {
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
    subresource: &'static str,
}

impl Role {
    fn needs(self) -> Vec<Permission> {
        let on_kind =
            |verb, kind: Kind| Permission { verb, group: GROUP, resource: kind.plural(), subresource: "" };
        let on_config_maps = |verb| Permission { verb, group: "", resource: "configmaps", subresource: "" };
        let mut needed = vec![on_config_maps("get")];
        needed.extend(Kind::ALL.map(|kind| on_kind("get", kind)));
        let on_receipts = |verb| Permission { verb, group: GROUP, resource: RECEIPT_PLURAL, subresource: "" };
        needed.extend(["get", "list"].map(on_receipts));
        match self {
            Self::Pipeline => {
                let patched = [Kind::ExecutionObservation, Kind::ServiceIntent, Kind::PreviewRevision];
                needed.extend(patched.map(|kind| on_kind("patch", kind)));
            }
            Self::Controller => {
                needed.push(on_receipts("create"));
                for kind in Kind::ALL {
                    needed.extend([on_kind("list", kind), on_kind("watch", kind)]);
                    needed.push(Permission { subresource: "status", ..on_kind("patch", kind) });
                }
                needed.extend(["list", "watch", "create", "patch", "delete"].map(on_config_maps));
                needed.push(Permission {
                    verb: "create",
                    group: "events.k8s.io",
                    resource: "events",
                    subresource: "",
                });
            }
        }
        needed
    }
}

async fn permissions(cluster: &Cluster, namespace: &str, role: Role) -> Result<(), Problem> {
    let mut denied = Vec::new();
    for Permission { verb, group, resource, subresource } in role.needs() {
        let attributes = ResourceAttributes {
            namespace: Some(namespace.into()),
            verb: Some(verb.into()),
            group: Some(group.into()),
            resource: Some(resource.into()),
            subresource: Some(subresource.into()),
            ..ResourceAttributes::default()
        };
        if !cluster.is_allowed(attributes).await? {
            denied.push(format!("cannot {verb} {resource} {subresource}").trim_end().to_owned());
        }
    }
    if denied.is_empty() {
        return Ok(());
    }
    let role = match role {
        Role::Pipeline => "runwitness-pipeline",
        Role::Controller => "runwitness-controller",
    };
    denied.insert(0, format!("the role {role} allows all that is needed in namespace {namespace}"));
    Err(ClusterDenied.at_each(denied))
}

/// For each object that names a project, whether one of its resources can be read. It need not exist.
async fn read_access(cluster: &Cluster, namespace: &str, reader: &Reader) -> Vec<Examined> {
    let mut objects = Vec::new();
    for kind in [
        Kind::BindingProfile,
        Kind::MigrationJobIntent,
        Kind::ServiceIntent,
        Kind::PreviewRevision,
        Kind::Release,
    ] {
        match cluster.list(kind, Some(namespace)).await {
            Ok(listed) => objects.extend(listed),
            // The check of RBAC has said so.
            Err(error) if kind.is_optional() && error.is_refusal() => {}
            Err(error) => return vec![Examined::new(format!("List {}", kind.plural()), Err(error.into()))],
        }
    }
    let examine = async |object: &Object| {
        let replies = join_all(requests(object)?.iter().map(|request| reader.get(request))).await;
        let refusal = replies.into_iter().filter_map(Result::err).find(|error| *error != ReadError::NotFound);
        let name = format!("Read access for {}/{}", object.key.kind.name(), object.key.name);
        Some(Examined::new(name, refusal.map_or(Ok(()), |error| Err(error.problem()))))
    };
    join_all(objects.iter().map(examine)).await.into_iter().flatten().collect()
}

fn requests(object: &Object) -> Option<Vec<Request>> {
    if object.key.kind == Kind::Release {
        let release =
            Declared::validate(&object.spec().ok()?).ok()?.to_release(&IgnoredFields::default()).ok()?;
        let runs = release.migrations.iter().map(|it| Cursor::executions(&it.place, &it.job));
        let lists = runs
            .chain(release.services.iter().map(|it| Cursor::revisions(&it.id)))
            .filter_map(|list| list.newest_first_and_alone().request());
        return Some(members_of(&release).into_iter().map(|member| member.request).chain(lists).collect());
    }
    if let Some(service) = object.service() {
        let absent = ResourceName::parse(&format!("{}-doctor", service.name))?;
        return Some(vec![service.request(), service.policy_request(), service.revision_request(&absent)]);
    }
    let (place, job) = &match object.profile() {
        Some(profile) => (profile.place.clone(), profile.jobs.values().next()?.clone()),
        None => locate(&object.spec::<MigrationJobIntentSpec>().ok()?.job?.name)?,
    };
    Some(vec![
        Request::job(place, job),
        Request::job_policy(place, job),
        Request::absent_execution(place, job),
    ])
}
