//! Withdraws the findings about a Job or a service that changed during the look.

use super::{Look, read_service};
use crate::{
    Diagnostic::{EvidenceStale, RunOverridden, ServedFirst},
    google::{
        recording::{NotRead, Recording, concluded},
        service::Progress,
    },
    source::release::ClaimOn,
    witness::{
        claims::{Conclusion, Finding, serving},
        findings::Findings,
    },
};

impl Look<'_> {
    /// The lists were read after their Job or service, so they belong together only if that has not changed.
    ///
    /// Each service is read again last of all, so that it is known as it was after the migrations ended. A Job is
    /// read again only if a claim would be refuted, since an edit can make an honest run look overridden.
    /// It says of each service whether it may have changed.
    pub(super) fn withdraw_what_changed(
        &self,
        findings: &mut Findings,
        recording: &Recording,
    ) -> Result<Vec<bool>, NotRead> {
        let would_accuse = findings
            .all()
            .filter_map(Finding::own_problem)
            .any(|it| matches!(it.diagnostic, RunOverridden | ServedFirst));
        let job_changed = |at: usize| match self.runs_of(at) {
            Some(runs) if would_accuse => Ok(match concluded(runs.job.was_edited_meanwhile(recording))? {
                Ok(was_edited) => {
                    was_edited.then(|| Finding::hindered(EvidenceStale, "The Job is being changed"))
                }
                Err(problem) => Some(Finding::of_problem(problem)),
            }),
            _ => Ok(None),
        };
        let service_changed = |at: usize| match self.revisions_of(at).map(|history| &history.service) {
            Some(first) if first.progress != Progress::Reconciling => {
                Ok(match concluded(read_service(&self.release.services[at], self.ignored, recording))? {
                    Ok(again) => (again.version() != first.version()).then(serving::being_changed),
                    Err(problem) => Some(Finding::of_problem(problem)),
                })
            }
            _ => Ok(None),
        };
        let (jobs, services) = NotRead::of_both(
            NotRead::of_all((0..self.jobs.len()).map(job_changed)),
            NotRead::of_all((0..self.services.len()).map(service_changed)),
        )?;
        for (claim, finding) in
            findings.claims.iter_mut().filter(|(_, it)| it.conclusion != Conclusion::NotAsked)
        {
            let held_back = |changed: Option<&Finding>| changed?.hold_back("It was not judged");
            let in_its_place = match *claim {
                ClaimOn::Ran(at) => jobs[at].clone(),
                ClaimOn::JobConfiguration(at) => held_back(jobs[at].as_ref()),
                ClaimOn::Serving(at) | ClaimOn::Deployed(at) => services[at].clone(),
                ClaimOn::ServiceConfiguration(at) => held_back(services[at].as_ref()),
                ClaimOn::Order(at) => held_back(services[at].as_ref().or(jobs.iter().flatten().next())),
                ClaimOn::Scheduled(_) => None,
            };
            if let Some(in_its_place) = in_its_place {
                *finding = in_its_place;
            }
        }
        Ok(services.iter().map(Option::is_some).collect())
    }
}
