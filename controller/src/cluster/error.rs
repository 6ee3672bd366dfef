//! How a call to the Kubernetes API can fail. No error carries the server's text, which quotes values.

use std::fmt;

use runwitness_core::{
    Diagnostic::{ClusterDenied, ClusterUnavailable},
    Problem,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiError {
    NotFound,
    Conflict,
    /// Any other 4xx that trying again will not change by itself.
    Refused(u16),
    /// A 403 on a call that the commands make.
    Denied {
        verb: &'static str,
        resource: &'static str,
    },
    Unavailable,
}

impl ApiError {
    /// Says which permission a call needed, should it be denied.
    pub(super) fn needing(verb: &'static str, resource: &'static str) -> impl Fn(Self) -> Self {
        move |error| if error == Self::Refused(403) { Self::Denied { verb, resource } } else { error }
    }

    /// Whether trying again will not change it by itself.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Refused(_) | Self::Denied { .. })
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else { return Self::Unavailable };
        match status.code {
            404 => Self::NotFound,
            409 => Self::Conflict,
            code @ 400..=499 if code != 408 && code != 429 => Self::Refused(code),
            _ => Self::Unavailable,
        }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound => f.write_str("not found"),
            Self::Conflict => f.write_str("changed meanwhile"),
            Self::Refused(code) => write!(f, "refused with status {code}"),
            Self::Denied { verb, resource } => write!(f, "cannot {verb} {resource}"),
            Self::Unavailable => f.write_str("unreachable or failing"),
        }
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Denied { .. } => {
                ClusterDenied.at(format!("{error}, which the role runwitness-pipeline allows"))
            }
            _ => ClusterUnavailable.at(error.to_string()),
        }
    }
}

/// Absence is an answer, not a failure.
pub fn found<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(ApiError::NotFound) => Ok(None),
        other => other.map(Some),
    }
}
