//! `adopt`: the manifests that match an existing Job or service.

use std::path::PathBuf;

use clap::ValueEnum;
use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{InvalidOption, NotExpressible},
    Problem, Problems,
    base::{names::ProjectId, yaml},
    deploy::{adopt as service, adopt::Existing},
    google::{
        evidence::survey::Reach, recording::Recording, reply::admit_saved, request::Request,
        service::ServiceId,
    },
    job::{
        adopt::{self, Options},
        declared::locate,
        parity,
    },
    source::{asked::Asked, images::replace_images, job_file::KeptJob, kept_file, service_file::KeptService},
    witness::comparison::project_number_in,
};
use serde_json::{Value, json};

use super::adopt_service;
use crate::{
    cli::{
        Exit, Failure, Outcome, Output,
        jobs::{JobFileArgs, pin_tags, read_job_file},
        options::{self, GoogleArgs},
        process::aside,
    },
    google::Reader,
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Form {
    /// The profile form if it can express the Job, and otherwise the job form
    Auto,
    /// An intent that holds Google's own Job, and its observation
    Job,
    /// A profile and an intent
    Profile,
}

#[derive(clap::Args)]
pub struct Args {
    /// projects/PROJECT/locations/REGION/jobs/JOB, or the same with services/SERVICE
    #[arg(value_name = "RESOURCE", required_unless_present_any = ["evidence", "job_file", "service_file"], conflicts_with_all = ["evidence", "job_file", "service_file"])]
    resource: Option<String>,
    /// gcloud's description of a service, or any file that --job-file takes
    #[arg(long, value_name = "FILE", conflicts_with = "job_file")]
    evidence: Option<PathBuf>,
    /// The service's service.yaml, description or OpenTofu plan
    #[arg(long, value_name = "FILE", conflicts_with_all = ["evidence", "job_file"])]
    service_file: Option<PathBuf>,
    #[command(flatten)]
    file: JobFileArgs,
    /// The commit that the manifests will be reviewed at
    #[arg(long, value_name = "SHA")]
    source_revision: String,
    /// For GitOps: the observation finds its execution, and drift does not hold a sync
    #[arg(long)]
    discover: bool,
    /// Which form of intent to print
    #[arg(long, default_value = "job")]
    form: Form,
    /// Vouch that this variable, or the value at this path, is no credential and may be printed
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    not_secret: Vec<String>,
    /// The environment, or a service's stage [default: the Job's label, or in the profile form production]
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// In the profile form, which secret's variable holds the database connection
    #[arg(long, value_name = "NAME")]
    connection_variable: Option<String>,
    #[command(flatten)]
    google: GoogleArgs,
}

pub async fn run(args: &'static Args, out: &'static Output) -> Outcome {
    let source_revision = options::source_revision(&args.source_revision)?;
    let (reader, mut given) = (args.google.reader()?.retrying(), args.file.asked()?);
    let path = args.file.job_file.as_deref().or(args.evidence.as_deref()).or(args.service_file.as_deref());
    let file = aside(move || Ok(path.map(read_job_file).transpose()?)).await?;
    let resource = args.resource.as_deref().unwrap_or_default();
    let existing = match (&file, &args.service_file) {
        (Some(bytes), Some(_)) => Some(Existing::of_file(bytes, &given, &reader.google.ignored)?),
        _ => existing_service(resource, file.as_deref(), &given, &reader).await?,
    };
    if args.discover && (existing.is_some() || args.form != Form::Job || args.connection_variable.is_some()) {
        return Err(InvalidOption.at("--discover goes only with a Job, in the job form").into());
    }
    if let Some(existing) = existing {
        let options = service::Options {
            source_revision,
            stage: args.environment.clone(),
            not_secret: args.not_secret.clone(),
        };
        return adopt_service::run(existing, &options, &given, &reader, out).await;
    }
    let mut kept = match file {
        Some(bytes) => KeptJob::read(&bytes, &given, &reader.google.ignored)?,
        None => fetch(&reader, resource, &mut given).await?,
    };
    kept.notes.iter().for_each(|note| out.note(format_args!("note: {note}")));
    if given.project.is_none()
        && ProjectId::parse(&kept.described.name.project).is_none()
        && kept.sensitive.is_empty()
        && let Some(guess) = adopt::guess_project(&kept.described.configuration.task().service_account)
    {
        out.note(format_args!(
            "The project is taken to be the service account's, {guess}. If not, pass --project."
        ));
        given.project = Some(guess);
    }
    let (place, name) = kept.locate(&given)?;
    let containers = &mut kept.described.configuration.job.template.template.containers;
    replace_images(containers, &given.images).map_err(|why| given.refuse("image", why))?;
    let options = Options {
        source_revision,
        place,
        name,
        environment: args.environment.clone(),
        connection_variable: args.connection_variable.clone(),
        discover_since: args
            .discover
            .then(|| kept.described.newest_run_created_at.unwrap_or_else(Timestamp::now)),
        not_secret: args.not_secret.clone(),
    };
    // Only the profile form has a connection variable.
    let form =
        if args.connection_variable.is_some() && args.form == Form::Job { Form::Profile } else { args.form };
    let manifests = manifests(form, &kept, &options, &reader, out).await?;
    out.document(&manifests.each_ref().map(yaml::write).join("---\n"), json!({"manifests": manifests}))?;
    Ok(Exit::Yes)
}

/// The service that the command names, if it names one and not a Job.
async fn existing_service(
    resource: &str,
    file: Option<&[u8]>,
    given: &Asked,
    reader: &Reader,
) -> Result<Option<Existing>, Problem> {
    if let Some(id) = ServiceId::parse(resource) {
        let read = |recording: &Recording| match Existing::read(&id, recording) {
            Ok(existing) => Ok(Ok(Some(existing))),
            Err(halt) => halt.into_problem().map(Err),
        };
        return reader.recorded(read).await;
    }
    let description = file.and_then(|bytes| admit_saved(bytes).ok()).filter(service::is_description);
    match (description, file) {
        (Some(document), _) => Existing::of_description(&document, given).map(Some),
        (None, Some(bytes)) if KeptService::is_all_there_is_in(bytes) => {
            Existing::of_file(bytes, given, &reader.google.ignored).map(Some)
        }
        _ => Ok(None),
    }
}

async fn manifests(
    form: Form,
    kept: &KeptJob,
    options: &Options,
    reader: &Reader,
    out: &Output,
) -> Result<[Value; 2], Failure> {
    let mut problems = adopt::unprintable(kept.job(), &kept.sensitive, &options.not_secret);
    if form != Form::Job {
        match adopt::profile_form(&kept.described, options, &reader.google.ignored) {
            Ok(manifests) if problems.is_empty() => return Ok(manifests),
            Err(problem) if problem.diagnostic != NotExpressible => return Err(problem.into()),
            Err(problem) if form == Form::Profile => {
                // The message itself names only the first few.
                for field in &problem.fields {
                    out.note(format_args!("the profile form cannot express: {field}"));
                }
                problems.insert(0, problem);
            }
            Ok(_) | Err(_) => {}
        }
    }
    if form != Form::Profile {
        problems
            .extend(kept.described.survey.require_classified(&reader.google.ignored, Reach::Workload).err());
        let mut job = kept.job().clone();
        match pin_tags(
            &mut job.template.template.containers,
            &options.place,
            !kept.sensitive.is_empty(),
            reader,
            out,
        )
        .await
        {
            Ok(()) if problems.is_empty() => return Ok(adopt::job_form(&job, options)?),
            Ok(()) => {}
            Err(problem) => problems.push(problem),
        }
    }
    Err(Problems::of(problems).unwrap_or_else(|| NotExpressible.into()).into())
}

/// Reads the deployed Job, and adds the project's number to `given`.
async fn fetch(reader: &Reader, resource: &str, given: &mut Asked) -> Result<KeptJob, Problem> {
    let (mut place, name) = locate(resource).ok_or_else(|| {
        InvalidOption.at("RESOURCE: expected projects/ID/locations/R/jobs/J, or …/services/S")
    })?;
    let (v2, v1) = (Request::job(&place, &name), Request::job_v1(&place, &name));
    let (v2, v1) = tokio::join!(reader.get(&v2), reader.get(&v1));
    // Only v1 gives the project's number, and the manifests are of use without it.
    place.number = given.number.clone().or_else(|| project_number_in(&v1.ok()?));
    given.number.clone_from(&place.number);
    given.project.get_or_insert_with(|| place.project.clone());
    let described = parity::deployed_job(&place, &name, &v2)?;
    Ok(KeptJob { described, sensitive: Vec::new(), notes: Vec::new(), form: kept_file::Form::Described })
}
