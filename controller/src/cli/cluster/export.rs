//! `export`: an object's current bundle, checked against its status.

use runwitness_core::{
    Diagnostic::{self, BundleUnusable, InvalidOption},
    bundle::{self, Files, retention},
    deploy::plan,
    google::service::ServiceId,
    job::format,
    status::{
        Note, RENDERED, STALLED, Summary,
        look::{Look, not_yet, other_bundle},
    },
};
use runwitness_crds::{BundleRef, Kind};

use super::follow::{FollowArgs, Named, current_status, kind_and_name, not_reconciled};
use crate::{
    cli::{
        Outcome, Output,
        options::{Destination, source_revision},
    },
    cluster::{ApiError, Cluster, Object},
};

#[derive(clap::Args)]
pub struct Args {
    /// The object, such as mji/migrate
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name)]
    object: Named,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    follow: FollowArgs,
}

/// A bundle, as its ConfigMap holds it.
struct Stored {
    files: Files,
    digest: String,
    /// The service that it is a plan for. A bundle of jobs has none.
    service: Option<ServiceId>,
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    if matches!(args.object.kind, Kind::BindingProfile | Kind::ExecutionObservation) {
        return Err(InvalidOption.at("KIND: this kind has no bundle").into());
    }
    let exported = match &args.follow.bundle_digest {
        // A bundle that is kept may be of an earlier revision than the object is at.
        Some(digest) if matches!(args.object.kind, Kind::MigrationJobIntent | Kind::DeploymentIntent) => {
            let mut follow = args.follow.clone();
            let revision = follow.source_revision.take().as_deref().map(source_revision).transpose()?;
            let look = async |cluster: &Cluster, object: &Object| {
                fetch_kept(cluster, object, digest, revision.as_deref()).await
            };
            follow.until(&args.object, out, look).await?
        }
        digest => {
            let look = async |cluster: &Cluster, object: &Object| {
                fetch(cluster, object, digest.as_deref(), out).await
            };
            args.follow.until(&args.object, out, look).await?
        }
    };
    let Stored { files, digest, service } = exported?;
    match service {
        Some(service) => {
            plan::check_files(&files, &digest, &service)?;
            args.destination.write_service(&files, &digest, out)
        }
        None => args.destination.write_jobs(&format::open(&files, &digest).ok_or(BundleUnusable)?, out),
    }
}

/// It is done with the bundle, or with the reason why there will be none.
async fn fetch(
    cluster: &Cluster,
    object: &Object,
    digest: Option<&str>,
    out: &Output,
) -> Result<Look<Result<Stored, Diagnostic>>, ApiError> {
    let Some(status) = current_status(cluster, object).await? else { return Ok(not_reconciled(object)) };
    let (true, Some(current)) = (status.common.is_true(RENDERED), &status.bundles.bundle) else {
        let Some(stalled) = Note::read(&status.common, STALLED) else { return Ok(not_yet(&status)) };
        out.explain_verdict(&stalled.message, None);
        return Ok(Look::Done(Err(stalled.cause.diagnostic().unwrap_or(BundleUnusable))));
    };
    if let Some(wanted) = digest.filter(|digest| *digest != current.reference.digest) {
        return Ok(other_bundle(Some(&current.reference.digest), wanted));
    }
    Ok(match cluster.files(&object.key.namespace, &current.reference.config_map_name).await? {
        Some(files) if bundle::hashes(&files) == current.artifacts => Look::Done(Ok(Stored {
            files,
            digest: current.reference.digest.clone(),
            service: object.service(),
        })),
        // The controller restores it.
        Some(_) | None => {
            Look::NotYet("its ConfigMap is absent or altered, until the controller restores it".into())
        }
    })
}

/// The same for any bundle of jobs that is kept. A service's earlier plan has been withdrawn, so it is never given.
async fn fetch_kept(
    cluster: &Cluster,
    object: &Object,
    digest: &str,
    revision: Option<&str>,
) -> Result<Look<Result<Stored, Diagnostic>>, ApiError> {
    let status: Summary = object.status();
    let is_it = |kept: &&BundleRef| {
        kept.digest == digest && revision.is_none_or(|revision| kept.source_revision == revision)
    };
    let Some(kept) = retention::retained(&status.bundles).find(is_it) else {
        return Ok(other_bundle(
            status.bundles.bundle.as_ref().map(|it| it.reference.digest.as_str()),
            digest,
        ));
    };
    Ok(match cluster.files(&object.key.namespace, &kept.config_map_name).await? {
        Some(files) => Look::Done(Ok(Stored { files, digest: digest.to_owned(), service: None })),
        None => Look::NotYet("the ConfigMap of that bundle is absent".into()),
    })
}
