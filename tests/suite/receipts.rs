//! Receipts, from the controller and from the command, and all that reads them.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
};

use runwitness_testbed::proxy::Fault::{LoseReply, Refuse};

use crate::prelude::*;

const PREDICATE: &str = "https://runwitness.dev/attestation/execution/v2";
const PLAN: &str = "gcp-cloud-run-migration.plan.json";

/// Observes a new execution that has ended, and writes its receipt.
fn observed(desk: &Desk, job: &str, outcome: Outcome, flags: &str) -> Ran {
    let execution = desk.google.executed(job, outcome);
    desk.run(&format!("runwitness observe-execution --execution {execution} {flags}"))
}

fn cosign(desk: &Desk, key: &str, receipt: &str, subject: &str) -> Ran {
    desk.run(&format!(
        "cosign verify-blob-attestation --key {key} --insecure-ignore-tlog --type {PREDICATE} --bundle {receipt} {subject}"
    ))
}

/// The text of a receipt's Statement, which a signed one holds in base64.
fn statement_in(desk: &Desk, receipt: &str) -> String {
    let Some(payload) = desk.read_json(receipt)["dsseEnvelope"]["payload"].as_str().map(str::to_owned) else {
        return desk.read(receipt);
    };
    desk.write("payload", payload);
    desk.run("base64 --decode payload").exits(0, "predicate").stdout
}

fn history(world: &World, flags: &str) -> Vec<Value> {
    items(&world.run(&format!("runwitness history exo/migrate --json {flags}")).ok().json()["receipts"])
        .to_vec()
}

fn requiring_service() -> Value {
    service().with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}}))
}

#[test]
fn only_this_environments_signed_success_is_a_proof() {
    let desk = deployed_desk();
    desk.google.can(ACCOUNT, "{}");
    ["key", "other"].iter().for_each(|name| desk.make_keys(name));
    let sign = |outcome, key: &str, file: &str| {
        observed(
            &desk,
            JOB,
            outcome,
            &format!("--bundle-dir bundle --signing-key {key}.pem --receipt {file}"),
        )
    };
    let keys = |ran: Ran| ran.json().as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let plain =
        observed(&desk, JOB, Outcome::Succeeded, "--bundle-dir bundle --receipt unsigned.json --json");
    assert_eq!(keys(plain), keys(observed(&desk, JOB, Outcome::Succeeded, "--bundle-dir bundle --json")));
    sign(Outcome::Succeeded, "key", "good.json").ok();
    sign(Outcome::Succeeded, "other", "other-key.json").ok();
    sign(Outcome::Failed, "key", "failure.json").exits(1, "");
    assert_eq!(desk.read_json("failure.json")["predicate"]["failure"]["exitCode"], 3);

    // A failure's statement under a success's signature, with its verdict rewritten.
    let forged = desk.read_json("failure.json").with("/predicate/state", "Succeeded");
    desk.write("forged", forged.to_string());
    let payload = desk.run("base64 --wrap 0 forged").ok().stdout;
    desk.write("edited.json", desk.read_json("good.json").with("/dsseEnvelope/payload", payload).to_string());

    // Production shares the project, the revision and the image.
    let production = |object: Value| object.with("/spec/environment", "production");
    desk.write_manifests(
        "production.yaml",
        &[production(profile()).with("/spec/jobs/migrate", "prod"), production(intent())],
    );
    desk.google.deploy(&format!("{PLACE}/jobs/prod"), job());
    let flags = "-f production.yaml --signing-key key.pem --receipt production.json";
    observed(&desk, &format!("{PLACE}/jobs/prod"), Outcome::Succeeded, flags).ok();

    desk.write_manifests("all.yaml", &[profile(), intent(), observation(), requiring_service()]);
    desk.write_manifests("alone.yaml", &[requiring_service()]);
    for (receipt, refusal) in [
        ("good.json", None),
        ("edited.json", Some("it was edited, or another key signed it")),
        ("other-key.json", Some("it was edited, or another key signed it")),
        ("production.json", Some("RW140")),
        ("failure.json", Some("its verdict is Failed")),
        ("unsigned.json", Some("it is not signed")),
    ] {
        let verify = format!(
            "runwitness verify-receipt {receipt} --key key.pub --bundle-dir bundle --source-revision {REVISION}"
        );
        desk.run(&verify).exits(i32::from(refusal.is_some()), refusal.unwrap_or("Proven"));
        assert_eq!(
            cosign(&desk, "key.pub", receipt, &format!("bundle/{PLAN}")).code == 0,
            refusal.is_none(),
            "{receipt}"
        );
        for manifests in ["all.yaml", "alone.yaml"] {
            let planned = desk
                .run(&format!("runwitness plan -f {manifests} --proof {receipt} --key key.pub --out plan"));
            planned.exits(if refusal.is_some() { 2 } else { 1 }, refusal.unwrap_or("RW210"));
            assert_eq!(desk.path("plan/next-request.json").exists(), refusal.is_none());
        }
        checks::no_leak(receipt, &statement_in(&desk, receipt));
    }

    let other_revision = format!(
        "--key key.pub --project {PROJECT} --region {REGION} --job orders-migrate --source-revision {NEXT_REVISION}"
    );
    desk.run(&format!("runwitness verify-receipt good.json {other_revision}"))
        .exits(1, "it is for the revision");
    desk.run("runwitness verify-receipt all.yaml --key key.pub").exits(2, "RW141");
    desk.run("runwitness verify-receipt good.json --key key.pem").exits(2, "public key in PEM");
    desk.run("runwitness plan -f all.yaml --proof unsigned.json").exits(1, "taken on trust");
    desk.run("runwitness plan -f all.yaml --proof failure.json").exits(2, "its verdict is Failed");
    let choosy = observation().with("/spec/rules/startedBy/-", "release@*");
    desk.write_manifests("all.yaml", &[profile(), intent(), choosy, requiring_service()]);
    desk.run("runwitness plan -f all.yaml --proof good.json --key key.pub").exits(2, "rules.startedBy");
}

#[test]
fn a_job_files_receipt_is_about_that_file_and_a_saved_reply_is_never_signed() {
    let desk = Desk::default();
    desk.make_keys("key");
    desk.write("job.yaml", read(repository("tests/fixtures/job.yaml")));
    let image = desk.google.push(&format!("{REPOSITORY}:v1"), "build");
    desk.google.deploy(JOB, v1::job_as_v2(&yaml(&desk.read("job.yaml"))[0]));
    let flags = format!(
        "--job-file job.yaml --project {PROJECT} --region {REGION} --signing-key key.pem --receipt receipt.json"
    );
    observed(&desk, JOB, Outcome::Succeeded, &format!("{flags} --source-revision {REVISION}")).ok();

    cosign(&desk, "key.pub", "receipt.json", "job.yaml").ok();
    let verify = format!(
        "runwitness verify-receipt receipt.json --key key.pub --job-file job.yaml --project {PROJECT} --region {REGION} --source-revision {REVISION} --json"
    );
    let statement = desk.run(&verify).ok().json()["statement"].take();
    assert_eq!(statement["predicate"]["images"], json!([image]));
    checks::no_leak("the statement", &statement.to_string());
    desk.write("job.yaml", desk.read("job.yaml") + "# edited\n");
    desk.run(&verify).exits(1, "it is about the configuration");

    observed(&desk, JOB, Outcome::Succeeded, &format!("{flags} --evidence job.yaml"))
        .exits(2, "not --evidence");
    observed(&desk, JOB, Outcome::Succeeded, &flags.replace("receipt.json", "absent/receipt.json"))
        .exits(2, "ASDEPLOY188");
}

#[test]
fn the_controller_signs_a_success_and_wait_hands_its_receipt_over() {
    let world = deployed_world();
    world.make_keys("key");
    world.render(&[profile(), intent()]);
    let _controller = world.controller("--signing-key key.pem");
    for (outcome, exit) in [(Outcome::Failed, 1), (Outcome::Succeeded, 0)] {
        let execution = world.google.executed(JOB, outcome);
        world.bind(OBSERVATION, &execution);
        world
            .run(&format!("runwitness wait exo/migrate --execution {execution} --receipt receipt.json"))
            .exits(exit, "");
        world.run("runwitness verify-receipt receipt.json --key key.pub --bundle-dir bundle").exits(exit, "");
        let (newest, status) = (history(&world, "").remove(0), world.status(OBSERVATION));
        for field in
            ["state", "sourceRevision", "finishedAt", "startedBy", "completedAt", "failure", "logUrl"]
        {
            assert_eq!(newest[field], status[field], "{field}");
        }
        assert_eq!(newest["evidenceDigest"], digest(world.google.resource(&execution).to_string()));
        assert_eq!(json!([newest["signed"], newest["images"]]), json!([exit == 0, [IMAGE]]));
    }
    cosign(&world, "key.pub", "receipt.json", &format!("bundle/{PLAN}")).ok();
    world.run("runwitness history migrate").exits(0, "pipeline@demo-project.iam.gserviceaccount.com   yes");

    let newest = world.status(OBSERVATION)["receipts"][0].take();
    let map = format!("ConfigMap/migrate-exo-{}", &text(&newest)[7..19]);
    assert_eq!(world.get(&map).unwrap()["immutable"], true);
    world.delete(&map);
    world.run("runwitness history migrate").exits(2, "RW142").exits(2, "Failed");
    world.run("runwitness wait exo/migrate --receipt receipt.json").exits(2, "RW142");
}

#[test]
fn a_receipt_that_is_refused_holds_no_verdict_back_and_is_stored_later() {
    let world = deployed_world();
    let _controller = world.controller("");
    world.reaches(INTENT, "Matched");
    world.proxy.inject(|method, path| {
        (method == Method::POST && path.contains("/configmaps")).then_some(Refuse(403))
    });
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    world.reaches(OBSERVATION, "Succeeded");
    let is_it = |event: &Value| event["reason"] == "ReceiptNotStored";
    checks::note_codes(text(
        &eventually("an Event", || world.list("Event").into_iter().find(is_it))["message"],
    ));
    world.proxy.heal();
    until("the receipt", || world.run("runwitness history migrate").code == 0);
}

/// For a list that names no version, the API server may read every ConfigMap of the namespace from etcd.
#[test]
fn a_verdict_lists_receipts_from_the_servers_cache_and_a_restart_lists_none() {
    let world = deployed_world();
    let (record, lists) = mpsc::channel();
    world.proxy.inject(move |method, path| {
        if method == Method::GET && path.contains("/configmaps?") && path.contains("receipt") {
            record.send(path.to_owned()).unwrap();
        }
        None
    });
    let controller = world.controller("");
    world.reaches(INTENT, "Matched");
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    let list = eventually("a list of receipts", || lists.try_recv().ok());
    assert!(list.contains("resourceVersion=0"), "{list}");
    drop(controller);

    let restarted = world.controller("");
    until("a reconcile", || restarted.metric(&["reconcile_total", "ExecutionObservation"]) > 0.0);
    assert_eq!(lists.try_recv().ok(), None);
}

#[test]
fn after_120_releases_and_a_kill_after_each_kind_of_write_history_has_the_last_100_once_each() {
    let world = deployed_world();
    world.google.state().settles_at_once = true;
    let start = || world.controller("--reads-per-minute 0");
    let (mut controller, mut executions) = (start(), Vec::new());
    for release in 0..120 {
        // From release 100 on, a finish is a pin, a receipt, a verdict, and the deletion of the oldest receipt.
        let fatal = match release % 100 {
            5 | 15 => Some((Method::POST, "/configmaps", 1)),
            7 => Some((Method::PATCH, "/executionobservations/", 1)),
            9 | 17 => Some((Method::PATCH, "/executionobservations/", 2)),
            11 if release > 100 => Some((Method::DELETE, "/configmaps", 1)),
            _ => None,
        };
        let revision = format!("{release:040x}");
        [INTENT, OBSERVATION]
            .iter()
            .for_each(|object| world.edit(object, json!({"sourceRevision": revision})));
        world.status_when(INTENT, "rendered", |status| status["bundle"]["sourceRevision"] == revision);
        world.status_when(OBSERVATION, "seen", |_| true);

        let has_written = Arc::new(AtomicBool::new(false));
        if let Some((fatal_method, part, mut left)) = fatal.clone() {
            let has_written = has_written.clone();
            world.proxy.inject(move |method, path| {
                left -= i32::from(*method == fatal_method && path.contains(part) && !path.contains("-mji-"));
                (left == 0 && !has_written.swap(true, SeqCst)).then_some(LoseReply)
            });
        }
        let execution =
            world.google.executed(JOB, if release % 7 == 0 { Outcome::Failed } else { Outcome::Succeeded });
        world.edit(
            OBSERVATION,
            json!({"executionResourceName": execution, "executionSourceRevision": revision}),
        );
        if fatal.is_some() {
            until("the fatal write", || has_written.load(SeqCst));
            // Long enough for it to land, and for a second finish to have another time.
            pause(1.1);
            controller.signal(Signal::KILL);
            world.proxy.heal();
            controller = start();
        }
        world.status_when(OBSERVATION, "finished", |status| status["finishedAt"].is_string());
        executions.push(json!([execution, revision]));
    }

    let kept = history(&world, "--out receipts");
    let listed: Vec<_> =
        kept.iter().rev().map(|it| json!([it["execution"]["name"], it["sourceRevision"]])).collect();
    assert_eq!(listed, executions[20..]);
    let written = files(&world.path("receipts"));
    assert_eq!(BTreeSet::from_iter(written.values()).len(), 100);
    written.values().for_each(|receipt| checks::no_leak("a receipt", receipt));
    assert_eq!(history(&world, &format!("--source-revision {:040x}", 50)).len(), 1);

    let stored = || world.config_maps().iter().filter(|name| name.contains("-exo-")).count();
    until("the surplus to go", || stored() == 100);
    world.edit(OBSERVATION, json!({"receiptsKept": 3}));
    until("fewer to be kept", || stored() == 3);
}
