//! Whether the watches and the workers are working.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

/// A shorter failure, such as an API server's restart, leaves the controller ready.
const LASTING_OUTAGE: Duration = Duration::from_secs(10);

/// An idle worker reports in twice a minute. If none has for this long, they are all stuck.
const LONGEST_SILENCE_OF_WORKERS: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Health {
    watches: Mutex<Vec<Arc<WatchHealth>>>,
    /// When a worker was last free. `None` on a replica that does not lead.
    worker_seen_at: Mutex<Option<Instant>>,
}

#[derive(Default)]
pub struct WatchHealth {
    /// `None` for a watch of all namespaces.
    namespace: Option<String>,
    has_synced: AtomicBool,
    failing_since: Mutex<Option<Instant>>,
}

impl Health {
    pub fn add_watch(&self, namespace: Option<&str>) -> Arc<WatchHealth> {
        let watch = WatchHealth { namespace: namespace.map(str::to_owned), ..WatchHealth::default() };
        self.watches.lock().push_mut(Arc::new(watch)).clone()
    }

    /// Whether the cache has had a first list of everything in this namespace.
    pub fn has_synced(&self, namespace: &str) -> bool {
        let is_of_another =
            |watch: &WatchHealth| watch.namespace.as_ref().is_some_and(|own| own != namespace);
        self.watches.lock().iter().all(|watch| watch.has_synced() || is_of_another(watch))
    }

    /// Whether there is a namespace in which work can begin.
    pub fn has_synced_any(&self) -> bool {
        let namespaces: Vec<_> = self.watches.lock().iter().map(|watch| watch.namespace.clone()).collect();
        namespaces.iter().any(|namespace| self.has_synced(namespace.as_deref().unwrap_or_default()))
    }

    pub fn note_free_worker(&self) {
        *self.worker_seen_at.lock() = Some(Instant::now());
    }

    pub fn is_stuck(&self) -> bool {
        self.worker_seen_at.lock().is_some_and(|seen| seen.elapsed() >= LONGEST_SILENCE_OF_WORKERS)
    }

    /// Whether every watch has finished its first list.
    fn is_synced(&self) -> bool {
        let watches = self.watches.lock();
        !watches.is_empty() && watches.iter().all(|watch| watch.has_synced())
    }

    pub fn is_ready(&self) -> bool {
        let is_out = |watch: &Arc<WatchHealth>| {
            watch.failing_since.lock().is_some_and(|since| since.elapsed() >= LASTING_OUTAGE)
        };
        self.is_synced() && !self.is_stuck() && !self.watches.lock().iter().any(is_out)
    }
}

impl WatchHealth {
    pub fn has_synced(&self) -> bool {
        self.has_synced.load(Ordering::Relaxed)
    }

    pub fn is_failing(&self) -> bool {
        self.failing_since.lock().is_some()
    }

    pub fn note_sync(&self) {
        self.has_synced.store(true, Ordering::Relaxed);
    }

    pub fn note_failure(&self) {
        self.failing_since.lock().get_or_insert_with(Instant::now);
    }

    pub fn note_recovery(&self) {
        *self.failing_since.lock() = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_leader_whose_workers_are_all_stuck_is_not_ready() {
        let health = Health::default();
        health.add_watch(None).note_sync();
        health.note_free_worker();
        assert!(health.is_ready());
        tokio::time::advance(LONGEST_SILENCE_OF_WORKERS).await;
        assert!(health.is_stuck() && !health.is_ready());
    }
}
