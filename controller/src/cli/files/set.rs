//! `set`: stamps a release into manifests, in place.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{InvalidOption, ObjectUnreadable},
    Problem,
    base::printable,
    offline::{
        manifest::{Located, MAX_MANIFEST_BYTES, Origin},
        stamp::{Began, Stamp, Stamped},
    },
};
use serde_json::json;

use crate::{
    cli::{Exit, Failure, Outcome, Output, manifests::children, options},
    disk,
};

#[derive(clap::Args)]
pub struct Args {
    /// Manifest files, or folders of them
    #[arg(long, short, value_name = "PATH", required = true, num_args = 1..)]
    filename: Vec<PathBuf>,
    /// The commit that was built. It replaces each sourceRevision
    #[arg(long, value_name = "SHA")]
    source_revision: Option<String>,
    /// An image with its digest. It replaces each image of the same repository
    #[arg(long, value_name = "REF", value_delimiter = ',')]
    image: Vec<String>,
    /// When the release began, for a pipeline that migrates before this step. It replaces each notBefore [default: now]
    #[arg(long, value_name = "TIME", value_parser = options::time)]
    not_before: Option<Timestamp>,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let revision = args.source_revision.as_deref().map(options::source_revision).transpose()?;
    let stamp = Stamp::new(
        revision,
        &args.image,
        args.not_before.map_or(Began::Now(Timestamp::now()), Began::Given),
    )?;
    if args.filename.iter().any(|path| path == Path::new("-")) {
        return Err(InvalidOption.at("--filename: standard input cannot be edited in place").into());
    }

    // Nothing is written until every file has been stamped, so that a mistake leaves no half release.
    let mut files = stamp_all(&stamp, &args.filename)?;
    if let Some(stamp) = stamp.for_lone_preview(files.iter().map(|(_, stamped)| stamped)) {
        files = stamp_all(&stamp, &args.filename)?;
    }
    for object in files.iter().flat_map(|(_, stamped)| &stamped.previews_left) {
        out.note(format_args!("note: {object} keeps its own image. To stamp a preview, give it alone"));
    }
    stamp.require_used(files.iter().flat_map(|(_, stamped)| &stamped.fields))?;

    let edits = files.iter().filter_map(|(path, stamped)| Some((path.as_path(), stamped.text.as_deref()?)));
    disk::write_all_or_none(edits)?;

    let (mut lines, mut changes) = (String::new(), Vec::new());
    for (path, stamped) in &files {
        let file = path.to_string_lossy();
        for object in &stamped.without_revision {
            out.note(format_args!("note: {file}: {object} has no sourceRevision, and none was added"));
        }
        for field in stamped.fields.iter().filter(|field| field.is_changed) {
            lines += &format!("{}:{}: {} {}\n", printable::line(&file), field.line, field.object, field.name);
            changes
                .push(json!({"file": file, "line": field.line, "object": field.object, "field": field.name}));
        }
    }
    if changes.is_empty() {
        out.note("note: the files already hold this release");
    }
    out.result(lines, json!({"changes": changes}))?;
    Ok(Exit::Yes)
}

fn stamp_all(stamp: &Stamp, paths: &[PathBuf]) -> Result<Vec<(PathBuf, Stamped)>, Failure> {
    let mut walk = Walk { stamp, seen: HashSet::new(), files: Vec::new(), problems: Vec::new() };
    paths.iter().for_each(|path| walk.add(path));
    if walk.problems.is_empty() { Ok(walk.files) } else { Err(Failure::InFiles(walk.problems)) }
}

struct Walk<'a> {
    stamp: &'a Stamp,
    /// A file may be named twice, or be reached through a link.
    seen: HashSet<PathBuf>,
    files: Vec<(PathBuf, Stamped)>,
    problems: Vec<Located<Problem>>,
}

impl Walk<'_> {
    fn add(&mut self, path: &Path) {
        if let Err(problem) = self.try_add(path) {
            let origin = Origin { file: path.to_string_lossy().into_owned(), ..Origin::default() };
            self.problems.push(Located { origin, value: problem });
        }
    }

    fn try_add(&mut self, path: &Path) -> Result<(), Problem> {
        let unreadable = |error: io::Error| ObjectUnreadable.at(error.kind().to_string());
        if path.is_dir() {
            children(path).map_err(unreadable)?.iter().for_each(|child| self.add(child));
        } else if self.seen.insert(path.canonicalize().map_err(unreadable)?) {
            let bytes = disk::read(path, MAX_MANIFEST_BYTES).map_err(unreadable)?;
            self.files.push((path.to_owned(), self.stamp.apply(&bytes)?));
        }
        Ok(())
    }
}
