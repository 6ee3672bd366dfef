//! `audit`: reads a region's Jobs and services side by side, and reports what stands out.

use std::{
    cell::Cell,
    path::PathBuf,
    pin::pin,
    time::{Duration, Instant},
};

use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{DeadlineWithoutEvidence, InvalidOption},
    Problem,
    google::{pages::Cursor, recording::Recording},
    offline::reviewed::Jobs,
    source::{asked::Asked, scope::AuditScope},
    witness::audit::{Audit, AuditFinding, JobAudit, NamedJobs, ServiceAudit},
};
use serde_json::{Value, json};

use super::audit_report;
use crate::{
    cli::{
        Exit, Failure, Outcome, Output,
        jobs::{PlaceArgs, Source, add_gclouds_place},
        options::{self, GoogleArgs, TrustedRoot},
        process::aside,
        release::resource_names,
    },
    google::Reader,
};

/// How many resources are read at once. Each holds at most one page.
const SIDE_BY_SIDE: usize = 16;
const PROGRESS_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: PlaceArgs,
    /// Look at this Job, and at every one of its executions. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    job: Vec<String>,
    /// Look at this service. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    service: Vec<String>,
    /// Only executions since this time, or this long ago, such as 2026-10-24 or 7d [default: all that Google keeps]
    #[arg(long, value_name = "TIME", value_parser = options::since)]
    since: Option<Timestamp>,
    /// Hold the executions against this job.yaml, or OpenTofu plan
    #[arg(long, value_name = "FILE")]
    job_file: Option<PathBuf>,
    /// Hold the executions against these manifests
    #[arg(long, short, value_name = "PATH", num_args = 1..)]
    filename: Vec<PathBuf>,
    /// Report each execution that another account started. * is a wildcard
    #[arg(long, value_name = "EMAIL", value_delimiter = ',')]
    started_by: Vec<String>,
    /// The limit of the whole command. What has not been read by then is reported as unread
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = options::duration)]
    timeout: Duration,
    /// The form of the report
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "csv"])]
    format: String,
    #[command(flatten)]
    root: TrustedRoot,
    #[command(flatten)]
    google: GoogleArgs,
}

pub async fn run(args: &'static Args, out: &'static Output) -> Outcome {
    if args.format == "csv" && out.is_json() {
        return Err(InvalidOption.at("give --json or --format csv").into());
    }
    let reader = args.google.reader()?.retrying().within(args.timeout);
    let resolved = tokio::time::timeout(args.timeout, resolve(args, &reader, out)).await;
    let scope = resolved.map_err(|_| DeadlineWithoutEvidence.at("the input was still being read"))??;
    let audit = read(&scope, &reader, out).await;

    if args.format == "csv" {
        out.document(&audit_report::csv(&audit)?, Value::Null)?;
    } else {
        let described = if out.is_json() { json!(audit) } else { Value::Null };
        out.result(audit_report::text(&audit, &scope), described)?;
    }
    for AuditFinding { resource, message, .. } in &audit.unread {
        out.note(format_args!("error: {resource}: {message}"));
    }
    Ok(match (audit.unread.is_empty(), audit.findings.is_empty()) {
        (false, _) => Exit::Unknown,
        (true, false) => Exit::No,
        (true, true) => Exit::Yes,
    })
}

async fn resolve(args: &'static Args, reader: &Reader, out: &'static Output) -> Result<AuditScope, Failure> {
    let mut asked = Asked { services: resource_names(&args.service, "service")?, ..args.place.asked()? };
    add_gclouds_place(&mut asked);
    asked.rules.allow_only_starters(&args.started_by);
    let jobs = resource_names(&args.job, "job")?;

    let mut reviewed = Vec::new();
    if let Some(source) = Source::choose(args.job_file.as_deref(), None, &args.filename, out)? {
        // The scope chooses among the Jobs of the files, by flag and by variable alike.
        let mut of_all = asked.clone();
        of_all.variables.forget("job");
        let resolved = aside(move || source.load(&args.root, out)).await?.resolve(
            &of_all,
            Jobs::All,
            &reader.google.ignored,
        )?;
        resolved.notes.iter().for_each(|note| out.note(format_args!("note: {note}")));
        reviewed = resolved.expectations;
    }
    Ok(AuditScope::resolve(&jobs, reviewed, args.since, &asked)?)
}

async fn read(scope: &AuditScope, reader: &Reader, out: &Output) -> Audit {
    let (place, ignored) = (&scope.place, &reader.google.ignored);
    let (done, last_told) = (Cell::new(0), Cell::new(Instant::now()));
    let count = || {
        done.set(done.get() + 1);
        if last_told.get().elapsed() >= PROGRESS_EVERY {
            last_told.set(Instant::now());
            out.progress(format_args!("{} Jobs and services have been read", done.get()));
        }
    };
    let (jobs_unlisted, services_unlisted) = (Cell::new(None), Cell::new(None));

    let listed = items(reader, scope.is_whole_region().then(|| Cursor::jobs(place)), &jobs_unlisted);
    let named = stream::iter(named_jobs(scope, reader).await.into_audits(ignored));
    let jobs =
        named.chain(listed.map(|item| JobAudit::of_listed(&item, scope, ignored))).map(async |mut audit| {
            reader.inquire(&mut Recording::default(), |recording| audit.advance(recording)).await
        });

    let listed = items(
        reader,
        scope.services.is_empty().then(|| Cursor::services(place, Default::default())),
        &services_unlisted,
    );
    let named = stream::iter(&scope.services).map(ServiceAudit::of_named);
    let services = named
        .chain(listed.map(ServiceAudit::of_listed))
        .map(async |audit| reader.recorded(|recording| audit.report(place, ignored, recording)).await);

    let (jobs, services) = tokio::join!(
        jobs.buffer_unordered(SIDE_BY_SIDE).inspect(|_| count()).collect(),
        services.buffer_unordered(SIDE_BY_SIDE).inspect(|_| count()).collect(),
    );
    let unlisted = [("jobs", jobs_unlisted.take()), ("services", services_unlisted.take())];
    let unlisted = unlisted
        .iter()
        .filter_map(|(list, problem)| Some(AuditFinding::new(&place.resource(list), problem.as_ref()?)));
    Audit::of(scope, jobs, services, unlisted.collect())
}

async fn named_jobs<'a>(scope: &'a AuditScope, reader: &Reader) -> NamedJobs<'a> {
    // The list only saves reads, so a problem with it hides nothing.
    let (mut named, unlisted) = (NamedJobs::of(scope), Cell::new(None));
    let mut listed = pin!(items(reader, named.list(), &unlisted));
    while let Some(item) = listed.next().await {
        named.offer(&item);
    }
    named
}

/// The items of a list, if there is one. It ends early at a problem, which it leaves in `unlisted`.
fn items<'a>(
    reader: &'a Reader,
    cursor: Option<Cursor>,
    unlisted: &'a Cell<Option<Problem>>,
) -> impl Stream<Item = Value> + 'a {
    let pages = stream::unfold(cursor, async move |cursor| {
        let mut cursor = cursor?;
        let reply = reader.get(&cursor.request()?).await;
        let page = cursor.advance(&reply).map_err(|problem| unlisted.set(Some(problem))).ok()?;
        Some((stream::iter(page), Some(cursor)))
    });
    pages.flatten()
}
