//! `history`: the receipts in a cluster, a folder or a log, with a row for each.

mod files;
mod stored;

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{InvalidOption, OutputFailed, ReceiptNotProof},
    Problem,
    base::image::shortened,
    observation::{
        history::{Entry, Holder, SignatureCheck},
        record::{Record, owner_name},
    },
    proof::receipt::Receipt,
};
use runwitness_crds::{ExecutionState, Kind};
use serde_json::{Value, json};

use self::stored::Stored;
use super::follow::{Named, kind_and_name, observation_name};
use crate::{
    cli::{
        Exit, Outcome, Output,
        options::{self, ClusterArgs},
        output::{csv, table},
        process::aside,
    },
    disk,
    signing::PublicKey,
};

#[derive(clap::Args)]
pub struct Args {
    /// The Release or the observation, such as rel/orders or exo/migrate [default: all of them]
    #[arg(value_name = "KIND/NAME", value_parser = owner)]
    owner: Option<Named>,
    /// The receipts of every namespace
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// Read this folder with its subfolders, or this log of the controller, and need no cluster
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// Check each signature with this public key, as PEM. It can be repeated
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
    /// Only the receipts of this revision
    #[arg(long, value_name = "SHA")]
    source_revision: Option<String>,
    /// Only what ended at this time or later, such as 2026-10-01 or 7d
    #[arg(long, value_name = "TIME", value_parser = options::since)]
    since: Option<Timestamp>,
    /// Only what ended before this time, such as 2027-01-01
    #[arg(long, value_name = "TIME", value_parser = options::since)]
    until: Option<Timestamp>,
    /// The form of the list
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "csv"])]
    format: String,
    /// Also write each receipt into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// First turn the receipts that version 0.1 kept in ConfigMaps into ExecutionReceipts
    #[arg(long, conflicts_with = "from")]
    import: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

fn owner(text: &str) -> Result<Named, &'static str> {
    match kind_and_name(text) {
        Ok(named @ Named { kind: Kind::Release, .. }) => Ok(named),
        _ => Ok(Named { kind: Kind::ExecutionObservation, name: observation_name(text)? }),
    }
}

pub async fn run(args: &'static Args, out: &Output) -> Outcome {
    if args.format == "csv" && out.is_json() {
        return Err(InvalidOption.at("give --json or --format csv").into());
    }
    let revision = args.source_revision.as_deref().map(options::source_revision).transpose()?;
    let owner = args.owner.as_ref().map(|owner| owner_name(owner.kind, &owner.name));
    let is_wanted = |entry: &Entry| {
        // A receipt with no readable time cannot be shown to be outside the period.
        let is_outside = |time| {
            args.since.is_some_and(|since| time < since) || args.until.is_some_and(|until| time >= until)
        };
        (owner.is_none() || entry.record.owner() == owner)
            && (revision.is_none()
                || entry.record.statement.predicate.source_revision.as_deref() == revision.as_deref())
            && !entry.ended_at().is_some_and(is_outside)
    };
    let keys: Vec<_> =
        aside(|| Ok(args.key.iter().map(|path| PublicKey::read(path)).collect::<Result<_, _>>()?)).await?;
    let is_signed_by_a_key = |receipt: &Receipt| keys.iter().any(|key: &PublicKey| key.open(receipt).is_ok());
    let check =
        |record, held_in| Entry::new(record, held_in, (!keys.is_empty()).then_some(is_signed_by_a_key));

    let mut problems = Vec::new();
    let mut entries: Vec<_> = match &args.from {
        Some(path) => {
            let found = aside(|| Ok(files::read(path))).await?;
            problems = found.problems;
            found.records.into_iter().map(|record| check(record, Holder::File)).collect()
        }
        None => {
            let (cluster, own) = args.cluster.connect().await?;
            let namespace = (!args.all_namespaces).then_some(own.as_str());
            let stored = Stored { cluster, namespace, owner: args.owner.as_ref(), check: &check };
            if args.import {
                stored.import(is_wanted, &mut problems, out).await?;
            }
            stored.list(&mut problems, out).await?
        }
    };
    // An edit could have moved a receipt out of the period, so a wrong signature is always shown.
    entries.retain(|entry| is_wanted(entry) || entry.signature == SignatureCheck::Wrong);
    let mut seen = BTreeSet::new();
    entries.retain(|entry| seen.insert((entry.namespace().to_owned(), entry.record.digest())));
    // The sort is stable, so receipts of one second stay in the order in which they were listed.
    entries.sort_by_key(|entry| Reverse(entry.record.statement.predicate.finished_at.clone()));

    args.out.as_deref().map(|folder| write_all(folder, &entries)).transpose()?;
    print(args, &entries, out)?;
    Ok(conclude(args, &entries, &problems, out))
}

fn write_all(folder: &Path, entries: &[Entry]) -> Result<(), Problem> {
    fs::create_dir_all(folder).map_err(|error| OutputFailed.at(format!("--out: {}", error.kind())))?;
    entries
        .iter()
        .try_for_each(|entry| disk::write_file(&folder.join(file_name(&entry.record)), &entry.record.text))
}

fn print(args: &Args, entries: &[Entry], out: &Output) -> Result<(), Problem> {
    let mut by_end: Vec<_> = entries.iter().collect();
    by_end.sort_by_key(|entry| Reverse(entry.ended_at()));
    if args.format == "csv" {
        const HEADING: [&str; 11] = [
            "namespace",
            "ended",
            "sourceRevision",
            "state",
            "diagnosticCode",
            "execution",
            "startedBy",
            "signed",
            "place",
            "resources",
            "images",
        ];
        return out.document(
            &csv(&HEADING, by_end.into_iter().map(|entry| row(entry, str::to_owned)))?,
            Value::Null,
        );
    }
    const HEADING: [&str; 11] = [
        "NAMESPACE",
        "ENDED",
        "REVISION",
        "STATE",
        "CODE",
        "EXECUTION",
        "STARTED BY",
        "SIGNED",
        "PLACE",
        "RESOURCES",
        "IMAGE",
    ];
    let first_column = usize::from(!args.all_namespaces);
    let rows = by_end.into_iter().map(|entry| row(entry, shortened).split_off(first_column)).collect();
    out.result(
        table(&HEADING[first_column..], rows),
        json!({"receipts": entries.iter().map(described).collect::<Value>()}),
    )
}

fn conclude(args: &Args, entries: &[Entry], problems: &[Problem], out: &Output) -> Exit {
    let count = |signature, state: Option<ExecutionState>| {
        let has_state =
            |entry: &&Entry| state.is_none_or(|state| entry.record.statement.predicate.state == state);
        entries.iter().filter(has_state).filter(|entry| entry.signature == signature).count()
    };
    let (wrong, unsigned) = (
        count(SignatureCheck::Wrong, None),
        count(SignatureCheck::Unsigned, Some(ExecutionState::Succeeded)),
    );
    problems.iter().for_each(|problem| out.note(format_args!("error: {problem}")));
    if entries.is_empty() {
        out.note("note: there is no such receipt");
    }
    if unsigned > 0 && !args.key.is_empty() {
        out.note(format_args!("warning: successes that have no signature to check: {unsigned}"));
    }
    if wrong > 0 {
        out.note(ReceiptNotProof.at(format!("{wrong} of these were edited, or another key signed them")));
        return Exit::No;
    }
    if problems.is_empty() { Exit::Yes } else { Exit::Unknown }
}

/// Names sort by time, and only letters and digits of the receipt's own text get into one.
fn file_name(record: &Record) -> String {
    let time: String =
        record.statement.predicate.finished_at.chars().filter(char::is_ascii_alphanumeric).take(16).collect();
    format!("{time}-{:.12}.json", record.digest().hex())
}

fn row(entry: &Entry, spell_image: fn(&str) -> String) -> Vec<String> {
    let (predicate, (places, resources)) = (&entry.record.statement.predicate, entry.places_and_resources());
    vec![
        entry.namespace().to_owned(),
        entry.ended().to_owned(),
        predicate.source_revision.clone().unwrap_or_default(),
        format!("{:?}", predicate.state),
        predicate.diagnostic_code.clone(),
        entry.record.short_execution().to_owned(),
        predicate.run.started_by.clone().unwrap_or_default(),
        entry.trust().to_owned(),
        Vec::from_iter(places).join(","),
        Vec::from_iter(resources).join(","),
        predicate.images.iter().map(|image| spell_image(image)).collect::<Vec<_>>().join(","),
    ]
}

fn described(entry: &Entry) -> Value {
    let record = &entry.record;
    let mut described = json!(record.statement.predicate);
    described["signed"] = record.is_signed.into();
    described["signature"] = json!(entry.signature);
    described["namespace"] = entry.namespace().into();
    described["fromConfigMap"] = matches!(entry.held_in, Holder::ConfigMap(_)).into();
    described["digest"] = record.digest().to_string().into();
    described["file"] = file_name(record).into();
    described
}
