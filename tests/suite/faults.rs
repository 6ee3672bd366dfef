//! Crashes, a failing API server and a failing Cloud Run.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Instant,
};

use runwitness_testbed::proxy::Fault::{Hang, LoseReply, Refuse};

use crate::prelude::*;

/// What must not depend on faults: both statuses but for their times and ids, and the ConfigMaps.
fn result(world: &World) -> Value {
    let stable = |object| {
        let leaves = leaves(&world.status(object)).into_iter();
        let varies = |pointer: &str| {
            // How far the runs are accounted for depends on when the last check fell.
            pointer.starts_with("/runs/")
                || ["Time", "At", "deadline", "uid", "/receipts/0"].iter().any(|end| pointer.ends_with(end))
        };
        leaves.filter(|(pointer, _)| !varies(pointer)).collect::<Value>()
    };
    // A kill between a receipt and its status leaves a second receipt of the same verdict.
    let verdict = |receipt: &Value| format!("{} {}", receipt["spec"]["execution"], receipt["spec"]["state"]);
    let recorded: std::collections::BTreeSet<_> =
        world.list("ExecutionReceipt").iter().map(verdict).collect();
    json!([stable(INTENT), stable(OBSERVATION), world.config_maps(), recorded])
}

/// Two releases, the second of which must prune a stale ConfigMap. `wait` stands for waiting on a status.
fn release(world: &World, mut wait: impl FnMut(&dyn Fn() -> bool)) {
    let is = |object: &'static str, state: &'static str| {
        move || {
            world.get(object).is_some_and(|it| {
                it["status"]["state"] == state
                    && it["status"]["observedGeneration"] == it["metadata"]["generation"]
            })
        }
    };
    wait(&is(INTENT, "Matched"));
    let execution = world.google.execute(JOB);
    world.bind(OBSERVATION, &execution);
    wait(&is(OBSERVATION, "Running"));
    world.google.finish(&execution, Outcome::Succeeded);
    wait(&is(OBSERVATION, "Succeeded"));

    let mut stale =
        world.get(&config_map_of(&world.status(INTENT))).unwrap().without("/metadata/resourceVersion");
    stale.set("/metadata/name", "migrate-mji-000000000000");
    world.plane.admin.expect(Method::POST, &object_path(&world.namespace, "ConfigMap"), &stale);
    world.edit(INTENT, json!({"sourceRevision": NEXT_REVISION}));
    wait(&is(INTENT, "Drifted"));
    wait(&|| world.config_maps().len() == 2);
    wait(&|| condition(&world.status(INTENT), "RunsReviewed")["status"] == "True");
}

fn deadline_and_verdict_never_changed(world: &World) {
    let history = world.history(OBSERVATION);
    for key in ["deadline", "finishedAt"] {
        let mut since_set = history.iter().map(|status| &status[key]).skip_while(|value| value.is_null());
        let first = since_set.next().unwrap();
        assert!(since_set.all(|later| later == first), "{key}");
    }
}

fn fault_free() -> Value {
    let world = deployed_world();
    let _controller = world.controller("");
    release(&world, |reached| until("the next step", reached));
    result(&world)
}

#[test]
fn a_kill_after_each_write_in_turn_converges_to_the_same_result() {
    let expected = fault_free();
    for fatal in 1.. {
        let (world, writes) = (deployed_world(), Arc::new(AtomicUsize::new(0)));
        let counted = writes.clone();
        world.proxy.inject(move |method, path| {
            let counts = method != Method::GET && !path.contains("/events");
            if counts {
                counted.fetch_add(1, SeqCst);
            }
            match counted.load(SeqCst).cmp(&fatal) {
                std::cmp::Ordering::Less => None,
                std::cmp::Ordering::Equal if counts => Some(LoseReply),
                _ => Some(Hang),
            }
        });
        let (mut controller, mut killed) = (world.controller(""), false);
        release(&world, |reached| {
            until("the next step", || {
                if !killed && writes.load(SeqCst) >= fatal {
                    // Long enough for the write to land, and for a reset deadline to differ.
                    pause(1.1);
                    controller.signal(Signal::KILL);
                    world.proxy.heal();
                    (controller, killed) = (world.controller(""), true);
                }
                reached()
            });
        });
        assert_eq!(result(&world), expected, "killed after write {fatal}");
        deadline_and_verdict_never_changed(&world);
        if writes.load(SeqCst) < fatal {
            return assert!(fatal > 10);
        }
    }
}

#[test]
fn seeded_refusals_and_lost_replies_change_no_result() {
    let expected = fault_free();
    for seed in 0..4 {
        let (world, mut random) = (deployed_world(), fastrand::Rng::with_seed(seed));
        world.proxy.inject(move |_, _| {
            [Some(Refuse(429)), Some(Refuse(500)), Some(LoseReply)].get(random.usize(..20)).copied().flatten()
        });
        let controller = world.controller("--api-timeout 1s");
        release(&world, |reached| until("the next step", reached));
        assert_eq!(result(&world), expected, "seed {seed}");
        deadline_and_verdict_never_changed(&world);
        assert!(controller.metric(&["watch_errors_total"]) + controller.metric(&[r#"result="error""#]) > 0.0);
    }
}

#[test]
fn a_lasting_outage_shows_and_a_restarted_api_server_loses_nothing() {
    let world = World::on(ControlPlane::with_chart(), "orders");
    world.google.deploy(JOB, job());
    world.apply(&[profile(), intent(), observation()]);
    let controller = world.start(&mut world.controller_command(&world.plane.admin.url, ""));
    let execution = running(&world);
    let deadline = world.status(OBSERVATION)["deadline"].take();

    world.plane.stop_api_server();
    world.google.finish(&execution, Outcome::Succeeded);
    until("the probe to fail", || !controller.is_ready());
    assert_eq!((controller.metric(&["watches_healthy"]), controller.get("/healthz").status), (0.0, 200));
    world.plane.resume_api_server();
    assert_eq!(world.reaches(OBSERVATION, "Succeeded")["deadline"], deadline);
    until("the probe to pass", || controller.is_ready());
    assert!(is_ready(&world.check(INTENT)) && world.config_maps().len() == 1);
}

#[test]
fn a_silently_dropped_watch_is_replaced_and_a_silent_outage_shows() {
    let world = deployed_world();
    let controller = world.controller("--api-timeout 1s");
    world.reaches(INTENT, "Matched");
    world.proxy.drop_watches();
    world.edit(INTENT, json!({"args": []}));
    world.reaches(INTENT, "Drifted");
    assert!(controller.metric(&["watch_errors_total"]) > 0.0);

    for fault in [Hang, Refuse(429)] {
        world.proxy.inject(move |_, _| Some(fault));
        until("the probe to fail", || !controller.is_ready());
        world.proxy.heal();
        until("the probe to pass", || controller.is_ready());
    }
}

#[test]
fn a_stale_cache_brings_no_old_bundle_back() {
    let world = deployed_world();
    let controller = world.controller("");
    let old = world.reaches(INTENT, "Matched");
    world.proxy.hold_watches("migrationjobintents");
    world.edit(INTENT, json!({"args": []}));
    let written = world.history(INTENT).len();
    // These wake the intent, which the cache still has as it was.
    world.delete(&config_map_of(&old));
    world.edit("bprof/staging", json!({"jobs": {"other": "other"}}));
    world.reaches("bprof/staging", "Valid");
    // Its writes are refused as out of date, so it is tried again and again.
    controller.reconciles_after("MigrationJobIntent", || world.queue_is_worked_off());
    assert_eq!(world.history(INTENT).len(), written);

    world.proxy.heal();
    world.reaches(INTENT, "Drifted");
    assert!(
        world.history(INTENT)[written..]
            .iter()
            .all(|status| status["bundle"] != old["bundle"] && !is_ready(status))
    );
}

#[test]
fn a_recreated_name_inherits_nothing_even_from_a_slow_read_and_a_stale_cache() {
    let world = deployed_world();
    let controller = world.controller("");
    let execution = running(&world);
    world.proxy.hold_watches("executionobservations");
    world.google.fail(&execution, Fault::Slow(1500), ALWAYS);
    let reads = world.google.reads(&execution).len();
    world.google.finish(&execution, Outcome::Succeeded);
    until("a slow read of the success", || world.google.reads(&execution).len() > reads);
    world.delete(OBSERVATION);
    world.apply(&[observation().with("/spec/executionResourceName", world.google.execute(JOB))]);
    until("the write for the old object to be refused", || {
        controller.metric(&["reconcile_total", "ExecutionObservation", "conflict"]) > 0.0
    });
    assert_eq!(world.status(OBSERVATION), json!({"observedGeneration": -1}));
    world.proxy.heal();
    assert!(world.reaches(OBSERVATION, "Running")["previous"].is_null());

    world.google.state().resources.remove(JOB);
    world.delete(INTENT);
    world.apply(&[intent()]);
    assert_eq!(condition(&world.reaches(INTENT, "Missing"), "Ready")["reason"], "AwaitingApply");
}

#[test]
fn one_failing_project_goes_neither_green_nor_stalled_and_holds_up_no_other() {
    let world = deployed_world();
    let sick = Fleet::new("sick-project", 40);
    sick.jobs.iter().for_each(|name| world.google.deploy(name, job()));
    let execution = world.google.executed(&sick.jobs[0], Outcome::Succeeded);
    world.apply(&sick.manifests());
    world.apply(&[observation()
        .with("/metadata/name", "sick")
        .with("/spec/intentRef/name", "sick-project-0")
        .with("/spec/executionResourceName", execution)]);
    let faults = [
        Fault::Hang,
        Fault::Trickle,
        Fault::RetryAfter(3600),
        Fault::Status(429),
        Fault::Status(500),
        Fault::Page,
    ];
    for fault in faults {
        world.google.heal();
        world.google.fail("sick-project", fault, ALWAYS);
        let reads = world.google.reads("sick-project").len();
        // Its reads never time out, so another project that waited for them would wait for ever.
        let _controller = world.controller("--read-timeout 1h --reads-per-minute 0");
        world.status_when("mji/sick-project-39", "reconciled", |_| true);
        until("its reads", || world.google.reads("sick-project").len() > reads);
        world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
        assert!(is_ready(&world.check(INTENT)) && is_ready(&world.reaches(OBSERVATION, "Succeeded")));
    }
    for object in ["exo/sick", "mji/sick-project-0", "mji/sick-project-39"] {
        let history = world.history(object);
        assert!(
            !history.is_empty() && !history.iter().any(|status| is_ready(status) || is_stalled(status)),
            "{object}"
        );
    }

    // Broken JSON never matches, and an observation waits for a better reply.
    world.google.heal();
    world.google.fail("sick-project", Fault::Garbage, ALWAYS);
    let _controller = world.controller("--reads-per-minute 0");
    assert!(!is_stalled(&world.reaches("mji/sick-project-0", "ASDEPLOY160")));
    assert_eq!(world.reaches("exo/sick", "EvidenceSettling")["state"], "Unknown");
    world.google.heal();
    assert!(is_ready(&world.check("mji/sick-project-0")));
    world.request_check("exo/sick");
    world.reaches("exo/sick", "Succeeded");
}

#[test]
fn a_thousand_intents_half_of_them_missing_stay_within_the_budget_across_restarts_and_faults() {
    const PER_SECOND: f64 = 5.0;
    let world = World::on(ControlPlane::with_chart(), "fleet");
    let fleet = Fleet::new(PROJECT, 1000);
    fleet.jobs.iter().step_by(2).for_each(|name| world.google.deploy(name, job()));
    world.apply(&fleet.manifests());
    for fault in [None, Some(Fault::Status(429)), Some(Fault::Status(500)), Some(Fault::Garbage)] {
        world.google.heal();
        fault.into_iter().for_each(|fault| world.google.fail("", fault, ALWAYS));
        let (started, before) = (Instant::now(), world.google.reads("").len());
        let controller = world.controller(&format!("--reads-per-minute {}", PER_SECOND * 60.0));
        until("many reads", || world.google.reads("").len() > before + 25);
        until("a read to wait for the budget", || {
            controller.metric(&["reads_deferred_total", "parity"]) > 0.0
        });
        drop(controller);
        // A slower machine can only read less, so this is a limit and no measure of speed.
        for (count, call) in world.google.reads("")[before..].iter().enumerate() {
            assert!(count as f64 <= (call.at.unwrap() - started).as_secs_f64() * PER_SECOND);
        }
    }
    assert!(world.google.reads("").iter().any(|call| call.status == 404));
}

#[test]
fn checks_that_wait_for_the_budget_end_in_turn_and_do_not_all_stand_half_done() {
    const INTENTS: usize = 100;
    let world = World::default();
    let fleet = Fleet::new(PROJECT, INTENTS);
    fleet.jobs.iter().for_each(|name| world.google.deploy(name, job()));
    world.apply(&fleet.manifests());
    let _controller = world.controller("--reads-per-minute 1200");
    until("every check", || world.google.reads(":getIamPolicy").len() >= INTENTS);
    // A check reads the Job and then its policy. In between, it holds a reply that grows old.
    let (mut half_done, mut most) = (0, 0);
    for call in world.google.reads("/jobs/") {
        half_done += if call.path.ends_with(":getIamPolicy") { -1 } else { 1 };
        most = most.max(half_done);
    }
    assert!(most <= 25, "{most} checks were half done at once");
}

#[test]
fn a_match_outlasts_failed_reads_for_three_intervals_and_a_missing_token_is_named() {
    let world = deployed_world();
    world.edit(INTENT, json!({"interval": "10s"}));
    let _controller = world.controller("--read-timeout 1h");
    world.reaches(INTENT, "Matched");
    running(&world);
    world.google.fail("/executions/", Fault::Status(401), ALWAYS);
    // The last read never ends, or its failure could replace CheckOverdue before anyone saw it.
    world.google.fail("", Fault::Status(401), 2);
    world.google.fail("", Fault::Hang, ALWAYS);
    assert!(!is_stalled(&world.reaches(OBSERVATION, "TokenUnavailable")));
    assert!(!is_ready(&world.reaches(INTENT, "CheckOverdue")));
}
