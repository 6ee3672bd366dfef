//! One look at a whole release. Its Jobs and services are read side by side, and each claim is asked of them.

use std::{collections::BTreeSet, time::Duration};

use runwitness_crds::RunFacts;

use super::{
    claims::{
        ClaimedImage, Conclusion, Finding,
        configuration::{self, ServiceConfiguration},
        order::{self, Order},
        ran::{self, Ran},
        serving,
    },
    execution::{log_url, run_facts},
    history::{JobReader, LiveJob, MigrationComparer, MigrationHistory, ServiceHistory, ServiceReader},
    image::HeldImages,
    watch::Watch,
};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        image::in_one_spelling,
        names::{ExecutionName, ResourceName},
    },
    google::{
        evidence::survey::{IgnoredFields, Reach},
        recording::{Halt, NotRead, Recording, concluded},
        request::Request,
        service::{Progress, Revision, Service},
    },
    source::{
        images::GivenImage,
        release::{ClaimOn, Migration, Release, ReleasedService},
    },
};

/// What one look found.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// One for each of the release's claims, in their order.
    pub claims: Vec<(ClaimOn, Finding)>,
    /// For each migration, the run that its claim `ran` speaks of.
    pub runs: Vec<Option<SeenRun>>,
    /// The paths at which a migration differs from the last success with another image.
    pub changed_fields: Vec<String>,
    /// For each migration and then each service, those of its images that it was seen to have.
    pub images_seen: Vec<Vec<String>>,
    /// What would have to change for another look to find anything else. `None` if a read failed.
    pub watch: Option<Watch>,
}

#[derive(Clone, Debug)]
pub struct SeenRun {
    pub name: ExecutionName,
    pub uid: String,
    pub log_url: String,
    pub facts: RunFacts,
}

/// It keeps its place in each list, so `advance` can be called again once the reads that it asked for are made.
pub struct Look<'a> {
    release: &'a Release,
    ignored: &'a IgnoredFields,
    /// Each is `None` until its Job or service has been read.
    jobs: Vec<Option<Result<JobReader<MigrationComparer<'a>>, Problem>>>,
    services: Vec<Option<Result<ServiceReader<'a>, Problem>>>,
}

impl<'a> Look<'a> {
    /// Every image of the release has its digest.
    pub fn new(release: &'a Release, ignored: &'a IgnoredFields) -> Self {
        let jobs = release.migrations.iter().map(|_| None).collect();
        Self { release, ignored, jobs, services: release.services.iter().map(|_| None).collect() }
    }

    pub fn advance(&mut self, recording: &mut Recording) -> Result<Findings, NotRead> {
        let ran: Vec<_> = (0..self.jobs.len()).map(|at| self.ran(at, recording)).collect();
        let traffic: Vec<_> = (0..self.services.len()).map(|at| self.traffic(at, recording)).collect();
        let (ran, traffic) = NotRead::of_both(NotRead::of_all(ran), NotRead::of_all(traffic))?;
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
            };
            claims.push(finding.map(|finding| (claim, finding)));
        }
        let runs = ran.iter().enumerate().map(|(at, ran)| self.seen_run(at, ran, recording));
        let (claims, runs) = NotRead::of_both(NotRead::of_all(claims), NotRead::of_all(runs))?;
        let mut findings = Findings { claims, runs, ..Findings::default() };
        findings.name_the_failures();
        self.withdraw_what_changed(&mut findings, recording)?;

        for (at, ran) in ran.iter().enumerate() {
            let migration = self.runs_of(at).zip(ran.migration.as_ref());
            findings.changed_fields.extend(
                migration.into_iter().flat_map(|(runs, run)| configuration::changed_fields(runs, run)),
            );
        }
        findings.images_seen = self.images_seen();
        findings.watch = self.watch(&findings);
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
                let comparer = MigrationComparer { migration, other_images, ignored: self.ignored };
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
                unread.insert(service.map(|service| ServiceReader::new(service, asked)))
            }
        };
        let reader = match reader {
            Ok(reader) if reader.history.service.progress == Progress::Reconciling => {
                return Ok(serving::being_changed());
            }
            Ok(reader) => reader,
            Err(problem) => return Ok(Finding::of_problem(problem.clone())),
        };
        let is_order_asked = self.release.why_not_asked(ClaimOn::Order(at)).is_none();
        let ahead = if is_order_asked { reader.read_ahead(recording) } else { Ok(()) };
        let claim = if asked.is_before_traffic { serving::deployed } else { serving::serving };
        let answer = concluded(reader.answer(recording, |history| claim(asked, history)));
        let (answer, ()) = NotRead::of_both(answer, ahead)?;
        Ok(answer.unwrap_or_else(Finding::of_problem))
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
    fn withdraw_what_changed(&self, findings: &mut Findings, recording: &Recording) -> Result<(), NotRead> {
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
            };
            if let Some(in_its_place) = in_its_place {
                *finding = in_its_place;
            }
        }
        Ok(())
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

    fn watch(&self, findings: &Findings) -> Option<Watch> {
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
        Some(watch)
    }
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

impl Findings {
    /// Nothing has been read, for this reason.
    pub fn unread(release: &Release, problem: &Problem) -> Self {
        let finding = |claim| match (claim, release.why_not_asked(claim)) {
            (_, Some(why)) => Finding::new(Conclusion::NotAsked, why),
            (ClaimOn::Ran(_) | ClaimOn::Serving(_) | ClaimOn::Deployed(_), None) => {
                Finding::of_problem(problem.clone())
            }
            (ClaimOn::JobConfiguration(_) | ClaimOn::ServiceConfiguration(_) | ClaimOn::Order(_), None) => {
                Finding::new(Conclusion::HeldBack(problem.clone()), "Nothing was read")
            }
        };
        Self {
            claims: release.claims().into_iter().map(|claim| (claim, finding(claim))).collect(),
            ..Self::default()
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Finding> {
        self.claims.iter().map(|(_, finding)| finding)
    }

    /// The run that matters most: that of the first migration which is not proven, or else of the first of all.
    pub fn main_run(&self) -> Option<&SeenRun> {
        let unproven = self.claims.iter().find_map(|(claim, finding)| match claim {
            ClaimOn::Ran(at) if !finding.is_proven() => Some(*at),
            _ => None,
        });
        self.runs.get(unproven.unwrap_or(0))?.as_ref()
    }

    /// What another look could settle, and how long that may take. If a migration has failed, waiting for a
    /// service cannot help.
    pub fn awaited(&self) -> Option<(&Finding, Duration)> {
        let is_hopeless = |(claim, finding): &(ClaimOn, Finding)| {
            matches!(claim, ClaimOn::Ran(_)) && !finding.is_proven() && !finding.is_awaited()
        };
        if self.claims.iter().any(is_hopeless) {
            return None;
        }
        let limits = self.all().filter_map(|finding| match finding.conclusion {
            Conclusion::Underway(_, limit) => Some((finding, limit)),
            Conclusion::Unanswered(_) => Some((finding, Duration::ZERO)),
            _ => None,
        });
        limits.max_by_key(|(_, limit)| *limit)
    }

    /// Adds to each failure its cause, its task and its exit code.
    fn name_the_failures(&mut self) {
        for (claim, finding) in &mut self.claims {
            if let (ClaimOn::Ran(at), Conclusion::Blocked(problem)) = (*claim, &mut finding.conclusion)
                && matches!(problem.diagnostic, Failed | FailureFollows)
                && let Some(failure) = self.runs[at].as_ref().and_then(|run| run.facts.failure.as_ref())
            {
                let cause = run_facts::describe(failure);
                finding.seen += &format!(": {}", cause.join(", "));
                problem.fields.extend(cause);
            }
        }
    }
}
