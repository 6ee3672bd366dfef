//! The many ways to write an image, and what each means.

use std::fmt;

use crate::base::names::{Digest, is_match};

const DOCKER_HUB: &str = "docker.io";
/// Cloud Run pulls Docker Hub's images through this, and may show them under its name.
const DOCKER_HUB_MIRROR: &str = "mirror.gcr.io";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageRef {
    /// With its registry, and in one spelling.
    pub repository: String,
    pub version: Version,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    Tag(String),
    /// A tag beside a digest means nothing.
    Digest(Digest),
}

impl ImageRef {
    pub fn parse(image: &str) -> Option<Self> {
        let (named, digest) = match image.split_once('@') {
            Some((named, digest)) => (named, Some(Digest::parse(digest)?)),
            None => (image, None),
        };
        let (repository, tag) = split_tag(named);
        let is_repository = is_match!("^[a-z0-9][a-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*$", repository);
        let is_tag = tag.len() <= 128 && is_match!(r"^\w[\w.-]*$", tag);
        if !is_repository || !is_tag {
            return None;
        }
        let version = digest.map_or_else(|| Version::Tag(tag.to_owned()), Version::Digest);
        Some(Self { repository: full_repository(repository), version })
    }

    pub fn digest(&self) -> Option<&Digest> {
        match &self.version {
            Version::Digest(digest) => Some(digest),
            Version::Tag(_) => None,
        }
    }

    /// The repository as Cloud Run pulls it.
    pub fn pulled_from(&self) -> String {
        match self.repository.split_once('/') {
            Some((DOCKER_HUB, path)) => format!("{DOCKER_HUB_MIRROR}/{path}"),
            _ => self.repository.clone(),
        }
    }
}

impl fmt::Display for ImageRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Version::Tag(tag) => write!(f, "{}:{tag}", self.repository),
            Version::Digest(digest) => write!(f, "{}@{digest}", self.repository),
        }
    }
}

/// The repository as it is written, and the tag, which is `latest` if there is none.
pub fn split_tag(image: &str) -> (&str, &str) {
    match image.rsplit_once(':') {
        // Before a slash, a colon starts the registry's port.
        Some((repository, tag)) if !tag.contains('/') => (repository, tag),
        _ => (image, "latest"),
    }
}

fn full_repository(written: &str) -> String {
    let hub_path = match written.split_once('/') {
        // Cloud Run shows an image of GitHub's registry under the name of its own cache.
        Some((host, path))
            if is_match!(r"^cache\.[a-z0-9-]+-docker\.pkg\.dev$", host) && path.starts_with("ghcr.io/") =>
        {
            return path.to_owned();
        }
        Some((DOCKER_HUB | DOCKER_HUB_MIRROR | "index.docker.io" | "registry-1.docker.io", path)) => path,
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => return written.to_owned(),
        _ => written,
    };
    if hub_path.contains('/') {
        format!("{DOCKER_HUB}/{hub_path}")
    } else {
        format!("{DOCKER_HUB}/library/{hub_path}")
    }
}

pub fn repository_of(image: &str) -> Option<String> {
    ImageRef::parse(image).map(|parsed| parsed.repository)
}

/// An image that cannot be read is kept as it was written, so it equals nothing but the same text.
pub fn in_one_spelling(image: &str) -> String {
    ImageRef::parse(image).map_or_else(|| image.to_owned(), |parsed| parsed.to_string())
}

/// Enough of a digest to tell two builds apart.
pub fn shortened(image: &str) -> String {
    let name = image.rsplit('/').next().unwrap_or(image);
    name.split_once("@sha256:")
        .map_or_else(|| name.to_owned(), |(name, hash)| format!("{name}@sha256:{hash:.12}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_image_agree_and_others_do_not() {
        let digest = Digest::of(b"");
        for name in [
            "postgres",
            "postgres:16",
            "library/postgres",
            "docker.io/postgres",
            "mirror.gcr.io/library/postgres",
        ] {
            assert_eq!(
                in_one_spelling(&format!("{name}@{digest}")),
                format!("docker.io/library/postgres@{digest}")
            );
        }
        assert_eq!(in_one_spelling("cache.europe-docker.pkg.dev/ghcr.io/a/b:1"), "ghcr.io/a/b:1");
        assert_eq!(in_one_spelling("flyway/flyway"), "docker.io/flyway/flyway:latest");
        assert_eq!(in_one_spelling("gcr.io/library/postgres"), "gcr.io/library/postgres:latest");
        assert_eq!(in_one_spelling("localhost:5000/app"), "localhost:5000/app:latest");
        for invalid in ["", "${IMAGE}", "app:a/b?c", "app@sha256:0", "gcr.io/a/../b"] {
            assert_eq!(ImageRef::parse(invalid), None, "{invalid}");
        }
    }
}
