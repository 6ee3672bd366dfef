//! What a condition says, and why.

use runwitness_crds::CommonStatus;

use crate::{Diagnostic, Problem};

const AWAITING_APPLY: &str = "AwaitingApply";

/// Why a condition is as it is. Decisions look at this, and never at a condition's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Valid,
    Rendered,
    Matched,
    Diagnosed(Diagnostic),
    /// A difference from a spec that has never been matched. No alert pages on it.
    AwaitingApply(Diagnostic),
    Proven,
    /// A Release that was proven, and whose place a newer build has taken.
    Superseded(Diagnostic),
    /// A Release that was proven, and for another cause no longer is.
    Drifted(Diagnostic),
}

impl Cause {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Valid => "Valid",
            Self::Rendered => "Rendered",
            Self::Matched => "Matched",
            Self::Diagnosed(diagnostic) => diagnostic.reason(),
            Self::AwaitingApply(_) => AWAITING_APPLY,
            Self::Proven => "Proven",
            Self::Superseded(_) => "Superseded",
            Self::Drifted(_) => "Drifted",
        }
    }

    /// `None` for a healthy state.
    pub fn diagnostic(self) -> Option<Diagnostic> {
        match self {
            Self::Valid | Self::Rendered | Self::Matched | Self::Proven => None,
            Self::Diagnosed(diagnostic)
            | Self::AwaitingApply(diagnostic)
            | Self::Superseded(diagnostic)
            | Self::Drifted(diagnostic) => Some(diagnostic),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub cause: Cause,
    pub message: String,
}

impl Note {
    pub fn new(cause: Cause, message: &str) -> Self {
        Self { cause, message: message.into() }
    }

    pub fn rendered() -> Self {
        Self::new(Cause::Rendered, "The bundle is rendered from the current spec.")
    }

    pub fn awaiting_apply(problem: &Problem) -> Self {
        Self { cause: Cause::AwaitingApply(problem.diagnostic), message: problem.to_string() }
    }

    /// Reads a stored condition. This is the only place where a reason or a code is turned back into a type.
    /// A code that this version does not know gives `None`, as a condition that is absent does.
    pub fn read(status: &CommonStatus, condition_type: &str) -> Option<Self> {
        let condition = status.condition(condition_type)?;
        let diagnostic = || Diagnostic::from_status(status.diagnostic_code.as_deref()?, &condition.reason);
        let cause = match condition.reason.as_str() {
            "Valid" => Cause::Valid,
            "Rendered" => Cause::Rendered,
            "Matched" => Cause::Matched,
            AWAITING_APPLY => Cause::AwaitingApply(diagnostic()?),
            "Proven" => Cause::Proven,
            // Other kinds have diagnostics with these two reasons.
            reason if diagnostic()?.reason() == reason => Cause::Diagnosed(diagnostic()?),
            "Superseded" => Cause::Superseded(diagnostic()?),
            "Drifted" => Cause::Drifted(diagnostic()?),
            _ => Cause::Diagnosed(diagnostic()?),
        };
        Some(Self::new(cause, &condition.message))
    }
}

impl From<&Problem> for Note {
    fn from(problem: &Problem) -> Self {
        Self { cause: Cause::Diagnosed(problem.diagnostic), message: problem.to_string() }
    }
}

impl From<Diagnostic> for Note {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::from(&Problem::from(diagnostic))
    }
}
