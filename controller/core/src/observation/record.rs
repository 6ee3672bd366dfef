//! A receipt as an ExecutionReceipt: its name, its fields, and the labels that find it.

use std::collections::BTreeMap;

use runwitness_crds::{ExecutionObservationStatus, ExecutionReceiptSpec, Kind, RECEIPT_SHORT_NAME};

use crate::{
    Problem,
    base::{
        diagnostic::shown,
        names::{Digest, ObjectName, sha256_hex},
        units,
    },
    bundle::retention::name_with_digest,
    proof::receipt::{Receipt, Statement},
};

const EXECUTION_LABEL: &str = "runwitness.dev/execution";
const JOB_LABEL: &str = "runwitness.dev/job";
const OBSERVATION_LABEL: &str = "runwitness.dev/observation";
const REVISION_LABEL: &str = "runwitness.dev/revision";
/// The month of the verdict, for an operator who prunes.
const MONTH_LABEL: &str = "runwitness.dev/month";

/// A receipt's file, and what it says. Nothing here has checked a signature.
pub struct Record {
    pub text: String,
    pub statement: Statement,
    pub is_signed: bool,
}

/// A label that finds receipts.
pub struct Label {
    pub key: &'static str,
    pub value: String,
}

impl Label {
    pub fn selector(&self) -> String {
        Self::any_of(self.key, [&self.value])
    }

    /// The selector for the receipts that have one of these values.
    pub fn any_of<'a>(key: &str, values: impl IntoIterator<Item = &'a String>) -> String {
        let values: Vec<_> = values.into_iter().map(String::as_str).collect();
        format!("{key} in ({})", values.join(","))
    }
}

/// A name can be too long for a label.
fn label_value(name: &str) -> String {
    sha256_hex(name.as_bytes())[..32].to_owned()
}

/// Without the project, which a name may give by its id or by its number.
fn execution_label(execution: &str) -> String {
    label_value(execution.splitn(3, '/').last().unwrap_or_default())
}

fn job_label(execution: &str) -> String {
    execution_label(execution.split_once("/executions/").map_or(execution, |(job, _)| job))
}

pub fn of_execution(execution: &str) -> Label {
    Label { key: EXECUTION_LABEL, value: execution_label(execution) }
}

/// How a receipt names the object that it is of.
pub fn owner_name(kind: Kind, name: &str) -> String {
    if kind == Kind::Release { format!("{}/{name}", kind.short_name()) } else { name.to_owned() }
}

pub fn of_owner(name: &str) -> Label {
    Label { key: OBSERVATION_LABEL, value: label_value(name) }
}

pub fn of_job(job: &str) -> Label {
    Label { key: JOB_LABEL, value: job_label(job) }
}

pub fn name_of(observation: &str, digest: &Digest) -> String {
    name_with_digest(RECEIPT_SHORT_NAME, observation, digest)
}

impl Record {
    pub fn read(text: String) -> Result<Self, Problem> {
        let receipt = Receipt::read(text.as_bytes())?;
        Ok(Self { statement: receipt.unverified()?, is_signed: receipt.is_signed(), text })
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.text.as_bytes())
    }

    /// Only the controller's receipts name one.
    pub fn observation(&self) -> Option<ObjectName> {
        ObjectName::parse(&self.statement.predicate.observation.as_ref()?.name)
    }

    /// The observation's name, or `rel/NAME` for a Release.
    pub fn owner(&self) -> Option<String> {
        let release =
            self.statement.predicate.release.as_ref().and_then(|release| ObjectName::parse(&release.name));
        release.map(|name| owner_name(Kind::Release, &name)).or_else(|| Some(self.observation()?.to_string()))
    }

    pub fn short_execution(&self) -> &str {
        self.statement.execution().rsplit('/').next().filter(|name| !name.is_empty()).map_or("", shown)
    }

    pub fn is_of_verdict_in(&self, status: &ExecutionObservationStatus) -> bool {
        Some(self.statement.execution()) == status.execution_resource_name.as_deref()
            && Some(&self.statement.predicate.finished_at) == status.finished_at.as_ref()
            && Some(self.statement.predicate.state) == status.state
            && self.statement.predicate.source_revision == status.source_revision
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        let predicate = &self.statement.predicate;
        let month = units::timestamp(&predicate.finished_at).map(|time| time.strftime("%Y-%m").to_string());
        // Several Releases may share a migration, so theirs do not take the run from an observation.
        let execution = if self.statement.is_of_release() { "" } else { self.statement.execution() };
        let labels = [
            (EXECUTION_LABEL, execution_label(execution)),
            (JOB_LABEL, job_label(execution)),
            (OBSERVATION_LABEL, label_value(&self.owner().unwrap_or_default())),
            (REVISION_LABEL, label_value(predicate.source_revision.as_deref().unwrap_or_default())),
            (MONTH_LABEL, month.unwrap_or_default()),
        ];
        labels.map(|(key, value)| (key.to_owned(), value)).into()
    }

    pub fn spec(&self, migrated: bool) -> ExecutionReceiptSpec {
        let predicate = &self.statement.predicate;
        ExecutionReceiptSpec {
            receipt: self.text.clone(),
            observation: self.owner().unwrap_or_default(),
            execution: self.short_execution().to_owned(),
            source_revision: predicate.source_revision.clone().unwrap_or_default(),
            state: predicate.state,
            diagnostic_code: predicate.diagnostic_code.clone(),
            completed_at: predicate.run.completed_at.clone(),
            started_by: predicate.run.started_by.clone(),
            migrated,
        }
    }
}
