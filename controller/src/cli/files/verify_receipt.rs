//! `verify-receipt`: whether signed receipts prove one release in one place. Only a tag needs the network.

use std::path::PathBuf;

use runwitness_core::{
    base::diagnostic::shown,
    google::recording::Recording,
    offline::{proofs::receipt_policy, reviewed::Jobs},
    proof::{Policy, receipt::Statement},
    source::{asked::Asked, images::GivenImage, service_file::KeptService},
};
use serde_json::json;

use crate::{
    cli::{
        Exit, Failure, Outcome, Output,
        jobs::{JobFileArgs, ReleaseArgs, Source},
        options::{GoogleArgs, TrustedRoot},
        process::{block_on, interruptible},
        services::ServiceArgs,
    },
    disk,
    google::Reader,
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
    services: ServiceArgs,
    #[command(flatten)]
    release: ReleaseArgs,
    #[command(flatten)]
    root: TrustedRoot,
    #[command(flatten)]
    google: GoogleArgs,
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
                for path in &rules.overridden_fields {
                    out.note(format_args!("note: the receipt was made with an override of {}", shown(path)));
                }
                for path in &rules.ignored_fields {
                    out.note(format_args!(
                        "note: the receipt was made with the field {} ignored",
                        shown(path)
                    ));
                }
            }
            let lines = statements
                .iter()
                .flat_map(Statement::proven_resources)
                .map(|name| format!("Proven: {}\n", name.escape_debug()));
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
    let (mut asked, reader) = (args.job.asked()?, args.google.reader()?);
    args.release.add_to(&mut asked)?;
    args.services.add_to(&mut asked)?;
    pin_images(&mut asked, &reader, out)?;

    let (ignored, mut expectations, mut kept) = (&reader.google.ignored, Vec::new(), Vec::new());
    if let Some(source) = Source::choose(args.job.job_file.as_deref(), args.bundle_dir.as_deref(), &[], out)?
    {
        let resolved = source.load(&args.root, out)?.resolve(&asked.of_the_job(), Jobs::All, ignored)?;
        resolved.notes.iter().for_each(|note| out.note(format_args!("note: {note}")));
        expectations = resolved.expectations;
    }
    for bytes in args.services.read_files()? {
        kept.extend(KeptService::read_all(&bytes, &asked, ignored)?);
    }
    Ok(receipt_policy(&expectations, kept, &asked)?)
}

fn pin_images(asked: &mut Asked, reader: &Reader, out: &Output) -> Result<(), Failure> {
    if asked.images.iter().chain(&asked.job_images).all(GivenImage::is_pinned) {
        return Ok(());
    }
    let place = asked.locate("", "")?;
    let pin = |recording: &Recording| {
        let mut pinned = asked.clone();
        GivenImage::pin_all(pinned.images.iter_mut().chain(&mut pinned.job_images), &place, recording)
            .map(|()| pinned)
    };
    *asked = block_on(interruptible(async { Ok(reader.decided(pin).await?) }))?;
    for given in asked.images.iter().chain(&asked.job_images) {
        out.note(format_args!("note: the image is {}", given.image));
    }
    Ok(())
}
