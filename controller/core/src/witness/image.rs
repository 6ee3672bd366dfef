//! Whether an execution or a revision has a release's image.

use runwitness_crds::template::Container;

use crate::{
    Diagnostic::*,
    Problem,
    base::{image::ImageRef, names::Place},
    google::{
        image_index,
        recording::{NotRead, Recording},
    },
    source::images::GivenImage,
};

/// An image of the release, and what Google shows for it: itself, or its linux/amd64 child.
#[derive(Clone, Debug, PartialEq)]
pub struct ShownImage {
    pub image: String,
    pub shown: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Holds {
    Yes(Vec<ShownImage>),
    No,
    /// It shows a tag of the repository, which may have been any build.
    Tag,
    /// It shows another digest, and the registry could not say whether that is the image's child. Google shows the
    /// child every time, so it is not if anything else shows the image's own digest.
    MaybeChild(Problem),
}

impl Holds {
    /// Every container that a given image is for must have it, and there must be one.
    pub fn of(
        containers: &[Container],
        given: &[GivenImage],
        place: &Place,
        recording: &Recording,
    ) -> Result<Self, NotRead> {
        let (mut found, mut doubt) = (Vec::new(), None);
        for given in given {
            for container in containers.iter().filter(|container| given.is_for(container)) {
                match Self::compare(&given.image, &container.image, place, recording)? {
                    Self::Yes(shown) => found.extend(shown),
                    Self::No => return Ok(Self::No),
                    unsure => doubt = Some(unsure),
                }
            }
        }
        found.dedup();
        Ok(doubt.unwrap_or(if found.is_empty() { Self::No } else { Self::Yes(found) }))
    }

    fn compare(image: &str, shown: &str, place: &Place, recording: &Recording) -> Result<Self, NotRead> {
        let (Some(wanted), Some(live)) = (ImageRef::parse(image), ImageRef::parse(shown)) else {
            return Ok(Self::No);
        };
        let yes = Self::Yes(vec![ShownImage { image: image.to_owned(), shown: shown.to_owned() }]);
        Ok(match live.digest() {
            _ if wanted.repository != live.repository => Self::No,
            None => Self::Tag,
            Some(_) if wanted == live => yes,
            Some(digest) => match image_index::manifest(&wanted, place, recording)? {
                Ok(index) if image_index::lists_child(index, digest) => yes,
                Ok(_) => Self::No,
                Err(error) if error.may_pass() => Self::MaybeChild(error.problem()),
                Err(error) => Self::MaybeChild(ChildUnknown.at_all(error.lacking())),
            },
        })
    }

    pub fn is_yes(&self) -> bool {
        matches!(self, Self::Yes(_))
    }
}
