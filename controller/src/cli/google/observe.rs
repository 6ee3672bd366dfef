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
    google::{recording::Recording, reply::admit_saved},
    observation::Timing,
    offline::reviewed::{Following, Jobs, Resolved},
    proof::{Demand, EvidenceSource, Policy, Testimony, receipt::Statement},
    source::asked::Asked,
    witness::execution::{ExecutionRef, Next, Progress, Reading, Target, Verdict},
};
use serde_json::json;

use super::follow::{Awaited, follow};
use crate::{
    cli::{
        Exit, Failure, Outcome, Output,
        gate::{EvidenceArgs, ReceiptArgs, ReceiptFile, RuleArgs},
        jobs::{self, JobSource, Source, expect},
        options::GoogleArgs,
        process::{Cut, Limit, aside},
    },
    disk,
    google::{Limits, Reader, TimedReading},
};

const DEFAULT_TIMEOUT: &str = "60s";
const DEFAULT_POLL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    jobs: JobSource,
    /// The execution's name as gcloud prints it, or its full name
    #[arg(long, value_name = "NAME")]
    execution: String,
    /// The limit of the whole command [default: the observation's among the manifests, or 60s]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// The time between reads [default: the observation's, or 2s, or the timeout if that is shorter]
    #[arg(long, value_name = "DURATION")]
    poll_interval: Option<String>,
    /// Keep polling through 404 until the execution first appears
    #[arg(long)]
    await_creation: bool,
    /// Judge this saved reply, as JSON or gcloud's YAML, and read nothing from Cloud Run
    #[arg(long, value_name = "FILE")]
    evidence: Option<PathBuf>,
    /// A declared image's manifest, to prove its linux/amd64 child without a registry
    #[arg(long, value_name = "FILE")]
    image_index: Vec<PathBuf>,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    evidence_rules: EvidenceArgs,
    #[command(flatten)]
    receipt: ReceiptArgs,
    #[command(flatten)]
    google: GoogleArgs,
}

/// All that the command was asked, resolved.
struct Task {
    target: Target,
    following: Following,
    reader: Reader,
    limits: Limits,
    saved_reply: Option<Vec<u8>>,
    receipt: Option<ReceiptFile>,
}

/// What the reads came to.
struct Observed {
    verdict: Verdict,
    uid: Option<String>,
}

pub async fn run(args: &'static Args, out: &'static Output) -> Outcome {
    let (task, mut limit) = match resolve_in_time(args, out).await {
        Ok(resolved) => resolved,
        Err(failure) => {
            return report(args, None, &Verdict::unknown(first_problem(failure, out)), Exit::Unknown, out);
        }
    };
    let Observed { verdict, uid } = read(args, &task, &mut limit, out).await;

    let (target, source) = (&task.target, args.source());
    let mut demand = Demand::of_expectation(&target.expected);
    demand.accepts_saved_reply = true;
    let decision = Policy::new(demand).decide(&[Testimony::of_verdict(target, &verdict, source)]);
    let statement = Statement::of_verdict(target, uid.as_deref(), &verdict, source, Timestamp::now());
    // A pipeline that asked for a receipt must not go on without one.
    if let Some(Err(problem)) = task.receipt.map(|receipt| receipt.write(&statement)) {
        out.note(format_args!(
            "The verdict was {:?} {}.",
            verdict.state(),
            verdict.problem.diagnostic.code()
        ));
        return report(args, Some(target), &Verdict::unknown(problem), Exit::Unknown, out);
    }
    report(args, Some(target), &verdict, Exit::of_execution(&decision, &verdict), out)
}

impl Args {
    fn source(&self) -> EvidenceSource {
        if self.evidence.is_some() { EvidenceSource::Saved } else { EvidenceSource::Live }
    }

    fn asked(&self) -> Result<Asked, Problem> {
        let mut asked = self.jobs.file.asked()?;
        self.rules.add_to(&mut asked)?;
        self.evidence_rules.add_to(&mut asked);
        Ok(asked)
    }
}

async fn resolve_in_time(args: &'static Args, out: &'static Output) -> Result<(Task, Limit), Failure> {
    args.receipt.remove_earlier()?;
    let timeout = args.timeout.as_deref().unwrap_or(DEFAULT_TIMEOUT);
    let timing = Timing::parse(Some(timeout), args.poll_interval.as_deref().unwrap_or(timeout))?;
    let mut limit = Limit::start(timing.timeout.unwrap_or_default())?;
    let mut task = match limit.run(resolve(args, out)).await {
        Ok(resolved) => resolved?,
        Err(Cut::Interrupted) => return Err(Interrupted.into()),
        Err(Cut::TimedOut) => {
            return Err(DeadlineWithoutEvidence.at("the input was still being read").into());
        }
    };
    if args.timeout.is_none() {
        limit.timeout = task.following.timeout.unwrap_or(limit.timeout);
    }
    if args.poll_interval.is_some() {
        task.following.poll_interval = Some(timing.poll_interval);
    }
    Ok((task, limit))
}

async fn resolve(args: &'static Args, out: &'static Output) -> Result<Task, Failure> {
    let (execution, asked, reader) =
        (ExecutionRef::parse(&args.execution)?, args.asked()?, args.google.reader()?);
    let source = args.jobs.source(out)?;
    let reviewed = match (args.jobs.load(source, out).await, source) {
        (Err(Failure::Problems(causes)), Source::Bundle(_)) => {
            out.note(causes.first());
            return Err(BundleUnusable.into());
        }
        (loaded, _) => loaded?,
    };
    let mut tags = Recording::default();
    let Resolved { mut expectations, following, .. } =
        expect(&reviewed, &asked, Jobs::One, &reader, &mut tags, out).await?;
    let expected = expectations.pop().ok_or(NoJobs)?;
    let execution = execution.of_job(&expected.job)?;
    following.require_execution(&expected.job.name, &execution)?;

    let receipt = args.receipt.file(args.source()).await?;
    let (mut saved_manifests, saved_reply) = aside(|| {
        let reply = args.evidence.as_deref().map(|path| saved(path, ExecutionReadRefused, "--evidence"));
        Ok((jobs::image_indexes(&args.image_index)?, reply.transpose()?))
    })
    .await?;
    saved_manifests.extend(tags.into_manifests());
    let is_saved = saved_reply.is_some();
    // A job file's tag may have resolved to an index, whose child only the registry can name.
    let skips_registry = is_saved && !matches!(source, Source::JobFile(_));
    let limits = Limits { saved_manifests, skips_cloud_run: is_saved, skips_registry };
    Ok(Task { target: Target::new(expected, execution)?, following, reader, limits, saved_reply, receipt })
}

fn saved(path: &Path, diagnostic: Diagnostic, flag: &str) -> Result<Vec<u8>, Problem> {
    disk::read(path, MAX_REPLY_BYTES).map_err(|error| diagnostic.at(format!("{flag}: {}", error.kind())))
}

async fn read(args: &Args, task: &Task, limit: &mut Limit, out: &Output) -> Observed {
    let Task { target, following, reader, limits, .. } = task;
    // The limit is kept on the monotonic clock, so the step function gets none.
    let mut progress = Progress {
        uid: None,
        deadline: Timestamp::MAX,
        overdue_since: None,
        poll_interval: following.poll_interval.unwrap_or(DEFAULT_POLL),
        await_creation: args.await_creation || following.await_creation,
    };
    let mut verdict = Verdict::unknown(ExecutionReadFailed);
    let look = async || {
        if let Some(bytes) = &task.saved_reply {
            let document = admit_saved(bytes);
            let judge =
                |recording: &_| Reading::of_document(target, &document, &reader.google.ignored, recording);
            let reading = reader.recorded_within(limits, judge).await.resting_on(bytes);
            progress.uid = reading.uid().map(str::to_owned);
            verdict = reading.into_verdict();
            return None;
        }
        let TimedReading { reading, sent_at, .. } = reader.execution(target, &limits.saved_manifests).await;
        let step = progress.step(reading, sent_at);
        verdict = step.verdict;
        let Next::PollAt(due) = step.next else { return None };
        let Problem { diagnostic, fields, .. } = verdict.while_waiting();
        let run =
            if diagnostic == StillRunning { fields.join(", ") } else { target.execution.short().to_owned() };
        let what = format!("{run}: {}", diagnostic.entry().problem);
        Some(Awaited { what, look_again_in: units::until(Timestamp::now(), due), may_take: Duration::ZERO })
    };
    let verdict = match follow(limit, reader, out, look).await {
        Ok(()) => verdict,
        Err(Cut::TimedOut) => verdict.at_deadline(),
        Err(Cut::Interrupted) => Verdict::unknown(Interrupted),
    };
    Observed { verdict: verdict.for_command_line(target), uid: progress.uid }
}

fn first_problem(failure: Failure, out: &Output) -> Problem {
    match failure {
        Failure::Problems(problems) => problems.first().clone(),
        Failure::InFiles(problems) => {
            for problem in &problems {
                out.report("error:", &problem.origin, &problem.value);
            }
            InvalidRequest.at("-f").expecting("valid manifests")
        }
    }
}

/// Without a target, the result names what the command line gave, if that is well formed.
fn report(args: &Args, target: Option<&Target>, verdict: &Verdict, exit: Exit, out: &Output) -> Outcome {
    let (job, execution) = match target {
        Some(target) => (Some(target.expected.job.id.clone()), Some(target.execution.clone())),
        None => (
            args.jobs.file.jobs().first().and_then(|job| LogicalId::parse(job)),
            ExecutionName::parse(&args.execution),
        ),
    };
    let log_url = if verdict.run.is_some() { target.map(Target::log_url) } else { None };
    let (state, diagnostic) = (verdict.state(), verdict.problem.diagnostic);
    if exit != Exit::Yes {
        out.explain_verdict(&verdict.problem, log_url.as_deref());
        if target.is_none() {
            out.note(
                "The execution was not read. It may be running or have run, so do not just start it again.",
            );
        }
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
            "mismatchedFields": verdict.mismatched_fields(),
            "failure": verdict.failure(),
            "logUrl": log_url,
        }),
    )?;
    Ok(if diagnostic == Interrupted { Exit::Interrupted } else { exit })
}
