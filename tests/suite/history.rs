//! `history` lists every receipt, says how far each can be trusted, and loses none.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    prelude::*,
    prove::{WHOLE, build, deploy, prove, released_desk},
};

/// A signed receipt whose Statement was changed afterwards.
fn edited(receipt: &str, from: &str, to: &str) -> String {
    let receipt: Value = serde_json::from_str(receipt).unwrap();
    let payload = BASE64_STANDARD.decode(text(&receipt["dsseEnvelope"]["payload"])).unwrap();
    let payload = BASE64_STANDARD.encode(String::from_utf8(payload).unwrap().replace(from, to));
    receipt.with("/dsseEnvelope/payload", payload).to_string()
}

#[test]
fn an_auditor_gets_every_release_of_a_folder_verified() {
    let desk = released_desk();
    ["key", "other"].iter().for_each(|name| desk.make_keys(name));
    let image = build(&desk, "v1");
    for (index, members) in [WHOLE, WHOLE, WHOLE, "--service orders-staging"].iter().enumerate() {
        deploy(&desk, &image);
        desk.write(&format!("all/{index}/notes.txt"), "This is no receipt.");
        let receipt =
            format!("--source-revision {index:040} --receipt all/{index}/receipt.json --signing-key key.pem");
        prove(&desk, &image, &format!("{members} {receipt}")).ok();
    }
    let history = |flags: &str| desk.run(&format!("runwitness history --from all {flags}"));
    assert_eq!(history("").ok().stdout.matches("   unverified   ").count(), 4);
    let rows = history("--key other.pub --key key.pub --since 1h --format csv").ok().stdout;
    assert_eq!(rows.matches(",verified,demo-project/us-central1,").count(), 4, "{rows}");
    assert_eq!(rows.matches(&format!(",services/orders-staging,{REPOSITORY}@sha256:")).count(), 1, "{rows}");
    history("--until 1h").exits(0, "no such receipt");
    history("--key other.pub").exits(1, "WRONG");

    desk.write("all/0/receipt.json", edited(&desk.read("all/0/receipt.json"), "pipeline@", "someone@"));
    let listed = history("--key key.pub --json").exits(1, "1 of these were edited").json();
    assert_eq!(items(&listed["receipts"]).iter().filter(|it| it["signature"] == "verified").count(), 3);
    desk.write("all/0/receipt.json", "{");
    assert_eq!(history("").exits(2, "all/0/receipt.json").stdout.lines().count(), 4);
}

#[test]
fn the_log_keeps_the_receipts_of_a_namespace_that_is_gone() {
    let world = deployed_world();
    world.make_keys("key");
    let controller = world.controller("--signing-key key.pem");
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Failed));
    world.reaches(OBSERVATION, "Failed");
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    world.reaches(OBSERVATION, "Succeeded");
    let stored = world.run("runwitness history --key key.pub --json").ok().json();
    world.run("kubectl delete exr --all").ok();

    let as_kubectl_prints =
        controller.log().replace("{\"timestamp", "[pod/runwitness/controller] {\"timestamp");
    world.write("controller.log", as_kubectl_prints);
    let logged = world.run("runwitness history --from controller.log --key key.pub --json").ok().json();
    let sorted = |listed: &Value| {
        items(&listed["receipts"]).iter().map(Value::to_string).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!((sorted(&logged).len(), sorted(&logged)), (2, sorted(&stored)));
}

#[test]
fn the_manuals_backup_and_restore_keep_the_receipts_of_every_namespace() {
    let plane = ControlPlane::with_chart();
    let worlds = ["orders", "billing"].map(|namespace| World::on(plane.clone(), namespace));
    for world in &worlds {
        world.google.deploy(JOB, job());
        world.apply(&[profile(), intent(), observation()]);
        let _controller = world.controller("");
        world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
        world.reaches(OBSERVATION, "Succeeded");
    }
    let (operator, page) = (World::on(plane.clone(), "operator"), read(repository("docs/receipts.md")));
    let run = |start: &str| {
        let command = page.split('`').find(|part| part.starts_with(start)).unwrap();
        let this_month = jiff::Timestamp::now().strftime("%Y-%m").to_string();
        Ran::of(operator.command("bash -c").arg(command.replace("2026-01", &this_month))).ok();
    };
    let counts = || worlds.each_ref().map(|world| world.list("ExecutionReceipt").len());
    run("kubectl get exr -");
    run("kubectl delete exr");
    assert_eq!(counts(), [0, 0]);
    run("kubectl create -f");
    assert_eq!(counts(), [1, 1]);
}

/// A receipt as version 0.1 kept it.
fn in_config_map(owner: &str, receipt: &str) -> Value {
    let name = format!("{owner}-exo-{}", &digest(receipt)[7..19]);
    let metadata = json!({"name": name, "labels": {"runwitness.dev/receipt": "a-uid"}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "immutable": true, "data": {"receipt.json": receipt}})
}

fn of_version_one(namespace: &str, owner: &str) -> Value {
    let released: Value =
        serde_json::from_str(&read(repository("tests/fixtures/predicate-v1/unsigned.json"))).unwrap();
    released.with("/predicate/observation", json!({"namespace": namespace, "name": owner}))
}

#[test]
fn a_config_map_rewrites_no_history_and_only_an_operator_imports_one() {
    let world = deployed_world();
    world.make_keys("key");
    let execution = world.google.executed(JOB, Outcome::Failed);
    let forged = of_version_one("another-team", "migrate").with("/predicate/execution/name", &*execution);
    let envelope = json!({"payload": BASE64_STANDARD.encode(forged.to_string()), "payloadType": "application/vnd.in-toto+json", "signatures": [{"sig": "AAAA"}]});
    let huge = of_version_one("another-team", "huge").with("/predicate/startedBy", "x".repeat(900_000));
    let genuine = format!("{:#}\n", of_version_one(&world.namespace, "gone"));
    let maps = [
        ("migrate", json!({"dsseEnvelope": envelope}).to_string()),
        ("huge", huge.to_string()),
        ("gone", genuine.clone()),
    ];
    world.apply(&maps.map(|(owner, receipt)| in_config_map(owner, &receipt)));

    let _controller = world.controller("");
    world.bind(OBSERVATION, &execution);
    world.reaches(OBSERVATION, "Failed");
    assert_eq!(world.list("ExecutionReceipt").len(), 1);
    let listed = world.run("runwitness history -A").ok().stdout;
    let rows: Vec<_> =
        listed.lines().filter(|row| row.starts_with(&format!("{} ", world.namespace))).collect();
    assert_eq!(
        (rows.len(), rows.iter().filter(|row| row.contains("unverified (ConfigMap)")).count()),
        (4, 3)
    );
    assert!(rows.iter().any(|row| row.contains("Failed")) && !listed.contains("another-team"));

    for _ in 0..2 {
        world.run("runwitness history --import --key key.pub").exits(1, "it names another namespace");
        let stored = world.list("ExecutionReceipt");
        let imported: Vec<_> = stored
            .iter()
            .filter(|it| it["spec"]["migrated"] == true)
            .map(|it| text(&it["spec"]["receipt"]))
            .collect();
        assert_eq!(imported, [&genuine]);
    }
    assert!(!world.config_maps().iter().any(|name| name.starts_with("gone-")));
}
