//! `export`: an object's current bundle, checked against its status.

use runwitness_core::{
    Diagnostic::{self, BundleUnusable, InvalidOption},
    bundle,
    job::format,
    service::plan,
    status::{RENDERED, STALLED},
};
use runwitness_crds::Kind;

use super::{
    Outcome, Output,
    follow::{FollowArgs, Look, current_status, kind_and_name, not_yet},
    options::Destination,
};

#[derive(clap::Args)]
pub struct Args {
    /// The object, such as mji/migrate
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name)]
    object: (Kind, String),
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    follow: FollowArgs,
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    if matches!(args.object.0, Kind::BindingProfile | Kind::ExecutionObservation) {
        return Err(InvalidOption.at("KIND: this kind has no bundle").into());
    }
    let exported = args.follow.until(&args.object, out, async |cluster, object| {
        let Some(status) = current_status(cluster, object).await? else { return Ok(not_yet(None)) };
        let Some(current) = status.bundles.bundle.as_ref().filter(|_| status.common.is_true(RENDERED)) else {
            let Some(stalled) = status.common.condition(STALLED) else { return Ok(not_yet(Some(&status))) };
            out.note(&stalled.message);
            let code = status.common.diagnostic_code.as_deref().unwrap_or_default();
            return Ok(Look::Done(Err(
                Diagnostic::from_status(code, &stalled.reason).unwrap_or(BundleUnusable)
            )));
        };
        let files = cluster.files(&object.key.namespace, &current.reference.config_map_name).await?;
        Ok(match files.filter(|files| bundle::hashes(files) == current.artifacts) {
            Some(files) => Look::Done(Ok((files, current.reference.digest.clone(), object.service()))),
            // The controller restores it.
            None => Look::NotYet("the ConfigMap is not the bundle".into()),
        })
    });
    match exported.await?? {
        (files, digest, Some(service)) => {
            plan::check_files(&files, &digest, &service)?;
            args.destination.write_service(&files, &digest, out)
        }
        (files, digest, None) => {
            args.destination.write_jobs(&format::open(&files, &digest).ok_or(BundleUnusable)?, out)
        }
    }
}
