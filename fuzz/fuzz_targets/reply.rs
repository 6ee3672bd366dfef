//! Any bytes, as a reply or a saved one: no reader panics, and a success always has a matching configuration.

#![no_main]

use std::sync::LazyLock;

use runwitness_core::{
    base::names::{Digest, ExecutionName},
    google::{recording::Recording, reply, request::Request},
    job::parity::{self, Mode},
    offline::manifest::Manifests,
    source::{
        expectation::{Expectation, Reviewed, ReviewedKind},
        wanted_job::WantedJob,
    },
    witness::execution::{Reading, Target},
};
use runwitness_crds::{EvidencePolicy, ExecutionState};

const EXECUTION: &str =
    "projects/demo-project/locations/us-central1/jobs/schema-preparation-staging/executions/e";

static JOB: LazyLock<WantedJob> = LazyLock::new(|| {
    let mut manifests = Manifests::default();
    manifests.add_file("", include_bytes!("../../tests/fixtures/example/manifests.yaml"));
    manifests.release(None).unwrap().jobs().remove(0)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (document, ignored, mut recording) =
        (reply::admit_saved(bytes), Default::default(), Recording::default());
    for request in [Request::job(&JOB.place, &JOB.name), Request::job_policy(&JOB.place, &JOB.name)] {
        recording.add(request, Ok(bytes.to_vec()));
    }
    for policy in [EvidencePolicy::Standard, EvidencePolicy::Strict] {
        let reviewed = Reviewed::new(ReviewedKind::Bundle, &Digest::of(b""));
        let mut expected = Expectation::of_declared(JOB.clone(), reviewed, &Default::default()).unwrap();
        expected.rules.evidence = policy;
        let target = Target::new(expected, ExecutionName::parse(EXECUTION).unwrap()).unwrap();
        if let Ok(reading) = Reading::of_document(&target, &document, &ignored, &recording) {
            let verdict = reading.into_verdict();
            assert!(verdict.state() != ExecutionState::Succeeded || verdict.configuration_matched);
        }
    }
    let _ = parity::check(&JOB, Mode::Owned, &ignored, &recording);
});
