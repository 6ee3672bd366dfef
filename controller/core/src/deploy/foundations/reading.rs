//! Reads from an API that the foundations may have yet to enable.

use serde_json::Value;

use crate::{
    Diagnostic::ServiceReplyMalformed,
    base::{
        json::text_of,
        names::{Number, Place},
    },
    deploy::service::ServiceIntent,
    google::{
        permission::GET_PROJECT,
        recording::{Halt, NotRead, Recording},
        reply::ReadError,
        request::{Host, Request},
    },
};

/// A resource, or `None` if it does not exist. Nothing exists behind an API that is still to be enabled.
pub(in crate::deploy) fn read(
    intent: &ServiceIntent,
    request: Request,
    recording: &Recording,
) -> Result<Option<Value>, Halt> {
    if intent.foundations.enable_apis
        && let Some(ReadError::ApiDisabled(disabled)) = recording.error(&request)
    {
        // The foundations enable APIs only in the service's project, and Google may mean the caller's.
        let is_own_project = match disabled {
            Some(disabled) => is_project(&disabled.project, &intent.id.place, recording)?,
            None => request.project == intent.id.place.project,
        };
        if is_own_project {
            return Ok(None);
        }
    }
    recording.resource(request)
}

/// A number that cannot be looked up is not taken for the project's.
fn is_project(id_or_number: &str, place: &Place, recording: &Recording) -> Result<bool, NotRead> {
    if Number::parse(id_or_number).is_none() {
        return Ok(place.is_project(id_or_number));
    }
    match project_number(place, recording) {
        Ok(number) => Ok(number.as_str() == id_or_number),
        Err(Halt::Problem(_)) => Ok(false),
        Err(Halt::NotRead(not_read)) => Err(not_read),
    }
}

pub(in crate::deploy) fn project_request(place: &Place) -> Request {
    let host = Host::Api("cloudresourcemanager.googleapis.com".into());
    Request::new(host, format!("/v3/projects/{}", place.project), place, "foundation", GET_PROJECT)
}

fn project_number(place: &Place, recording: &Recording) -> Result<Number, Halt> {
    number_in(&recording.resource(project_request(place))?.unwrap_or_default())
}

pub(in crate::deploy) fn number_in(project: &Value) -> Result<Number, Halt> {
    let number = text_of(&project["name"]).strip_prefix("projects/").and_then(Number::parse);
    Ok(number.ok_or(ServiceReplyMalformed)?)
}
