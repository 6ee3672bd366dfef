//! The replies that a decision rests on.
//!
//! A decision that lacks a reply says which reads it needs. Its caller makes them, and runs it again.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::request::Host;
use crate::{
    Diagnostic::ServiceReplyMalformed,
    Problem,
    google::{
        reply::{self, ReadError, Reply},
        request::Request,
    },
};

#[derive(Default)]
pub struct Recording {
    replies: HashMap<Request, Reply>,
    /// Manifests from files, which save asking a registry.
    pub(super) saved_manifests: Vec<Vec<u8>>,
}

/// The reads that a decision needs before it can go on. They may be made at the same time.
#[derive(Clone, Debug, Default)]
pub struct NotRead(pub Vec<Request>);

/// Why a decision stopped short.
#[derive(Clone, Debug)]
pub enum Halt {
    NotRead(NotRead),
    Problem(Problem),
}

impl Recording {
    pub fn with_manifests(saved_manifests: Vec<Vec<u8>>) -> Self {
        Self { replies: HashMap::new(), saved_manifests }
    }

    pub fn add(&mut self, request: Request, reply: Reply) {
        self.replies.insert(request, reply);
    }

    pub fn reply(&self, request: Request) -> Result<&Reply, NotRead> {
        self.replies.get(&request).ok_or_else(|| NotRead(vec![request]))
    }

    /// Takes a reply out, so that a page is not held in memory once it is judged.
    pub fn take(&mut self, request: Request) -> Result<Reply, NotRead> {
        self.replies.remove(&request).ok_or_else(|| NotRead(vec![request]))
    }

    /// To ask for it again is then to read again.
    pub fn forget(&mut self, request: &Request) {
        self.replies.remove(request);
    }

    /// Forgets all that can change. A manifest cannot, since it is only used by its digest.
    pub fn start_over(&mut self) {
        for (request, reply) in self.replies.drain() {
            if let (Host::Registry(_), Ok(manifest)) = (request.host, reply)
                && !self.saved_manifests.contains(&manifest)
            {
                self.saved_manifests.push(manifest);
            }
        }
    }

    /// The manifests that were read, for a later recording to begin with.
    pub fn into_manifests(mut self) -> Vec<Vec<u8>> {
        self.start_over();
        self.saved_manifests
    }

    /// Asks for several replies at once, where asking in turn would cost a round trip for each.
    pub fn require_all(&self, requests: impl IntoIterator<Item = Request>) -> Result<(), NotRead> {
        NotRead::of_all(requests.into_iter().map(|request| self.reply(request))).map(drop)
    }

    /// The error of a read that has been made.
    pub(crate) fn error(&self, request: &Request) -> Option<&ReadError> {
        self.replies.get(request)?.as_ref().err()
    }

    /// A service, a revision or a foundation, or `None` if it does not exist.
    pub(crate) fn resource(&self, request: Request) -> Result<Option<Value>, Halt> {
        match self.reply(request)? {
            Ok(body) => match reply::admit(body) {
                Ok(resource) if resource.is_object() => Ok(Some(resource)),
                _ => Err(ServiceReplyMalformed.into()),
            },
            Err(ReadError::NotFound) => Ok(None),
            Err(ReadError::TooLarge) => Err(ServiceReplyMalformed.into()),
            Err(error) => Err(error.problem().into()),
        }
    }
}

impl NotRead {
    /// The results of several decisions that go on side by side, or else the reads that they all need.
    pub fn of_all<T>(steps: impl IntoIterator<Item = Result<T, Self>>) -> Result<Vec<T>, Self> {
        let (mut results, mut needed, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for step in steps {
            match step {
                Ok(result) => results.push(result),
                Err(Self(requests)) => {
                    needed.extend(requests.into_iter().filter(|it| seen.insert(it.clone())))
                }
            }
        }
        if needed.is_empty() { Ok(results) } else { Err(Self(needed)) }
    }

    pub fn of_both<A, B>(first: Result<A, Self>, second: Result<B, Self>) -> Result<(A, B), Self> {
        match (first, second) {
            (Ok(first), Ok(second)) => Ok((first, second)),
            (first, second) => {
                Err(Self::of_all([first.map(drop), second.map(drop)]).err().unwrap_or_default())
            }
        }
    }
}

impl Halt {
    /// Parts the two reasons, for a caller that reports a problem and passes on a need for reads.
    pub fn into_problem(self) -> Result<Problem, NotRead> {
        match self {
            Self::Problem(problem) => Ok(problem),
            Self::NotRead(not_read) => Err(not_read),
        }
    }
}

/// A decision's result or its problem, unless it needs more reads.
pub fn concluded<T>(result: Result<T, Halt>) -> Result<Result<T, Problem>, NotRead> {
    match result {
        Ok(decided) => Ok(Ok(decided)),
        Err(halt) => halt.into_problem().map(Err),
    }
}

impl From<NotRead> for Halt {
    fn from(not_read: NotRead) -> Self {
        Self::NotRead(not_read)
    }
}

impl<P: Into<Problem>> From<P> for Halt {
    fn from(problem: P) -> Self {
        Self::Problem(problem.into())
    }
}
