//! Validates a `ServiceIntent`.

use std::{collections::BTreeMap, ops::RangeInclusive, time::Duration};

use runwitness_crds::{Foundations, Iap, ServiceIntentSpec, SplitEntry, TrafficSpec, Workload};
use serde_json::json;

use super::{foundation_names, workload};
use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{
        diagnostic::{Findings, child_path},
        names::{ObjectName, ResourceName, SourceRevision},
        validate::{self, interval, source_revision},
    },
    google::{
        access::{AccessPolicy, matches_any},
        service::{ServiceId, traffic::CANARY_TAG},
    },
    job::doubtful::{Doubtful, Found, not_vouched_for},
};

pub(in crate::deploy) const MANAGED_BY: &str = "managed-by";
pub(in crate::deploy) const MANAGED_BY_PATH: &str = "labels.managed-by";
const TAGS: &str = "traffic.tags";

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServiceIntent {
    pub id: ServiceId,
    pub source_revision: SourceRevision,
    pub rollout: Rollout,
    pub requires: Vec<ObjectName>,
    pub interval: Duration,
    pub(crate) app: ResourceName,
    pub(crate) stage: ResourceName,
    pub(crate) workload: Workload,
    pub(crate) foundations: Foundations,
    pub(crate) adopt: bool,
    discard: Vec<String>,
    pub(crate) not_secret: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rollout {
    Full,
    Canary(u32),
    /// No share is zero.
    Split(Vec<SplitShare>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SplitShare {
    /// A revision, a tag or `latest`.
    pub target: ResourceName,
    pub percent: u32,
}

impl SplitShare {
    /// `latest` stands for the intent's own revision.
    pub(crate) fn is_for_own_revision(&self) -> bool {
        &*self.target == "latest"
    }
}

/// Whether a path of `discard` names this field, or one that holds it.
fn names_field(path: &str, field: &str) -> bool {
    let path = path.strip_prefix("service.").unwrap_or(path);
    matches_any(&[path.to_owned(), format!("{path}.*")], field)
}

impl ServiceIntent {
    pub fn validate(spec: &ServiceIntentSpec) -> Result<Self, Problems> {
        let mut found = Findings::default();
        let mut part = |text: &str, longest: usize, field| {
            let parsed =
                ResourceName::parse(text).filter(|name| name.len() <= longest && !name.contains("--"));
            found.take(parsed, InvalidServiceName, field)
        };
        let (app, stage) = (part(&spec.app, 40, "app"), part(&spec.stage, 20, "stage"));
        let name = spec.name.clone().unwrap_or_else(|| format!("{}-{}", spec.app, spec.stage));
        match spec.name {
            Some(_) => found.require(
                name.len() <= 49 && ResourceName::parse(&name).is_some(),
                InvalidServiceName,
                "name",
            ),
            None => found.require(name.len() <= 49, InvalidServiceName, "app"),
        }
        let place = validate::place(&spec.project, &spec.region, &mut found);
        let source_revision = source_revision(&spec.source_revision, &mut found);
        workload::check(&spec.service, &spec.not_secret, &mut found);
        let foundations = spec.foundations.clone().unwrap_or_default();
        foundation_names::validate(&spec.service, &foundations, &mut found);
        let rollout = match &spec.traffic {
            Some(traffic) => rollout(traffic, &mut found),
            None => Some(Rollout::Full),
        };
        let requires =
            spec.requires.iter().map(|required| ObjectName::parse(&required.observation_ref.name)).collect();
        let requires = found.take(requires, InvalidLogicalId, "requires");
        let interval = interval(&spec.interval, &mut found);
        found.finish(|| {
            Some(Self {
                id: ServiceId::of_service(place?, ResourceName::parse(&name)?),
                source_revision: source_revision?,
                rollout: rollout?,
                requires: requires?,
                interval: interval?,
                app: app?,
                stage: stage?,
                workload: spec.service.clone(),
                foundations,
                adopt: spec.adopt,
                discard: spec.discard.clone(),
                not_secret: spec.not_secret.clone(),
            })
        })
    }

    /// The values that may be credentials, and that nobody vouches for.
    pub fn doubtful_values(&self) -> Vec<Doubtful> {
        let (workload, mut found) = (&self.workload, Found::default());
        found.look_at_command(&workload.image, &workload.command, &workload.args, "service");
        found.look_at_settings(&workload.env, "service.env");
        for (name, sidecar) in &workload.sidecars {
            let path = child_path("service.sidecars", name);
            found.look_at_command(&sidecar.image, &sidecar.command, &sidecar.args, &path);
            found.look_at_settings(&sidecar.env, &child_path(&path, "env"));
        }
        found.look_at(&json!({"healthCheck": workload.health_check, "otelCollector": workload.otel_collector, "volumes": workload.volumes}), "service");
        not_vouched_for(found.0, &self.not_secret)
    }

    /// The image of the app.
    pub fn image(&self) -> &str {
        &self.workload.image
    }

    /// The images of the app and of its declared sidecars.
    pub fn images(&self) -> Vec<String> {
        let of_sidecars = self.workload.sidecars.values().map(|sidecar| &sidecar.image);
        of_sidecars.chain([&self.workload.image]).cloned().collect()
    }

    pub fn check_account(&self, policy: &AccessPolicy, namespace: &str) -> Result<(), Problem> {
        policy.check_account(
            namespace,
            &self.id.place.project,
            &self.workload.service_account,
            "service.serviceAccount",
        )
    }

    pub(crate) fn require_room_for_canary(&self) -> Result<(), Problem> {
        if matches!(self.rollout, Rollout::Canary(_)) && !self.id.has_room_for_tag(CANARY_TAG) {
            let rule =
                "traffic.canary: the service's name and the tag canary are at most 46 characters together";
            return Err(CloudRunWouldRefuse.at(rule));
        }
        Ok(())
    }

    /// These are runway's labels, so that the services that it made carry over.
    pub(crate) fn owner_labels(&self) -> BTreeMap<&'static str, &str> {
        [(MANAGED_BY, "runway"), ("runway-app", &*self.app), ("runway-stage", &*self.stage)].into()
    }

    /// The owner's labels, and the declared ones.
    pub(crate) fn labels(&self) -> BTreeMap<&str, &str> {
        let declared = self.workload.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        declared.chain(self.owner_labels()).collect()
    }

    pub(crate) fn owns(&self, labels: &BTreeMap<String, String>) -> bool {
        self.owner_labels()
            .into_iter()
            .all(|(key, value)| labels.get(key).is_some_and(|label| label == value))
    }

    pub(crate) fn require_ownership(&self, labels: &BTreeMap<String, String>) -> Result<(), Problem> {
        // Other tools set `managed-by` too, and `discard` can take the service from one of those.
        let is_claim =
            |key: &&str| labels.contains_key(*key) && !(*key == MANAGED_BY && self.discards(MANAGED_BY_PATH));
        match self.owner_labels().keys().any(is_claim) {
            _ if self.owns(labels) => Ok(()),
            true => Err(ForeignService.into()),
            false if self.adopt => Ok(()),
            false => Err(ServiceUnmanaged.into()),
        }
    }

    pub(crate) fn discards(&self, field: &str) -> bool {
        self.discard.iter().any(|path| names_field(path, field))
    }

    /// Only a path that says `traffic.tags` removes a tag, so that a wide pattern takes no preview's URL away.
    pub(crate) fn discards_tag(&self, tag: &str) -> bool {
        let field = format!("{TAGS}.{tag}");
        tag != CANARY_TAG
            && self.discard.iter().any(|path| path.starts_with(TAGS) && names_field(path, &field))
    }

    /// Whether its plan depends on which previews exist.
    pub fn discards_any_tag(&self) -> bool {
        self.discard.iter().any(|path| path.starts_with(TAGS))
    }

    /// A rollback must not depend on anything about the release that it retreats from.
    pub(crate) fn is_rollback(&self) -> bool {
        match &self.rollout {
            Rollout::Split(split) => !split.iter().any(SplitShare::is_for_own_revision),
            Rollout::Full | Rollout::Canary(_) => false,
        }
    }

    pub(crate) fn iap(&self) -> Option<&Iap> {
        self.workload.iap.as_ref().filter(|iap| iap.enabled)
    }
}

fn rollout(traffic: &TrafficSpec, found: &mut Findings) -> Option<Rollout> {
    match (&traffic.canary, &traffic.split) {
        (None, None) => Some(Rollout::Full),
        (Some(canary), None) => {
            found.expect_within(canary.percent, 1..=99, InvalidTraffic, "traffic.canary.percent");
            percent_within(canary.percent, 1..=99).map(Rollout::Canary)
        }
        (None, Some(split)) => {
            let shares = split_shares(split);
            let expected = "at most 100 tags or revisions, with percents from 0 to 100 that sum to 100";
            found.expect(shares.is_some(), InvalidTraffic, "traffic.split", expected);
            shares.map(Rollout::Split)
        }
        (Some(_), Some(_)) => {
            found.push(InvalidTraffic.at("traffic").expecting("canary or split, and found both"));
            None
        }
    }
}

fn percent_within(percent: i64, allowed: RangeInclusive<u32>) -> Option<u32> {
    u32::try_from(percent).ok().filter(|percent| allowed.contains(percent))
}

fn split_shares(split: &[SplitEntry]) -> Option<Vec<SplitShare>> {
    let mut shares = Vec::new();
    for entry in split {
        shares.push(SplitShare {
            target: ResourceName::parse(&entry.target)?,
            percent: percent_within(entry.percent, 0..=100)?,
        });
    }
    if shares.len() > 100 || shares.iter().map(|share| share.percent).sum::<u32>() != 100 {
        return None;
    }
    shares.retain(|share| share.percent > 0);
    Some(shares)
}
