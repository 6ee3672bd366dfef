//! The rules for a folder that holds a bundle.

use std::collections::BTreeSet;

use super::Files;
use crate::{
    Diagnostic::*,
    Problem,
    base::{diagnostic::shown, json, names::is_match},
};

/// Says that a folder is generated, and for which target.
pub const MARKER: &str = ".appsurface-deployment-output.v1";

/// What a folder is written for.
#[derive(Clone, Copy)]
pub struct FolderKind {
    /// The text of the folder's marker.
    pub target: &'static str,
    /// Whether an earlier write of this kind could have made a file of this name.
    pub writes: fn(&str) -> bool,
}

/// Checks files before any is written.
pub fn check_files(files: &Files) -> Result<(), Problem> {
    for (name, text) in files {
        let plain = is_match!("^[A-Za-z0-9_.-]{0,254}[A-Za-z0-9_-]$", name);
        if !plain || is_match!(r"(?i)^(con|prn|aux|nul|com[1-9]|lpt[1-9])(\.|$)", name) {
            return Err(UnportableFileName.at(shown(name)));
        }
        if text.len() > json::MAX_FILE_BYTES {
            return Err(BundleTooLarge.at(shown(name)));
        }
    }
    check_distinct(files.keys().map(String::as_str).chain([MARKER]))
}

/// Checks that no two names would be one file where case is ignored.
pub fn check_distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), Problem> {
    let mut seen = BTreeSet::new();
    names
        .find(|name| !seen.insert(name.to_lowercase()))
        .map_or(Ok(()), |name| Err(DuplicateFileName.at(shown(name))))
}

/// Whether a folder with these entries, and this text in its marker, may be replaced as a whole.
pub fn check_replaceable(kind: FolderKind, entries: &[String], marker: Option<&str>) -> Result<(), Problem> {
    match marker {
        None if entries.is_empty() => Ok(()),
        None => Err(FolderNotOurs.into()),
        Some(owner) if owner.trim() != kind.target => Err(FolderOfOtherTarget.into()),
        Some(_) => match entries.iter().find(|name| *name != MARKER && !(kind.writes)(name)) {
            Some(stray) => Err(StrayFile.at(shown(stray))),
            None => Ok(()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(name: &str) -> Option<&'static str> {
        check_files(&Files::from([(name.to_owned(), String::new())]))
            .err()
            .map(|problem| problem.diagnostic.code())
    }

    #[test]
    fn only_portable_names_are_written() {
        assert_eq!(check("console.job.yaml"), None);
        for name in ["", ".", "..", "a/b", "a\\b", "a:b", "a\n", "a.", "a ", "NUL", "com1.json"] {
            assert_eq!(check(name), Some("ASDEPLOY119"), "{name:?}");
        }
        assert_eq!(check(&MARKER.to_uppercase()), Some("ASDEPLOY120"));
    }
}
