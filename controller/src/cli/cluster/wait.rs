//! `wait`: ends at once on Ready or Stalled, and when the execution that it follows is set aside.

use std::path::PathBuf;

use runwitness_core::{
    Diagnostic::{self, InvalidOption, ReceiptMissing, Replaced, Superseded},
    base::diagnostic::shown,
    observation::{Observation, proof, status::Stage},
    proof::receipt::Receipt,
    status::{PARITY_MATCHED, READY, RENDERED, STALLED, Summary},
    witness::execution::ExecutionRef,
};
use runwitness_crds::{
    DeploymentIntentSpec, ExecutionObservationSpec, ExecutionObservationStatus, ExecutionState, Kind,
};
use serde_json::json;

use super::follow::{
    FollowArgs, Look, Named, current_status, kind_and_name, not_reconciled, not_yet, other_bundle,
};
use crate::{
    cli::{Exit, Outcome, Output, jobs::is_in_environment},
    cluster::{ApiError, Cluster, Object},
    disk,
};

#[derive(clap::Args)]
pub struct Args {
    /// The object, such as exo/migrate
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

enum Ending {
    With {
        exit: Exit,
        status: Box<Summary>,
    },
    /// The execution will get no verdict that counts.
    SetAside(Diagnostic),
}

fn ending(exit: Exit, status: Summary) -> Ending {
    Ending::With { exit, status: Box::new(status) }
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let Named { kind, name } = &args.object;
    if args.execution.is_some() && *kind != Kind::ExecutionObservation {
        return Err(InvalidOption.at("--execution: only an observation has one").into());
    }
    let has_condition = match args.condition.as_str() {
        RENDERED => !matches!(kind, Kind::BindingProfile | Kind::ExecutionObservation),
        PARITY_MATCHED => *kind == Kind::MigrationJobIntent,
        _ => true,
    };
    if !has_condition {
        return Err(InvalidOption
            .at(format!("--for: {} has no condition {}", kind.name(), args.condition))
            .into());
    }
    let receipt = if *kind == Kind::ExecutionObservation { args.receipt.as_deref() } else { None };
    if args.receipt.is_some() && receipt.is_none() && !is_in_environment("receipt") {
        return Err(InvalidOption.at("--receipt: only an observation has one").into());
    }
    let mut waiter = Waiter {
        condition: &args.condition,
        digest: args.follow.bundle_digest.as_deref(),
        named: args.execution.as_deref().map(ExecutionRef::parse).transpose()?,
        followed: None,
    };
    let mut receipt_text = None;
    let ended = args.follow.until(&args.object, out, async |cluster, object| {
        let look = match kind {
            Kind::ExecutionObservation => waiter.look_at_observation(cluster, object).await?,
            _ => waiter.look_at_other(cluster, object).await?,
        };
        if receipt.is_some() && matches!(look, Look::Done(Ending::With { .. })) {
            receipt_text = receipt_of_verdict(cluster, object).await?;
        }
        Ok(look)
    });
    let (exit, status) = match ended.await? {
        Ending::With { exit, status } => (exit, status),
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

/// The newest receipt, if it is that of the verdict in the status.
async fn receipt_of_verdict(cluster: &Cluster, object: &Object) -> Result<Option<String>, ApiError> {
    let status: ExecutionObservationStatus = object.status();
    let Some(newest) = status.receipts.first() else { return Ok(None) };
    let is_of_verdict = |text: &String| {
        Receipt::read(text.as_bytes()).and_then(|receipt| receipt.unverified()).is_ok_and(|statement| {
            Some(statement.predicate.finished_at) == status.finished_at
                && Some(statement.predicate.execution.name) == status.execution_resource_name
        })
    };
    Ok(cluster.receipt(&object.key, newest).await?.filter(is_of_verdict))
}

struct Waiter<'a> {
    condition: &'a str,
    digest: Option<&'a str>,
    named: Option<ExecutionRef>,
    followed: Option<Followed>,
}

struct Followed {
    execution: String,
    /// Whether it was seen in a status that counted. If not, it may be left over from an earlier bundle.
    was_seen_live: bool,
}

impl Waiter<'_> {
    async fn look_at_other(&self, cluster: &Cluster, object: &Object) -> Result<Look<Ending>, ApiError> {
        let Some(status) = current_status(cluster, object).await? else { return Ok(not_reconciled(object)) };
        let current = status.bundles.bundle.as_ref().map(|bundle| bundle.reference.digest.as_str());
        if let Some(wanted) = self.digest.filter(|wanted| Some(*wanted) != current) {
            return Ok(other_bundle(current, wanted));
        }
        if status.common.is_true(self.condition) {
            let waits_for_member = self.condition == READY && !are_members_ready(cluster, object).await?;
            return Ok(if waits_for_member {
                Look::NotYet("a member is not Ready".into())
            } else {
                Look::Done(ending(Exit::Yes, status))
            });
        }
        Ok(if status.common.is_true(STALLED) {
            Look::Done(ending(Exit::Unknown, status))
        } else {
            not_yet(&status)
        })
    }

    async fn look_at_observation(
        &mut self,
        cluster: &Cluster,
        object: &Object,
    ) -> Result<Look<Ending>, ApiError> {
        let Ok(spec) = object.spec::<ExecutionObservationSpec>() else {
            return self.look_at_other(cluster, object).await;
        };
        let observed: ExecutionObservationStatus = object.status();
        let bound = Observation::effective_execution(&spec);
        if self.followed.as_ref().is_some_and(|followed| bound != Some(&followed.execution)) {
            return Ok(Look::Done(Ending::SetAside(Replaced)));
        }
        if let Some(named) = &self.named
            && !bound.is_some_and(|bound| named.names(bound))
        {
            // It may have been replaced before this command started.
            let was_replaced = observed.previous.iter().any(|verdict| {
                verdict.diagnostic_code == Replaced.code() && named.names(&verdict.execution_resource_name)
            });
            return Ok(if was_replaced {
                Look::Done(Ending::SetAside(Replaced))
            } else {
                Look::NotYet(match bound.and_then(|bound| bound.rsplit('/').next()) {
                    Some(other) => format!("another execution is bound, {}", shown(other)),
                    None => "no execution is bound for this revision".into(),
                })
            });
        }
        if self.followed.is_none() {
            self.followed = bound.map(|bound| Followed { execution: bound.to_owned(), was_seen_live: false });
        }

        let Some(status) = current_status(cluster, object).await? else { return Ok(not_reconciled(object)) };
        if Stage::of(&observed) == Stage::Superseded {
            let is_ours =
                self.followed.take().is_some_and(|followed| followed.was_seen_live) || self.named.is_some();
            return Ok(if is_ours { Look::Done(Ending::SetAside(Superseded)) } else { not_yet(&status) });
        }
        let is_stalled = status.common.is_true(STALLED);
        if self.digest.is_some()
            && self.digest != observed.bundle_digest.as_deref()
            && !(is_stalled && observed.bundle_digest.is_none())
        {
            // What is bound is another pipeline's, or is left over.
            self.followed.take_if(|followed| observed.bundle_digest.is_some() && !followed.was_seen_live);
            return Ok(match (&observed.bundle_digest, self.digest) {
                (Some(found), Some(wanted)) => other_bundle(Some(found), wanted),
                _ => not_yet(&status),
            });
        }
        let is_met = status.common.is_true(self.condition);
        if is_met && may_be_superseded(cluster, object, &spec, &observed).await? {
            return Ok(Look::NotYet(
                "its intent has changed, and the controller has yet to judge it again".into(),
            ));
        }
        if let Some(followed) = &mut self.followed {
            followed.was_seen_live = true;
        }
        Ok(match observed.state {
            _ if is_met => Look::Done(ending(Exit::Yes, status)),
            Some(state) if is_stalled && state != ExecutionState::Succeeded => {
                Look::Done(ending(state.into(), status))
            }
            _ if is_stalled => Look::Done(ending(Exit::Unknown, status)),
            Some(ExecutionState::Running) => {
                Look::SoFar("the execution is Running".into(), ending(Exit::StillRunning, status))
            }
            _ => not_yet(&status),
        })
    }
}

/// The controller may not have seen the intent's last edit yet, or may not have acted on it.
async fn may_be_superseded(
    cluster: &Cluster,
    observation: &Object,
    spec: &ExecutionObservationSpec,
    observed: &ExecutionObservationStatus,
) -> Result<bool, ApiError> {
    let key = observation.key.sibling(Kind::MigrationJobIntent, &spec.intent_ref.name);
    let Some(intent) = cluster.object(&key).await? else { return Ok(false) };
    let status: Summary = intent.status();
    let is_current = cluster.has_current_status(&intent, &status.common, &status.bundles.inputs).await?;
    Ok((spec.bundle_digest.is_none() && !is_current)
        || proof::superseding_bundle(spec, observed, &status.bundles).is_some())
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
