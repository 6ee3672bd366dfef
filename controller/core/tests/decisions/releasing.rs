//! `prove` against a model of Cloud Run that remembers what Google does not: every earlier Job and every route.

use jiff::{SignedDuration, Timestamp};
use runwitness_core::{
    base::names::{ProjectId, Region, ResourceName},
    google::{
        evidence::survey::IgnoredFields,
        recording::{NotRead, Recording},
        reply::ReadError,
        request::Request,
    },
    offline::release::ReleaseFiles,
    proof::{ClaimKind, Judged, Outcome},
    source::{asked::Asked, images::GivenImage},
    witness::release::Look,
};

use crate::prelude::*;

/// Builds and arguments are small numbers, so that histories repeat them.
type Build = u8;

struct Run {
    build: Build,
    args: u8,
    created: i64,
    /// `None` while it runs.
    has_succeeded: Option<bool>,
}

struct Revision {
    build: Build,
    created: i64,
    has_failed: bool,
}

#[derive(Default)]
struct Cloud {
    now: i64,
    job_build: Build,
    job_args: u8,
    job_updated: i64,
    runs: Vec<Run>,
    revisions: Vec<Revision>,
    /// Each revision's position, and its share.
    shares: Vec<(usize, u32)>,
    routed: i64,
    /// Each build that has had traffic, and when.
    served: Vec<(Build, i64)>,
    page_size: usize,
}

const RUN_SECONDS: i64 = 5;

fn time(seconds: i64) -> String {
    (Timestamp::UNIX_EPOCH + SignedDuration::from_secs(1_790_000_000 + seconds)).to_string()
}

fn build(number: Build) -> String {
    image(&number.to_string())
}

/// What `prove` found.
struct Proving {
    /// Those of `ran`, `serving` and `order`.
    outcomes: [Outcome; 3],
    is_proven: bool,
    reads: usize,
}

impl Cloud {
    fn tick(&mut self) -> i64 {
        self.now += 2 * RUN_SECONDS;
        self.now
    }

    fn update_job(&mut self, build: Build, args: u8) {
        (self.job_build, self.job_args, self.job_updated) = (build, args, self.tick());
    }

    fn run(&mut self, args: u8, has_succeeded: Option<bool>) {
        let created = self.tick();
        self.runs.push(Run { build: self.job_build, args, created, has_succeeded });
    }

    fn deploy(&mut self, build: Build, has_failed: bool, percent: u32) {
        let created = self.tick();
        self.revisions.push(Revision { build, created, has_failed });
        self.routed = created;
        self.shift(self.revisions.len() - 1, percent);
    }

    fn shift(&mut self, to: usize, percent: u32) {
        if self.revisions[to].has_failed || percent == 0 {
            return;
        }
        let rest =
            self.shares.iter().map(|(position, _)| *position).find(|other| *other != to && percent < 100);
        self.shares = rest.map_or(vec![(to, 100)], |rest| vec![(to, percent), (rest, 100 - percent)]);
        self.routed = self.tick();
        self.served.push((self.revisions[to].build, self.routed));
    }

    fn release(&mut self, build: Build) {
        self.update_job(build, self.job_args);
        self.run(self.job_args, Some(true));
        self.deploy(build, false, 100);
    }

    fn random(random: &mut fastrand::Rng) -> Self {
        let mut cloud = Self { page_size: random.usize(1..6), ..Self::default() };
        cloud.deploy(9, false, 100);
        for _ in 0..random.usize(..14) {
            match random.u8(..8) {
                0 => cloud.update_job(random.u8(..2), cloud.job_args),
                1 => cloud.update_job(cloud.job_build, random.u8(..2)),
                2 | 3 => cloud.run(cloud.job_args, Some(random.u8(..4) > 0)),
                4 => cloud.run(random.u8(..3), Some(random.bool())),
                5 | 6 => {
                    cloud.deploy(random.u8(..2), random.u8(..6) == 0, [0, 10, 100, 100][random.usize(..4)])
                }
                _ => cloud.shift(random.usize(..cloud.revisions.len()), [50, 100][random.usize(..2)]),
            }
        }
        cloud
    }

    fn task(build_number: Build, args: u8) -> Value {
        let container = json!({"image": build(build_number), "args": [format!("LEAKMARK-{args}")]});
        json!({"containers": [container], "maxRetries": 0, "timeout": "600s", "serviceAccount": "a@demo-project.iam.gserviceaccount.com"})
    }

    fn execution(position: usize, run: &Run) -> Value {
        let execution = json!({
            "name": format!("{JOB}/executions/run-{position}"), "job": short(JOB), "uid": format!("run-{position}"),
            "generation": "1", "observedGeneration": "1", "createTime": time(run.created), "startTime": time(run.created),
            "taskCount": 1, "parallelism": 1, "template": Self::task(run.build, run.args),
        });
        let (state, counter) = match run.has_succeeded {
            Some(true) => ("CONDITION_SUCCEEDED", "/succeededCount"),
            Some(false) => ("CONDITION_FAILED", "/failedCount"),
            None => ("CONDITION_RECONCILING", "/runningCount"),
        };
        execution
            .with("/conditions/-", json!({"type": "Completed", "state": state}))
            .with(counter, 1)
            .with("/completionTime", run.has_succeeded.map(|_| time(run.created + RUN_SECONDS)))
    }

    fn revision(position: usize, revision: &Revision) -> Value {
        let state = if revision.has_failed { "CONDITION_FAILED" } else { "CONDITION_SUCCEEDED" };
        json!({
            "name": format!("{SERVICE}/revisions/rev-{position}"), "uid": format!("rev-{position}"), "createTime": time(revision.created),
            "containers": [{"image": build(revision.build)}], "conditions": [{"type": "Ready", "state": state}],
        })
    }

    fn service(&self) -> Value {
        let share = |(position, percent): &(usize, u32)| json!({"revision": format!("rev-{position}"), "percent": percent});
        let has_failed = self.revisions.last().is_some_and(|newest| newest.has_failed);
        json!({
            "name": SERVICE, "etag": "A", "generation": "1", "observedGeneration": "1",
            "terminalCondition": {"state": if has_failed { "CONDITION_FAILED" } else { "CONDITION_SUCCEEDED" }},
            "conditions": [{"type": "RoutesReady", "state": "CONDITION_SUCCEEDED", "lastTransitionTime": time(self.routed)}],
            "latestCreatedRevision": format!("rev-{}", self.revisions.len() - 1),
            "trafficStatuses": self.shares.iter().map(share).collect::<Value>(),
        })
    }

    /// Each page after the first repeats an item, as if a new one had pushed it down.
    fn page(&self, request: &Request, all: Vec<Value>) -> Value {
        let start: usize =
            request.path.split_once("pageToken=").map_or(0, |(_, token)| token.parse().unwrap());
        let end = all.len().min(start + self.page_size);
        json!({request.resource: all[start.saturating_sub(1)..end], "nextPageToken": (end < all.len()).then(|| end.to_string())})
    }

    fn answer(&self, request: &Request) -> Result<Value, ReadError> {
        let revisions =
            || self.revisions.iter().enumerate().map(|(position, it)| Self::revision(position, it));
        Ok(match request.resource {
            "job" => json!({
                "name": JOB, "updateTime": time(self.job_updated), "executionCount": self.runs.len(),
                "latestCreatedExecution": {"name": self.runs.len().checked_sub(1).map(|last| format!("run-{last}"))},
                "template": {"template": Self::task(self.job_build, self.job_args)},
            }),
            "executions" => self.page(
                request,
                self.runs.iter().enumerate().rev().map(|(at, run)| Self::execution(at, run)).collect(),
            ),
            "service" => self.service(),
            "revisions" => self.page(request, revisions().rev().collect()),
            "revision" => {
                revisions().find(|it| request.path.ends_with(text(&it["name"]))).ok_or(ReadError::NotFound)?
            }
            // Each build is its own manifest's text, and none is an index.
            "manifest" => (0..10)
                .map(|number| json!(number))
                .find(|body| request.path.ends_with(&digest(body.to_string())))
                .unwrap(),
            _ => return Err(ReadError::NotFound),
        })
    }

    /// The outcomes of `ran`, `serving` and `order`, whether the policy passes them, and how many reads it took.
    fn prove(&self, number: Build) -> Proving {
        let asked = Asked {
            job: Some(short(JOB).into()),
            services: vec![ResourceName::parse(short(SERVICE)).unwrap()],
            project: ProjectId::parse(PROJECT),
            region: Region::parse(REGION),
            images: vec![GivenImage::parse(&build(number)).unwrap()],
            ..Asked::default()
        };
        let ignored = IgnoredFields::default();
        let release =
            ReleaseFiles { job: None, services: Vec::new() }.resolve(&asked, None, &ignored).unwrap().release;
        let (mut look, mut recording, mut reads) = (Look::new(&release, &ignored), Recording::default(), 0);
        let findings = loop {
            match look.advance(&mut recording) {
                Ok(findings) => break findings,
                Err(NotRead(requests)) => requests.into_iter().for_each(|request| {
                    reads += 1;
                    recording.add(
                        request.clone(),
                        self.answer(&request).map(|body| body.to_string().into_bytes()),
                    );
                }),
            }
        };
        assert!(!format!("{findings:?}").contains("LEAKMARK"));
        let judged = Judged::of(&release, &findings);
        let outcome = |kind| {
            judged
                .claims
                .iter()
                .find_map(|(claim, _)| (claim.claim == kind).then_some(claim.outcome))
                .unwrap()
        };
        assert_eq!(outcome(ClaimKind::Configuration), Outcome::NotChecked);
        Proving {
            outcomes: [ClaimKind::Ran, ClaimKind::Serving, ClaimKind::Order].map(outcome),
            is_proven: judged.decision.is_proven(),
            reads,
        }
    }

    /// What is so of `ran`, `serving` and `order`.
    fn truth(&self, build: Build) -> [bool; 3] {
        let runs = || self.runs.iter().filter(|run| run.build == build);
        let is_success = |run: &&Run| run.has_succeeded == Some(true);
        let mut since_last_failure = runs().rev().take_while(is_success);
        let first_success = runs().find(is_success).map(|run| run.created + RUN_SECONDS);
        let first_traffic = self.served.iter().find(|(served, _)| *served == build).map(|(_, time)| *time);
        [
            since_last_failure.any(|run| run.args == self.job_args),
            self.shares.iter().all(|(position, _)| self.revisions[*position].build == build),
            first_success.is_some() && first_success < first_traffic,
        ]
    }
}

#[test]
fn whatever_is_proven_or_refuted_is_true_in_the_model() {
    let (mut random, mut seen) = (fastrand::Rng::with_seed(20_261_229), std::collections::BTreeMap::new());
    for history in 0..3000 {
        let cloud = Cloud::random(&mut random);
        let (Proving { outcomes, is_proven, .. }, truth) = (cloud.prove(0), cloud.truth(0));
        for (claim, (outcome, is_true)) in outcomes.into_iter().zip(truth).enumerate() {
            let is_wrong = outcome == if is_true { Outcome::Refuted } else { Outcome::Proven };
            assert!(!is_wrong, "history {history}: claim {claim} is {outcome:?}");
            *seen.entry(format!("{claim} {outcome:?}")).or_insert(0) += 1;
        }
        assert_eq!(is_proven, outcomes == [Outcome::Proven; 3], "history {history}");
    }
    // What serves is never unknown here. Every other outcome must have been met often enough to mean something.
    assert!(seen.len() == 8 && seen.values().all(|count| *count >= 20), "{seen:?}");
}

#[test]
fn an_ordinary_release_is_proven_after_any_history_and_stays_so_when_it_is_run_again() {
    let mut random = fastrand::Rng::with_seed(7);
    for history in 0..500 {
        let mut cloud = Cloud::random(&mut random);
        for _ in 0..2 {
            cloud.release(5);
            assert!(cloud.prove(5).is_proven, "history {history}");
        }
    }
}

#[test]
fn a_release_that_served_first_is_not_proven_by_running_it_again() {
    let mut cloud = Cloud { page_size: 50, ..Cloud::default() };
    cloud.deploy(5, false, 100);
    cloud.update_job(5, 0);
    cloud.run(0, Some(true));
    assert_eq!(cloud.prove(5).outcomes[2], Outcome::Refuted);
    cloud.release(5);
    assert_eq!(cloud.prove(5).outcomes, [Outcome::Proven, Outcome::Proven, Outcome::Unknown]);
}

#[test]
fn a_later_run_of_the_image_is_awaited_whatever_its_arguments() {
    let mut cloud = Cloud { page_size: 50, ..Cloud::default() };
    cloud.release(5);
    cloud.run(7, None);
    assert_eq!(cloud.prove(5).outcomes[0], Outcome::Unknown);
}

#[test]
fn the_reads_do_not_grow_with_the_history() {
    let mut cloud = Cloud { page_size: 50, ..Cloud::default() };
    cloud.release(4);
    (0..600).for_each(|_| cloud.run(0, Some(true)));
    cloud.release(5);
    let Proving { is_proven, reads, .. } = cloud.prove(5);
    assert!(is_proven && reads <= 7, "{reads}");
}
