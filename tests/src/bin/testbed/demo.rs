//! A tour of the product, with real kubectl, OpenTofu and curl. It fails if any step does not go as it says.

use runwitness_testbed::{fixtures::*, simulator::Outcome, *};

const INTENT: &str = "mji/migrate";
const OBSERVATION: &str = "exo/migrate";
const STAGE: &str = "svi/orders-staging";

pub fn run(keep: bool) -> bool {
    println!("Starting etcd, kube-apiserver, the controller, and a simulator that stands in for Google.");
    let world = World::on(ControlPlane::with_chart(), "demo");
    let controller = world.controller("");
    world.google.can(ACCOUNT, "{}");
    for folder in ["config", "examples"] {
        std::os::unix::fs::symlink(repository(folder), world.path(folder)).unwrap();
    }
    migration(&world);
    release(&world);

    let reads = world.google.reads("");
    checks::only_reads(&reads);
    println!("\nrunwitness sent {} requests to the simulator, and every one was a GET.", reads.len());
    if keep {
        println!("\nIt is still up. In another terminal:\n");
        println!(
            "  export KUBECONFIG={} PATH=\"$PATH:{}\"",
            world.path("kubeconfig").display(),
            process::find("kubectl").with_file_name("").display()
        );
        println!(
            "  kubectl get runwitness\n  curl http://{}/metrics\n\nCtrl-C stops it and cleans up.",
            controller.address
        );
        loop {
            std::thread::park();
        }
    }
    true
}

fn say(text: &str) {
    println!("\n== {text}");
}

fn show(world: &World, line: &str) {
    println!("$ {line}");
    print!("{}", Ran::of(world.command(line).env("POLL_SECONDS", "0.3")).ok().stdout);
}

fn show_field(world: &World, object: &str, field: &str) {
    show(world, &format!("kubectl get {object} -o jsonpath={{.status.{field}}}"));
    println!();
}

fn bind(world: &World, execution: &str, revision: &str) {
    show(world, &format!("runwitness bind migrate --execution {execution} --source-revision {revision}"));
}

fn migration(world: &World) {
    let becomes = |object: &str, word: &str| {
        world.reaches(object, word);
        show(world, &format!("kubectl get {object}"));
    };
    say("The intent is rendered, and its Job is Missing");
    show(world, "kubectl apply -f config/samples");
    becomes(INTENT, "Missing");

    say("OpenTofu applies the bundle, and the Job is Matched");
    show(world, &format!("runwitness export {INTENT} --source-revision {REVISION} --out bundle"));
    println!("$ tofu apply");
    world
        .tofu_apply()
        .stdout
        .lines()
        .filter(|line| line.starts_with("Apply complete"))
        .for_each(|line| println!("{line}"));
    world.request_check(INTENT);
    becomes(INTENT, "Matched");

    say("An execution goes from Running to Succeeded");
    let proven = world.google.execute(JOB);
    bind(world, &proven, REVISION);
    becomes(OBSERVATION, "Running");
    world.google.finish(&proven, Outcome::Succeeded);
    becomes(OBSERVATION, "Succeeded");

    say("Someone sets the retries in the console");
    world.google.edit(JOB, "/template/template/maxRetries", 3);
    world.request_check(INTENT);
    becomes(INTENT, "Drifted");
    show_field(world, INTENT, "driftedFields");
    world.tofu_apply();
    world.check(INTENT);

    say("An execution exits 0 with overridden arguments, and is refused");
    let overridden = world.google.executed(JOB, Outcome::Succeeded);
    world.google.edit(&overridden, "/template/containers/0/args", json!(["--dry-run"]));
    bind(world, &overridden, REVISION);
    becomes(OBSERVATION, "ConfigurationMismatch");
    show_field(world, OBSERVATION, "mismatchedFields");
    world.bind(OBSERVATION, &proven);
    world.reaches(OBSERVATION, "Succeeded");
}

fn release(world: &World) {
    let apply = |args: &str| show(world, &format!("bash examples/apply-service.sh {args}"));
    say("With the proven execution bound again, curl creates the service");
    apply(&format!("{STAGE} {REVISION}"));

    say("The next release asks for a canary, which waits for its migration");
    let next = image("next");
    world.edit(INTENT, json!({"sourceRevision": NEXT_REVISION, "image": next}));
    world.edit(OBSERVATION, json!({"sourceRevision": NEXT_REVISION}));
    world.edit(
        STAGE,
        json!({
            "sourceRevision": NEXT_REVISION,
            "service": {"image": next},
            "traffic": {"canary": {"percent": 10}},
        }),
    );
    world.reaches(STAGE, "MigrationUnproven");
    show(world, &format!("kubectl get {STAGE}"));

    say("The migration succeeds, and only then is the canary planned");
    world.run(&format!("runwitness export {INTENT} --source-revision {NEXT_REVISION} --out bundle")).ok();
    world.tofu_apply();
    world.check(INTENT);
    bind(world, &world.google.executed(JOB, Outcome::Succeeded), NEXT_REVISION);
    show(world, &format!("runwitness wait {OBSERVATION} --source-revision {NEXT_REVISION}"));
    apply(&format!("{STAGE} {NEXT_REVISION}"));
    show_field(world, STAGE, "serving");

    say("Removing the canary setting promotes it");
    world.edit(STAGE, json!({"traffic": null}));
    apply(&format!("{STAGE} {NEXT_REVISION}"));
    show_field(world, STAGE, "serving");

    say("A pull request gets its URL, and no traffic");
    apply("prv/pr-42");
    show(world, "kubectl get prv/pr-42");
}
