//! `wait`: ends at once on Ready or Stalled.

use runwitness_core::{
    Diagnostic::{InvalidOption, WaitTimedOut},
    observation::ExecutionRef,
    status::{PARITY_MATCHED, READY, RENDERED, STALLED},
};
use runwitness_crds::{ExecutionObservationStatus, ExecutionState, Kind};
use serde_json::json;

use super::{
    Exit, Outcome, Output,
    follow::{FollowArgs, Look, Named, current_status, kind_and_name, not_yet},
};

#[derive(clap::Args)]
pub struct Args {
    /// The object, such as exo/migrate
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name)]
    object: Named,
    /// The condition to wait for
    #[arg(long = "for", value_name = "CONDITION", default_value = READY, value_parser = [READY, RENDERED, PARITY_MATCHED])]
    condition: String,
    /// Accept only a verdict on this execution
    #[arg(long, value_name = "NAME")]
    execution: Option<String>,
    #[command(flatten)]
    follow: FollowArgs,
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let Named { kind, name } = &args.object;
    if args.execution.is_some() && *kind != Kind::ExecutionObservation {
        return Err(InvalidOption.at("--execution: only an observation has one").into());
    }
    let execution = args.execution.as_deref().map(ExecutionRef::parse).transpose()?;
    let mut last = None;
    let ended = args.follow.until(&args.object, out, async |cluster, object| {
        let observed: ExecutionObservationStatus = object.status();
        let bound = observed.execution_resource_name.as_deref().unwrap_or_default();
        if execution.as_ref().is_some_and(|execution| !execution.names(bound)) {
            last = None;
            return Ok(Look::NotYet("another execution is bound".into()));
        }
        last = current_status(cluster, object).await?.map(|status| (status, observed.state));
        Ok(match last.as_ref().map(|(status, _)| status) {
            Some(status) if status.common.is_true(&args.condition) => Look::Done(true),
            Some(status) if status.common.is_true(STALLED) => Look::Done(false),
            status => not_yet(status),
        })
    });
    let ended = ended.await;

    let run_state = last.as_ref().and_then(|(_, state)| *state);
    let exit = match (ended, run_state) {
        (Ok(true), _) => Exit::Yes,
        (Ok(false), Some(state)) if state != ExecutionState::Succeeded => state.into(),
        (Ok(false), _) => Exit::Unknown,
        (Err(problem), Some(ExecutionState::Running)) if problem.diagnostic == WaitTimedOut => {
            Exit::StillRunning
        }
        (Err(problem), _) => return Err(problem.into()),
    };
    let status = last.map(|(status, _)| status).unwrap_or_default();
    let ready = status.common.condition(READY);
    if exit != Exit::Yes
        && let Some(ready) = ready
    {
        out.note(&ready.message);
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
        }),
    )?;
    Ok(exit)
}
