//! `history`: the receipts that the controller has kept for an observation.

use std::{fs, path::PathBuf};

use futures::{StreamExt, TryStreamExt, stream};
use runwitness_core::{
    Diagnostic::{OutputFailed, ReceiptMissing},
    Problem,
    base::diagnostic::shown,
    proof::receipt::{Receipt, Statement},
};
use runwitness_crds::{ExecutionObservationStatus, Kind};
use serde_json::{Value, json};

use super::{absence, follow::observation_name};
use crate::{
    cli::{
        Exit, Outcome, Output,
        options::{self, ClusterArgs},
        output::table,
    },
    cluster::{Cluster, Key},
    disk,
};

#[derive(clap::Args)]
pub struct Args {
    /// The observation, such as exo/migrate
    #[arg(value_name = "OBSERVATION", value_parser = observation_name)]
    name: String,
    /// Only the receipts of this revision
    #[arg(long, value_name = "SHA")]
    source_revision: Option<String>,
    /// Also write each receipt into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

struct Kept {
    digest: String,
    text: String,
    statement: Statement,
    is_signed: bool,
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let revision = args.source_revision.as_deref().map(options::source_revision).transpose()?;
    let (cluster, namespace) = args.cluster.connect().await?;
    let key = Key::new(Kind::ExecutionObservation, &namespace, &args.name);
    out.is_about(&key);

    let (mut kept, mut missing) = (Vec::new(), Vec::new());
    let fetch = async |digest: String| cluster.receipt(&key, &digest).await.map(|text| (digest, text));
    let fetched: Vec<_> =
        stream::iter(listed(&cluster, &key).await?).map(fetch).buffered(8).try_collect().await?;
    for (digest, text) in fetched {
        let Some(text) = text else {
            missing.push(digest);
            continue;
        };
        let receipt = Receipt::read(text.as_bytes())?;
        kept.push(Kept { digest, statement: receipt.unverified()?, is_signed: receipt.is_signed(), text });
    }
    if !missing.is_empty() {
        // A finish meanwhile may have pushed the oldest out.
        let still_listed = listed(&cluster, &key).await?;
        missing.retain(|digest| still_listed.contains(digest));
    }
    kept.retain(|kept| {
        revision.is_none() || kept.statement.predicate.source_revision.as_deref() == revision.as_deref()
    });

    if let Some(folder) = &args.out {
        fs::create_dir_all(folder).map_err(|error| OutputFailed.at(format!("--out: {}", error.kind())))?;
        kept.iter().try_for_each(|kept| disk::write_file(&folder.join(kept.file_name()), &kept.text))?;
    }
    if kept.is_empty() {
        out.note("note: there is no such receipt");
    }
    let heading = ["FINISHED", "REVISION", "STATE", "CODE", "EXECUTION", "STARTED BY", "SIGNED"];
    out.result(
        table(&heading, kept.iter().map(Kept::row).collect()),
        json!({"receipts": kept.iter().map(Kept::entry).collect::<Value>()}),
    )?;
    if missing.is_empty() {
        return Ok(Exit::Yes);
    }
    out.report(
        "error:",
        &Default::default(),
        &ReceiptMissing
            .at_each(missing.iter().map(|digest| shown(digest.trim_start_matches("sha256:")).to_owned())),
    );
    Ok(Exit::Unknown)
}

async fn listed(cluster: &Cluster, key: &Key) -> Result<Vec<String>, Problem> {
    match cluster.object(key).await? {
        Some(object) => Ok(object.status::<ExecutionObservationStatus>().receipts),
        None => Err(absence::explain(cluster, key).await.into_problem()),
    }
}

impl Kept {
    fn execution(&self) -> &str {
        shown(self.statement.execution().rsplit('/').next().unwrap_or_default())
    }

    /// Names sort by time, and only letters and digits of the receipt's own text get into one.
    fn file_name(&self) -> String {
        let time: String = self
            .statement
            .predicate
            .finished_at
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(16)
            .collect();
        let hash: String = self.digest.trim_start_matches("sha256:").chars().take(12).collect();
        format!("{time}-{hash}.json")
    }

    fn row(&self) -> Vec<String> {
        let predicate = &self.statement.predicate;
        vec![
            predicate.finished_at.clone(),
            predicate.source_revision.clone().unwrap_or_default(),
            format!("{:?}", predicate.state),
            predicate.diagnostic_code.clone(),
            self.execution().to_owned(),
            predicate.run.started_by.clone().unwrap_or_default(),
            if self.is_signed { "yes" } else { "no" }.into(),
        ]
    }

    fn entry(&self) -> Value {
        let mut entry = json!(self.statement.predicate);
        entry["signed"] = self.is_signed.into();
        entry["digest"] = self.digest.as_str().into();
        entry["file"] = self.file_name().into();
        entry
    }
}
