//! The one bundle store: immutable ConfigMaps, each owned by the object that it was rendered for.

use runwitness_core::{
    Diagnostic::*,
    bundle::{Bundle, retention, takeover::Takeover},
};
use runwitness_crds::BundleStatus;

use super::{Obstacle, Pass};
use crate::cluster::{ApiError, Cluster, Namespaced, Object, config_map};

/// Makes sure that the bundle's ConfigMap exists with exactly its bytes, then makes it the current one.
pub async fn publish(
    pass: &Pass<'_>,
    status: &mut BundleStatus,
    bundle: &Bundle,
    source_revision: &str,
    pinned: &[String],
) -> Result<(), Obstacle> {
    if !bundle.fits_config_map() {
        return Err(BundleTooLarge.into());
    }
    let (owner, ledger) = (&pass.object, &pass.context.cache.bundles);
    let name = retention::config_map_name(owner.key.kind, &owner.key.name, &bundle.digest);
    let map = Namespaced::beside(&owner.key, &name);
    if !ledger.is_verified(&map, owner) {
        let is_known = ledger.has(&map);
        ledger.begin_write(&map, owner);
        match write(&pass.context.cluster, owner, &name, bundle, is_known).await {
            Ok(version) => ledger.finish_write(&map, &owner.key, version),
            Err(obstacle) => {
                ledger.abandon_write(&map);
                return Err(obstacle);
            }
        }
    }
    retention::advance(status, bundle, name, source_revision, pinned);
    Ok(())
}

/// Returns the version of the ConfigMap that holds the bundle. `is_known` says that one of this name was seen.
async fn write(
    cluster: &Cluster,
    owner: &Object,
    name: &str,
    bundle: &Bundle,
    is_known: bool,
) -> Result<u64, Obstacle> {
    let obstacle = |error: ApiError| {
        if error.is_refusal() {
            Obstacle::Refused(ConfigMapNotWritable.at(name))
        } else {
            Obstacle::Api(error)
        }
    };
    let create = || cluster.create_config_map(owner, name, &bundle.files);
    if !is_known {
        match create().await {
            // A full quota refuses even a name that exists.
            Err(ApiError::Conflict | ApiError::Refused(_)) => {}
            created => return created.map_err(obstacle),
        }
    }
    let namespace = &owner.key.namespace;
    let Some(found) = cluster.config_map(namespace, name).await.map_err(obstacle)? else {
        return create().await.map_err(obstacle);
    };
    let version = config_map::version_of(&found.metadata);
    match config_map::occupant(&found, owner, &bundle.files).takeover() {
        Takeover::Keep => Ok(version),
        Takeover::Claim => cluster.claim_config_map(owner, name, version).await.map_err(obstacle),
        Takeover::Replace => {
            cluster.delete_config_map(namespace, name, version).await.map_err(obstacle)?;
            create().await.map_err(obstacle)
        }
        Takeover::LeaveAlone => Err(Obstacle::Refused(ConfigMapNotOurs.at(name))),
    }
}

/// Deletes the object's ConfigMaps that its stored status does not retain.
pub async fn prune(pass: &Pass<'_>, status: &BundleStatus) -> Result<(), ApiError> {
    let Pass { context, object: owner, .. } = pass;
    let mut surplus = context.cache.bundles.owned_by(owner);
    surplus.retain(|map| retention::retained(status).all(|kept| kept.config_map_name != *map.name));
    if surplus.is_empty() {
        return Ok(());
    }
    // A stale status would not know the newest bundle.
    if context.cluster.object(&owner.key).await?.is_none_or(|live| live.version != owner.version) {
        return Err(ApiError::Conflict);
    }
    for map in surplus {
        context.cluster.delete_config_map(&owner.key.namespace, &map.name, map.version).await?;
    }
    Ok(())
}
