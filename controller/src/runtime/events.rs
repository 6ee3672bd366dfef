//! Kubernetes Events. They are a courtesy: one at a time, never retried, and dropped under a flood.

use jiff::Timestamp;
use runwitness_crds::{API_VERSION, Condition};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::mpsc;

use crate::cluster::{Cluster, Key, MANAGER, Object, collection};

const BACKLOG: usize = 1000;
/// The API server's limit for an Event's note.
const MAX_NOTE_BYTES: usize = 1024;

struct Event {
    key: Key,
    uid: String,
    warning: bool,
    reason: String,
    note: String,
    at: Timestamp,
}

pub struct Events(mpsc::Sender<Event>);

impl Events {
    pub fn start(cluster: Cluster) -> Self {
        let (sender, mut receiver) = mpsc::channel(BACKLOG);
        tokio::spawn(async move {
            while let Some(event) = receiver.recv().await {
                send(&cluster, event).await;
            }
        });
        Self(sender)
    }

    pub fn publish(&self, object: &Object, condition: &Condition, warning: bool) {
        let note = condition.message[..condition.message.floor_char_boundary(MAX_NOTE_BYTES)].to_owned();
        let (key, uid, reason) = (object.key.clone(), object.uid.clone(), condition.reason.clone());
        if self.0.try_send(Event { key, uid, warning, reason, note, at: Timestamp::now() }).is_err() {
            tracing::debug!(object = %object.key, "an Event was dropped");
        }
    }
}

async fn send(cluster: &Cluster, Event { key, uid, warning, reason, note, at }: Event) {
    let Key { kind, namespace, name } = &key;
    let body = json!({
        "metadata": {"name": format!("{uid}.{:x}", at.as_nanosecond())},
        "eventTime": format!("{at:.6}"),
        "regarding": {"apiVersion": API_VERSION, "kind": kind.name(), "namespace": namespace, "name": name, "uid": uid},
        "reportingController": "runwitness.dev/controller",
        "reportingInstance": MANAGER,
        "action": "Reconcile",
        "type": if warning { "Warning" } else { "Normal" },
        "reason": reason,
        "note": note,
    });
    let events = collection("/apis/events.k8s.io/v1", Some(namespace), "events");
    if let Err(error) = cluster.create::<IgnoredAny>(&events, &body).await {
        tracing::debug!(object = %key, %error, "an Event was not written");
    }
}
