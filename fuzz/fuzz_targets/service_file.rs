//! Any bytes, as a `service.yaml`, a service's description or a `runway.yaml`: no reader panics, and what is adopted is valid.

#![no_main]

use runwitness_core::{
    base::{
        json::MAX_FILE_BYTES,
        names::{ProjectId, Region, SourceRevision},
        yaml,
    },
    deploy::adopt::{Existing, Options},
    offline::{manifest::Manifests, runway::Stage},
    source::asked::Asked,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let source_revision = SourceRevision::parse(&"a".repeat(40)).unwrap();
    if let Ok(stage) = Stage::read(bytes, "staging", None, &source_revision) {
        let _ = stage.manifest(&Default::default());
    }

    let given = Asked {
        project: ProjectId::parse("demo-project"),
        region: Region::parse("us-central1"),
        ..Asked::default()
    };
    let _ = Existing::of_file(bytes, &given, &Default::default());
    let options = Options { source_revision, stage: None, not_secret: Vec::new() };
    for document in yaml::documents(bytes, MAX_FILE_BYTES).unwrap_or_default() {
        let Ok(existing) = Existing::of_description(&document, &given) else { continue };
        existing.unprintable(&[]);
        let Ok(adopted) = existing.adopt(&options, &Default::default()) else { continue };
        let mut manifests = Manifests::default();
        manifests.add_file("", yaml::write(&adopted.manifest).as_bytes());
        assert!(manifests.problems.first.is_empty());
    }
});
