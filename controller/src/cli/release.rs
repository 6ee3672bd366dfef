//! The flags that describe a release. `prove` and `verify-receipt` both take them all.

use std::path::PathBuf;

use runwitness_core::{
    Diagnostic::InvalidServiceFile,
    Problem,
    base::names::ResourceName,
    google::evidence::survey::IgnoredFields,
    offline::release::{MemberFlag, ReleaseFiles, ReleaseFlags, ResolvedRelease, Source},
    source::{asked::Asked, kept_file::MAX_JOB_FILE_BYTES},
    witness::execution::ExecutionRef,
};

use super::{
    Failure, Output,
    gate::RuleArgs,
    jobs::{JobSource, add_gclouds_place, given_images, parsed},
};
use crate::disk;

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("job", |job| job.help("A Job that migrates, or NAME=IMAGE. It can be repeated").long_help(JOB_HELP)))]
pub struct ReleaseArgs {
    #[command(flatten)]
    jobs: JobSource,
    /// A service that must serve the image, or NAME=IMAGE. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    service: Vec<String>,
    /// A worker pool that must run the image, or NAME=IMAGE. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    worker_pool: Vec<String>,
    /// A Job that a schedule starts, and that must have the image, or NAME=IMAGE. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    scheduled_job: Vec<String>,
    /// The service's service.yaml, description or OpenTofu plan
    #[arg(long, value_name = "FILE")]
    service_file: Vec<PathBuf>,
    /// The image of each Job that names none, if the migrations have one of their own
    #[arg(long, value_name = "IMAGE", value_delimiter = ',')]
    job_image: Vec<String>,
    /// The migration, as gcloud prints its name [default: the success with the image that ended last]
    #[arg(long, value_name = "NAME")]
    execution: Option<String>,
    /// The revision that must serve, as after a rollback of a setting. It can be repeated [default: the newest with the image]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    revision: Vec<String>,
    /// The least share of the traffic that must have the image, for a canary [default: 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    percent: Option<u32>,
    /// For blue/green: ask whether it is safe to shift the traffic now, and not whether the image serves
    #[arg(long)]
    before_traffic: bool,
    /// any lets a service have the image before the migration
    #[arg(long, value_name = "ORDER", default_value = "migration-first", value_parser = ["migration-first", "any"])]
    order: String,
    #[command(flatten)]
    rules: RuleArgs,
}

const JOB_HELP: &str =
    "A Job that migrates, or NAME=IMAGE for one with an image of its own. It can be repeated

Any member may be given by its full name, such as projects/P/locations/R/jobs/NAME. Among several Jobs in a file, its logical id or its OpenTofu address serves too.";

pub fn resource_names(texts: &[String], flag: &str) -> Result<Vec<ResourceName>, Problem> {
    let name = |text| parsed(Some(text), ResourceName::parse, flag, &format!("a {flag}'s name")).transpose();
    texts.iter().filter_map(name).collect()
}

fn members(texts: &[String], flag: &str) -> Result<Vec<MemberFlag>, Problem> {
    let member = |text| parsed(Some(text), MemberFlag::parse, flag, "NAME, or NAME=IMAGE").transpose();
    texts.iter().filter_map(member).collect()
}

impl ReleaseArgs {
    /// It reads the user's files, so a command with a time limit runs it aside. `amend` adds the command's own flags.
    pub fn resolve(
        &self,
        source: Source,
        amend: impl FnOnce(&mut Asked),
        ignored: &IgnoredFields,
        out: &Output,
    ) -> Result<ResolvedRelease, Failure> {
        let mut asked = self.jobs.file.asked_of_any_job()?;
        if source == Source::Google {
            // A receipt is from another environment than the one that gcloud is set to.
            add_gclouds_place(&mut asked);
        }
        self.rules.add_to(&mut asked)?;
        amend(&mut asked);
        let flags = ReleaseFlags {
            asked,
            jobs: members(&self.jobs.file.jobs(), "job")?,
            services: members(&self.service, "service")?,
            worker_pools: members(&self.worker_pool, "worker-pool")?,
            scheduled_jobs: members(&self.scheduled_job, "scheduled-job")?,
            job_images: given_images(&self.job_image, "job-image")?,
            execution: self.execution.as_deref().map(ExecutionRef::parse).transpose()?,
            revisions: resource_names(&self.revision, "revision")?,
            percent: self.percent,
            any_order: self.order == "any",
            before_traffic: self.before_traffic,
        };
        let read = |path: &PathBuf| {
            disk::read(path, MAX_JOB_FILE_BYTES)
                .map_err(|error| InvalidServiceFile.at(error.kind().to_string()))
        };
        let files = ReleaseFiles {
            job: self.jobs.load_if_any(out)?,
            services: self.service_file.iter().map(read).collect::<Result<_, _>>()?,
        };
        let resolved = flags.resolve(&files, source, ignored)?;
        resolved.notes.iter().for_each(|note| out.note(format_args!("note: {note}")));
        Ok(resolved)
    }
}
