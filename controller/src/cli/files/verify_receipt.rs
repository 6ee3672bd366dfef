//! `verify-receipt`: whether a receipt proves a success, offline.

use std::path::PathBuf;

use runwitness_core::{job::format, proof::receipt::Subject};
use serde_json::json;

use crate::{
    cli::{
        Exit, Outcome, Output,
        jobs::read_job_file,
        options::{self, TrustedRoot},
    },
    disk::{self, read_receipt},
    signing::PublicKey,
};

#[derive(clap::Args)]
pub struct Args {
    /// The receipt, or - for standard input
    file: PathBuf,
    /// The signer's public key, as PEM
    #[arg(long, value_name = "PUB")]
    key: PathBuf,
    /// Accept only a receipt about this bundle
    #[arg(long, value_name = "DIR")]
    bundle_dir: Option<PathBuf>,
    /// Accept only a receipt about this job file
    #[arg(long, value_name = "FILE", conflicts_with = "bundle_dir")]
    job_file: Option<PathBuf>,
    /// Accept only a receipt of this revision
    #[arg(long, value_name = "SHA")]
    source_revision: Option<String>,
    #[command(flatten)]
    root: TrustedRoot,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let (receipt, key) = (read_receipt(&args.file)?, PublicKey::read(&args.key)?);
    let revision = args.source_revision.as_deref().map(options::source_revision).transpose()?;
    let subject = match (&args.bundle_dir, &args.job_file) {
        (Some(folder), _) => {
            Some(Subject::bundle(&format::render(&disk::load_bundle(folder, args.root.get())?).digest))
        }
        (None, Some(path)) => Some(Subject::job_file(&read_job_file(path)?)),
        (None, None) => None,
    };

    let proven = key.open(&receipt).and_then(|statement| {
        statement.require_success()?;
        revision.iter().try_for_each(|revision| statement.require_revision(revision))?;
        subject.iter().try_for_each(|subject| statement.require_subject(subject))?;
        Ok(statement)
    });
    match proven {
        Ok(statement) => {
            if subject.is_none() {
                out.note("note: a receipt of any environment would pass. Give --bundle-dir or --job-file to check which.");
            }
            let text = format!("Proven: {}\n", statement.predicate.execution.name.escape_debug());
            out.result(text, json!({"proven": true, "statement": statement}))?;
            Ok(Exit::Yes)
        }
        Err(problem) => {
            out.note(&problem);
            let code = problem.diagnostic.code();
            out.result(
                "Not proven\n",
                json!({"proven": false, "diagnosticCode": code, "message": problem.to_string()}),
            )?;
            Ok(Exit::No)
        }
    }
}
