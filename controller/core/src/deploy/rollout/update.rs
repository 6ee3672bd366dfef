//! The next request for a service that exists.

use serde_json::Value;

use super::Planner;
use crate::{
    Diagnostic::*,
    base::{
        json::{self, is_unset},
        names::ResourceName,
    },
    deploy::{
        foundations::Phase,
        plan::{Action, NextWrite, Plan},
        service::{
            Rollout,
            changes::{self, Change},
            protections::{self, Lifted},
            record::Record,
            settings::Mending,
        },
    },
    google::{
        evidence::survey::Reach,
        recording::{Halt, NotRead, concluded},
        service::{
            Revision, Service,
            traffic::{CANARY_TAG, Traffic},
        },
    },
    source::images::GivenImage,
    witness::{
        self,
        image::{Has, HeldImages},
    },
};

pub(super) struct Update<'a> {
    pub planner: &'a Planner<'a>,
    pub live: &'a Service,
}

/// The revision that has, or will have, the declared configuration.
pub(super) enum OwnRevision {
    ToBeMade(ResourceName),
    Made(Box<Revision>),
}

impl OwnRevision {
    pub fn name(&self) -> &ResourceName {
        match self {
            Self::ToBeMade(name) => name,
            Self::Made(revision) => &revision.name,
        }
    }
}

impl Update<'_> {
    pub fn plan(&self, plan: &mut Plan) -> Result<NextWrite, Halt> {
        let (Planner { intent, recording, foundations, .. }, live) = (self.planner, self.live);
        plan.action = Action::Update;
        // This much is certain, whichever of the reads below fails.
        self.note_settings(plan, live.settings.mend(intent, &Record::default()));
        // None of these holds a request back, so that a service in a bad state can be mended.
        let is_our_tag = |tag: &String| tag == CANARY_TAG || self.is_discarded_tag(tag);
        plan.findings.extend(witness::service::faults(live, is_our_tag, self.planner.ignored));
        self.note_unproven_migration(plan)?;

        let mut traffic = live.sound_traffic(&intent.id, recording)?;
        traffic.tags.retain(|tag, _| !self.is_discarded_tag(tag));
        let serving = if intent.is_rollback() { Vec::new() } else { self.revisions(&traffic.by_share())? };
        let earlier = Record::of_all(serving.iter().map(|revision| &revision.template));
        let mut body = self.note_settings(plan, live.settings.mend(intent, &earlier));
        let mut forbidden = self.forbidden(&plan.changes, |identity| earlier.has(identity));
        forbidden.extend(self.keep_protections(plan, &mut body));

        let own =
            if intent.is_rollback() { None } else { Some(self.own_revision(plan, &serving, &traffic)?) };
        let wanted = self.planner.wanted_traffic(&traffic, own.as_ref().map(OwnRevision::name))?;
        match &own {
            Some(own) => forbidden.extend(self.list_removals(plan, &serving, own, &wanted)?),
            None => self.list_removals_of_rollback(plan, &wanted)?,
        }
        plan.aim_traffic(&live.requested, &wanted);
        if !forbidden.is_empty() {
            return Err(RemovesUndeclaredSetting.at_all(forbidden).into());
        }
        if live.is_new && intent.workload.bootstrap.is_some() {
            foundations.require_in_sync(Phase::ServiceTags)?;
        }
        for raised in wanted.shares.keys().filter(|name| wanted.share(name) > live.serving.share(name)) {
            self.require_fit_to_serve(raised, own.as_ref())?;
        }

        if let Some(OwnRevision::ToBeMade(name)) = &own {
            self.planner.require_all_that_a_revision_needs()?;
            body["template"] = self.new_template(plan, name, serving.first());
            // The shares stay as they are, pinned. Only where nothing serves is there nothing to keep.
            let kept = if traffic.shares.is_empty() { &wanted } else { &traffic };
            body["traffic"] = kept.targets();
        } else if wanted != live.requested {
            body["traffic"] = wanted.targets();
        } else if let Some(template) = self.repair(plan, own.as_ref())? {
            body["template"] = template;
            body["traffic"] = wanted.targets();
        }
        if is_unset(&body) {
            return Ok(NextWrite::Nothing);
        }
        Ok(NextWrite::Patch { etag: live.etag.clone(), body, why: plan.because(ServiceDiffers) })
    }

    /// Starts the plan's changes with those of the service's own settings, and gives their part of a body.
    fn note_settings(&self, plan: &mut Plan, Mending { body, changes, mut undeclared }: Mending) -> Value {
        plan.changes = changes;
        undeclared.retain(|path| !self.planner.ignored.has(path));
        if !undeclared.is_empty() {
            plan.findings.push(UndeclaredSetting.at_all(undeclared));
        }
        body
    }

    /// Takes out of the request each protection that must not be lifted, or not yet. Gives those that stop the plan.
    fn keep_protections(&self, plan: &mut Plan, body: &mut Value) -> Vec<String> {
        let Planner { intent, foundations, .. } = self.planner;
        let (mut unnamed, may_be_public) =
            (Vec::new(), !intent.workload.public && !foundations.is_surely_private());
        for Lifted { field, is_named } in protections::lifted(&self.live.settings, intent) {
            if !is_named || may_be_public {
                json::take(body, field);
            }
            unnamed.extend((!is_named).then(|| field.to_owned()));
        }
        // A rollback is never refused. It leaves them as they are.
        if intent.is_rollback() && !unnamed.is_empty() {
            plan.changes.retain(|change| !unnamed.contains(&change.field));
            plan.findings.push(UndeclaredSetting.at_all(std::mem::take(&mut unnamed)));
        }
        unnamed
    }

    /// A service that was deployed before its migration needs no request, and is still no match. After a
    /// rollback, that holds only while a revision of this release serves.
    fn note_unproven_migration(&self, plan: &mut Plan) -> Result<(), NotRead> {
        let Err(unproven) = self.planner.require_proof() else { return Ok(()) };
        let intent = self.planner.intent;
        if self.planner.premises.is_image_new && !intent.is_rollback() && self.serves_the_image()? {
            plan.findings.push(ServesBeforeMigration.at_each(unproven.fields));
            return Ok(());
        }
        let serves_this_release = !intent.is_rollback()
            || concluded(self.revisions(&self.live.serving.by_share()))?
                .map_or(true, |serving| serving.iter().any(|it| it.was_made_for(&intent.source_revision)));
        plan.findings.extend(serves_this_release.then_some(unproven));
        Ok(())
    }

    /// A revision that cannot be read is not accused.
    fn serves_the_image(&self) -> Result<bool, NotRead> {
        let Planner { intent, recording, .. } = self.planner;
        let wanted = Vec::from_iter(GivenImage::parse(intent.image()));
        for revision in concluded(self.revisions(&self.live.serving.by_share()))?.unwrap_or_default() {
            if HeldImages::of(&revision.template.containers, &wanted, &intent.id.place, recording)?.all()
                == Has::Yes
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_discarded_tag(&self, tag: &String) -> bool {
        self.planner.intent.discards_tag(tag) && !self.planner.premises.declared_tags.contains(tag)
    }

    pub fn revision(&self, name: &ResourceName) -> Result<Option<Revision>, Halt> {
        let revision = Revision::read(&self.planner.intent.id, name, self.planner.recording)?;
        Ok(revision.map(|revision| self.live.complete(revision)))
    }

    /// Those of the named revisions that exist, in the same order.
    pub fn revisions(&self, names: &[&ResourceName]) -> Result<Vec<Revision>, Halt> {
        let Planner { intent, recording, .. } = self.planner;
        recording.require_all(names.iter().map(|name| intent.id.revision_request(name)))?;
        let mut revisions = Vec::new();
        for name in names {
            revisions.extend(self.revision(name)?);
        }
        Ok(revisions)
    }

    pub fn changes_from(&self, revision: &Revision) -> Result<Vec<Change>, Halt> {
        self.planner.declared.changes_from(
            &revision.template,
            self.live.settings.cap(),
            self.planner.recording,
        )
    }

    /// Drift is judged on the revisions that serve, because after a preview the service's template is the preview's.
    fn own_revision(
        &self,
        plan: &mut Plan,
        serving: &[Revision],
        traffic: &Traffic,
    ) -> Result<OwnRevision, Halt> {
        let name = self.planner.declared.name()?;
        // If several that serve are alike, the one that was made for this spec comes first, and a canary last.
        let (mut candidates, canary) = (Vec::from_iter(serving), traffic.tags.get(CANARY_TAG));
        candidates.sort_by_key(|candidate| (candidate.name != name, Some(&candidate.name) == canary));

        let mut changes_from_first = None;
        for revision in candidates {
            let changes = self.changes_from(revision)?;
            if changes.is_empty() {
                revision.require_ready()?;
                plan.revision = Some(revision.name.clone());
                plan.findings
                    .extend(revision.survey.require_classified(self.planner.ignored, Reach::Workload).err());
                return Ok(OwnRevision::Made(Box::new(revision.clone())));
            }
            changes_from_first.get_or_insert(changes);
        }
        plan.add_changes(changes_from_first.unwrap_or_default());
        plan.revision = Some(name.clone());
        let Some(made) = self.revision(&name)? else { return Ok(OwnRevision::ToBeMade(name)) };
        changes::require_as_named(&made, &self.changes_from(&made)?)?;
        Ok(OwnRevision::Made(Box::new(made)))
    }

    /// Checks a revision whose share is about to rise.
    fn require_fit_to_serve(&self, name: &ResourceName, own: Option<&OwnRevision>) -> Result<(), Halt> {
        let Planner { intent, foundations, premises, .. } = self.planner;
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
            foundations.require_in_sync(Phase::SecretValues)?;
        }
        // Naming this release's revision in a split is no way round its migration.
        let is_this_release = is_own || revision.was_made_for(&intent.source_revision);
        if is_this_release && !premises.unproven.is_empty() && !self.is_split_back_to(&revision)? {
            self.planner.require_proof()?;
        }
        Ok(())
    }

    /// Whether a split retreats to a revision that is older than one that serves, whichever commit it was made for.
    fn is_split_back_to(&self, revision: &Revision) -> Result<bool, Halt> {
        let (Rollout::Split(_), Some(created)) = (&self.planner.intent.rollout, revision.created) else {
            return Ok(false);
        };
        let serving = self.revisions(&self.live.serving.by_share())?;
        Ok(serving.iter().any(|other| other.created.is_some_and(|other_created| other_created > created)))
    }
}
