//! One look at a whole release. Its Jobs and services are read side by side, and each claim is asked of them.

mod order;
mod second_read;
mod seen;

use std::collections::BTreeSet;

use jiff::Timestamp;
use runwitness_crds::SeenEarlier;

use super::{
    claims::{
        Conclusion, Finding,
        configuration::{self, ServiceConfiguration},
        ran::{self, Ran},
        scheduled, serving,
    },
    findings::Findings,
    history::{
        JobReader, LiveJob, MigrationComparer, MigrationHistory, NoComparison, ServiceHistory, ServiceReader,
    },
};
use crate::{
    Diagnostic::*,
    Problem,
    base::names::ResourceName,
    google::{
        evidence::survey::{IgnoredFields, Reach},
        recording::{Halt, NotRead, Recording, concluded},
        request::Request,
        service::{Progress, Revision, Service, ServiceId},
    },
    source::release::{ClaimOn, Release, ReleasedService},
};

/// It keeps its place in each list, so `advance` can be called again once the reads that it asked for are made.
pub struct Look<'a> {
    release: &'a Release,
    ignored: &'a IgnoredFields,
    seen: &'a SeenEarlier,
    /// Each is `None` until its Job or service has been read.
    jobs: Vec<Option<Result<JobReader<MigrationComparer<'a>>, Problem>>>,
    services: Vec<Option<Result<ServiceReader<'a>, Problem>>>,
    scheduled_jobs: Vec<Option<Result<JobReader<NoComparison>, Problem>>>,
}

impl<'a> Look<'a> {
    /// Every image of the release has its digest.
    pub fn new(release: &'a Release, ignored: &'a IgnoredFields) -> Self {
        static NOTHING: SeenEarlier =
            SeenEarlier { ordinary_runs: Vec::new(), unrouted_revisions: Vec::new() };
        Self {
            release,
            ignored,
            seen: &NOTHING,
            jobs: release.migrations.iter().map(|_| None).collect(),
            services: release.services.iter().map(|_| None).collect(),
            scheduled_jobs: release.scheduled_jobs.iter().map(|_| None).collect(),
        }
    }

    /// `seen` is from an earlier look at this same release.
    pub fn remembering(self, seen: &'a SeenEarlier) -> Self {
        Self { seen, ..self }
    }

    pub fn advance(&mut self, recording: &mut Recording) -> Result<Findings, NotRead> {
        let ran: Vec<_> = (0..self.jobs.len()).map(|at| self.ran(at, recording)).collect();
        let traffic: Vec<_> = (0..self.services.len()).map(|at| self.traffic(at, recording)).collect();
        let scheduled: Vec<_> =
            (0..self.scheduled_jobs.len()).map(|at| self.scheduled(at, recording)).collect();
        let of_jobs = NotRead::of_both(NotRead::of_all(ran), NotRead::of_all(scheduled));
        let ((ran, scheduled), traffic) = NotRead::of_both(of_jobs, NotRead::of_all(traffic))?;
        let order = self.order(&ran, &traffic, recording)?;

        let mut claims = Vec::new();
        for claim in self.release.claims() {
            let finding = match (claim, self.release.why_not_asked(claim)) {
                (ClaimOn::JobConfiguration(at), _) => {
                    Ok(configuration::of_migration(&self.release.migrations[at], &ran[at], self.runs_of(at)))
                }
                (_, Some(why)) => Ok(Finding::new(Conclusion::NotAsked, why)),
                (ClaimOn::Ran(at), None) => Ok(ran[at].finding.clone()),
                (ClaimOn::Serving(at) | ClaimOn::Deployed(at), None) => Ok(traffic[at].clone()),
                (ClaimOn::ServiceConfiguration(at), None) => {
                    self.service_configuration(at, &traffic[at], &ran, recording)
                }
                (ClaimOn::Order(at), None) => Ok(order[at].clone()),
                (ClaimOn::Scheduled(at), None) => Ok(scheduled[at].0.clone()),
            };
            claims.push(finding.map(|finding| (claim, finding)));
        }
        let runs = ran.iter().enumerate().map(|(at, ran)| self.seen_run(at, ran, recording));
        let (claims, runs) = NotRead::of_both(NotRead::of_all(claims), NotRead::of_all(runs))?;
        let mut findings = Findings { claims, runs, ..Findings::default() };
        findings.name_the_failures();
        let changed_services = self.withdraw_what_changed(&mut findings, recording)?;
        findings.seen = self.seen_now(&ran, &changed_services);
        findings.successes_due = scheduled.iter().map(|(_, due)| *due).collect();
        findings.notes = self.regions_left_out();

        for (at, ran) in ran.iter().enumerate() {
            let migration = self.runs_of(at).zip(ran.migration.as_ref());
            findings.changed_fields.extend(
                migration.into_iter().flat_map(|(runs, run)| configuration::changed_fields(runs, run)),
            );
        }
        findings.images_seen = self.images_seen();
        findings.watch = self.watch(&findings, recording);
        Ok(findings)
    }

    fn runs_of(&self, at: usize) -> Option<&MigrationHistory> {
        Some(&self.jobs[at].as_ref()?.as_ref().ok()?.history)
    }

    fn revisions_of(&self, at: usize) -> Option<&ServiceHistory> {
        Some(&self.services[at].as_ref()?.as_ref().ok()?.history)
    }

    fn ran(&mut self, at: usize, recording: &mut Recording) -> Result<Ran, NotRead> {
        let migration = &self.release.migrations[at];
        let reader = match &mut self.jobs[at] {
            Some(reader) => reader,
            unread => {
                let job = concluded(LiveJob::read(&migration.place, &migration.job, recording))?;
                recording.forget(&Request::job(&migration.place, &migration.job));
                let other_images = self.release.other_images(migration);
                let (ignored, ordinary_runs) = (self.ignored, &self.seen.ordinary_runs[..]);
                let comparer = MigrationComparer { migration, other_images, ignored, ordinary_runs };
                unread.insert(job.map(|job| JobReader::new(job, comparer)))
            }
        };
        let answer = match reader {
            Ok(reader) => concluded(reader.answer(recording, |history| ran::ran(migration, history)))?,
            Err(problem) => Err(problem.clone()),
        };
        Ok(answer.unwrap_or_else(|problem| Finding::of_problem(problem).into()))
    }

    /// The claim `serving`, or `deployed` in its place.
    fn traffic(&mut self, at: usize, recording: &mut Recording) -> Result<Finding, NotRead> {
        let asked = &self.release.services[at];
        let reader = match &mut self.services[at] {
            Some(reader) => reader,
            unread => {
                let service = concluded(read_service(asked, self.ignored, recording))?;
                recording.forget(&asked.id.request());
                unread.insert(
                    service.map(|service| ServiceReader::new(service, asked, &self.seen.unrouted_revisions)),
                )
            }
        };
        let reader = match reader {
            Ok(reader) if reader.history.service.progress == Progress::Reconciling => {
                return Ok(serving::being_changed());
            }
            Ok(reader) => reader,
            Err(problem) if problem.diagnostic == NoSuchService => {
                return absent(&asked.id, problem, recording);
            }
            Err(problem) => return Ok(Finding::of_problem(problem.clone())),
        };
        let is_order_asked = self.release.why_not_asked(ClaimOn::Order(at)).is_none();
        let ahead = if is_order_asked { reader.read_ahead(recording) } else { Ok(()) };
        let claim = if asked.is_before_traffic { serving::deployed } else { serving::serving };
        let answer = concluded(reader.answer(recording, |history| claim(asked, history)));
        let (answer, ()) = NotRead::of_both(answer, ahead)?;
        Ok(answer.unwrap_or_else(Finding::of_problem))
    }

    /// The claim `deployed` of a scheduled Job, and when its next success is due.
    fn scheduled(
        &mut self,
        at: usize,
        recording: &mut Recording,
    ) -> Result<(Finding, Option<Timestamp>), NotRead> {
        let asked = &self.release.scheduled_jobs[at];
        let reader = match &mut self.scheduled_jobs[at] {
            Some(reader) => reader,
            unread => {
                let job = concluded(LiveJob::read(&asked.place, &asked.job, recording))?;
                unread.insert(job.map(|job| JobReader::new(job, NoComparison)))
            }
        };
        let reader = match reader {
            Ok(reader) => reader,
            Err(problem) => return Ok((Finding::of_problem(problem.clone()), None)),
        };
        let deployed = concluded(scheduled::deployed(asked, &reader.history.job, recording));
        let due = match asked.success_within {
            Some(within) => {
                concluded(reader.answer(recording, |runs| scheduled::next_success_due(within, runs)))
                    .map(Result::ok)
            }
            None => Ok(None),
        };
        let (deployed, due) = NotRead::of_both(deployed, due)?;
        Ok((deployed.unwrap_or_else(Finding::of_problem), due))
    }

    fn service_configuration(
        &self,
        at: usize,
        traffic: &Finding,
        ran: &[Ran],
        recording: &Recording,
    ) -> Result<Finding, NotRead> {
        let asked = &self.release.services[at];
        let (Some(reviewed), Some(history), true) =
            (&asked.reviewed, self.revisions_of(at), traffic.is_proven())
        else {
            let held_back = traffic.hold_back("No revision with the image was compared");
            return Ok(held_back.unwrap_or_else(|| Finding::of_problem(Internal.into())));
        };
        let read = |name: &str| -> Result<Revision, Halt> {
            let name = ResourceName::parse(name).ok_or(Internal)?;
            let revision =
                Revision::read(&asked.id, &name, recording)?.ok_or_else(|| NoSuchRevision.at(&*name))?;
            Ok(history.service.complete(revision))
        };
        let revisions = match concluded(
            traffic.basis.revisions.iter().map(|it| read(&it.name)).collect::<Result<Vec<_>, _>>(),
        )? {
            Ok(revisions) => revisions,
            Err(problem) => return Ok(Finding::of_problem(problem)),
        };
        let overrides_of_a_run: BTreeSet<_> = ran
            .iter()
            .filter_map(|ran| ran.migration.as_ref())
            .flat_map(|run| run.comparison.overridden_variables.clone())
            .collect();
        let (service, ignored) = (&history.service, self.ignored);
        ServiceConfiguration {
            asked,
            reviewed,
            service,
            revisions: &revisions,
            overrides_of_a_run: &overrides_of_a_run,
            ignored,
        }
        .judge(recording)
    }
}

/// A worker pool is easily named as a service, so this looks for one of the same name.
fn absent(id: &ServiceId, problem: &Problem, recording: &Recording) -> Result<Finding, NotRead> {
    let other = id.namesake();
    let seen = match concluded(recording.resource(other.request()))? {
        Ok(Some(_)) => format!(
            "It is a {}, and not a {}. Name it with --{}, or under {} in a Release",
            other.kind.noun(),
            id.kind.noun(),
            other.kind.flag(),
            other.kind.collection()
        ),
        Ok(None) | Err(_) => format!("Cloud Run has no such {}", id.kind.noun()),
    };
    Ok(Finding::hindered(problem.clone(), seen))
}

fn read_service(
    asked: &ReleasedService,
    ignored: &IgnoredFields,
    recording: &Recording,
) -> Result<Service, Halt> {
    let service =
        Service::read(&asked.id, recording)?.ok_or_else(|| NoSuchService.at(asked.id.full_name()))?;
    let mut unknown = service.survey.unclassified(ignored, Reach::Everywhere);
    unknown.retain(|path| path.starts_with("trafficStatuses"));
    if unknown.is_empty() { Ok(service) } else { Err(UnclassifiedField.at_all(unknown).into()) }
}
