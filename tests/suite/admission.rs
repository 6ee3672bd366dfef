//! The API server's rules and core's validation, on the same inputs.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::{Kind, definition};
use runwitness_testbed::checks::codes;

use crate::prelude::*;

fn deployment() -> Value {
    manifest("DeploymentIntent", "all", json!({"sourceRevision": REVISION, "jobRefs": [{"name": "migrate"}]}))
}

fn many(count: usize, entry: impl Fn(usize) -> (String, Value)) -> Value {
    Value::Object((0..count).map(entry).collect())
}

type Rows = Vec<(&'static str, Value, &'static str)>;

#[rustfmt::skip]
fn bad_inputs() -> Vec<(Value, Rows)> {
    let secret = |id: &str, variable: &str| json!([{"id": id, "environmentVariable": variable}]);
    vec![
        (profile(), vec![
            ("/spec/schemaVersion", json!("2.0"), "ASDEPLOY133"),
            ("/spec/environment", json!(" "), "ASDEPLOY116"),
            ("/spec/environment", json!("a b"), "ASDEPLOY167"),
            ("/spec/project", json!("${var.project}"), "ASDEPLOY141"),
            ("/spec/projectNumber", json!("0123"), "ASDEPLOY141"),
            ("/spec/projectNumber", json!("9223372036854775808"), "ASDEPLOY141"),
            ("/spec/projectNumber", json!("+1"), "ASDEPLOY141"),
            ("/spec/projectNumber", json!("1_000"), "ASDEPLOY141"),
            ("/spec/projectNumber", json!(0), "ASDEPLOY141"),
            ("/spec/region", json!("us-central1/../x"), "ASDEPLOY141"),
            ("/spec/jobs/Bad", json!("job"), "ASDEPLOY101"),
            ("/spec/jobs/other", json!("%{x}"), "ASDEPLOY141"),
            ("/spec/jobs/other", json!("orders-migrate"), "ASDEPLOY158"),
            ("/spec/cloudSqlInstanceConnectionName", json!("orders"), "ASDEPLOY135"),
            ("/spec/network/network", json!("private"), "ASDEPLOY141"),
            ("/spec/network/subnetwork", json!("private"), "ASDEPLOY141"),
            ("/spec/network/subnetwork", json!(null), "ASDEPLOY141"),
            ("/spec/network/tags", json!(["Tag"]), "ASDEPLOY141"),
            ("/spec/network", json!({"connector": "short", "egress": "ALL_TRAFFIC"}), "ASDEPLOY141"),
            ("/spec/serviceAccounts/Bad", json!("migrator@demo-project.iam.gserviceaccount.com"), "ASDEPLOY101"),
            ("/spec/serviceAccounts/migrator", json!("person@example.com"), "ASDEPLOY142"),
            ("/spec/secrets/Bad", json!({"secretId": "a", "versionMode": "latest"}), "ASDEPLOY101"),
            ("/spec/secrets/orders-connection/secretId", json!("a/b"), "ASDEPLOY141"),
            ("/spec/secrets/orders-connection/versionMode", json!("pinned"), "ASDEPLOY137"),
            ("/spec/secrets/other", json!({"secretId": "a", "versionMode": "pinned", "version": "01"}), "ASDEPLOY141"),
        ]),
        (intent(), vec![
            ("/metadata/name", json!("1.migrate"), "ASDEPLOY101"),
            ("/spec/logicalId", json!("Migrate"), "ASDEPLOY101"),
            ("/spec/profileRef/name", json!("../other"), "ASDEPLOY101"),
            ("/spec/environment", json!(""), "ASDEPLOY116"),
            ("/spec/environment", json!("e".repeat(64)), "ASDEPLOY167"),
            ("/spec/sourceRevision", json!("main"), "ASDEPLOY103"),
            ("/spec/image", json!(format!("{REPOSITORY}:latest")), "ASDEPLOY102"),
            ("/spec/image", json!(format!("{IMAGE}\n")), "ASDEPLOY102"),
            ("/spec/command", json!(" "), "ASDEPLOY110"),
            ("/spec/args", json!(vec!["a"; 1001]), "ASDEPLOY113"),
            ("/spec/env/A=B", json!("x"), "ASDEPLOY114"),
            ("/spec/env/LONG", json!("x".repeat(32_769)), "ASDEPLOY114"),
            ("/spec/env/Db_Pass-Word", json!("LEAKMARK"), "ASDEPLOY115"),
            ("/spec/env/K_SERVICE", json!("x"), "ASDEPLOY168"),
            ("/spec/env", many(1000, |n| (format!("V{n}"), json!(""))), "ASDEPLOY169"),
            ("/spec/execution/tasks", json!(0), "ASDEPLOY104"),
            ("/spec/execution/tasks", json!(10_001), "ASDEPLOY104"),
            ("/spec/execution/parallelism", json!(2), "ASDEPLOY105"),
            ("/spec/execution/retries", json!(11), "ASDEPLOY106"),
            ("/spec/execution/timeout", json!("168h1s"), "ASDEPLOY107"),
            ("/spec/execution/timeout", json!("1500ms"), "ASDEPLOY107"),
            ("/spec/execution/timeout", json!("1d"), "ASDEPLOY107"),
            ("/spec/resources/cpu", json!("0m"), "RW108"),
            ("/spec/resources/memory", json!("2GB"), "RW108"),
            ("/spec/connectionSecret/id", json!("A"), "ASDEPLOY101"),
            ("/spec/connectionSecret/parameter", json!("A"), "ASDEPLOY101"),
            ("/spec/connectionSecret/environmentVariable", json!("A-B"), "ASDEPLOY108"),
            ("/spec/connectionSecret/environmentVariable", json!("PORT"), "ASDEPLOY168"),
            ("/spec/connectionSecret/environmentVariable", json!("SCHEMA"), "ASDEPLOY129"),
            ("/spec/additionalSecrets", secret("A", "A"), "ASDEPLOY101"),
            ("/spec/additionalSecrets", secret("a", "1A"), "ASDEPLOY108"),
            ("/spec/additionalSecrets", secret("a", "CLOUD_RUN_JOB"), "ASDEPLOY168"),
            ("/spec/additionalSecrets", secret("a", "DATABASE_URL"), "ASDEPLOY129"),
            ("/spec/database/id", json!("A"), "ASDEPLOY101"),
            ("/spec/database/configurationKey", json!(" "), "ASDEPLOY109"),
            ("/spec/database/connectionSecret", json!("other"), "ASDEPLOY111"),
            ("/spec/database/migrationOwner", json!(false), "ASDEPLOY112"),
            ("/spec/serviceIdentity", json!("A"), "ASDEPLOY101"),
            ("/spec/interval", json!("9s"), "RW109"),
            ("/spec/projectNumber", json!(1), "RW114"),
            ("/spec/database", json!(null), "RW105"),
        ]),
        (job_intent(), vec![
            ("/spec/image", json!(IMAGE), "RW114"),
            ("/spec/requirePrivateNetwork", json!(true), "RW114"),
            ("/spec/projectNumber", json!("01"), "ASDEPLOY141"),
            ("/spec/job/name", json!("orders-migrate"), "ASDEPLOY141"),
            ("/spec/job/template/taskCount", json!(0), "ASDEPLOY104"),
            ("/spec/job/template/template/maxRetries", json!(11), "ASDEPLOY106"),
            ("/spec/job/template/template/containers/0/image", json!("postgres:16"), "ASDEPLOY102"),
            ("/spec/job/template/template/containers/0/env/-", json!({"name": "Api_Key", "value": "LEAKMARK"}), "ASDEPLOY115"),
        ]),
        (deployment(), vec![
            ("/spec/sourceRevision", json!(REVISION.to_uppercase()), "ASDEPLOY103"),
            ("/spec/jobRefs", json!([]), "ASDEPLOY118"),
            ("/spec/jobRefs/-", json!({"name": "migrate"}), "ASDEPLOY117"),
            ("/spec/jobRefs/-", json!({"name": "A"}), "ASDEPLOY101"),
        ]),
        (observation(), vec![
            ("/spec/intentRef/name", json!(""), "ASDEPLOY101"),
            ("/spec/sourceRevision", json!("9fceb02"), "ASDEPLOY103"),
            ("/spec/executionSourceRevision", json!("9fceb02"), "ASDEPLOY103"),
            ("/spec/bundleDigest", json!("sha256:0"), "ASDEPLOY170"),
            ("/spec/executionResourceName", json!(format!("{JOB}/executions/a?b")), "ASDEPLOY170"),
            ("/spec/timeout", json!("4294967295ms"), "ASDEPLOY170"),
            ("/spec/timeout", json!("999ms"), "ASDEPLOY170"),
            ("/spec/pollInterval", json!("0s"), "ASDEPLOY170"),
            ("/spec/receiptsKept", json!(1001), "ASDEPLOY170"),
        ]),
        (service(), vec![
            ("/spec/name", json!("Not-A-Name"), "RW202"),
            ("/spec/service/vpc", json!({"egress": "all-traffic"}), "RW201"),
            ("/spec/app", json!("or--ders"), "RW202"),
            ("/spec/stage", json!("s".repeat(21)), "RW202"),
            ("/spec", service()["spec"].take().with("/app", "a".repeat(40)).with("/stage", "s".repeat(9)), "RW202"),
            ("/spec/project", json!("1"), "ASDEPLOY141"),
            ("/spec/region", json!("a/b"), "ASDEPLOY141"),
            ("/spec/sourceRevision", json!("main"), "ASDEPLOY103"),
            ("/spec/interval", json!("1s"), "RW109"),
            ("/spec/requires", json!([{"observationRef": {"name": "A"}}]), "ASDEPLOY101"),
            ("/spec/service/image", json!("nginx"), "ASDEPLOY102"),
            ("/spec/service/serviceAccount", json!("orders"), "ASDEPLOY142"),
            ("/spec/service/port", json!(0), "RW201"),
            ("/spec/service/timeoutSeconds", json!(3601), "RW201"),
            ("/spec/service/concurrency", json!(1001), "RW201"),
            ("/spec/service/minInstances", json!(11), "RW201"),
            ("/spec/service/maxInstances", json!(1001), "RW201"),
            ("/spec/service/env/A=B", json!(""), "ASDEPLOY114"),
            ("/spec/service/env/API_KEY", json!("LEAKMARK"), "ASDEPLOY115"),
            ("/spec/service/env/PORT", json!("80"), "ASDEPLOY168"),
            ("/spec/service/sidecars/proxy", json!({"image": "nginx"}), "ASDEPLOY102"),
            ("/spec/service/sidecars/proxy", json!({"image": IMAGE, "env": {"TOKEN": "LEAKMARK"}}), "ASDEPLOY115"),
            ("/spec/traffic/canary/percent", json!(100), "RW203"),
            ("/spec/traffic/split", json!([{"target": "latest", "percent": 99}]), "RW203"),
            ("/spec/traffic", json!({"canary": {"percent": 1}, "split": [{"target": "latest", "percent": 100}]}), "RW203"),
        ]),
        (preview("pr-1"), vec![
            ("/spec/image", json!(null), "ASDEPLOY102"),
            ("/spec/project", json!("1"), "ASDEPLOY141"),
            ("/spec/region", json!("a/b"), "ASDEPLOY141"),
            ("/spec/service", json!("a/b"), "RW202"),
            ("/spec/tag", json!("canary"), "RW202"),
            ("/spec/tag", json!("t".repeat(33)), "RW202"),
            ("/spec/image", json!("nginx"), "ASDEPLOY102"),
            ("/spec/env/A=B", json!(""), "ASDEPLOY114"),
            ("/spec/env/API_KEY", json!("LEAKMARK"), "ASDEPLOY115"),
            ("/spec/env/K_REVISION", json!(""), "ASDEPLOY168"),
        ]),
    ]
}

/// Each CEL rule of a schema, as the end of its field's path and its message.
fn rules(schema: &Value, field: &str, found: &mut BTreeSet<(String, String)>) {
    found.extend(
        items(&schema["x-kubernetes-validations"])
            .iter()
            .map(|rule| (field.into(), text(&rule["message"]).into())),
    );
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(name, inner)| rules(inner, name, found));
    [&schema["items"], &schema["additionalProperties"]]
        .iter()
        .filter(|it| it.is_object())
        .for_each(|it| rules(it, "", found));
}

#[test]
fn each_bad_input_gets_one_code_from_cel_and_from_core() {
    let world = World::default();
    let mut by_kind = BTreeMap::new();
    for (valid, rows) in bad_inputs() {
        let kind = text(&valid["kind"]);
        let unexercised = by_kind.entry(kind.to_owned()).or_insert_with(|| {
            let (definition, mut all) = (definition(Kind::named(kind).unwrap()), BTreeSet::new());
            rules(&definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "", &mut all);
            all
        });
        for (pointer, value, code) in rows {
            let (bad, expected) = (valid.clone().with(pointer, value), BTreeSet::from([code.to_owned()]));
            let Answer { status, body: refusal } =
                world.plane.admin.call(Method::POST, &object_path(&world.namespace, kind), &bad);
            assert_eq!(
                (status, codes(text(&refusal["message"]))),
                (422, expected.clone()),
                "{kind} {pointer}"
            );
            for cause in items(&refusal["details"]["causes"]) {
                unexercised.retain(|(field, message)| {
                    !(text(&cause["field"]).ends_with(field) && text(&cause["message"]).ends_with(message))
                });
            }
            world.write_manifests("bad.yaml", &[bad]);
            let ran = world.run("runwitness validate -f bad.yaml").exits(2, "bad.yaml");
            assert_eq!(codes(&ran.stderr), expected, "{kind} {pointer}");
        }
    }
    for (kind, unexercised) in by_kind {
        assert_eq!(unexercised, BTreeSet::new(), "rules of {kind} that no row breaks");
    }
}

#[test]
fn objects_at_every_maximum_are_admitted() {
    let id = |n: usize| format!("i{n:062}");
    let name = |n: usize| format!("V{n:0255}");
    let account = format!("{0}@{0}.iam.gserviceaccount.com", "a".repeat(30));
    let secret = json!({"secretId": "s".repeat(255), "versionMode": "pinned", "version": i64::MAX});
    let profile = profile()
        .with("/spec/environment", "E".repeat(63))
        .with("/spec/project", "p".repeat(30))
        .with("/spec/projectNumber", i64::MAX)
        .with("/spec/network/tags", (0..64).map(id).collect::<Value>())
        .with("/spec/jobs", many(256, |n| (id(n), id(n).into())))
        .with("/spec/serviceAccounts", many(1024, |n| (id(n), account.as_str().into())))
        .with("/spec/secrets", many(1024, |n| (id(n), secret.clone())));
    let intent = intent()
        .with("/spec/profileRef/name", "p".repeat(253))
        .with("/spec/logicalId", id(0))
        .with("/spec/command", "c".repeat(32_768))
        .with("/spec/args", vec!["a".repeat(100); 1000])
        .with(
            "/spec/execution",
            json!({"tasks": 10_000, "parallelism": 10_000, "retries": 10, "timeout": "168h"}),
        );
    let settings = many(999, |n| (name(n), "v".repeat(if n == 0 { 32_768 } else { 100 }).into()));
    let secrets = (0..999).map(|n| json!({"id": id(n), "environmentVariable": name(n)})).collect::<Value>();
    let members = (0..256).map(|n| json!({"name": format!("m{n:0252}")})).collect::<Value>();
    // With the longest names in every sidecar too, the object would pass etcd's own limit.
    let sidecar = json!({"image": IMAGE, "env": many(256, |n| (format!("V{n}"), json!("")))});
    let service = service()
        .with("/spec/app", "a".repeat(40))
        .with("/spec/stage", "s".repeat(8))
        .with("/spec/service/env", many(1000, |n| (name(n), json!(""))))
        .with("/spec/service/sidecars", many(9, |n| (id(n), sidecar.clone())))
        .with(
            "/spec/traffic/split",
            (0..100).map(|n| json!({"target": id(n), "percent": 1})).collect::<Value>(),
        );
    let vouched: Vec<_> = (0..64).map(|n| format!("TOKEN{n:0251}")).collect();
    // The longest names in all ten containers would pass etcd's own limit.
    let container = |n: usize| {
        let names = (64..1000)
            .map(|index| if n == 0 { name(index) } else { format!("V{index}") })
            .chain(vouched.clone());
        let env: Value = names.map(|name| json!({"name": name, "value": "v"})).collect();
        json!({"name": id(n), "image": IMAGE, "env": env, "args": vec!["a"; 1000]})
    };
    let job_form = job_intent()
        .with("/metadata/name", "job-form")
        .with("/spec/notSecret", vouched.clone())
        .with("/spec/job/template/taskCount", 10_000)
        .with(&format!("/spec/job{TASK}"), json!({"maxRetries": 10, "timeout": "604800s", "containers": (0..10).map(container).collect::<Value>()}));
    let objects = [
        service.with("/spec/notSecret", vouched),
        preview("pr-1")
            .with("/spec/tag", "t".repeat(32))
            .with("/spec/env", many(1000, |n| (name(n), json!("")))),
        profile,
        intent.clone().with("/metadata/name", "n".repeat(253)).with("/spec/env", settings),
        intent.without("/spec/env").with("/spec/additionalSecrets", secrets),
        deployment().with("/spec/jobRefs", members),
        observation().with("/spec/timeout", "4294967294ms").with("/spec/pollInterval", "4294967294ms"),
    ];
    let world = World::default();
    world.apply(std::slice::from_ref(&job_form));
    world.write_manifests("job.yaml", &[job_form]);
    world.run("runwitness render -f job.yaml --out bundle").ok();
    world.apply(&objects);
    world.write_manifests("large.yaml", &objects);
    world.run("runwitness validate -f large.yaml").exits(0, "7 valid");
}

#[test]
fn a_new_object_has_its_defaults_and_is_green_to_no_gate() {
    let world = World::default();
    world.apply(&[
        profile(),
        intent().without("/spec/parity"),
        deployment(),
        service(),
        preview("pr-1"),
        observation().without("/spec/pollInterval"),
    ]);
    for object in ["bprof/staging", INTENT, "dpi/all", OBSERVATION, "svi/orders-staging", "prv/pr-1"] {
        assert_eq!(world.status(object), json!({"observedGeneration": -1}));
    }
    let spec = |object| world.get(object).unwrap()["spec"].take();
    let (intent, observation) = (spec(INTENT), spec(OBSERVATION));
    assert_eq!(
        json!([intent["parity"], intent["readyWhen"], intent["interval"]]),
        json!(["Shadow", "Matched", "10m"])
    );
    assert_eq!(json!([observation["pollInterval"], observation["evidence"]]), json!(["5s", "Standard"]));
    world.run("kubectl explain mji.spec.execution.retries").exits(0, "Retries of each task");
    world.run("kubectl get runwitness").exits(0, "deploymentintent.runwitness.dev/all");
}

#[test]
fn objects_stored_under_a_looser_crd_get_a_code_and_stop_no_other() {
    let plane = ControlPlane::with_chart();
    let strict = definition(Kind::MigrationJobIntent);
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    plane.admin.apply(
        "",
        &strict
            .clone()
            .with("/spec/versions/0/schema/openAPIV3Schema/properties/spec", open)
            .without("/spec/versions/0/schema/openAPIV3Schema/x-kubernetes-validations"),
    );
    let world = World::on(plane, "loose");
    let bad = [
        ("enum", "/spec/parity", json!("LEAKMARK"), "RW105"),
        ("number", "/spec/execution/tasks", json!(1e30), "RW105"),
        ("shape", "/spec/env", json!(["LEAKMARK"]), "RW105"),
        ("rule", "/spec/env/PASSWORD", json!("LEAKMARK"), "ASDEPLOY115"),
    ];
    for (name, pointer, value, _) in &bad {
        let object = intent().with("/metadata/name", *name).with(pointer, value.clone());
        until("the looser CRD", || {
            world.plane.admin.call(Method::POST, &object_path("loose", "mji"), &object).status == 201
        });
    }
    world.google.deploy(JOB, job());
    world.apply(&[profile(), intent()]);
    let controller = world.controller("");
    world.reaches(INTENT, "Matched");
    for (name, .., code) in bad {
        assert!(is_stalled(&world.reaches(&format!("mji/{name}"), code)));
    }

    // Under the real CRD again, the API server refuses even a status for a field of the wrong type.
    drop(controller);
    world.apply(&[intent().with("/metadata/name", "late").with("/spec/env", json!(["LEAKMARK"]))]);
    world.plane.admin.apply("", &strict);
    until("the real CRD", || {
        world.plane.admin.call(Method::PATCH, &object_path("loose", "mji/late/status"), &json!({})).status
            == 422
    });
    let _controller = world.controller("");
    until("an Event", || {
        world
            .list("Event")
            .iter()
            .any(|it| it["involvedObject"]["name"] == "late" && text(&it["message"]).starts_with("RW105"))
    });
    assert_eq!(world.status("mji/late")["observedGeneration"], -1);
}
