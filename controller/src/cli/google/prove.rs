//! `prove`: looks at a whole release until nothing is awaited, and reports the claims.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{DeadlineWithoutEvidence, Interrupted, ReadTimedOut},
    google::recording::Recording,
    offline::release::{ReleaseFiles, ResolvedRelease},
    proof::{Decision, EvidenceSource, Judged, Outcome as ClaimOutcome, receipt::Statement},
    source::release::ExpectedRelease,
    witness::{
        execution::{ExecutionRef, log_url},
        release::{Findings, Look, Standing},
    },
};
use runwitness_crds::ExecutionState;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    cli::{
        Exit, Failure, Outcome, Output,
        gate::{GateArgs, ReceiptFile},
        jobs::{JobSource, add_gclouds_place, note_tags},
        options::{self, GoogleArgs},
        process::{Cut, Limit, aside},
        services::ServiceArgs,
    },
    google::Reader,
};

/// The limit while nothing is known to be under way.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_POLL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    jobs: JobSource,
    #[command(flatten)]
    services: ServiceArgs,
    /// The migration, as gcloud prints its name [default: the newest execution with the image]
    #[arg(long, value_name = "NAME")]
    execution: Option<String>,
    /// The limit of the whole command [default: a running execution's own limit, or until a rollout settles]
    #[arg(long, value_name = "DURATION", value_parser = options::duration)]
    timeout: Option<Duration>,
    /// The time between looks, while something is under way [default: 2s]
    #[arg(long, value_name = "DURATION", value_parser = options::duration)]
    poll_interval: Option<Duration>,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    google: GoogleArgs,
}

/// All that the command was asked, resolved.
struct Order {
    release: ExpectedRelease,
    reader: Reader,
    /// It has the manifests that tags were resolved by.
    recording: Recording,
    timeout: Option<Duration>,
    poll_interval: Duration,
    receipt: Option<ReceiptFile>,
}

pub async fn run(args: &'static Args, out: &'static Output) -> Outcome {
    args.gate.remove_earlier_receipt()?;
    let mut limit = Limit::start(args.timeout.unwrap_or(DEFAULT_TIMEOUT))?;
    let mut order = match limit.run(resolve(args, out)).await {
        Ok(resolved) => resolved?,
        Err(Cut::Interrupted) => return Err(Interrupted.into()),
        Err(Cut::TimedOut) => {
            return Err(DeadlineWithoutEvidence.at("the input was still being read").into());
        }
    };
    let findings = follow(&mut order, &mut limit, out).await?;
    let judged = Judged::of(&order.release, &findings);
    // A pipeline that asked for a receipt must not go on without one.
    if let Some((receipt, statement)) = order.receipt.zip(Statement::of_release(&judged, Timestamp::now())) {
        receipt.write(&statement)?;
    }
    report(&judged, out)
}

async fn resolve(args: &'static Args, out: &'static Output) -> Result<Order, Failure> {
    let (mut asked, reader) = (args.jobs.file.asked()?, args.google.reader()?);
    add_gclouds_place(&mut asked);
    args.services.add_to(&mut asked)?;
    args.gate.add_to(&mut asked)?;
    let execution = args.execution.as_deref().map(ExecutionRef::parse).transpose()?;
    let job = match args.jobs.source_if_any(out)? {
        Some(source) => Some(args.jobs.load(source, out).await?),
        None => None,
    };
    let files = ReleaseFiles { job, services: aside(|| Ok(args.services.read_files()?)).await? };
    let ResolvedRelease { release, following, notes } =
        files.resolve(&asked, execution.as_ref(), &reader.google.ignored)?;
    notes.iter().for_each(|note| out.note(format_args!("note: {note}")));
    let receipt = args.gate.receipt_file(EvidenceSource::Live).await?;

    let mut recording = Recording::default();
    let pin = |recording: &Recording| release.pinned(recording);
    let (release, tags) =
        reader.decided_patiently(&mut recording, pin, |problem| out.progress(problem)).await?;
    note_tags(tags, false, out);
    let poll_interval = args.poll_interval.or(following.poll_interval).unwrap_or(DEFAULT_POLL);
    Ok(Order {
        release,
        reader,
        recording,
        timeout: args.timeout.or(following.timeout),
        poll_interval,
        receipt,
    })
}

/// What the last whole look found.
async fn follow(order: &mut Order, limit: &mut Limit, out: &Output) -> Result<Findings, Failure> {
    let Order { release, reader, recording, timeout, poll_interval, .. } = order;
    limit.timeout = timeout.unwrap_or(limit.timeout);
    let (mut findings, mut pause) = (Findings::unread(release, &ReadTimedOut.into()), Duration::ZERO);
    loop {
        let mut look = Look::new(release, &reader.google.ignored);
        let looking = async {
            sleep(pause).await;
            reader.inquire(recording, |recording| look.advance(recording)).await
        };
        findings = match limit.run(looking).await {
            Ok(found) => found,
            Err(Cut::TimedOut) => return Ok(findings),
            Err(Cut::Interrupted) => return Err(Interrupted.into()),
        };
        if reader.is_locked_out() {
            return Ok(findings);
        }
        let Some((awaited, may_take)) = findings.awaited() else {
            return Ok(findings);
        };
        out.progress(&awaited.seen);
        if timeout.is_none() {
            limit.timeout = limit.timeout.max(may_take);
        }
        recording.start_over();
        pause = *poll_interval;
    }
}

fn report(judged: &Judged<'_>, out: &Output) -> Outcome {
    let Judged { release, findings, decision, .. } = judged;
    let images = release.all_images();
    let mut text: String = images.iter().map(|image| format!("{:<14} {image}\n", "image")).collect();
    let (mut claims, mut problems) = (Vec::new(), Vec::new());
    for (claim, finding) in &judged.claims {
        let outcome = match claim.outcome {
            ClaimOutcome::Proven => "proven",
            ClaimOutcome::Refuted => "refuted",
            ClaimOutcome::Unknown => "unknown",
            ClaimOutcome::NotChecked => "not checked",
        };
        let name = claim.resource.rsplit('/').next().unwrap_or_default();
        text += &format!("{outcome:<14} {:<14} {name}: {}\n", claim.claim, finding.seen);
        if let Standing::Blocked(problem) | Standing::Awaited(problem, _) = &finding.standing {
            problems.push(format!("{name}: {problem}"));
        }
        let mut described = json!(claim);
        described["seen"] = json!(finding.seen);
        described["message"] = json!(finding.problem().map(ToString::to_string));
        claims.push(described);
    }
    if problems.is_empty() {
        problems
            .extend(decision.reasons().iter().map(|reason| format!("The release is not proven: {reason}.")));
    }
    if let Some(migration) = release.migration.as_ref().filter(|migration| migration.reviewed.is_none()) {
        text += &format!(
            "To have configuration checked, review what this writes, and pass --job-file job.yaml:\n  \
             gcloud run jobs describe {} --format export > job.yaml\n",
            migration.job
        );
    }

    let run = findings.migration.as_ref().and_then(|found| found.execution.as_ref());
    let log_url = run.map(|run| log_url(&release.place, &run.name));
    let described = json!({
        "proven": decision.is_proven(),
        "state": judged.state(),
        "images": images,
        "claims": claims,
        "executionResourceName": run.map(|run| &run.name),
        "failure": run.and_then(|run| run.facts.failure.as_ref()),
        "logUrl": log_url,
        "changedFields": findings.migration.as_ref().map(|found| &found.changed_fields),
    });
    out.result(text, described)?;
    problems.iter().for_each(|problem| out.note(problem));
    let is_unproven = findings.migration.as_ref().is_some_and(|found| found.ran.standing != Standing::Holds);
    if is_unproven && let Some(url) = log_url {
        out.note(format_args!("Logs: {url}"));
    }
    Ok(match decision {
        Decision::Proven => Exit::Yes,
        Decision::Refuted(_) => Exit::No,
        Decision::Unknown(_) if judged.state() == ExecutionState::Running => Exit::StillRunning,
        Decision::Unknown(_) => Exit::Unknown,
    })
}
