//! One look at a whole release. Its Jobs and services are read side by side, and each claim is asked of them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use runwitness_crds::SeenEarlier;

use super::{
    claims::{
        ClaimedImage, Conclusion, Finding,
        configuration::{self, ServiceConfiguration},
        order::{self, Order},
        ran::{self, Ran},
        scheduled, serving,
    },
    execution::{log_url, run_facts},
    findings::{Findings, SeenRun},
    history::{
        JobReader, LiveJob, MigrationComparer, MigrationHistory, NoComparison, ServiceHistory, ServiceReader,
    },
    image::HeldImages,
    remembered,
    watch::Watch,
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        image::in_one_spelling,
        names::{Place, ResourceName},
    },
    google::{
        evidence::survey::{IgnoredFields, Reach},
        recording::{Halt, NotRead, Recording, concluded},
        request::Request,
        service::{Progress, Revision, Service, ServiceId},
    },
    source::{
        images::GivenImage,
        release::{ClaimOn, Migration, Release, ReleasedService},
    },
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

    /// The claim `order` of each service.
    fn order(
        &mut self,
        ran: &[Ran],
        traffic: &[Finding],
        recording: &mut Recording,
    ) -> Result<Vec<Finding>, NotRead> {
        let obstacles = (0..traffic.len()).map(|at| self.obstacle_to_order(at, ran, &traffic[at], recording));
        let obstacles = NotRead::of_all(obstacles.collect::<Vec<_>>())?;

        let Self { release, jobs, services, .. } = self;
        let served: BTreeSet<_> =
            release.services.iter().flat_map(|it| &it.images).map(|it| in_one_spelling(&it.image)).collect();
        let orders_of = |at: usize| -> Vec<Order<'_>> {
            let (None, Some(Ok(reader))) = (&obstacles[at], &services[at]) else { return Vec::new() };
            let order_of = |(migration, ran): (&'a Migration, &Ran)| {
                let migrated_image =
                    &migration.images[ran.migration.as_ref()?.comparison.images.main_image()?];
                Some(Order {
                    is_image_constant: !served.contains(&in_one_spelling(&migrated_image.image)),
                    migration,
                    migrated_image,
                    service: &release.services[at],
                    revisions: &reader.history,
                })
            };
            release.migrations.iter().zip(ran).map(order_of).collect::<Option<_>>().unwrap_or_default()
        };
        let all: Vec<_> = (0..traffic.len()).map(orders_of).collect();
        let is_unchanged = |orders: &Vec<Order<'_>>| orders.iter().all(Order::is_service_unchanged);
        // If no service has changed, the time that was given cannot be when this release began.
        let has_any_changed = !all.iter().all(is_unchanged);

        let mut findings = Vec::new();
        for (orders, obstacle) in all.iter().zip(&obstacles) {
            let mut of_each = Vec::from_iter(obstacle.clone().map(Ok));
            if obstacle.is_none() && has_any_changed && !orders.is_empty() && is_unchanged(orders) {
                of_each.push(Ok(Order::of_unchanged_service()));
            } else {
                for (order, reader) in orders.iter().zip(jobs.iter_mut().flatten().flatten()) {
                    let answer = concluded(reader.answer(recording, |runs| order.judge(runs)));
                    of_each.push(answer.map(|answer| answer.unwrap_or_else(Finding::of_problem)));
                }
            }
            let finding = NotRead::of_all(of_each).map(order::of_every_migration);
            findings
                .push(finding.map(|finding| finding.unwrap_or_else(|| Finding::of_problem(Internal.into()))));
        }
        NotRead::of_all(findings)
    }

    /// What keeps a service's order from being judged. If nothing does, its whole history has been read.
    fn obstacle_to_order(
        &mut self,
        at: usize,
        ran: &[Ran],
        traffic: &Finding,
        recording: &mut Recording,
    ) -> Result<Option<Finding>, NotRead> {
        let not_asked =
            self.release.why_not_asked(ClaimOn::Order(at)).map(|why| Finding::new(Conclusion::NotAsked, why));
        let of_service = if self.release.services[at].is_before_traffic { "be deployed" } else { "serve" };
        let obstacle = not_asked
            .or_else(|| ran.iter().find_map(|ran| ran.finding.hold_back("The migration is not proven")))
            .or_else(|| traffic.hold_back(&format!("The image is not proven to {of_service}")));
        let (None, Some(Ok(reader))) = (&obstacle, &mut self.services[at]) else { return Ok(obstacle) };
        Ok(concluded(reader.answer(recording, ServiceHistory::require_whole))?.err().map(Finding::of_problem))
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

    /// The tasks of a failure say more of its cause. They only inform, so a page that cannot be read adds nothing.
    fn seen_run(&self, at: usize, ran: &Ran, recording: &Recording) -> Result<Option<SeenRun>, NotRead> {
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

    /// The lists were read after their Job or service, so they belong together only if that has not changed.
    ///
    /// Each service is read again last of all, so that it is known as it was after the migrations ended. A Job is
    /// read again only if a claim would be refuted, since an edit can make an honest run look overridden.
    /// It says of each service whether it may have changed.
    fn withdraw_what_changed(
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

    fn seen_now(&self, ran: &[Ran], changed_services: &[bool]) -> SeenEarlier {
        let mut seen = self.seen.clone();
        for (at, ran) in ran.iter().enumerate() {
            self.runs_of(at).inspect(|history| remembered::add_runs(&mut seen, history, ran));
        }
        let migrated_at = ran.iter().filter_map(|ran| ran.migration.as_ref()?.ended_at).max();
        for (at, has_changed) in changed_services.iter().enumerate() {
            let runs_ended_by = migrated_at.filter(|_| !has_changed);
            self.revisions_of(at)
                .inspect(|history| remembered::add_revisions(&mut seen, history, runs_ended_by));
        }
        seen
    }

    /// A multi-region service is checked only in the regions that the release names.
    fn regions_left_out(&self) -> Vec<String> {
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
    fn images_seen(&self) -> Vec<Vec<String>> {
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

    fn watch(&self, findings: &Findings, recording: &Recording) -> Option<Watch> {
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
