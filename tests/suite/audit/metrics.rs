//! `--format prometheus`, and `run --audit`.

use super::*;

/// The audit's own series, but for the time of the audit.
fn series(page: &str) -> Vec<&str> {
    page.lines().filter(|line| line.contains("project=\"") && !line.contains("audit_last_success")).collect()
}

#[test]
fn the_controller_serves_what_the_command_prints_and_reads_only_what_has_changed() {
    let world = World::default();
    world.google.state().settles_at_once = true;
    crate::prove::release(&world, &build(&world, "v1"));
    let controller =
        world.controller(&format!("--audit {PROJECT}/all --audit-interval 2s --reads-per-minute 0"));
    let agrees = || {
        let printed = audit(&world, "--region all --format prometheus").stdout;
        assert!(series(&printed).len() >= 4, "{printed}");
        until("the same series", || series(&controller.metrics()) == series(&printed));
    };
    agrees();
    world.google.is_read_again(&format!("{REGION}/jobs"), 2);
    let reads = || world.google.reads("/revisions").len() + world.google.reads("/executions").len();
    let before = reads();
    world.google.is_read_again(&format!("{REGION}/jobs"), 3);
    assert_eq!(reads(), before);

    let running = world.google.execute(JOB);
    agrees();
    world.google.finish(&running, Outcome::Failed);
    deploy(&world, &build(&world, "v2"));
    agrees();
    assert_eq!(controller.metric(&["audit_findings", "LastRunFailed", "kind=\"Job\""]), 1.0);

    // Nothing stays green in an outage, and the time of the last success stands still.
    world.google.fail(&format!("/{REGION}/"), Fault::Status(403), ALWAYS);
    until("no series", || series(&controller.metrics()).is_empty());
    let last_success = |region| controller.metric(&["audit_last_success", region]);
    let stopped_at = last_success(REGION);
    until("later audits", || last_success("europe-west1") > stopped_at + 2.0);
    assert!(
        stopped_at > 0.0 && last_success(REGION) == stopped_at && !controller.records("unread").is_empty()
    );
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    let desk = released_desk();
    desk.google.state().script = None;
    desk.google.executed(JOB, Outcome::Failed);
    let page = audit(&desk, "--format prometheus").exits(1, "runwitness_audit_findings{").stdout;
    desk.write("metrics", page);
    Ran::of(desk.command("bash -c").arg("promtool check metrics <metrics")).ok();
}
