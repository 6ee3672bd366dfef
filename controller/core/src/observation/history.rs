//! One receipt as `history` lists it: what it says, where it was found, and how far it can be trusted.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::record::Record;
use crate::{
    base::{diagnostic::shown, json, units},
    proof::receipt::Receipt,
};

pub struct Entry {
    pub record: Record,
    pub held_in: Holder,
    pub signature: SignatureCheck,
}

/// Where a receipt was found.
pub enum Holder {
    /// An ExecutionReceipt in this namespace, which only the controller may create.
    Receipt(String),
    /// A ConfigMap in this namespace, or an import of one. Far more accounts may write those.
    ConfigMap(String),
    File,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SignatureCheck {
    #[serde(rename = "none")]
    Unsigned,
    /// No key was given.
    Unverified,
    Verified,
    /// The receipt was edited, or another key signed it.
    Wrong,
}

impl Entry {
    /// `is_signed_by_a_key` is `None` if no key was given.
    pub fn new(
        record: Record,
        held_in: Holder,
        is_signed_by_a_key: Option<impl Fn(&Receipt) -> bool>,
    ) -> Self {
        let signature = match is_signed_by_a_key {
            _ if !record.is_signed => SignatureCheck::Unsigned,
            None => SignatureCheck::Unverified,
            Some(check) if Receipt::read(record.text.as_bytes()).is_ok_and(|it| check(&it)) => {
                SignatureCheck::Verified
            }
            Some(_) => SignatureCheck::Wrong,
        };
        Self { record, held_in, signature }
    }

    /// The namespace that holds it. Only a file has to be taken at its word.
    pub fn namespace(&self) -> &str {
        match &self.held_in {
            Holder::Receipt(namespace) | Holder::ConfigMap(namespace) => namespace,
            Holder::File => self.claimed_namespace(),
        }
    }

    fn claimed_namespace(&self) -> &str {
        let predicate = &self.record.statement.predicate;
        predicate
            .observation
            .as_ref()
            .or(predicate.release.as_ref())
            .map_or("", |owner| shown(&owner.namespace))
    }

    /// Why a receipt in a ConfigMap must not become an ExecutionReceipt, which gates read.
    pub fn objection_to_import(&self) -> Option<&'static str> {
        if self.claimed_namespace() != self.namespace() {
            return Some("it names another namespace");
        }
        match self.signature {
            SignatureCheck::Wrong => Some("its signature is wrong"),
            SignatureCheck::Unverified => Some("it is signed, so give --key"),
            SignatureCheck::Unsigned | SignatureCheck::Verified => None,
        }
    }

    /// For the column SIGNED.
    pub fn trust(&self) -> &'static str {
        match (self.signature, &self.held_in) {
            (SignatureCheck::Verified, _) => "verified",
            (SignatureCheck::Wrong, _) => "WRONG",
            (SignatureCheck::Unverified, Holder::ConfigMap(_)) => "unverified (ConfigMap)",
            (SignatureCheck::Unsigned, Holder::ConfigMap(_)) => "no, unverified (ConfigMap)",
            (SignatureCheck::Unverified, _) => "unverified",
            (SignatureCheck::Unsigned, _) => "no",
        }
    }

    /// When the execution ended. Several releases can share one migration, so a release goes by when it was judged.
    pub fn ended(&self) -> &str {
        let (statement, predicate) = (&self.record.statement, &self.record.statement.predicate);
        match &predicate.run.completed_at {
            Some(completed_at) if !statement.is_of_release() => completed_at,
            _ => &predicate.finished_at,
        }
    }

    pub fn ended_at(&self) -> Option<Timestamp> {
        units::timestamp(self.ended())
    }

    /// Each `PROJECT/REGION` that it is about, and each resource, such as `jobs/migrate`.
    pub fn places_and_resources(&self) -> (BTreeSet<String>, BTreeSet<String>) {
        let statement = &self.record.statement;
        let names = statement
            .predicate
            .claims
            .iter()
            .map(|claim| claim.resource.as_str())
            .chain([statement.execution()]);
        let parts = |name: &str| match name.split('/').collect::<Vec<_>>()[..] {
            ["projects", project, "locations", region, kind, name, ..] => {
                Some((format!("{project}/{region}"), format!("{kind}/{name}")))
            }
            _ => None,
        };
        let (mut places, resources): (BTreeSet<_>, BTreeSet<_>) = names.filter_map(parts).unzip();
        // An execution's name may give the project by its number.
        let is_by_number = |place: &String| place.starts_with(|first: char| first.is_ascii_digit());
        if !places.iter().all(is_by_number) {
            places.retain(|place| !is_by_number(place));
        }
        (places, resources)
    }
}

/// The receipt on one line of the controller's log, if there is one. kubectl may put a prefix before the record, and
/// Cloud Logging puts it under `jsonPayload`.
pub fn receipt_in_log_line(line: &str) -> Option<String> {
    let record: Value = serde_json::from_str(&line[line.find('{')?..]).ok()?;
    let mut record = record.get("jsonPayload").cloned().unwrap_or(record);
    match json::take(&mut record, "receipt") {
        Value::String(receipt) if record["message"] == "receipt" => Some(receipt),
        _ => None,
    }
}
