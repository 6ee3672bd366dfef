//! Follows an object until it is at the release that a pipeline is working on. Every read is uncached.

use std::time::Duration;

use runwitness_core::{
    Diagnostic::{InvalidOption, WaitTimedOut},
    Problem,
    base::{diagnostic::shown, json::text_of, names::Digest},
    status::{
        Summary, is_requested,
        look::{self, Look},
    },
};
use runwitness_crds::Kind;
use tokio::time::{sleep, timeout};

use super::absence::{self, Absence};
use crate::{
    cli::{
        Output,
        options::{self, ClusterArgs},
    },
    cluster::{ApiError, Cluster, Key, Object},
};

const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// An object as the command line names it.
#[derive(Clone)]
pub struct Named {
    pub kind: Kind,
    pub name: String,
}

/// `KIND/NAME`, with any spelling of the kind that kubectl accepts.
pub fn kind_and_name(text: &str) -> Result<Named, String> {
    let (kind, name) = text.split_once('/').ok_or("expected KIND/NAME, such as exo/migrate")?;
    Ok(Named { kind: options::kind(kind)?, name: options::object_name(name)? })
}

/// An observation, with or without its kind.
pub fn observation_name(text: &str) -> Result<String, &'static str> {
    match kind_and_name(text) {
        Ok(Named { kind: Kind::ExecutionObservation, name }) => Ok(name),
        _ => options::object_name(text),
    }
}

#[derive(Clone, clap::Args)]
pub struct FollowArgs {
    /// Wait until the object is at this revision. Without it, a pipeline that outruns the sync gets the last release
    #[arg(long, value_name = "SHA")]
    pub source_revision: Option<String>,
    /// Act on exactly this bundle, whose digest render prints. One revision can have several
    #[arg(long, value_name = "DIGEST", value_parser = |text: &str| Digest::parse(text).ok_or("expected sha256: and 64 hex digits"))]
    pub bundle_digest: Option<Digest>,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = options::duration)]
    timeout: Duration,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl FollowArgs {
    /// Calls `look` on the object, whenever it is at the revision, until that is done or the time is up.
    pub async fn until<T>(
        &self,
        Named { kind, name }: &Named,
        out: &Output,
        mut look: impl AsyncFnMut(&Cluster, &Object) -> Result<Look<T>, ApiError>,
    ) -> Result<T, Problem> {
        let revision = self.source_revision.as_deref().map(options::source_revision).transpose()?;
        if revision.is_some() && !kind.has_source_revision() {
            return Err(InvalidOption.at("--source-revision: this kind has none"));
        }
        let (cluster, namespace) = self.cluster.connect().await?;
        let key = Key::new(*kind, &namespace, name);
        out.is_about(&key);

        // What to report if the time runs out now.
        let mut at_timeout = Err(WaitTimedOut.at("the API server has not answered"));
        let follow = async {
            let (mut pause, mut absent) = (Duration::from_millis(50), None);
            loop {
                let looked = match cluster.object(&key).await {
                    Ok(Some(object)) => match other_revision(&object, revision.as_deref()) {
                        Some(found) => Ok(Look::NotYet(found)),
                        None => look(&cluster, &object).await,
                    },
                    Ok(None) => {
                        if absent.is_none() {
                            match absence::explain(&cluster, &key).await {
                                Absence::Hopeless(problem) => return Err(problem),
                                Absence::SoFar(found) => absent = Some(found),
                            }
                        }
                        Ok(Look::NotYet(absent.clone().unwrap_or_default()))
                    }
                    Err(error) => Err(error),
                };
                match looked {
                    Ok(Look::Done(result)) => return Ok(result),
                    Ok(Look::NotYet(awaited)) => {
                        out.progress(&awaited);
                        at_timeout = Err(WaitTimedOut.at(awaited));
                    }
                    Ok(Look::SoFar(awaited, result)) => {
                        out.progress(&awaited);
                        at_timeout = Ok(result);
                    }
                    Err(error) if error.is_refusal() => return Err(error.into()),
                    Err(error) => {
                        out.progress(format_args!("the API server: {error}"));
                        at_timeout = Err(error.into());
                    }
                }
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        };
        let ended = timeout(self.timeout, follow).await;
        ended.unwrap_or(at_timeout)
    }
}

/// The object's status, if it describes the live objects and answers any request for a check.
pub async fn current_status(cluster: &Cluster, object: &Object) -> Result<Option<Summary>, ApiError> {
    let status: Summary = object.status();
    let current = !is_requested(&status.common, object.requested_at.as_deref())
        && cluster.has_current_status(object, &status.common, &status.bundles.inputs).await?;
    Ok(current.then_some(status))
}

fn other_revision(object: &Object, wanted: Option<&str>) -> Option<String> {
    let spec = object.untyped_spec();
    let wanted = wanted?;
    if spec["sourceRevision"].is_null() {
        return Some(format!("it has no sourceRevision, and {wanted} is awaited"));
    }
    let found = shown(text_of(&spec["sourceRevision"]));
    (found != wanted).then(|| format!("it is at the revision {found}, and not {wanted}"))
}

/// What is awaited of an object whose status is not current.
pub fn not_reconciled<T>(object: &Object) -> Look<T> {
    look::not_reconciled(&object.status::<Summary>().common, object.generation)
}
