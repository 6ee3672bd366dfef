//! ExecutionReceipts. They are not watched, since their number only grows. Labels find the few that matter.

use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{Api, api::ListParams};
use runwitness_core::{
    base::names::{Digest, ObjectName},
    bundle::retention::config_map_name,
    observation::record::{Record, name_of, of_execution},
};
use runwitness_crds::{
    ExecutionObservationStatus, ExecutionReceipt, Kind, RECEIPT_PLURAL, ReleaseState, ReleaseStatus,
};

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
    pub record: Record,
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

    /// Stores a Release's receipt under a name that does not depend on its text. `Ok(false)` means that one was
    /// there already, from before a crash. So a spec has one receipt, however often it is judged.
    pub async fn create_receipt_once(
        &self,
        namespace: &str,
        name: &str,
        record: &Record,
    ) -> Result<bool, ApiError> {
        let metadata = ObjectMeta {
            name: Some(name.to_owned()),
            labels: Some(record.labels()),
            ..ObjectMeta::default()
        };
        let (receipts, receipt) =
            (self.receipts(Some(namespace)), ExecutionReceipt { metadata, spec: record.spec(false) });
        match self.call(receipts.create(&post_params(), &receipt)).await {
            Ok(_) => Ok(true),
            Err(ApiError::Conflict) => Ok(false),
            // The CRD is not installed.
            Err(ApiError::NotFound) => Err(ApiError::Refused(404)),
            Err(error) => Err(error),
        }
    }

    pub async fn receipt(&self, namespace: &str, name: &str) -> Result<Option<Record>, ApiError> {
        let stored = found(self.call(self.receipts(Some(namespace)).get(name)).await)
            .map_err(ApiError::needing("get", RECEIPT_PLURAL))?;
        Ok(stored.and_then(|stored| Record::read(stored.spec.receipt).ok()))
    }

    /// The receipt of a Release that is proven now. One that no longer is must not hand out its earlier success.
    pub async fn receipt_of_release(
        &self,
        release: &Key,
        status: &ReleaseStatus,
    ) -> Result<Option<Record>, ApiError> {
        match status.receipt.as_deref().and_then(ObjectName::parse) {
            Some(name) if status.state == Some(ReleaseState::Proven) => {
                self.receipt(&release.namespace, &name).await
            }
            _ => Ok(None),
        }
    }

    /// The receipt of the verdict in an observation's status, unless it is gone.
    pub async fn receipt_of_verdict(
        &self,
        observation: &Key,
        status: &ExecutionObservationStatus,
    ) -> Result<Option<Record>, ApiError> {
        let Some(digest) = status.receipts.first().and_then(|digest| Digest::parse(digest)) else {
            // With `receiptsKept: 0` the status lists none.
            let label = of_execution(status.execution_resource_name.as_deref().unwrap_or_default());
            let stored =
                self.list_receipts(Some(&observation.namespace), &label.selector()).await?.into_iter();
            let mut records =
                stored.filter(|it| !it.spec.migrated).filter_map(|it| Record::read(it.spec.receipt).ok());
            return Ok(records.find(|record| {
                record.observation().as_deref() == Some(&observation.name) && record.is_of_verdict_in(status)
            }));
        };
        let record = self.receipt(&observation.namespace, &name_of(&observation.name, &digest)).await?;
        Ok(record.filter(|record| record.digest() == digest && record.is_of_verdict_in(status)))
    }

    /// Those with these labels, in one namespace or in all.
    pub async fn list_receipts(
        &self,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<ExecutionReceipt>, ApiError> {
        // With a limit, the API server may read every receipt from etcd, where its cache would find the few.
        let limit = selector.is_empty().then_some(PAGE_SIZE);
        let (mut params, mut all) =
            (ListParams { limit, ..ListParams::default().labels(selector) }, Vec::new());
        loop {
            let page = found(self.call(self.receipts(namespace).list(&params)).await)
                .map_err(ApiError::needing("list", RECEIPT_PLURAL))?;
            let Some(page) = page else { return Ok(all) };
            all.extend(page.items);
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(all),
            }
        }
    }

    /// Every ConfigMap that is marked as a receipt of version 0.1.
    pub async fn receipt_maps(&self, namespace: Option<&str>) -> Result<Vec<ReceiptMap>, ApiError> {
        let maps: Api<ConfigMap> =
            namespace.map_or_else(|| Api::all(self.client.clone()), |namespace| self.config_maps(namespace));
        let (mut params, mut all) =
            (ListParams::default().labels(CONFIG_MAP_LABEL).limit(PAGE_SIZE), Vec::new());
        loop {
            let page =
                self.call(maps.list(&params)).await.map_err(ApiError::needing("list", "configmaps"))?;
            all.extend(page.items.into_iter().filter_map(ReceiptMap::read));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(all),
            }
        }
    }
}

impl ReceiptMap {
    /// `None` unless it holds just the receipt that it was named for.
    fn read(map: ConfigMap) -> Option<Self> {
        let record = Record::read(map.data.filter(|data| data.len() == 1)?.remove(CONFIG_MAP_KEY)?).ok()?;
        let (version, ObjectMeta { namespace, name, .. }) = (version_of(&map.metadata), map.metadata);
        let name = name.filter(|name| {
            record.observation().is_some_and(|owner| {
                config_map_name(Kind::ExecutionObservation, &owner, &record.digest()) == *name
            })
        })?;
        Some(Self { namespace: namespace?, name, version, record })
    }
}
