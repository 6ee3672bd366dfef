//! The flags that the gates share: the rules, and the receipt.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::InvalidOption,
    Problem,
    base::units,
    proof::{EvidenceSource, receipt::Statement},
    source::{asked::Asked, overrides::Overrides},
};

use super::{Failure, jobs::ReleaseArgs, process::aside, variables::variables};
use crate::{
    disk,
    signing::{SigningKey, receipt_file},
};

#[derive(clap::Args)]
#[group(skip)]
pub struct GateArgs {
    /// Accept only an execution that this account started. * is a wildcard
    #[arg(long, value_name = "EMAIL", value_delimiter = ',')]
    started_by: Vec<String>,
    /// Accept only an execution that was created at or after this time, such as 2026-10-24T15:04:05Z
    #[arg(long, value_name = "TIME", value_parser = |text: &str| units::timestamp(text).ok_or("expected an RFC 3339 time"))]
    not_before: Option<Timestamp>,
    /// The arguments that the execution was meant to be started with, as for gcloud run jobs execute
    #[arg(long, value_name = "ARG,…")]
    args: Vec<String>,
    /// The variables that it was meant to be started with, or that change with each release
    #[arg(long, value_name = "KEY=VALUE,…")]
    update_env_vars: Vec<String>,
    /// The number of tasks that it was meant to be started with
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..=10_000))]
    tasks: Option<i64>,
    /// The limit of a task that it was meant to be started with
    #[arg(long, value_name = "DURATION")]
    task_timeout: Option<String>,
    /// Write a receipt to this file, in place of any earlier one
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
    /// Sign the receipt of a success with this P-256 private key, as PEM
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    #[command(flatten)]
    release: ReleaseArgs,
}

/// Where a receipt is to go, and the key that signs it.
pub struct ReceiptFile {
    path: &'static Path,
    key: Option<SigningKey>,
}

impl GateArgs {
    /// A gate does this before anything else.
    pub fn remove_earlier_receipt(&self) -> Result<(), Problem> {
        self.receipt.as_deref().map_or(Ok(()), disk::remove_receipt)
    }

    pub fn add_to(&self, asked: &mut Asked) -> Result<(), Problem> {
        asked.rules.allow_only_starters(&self.started_by);
        asked.rules.not_before = self.not_before;
        asked.overrides =
            Overrides::parse(&self.args, &self.update_env_vars, self.tasks, self.task_timeout.as_deref())?;
        asked.rules.overridden_fields = asked.overrides.fields();
        self.release.add_to(asked)
    }

    pub async fn receipt_file(&'static self, source: EvidenceSource) -> Result<Option<ReceiptFile>, Failure> {
        let Some(path) = &self.receipt else {
            if self.signing_key.is_some() && !variables().gave("signing-key") {
                return Err(InvalidOption.at("--signing-key goes only with --receipt").into());
            }
            return Ok(None);
        };
        if self.signing_key.is_some() && source == EvidenceSource::Saved {
            return Err(InvalidOption
                .at("--signing-key: only what is read from Google is signed, and not --evidence")
                .into());
        }
        let key = aside(|| Ok(self.signing_key.as_deref().map(SigningKey::read).transpose()?)).await?;
        Ok(Some(ReceiptFile { path, key }))
    }
}

impl ReceiptFile {
    pub fn write(&self, statement: &Statement) -> Result<(), Problem> {
        disk::write_file(self.path, &receipt_file(statement, self.key.as_ref())?)
    }
}
