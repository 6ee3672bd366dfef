//! Leader election on a Lease.
//!
//! A leader stops by its own clock, well before the others may take over by theirs. So no two clocks are
//! compared, and being cut off from the API server ends leadership too.

use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use runwitness_core::base::names::sha256_hex;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::watch::Scope;
use crate::cluster::{ApiError, Cluster, JSON, MANAGER, collection};

pub struct Election {
    leases: String,
    name: String,
    identity: String,
    duration: Duration,
}

impl Election {
    /// Replicas with the same scope compete. Other shards have Leases of their own.
    pub fn new(namespace: &str, scope: &Scope, duration: Duration) -> Self {
        let mut namespaces = scope.namespaces.clone();
        namespaces.sort();
        let name = match (&scope.selector, namespaces.is_empty()) {
            (None, true) => MANAGER.to_owned(),
            _ => format!(
                "{MANAGER}-{}",
                &sha256_hex(json!([scope.selector, namespaces]).to_string().as_bytes())[..10]
            ),
        };
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| MANAGER.into());
        let leases = collection("/apis/coordination.k8s.io/v1", Some(namespace), "leases");
        Self { leases, name, identity: format!("{host}_{:016x}", fastrand::u64(..)), duration }
    }

    /// Waits for the Lease, then runs `work` for as long as it is held.
    pub async fn lead(&self, cluster: &Cluster, work: impl Future<Output = ()>) {
        let acquired = self.acquire(cluster).await;
        tokio::select! {
            // After a pause, the loss must be noticed before any more work is done.
            biased;
            () = self.hold(cluster, acquired) => {}
            () = work => {}
        }
    }

    /// Hands over at once, instead of when the Lease expires.
    pub async fn resign(&self, cluster: &Cluster) {
        let release = async {
            let mut lease = self.read(cluster).await.ok()?.filter(|lease| self.is_holder(lease))?;
            lease["spec"]["holderIdentity"] = "".into();
            self.update(cluster, &lease).await.ok()
        };
        // If this fails, the Lease expires.
        let _ = timeout(Duration::from_secs(2), release).await;
    }

    fn retry_period(&self) -> Duration {
        self.duration * 2 / 15
    }

    async fn acquire(&self, cluster: &Cluster) -> Instant {
        // The last record that we saw, and when we first saw it.
        let mut unchanged = (Value::Null, Instant::now());
        loop {
            let mut wait = self.retry_period() / 2;
            let attempt = async {
                let lease = self.read(cluster).await?;
                let record = lease.as_ref().map_or(&Value::Null, |lease| &lease["spec"]);
                if *record != unchanged.0 {
                    unchanged = (record.clone(), Instant::now());
                }
                let term = record["leaseDurationSeconds"].as_u64().map_or(self.duration, Duration::from_secs);
                // The holder stopped at two thirds of its term. Taking over a little before the end leaves time
                // to have noticed the last renewal and to write, so that the hand-over is within the term.
                let left = (term / 15 * 13).saturating_sub(unchanged.1.elapsed());
                let holder = record["holderIdentity"].as_str().unwrap_or_default();
                if !holder.is_empty() && holder != self.identity && !left.is_zero() {
                    wait = wait.min(left);
                    return Ok(None);
                }
                self.write(cluster, lease).await.map(Some)
            };
            match timeout(self.duration, attempt).await.unwrap_or(Err(ApiError::Unavailable)) {
                Ok(Some(since)) => return since,
                Ok(None) | Err(ApiError::Conflict) => {}
                Err(error) => tracing::warn!(%error, "the Lease could not be acquired"),
            }
            sleep(wait).await;
        }
    }

    async fn hold(&self, cluster: &Cluster, mut renewed: Instant) {
        loop {
            let renew = async {
                loop {
                    sleep(self.retry_period()).await;
                    let attempt = async {
                        match self.read(cluster).await? {
                            Some(lease) if !self.is_holder(&lease) => Ok(None),
                            lease => self.write(cluster, lease).await.map(Some),
                        }
                    };
                    match timeout(self.retry_period() * 2, attempt)
                        .await
                        .unwrap_or(Err(ApiError::Unavailable))
                    {
                        Ok(outcome) => return outcome,
                        Err(error) => tracing::warn!(%error, "the Lease could not be renewed"),
                    }
                }
            };
            match timeout_at(renewed + self.duration * 2 / 3, renew).await {
                Ok(Some(at)) => renewed = at,
                _ => return,
            }
        }
    }

    fn is_holder(&self, lease: &Value) -> bool {
        lease["spec"]["holderIdentity"] == *self.identity
    }

    async fn read(&self, cluster: &Cluster) -> Result<Option<Value>, ApiError> {
        cluster.get(&format!("{}/{}", self.leases, self.name)).await
    }

    /// The Lease carries the resource version that it was read at, so only one of two writers wins.
    async fn update(&self, cluster: &Cluster, lease: &Value) -> Result<IgnoredAny, ApiError> {
        cluster.send(Method::PUT, &format!("{}/{}", self.leases, self.name), JSON, Some(lease)).await
    }

    /// Names us as the holder. Returns a time no later than the start of the new term.
    async fn write(&self, cluster: &Cluster, existing: Option<Value>) -> Result<Instant, ApiError> {
        let (began, now) = (Instant::now(), format!("{:.6}", Timestamp::now()));
        let exists = existing.is_some();
        let mut lease = existing.unwrap_or_else(|| json!({"metadata": {"name": self.name}}));
        if !self.is_holder(&lease) {
            let transitions = lease["spec"]["leaseTransitions"].as_i64().map_or(0, |count| count + 1);
            lease["spec"] =
                json!({"holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions});
        }
        lease["spec"]["renewTime"] = now.into();
        lease["spec"]["leaseDurationSeconds"] = self.duration.as_secs().into();
        if exists { self.update(cluster, &lease).await } else { cluster.create(&self.leases, &lease).await }?;
        Ok(began)
    }
}
