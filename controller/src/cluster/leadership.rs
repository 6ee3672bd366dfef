//! Runs the election on a thread and a connection of its own, so that no reconcile can delay a renewal.

use std::{future::pending, time::Duration};

use runwitness_core::{Diagnostic::Internal, Problem};
use tokio::{
    sync::{oneshot, watch},
    time::{Instant, timeout_at},
};

use super::{Cluster, lease::Election};

pub struct Candidacy {
    /// The kubeconfig context.
    pub context: Option<String>,
    pub api_timeout: Duration,
    pub namespace: String,
    pub lease_name: String,
    pub lease_duration: Duration,
}

pub struct Leadership {
    stand: watch::Sender<Stand>,
    /// Until when this replica may work. The sender is dropped when the Lease is lost.
    valid_until: watch::Receiver<Option<Instant>>,
    ended: oneshot::Receiver<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stand {
    NotYet,
    Standing,
    Resigning,
}

impl Leadership {
    pub fn start(candidacy: Candidacy) -> Result<Self, Problem> {
        let (stand, mut told) = watch::channel(Stand::NotYet);
        let (report, valid_until) = watch::channel(None);
        let (end, ended) = oneshot::channel();
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|_| Internal)?;
        let take_part = async move {
            let Candidacy { context, api_timeout, namespace, lease_name, lease_duration } = candidacy;
            let Ok(cluster) = Cluster::connect(context, api_timeout).await else { return };
            let election = Election::new(&cluster, &namespace, lease_name, lease_duration);
            let _ = told.wait_for(|stand| *stand != Stand::NotYet).await;
            tokio::select! {
                biased;
                _ = told.wait_for(|stand| *stand == Stand::Resigning) => {}
                () = election.hold(|until| report.send_modify(|valid_until| *valid_until = Some(until))) => return,
            }
            election.resign().await;
            let _ = end.send(());
        };
        std::thread::Builder::new()
            .name("lease".into())
            .spawn(move || runtime.block_on(take_part))
            .map_err(|_| Internal)?;
        Ok(Self { stand, valid_until, ended })
    }

    /// Waits for the Lease, then runs `work` for as long as it is held.
    pub async fn lead(&self, work: impl Future<Output = ()>) {
        self.stand.send_replace(Stand::Standing);
        let mut valid_until = self.valid_until.clone();
        if valid_until.wait_for(Option::is_some).await.is_err() {
            return;
        }
        let lost = async {
            loop {
                let Some(until) = *valid_until.borrow_and_update() else { return pending().await };
                if !matches!(timeout_at(until, valid_until.changed()).await, Ok(Ok(()))) {
                    return;
                }
            }
        };
        tokio::select! {
            // After a pause, the loss must be noticed before any more work is done.
            biased;
            () = lost => {}
            () = work => {}
        }
    }

    /// Hands over at once, instead of when the Lease expires.
    pub async fn resign(self) {
        self.stand.send_replace(Stand::Resigning);
        let _ = self.ended.await;
    }
}
