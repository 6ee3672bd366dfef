//! A reply from Google, and how a read can fail.

use serde_json::Value;

use crate::{
    Consequence, Diagnostic, Problem,
    base::{
        json::{self, Refusal, items, text_of},
        names::{Number, ProjectId, is_match},
    },
    google::permission::Permission,
};

/// The body of a successful reply, or why there is none.
pub type Reply = Result<Vec<u8>, ReadError>;

/// Why a read gave no body. It carries none of Google's prose, so no value can leak.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReadError {
    NotFound,
    /// With the permission that the read needs, once the client has added it.
    Denied(Option<Permission>),
    /// A denial that no role would mend, in our own words.
    Blocked(&'static str),
    /// With what Google said of it, if that was well formed.
    ApiDisabled(Option<Box<DisabledApi>>),
    /// It is forbidden, so nothing was sent. With the entry that the access policy lacks, if that is why.
    NotAllowed(Option<Box<str>>),
    Throttled,
    /// A server error or a broken connection.
    Unavailable,
    TimedOut,
    /// The server's certificate is not trusted, or there are no roots to check it against.
    Untrusted,
    /// A redirect, or a client error with no meaning of its own.
    Refused,
    TooLarge,
    NoToken,
    GcloudMissing,
    CleanupUnconfirmed,
}

/// Google often means the caller's own project, and not the one that is read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DisabledApi {
    api: String,
    /// An id or a number.
    pub project: String,
}

impl ReadError {
    /// Classifies a status other than 200.
    pub fn from_response(status: u16, body: &[u8]) -> Self {
        match status {
            401 => Self::NoToken,
            403 => forbidden(body),
            404 => Self::NotFound,
            408 => Self::TimedOut,
            429 => Self::Throttled,
            500.. => Self::Unavailable,
            _ => Self::Refused,
        }
    }

    /// Whether the same read may well succeed later with nobody's help.
    pub fn may_pass(&self) -> bool {
        self.diagnostic().consequence() == Consequence::Retry
    }

    /// The diagnostic, with the permission or the API that is lacking.
    pub fn problem(&self) -> Problem {
        self.diagnostic().at_all(self.lacking())
    }

    pub(crate) fn lacking(&self) -> Option<String> {
        match self {
            Self::Denied(Some(permission)) => Some(permission.to_string()),
            Self::Blocked(why) => Some((*why).to_owned()),
            Self::NotAllowed(Some(entry)) => Some(entry.to_string()),
            Self::ApiDisabled(Some(disabled)) => {
                Some(format!("{} in project {}", disabled.api, disabled.project))
            }
            _ => None,
        }
    }

    /// The diagnostic for a check that is not an observation. The caller handles `NotFound` if it expects it.
    pub fn diagnostic(&self) -> Diagnostic {
        match self {
            Self::Denied(_) => Diagnostic::AccessDenied,
            Self::Blocked(_) => Diagnostic::AccessBlocked,
            Self::ApiDisabled(_) => Diagnostic::ApiDisabled,
            Self::NotAllowed(_) => Diagnostic::ProjectNotAllowed,
            Self::Throttled => Diagnostic::ReadThrottled,
            Self::Unavailable => Diagnostic::ReadFailed,
            Self::NotFound | Self::Refused | Self::TooLarge => Diagnostic::ReadRefused,
            Self::TimedOut => Diagnostic::ReadTimedOut,
            Self::Untrusted => Diagnostic::CertificateNotTrusted,
            Self::NoToken => Diagnostic::NoCredentials,
            Self::GcloudMissing => Diagnostic::GcloudMissing,
            Self::CleanupUnconfirmed => Diagnostic::CleanupUnconfirmed,
        }
    }
}

const BLOCKING_REASONS: [(&str, &str); 4] = [
    (
        "ACCESS_TOKEN_SCOPE_INSUFFICIENT",
        "the token's scopes are too narrow. Give the machine the scope cloud-platform",
    ),
    ("SECURITY_POLICY_VIOLATED", "VPC Service Controls forbid it. Read from inside the perimeter"),
    ("USER_PROJECT_DENIED", "the identity may not use its quota project"),
    ("BILLING_DISABLED", "the project's billing is disabled"),
];

/// Tells a disabled API from a denial, since both are a 403.
fn forbidden(body: &[u8]) -> ReadError {
    let reply = admit(body).unwrap_or_default();
    let details = items(&reply["error"]["details"]);
    let Some(detail) = details.iter().find(|detail| detail["reason"] == "SERVICE_DISABLED") else {
        let blocked = BLOCKING_REASONS
            .iter()
            .find(|(reason, _)| details.iter().any(|detail| detail["reason"] == *reason));
        return blocked.map_or(ReadError::Denied(None), |(_, why)| ReadError::Blocked(why));
    };
    let api = text_of(&detail["metadata"]["service"]);
    let project = text_of(&detail["metadata"]["consumer"]).trim_start_matches("projects/");
    let are_names = is_match!(r"^[a-z]{1,40}\.googleapis\.com$", api)
        && (ProjectId::parse(project).is_some() || Number::parse(project).is_some());
    ReadError::ApiDisabled(
        are_names.then(|| Box::new(DisabledApi { api: api.into(), project: project.into() })),
    )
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
