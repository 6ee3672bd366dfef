//! `bind`: names the execution, in fields that Git does not hold.

use runwitness_core::{
    Diagnostic::{InvalidRequest, InvalidSourceRevision},
    base::names::ExecutionName,
};
use runwitness_crds::Kind;
use serde_json::json;

use super::{
    Exit, Outcome, Output,
    follow::{FollowArgs, Look, Named, kind_and_name},
    options::object_name,
};

/// Argo CD and Flux leave the fields of another manager alone.
const MANAGER: &str = "runwitness-bind";
const KIND: Kind = Kind::ExecutionObservation;

#[derive(clap::Args)]
pub struct Args {
    /// The observation's name
    #[arg(value_name = "OBSERVATION", value_parser = observation)]
    name: String,
    /// projects/PROJECT/locations/REGION/jobs/JOB/executions/NAME
    #[arg(long, value_name = "NAME")]
    execution: String,
    #[command(flatten)]
    follow: FollowArgs,
}

fn observation(text: &str) -> Result<String, &'static str> {
    match kind_and_name(text) {
        Ok(Named { kind: KIND, name }) => Ok(name),
        _ => object_name(text),
    }
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let execution = ExecutionName::parse(&args.execution).ok_or_else(|| {
        InvalidRequest.at("--execution: expected projects/P/locations/R/jobs/J/executions/E")
    })?;
    let revision = args
        .follow
        .source_revision
        .as_ref()
        .ok_or_else(|| InvalidSourceRevision.at("--source-revision is required"))?;
    let name = &args.name;
    let object = Named { kind: KIND, name: name.clone() };
    let bound = args.follow.until(&object, out, async |cluster, object| {
        let spec = json!({"executionResourceName": execution, "executionSourceRevision": revision});
        // If the object has moved on to another release meanwhile, this fails, and it is looked at again.
        cluster.apply_spec(object, MANAGER, spec).await?;
        Ok(Look::Done(()))
    });
    bound.await?;
    out.result(
        format_args!("{}/{name}: bound to {}\n", KIND.name(), execution.short()),
        json!({"name": name, "executionResourceName": execution, "sourceRevision": revision}),
    )?;
    Ok(Exit::Yes)
}
