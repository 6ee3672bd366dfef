//! Tells cheaply whether another look could find anything new: one read for each Job, service and run that is going.

use runwitness_crds::ExecutionState;

use super::history::{JobHistory, ListedRun, Tally};
use crate::{
    base::names::{Digest, Place},
    google::{
        recording::{NotRead, Recording},
        request::Request,
        service::{Service, ServiceId, ServiceVersion},
    },
};

#[derive(Clone, Debug, Default)]
pub struct Watch(Vec<(Request, Seen)>);

/// What the last look saw of one resource.
#[derive(Clone, Debug)]
enum Seen {
    Job(Tally),
    Running {
        place: Place,
        shows_a_tag: bool,
    },
    /// `None` if it could not be read.
    Service(ServiceId, Option<ServiceVersion>),
    /// The build that a tag names. `None` if it could not be read.
    Tag(Option<Digest>),
}

impl Watch {
    pub fn add_job<Comparison>(&mut self, history: &JobHistory<Comparison>) {
        let (job, place) = (&history.job, &history.job.wanted.place);
        self.0.push((job.request(), Seen::Job(job.tally.clone())));
        for run in history.runs.iter().filter(|run| run.is_running()) {
            let seen = Seen::Running { place: place.clone(), shows_a_tag: run.shows_a_tag };
            self.0.extend(job.execution(&run.name).map(|name| (Request::execution(place, &name), seen)));
        }
    }

    pub fn add_service(&mut self, id: &ServiceId, service: Option<&Service>) {
        self.0.push((id.request(), Seen::Service(id.clone(), service.map(Service::version))));
    }

    pub fn add_tag(&mut self, request: Request, recording: &Recording) {
        let named = build_of(&request, recording);
        self.0.push((request, Seen::Tag(named)));
    }

    /// Whether every change would show in the reply about a Job, a service or a worker pool.
    pub fn is_of_members_alone(&self) -> bool {
        self.0.iter().all(|(_, seen)| matches!(seen, Seen::Job(_) | Seen::Service(..)))
    }

    /// A read that fails counts as a change, so the next look says why.
    pub fn has_changed(&self, recording: &Recording) -> Result<bool, NotRead> {
        recording.require_all(self.0.iter().map(|(request, _)| request.clone()))?;
        let is_same = |(request, seen): &(Request, Seen)| match (recording.resource(request.clone()), seen) {
            (_, Seen::Tag(named)) => build_of(request, recording) == *named,
            (Ok(None), Seen::Service(_, None)) => true,
            (Ok(Some(job)), Seen::Job(tally)) => Tally::of(&job) == *tally,
            (Ok(Some(execution)), Seen::Running { place, shows_a_tag }) => ListedRun::of(place, &execution)
                .is_ok_and(|run| run.state == ExecutionState::Running && run.shows_a_tag() == *shows_a_tag),
            (Ok(Some(service)), Seen::Service(id, Some(version))) => {
                Service::of(id, &service).is_ok_and(|service| service.version() == *version)
            }
            _ => false,
        };
        Ok(!self.0.iter().all(is_same))
    }
}

fn build_of(tag: &Request, recording: &Recording) -> Option<Digest> {
    Some(Digest::of(recording.reply(tag.clone()).ok()?.as_ref().ok()?))
}
