//! Any bytes, as manifests: no reader panics, and `set` keeps valid ones valid and has nothing to do a second time.

#![no_main]

use runwitness_core::{
    base::names::SourceRevision,
    offline::{manifest::Manifests, stamp::{Began, Stamp}},
};

fn is_valid(bytes: &[u8]) -> bool {
    let mut manifests = Manifests::default();
    manifests.add_file("", bytes);
    manifests.problems.first.is_empty()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let was_valid = is_valid(bytes);
    let image = format!("us-central1-docker.pkg.dev/demo-project/apps/orders@sha256:{}", "b".repeat(64));
    let stamp = Stamp::new(SourceRevision::parse(&"a".repeat(40)), &[image], Began::Now(Default::default())).unwrap();
    let Some(text) = stamp.apply(bytes).ok().and_then(|stamped| stamped.text) else { return };
    assert!(!was_valid || is_valid(text.as_bytes()));
    assert_eq!(stamp.apply(text.as_bytes()).unwrap().text, None);
});
