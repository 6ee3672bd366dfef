//! Keeps a receipt for each finish of an observation.
//!
//! A receipt is stored first, and counts only once the status that finishes lists it. So a crash between the two
//! leaves one that does not count, and is pruned. None is lost, and none counts twice.

use runwitness_core::{
    Diagnostic::{Internal, ReceiptNotStored},
    Problem,
    base::names::Digest,
    proof::receipt::{ObservationName, Statement},
};

use super::Pass;
use crate::{
    cluster::{ApiError, receipts::name_of},
    signing::receipt_file,
};

#[derive(Default)]
pub struct Receipts {
    /// Those that a quota or a policy has refused. A verdict does not wait for them.
    unstored: Vec<String>,
    /// From a change of the list until the surplus is gone.
    is_pruning_due: bool,
}

impl Receipts {
    /// Brings the status's list up to date. `finish` is the statement of a finish that is about to be stored.
    pub async fn keep(
        &mut self,
        pass: &Pass<'_>,
        listed: &mut Vec<String>,
        finish: Option<Statement>,
        most: usize,
    ) -> Result<(), ApiError> {
        let Pass { context, object, .. } = pass;
        if let Some(mut statement) = finish {
            statement.predicate.observation = Some(ObservationName {
                namespace: object.key.namespace.to_string(),
                name: object.key.name.to_string(),
            });
            let text = receipt_file(&statement, context.signing_key.as_ref()).unwrap_or_else(|_| {
                tracing::error!(object = %object.key, code = Internal.code(), "the receipt could not be signed");
                statement.unsigned_file()
            });
            let digest = digest_of(&text);
            listed.retain(|earlier| *earlier != digest);
            listed.insert(0, digest);
            self.unstored.push(text);
        }
        listed.truncate(most);
        self.unstored.retain(|text| listed.contains(&digest_of(text)));

        while let Some(text) = self.unstored.last() {
            match context.cluster.create_receipt(object, text).await {
                Ok(()) => drop(self.unstored.pop()),
                Err(ApiError::Refused(_)) => {
                    let message = Problem::from(ReceiptNotStored).to_string();
                    context.events.publish(object, ReceiptNotStored.reason(), &message, true);
                    tracing::warn!(object = %object.key, code = ReceiptNotStored.code(), "a receipt could not be stored");
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn are_all_stored(&self) -> bool {
        self.unstored.is_empty()
    }

    /// Deletes the receipts that the stored status does not list. `before` is the list that it replaced.
    ///
    /// What a crash leaves over waits for the next finish. Looking for it at a start would cost one list of the
    /// namespace's ConfigMaps for every observation.
    pub async fn prune(
        &mut self,
        pass: &Pass<'_>,
        before: &[String],
        listed: &[String],
    ) -> Result<(), ApiError> {
        let Pass { context, object: owner, .. } = pass;
        self.is_pruning_due |= before != listed;
        if !self.is_pruning_due {
            return Ok(());
        }
        let kept: Vec<_> = listed
            .iter()
            .filter_map(|digest| Digest::parse(digest))
            .map(|digest| name_of(&owner.key, &digest))
            .collect();
        let mut surplus = context.cluster.stored_receipts(owner).await?;
        surplus.retain(|receipt| !kept.contains(&receipt.name));
        // A stale status would not know the newest receipt.
        if !surplus.is_empty()
            && context.cluster.object(&owner.key).await?.is_none_or(|live| live.version != owner.version)
        {
            return Err(ApiError::Conflict);
        }
        for receipt in surplus {
            context.cluster.delete_config_map(&owner.key.namespace, &receipt.name, receipt.version).await?;
        }
        self.is_pruning_due = false;
        Ok(())
    }
}

fn digest_of(text: &str) -> String {
    Digest::of(text.as_bytes()).to_string()
}
