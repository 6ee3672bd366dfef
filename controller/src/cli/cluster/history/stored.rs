//! Finds the receipts in a cluster, and imports those that version 0.1 kept in ConfigMaps.

use runwitness_core::{
    Diagnostic::{ReceiptMissing, ReceiptNotStored},
    Problem,
    observation::{
        history::{Entry, Holder},
        record::{self, Record},
    },
};
use runwitness_crds::{ExecutionObservationStatus, Kind};

use crate::{
    cli::{
        Output,
        cluster::{absence, follow::Named},
    },
    cluster::{Cluster, Key, receipts::ReceiptMap},
};

/// The receipts to look at: those of one namespace or of all, and of one object or of all.
pub struct Stored<'a> {
    pub cluster: Cluster,
    pub namespace: Option<&'a str>,
    pub owner: Option<&'a Named>,
    pub check: &'a dyn Fn(Record, Holder) -> Entry,
}

impl Stored<'_> {
    /// A receipt that cannot be read goes to `problems`, and hides no other.
    pub async fn list(&self, problems: &mut Vec<Problem>, out: &Output) -> Result<Vec<Entry>, Problem> {
        let label = self.owner.map(|it| record::of_owner(&record::owner_name(it.kind, &it.name)));
        let selector = label.map(|label| label.selector()).unwrap_or_default();
        let mut entries = Vec::new();
        for stored in self.cluster.list_receipts(self.namespace, &selector).await? {
            let (namespace, name) =
                (stored.metadata.namespace.unwrap_or_default(), stored.metadata.name.unwrap_or_default());
            match Record::read(stored.spec.receipt) {
                Ok(record) if stored.spec.migrated => {
                    entries.push((self.check)(record, Holder::ConfigMap(namespace)))
                }
                Ok(record) => entries.push((self.check)(record, Holder::Receipt(namespace))),
                Err(problem) => problems.push(problem.diagnostic.at(format!("{namespace}/{name}"))),
            }
        }
        // Not everyone may list ConfigMaps, and few clusters have such receipts.
        for map in self.cluster.receipt_maps(self.namespace).await.unwrap_or_default() {
            entries.push((self.check)(map.record, Holder::ConfigMap(map.namespace)));
        }
        if let (Some(Named { kind, name }), Some(namespace)) = (self.owner, self.namespace) {
            self.hold_against_status(&Key::new(*kind, namespace, name), &mut entries, out).await?;
        }
        Ok(entries)
    }

    /// Puts them in the order that the observation lists them in, and warns of any that is gone.
    async fn hold_against_status(
        &self,
        key: &Key,
        entries: &mut [Entry],
        out: &Output,
    ) -> Result<(), Problem> {
        out.is_about(key);
        let has_any =
            entries.iter().any(|entry| entry.record.owner() == Some(record::owner_name(key.kind, &key.name)));
        let listed = match self.cluster.object(key).await? {
            Some(_) if key.kind == Kind::Release => Vec::new(),
            Some(object) => object.status::<ExecutionObservationStatus>().receipts,
            None if has_any => Vec::new(),
            None => return Err(absence::explain(&self.cluster, key).await.into_problem()),
        };
        let position = |entry: &Entry| listed.iter().position(|digest| **digest == *entry.record.digest());
        entries.sort_by_cached_key(|entry| position(entry).unwrap_or(usize::MAX));
        let gone = listed.len().saturating_sub(entries.iter().filter_map(position).count());
        if gone > 0 {
            out.note(format_args!(
                "warning: {}",
                ReceiptMissing.at(format!("{gone} of those that the status lists"))
            ));
        }
        Ok(())
    }

    /// Each ConfigMap is deleted only once its ExecutionReceipt is stored, so this can be stopped at any step.
    pub async fn import(
        &self,
        is_wanted: impl Fn(&Entry) -> bool,
        problems: &mut Vec<Problem>,
        out: &Output,
    ) -> Result<(), Problem> {
        let mut imported = 0;
        for ReceiptMap { namespace, name, version, record } in
            self.cluster.receipt_maps(self.namespace).await?
        {
            let entry = (self.check)(record, Holder::ConfigMap(namespace.clone()));
            if !is_wanted(&entry) {
                continue;
            }
            let move_over = async || {
                self.cluster.create_receipt(&namespace, &entry.record, true).await?;
                self.cluster.delete_config_map(&namespace, &name, version).await
            };
            let moved = match entry.objection_to_import() {
                Some(objection) => Err(objection.to_owned()),
                None => move_over().await.map_err(|error| error.to_string()),
            };
            match moved {
                Ok(()) => imported += 1,
                Err(why) => problems
                    .push(ReceiptNotStored.at(format!("the ConfigMap {namespace}/{name} is left: {why}"))),
            }
        }
        out.note(format_args!("note: receipts imported: {imported}"));
        Ok(())
    }
}
