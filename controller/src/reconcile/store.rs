//! The one bundle store: immutable ConfigMaps, each owned by the object that it was rendered for.

use runwitness_core::{
    Diagnostic::*,
    bundle::{Bundle, retention},
};
use runwitness_crds::BundleStatus;

use super::{Obstacle, Pass};
use crate::cluster::{ApiError, Cluster, Object, config_map::ConfigMap};

/// Makes sure that the bundle's ConfigMap exists with exactly its bytes, then makes it the current one.
pub async fn publish(
    pass: &mut Pass<'_>,
    status: &mut BundleStatus,
    bundle: &Bundle,
    source_revision: &str,
    pinned: &[String],
) -> Result<(), Obstacle> {
    if !bundle.fits_config_map() {
        return Err(BundleTooLarge.into());
    }
    let Pass { context, object: owner, .. } = pass;
    let name = retention::config_map_name(owner.key.kind, &owner.key.name, &bundle.digest);
    let key = (owner.key.namespace.clone(), name.as_str().into());
    if !context.cache.is_verified(&key, owner) {
        let expected = context.cache.has_map(&key);
        context.cache.begin_write(&key, owner);
        let written = write(&context.cluster, owner, &name, bundle, expected).await;
        context.cache.end_write(
            &key,
            &owner.key,
            written.as_ref().ok().and_then(Option::as_ref).map(ConfigMap::version),
        );
        let refusal = match written {
            Ok(Some(_)) => None,
            Ok(None) => Some(ConfigMapNotOurs),
            Err(ApiError::Refused(_)) => Some(ConfigMapNotWritable),
            Err(error) => return Err(Obstacle::Api(error)),
        };
        if let Some(refusal) = refusal {
            pass.obstructed = true;
            return Err(refusal.at(name).into());
        }
    }
    retention::advance(status, bundle, name, source_revision, pinned);
    Ok(())
}

/// `None` if the name is taken by a ConfigMap that is not ours.
async fn write(
    cluster: &Cluster,
    owner: &Object,
    name: &str,
    bundle: &Bundle,
    expected: bool,
) -> Result<Option<ConfigMap>, ApiError> {
    let namespace = &owner.key.namespace;
    let create = || cluster.create_config_map(owner, name, &bundle.files);
    if !expected {
        match create().await {
            // A full quota refuses even a name that exists.
            Err(ApiError::Conflict | ApiError::Refused(_)) => {}
            created => return created.map(Some),
        }
    }
    let Some(found) = cluster.config_map(namespace, name).await? else { return create().await.map(Some) };
    let (owned, orphaned) = match found.owner() {
        Some((key, uid)) => (uid == owner.uid, key == owner.key),
        None => (false, !found.has_owners()),
    };
    let identical = found.holds(&bundle.files);
    if owned && identical && found.immutable && found.is_labelled() {
        Ok(Some(found))
    } else if identical && (owned || orphaned && found.is_labelled()) {
        cluster.claim_config_map(owner, &found).await.map(Some)
    } else if owned {
        cluster.delete_config_map(namespace, name, found.version()).await?;
        create().await.map(Some)
    } else {
        Ok(None)
    }
}

/// Deletes the object's ConfigMaps that its stored status does not retain.
pub async fn prune(pass: &Pass<'_>, status: &BundleStatus) -> Result<(), ApiError> {
    let Pass { context, object: owner, .. } = pass;
    let mut surplus = context.cache.maps_of(owner);
    surplus.retain(|(name, _)| retention::retained(status).all(|kept| kept.config_map_name != **name));
    if surplus.is_empty() {
        return Ok(());
    }
    // A stale status would not know the newest bundle.
    if context.cluster.object(&owner.key).await?.is_none_or(|live| live.version != owner.version) {
        return Err(ApiError::Conflict);
    }
    for (name, version) in surplus {
        context.cluster.delete_config_map(&owner.key.namespace, &name, version).await?;
    }
    Ok(())
}
