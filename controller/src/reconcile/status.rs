//! The one status writer.

use std::sync::Arc;

use runwitness_core::{
    Diagnostic::ObjectUnreadable,
    status::{Announcement, Report, Summary},
};
use runwitness_crds::CommonStatus;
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
    let note = report.note.clone();
    *status.as_mut() =
        report.into_status(previous.as_ref(), object.generation, object.requested_at.as_deref(), *now);
    if status == previous {
        return Ok(());
    }
    let written = match context.cluster.write_status(object, status).await {
        // The API server refuses every write to an object whose stored types its rules cannot read.
        Err(ApiError::Refused(422)) if note.cause.diagnostic() == Some(ObjectUnreadable) => {
            context.events.publish(object, ObjectUnreadable.reason(), &note.message, true);
            tracing::warn!(object = %object.key, code = ObjectUnreadable.code(), "the status cannot be written");
            return Ok(());
        }
        written => Arc::new(written?),
    };

    let (before, after): (Summary, Summary) = (object.status(), written.status());
    if let Some(Announcement { condition, is_warning }) = after.announcement(&before) {
        context.events.publish(object, &condition.reason, &condition.message, is_warning);
        let code = after.common.diagnostic_code.as_deref();
        tracing::info!(object = %object.key, state = after.state, reason = condition.reason, code, "changed");
    }
    context.cache.written(&written);
    *object = written;
    Ok(())
}
