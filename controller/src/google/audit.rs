//! The reads of an audit. The command and the controller share them.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    pin::pin,
};

use futures::{Stream, StreamExt, future::join_all, stream};
use jiff::Timestamp;
use runwitness_core::{
    Diagnostic::{Internal, ServiceReplyMalformed},
    Problem,
    base::{
        json::text_of,
        names::{Digest, Place, Region},
    },
    google::{pages::Cursor, recording::Recording, reply::ReadError, service::ServiceKind},
    release::fingerprint,
    source::scope::{Area, AuditScope},
    witness::audit::{
        Audit, JobAudit, JobReport, NamedJobs, RegionReading, ServiceAudit, ServiceReport,
        earliest_runs_wanted, mark_left_behind,
    },
};
use serde_json::Value;

use super::Reader;

/// How many resources of a region are read at once. Each holds at most one page.
const SIDE_BY_SIDE: usize = 16;
const REGIONS_SIDE_BY_SIDE: usize = 8;

pub struct Auditor<'a> {
    pub reader: &'a Reader,
    /// With it, only what has changed since the last audit is read.
    pub memory: Option<&'a Memory>,
    /// Called once for each resource that has been read.
    pub on_progress: &'a dyn Fn(),
}

/// The reports of the last audit. A deploy, a shift of traffic and a new run each change their resource's reply.
#[derive(Default)]
pub struct Memory {
    jobs: Remembered<JobReport>,
    services: Remembered<ServiceReport>,
}

/// By full name, each with the fingerprint of the reply that it came from, and whether this audit has met it.
struct Remembered<Report>(RefCell<HashMap<String, (Digest, Report, bool)>>);

impl<Report> Default for Remembered<Report> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<Report: Clone> Remembered<Report> {
    /// `read` gives a report, and whether it holds for as long as the item stays the same.
    async fn or_read(
        this: Option<&Self>,
        item: Value,
        read: impl AsyncFnOnce(Value) -> (Report, bool),
    ) -> Report {
        let Some(Self(reports)) = this else { return read(item).await.0 };
        let (name, fingerprint) = (text_of(&item["name"]).to_owned(), fingerprint::of_resource(&item));
        let known = reports.borrow_mut().remove(&name).filter(|(known, ..)| *known == fingerprint);
        let (report, will_hold) = match known {
            Some((_, report, _)) => (report, true),
            None => read(item).await,
        };
        if will_hold {
            reports.borrow_mut().insert(name, (fingerprint, report.clone(), true));
        }
        report
    }

    fn forget_the_deleted(&self) {
        self.0.borrow_mut().retain(|_, (.., was_met)| std::mem::take(was_met));
    }
}

impl Auditor<'_> {
    /// The regions of the areas, each marked if it came from a list. It gives a reading for each such list too.
    pub async fn places_in(&self, areas: &[Area]) -> (Vec<(Place, bool)>, Vec<RegionReading>) {
        let (mut places, mut lists) = (BTreeMap::new(), Vec::new());
        for (area, regions) in areas.iter().zip(join_all(areas.iter().map(|it| self.regions_in(it))).await) {
            if area.region.is_none() {
                lists.push(RegionReading::of_locations(area, regions.as_ref().err().cloned()));
            }
            for region in regions.unwrap_or_default() {
                *places.entry((area.project.clone(), region)).or_insert(true) &= area.region.is_none();
            }
        }
        let place = |((project, region), is_searched)| (Place { project, region, number: None }, is_searched);
        (places.into_iter().map(place).collect(), lists)
    }

    async fn regions_in(&self, area: &Area) -> Result<Vec<Region>, Problem> {
        if let Some(region) = &area.region {
            return Ok(vec![region.clone()]);
        }
        let (cursor, unlisted) = (Cursor::locations(&area.project).ok_or(Internal)?, Cell::new(None));
        let listed: Vec<_> = self.items(Some(cursor), &unlisted).collect().await;
        let regions: Option<Vec<_>> =
            listed.iter().map(|it| Region::parse(text_of(&it["locationId"]))).collect();
        match unlisted.take() {
            Some(problem) => Err(problem),
            None => regions.filter(|it| !it.is_empty()).ok_or_else(|| ServiceReplyMalformed.at("locations")),
        }
    }

    /// `lists` are those of `places_in`.
    pub async fn audit(&self, scopes: &[AuditScope], lists: Vec<RegionReading>) -> Audit {
        let read = stream::iter(scopes).map(|scope| self.region(scope));
        let mut regions: Vec<_> = read.buffer_unordered(REGIONS_SIDE_BY_SIDE).collect().await;
        regions.extend(lists);
        if let Some(memory) = self.memory
            && regions.iter().all(|it| it.unlisted.is_empty())
        {
            memory.jobs.forget_the_deleted();
            memory.services.forget_the_deleted();
        }
        let mut recording = Recording::default();
        self.reader.inquire(&mut recording, |recording| mark_left_behind(&mut regions, recording)).await;
        Audit::of(regions, Timestamp::now())
    }

    async fn region(&self, scope: &AuditScope) -> RegionReading {
        let unlisted = [const { Cell::new(None) }; 3];
        let [jobs_unlisted, services_unlisted, pools_unlisted] = &unlisted;
        let services = async {
            let (services, pools) = tokio::join!(
                self.services(scope, ServiceKind::Service, services_unlisted),
                self.services(scope, ServiceKind::WorkerPool, pools_unlisted),
            );
            [services, pools].concat()
        };
        let (jobs, services) = if scope.since.is_some() {
            // The services say how far back the Jobs' runs are wanted.
            let services = services.await;
            (self.jobs(scope, &earliest_runs_wanted(&services), jobs_unlisted).await, services)
        } else {
            let no_horizons = BTreeMap::new();
            tokio::join!(self.jobs(scope, &no_horizons, jobs_unlisted), services)
        };
        let lists = ["jobs", "services", "workerPools"].into_iter().zip(unlisted);
        let unlisted =
            lists.filter_map(|(list, problem)| Some((scope.place.resource(list), problem.take()?)));
        // A region that has no worker pools yet does not have their list.
        let is_absent = |(list, problem): &(String, Problem)| {
            list.ends_with("/workerPools") && *problem == ReadError::NotFound.problem()
        };
        RegionReading::of(scope, jobs, services, unlisted.filter(|it| !is_absent(it)).collect())
    }

    async fn jobs(
        &self,
        scope: &AuditScope,
        horizons: &BTreeMap<String, Timestamp>,
        unlisted: &Cell<Option<Problem>>,
    ) -> Vec<JobReport> {
        let ignored = &self.reader.google.ignored;
        let read = async |mut audit: JobAudit<'_>| {
            self.reader
                .inquire(&mut Recording::default(), |recording| audit.advance(horizons, recording))
                .await
        };
        if !scope.is_whole_region() {
            let audits = self.named_jobs(scope).await.into_audits(ignored);
            return self.side_by_side(stream::iter(audits).map(&read)).await;
        }
        let listed = self.items(Some(Cursor::jobs(&scope.place)), unlisted).map(|item| {
            Remembered::or_read(self.memory.map(|memory| &memory.jobs), item, async |item| {
                let audit = JobAudit::of_listed(&item, scope, ignored);
                drop(item);
                let report = read(audit).await;
                // The end of a run need not change its Job.
                let will_hold = report.unread.is_none() && !report.is_running;
                (report, will_hold)
            })
        });
        self.side_by_side(listed).await
    }

    async fn named_jobs<'a>(&self, scope: &'a AuditScope) -> NamedJobs<'a> {
        // The list only saves reads, so a problem with it hides nothing.
        let (mut named, unlisted) = (NamedJobs::of(scope), Cell::new(None));
        let mut listed = pin!(self.items(named.list(), &unlisted));
        while let Some(item) = listed.next().await {
            named.offer(&item);
        }
        named
    }

    async fn services(
        &self,
        scope: &AuditScope,
        kind: ServiceKind,
        unlisted: &Cell<Option<Problem>>,
    ) -> Vec<ServiceReport> {
        let read = async |mut audit: ServiceAudit| {
            let advance =
                |recording: &mut _| audit.advance(scope.since, &self.reader.google.ignored, recording);
            self.reader.inquire(&mut Recording::default(), advance).await
        };
        if !scope.services.is_empty() {
            let named = scope.services.iter().filter(|id| id.kind == kind).map(ServiceAudit::of_named);
            return self.side_by_side(stream::iter(named).map(&read)).await;
        }
        let listed = self.items(Some(Cursor::services(&scope.place, kind)), unlisted).map(|item| {
            Remembered::or_read(self.memory.map(|memory| &memory.services), item, async |item| {
                let report = read(ServiceAudit::of_listed(&scope.place, kind, item)).await;
                let will_hold = report.unread.is_none();
                (report, will_hold)
            })
        });
        self.side_by_side(listed).await
    }

    async fn side_by_side<T>(&self, reads: impl Stream<Item = impl Future<Output = T>>) -> Vec<T> {
        reads.buffer_unordered(SIDE_BY_SIDE).inspect(|_| (self.on_progress)()).collect().await
    }

    /// The items of a list, if there is one. It ends early at a problem, which it leaves in `unlisted`.
    fn items<'a>(
        &'a self,
        cursor: Option<Cursor>,
        unlisted: &'a Cell<Option<Problem>>,
    ) -> impl Stream<Item = Value> + 'a {
        let pages = stream::unfold(cursor, async move |cursor| {
            let mut cursor = cursor?;
            let reply = self.reader.get(&cursor.request()?).await;
            let page = cursor.advance(&reply).map_err(|problem| unlisted.set(Some(problem))).ok()?;
            Some((stream::iter(page), Some(cursor)))
        });
        pages.flatten()
    }
}
