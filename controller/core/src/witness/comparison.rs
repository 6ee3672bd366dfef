//! Settles the differences that may be only two spellings of one thing: an image and its child or its tag, and a
//! project's id and its number. Jobs, executions and revisions all go through it.

use crate::{
    Diagnostic::{self, *},
    base::{
        image::ImageRef,
        names::{Digest, Number, Place, is_match},
    },
    google::{
        compare::{Difference, Setting, default_account},
        image_index::{self, Shown},
        recording::{NotRead, Recording},
        reply::{self, ReadError},
        request::Request,
    },
};

/// What the live side is.
#[derive(Clone, Copy, PartialEq)]
pub enum Against {
    Job,
    /// A Job that must have the provenance labels too.
    OwnedJob,
    /// An execution or a revision. Each shows the digest that was pulled.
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

pub(super) struct Comparison<'a> {
    pub place: &'a Place,
    pub against: Against,
    /// A read of the v1 API, which alone gives the project's number.
    pub number_request: Option<Request>,
}

pub(super) struct Settled {
    pub certain: Vec<Difference>,
    /// Those that may or may not be differences, each with the reason.
    pub doubts: Vec<(Diagnostic, Difference)>,
}

impl Comparison<'_> {
    pub fn settle(
        &self,
        differences_in: impl Fn(&Place) -> Vec<Difference>,
        recording: &Recording,
    ) -> Result<Settled, NotRead> {
        let (mut differences, mut doubts) = (differences_in(self.place), Vec::new());
        if let Some(request) = &self.number_request
            && self.place.number.is_none()
            && differences.iter().any(may_need_project_number)
        {
            let reply = recording.reply(request.clone())?.as_ref().map_err(Clone::clone);
            match reply.and_then(|body| project_number_in(body).ok_or(ReadError::Refused)) {
                Ok(number) => {
                    differences = differences_in(&Place { number: Some(number), ..self.place.clone() })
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
            match self.compare_images(&difference, recording)? {
                Images::Same => {}
                Images::Different => certain.push(difference),
                Images::Unknown(diagnostic) => doubts.push((diagnostic, difference)),
            }
        }
        Ok(Settled { certain, doubts })
    }

    /// A Job may name the declared image by a tag, and an execution may show its linux/amd64 child.
    fn compare_images(&self, difference: &Difference, recording: &Recording) -> Result<Images, NotRead> {
        let Some((wanted, live)) = images_of(difference) else { return Ok(Images::Different) };
        let (true, Some(declared)) = (wanted.repository == live.repository, wanted.digest()) else {
            return Ok(Images::Different);
        };
        let same_if = |holds| if holds { Images::Same } else { Images::Different };
        let unread = |error: ReadError, lasting| {
            Images::Unknown(if error.may_pass() { error.diagnostic() } else { lasting })
        };
        Ok(match (self.against, live.digest()) {
            (Against::Job | Against::OwnedJob, Some(_)) => Images::Different,
            (Against::Job | Against::OwnedJob, None) => {
                match image_index::manifest(&live, self.place, recording)? {
                    Ok(tagged) => {
                        same_if(Digest::of(tagged) == *declared || image_index::lists_child(tagged, declared))
                    }
                    Err(error) => unread(error, TagUnreadable),
                }
            }
            (Against::StrictExecution, Some(_)) => Images::Unknown(ImageUnproven),
            (Against::Execution | Against::StrictExecution, _) => {
                match image_index::compare_shown(&wanted, &live, self.place, recording)? {
                    Shown::Itself | Shown::Child => Images::Same,
                    Shown::Other => Images::Different,
                    Shown::Tag => Images::Unknown(ImageNotResolved),
                    Shown::Unread(error) => unread(error, ImageUnproven),
                }
            }
        })
    }
}

/// The project's number, from a reply of the v1 API.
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

pub(super) fn images_of(difference: &Difference) -> Option<(ImageRef, ImageRef)> {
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
