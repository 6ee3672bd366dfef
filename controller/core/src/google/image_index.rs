//! Proves that a digest is the linux/amd64 child of a declared multi-platform image.

use crate::{
    Diagnostic::TagUnresolved,
    base::{
        json::items,
        names::{Digest, Image, Place, is_match},
    },
    google::{
        recording::{Halt, Recording},
        reply::{self, ReadError},
        request::Request,
    },
};

/// Whether `shown` is another digest of the same repository, which an index could explain.
pub fn could_be_child(declared: &Image, shown: &str) -> bool {
    Image::parse(shown).is_some_and(|shown| shown != *declared && shown.repository() == declared.repository())
}

/// Whether `manifest` hashes to the declared digest, and lists `shown` for linux/amd64.
pub fn proves_child(declared: &Image, shown: &str, manifest: &[u8]) -> bool {
    let (repository, digest) = (declared.repository(), declared.digest());
    if &*Digest::of(manifest) != digest {
        return false;
    }
    reply::admit(manifest).is_ok_and(|index| {
        items(&index["manifests"]).iter().any(|child| {
            child["platform"]["os"] == "linux"
                && child["platform"]["architecture"] == "amd64"
                && child["digest"].as_str().is_some_and(|digest| shown == format!("{repository}@{digest}"))
        })
    })
}

/// `repository@digest`, for any way of writing an image. A tag is looked up in Google's registries.
pub fn pinned(image: &str, place: &Place, recording: &Recording) -> Result<String, Halt> {
    let (named, digest) = match image.split_once('@') {
        Some((named, digest)) => (named, Some(digest)),
        None => (image, None),
    };
    let (repository, tag) =
        named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((named, "latest"));
    if let Some(digest) = digest {
        return Ok(format!("{repository}@{digest}"));
    }
    if !is_match!("^[a-z0-9.-]+(/[a-z0-9][a-z0-9._-]*)+$", repository)
        || !is_match!(r"^\w[\w.-]{0,127}$", tag)
    {
        return Err(TagUnresolved.into());
    }
    let request = Request::manifest_at(place, repository, tag).ok_or(TagUnresolved)?;
    match recording.reply(request)? {
        Ok(manifest) if reply::admit(manifest).is_ok_and(|manifest| manifest["schemaVersion"] == 2) => {
            Ok(format!("{repository}@{}", Digest::of(manifest)))
        }
        Ok(_) | Err(ReadError::NotFound) => Err(TagUnresolved.into()),
        Err(error) => Err(error.diagnostic().into()),
    }
}
