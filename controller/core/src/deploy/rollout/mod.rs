//! Plans a `ServiceIntent`: first the revision, with no share, and then the traffic.

mod removal;
mod repair;
mod update;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use self::update::Update;
use super::{
    foundations::{self, Inspection, Phase},
    plan::{Action, NextWrite, Plan},
    service::{
        Rollout, ServiceIntent, changes, declared::DeclaredRevision, grants::LastingGrant,
        intent::SplitShare, protections::ingress_name, record::RECORD_ANNOTATION, settings,
    },
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{json::text_of, names::ResourceName},
    google::{
        evidence::survey::IgnoredFields,
        recording::{Halt, NotRead, Recording},
        service::{Progress, Service, traffic::Traffic},
    },
};

/// What a plan rests on, besides the spec and the cloud.
#[derive(Clone, Default)]
pub struct Premises {
    /// The required observations that do not prove this release's migration.
    pub unproven: Vec<String>,
    /// Whether no earlier commit had this image with its migrations proven. Only a controller remembers that.
    pub is_image_new: bool,
    /// The tags that previews of the service declare, which `discard` never removes.
    pub declared_tags: Vec<String>,
    /// The grants that earlier plans asked for, as the status has them. Every plan carries them on.
    pub earlier_grants: Vec<String>,
}

impl Premises {
    /// A text that changes whenever they do.
    pub fn text(&self) -> String {
        let tags = self.declared_tags.iter().map(|tag| format!("#{tag}"));
        let is_unmigrated = self.is_image_new && !self.unproven.is_empty();
        self.unproven
            .iter()
            .cloned()
            .chain(tags)
            .chain(is_unmigrated.then(|| "!".to_owned()))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

struct Planner<'a> {
    intent: &'a ServiceIntent,
    premises: &'a Premises,
    ignored: &'a IgnoredFields,
    recording: &'a Recording,
    foundations: Inspection,
    declared: DeclaredRevision<'a>,
}

impl ServiceIntent {
    pub fn plan(
        &self,
        premises: &Premises,
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<Plan, NotRead> {
        Plan::make(&self.id, ServiceDiffers, |plan| {
            let live = self.read_service(plan, recording)?;
            if let Some(live) = &live {
                self.require_ownership(&live.settings.labels)?;
                plan.note_service(live);
            }
            let mut earlier_grants: BTreeSet<_> =
                premises.earlier_grants.iter().filter_map(|word| LastingGrant::parse(word)).collect();
            earlier_grants.extend(live.iter().flat_map(recorded_grants));
            let foundations = foundations::inspect(self, live.as_ref(), &earlier_grants, recording)?;
            plan.grants = Some(foundations.grants.iter().map(LastingGrant::word).collect());
            plan.note_foundations(&foundations);
            foundations.require_allowed()?;
            plan.foundations = Some(foundations.terraform());

            let mut declared = DeclaredRevision::of(self, &foundations.versions);
            declared.record.add_grants(&foundations.grants);
            plan.desired = settings::declared(self);
            plan.desired["template"] = declared.rendered.clone();
            self.require_room_for_canary()?;

            let planner = Planner { intent: self, premises, ignored, recording, foundations, declared };
            match &live {
                None => planner.create(plan),
                Some(live) if live.progress == Progress::Reconciling => Err(ServiceReconciling.into()),
                Some(live) => Update { planner: &planner, live }.plan(plan),
            }
        })
    }

    /// A service that cannot be read can still be seen to have become public.
    fn read_service(&self, plan: &mut Plan, recording: &Recording) -> Result<Option<Service>, Halt> {
        let document = foundations::read(self, self.id.request(), recording);
        let live = document
            .and_then(|found| Ok(found.map(|document| Service::of(&self.id, &document)).transpose()?));
        if matches!(live, Err(Halt::Problem(_))) {
            plan.note_foundations(&foundations::inspect_privacy(self, recording)?);
        }
        live
    }
}

/// Those in the record of the newest revision. Other tools copy that record, and so do previews.
fn recorded_grants(live: &Service) -> impl Iterator<Item = LastingGrant> {
    text_of(&live.template["annotations"][RECORD_ANNOTATION]).split(' ').filter_map(LastingGrant::parse)
}

impl Planner<'_> {
    /// The template that a bootstrap creates the service with, if it has an image of its own.
    fn placeholder(&self) -> Option<Value> {
        let workload = &self.intent.workload;
        let image = workload.bootstrap.as_ref()?.image.as_ref()?;
        Some(json!({"serviceAccount": workload.service_account, "containers": [{"image": image}]}))
    }

    fn placeholder_name(&self) -> Result<Option<ResourceName>, Problem> {
        self.placeholder().map(|template| self.intent.id.revision_named_for(&template)).transpose()
    }

    fn require_proof(&self) -> Result<(), Problem> {
        let unproven = &self.premises.unproven;
        if unproven.is_empty() { Ok(()) } else { Err(MigrationUnproven.at_all(unproven.clone())) }
    }

    /// A revision that is made too early fails, and keeps its name.
    fn require_all_that_a_revision_needs(&self) -> Result<(), Problem> {
        self.intent.require_valid_size()?;
        self.foundations.require_not_pending(Phase::BeforeRevision)?;
        self.foundations.require_in_sync(Phase::SecretValues)?;
        self.require_proof()
    }

    fn create(&self, plan: &mut Plan) -> Result<NextWrite, Halt> {
        plan.action = Action::Create;
        plan.changes =
            changes::changes(None, &self.declared.template, &self.intent.id.place, self.recording)?;
        let mut body = plan.desired.clone();
        if let Some(bootstrap) = &self.intent.workload.bootstrap {
            body["ingress"] = ingress_name(bootstrap.ingress).into();
        }
        let name = self.placeholder_name()?.unwrap_or(self.declared.name()?);
        body["template"] = self.placeholder().unwrap_or_else(|| self.declared.request_template(&name));
        body["template"]["revision"] = json!(name);

        let traffic = self.wanted_traffic(&Traffic::default(), Some(&name))?;
        if let Some(other) = traffic.shares.keys().find(|revision| **revision != name) {
            return Err(SplitTargetUnfit.at(&**other).into());
        }
        plan.aim_traffic(&Traffic::default(), &traffic);
        body["traffic"] = traffic.targets();
        plan.revision = Some(name);
        self.require_all_that_a_revision_needs()?;
        Ok(NextWrite::Create { body, why: ServiceAbsent.into() })
    }

    /// `own` is absent only in a rollback.
    fn wanted_traffic(&self, traffic: &Traffic, own: Option<&ResourceName>) -> Result<Traffic, Problem> {
        let mut traffic = traffic.clone();
        // A placeholder is not a stable revision for a canary to leave the rest to.
        if let Some(placeholder) = self.placeholder_name()? {
            traffic.shares.remove(&placeholder);
        }
        let revision_of = |share: &SplitShare| match own {
            Some(own) if share.is_for_own_revision() => own.clone(),
            _ => traffic.tags.get(&*share.target).unwrap_or(&share.target).clone(),
        };
        Ok(match &self.intent.rollout {
            Rollout::Full => traffic.full(own.ok_or(Internal)?),
            Rollout::Canary(percent) => traffic.canary(own.ok_or(Internal)?, *percent),
            Rollout::Split(split) => {
                traffic.split(split.iter().map(|share| (revision_of(share), share.percent)))
            }
        })
    }
}
