//! A service's history: its revisions, and the share that each has now. Google keeps no earlier split.

use std::borrow::Cow;

use jiff::Timestamp;
use runwitness_crds::UnroutedRevision;

use super::{build::Build, job::Lack};
use crate::{
    Diagnostic::*,
    Problem,
    base::{diagnostic::shown, names::ResourceName, units},
    google::{
        evidence::survey::Survey,
        pages::{Cursor, Listing},
        recording::{Halt, NotRead, Recording},
        service::{Progress, Readiness, Revision, Service, ServiceId, ServiceKind},
    },
    source::release::ReleasedService,
    witness::{execution::run_facts, image::HeldImages},
};

pub struct ServiceHistory {
    pub kind: ServiceKind,
    pub service: Service,
    /// Newest first. It always has the newest, those with a share, and those that the release names.
    pub revisions: Vec<RevisionFacts>,
    /// Every revision that was created at this time or later has been seen.
    seen_back_to: Timestamp,
}

#[derive(Clone, Debug)]
pub struct RevisionFacts {
    pub name: ResourceName,
    pub uid: String,
    pub created_at: Timestamp,
    /// Who deployed it, if Google gives a well-formed email address.
    pub created_by: Option<String>,
    pub readiness: Readiness,
    pub build: Build,
    pub survey: Survey,
    /// Of the images that the service must have.
    pub images: HeldImages,
    /// Its percentage of the traffic. A tag is no traffic.
    pub share: u32,
    /// It had no traffic before this time. That is its creation, unless a controller has seen more.
    pub no_traffic_before: Timestamp,
    /// The service's generation, if the revision is known to have had no traffic up to now.
    pub unrouted_at: Option<i64>,
}

impl ServiceHistory {
    /// Passes once the history has every revision that was created at `time` or later.
    pub fn require_back_to(&self, time: Timestamp) -> Result<(), Lack> {
        if self.seen_back_to <= time { Ok(()) } else { Err(Lack::OlderHistory) }
    }

    pub fn require_whole(&self) -> Result<(), Lack> {
        self.require_back_to(Timestamp::MIN)
    }

    pub fn revision(&self, name: &ResourceName) -> Option<&RevisionFacts> {
        self.revisions.iter().find(|revision| revision.name == *name)
    }

    /// The revisions that have a share.
    pub fn routed(&self) -> impl Iterator<Item = &RevisionFacts> {
        self.revisions.iter().filter(|revision| revision.share > 0)
    }

    /// Whether the revision has had no traffic at all.
    pub fn was_never_routed(&self, revision: &RevisionFacts) -> bool {
        revision.unrouted_at.is_some()
    }
}

/// Fills in what is known of when a revision first had traffic. `seen` is what an earlier look knew of it.
fn date_first_traffic(revision: &mut RevisionFacts, service: &Service, seen: Option<&UnroutedRevision>) {
    // No margin applies here, since one write sets both times.
    let mut is_unrouted = service.updated_at.is_some_and(|updated| updated <= revision.created_at);
    if let Some(seen) = seen {
        let known_until = seen.no_traffic_before.as_deref().and_then(units::timestamp);
        revision.no_traffic_before = revision.no_traffic_before.max(known_until.unwrap_or(Timestamp::MIN));
        let writes_since =
            service.generation.zip(seen.generation).and_then(|(now, then)| now.checked_sub(then));
        // With only one write since, that write was the earliest at which the revision could get traffic.
        if let (Some(1), Some(updated_at)) = (writes_since, service.updated_at) {
            revision.no_traffic_before = revision.no_traffic_before.max(updated_at);
        }
        let is_settled_without_it =
            service.progress == Progress::Ready && service.requested.share(&revision.name) == 0;
        is_unrouted |= matches!(writes_since, Some(0 | 1)) && is_settled_without_it;
    }
    revision.unrouted_at = if is_unrouted && revision.share == 0 { service.generation } else { None };
}

/// It keeps its place in the list, so `answer` can be called again once the reads that it asked for are made.
pub struct ServiceReader<'a> {
    pub history: ServiceHistory,
    member: Cow<'a, ReleasedService>,
    /// The revisions that an earlier look found to have had no traffic.
    unrouted: &'a [UnroutedRevision],
    list: Listing,
    has_read_named: bool,
    is_newest_listed: bool,
    /// Why the list could not be read any further.
    obstacle: Option<Problem>,
}

impl<'a> ServiceReader<'a> {
    pub fn new(service: Service, member: &'a ReleasedService, unrouted: &'a [UnroutedRevision]) -> Self {
        Self::of(service, Cow::Borrowed(member), unrouted)
    }

    /// For a reader that asks about no release.
    pub fn of_any_build(service: Service, id: ServiceId) -> Self {
        Self::of(service, Cow::Owned(ReleasedService::new(id, Vec::new())), &[])
    }

    fn of(service: Service, member: Cow<'a, ReleasedService>, unrouted: &'a [UnroutedRevision]) -> Self {
        Self {
            is_newest_listed: service.newest_revision.is_none(),
            history: ServiceHistory {
                kind: member.id.kind,
                service,
                revisions: Vec::new(),
                seen_back_to: Timestamp::MAX,
            },
            list: Listing::new(Cursor::revisions(&member.id)),
            member,
            unrouted,
            has_read_named: false,
            obstacle: None,
        }
    }

    /// Reads as much as `question` needs.
    pub fn answer<T>(
        &mut self,
        recording: &mut Recording,
        question: impl Fn(&ServiceHistory) -> Result<T, Lack>,
    ) -> Result<T, Halt> {
        self.read_named(recording)?;
        loop {
            match question(&self.history) {
                Ok(answer) => return Ok(answer),
                Err(Lack::Fact(problem)) => return Err(problem.into()),
                Err(Lack::OlderHistory) if self.history.require_whole().is_ok() => {
                    return Err(Internal.into());
                }
                Err(Lack::OlderHistory) => self.read_page(recording)?,
            }
        }
    }

    /// Asks for the list's first page together with the named revisions, which saves a round trip.
    pub fn read_ahead(&self, recording: &Recording) -> Result<(), NotRead> {
        if self.has_read_named { Ok(()) } else { recording.require_all(self.list.next_request()) }
    }

    /// These are enough for an ordinary release, which then needs no list.
    fn read_named(&mut self, recording: &Recording) -> Result<(), Halt> {
        if self.has_read_named {
            return Ok(());
        }
        let (id, service) = (&self.member.id.clone(), &self.history.service);
        let named =
            service.serving.shares.keys().chain(&service.newest_revision).chain(&self.member.revisions);
        let names: Vec<_> = named.cloned().collect();
        recording.require_all(names.iter().map(|name| id.revision_request(name)))?;
        for name in &names {
            match Revision::read(id, name, recording)? {
                Some(revision) => self.add(&revision, recording)?,
                None if self.history.service.serving.share(name) > 0 => {
                    return Err(ServiceReplyMalformed
                        .at(format!("{name} serves, and does not exist"))
                        .into());
                }
                None => {}
            }
        }
        let history = &mut self.history;
        match history.service.newest_revision.as_ref().and_then(|name| history.revision(name)) {
            Some(newest) => history.seen_back_to = newest.created_at,
            None => self.is_newest_listed = true,
        }
        self.has_read_named = true;
        self.put_in_order();
        Ok(())
    }

    fn read_page(&mut self, recording: &mut Recording) -> Result<(), Halt> {
        if let Some(problem) = &self.obstacle {
            return Err(problem.clone().into());
        }
        match self.add_page(recording) {
            Err(Halt::Problem(problem)) => Err(self.obstacle.insert(problem).clone().into()),
            read => read,
        }
    }

    fn add_page(&mut self, recording: &mut Recording) -> Result<(), Halt> {
        self.list.current(recording)?;
        let mut oldest = Timestamp::MAX;
        while let Some(item) = self.list.at_hand() {
            let revision = Revision::listed(&self.member.id, item)?;
            self.add(&revision, recording)?;
            self.is_newest_listed |= self.history.service.newest_revision.as_ref() == Some(&revision.name);
            oldest = oldest.min(revision.created.unwrap_or(oldest));
            self.list.pass();
        }
        self.put_in_order();
        let reached = oldest.min(self.list.complete_back_to());
        if !self.is_newest_listed && reached < self.history.seen_back_to {
            return Err(ListIsBehind
                .at_all(self.history.service.newest_revision.as_deref().map(Into::into))
                .into());
        }
        self.history.seen_back_to = self.history.seen_back_to.min(reached);
        Ok(())
    }

    fn add(&mut self, revision: &Revision, recording: &Recording) -> Result<(), Halt> {
        if self.history.revision(&revision.name).is_some() {
            return Ok(());
        }
        let ReleasedService { id, images, .. } = &*self.member;
        let created_at = revision.created.ok_or_else(|| ServiceReplyMalformed.at("createTime"))?;
        let mut facts = RevisionFacts {
            name: revision.name.clone(),
            uid: shown(revision.uid()).to_owned(),
            created_at,
            created_by: run_facts::as_email(revision.creator()).map(str::to_owned),
            readiness: revision.readiness,
            build: Build::of(&revision.template.containers, &revision.template.labels),
            survey: revision.survey.clone(),
            images: HeldImages::of(&revision.template.containers, images, &id.place, recording)?,
            share: self.history.service.serving.share(&revision.name),
            no_traffic_before: created_at,
            unrouted_at: None,
        };
        let seen = self.unrouted.iter().find(|seen| seen.uid == facts.uid && seen.revision == *facts.name);
        date_first_traffic(&mut facts, &self.history.service, seen);
        self.history.revisions.push(facts);
        Ok(())
    }

    fn put_in_order(&mut self) {
        let revisions = &mut self.history.revisions;
        revisions.sort_by_key(|revision| std::cmp::Reverse(revision.created_at));
        HeldImages::rule_out_children(revisions.iter_mut().map(|revision| &mut revision.images));
    }
}
