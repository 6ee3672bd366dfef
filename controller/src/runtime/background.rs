//! A read that runs apart from the workers, and wakes its object when it is done.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::{sync::oneshot, task::AbortHandle, time::sleep};

use super::queue::{Priority, Queue};
use crate::cluster::Key;

/// A read that dies at once must not be started again in a tight loop.
const PAUSE_AFTER_DEATH: Duration = Duration::from_secs(1);

/// Dropping it cancels the read, so that no result outlives the question that it answers.
pub struct Background<T> {
    result: oneshot::Receiver<Result<T, Died>>,
    task: AbortHandle,
}

/// The read panicked.
#[derive(Debug, PartialEq)]
pub struct Died;

impl<T: Send + 'static> Background<T> {
    pub fn start(queue: &Arc<Queue>, key: &Key, read: impl Future<Output = T> + Send + 'static) -> Self {
        let (sender, result) = oneshot::channel();
        // Boxed apart from the task, so that its memory is freed as soon as it ends.
        let (queue, key, read) = (queue.clone(), key.clone(), Box::pin(read));
        let task = tokio::spawn(async move {
            let ended = AssertUnwindSafe(read).catch_unwind().await.map_err(|_| Died);
            if ended.is_err() {
                tracing::error!(object = %key, "a read died, and counts as failed");
                sleep(PAUSE_AFTER_DEATH).await;
            }
            if sender.send(ended).is_ok() {
                queue.wake(&key, Priority::Result);
            }
        });
        Self { result, task: task.abort_handle() }
    }

    /// Takes the result, and empties the slot, if the read has finished.
    pub fn finished(slot: &mut Option<Self>) -> Option<Result<T, Died>> {
        let result = slot.as_mut()?.result.try_recv().ok()?;
        *slot = None;
        Some(result)
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[cfg(test)]
mod tests {
    use runwitness_crds::Kind;

    use super::*;

    #[tokio::test]
    async fn a_read_that_dies_wakes_its_object_and_frees_its_slot() {
        let (queue, key) =
            (Arc::new(Queue::default()), Key::new(Kind::ExecutionObservation, "team", "migrate"));
        let mut slot = Some(Background::<()>::start(&queue, &key, async { panic!("on purpose") }));
        assert_eq!(tokio::time::timeout(Duration::from_secs(120), queue.next()).await, Ok(key));
        assert_eq!(Background::finished(&mut slot), Some(Err(Died)));
        assert!(slot.is_none());
    }
}
