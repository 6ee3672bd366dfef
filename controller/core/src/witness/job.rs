//! How a deployed Job or an execution differs from the Job that is wanted.

use crate::{
    Diagnostic::*,
    base::{
        image::ImageRef,
        names::{Digest, Number, Place, is_match},
    },
    google::{
        compare::{Difference, Setting, Subject, default_account, job_differences},
        evidence::Configuration,
        image_index,
        recording::{NotRead, Recording},
        reply::{self, ReadError},
        request::Request,
    },
    source::wanted_job::{Drift, WantedJob},
};

/// What is compared with a wanted Job.
#[derive(Clone, Copy, PartialEq)]
pub enum Against {
    Job,
    /// A Job that must have the provenance labels too.
    OwnedJob,
    Execution,
    /// An execution whose images must be exactly the declared ones, and not their children.
    StrictExecution,
}

/// What two spellings of an image come to.
enum Images {
    Same,
    Different,
    Unknown(crate::Diagnostic),
}

impl WantedJob {
    pub fn drift(
        &self,
        live: &Configuration,
        against: Against,
        recording: &Recording,
    ) -> Result<Drift, NotRead> {
        let mut differences = self.differences(live, against, &self.place);
        let mut doubts = Vec::new();
        if self.shorthand.is_none()
            && self.place.number.is_none()
            && differences.iter().any(may_need_project_number)
        {
            match self.read_project_number(recording)? {
                Ok(number) => {
                    differences = self.differences(
                        live,
                        against,
                        &Place { number: Some(number), ..self.place.clone() },
                    );
                }
                Err(error) => {
                    let diagnostic =
                        if error.may_pass() { error.diagnostic() } else { ProjectNumberRequired };
                    let unknown =
                        differences.extract_if(.., |difference| may_need_project_number(difference));
                    doubts.extend(unknown.map(|difference| (diagnostic, difference)));
                }
            }
        }

        let mut certain = Vec::new();
        for difference in differences {
            match self.compare_images(&difference, against, recording)? {
                Images::Same => {}
                Images::Different => certain.push(difference),
                Images::Unknown(diagnostic) => doubts.push((diagnostic, difference)),
            }
        }
        let is_other_digest = |difference| {
            images_of(difference).is_some_and(|(wanted, live)| image_index::could_be_child(&wanted, &live))
        };
        let is_only_digests = live.unsupported.is_empty() && certain.iter().all(is_other_digest);
        let doubt = doubts
            .into_iter()
            .next()
            .map(|(diagnostic, difference)| diagnostic.at_all(self.name(&[difference], live).paths));
        Ok(Drift { doubt, is_only_digests, ..self.name(&certain, live) })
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
        let subject = match against {
            Against::Job | Against::OwnedJob => Subject::Job,
            Against::Execution | Against::StrictExecution => Subject::Execution,
        };
        job_differences(&wanted, &live.job, subject, place)
    }

    /// Only the v1 API gives it.
    fn read_project_number(&self, recording: &Recording) -> Result<Result<Number, ReadError>, NotRead> {
        Ok(match recording.reply(Request::job_v1(&self.place, &self.name))? {
            Ok(body) => project_number_in(body).ok_or(ReadError::Refused),
            Err(error) => Err(error.clone()),
        })
    }

    /// A Job may name the declared image by a tag, and an execution may show its linux/amd64 child.
    fn compare_images(
        &self,
        difference: &Difference,
        against: Against,
        recording: &Recording,
    ) -> Result<Images, NotRead> {
        let Some((wanted, live)) = images_of(difference) else { return Ok(Images::Different) };
        let (true, Some(declared)) = (wanted.repository == live.repository, wanted.digest()) else {
            return Ok(Images::Different);
        };
        let same_if = |holds| if holds { Images::Same } else { Images::Different };
        let unread = |error: ReadError, lasting| {
            Images::Unknown(if error.may_pass() { error.diagnostic() } else { lasting })
        };
        Ok(match (against, live.digest()) {
            (Against::Job | Against::OwnedJob, Some(_)) => Images::Different,
            (Against::Job | Against::OwnedJob, None) => {
                match image_index::manifest(&live, &self.place, recording)? {
                    Ok(tagged) => {
                        same_if(Digest::of(tagged) == *declared || image_index::lists_child(tagged, declared))
                    }
                    Err(error) => unread(error, TagUnreadable),
                }
            }
            // Whatever the tag is now, it does not say what ran.
            (Against::Execution | Against::StrictExecution, None) => Images::Unknown(ImageNotResolved),
            (Against::StrictExecution, Some(_)) => Images::Unknown(ImageUnproven),
            (Against::Execution, Some(shown)) => {
                match image_index::manifest(&wanted, &self.place, recording)? {
                    Ok(index) => same_if(image_index::lists_child(index, shown)),
                    Err(error) => unread(error, ImageUnproven),
                }
            }
        })
    }
}

/// The project's number, from the v1 API's reply about a Job.
pub fn project_number_in(body: &[u8]) -> Option<Number> {
    Number::parse(reply::admit(body).ok()?["metadata"]["namespace"].as_str()?)
}

/// The wanted and the live text of a setting that both sides have.
fn texts_of(difference: &Difference) -> Option<(&str, &str)> {
    match (&difference.wanted, &difference.live) {
        (
            Some(Setting::Shown(wanted) | Setting::Implied(wanted)),
            Some(Setting::Shown(live) | Setting::Implied(live)),
        ) => wanted.as_str().zip(live.as_str()),
        _ => None,
    }
}

fn images_of(difference: &Difference) -> Option<(ImageRef, ImageRef)> {
    let (["containers", _, "image"] | ["sandboxes", "templates", _, "image"]) = difference.path.names()[..]
    else {
        return None;
    };
    let (wanted, live) = texts_of(difference)?;
    ImageRef::parse(wanted).zip(ImageRef::parse(live))
}

/// Whether the two sides could be one name, with the project given once by its id and once by its number.
fn may_need_project_number(difference: &Difference) -> bool {
    let Some((wanted, live)) = texts_of(difference) else { return false };
    let is_default_account =
        wanted == default_account(None) && is_match!(r"^[0-9]+-compute@developer\.", live);
    let is_numbered = |name: &str| is_match!("^projects/[0-9]+/", name);
    let have_same_ending = wanted.split('/').skip(2).eq(live.split('/').skip(2));
    is_default_account || (is_numbered(wanted) != is_numbered(live) && have_same_ending)
}
