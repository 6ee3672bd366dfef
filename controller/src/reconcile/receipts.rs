//! Stores the receipt of a finish before the status that shows it, and moves those of version 0.1 over.
//!
//! A crash between the two writes leaves a second receipt of the same verdict. None is ever lost.

use std::time::Duration;

use futures::{StreamExt, stream};
use runwitness_core::{
    Diagnostic::{Internal, ReceiptNotStored},
    base::names::Digest,
    observation::record::Record,
    proof::receipt::{ObservationName, Statement},
};
use tokio::time::sleep;

use super::Pass;
use crate::{
    cluster::{ApiError, Cluster, receipts::ReceiptMap},
    signing::receipt_file,
};

/// A restore can bring such ConfigMaps back at any time.
const MIGRATE_EVERY: Duration = Duration::from_secs(300);
const MIGRATE_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// The last receipt that was made. A signature differs each time, so a write that is tried again needs the same one.
#[derive(Default)]
pub struct LastReceipt(Option<Box<(Statement, String)>>);

impl LastReceipt {
    pub async fn store(&mut self, pass: &Pass<'_>, mut statement: Statement) -> Result<Digest, ApiError> {
        let Pass { context, object, .. } = pass;
        let (namespace, name) = (object.key.namespace.to_string(), object.key.name.to_string());
        statement.predicate.observation = Some(ObservationName { namespace, name });
        self.0.take_if(|last| last.0 != statement);
        let (_, text) = &**self.0.get_or_insert_with(|| {
            let text = receipt_file(&statement, context.signing_key.as_ref()).unwrap_or_else(|_| {
                tracing::error!(object = %object.key, code = Internal.code(), "the receipt could not be signed");
                statement.unsigned_file()
            });
            Box::new((statement, text))
        });
        let record = Record::read(text.clone()).map_err(|_| ApiError::Refused(422))?;
        context.cluster.create_receipt(&object.key.namespace, &record, false).await?;
        Ok(record.digest())
    }
}

/// Moves every receipt out of its ConfigMap. Each is deleted only once its ExecutionReceipt is stored, so this
/// can be killed at any step. It says whether all were moved.
pub async fn migrate(cluster: &Cluster, namespaces: &[String]) -> Result<bool, ApiError> {
    let mut are_all_moved = true;
    let scopes = namespaces
        .iter()
        .map(|namespace| Some(namespace.as_str()))
        .chain(namespaces.is_empty().then_some(None));
    for namespace in scopes {
        let mut token = None;
        loop {
            let maps;
            (maps, token) = cluster.receipt_maps(namespace, token.as_deref()).await?;
            let moves: Vec<_> =
                stream::iter(maps).map(|map| move_over(cluster, map)).buffer_unordered(8).collect().await;
            for moved in moves {
                are_all_moved &= moved?;
            }
            if token.is_none() {
                break;
            }
        }
    }
    Ok(are_all_moved)
}

async fn move_over(cluster: &Cluster, map: ReceiptMap) -> Result<bool, ApiError> {
    let (namespace, name, version) = (map.namespace.clone(), map.name.clone(), map.version);
    let Some(record) = map.into_genuine() else {
        tracing::warn!(
            namespace,
            name,
            "this ConfigMap does not hold the receipt that it is named for, and is left"
        );
        return Ok(true);
    };
    match cluster.create_receipt(&namespace, &record, true).await {
        Ok(()) => cluster.delete_config_map(&namespace, &name, version).await.map(|()| true),
        Err(error) if error.is_refusal() => {
            tracing::warn!(namespace, name, code = ReceiptNotStored.code(), "a receipt could not be moved");
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// Tries until the API server has answered throughout.
pub async fn migrate_patiently(cluster: &Cluster, namespaces: &[String]) -> bool {
    loop {
        match migrate(cluster, namespaces).await {
            Ok(are_all_moved) => return are_all_moved,
            Err(error) if error.is_refusal() => return false,
            Err(_) => sleep(Duration::from_millis(500)).await,
        }
    }
}

pub async fn keep_migrating(cluster: &Cluster, namespaces: &[String], mut are_all_moved: bool) {
    loop {
        sleep(if are_all_moved { MIGRATE_EVERY } else { MIGRATE_AGAIN_AFTER }).await;
        are_all_moved = migrate_patiently(cluster, namespaces).await;
    }
}
