//! `verify-receipt`: whether signed receipts prove one release in one place, offline.

use std::path::PathBuf;

use runwitness_core::{
    base::diagnostic::shown,
    google::evidence::survey::IgnoredFields,
    offline::{proofs::receipt_policy, reviewed::Jobs},
    proof::{Policy, receipt::Statement},
};
use serde_json::json;

use crate::{
    cli::{
        Exit, Failure, Outcome, Output,
        jobs::{JobFileArgs, ReleaseArgs, Source},
        options::TrustedRoot,
    },
    disk,
    signing::PublicKey,
};

#[derive(clap::Args)]
pub struct Args {
    /// The receipt, or - for standard input. Several Jobs need one each
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The signer's public key, as PEM
    #[arg(long, value_name = "PUB")]
    key: PathBuf,
    /// Accept only receipts about this bundle
    #[arg(long, value_name = "DIR")]
    bundle_dir: Option<PathBuf>,
    #[command(flatten)]
    job: JobFileArgs,
    #[command(flatten)]
    release: ReleaseArgs,
    #[command(flatten)]
    root: TrustedRoot,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let receipts = args.files.iter().map(|path| disk::read_receipt(path)).collect::<Result<Vec<_>, _>>()?;
    let (key, policy) = (PublicKey::read(&args.key)?, policy(args, out)?);
    let opened = receipts.iter().map(|receipt| key.open(receipt)).collect::<Result<Vec<_>, _>>();
    let proven = opened.and_then(|statements| {
        let testimonies: Vec<_> = statements.iter().map(Statement::testimony).collect();
        policy.decide(&testimonies).of_receipts().map(|()| statements)
    });
    match proven {
        Ok(statements) => {
            for rules in statements.iter().flat_map(|statement| &statement.predicate.rules) {
                for path in &rules.ignored_fields {
                    out.note(format_args!(
                        "note: the receipt was made with the field {} ignored",
                        shown(path)
                    ));
                }
            }
            let lines = statements
                .iter()
                .map(|statement| format!("Proven: {}\n", statement.execution().escape_debug()));
            out.result(lines.collect::<String>(), json!({"proven": true, "statement": statements.first()}))?;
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

fn policy(args: &Args, out: &Output) -> Result<Policy, Failure> {
    let mut asked = args.job.asked()?;
    args.release.add_to(&mut asked)?;
    let Some(source) = Source::choose(args.job.job_file.as_deref(), args.bundle_dir.as_deref(), &[], out)?
    else {
        return Ok(receipt_policy(&[], &asked)?);
    };
    let resolved = source.load(&args.root, out)?.resolve(&asked, Jobs::All, &IgnoredFields::default())?;
    resolved.notes.iter().for_each(|note| out.note(format_args!("note: {note}")));
    Ok(receipt_policy(&resolved.expectations, &asked)?)
}
