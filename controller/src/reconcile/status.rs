//! The one status writer.

use std::sync::Arc;

use runwitness_core::{
    Diagnostic::ObjectUnreadable,
    status::{AWAITING_APPLY, READY, Report, STALLED, Summary},
};
use runwitness_crds::{CommonStatus, ConditionStatus};
use serde::Serialize;

use super::Pass;
use crate::cluster::ApiError;

/// Derives the conditions, and writes the status if it changed. An Event marks a change of state.
pub async fn write<Status>(
    pass: &mut Pass<'_>,
    previous: &Status,
    status: &mut Status,
    report: Report,
) -> Result<(), ApiError>
where
    Status: Serialize + PartialEq + AsRef<CommonStatus> + AsMut<CommonStatus>,
{
    let Pass { context, object, now, .. } = pass;
    *status.as_mut() =
        report.into_status(previous.as_ref(), object.generation, object.requested_at.as_deref(), *now);
    if status == previous {
        return Ok(());
    }
    let written = context.cluster.write_status(object, status).await;
    // The API server refuses every write to an object whose stored types its rules cannot read.
    let unreadable =
        status.as_ref().condition(READY).filter(|ready| ready.reason == ObjectUnreadable.reason());
    if let (Err(ApiError::Refused(422)), Some(ready)) = (&written, unreadable) {
        context.events.publish(object, ready, true);
        tracing::warn!(object = %object.key, code = ObjectUnreadable.code(), "the status cannot be written");
        return Ok(());
    }
    let written = Arc::new(written?);

    let (before, after): (Summary, Summary) = (object.status(), written.status());
    let reason = |summary: &Summary| summary.headline().map(|condition| condition.reason.clone());
    if let Some(headline) =
        after.headline().filter(|_| before.state != after.state || reason(&before) != reason(&after))
    {
        let failing = headline.status == ConditionStatus::False && headline.reason != AWAITING_APPLY;
        context.events.publish(object, headline, failing || after.common.is_true(STALLED));
        let code = after.common.diagnostic_code.as_deref();
        tracing::info!(object = %object.key, state = after.state, reason = headline.reason, code, "changed");
    }
    context.cache.written(written.clone());
    *object = written;
    Ok(())
}
