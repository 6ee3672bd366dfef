//! The options that several commands share.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use clap::ValueEnum;
use jiff::Timestamp;
use runwitness_cloudrun::{
    Budget, CLOUD_PLATFORM_SCOPE, Client, Credentials, Endpoint, Meter, Purpose, Settings,
};
use runwitness_core::{
    Diagnostic::{InvalidOption, InvalidSourceRevision},
    Problem,
    base::{
        names::{ObjectName, SourceRevision},
        suggest::nearest,
        units,
    },
    bundle::{self, Bundle, Files, folder::FolderKind},
    deploy::plan::PLAN_FOLDER,
    google::{access::AccessPolicy, evidence::survey::IgnoredFields},
    job::{
        format::{self, BUNDLE_FOLDER, YAML_FOLDER},
        job_set::JobSet,
    },
};
use runwitness_crds::Kind;
use serde_json::json;

use super::{Exit, Outcome, Output};
use crate::{
    cluster::Cluster,
    disk,
    google::{Google, Reader},
};

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    units::duration(text).filter(|span| !span.is_zero()).ok_or("expected a duration such as 90s or 10m")
}

pub fn time(text: &str) -> Result<Timestamp, &'static str> {
    units::timestamp(text).ok_or("expected an RFC 3339 time, such as 2026-10-24T15:04:05Z")
}

/// A duration, which may also be in days.
pub fn age(text: &str) -> Result<Duration, &'static str> {
    let days = text.strip_suffix('d').and_then(|days| days.parse::<u32>().ok());
    let age =
        days.map(|days| Duration::from_secs(u64::from(days) * 86_400)).or_else(|| units::duration(text));
    age.ok_or("expected a duration such as 12h or 7d")
}

/// A time, a date in UTC, or how long ago.
pub fn since(text: &str) -> Result<Timestamp, &'static str> {
    let time = match age(text).ok() {
        Some(ago) => Timestamp::now().checked_sub(ago).ok(),
        None => units::timestamp(text).or_else(|| units::timestamp(&format!("{text}T00:00:00Z"))),
    };
    time.ok_or("expected a time such as 2026-10-24 or 2026-10-24T15:04:05Z, or a duration such as 12h or 7d")
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    ObjectName::parse(text).map(|name| name.to_string()).ok_or("expected a Kubernetes name")
}

/// A kind, by any spelling that kubectl accepts.
pub fn kind(text: &str) -> Result<Kind, String> {
    let spellings = Kind::ALL.into_iter().flat_map(|kind| [kind.short_name(), kind.name(), kind.plural()]);
    Kind::from_alias(text).ok_or_else(|| match nearest(text, spellings) {
        Some(meant) => format!("there is no such kind. Did you mean {meant}?"),
        None => format!("expected one of the kinds {}", Kind::ALL.map(Kind::short_name).join(", ")),
    })
}

pub fn source_revision(text: &str) -> Result<SourceRevision, Problem> {
    SourceRevision::parse(text).ok_or_else(|| InvalidSourceRevision.at("--source-revision"))
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum CredentialSource {
    /// Application Default Credentials
    Adc,
    /// gcloud auth print-access-token
    Gcloud,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading Google")]
pub struct GoogleArgs {
    /// Where access tokens come from
    #[arg(long, value_name = "SOURCE", default_value = "adc")]
    credentials: CredentialSource,
    /// Read the access token from this file instead
    #[arg(long, value_name = "PATH")]
    access_token_file: Option<PathBuf>,
    /// The scope of Cloud Run reads, such as https://www.googleapis.com/auth/run.readonly
    #[arg(long, value_name = "SCOPE", default_value = CLOUD_PLATFORM_SCOPE)]
    oauth_scope: String,
    /// The budget for each project and region; 0 is unlimited
    #[arg(long, value_name = "N", default_value_t = 1000)]
    reads_per_minute: u32,
    /// The limit of one read
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = duration)]
    read_timeout: Duration,
    /// Accept a field of Google's that this version does not know
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    ignore_evidence_field: Vec<String>,
    /// Replaces every Cloud Run host
    #[arg(long, value_name = "URL")]
    cloud_run_endpoint: Option<Endpoint>,
    /// Replaces Google's container registries
    #[arg(long, value_name = "URL")]
    registry_endpoint: Option<Endpoint>,
    /// Replaces the hosts of Google's other APIs: the token service, and a service's foundations
    #[arg(long, value_name = "URL")]
    google_api_endpoint: Option<Endpoint>,
}

impl GoogleArgs {
    pub fn connect(
        &self,
        policy: AccessPolicy,
        budget: fn(u32) -> Budget,
        meter: Arc<dyn Meter>,
    ) -> Result<Arc<Google>, Problem> {
        let credentials = match (&self.access_token_file, self.credentials) {
            (None, CredentialSource::Adc) => Credentials::ApplicationDefault,
            (None, CredentialSource::Gcloud) => Credentials::Gcloud,
            (Some(path), CredentialSource::Adc) => Credentials::File(path.clone()),
            (Some(_), CredentialSource::Gcloud) => {
                return Err(InvalidOption.at("give --credentials or --access-token-file"));
            }
        };
        let settings = Settings {
            credentials,
            cloud_run_scope: self.oauth_scope.clone(),
            cloud_run_endpoint: self.cloud_run_endpoint.clone(),
            registry_endpoint: self.registry_endpoint.clone(),
            api_endpoint: self.google_api_endpoint.clone(),
            read_timeout: self.read_timeout,
        };
        let client = Client::new(settings, budget(self.reads_per_minute), meter);
        Ok(Arc::new(Google {
            client,
            policy,
            ignored: IgnoredFields::new(&self.ignore_evidence_field)?,
            lists: Default::default(),
            fingerprints: Default::default(),
        }))
    }

    /// Google as a command reads it: with the user's own identity, in any project.
    pub fn reader(&self) -> Result<Reader, Problem> {
        let google = self.connect(AccessPolicy::allow_all(), Budget::full, Arc::new(()))?;
        Ok(Reader::new(google, "".into(), Purpose::Change))
    }
}

#[derive(Clone, clap::Args)]
pub struct ClusterArgs {
    /// The namespace [default: the kubeconfig's]
    #[arg(long, short, value_parser = object_name)]
    namespace: Option<String>,
    /// The kubeconfig context
    #[arg(long)]
    context: Option<String>,
}

impl ClusterArgs {
    pub async fn connect(&self) -> Result<(Cluster, String), Problem> {
        let cluster = Cluster::connect(self.context.clone(), Duration::from_secs(20)).await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| cluster.default_namespace().to_owned());
        Ok((cluster, namespace))
    }
}

#[derive(clap::Args)]
pub struct TrustedRoot {
    /// Look for symbolic links only below this folder
    #[arg(long, value_name = "DIR")]
    trusted_root: Option<PathBuf>,
}

impl TrustedRoot {
    pub fn get(&self) -> Option<&Path> {
        self.trusted_root.as_deref()
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// The bundle itself
    Bundle,
    /// For each job, the file that gcloud run jobs replace takes
    CloudRunYaml,
}

#[derive(clap::Args)]
pub struct Destination {
    /// The folder to write. It is replaced as a whole
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// What to write
    #[arg(long, default_value = "bundle")]
    format: Format,
    #[command(flatten)]
    pub root: TrustedRoot,
}

impl Destination {
    pub fn write_jobs(&self, release: &JobSet, out: &Output) -> Outcome {
        let Bundle { files, digest, .. } = format::render(release);
        match self.format {
            Format::Bundle => self.write(BUNDLE_FOLDER, &files, &digest, out),
            Format::CloudRunYaml => self.write(YAML_FOLDER, &format::cloud_run_yaml(release)?, &digest, out),
        }
    }

    pub fn write_service(&self, files: &Files, digest: &str, out: &Output) -> Outcome {
        match self.format {
            Format::Bundle => self.write(PLAN_FOLDER, files, digest, out),
            Format::CloudRunYaml => Err(InvalidOption.at("--format: only jobs have this form").into()),
        }
    }

    fn write(&self, kind: FolderKind, files: &Files, digest: &str, out: &Output) -> Outcome {
        disk::write_bundle(&self.out, self.root.get(), kind, files)?;
        out.result(
            format_args!("{digest}\n"),
            json!({"digest": digest, "artifacts": bundle::hashes(files)}),
        )?;
        Ok(Exit::Yes)
    }
}
