//! Plans a `ServiceIntent`: first the revision, with no share, and then the traffic.

use runwitness_crds::Ingress;
use serde_json::{Value, json};

use super::{
    Rollout, ServiceIntent,
    flat::{self, CPU_IDLE, Change, Flat},
    foundations::{self, Phase, Survey},
    live::{Revision, Service},
    plan::{Action, Next, Plan},
    template::{self, PREVIEW_ANNOTATION, SOURCE_ANNOTATION},
    traffic::{CANARY_TAG, Traffic},
};
use crate::{Diagnostic::*, Problem, base::names::ResourceName, google::recording::Recording};

/// The split target that stands for the intent's own revision.
const OWN: &str = "latest";

struct Planner<'a> {
    intent: &'a ServiceIntent,
    /// The required observations that are not proven.
    unproven: &'a [String],
    recording: &'a Recording,
    survey: Survey,
    template: Value,
}

/// The revision that has, or will have, the declared configuration.
struct Own {
    name: ResourceName,
    exists: bool,
}

impl ServiceIntent {
    /// `unproven` names the required observations that do not prove this release's migration.
    pub fn plan(&self, unproven: &[String], recording: &Recording) -> Plan {
        Plan::make(&self.id, |plan| {
            let live = match Service::read(&self.id, recording) {
                // The foundations are about to enable it.
                Err(problem) if problem.diagnostic == ApiDisabled && self.foundations.enable_apis => None,
                read => read?,
            };
            if let Some(live) = &live {
                self.require_ownership(live)?;
                (plan.url, plan.traffic_before) = (live.url.clone(), live.serving.clone());
            }
            let survey = foundations::survey(self, live.is_some(), recording);
            plan.steps.clone_from(&survey.steps);
            survey.require_allowed()?;
            plan.foundations = Some(survey.terraform());
            let template = template::render(self, &survey.versions);
            let planner = Planner { intent: self, unproven, recording, survey, template };
            plan.desired = planner.settings();
            plan.desired["template"] = planner.template.clone();
            match live {
                None => planner.create(plan),
                Some(live) if live.reconciling => Err(ServiceReconciling.into()),
                Some(live) => planner.update(plan, live),
            }
        })
    }

    fn require_ownership(&self, live: &Service) -> Result<(), Problem> {
        let unlabelled = self.owner_labels().keys().all(|key| !live.labels.contains_key(*key));
        match unlabelled {
            true if self.adopt => Ok(()),
            true => Err(ServiceUnmanaged.into()),
            false if self.owns(|key| live.labels.get(key).map(String::as_str)) => Ok(()),
            false => Err(ForeignService.into()),
        }
    }
}

impl Planner<'_> {
    /// The service's own fields. Changing them makes no revision.
    fn settings(&self) -> Value {
        json!({
            "labels": self.intent.owner_labels(),
            "ingress": ingress(self.intent.workload.ingress),
            "iapEnabled": self.intent.iap().is_some(),
            "invokerIamDisabled": false,
        })
    }

    /// The template holds the source revision, so a new commit can retry a revision that failed.
    fn name_of(&self, template: &Value) -> Result<ResourceName, Problem> {
        Ok(ResourceName::parse(&format!("{}-{}", self.intent.id.name, template::short_hash(template)))
            .ok_or(Internal)?)
    }

    /// The template that a bootstrap creates the service with, if it has an image of its own.
    fn placeholder(&self) -> Option<Value> {
        let workload = &self.intent.workload;
        let image = workload.bootstrap.as_ref()?.image.as_ref()?;
        Some(json!({"serviceAccount": workload.service_account, "containers": [{"image": image}]}))
    }

    fn changes_from(&self, revision: &Revision) -> Result<Vec<Change>, Problem> {
        let place = &self.intent.id.place;
        Flat::of(&self.template, place).changes_from(&Flat::of(&revision.reply, place), place, self.recording)
    }

    fn revision(&self, name: &ResourceName) -> Result<Option<Revision>, Problem> {
        Revision::read(&self.intent.id, name, self.recording)
    }

    fn require_proof(&self) -> Result<(), Problem> {
        if self.unproven.is_empty() { Ok(()) } else { Err(MigrationUnproven.at_all(self.unproven.to_vec())) }
    }

    /// A revision that is made too early fails, and keeps its name.
    fn require_all_that_a_revision_needs(&self) -> Result<(), Problem> {
        self.survey.require_not_pending(Phase::BeforeRevision)?;
        self.survey.require_in_sync(Phase::SecretValues)?;
        self.require_proof()
    }

    fn create(&self, plan: &mut Plan) -> Result<Next, Problem> {
        let (workload, place) = (&self.intent.workload, &self.intent.id.place);
        plan.action = Action::Create;
        plan.changes =
            Flat::of(&self.template, place).changes_from(&Flat::default(), place, self.recording)?;
        let mut body = plan.desired.clone();
        if let Some(bootstrap) = &workload.bootstrap {
            body["ingress"] = ingress(bootstrap.ingress).into();
        }
        if let Some(placeholder) = self.placeholder() {
            body["template"] = placeholder;
        }
        let own = Own { name: self.name_of(&body["template"])?, exists: false };
        let traffic = self.wanted_traffic(&Traffic::default(), Some(&own))?;
        if let Some(other) = traffic.shares.keys().find(|revision| **revision != own.name) {
            return Err(SplitTargetUnfit.at(&**other));
        }
        plan.aim_traffic(&Traffic::default(), &traffic);
        (body["template"]["revision"], body["traffic"]) = (json!(own.name), traffic.targets());
        plan.revision = Some(own.name);
        self.require_all_that_a_revision_needs()?;
        Ok(Next::Create(body, ServiceAbsent.into()))
    }

    fn update(&self, plan: &mut Plan, live: Service) -> Result<Next, Problem> {
        plan.action = Action::Update;
        let mut body = self.changed_settings(plan, &live);
        let traffic = live.traffic();
        // A rollback must not depend on anything about the release that it retreats from.
        let is_rollback = match &self.intent.rollout {
            Rollout::Split(split) => split.iter().all(|(target, _)| &**target != OWN),
            Rollout::Full | Rollout::Canary(_) => false,
        };
        let own = if is_rollback { None } else { Some(self.own_revision(plan, traffic)?) };
        let wanted = self.wanted_traffic(traffic, own.as_ref())?;
        plan.aim_traffic(&live.requested, &wanted);
        if live.is_new && self.intent.workload.bootstrap.is_some() {
            self.survey.require_in_sync(Phase::ServiceTags)?;
        }

        for raised in wanted.shares.keys().filter(|it| wanted.share(it) > live.serving.share(it)) {
            self.require_fit_to_serve(raised, own.as_ref(), &live.serving)?;
        }
        if let Some(Own { name, exists: false }) = &own {
            self.require_all_that_a_revision_needs()?;
            body["template"] = self.template.clone();
            body["template"]["revision"] = json!(name);
            // The shares stay as they are, pinned. Only where nothing serves is there nothing to keep.
            body["traffic"] = if traffic.shares.is_empty() { &wanted } else { traffic }.targets();
        } else if wanted != live.requested {
            body["traffic"] = wanted.targets();
        }

        if !body.is_null() {
            return Ok(Next::Patch(Box::new(live), body, plan.because(ServiceDiffers)));
        }
        if !live.is_routed() {
            return Err(TrafficNotServing.into());
        }
        Phase::ALL.into_iter().try_for_each(|phase| self.survey.require_in_sync(phase))?;
        Ok(Next::Nothing)
    }

    /// The part of a request's body that mends the service's own fields, or null.
    fn changed_settings(&self, plan: &mut Plan, live: &Service) -> Value {
        let (mut body, wanted) = (Value::Null, self.settings());
        if !self.intent.owns(|key| live.labels.get(key).map(String::as_str)) {
            plan.changes.extend(Change::of("labels", Value::Null, wanted["labels"].clone()));
            let others = live.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            body["labels"] = others.chain(self.intent.owner_labels()).collect();
        }
        for (field, default) in [
            ("ingress", json!(ingress(Ingress::All))),
            ("iapEnabled", json!(false)),
            ("invokerIamDisabled", json!(false)),
        ] {
            if let Some(change) =
                Change::of(field, live.reply.get(field).cloned().unwrap_or(default), wanted[field].clone())
            {
                body[field] = plan.changes.push_mut(change).after.clone();
            }
        }
        body
    }

    /// Drift is judged on the revisions that serve, because after a preview the service's template is the preview's.
    fn own_revision(&self, plan: &mut Plan, traffic: &Traffic) -> Result<Own, Problem> {
        let name = self.name_of(&self.template)?;
        let mut candidates = traffic.by_share();
        // The one that was made for this spec comes first, if several that serve are alike.
        candidates
            .sort_by_key(|candidate| (**candidate != name, Some(*candidate) == traffic.tags.get(CANARY_TAG)));
        let serving: Vec<_> = candidates.into_iter().map(|candidate| self.revision(candidate)).collect();
        let mut from_largest = None;
        for revision in serving.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten() {
            let changes = self.changes_from(&revision)?;
            // Unless it is declared, this is no reason for a revision. It is still shown when one is made.
            let is_incidental =
                |change: &Change| change.field == CPU_IDLE && self.intent.workload.cpu_idle.is_none();
            if changes.iter().all(is_incidental) {
                revision.require_ready()?;
                return Ok(Own { name: plan.revision.insert(revision.name).clone(), exists: true });
            }
            from_largest.get_or_insert(changes);
        }
        plan.changes.extend(from_largest.unwrap_or_default());
        plan.revision = Some(name.clone());
        let made = self.revision(&name)?;
        if let Some(made) = &made {
            flat::require_as_named(made, &self.changes_from(made)?)?;
        }
        Ok(Own { name, exists: made.is_some() })
    }

    fn wanted_traffic(&self, traffic: &Traffic, own: Option<&Own>) -> Result<Traffic, Problem> {
        let own = own.map(|own| &own.name);
        // A placeholder is not a stable revision for a canary to leave the rest to.
        let placeholder = self.placeholder().map(|template| self.name_of(&template)).transpose()?;
        let traffic = traffic
            .split(traffic.shares.clone().into_iter().filter(|(it, _)| Some(it) != placeholder.as_ref()));
        match (&self.intent.rollout, own) {
            (Rollout::Full, Some(own)) => Ok(traffic.full(own)),
            (Rollout::Canary(percent), Some(own)) => Ok(traffic.canary(own, *percent)),
            (Rollout::Split(split), _) => Ok(traffic.split(split.iter().map(|(target, percent)| {
                let revision =
                    own.filter(|_| &**target == OWN).or(traffic.tags.get(&**target)).unwrap_or(target);
                (revision.clone(), *percent)
            }))),
            (_, None) => Err(Internal.into()),
        }
    }

    /// Checks a revision whose share is about to rise.
    fn require_fit_to_serve(
        &self,
        name: &ResourceName,
        own: Option<&Own>,
        serving: &Traffic,
    ) -> Result<(), Problem> {
        let own = own.filter(|own| own.name == *name);
        if own.is_some_and(|own| !own.exists) {
            return Ok(());
        }
        let revision =
            self.revision(name)?.filter(|it| it.reply["annotations"][PREVIEW_ANNOTATION].is_null());
        let revision = revision.ok_or_else(|| SplitTargetUnfit.at(&**name))?;
        revision.require_ready()?;
        if own.is_some() {
            self.survey.require_in_sync(Phase::SecretValues)?;
        }
        // Naming this release's revision in a split is no way round its migration.
        let is_this_release =
            own.is_some() || revision.reply["annotations"][SOURCE_ANNOTATION] == *self.intent.source_revision;
        if self.unproven.is_empty() || !is_this_release || self.is_split_back_to(&revision, serving)? {
            Ok(())
        } else {
            self.require_proof()
        }
    }

    /// Whether a split retreats to a revision that is older than one that serves, whichever commit it was made for.
    fn is_split_back_to(&self, revision: &Revision, serving: &Traffic) -> Result<bool, Problem> {
        let (Rollout::Split(_), Some(created)) = (&self.intent.rollout, revision.created()) else {
            return Ok(false);
        };
        let serving = serving.shares.keys().map(|name| self.revision(name)).collect::<Result<Vec<_>, _>>()?;
        Ok(serving.iter().flatten().any(|newer| newer.created() > Some(created)))
    }
}

fn ingress(ingress: Ingress) -> &'static str {
    match ingress {
        Ingress::All => "INGRESS_TRAFFIC_ALL",
        Ingress::Internal => "INGRESS_TRAFFIC_INTERNAL_ONLY",
        Ingress::InternalAndCloudLoadBalancing => "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER",
    }
}
