//! `validate`, and the reading of `-f` for every offline command.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use runwitness_core::{
    Diagnostic::{NoJobs, ObjectUnreadable},
    base::yaml::MAX_MANIFEST_BYTES,
    job::profile::Profile,
    offline::manifest::Manifests,
};
use serde_json::json;

use super::{Exit, Failure, Outcome, Output};
use crate::disk;

#[derive(clap::Args)]
pub struct Args {
    /// Manifest files, folders of them, or - for standard input
    #[arg(long, short, value_name = "PATH", required = true, num_args = 1..)]
    filename: Vec<PathBuf>,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let manifests = args.load(None, out)?;
    let warnings =
        manifests.warnings.iter().map(|warning| out.report("warning:", &warning.origin, &warning.value));
    let (warnings, count): (Vec<_>, _) = (warnings.collect(), manifests.count());
    out.result(
        format_args!("{count} valid\n"),
        json!({"objects": count, "problems": [], "warnings": warnings}),
    )?;
    Ok(Exit::Yes)
}

impl Args {
    pub fn load(&self, profile: Option<&Profile>, out: &Output) -> Result<Manifests, Failure> {
        load(&self.filename, profile, out)
    }
}

/// The manifests, if all of them are valid.
pub fn load(paths: &[PathBuf], profile: Option<&Profile>, _out: &Output) -> Result<Manifests, Failure> {
    let mut manifests = Manifests::default();
    for path in paths {
        add(&mut manifests, path);
    }
    manifests.cross_check(profile);
    if !manifests.problems.is_empty() {
        return Err(Failure::InFiles(manifests.problems));
    }
    // A check of nothing must not pass: the path is probably wrong.
    if manifests.count() == 0 {
        Err(NoJobs.at("no runwitness.dev object was found").into())
    } else {
        Ok(manifests)
    }
}

fn add(manifests: &mut Manifests, path: &Path) {
    let name = path.to_string_lossy();
    let added = match path.is_dir() {
        true => children(path).map(|children| children.iter().for_each(|child| add(manifests, child))),
        false => disk::read(path, MAX_MANIFEST_BYTES).map(|bytes| manifests.add_file(&name, &bytes)),
    };
    if let Err(error) = added {
        manifests.add_file_problem(&name, ObjectUnreadable.at(error.kind().to_string()));
    }
}

/// A folder's manifests and subfolders. Hidden entries are left out, and so are linked folders, which could loop.
fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_manifest = !path.is_dir() && ["yaml", "yml", "json"].iter().any(|known| extension == *known);
        let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
        if (is_manifest || entry.file_type()?.is_dir()) && !is_hidden {
            children.push(path);
        }
    }
    children.sort();
    Ok(children)
}
