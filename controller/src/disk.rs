//! Files: bounded reads, and bundle folders that are replaced whole or not at all.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use runwitness_core::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::shown,
        json::{MAX_FILE_BYTES, MAX_REPLY_BYTES},
    },
    bundle::{
        Files,
        folder::{self, FolderKind, MARKER},
    },
    job::{
        format::{self, BUNDLE_FOLDER},
        profile_form::profile::Profile,
    },
    proof::receipt::Receipt,
};
use rustix::{
    fs::{CWD, RenameFlags, renameat_with},
    io::Errno,
};
use tempfile::{NamedTempFile, TempPath};

/// Reads a file, or standard input for `-`. It stops one byte past the limit, for core to refuse.
pub fn read(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces a file whole or not at all. It keeps its permissions, and a link to it stays a link.
pub fn write_file(path: &Path, text: &str) -> Result<(), Problem> {
    // A pipe or a device cannot be replaced.
    let is_special = fs::metadata(path).is_ok_and(|existing| !existing.is_file());
    let written = if is_special {
        fs::write(path, text)
    } else {
        Staged::beside(path, text.as_bytes()).and_then(Staged::put_in_place)
    };
    written.map_err(|error| OutputFailed.at(format!("{}: {}", path.display(), error.kind())))
}

/// Replaces several files. Every new text, and a copy of every old one, is on the disk before any file changes.
pub fn write_all_or_none<'a>(files: impl Iterator<Item = (&'a Path, &'a str)>) -> Result<(), Problem> {
    let failed = |path: &Path, error: io::Error| format!("{}: {}", path.display(), error.kind());
    let mut staged = Vec::new();
    for (path, text) in files {
        let stage_both =
            || Ok((path, Staged::beside(path, text.as_bytes())?, Staged::beside(path, &fs::read(path)?)?));
        staged.push(
            stage_both().map_err(|error| {
                OutputFailed.at(format!("{}, so no file was changed", failed(path, error)))
            })?,
        );
    }
    let mut done: Vec<(&Path, Staged)> = Vec::new();
    for (path, new, old) in staged {
        if let Err(error) = new.put_in_place() {
            let still_changed = done.into_iter().filter_map(|(path, old)| {
                old.put_in_place().err().map(|_| format!("{} stays changed", path.display()))
            });
            return Err(OutputFailed.at_each(std::iter::once(failed(path, error)).chain(still_changed)));
        }
        done.push((path, old));
    }
    Ok(())
}

/// The next contents of a file, written beside it. They are removed unless they are put in place.
struct Staged {
    contents: TempPath,
    path: PathBuf,
}

impl Staged {
    fn beside(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let permissions =
            fs::metadata(&path).map_or(Permissions::from_mode(0o644), |existing| existing.permissions());
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new("/")))?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(permissions)?;
        file.as_file().sync_all()?;
        Ok(Self { contents: file.into_temp_path(), path })
    }

    fn put_in_place(self) -> io::Result<()> {
        self.contents.persist(self.path).map_err(|failed| failed.error)
    }
}

/// The absolute path, if no part of it below `trusted_root` is a symbolic link or leads out of it.
fn physical(path: &Path, trusted_root: Option<&Path>) -> Option<PathBuf> {
    let root = trusted_root.unwrap_or(Path::new("/"));
    let (path, real_root) = (std::path::absolute(path).ok()?, root.canonicalize().ok()?);
    let below =
        path.strip_prefix(std::path::absolute(root).ok()?).or_else(|_| path.strip_prefix(&real_root)).ok()?;
    let mut reached = real_root.clone();
    for part in below.components() {
        if part == Component::ParentDir {
            reached.pop();
        } else {
            reached.push(part);
        }
        if !reached.starts_with(&real_root) || reached.is_symlink() {
            return None;
        }
    }
    Some(reached)
}

pub fn load_profile(path: &Path, trusted_root: Option<&Path>) -> Result<Profile, runwitness_core::Problems> {
    let path = physical(path, trusted_root).ok_or(ProfilePathUnsafe)?;
    Profile::from_json(
        &read(&path, MAX_FILE_BYTES).map_err(|error| ProfileMissing.at(error.kind().to_string()))?,
    )
}

/// The names in a folder, which must all be plain files.
fn entries(folder: &Path, odd_entry: impl Fn(&str) -> Problem) -> Result<Vec<String>, Problem> {
    let unreadable = |error: io::Error| odd_entry(&error.kind().to_string());
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_symlink() {
            return Err(SymlinkInPath.at(shown(&name)));
        }
        // A trailing slash keeps a folder or a pipe from passing for one of our files.
        names.push(if entry.path().is_file() { name } else { format!("{name}/") });
    }
    names.sort();
    folder::check_distinct(names.iter().map(String::as_str))?;
    Ok(names)
}

fn marker(folder: &Path, names: &[String]) -> Option<String> {
    let bytes =
        names.iter().find(|name| *name == MARKER).and_then(|name| read(&folder.join(name), 256).ok())?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The files of a bundle of jobs. Nothing here has checked what they hold.
pub fn read_bundle(path: &Path, trusted_root: Option<&Path>) -> Result<Files, Problem> {
    let folder = physical(path, trusted_root).ok_or(SymlinkInPath)?;
    let names = entries(&folder, |why| WrongFileSet.at(why))?;
    if marker(&folder, &names).is_some_and(|target| target.trim() != format::TARGET) {
        return Err(OtherTarget.into());
    }
    let mut files = Files::new();
    for name in names.into_iter().filter(|name| name != MARKER) {
        let bytes = match (BUNDLE_FOLDER.writes)(&name).then(|| read(&folder.join(&name), MAX_FILE_BYTES)) {
            Some(Ok(bytes)) if bytes.len() <= MAX_FILE_BYTES => bytes,
            _ => return Err(WrongFileSet.at(shown(&name))),
        };
        let text =
            String::from_utf8(bytes).map_err(|_| BundleInconsistent.at(format!("{name}: not UTF-8 text")))?;
        files.insert(name, text);
    }
    Ok(files)
}

/// Writes `files` beside the folder, then swaps the two.
pub fn write_bundle(
    path: &Path,
    trusted_root: Option<&Path>,
    kind: FolderKind,
    files: &Files,
) -> Result<(), Problem> {
    folder::check_files(files)?;
    let folder = physical(path, trusted_root).ok_or(SymlinkInPath)?;
    let holds_us = std::env::current_dir().is_ok_and(|here| here.starts_with(&folder));
    let replaceable = path.file_name().is_some() && !holds_us && (folder.is_dir() || !folder.exists());
    let (true, Some(parent), Some(name)) = (replaceable, folder.parent(), folder.file_name()) else {
        return Err(UnsafePath.into());
    };
    let beside = |role: &str| parent.join(format!(".{}.runwitness-{role}", name.to_string_lossy()));
    let (staging, previous) = (beside("staging"), beside("previous"));
    let failed = |error: io::Error| OutputFailed.at(error.kind().to_string());

    fs::create_dir_all(parent).map_err(failed)?;
    let lock = File::open(parent).map_err(failed)?;
    lock.lock().map_err(failed)?;
    recover(&folder, &staging, &previous).map_err(failed)?;
    if folder.exists() {
        let names = entries(&folder, |why| OutputFailed.at(why))?;
        folder::check_replaceable(kind, &names, marker(&folder, &names).as_deref())?;
    }
    let swapped = stage(&staging, kind, files).and_then(|()| swap(&folder, &staging, &previous));
    let tidied = recover(&folder, &staging, &previous);
    swapped.and(tidied).and_then(|()| lock.sync_all()).map_err(failed)
}

fn stage(staging: &Path, kind: FolderKind, files: &Files) -> io::Result<()> {
    fs::create_dir(staging)?;
    let marker = format!("{}\n", kind.target);
    for (name, text) in files.iter().map(|(name, text)| (name.as_str(), text)).chain([(MARKER, &marker)]) {
        let mut file = File::create_new(staging.join(name))?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
    }
    File::open(staging)?.sync_all()
}

fn swap(folder: &Path, staging: &Path, previous: &Path) -> io::Result<()> {
    if folder.exists() {
        match renameat_with(CWD, staging, CWD, folder, RenameFlags::EXCHANGE) {
            // Network file systems cannot exchange. There the folder is absent for a moment, but never mixed.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => fs::rename(folder, previous)?,
            exchanged => return Ok(exchanged?),
        }
    }
    fs::rename(staging, folder)
}

/// Clears up after a write, however far it got.
fn recover(folder: &Path, staging: &Path, previous: &Path) -> io::Result<()> {
    if previous.exists() && !folder.exists() {
        fs::rename(previous, folder)?;
    }
    [staging, previous].into_iter().filter(|leftover| leftover.exists()).try_for_each(fs::remove_dir_all)
}

pub fn read_receipt(path: &Path) -> Result<Receipt, Problem> {
    Receipt::read(
        &read(path, MAX_REPLY_BYTES).map_err(|error| ReceiptUnreadable.at(error.kind().to_string()))?,
    )
}

/// Takes an earlier receipt away, so that no way of failing leaves its success for the next step to find.
/// Any other file is refused, since the new receipt would replace it.
pub fn remove_receipt(path: &Path) -> Result<(), Problem> {
    let has_contents = path != "-" && fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0);
    if !has_contents {
        return Ok(());
    }
    let earlier = read_receipt(path).and_then(|receipt| receipt.unverified());
    if !earlier.is_ok_and(|statement| statement.is_of_runwitness()) {
        return Err(InvalidOption.at(format!(
            "--receipt: {} exists and is not a receipt, so it is left as it is",
            path.display()
        )));
    }
    // A link stays a link, and a file in a folder that cannot be written to can still be emptied.
    if path.is_symlink() || fs::remove_file(path).is_err() {
        File::create(path).map_err(|error| OutputFailed.at(format!("--receipt: {}", error.kind())))?;
    }
    Ok(())
}
