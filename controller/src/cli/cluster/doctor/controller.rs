//! Whether a controller is at work on a namespace, as far as can be seen without writing anything.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_core::{Diagnostic::NoController, Problem, status::Summary};
use runwitness_crds::Kind;
use tokio::time::sleep;

use crate::{
    cluster::{ApiError, Cluster, MANAGER, Object},
    runtime::Scope,
};

/// A running controller answers an edit within this many looks, which are half a second apart.
const LOOKS: usize = 8;

pub enum Seen {
    HoldingItsLease,
    /// It may run without a Lease, or this identity may not read that.
    NothingAmiss,
}

pub async fn check(cluster: &Cluster, namespace: &str, lease_namespace: &str) -> Result<Seen, Problem> {
    let mut objects = Vec::new();
    for kind in Kind::ALL {
        match cluster.list(kind, Some(namespace)).await {
            Err(error) if kind.is_optional() && error.is_refusal() => {}
            listed => objects.extend(listed?),
        }
    }
    if let Some(behind) = objects.iter().find(|object| is_behind(object))
        && stays_behind(cluster, behind).await?
    {
        let (kind, name) = (behind.key.kind.name(), &behind.key.name);
        return Err(
            NoController.at(format!("{kind}/{name} in namespace {namespace} has not been reconciled"))
        );
    }

    let Ok(leases) = cluster.leases(lease_namespace, Timestamp::now()).await else {
        return Ok(Seen::NothingAmiss);
    };
    let is_ours = |name: &str| name == MANAGER || name.starts_with(&format!("{MANAGER}-"));
    if leases.iter().any(|lease| is_ours(&lease.name) && lease.is_held) {
        return Ok(Seen::HoldingItsLease);
    }
    // A Lease with another name may be that of a controller for other namespaces.
    let only_here = Scope { namespaces: vec![namespace.into()], selector: None }.lease_name();
    match leases.iter().find(|lease| lease.name == MANAGER || lease.name == only_here) {
        Some(lease) => {
            Err(NoController
                .at(format!("nobody holds the Lease {} in namespace {lease_namespace}", lease.name)))
        }
        None if objects.is_empty() => {
            Err(NoController.at(format!("there is no Lease in namespace {lease_namespace}")))
        }
        None => Ok(Seen::NothingAmiss),
    }
}

fn is_behind(object: &Object) -> bool {
    !object.deleting && object.status::<Summary>().common.observed_generation != Some(object.generation)
}

async fn stays_behind(cluster: &Cluster, object: &Object) -> Result<bool, ApiError> {
    for _ in 0..LOOKS {
        sleep(Duration::from_millis(500)).await;
        if !cluster.object(&object.key).await?.as_ref().is_some_and(is_behind) {
            return Ok(false);
        }
    }
    Ok(true)
}
