//! What a registry can say of an image: the digest of a tag, and the linux/amd64 child of an index.

use crate::{
    Diagnostic::TagUnresolved,
    base::{
        image::{ImageRef, split_tag},
        json::items,
        names::{Digest, Place},
    },
    google::{
        recording::{Halt, NotRead, Recording},
        reply::{self, ReadError},
        request::Request,
    },
};

/// What an execution's or a revision's image is to a declared one.
pub enum Shown {
    Itself,
    /// Cloud Run shows a multi-platform image as its linux/amd64 child.
    Child,
    Other,
    /// A tag of the same repository. Whatever it names now, it does not say what ran.
    Tag,
    /// Another digest of the same repository, and the registry could not say whether that is the child.
    Unread(ReadError),
}

/// The one answer to "is this the image?".
pub fn compare_shown(
    declared: &ImageRef,
    shown: &ImageRef,
    place: &Place,
    recording: &Recording,
) -> Result<Shown, NotRead> {
    Ok(match shown.digest() {
        _ if declared.repository != shown.repository => Shown::Other,
        None => Shown::Tag,
        Some(_) if declared == shown => Shown::Itself,
        Some(digest) => match manifest(declared, place, recording)? {
            Ok(index) if lists_child(index, digest) => Shown::Child,
            Ok(_) => Shown::Other,
            Err(error) => Shown::Unread(error),
        },
    })
}

/// Whether `shown` is another digest of the same repository, which an index could explain.
pub fn could_be_child(declared: &ImageRef, shown: &ImageRef) -> bool {
    let are_pinned = declared.digest().is_some() && shown.digest().is_some();
    are_pinned && shown.repository == declared.repository && shown != declared
}

/// Whether `manifest` lists `child` for linux/amd64.
pub fn lists_child(manifest: &[u8], child: &Digest) -> bool {
    reply::admit(manifest).is_ok_and(|index| {
        items(&index["manifests"]).iter().any(|listed| {
            listed["platform"]["os"] == "linux"
                && listed["platform"]["architecture"] == "amd64"
                && listed["digest"] == **child
        })
    })
}

/// The image's manifest. A reply that is no manifest, or does not hash to the image's digest, is refused.
pub fn manifest<'a>(
    image: &ImageRef,
    place: &Place,
    recording: &'a Recording,
) -> Result<Result<&'a [u8], ReadError>, NotRead> {
    let is_genuine = |body: &[u8]| match image.digest() {
        Some(digest) => Digest::of(body) == *digest,
        None => reply::admit(body).is_ok_and(|manifest| manifest["schemaVersion"] == 2),
    };
    if let Some(saved) =
        recording.saved_manifests.iter().find(|body| image.digest().is_some() && is_genuine(body))
    {
        return Ok(Ok(saved));
    }
    let Some(request) = Request::manifest(place, image) else { return Ok(Err(ReadError::NotFound)) };
    Ok(match recording.reply(request)? {
        Ok(body) if is_genuine(body) => Ok(body),
        Ok(_) => Err(ReadError::NotFound),
        Err(error) => Err(error.clone()),
    })
}

/// `repository@digest`, with the repository as it was written. A tag is looked up in Google's registries.
pub fn pinned(image: &str, place: &Place, recording: &Recording) -> Result<String, Halt> {
    let parsed = ImageRef::parse(image).ok_or(TagUnresolved)?;
    let (repository, _) = split_tag(image.split('@').next().unwrap_or(image));
    let digest = match parsed.digest() {
        Some(digest) => digest.clone(),
        None => match manifest(&parsed, place, recording)? {
            Ok(manifest) => Digest::of(manifest),
            Err(ReadError::NotFound) => return Err(TagUnresolved.into()),
            Err(error) => return Err(error.problem().into()),
        },
    };
    Ok(format!("{repository}@{digest}"))
}
