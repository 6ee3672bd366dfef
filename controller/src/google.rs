//! The sequences of reads behind each decision. The controller and the commands share them.

use std::sync::Arc;

use futures::future::join_all;
use jiff::Timestamp;
use runwitness_cloudrun::{Answer, Client, Purpose};
use runwitness_core::{
    google::{
        access::AccessPolicy,
        evidence::{DeployedJob, survey::IgnoredFields},
        recording::{NotRead, Recording},
        reply::{ReadError, Reply},
        request::Request,
    },
    job::{
        bound::BoundJob,
        parity::{self, Mode, Parity},
    },
    observation::{Reading, Target},
};

pub struct Google {
    pub client: Client,
    pub policy: AccessPolicy,
    pub ignored: IgnoredFields,
}

/// Google, as one namespace may read it. Every read passes the access policy here.
#[derive(Clone)]
pub struct Reader {
    pub google: Arc<Google>,
    pub namespace: Arc<str>,
    pub purpose: Purpose,
}

impl Reader {
    async fn ask(&self, request: &Request) -> Answer {
        match self.google.policy.identity(&self.namespace, &request.project) {
            Some(identity) => self.google.client.get(request, identity, self.purpose).await,
            None => Answer { reply: Err(ReadError::NotAllowed), sent_at: Timestamp::now() },
        }
    }

    pub async fn get(&self, request: &Request) -> Reply {
        self.ask(request).await.reply
    }

    /// Makes the reads that `decide` asks for, until it has all that it needs.
    pub async fn recorded<T>(&self, decide: impl Fn(&Recording) -> Result<T, NotRead>) -> T {
        let mut recording = Recording::default();
        loop {
            let requests = match decide(&recording) {
                Ok(decided) => return decided,
                Err(NotRead(requests)) => requests,
            };
            let replies = join_all(requests.iter().map(|request| self.get(request))).await;
            for (request, reply) in requests.into_iter().zip(replies) {
                recording.add(request, reply);
            }
        }
    }

    pub async fn parity(&self, job: &BoundJob, mode: Mode) -> ComparedJob {
        let reply = self.get(&Request::job(&job.place, &job.name)).await;
        let live = match parity::deployed_job(&job.place, &job.name, reply) {
            Ok(live) => Box::new(live),
            Err(problem) => return ComparedJob { parity: Err(problem), live: None },
        };
        let policy = self.get(&Request::job_policy(&job.place, &job.name)).await;
        ComparedJob {
            parity: parity::judge(job, mode, &live, &policy, &self.google.ignored),
            live: Some(live),
        }
    }

    /// One reading of an execution. `index` stands in for the registry.
    pub async fn execution(&self, target: &Target, index: Option<&Reply>) -> TimedReading {
        let Answer { reply, sent_at } = self.ask(&target.request()).await;
        let reading = Reading::of_reply(target, reply, &self.google.ignored);
        let reading = match (index, reading.wanted_manifest(target)) {
            (Some(index), _) => reading.with_manifest(target, index),
            (None, Some(request)) => reading.with_manifest(target, &self.get(&request).await),
            (None, None) => reading,
        };
        TimedReading { reading, sent_at }
    }
}

pub struct ComparedJob {
    pub parity: Parity,
    /// The deployed Job, if it could be read.
    pub live: Option<Box<DeployedJob>>,
}

pub struct TimedReading {
    pub reading: Reading,
    pub sent_at: Timestamp,
}
