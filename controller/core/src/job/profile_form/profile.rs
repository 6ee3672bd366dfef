//! Validates a binding profile, from its kind or from a bare JSON file.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::{BindingProfileSpec, NetworkSpec, SecretSpec, rules};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Diagnostic::*,
    Problems,
    base::{
        diagnostic::{Findings, child_path},
        json::{self, Misfit, Refusal},
        names::*,
        validate::environment,
    },
};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    pub environment: Environment,
    pub place: Place,
    pub jobs: BTreeMap<LogicalId, ResourceName>,
    pub cloud_sql: Option<CloudSqlName>,
    pub network: Option<Network>,
    pub service_accounts: BTreeMap<LogicalId, ServiceAccount>,
    pub secrets: BTreeMap<LogicalId, Secret>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Network {
    pub route: Route,
    pub egress: Egress,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Route {
    Direct { network: NetworkPath, subnetwork: SubnetworkPath, tags: BTreeSet<ResourceName> },
    Connector(ConnectorPath),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Egress {
    PrivateRangesOnly,
    AllTraffic,
}

impl Egress {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "PRIVATE_RANGES_ONLY" => Some(Self::PrivateRangesOnly),
            "ALL_TRAFFIC" => Some(Self::AllTraffic),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Secret {
    pub id: SecretId,
    pub pinned: Option<Number>,
}

impl Secret {
    pub fn version(&self) -> &str {
        self.pinned.as_ref().map_or("latest", Number::as_str)
    }
}

impl Profile {
    pub fn validate(spec: &BindingProfileSpec) -> Result<Self, Problems> {
        let mut found = Findings::default();
        found.require(spec.schema_version == "1.0", ProfileSchemaVersion, "schemaVersion");
        let environment = environment(&spec.environment, &mut found);
        let project = found.take(ProjectId::parse(&spec.project), InvalidIdentifier, "project");
        let number = (spec.project_number.as_ref())
            .and_then(|number| found.take(Number::from_scalar(number), InvalidIdentifier, "projectNumber"));
        let region = found.take(Region::parse(&spec.region), InvalidIdentifier, "region");

        found.require(spec.jobs.len() <= rules::MAX_JOBS, ProfileMalformed, "jobs: more than 256");
        let jobs = by_logical_id(&spec.jobs, "jobs", &mut found, |name, path, found| {
            found.take(ResourceName::parse(name), InvalidIdentifier, path)
        });
        let distinct_names = spec.jobs.values().collect::<BTreeSet<_>>().len();
        found.require(distinct_names == spec.jobs.len(), DuplicateJobName, "jobs");

        let cloud_sql = spec.cloud_sql_instance_connection_name.as_ref().and_then(|name| {
            found.take(CloudSqlName::parse(name), InvalidCloudSqlName, "cloudSqlInstanceConnectionName")
        });
        let network = spec.network.as_ref().and_then(|spec| network(spec, &mut found));
        let service_accounts =
            by_logical_id(&spec.service_accounts, "serviceAccounts", &mut found, |email, path, found| {
                found.take(ServiceAccount::parse(email), InvalidServiceAccount, path)
            });
        let secrets = by_logical_id(&spec.secrets, "secrets", &mut found, secret);

        found.finish(|| {
            let place = Place { project: project?, number, region: region? };
            Some(Self {
                environment: environment?,
                place,
                jobs,
                cloud_sql,
                network,
                service_accounts,
                secrets,
            })
        })
    }

    /// Reads the closed profile object from a bare JSON file.
    pub fn from_json(bytes: &[u8]) -> Result<Self, Problems> {
        let text = json::file_text(bytes, json::MAX_FILE_BYTES);
        let value =
            text.and_then(|text| json::admit(text.as_bytes(), json::MAX_FILE_BYTES)).map_err(|refusal| {
                match refusal {
                    Refusal::DuplicateKey { .. } => DuplicateProperty.at(refusal.to_string()),
                    _ => ProfileMalformed.at(refusal.to_string()),
                }
            })?;
        if !value.is_object() {
            return Err(ProfileMalformed.at("expected an object").into());
        }
        if value["schemaVersion"] != "1.0" {
            return Err(ProfileSchemaVersion.at("schemaVersion").into());
        }
        Self::from_value(&value)
    }

    pub(crate) fn from_value(value: &Value) -> Result<Self, Problems> {
        let spec = json::typed(value, "").map_err(|misfit| match misfit {
            Misfit::UnknownKey { path } if could_hold_secret(&path) => SecretBearingProperty.at(path),
            Misfit::UnknownKey { path } => UnknownProperty.at(path),
            other => ProfileMalformed.at(other.to_string()),
        })?;
        Self::validate(&spec)
    }
}

fn could_hold_secret(path: &str) -> bool {
    let key = path.rsplit('.').next().unwrap_or(path);
    is_secret_shaped(key) || key.eq_ignore_ascii_case("value")
}

fn by_logical_id<In, Out>(
    entries: &BTreeMap<String, In>,
    field: &str,
    found: &mut Findings,
    validate: impl Fn(&In, &str, &mut Findings) -> Option<Out>,
) -> BTreeMap<LogicalId, Out> {
    let entry = |(key, value): (&String, &In)| {
        let path = child_path(field, key);
        found.take(LogicalId::parse(key), InvalidLogicalId, &path).zip(validate(value, &path, found))
    };
    entries.iter().filter_map(entry).collect()
}

fn network(spec: &NetworkSpec, found: &mut Findings) -> Option<Network> {
    let egress = found.take(Egress::parse(&spec.egress), InvalidEgress, "network.egress");
    let route = match (&spec.network, &spec.subnetwork, &spec.connector) {
        (Some(network), Some(subnetwork), None) => {
            let network = found.take(NetworkPath::parse(network), InvalidIdentifier, "network.network");
            let subnetwork =
                found.take(SubnetworkPath::parse(subnetwork), InvalidIdentifier, "network.subnetwork");
            let tags = spec.tags.iter().map(|tag| ResourceName::parse(tag)).collect();
            let tags = found.take(tags, InvalidIdentifier, "network.tags");
            Route::Direct { network: network?, subnetwork: subnetwork?, tags: tags? }
        }
        (None, None, Some(connector)) if spec.tags.is_empty() => Route::Connector(found.take(
            ConnectorPath::parse(connector),
            InvalidIdentifier,
            "network.connector",
        )?),
        _ => found.take(
            None,
            InvalidIdentifier,
            "network: give network and subnetwork, or a connector alone",
        )?,
    };
    Some(Network { route, egress: egress? })
}

fn secret(spec: &SecretSpec, path: &str, found: &mut Findings) -> Option<Secret> {
    let id = found.take(SecretId::parse(&spec.secret_id), InvalidIdentifier, &format!("{path}.secretId"));
    let pinned = match (spec.version_mode.as_str(), &spec.version) {
        ("latest", None) => None,
        ("pinned", Some(version)) => {
            Some(found.take(Number::from_scalar(version), InvalidIdentifier, &format!("{path}.version"))?)
        }
        _ => found.take(None, InvalidVersionMode, &format!("{path}.versionMode"))?,
    };
    Some(Secret { id: id?, pinned })
}
