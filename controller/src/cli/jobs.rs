//! Where `verify`, `observe-execution` and `adopt` find their Jobs.

use std::path::{Path, PathBuf};

use runwitness_core::{
    Diagnostic::{InvalidJobFile, InvalidOption, InvalidRequest},
    Problem, Problems,
    base::{
        names::{Image, Number, Place, ProjectId, Region},
        suggest::nearest,
    },
    google::evidence::survey::IgnoredFields,
    job::{format, release::Release},
    offline::manifest::Manifests,
    proof::receipt::Subject,
    source::{
        job_file::{self, Given, KeptJob, MAX_JOB_FILE_BYTES, ResolvedTag},
        wanted_job::WantedJob,
    },
};
use runwitness_crds::template::Job;

use super::{Failure, Output, manifests, options::TrustedRoot};
use crate::{disk, google::Reader};

#[derive(clap::Args)]
#[group(skip)]
pub struct JobFileArgs {
    /// A job.yaml, gcloud's description of a Job, or tofu show -json of a plan that creates or replaces it
    #[arg(long, value_name = "FILE")]
    pub job_file: Option<PathBuf>,
    /// Which job, when there are several: its logical id, or in a job file its name or OpenTofu address
    #[arg(long, value_name = "NAME")]
    pub job: Option<String>,
    /// The project's id, if the job file lacks it. gcloud's description gives only its number
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    /// The region, if the job file lacks it
    #[arg(long, value_name = "REGION")]
    region: Option<String>,
    /// The project's number, if the job file lacks it
    #[arg(long, value_name = "NUMBER")]
    project_number: Option<String>,
    /// Replaces each image of this repository in the job file. Without it, a tag is looked up in Google's registries
    #[arg(long, value_name = "REPO@sha256:DIGEST", value_delimiter = ',')]
    image: Vec<String>,
}

fn parsed<T>(
    text: &Option<String>,
    parse: fn(&str) -> Option<T>,
    flag: &str,
    expected: &str,
) -> Result<Option<T>, Problem> {
    let invalid = || InvalidOption.at(flag).expecting(expected);
    text.as_deref().map(|text| parse(text).ok_or_else(invalid)).transpose()
}

impl JobFileArgs {
    pub fn given(&self) -> Result<Given, Problem> {
        Ok(Given {
            job: self.job.clone(),
            project: parsed(
                &self.project,
                ProjectId::parse,
                "--project",
                "a project id, such as my-project",
            )?,
            region: parsed(&self.region, Region::parse, "--region", "a region, such as us-central1")?,
            number: parsed(&self.project_number, Number::parse, "--project-number", "digits")?,
        })
    }

    pub fn parse(&self, bytes: &[u8], ignored: &IgnoredFields, out: &Output) -> Result<KeptJob, Problem> {
        let kept = KeptJob::read(bytes, &self.given()?, ignored)?;
        for key in &kept.moved_annotations {
            out.note(format_args!("note: {key} is on the Job, and is read as its template's. Google expects it in spec.template.metadata."));
        }
        Ok(kept)
    }

    pub fn with_given_images(&self, job: &Job) -> Result<Job, Problem> {
        let images: Option<Vec<_>> = self.image.iter().map(|image| Image::parse(image)).collect();
        let mut job = job.clone();
        job_file::replace_images(
            &mut job,
            &images.ok_or_else(|| InvalidOption.at("--image: expected REPO@sha256:DIGEST"))?,
        )?;
        Ok(job)
    }
}

pub fn read_job_file(path: &Path) -> Result<Vec<u8>, Problem> {
    disk::read(path, MAX_JOB_FILE_BYTES).map_err(|error| InvalidJobFile.at(error.kind().to_string()))
}

/// Looks each tag up, and says so. `is_sensitive` keeps the digests out of the notes.
pub async fn pin_tags(
    job: &Job,
    place: &Place,
    is_sensitive: bool,
    reader: &Reader,
    out: &Output,
) -> Result<Job, Problem> {
    let (pinned, resolved) = reader.recorded(|recording| job_file::pin_images(job, place, recording)).await?;
    for ResolvedTag { path, digest } in resolved {
        let digest = if is_sensitive { "its digest" } else { &digest };
        out.note(format_args!("note: {path} has a tag, which the registry resolved to {digest}. A tag can move, so prefer --image."));
    }
    Ok(pinned)
}

#[derive(clap::Args)]
#[group(skip)]
pub struct JobSource {
    /// The folder that render or export wrote
    #[arg(long, value_name = "DIR")]
    bundle_dir: Option<PathBuf>,
    /// Manifest files, folders of them, or - for standard input
    #[arg(long, short, value_name = "PATH", num_args = 1..)]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    pub file: JobFileArgs,
    #[command(flatten)]
    root: TrustedRoot,
}

pub enum Source<'a> {
    Bundle(&'a Path),
    Manifests(&'a [PathBuf]),
    JobFile(&'a Path),
}

pub struct Loaded {
    pub jobs: Vec<WantedJob>,
    pub origin: JobOrigin,
}

/// What a receipt's subject is made from.
pub enum JobOrigin {
    Bundle(Release),
    Manifests(Box<Manifests>),
    File {
        bytes: Vec<u8>,
        /// OpenTofu marks an image, or a block that may hold one, as sensitive.
        hides_images: bool,
    },
}

impl JobOrigin {
    pub fn subject(&self, job: &WantedJob) -> Result<Subject, Problems> {
        let of_release = |release: &Release| Subject::bundle(&format::render(release).digest);
        Ok(match self {
            Self::Bundle(release) => of_release(release),
            Self::Manifests(manifests) => of_release(&manifests.release_with(job)?),
            Self::File { bytes, .. } => Subject::job_file(bytes),
        })
    }
}

/// Whether a flag's value may have come from its variable, which a pipeline may have set for another command.
pub fn is_in_environment(flag: &str) -> bool {
    std::env::var_os(super::variable_of(flag)).is_some()
}

impl JobSource {
    pub fn source(&self) -> Result<Source<'_>, Problem> {
        let has_manifests = !self.filename.is_empty();
        let insists_on_manifests = has_manifests && !is_in_environment("filename");
        let source = match (&self.bundle_dir, &self.file.job_file) {
            (None, Some(path)) if !insists_on_manifests => return Ok(Source::JobFile(path)),
            (Some(folder), None) if !insists_on_manifests => Source::Bundle(folder),
            (None, None) if has_manifests => Source::Manifests(&self.filename),
            _ => return Err(InvalidOption.at("give one of --job-file, -f and --bundle-dir")),
        };
        let file = &self.file;
        for (flag, is_given) in [
            ("project", file.project.is_some()),
            ("region", file.region.is_some()),
            ("project-number", file.project_number.is_some()),
            ("image", !file.image.is_empty()),
        ] {
            if is_given && !is_in_environment(flag) {
                return Err(InvalidOption.at(format!("--{flag} goes only with --job-file")));
            }
        }
        Ok(source)
    }

    /// Every job of a bundle or of manifests, or the chosen one of a job file.
    pub async fn load(&self, reader: &Reader, out: &Output) -> Result<Loaded, Failure> {
        match self.source()? {
            Source::Bundle(folder) => {
                let release = disk::load_bundle(folder, self.root.get())?;
                Ok(Loaded { jobs: release.jobs(), origin: JobOrigin::Bundle(release) })
            }
            Source::Manifests(paths) => {
                let manifests = manifests::load(paths, None, out)?;
                Ok(Loaded { jobs: manifests.jobs()?, origin: JobOrigin::Manifests(Box::new(manifests)) })
            }
            Source::JobFile(path) => {
                let bytes = read_job_file(path)?;
                let kept = self.file.parse(&bytes, &reader.google.ignored, out)?;
                kept.form.require_reviewed()?;
                let ((place, name), is_sensitive) =
                    (kept.locate(&self.file.given()?)?, !kept.sensitive.is_empty());
                let job =
                    pin_tags(&self.file.with_given_images(kept.job())?, &place, is_sensitive, reader, out)
                        .await?;
                let hides_images = kept
                    .sensitive
                    .iter()
                    .any(|path| path.ends_with("image") || !path.contains("containers."));
                Ok(Loaded {
                    jobs: vec![WantedJob::new(place, name, job)],
                    origin: JobOrigin::File { bytes, hides_images },
                })
            }
        }
    }

    /// The job that `--job` names, or the only one.
    pub fn choose(&self, mut jobs: Vec<WantedJob>) -> Result<WantedJob, Problem> {
        if let (Some(id), None) = (&self.file.job, &self.file.job_file) {
            if jobs.iter().all(|job| *job.id != **id) {
                let meant = nearest(id, jobs.iter().map(|job| &*job.id));
                return Err(InvalidRequest.at("--job: there is no such job").suggesting(meant));
            }
            jobs.retain(|job| *job.id == **id);
        }
        match <[WantedJob; 1]>::try_from(jobs) {
            Ok([only]) => Ok(only),
            Err(_) => Err(InvalidRequest.at("--job must name one of the several jobs")),
        }
    }
}
