//! Checks objects against each other. A reference to an object that was not given is left to the cluster.

use std::{collections::BTreeSet, mem};

use super::{Bounded, Located, Manifests, Objects, Origin};
use crate::{
    Diagnostic::*,
    Problem,
    base::suggest::nearest,
    deploy::service::Rollout,
    job::{format, intent::Intent, job_set::JobSet, profile_form::profile::Profile},
};

struct Found {
    problems: Bounded<Problem>,
    warnings: Bounded<Problem>,
}

impl Found {
    fn add(&mut self, origin: &Origin, problem: Problem) {
        self.problems.add(origin, problem);
    }

    /// Follows the reference in `field`, and warns if it leads nowhere.
    fn follow<'a, T>(
        &mut self,
        objects: &'a Objects<T>,
        from: &Origin,
        field: &str,
        name: &str,
    ) -> Option<&'a T> {
        let target = objects.find(from, name);
        if target.is_none() {
            // A suggestion looks at every name, so none is made for a warning that will not be shown.
            let others =
                objects.iter().map(|object| object.origin.name.as_str()).filter(|other| *other != name);
            let meant = if self.warnings.left_out == 0 { nearest(name, others) } else { None };
            self.warnings.add(from, ReferenceNotGiven.at(format!("{field}: {name}")).suggesting(meant));
        }
        target
    }
}

impl Manifests {
    /// `profile` stands in for the one that the intents refer to.
    pub fn cross_check(&mut self, profile: Option<&Profile>) {
        let mut found =
            Found { problems: mem::take(&mut self.problems), warnings: mem::take(&mut self.warnings) };
        self.check_bindings(profile, &mut found);
        self.check_observations(&mut found);
        self.check_deployments(&mut found);
        self.check_requirements(&mut found);
        self.check_claims(&mut found);
        self.check_releases(&mut found);
        (self.problems, self.warnings) = (found.problems, found.warnings);
    }

    /// A folder can hold a larger bundle than the cluster's ConfigMap can.
    pub fn check_bundle_sizes(&mut self) {
        let is_too_large = |origin: &Origin, intents: Vec<Intent>| {
            let profile =
                intents.iter().find_map(Intent::profile).and_then(|name| self.profiles.find(origin, name));
            JobSet::of(profile, intents).is_ok_and(|release| !format::render(&release).fits_config_map())
        };
        // No escape or indent makes a bundle 64 times the size of its intent, so a small one need not be rendered.
        for Located { origin, value: intent } in
            self.intents.iter().filter(|intent| intent.origin.size > (1 << 20) / 64)
        {
            if is_too_large(origin, vec![intent.clone()]) {
                self.problems.add(origin, BundleTooLarge.into());
            }
        }
        for Located { origin, value: deployment } in self.deployments.iter() {
            // The members that are given may be too large already.
            let members = deployment.members.iter().filter_map(|name| self.intents.find(origin, name));
            if is_too_large(origin, members.cloned().collect()) {
                self.problems.add(origin, BundleTooLarge.at("jobRefs"));
            }
        }
    }

    fn check_bindings(&self, given: Option<&Profile>, found: &mut Found) {
        for Located { origin, value: intent } in self.intents.iter() {
            let Some(name) = intent.profile() else { continue };
            let Some(profile) = given.or_else(|| found.follow(&self.profiles, origin, "profileRef", name))
            else {
                continue;
            };
            if let Err(problems) = JobSet::of(Some(profile), vec![intent.clone()]) {
                problems.iter().for_each(|problem| found.add(origin, problem.clone()));
            }
        }
    }

    fn check_observations(&self, found: &mut Found) {
        for Located { origin, value: observation } in self.observations.iter() {
            let intent = found.follow(&self.intents, origin, "intentRef", &observation.intent);
            if intent.is_some_and(|intent| *intent.source_revision() != observation.source_revision) {
                found.add(origin, RevisionMismatch.at("sourceRevision"));
            }
        }
    }

    fn check_deployments(&self, found: &mut Found) {
        for Located { origin, value: deployment } in self.deployments.iter() {
            let names = deployment.members.iter();
            let members: Vec<&Intent> =
                names.filter_map(|name| found.follow(&self.intents, origin, "jobRefs", name)).collect();
            let profiles: BTreeSet<_> = members.iter().filter_map(|member| member.profile()).collect();
            let ids: BTreeSet<_> = members.iter().map(|member| member.id()).collect();
            if profiles.len() > 1
                || members.iter().any(|member| *member.source_revision() != deployment.source_revision)
            {
                found.add(origin, RevisionMismatch.at("jobRefs"));
            }
            if ids.len() < members.len() {
                found.add(origin, DuplicateJob.at("jobRefs"));
            }
        }
    }

    fn check_requirements(&self, found: &mut Found) {
        for Located { origin, value: service } in self.services.iter() {
            // A rollback is planned whatever its migration's revision is.
            let is_rollback = matches!(service.rollout, Rollout::Split(_));
            for name in &service.requires {
                let required = found.follow(&self.observations, origin, "requires", name);
                if !is_rollback
                    && required.is_some_and(|required| required.source_revision != service.source_revision)
                {
                    found.add(origin, RevisionMismatch.at("requires"));
                }
            }
        }
    }

    fn check_releases(&self, found: &mut Found) {
        for Located { origin, value: release } in self.releases.iter() {
            let mut attached = release.clone();
            for to in &release.intents {
                match self.attach(&mut attached, origin, to) {
                    Ok(true) => {}
                    Ok(false) => {
                        found.warnings.add(origin, ReferenceNotGiven.at(format!("intentRef: {}", to.name)))
                    }
                    Err(problems) if problems.first().diagnostic == WaitingForIntent => {
                        found.add(origin, problems.first().clone())
                    }
                    // The intent has been blamed for that, or its profile is left to the cluster.
                    Err(_) => {}
                }
            }
        }
    }

    /// Two objects for one service, or for one tag, would undo each other's requests for ever.
    fn check_claims(&self, found: &mut Found) {
        let (mut services, mut tags) = (BTreeSet::new(), BTreeSet::new());
        for Located { origin, value: service } in self.services.iter() {
            if !services.insert(service.id.full_name()) {
                found.add(origin, DuplicateJob.at("stage"));
            }
        }
        for Located { origin, value: preview } in self.previews.iter() {
            if !tags.insert((preview.id.full_name(), &preview.tag)) {
                found.add(origin, DuplicateJob.at("tag"));
            }
        }
    }
}
