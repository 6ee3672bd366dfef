//! How a deployed Job or an execution differs from the Job that is wanted.

use super::comparison::{Against, Comparison, Settled, images_of};
use crate::{
    base::names::Place,
    google::{
        compare::{Difference, Subject, default_account, job_differences},
        evidence::Configuration,
        image_index,
        recording::{NotRead, Recording},
        request::Request,
    },
    source::wanted_job::{Drift, WantedJob},
};

impl WantedJob {
    pub fn drift(
        &self,
        live: &Configuration,
        against: Against,
        recording: &Recording,
    ) -> Result<Drift, NotRead> {
        Ok(self.drift_of(&self.settle(live, against, recording)?, live))
    }

    pub(super) fn settle(
        &self,
        live: &Configuration,
        against: Against,
        recording: &Recording,
    ) -> Result<Settled, NotRead> {
        // The profile form names everything in full.
        let number_request = self.shorthand.is_none().then(|| Request::job_v1(&self.place, &self.name));
        let comparison = Comparison { place: &self.place, against, number_request };
        comparison.settle(|place| self.differences(live, against, place), recording)
    }

    pub(super) fn drift_of(&self, Settled { certain, doubts }: &Settled, live: &Configuration) -> Drift {
        let is_other_digest = |difference| {
            images_of(difference).is_some_and(|(wanted, live)| image_index::could_be_child(&wanted, &live))
        };
        let is_only_digests = live.unsupported.is_empty() && certain.iter().all(is_other_digest);
        let doubt = doubts.first().map(|(diagnostic, difference)| {
            diagnostic.at_all(self.name(std::slice::from_ref(difference), live).paths)
        });
        Drift { doubt, is_only_digests, ..self.name(certain, live) }
    }

    fn differences(&self, live: &Configuration, against: Against, place: &Place) -> Vec<Difference> {
        let mut wanted = self.job.clone();
        let account = &mut wanted.template.template.service_account;
        if account.is_empty() {
            *account = default_account(place.number.as_ref());
        }
        if against == Against::OwnedJob {
            wanted.labels.extend(self.provenance.clone());
        }
        let (shown, is_execution) =
            (&live.job.template, matches!(against, Against::Execution | Against::StrictExecution));
        if self.leaves_parallelism
            && is_execution
            && (Some(1)..=shown.task_count).contains(&shown.parallelism)
        {
            wanted.template.parallelism = shown.parallelism;
        }
        let subject = match against {
            Against::Job | Against::OwnedJob => Subject::Job,
            Against::Execution | Against::StrictExecution => Subject::Execution,
        };
        job_differences(&wanted, &live.job, subject, place)
    }
}
