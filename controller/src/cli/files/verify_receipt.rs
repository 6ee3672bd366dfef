//! `verify-receipt`: whether signed receipts prove what `prove` would demand. Only a tag needs the network.

use std::{path::PathBuf, time::Duration};

use jiff::Timestamp;
use runwitness_core::{
    Problem,
    base::{diagnostic::shown, units},
    google::recording::Recording,
    offline::release::Source,
    proof::{Verified, receipt::Statement},
    source::{asked::Asked, release::Release},
};
use serde_json::json;

use crate::{
    cli::{
        Exit, Failure, Outcome, Output, claims,
        gate::EvidenceArgs,
        options::{self, GoogleArgs},
        process::{block_on, interruptible},
        release::ReleaseArgs,
    },
    disk,
    signing::PublicKey,
};

#[derive(clap::Args)]
pub struct Args {
    /// The receipt, or - for standard input. Give several if no one of them covers the release
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The signer's public key, as PEM
    #[arg(long, value_name = "PUB")]
    key: PathBuf,
    /// Refuse a receipt that was written longer ago than this, such as 24h or 7d
    #[arg(long, value_name = "DURATION", value_parser = options::age)]
    max_age: Option<Duration>,
    #[command(flatten)]
    release: ReleaseArgs,
    #[command(flatten)]
    evidence: EvidenceArgs,
    #[command(flatten)]
    google: GoogleArgs,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let receipts = args.files.iter().map(|path| disk::read_receipt(path)).collect::<Result<Vec<_>, _>>()?;
    let (key, release) = (PublicKey::read(&args.key)?, release(args, out)?);
    let statements = match receipts.iter().map(|receipt| key.open(receipt)).collect::<Result<Vec<_>, _>>() {
        Ok(statements) => statements,
        Err(problem) => return not_proven(String::new(), Vec::new(), &problem, out),
    };
    let testimonies: Vec<_> = statements.iter().map(Statement::testimony).collect();
    let made_since = args.max_age.map(|age| Timestamp::now().saturating_sub(age).unwrap_or(Timestamp::MIN));
    let Verified { claims, written_at, decision } = Verified::of(&release, &testimonies, made_since);

    let written_at = written_at.map(units::status_time);
    let rows = claims::Table::of(&release);
    let mut table = rows.image_rows();
    table.extend(written_at.iter().map(|time| claims::row("receipt", &format!("written at {time}"))));
    table.extend(claims.iter().map(|(claim, seen)| rows.claim_row(claim, seen)));
    let described = claims.iter().map(|(claim, seen)| claim.described(seen)).collect();
    if let Err(problem) = decision.of_receipts() {
        return not_proven(table, described, &problem, out);
    }
    for rules in statements.iter().flat_map(|statement| &statement.predicate.rules) {
        for path in &rules.overridden_fields {
            out.note(format_args!("note: the receipt was made with an override of {}", shown(path)));
        }
        for path in &rules.ignored_fields {
            out.note(format_args!("note: the receipt was made with the field {} ignored", shown(path)));
        }
    }
    out.result(
        table + &rows.green_line(claims.iter().map(|(claim, _)| claim)),
        json!({"proven": true, "claims": described, "writtenAt": written_at, "statement": statements.first()}),
    )?;
    Ok(Exit::Yes)
}

fn not_proven(table: String, claims: Vec<serde_json::Value>, problem: &Problem, out: &Output) -> Outcome {
    out.note(problem);
    let code = problem.diagnostic.code();
    let described =
        json!({"proven": false, "claims": claims, "diagnosticCode": code, "message": problem.to_string()});
    out.result(table + "Not proven\n", described)?;
    Ok(Exit::No)
}

/// Each of its images has a digest.
fn release(args: &Args, out: &Output) -> Result<Release, Failure> {
    let reader = args.google.reader()?.retrying();
    let amend = |asked: &mut Asked| args.evidence.add_to(asked);
    let release = args.release.resolve(Source::Receipts, amend, &reader.google.ignored, out)?.release;
    let pin = |recording: &Recording| release.with_images_pinned(recording);
    block_on(interruptible(async { Ok(reader.decided(pin).await?) }))
}
