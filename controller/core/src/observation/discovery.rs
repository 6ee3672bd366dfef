//! `spec.discover`: finds a release's execution as `prove` does, so that no pipeline has to bind it.
//!
//! A success stays pinned. After any other verdict the search goes on, since a pipeline that cannot reach the
//! cluster has no other way to try again.

use runwitness_crds::{
    BundleRef, EvidencePolicy, ExecutionObservationSpec, ExecutionObservationStatus as Status,
    ExecutionState, MigrationJobIntentStatus,
};

use super::{Observation, proof::offered_bundle, status::Stage};
use crate::{
    base::names::{Digest, ExecutionName},
    bundle::Files,
    job::format,
    source::{
        asked::Asked,
        expectation::{Expectation, Reviewed, ReviewedKind},
        images::GivenImage,
        release::{ExpectedMigration, ExpectedRelease},
    },
};

/// What a search is for.
#[derive(Clone, Debug, PartialEq)]
pub struct Quest {
    subject: Digest,
    pub bundle: BundleRef,
}

pub struct Found {
    pub quest: Quest,
    pub execution: ExecutionName,
}

impl Quest {
    /// `None` unless an execution is to be looked for now.
    pub fn of(
        spec: &ExecutionObservationSpec,
        status: &Status,
        intent: Option<&MigrationJobIntentStatus>,
    ) -> Option<Self> {
        let lacks_one = match Stage::of(status) {
            Stage::Unpinned => status.execution_resource_name.is_none(),
            Stage::Pinned(_) => false,
            Stage::Superseded => true,
            Stage::Finished => status.state != Some(ExecutionState::Succeeded),
        };
        if !lacks_one || !Observation::discovers(spec) {
            return None;
        }
        let bundle = offered_bundle(spec, intent?)?;
        Some(Self { subject: Observation::subject_digest(spec), bundle: bundle.clone() })
    }

    /// What the execution must be. `files` are those of the bundle.
    pub fn release(&self, observation: &Observation, files: &Files) -> Option<ExpectedRelease> {
        let job = format::open(files, &self.bundle.digest)?.only_job()?;
        let (reviewed, asked) =
            (Reviewed::new(ReviewedKind::Bundle, &Digest::parse(&self.bundle.digest)?), Asked::default());
        let mut expected = Expectation::of_declared(job.clone(), reviewed, &asked).ok()?;
        expected.rules = observation.rules();
        // Only the v2 API is listed. The verdict is then reached as for any other execution.
        expected.rules.evidence = EvidencePolicy::Standard;
        let images = job.images().iter().filter_map(|image| GivenImage::parse(image)).collect();
        let migration =
            ExpectedMigration { job: job.name, images, execution: None, reviewed: Some(expected) };
        ExpectedRelease::new(job.place, Some(migration), Vec::new(), &asked).ok()
    }
}

impl Found {
    /// Whether it answers what is looked for now, with an execution that has not had this verdict already.
    pub fn is_for(
        &self,
        spec: &ExecutionObservationSpec,
        status: &Status,
        intent: Option<&MigrationJobIntentStatus>,
    ) -> bool {
        let is_judged = Stage::of(status) == Stage::Finished
            && status.execution_resource_name.as_deref() == Some(&self.execution);
        !is_judged && Quest::of(spec, status, intent).as_ref() == Some(&self.quest)
    }
}
