//! ExecutionReceipts. They are not watched, since their number only grows. Labels find the few that matter.

use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{Api, api::ListParams};
use runwitness_core::{
    base::names::Digest,
    bundle::retention::config_map_name,
    observation::record::{Record, name_of},
};
use runwitness_crds::{ExecutionObservationStatus, ExecutionReceipt, Kind, RECEIPT_PLURAL};

use super::{ApiError, Cluster, Key, config_map::version_of, error::found, post_params};

const PAGE_SIZE: u32 = 500;
/// How version 0.1 marked the ConfigMap of a receipt, and the key that held it.
const CONFIG_MAP_LABEL: &str = "runwitness.dev/receipt";
const CONFIG_MAP_KEY: &str = "receipt.json";

/// A ConfigMap that version 0.1 kept a receipt in.
pub struct ReceiptMap {
    pub namespace: String,
    pub name: String,
    pub version: u64,
    pub record: Option<Record>,
}

impl Cluster {
    fn receipts(&self, namespace: Option<&str>) -> Api<ExecutionReceipt> {
        namespace.map_or_else(
            || Api::all(self.client.clone()),
            |namespace| Api::namespaced(self.client.clone(), namespace),
        )
    }

    /// It succeeds once exactly this receipt is stored, whether by this call or by an earlier one.
    pub async fn create_receipt(
        &self,
        namespace: &str,
        record: &Record,
        migrated: bool,
    ) -> Result<(), ApiError> {
        let name = name_of(&record.observation().ok_or(ApiError::Refused(422))?, &record.digest());
        let metadata =
            ObjectMeta { name: Some(name.clone()), labels: Some(record.labels()), ..ObjectMeta::default() };
        let (receipts, receipt) =
            (self.receipts(Some(namespace)), ExecutionReceipt { metadata, spec: record.spec(migrated) });
        let refusal = match self.call(receipts.create(&post_params(), &receipt)).await {
            Ok(_) => return Ok(()),
            // The CRD is not installed.
            Err(ApiError::NotFound) => return Err(ApiError::Refused(404)),
            Err(ApiError::Conflict) => ApiError::Refused(409),
            // A quota answers before the name is looked at.
            Err(refusal @ ApiError::Refused(_)) => refusal,
            Err(error) => return Err(error),
        };
        let stored = found(self.call(receipts.get(&name)).await)?;
        if stored.is_some_and(|stored| stored.spec.receipt == record.text) { Ok(()) } else { Err(refusal) }
    }

    /// The receipt of the verdict in an observation's status, unless it is gone.
    pub async fn receipt_of_verdict(
        &self,
        observation: &Key,
        status: &ExecutionObservationStatus,
    ) -> Result<Option<Record>, ApiError> {
        let Some(digest) = status.receipts.first().and_then(|digest| Digest::parse(digest)) else {
            return Ok(None);
        };
        let (receipts, name) =
            (self.receipts(Some(&observation.namespace)), name_of(&observation.name, &digest));
        let stored =
            found(self.call(receipts.get(&name)).await).map_err(ApiError::needing("get", RECEIPT_PLURAL))?;
        let record = stored.and_then(|stored| Record::read(stored.spec.receipt).ok());
        Ok(record.filter(|record| record.digest() == digest && record.is_of_verdict_in(status)))
    }

    /// Those with these labels, in one namespace or in all. Each comes with its namespace.
    pub async fn list_receipts(
        &self,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<(String, String)>, ApiError> {
        // With a limit, the API server may read every receipt from etcd, where its cache would find the few.
        let limit = selector.is_empty().then_some(PAGE_SIZE);
        let (mut params, mut all) =
            (ListParams { limit, ..ListParams::default().labels(selector) }, Vec::new());
        loop {
            let page = found(self.call(self.receipts(namespace).list(&params)).await)
                .map_err(ApiError::needing("list", RECEIPT_PLURAL))?;
            let Some(page) = page else { return Ok(all) };
            all.extend(
                page.items
                    .into_iter()
                    .map(|stored| (stored.metadata.namespace.unwrap_or_default(), stored.spec.receipt)),
            );
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(all),
            }
        }
    }

    /// One page of them, and the token of the next.
    pub async fn receipt_maps(
        &self,
        namespace: Option<&str>,
        token: Option<&str>,
    ) -> Result<(Vec<ReceiptMap>, Option<String>), ApiError> {
        let maps: Api<ConfigMap> =
            namespace.map_or_else(|| Api::all(self.client.clone()), |namespace| self.config_maps(namespace));
        let params = ListParams {
            continue_token: token.map(str::to_owned),
            ..ListParams::default().labels(CONFIG_MAP_LABEL).limit(PAGE_SIZE)
        };
        let page = self.call(maps.list(&params)).await?;
        let read = |map: ConfigMap| ReceiptMap {
            version: version_of(&map.metadata),
            namespace: map.metadata.namespace.unwrap_or_default(),
            name: map.metadata.name.unwrap_or_default(),
            // One that holds anything more is not ours to delete.
            record: map
                .data
                .filter(|data| data.len() == 1)
                .and_then(|mut data| Record::read(data.remove(CONFIG_MAP_KEY)?).ok()),
        };
        Ok((
            page.items.into_iter().map(read).collect(),
            page.metadata.continue_.filter(|token| !token.is_empty()),
        ))
    }
}

impl ReceiptMap {
    /// Its receipt, if it still has the one that it was named for.
    pub fn into_genuine(self) -> Option<Record> {
        let is_named_for = |record: &Record| {
            record.observation().is_some_and(|owner| {
                config_map_name(Kind::ExecutionObservation, &owner, &record.digest()) == self.name
            })
        };
        self.record.filter(is_named_for)
    }
}
