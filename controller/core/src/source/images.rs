//! Gives each image of what was reviewed the digest that Google must show.

use std::collections::BTreeMap;

use runwitness_crds::template::Container;

use crate::{
    base::{
        image::{ImageRef, Version, repository_of},
        names::{Image, Place, ResourceName},
    },
    google::{
        compare::container_path,
        image_index,
        recording::{Halt, Recording},
        request::Request,
    },
};

/// The value of `--image`: an image, or `NAME=IMAGE` for the container of that name.
#[derive(Clone, Debug, PartialEq)]
pub struct GivenImage {
    pub container: Option<String>,
    /// It can be read as an `ImageRef`.
    pub image: String,
}

impl GivenImage {
    pub fn parse(text: &str) -> Option<Self> {
        let (container, image) = match text.split_once('=') {
            Some((name, image)) => (Some(ResourceName::parse(name)?.to_string()), image),
            None => (None, text),
        };
        ImageRef::parse(image).map(|_| Self { container, image: image.to_owned() })
    }

    pub fn texts(images: &[Self]) -> Vec<String> {
        images.iter().map(|given| given.image.clone()).collect()
    }

    pub fn is_pinned(&self) -> bool {
        Image::parse(&self.image).is_some()
    }

    /// An image with no tag is `latest` too.
    pub fn is_latest(&self) -> bool {
        ImageRef::parse(&self.image).is_some_and(|image| image.version == Version::Tag("latest".into()))
    }

    /// Replaces each tag by its present digest. The registry is asked once for each.
    pub fn pin_all<'a>(
        images: impl IntoIterator<Item = &'a mut Self>,
        place: &Place,
        recording: &Recording,
    ) -> Result<(), Halt> {
        let tagged: Vec<_> = images.into_iter().filter(|given| !given.is_pinned()).collect();
        let parsed = tagged.iter().filter_map(|given| ImageRef::parse(&given.image));
        recording.require_all(parsed.filter_map(|image| Request::manifest(place, &image)))?;
        for given in tagged {
            let path = given.image.clone();
            pin(&mut given.image, &path, place, recording)?;
        }
        Ok(())
    }

    /// Whether it names this container, or else is of the repository of its image.
    pub fn is_for(&self, container: &Container) -> bool {
        match &self.container {
            Some(name) => *name == container.name,
            None => {
                repository_of(&container.image).is_some_and(|own| repository_of(&self.image) == Some(own))
            }
        }
    }
}

/// Puts each given image in place of those that it is for. If it is for none, it stands for the image of the
/// only container, which is then a placeholder.
pub fn replace_images(containers: &mut [Container], given: &[GivenImage]) -> Result<(), &'static str> {
    let mut replacements = BTreeMap::new();
    for replacement in given {
        let mut positions: Vec<_> =
            (0..containers.len()).filter(|at| replacement.is_for(&containers[*at])).collect();
        match (positions.is_empty(), &replacement.container) {
            (false, _) => {}
            (true, None) if containers.len() == 1 => positions.push(0),
            (true, None) => {
                return Err("no container has an image of this repository, so name one as NAME=IMAGE");
            }
            (true, Some(_)) => return Err("there is no container of this name"),
        }
        for position in positions {
            if replacements.insert(position, &replacement.image).is_some() {
                return Err("two images are given for one container");
            }
        }
    }
    for (position, image) in replacements {
        containers[position].image.clone_from(image);
    }
    Ok(())
}

/// A tag that the registry was asked about.
pub struct ResolvedTag {
    pub path: String,
    pub digest: String,
}

/// Replaces a tag by its present digest. `path` says where the image was given.
pub fn pin(
    image: &mut String,
    path: &str,
    place: &Place,
    recording: &Recording,
) -> Result<Option<ResolvedTag>, Halt> {
    if Image::parse(image).is_some() {
        return Ok(None);
    }
    match image_index::pinned(image, place, recording) {
        Ok(pinned) => *image = pinned,
        Err(halt) => {
            let mut problem = halt.into_problem()?;
            problem.fields.insert(0, format!("{path}: give its digest with --image"));
            return Err(problem.into());
        }
    }
    let digest = image.rsplit('@').next().unwrap_or_default().to_owned();
    Ok(Some(ResolvedTag { path: path.to_owned(), digest }))
}

pub fn pin_all(
    containers: &mut [Container],
    place: &Place,
    recording: &Recording,
) -> Result<Vec<ResolvedTag>, Halt> {
    let mut resolved = Vec::new();
    for (position, container) in containers.iter_mut().enumerate() {
        let path = format!("{}.image", container_path(position, container));
        resolved.extend(pin(&mut container.image, &path, place, recording)?);
    }
    Ok(resolved)
}

/// Whether another container waits for this one, as a migration does for a database proxy.
pub fn is_sidecar(container: &Container, all: &[Container]) -> bool {
    all.iter().any(|other| other.name != container.name && other.depends_on.contains(&container.name))
}

/// Those of a release's images that a file's containers are for. If there is none, they stand for a placeholder.
pub fn images_for(containers: &[Container], given: &[GivenImage]) -> Vec<GivenImage> {
    let mut own = given.to_vec();
    own.retain(|image| containers.iter().any(|container| image.is_for(container)));
    if own.is_empty() { given.to_vec() } else { own }
}
