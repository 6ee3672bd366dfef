//! The work queue: each object once, never to two workers at a time, and the most pressing first.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use runwitness_crds::Kind;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use crate::cluster::Key;

/// An admission webhook that hangs ties up each worker that writes to its namespace. The others must keep some.
pub const WORKERS_OF_A_NAMESPACE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A release waits on these, so no backlog of intents may delay them.
    Observation,
    /// A read has finished. Writing its result first bounds how many are held.
    Result,
    Routine,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    entries: HashMap<Key, Entry>,
    /// Indexed by priority. A key whose entry disagrees has been promoted or served, and is skipped.
    ready: [VecDeque<Key>; 3],
    timers: BTreeSet<(Instant, Key)>,
    /// The namespaces that have an object with a worker.
    busy: HashMap<Arc<str>, Busy>,
}

#[derive(Default)]
struct Busy {
    workers: usize,
    /// Its objects that were ready while it had all the workers that it may have. Indexed by priority.
    held_back: [VecDeque<Key>; 3],
}

#[derive(Default)]
struct Entry {
    wanted: Option<Priority>,
    running: bool,
    due: Option<Instant>,
}

impl Queue {
    pub fn wake(&self, key: &Key, priority: Priority) {
        self.state.lock().wake(key, priority);
        self.changed.notify_one();
    }

    /// The next object to reconcile. The worker must give it back with `done`.
    pub async fn next(&self) -> Key {
        loop {
            let next_timer = {
                let mut state = self.state.lock();
                if let Some(key) = state.take() {
                    // Another worker now takes what else is ready, or watches the timers.
                    self.changed.notify_one();
                    return key;
                }
                state.timers.first().map(|(due, _)| *due)
            };
            tokio::select! {
                () = self.changed.notified() => {}
                () = sleep_until(next_timer.unwrap_or_else(Instant::now)), if next_timer.is_some() => {}
            }
        }
    }

    pub fn done(&self, key: &Key, again_in: Option<Duration>) {
        let mut state = self.state.lock();
        state.free_a_worker_of(&key.namespace);
        let wanted = state.entries.remove(key).and_then(|entry| entry.wanted);
        if let Some(priority) = wanted {
            state.wake(key, priority);
        } else if let Some(due) = again_in.and_then(|wait| Instant::now().checked_add(wait)) {
            state.entries.insert(key.clone(), Entry { due: Some(due), ..Entry::default() });
            state.timers.insert((due, key.clone()));
        }
        self.changed.notify_one();
    }
}

impl State {
    fn wake(&mut self, key: &Key, priority: Priority) {
        let priority = if key.kind == Kind::ExecutionObservation { Priority::Observation } else { priority };
        let entry = self.entries.entry(key.clone()).or_default();
        if let Some(due) = entry.due.take() {
            self.timers.remove(&(due, key.clone()));
        }
        if entry.wanted.is_none_or(|wanted| priority < wanted) {
            entry.wanted = Some(priority);
            if !entry.running {
                self.ready[priority as usize].push_back(key.clone());
            }
        }
    }

    fn take(&mut self) -> Option<Key> {
        let now = Instant::now();
        while let Some((_, key)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            self.wake(&key, Priority::Routine);
        }
        for (level, ready) in self.ready.iter_mut().enumerate() {
            while let Some(key) = ready.pop_front() {
                let Some(entry) = self.entries.get_mut(&key).filter(|entry| entry.is_ready_at(level)) else {
                    continue;
                };
                let busy = self.busy.entry(key.namespace.clone()).or_default();
                if busy.workers >= WORKERS_OF_A_NAMESPACE {
                    busy.held_back[level].push_back(key);
                    continue;
                }
                busy.workers += 1;
                *entry = Entry { running: true, ..Entry::default() };
                return Some(key);
            }
        }
        None
    }

    /// The namespace's most pressing object that was held back gets the next turn.
    fn free_a_worker_of(&mut self, namespace: &str) {
        let Some(busy) = self.busy.get_mut(namespace) else { return };
        busy.workers = busy.workers.saturating_sub(1);
        for (level, held_back) in busy.held_back.iter_mut().enumerate() {
            while let Some(key) = held_back.pop_front() {
                if self.entries.get(&key).is_some_and(|entry| entry.is_ready_at(level)) {
                    return self.ready[level].push_front(key);
                }
            }
        }
        if busy.workers == 0 {
            self.busy.remove(namespace);
        }
    }
}

impl Entry {
    fn is_ready_at(&self, level: usize) -> bool {
        !self.running && self.wanted.is_some_and(|wanted| wanted as usize == level)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn intent(name: &str) -> Key {
        Key::new(Kind::MigrationJobIntent, "team", name)
    }

    #[tokio::test]
    async fn observations_and_results_go_first_and_each_object_once() {
        let queue = Queue::default();
        let observation = Key::new(Kind::ExecutionObservation, "team", "c");
        for key in [&intent("a"), &intent("b"), &intent("a"), &observation] {
            queue.wake(key, Priority::Routine);
        }
        queue.wake(&intent("b"), Priority::Result);
        let served: Vec<_> = std::iter::from_fn(|| queue.next().now_or_never()).collect();
        assert_eq!(served, [observation, intent("b"), intent("a")]);
    }

    #[tokio::test]
    async fn a_namespace_whose_reconciles_hang_leaves_workers_for_the_others_and_loses_no_object() {
        let (queue, other) = (Queue::default(), Key::new(Kind::MigrationJobIntent, "other", "a"));
        (0..100).for_each(|index| queue.wake(&intent(&index.to_string()), Priority::Routine));
        queue.wake(&other, Priority::Routine);
        let mut running: Vec<_> = std::iter::from_fn(|| queue.next().now_or_never()).collect();
        assert_eq!((running.len(), running.last()), (WORKERS_OF_A_NAMESPACE + 1, Some(&other)));

        let mut served = 0;
        while let Some(key) = running.pop() {
            queue.done(&key, None);
            running.extend(queue.next().now_or_never());
            served += 1;
        }
        assert_eq!(served, 101);
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_during_a_reconcile_waits_for_it_and_replaces_its_timer() {
        let queue = Queue::default();
        queue.wake(&intent("a"), Priority::Routine);
        let key = queue.next().await;
        queue.wake(&key, Priority::Routine);
        assert_eq!(queue.next().now_or_never(), None);
        queue.done(&key, Some(Duration::from_secs(5)));
        assert_eq!(queue.next().now_or_never().as_ref(), Some(&key));

        let start = Instant::now();
        queue.done(&key, Some(Duration::from_secs(9)));
        queue.done(&queue.next().await, None);
        assert_eq!(start.elapsed().as_secs(), 9);
        assert!(queue.state.lock().entries.is_empty());
    }
}
