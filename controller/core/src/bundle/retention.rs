//! How a bundle's ConfigMap is named, and which ones are kept.

use runwitness_crds::{BundleRef, BundleStatus, CurrentBundle, Kind};

use super::{Bundle, hashes};
use crate::base::names::{Digest, sha256_hex};

const EARLIER_BUNDLES_KEPT: usize = 4;
const MAX_NAME: usize = 253;

pub fn config_map_name(kind: Kind, owner: &str, digest: &Digest) -> String {
    name_with_digest(kind.short_name(), owner, digest)
}

pub fn name_with_digest(short_kind: &str, owner: &str, digest: &Digest) -> String {
    let suffix = format!("-{short_kind}-{}", &digest.hex()[..12]);
    if owner.len() + suffix.len() <= MAX_NAME {
        return format!("{owner}{suffix}");
    }
    // The hash of the whole name keeps two long names apart.
    let suffix = format!("-{}{suffix}", &sha256_hex(owner.as_bytes())[..16]);
    let start: String = owner.chars().take(MAX_NAME - suffix.len()).collect();
    format!("{}{suffix}", start.trim_end_matches(['.', '-']))
}

/// The current bundle, then the earlier ones, newest first.
pub fn retained(status: &BundleStatus) -> impl Iterator<Item = &BundleRef> {
    status.bundle.iter().map(|current| &current.reference).chain(&status.history)
}

/// The newest bundle that is kept for a revision, or exactly the one with this digest.
pub fn newest<'a>(status: &'a BundleStatus, revision: &str, digest: Option<&str>) -> Option<&'a BundleRef> {
    retained(status).find(|bundle| {
        bundle.source_revision == revision && digest.is_none_or(|digest| bundle.digest == digest)
    })
}

/// Makes `bundle` the current one. `pinned` holds the digests that unfinished observations need.
pub fn advance(
    status: &mut BundleStatus,
    bundle: &Bundle,
    config_map_name: String,
    source_revision: &str,
    pinned: &[String],
) {
    status.history = (retained(status).filter(|earlier| earlier.digest != *bundle.digest).enumerate())
        .filter(|(age, earlier)| *age < EARLIER_BUNDLES_KEPT || pinned.contains(&earlier.digest))
        .map(|(_, earlier)| earlier.clone())
        .collect();
    let reference = BundleRef {
        digest: bundle.digest.to_string(),
        config_map_name,
        source_revision: source_revision.to_owned(),
    };
    status.bundle = Some(CurrentBundle { reference, artifacts: hashes(&bundle.files) });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::names::ObjectName;

    #[test]
    fn long_names_stay_valid_and_apart() {
        let digest = Digest::of(b"");
        let name = |end: &str| {
            config_map_name(Kind::MigrationJobIntent, &format!("{}{end}", "a.".repeat(126)), &digest)
        };
        assert_ne!(name("x"), name("y"));
        assert!(ObjectName::parse(&name("x")).is_some() && !name("x").contains(".-"));
    }
}
