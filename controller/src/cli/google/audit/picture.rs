//! An audit as one HTML file: a lane for each resource, on one axis of time. `templates/audit.html` draws it.

use std::collections::{BTreeMap, HashMap, HashSet};

use askama::Template;
use jiff::Timestamp;
use runwitness_core::{
    base::image::shortened,
    google::service::{Readiness, ServiceKind},
    source::scope::JobRole,
    witness::audit::{Audit, AuditFinding, JobReport, Location, RevisionReport, ServiceReport},
};
use runwitness_crds::ExecutionState;

use super::text::{self, Namer, or_blank, short_commit};

/// The template has this many. Past them the colours repeat, and the letters still differ.
const COLOURS: usize = 8;
const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

#[derive(Template)]
#[template(path = "audit.html")]
struct Page {
    summary: String,
    from: String,
    to: String,
    notes: Vec<String>,
    findings: Vec<Notice>,
    unread: Vec<Notice>,
    ticks: Vec<Tick>,
    groups: Vec<Group>,
}

struct Notice {
    lane: Option<String>,
    resource: String,
    message: String,
}

struct Tick {
    left: f64,
    label: String,
}

/// The resources of one repository.
struct Group {
    repository: String,
    builds: Vec<Build>,
    lanes: Vec<Lane>,
}

#[derive(Clone)]
struct Build {
    letter: String,
    /// `None` if the image is not known.
    colour: Option<usize>,
    description: String,
}

struct Lane {
    id: String,
    kind: &'static str,
    name: String,
    has_notice: bool,
    marks: Vec<Mark>,
    /// A Job's last run, or the present split.
    now: Vec<(Build, String)>,
    notes: Vec<String>,
}

struct Mark {
    is_run: bool,
    /// In percent of the axis.
    left: f64,
    width: f64,
    colour: Option<usize>,
    /// It is empty for a run that is like the one before it, so that a busy Job stays readable.
    label: String,
    has_failed: bool,
    title: String,
    url: Option<String>,
}

struct Axis {
    from: i64,
    to: i64,
}

impl Axis {
    /// It begins a little before the first thing that happened, so that a quiet week does not squeeze one busy hour.
    fn of(audit: &Audit, since: Timestamp, now: Timestamp) -> Self {
        let runs = audit.jobs.iter().flat_map(|job| job.runs_since(since)).map(|run| run.created_at);
        let deploys = audit.services_and_pools().flat_map(|it| &it.deploys).map(|it| it.deployed_at);
        let first = runs.chain(deploys).min().unwrap_or(since).as_second();
        let margin = ((now.as_second() - first) / 25).max(MINUTE);
        Self { from: first.min(now.as_second()) - margin, to: now.as_second() + margin }
    }

    fn position(&self, second: i64) -> f64 {
        (100.0 * (second - self.from) as f64 / (self.to - self.from) as f64).clamp(0.0, 100.0)
    }

    fn ticks(&self) -> Vec<Tick> {
        let span = self.to - self.from;
        let steps =
            [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY];
        let step = steps.into_iter().find(|step| span / step < 6).unwrap_or((span / 5 / DAY + 1) * DAY);
        let tick = |second: i64| {
            let format = if second % DAY == 0 { "%b %-d" } else { "%H:%M" };
            let label = Timestamp::from_second(second).ok()?.strftime(format).to_string();
            Some(Tick { left: self.position(second), label })
        };
        (self.from / step + 1..=self.to / step).filter_map(|count| tick(count * step)).collect()
    }
}

fn minute_of(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

fn lane_id(at: &Location, resource: &str) -> String {
    format!("{at}/{resource}")
}

#[derive(Default)]
struct Members<'a> {
    jobs: Vec<&'a JobReport>,
    services: Vec<&'a ServiceReport>,
}

pub fn of(audit: &Audit, since: Timestamp, now: Timestamp) -> askama::Result<String> {
    let mut repositories: BTreeMap<Option<String>, Members> = BTreeMap::new();
    audit.jobs.iter().for_each(|job| repositories.entry(job.repository.clone()).or_default().jobs.push(job));
    for service in audit.services_and_pools() {
        repositories.entry(service.repository()).or_default().services.push(service);
    }
    let noticed =
        audit.findings.iter().chain(&audit.unread).map(|it| lane_id(&it.at, &it.resource)).collect();
    let painter = Painter { axis: Axis::of(audit, since, now), namer: Namer::of(audit), noticed, since, now };
    let mut groups: Vec<_> =
        repositories.into_iter().map(|(name, members)| painter.group(name, &members)).collect();
    groups.sort_by_key(|group| !group.lanes.iter().any(|lane| lane.has_notice));
    let notice = |it: &AuditFinding| Notice {
        lane: (!it.resource.starts_with("projects/")).then(|| lane_id(&it.at, &it.resource)),
        resource: painter.namer.name(&it.at, &it.resource),
        message: it.message.clone(),
    };
    let page = Page {
        summary: text::summary(audit),
        from: minute_of(since),
        to: minute_of(now),
        notes: text::empty_regions(audit),
        findings: audit.findings.iter().map(notice).collect(),
        unread: audit.unread.iter().map(notice).collect(),
        ticks: painter.axis.ticks(),
        groups,
    };
    page.render()
}

/// The builds of one repository, lettered in the order in which they appear.
#[derive(Default)]
struct Builds<'a> {
    by_image: HashMap<&'a str, Build>,
    in_order: Vec<Build>,
}

impl<'a> Builds<'a> {
    fn of(members: &Members<'a>, since: Timestamp) -> Self {
        let runs = members.jobs.iter().flat_map(|job| job.runs_since(since).chain(&job.last_run));
        let revisions = || members.services.iter().flat_map(|it| it.deploys.iter().chain(&it.serving));
        let mut seen: Vec<_> = runs.filter_map(|run| Some((run.created_at, run.build.as_deref()?))).collect();
        seen.extend(revisions().filter_map(|it| Some((it.deployed_at, it.build.as_deref()?))));
        seen.sort();
        let commits: HashMap<_, _> = revisions()
            .filter(|it| it.commit.is_some())
            .map(|it| (it.build.as_deref(), &it.commit))
            .collect();
        let mut builds = Self::default();
        for (_, image) in seen {
            builds.by_image.entry(image).or_insert_with(|| {
                let count = builds.in_order.len();
                let round = Some(count / 26 + 1).filter(|round| *round > 1);
                let commit = commits.get(&Some(image)).map(|it| format!(", commit {}", short_commit(it)));
                let build = Build {
                    letter: or_blank(('A'..='Z').nth(count % 26)) + &or_blank(round),
                    colour: Some(count % COLOURS),
                    description: shortened(image) + &or_blank(commit),
                };
                builds.in_order.push(build.clone());
                build
            });
        }
        builds
    }

    fn get(&self, image: Option<&str>) -> Build {
        let unknown = || Build { letter: "?".into(), colour: None, description: "an unknown image".into() };
        image.and_then(|image| self.by_image.get(image)).cloned().unwrap_or_else(unknown)
    }
}

struct Painter {
    axis: Axis,
    namer: Namer,
    /// The lanes that have a finding, or that could not be read.
    noticed: HashSet<String>,
    since: Timestamp,
    now: Timestamp,
}

impl Painter {
    fn group(&self, repository: Option<String>, members: &Members) -> Group {
        let builds = Builds::of(members, self.since);
        let first_successes = first_successes(&members.jobs);
        let jobs = members.jobs.iter().map(|job| self.job(job, &builds));
        let services =
            members.services.iter().map(|service| self.service(service, &builds, &first_successes));
        let lanes = jobs.chain(services).collect();
        Group {
            repository: repository.unwrap_or_else(|| "No known image".into()),
            builds: builds.in_order,
            lanes,
        }
    }

    fn lane(&self, kind: &'static str, at: &Location, name: &str, resource: &str) -> Lane {
        let (id, name) = (lane_id(at, resource), self.namer.name(at, name));
        let (marks, now, notes) = Default::default();
        Lane { has_notice: self.noticed.contains(&id), id, kind, name, marks, now, notes }
    }

    fn job(&self, job: &JobReport, builds: &Builds) -> Lane {
        let mut lane = self.lane("Job", &job.at, &job.name, &job.resource());
        let (runs, mut before): (Vec<_>, _) = (job.runs_since(self.since).rev().collect(), None);
        for run in &runs {
            let build = builds.get(run.build.as_deref());
            let (left, end) =
                (self.axis.position(run.created_at.as_second()), run.ended_at.unwrap_or(self.now));
            let sign = match run.state {
                ExecutionState::Succeeded => "",
                ExecutionState::Failed => "✕",
                ExecutionState::Cancelled => "⊘",
                _ => "…",
            };
            let is_new = before.replace(&run.build) != Some(&run.build);
            let is_labelled = runs.len() <= 12 || is_new || !sign.is_empty();
            lane.marks.push(Mark {
                is_run: true,
                left,
                width: self.axis.position(end.as_second()) - left,
                colour: build.colour,
                label: if is_labelled { format!("{}{sign}", build.letter) } else { String::new() },
                has_failed: run.state == ExecutionState::Failed,
                title: format!(
                    "{}: {:?}, {}, {}{}",
                    run.name,
                    run.state,
                    build.description,
                    run.created_at,
                    by(run.started_by.as_deref())
                ),
                url: job.log_url(run),
            });
        }
        lane.now.extend(job.last_run.as_ref().map(|run| {
            let time = minute_of(run.ended_at.unwrap_or(run.created_at));
            (builds.get(run.build.as_deref()), format!("{:?} {time}", run.state))
        }));
        lane
    }

    fn service(
        &self,
        service: &ServiceReport,
        builds: &Builds,
        first_successes: &HashMap<&str, FirstSuccess>,
    ) -> Lane {
        let kind = if service.kind == ServiceKind::Service { "Service" } else { "Worker pool" };
        let mut lane = self.lane(kind, &service.at, &service.name, &service.resource());
        for revision in service.deploys.iter().rev() {
            let RevisionReport { revision: name, readiness, deployed_at, .. } = revision;
            let (build, has_failed) =
                (builds.get(revision.build.as_deref()), *readiness == Readiness::Failed);
            let success = revision.build.as_deref().and_then(|image| first_successes.get(image));
            let early = success.filter(|success| success.came_after(*deployed_at));
            lane.notes
                .extend(early.map(|it| format!("! {name} was created before {} had run its build.", it.job)));
            lane.marks.push(Mark {
                is_run: false,
                left: self.axis.position(deployed_at.as_second()),
                width: 0.0,
                colour: build.colour,
                label: format!(
                    "{}{}",
                    build.letter,
                    if has_failed {
                        "✕"
                    } else if early.is_some() {
                        "!"
                    } else {
                        ""
                    }
                ),
                has_failed,
                title: format!(
                    "{name}: {readiness:?}, {}, {deployed_at}{}",
                    build.description,
                    by(revision.deployed_by.as_deref())
                ),
                url: None,
            });
        }
        let share = |it: &RevisionReport| {
            (builds.get(it.build.as_deref()), format!("{}% {}", it.percent, it.revision))
        };
        lane.now = service.serving.iter().map(share).collect();
        lane.notes.extend(service.earlier_build.as_ref().map(text::earlier_build));
        lane
    }
}

fn by(account: Option<&str>) -> String {
    or_blank(account.map(|account| format!(", by {account}")))
}

/// The first success of a build. On an axis of days its order with a deploy cannot be seen, so it is written down.
struct FirstSuccess<'a> {
    job: &'a str,
    ended_at: Timestamp,
    is_migration: bool,
}

impl FirstSuccess<'_> {
    /// A Job that was not named may be a nightly one, which always runs a build after its deploy.
    fn came_after(&self, deployed_at: Timestamp) -> bool {
        let gap = self.ended_at.as_second() - deployed_at.as_second();
        gap > 0 && (self.is_migration || gap < HOUR)
    }
}

fn first_successes<'a>(jobs: &[&'a JobReport]) -> HashMap<&'a str, FirstSuccess<'a>> {
    let mut first: HashMap<&str, FirstSuccess> = HashMap::new();
    for job in jobs.iter().filter(|job| !matches!(job.role, Some(JobRole::Scheduled { .. }))) {
        for run in job.recent_runs.iter().filter(|run| run.state == ExecutionState::Succeeded) {
            let Some((build, ended_at)) = run.build.as_deref().zip(run.ended_at) else { continue };
            if first.get(build).is_none_or(|known| ended_at < known.ended_at) {
                first.insert(
                    build,
                    FirstSuccess { job: &job.name, ended_at, is_migration: job.role.is_some() },
                );
            }
        }
    }
    first
}
