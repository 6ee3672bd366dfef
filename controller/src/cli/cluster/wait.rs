//! `wait`: ends at once on Ready or Stalled, and when the execution that it follows is set aside.

use std::path::PathBuf;

use runwitness_core::{
    Diagnostic::{InvalidOption, ReceiptMissing},
    observation::waiting::{Ending, Seen, SeenIntent, Waiter},
    status::{PARITY_MATCHED, READY, RENDERED, Summary, look::Look},
    witness::execution::ExecutionRef,
};
use runwitness_crds::{DeploymentIntentSpec, ExecutionObservationSpec, Kind};
use serde_json::json;

use super::follow::{FollowArgs, Named, current_status, kind_and_name, not_reconciled};
use crate::{
    cli::{Exit, Outcome, Output, variables::variables},
    cluster::{ApiError, Cluster, Object},
    disk,
};

#[derive(clap::Args)]
pub struct Args {
    /// The object, such as rel/orders or exo/migrate
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name)]
    object: Named,
    /// The condition to wait for
    #[arg(long = "for", value_name = "CONDITION", default_value = READY, value_parser = [READY, RENDERED, PARITY_MATCHED])]
    condition: String,
    /// Accept only a verdict on this execution [default: the first that is seen bound]
    #[arg(long, value_name = "NAME")]
    execution: Option<String>,
    /// Write the controller's receipt of the verdict to this file
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
    #[command(flatten)]
    follow: FollowArgs,
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let Named { kind, name } = &args.object;
    let receipt = if matches!(kind, Kind::ExecutionObservation | Kind::Release) {
        args.receipt.as_deref()
    } else {
        None
    };
    receipt.map(disk::remove_receipt).transpose()?;
    if args.execution.is_some() && *kind != Kind::ExecutionObservation {
        return Err(InvalidOption.at("--execution: only an observation has one").into());
    }
    let has_condition = match args.condition.as_str() {
        RENDERED => !matches!(kind, Kind::BindingProfile | Kind::ExecutionObservation | Kind::Release),
        PARITY_MATCHED => *kind == Kind::MigrationJobIntent,
        _ => true,
    };
    if !has_condition {
        return Err(InvalidOption
            .at(format!("--for: {} has no condition {}", kind.name(), args.condition))
            .into());
    }
    if args.receipt.is_some() && receipt.is_none() && !variables().gave("receipt") {
        return Err(InvalidOption.at("--receipt: only a Release or an observation has one").into());
    }
    let named = args.execution.as_deref().map(ExecutionRef::parse).transpose()?;
    let mut waiter = Waiter::new(args.follow.bundle_digest.clone(), named);
    let mut receipt_text = None;
    let ended = args.follow.until(&args.object, out, async |cluster, object| {
        let look = look(&mut waiter, &args.condition, cluster, object).await?;
        if receipt.is_some() && matches!(look, Look::Done(Ending::With { .. })) {
            let record = match kind {
                Kind::Release => cluster.receipt_of_release(&object.key, &object.status()).await?,
                _ => cluster.receipt_of_verdict(&object.key, &object.status()).await?,
            };
            receipt_text = record.map(|record| record.text);
        }
        Ok(look)
    });
    let (exit, status) = match ended.await? {
        Ending::With { end, status } => (Exit::from(end), status),
        Ending::SetAside(diagnostic) => return Err(diagnostic.into()),
    };

    match (receipt, receipt_text) {
        (Some(path), Some(text)) => disk::write_file(path, &text)?,
        (Some(_), None) if exit == Exit::Yes => return Err(ReceiptMissing.into()),
        (Some(_), None) => out.note("note: there is no receipt to write"),
        (None, _) => {}
    }
    let ready = status.common.condition(READY);
    if exit != Exit::Yes
        && let Some(ready) = ready
    {
        out.explain_verdict(&ready.message, status.log_url.as_deref());
    }
    out.result(
        format_args!("{}/{name}: {}\n", kind.name(), status.state.as_deref().unwrap_or_default()),
        json!({
            "kind": kind.name(),
            "name": name,
            "conditionMet": exit == Exit::Yes,
            "state": status.state,
            "reason": ready.map(|ready| &ready.reason),
            "diagnosticCode": status.common.diagnostic_code,
            "url": status.url,
            "failure": status.failure,
            "logUrl": status.log_url,
        }),
    )?;
    Ok(exit)
}

async fn look(
    waiter: &mut Waiter,
    condition: &str,
    cluster: &Cluster,
    object: &Object,
) -> Result<Look<Ending>, ApiError> {
    let current = current_status(cluster, object).await?;
    let is_ready = current.as_ref().is_some_and(|status| status.common.is_true(READY));
    let spec =
        (object.key.kind == Kind::ExecutionObservation).then(|| object.spec::<ExecutionObservationSpec>());
    let Some(Ok(spec)) = spec else {
        let Some(status) = current else { return Ok(not_reconciled(object)) };
        return Ok(waiter.look_at_other(
            status,
            condition,
            is_ready && are_members_ready(cluster, object).await?,
        ));
    };
    let intent = if is_ready { intent_of(cluster, object, &spec).await? } else { None };
    Ok(waiter.look_at_observation(&Seen {
        spec: &spec,
        generation: object.generation,
        observed: &object.status(),
        current: current.as_ref(),
        intent: intent.as_ref(),
    }))
}

async fn intent_of(
    cluster: &Cluster,
    observation: &Object,
    spec: &ExecutionObservationSpec,
) -> Result<Option<SeenIntent>, ApiError> {
    let key = observation.key.sibling(Kind::MigrationJobIntent, &spec.intent_ref.name);
    let Some(intent) = cluster.object(&key).await? else { return Ok(None) };
    let status: Summary = intent.status();
    let is_current = cluster.has_current_status(&intent, &status.common, &status.bundles.inputs).await?;
    Ok(Some(SeenIntent { source_revision: intent.source_revision(), status, is_current }))
}

/// A request for a check raises no generation, so a DeploymentIntent's own status cannot show a member's.
async fn are_members_ready(cluster: &Cluster, object: &Object) -> Result<bool, ApiError> {
    let Ok(deployment) = object.spec::<DeploymentIntentSpec>() else { return Ok(true) };
    for member in &deployment.job_refs {
        let Some(member) =
            cluster.object(&object.key.sibling(Kind::MigrationJobIntent, &member.name)).await?
        else {
            return Ok(false);
        };
        if !current_status(cluster, &member).await?.is_some_and(|status| status.common.is_true(READY)) {
            return Ok(false);
        }
    }
    Ok(true)
}
