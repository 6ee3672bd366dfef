//! Kubernetes Events. They are a courtesy: a few at a time, never retried, and dropped under a flood.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::Api;
use runwitness_crds::API_VERSION;
use tokio::{sync::mpsc, time::timeout};

use super::{Cluster, Key, MANAGER, Object, post_params};

const BACKLOG: usize = 1000;
/// With these two, a namespace whose webhook hangs cannot hold up the Events of others for long.
const AT_A_TIME: usize = 4;
const PATIENCE: Duration = Duration::from_secs(10);
/// The API server's limit for an Event's note.
const MAX_NOTE_BYTES: usize = 1024;

/// An Event in the backlog, where it is kept smaller than Kubernetes' own type.
struct Pending {
    key: Key,
    uid: String,
    is_warning: bool,
    reason: String,
    note: String,
    at: Timestamp,
}

pub struct Events(mpsc::Sender<Pending>);

impl Events {
    pub fn start(cluster: Cluster) -> Self {
        let (sender, mut receiver) = mpsc::channel::<Pending>(BACKLOG);
        let write = move |pending: Pending| {
            let cluster = cluster.clone();
            async move {
                let key = pending.key.clone();
                let events = Api::<Event>::namespaced(cluster.client.clone(), &key.namespace);
                let written =
                    timeout(PATIENCE, cluster.call(events.create(&post_params(), &pending.into_event())))
                        .await;
                if !matches!(written, Ok(Ok(_))) {
                    tracing::debug!(object = %key, "an Event was not written");
                }
            }
        };
        tokio::spawn(
            stream::poll_fn(move |context| receiver.poll_recv(context)).for_each_concurrent(AT_A_TIME, write),
        );
        Self(sender)
    }

    pub fn publish(&self, object: &Object, reason: &str, message: &str, is_warning: bool) {
        let pending = Pending {
            key: object.key.clone(),
            uid: object.uid.clone(),
            is_warning,
            reason: reason.to_owned(),
            note: message[..message.floor_char_boundary(MAX_NOTE_BYTES)].to_owned(),
            at: Timestamp::now(),
        };
        if self.0.try_send(pending).is_err() {
            tracing::debug!(object = %object.key, "an Event was dropped");
        }
    }
}

impl Pending {
    fn into_event(self) -> Event {
        let name = format!("{}.{:x}", self.uid, self.at.as_nanosecond());
        let regarding = ObjectReference {
            api_version: Some(API_VERSION.into()),
            kind: Some(self.key.kind.name().into()),
            namespace: Some(self.key.namespace.to_string()),
            name: Some(self.key.name.to_string()),
            uid: Some(self.uid),
            ..ObjectReference::default()
        };
        Event {
            metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
            event_time: Some(MicroTime(self.at)),
            regarding: Some(regarding),
            reporting_controller: Some("runwitness.dev/controller".into()),
            reporting_instance: Some(MANAGER.into()),
            action: Some("Reconcile".into()),
            type_: Some(if self.is_warning { "Warning" } else { "Normal" }.into()),
            reason: Some(self.reason),
            note: Some(self.note),
            ..Event::default()
        }
    }
}
