//! `doctor`: whether this identity, in this cluster, can do what it needs to.

use clap::ValueEnum;
use futures::future::join_all;
use runwitness_core::{
    Diagnostic::ClusterUnavailable,
    Problem,
    base::{json::items, names::ResourceName},
    google::{reply::ReadError, request::Request},
};
use runwitness_crds::{API_VERSION, GROUP, Kind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Exit, Outcome, Output,
    options::{ClusterArgs, GoogleArgs},
};
use crate::{
    cluster::{self, Cluster, Object},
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
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    google: GoogleArgs,
}

type Check = (String, Result<(), Problem>);

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let reader = args.google.reader()?;
    let credentials =
        reader.google.client.check_credentials().await.map_err(|error| error.diagnostic().into());
    let has_token = credentials.is_ok();
    let mut checks: Vec<Check> = vec![("Google credentials".into(), credentials)];
    if !args.no_cluster {
        match args.cluster.connect().await {
            Ok((cluster, namespace)) => {
                checks.push(("CRDs".into(), definitions(&cluster).await));
                checks.push(("RBAC".into(), permissions(&cluster, &namespace, args.role).await));
                if has_token {
                    checks.extend(read_access(&cluster, &namespace, &reader).await);
                }
            }
            Err(problem) => checks.push(("Kubernetes".into(), Err(problem))),
        }
    }

    let line = |(name, result): &Check| match result {
        Ok(()) => format!("ok    {name}\n"),
        Err(problem) => format!("FAIL  {name}: {problem}\n"),
    };
    let entry = |(name, result): &Check| {
        let problem = result.as_ref().err();
        let code = problem.map(|problem| problem.diagnostic.code());
        json!({
            "name": name,
            "ok": result.is_ok(),
            "diagnosticCode": code,
            "message": problem.map(Problem::to_string),
        })
    };
    out.result(
        checks.iter().map(line).collect::<String>(),
        json!({"checks": checks.iter().map(entry).collect::<Value>()}),
    )?;
    Ok(if checks.iter().all(|(_, result)| result.is_ok()) { Exit::Yes } else { Exit::Unknown })
}

fn lacking(what: Vec<String>) -> Result<(), Problem> {
    if what.is_empty() { Ok(()) } else { Err(ClusterUnavailable.at_all(what)) }
}

async fn definitions(cluster: &Cluster) -> Result<(), Problem> {
    let served: Value = cluster.get(&format!("/apis/{API_VERSION}")).await?.unwrap_or_default();
    let is_served =
        |kind: &Kind| items(&served["resources"]).iter().any(|resource| resource["name"] == kind.plural());
    lacking(
        Kind::ALL
            .iter()
            .filter(|kind| !is_served(kind))
            .map(|kind| format!("{} is not installed", kind.name()))
            .collect(),
    )
}

async fn permissions(cluster: &Cluster, namespace: &str, role: Role) -> Result<(), Problem> {
    let ours = |verb, subresource| Kind::ALL.map(|kind| (verb, GROUP, kind.plural(), subresource));
    let mut needed = [&ours("get", "")[..], &[("get", "", "configmaps", "")]].concat();
    match role {
        Role::Pipeline => needed.extend(
            [Kind::ExecutionObservation, Kind::ServiceIntent, Kind::PreviewRevision]
                .map(|kind| ("patch", GROUP, kind.plural(), "")),
        ),
        Role::Controller => {
            needed.extend([ours("list", ""), ours("watch", ""), ours("patch", "status")].concat());
            needed.extend(
                ["list", "watch", "create", "patch", "delete"].map(|verb| (verb, "", "configmaps", "")),
            );
            needed.push(("create", "events.k8s.io", "events", ""));
        }
    }
    let mut denied = Vec::new();
    for (verb, group, resource, subresource) in needed {
        let asked = json!({
            "namespace": namespace,
            "verb": verb,
            "group": group,
            "resource": resource,
            "subresource": subresource,
        });
        let review = json!({"spec": {"resourceAttributes": asked}});
        let review: Value =
            cluster.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).await?;
        if review["status"]["allowed"] != true {
            denied.push(format!("cannot {verb} {resource} {subresource}").trim_end().to_owned());
        }
    }
    lacking(denied)
}

#[derive(Deserialize)]
struct List {
    items: Vec<Object>,
}

/// For each object that names a project, whether one of its resources can be read. It need not exist.
async fn read_access(cluster: &Cluster, namespace: &str, reader: &Reader) -> Vec<Check> {
    let mut probes = Vec::new();
    for kind in [Kind::BindingProfile, Kind::ServiceIntent, Kind::PreviewRevision] {
        match cluster.get::<List>(&cluster::objects(kind, Some(namespace))).await {
            Ok(list) => probes.extend(
                list.into_iter().flat_map(|list| list.items).filter_map(|it| Some((requests(&it)?, it.key))),
            ),
            Err(error) => return vec![(format!("List {}", kind.plural()), Err(error.into()))],
        }
    }
    let check = async |(requests, key): &(Vec<Request>, cluster::Key)| {
        let replies = join_all(requests.iter().map(|request| reader.get(request))).await;
        let refusal = replies.into_iter().filter_map(Result::err).find(|error| *error != ReadError::NotFound);
        (
            format!("Read access for {}/{}", key.kind.name(), key.name),
            refusal.map_or(Ok(()), |error| Err(error.diagnostic().into())),
        )
    };
    join_all(probes.iter().map(check)).await
}

fn requests(object: &Object) -> Option<Vec<Request>> {
    if let Some(service) = object.service() {
        let absent = ResourceName::parse(&format!("{}-doctor", service.name))?;
        return Some(vec![service.request(), service.policy_request(), service.revision_request(&absent)]);
    }
    let profile = object.profile()?;
    let (place, job) = (&profile.place, profile.jobs.values().next()?);
    Some(vec![
        Request::job(place, job),
        Request::job_policy(place, job),
        Request::absent_execution(place, job),
    ])
}
