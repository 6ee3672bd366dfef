//! One list of a namespace's receipts, for all the observations that ask while the list before is being read.
//!
//! An API server with an older etcd reads every receipt of the namespace for each list, whatever its labels. With a
//! list for each observation, many that end at once would take a time that grows with the square of their number.
//! Nobody is answered from a list that began before they asked, so sharing hides no receipt.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Weak},
};

use runwitness_core::observation::record::Label;
use runwitness_crds::ExecutionReceipt;
use tokio::sync::{Mutex, OnceCell};

use crate::cluster::ApiError;

/// It bounds the length of a URL.
const MOST_VALUES_IN_A_LIST: usize = 50;

type Listed = Result<Vec<ExecutionReceipt>, ApiError>;

#[derive(Default)]
pub struct ReceiptLists(parking_lot::Mutex<HashMap<QueueKey, Weak<Queue>>>);

/// The namespace, and the key of the label.
type QueueKey = (Arc<str>, &'static str);

#[derive(Default)]
struct Queue {
    /// Held while a list is being read.
    turn: Mutex<()>,
    /// The list that has not begun, and so may still be joined.
    next: parking_lot::Mutex<Arc<List>>,
}

#[derive(Default)]
struct List {
    values: parking_lot::Mutex<BTreeSet<String>>,
    answer: OnceCell<Listed>,
}

impl ReceiptLists {
    /// The namespace's receipts with this label. `read` lists those that match a selector.
    pub async fn labelled<F: Future<Output = Listed>>(
        &self,
        namespace: &Arc<str>,
        label: &Label,
        read: impl FnOnce(String) -> F,
    ) -> Listed {
        let queue = self.queue((namespace.clone(), label.key));
        let list = queue.join(&label.value);
        // If the one who reads is dropped, another who waits for this list reads in its place.
        let read_in_turn = || async {
            let _turn = queue.turn.lock().await;
            queue.close(&list);
            let selector = Label::any_of(label.key, list.values.lock().iter());
            read(selector).await
        };
        let receipts = list.answer.get_or_init(read_in_turn).await.as_ref().map_err(|error| *error)?;
        let has_label = |receipt: &&ExecutionReceipt| {
            receipt.metadata.labels.as_ref().and_then(|labels| labels.get(label.key)) == Some(&label.value)
        };
        Ok(receipts.iter().filter(has_label).cloned().collect())
    }

    fn queue(&self, key: QueueKey) -> Arc<Queue> {
        let mut queues = self.0.lock();
        queues.retain(|_, queue| queue.strong_count() > 0);
        let slot = queues.entry(key).or_default();
        let queue = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&queue);
        queue
    }
}

impl Queue {
    fn join(&self, value: &str) -> Arc<List> {
        let mut next = self.next.lock();
        if next.values.lock().len() >= MOST_VALUES_IN_A_LIST {
            *next = Arc::default();
        }
        next.values.lock().insert(value.to_owned());
        next.clone()
    }

    fn close(&self, list: &Arc<List>) {
        let mut next = self.next.lock();
        if Arc::ptr_eq(&next, list) {
            *next = Arc::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::future::join_all;
    use serde_json::json;
    use tokio::time::{sleep, timeout};

    use super::*;

    const LIST_TAKES: Duration = Duration::from_secs(1);

    /// A list gives what was stored when it began.
    #[derive(Default)]
    struct SlowServer {
        lists: ReceiptLists,
        stored: parking_lot::Mutex<Vec<ExecutionReceipt>>,
        selectors: parking_lot::Mutex<Vec<String>>,
    }

    impl SlowServer {
        fn store(&self, value: &str) {
            let spec = json!({
                "receipt": "", "observation": "", "execution": "", "sourceRevision": "",
                "state": "Succeeded", "diagnosticCode": "",
            });
            let receipt = json!({"metadata": {"labels": {"run": value}}, "spec": spec});
            self.stored.lock().push(serde_json::from_value(receipt).unwrap());
        }

        async fn count(&self, namespace: &str, value: &str) -> usize {
            let read = |selector| async {
                self.selectors.lock().push(selector);
                let stored = self.stored.lock().clone();
                sleep(LIST_TAKES).await;
                Ok(stored)
            };
            let label = Label { key: "run", value: value.into() };
            self.lists.labelled(&namespace.into(), &label, read).await.unwrap().len()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn those_who_ask_during_a_list_share_the_next_and_each_gets_only_its_own() {
        let server = SlowServer::default();
        ["b", "c", "c"].into_iter().for_each(|value| server.store(value));
        let asked = [("team", "a"), ("team", "b"), ("other", "d"), ("team", "c")];
        let counts = join_all(asked.map(|(namespace, value)| server.count(namespace, value))).await;
        assert_eq!(counts, [0, 1, 0, 2]);
        assert_eq!(*server.selectors.lock(), ["run in (a)", "run in (d)", "run in (b,c)"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_receipt_that_is_stored_during_a_list_is_seen_by_whoever_asks_after_it() {
        let server = SlowServer::default();
        let later = async {
            sleep(LIST_TAKES / 2).await;
            server.store("a");
            server.count("team", "a").await
        };
        assert_eq!(tokio::join!(server.count("team", "a"), later), (0, 1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_list_whose_reader_is_dropped_is_read_by_another_who_waits_for_it() {
        let server = SlowServer::default();
        server.store("c");
        let (_, dropped, count) = tokio::join!(
            biased;
            server.count("team", "a"),
            timeout(LIST_TAKES * 3 / 2, server.count("team", "b")),
            server.count("team", "c"),
        );
        assert_eq!((dropped.ok(), count, server.selectors.lock().len()), (None, 1, 3));
    }

    #[tokio::test(start_paused = true)]
    async fn no_list_asks_for_more_values_than_a_url_should_hold() {
        let server = SlowServer::default();
        let values: Vec<_> = (0..MOST_VALUES_IN_A_LIST + 3).map(|index| index.to_string()).collect();
        join_all(values.iter().map(|value| server.count("team", value))).await;
        let sizes: Vec<_> = server.selectors.lock().iter().map(|it| it.split(',').count()).collect();
        assert_eq!(sizes, [1, MOST_VALUES_IN_A_LIST, 2]);
    }
}
