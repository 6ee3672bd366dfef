//! `bind`: names the execution, in fields that Git does not hold.

use runwitness_core::{
    Diagnostic::InvalidSourceRevision,
    base::{
        diagnostic::{HIDDEN, shown},
        names::Digest,
    },
    bundle::retention,
    job::format,
    source::wanted_job::WantedJob,
    status::look::Look,
    witness::execution::ExecutionRef,
};
use runwitness_crds::{ExecutionObservationSpec, Kind};
use serde_json::json;

use super::follow::{FollowArgs, Named, current_status, observation_name};
use crate::{
    cli::{Exit, Outcome, Output},
    cluster::{ApiError, Cluster, Object},
};

/// Argo CD and Flux leave the fields of another manager alone.
const MANAGER: &str = "runwitness-bind";
const KIND: Kind = Kind::ExecutionObservation;

#[derive(clap::Args)]
pub struct Args {
    /// The observation's name
    #[arg(value_name = "OBSERVATION", value_parser = observation_name)]
    name: String,
    /// The execution's name as gcloud prints it, or its full name
    #[arg(long, value_name = "NAME")]
    execution: String,
    #[command(flatten)]
    follow: FollowArgs,
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let given = ExecutionRef::parse(&args.execution)?;
    let revision = args
        .follow
        .source_revision
        .as_ref()
        .ok_or_else(|| InvalidSourceRevision.at("--source-revision is required"))?;
    let name = &args.name;
    let object = Named { kind: KIND, name: name.clone() };
    let bound = args.follow.until(&object, out, async |cluster, object| {
        let digest = args.follow.bundle_digest.as_deref();
        // A short name or a digest needs the present bundle. A full name is held against the last one.
        let is_known = matches!(given, ExecutionRef::Full(_)) && digest.is_none();
        let execution = match (observed_job(cluster, object, revision, digest, !is_known).await?, &given) {
            (Ok(job), _) => match given.surely_of_job(&job) {
                Ok(execution) => execution,
                Err(problem) => return Ok(Look::Done(Err(problem))),
            },
            // With no bundle there is no verdict to lose, and the controller checks the name.
            (Err(_), ExecutionRef::Full(full)) if is_known => full.clone(),
            (Err(found), _) => return Ok(Look::NotYet(found)),
        };
        let spec = json!({"executionResourceName": execution, "executionSourceRevision": revision});
        // If the object has moved on to another release meanwhile, this fails, and it is looked at again.
        cluster.apply_spec(object, MANAGER, spec).await?;
        Ok(Look::Done(Ok(execution)))
    });
    let execution = bound.await??;
    out.result(
        format_args!("{}/{name}: bound to {}\n", KIND.name(), execution.short()),
        json!({"name": name, "executionResourceName": execution, "sourceRevision": revision}),
    )?;
    Ok(Exit::Yes)
}

/// The Job of the bundle that the observation would pin, once that is the one with `digest`. Until then, what
/// was found in its place.
async fn observed_job(
    cluster: &Cluster,
    observation: &Object,
    revision: &str,
    digest: Option<&str>,
    must_be_current: bool,
) -> Result<Result<WantedJob, String>, ApiError> {
    let Ok(spec) = observation.spec::<ExecutionObservationSpec>() else {
        return Ok(Err("its spec cannot be read".into()));
    };
    let key = observation.key.sibling(Kind::MigrationJobIntent, &spec.intent_ref.name);
    let of_intent = |found: &str| Ok(Err(format!("its intent {} {found}", shown(&key.name))));
    let Some(intent) = cluster.object(&key).await? else { return of_intent("does not exist") };
    let status =
        if must_be_current { current_status(cluster, &intent).await? } else { Some(intent.status()) };
    let Some(status) = status else {
        return of_intent("is not reconciled, so the controller is behind or has stopped");
    };
    let Some(bundle) = retention::newest(&status.bundles, revision, spec.bundle_digest.as_deref()) else {
        return of_intent(&format!("has no bundle for the revision {revision}"));
    };
    if let Some(wanted) = digest.filter(|digest| *digest != bundle.digest) {
        let found = Digest::parse(&bundle.digest);
        return of_intent(&format!(
            "has the bundle {}, and not {wanted}",
            found.as_deref().unwrap_or(HIDDEN)
        ));
    }
    let files = cluster.files(&key.namespace, &bundle.config_map_name).await?;
    match files.and_then(|files| format::open(&files, &bundle.digest)?.only_job()) {
        Some(job) => Ok(Ok(job)),
        None => of_intent("has a bundle whose ConfigMap is absent or altered"),
    }
}
