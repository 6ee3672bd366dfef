//! `prove`: looks at a whole release until nothing is awaited, and reports the claims.

use std::{path::PathBuf, time::Duration};

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{DeadlineWithoutEvidence, Interrupted, ReadTimedOut},
    google::recording::Recording,
    offline::release::{ResolvedRelease, Source},
    proof::{EvidenceSource, Judged, receipt::Statement},
    source::release::Release,
    witness::{findings::Findings, look::Look},
};

use super::{
    follow::{Awaited, follow},
    prove_report::report,
};
use crate::{
    cli::{
        Failure, Outcome, Output,
        gate::{ReceiptArgs, ReceiptFile},
        jobs::{image_indexes, note_tags},
        options::{self, GoogleArgs},
        process::{Cut, Limit, aside},
        release::ReleaseArgs,
    },
    google::Reader,
};

/// The limit while nothing is known to be under way.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_POLL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    release: ReleaseArgs,
    /// The limit of the whole command [default: a running execution's own limit, or until a rollout settles]
    #[arg(long, value_name = "DURATION", value_parser = options::duration)]
    timeout: Option<Duration>,
    /// The time between looks, while something is under way [default: 2s]
    #[arg(long, value_name = "DURATION", value_parser = options::duration)]
    poll_interval: Option<Duration>,
    /// The index of a multi-platform image that is not in one of Google's registries. It can be repeated
    ///
    /// It is what docker buildx imagetools inspect --raw IMAGE prints.
    #[arg(long, value_name = "FILE")]
    image_index: Vec<PathBuf>,
    #[command(flatten)]
    receipt: ReceiptArgs,
    #[command(flatten)]
    google: GoogleArgs,
}

/// All that the command was asked, resolved.
struct Task {
    release: Release,
    reader: Reader,
    /// It has the manifests that tags were resolved by.
    recording: Recording,
    timeout: Option<Duration>,
    poll_interval: Duration,
    receipt: Option<ReceiptFile>,
}

pub async fn run(args: &'static Args, out: &'static Output) -> Outcome {
    args.receipt.remove_earlier()?;
    let mut limit = Limit::start(args.timeout.unwrap_or(DEFAULT_TIMEOUT))?;
    let mut task = match limit.run(resolve(args, out)).await {
        Ok(resolved) => resolved?,
        Err(Cut::Interrupted) => return Err(Interrupted.into()),
        Err(Cut::TimedOut) => {
            return Err(DeadlineWithoutEvidence.at("the input was still being read").into());
        }
    };
    let findings = last_findings(&mut task, &mut limit, out).await?;
    let judged = Judged::of(&task.release, &findings);
    // A pipeline that asked for a receipt must not go on without one.
    if let Some((receipt, statement)) = task.receipt.zip(Statement::of_release(&judged, Timestamp::now())) {
        receipt.write(&statement)?;
    }
    report(&judged, out)
}

async fn resolve(args: &'static Args, out: &'static Output) -> Result<Task, Failure> {
    let reader = args.google.reader()?;
    let google = reader.google.clone();
    let ResolvedRelease { release, following, .. } =
        aside(move || args.release.resolve(Source::Google, |_| {}, &google.ignored, out)).await?;
    let receipt = args.receipt.file(EvidenceSource::Live).await?;

    let mut recording = Recording::with_manifests(aside(|| Ok(image_indexes(&args.image_index)?)).await?);
    let pin = |recording: &Recording| release.pinned(recording);
    let (release, tags) =
        reader.decided_patiently(&mut recording, pin, |problem| out.progress(problem)).await?;
    note_tags(tags, false, out);
    let poll_interval = args.poll_interval.or(following.poll_interval).unwrap_or(DEFAULT_POLL);
    Ok(Task {
        release,
        reader,
        recording,
        timeout: args.timeout.or(following.timeout),
        poll_interval,
        receipt,
    })
}

/// What the last whole look found. While nothing changes, a poll reads no list.
async fn last_findings(task: &mut Task, limit: &mut Limit, out: &Output) -> Result<Findings, Failure> {
    let Task { release, reader, recording, timeout, poll_interval, .. } = task;
    limit.timeout = timeout.unwrap_or(limit.timeout);
    let mut findings = Findings::unread(release, &ReadTimedOut.into());
    let poll = async || {
        recording.start_over();
        let has_changed = match &findings.watch {
            Some(watch) => reader.inquire(recording, |recording| watch.has_changed(recording)).await,
            None => true,
        };
        if has_changed {
            let mut look = Look::new(release, &reader.google.ignored);
            findings = reader.inquire(recording, |recording| look.advance(recording)).await;
        }
        let (awaited, may_take) = findings.awaited()?;
        let may_take = if timeout.is_none() { may_take } else { Duration::ZERO };
        Some(Awaited { what: awaited.seen.clone(), look_again_in: *poll_interval, may_take })
    };
    match follow(limit, reader, out, poll).await {
        Ok(()) | Err(Cut::TimedOut) => Ok(findings),
        Err(Cut::Interrupted) => Err(Interrupted.into()),
    }
}
