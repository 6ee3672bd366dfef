//! Any bytes, as a job file: no reader panics, and what is read does not differ from itself.

#![no_main]

use runwitness_core::{
    base::names::{ProjectId, Region},
    google::compare::{Subject, job_differences},
    job::doubtful::doubtful_values,
    source::{asked::Asked, job_file::KeptJob},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let given = Asked {
        project: ProjectId::parse("demo-project"),
        region: Region::parse("us-central1"),
        ..Asked::default()
    };
    let Ok(kept) = KeptJob::read(bytes, &given, &Default::default()) else { return };
    doubtful_values(kept.job());
    if let Ok((place, _)) = kept.locate(&given) {
        assert!(job_differences(kept.job(), kept.job(), Subject::Job, &place).is_empty());
    }
});
