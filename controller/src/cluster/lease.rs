//! Leader election on a Lease.
//!
//! A leader stops by its own clock, well before the others may take over by theirs. So no two clocks are
//! compared, and being cut off from the API server ends leadership too.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::Api;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::{ApiError, Cluster, MANAGER, found, post_params};

pub struct Election {
    cluster: Cluster,
    leases: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
}

/// The last record of another holder that we saw, and when we first saw it.
struct Sighting {
    record: Option<LeaseSpec>,
    since: Instant,
}

/// The Lease as we last wrote it.
struct Term {
    lease: Lease,
    /// No later than the others can have seen it.
    began: Instant,
}

enum Attempt {
    Won(Box<Term>),
    /// Another holds it, and we may take over after this long.
    HeldFor(Duration),
}

impl Election {
    pub fn new(cluster: &Cluster, namespace: &str, name: String, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| MANAGER.into());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let leases = Api::namespaced(cluster.client.clone(), namespace);
        Self { cluster: cluster.clone(), leases, name, identity, duration }
    }

    /// Waits for the Lease, and holds it until it is lost, or may have been. `report` is told each time until
    /// when the holder may work.
    pub async fn hold(&self, report: impl Fn(Instant)) {
        let mut term = self.acquire().await;
        loop {
            let valid_until = term.began + self.duration * 2 / 3;
            report(valid_until);
            match timeout_at(valid_until, self.renew(term)).await {
                Ok(Some(renewed)) => term = renewed,
                Ok(None) | Err(_) => return,
            }
        }
    }

    /// Hands over at once, instead of when the Lease expires.
    pub async fn resign(&self) {
        let release = async {
            let mut lease = self.read().await.ok()?.filter(|lease| self.is_holder(lease))?;
            lease.spec.get_or_insert_default().holder_identity = Some(String::new());
            self.update(&lease).await.ok()
        };
        // If this fails, the Lease expires.
        let _ = timeout(Duration::from_secs(2), release).await;
    }

    fn retry_period(&self) -> Duration {
        self.duration * 2 / 15
    }

    async fn acquire(&self) -> Term {
        let mut sighting = Sighting { record: None, since: Instant::now() };
        loop {
            let mut wait = self.retry_period() / 2;
            match timeout(self.duration, self.try_to_acquire(&mut sighting))
                .await
                .unwrap_or(Err(ApiError::Unavailable))
            {
                Ok(Attempt::Won(term)) => return *term,
                Ok(Attempt::HeldFor(left)) => wait = wait.min(left),
                Err(ApiError::Conflict) => {}
                Err(error) => tracing::warn!(%error, "the Lease could not be acquired"),
            }
            sleep(wait).await;
        }
    }

    async fn try_to_acquire(&self, sighting: &mut Sighting) -> Result<Attempt, ApiError> {
        let lease = self.read().await?;
        let record = lease.as_ref().and_then(|lease| lease.spec.clone());
        if record != sighting.record {
            *sighting = Sighting { record: record.clone(), since: Instant::now() };
        }
        let record = record.unwrap_or_default();
        let term = record
            .lease_duration_seconds
            .map_or(self.duration, |seconds| Duration::from_secs(seconds.unsigned_abs().into()));
        // The holder stopped at two thirds of its term. Taking over a little before the end leaves time
        // to have noticed the last renewal and to write, so that the hand-over is within the term.
        let left = (term / 15 * 13).saturating_sub(sighting.since.elapsed());
        let holder = record.holder_identity.unwrap_or_default();
        if !holder.is_empty() && holder != self.identity && !left.is_zero() {
            return Ok(Attempt::HeldFor(left));
        }
        Ok(Attempt::Won(Box::new(self.write(lease).await?)))
    }

    /// Tries until the Lease is renewed. `None` means that another has taken it.
    ///
    /// A renewal is one request, and is due from when the last was sent. So a slow API server costs its latency once.
    async fn renew(&self, last: Term) -> Option<Term> {
        let mut due = last.began;
        loop {
            due += self.retry_period();
            sleep_until(due).await;
            let attempt = async {
                match self.write(Some(last.lease.clone())).await {
                    // An earlier attempt landed unseen, or someone else has touched it.
                    Err(ApiError::Conflict | ApiError::NotFound) => match self.read().await? {
                        Some(lease) if !self.is_holder(&lease) => Ok(None),
                        lease => self.write(lease).await.map(Some),
                    },
                    written => written.map(Some),
                }
            };
            match timeout(self.duration / 3, attempt).await.unwrap_or(Err(ApiError::Unavailable)) {
                Ok(renewed) => return renewed,
                Err(error) => tracing::warn!(%error, "the Lease could not be renewed"),
            }
        }
    }

    fn is_holder(&self, lease: &Lease) -> bool {
        lease.spec.as_ref().is_some_and(|spec| spec.holder_identity.as_ref() == Some(&self.identity))
    }

    async fn read(&self) -> Result<Option<Lease>, ApiError> {
        found(self.cluster.call(self.leases.get(&self.name)).await)
    }

    /// The Lease carries the resource version that it was read at, so only one of two writers wins.
    async fn update(&self, lease: &Lease) -> Result<Lease, ApiError> {
        self.cluster.call(self.leases.replace(&self.name, &post_params(), lease)).await
    }

    /// Names us as the holder.
    async fn write(&self, existing: Option<Lease>) -> Result<Term, ApiError> {
        let (began, now) = (Instant::now(), Some(MicroTime(Timestamp::now())));
        let exists = existing.is_some();
        let mut lease = existing.unwrap_or_default();
        let is_renewal = self.is_holder(&lease);
        let spec = lease.spec.get_or_insert_default();
        if !is_renewal {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.duration.as_secs().try_into().unwrap_or(i32::MAX));
        let lease = if exists {
            self.update(&lease).await?
        } else {
            lease.metadata.name = Some(self.name.clone());
            self.cluster.call(self.leases.create(&post_params(), &lease)).await?
        };
        Ok(Term { lease, began })
    }
}

pub struct SeenLease {
    pub name: String,
    pub is_held: bool,
}

impl Cluster {
    /// The Leases of a namespace, for `doctor`. It goes by this machine's clock, which an election never does.
    pub async fn leases(&self, namespace: &str, now: Timestamp) -> Result<Vec<SeenLease>, ApiError> {
        let listed = self
            .call(Api::<Lease>::namespaced(self.client.clone(), namespace).list(&Default::default()))
            .await?;
        let seen = |lease: Lease| {
            let spec = lease.spec.unwrap_or_default();
            let duration = i64::from(spec.lease_duration_seconds.unwrap_or(0));
            let is_fresh = spec
                .renew_time
                .is_some_and(|MicroTime(renewed)| now.as_second() - renewed.as_second() <= duration);
            let has_holder = spec.holder_identity.is_some_and(|holder| !holder.is_empty());
            SeenLease { name: lease.metadata.name.unwrap_or_default(), is_held: has_holder && is_fresh }
        };
        Ok(listed.into_iter().map(seen).collect())
    }
}
