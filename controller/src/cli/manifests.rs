//! The reading of `-f`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use runwitness_core::{
    Diagnostic::{InvalidOption, NoJobs, ObjectUnreadable},
    base::json::MAX_FILE_BYTES,
    job::profile_form::profile::Profile,
    offline::manifest::{MAX_MANIFEST_BYTES, Manifests, Scope, patch_files},
};

use super::{Failure, Output};
use crate::disk;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The manifests, if all of them are valid.
pub fn load(paths: &[PathBuf], profile: Option<&Profile>, out: &Output) -> Result<Manifests, Failure> {
    let mut manifests = read(Manifests::default(), paths, Patches::ReadAsObjects, out);
    manifests.cross_check(profile);
    all_valid(manifests, out)
}

/// The same, for a command that writes their values into a bundle.
pub fn load_to_render(
    paths: &[PathBuf],
    profile: Option<&Profile>,
    out: &Output,
) -> Result<Manifests, Failure> {
    let mut manifests = read(Manifests::default(), paths, Patches::ReadAsObjects, out);
    manifests.cross_check(profile);
    manifests.refuse_what_cannot_be_stored();
    all_valid(manifests, out)
}

/// The same, with the specs kept for a comparison. There may be no object at all.
pub fn load_with_specs(paths: &[PathBuf], out: &Output) -> Result<Manifests, Failure> {
    let mut manifests = read(Manifests::keeping_specs(), paths, Patches::ReadAsObjects, out);
    manifests.cross_check(None);
    none_invalid(manifests, out)
}

fn none_invalid(manifests: Manifests, out: &Output) -> Result<Manifests, Failure> {
    if manifests.skipped > 0 {
        out.note(format_args!("note: objects of other kinds were skipped: {}", manifests.skipped));
    }
    if manifests.problems.left_out > 0 {
        out.note(format_args!("note: {} more problems are not shown", manifests.problems.left_out));
    }
    if !manifests.problems.first.is_empty() {
        return Err(Failure::InFiles(manifests.problems.first));
    }
    Ok(manifests)
}

pub fn all_valid(manifests: Manifests, out: &Output) -> Result<Manifests, Failure> {
    let manifests = none_invalid(manifests, out)?;
    // A check of nothing must not pass: the path is probably wrong.
    if manifests.count() == 0 && manifests.has_gcloud_file {
        Err(InvalidOption.at("-f takes runwitness.dev manifests. Give a job.yaml with --job-file, and a service.yaml with --service-file").into())
    } else if manifests.count() == 0 {
        Err(NoJobs.at("no runwitness.dev object was found").into())
    } else {
        Ok(manifests)
    }
}

/// What to do with the files that a kustomization lists as patches, which hold only parts of objects.
#[derive(Clone, Copy, PartialEq)]
pub enum Patches {
    Skip,
    /// They are then refused, since a result without them would be another configuration.
    ReadAsObjects,
}

/// What the nearest kustomization says of a folder.
#[derive(Default)]
struct Overlay {
    scope: Scope,
    patches: Vec<PathBuf>,
}

impl Overlay {
    fn of(folder: &Path) -> Option<Self> {
        let bytes =
            KUSTOMIZATIONS.iter().find_map(|name| disk::read(&folder.join(name), MAX_FILE_BYTES).ok())?;
        let patches = patch_files(&bytes).iter().map(|file| folder.join(file)).collect();
        Some(Self { scope: Scope::Overlay(folder.to_string_lossy().into_owned()), patches })
    }
}

pub fn read(manifests: Manifests, paths: &[PathBuf], patches: Patches, out: &Output) -> Manifests {
    let mut walk = Walk { manifests, patches, out };
    for path in paths {
        let beside = if path.is_file() { path.parent().and_then(Overlay::of) } else { None };
        walk.add(path, &beside.unwrap_or_default());
    }
    walk.manifests
}

struct Walk<'a> {
    manifests: Manifests,
    patches: Patches,
    out: &'a Output,
}

impl Walk<'_> {
    fn add(&mut self, path: &Path, overlay: &Overlay) {
        let name = path.to_string_lossy();
        if self.patches == Patches::Skip && overlay.patches.iter().any(|patch| patch == path) {
            return self.out.note(format_args!("note: {name} is a Kustomize patch, and was skipped"));
        }
        let added = if path.is_dir() {
            self.add_folder(path, overlay)
        } else {
            disk::read(path, MAX_MANIFEST_BYTES)
                .map(|bytes| self.manifests.add_file_in(&overlay.scope, &name, &bytes))
        };
        if let Err(error) = added {
            self.manifests.add_file_problem(&name, ObjectUnreadable.at(error.kind().to_string()));
        }
    }

    fn add_folder(&mut self, folder: &Path, outer: &Overlay) -> io::Result<()> {
        let own = Overlay::of(folder);
        for child in children(folder)? {
            self.add(&child, own.as_ref().unwrap_or(outer));
        }
        Ok(())
    }
}

/// A folder's manifests and subfolders. Hidden entries are left out, and so are linked folders, which could loop.
pub fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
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
