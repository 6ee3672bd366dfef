//! What a look saw besides its claims: details for the report, and what the next look starts from.

use runwitness_crds::SeenEarlier;

use super::Look;
use crate::{
    base::names::Place,
    google::{
        recording::{NotRead, Recording},
        request::Request,
        service::ServiceId,
    },
    source::{images::GivenImage, release::ReleasedService},
    witness::{
        claims::{ClaimedImage, Conclusion, ran::Ran, scheduled},
        execution::{log_url, run_facts},
        findings::{Findings, SeenRun},
        image::HeldImages,
        remembered,
        watch::Watch,
    },
};

impl Look<'_> {
    /// The tasks of a failure say more of its cause. They only inform, so a page that cannot be read adds nothing.
    pub(super) fn seen_run(
        &self,
        at: usize,
        ran: &Ran,
        recording: &Recording,
    ) -> Result<Option<SeenRun>, NotRead> {
        let Some((run, history)) = ran.run.as_ref().zip(self.runs_of(at)) else { return Ok(None) };
        let Some(name) = history.job.execution(&run.name) else { return Ok(None) };
        let mut facts = run.facts();
        if let Some(failure) = &mut facts.failure
            && let Ok(page) = recording.reply(Request::tasks(&history.job.wanted.place, &name))?
        {
            run_facts::add_task(failure, page);
        }
        Ok(Some(SeenRun {
            log_url: log_url(&history.job.wanted.place, &name),
            name,
            uid: run.uid.to_string(),
            facts,
        }))
    }

    pub(super) fn seen_now(&self, ran: &[Ran], changed_services: &[bool]) -> SeenEarlier {
        let mut seen = self.seen.clone();
        for (at, ran) in ran.iter().enumerate() {
            if let Some(history) = self.runs_of(at) {
                remembered::add_runs(&mut seen, history, ran);
            }
        }
        let migrated_at = ran.iter().filter_map(|ran| ran.migration.as_ref()?.ended_at).max();
        for (at, has_changed) in changed_services.iter().enumerate() {
            let runs_ended_by = if *has_changed { None } else { migrated_at };
            if let Some(history) = self.revisions_of(at) {
                remembered::add_revisions(&mut seen, history, runs_ended_by);
            }
        }
        seen
    }

    /// A multi-region service is checked only in the regions that the release names.
    pub(super) fn regions_left_out(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (at, ReleasedService { id, .. }) in self.release.services.iter().enumerate() {
            for region in self.revisions_of(at).into_iter().flat_map(|history| &history.service.other_regions)
            {
                let there =
                    ServiceId { place: Place { region: region.clone(), ..id.place.clone() }, ..id.clone() }
                        .full_name();
                if self.release.services.iter().all(|named| named.id.full_name() != there) {
                    notes.push(format!(
                        "{} also runs in {region}, which was not checked. To check it, name {there} too",
                        id.name
                    ));
                }
            }
        }
        notes
    }

    /// What the newest run, and the busiest revision, have of their member's images.
    pub(super) fn images_seen(&self) -> Vec<Vec<String>> {
        let names = |held: Option<&HeldImages>, wanted: &[GivenImage]| -> Vec<String> {
            held.into_iter().flat_map(|held| ClaimedImage::all_of(held, wanted)).map(|it| it.image).collect()
        };
        let of_jobs = self.release.migrations.iter().enumerate().map(|(at, migration)| {
            names(
                self.runs_of(at).and_then(|history| Some(&history.runs.first()?.comparison.images)),
                &migration.images,
            )
        });
        let of_services = self.release.services.iter().enumerate().map(|(at, service)| {
            let busiest =
                self.revisions_of(at).and_then(|history| history.routed().max_by_key(|it| it.share));
            names(busiest.map(|revision| &revision.images), &service.images)
        });
        of_jobs.chain(of_services).collect()
    }

    pub(super) fn watch(&self, findings: &Findings, recording: &Recording) -> Option<Watch> {
        if findings.all().any(|finding| matches!(finding.conclusion, Conclusion::Unanswered(_))) {
            return None;
        }
        let mut watch = Watch::default();
        for at in 0..self.jobs.len() {
            watch.add_job(self.runs_of(at)?);
        }
        for (at, asked) in self.release.services.iter().enumerate() {
            watch.add_service(&asked.id, self.revisions_of(at).map(|history| &history.service));
        }
        for (at, asked) in self.release.scheduled_jobs.iter().enumerate() {
            let history = &self.scheduled_jobs[at].as_ref()?.as_ref().ok()?.history;
            if asked.success_within.is_some() && findings.successes_due[at].is_none() {
                return None;
            }
            watch.add_job(history);
            scheduled::tags_of(asked, &history.job).into_iter().for_each(|tag| watch.add_tag(tag, recording));
        }
        Some(watch)
    }
}
