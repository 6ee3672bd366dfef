//! ExecutionReceipts are the record, and none is ever lost.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use runwitness_testbed::proxy::Fault::{LoseReply, Refuse, Slow};

use crate::prelude::*;

fn history(world: &World, flags: &str) -> Vec<Value> {
    items(&world.run(&format!("runwitness history --json {flags}")).ok().json()["receipts"]).to_vec()
}

fn move_to(world: &World, revision: &str) {
    [INTENT, OBSERVATION].iter().for_each(|object| world.edit(object, json!({"sourceRevision": revision})));
    world.status_when(INTENT, "rendered", |status| status["bundle"]["sourceRevision"] == revision);
    world.status_when(OBSERVATION, "seen", |_| true);
}

fn bind_for(world: &World, execution: &str, revision: &str) {
    world.edit(OBSERVATION, json!({"executionResourceName": execution, "executionSourceRevision": revision}));
}

/// Loses the reply to the `nth` such write. The flag is set once it was sent.
fn lose_reply(world: &World, wanted: Method, part: &'static str, mut nth: i32) -> Arc<AtomicBool> {
    let has_written = Arc::new(AtomicBool::new(false));
    let flag = has_written.clone();
    world.proxy.inject(move |method, path| {
        nth -= i32::from(*method == wanted && path.contains(part));
        match (nth == 0 && !flag.swap(true, SeqCst), flag.load(SeqCst)) {
            (true, _) => Some(LoseReply),
            // Nothing more lands before the kill.
            (false, true) if *method != Method::GET => Some(Refuse(503)),
            _ => None,
        }
    });
    has_written
}

#[test]
fn a_verdict_is_not_shown_before_its_receipt_is_stored_and_a_restart_loses_neither() {
    let world = deployed_world();
    let controller = world.controller("");
    world.proxy.inject(|method, path| {
        (method == Method::POST && path.contains("/executionreceipts")).then_some(Refuse(403))
    });
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    world.reaches(OBSERVATION, "ReceiptNotStored");
    assert!(world.history(OBSERVATION).iter().all(|status| !is_ready(status)));
    drop(controller);
    world.proxy.heal();
    let _controller = world.controller("");
    world.run("runwitness wait exo/migrate --receipt receipt.json").ok();
    assert_eq!(history(&world, "migrate").len(), 1);
}

#[test]
fn after_twenty_releases_and_a_kill_after_each_kind_of_write_every_execution_has_a_row() {
    let world = deployed_world();
    world.google.state().settles_at_once = true;
    world.edit(OBSERVATION, json!({"receiptsKept": 12}));
    let start = || world.controller("--reads-per-minute 0");
    let (mut controller, mut executions) = (start(), Vec::new());
    for release in 0..20 {
        let revision = format!("{release:040x}");
        move_to(&world, &revision);
        let fatal = match release {
            3 => Some(lose_reply(&world, Method::PATCH, "/executionobservations/", 1)),
            5 => Some(lose_reply(&world, Method::POST, "/executionreceipts", 1)),
            7 => Some(lose_reply(&world, Method::PATCH, "/executionobservations/", 2)),
            _ => None,
        };
        executions.push(
            world.google.executed(JOB, if release % 7 == 6 { Outcome::Failed } else { Outcome::Succeeded }),
        );
        bind_for(&world, &executions[release], &revision);
        if let Some(has_written) = fatal {
            until("the fatal write", || has_written.load(SeqCst));
            // Long enough for it to land, and for a second finish to have another time.
            pause(1.1);
            controller.signal(Signal::KILL);
            world.proxy.heal();
            controller = start();
        }
        world.status_when(OBSERVATION, "finished", |status| status["finishedAt"].is_string());
    }
    let rows = world.run("runwitness history migrate --out receipts").ok().stdout;
    assert!(
        rows.lines().count() > 20 && executions.iter().all(|execution| rows.contains(short(execution))),
        "{rows}"
    );
    files(&world.path("receipts")).values().for_each(|receipt| checks::no_leak("a receipt", receipt));
    let from_folder = world.run("runwitness history --from receipts").ok().stdout;
    assert_eq!(BTreeSet::from_iter(from_folder.lines()), BTreeSet::from_iter(rows.lines()));
    assert_eq!(history(&world, &format!("--source-revision {:040x}", 9)).len(), 1);

    // The status has long forgotten the first execution.
    move_to(&world, NEXT_REVISION);
    bind_for(&world, &executions[0], NEXT_REVISION);
    assert!(
        !text(&condition(&world.reaches(OBSERVATION, "ExecutionReused"), "Ready")["message"])
            .contains("older than")
    );
}

#[test]
fn receipts_outlive_a_prune_and_a_restore_and_still_forbid_reuse() {
    let world = deployed_world();
    let controller = world.controller("");
    let execution = world.google.executed(JOB, Outcome::Succeeded);
    world.google.pass_a_minute();
    world.bind(OBSERVATION, &execution);
    let ended = world.reaches(OBSERVATION, "Succeeded")["completedAt"].take();
    world.delete(OBSERVATION);
    world.run("runwitness history migrate").exits(0, text(&ended));
    world.run("runwitness history -A").exits(0, &world.namespace);
    assert_eq!([history(&world, "--since 30s").len(), history(&world, "--since 1d").len()], [0, 1]);

    world.write("receipts.yaml", world.run("kubectl get exr -o yaml").ok().stdout);
    drop(controller);
    world.run("kubectl delete exr --all").ok();
    world.run("runwitness history migrate").exits(2, "RW136");
    world.run("kubectl create -f receipts.yaml").ok();
    let at_next = |object: Value| object.with("/spec/sourceRevision", NEXT_REVISION);
    world.apply(&[at_next(intent()), at_next(observation()).with("/spec/executionResourceName", execution)]);
    let _controller = world.controller("");
    world.reaches(OBSERVATION, "ExecutionReused");
}

#[test]
fn observations_that_share_a_list_of_receipts_are_each_judged_by_their_own() {
    let (world, fleet) = (World::default(), Fleet::new(PROJECT, 5));
    let names: Vec<_> = fleet.intents.iter().map(|intent| text(&intent["metadata"]["name"])).collect();
    let observe_at = |revision: &str, executions: &[String]| {
        for (name, execution) in names.iter().zip(executions) {
            let spec = json!({"intentRef": {"name": name}, "sourceRevision": revision, "executionResourceName": execution});
            world.apply(&[manifest("ExecutionObservation", name, spec)]);
        }
    };
    world.apply(&fleet.manifests());
    fleet.jobs.iter().for_each(|name| world.google.deploy(name, job()));
    let mut executions: Vec<_> =
        fleet.jobs.iter().map(|name| world.google.executed(name, Outcome::Succeeded)).collect();
    let controller = world.controller("");
    observe_at(REVISION, &executions);
    for name in &names {
        world.reaches(&format!("exo/{name}"), "Succeeded");
        world.delete(&format!("exo/{name}"));
        world.edit(&format!("mji/{name}"), json!({"sourceRevision": NEXT_REVISION}));
        world.reaches(&format!("mji/{name}"), "Matched");
    }
    drop(controller);

    // Only one Job runs again. While the first list is held up, the others gather for the next.
    executions[2] = world.google.executed(&fleet.jobs[2], Outcome::Succeeded);
    observe_at(NEXT_REVISION, &executions);
    world.proxy.inject(|method, path| {
        (method == Method::GET && path.contains("/executionreceipts")).then_some(Slow(Duration::from_secs(1)))
    });
    let _controller = world.controller("");
    for (index, name) in names.iter().enumerate() {
        world.reaches(&format!("exo/{name}"), if index == 2 { "Succeeded" } else { "ExecutionReused" });
    }
}
