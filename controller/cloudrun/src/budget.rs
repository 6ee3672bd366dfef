//! The read budget: one rate for each project and region, shared so that no purpose starves another.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use runwitness_core::{
    base::names::Place,
    google::request::{Host, Request},
};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

/// A longer `Retry-After` is more likely a proxy's mistake than Google's wish: its quota is per minute.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// The burst is half a minute's reads.
const BURST: Duration = Duration::from_secs(30);
/// Reads count as spare once the burst is within this of being saved up in full.
const NEARLY_FULL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Observation,
    /// A check that someone is waiting for: the spec changed, or it was requested.
    Change,
    /// A check that is due.
    Routine,
    /// An audit in the controller. It gets only the reads that would go unused.
    Spare,
}

pub struct Budget {
    /// The time that one read costs. Zero is unlimited.
    spacing: Duration,
    /// When a lane that has never been used ran empty.
    empty_at: Instant,
    lanes: Mutex<HashMap<Quota, Arc<Lane>>>,
}

/// The reads that Google counts together.
#[derive(PartialEq, Eq, Hash)]
struct Quota {
    project: String,
    region: String,
    /// Other APIs have quotas of their own, so they must not spend Cloud Run's.
    is_cloud_run: bool,
}

impl Budget {
    /// For a command, which may spend its burst at once.
    pub fn full(reads_per_minute: u32) -> Self {
        let budget = Self::empty(reads_per_minute);
        Self { empty_at: budget.empty_at.checked_sub(BURST).unwrap_or(budget.empty_at), ..budget }
    }

    /// For the controller. The process before it may just have spent the burst.
    pub fn empty(reads_per_minute: u32) -> Self {
        let spacing = Duration::from_secs(60).checked_div(reads_per_minute).unwrap_or_default();
        Self { spacing, empty_at: Instant::now(), lanes: Mutex::default() }
    }

    pub(crate) fn lane(&self, request: &Request) -> Arc<Lane> {
        self.lane_of(Quota {
            project: request.project.to_string(),
            region: request.region.to_string(),
            is_cloud_run: matches!(request.host, Host::CloudRun(_)),
        })
    }

    pub(crate) fn cloud_run_lane(&self, place: &Place) -> Arc<Lane> {
        self.lane_of(Quota {
            project: place.project.to_string(),
            region: place.region.to_string(),
            is_cloud_run: true,
        })
    }

    fn lane_of(&self, quota: Quota) -> Arc<Lane> {
        self.lanes.lock().entry(quota).or_insert_with(|| Arc::new(self.new_lane())).clone()
    }

    fn new_lane(&self) -> Lane {
        let share = |turns, in_flight| Share {
            turns: Semaphore::new(turns),
            in_flight: Semaphore::new(in_flight),
            door: Semaphore::new(1),
        };
        Lane {
            spacing: self.spacing,
            clock: Mutex::new(Clock { spent_until: self.empty_at, paused_until: self.empty_at }),
            shares: [share(4, 64), share(1, 16), share(1, 16), share(1, 8)],
        }
    }
}

pub(crate) struct Lane {
    spacing: Duration,
    clock: Mutex<Clock>,
    /// Indexed by purpose.
    shares: [Share; 4],
}

struct Clock {
    spent_until: Instant,
    paused_until: Instant,
}

struct Share {
    /// How many future slots the purpose may hold. Under contention that is its share of the rate, and
    /// a share that nobody wants goes to the others.
    turns: Semaphore,
    in_flight: Semaphore,
    /// Work that has not begun waits here, so that only one piece of it stands ahead of work that has.
    door: Semaphore,
}

impl Lane {
    /// Waits until new work would find a place in flight. It holds none afterwards, so work that then waits for
    /// another API keeps nothing else from beginning.
    pub async fn wait_for_room(&self, purpose: Purpose) {
        let share = &self.shares[purpose as usize];
        let _door = share.door.acquire().await;
        drop(share.in_flight.acquire().await);
    }

    /// Waits until a read may be sent. The permit is to be held until the reply has ended.
    pub async fn admit(&self, purpose: Purpose, on_deferred: impl FnOnce()) -> Option<SemaphorePermit<'_>> {
        let permit = self.shares[purpose as usize].in_flight.acquire().await.ok();
        if self.take_turn(purpose).await {
            on_deferred();
        }
        permit
    }

    /// Returns whether it had to wait.
    pub async fn take_turn(&self, purpose: Purpose) -> bool {
        let _turn = self.shares[purpose as usize].turns.acquire().await;
        let mut waited = false;
        loop {
            while purpose == Purpose::Spare
                && let Some(time) = self.time_of_next_spare()
            {
                sleep_until(time).await;
            }
            let slot = self.reserve();
            if slot > Instant::now() {
                waited = true;
                sleep_until(slot).await;
            }
            if self.clock.lock().paused_until <= Instant::now() {
                return waited;
            }
        }
    }

    /// `None` if a read is spare now.
    fn time_of_next_spare(&self) -> Option<Instant> {
        let time = self.clock.lock().spent_until + BURST - NEARLY_FULL;
        (!self.spacing.is_zero() && time > Instant::now()).then_some(time)
    }

    fn reserve(&self) -> Instant {
        let now = Instant::now();
        let mut clock = self.clock.lock();
        let full = now.checked_sub(BURST).unwrap_or(now);
        clock.spent_until = clock.spent_until.max(clock.paused_until).max(full) + self.spacing;
        clock.spent_until
    }

    pub fn pause(&self, span: Duration) {
        let mut clock = self.clock.lock();
        clock.paused_until = clock.paused_until.max(Instant::now() + span.min(LONGEST_PAUSE));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use super::*;

    /// How many reads each greedy purpose gets in a minute of virtual time.
    async fn minute(lane: Lane, purposes: &[Purpose]) -> Vec<u32> {
        let lane = Arc::new(lane);
        let counts: Vec<_> = purposes.iter().map(|_| Arc::new(AtomicU32::new(0))).collect();
        for (&purpose, count) in purposes.iter().zip(&counts).cycle().take(100) {
            let (lane, count) = (lane.clone(), count.clone());
            tokio::spawn(async move {
                loop {
                    drop(lane.admit(purpose, || ()).await);
                    count.fetch_add(1, Relaxed);
                }
            });
        }
        tokio::time::sleep(Duration::from_millis(60_050)).await;
        counts.iter().map(|count| count.load(Relaxed)).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn one_purpose_may_use_the_whole_rate_and_a_restart_gives_no_burst() {
        assert_eq!(minute(Budget::empty(600).new_lane(), &[Purpose::Routine]).await, [600]);
        assert_eq!(minute(Budget::full(600).new_lane(), &[Purpose::Routine]).await, [900]);
    }

    #[tokio::test(start_paused = true)]
    async fn neither_observation_nor_parity_starves() {
        let counts = minute(Budget::empty(600).new_lane(), &[Purpose::Observation, Purpose::Routine]).await;
        assert_eq!(counts, [480, 120]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_audit_takes_only_the_reads_that_no_one_else_wants() {
        let counts = minute(Budget::empty(600).new_lane(), &[Purpose::Observation, Purpose::Spare]).await;
        assert_eq!(counts, [600, 0]);
        // It leaves the burst, too: of the 900 reads that another purpose would get, 290 stay saved.
        assert!((605..=612).contains(&minute(Budget::full(600).new_lane(), &[Purpose::Spare]).await[0]));
    }

    #[tokio::test(start_paused = true)]
    async fn retry_after_stops_the_lane_and_saves_up_nothing() {
        let lane = Budget::empty(600).new_lane();
        lane.pause(Duration::from_secs(45));
        assert_eq!(minute(lane, &[Purpose::Routine]).await, [150]);
    }
}
