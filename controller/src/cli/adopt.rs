//! `adopt`: the manifests that match an existing Job.

use std::path::PathBuf;

use runwitness_core::{
    Diagnostic::{InvalidOption, JobReplyMalformed, NotExpressible},
    Problem,
    base::{
        json::MAX_REPLY_BYTES,
        names::{Number, Place, ProjectId, Region, ResourceName},
        yaml,
    },
    google::{
        evidence::{DeployedJob, Malformed},
        reply::admit_saved,
        request::Request,
    },
    job::{
        adopt::{self, Options},
        parity,
    },
};
use serde_json::json;

use super::{
    Exit, Outcome, Output, block_on, interruptible,
    options::{self, GoogleArgs},
};
use crate::{disk, google::Reader};

#[derive(clap::Args)]
pub struct Args {
    /// projects/PROJECT/locations/REGION/jobs/JOB
    #[arg(value_name = "JOB_RESOURCE", required_unless_present = "evidence", conflicts_with = "evidence")]
    job: Option<String>,
    /// A saved description of the Job, as JSON or gcloud's YAML
    #[arg(long, value_name = "FILE")]
    evidence: Option<PathBuf>,
    /// The commit that the manifests will be reviewed at
    #[arg(long, value_name = "SHA")]
    source_revision: String,
    /// The project's id. gcloud's output gives only its number
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    /// The project's number, if the Job's description lacks it
    #[arg(long, value_name = "NUMBER")]
    project_number: Option<String>,
    /// The environment [default: the Job's label, or production]
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// Which secret's variable holds the database connection
    #[arg(long, value_name = "NAME")]
    connection_variable: Option<String>,
    #[command(flatten)]
    google: GoogleArgs,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let source_revision = options::source_revision(&args.source_revision)?;
    let given_number = args
        .project_number
        .as_deref()
        .map(|text| Number::parse(text).ok_or(InvalidOption.at("--project-number")));
    let reader = args.google.reader()?;
    let (job, found_number) = match (&args.evidence, &args.job) {
        (Some(path), _) => {
            let bytes = disk::read(path, MAX_REPLY_BYTES)
                .map_err(|error| InvalidOption.at(format!("--evidence: {}", error.kind())))?;
            let document = admit_saved(&bytes).map_err(|why| JobReplyMalformed.at(why.to_string()))?;
            (DeployedJob::read(&document).map_err(|Malformed(path)| JobReplyMalformed.at(path))?, None)
        }
        (None, name) => {
            block_on(interruptible(async { Ok(fetch(&reader, name.as_deref().unwrap_or_default()).await?) }))?
        }
    };
    let project = match (&args.project, adopt::project_of(&job)) {
        (Some(given), _) => ProjectId::parse(given).ok_or_else(|| InvalidOption.at("--project"))?,
        (None, Some((project, true))) => project,
        (None, Some((guess, false))) => {
            out.note(format_args!(
                "The project is taken to be the service account's, {guess}. If not, pass --project."
            ));
            guess
        }
        (None, None) => {
            return Err(InvalidOption.at("--project is needed: the description gives only a number").into());
        }
    };
    let options = Options {
        source_revision,
        project,
        project_number: given_number.transpose()?.or(found_number),
        environment: args.environment.clone(),
        connection_variable: args.connection_variable.clone(),
    };
    let manifests = adopt::adopt(&job, &options, &reader.google.ignored).inspect_err(|problem| {
        // The message itself names only the first few.
        if problem.diagnostic == NotExpressible {
            problem.fields.iter().for_each(|field| out.note(format_args!("cannot express: {field}")));
        }
    })?;
    out.result(manifests.each_ref().map(yaml::write).join("---\n"), json!({"manifests": manifests}))?;
    Ok(Exit::Yes)
}

async fn fetch(reader: &Reader, resource: &str) -> Result<(DeployedJob, Option<Number>), Problem> {
    let parsed = || match resource.split('/').collect::<Vec<_>>()[..] {
        ["projects", project, "locations", region, "jobs", job] => {
            let place =
                Place { project: ProjectId::parse(project)?, number: None, region: Region::parse(region)? };
            Some((place, ResourceName::parse(job)?))
        }
        _ => None,
    };
    let (mut place, name) =
        parsed().ok_or_else(|| InvalidOption.at("JOB_RESOURCE: expected projects/ID/locations/R/jobs/J"))?;
    let requests = [Request::job(&place, &name), Request::job_v1(&place, &name)];
    let (v2, v1) = tokio::join!(reader.get(&requests[0]), reader.get(&requests[1]));
    // Only v1 gives the project's number, and the manifests are of use without it.
    place.number =
        v1.ok().and_then(|body| Number::parse(admit_saved(&body).ok()?["metadata"]["namespace"].as_str()?));
    Ok((parity::deployed_job(&place, &name, v2)?, place.number))
}
