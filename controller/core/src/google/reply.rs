//! A reply from Google, and how a read can fail.

use serde_json::Value;

use crate::{
    Consequence, Diagnostic,
    base::json::{self, Refusal, items},
};

/// The body of a successful reply, or why there is none.
pub type Reply = Result<Vec<u8>, ReadError>;

/// Why a read gave no body. It carries no text, so none can leak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadError {
    NotFound,
    Denied,
    ApiDisabled,
    /// The access policy forbids it, so nothing was sent.
    NotAllowed,
    Throttled,
    /// A server error or a broken connection.
    Unavailable,
    TimedOut,
    /// A redirect, or a client error with no meaning of its own.
    Refused,
    TooLarge,
    NoToken,
    GcloudMissing,
    CleanupUnconfirmed,
}

impl ReadError {
    /// Classifies a status other than 200.
    pub fn from_response(status: u16, body: &[u8]) -> Self {
        match status {
            401 => Self::NoToken,
            403 if says_service_disabled(body) => Self::ApiDisabled,
            403 => Self::Denied,
            404 => Self::NotFound,
            408 => Self::TimedOut,
            429 => Self::Throttled,
            500.. => Self::Unavailable,
            _ => Self::Refused,
        }
    }

    /// Whether the same read may well succeed later with nobody's help.
    pub fn may_pass(self) -> bool {
        self.diagnostic().consequence() == Consequence::Retry
    }

    /// The diagnostic for a check that is not an observation. The caller handles `NotFound` if it expects it.
    pub fn diagnostic(self) -> Diagnostic {
        match self {
            Self::Denied => Diagnostic::AccessDenied,
            Self::ApiDisabled => Diagnostic::ApiDisabled,
            Self::NotAllowed => Diagnostic::ProjectNotAllowed,
            Self::Throttled => Diagnostic::ReadThrottled,
            Self::Unavailable => Diagnostic::ReadFailed,
            Self::NotFound | Self::Refused | Self::TooLarge => Diagnostic::ReadRefused,
            Self::TimedOut => Diagnostic::ReadTimedOut,
            Self::NoToken => Diagnostic::NoCredentials,
            Self::GcloudMissing => Diagnostic::GcloudMissing,
            Self::CleanupUnconfirmed => Diagnostic::CleanupUnconfirmed,
        }
    }
}

fn says_service_disabled(body: &[u8]) -> bool {
    admit(body).is_ok_and(|reply| {
        items(&reply["error"]["details"]).iter().any(|detail| detail["reason"] == "SERVICE_DISABLED")
    })
}

/// Admits the body of a reply from Google.
pub fn admit(body: &[u8]) -> Result<Value, Refusal> {
    json::admit(body, json::MAX_REPLY_BYTES)
}

/// Admits a reply that was saved to a file, as JSON or as the YAML that gcloud prints by default.
pub fn admit_saved(bytes: &[u8]) -> Result<Value, Refusal> {
    let text = json::file_text(bytes, json::MAX_REPLY_BYTES)?;
    if text.trim_start().starts_with('{') {
        return admit(text.as_bytes());
    }
    let documents = crate::base::yaml::gcloud_documents(bytes, json::MAX_REPLY_BYTES)?;
    match <[Value; 1]>::try_from(documents) {
        Ok([only]) => json::rebound(only),
        // No reader takes a list for a resource.
        Err(several) => json::rebound(Value::Array(several)),
    }
}
