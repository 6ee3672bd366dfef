//! Tells whether anything has happened to a release, from one reply about each member. A region's list has them all.
//!
//! A deploy, a shift of traffic and a new run each change the reply about their Job or service. The fingerprint is
//! taken before the look that it is stored with, so it can only be older than what that look saw.

use serde_json::Value;

use crate::{
    Problem,
    base::{
        json::members,
        names::{Digest, Place},
    },
    google::{
        evidence::survey::IgnoredFields,
        pages::Cursor,
        reply::{self, ReadError, Reply},
        request::Request,
        service::ServiceKind,
    },
    source::release::Release,
};

/// One Job, service or worker pool of a release.
pub struct Member {
    pub place: Place,
    pub list: List,
    pub request: Request,
}

/// One of a region's lists.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum List {
    Jobs,
    Services,
    WorkerPools,
}

impl List {
    pub fn cursor(self, place: &Place) -> Cursor {
        let cursor = match self {
            Self::Jobs => Cursor::jobs(place),
            Self::Services => Cursor::services(place, ServiceKind::Service),
            Self::WorkerPools => Cursor::services(place, ServiceKind::WorkerPool),
        };
        cursor.with_large_pages()
    }
}

pub fn members_of(release: &Release) -> Vec<Member> {
    let migrations = release.migrations.iter().map(|it| (&it.place, &it.job));
    let jobs = migrations.chain(release.scheduled_jobs.iter().map(|it| (&it.place, &it.job)));
    let jobs = jobs.map(|(place, name)| Member {
        place: place.clone(),
        list: List::Jobs,
        request: Request::job(place, name),
    });
    let services = release.services.iter().map(|service| {
        let list = if service.id.kind == ServiceKind::Service { List::Services } else { List::WorkerPools };
        Member { place: service.id.place.clone(), list, request: service.id.request() }
    });
    jobs.chain(services).collect()
}

/// The whole resource counts, so that a field which this version does not read cannot change unseen.
pub fn of_resource(resource: &Value) -> Digest {
    let fields: Value = members(resource)
        .filter(|(key, _)| *key != "@type")
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    Digest::of(fields.to_string().as_bytes())
}

pub fn of_reply(reply: &Reply) -> Result<Digest, Problem> {
    match reply {
        Ok(body) => {
            Ok(reply::admit(body).map_or_else(|_| Digest::of(body), |resource| of_resource(&resource)))
        }
        Err(ReadError::NotFound) => Ok(of_resource(&Value::Null)),
        Err(error) => Err(error.problem()),
    }
}

/// `members` are in the order of `members_of`.
pub fn of_release(members: &[Digest], ignored: &IgnoredFields) -> String {
    let parts: Vec<_> = members.iter().map(ToString::to_string).chain(ignored.paths()).collect();
    Digest::of(parts.join(" ").as_bytes()).to_string()
}
