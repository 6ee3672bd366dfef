//! Looks through the executions that follow a success for a failure of the same image. Such a run may have
//! left the database in any state.

use runwitness_crds::ExecutionState;

use super::{Reading, Target};
use crate::{
    Consequence,
    Diagnostic::*,
    Problem,
    base::{diagnostic::shown, image::ImageRef, units},
    google::{
        evidence::{Execution, Malformed},
        pages::Cursor,
        reply::Reply,
    },
};

pub struct LaterRuns {
    pub cursor: Cursor,
    success: Reading,
}

impl LaterRuns {
    /// `None` unless the reading is a success that a failure may follow.
    pub fn after(reading: &Reading, target: &Target) -> Option<Self> {
        let job = &target.expected.job;
        (reading.verdict.state() == ExecutionState::Succeeded && target.reuse.may_failure_follow())
            .then(|| Self { cursor: Cursor::executions(&job.place, &job.name), success: reading.clone() })
    }

    /// Judges one page. It gives the reading that counts, once that is known.
    pub fn judge(&mut self, reply: &Reply) -> Option<Reading> {
        let problem = match self.reaches_success(reply) {
            Ok(false) if self.cursor.request().is_some() => return None,
            Ok(_) => return Some(self.success.clone()),
            Err(problem) if problem.consequence() == Consequence::Retry => ExecutionReadFailed.into(),
            Err(problem) if problem.diagnostic == AccessDenied => ExecutionDenied.at_each(problem.fields),
            Err(problem) => problem,
        };
        let Reading { verdict, uid } = self.success.clone();
        Some(Reading { verdict: verdict.overruled(problem), uid })
    }

    fn reaches_success(&mut self, reply: &Reply) -> Result<bool, Problem> {
        for item in self.cursor.advance(reply)? {
            if item["uid"].as_str() == self.success.uid() {
                return Ok(true);
            }
            let later = Execution::read(&item).map_err(|Malformed(path)| EvidenceMalformed.at(path))?;
            let created_at = units::timestamp(&later.created_at);
            if created_at.is_some() && created_at < self.success.verdict.created_at {
                return Ok(true);
            }
            if later.has_failed() && may_be_same_build(&self.success.verdict.shown_images, &later.images()) {
                let name = later.name.as_ref().map_or("", |name| &name.execution);
                return Err(FailureFollows.at(shown(name)));
            }
        }
        Ok(false)
    }
}

/// Whether two runs share a repository, and have no two digests of one. A tag may have been any build.
fn may_be_same_build(ours: &[String], theirs: &[String]) -> bool {
    let parse =
        |images: &[String]| images.iter().filter_map(|image| ImageRef::parse(image)).collect::<Vec<_>>();
    let (ours, mut theirs) = (parse(ours), parse(theirs));
    theirs.retain(|image| ours.iter().any(|own| own.repository == image.repository));
    !theirs.is_empty() && theirs.iter().all(|image| image.digest().is_none() || ours.contains(image))
}
