//! The sequences of reads behind each decision. The controller and the commands share them.

pub mod audit;
mod fingerprints;
mod shared_list;

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use jiff::Timestamp;
use runwitness_cloudrun::{Answer, Client, Purpose};
use runwitness_core::{
    Consequence, Problem,
    base::names::Place,
    google::{
        access::{AccessPolicy, entry_for},
        evidence::survey::IgnoredFields,
        recording::{Halt, NotRead, Recording, concluded},
        reply::{ReadError, Reply},
        request::{Host, Request},
    },
    witness::{
        execution::{Reading, Target},
        later_runs::{LaterRuns, Success},
    },
};
use runwitness_crds::EvidencePolicy;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::backoff::backoff;

/// The tasks only explain a failure, so its verdict does not wait long for them.
const TASKS_PATIENCE: Duration = Duration::from_secs(3);

const RETRIES: u32 = 4;
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
const RETRY_SPACING: Duration = Duration::from_secs(1);
/// A metadata server may need a moment after a machine has started.
const CREDENTIALS_PATIENCE: Duration = Duration::from_secs(3);

pub struct Google {
    pub client: Client,
    pub policy: AccessPolicy,
    pub ignored: IgnoredFields,
    pub lists: shared_list::SharedLists,
    pub fingerprints: fingerprints::Fingerprints,
}

/// Google, as one namespace may read it. Every read passes the access policy here.
#[derive(Clone)]
pub struct Reader {
    pub google: Arc<Google>,
    pub namespace: Arc<str>,
    pub purpose: Purpose,
    /// How often a read that fails for a passing reason is made again. A caller that polls needs none.
    pub retries: u32,
    /// From then on, every read fails at once.
    pub deadline: Option<Instant>,
}

impl Reader {
    pub fn new(google: Arc<Google>, namespace: Arc<str>, purpose: Purpose) -> Self {
        Self { google, namespace, purpose, retries: 0, deadline: None }
    }

    /// For a command that looks only once, and so must not fail on one 503.
    pub fn retrying(self) -> Self {
        Self { retries: RETRIES, ..self }
    }

    pub fn within(self, limit: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(limit), ..self }
    }

    async fn ask(&self, request: &Request) -> Answer {
        match self.google.policy.identity(&self.namespace, &request.project) {
            Some(identity) => self.google.client.get(request, identity, self.purpose).await,
            None => {
                let lacking = entry_for(&self.namespace, &request.project);
                Answer { reply: Err(ReadError::NotAllowed(Some(lacking.into()))), sent_at: Timestamp::now() }
            }
        }
    }

    pub async fn get(&self, request: &Request) -> Reply {
        let Some(deadline) = self.deadline else { return self.get_with_retries(request).await };
        if Instant::now() >= deadline {
            return Err(ReadError::TimedOut);
        }
        timeout_at(deadline, self.get_with_retries(request)).await.unwrap_or(Err(ReadError::TimedOut))
    }

    async fn get_with_retries(&self, request: &Request) -> Reply {
        let mut failures = 0;
        loop {
            match self.ask(request).await.reply {
                Err(ReadError::Unavailable | ReadError::Throttled | ReadError::TimedOut)
                    if failures < self.retries =>
                {
                    sleep(backoff(failures, LONGEST_BACKOFF)).await;
                    failures += 1;
                }
                reply => return reply,
            }
        }
    }

    /// To be called before a check of several reads. Otherwise thousands that are due at once would each make their
    /// first read before any made its second, and all would end last.
    pub async fn wait_for_room(&self, place: &Place) {
        // A read that the policy refuses is answered at once.
        if self.google.policy.identity(&self.namespace, &place.project).is_some() {
            self.google.client.wait_for_room(place, self.purpose).await;
        }
    }

    /// Makes the reads that `decide` asks for, until it has all that it needs.
    pub async fn recorded<T>(&self, decide: impl Fn(&Recording) -> Result<T, NotRead>) -> T {
        self.recorded_within(&Limits::default(), decide).await
    }

    /// The same, for a decision that can fail.
    pub async fn decided<T>(&self, decide: impl Fn(&Recording) -> Result<T, Halt>) -> Result<T, Problem> {
        self.recorded(|recording| concluded(decide(recording))).await
    }

    pub async fn recorded_within<T>(
        &self,
        limits: &Limits,
        decide: impl Fn(&Recording) -> Result<T, NotRead>,
    ) -> T {
        let mut recording = Recording::with_manifests(limits.saved_manifests.clone());
        loop {
            let requests = match decide(&recording) {
                Ok(decided) => return decided,
                Err(NotRead(requests)) => requests,
            };
            let replies = join_all(requests.iter().map(|request| self.get_within(limits, request))).await;
            for (request, reply) in requests.into_iter().zip(replies) {
                recording.add(request, reply);
            }
        }
    }

    /// Makes the reads that a decision asks for which keeps its own state, such as its place in a list.
    pub async fn inquire<T>(
        &self,
        recording: &mut Recording,
        mut advance: impl FnMut(&mut Recording) -> Result<T, NotRead>,
    ) -> T {
        loop {
            match advance(recording) {
                Ok(decided) => return decided,
                Err(NotRead(requests)) => {
                    let replies = join_all(requests.iter().map(|request| self.get(request))).await;
                    requests
                        .into_iter()
                        .zip(replies)
                        .for_each(|(request, reply)| recording.add(request, reply));
                }
            }
        }
    }

    /// Decides again for as long as a read fails that may succeed later. The caller limits the time.
    pub async fn decided_patiently<T>(
        &self,
        recording: &mut Recording,
        decide: impl Fn(&Recording) -> Result<T, Halt>,
        on_retry: impl Fn(&Problem),
    ) -> Result<T, Problem> {
        loop {
            let decided = self.inquire(recording, |recording| concluded(decide(recording))).await;
            recording.start_over();
            match decided {
                Err(problem) if problem.consequence() == Consequence::Retry && !self.is_locked_out() => {
                    on_retry(&problem)
                }
                decided => return decided,
            }
            sleep(RETRY_SPACING).await;
        }
    }

    /// Whether Google has accepted no token from the start. A command then ends, since waiting will not mend that.
    pub fn is_locked_out(&self) -> bool {
        self.google.client.without_token_for().is_some_and(|span| span >= CREDENTIALS_PATIENCE)
    }

    async fn get_within(&self, limits: &Limits, request: &Request) -> Reply {
        let is_skipped = match request.host {
            Host::Registry(_) => limits.skips_registry,
            Host::CloudRun(_) | Host::Api(_) => limits.skips_cloud_run,
        };
        if is_skipped { Err(ReadError::NotAllowed(None)) } else { self.get(request).await }
    }

    /// One reading of an execution. `known_manifests` save asking a registry.
    pub async fn execution(&self, target: &Target, known_manifests: &[Vec<u8>]) -> TimedReading {
        let (request, expected) = (target.request(), &target.expected);
        // Strict reads the v1 API.
        let listed = match expected.rules.evidence {
            EvidencePolicy::Standard => {
                self.google.lists.execution(self, &expected.job.place, &request).await
            }
            EvidencePolicy::Strict => None,
        };
        let is_shared = listed.is_some();
        let Answer { reply, sent_at } = match listed {
            Some(answer) => answer,
            None => self.ask(&request).await,
        };
        let mut recording = Recording::with_manifests(known_manifests.to_vec());
        let judge =
            |recording: &mut Recording| Reading::of_reply(target, &reply, &self.google.ignored, recording);
        let mut reading = self.inquire(&mut recording, judge).await;
        if reading.lacks_tasks()
            && let Ok(Ok(page)) = timeout(TASKS_PATIENCE, self.get(&target.tasks_request())).await
        {
            reading.add_tasks(&page);
        }
        if let Some(success) = Success::of(&reading, target)
            && let Some(doubt) = self.doubt_about(&success, target, is_shared, recording).await
        {
            reading.overrule(doubt);
        }
        TimedReading { reading, sent_at, is_shared }
    }

    /// What the Job's other runs have against a success. Where one list serves many, it serves for this too.
    async fn doubt_about(
        &self,
        success: &Success,
        target: &Target,
        is_shared: bool,
        mut recording: Recording,
    ) -> Option<Problem> {
        let (job, lists) = (&target.expected.job, &self.google.lists);
        let (request, mut listed) = (Request::job(&job.place, &job.name), None);
        if is_shared {
            listed = lists.runs(self, &job.place, &request, success.look_back_to).await;
            if let Some(body) = lists.job(self, &job.place, &request).await {
                recording.add(request, Ok(body));
            }
        }
        let mut later = LaterRuns::new(success, listed, &self.google.ignored);
        self.inquire(&mut recording, |recording| later.advance(recording)).await
    }
}

/// What a command has from files, and so does not read.
#[derive(Default)]
pub struct Limits {
    pub saved_manifests: Vec<Vec<u8>>,
    pub skips_cloud_run: bool,
    pub skips_registry: bool,
}

pub struct TimedReading {
    pub reading: Reading,
    pub sent_at: Timestamp,
    /// Whether it came from a list that serves many observations.
    pub is_shared: bool,
}
