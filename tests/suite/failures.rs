//! A failed run says why, and where its logs are. The tasks are synthetic: no recording has one.

use crate::prelude::*;

#[test]
fn the_status_and_both_commands_give_the_cause_and_the_logs() {
    let world = deployed_world();
    world.render(&[profile(), intent()]);
    let _controller = world.controller("");
    for (outcome, failure, said) in [
        (
            Outcome::Failed,
            json!({"cause": "NonZeroExit", "task": 0, "exitCode": 3}),
            "(NonZeroExit, task 0, exit code 3)",
        ),
        (Outcome::OutOfMemory, json!({"cause": "OutOfMemory", "task": 0}), "(OutOfMemory, task 0)"),
        (Outcome::TimedOut, json!({"cause": "TimedOut", "task": 0}), "(TimedOut, task 0)"),
        (Outcome::InternalError, json!({"cause": "Internal", "task": 0}), "(Internal, task 0)"),
        (Outcome::Killed, json!({"cause": "Signal", "task": 0, "signal": 9}), "(Signal, task 0, signal 9)"),
    ] {
        let execution = world.google.executed(JOB, outcome);
        world.bind(OBSERVATION, &execution);
        let logs = format!(
            "Logs: https://console.cloud.google.com/run/jobs/executions/details/{REGION}/{}/logs",
            runwitness_samples::short(&execution)
        );
        for command in ["wait exo/migrate", "observe-execution --bundle-dir bundle"] {
            world
                .run(&format!("runwitness {command} --execution {execution}"))
                .exits(1, said)
                .exits(1, &logs);
        }
        let (status, ran) = (world.status(OBSERVATION), world.google.resource(&execution));
        assert_eq!([&status["failure"], &status["startedBy"]], [&failure, &ran["creator"]]);
        for (field, googles) in
            [("createdAt", "createTime"), ("startedAt", "startTime"), ("completedAt", "completionTime")]
        {
            assert_eq!(text(&status[field])[..19], text(&ran[googles])[..19]);
        }
    }
    let status = world.status(OBSERVATION);
    world.run("kubectl get exo").exits(0, REVISION);
    let wide = world.run("kubectl get exo -o wide").exits(0, text(&status["executionResourceName"]));
    wide.exits(0, text(&status["completedAt"]));
}

#[test]
fn tasks_that_cannot_be_read_change_no_verdict() {
    let desk = deployed_desk();
    let execution = desk.google.executed(JOB, Outcome::OutOfMemory);
    for fault in [Fault::Status(403), Fault::Status(503), Fault::Garbage, Fault::Hang] {
        desk.google.fail("/tasks", fault, 1);
        desk.run(&format!("runwitness observe-execution --bundle-dir bundle --execution {execution}"))
            .exits(1, "(OutOfMemory)");
    }
    let succeeded = desk.google.executed(JOB, Outcome::Succeeded);
    desk.run(&format!("runwitness observe-execution --bundle-dir bundle --execution {succeeded}")).ok();
    assert_eq!(desk.google.reads("/tasks").len(), 4);
}

#[test]
fn a_starter_that_is_no_email_address_is_left_out() {
    let world = deployed_world();
    let _controller = world.controller("");
    let execution = world.google.executed(JOB, Outcome::Succeeded);
    world.google.edit(&execution, "/creator", "LEAKMARK in place of an address");
    world.bind(OBSERVATION, &execution);
    let status = world.reaches(OBSERVATION, "Succeeded");
    assert!(
        status["startedBy"].is_null() && status["failure"].is_null() && status["completedAt"].is_string()
    );
}
