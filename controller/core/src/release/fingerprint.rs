//! Tells whether anything has happened to a release, from one reply about each member. A region's list has them all.
//!
//! A deploy, a shift of traffic and a new run each change the reply about their Job or service. The fingerprint is
//! taken before the look that it is stored with, so it can only be older than what that look saw.

use serde::Serializer as _;
use serde_json::{Serializer, Value, json};

use crate::{
    Problem,
    base::{
        json::{members, text_of},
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

/// A cursor over a list, which gives only the fingerprint of each item.
pub struct ListCursor(Cursor);

impl ListCursor {
    pub fn new(list: List, place: &Place) -> Self {
        let cursor = match list {
            List::Jobs => Cursor::jobs(place),
            List::Services => Cursor::services(place, ServiceKind::Service),
            List::WorkerPools => Cursor::services(place, ServiceKind::WorkerPool),
        };
        let reduce = |item: Value| json!({"uid": item["uid"], "name": item["name"], "fingerprint": of_resource(&item)});
        Self(cursor.with_large_pages().reducing_items(reduce))
    }

    /// The next page's request, until the list has ended.
    pub fn request(&self) -> Option<Request> {
        self.0.request()
    }

    /// The fingerprints of a page, each with the path of its item's GET.
    pub fn advance(&mut self, reply: &Reply) -> Result<Vec<(String, Digest)>, Problem> {
        let with_path = |item: &Value| {
            Some((format!("/v2/{}", text_of(&item["name"])), Digest::parse(text_of(&item["fingerprint"]))?))
        };
        Ok(self.0.advance(reply)?.iter().filter_map(with_path).collect())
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
    let mut text = Vec::new();
    let fields = members(resource).filter(|(key, _)| *key != "@type");
    Serializer::new(&mut text).collect_map(fields).expect("JSON can be written to memory");
    Digest::of(&text)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_and_a_get_give_one_fingerprint_and_a_change_at_any_depth_gives_another() {
        let job = |uid: &str, argument: &str| json!({"name": uid, "uid": uid, "containers": [{"args": [argument]}]});
        let of_get = |job: Value| of_reply(&Ok(format!("{job:#}").into())).unwrap();
        let mut typed = job("a", "up");
        typed["@type"] = "Job".into();
        let page = json!({"jobs": [typed, job("b", "up"), job("b", "up")]});
        let (place, _) =
            Place::of_full_name("projects/demo-project/locations/us-central1/jobs/a", "jobs").unwrap();
        let listed = ListCursor::new(List::Jobs, &place).advance(&Ok(page.to_string().into())).unwrap();
        assert_eq!(
            listed,
            [("/v2/a".into(), of_get(job("a", "up"))), ("/v2/b".into(), of_get(job("b", "up")))]
        );
        assert_ne!(of_get(job("a", "up")), of_get(job("a", "down")));
    }
}
