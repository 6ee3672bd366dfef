//! A `MigrationJobIntent`, in either of its forms.

use runwitness_crds::MigrationJobIntentSpec;

use super::{
    doubtful::{Doubtful, Found, doubtful_values, not_vouched_for},
    profile_form::intent::ProfileIntent,
};
use crate::{
    Problems,
    base::names::{LogicalId, ObjectName, SourceRevision},
    job::declared::DeclaredJob,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Intent {
    /// It names its resources by logical ids, which a profile binds.
    Profile(Box<ProfileIntent>),
    /// It holds Google's own Job.
    Job(Box<DeclaredJob>),
}

impl Intent {
    /// `name` is the object's name, which is the logical id unless the spec gives one.
    pub fn validate(name: &str, spec: &MigrationJobIntentSpec) -> Result<Self, Problems> {
        Ok(match &spec.job {
            Some(job) => Self::Job(Box::new(DeclaredJob::validate(name, spec, job)?)),
            None => Self::Profile(Box::new(ProfileIntent::validate(name, spec)?)),
        })
    }

    /// The values that may be credentials, and that nobody vouches for.
    pub fn doubtful_values(&self) -> Vec<Doubtful> {
        match self {
            Self::Job(declared) => not_vouched_for(doubtful_values(&declared.job), &declared.not_secret),
            Self::Profile(intent) => {
                let mut found = Found::default();
                found.look_at_command(&intent.image, intent.command.as_slice(), &intent.args, "");
                found.look_at_settings(&intent.env, "env");
                not_vouched_for(found.0, &intent.not_secret)
            }
        }
    }

    pub fn id(&self) -> &LogicalId {
        match self {
            Self::Profile(intent) => &intent.id,
            Self::Job(declared) => &declared.id,
        }
    }

    pub fn source_revision(&self) -> &SourceRevision {
        match self {
            Self::Profile(intent) => &intent.source_revision,
            Self::Job(declared) => &declared.source_revision,
        }
    }

    pub fn profile(&self) -> Option<&ObjectName> {
        match self {
            Self::Profile(intent) => Some(&intent.profile),
            Self::Job(_) => None,
        }
    }
}
