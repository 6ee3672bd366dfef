//! `export`: an object's current bundle, checked against its status.

use runwitness_core::{
    Diagnostic::{self, BundleUnusable, InvalidOption},
    bundle::{self, Files},
    job::format,
    service::{ServiceId, plan},
    status::{Note, RENDERED, STALLED},
};
use runwitness_crds::Kind;

use super::{
    Outcome, Output,
    follow::{FollowArgs, Look, Named, current_status, kind_and_name, not_yet},
    options::Destination,
};
use crate::cluster::{ApiError, Cluster, Object};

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
    let exported =
        args.follow.until(&args.object, out, async |cluster, object| fetch(cluster, object, out).await);
    let Stored { files, digest, service } = exported.await??;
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
    out: &Output,
) -> Result<Look<Result<Stored, Diagnostic>>, ApiError> {
    let Some(status) = current_status(cluster, object).await? else { return Ok(not_yet(None)) };
    let (true, Some(current)) = (status.common.is_true(RENDERED), &status.bundles.bundle) else {
        let Some(stalled) = Note::read(&status.common, STALLED) else { return Ok(not_yet(Some(&status))) };
        out.note(&stalled.message);
        return Ok(Look::Done(Err(stalled.cause.diagnostic().unwrap_or(BundleUnusable))));
    };
    Ok(match cluster.files(&object.key.namespace, &current.reference.config_map_name).await? {
        Some(files) if bundle::hashes(&files) == current.artifacts => Look::Done(Ok(Stored {
            files,
            digest: current.reference.digest.clone(),
            service: object.service(),
        })),
        // The controller restores it.
        Some(_) | None => Look::NotYet("the ConfigMap is not the bundle".into()),
    })
}
