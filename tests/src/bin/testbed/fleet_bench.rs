//! The controller's benchmarks. Each has a control plane of its own.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use reqwest::Method;
use runwitness_testbed::{fixtures::*, simulator::*, *};

use crate::bench::{Report, seconds};

const IN_FLIGHT: usize = 16;
/// How many of 10,000 intents get an observation.
const OBSERVED: usize = 50;
pub const UNLIMITED: &str = "--reads-per-minute 0";

pub fn world() -> World {
    let world = World::on(ControlPlane::with_chart(), "fleet");
    world.google.state().quota = Some(usize::MAX);
    // A half-updated status would add one of Google's own delays to ours.
    world.google.state().settles_at_once = true;
    world
}

/// A controller as the chart runs it, but for the Lease: over TLS, on all namespaces, logging at info.
pub fn start(world: &World, server: &str, flags: &str) -> Controller {
    let mut command = world.controller_command(server, flags);
    world.start(command.env_remove("RUNWITNESS_WATCH_NAMESPACE").env_remove("RUNWITNESS_LOG_LEVEL"))
}

async fn write(world: &World, method: Method, object: &str, media: &str, body: Value) {
    let path = object_path(body["metadata"]["namespace"].as_str().unwrap_or(&world.namespace), object);
    let Answer { status, body: reply } = world.plane.admin.send(method, &path, media, body.to_string()).await;
    assert!(status / 100 == 2, "{status} {reply}");
}

pub fn create(world: &World, objects: impl IntoIterator<Item = Value>) {
    runtime().block_on(stream::iter(objects).for_each_concurrent(IN_FLIGHT, async |object| {
        write(world, Method::POST, text(&object["kind"]), "application/json", object.clone()).await;
    }));
}

/// Creates intents whose Jobs match, 1,000 to a project.
fn populate(world: &World, projects: std::ops::Range<usize>, interval: &str) -> Vec<String> {
    projects.flat_map(|index| populate_project(world, index, 1000, interval)).collect()
}

fn populate_project(world: &World, index: usize, intents: usize, interval: &str) -> Vec<String> {
    let fleet = Fleet::new(&format!("project-{index}"), intents);
    fleet.jobs.iter().for_each(|name| world.google.deploy(name, job()));
    create(world, fleet.profiles);
    create(world, fleet.intents.into_iter().map(|intent| intent.with("/spec/interval", interval)));
    fleet.jobs
}

/// Waits on the log, which is written after each status. Listing would load the API server.
fn await_matched(controller: &Controller, count: usize) {
    while controller.log().matches(r#""state":"Matched""#).count() < count {
        pause(0.05 + count as f64 / 50_000.0);
    }
}

fn await_reads(world: &World, count: usize) {
    while world.google.state().calls.len() < count {
        pause(0.2);
    }
}

/// The same reads and writes as the controller's, with the bodies that it sent, and no work between them.
fn bare_client(populate: impl Fn(&World) -> Vec<String>, map: &Value, status: &Value) -> f64 {
    let world = world();
    let jobs = populate(&world);
    let (google, url) = (reqwest::Client::builder().no_proxy().build().unwrap(), world.google.url());
    let one = async |job: &String| {
        for suffix in ["", ":getIamPolicy"] {
            let reply = google.get(format!("{url}/v2/{job}{suffix}")).bearer_auth(WITNESS_TOKEN).send().await;
            reply.unwrap().error_for_status().unwrap().bytes().await.unwrap();
        }
        let name = job.rsplit('/').next().unwrap();
        write(
            &world,
            Method::POST,
            "ConfigMap",
            "application/json",
            map.clone().with("/metadata/name", name),
        )
        .await;
        let patch = json!([{"op": "add", "path": "/status", "value": status}]);
        write(&world, Method::PATCH, &format!("mji/{name}/status"), "application/json-patch+json", patch)
            .await;
    };
    seconds(|| runtime().block_on(stream::iter(&jobs).for_each_concurrent(IN_FLIGHT, one)))
}

/// Takes a fleet from the controller's start to all Ready, and gives what a bare client would have to write.
fn to_all_ready(world: &World, count: usize) -> (Controller, f64, [Value; 2]) {
    let mut controller = None;
    let took =
        seconds(|| await_matched(controller.insert(start(world, &world.plane.admin.url, UNLIMITED)), count));
    let controller = controller.unwrap();
    assert_eq!(controller.metric(&["resource_info", "MigrationJobIntent", r#"ready="True""#]), count as f64);
    let status = world.status("mji/project-0-0");
    let map = world.get(&format!("ConfigMap/{}", text(&status["bundle"]["configMapName"]))).unwrap();
    (controller, took, [map.without("/metadata/resourceVersion").without("/metadata/managedFields"), status])
}

fn beside_bare_client(report: &mut Report, intents: &str, [ours, bare]: [f64; 2], most: f64) {
    let measured = format!("{ours:.1} s beside {bare:.1} s: {:.2}×", ours / bare);
    report.row(&format!("{intents} to all Ready"), measured, &format!("{most}×"), ours <= most * bare);
}

/// Restarts the controller behind the proxy, and counts its writes over so many checks of every intent.
fn quiet_restart(report: &mut Report, world: &World, intents: usize, rounds: usize) -> Controller {
    world.google.state().calls.clear();
    let controller = start(world, &world.proxy.url, UNLIMITED);
    await_reads(world, 2 * intents * rounds);
    pause(2.0);
    let writes = world.proxy.writes().len();
    report.row(
        &format!("A restart and {rounds} × {intents} checks"),
        format!("{writes} writes"),
        "0",
        writes == 0,
    );
    controller
}

/// For sizing a small install. These have no target.
pub fn hundreds(_: &mut Report) {
    for intents in [100, 500] {
        let world = world();
        populate_project(&world, 0, intents, "10m");
        let (controller, took, _) = to_all_ready(&world, intents);
        println!(
            "({intents} intents are Ready in {took:.1} s, at a peak of {:.0} MiB)",
            controller.memory("VmHWM")
        );
    }
}

pub fn thousand(report: &mut Report) {
    let world = world();
    populate(&world, 0..1, "20s");
    let (first, took, [map, status]) = to_all_ready(&world, 1000);
    println!("(the peak at 1,000 intents is {:.0} MiB)", first.memory("VmHWM"));
    drop(first);
    quiet_restart(report, &world, 1000, 2);
    drop(world);
    let bare = bare_client(|world| populate(world, 0..1, "10m"), &map, &status);
    beside_bare_client(report, "1,000 intents", [took, bare], 2.0);
}

pub fn job_form(report: &mut Report) {
    let populate = |world: &World| {
        let (sample, mut jobs, mut intents) =
            (job_intent().with("/spec/parity", "Shadow"), Vec::new(), Vec::new());
        for index in 0..1000 {
            let job = format!("{PLACE}/jobs/project-0-{index}");
            world.google.deploy(&job, sample["spec"]["job"].clone());
            intents.push(
                sample
                    .clone()
                    .with("/metadata/name", format!("project-0-{index}"))
                    .with("/spec/job/name", &*job),
            );
            jobs.push(job);
        }
        create(world, intents);
        jobs
    };
    let world = world();
    populate(&world);
    let (controller, ours, [map, status]) = to_all_ready(&world, 1000);
    let peak = controller.memory("VmHWM");
    report.row("Peak memory at 1,000 job intents", format!("{peak:.1} MiB"), "32 MiB", peak <= 32.0);
    drop((controller, world));
    let bare = bare_client(populate, &map, &status);
    beside_bare_client(report, "1,000 job intents", [ours, bare], 1.5);
}

/// A synthetic receipt of the usual size.
fn receipt(index: usize) -> Value {
    let spec = json!({
        "receipt": "x".repeat(2500), "observation": "earlier", "execution": "earlier", "sourceRevision": REVISION,
        "state": "Succeeded", "diagnosticCode": "ASDEPLOY183",
    });
    manifest("ExecutionReceipt", &format!("earlier-{index}"), spec)
}

/// Ten for each intent. Only those of the observed intents are in their namespace, since the pinned etcd is too
/// old for the API server to search by label in its cache.
fn store_receipts(world: &World, intents: usize) {
    world.plane.create_namespace("others");
    create(world, (0..10 * OBSERVED).map(receipt));
    create(
        world,
        (10 * OBSERVED..10 * intents).map(|index| receipt(index).with("/metadata/namespace", "others")),
    );
}

pub fn ten_thousand(report: &mut Report) {
    let fill = |world: &World| {
        store_receipts(world, 10_000);
        populate(world, 0..10, "10m")
    };
    let world = world();
    let jobs = fill(&world);
    let (first, took, [map, status]) = to_all_ready(&world, 10_000);
    let peak = first.memory("VmHWM");
    drop(first);
    let restarted = quiet_restart(report, &world, 10_000, 1);
    restarted.metrics();
    let peak = peak.max(restarted.memory("VmHWM"));
    drop(restarted);
    let peak = peak.max(verdict_delay(report, &world, &jobs[..OBSERVED]));
    report.row("Peak memory at 10,000 intents", format!("{peak:.0} MiB"), "128 MiB", peak <= 128.0);

    let sizes = [world.get("mji/project-0-0").unwrap(), map.clone()].map(|object| object.to_string().len());
    let receipts = world.list("ExecutionReceipt");
    let receipt = receipts.iter().find(|receipt| receipt["spec"]["observation"] != "earlier").unwrap();
    println!(
        "(an intent is {} bytes of JSON, its bundle {}, and a receipt {})",
        sizes[0],
        sizes[1],
        receipt.to_string().len()
    );
    drop(world);
    beside_bare_client(report, "10,000 intents", [took, bare_client(fill, &map, &status)], 1.3);
}

/// Starts an execution of each Job, and an observation of it.
fn observe_each(world: &World, jobs: &[String]) -> Vec<String> {
    let executions: Vec<_> = jobs.iter().map(|job| world.google.execute(job)).collect();
    create(
        world,
        jobs.iter().zip(&executions).map(|(job, execution)| {
            let name = job.rsplit('/').next().unwrap();
            let spec = json!({
                "intentRef": {"name": name},
                "sourceRevision": REVISION,
                "executionResourceName": execution,
            });
            manifest("ExecutionObservation", name, spec)
        }),
    );
    executions
}

/// The seconds from each execution's end to its verdict, shortest first.
fn delays(world: &World, verdicts: &[Value]) -> Vec<f64> {
    let time = |value: &Value| text(value).parse::<Timestamp>().unwrap();
    let delay = |record: &Value| {
        let execution = world.google.resource(text(&record["execution"]));
        time(&record["timestamp"]).duration_since(time(&execution["completionTime"])).as_secs_f64()
    };
    let mut delays: Vec<_> = verdicts.iter().map(delay).collect();
    delays.sort_by(f64::total_cmp);
    delays
}

/// Many executions that all end at once, 500 to a project.
pub fn observations(report: &mut Report) {
    for projects in [1, 4] {
        let world = world();
        let jobs: Vec<_> =
            (0..projects).flat_map(|index| populate_project(&world, index, 500, "10m")).collect();
        let executions = observe_each(&world, &jobs);
        let await_each = |controller: &Controller, part: &str| {
            while controller.log().matches(part).count() < jobs.len() {
                pause(0.5);
            }
        };
        await_each(&start(&world, &world.plane.admin.url, UNLIMITED), r#""state":"Running""#);
        world.google.state().latency = Duration::from_millis(100);
        let controller = start(&world, &world.plane.admin.url, "");
        pause(10.0);
        executions.iter().for_each(|execution| world.google.finish(execution, Outcome::Succeeded));
        await_each(&controller, r#""message":"verdict""#);
        let delays = delays(&world, &controller.records("verdict"));
        let (median, worst, peak) =
            (delays[delays.len() / 2], delays[delays.len() - 1], controller.memory("VmHWM"));
        let measured = format!("{median:.1} s at the median, {worst:.1} s at worst, {peak:.0} MiB");
        match projects {
            1 => report.row("The verdicts of 500 observations", measured, "two polls, 10 s", worst <= 10.0),
            _ => println!("({} observations: {measured})", jobs.len()),
        }
    }
}

/// Ends executions, all of one project, while a restarted controller re-checks the fleet. Gives its peak memory.
fn verdict_delay(report: &mut Report, world: &World, jobs: &[String]) -> f64 {
    const POLL_SECONDS: f64 = 5.0;
    let executions = observe_each(world, jobs);
    world.google.state().latency = Duration::from_millis(100);
    world.google.state().calls.clear();
    let controller = start(world, &world.plane.admin.url, "");
    until("every run to be seen", || controller.log().matches(r#""state":"Running""#).count() == jobs.len());
    pause(POLL_SECONDS);

    // The worst case: each ends just after a read of it.
    let (mut running, mut seen) = (executions, world.google.state().calls.len());
    while !running.is_empty() {
        let fresh = world.google.state().calls[seen..].to_vec();
        seen += fresh.len();
        for ended in running.extract_if(.., |name| {
            fresh.iter().any(|call| call.path.ends_with(name.as_str()) || call.path.contains("/jobs/-/"))
        }) {
            world.google.finish(&ended, Outcome::Succeeded);
        }
        pause(0.005);
    }
    let verdicts = eventually("the verdicts", || {
        Some(controller.records("verdict")).filter(|all| all.len() == jobs.len())
    });
    assert!(world.google.state().calls.len() < 20_000, "the re-check must still be under way");
    let worst = delays(world, &verdicts).pop().unwrap();
    report.row(
        "From an execution's end to its status",
        format!("{worst:.2} s at worst"),
        "5.5 s",
        worst <= POLL_SECONDS + 0.5,
    );
    controller.metrics();
    controller.memory("VmHWM")
}

pub fn idle(report: &mut Report) {
    let world = world();
    let settled = || {
        let controller = start(&world, &world.plane.admin.url, "");
        until("it to be ready", || controller.is_ready());
        pause(3.0);
        controller
    };
    let before = settled();
    let alone = before.memory("VmHWM");
    report.row("Memory when idle", format!("{alone:.1} MiB"), "25 MiB", alone <= 25.0);
    let unrelated = |index| {
        json!({
            "kind": "ConfigMap",
            "metadata": {"name": format!("other-{index}")},
            "data": {"text": "x".repeat(4096)},
        })
    };
    create(&world, (0..5000).map(unrelated));
    let growth = settled().memory("VmHWM").max(before.memory("VmHWM")) - alone;
    report.row("5,000 unrelated ConfigMaps", format!("{growth:+.1} MiB"), "2 MiB", growth <= 2.0);
}

pub fn churn(report: &mut Report) {
    let world = world();
    let controller = start(&world, &world.plane.admin.url, UNLIMITED);
    let round = |index: usize| {
        populate(&world, index..index + 1, "10m");
        await_matched(&controller, 1000 * (index + 1));
        // The garbage collector would take a minute a round, at its default rate.
        ["mji", "bprof", "ConfigMap"].iter().for_each(|kind| world.delete(kind));
        until("the series to go", || !controller.metrics().contains("resource_namespace"));
        pause(1.0);
        controller.memory("VmRSS")
    };
    let memory: Vec<_> = (0..20).map(round).collect();
    let measured = format!("{:.1} MiB, then {:.1} MiB; no series left", memory[0], memory[19]);
    report.row("20,000 objects created and deleted", measured, "within 10%", memory[19] <= memory[0] * 1.1);
}

pub fn failover(report: &mut Report) {
    let world = world();
    let replica = || {
        start(&world, &world.plane.admin.url, &format!("--leader-elect --lease-namespace {SYSTEM_NAMESPACE}"))
    };
    let leads = |controller: &Controller| !controller.records("leading").is_empty();
    let lease = || world.plane.admin.get(&object_path(SYSTEM_NAMESPACE, "Lease/runwitness"));
    let (mut leader, mut worst) = (replica(), 0.0_f64);
    until("a leader", || leads(&leader));
    for _ in 0..3 {
        let standby = replica();
        until("the standby", || standby.is_ready());
        // The worst case: it dies just after a renewal.
        let before = lease();
        until("a renewal", || lease() != before);
        leader.signal(process::Signal::KILL);
        worst = worst.max(seconds(|| until("the standby to lead", || leads(&standby))));
        leader = standby;
    }
    report.row(
        "From a leader's death to its successor",
        format!("{worst:.1} s at worst"),
        "15 s",
        worst <= 15.0,
    );
}
