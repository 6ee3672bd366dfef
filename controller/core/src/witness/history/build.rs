//! What may be shown of the build that a revision or a Job has.

use std::collections::BTreeMap;

use runwitness_crds::template::Container;

use crate::{
    base::{image::ImageRef, names::is_match},
    source::images::is_sidecar,
};

#[derive(Clone, Debug)]
pub struct Build {
    /// Those that are well formed, in the order of their containers.
    pub images: Vec<String>,
    pub main_image: Option<String>,
    /// The label `commit-sha`, which Google's own deploy tools set. Any other text in it is a value, and is not shown.
    pub commit: Option<String>,
}

impl Build {
    pub fn of(containers: &[Container], labels: &BTreeMap<String, String>) -> Self {
        let image_of = |container: &Container| ImageRef::parse(&container.image).map(|it| it.to_string());
        Self {
            images: containers.iter().filter_map(image_of).collect(),
            main_image: main_containers(containers).next().and_then(image_of),
            commit: labels.get("commit-sha").filter(|text| is_match!("^[0-9a-f]{7,64}$", text)).cloned(),
        }
    }
}

pub fn main_containers(containers: &[Container]) -> impl Iterator<Item = &Container> {
    containers.iter().filter(|container| !is_sidecar(container, containers))
}
