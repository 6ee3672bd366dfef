//! Any bytes, as a reply or a saved one: no reader panics, and a success always has a matching configuration.

#![no_main]

use std::sync::LazyLock;

use runwitness_core::{
    base::names::ExecutionName,
    google::{evidence::DeployedJob, reply},
    job::{
        parity::{self, Mode},
        bound::BoundJob,
    },
    observation::{Reading, Target},
    offline::manifest::Manifests,
};
use runwitness_crds::{EvidencePolicy, ExecutionState};

const EXECUTION: &str =
    "projects/demo-project/locations/us-central1/jobs/schema-preparation-staging/executions/e";

static JOB: LazyLock<BoundJob> = LazyLock::new(|| {
    let mut manifests = Manifests::default();
    manifests.add_file("", include_bytes!("../../tests/fixtures/example/manifests.yaml"));
    manifests.release(None).unwrap().first().clone()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (document, ignored) = (reply::admit_saved(bytes), Default::default());
    for policy in [EvidencePolicy::Standard, EvidencePolicy::Strict] {
        let target = Target::new(JOB.clone(), ExecutionName::parse(EXECUTION).unwrap(), policy).unwrap();
        let verdict = Reading::of_document(&target, document.clone(), &ignored).into_verdict();
        assert!(verdict.state() != ExecutionState::Succeeded || verdict.configuration_matched);
    }
    if let Some(live) = document.ok().and_then(|document| DeployedJob::read(&document).ok()) {
        let _ = parity::judge(&JOB, Mode::Owned, &live, &Ok(bytes.to_vec()), &ignored);
    }
});
