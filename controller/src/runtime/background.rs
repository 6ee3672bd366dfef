//! A read that runs apart from the workers, and wakes its object when it is done.

use std::sync::Arc;

use tokio::{sync::oneshot, task::AbortHandle};

use super::queue::{Priority, Queue};
use crate::cluster::Key;

/// Dropping it cancels the read, so that no result outlives the question that it answers.
pub struct Background<T> {
    result: oneshot::Receiver<T>,
    task: AbortHandle,
}

impl<T: Send + 'static> Background<T> {
    pub fn start(queue: &Arc<Queue>, key: &Key, read: impl Future<Output = T> + Send + 'static) -> Self {
        let (sender, result) = oneshot::channel();
        // Boxed apart from the task, so that its memory is freed as soon as it ends.
        let (queue, key, read) = (queue.clone(), key.clone(), Box::pin(read));
        let task = tokio::spawn(async move {
            if sender.send(read.await).is_ok() {
                queue.wake(&key, Priority::Result);
            }
        });
        Self { result, task: task.abort_handle() }
    }

    /// Takes the result, and empties the slot, if the read has finished.
    pub fn finished(slot: &mut Option<Self>) -> Option<T> {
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
