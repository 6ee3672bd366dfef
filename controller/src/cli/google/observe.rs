//! `observe-execution`: the controller's observation, with its progress in a loop.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{self, *},
    Problem, Problems,
    base::{
        json::MAX_REPLY_BYTES,
        names::{ExecutionName, LogicalId, SourceRevision},
        units,
    },
    google::reply::admit_saved,
    observation::Timing,
    proof::receipt::{Statement, Subject},
    source::wanted_job::WantedJob,
    witness::execution::{ExecutionRef, Next, Progress, Reading, Step, Target, Verdict},
};
use runwitness_crds::EvidencePolicy;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{
    cli::{
        Exit, Failure, Outcome, Output, block_on, interruptible,
        jobs::{JobOrigin, JobSource, Loaded, Source, is_in_environment},
        options::{self, GoogleArgs},
    },
    disk,
    google::{Limits, Reader, TimedReading},
    signing::{SigningKey, receipt_file},
};

const DEFAULT_POLL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    jobs: JobSource,
    /// The execution's name as gcloud prints it, or its full name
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
    /// Accept only an execution that this account started. * is a wildcard
    #[arg(long, value_name = "EMAIL", value_delimiter = ',')]
    started_by: Vec<String>,
    /// Accept only an execution that was created at or after this time, such as 2026-10-24T15:04:05Z
    #[arg(long, value_name = "TIME", value_parser = |text: &str| units::timestamp(text).ok_or("expected an RFC 3339 time"))]
    not_before: Option<Timestamp>,
    /// Judge this saved reply, as JSON or gcloud's YAML, and read nothing from Cloud Run
    #[arg(long, value_name = "FILE")]
    evidence: Option<PathBuf>,
    /// A declared image's manifest, to prove its linux/amd64 child without a registry
    #[arg(long, value_name = "FILE")]
    image_index: Vec<PathBuf>,
    /// Write a receipt of the verdict to this file
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
    /// Sign the receipt of a success with this P-256 private key, as PEM
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// The commit to name in the receipt, for a job file. A bundle names its own
    #[arg(long, value_name = "SHA")]
    source_revision: Option<String>,
    #[command(flatten)]
    google: GoogleArgs,
}

/// What has been found out so far. It is reported however the command ends.
struct Known {
    job: Option<LogicalId>,
    execution: Option<ExecutionName>,
    uid: Option<String>,
    target: Option<Target>,
    receipt: Option<ReceiptOrder>,
    verdict: Verdict,
}

/// All that a receipt needs, but for the verdict.
struct ReceiptOrder {
    path: PathBuf,
    subject: Subject,
    key: Option<SigningKey>,
    source_revision: Option<SourceRevision>,
    hides_images: bool,
}

impl ReceiptOrder {
    fn of(args: &Args, origin: &JobOrigin, job: &WantedJob) -> Result<Option<Self>, Problems> {
        let Some(path) = args.receipt.clone() else {
            if args.signing_key.is_some() && !is_in_environment("signing-key") {
                return Err(InvalidOption.at("--signing-key goes only with --receipt").into());
            }
            return Ok(None);
        };
        if args.signing_key.is_some() && args.evidence.is_some() {
            return Err(InvalidOption
                .at("--signing-key: only what is read from Google is signed, and not --evidence")
                .into());
        }
        let source_revision = args.source_revision.as_deref().map(options::source_revision).transpose()?;
        if let (Some(given), Some(own)) = (&source_revision, job.source_revision())
            && **given != *own
        {
            return Err(InvalidOption
                .at(format!("--source-revision: the bundle is of {own}, and not {given}"))
                .into());
        }
        Ok(Some(Self {
            path,
            subject: origin.subject(job)?,
            key: args.signing_key.as_deref().map(SigningKey::read).transpose()?,
            source_revision,
            hides_images: matches!(origin, JobOrigin::File { hides_images: true, .. }),
        }))
    }

    fn write(self, target: &Target, uid: Option<&str>, verdict: &Verdict) -> Result<(), Problem> {
        let mut statement =
            Statement::new(self.subject, &target.execution, uid, verdict, Timestamp::now()).about(target);
        if let Some(revision) = self.source_revision {
            statement.predicate.source_revision = Some(revision.to_string());
        }
        if self.hides_images {
            statement.predicate.images.clear();
        }
        disk::write_file(&self.path, &receipt_file(&statement, self.key.as_ref())?)
    }
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut known = Known {
        job: args.jobs.file.job.as_deref().and_then(LogicalId::parse),
        execution: ExecutionName::parse(&args.execution),
        uid: None,
        target: None,
        receipt: None,
        verdict: Verdict::unknown(ExecutionReadFailed),
    };
    match block_on(interruptible(observe_in_time(args, &mut known, out))) {
        Ok(()) => {}
        Err(Failure::Problems(problems)) => known.verdict = Verdict::unknown(problems.first().clone()),
        Err(Failure::InFiles(problems)) => {
            for problem in &problems {
                out.report("error:", &problem.origin, &problem.value);
            }
            known.verdict = Verdict::unknown(InvalidRequest.at("-f").expecting("valid manifests"));
        }
    }
    let Known { job, execution, uid, target, receipt, mut verdict } = known;
    if let (Some(target), Some(receipt)) = (&target, receipt)
        && let Err(problem) = receipt.write(target, uid.as_deref(), &verdict)
    {
        // A pipeline that asked for a receipt must not go on without one.
        out.note(&verdict.problem);
        verdict = Verdict::unknown(problem);
    }
    let was_seen = verdict.run.is_some();
    let log_url = if was_seen { target.map(|target| target.log_url()) } else { None };
    let (state, diagnostic) = (verdict.state(), verdict.problem.diagnostic);
    if diagnostic != Succeeded {
        out.explain_verdict(&verdict.problem, log_url.as_deref());
    }
    out.result(
        format_args!("{state:?} {}\n", diagnostic.code()),
        json!({
            "logicalJobId": job.as_deref().unwrap_or_default(),
            "executionResourceName": execution.as_deref().unwrap_or_default(),
            "state": state,
            "configurationMatched": verdict.configuration_matched,
            "observedAt": Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.7f+00:00").to_string(),
            "diagnosticCode": diagnostic.code(),
        }),
    )?;
    Ok(if diagnostic == Interrupted { Exit::Interrupted } else { state.into() })
}

async fn observe_in_time(args: &Args, known: &mut Known, out: &Output) -> Result<(), Failure> {
    let timing = Timing::parse(Some(&args.timeout), args.poll_interval.as_ref().unwrap_or(&args.timeout))?;
    let poll_interval = match args.poll_interval {
        Some(_) => timing.poll_interval,
        None => timing.poll_interval.min(DEFAULT_POLL),
    };
    let ended = timeout(timing.timeout.unwrap_or_default(), observe(args, poll_interval, known, out)).await;
    ended.unwrap_or_else(|_| {
        known.verdict = known.verdict.clone().at_deadline();
        Ok(())
    })
}

async fn observe(
    args: &Args,
    poll_interval: Duration,
    known: &mut Known,
    out: &Output,
) -> Result<(), Failure> {
    let reader = args.google.reader()?;
    let target = target(args, &reader, known, out).await?;
    known.target = Some(target.clone());
    let mut limits = Limits::default();
    for path in &args.image_index {
        limits.saved_manifests.push(saved(path, InvalidRequest, "--image-index")?);
    }
    if let Some(path) = &args.evidence {
        let bytes = saved(path, ExecutionReadRefused, "--evidence")?;
        let document = admit_saved(&bytes);
        limits.skips_cloud_run = true;
        // A job file's tag may have resolved to an index, whose child only the registry can name.
        limits.skips_registry = args.jobs.file.job_file.is_none();
        let judge =
            |recording: &_| Reading::of_document(&target, &document, &reader.google.ignored, recording);
        let reading = reader.recorded_within(&limits, judge).await.resting_on(&bytes);
        known.uid = reading.uid().map(str::to_owned);
        known.verdict = reading.into_verdict();
        return Ok(());
    }

    // The limit is kept on the monotonic clock, so the step function gets none.
    let mut progress = Progress {
        uid: None,
        deadline: Timestamp::MAX,
        overdue_since: None,
        poll_interval,
        await_creation: args.await_creation,
    };
    loop {
        let TimedReading { reading, sent_at } = reader.execution(&target, &limits).await;
        let Step { verdict, next } = progress.step(reading, sent_at);
        known.verdict = verdict;
        known.uid.clone_from(&progress.uid);
        let Next::PollAt(due) = next else { return Ok(()) };
        let awaited = known.verdict.problem.diagnostic.while_waiting();
        out.progress(format_args!("{}: {awaited}", target.execution.short()));
        sleep(units::until(Timestamp::now(), due)).await;
    }
}

async fn target(args: &Args, reader: &Reader, known: &mut Known, out: &Output) -> Result<Target, Failure> {
    let execution = ExecutionRef::parse(&args.execution)?;
    let is_bundle = matches!(args.jobs.source()?, Source::Bundle(_));
    if is_bundle && args.jobs.file.job.is_some() && known.job.is_none() {
        return Err(InvalidRequest.at("--job").expecting("the logical id of a job in the bundle").into());
    }
    let Loaded { jobs, origin } = match args.jobs.load(reader, out).await {
        Err(Failure::Problems(causes)) if is_bundle => {
            out.note(causes.first());
            return Err(BundleUnusable.into());
        }
        loaded => loaded?,
    };
    let job = args.jobs.choose(jobs)?;
    known.receipt = ReceiptOrder::of(args, &origin, &job)?;
    let execution = execution.of_job(&job)?;
    (known.job, known.execution) = (Some(job.id.clone()), Some(execution.clone()));
    let policy = if args.strict { EvidencePolicy::Strict } else { EvidencePolicy::Standard };
    let mut target = Target::new(job, execution, policy)?;
    target.rules.started_by.clone_from(&args.started_by);
    target.rules.not_before = args.not_before;
    Ok(target)
}

fn saved(path: &Path, diagnostic: Diagnostic, flag: &str) -> Result<Vec<u8>, Problem> {
    disk::read(path, MAX_REPLY_BYTES).map_err(|error| diagnostic.at(format!("{flag}: {}", error.kind())))
}
