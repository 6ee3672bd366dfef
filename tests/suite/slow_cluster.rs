//! An API server that is slow, drops watches, or loses replies.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use crate::prelude::*;

/// Gives each watch of intents this fault, and counts their full lists.
fn break_watches(world: &World, fault: proxy::Fault, times: usize) -> Arc<AtomicUsize> {
    let (lists, mut left) = (Arc::new(AtomicUsize::new(0)), times);
    let counted = lists.clone();
    world.proxy.inject(move |_, path| {
        if !path.contains("/migrationjobintents?") {
            return None;
        }
        if path.contains("limit=500") {
            counted.fetch_add(1, SeqCst);
        }
        let is_broken = path.contains("watch=true") && left > 0;
        left -= usize::from(is_broken);
        is_broken.then_some(fault)
    });
    lists
}

#[test]
fn a_lasting_error_in_a_watch_is_logged_counted_backed_off_and_ends_readiness() {
    for fault in [proxy::Fault::ErrorInStream(410), proxy::Fault::ErrorInStream(500), proxy::Fault::Reset] {
        let world = deployed_world();
        let lists = break_watches(&world, fault, ALWAYS);
        let controller = world.controller("");
        until("it to be ready", || controller.is_ready());
        until("it to be unready", || !controller.is_ready());
        // Without a backoff, the ten seconds that this takes would hold hundreds.
        let errors = controller.metric(&["watch_errors_total"]);
        assert!((2.0..30.0).contains(&errors) && lists.load(SeqCst) < 30, "{errors} {lists:?}");
        assert!(!controller.records("the watch failed").is_empty());
        world.proxy.heal();
        until("it to be ready again", || controller.is_ready());
    }
}

#[test]
fn a_reset_watch_resumes_without_a_list() {
    let world = deployed_world();
    let lists = break_watches(&world, proxy::Fault::Reset, 2);
    let controller = world.controller("");
    world.reaches(INTENT, "Matched");
    world.edit(INTENT, json!({"args": ["down"]}));
    world.reaches(INTENT, "Drifted");
    assert!(controller.metric(&["watch_errors_total"]) >= 1.0);
    assert_eq!(lists.load(SeqCst), 1);
}

/// Waits until the controller has renewed its Lease so many more times.
fn await_renewals(world: &World, controller: &mut Controller, count: usize) {
    let mut seen = std::collections::BTreeSet::new();
    controller.until("the renewals", |_| {
        let leases = world.plane.admin.list(&object_path(SYSTEM_NAMESPACE, "Lease"));
        let own = leases.iter().find(|lease| {
            text(&lease["spec"]["holderIdentity"]).starts_with(&format!("{}_", world.namespace))
        })?;
        seen.insert(own["spec"]["renewTime"].to_string());
        (seen.len() > count).then_some(())
    });
}

fn leader(world: &World) -> Controller {
    let flags = format!("--leader-elect --lease-namespace {SYSTEM_NAMESPACE}");
    world.start(world.controller_command(&world.proxy.url, &flags).env("HOSTNAME", &world.namespace))
}

#[test]
fn a_leader_holds_its_lease_at_four_seconds_of_latency() {
    let world = deployed_world();
    world.proxy.inject(|_, _| Some(proxy::Fault::Slow(Duration::from_secs(4))));
    let mut controller = leader(&world);
    await_renewals(&world, &mut controller, 6);
    assert!(
        controller.records("the Lease could not be renewed").is_empty()
            && !controller.records("leading").is_empty()
    );
}

#[test]
fn work_that_never_yields_does_not_starve_the_renewal() {
    let world = deployed_world();
    // Opening a pipe that nobody writes to blocks the thread that reconciles.
    std::fs::remove_file(world.path("witness-token")).unwrap();
    world.run("mkfifo witness-token").ok();
    let mut controller = leader(&world);
    await_renewals(&world, &mut controller, 7);
    assert!(world.google.reads("").is_empty());
    controller.signal(Signal::KILL);
    controller.wait();
}

#[test]
fn a_verdict_whose_reply_is_lost_is_still_announced_once() {
    let world = deployed_world();
    let controller = world.controller("--api-timeout 3s");
    let execution = running(&world);
    world.proxy.inject(|method, path| {
        (method == Method::PATCH && path.contains("executionobservations")).then_some(proxy::Fault::LoseReply)
    });
    world.google.finish(&execution, Outcome::Failed);
    world.reaches(OBSERVATION, "Failed");
    until("the Event", || world.list("Event").iter().any(|event| event["reason"] == "Failed"));
    world.proxy.heal();
    world.check(OBSERVATION);
    assert_eq!(controller.records("verdict").len(), 1);
    assert_eq!(controller.metric(&["verdicts_total", "ASDEPLOY184"]), 1.0);
}

#[test]
fn a_status_from_a_newer_version_is_kept_but_is_not_left_green() {
    let plane = ControlPlane::with_chart();
    let newer = runwitness_crds::definition(runwitness_crds::Kind::ExecutionObservation);
    plane.admin.apply(
        "",
        &newer.with(
            "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/providerOutcome/enum/-",
            "Invented",
        ),
    );
    let world = World::on(plane, "downgraded");
    world.google.deploy(JOB, job());
    world.apply(&[profile(), intent(), observation()]);
    let controller = world.controller("");
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    let verdict = world.reaches(OBSERVATION, "Succeeded").with("/providerOutcome", "Invented");
    drop(controller);
    world.patch("exo/migrate/status", json!({"status": verdict}));

    let controller = world.controller("");
    let kept = world.reaches(OBSERVATION, "StatusUnreadable");
    assert!(!is_ready(&kept));
    let rest = |status: Value| status.without("/conditions").without("/diagnosticCode");
    assert_eq!(rest(kept), rest(verdict));

    drop(controller);
    let remove = r#"[{"op":"remove","path":"/status"}]"#;
    world.run(&format!("kubectl patch exo migrate --subresource status --type json -p {remove}")).ok();
    assert_eq!(world.status(OBSERVATION), json!({"observedGeneration": -1}));
}
