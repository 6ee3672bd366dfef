//! Proves that a digest is the linux/amd64 child of a declared multi-platform image.

use crate::{
    base::{
        json::items,
        names::{Digest, Image},
    },
    google::read,
};

/// Whether `shown` is another digest of the same repository, which an index could explain.
pub fn could_be_child(declared: &Image, shown: &str) -> bool {
    Image::parse(shown).is_some_and(|shown| shown != *declared && shown.split().0 == declared.split().0)
}

/// Whether `manifest` hashes to the declared digest, and lists `shown` for linux/amd64.
pub fn proves_child(declared: &Image, shown: &str, manifest: &[u8]) -> bool {
    let (repository, digest) = declared.split();
    if &*Digest::of(manifest) != digest {
        return false;
    }
    read::admit(manifest).is_ok_and(|index| {
        items(&index["manifests"]).iter().any(|child| {
            child["platform"]["os"] == "linux"
                && child["platform"]["architecture"] == "amd64"
                && child["digest"].as_str().is_some_and(|digest| shown == format!("{repository}@{digest}"))
        })
    })
}
