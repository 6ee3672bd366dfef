//! The flags that the gates share: the rules, and the receipt.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::InvalidOption,
    Problem,
    proof::{EvidenceSource, receipt::Statement},
    source::{
        asked::Asked,
        overrides::{AllowedOverrides, Overrides},
    },
};
use runwitness_crds::{EvidencePolicy, ReusePolicy};

use super::{Failure, jobs::ProvenanceArgs, options, process::aside, variables::variables};
use crate::{
    disk,
    signing::{SigningKey, receipt_file},
};

#[derive(clap::Args)]
#[group(skip)]
pub struct RuleArgs {
    /// Accept only an execution that this account started. * is a wildcard
    #[arg(long, value_name = "EMAIL", value_delimiter = ',')]
    started_by: Vec<String>,
    /// Accept only an execution that was created at or after this time, such as 2026-10-24T15:04:05Z
    #[arg(long, value_name = "TIME", value_parser = options::time)]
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
    /// Expect other runs with these arguments, such as a seed. They are waited for, and must not fail. It can be repeated
    #[arg(long, value_name = "ARG,…")]
    allow_args: Vec<String>,
    /// Expect other runs that override this variable, as a schedule may. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_env: Vec<String>,
    #[command(flatten)]
    provenance: ProvenanceArgs,
}

/// The rules of `observe-execution` that `prove` lacks.
#[derive(clap::Args)]
#[group(skip)]
pub struct EvidenceArgs {
    /// Demand the Strict evidence policy
    #[arg(long)]
    strict: bool,
    /// Allow accepts a success whatever ran after it [default: Forbid]
    #[arg(long, value_name = "POLICY", ignore_case = true, value_parser = ["Allow", "Forbid"])]
    reuse: Option<String>,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct ReceiptArgs {
    /// Write a receipt to this file, in place of any earlier one
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
    /// Sign the receipt of a success with this P-256 private key, as PEM
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
}

/// Where a receipt is to go, and the key that signs it.
pub struct ReceiptFile {
    path: &'static Path,
    key: Option<SigningKey>,
}

impl RuleArgs {
    pub fn add_to(&self, asked: &mut Asked) -> Result<(), Problem> {
        asked.rules.allow_only_starters(&self.started_by);
        asked.rules.not_before = self.not_before;
        asked.overrides =
            Overrides::parse(&self.args, &self.update_env_vars, self.tasks, self.task_timeout.as_deref())?;
        asked.allowed = AllowedOverrides::parse(&self.allow_args, &self.allow_env)?;
        self.provenance.add_to(asked)
    }
}

impl EvidenceArgs {
    pub fn add_to(&self, asked: &mut Asked) {
        let is_allowed = self.reuse.as_ref().map(|policy| policy.eq_ignore_ascii_case("Allow"));
        asked.reuse =
            is_allowed.map(|is_allowed| if is_allowed { ReusePolicy::Allow } else { ReusePolicy::Forbid });
        asked.rules.evidence = if self.strict { EvidencePolicy::Strict } else { EvidencePolicy::Standard };
    }
}

impl ReceiptArgs {
    /// A gate does this before anything else.
    pub fn remove_earlier(&self) -> Result<(), Problem> {
        self.receipt.as_deref().map_or(Ok(()), disk::remove_receipt)
    }

    pub async fn file(&'static self, source: EvidenceSource) -> Result<Option<ReceiptFile>, Failure> {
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
