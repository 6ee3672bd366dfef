//! The scenario of `make live`, played against the simulator. That tests the scenario, and is no live result.

use std::process::Command;

use runwitness_testbed::process::Signal;

use crate::prelude::*;

const OWN_PROJECT: &str = "private-project";

/// A desk with Google's public images, and with someone else's Job.
fn desk() -> Desk {
    let desk = Desk::default();
    let sample =
        |name| desk.google.push(&format!("us-docker.pkg.dev/cloudrun/container/{name}:latest"), name);
    let [job_image, ..] = ["job", "hello", "placeholder", "worker-pool"].map(sample);
    desk.google.push("gcr.io/distroless/python3-debian12:latest", "python");
    desk.google.deploy(&JOB.replace(PROJECT, OWN_PROJECT), job());
    let mut state = desk.google.state();
    state.broken_images.extend([job_image, "us-docker.pkg.dev/cloudrun/container/job:latest".into()]);
    state.script = Some((Outcome::Succeeded, Duration::ZERO));
    drop(state);
    desk
}

fn scenario(desk: &Desk, flags: &str) -> Command {
    let mut command = desk.command("python3 -B");
    command.arg(repository("tests/live/main.py"));
    command
        .args(format!("--project {OWN_PROJECT} --region {REGION} --out recorded {flags}").split_whitespace());
    command
}

fn resources(desk: &Desk) -> Vec<String> {
    desk.google.state().resources.keys().map(|name| short(name).to_owned()).collect()
}

#[test]
fn against_the_simulator_every_verdict_is_right_and_only_its_own_resources_are_deleted() {
    let desk = desk();
    let _front = desk.serve_worker_pools();
    Ran::of(&mut scenario(&desk, "")).exits(1, "costs a little").exits(1, "Nothing was created");
    let printed = Ran::of(&mut scenario(&desk, "--yes")).exits(0, "This is no live result").stdout;
    let manual = read(repository("docs/live.md"));
    for (word, column) in [("confirmed", "| Yes |"), ("not seen", "| No |")] {
        assert_eq!(
            printed.lines().filter(|line| line.starts_with(word)).count(),
            manual.matches(column).count()
        );
    }
    assert_eq!(resources(&desk), ["orders-migrate"]);
    assert!(desk.google.state().policies.values().all(|policy| !policy.to_string().contains("allUsers")));
    for file in std::fs::read_dir(desk.path("recorded")).unwrap() {
        let saved = read(file.unwrap().path());
        assert!(!saved.contains(OWN_PROJECT) && !saved.contains("gserviceaccount"), "{saved}");
    }
    let job =
        runwitness_core::google::evidence::DeployedJob::read(&desk.read_json("recorded/v2-job-live.json"));
    assert_eq!(job.unwrap().name.project, PROJECT);
}

#[test]
fn a_simulator_that_breaks_an_assumption_has_it_refuted() {
    let desk = desk();
    let index = desk.google.push("gcr.io/distroless/python3-debian12:latest", "python");
    let stranger = desk.google.push("gcr.io/distroless/python3-debian12:other", "no child of it");
    desk.google.state().children.insert(index, stranger);
    Ran::of(&mut scenario(&desk, "--yes --only index")).exits(1, "refuted    index-child");
    assert_eq!(resources(&desk), ["orders-migrate"]);
}

#[test]
fn after_ctrl_c_or_a_failure_it_deletes_what_it_made() {
    let desk = desk();
    desk.google.state().script = None;
    let mut running = desk.spawn(&mut scenario(&desk, "--yes --only index"));
    running.until("a run", |_| (resources(&desk).len() == 3).then_some(()));
    running.signal(Signal::INT);
    assert_eq!((running.wait(), resources(&desk)), (1, vec!["orders-migrate".to_owned()]));

    let gcloud = process::find("gcloud");
    desk.write_script("bin/gcloud", &format!("test \"$3\" != execute && exec {gcloud:?} \"$@\""));
    Ran::of(&mut scenario(&desk, "--yes --only failure")).exits(1, "was not finished");
    assert_eq!(resources(&desk), ["orders-migrate"]);
}
