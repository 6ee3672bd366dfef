//! The flags that say which Job, and what was reviewed. They are read into an `Asked`, and core resolves that.

use std::path::{Path, PathBuf};

use runwitness_core::{
    Diagnostic::{InvalidJobFile, InvalidOption, InvalidRequest},
    Problem, Problems,
    base::{
        json::MAX_REPLY_BYTES,
        names::{Environment, Number, Place, ProjectId, Region},
    },
    google::recording::{Recording, concluded},
    offline::reviewed::{Jobs, Resolved, ReviewedJobs},
    source::{
        asked::Asked,
        images::{GivenImage, ResolvedTag, pin_all},
        kept_file::MAX_JOB_FILE_BYTES,
    },
};
use runwitness_crds::template::Container;

use super::{
    Failure, Output, manifests,
    options::{self, TrustedRoot},
    process::aside,
    variables::variables,
};
use crate::{disk, google::Reader};

#[derive(clap::Args)]
#[group(skip)]
pub struct JobFileArgs {
    /// The Job's job.yaml, description or OpenTofu plan
    ///
    /// A plan is what tofu show -json prints, and must create or replace the Job.
    #[arg(long, value_name = "FILE")]
    pub job_file: Option<PathBuf>,
    /// The Job's name
    ///
    /// Among several in a file, its logical id or its OpenTofu address serves too.
    #[arg(long, value_name = "NAME")]
    job: Vec<String>,
    #[command(flatten)]
    place: PlaceArgs,
    /// The image that was built, by digest or tag
    ///
    /// In a file it replaces the images of its repository, or else the only one. NAME=IMAGE names a container.
    #[arg(long, value_name = "IMAGE", value_delimiter = ',')]
    image: Vec<String>,
}

pub fn parsed<T>(
    text: Option<&String>,
    parse: fn(&str) -> Option<T>,
    flag: &str,
    expected: &str,
) -> Result<Option<T>, Problem> {
    let invalid = || InvalidOption.at(variables().name(flag)).expecting(expected);
    text.map(|text| parse(text).ok_or_else(invalid)).transpose()
}

pub fn given_images(texts: &[String], flag: &str) -> Result<Vec<GivenImage>, Problem> {
    let parse =
        |text| parsed(Some(text), GivenImage::parse, flag, "REPO@sha256:DIGEST or REPO:TAG").transpose();
    texts.iter().filter_map(parse).collect()
}

impl JobFileArgs {
    /// For a command that is about one Job.
    pub fn asked(&self) -> Result<Asked, Problem> {
        if self.jobs().len() > 1 {
            return Err(InvalidOption.at(variables().name("job")).expecting("one Job"));
        }
        Ok(Asked { job: self.jobs().pop(), ..self.asked_of_any_job()? })
    }

    pub fn asked_of_any_job(&self) -> Result<Asked, Problem> {
        Ok(Asked { images: given_images(&self.image, "image")?, ..self.place.asked()? })
    }

    /// Commas may stand between them, and also inside the brackets of an OpenTofu address.
    pub fn jobs(&self) -> Vec<String> {
        let split = |text: &String| match text.contains('[') {
            true => vec![text.clone()],
            false => text.split(',').map(str::to_owned).collect(),
        };
        self.job.iter().flat_map(split).collect()
    }
}

#[derive(clap::Args)]
#[group(skip)]
pub struct PlaceArgs {
    /// The project's id, unless a file gives it
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    /// The region, unless a file gives it
    #[arg(long, value_name = "REGION")]
    region: Option<String>,
    /// The project's number, if the job file lacks it
    #[arg(long, value_name = "NUMBER")]
    project_number: Option<String>,
}

impl PlaceArgs {
    pub fn asked(&self) -> Result<Asked, Problem> {
        Ok(Asked {
            project: parsed(
                self.project.as_ref(),
                ProjectId::parse,
                "project",
                "a project id, such as my-project",
            )?,
            region: parsed(self.region.as_ref(), Region::parse, "region", "a region, such as us-central1")?,
            number: parsed(self.project_number.as_ref(), Number::parse, "project-number", "digits")?,
            variables: variables().clone(),
            ..Asked::default()
        })
    }
}

/// Lets gcloud's own variables give the place, where nothing else does.
pub fn add_gclouds_place(asked: &mut Asked) {
    let variable = |name| std::env::var(name).unwrap_or_default();
    asked.default_project = ProjectId::parse(&variable("CLOUDSDK_CORE_PROJECT"));
    asked.default_region = Region::parse(&variable("CLOUDSDK_RUN_REGION"));
}

/// Which release a receipt is for.
#[derive(clap::Args)]
#[group(skip)]
pub struct ProvenanceArgs {
    /// The commit that is released. A bundle and manifests name their own, which must be the same
    #[arg(long, value_name = "SHA")]
    source_revision: Option<String>,
    /// The environment, which plan --proof compares with a service's stage
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
}

impl ProvenanceArgs {
    pub fn add_to(&self, asked: &mut Asked) -> Result<(), Problem> {
        asked.source_revision = self.source_revision.as_deref().map(options::source_revision).transpose()?;
        asked.environment =
            parsed(self.environment.as_ref(), Environment::parse, "environment", "a name that fits a label")?;
        Ok(())
    }
}

pub fn read_job_file(path: &Path) -> Result<Vec<u8>, Problem> {
    disk::read(path, MAX_JOB_FILE_BYTES).map_err(|error| InvalidJobFile.at(error.kind().to_string()))
}

pub fn image_indexes(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>, Problem> {
    let unreadable = |error: std::io::Error| InvalidRequest.at(format!("--image-index: {}", error.kind()));
    paths.iter().map(|path| disk::read(path, MAX_REPLY_BYTES).map_err(unreadable)).collect()
}

/// `is_sensitive` keeps the digests out of the notes.
pub fn note_tags(resolved: Vec<ResolvedTag>, is_sensitive: bool, out: &Output) {
    for ResolvedTag { path, digest } in resolved {
        let digest = if is_sensitive { "its digest" } else { &digest };
        out.note(format_args!("note: {path} has a tag, which the registry resolved to {digest}. A tag can move, so prefer --image."));
    }
}

/// Looks each tag up, and says so.
pub async fn pin_tags(
    containers: &mut Vec<Container>,
    place: &Place,
    is_sensitive: bool,
    reader: &Reader,
    out: &Output,
) -> Result<(), Problem> {
    let pin = |recording: &Recording| {
        let mut pinned = containers.clone();
        pin_all(&mut pinned, place, recording).map(|tags| (pinned, tags))
    };
    let (pinned, tags) = reader.decided(pin).await?;
    note_tags(tags, is_sensitive, out);
    *containers = pinned;
    Ok(())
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

#[derive(Clone, Copy)]
pub enum Source<'a> {
    JobFile(&'a Path),
    Bundle(&'a Path),
    Manifests(&'a [PathBuf]),
}

impl<'a> Source<'a> {
    fn flag(self) -> &'static str {
        match self {
            Self::JobFile(_) => "job-file",
            Self::Bundle(_) => "bundle-dir",
            Self::Manifests(_) => "filename",
        }
    }

    /// The one that is given. A flag wins over a variable, and any other over the variable of `-f`, which a
    /// pipeline may have set for other commands.
    pub fn choose(
        job_file: Option<&'a Path>,
        bundle: Option<&'a Path>,
        manifests: &'a [PathBuf],
        out: &Output,
    ) -> Result<Option<Self>, Problem> {
        let of_manifests = (!manifests.is_empty()).then_some(Self::Manifests(manifests));
        let mut given: Vec<_> = [job_file.map(Self::JobFile), bundle.map(Self::Bundle), of_manifests]
            .into_iter()
            .flatten()
            .collect();
        let rank = |source: &Self| match source {
            _ if !variables().gave(source.flag()) => 0,
            Self::JobFile(_) | Self::Bundle(_) => 1,
            Self::Manifests(_) => 2,
        };
        given.sort_by_key(rank);
        let Some((chosen, others)) = given.split_first() else { return Ok(None) };
        for other in others {
            let (chosen_name, other_name) = (variables().name(chosen.flag()), variables().name(other.flag()));
            if rank(other) == rank(chosen) {
                return Err(InvalidOption.at(format!(
                    "give one of --job-file, -f and --bundle-dir, and not both {chosen_name} and {other_name}"
                )));
            }
            out.note(format_args!("note: {other_name} is passed over, since {chosen_name} is given"));
        }
        Ok(Some(*chosen))
    }

    pub fn load(self, root: &TrustedRoot, out: &Output) -> Result<ReviewedJobs, Failure> {
        Ok(match self {
            Self::JobFile(path) => ReviewedJobs::File(read_job_file(path)?),
            Self::Bundle(folder) => ReviewedJobs::of_bundle(&disk::read_bundle(folder, root.get())?)?,
            Self::Manifests(paths) => ReviewedJobs::Manifests(Box::new(manifests::load(paths, None, out)?)),
        })
    }
}

impl JobSource {
    fn source_if_any(&self, out: &Output) -> Result<Option<Source<'_>>, Problem> {
        Source::choose(self.file.job_file.as_deref(), self.bundle_dir.as_deref(), &self.filename, out)
    }

    pub fn source(&self, out: &Output) -> Result<Source<'_>, Problem> {
        self.source_if_any(out)?
            .ok_or_else(|| InvalidOption.at("give one of --job-file, -f and --bundle-dir"))
    }

    pub fn load_if_any(&self, out: &Output) -> Result<Option<ReviewedJobs>, Failure> {
        self.source_if_any(out)?.map(|source| source.load(&self.root, out)).transpose()
    }

    pub async fn load(
        &'static self,
        source: Source<'static>,
        out: &'static Output,
    ) -> Result<ReviewedJobs, Failure> {
        aside(move || source.load(&self.root, out)).await
    }
}

/// The expectations, with every tag looked up. The manifests that this took are left in `recording`.
pub async fn expect(
    reviewed: &ReviewedJobs,
    asked: &Asked,
    count: Jobs,
    reader: &Reader,
    recording: &mut Recording,
    out: &Output,
) -> Result<Resolved, Problems> {
    let mut resolved = reviewed.resolve(asked, count, &reader.google.ignored)?;
    resolved.notes.iter().for_each(|note| out.note(format_args!("note: {note}")));
    for expected in &mut resolved.expectations {
        let pin = |recording: &Recording| expected.pinned(recording);
        // Only a gate on one execution has a time limit, within which it can try again.
        let (pinned, tags) = match count {
            Jobs::One => reader.decided_patiently(recording, pin, |problem| out.progress(problem)).await?,
            Jobs::Declared | Jobs::All | Jobs::OfRelease => {
                reader.inquire(recording, |recording| concluded(pin(recording))).await?
            }
        };
        note_tags(tags, pinned.hides_images, out);
        *expected = pinned;
    }
    Ok(resolved)
}
