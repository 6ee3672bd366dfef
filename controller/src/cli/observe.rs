//! `observe-execution`: the controller's observation, with its progress in a loop.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{self, *},
    Problem,
    base::{
        json::MAX_REPLY_BYTES,
        names::{ExecutionName, LogicalId},
        units,
    },
    google::reply::{Reply, admit_saved},
    observation::{Next, Progress, Reading, Step, Target, Timing, Verdict},
};
use runwitness_crds::EvidencePolicy;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    Exit, Failure, Outcome, Output, block_on, interruptible,
    options::{BundleSource, GoogleArgs},
};
use crate::{
    disk,
    google::{Reader, TimedReading},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bundle: BundleSource,
    /// The job's logical id
    #[arg(long, value_name = "ID")]
    job: String,
    /// projects/PROJECT/locations/REGION/jobs/JOB/executions/NAME
    #[arg(long, value_name = "NAME")]
    execution: String,
    /// The limit of the whole command
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    timeout: String,
    /// The time between reads [default: 2s, or the timeout if that is shorter]
    #[arg(long, value_name = "DURATION")]
    poll_interval: Option<String>,
    /// Use the Strict evidence policy
    #[arg(long)]
    strict: bool,
    /// Keep polling through 404 until the execution first appears
    #[arg(long)]
    await_creation: bool,
    /// Judge this saved reply, as JSON or gcloud's YAML, and read nothing
    #[arg(long, value_name = "FILE")]
    evidence: Option<PathBuf>,
    /// The declared image's manifest, to prove its linux/amd64 child without a registry
    #[arg(long, value_name = "FILE")]
    image_index: Option<PathBuf>,
    #[command(flatten)]
    google: GoogleArgs,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let verdict = match observe(args, out) {
        Ok(verdict) => verdict,
        Err(Failure::Problems(problems)) => Verdict::unknown(problems.first().clone()),
        Err(other) => return Err(other),
    };
    let (state, diagnostic) = (verdict.state(), verdict.problem.diagnostic);
    if diagnostic != Succeeded {
        out.note(&verdict.problem);
    }
    out.result(
        format_args!("{state:?} {}\n", diagnostic.code()),
        json!({
            "logicalJobId": LogicalId::parse(&args.job).as_deref().unwrap_or_default(),
            "executionResourceName": ExecutionName::parse(&args.execution).as_deref().unwrap_or_default(),
            "state": state,
            "configurationMatched": verdict.configuration_matched,
            "observedAt": Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.7f+00:00").to_string(),
            "diagnosticCode": diagnostic.code(),
        }),
    )?;
    Ok(if diagnostic == Interrupted { Exit::Interrupted } else { state.into() })
}

fn observe(args: &Args, out: &Output) -> Result<Verdict, Failure> {
    const DEFAULT_POLL: Duration = Duration::from_secs(2);
    let started = Instant::now();
    let timing = Timing::parse(Some(&args.timeout), args.poll_interval.as_ref().unwrap_or(&args.timeout))?;
    let poll_interval = if args.poll_interval.is_some() {
        timing.poll_interval
    } else {
        timing.poll_interval.min(DEFAULT_POLL)
    };
    let id = LogicalId::parse(&args.job).ok_or_else(|| InvalidRequest.at("--job"))?;
    let execution = ExecutionName::parse(&args.execution).ok_or_else(|| InvalidRequest.at("--execution"))?;
    let reader = args.google.reader()?;

    let release = args.bundle.load().map_err(|cause| {
        out.note(&cause);
        BundleUnusable
    })?;
    let job = release.job(&id).ok_or_else(|| InvalidRequest.at("--job: not in the bundle"))?;
    let policy = if args.strict { EvidencePolicy::Strict } else { EvidencePolicy::Standard };
    let target = Target::new(job.clone(), execution, policy)?;
    let index: Option<Reply> = args
        .image_index
        .as_ref()
        .map(|path| saved(path, InvalidRequest, "--image-index"))
        .transpose()?
        .map(Ok);

    if let Some(path) = &args.evidence {
        let document = admit_saved(&saved(path, ExecutionReadRefused, "--evidence")?);
        let reading = Reading::of_document(&target, document, &reader.google.ignored);
        return Ok(index
            .iter()
            .fold(reading, |reading, index| reading.with_manifest(&target, index))
            .into_verdict());
    }
    // The limit is kept on the monotonic clock, so the step function gets none.
    let progress = Progress {
        uid: None,
        deadline: Timestamp::MAX,
        overdue_since: None,
        poll_interval,
        await_creation: args.await_creation,
    };
    block_on(interruptible(async {
        let mut last = Verdict::unknown(ExecutionReadFailed);
        let polling = poll(&reader, &target, index.as_ref(), progress, &mut last, out);
        let finished = timeout_at(started + timing.timeout.unwrap_or_default(), polling).await.is_ok();
        Ok(if finished { last } else { last.at_deadline() })
    }))
}

async fn poll(
    reader: &Reader,
    target: &Target,
    index: Option<&Reply>,
    mut progress: Progress,
    last: &mut Verdict,
    out: &Output,
) {
    loop {
        let TimedReading { reading, sent_at } = reader.execution(target, index).await;
        let Step { verdict, next } = progress.step(reading, sent_at);
        *last = verdict;
        let Next::PollAt(due) = next else { return };
        out.progress(last.problem.diagnostic.reason());
        sleep(units::until(Timestamp::now(), due)).await;
    }
}

fn saved(path: &Path, diagnostic: Diagnostic, flag: &str) -> Result<Vec<u8>, Problem> {
    disk::read(path, MAX_REPLY_BYTES).map_err(|error| diagnostic.at(format!("{flag}: {}", error.kind())))
}
