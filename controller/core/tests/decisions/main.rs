//! Core's decisions, on static and synthetic fixtures. No test here needs a tool or a server.

mod comparing;
mod credentials;
mod diffing;
mod expecting;
mod judging;
mod lifecycle;
mod model;
mod paging;
mod planning;
mod protecting;
mod proving;
mod rendering;
mod reusing;
mod stamping;
mod status;
mod traffic;
mod waiting;

/// One test for each case: `check` is called with the case's arguments.
#[macro_export]
macro_rules! cases {
    ($check:ident: $($name:ident: $($argument:expr),*;)*) => {$(
        #[test]
        fn $name() {
            $check($($argument),*);
        }
    )*};
}

mod prelude {
    pub use std::time::Duration;

    use runwitness_core::{
        base::names::Digest,
        google::{
            recording::{NotRead, Recording},
            reply::ReadError,
            request::Request,
        },
        offline::manifest::Manifests,
        source::{
            expectation::{Expectation, Reviewed, ReviewedKind},
            wanted_job::WantedJob,
        },
    };
    pub use runwitness_samples::{objects::*, *};
    pub use serde_json::{Value, json};

    pub use crate::cases;

    /// A synthetic reply of Google's v2 API, about the sample Job or the sample service.
    pub fn fixture(name: &str) -> Value {
        let path = repository(&format!("controller/core/tests/decisions/fixtures/{name}.json"));
        serde_json::from_str(&read(path)).unwrap()
    }

    pub fn spec_of<Spec: serde::de::DeserializeOwned>(manifest: &Value) -> Spec {
        serde_json::from_value(manifest["spec"].clone()).unwrap()
    }

    pub fn loaded(manifests: &[Value]) -> Manifests {
        let mut loaded = Manifests::default();
        for manifest in manifests {
            loaded.add_file("", manifest.to_string().as_bytes());
        }
        loaded
    }

    pub fn wanted_job(manifests: &[Value]) -> WantedJob {
        loaded(manifests).release(None).unwrap().only_job().unwrap()
    }

    /// What the controller expects of a Job.
    pub fn expecting(job: &WantedJob) -> Expectation {
        let reviewed = Reviewed::new(ReviewedKind::Bundle, &Digest::of(b"bundle"));
        Expectation::of_declared(job.clone(), reviewed, &Default::default()).unwrap()
    }

    /// Runs a decision, with `google` answering each read that it asks for.
    pub fn decide<T>(
        decision: impl Fn(&Recording) -> Result<T, NotRead>,
        google: impl Fn(&Request) -> Result<Value, ReadError>,
    ) -> T {
        let mut recording = Recording::default();
        loop {
            let requests = match decision(&recording) {
                Ok(decided) => return decided,
                Err(NotRead(requests)) => requests,
            };
            for request in requests {
                let reply = google(&request).map(|body| body.to_string().into_bytes());
                recording.add(request, reply);
            }
        }
    }

    /// The same cases on every run.
    pub fn seeded(cases: u32) -> proptest::test_runner::Config {
        let rng_seed = proptest::test_runner::RngSeed::Fixed(20_261_024);
        proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
    }
}
