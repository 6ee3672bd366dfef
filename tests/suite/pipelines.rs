//! The example pipelines, and the commands that follow an object in the cluster.

use crate::prelude::*;

fn example(world: &World, script: &str, args: &str) -> Ran {
    Ran::of(world.command("bash").arg(repository("examples").join(script)).args(args.split(' ')))
}

#[test]
fn the_opentofu_pipeline_passes_a_success_and_fails_a_failure() {
    let world = World::default();
    let _controller = world.controller("");
    world.apply(&[profile(), intent(), observation()]);
    std::fs::create_dir(world.path("root")).unwrap();
    world.write_manifests("all.yaml", &[profile(), intent()]);
    let digest = world.run("runwitness render -f all.yaml --out rendered").ok().stdout;
    for (outcome, exit, state) in [(Outcome::Succeeded, 0, "Succeeded"), (Outcome::Failed, 1, "Failed")] {
        world.google.state().script = Some((outcome, Duration::from_secs(1)));
        example(&world, "migrate-with-opentofu.sh", &format!("migrate {REVISION} root {}", digest.trim()))
            .exits(exit, state);
    }
}

#[test]
fn both_pipelines_take_the_job_form() {
    let world = World::default();
    let _controller = world.controller("");
    world.apply(&[job_intent(), observation()]);
    std::fs::create_dir(world.path("root")).unwrap();
    world.google.state().script = Some((Outcome::Succeeded, Duration::from_secs(1)));
    let digest = world.reaches(INTENT, "Missing")["bundle"]["digest"].take();
    for (script, args) in [("opentofu", "root".to_owned()), ("gcloud", format!("{PROJECT} {REGION}"))] {
        example(
            &world,
            &format!("migrate-with-{script}.sh"),
            &format!("migrate {REVISION} {args} {}", text(&digest)),
        )
        .exits(0, "Succeeded");
    }
}

#[test]
fn the_gcloud_pipeline_creates_and_updates_a_job_that_is_owned() {
    let world = World::default();
    let _controller = world.controller("");
    world.google.state().script = Some((Outcome::Succeeded, Duration::from_secs(1)));
    let texts = json!(["$(A) ${B}", "no", "010", "1e3", "a: b # c", "żółć\n", "~"]);
    for revision in [REVISION, NEXT_REVISION] {
        let at = |object: Value| object.with("/spec/sourceRevision", revision);
        world.apply(&[profile(), at(intent()).with("/spec/args", texts.clone()), at(observation())]);
        example(&world, "migrate-with-gcloud.sh", &format!("migrate {revision} {PROJECT} {REGION}"))
            .exits(0, "Succeeded");
        assert_eq!(world.check(INTENT)["state"], "Matched");
        if revision == REVISION {
            world.google.edit(JOB, "/labels/cost-centre", "orders");
        }
    }
    assert_eq!(world.google.resource(JOB)["labels"]["cost-centre"], "orders");
}

#[test]
fn a_pipeline_that_outruns_the_sync_never_acts_on_the_previous_release() {
    let world = deployed_world();
    let controller = world.controller("");
    let [old, new] = [(); 2].map(|()| world.google.executed(JOB, Outcome::Succeeded));
    world.run(&format!("runwitness bind migrate --execution {old} --source-revision {REVISION}")).ok();
    world.run(&format!("runwitness wait {OBSERVATION} --source-revision {REVISION}")).ok();

    let commands = [
        "export mji/migrate --out bundle".into(),
        format!("wait {OBSERVATION}"),
        format!("bind migrate --execution {new}"),
    ]
    .map(|command| format!("runwitness {command} --source-revision {NEXT_REVISION}"));
    let blocked = |commands: &[String]| {
        commands
            .iter()
            .for_each(|command| drop(world.run(&format!("{command} --timeout 500ms")).exits(2, "RW101")));
    };
    blocked(&commands);
    // The sync arrives, but the status is still the previous release's.
    drop(controller);
    [INTENT, OBSERVATION]
        .iter()
        .for_each(|object| world.edit(object, json!({"sourceRevision": NEXT_REVISION})));
    blocked(&commands[..2]);
    let _controller = world.controller("");
    world.reaches(OBSERVATION, "WaitingForExecution");
    blocked(&commands[1..2]);

    let mut waiting = commands.map(|command| world.spawn(&mut world.command(&command)));
    assert!(waiting.iter_mut().all(|command| command.wait() == 0));
    assert_eq!(world.read_json("bundle/gcp-cloud-run-migration.plan.json")["sourceRevision"], NEXT_REVISION);
    assert_eq!(world.status(OBSERVATION)["executionResourceName"], new);
}

#[test]
fn wait_exits_by_the_state_and_only_for_the_named_execution() {
    let world = deployed_world();
    let _controller = world.controller("");
    let wait = |flags: &str| world.run(&format!("runwitness wait {flags}"));
    wait("mji/migrate --for Rendered").ok();
    let execution = running(&world);
    wait("exo/migrate --timeout 5s").exits(3, "ASDEPLOY182");
    world.google.finish(&execution, Outcome::Failed);
    assert_eq!(wait("exo/migrate --json").exits(1, "ASDEPLOY184").json()["conditionMet"], false);
    wait(&format!("exo/migrate --execution {JOB}/executions/other --timeout 500ms")).exits(2, "RW101");
    world.bind(OBSERVATION, &format!("{JOB}/executions/absent"));
    wait("exo/migrate").exits(2, "ASDEPLOY179");

    let mut waiting = world.spawn(&mut world.command("runwitness wait exo/absent"));
    let caught = || {
        read(format!("/proc/{}/status", waiting.id()))
            .lines()
            .any(|line| line.starts_with("SigCgt") && line.ends_with('2'))
    };
    until("its signal handler", caught);
    waiting.signal(Signal::INT);
    assert_eq!(waiting.wait(), 130);
}
