//! Validates a `ServiceIntent`.

use std::{collections::BTreeMap, time::Duration};

use runwitness_crds::{Foundations, Iap, ServiceIntentSpec, TrafficSpec, Workload};

use super::{ServiceId, foundations, workload};
use crate::{
    Diagnostic::*,
    Problems,
    base::{
        diagnostic::Findings,
        names::{ObjectName, ResourceName, SourceRevision},
        validate::{self, interval, source_revision},
    },
};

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
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rollout {
    Full,
    Canary(u32),
    /// Each target is a revision, a tag or `latest`. No share is zero.
    Split(Vec<(ResourceName, u32)>),
}

impl ServiceIntent {
    pub fn validate(spec: &ServiceIntentSpec) -> Result<Self, Problems> {
        let mut found = Findings::default();
        let mut part = |text: &str, longest: usize, field| {
            let parsed = ResourceName::parse(text).filter(|_| text.len() <= longest && !text.contains("--"));
            found.take(parsed, InvalidServiceName, field)
        };
        let (app, stage) = (part(&spec.app, 40, "app"), part(&spec.stage, 20, "stage"));
        let name = format!("{}-{}", spec.app, spec.stage);
        found.require(name.len() <= 49, InvalidServiceName, "app");
        let place = validate::place(&spec.project, &spec.region, &mut found);
        let source_revision = source_revision(&spec.source_revision, &mut found);
        workload::check(&spec.service, &mut found);
        let foundations = spec.foundations.clone().unwrap_or_default();
        foundations::validate(&spec.service, &foundations, &mut found);
        let rollout =
            spec.traffic.as_ref().map_or(Some(Rollout::Full), |traffic| rollout(traffic, &mut found));
        let requires =
            spec.requires.iter().map(|required| ObjectName::parse(&required.observation_ref.name)).collect();
        let requires = found.take(requires, InvalidLogicalId, "requires");
        let interval = interval(&spec.interval, &mut found);
        found.finish(|| {
            Some(Self {
                id: ServiceId { place: place?, name: ResourceName::parse(&name)? },
                source_revision: source_revision?,
                rollout: rollout?,
                requires: requires?,
                interval: interval?,
                app: app?,
                stage: stage?,
                workload: spec.service.clone(),
                foundations,
                adopt: spec.adopt,
            })
        })
    }

    /// These are runway's labels, so that the services that it made carry over.
    pub(crate) fn owner_labels(&self) -> BTreeMap<&'static str, &str> {
        [("managed-by", "runway"), ("runway-app", &*self.app), ("runway-stage", &*self.stage)].into()
    }

    pub(crate) fn owns<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.owner_labels().into_iter().all(|(key, value)| label(key) == Some(value))
    }

    pub(crate) fn iap(&self) -> Option<&Iap> {
        self.workload.iap.as_ref().filter(|iap| iap.enabled)
    }
}

fn rollout(traffic: &TrafficSpec, found: &mut Findings) -> Option<Rollout> {
    let percent =
        |value: i64, low: u32, high: u32| u32::try_from(value).ok().filter(|it| (low..=high).contains(it));
    match (&traffic.canary, &traffic.split) {
        (None, None) => Some(Rollout::Full),
        (Some(canary), None) => found
            .take(percent(canary.percent, 1, 99), InvalidTraffic, "traffic.canary.percent")
            .map(Rollout::Canary),
        (None, Some(split)) => {
            let shares: Option<Vec<_>> = split
                .iter()
                .map(|it| ResourceName::parse(&it.target).zip(percent(it.percent, 0, 100)))
                .collect();
            let whole = shares.filter(|shares| {
                shares.len() <= 100 && shares.iter().map(|(_, share)| share).sum::<u32>() == 100
            });
            let shares = found.take(whole, InvalidTraffic, "traffic.split")?;
            Some(Rollout::Split(shares.into_iter().filter(|(_, share)| *share > 0).collect()))
        }
        (Some(_), Some(_)) => found.take(None, InvalidTraffic, "traffic"),
    }
}
