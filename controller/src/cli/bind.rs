//! `bind`: names the execution, in fields that Git does not hold.

use runwitness_core::{
    Diagnostic::InvalidSourceRevision, base::names::ExecutionName, bundle::retention, job::format,
    observation::ExecutionRef,
};
use runwitness_crds::{ExecutionObservationSpec, Kind};
use serde_json::json;

use super::{
    Exit, Outcome, Output,
    follow::{FollowArgs, Look, Named, current_status, observation_name},
};
use crate::cluster::{ApiError, Cluster, Object};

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
        let Some(execution) =
            full_name(&given, cluster, object, revision, args.follow.bundle_digest.as_deref()).await?
        else {
            return Ok(Look::NotYet("the intent is not at this revision and bundle".into()));
        };
        let spec = json!({"executionResourceName": execution, "executionSourceRevision": revision});
        // If the object has moved on to another release meanwhile, this fails, and it is looked at again.
        cluster.apply_spec(object, MANAGER, spec).await?;
        Ok(Look::Done(execution))
    });
    let execution = bound.await?;
    out.result(
        format_args!("{}/{name}: bound to {}\n", KIND.name(), execution.short()),
        json!({"name": name, "executionResourceName": execution, "sourceRevision": revision}),
    )?;
    Ok(Exit::Yes)
}

/// The execution's name, once the bundle that the observation would pin is the one with `digest`.
/// That bundle also says which Job a short name is of.
async fn full_name(
    given: &ExecutionRef,
    cluster: &Cluster,
    observation: &Object,
    revision: &str,
    digest: Option<&str>,
) -> Result<Option<ExecutionName>, ApiError> {
    if let (ExecutionRef::Full(full), None) = (given, digest) {
        return Ok(Some(full.clone()));
    }
    let Ok(spec) = observation.spec::<ExecutionObservationSpec>() else { return Ok(None) };
    let key = observation.key.sibling(Kind::MigrationJobIntent, &spec.intent_ref.name);
    let Some(intent) = cluster.object(&key).await? else { return Ok(None) };
    let Some(status) = current_status(cluster, &intent).await? else { return Ok(None) };
    let Some(bundle) = retention::newest(&status.bundles, revision, spec.bundle_digest.as_deref()) else {
        return Ok(None);
    };
    if digest.is_some_and(|digest| digest != bundle.digest) {
        return Ok(None);
    }
    let files = cluster.files(&key.namespace, &bundle.config_map_name).await?;
    let job = files.and_then(|files| format::open(&files, &bundle.digest)?.only_job());
    Ok(job.and_then(|job| given.of_job(&job).ok()))
}
