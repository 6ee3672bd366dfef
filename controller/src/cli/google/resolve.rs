//! `resolve`: one stage of a `runway.yaml`, as a ServiceIntent.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use runwitness_core::{
    Diagnostic::{InvalidSourceRevision, InvalidStageFile},
    Problem,
    base::{json::MAX_FILE_BYTES, names::SourceRevision, yaml},
    offline::runway::{Resolved, Stage},
};
use serde_json::json;

use crate::{
    cli::{
        Exit, Outcome, Output,
        options::{self, GoogleArgs},
        process::aside,
    },
    disk,
};

#[derive(clap::Args)]
pub struct Args {
    /// The runway.yaml, or - for standard input
    file: PathBuf,
    /// The stage to resolve
    #[arg(long, value_name = "NAME")]
    stage: String,
    /// The image that the pipeline built, by tag or digest. It wins over the file's
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// The commit of this release [default: HEAD of the Git checkout that holds the file]
    #[arg(long, value_name = "SHA")]
    source_revision: Option<String>,
    /// Vouch that this variable, whose name looks like a secret's, is harmless
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    not_secret: Vec<String>,
    #[command(flatten)]
    google: GoogleArgs,
}

pub async fn run(args: &'static Args, out: &'static Output) -> Outcome {
    let unreadable = |error: std::io::Error| InvalidStageFile.at(error.kind().to_string()).into();
    let bytes = aside(move || disk::read(&args.file, MAX_FILE_BYTES).map_err(unreadable)).await?;
    let revision =
        args.source_revision.as_deref().map_or_else(|| head(&args.file), options::source_revision)?;
    let mut stage = Stage::read(&bytes, &args.stage, args.image.as_deref(), &revision)?;
    stage.vouch_for(&args.not_secret);
    for path in &stage.unused {
        out.note(format_args!("{path} has no effect: building and applying are the pipeline's"));
    }
    let Resolved { manifest, warnings } =
        args.google.reader()?.retrying().recorded(|recording| stage.manifest(recording)).await?;
    for warning in &warnings {
        out.note(format_args!("warning: {warning}"));
    }
    out.document(&yaml::write(&manifest), json!({"manifests": [manifest]}))?;
    Ok(Exit::Yes)
}

fn head(file: &Path) -> Result<SourceRevision, Problem> {
    let mut git = Command::new("git");
    git.arg("-C").arg(file.parent().unwrap_or(file)).args(["rev-parse", "HEAD"]).stderr(Stdio::null());
    let found = git
        .output()
        .ok()
        .and_then(|output| SourceRevision::parse(str::from_utf8(&output.stdout).ok()?.trim()));
    found.ok_or_else(|| InvalidSourceRevision.at("--source-revision is needed outside a Git checkout"))
}
