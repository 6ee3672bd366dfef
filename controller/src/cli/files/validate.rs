//! `validate`: every problem of some manifests, offline.

use std::path::PathBuf;

use runwitness_core::offline::manifest::Manifests;
use serde_json::json;

use crate::cli::{
    Exit, Outcome, Output,
    manifests::{Patches, all_valid, read},
};

#[derive(clap::Args)]
pub struct Args {
    /// Manifest files, folders of them, or - for standard input
    #[arg(long, short, value_name = "PATH", required = true, num_args = 1..)]
    pub filename: Vec<PathBuf>,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut manifests = read(Manifests::default(), &args.filename, Patches::Skip, out);
    manifests.cross_check(None);
    manifests.check_bundle_sizes();
    manifests.refuse_what_cannot_be_stored();
    let manifests = all_valid(manifests, out)?;
    let warnings = manifests.warnings.first.iter();
    let warnings: Vec<_> =
        warnings.map(|warning| out.report("warning:", &warning.origin, &warning.value)).collect();
    if manifests.warnings.left_out > 0 {
        out.note(format_args!("note: {} more warnings are not shown", manifests.warnings.left_out));
    }
    let count = manifests.count();
    out.result(
        format_args!("{count} valid\n"),
        json!({"objects": count, "skipped": manifests.skipped, "problems": [], "warnings": warnings}),
    )?;
    Ok(Exit::Yes)
}
