//! The release that a Release in `-f` declares. A few flags say which build and which moment, and the rest are refused.

use jiff::Timestamp;
use runwitness_crds::EvidencePolicy;

use super::{ReleaseFiles, ReleaseFlags, ResolvedRelease, as_flags};
use crate::{
    Diagnostic::InvalidOption,
    Problem, Problems,
    base::{
        image::{in_one_spelling, repository_of},
        names::Environment,
    },
    google::evidence::survey::IgnoredFields,
    offline::{
        manifest::{Located, Manifests, Origin},
        reviewed::Following,
    },
    release::Declared,
    source::{asked::Asked, images::GivenImage, release::Release},
};

impl Manifests {
    /// For `audit`, which asks only what each is made of.
    pub fn all_releases(&self, asked: &Asked, ignored: &IgnoredFields) -> Result<Vec<Release>, Problems> {
        let mut releases = Vec::new();
        for Located { origin, value } in self.releases.iter() {
            let mut declared = value.clone();
            asked.agreed("project", &asked.project, Some(declared.place.project.clone()))?;
            asked.agreed("region", &asked.region, Some(declared.place.region.clone()))?;
            self.attach_intents(&mut declared, origin)?;
            // No build is judged, so the tag `latest` needs no time.
            declared.not_before = Some(Timestamp::MIN);
            releases.push(declared.to_release(ignored).map_err(as_flags)?);
        }
        Ok(releases)
    }

    fn attach_intents(&self, declared: &mut Declared, origin: &Origin) -> Result<(), Problems> {
        for to in declared.intents.clone() {
            if !self.attach(declared, origin, &to)? {
                let (kind, name) = (to.kind.name(), to.name);
                let why = format!("-f: the Release refers to {kind}/{name}, so give its file too");
                return Err(InvalidOption.at(why).into());
            }
        }
        Ok(())
    }
}

impl ReleaseFlags {
    pub(super) fn of_manifest(
        &self,
        manifests: &Manifests,
        files: &ReleaseFiles,
        ignored: &IgnoredFields,
    ) -> Result<ResolvedRelease, Problems> {
        let [Located { origin, value: declared }] = manifests.releases.iter().collect::<Vec<_>>()[..] else {
            return Err(InvalidOption.at("-f: there are several Releases, so give the file of one").into());
        };
        self.refuse_what_the_release_says(files)?;
        let (asked, mut declared, mut notes) = (&self.asked, declared.clone(), Vec::new());
        asked.agreed("project", &asked.project, Some(declared.place.project.clone()))?;
        asked.agreed("region", &asked.region, Some(declared.place.region.clone()))?;

        if self.stand_in_for_images(&mut declared)? {
            // The file's commit and time are those of the build that it names.
            let had_either = declared.source_revision.take().is_some() | declared.not_before.take().is_some();
            notes.extend(had_either.then(|| "--image is another build than the file's, so the file's sourceRevision and notBefore are not used".to_owned()));
        }
        declared.source_revision =
            asked.agreed("source-revision", &asked.source_revision, declared.source_revision)?;
        declared.not_before = declared.not_before.max(asked.rules.not_before);
        for migration in &mut declared.migrations {
            migration.rules.add_starters_of(&asked.rules);
            migration.rules.reuse = asked.reuse.unwrap_or_default();
        }
        declared.services.iter_mut().for_each(|service| service.is_before_traffic = self.before_traffic);
        manifests.attach_intents(&mut declared, origin)?;
        if manifests.intents.iter().count() + manifests.services.iter().count() > declared.intents.len() {
            notes.push(
                "only the Release is checked, and not the intents that it does not refer to".to_owned(),
            );
        }
        // `audit` and the controller report a Job that is late. No claim rests on that.
        if declared.scheduled_jobs.iter_mut().filter_map(|job| job.success_within.take()).count() > 0 {
            notes.push("successWithin is left to the controller and to audit".to_owned());
        }
        let mut release = declared.to_release(ignored).map_err(as_flags)?;
        release.environment =
            asked.environment.as_ref().and_then(|name| Environment::parse(&name.to_ascii_lowercase()));
        Ok(ResolvedRelease { release, following: Following::default(), notes })
    }

    /// Puts each `--image` in place of the file's images of its repository. It says whether that changed any.
    fn stand_in_for_images(&self, declared: &mut Declared) -> Result<bool, Problem> {
        let of_jobs = declared
            .migrations
            .iter_mut()
            .map(|it| &mut it.images)
            .chain(declared.scheduled_jobs.iter_mut().map(|it| &mut it.images));
        let mut own: Vec<&mut GivenImage> =
            of_jobs.chain(declared.services.iter_mut().map(|it| &mut it.images)).flatten().collect();
        let (mut has_changed, mut repositories) = (false, Vec::new());
        for given in &self.asked.images {
            let repository = repository_of(&given.image);
            let mut replaced =
                own.iter_mut().filter(|own| repository_of(&own.image) == repository).peekable();
            if replaced.peek().is_none() || repositories.contains(&repository) {
                return Err(self
                    .asked
                    .refuse("image", "give one image for each repository that the Release has"));
            }
            for own in replaced {
                let is_another = in_one_spelling(&own.image) != in_one_spelling(&given.image);
                // A variable that is left over must not turn a reviewed digest into another build.
                if is_another && own.is_pinned() && self.asked.variables.gave("image") {
                    return Err(self.asked.refuse(
                        "image",
                        "the Release has another build. Pass --image if you mean this one",
                    ));
                }
                has_changed |= is_another;
                **own = given.clone();
            }
            repositories.push(repository);
        }
        Ok(has_changed)
    }

    fn refuse_what_the_release_says(&self, files: &ReleaseFiles) -> Result<(), Problem> {
        let (overrides, allowed) = (&self.asked.overrides, &self.asked.allowed);
        let flags = [
            ("job", !self.jobs.is_empty()),
            ("service", !self.services.is_empty()),
            ("worker-pool", !self.worker_pools.is_empty()),
            ("scheduled-job", !self.scheduled_jobs.is_empty()),
            ("service-file", !files.services.is_empty()),
            ("job-image", !self.job_images.is_empty()),
            ("execution", self.execution.is_some()),
            ("revision", !self.revisions.is_empty()),
            ("percent", self.percent.is_some()),
            ("order", self.any_order),
            ("args", overrides.args.is_some()),
            ("update-env-vars", !overrides.variables.is_empty()),
            ("tasks", overrides.tasks.is_some()),
            ("task-timeout", overrides.timeout.is_some()),
            ("allow-args", !allowed.args.is_empty()),
            ("allow-env", !allowed.variables.is_empty()),
            ("project-number", self.asked.number.is_some()),
            ("strict", self.asked.rules.evidence == EvidencePolicy::Strict),
        ];
        match flags.iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => {
                Err(self.asked.refuse(flag, "it cannot go with a Release, which says what to check"))
            }
            None => Ok(()),
        }
    }
}
