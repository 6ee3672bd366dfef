//! `audit`: says what is live in some regions, and what stands out.

mod csv;
mod picture;
mod text;

use std::{
    cell::Cell,
    collections::BTreeSet,
    path::PathBuf,
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use runwitness_core::{
    Diagnostic::{DeadlineWithoutEvidence, InvalidOption, OutputFailed},
    Problem,
    base::names::{Number, ProjectId, Region},
    offline::reviewed::{Jobs, ReviewedJobs},
    source::{
        asked::Asked,
        scope::{Area, AuditRequest},
    },
    witness::audit::{Audit, AuditFinding},
};
use serde_json::{Value, json};

use crate::{
    cli::{
        Exit, Failure, Outcome, Output,
        jobs::{Source, add_gclouds_place, parsed},
        options::{self, GoogleArgs, TrustedRoot},
        process::aside,
        variables::variables,
    },
    google::{Reader, audit::Auditor},
    telemetry,
};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// How far back a picture reaches without `--since`.
const PICTURED: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(clap::Args)]
pub struct Args {
    /// The project's id, unless a file gives it. It can be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    project: Vec<String>,
    /// The region, or all. It can be repeated
    #[arg(long, value_name = "REGION", value_delimiter = ',')]
    region: Vec<String>,
    /// The project's number, if the job file lacks it
    #[arg(long, value_name = "NUMBER")]
    project_number: Option<String>,
    /// Look at this migration's Job, and at every one of its executions. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    job: Vec<String>,
    /// Look at this service. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    service: Vec<String>,
    /// Look at this worker pool. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    worker_pool: Vec<String>,
    /// Look at this scheduled Job. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    scheduled_job: Vec<String>,
    /// Also list each deploy and run since this time, or this long ago, such as 2026-10-24 or 7d
    ///
    /// Older runs of a Job that is named are then left out. With --format html the default is 7d.
    #[arg(long, value_name = "TIME", value_parser = options::since)]
    since: Option<Timestamp>,
    /// Compare the executions with this job.yaml, or OpenTofu plan
    #[arg(long, value_name = "FILE")]
    job_file: Option<PathBuf>,
    /// Look at what these Releases and intents name
    #[arg(long, short, value_name = "PATH", num_args = 1..)]
    filename: Vec<PathBuf>,
    /// Report each execution that another account started. * is a wildcard
    #[arg(long, value_name = "EMAIL", value_delimiter = ',')]
    started_by: Vec<String>,
    /// The limit of the whole command. What has not been read by then is reported as unread
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = options::duration)]
    timeout: Duration,
    /// The form of the report
    #[arg(long, value_name = "FORMAT", default_value = "text", value_enum)]
    format: Format,
    #[command(flatten)]
    root: TrustedRoot,
    #[command(flatten)]
    google: GoogleArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Csv,
    Html,
    Prometheus,
}

pub async fn run(args: &'static Args, out: &'static Output) -> Outcome {
    if args.format != Format::Text && out.is_json() {
        return Err(InvalidOption.at("give --json or --format, and not both").into());
    }
    let reader = args.google.reader()?.retrying().within(args.timeout);
    let (asked, areas) = args.asked()?;
    let request = tokio::time::timeout(args.timeout, request(args, &asked, &reader, out)).await;
    let request = request.map_err(|_| DeadlineWithoutEvidence.at("the input was still being read"))??;

    let (done, last_told) = (Cell::new(0), Cell::new(Instant::now()));
    let on_progress = || {
        done.set(done.get() + 1);
        if last_told.get().elapsed() >= PROGRESS_EVERY {
            last_told.set(Instant::now());
            out.progress(format_args!("{} Jobs and services have been read", done.get()));
        }
    };
    let auditor = Auditor { reader: &reader, memory: None, on_progress: &on_progress };
    let (places, lists) = auditor.places_in(&areas).await;
    let has_nowhere_to_look = places.is_empty() && !areas.is_empty();
    let scopes = if has_nowhere_to_look { Vec::new() } else { request.resolve(&places, &asked)? };
    let audit = auditor.audit(&scopes, lists).await;

    print(&audit, args.format, request.since, scopes.iter().all(|scope| scope.is_whole_region()), out)?;
    for AuditFinding { at, resource, message, .. } in &audit.unread {
        out.note(format_args!("error: {}: {message}", text::Namer::of(&audit).name(at, resource)));
    }
    Ok(match (audit.unread.is_empty(), audit.findings.is_empty()) {
        (false, _) => Exit::Unknown,
        (true, false) => Exit::No,
        (true, true) => Exit::Yes,
    })
}

fn print(
    audit: &Audit,
    format: Format,
    since: Option<Timestamp>,
    is_whole_region: bool,
    out: &Output,
) -> Result<(), Problem> {
    let now = Timestamp::now();
    let timeline = || since.map(|since| audit.timeline(since));
    let document = match format {
        Format::Text if !out.is_json() => {
            return out.result(text::of(audit, timeline().as_deref(), is_whole_region), Value::Null);
        }
        Format::Text => {
            let mut described = json!(audit);
            timeline().inspect(|events| described["timeline"] = json!(events));
            out.result("", described)?;
            String::new()
        }
        Format::Csv => csv::of(audit, &timeline().unwrap_or_default())?,
        Format::Html => picture::of(audit, since.unwrap_or(now), now).map_err(|_| OutputFailed)?,
        Format::Prometheus => {
            let successes = telemetry::audit::last_successes(audit, &Default::default(), now);
            telemetry::audit::page(audit, &successes).map_err(|_| OutputFailed)?
        }
    };
    text::empty_regions(audit).iter().for_each(|sentence| out.note(format_args!("note: {sentence}")));
    if out.is_json() { Ok(()) } else { out.document(&document, Value::Null) }
}

impl Args {
    /// There are areas only for several projects or regions. One of each goes into `Asked`, to agree with the files.
    fn asked(&self) -> Result<(Asked, Vec<Area>), Problem> {
        let project =
            |text| parsed(Some(text), ProjectId::parse, "project", "a project id, such as my-project");
        let region = |text: &String| {
            let named = Some(text).filter(|text| *text != Area::EVERY_REGION);
            parsed(named, Region::parse, "region", "a region, such as us-central1, or all")
        };
        let projects = self.project.iter().filter_map(|text| project(text).transpose());
        let mut projects: BTreeSet<_> = projects.collect::<Result<_, _>>()?;
        let mut regions: BTreeSet<_> = self.region.iter().map(region).collect::<Result<_, _>>()?;
        let number = parsed(self.project_number.as_ref(), Number::parse, "project-number", "digits")?;
        let mut asked = Asked { number, variables: variables().clone(), ..Asked::default() };
        add_gclouds_place(&mut asked);
        asked.rules.allow_only_starters(&self.started_by);
        if projects.len() <= 1 && regions.len() <= 1 && !regions.contains(&None) {
            (asked.project, asked.region) = (projects.pop_first(), regions.pop_first().flatten());
            return Ok((asked, Vec::new()));
        }
        if self.job_file.is_some() || !self.filename.is_empty() || asked.number.is_some() {
            let why = "a file says where its Jobs are, so with a file or --project-number give one project and one region";
            return Err(asked.refuse(if projects.len() > 1 { "project" } else { "region" }, why));
        }
        let needed = |flag: &str| InvalidOption.at(format!("{flag} is needed"));
        if projects.is_empty() {
            projects.insert(asked.default_project.clone().ok_or_else(|| needed("--project"))?);
        }
        if regions.is_empty() {
            regions.insert(Some(asked.default_region.clone().ok_or_else(|| needed("--region"))?));
        }
        let areas_of = |project: &ProjectId| {
            regions
                .iter()
                .map(|region| Area { project: project.clone(), region: region.clone() })
                .collect::<Vec<_>>()
        };
        Ok((asked, projects.iter().flat_map(areas_of).collect()))
    }
}

async fn request(
    args: &'static Args,
    asked: &Asked,
    reader: &Reader,
    out: &'static Output,
) -> Result<AuditRequest, Failure> {
    let pictured =
        if args.format == Format::Html { Timestamp::now().checked_sub(PICTURED).ok() } else { None };
    let mut request = AuditRequest {
        jobs: args.job.clone(),
        scheduled_jobs: args.scheduled_job.clone(),
        services: args.service.clone(),
        worker_pools: args.worker_pool.clone(),
        since: args.since.or(pictured),
        ..AuditRequest::default()
    };
    let Some(source) = Source::choose(args.job_file.as_deref(), None, &args.filename, out)? else {
        return Ok(request);
    };
    let (files, ignored) = (aside(move || source.load(&args.root, out)).await?, &reader.google.ignored);
    if let ReviewedJobs::Manifests(manifests) = &files {
        request.releases = manifests.all_releases(asked, ignored)?;
        if !request.releases.is_empty() {
            out.note("note: a Release says what is audited. To check its image, run runwitness prove -f");
            if manifests.intents.iter().next().is_none() {
                return Ok(request);
            }
        }
    }
    let resolved = files.resolve(asked, Jobs::All, ignored)?;
    resolved.notes.iter().for_each(|note| out.note(format_args!("note: {note}")));
    Ok(AuditRequest { reviewed: resolved.expectations, ..request })
}
