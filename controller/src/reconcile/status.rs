//! The one status writer.

use std::sync::Arc;

use runwitness_core::{
    Diagnostic::{ObjectUnreadable, StatusUnreadable},
    Problem,
    base::json::{items, members},
    status::{Announcement, Gate, READY, Report, Summary},
};
use runwitness_crds::CommonStatus;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Context, Pass};
use crate::cluster::{ApiError, Object};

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

    announce(context, object, &written);
    context.cache.written(&written);
    *object = written;
    Ok(())
}

/// The Event and the log record of a change of state.
pub fn announce(context: &Context, before: &Object, after: &Object) {
    let status: Summary = after.status();
    if let Some(Announcement { condition, is_warning }) = status.announcement(&before.status()) {
        context.events.publish(after, &condition.reason, &condition.message, is_warning);
        let code = status.common.diagnostic_code.as_deref();
        tracing::info!(object = %after.key, state = status.state, reason = condition.reason, code, "changed");
    }
}

/// Keeps all of a status that a newer version wrote. But nothing here can keep it true, so it must not stay Ready.
pub async fn withdraw_unreadable(pass: &Pass<'_>) -> Result<(), ApiError> {
    let Pass { context, object, now, .. } = pass;
    tracing::warn!(object = %object.key, code = StatusUnreadable.code(), "the stored status cannot be read");
    let mut stored: Value = object.status();
    let is_ready = |condition: &Value| condition["type"] == READY && condition["status"] == "True";
    if items(&stored["conditions"]).iter().any(is_ready) {
        let report = Report::new(Gate::Waiting, StatusUnreadable);
        let common = json!(report.into_status(&CommonStatus::default(), object.generation, None, *now));
        for (key, value) in members(&common) {
            stored[key] = value.clone();
        }
        context.cluster.write_status(object, &stored).await?;
        context.events.publish(
            object,
            StatusUnreadable.reason(),
            &Problem::from(StatusUnreadable).to_string(),
            true,
        );
    }
    Ok(())
}
