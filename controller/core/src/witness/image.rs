//! Which of a release's images an execution or a revision has.

use runwitness_crds::template::Container;

use crate::{
    Diagnostic::ChildUnknown,
    Problem,
    base::{image::ImageRef, names::Place},
    google::{
        image_index::{self, Shown},
        recording::{NotRead, Recording},
    },
    source::images::{GivenImage, is_sidecar},
};

/// Whether one wanted image is in some container.
#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    Yes {
        /// What Google shows in its place, if it is a multi-platform image.
        child: Option<Box<str>>,
        is_only_in_sidecar: bool,
    },
    No,
    /// A container shows a tag of its repository, which may have been any build.
    Tag,
    /// A container shows another digest, and the registry could not say whether that is the image's child.
    MaybeChild(Box<Problem>),
}

/// The answer to a question about images.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Has<'a> {
    Yes,
    No,
    Tag,
    MaybeChild(&'a Problem),
}

/// What some containers have of a list of wanted images.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeldImages {
    /// In the order of the wanted images.
    presence: Box<[Presence]>,
    /// Whether a container of a wanted repository has a build that is not wanted, beside one that is.
    has_other_build: bool,
}

impl Presence {
    fn has(&self) -> Has<'_> {
        match self {
            Self::Yes { .. } => Has::Yes,
            Self::No => Has::No,
            Self::Tag => Has::Tag,
            Self::MaybeChild(problem) => Has::MaybeChild(problem),
        }
    }

    fn is_in_main_container(&self) -> bool {
        matches!(self, Self::Yes { is_only_in_sidecar: false, .. })
    }
}

impl HeldImages {
    pub fn of(
        containers: &[Container],
        wanted: &[GivenImage],
        place: &Place,
        recording: &Recording,
    ) -> Result<Self, NotRead> {
        let mut presence = vec![Presence::No; wanted.len()];
        // For each container that has none of the images which are for it, the positions of those.
        let mut unmatched = Vec::new();
        for container in containers {
            let mut meant: Vec<_> = (0..wanted.len()).filter(|at| wanted[*at].is_for(container)).collect();
            // Of two builds of one repository, a container that shows one is no child of the other.
            let is_shown =
                |at: &usize| ImageRef::parse(&wanted[*at].image) == ImageRef::parse(&container.image);
            if meant.iter().any(is_shown) {
                meant.retain(is_shown);
            }
            let mut is_matched = meant.is_empty();
            for at in meant.iter().copied() {
                let found = find(&wanted[at].image, container, containers, place, recording)?;
                is_matched |= found.has() == Has::Yes;
                let is_better = found.is_in_main_container() || presence[at] == Presence::No;
                if is_better || (found.has() == Has::Yes && presence[at].has() != Has::Yes) {
                    presence[at] = found;
                }
            }
            unmatched.extend((!is_matched).then_some(meant));
        }
        let are_elsewhere = |meant: &Vec<usize>| meant.iter().all(|at| presence[*at].has() == Has::Yes);
        Ok(Self { has_other_build: unmatched.iter().any(are_elsewhere), presence: presence.into() })
    }

    /// Whether they have every wanted image, and no other build of any.
    pub fn all(&self) -> Has<'_> {
        if self.has_other_build || self.presence.is_empty() || self.presence.contains(&Presence::No) {
            return Has::No;
        }
        self.presence.iter().map(Presence::has).find(|has| *has != Has::Yes).unwrap_or(Has::Yes)
    }

    /// Whether they have the wanted image at this position.
    pub fn one(&self, position: usize) -> Has<'_> {
        self.presence.get(position).map_or(Has::No, Presence::has)
    }

    /// The position of the first wanted image that is in a container on which no other depends.
    pub fn main_image(&self) -> Option<usize> {
        self.presence.iter().position(Presence::is_in_main_container)
    }

    /// Whether any wanted image is in such a container. A proxy that every release shares says nothing.
    pub fn any_as_main(&self) -> Has<'_> {
        if self.main_image().is_some() {
            return Has::Yes;
        }
        let mut answers = self.presence.iter().map(Presence::has);
        answers.find(|has| !matches!(has, Has::Yes | Has::No)).unwrap_or(Has::No)
    }

    pub fn presence(&self) -> &[Presence] {
        &self.presence
    }

    /// Google shows the child of a multi-platform image every time. So once anything shows an image's own digest,
    /// no other digest is its child.
    pub fn rule_out_children<'a>(all: impl IntoIterator<Item = &'a mut Self>) {
        let mut all: Vec<_> = all.into_iter().collect();
        for position in 0..all.first().map_or(0, |held| held.presence.len()) {
            if all.iter().any(|held| matches!(held.presence[position], Presence::Yes { child: None, .. })) {
                let doubts = all.iter_mut().map(|held| &mut held.presence[position]);
                doubts.filter(|it| matches!(it, Presence::MaybeChild(_))).for_each(|it| *it = Presence::No);
            }
        }
    }
}

fn find(
    image: &str,
    container: &Container,
    containers: &[Container],
    place: &Place,
    recording: &Recording,
) -> Result<Presence, NotRead> {
    let (Some(wanted), Some(live)) = (ImageRef::parse(image), ImageRef::parse(&container.image)) else {
        return Ok(Presence::No);
    };
    let is_only_in_sidecar = is_sidecar(container, containers);
    Ok(match image_index::compare_shown(&wanted, &live, place, recording)? {
        Shown::Itself => Presence::Yes { child: None, is_only_in_sidecar },
        Shown::Child => Presence::Yes { child: Some(live.to_string().into()), is_only_in_sidecar },
        Shown::Other => Presence::No,
        Shown::Tag => Presence::Tag,
        Shown::Unread(error) if error.may_pass() => Presence::MaybeChild(Box::new(error.problem())),
        Shown::Unread(error) => Presence::MaybeChild(Box::new(ChildUnknown.at_all(error.lacking()))),
    })
}
