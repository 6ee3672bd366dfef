//! Whether the watches are working.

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

#[derive(Default)]
pub struct Health {
    watches: Mutex<Vec<Arc<WatchHealth>>>,
}

#[derive(Default)]
pub struct WatchHealth {
    has_synced: AtomicBool,
    failing_since: Mutex<Option<Instant>>,
}

impl Health {
    pub fn add_watch(&self) -> Arc<WatchHealth> {
        self.watches.lock().push_mut(Arc::default()).clone()
    }

    /// Whether every watch has finished its first list.
    pub fn is_synced(&self) -> bool {
        let watches = self.watches.lock();
        !watches.is_empty() && watches.iter().all(|watch| watch.has_synced())
    }

    pub fn is_ready(&self) -> bool {
        let is_out = |watch: &Arc<WatchHealth>| {
            watch.failing_since.lock().is_some_and(|since| since.elapsed() >= LASTING_OUTAGE)
        };
        self.is_synced() && !self.watches.lock().iter().any(is_out)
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
