//! `ran` on awkward histories. Each way to be wrongly green stands beside its honest twin, for `prove` and for
//! `observe-execution` alike.

use super::*;

const JOB_ONLY: &str = "--job orders-migrate";

fn with_variable(name: &str, value: &str) -> Value {
    json!({"containerOverrides": [{"env": [{"name": name, "value": value}]}]})
}

/// A desk whose sample Job has just migrated, and both gates' lines for that run.
fn migrated() -> (Desk, [String; 2]) {
    let desk = deployed_desk();
    desk.google.state().settles_at_once = true;
    desk.google.pass_a_minute();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    desk.google.pass_a_minute();
    let gates = [
        format!("runwitness prove --image {IMAGE} {JOB_ONLY}"),
        format!("runwitness observe-execution --bundle-dir bundle --execution {execution}"),
    ];
    (desk, gates)
}

#[track_caller]
fn both(desk: &Desk, gates: &[String; 2], flags: &str, exit: i32, part: &str) {
    gates.iter().for_each(|gate| drop(desk.run(&format!("{gate} {flags}")).exits(exit, part)));
}

#[test]
fn a_migration_that_was_undone_is_not_proven_until_it_is_run_again() {
    let (desk, gates) = migrated();
    both(&desk, &gates, "", 0, "");
    let undone = desk.google.executed_with(JOB, &["LEAKMARK-downgrade"], Outcome::Succeeded);
    both(&desk, &gates, "", 2, &format!("may have undone the migration ({}, ", short(&undone)));
    both(&desk, &gates, "--allow-args seed", 2, "RW152");
    desk.run(&format!("{} --reuse Allow", gates[1])).ok();
    desk.google.executed(JOB, Outcome::Succeeded);
    desk.run(&gates[0]).ok();
}

#[test]
fn an_allowed_run_is_not_the_migration_is_waited_for_and_must_not_fail() {
    let (desk, gates) = migrated();
    let allowed = "--allow-args seed,--all --allow-args warm --allow-env TENANT";
    desk.google.executed_with(JOB, &["seed", "--all"], Outcome::Succeeded);
    desk.google.executed_overriding(JOB, &with_variable("TENANT", "LEAKMARK"), Outcome::Succeeded);
    both(&desk, &gates, allowed, 0, "");
    both(&desk, &gates, "--allow-args seed,--all", 2, "env.TENANT");
    both(&desk, &gates, "--allow-args seed --allow-env TENANT", 2, "args");

    let warming = desk.google.execute_overriding(JOB, &json!({"containerOverrides": [{"args": ["warm"]}]}));
    both(&desk, &gates, &format!("{allowed} --timeout 2s"), 3, short(&warming));
    desk.google.finish(&warming, Outcome::Failed);
    both(&desk, &gates, allowed, 1, "RW132");

    let only_seeded = build(&desk, "v2");
    update_job(&desk, &only_seeded);
    desk.google.executed_with(JOB, &["warm"], Outcome::Succeeded);
    prove(&desk, &only_seeded, &format!("{JOB_ONLY} {allowed}")).exits(1, "started with an override");
}

#[test]
fn the_run_that_ended_last_decides_whichever_was_created_first() {
    let desk = deployed_desk();
    desk.google.state().settles_at_once = true;
    desk.google.state().page_limit = Some(1);
    let older = desk.google.execute(JOB);
    let newer = desk.google.executed(JOB, Outcome::Succeeded);
    desk.google.pass_a_minute();
    let gates = [
        format!("runwitness prove --image {IMAGE} {JOB_ONLY}"),
        format!("runwitness observe-execution --bundle-dir bundle --execution {newer}"),
    ];
    both(&desk, &gates, "--timeout 2s", 3, short(&older));
    let while_running = desk.google.state().resources.clone();
    desk.google.finish(&older, Outcome::Failed);
    both(&desk, &gates, "", 1, &format!("did not ({}", short(&older)));

    desk.google.state().resources = while_running;
    desk.google.finish(&older, Outcome::Succeeded);
    both(&desk, &gates, "", 0, "");
}

#[test]
fn a_later_builds_failure_never_holds_a_rollback_and_its_undo_does() {
    let (desk, gates) = migrated();
    let next = job().with(&format!("{CONTAINER}/image"), build(&desk, "v2"));
    let next = next.with(&format!("{CONTAINER}/env/-"), json!({"name": "ADDED", "value": "LEAKMARK"}));
    desk.google.deploy(JOB, next.with("/template/template/timeout", "700s"));
    let failed = desk.google.executed(JOB, Outcome::Failed);
    both(&desk, &gates, "", 0, "");
    desk.run(&gates[0]).exits(0, &format!("Other runs since: {} (Failed)", short(&failed)));
    desk.google.executed_with(JOB, &["LEAKMARK-downgrade"], Outcome::Succeeded);
    both(&desk, &gates, "", 2, "may have undone");
}

#[test]
fn a_retry_that_still_shows_its_tag_is_waited_for() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    migrate(&desk, &image, Outcome::Failed);
    prove(&desk, &image, JOB_ONLY).exits(1, "ASDEPLOY184");
    (desk.google.state().script, desk.google.state().settles_at_once) = (None, false);
    let retry = desk.google.execute(JOB);
    let mut waiting = desk.spawn(
        &mut desk.command(&format!("runwitness prove --image {image} {JOB_ONLY} --poll-interval 100ms")),
    );
    waiting.until("the tag", |it| it.log().contains("It still shows a tag").then_some(()));
    desk.google.finish(&retry, Outcome::Succeeded);
    assert_eq!(waiting.wait(), 0);

    // One that ends without success, and never shows its digest, may have been this image.
    let unresolved = desk.google.executed(JOB, Outcome::Failed);
    desk.google.edit(&unresolved, "/template/containers/0/image", &*image);
    prove(&desk, &image, JOB_ONLY).exits(2, "shows only a tag");
}

#[test]
fn a_list_that_lags_is_waited_for_and_a_deleted_newest_run_is_unknown() {
    let (desk, gates) = migrated();
    let newest = desk.google.executed(JOB, Outcome::Succeeded);
    desk.google.state().unlisted.insert(newest.clone());
    desk.run(&format!("{} --timeout 2s", gates[0])).exits(3, "does not show the newest");
    desk.run(&format!("{} --timeout 2s", gates[1])).exits(2, "ListIsBehind");
    desk.run(&format!("runwitness audit {JOB_ONLY}")).exits(2, "Findings: 0");
    desk.google.state().unlisted.clear();
    both(&desk, &gates, "", 0, "");
    desk.google.delete(&newest);
    both(&desk, &gates, "", 2, "that it does not list");
}

fn job_with_proxy(app: &str, proxy: &str) -> Value {
    let containers =
        json!([{"name": "proxy", "image": proxy}, {"name": "app", "image": app, "dependsOn": ["proxy"]}]);
    json!({"template": {"template": {"containers": containers}}})
}

#[test]
fn a_sidecar_alone_proves_nothing() {
    let desk = Desk::default();
    desk.make_keys("key");
    let proxy = desk.google.push(&format!("{REPOSITORY}-proxy:v1"), "proxy");
    let [old, new] = ["v1", "v2"].map(|tag| desk.google.push(&format!("{REPOSITORY}:{tag}"), tag));
    desk.google.deploy(JOB, job_with_proxy(&old, &proxy));
    desk.google.executed(JOB, Outcome::Succeeded);
    prove(&desk, &proxy, JOB_ONLY).exits(1, "only in a container that another depends on");
    prove(&desk, &format!("{new},{proxy}"), JOB_ONLY).exits(1, "RW151");
    prove(
        &desk,
        &format!("{old},{proxy}"),
        &format!("{JOB_ONLY} --receipt receipt.json --signing-key key.pem"),
    )
    .ok();
    let verify = format!(
        "runwitness verify-receipt receipt.json --key key.pub --project {PROJECT} --region {REGION} {JOB_ONLY} --image"
    );
    desk.run(&format!("{verify} {proxy}")).exits(1, "only in a sidecar");
    desk.run(&format!("{verify} {old}")).ok();

    // The next build has the same proxy, and its failure is still its own.
    desk.google.deploy(JOB, job_with_proxy(&new, &proxy));
    desk.google.executed(JOB, Outcome::Failed);
    prove(&desk, &format!("{old},{proxy}"), JOB_ONLY).ok();
}

#[test]
fn each_of_several_jobs_must_have_run_and_before_the_traffic() {
    let desk = released_desk();
    let (image, tool, seed) =
        (build(&desk, "v2"), desk.google.push("flyway/flyway:10", "tool"), format!("{PLACE}/jobs/seed"));
    let line = format!("{WHOLE} --job seed={tool} --json");
    desk.google.deploy(&seed, job().with(&format!("{CONTAINER}/image"), &*tool));
    desk.google.edit(&seed, "/createTime", "2020-01-01T00:00:00Z");
    release(&desk, &image);
    assert!(
        outcomes(&prove(&desk, &image, &line).exits(1, "seed: RW151"))
            .starts_with("ran=Proven configuration=NotChecked ran=Refuted")
    );
    desk.google.executed(&seed, Outcome::Succeeded);
    prove(&desk, &image, &line).exits(1, "RW156");

    let next = build(&desk, "v3");
    let seeded = desk.google.executed(&seed, Outcome::Succeeded);
    release(&desk, &next);
    let order = prove(&desk, &next, &line).ok().json()["claims"][6].take();
    assert_eq!((items(&order["executions"]).len(), &order["executions"][1]["name"]), (2, &json!(seeded)));
    prove(&desk, &next, &format!("--job orders-migrate,seed={tool} --execution {}", short(&seeded))).ok();
    desk.run("runwitness verify --job-file absent --job a --job b").exits(2, "one Job");
}

#[test]
fn a_job_that_was_made_again_is_not_accused_of_coming_after_the_traffic() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    release(&desk, &image);
    desk.google.delete(JOB);
    migrate(&desk, &image, Outcome::Succeeded);
    prove(&desk, &image, WHOLE).exits(2, "may have served before");

    let next = build(&desk, "v3");
    deploy(&desk, &next);
    migrate(&desk, &next, Outcome::Succeeded);
    prove(&desk, &next, WHOLE).exits(1, "had traffic before");
}

#[test]
fn last_months_run_of_a_constant_image_belongs_to_last_months_release() {
    let desk = Desk::default();
    let tool = desk.google.push("flyway/flyway:10", "tool");
    let line = format!("{WHOLE} --job-image {tool}");
    let last_month = migrate(&desk, &tool, Outcome::Succeeded);
    deploy(&desk, &build(&desk, "v1"));
    prove(&desk, &build(&desk, "v1"), &line).ok();
    let image = build(&desk, "v2");
    deploy(&desk, &image);
    prove(&desk, &image, &line).exits(2, "RW156");
    prove(&desk, &image, &format!("{line} --execution {last_month}")).ok();

    // Naming a run that came too late does not bring last month's back.
    let late = migrate(&desk, &tool, Outcome::Succeeded);
    prove(&desk, &image, &format!("{line} --execution {late}")).exits(1, "had traffic before");
}

#[test]
fn while_it_waits_a_poll_reads_each_member_and_each_running_execution_and_no_list() {
    let desk = released_desk();
    desk.google.state().script = None;
    let running = desk.google.execute(JOB);
    let line = format!("runwitness prove --image {} {WHOLE} --poll-interval 50ms", build(&desk, "v1"));
    let mut waiting = desk.spawn(&mut desk.command(&line));
    until("five polls", || desk.google.reads(short(&running)).len() >= 5);
    let reads = desk.google.reads("");
    let polls = reads.iter().skip_while(|read| !read.path.contains(short(&running))).skip(3);
    let paths: std::collections::BTreeSet<_> =
        polls.map(|read| read.path.trim_start_matches("/v2/")).collect();
    assert_eq!(paths, [JOB, &running, SERVICE].into());
    desk.google.finish(&running, Outcome::Succeeded);
    assert_eq!(waiting.wait(), 0);
}
