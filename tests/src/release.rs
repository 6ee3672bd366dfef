//! Records what a release stores and prints, so that later builds can be held to it.
//!
//! `testbed freeze BINARY FOLDER` writes the recording. The suite records the current build with the same
//! functions, and compares the two.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};

use crate::{
    ControlPlane, Controller, Desk, Edit, Ran, World, fixtures::*, items, read, repository,
    simulator::Outcome, text, yaml,
};

pub const KINDS: [&str; 6] = [
    "BindingProfile",
    "MigrationJobIntent",
    "DeploymentIntent",
    "ExecutionObservation",
    "ServiceIntent",
    "PreviewRevision",
];

pub fn freeze(folder: &Path) {
    let write = |name: &str, value: &Value| {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join(name), format!("{value:#}\n")).unwrap();
    };
    let world = World::on(ControlPlane::with_chart(), "orders");
    let controller = world.controller("--reads-per-minute 0");
    populate(&world);
    write("objects.json", &stored_objects(&world));
    write("google.json", &json!(world.google.state().resources));
    write("names.json", &public_names(&world, &controller));
    write("cluster-commands.json", &cluster_commands(&world));
    write("offline-commands.json", &offline_commands());
    write("service-bundles.json", &service_bundles());
}

/// Brings objects of every kind to a settled status, with earlier bundles and verdicts behind them.
fn populate(world: &World) {
    world.google.can(ACCOUNT, "{}");
    world.google.deploy(JOB, job());
    let deployment = json!({"sourceRevision": REVISION, "jobRefs": [{"name": "migrate"}]});
    world.apply(&[profile(), intent().with("/spec/args", json!(["earlier"]))]);
    world.reaches("mji/migrate", "Drifted");
    world.apply(&[intent(), observation(), manifest("DeploymentIntent", "orders", deployment)]);
    world.reaches("mji/migrate", "Matched");

    let failed = world.google.executed(JOB, Outcome::Failed);
    world.apply(&[observation()
        .with("/metadata/name", "failed")
        .with("/spec/executionResourceName", &*failed)]);
    world.reaches("exo/failed", "Failed");
    world.bind("exo/migrate", &failed);
    world.reaches("exo/migrate", "Failed");
    world.bind("exo/migrate", &world.google.executed(JOB, Outcome::Succeeded));
    world.reaches("exo/migrate", "Succeeded");

    let stage = service().with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}}));
    for (object, manifest) in [("svi/orders-staging", stage), ("prv/pr-1", preview("pr-1"))] {
        world.apply(&[manifest]);
        let mut script = world.command("bash");
        script.arg(repository("examples/apply-service.sh")).arg(object).env("POLL_SECONDS", "0.1");
        Ran::of(&mut script).exits(0, "no_change");
    }
    // The preview's tag changed the service's traffic, which is part of its plan.
    world.check("svi/orders-staging");
    world.reaches("dpi/orders", "Rendered");
}

fn stored_objects(world: &World) -> Value {
    let objects = KINDS
        .into_iter()
        .chain(["ConfigMap"])
        .flat_map(|kind| world.list(kind).into_iter().map(move |object| object.with("/kind", kind)));
    objects
        .map(|object| object.without("/metadata/managedFields").without("/metadata/resourceVersion"))
        .collect()
}

/// Every name that a program or a manifest can depend on.
pub fn public_names(world: &World, controller: &Controller) -> Value {
    let diagnostics = world.run("runwitness explain --json").ok().json()["diagnostics"].take();
    let codes: BTreeSet<_> = items(&diagnostics)
        .iter()
        .map(|it| format!("{} {}", text(&it["code"]), text(&it["reason"])))
        .collect();
    let values = yaml(&read(repository("charts/runwitness/values.yaml"))).remove(0);
    let mut chart_values = BTreeSet::new();
    add_keys(&values, "", &mut chart_values);
    json!({
        "flags": flags(world),
        "fields": fields(world),
        "codes": codes,
        "metrics": metrics(&controller.metrics()),
        "chartValues": chart_values,
    })
}

/// `COMMAND --flag` and `COMMAND RUNWITNESS_VARIABLE`, from each command's help.
fn flags(desk: &Desk) -> BTreeSet<String> {
    let help = desk.run("runwitness --help").ok().stdout;
    let listed = help.lines().filter(|line| !line.trim_start().starts_with('-'));
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut flags = BTreeSet::new();
    for command in commands.filter(|command| !["", "help"].contains(command)) {
        let help = desk.run(&format!("runwitness {command} --help")).ok().stdout;
        for line in help.lines().map(str::trim) {
            let names = line.split([' ', ',']).filter(|word| !word.is_empty());
            let options = names.take_while(|word| word.starts_with('-') && word.len() > 1);
            let variables = line.split([' ', ']']).filter(|word| word.starts_with("RUNWITNESS_"));
            flags.extend(options.chain(variables).map(|name| format!("{command} {name}")));
        }
    }
    flags
}

/// Each field of each kind with its type, each value of an enum, and each short name.
fn fields(desk: &Desk) -> BTreeSet<String> {
    fn add(schema: &Value, path: &str, fields: &mut BTreeSet<String>) {
        fields.insert(format!("{path}: {}", schema["type"].as_str().unwrap_or("int-or-string")));
        fields.extend(items(&schema["enum"]).iter().map(|value| format!("{path} = {}", text(value))));
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            add(property, &format!("{path}.{key}"), fields);
        }
        for (key, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
            if schema[key].is_object() {
                add(&schema[key], &format!("{path}{suffix}"), fields);
            }
        }
    }
    let mut fields = BTreeSet::new();
    for definition in items(&desk.run("runwitness crds --json").ok().json()["manifests"]) {
        let names = &definition["spec"]["names"];
        let kind = text(&names["kind"]);
        fields.insert(format!("{kind} is {}", text(&names["shortNames"][0])));
        add(&definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"], kind, &mut fields);
    }
    fields
}

/// Each metric, and `METRIC LABEL` for each of its labels.
fn metrics(page: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for line in page.lines().filter(|line| !line.starts_with('#')) {
        let (metric, labels) = line.split_once(['{', ' ']).unwrap();
        names.insert(metric.to_owned());
        let labels = labels.split(',').filter_map(|pair| pair.split_once('='));
        names.extend(labels.map(|(label, _)| format!("{metric} {label}")));
    }
    names
}

fn add_keys(value: &Value, path: &str, keys: &mut BTreeSet<String>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        let path = format!("{path}.{key}");
        add_keys(member, &path, keys);
        keys.insert(path);
    }
}

/// Runs each command with `--json`, and gives its exit code and output by its command line.
fn record(desk: &Desk, lines: &[String]) -> Value {
    let run = |line: &String| {
        // The one upgrade step of `CHANGELOG.md` that these lines need.
        let upgrade = if line.starts_with("adopt ") { "--form auto" } else { "" };
        let ran = desk.run(&format!("runwitness {line} {upgrade} --json"));
        (line.clone(), json!({"exit": ran.code, "json": ran.json()}))
    };
    lines.iter().map(run).collect()
}

/// The commands that need a cluster, run on the objects that `freeze` stored.
pub fn cluster_commands(world: &World) -> Value {
    let execution = world.get("exo/migrate").unwrap()["spec"]["executionResourceName"].take();
    let mut lines = vec!["doctor".to_owned()];
    for object in ["mji/migrate", "dpi/orders", "svi/orders-staging", "prv/pr-1"] {
        lines.push(format!("export {object} --out exported-{}", object.replace('/', "-")));
        lines.push(format!("wait {object}"));
    }
    lines.push("wait exo/failed".into());
    lines.push(format!("wait exo/migrate --source-revision {REVISION}"));
    lines.push(format!("bind migrate --source-revision {REVISION} --execution {}", text(&execution)));
    record(world, &lines)
}

/// The commands that need none. `crds` is recorded as its fields, and `completions` as the flags.
pub fn offline_commands() -> Value {
    let desk = Desk::default();
    desk.google.can(ACCOUNT, "{}");
    desk.google.deploy(JOB, job());
    desk.render(&[profile(), intent()]);
    desk.write_manifests("all.yaml", &[profile(), intent(), observation(), service(), preview("pr-1")]);
    desk.write_manifests("broken.yaml", &[intent().with("/spec/image", "nginx")]);
    desk.write("runway.yaml", read(repository("tests/fixtures/runway.yaml")));
    let lines = [
        "validate -f all.yaml".to_owned(),
        "validate -f broken.yaml".into(),
        "render -f manifests.yaml --out bundle".into(),
        "describe -f all.yaml".into(),
        "verify --bundle-dir bundle --parity owned".into(),
        "plan -f all.yaml".into(),
        "explain ASDEPLOY183".into(),
        format!("adopt {JOB} --source-revision {REVISION}"),
        format!("resolve runway.yaml --stage staging --source-revision {REVISION}"),
    ];
    let mut recorded = record(&desk, &lines);
    for outcome in [Outcome::Succeeded, Outcome::Failed] {
        let execution = desk.google.executed(JOB, outcome);
        let line = format!("observe-execution --bundle-dir bundle --job migrate --execution {execution}");
        recorded[&line] = record(&desk, std::slice::from_ref(&line))[&line].take();
    }

    let container = json!({
        "image": image("other"),
        "command": ["sh"],
        "workingDir": "/tmp",
        "env": [{"name": "SCHEMA", "value": "other"}, secret_variable("DATABASE_URL", "other", "3")],
        "resources": {"limits": {"cpu": "2", "memory": "1Gi"}},
    });
    let task =
        json!({"containers": [container], "vpcAccess": {"connector": "private", "egress": "ALL_TRAFFIC"}});
    desk.google.deploy(JOB, json!({"template": {"taskCount": 2, "template": task}}));
    let drifted = "verify --bundle-dir bundle --parity owned --show-values".to_owned();
    recorded[&drifted] = record(&desk, std::slice::from_ref(&drifted))[&drifted].take();
    recorded
}

/// The files, and so the revision names, that each of several services and previews is planned into.
pub fn service_bundles() -> Value {
    let desk = Desk::default();
    let plan = |manifests: &[Value]| {
        desk.write_manifests("service.yaml", manifests);
        desk.run("runwitness plan -f service.yaml --out plan");
        let entries = fs::read_dir(desk.path("plan")).unwrap().map(Result::unwrap);
        let mut files: Vec<_> =
            entries.map(|it| (it.file_name().into_string().unwrap(), read(it.path()))).collect();
        files.sort();
        Value::from_iter(files)
    };
    desk.google.can(ACCOUNT, "{}");
    // The first release was recorded with no project number to be had.
    desk.google.can("/v3/projects/demo-project", "{}");
    desk.write("runway.yaml", read(repository("tests/fixtures/runway.yaml")));
    let resolve =
        format!("runwitness resolve runway.yaml --stage staging --source-revision {REVISION} --json");
    let stack = desk.run(&resolve).ok().json()["manifests"][0].take();

    let mut bundles =
        json!({"create a stack": plan(std::slice::from_ref(&stack)), "create": plan(&[service()])});
    desk.google.put_service(SERVICE, desk.read_json("plan/next-request.json")["body"].take());
    let canary =
        service().with("/spec/service/image", image("next")).with("/spec/traffic/canary/percent", 10);
    bundles["no change"] = plan(&[service()]);
    bundles["canary"] = plan(&[canary]);
    bundles["grow into a stack"] = plan(&[stack]);
    bundles["preview"] = plan(&[preview("pr-1").with("/spec/copyLiveTemplate", true)]);
    bundles
}
