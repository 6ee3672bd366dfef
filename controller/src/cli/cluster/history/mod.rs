//! `history`: the receipts in a cluster or in a folder, with a row for each execution.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{OutputFailed, ReceiptMissing, ReceiptUnreadable},
    Problem,
    base::{
        diagnostic::shown,
        json::{self, MAX_REPLY_BYTES},
        units,
    },
    observation::record::{self, Record},
};
use runwitness_crds::{ExecutionObservationStatus, Kind};
use serde_json::{Value, json};

use super::{absence, follow::observation_name};
use crate::{
    cli::{
        Exit, Outcome, Output,
        options::{self, ClusterArgs},
        output::table,
        process::aside,
    },
    cluster::{Cluster, Key, receipts::ReceiptMap},
    disk,
};

#[derive(clap::Args)]
pub struct Args {
    /// The observation, such as exo/migrate [default: all of them]
    #[arg(value_name = "OBSERVATION", value_parser = observation_name)]
    name: Option<String>,
    /// The receipts of every namespace
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// Read the receipts in this folder, and need no cluster
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Only the receipts of this revision
    #[arg(long, value_name = "SHA")]
    source_revision: Option<String>,
    /// Only executions that ended since this time, or this long ago, such as 2026-10-24 or 7d
    #[arg(long, value_name = "TIME", value_parser = options::since)]
    since: Option<Timestamp>,
    /// Also write each receipt into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: &'static Args, out: &Output) -> Outcome {
    let revision = args.source_revision.as_deref().map(options::source_revision).transpose()?;
    let mut records = match &args.from {
        Some(folder) => aside(|| Ok(in_folder(folder)?)).await?,
        None => in_cluster(args, out).await?,
    };
    records.retain(|record| {
        let predicate = &record.statement.predicate;
        (args.name.is_none() || record.observation().as_deref() == args.name.as_deref())
            && (revision.is_none() || predicate.source_revision.as_deref() == revision.as_deref())
            && (args.since.is_none() || time_of(record) >= args.since)
    });
    let mut digests = BTreeSet::new();
    records.retain(|record| digests.insert(record.digest()));
    // The sort is stable, so receipts of one second stay in the order in which they were listed.
    records.sort_by_key(|record| Reverse(record.statement.predicate.finished_at.clone()));

    if let Some(folder) = &args.out {
        fs::create_dir_all(folder).map_err(|error| OutputFailed.at(format!("--out: {}", error.kind())))?;
        records
            .iter()
            .try_for_each(|record| disk::write_file(&folder.join(file_name(record)), &record.text))?;
    }
    if records.is_empty() {
        out.note("note: there is no such receipt");
    }
    // An execution may have been judged several times, and its last verdict counts.
    let mut executions = BTreeSet::new();
    let mut latest: Vec<_> = records
        .iter()
        .filter(|record| executions.insert((namespace_of(record), record.statement.execution())))
        .collect();
    latest.sort_by_key(|record| Reverse(time_of(record)));
    let heading = ["NAMESPACE", "ENDED", "REVISION", "STATE", "CODE", "EXECUTION", "STARTED BY", "SIGNED"];
    let first_column = usize::from(!args.all_namespaces);
    out.result(
        table(
            &heading[first_column..],
            latest.into_iter().map(|record| row(record).split_off(first_column)).collect(),
        ),
        json!({"receipts": records.iter().map(entry).collect::<Value>()}),
    )?;
    Ok(Exit::Yes)
}

fn in_folder(folder: &Path) -> Result<Vec<Record>, Problem> {
    let unreadable = |error: std::io::Error| ReceiptUnreadable.at(format!("--from: {}", error.kind()));
    let mut records = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            let bytes = disk::read(&path, MAX_REPLY_BYTES).map_err(unreadable)?;
            let text =
                json::file_text(&bytes, MAX_REPLY_BYTES).map_err(|why| ReceiptUnreadable.at(why.to_string()));
            let named = |problem: Problem| {
                problem.diagnostic.at_each([vec![path.display().to_string()], problem.fields].concat())
            };
            records.push(text.and_then(|text| Record::read(text.into_owned())).map_err(named)?);
        }
    }
    Ok(records)
}

async fn in_cluster(args: &Args, out: &Output) -> Result<Vec<Record>, Problem> {
    let (cluster, own) = args.cluster.connect().await?;
    let namespace = (!args.all_namespaces).then_some(own.as_str());
    let selector = args.name.as_deref().map(record::of_observation).unwrap_or_default();
    let stored = cluster.list_receipts(namespace, &selector).await?;
    let mut records =
        stored.into_iter().map(|(_, text)| Record::read(text)).collect::<Result<Vec<_>, _>>()?;
    records.extend(not_moved_yet(&cluster, namespace).await);

    let (Some(name), Some(namespace)) = (&args.name, namespace) else { return Ok(records) };
    let key = Key::new(Kind::ExecutionObservation, namespace, name);
    out.is_about(&key);
    let has_any = records.iter().any(|record| record.observation().as_deref() == Some(name));
    let listed = match cluster.object(&key).await? {
        Some(object) => object.status::<ExecutionObservationStatus>().receipts,
        None if has_any => Vec::new(),
        None => return Err(absence::explain(&cluster, &key).await.into_problem()),
    };
    let position = |record: &Record| listed.iter().position(|digest| **digest == *record.digest());
    records.sort_by_cached_key(|record| position(record).unwrap_or(usize::MAX));
    let gone = listed.len().saturating_sub(records.iter().filter_map(position).count());
    if gone > 0 {
        out.note(format_args!(
            "warning: {}",
            ReceiptMissing.at(format!("{gone} of those that the status lists"))
        ));
    }
    Ok(records)
}

/// Those that a restore has brought back as ConfigMaps. Not everyone may list these, and the controller moves them soon.
async fn not_moved_yet(cluster: &Cluster, namespace: Option<&str>) -> Vec<Record> {
    let (mut records, mut token) = (Vec::new(), None);
    while let Ok((maps, next)) = cluster.receipt_maps(namespace, token.as_deref()).await {
        records.extend(maps.into_iter().filter_map(ReceiptMap::into_genuine));
        token = next;
        if token.is_none() {
            break;
        }
    }
    records
}

fn namespace_of(record: &Record) -> &str {
    record.statement.predicate.observation.as_ref().map_or("", |observation| shown(&observation.namespace))
}

/// When the execution ended, or else when it was judged.
fn time_of(record: &Record) -> Option<Timestamp> {
    let predicate = &record.statement.predicate;
    units::timestamp(predicate.run.completed_at.as_ref().unwrap_or(&predicate.finished_at))
}

/// Names sort by time, and only letters and digits of the receipt's own text get into one.
fn file_name(record: &Record) -> String {
    let time: String =
        record.statement.predicate.finished_at.chars().filter(char::is_ascii_alphanumeric).take(16).collect();
    format!("{time}-{:.12}.json", record.digest().hex())
}

fn row(record: &Record) -> Vec<String> {
    let predicate = &record.statement.predicate;
    vec![
        namespace_of(record).to_owned(),
        predicate.run.completed_at.clone().unwrap_or_default(),
        predicate.source_revision.clone().unwrap_or_default(),
        format!("{:?}", predicate.state),
        predicate.diagnostic_code.clone(),
        record.short_execution().to_owned(),
        predicate.run.started_by.clone().unwrap_or_default(),
        if record.is_signed { "yes" } else { "no" }.into(),
    ]
}

fn entry(record: &Record) -> Value {
    let mut entry = json!(record.statement.predicate);
    entry["signed"] = record.is_signed.into();
    entry["digest"] = record.digest().to_string().into();
    entry["file"] = file_name(record).into();
    entry
}
