//! Plans a `ServiceIntent`: first the revision, with no share, and then the traffic.

use runwitness_crds::{Ingress, template::RevisionTemplate};
use serde_json::{Value, json};

use super::{
    Rollout, ServiceIntent,
    changes::{self, CPU_IDLE, Change},
    foundations::{self, Inspection, Phase},
    live::{Access, Revision, Service},
    plan::{Action, NextWrite, Plan},
    template,
    traffic::{CANARY_TAG, Traffic},
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{json, names::ResourceName},
    google::{
        evidence::survey::{IgnoredFields, Reach},
        recording::{Halt, NotRead, Recording},
    },
};

/// The split target that stands for the intent's own revision.
const OWN: &str = "latest";

struct Planner<'a> {
    intent: &'a ServiceIntent,
    /// The required observations that are not proven.
    unproven: &'a [String],
    ignored: &'a IgnoredFields,
    recording: &'a Recording,
    foundations: Inspection,
    /// The template as it is sent to Google. A revision's name is a hash of exactly this.
    request_template: Value,
    /// The same template, as it is compared.
    template: RevisionTemplate,
}

/// The revision that has, or will have, the declared configuration.
enum OwnRevision {
    ToBeMade(ResourceName),
    Made(Box<Revision>),
}

impl OwnRevision {
    fn name(&self) -> &ResourceName {
        match self {
            Self::ToBeMade(name) => name,
            Self::Made(revision) => &revision.name,
        }
    }
}

impl ServiceIntent {
    /// `unproven` names the required observations that do not prove this release's migration.
    pub fn plan(
        &self,
        unproven: &[String],
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<Plan, NotRead> {
        Plan::make(&self.id, |plan| {
            let live = foundations::read(self, self.id.request(), recording)?;
            let live = live.map(|document| Service::of(&self.id, &document)).transpose()?;
            if let Some(live) = &live {
                self.require_ownership(live)?;
                plan.url.clone_from(&live.url);
                plan.traffic_before = live.serving.clone();
            }
            let foundations = foundations::inspect(self, live.is_some(), recording)?;
            plan.steps.clone_from(&foundations.steps);
            foundations.require_allowed()?;
            plan.foundations = Some(foundations.terraform());

            let request_template = template::render(self, &foundations.versions);
            let template = json::typed(&request_template, "").map_err(|_| Internal)?;
            let planner = Planner {
                intent: self,
                unproven,
                ignored,
                recording,
                foundations,
                request_template,
                template,
            };
            plan.desired = planner.desired();
            self.require_room_for_canary()?;
            match live {
                None => planner.create(plan),
                Some(live) if live.reconciling => Err(ServiceReconciling.into()),
                Some(live) => planner.update(plan, live),
            }
        })
    }

    fn require_ownership(&self, live: &Service) -> Result<(), Problem> {
        let has_an_owner = self.owner_labels().keys().any(|key| live.labels.contains_key(*key));
        if has_an_owner && !self.owns(&live.labels) {
            return Err(ForeignService.into());
        }
        if !has_an_owner && !self.adopt {
            return Err(ServiceUnmanaged.into());
        }
        Ok(())
    }

    fn access(&self) -> Access {
        Access {
            ingress: ingress(self.workload.ingress).into(),
            iap_enabled: self.iap().is_some(),
            invoker_iam_disabled: false,
        }
    }

    /// A rollback must not depend on anything about the release that it retreats from.
    fn is_rollback(&self) -> bool {
        match &self.rollout {
            Rollout::Split(split) => split.iter().all(|share| &*share.target != OWN),
            Rollout::Full | Rollout::Canary(_) => false,
        }
    }
}

impl Planner<'_> {
    fn desired(&self) -> Value {
        let access = self.intent.access();
        json!({
            "labels": self.intent.owner_labels(),
            "ingress": access.ingress,
            "iapEnabled": access.iap_enabled,
            "invokerIamDisabled": access.invoker_iam_disabled,
            "template": self.request_template,
        })
    }

    /// The template holds the source revision, so a new commit can retry a revision that failed.
    fn name_of(&self, template: &Value) -> Result<ResourceName, Problem> {
        let name = format!("{}-{}", self.intent.id.name, template::short_hash(template));
        Ok(ResourceName::parse(&name).ok_or(Internal)?)
    }

    /// The template that a bootstrap creates the service with, if it has an image of its own.
    fn placeholder(&self) -> Option<Value> {
        let workload = &self.intent.workload;
        let image = workload.bootstrap.as_ref()?.image.as_ref()?;
        Some(json!({"serviceAccount": workload.service_account, "containers": [{"image": image}]}))
    }

    fn changes_from(&self, revision: Option<&Revision>) -> Result<Vec<Change>, Halt> {
        let live = revision.map(|revision| &revision.template);
        changes::changes(live, &self.template, &self.intent.id.place, self.recording)
    }

    fn revision(&self, name: &ResourceName) -> Result<Option<Revision>, Halt> {
        Revision::read(&self.intent.id, name, self.recording)
    }

    /// Those of the named revisions that exist, in the same order.
    fn revisions(&self, names: &[&ResourceName]) -> Result<Vec<Revision>, Halt> {
        self.recording.require_all(names.iter().map(|name| self.intent.id.revision_request(name)))?;
        let mut revisions = Vec::new();
        for name in names {
            revisions.extend(self.revision(name)?);
        }
        Ok(revisions)
    }

    fn require_proof(&self) -> Result<(), Problem> {
        if self.unproven.is_empty() { Ok(()) } else { Err(MigrationUnproven.at_all(self.unproven.to_vec())) }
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
        plan.changes = self.changes_from(None)?;
        let mut body = plan.desired.clone();
        if let Some(bootstrap) = &self.intent.workload.bootstrap {
            body["ingress"] = ingress(bootstrap.ingress).into();
        }
        if let Some(placeholder) = self.placeholder() {
            body["template"] = placeholder;
        }
        let name = self.name_of(&body["template"])?;
        let traffic = self.wanted_traffic(&Traffic::default(), Some(&name))?;
        if let Some(other) = traffic.shares.keys().find(|revision| **revision != name) {
            return Err(SplitTargetUnfit.at(&**other).into());
        }
        plan.aim_traffic(&Traffic::default(), &traffic);
        body["template"]["revision"] = json!(name);
        body["traffic"] = traffic.targets();
        plan.revision = Some(name);
        self.require_all_that_a_revision_needs()?;
        Ok(NextWrite::Create { body, why: ServiceAbsent.into() })
    }

    fn update(&self, plan: &mut Plan, live: Service) -> Result<NextWrite, Halt> {
        plan.action = Action::Update;
        let mut body = self.changed_settings(plan, &live);
        let traffic = live.traffic();
        let own = if self.intent.is_rollback() { None } else { Some(self.own_revision(plan, traffic)?) };
        let wanted = self.wanted_traffic(traffic, own.as_ref().map(OwnRevision::name))?;
        plan.aim_traffic(&live.requested, &wanted);
        if live.is_new && self.intent.workload.bootstrap.is_some() {
            self.foundations.require_in_sync(Phase::ServiceTags)?;
        }

        for raised in wanted.shares.keys().filter(|name| wanted.share(name) > live.serving.share(name)) {
            self.require_fit_to_serve(raised, own.as_ref(), &live.serving)?;
        }
        if let Some(OwnRevision::ToBeMade(name)) = &own {
            self.require_all_that_a_revision_needs()?;
            body["template"] = self.request_template.clone();
            body["template"]["revision"] = json!(name);
            // The shares stay as they are, pinned. Only where nothing serves is there nothing to keep.
            let kept = if traffic.shares.is_empty() { &wanted } else { traffic };
            body["traffic"] = kept.targets();
        } else if wanted != live.requested {
            body["traffic"] = wanted.targets();
        }
        if !body.is_null() {
            return Ok(NextWrite::Patch { etag: live.etag, body, why: plan.because(ServiceDiffers) });
        }

        if !live.is_routed() {
            return Err(TrafficNotServing.into());
        }
        for phase in Phase::ALL {
            self.foundations.require_in_sync(phase)?;
        }
        if let Some(OwnRevision::Made(revision)) = &own {
            revision.survey.require_classified(self.ignored, Reach::Workload)?;
        }
        Ok(NextWrite::Nothing)
    }

    /// The part of a request's body that mends the service's own fields, or null.
    fn changed_settings(&self, plan: &mut Plan, live: &Service) -> Value {
        let mut body = Value::Null;
        if !self.intent.owns(&live.labels) {
            plan.changes.extend(Change::of("labels", Value::Null, self.intent.owner_labels()));
            let others = live.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            body["labels"] = others.chain(self.intent.owner_labels()).collect();
        }
        let wanted = self.intent.access();
        let changes = [
            Change::of("ingress", &live.access.ingress, wanted.ingress),
            Change::of("iapEnabled", live.access.iap_enabled, wanted.iap_enabled),
            Change::of("invokerIamDisabled", live.access.invoker_iam_disabled, wanted.invoker_iam_disabled),
        ];
        for change in changes.into_iter().flatten() {
            body[&change.field] = change.after.clone();
            plan.changes.push(change);
        }
        body
    }

    /// Drift is judged on the revisions that serve, because after a preview the service's template is the preview's.
    fn own_revision(&self, plan: &mut Plan, traffic: &Traffic) -> Result<OwnRevision, Halt> {
        let name = self.name_of(&self.request_template)?;
        let mut candidates = traffic.by_share();
        // If several that serve are alike, the one that was made for this spec comes first, and a canary last.
        let canary = traffic.tags.get(CANARY_TAG);
        candidates.sort_by_key(|candidate| (**candidate != name, Some(*candidate) == canary));

        let mut changes_from_first = None;
        for revision in self.revisions(&candidates)? {
            let changes = self.changes_from(Some(&revision))?;
            // Unless it is declared, this is no reason for a revision. It is still shown when one is made.
            let is_incidental =
                |change: &Change| change.field == CPU_IDLE && self.intent.workload.cpu_idle.is_none();
            if changes.iter().all(is_incidental) {
                revision.require_ready()?;
                plan.revision = Some(revision.name.clone());
                return Ok(OwnRevision::Made(Box::new(revision)));
            }
            changes_from_first.get_or_insert(changes);
        }
        plan.changes.extend(changes_from_first.unwrap_or_default());
        plan.revision = Some(name.clone());
        let Some(made) = self.revision(&name)? else { return Ok(OwnRevision::ToBeMade(name)) };
        changes::require_as_named(&made, &self.changes_from(Some(&made))?)?;
        Ok(OwnRevision::Made(Box::new(made)))
    }

    /// `own` is absent only in a rollback.
    fn wanted_traffic(&self, traffic: &Traffic, own: Option<&ResourceName>) -> Result<Traffic, Problem> {
        let mut traffic = traffic.clone();
        // A placeholder is not a stable revision for a canary to leave the rest to.
        if let Some(placeholder) = self.placeholder() {
            traffic.shares.remove(&self.name_of(&placeholder)?);
        }
        let revision_of = |target: &ResourceName| match own {
            Some(own) if &**target == OWN => own.clone(),
            _ => traffic.tags.get(&**target).unwrap_or(target).clone(),
        };
        Ok(match &self.intent.rollout {
            Rollout::Full => traffic.full(own.ok_or(Internal)?),
            Rollout::Canary(percent) => traffic.canary(own.ok_or(Internal)?, *percent),
            Rollout::Split(split) => {
                traffic.split(split.iter().map(|share| (revision_of(&share.target), share.percent)))
            }
        })
    }

    /// Checks a revision whose share is about to rise.
    fn require_fit_to_serve(
        &self,
        name: &ResourceName,
        own: Option<&OwnRevision>,
        serving: &Traffic,
    ) -> Result<(), Halt> {
        let is_own = own.is_some_and(|own| own.name() == name);
        if is_own && matches!(own, Some(OwnRevision::ToBeMade(_))) {
            return Ok(());
        }
        let revision = match self.revision(name)? {
            Some(revision) if !revision.is_preview() => revision,
            _ => return Err(SplitTargetUnfit.at(&**name).into()),
        };
        revision.require_ready()?;
        if is_own {
            self.foundations.require_in_sync(Phase::SecretValues)?;
        }
        // Naming this release's revision in a split is no way round its migration.
        let is_this_release = is_own || revision.was_made_for(&self.intent.source_revision);
        if is_this_release && !self.unproven.is_empty() && !self.is_split_back_to(&revision, serving)? {
            self.require_proof()?;
        }
        Ok(())
    }

    /// Whether a split retreats to a revision that is older than one that serves, whichever commit it was made for.
    fn is_split_back_to(&self, revision: &Revision, serving: &Traffic) -> Result<bool, Halt> {
        let (Rollout::Split(_), Some(created)) = (&self.intent.rollout, revision.created) else {
            return Ok(false);
        };
        let serving = self.revisions(&serving.by_share())?;
        Ok(serving.iter().any(|other| other.created.is_some_and(|other_created| other_created > created)))
    }
}

fn ingress(ingress: Ingress) -> &'static str {
    match ingress {
        Ingress::All => "INGRESS_TRAFFIC_ALL",
        Ingress::Internal => "INGRESS_TRAFFIC_INTERNAL_ONLY",
        Ingress::InternalAndCloudLoadBalancing => "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER",
    }
}
