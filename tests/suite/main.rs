//! Every test that needs the testbed. Google is simulated, and every other program is the real one.
//!
//! The ignored tests read recordings and public Jobs from `REFERENCE_DIR`.

mod admission;
mod adoption;
mod audit;
mod bundles;
mod certain_first;
mod commands;
mod compatibility;
mod defaults;
mod demo;
mod deployments;
mod discovery;
mod failover;
mod failures;
mod false_greens;
mod faults;
mod folders;
mod gcloud_forms;
mod generated_jobs;
mod gitops;
mod history;
mod install;
mod intents;
mod job_files;
mod job_form;
mod later_runs;
mod layout;
mod live;
mod manifests;
mod manual;
mod messages;
mod monitoring;
mod observations;
mod observe_command;
mod opentofu_files;
mod outside;
mod parity;
mod pipelines;
mod previews;
mod prove;
mod public_jobs;
mod receipts;
mod record;
mod recorded;
mod release;
mod releasing;
mod resolve;
mod rollouts;
mod runs;
mod safe_defaults;
mod schemas;
mod service_adoption;
mod service_drift;
mod service_plans;
mod service_rules;
mod set_and_diff;
mod slow_cluster;
mod stacks;
mod tenancy;
mod true_gates;
mod warnings;

mod prelude {
    pub use std::time::Duration;

    pub use reqwest::Method;
    pub use runwitness_samples::{changes::*, short, v1};
    pub use runwitness_testbed::{
        fixtures::*,
        process::Signal,
        simulator::{Fault, Outcome},
        *,
    };

    pub const INTENT: &str = "mji/migrate";
    pub const OBSERVATION: &str = "exo/migrate";
    pub const ALWAYS: usize = usize::MAX;

    /// A desk with the sample's bundle rendered, and its Job deployed.
    pub fn deployed_desk() -> Desk {
        let desk = Desk::default();
        desk.render(&[profile(), intent()]);
        desk.google.deploy(JOB, job());
        desk
    }

    /// A world with the samples applied and the Job deployed. No controller runs yet.
    pub fn deployed_world() -> World {
        let world = World::default();
        world.google.deploy(JOB, job());
        world.apply(&[profile(), intent(), observation()]);
        world
    }

    /// Starts an execution and binds it, and waits until it is seen to run.
    pub fn running(world: &World) -> String {
        let execution = world.google.execute(JOB);
        world.bind(OBSERVATION, &execution);
        world.reaches(OBSERVATION, "Running");
        execution
    }

    pub fn is_ready(status: &Value) -> bool {
        condition(status, "Ready")["status"] == "True"
    }

    pub fn is_stalled(status: &Value) -> bool {
        condition(status, "Stalled")["status"] == "True"
    }

    pub fn config_map_of(status: &Value) -> String {
        format!("ConfigMap/{}", text(&status["bundle"]["configMapName"]))
    }

    pub fn reference(path: &str) -> std::path::PathBuf {
        std::path::Path::new(&std::env::var_os("REFERENCE_DIR").expect("REFERENCE_DIR is set")).join(path)
    }

    pub fn recording(name: &str) -> Value {
        serde_json::from_str(&read(reference(&format!("recorded/{name}.json")))).unwrap()
    }
}
