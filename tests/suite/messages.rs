//! What runwitness says for each usual mistake. `tests/fixtures/messages.txt` has them together, for review.
//!
//! To accept a change of wording, run this test with `UPDATE_SNAPSHOTS=1`.

use crate::prelude::*;

#[derive(Default)]
struct Transcript(String);

impl Transcript {
    fn add(&mut self, mistake: &str, desk: &Desk, command: &str) {
        let ran = desk.run(&format!("runwitness {command}"));
        self.0 += &format!(
            "# {mistake}\n$ runwitness {command}\n{}{}exit {}\n\n",
            ran.stderr, ran.stdout, ran.code
        );
    }
}

fn in_a_cluster(said: &mut Transcript) {
    // A command that failed to fail at once would hang, since these have no short timeout.
    let world = World::on(ControlPlane::empty(), "orders");
    said.add("The CRDs are not installed", &world, "wait exo/migrate --timeout 100h");
    world.plane.helm("install", &[]).ok();
    world.plane.await_definitions();
    world.google.deploy(JOB, job());
    world.apply(&[profile(), intent(), observation()]);
    said.add("The namespace does not exist", &world, "wait exo/migrate --namespace order --timeout 100h");
    said.add(
        "The object is in another namespace",
        &world,
        "wait exo/migrate --namespace default --timeout 3s",
    );
    said.add("The object's name is misspelt", &world, "export mji/migrat --out bundle --timeout 3s");
    said.add("The same, for a command that does not wait", &world, "history exo/migrat");
    said.add("The kind is misspelt", &world, "wait exoo/migrate");
    said.add("The kind has no such condition", &world, "wait exo/migrate --for Rendered --timeout 100h");
    said.add("No controller has ever run", &world, "wait mji/migrate --timeout 3s");
    said.add("doctor notices that", &world, "doctor");

    let controller = world.controller("");
    world.reaches(OBSERVATION, "WaitingForExecution");
    world.reaches(INTENT, "Matched");
    let revision = format!("--source-revision {NEXT_REVISION}");
    said.add(
        "The revision is wrong, or not synced yet",
        &world,
        &format!("wait exo/migrate {revision} --timeout 3s"),
    );
    said.add(
        "The bundle is another",
        &world,
        &format!("wait mji/migrate --bundle-digest {} --timeout 3s", digest("")),
    );
    said.add("Nothing was bound", &world, "wait exo/migrate --timeout 3s");
    drop(controller);
    world.edit(INTENT, json!({"sourceRevision": NEXT_REVISION}));
    said.add("The controller has stopped", &world, "export mji/migrate --out bundle --timeout 3s");

    let kubeconfig =
        world.plane.kubeconfig(&world.plane.admin.url, &world.plane.controller_token(), "orders");
    world.write("kubeconfig", kubeconfig);
    let bind =
        format!("bind migrate --source-revision {REVISION} --execution {JOB}/executions/run --timeout 100h");
    said.add("Kubernetes denies it", &world, &bind);
}

fn at_a_desk(said: &mut Transcript) {
    let desk = deployed_desk();
    said.add("There is no kubeconfig, and no token", &desk, "doctor --access-token-file absent");
    for (mistake, part, fault, command) in [
        ("Google denies a Job", "/jobs/", Fault::Status(403), "verify"),
        (
            "Google denies an execution",
            "/executions/",
            Fault::Status(403),
            "observe-execution --execution run",
        ),
        (
            "An API is disabled",
            "/jobs/",
            Fault::ApiDisabledIn { project: "witness-project", api: "run.googleapis.com" },
            "verify",
        ),
        ("Google is down", "/jobs/", Fault::Status(503), "verify"),
    ] {
        desk.google.fail(part, fault, ALWAYS);
        said.add(mistake, &desk, &format!("{command} --bundle-dir bundle"));
        desk.google.heal();
    }

    let misspelt = |object: Value, from: &str, to: &str| {
        let value = object.pointer(from).cloned();
        object.without(from).with(to, value)
    };
    let job = misspelt(
        job_intent(),
        "/spec/job/template/template/maxRetries",
        "/spec/job/template/template/maxRetrys",
    );
    let job = misspelt(job, "/spec/sourceRevision", "/spec/sourceRevison")
        .with(&format!("/spec/job{CONTAINER}/image"), "nginx");
    let stage = service()
        .with("/spec/service/min_instances", 1)
        .with("/spec/service/port", 0)
        .with("/metadata/lables", json!({}));
    let profile = misspelt(profile(), "/spec/region", "/spec/regoin").with("/spec/project", "X");
    desk.write_manifests(
        "typos.yaml",
        &[
            job.with("/metadata/namespace", "orders"),
            stage,
            profile,
            observation().with("/kind", "ExecutionObservaton"),
        ],
    );
    said.add("Typos, beside other problems", &desk, "validate -f typos.yaml");
    desk.write_manifests(
        "reference.yaml",
        &[job_intent(), observation().with("/spec/intentRef/name", "migrat")],
    );
    said.add("A typo in a reference", &desk, "validate -f reference.yaml");
    desk.write("job.yaml", read(repository("tests/fixtures/job.yaml")).replace("maxRetries", "maxRetrys"));
    said.add("A typo in a job.yaml", &desk, "verify --job-file job.yaml");
    desk.write(
        "runway.yaml",
        read(repository("examples/runway.yaml")).replace("min_instances", "min_instance"),
    );
    said.add(
        "A typo in a runway.yaml",
        &desk,
        &format!("resolve runway.yaml --stage staging --source-revision {REVISION}"),
    );
    said.add("A typo in a job's name", &desk, "verify --bundle-dir bundle --job migrat");
    said.add("A typo in a reason", &desk, "explain Drifed");
}

#[test]
fn each_mistake_gets_the_message_that_was_reviewed() {
    let mut said = Transcript::default();
    in_a_cluster(&mut said);
    at_a_desk(&mut said);
    let snapshot = repository("tests/fixtures/messages.txt");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&snapshot, &said.0).unwrap();
    }
    let reviewed = read(snapshot);
    for (now, before) in said.0.split("\n\n# ").zip(reviewed.split("\n\n# ")) {
        assert_eq!(now, before);
    }
    assert_eq!(said.0, reviewed);
}

#[test]
fn no_advice_speaks_of_a_controllers_retries_or_sends_the_reader_to_doctor() {
    let table = Desk::default().run("runwitness explain").ok().stdout.to_lowercase();
    assert!(
        table.contains("asdeploy156")
            && !table.contains("controller tries again")
            && !table.contains("doctor")
    );
}

#[test]
fn doctor_sees_a_controllers_lease_come_and_go() {
    let world = World::default();
    let doctor = format!("runwitness doctor --lease-namespace {}", world.namespace);
    world.run(&doctor).exits(2, "FAIL  Controller");
    let mut command = world.controller_command(&world.plane.admin.url, "--leader-elect");
    // The chart lets its account hold a Lease only in its own namespace.
    let mut controller = world.start(command.env("KUBECONFIG", world.path("kubeconfig")));
    world.apply(&[profile()]);
    world.reaches("bprof/staging", "Valid");
    world.run(&doctor).exits(0, "ok    Controller");
    controller.signal(Signal::TERM);
    controller.wait();
    checks::note_codes(&world.run(&doctor).exits(2, "nobody holds the Lease").stdout);
}
