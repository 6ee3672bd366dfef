//! `diff`: what a change to manifests would do.

use std::path::PathBuf;

use clap::ValueEnum;
use runwitness_core::{
    Diagnostic::NoJobs,
    offline::diff::{diff, print},
};
use serde_json::json;

use crate::cli::{Exit, Outcome, Output, manifests::load_with_specs};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    /// For a comment on a pull request
    Markdown,
}

#[derive(clap::Args)]
pub struct Args {
    /// The manifests after the change: files, folders of them, or - for standard input
    #[arg(long, short, value_name = "PATH", required = true, num_args = 1..)]
    filename: Vec<PathBuf>,
    /// The manifests before it
    #[arg(long, value_name = "PATH", required = true, num_args = 1..)]
    base: Vec<PathBuf>,
    /// What to print
    #[arg(long, default_value = "text")]
    format: Format,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let (base, new) = (load_with_specs(&args.base, out)?, load_with_specs(&args.filename, out)?);
    // One side may be empty, but two empty sides are probably wrong paths.
    if base.count() + new.count() == 0 {
        return Err(NoJobs.at("no runwitness.dev object was found").into());
    }
    let diffs = diff(&base, &new);
    let text = match args.format {
        Format::Text => print::text(&diffs),
        Format::Markdown => print::markdown(&diffs),
    };
    out.result(text, json!({"objects": diffs}))?;
    Ok(if diffs.is_empty() { Exit::Yes } else { Exit::No })
}
