//! Binds intents of the profile form to their profile.

use super::{
    intent::{ProfileIntent, SecretUse},
    profile::{Network, Profile, Secret},
};
use crate::{
    Diagnostic::*,
    Problems,
    base::{diagnostic::Findings, names::*},
};

/// One or more jobs of one profile at one revision, sorted by logical id.
#[derive(Clone, Debug, PartialEq)]
pub struct BoundJobs {
    first: BoundJob,
    rest: Vec<BoundJob>,
}

/// An intent with every logical id resolved.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BoundJob {
    pub intent: ProfileIntent,
    pub place: Place,
    pub name: ResourceName,
    pub service_account: ServiceAccount,
    pub connection_secret: BoundSecret,
    pub additional_secrets: Vec<BoundSecret>,
    pub cloud_sql: Option<CloudSqlName>,
    pub network: Option<Network>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BoundSecret {
    pub id: LogicalId,
    pub variable: Variable,
    pub secret: Secret,
}

impl BoundJobs {
    pub fn bind(profile: &Profile, mut intents: Vec<ProfileIntent>) -> Result<Self, Problems> {
        let mut found = Findings::default();
        intents.sort_by(|a, b| a.id.cmp(&b.id));
        found.require(!intents.is_empty(), NoJobs, "jobs");
        for (one, next) in intents.iter().zip(intents.iter().skip(1)) {
            found.require(one.id != next.id, DuplicateJob, &next.id);
            found.require(one.source_revision == next.source_revision, RevisionMismatch, "sourceRevision");
        }
        let jobs: Vec<_> =
            intents.into_iter().filter_map(|intent| bind_job(profile, intent, &mut found)).collect();
        let mut jobs = jobs.into_iter();
        found.finish(|| Some(Self { first: jobs.next()?, rest: jobs.collect() }))
    }

    /// The first job. Its place, environment and revision are those of all.
    pub fn first(&self) -> &BoundJob {
        &self.first
    }

    pub fn jobs(&self) -> impl Iterator<Item = &BoundJob> + Clone {
        std::iter::once(&self.first).chain(&self.rest)
    }
}

impl BoundJob {
    pub fn secrets(&self) -> impl Iterator<Item = &BoundSecret> {
        std::iter::once(&self.connection_secret).chain(&self.additional_secrets)
    }

    pub fn environment_label(&self) -> String {
        self.intent.environment.to_ascii_lowercase()
    }
}

fn bind_job(profile: &Profile, intent: ProfileIntent, found: &mut Findings) -> Option<BoundJob> {
    found.require(intent.environment == profile.environment, EnvironmentMismatch, "environment");
    let name = found.take(profile.jobs.get(&intent.id), BindingMissing, &format!("jobs.{}", intent.id));
    let identity = &intent.service_identity;
    let account = found.take(
        profile.service_accounts.get(identity),
        BindingMissing,
        &format!("serviceAccounts.{identity}"),
    );

    let mut bind_secret = |SecretUse { id, variable }: &SecretUse| {
        let secret = found.take(profile.secrets.get(id), BindingMissing, &format!("secrets.{id}"))?;
        Some(BoundSecret { id: id.clone(), variable: variable.clone(), secret: secret.clone() })
    };
    let connection_secret = bind_secret(&intent.connection_secret);
    let additional_secrets = intent.additional_secrets.iter().filter_map(bind_secret).collect();

    let (mut cloud_sql, mut network) = (None, None);
    if intent.needs_socket {
        cloud_sql =
            found.take(profile.cloud_sql.clone(), CapabilityNotBound, "cloudSqlInstanceConnectionName");
    }
    if intent.needs_network {
        network = found.take(profile.network.clone(), CapabilityNotBound, "network");
    }

    Some(BoundJob {
        place: profile.place.clone(),
        name: name?.clone(),
        service_account: account?.clone(),
        connection_secret: connection_secret?,
        additional_secrets,
        cloud_sql,
        network,
        intent,
    })
}
