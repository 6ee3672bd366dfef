//! A tour of the product, with real gcloud, kubectl, OpenTofu and curl. It fails if any step does not go as it says.

use std::time::Duration;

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
    picture(&world);
    whole_release(&world);
    release_in_a_cluster(&world);
    one_line_gate(&world);
    migration(&world);
    release(&world);

    let reads = world.google.reads("");
    checks::only_reads(&reads);
    println!("\nrunwitness sent {} requests to the simulator, and every one was a GET.", reads.len());
    if keep {
        super::playground::run(&world, &controller.address.to_string());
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

fn picture(world: &World) {
    say("What is live? An audit of a synthetic week needs no file and no cluster");
    super::demo_week::stage(world);
    let line = format!("runwitness audit --project {PROJECT} --region {}", super::demo_week::REGION_OF_WEEK);
    // The simulator shows each run half updated once, as Google may just after its end. These ended long ago.
    world.run(&format!("{line} --since 7d"));
    println!("$ {line}");
    print!("{}", world.run(&line).exits(1, "still runs a build").stdout);
    let file = binary::path().with_file_name("demo-audit.html");
    std::fs::write(&file, world.run(&format!("{line} --format html")).exits(1, "").stdout).unwrap();
    println!("The same with --format html is in {}", file.display());
}

fn release_in_a_cluster(world: &World) {
    say("In a cluster, one small object keeps giving the answer of prove");
    let image = world.google.push(&format!("{REPOSITORY}:v3"), "third");
    let spec = serde_json::json!({
        "project": PROJECT, "region": REGION, "image": image,
        "migrations": [{"name": "migrate"}], "services": [{"name": "orders"}],
    });
    world.apply(&[manifest("Release", "next", spec)]);
    world.status_when("rel/next", "checked", |status| status["unproven"].is_string());
    show(world, "kubectl get rel next");
    world.google.state().script = Some((Outcome::Succeeded, Duration::from_millis(200)));
    show(world, &format!("gcloud run jobs update migrate --image {image} --execute-now --wait"));
    world.google.state().script = None;
    // The controller remembers times, so here the clock really moves.
    pause(0.6);
    show(world, &format!("gcloud run deploy orders --image {image}"));
    show(world, "gcloud run services update-traffic orders --to-latest");
    show(world, "kubectl wait rel/next --for condition=Ready --timeout 2m");
    show(world, "kubectl get rel next");
}

fn whole_release(world: &World) {
    let image = format!("{REPOSITORY}:v1");
    world.google.push(&image, "first");
    world.make_keys("receipts");
    world.google.state().script = Some((Outcome::Succeeded, Duration::from_millis(200)));
    let refused = |line: &str| {
        println!("$ {line}");
        let ran = world.run(line).exits(1, "");
        print!("{}{}", ran.stdout, ran.stderr);
    };
    let release =
        format!("--project {PROJECT} --region {REGION} --image {image} --job migrate --service orders");

    say("A pipeline stays as it is, and one added line proves its whole release");
    show(world, &format!("gcloud run jobs deploy migrate --image {image} --execute-now --wait"));
    world.google.pass_a_minute();
    show(world, &format!("gcloud run deploy orders --image {image}"));
    show(world, &format!("runwitness prove {release} --receipt release.json --signing-key receipts.pem"));
    say("The signed receipt gates the next environment");
    show(world, &format!("runwitness verify-receipt release.json --key receipts.pub {release}"));

    say(
        "Blue/green: the next build is deployed with no traffic. It is not safe to shift until it has migrated",
    );
    let next = format!("{REPOSITORY}:v2");
    world.google.push(&next, "second");
    let of_next = release.replace(&image, &next);
    let signed = |file: &str| format!("--receipt {file} --signing-key receipts.pem");
    world.google.pass_a_minute();
    show(world, &format!("gcloud run deploy orders --image {next} --no-traffic --tag green"));
    refused(&format!("runwitness prove {of_next} --before-traffic"));
    show(world, &format!("gcloud run jobs update migrate --image {next} --execute-now --wait"));
    show(world, &format!("runwitness prove {of_next} --before-traffic {}", signed("before.json")));

    say("After the shift, a second receipt shows that the same revision serves. The two verify together");
    show(world, "gcloud run services update-traffic orders --to-tags green=100");
    show(
        world,
        &format!("runwitness prove {} {}", of_next.replace(" --job migrate", ""), signed("after.json")),
    );
    show(world, &format!("runwitness verify-receipt before.json after.json --key receipts.pub {of_next}"));

    say("A rollback: the first build is proven again, and the second no longer is");
    let first = world.google.revisions(&format!("{PLACE}/services/orders")).remove(0);
    show(world, &format!("gcloud run services update-traffic orders --to-revisions {first}=100"));
    show(world, &format!("runwitness prove {release}"));
    refused(&format!("runwitness prove {of_next}"));

    say("Someone runs the Job by hand. An audit finds that too, with no file and no cluster");
    show(world, "gcloud run jobs execute migrate --args flush,--no-input --wait");
    refused(&format!("runwitness audit --project {PROJECT} --region {REGION} --job migrate"));
    world.google.state().script = None;
}

fn one_line_gate(world: &World) {
    world.write("job.yaml", read(repository("examples/job.yaml")));
    world.google.push("us-central1-docker.pkg.dev/demo-project/apps/billing:v1", "billing");
    let start = |outcome| {
        world.google.state().script = Some((outcome, Duration::from_millis(500)));
        let line = "gcloud run jobs execute billing-migrate --async --format value(metadata.name)";
        println!("$ {line}");
        let execution = world.run(line).ok().stdout;
        world.google.state().script = None;
        let place = format!("--project {PROJECT} --region {REGION}");
        format!(
            "runwitness observe-execution --job-file job.yaml {place} --execution {} --timeout 1m --poll-interval 1s",
            execution.trim()
        )
    };

    say("With a job.yaml, the configuration is proven too. This run fails, and the gate says why");
    show(world, "gcloud run jobs replace job.yaml --format none");
    let gate = start(Outcome::OutOfMemory);
    println!("$ {gate}");
    let failed = world.run(&gate).exits(1, "Logs: ");
    print!("{}{}", failed.stderr, failed.stdout);

    say("The next run succeeds, and gets a signed receipt that anyone can check offline");
    show(
        world,
        &format!(
            "{} --source-revision {REVISION} --signing-key receipts.pem --receipt receipt.json",
            start(Outcome::Succeeded)
        ),
    );
    let place = format!("--project {PROJECT} --region {REGION}");
    show(
        world,
        &format!(
            "runwitness verify-receipt receipt.json --key receipts.pub --job-file job.yaml {place} --source-revision {REVISION}"
        ),
    );
}

fn migration(world: &World) {
    let becomes = |object: &str, word: &str| {
        world.reaches(object, word);
        show(world, &format!("kubectl get {object}"));
    };
    say("In a cluster, an intent is rendered, and its Job is Missing");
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

    say("That run may have changed the database, so the migration is run again");
    // Two runs that end within half a second have no order.
    pause(0.6);
    bind(world, &world.google.executed(JOB, Outcome::Succeeded), REVISION);
    world.reaches(OBSERVATION, "Succeeded");
}

fn release(world: &World) {
    let apply = |args: &str| show(world, &format!("bash examples/apply-service.sh {args}"));
    say("With the migration proven, curl creates the service");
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

    say("Every release is in one table, and every verdict is on record");
    show(world, "runwitness status");
    show(world, &format!("runwitness history {OBSERVATION}"));
}
