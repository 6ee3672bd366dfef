//! Many Releases: what they cost while nothing changes, and how soon a change shows.

use runwitness_testbed::{fixtures::*, simulator::Outcome, *};

use crate::{
    bench::{Report, seconds},
    fleet_bench::{UNLIMITED, create, start, world},
};

const IN_A_PROJECT: usize = 1000;
/// The shortest that is allowed. The cost of one interval does not depend on its length.
const INTERVAL: f64 = 10.0;
/// Checks come a little sooner than the interval. Only a whole number of rounds has as many for every region.
const ROUND: f64 = 0.9 * INTERVAL;
const ROUNDS: f64 = 8.0;

fn place(project: usize) -> String {
    format!("projects/project-{project}/locations/{REGION}")
}

fn migrate_and_deploy(world: &World, project: usize, apps: std::ops::Range<usize>, image: &str) {
    for name in apps.clone().map(|app| format!("{}/jobs/app-{app}", place(project))) {
        world.google.deploy(&name, job().with(&format!("{CONTAINER}/image"), image));
        world.google.executed(&name, Outcome::Succeeded);
    }
    pause(0.6);
    for name in apps.map(|app| format!("{}/services/app-{app}", place(project))) {
        world.google.put_service(&name, json!({"template": {"containers": [{"image": image}]}}));
    }
}

/// A cluster with the Releases of so many projects, all proven. That first look at each has no read budget.
fn proven_world(projects: usize) -> World {
    let world = world();
    let count = projects * IN_A_PROJECT;
    for project in 0..projects {
        migrate_and_deploy(&world, project, 0..IN_A_PROJECT, IMAGE);
        create(&world, (0..IN_A_PROJECT).map(|app| {
            let member = json!([{"name": format!("app-{app}")}]);
            let spec = json!({"project": format!("project-{project}"), "region": REGION, "image": IMAGE, "migrations": member, "services": member, "interval": "10s"});
            manifest("Release", &format!("app-{project}-{app}"), spec)
        }));
    }
    let controller = start(&world, &world.plane.admin.url, UNLIMITED);
    let ready = || controller.metric(&["release_info{", r#"ready="True""#]) as usize;
    while controller.log().matches(r#""state":"Proven""#).count() < count || ready() < count {
        pause(2.0);
    }
    println!("({count} new Releases were proven at a peak of {:.0} MiB)", controller.memory("VmHWM"));
    drop(controller);
    world
}

struct Idle {
    controller: Controller,
    reads: f64,
    cpu_seconds: f64,
    writes: usize,
}

/// The reads of the project's most costly round. A round is a burst, and the first and last may be cut short.
fn reads_in_a_round(world: &World, project: usize) -> usize {
    let reads = world.google.reads(&format!("/project-{project}/"));
    let times: Vec<_> = reads.iter().filter_map(|call| call.at).collect();
    let rounds = times.chunk_by(|earlier, later| later.duration_since(*earlier).as_secs_f64() < ROUND / 2.0);
    rounds.map(<[_]>::len).max().expect("the project was read")
}

/// Restarts the controller on its default read budget, and gives the cost of one round of checks.
fn idle(world: &World, projects: usize) -> Idle {
    let controller = start(world, &world.proxy.url, "");
    pause(2.0 * INTERVAL);
    world.google.state().calls.clear();
    let before = controller.cpu_seconds();
    pause(ROUNDS * ROUND);
    Idle {
        cpu_seconds: (controller.cpu_seconds() - before) / ROUNDS,
        reads: (0..projects).map(|project| reads_in_a_round(world, project)).sum::<usize>() as f64,
        writes: world.proxy.writes().len(),
        controller,
    }
}

pub fn releases(report: &mut Report) {
    let (world, large_world) = (proven_world(1), proven_world(10));
    // Both run at the same time, since the machine's speed drifts by more than the difference that is looked for.
    let (few, many) = std::thread::scope(|scope| {
        let many = scope.spawn(|| idle(&large_world, 10));
        (idle(&world, 1), many.join().unwrap())
    });
    let large_peak = many.controller.memory("VmHWM");
    drop((many.controller, large_world));
    report.row(
        "1,000 Releases: reads in a round of checks",
        format!("{:.0}", few.reads),
        "50",
        few.reads <= 50.0,
    );
    report.row("A restart, and ten rounds", format!("{} writes", few.writes), "0", few.writes == 0);

    let off = json!({"scaling": {"scalingMode": "MANUAL"}});
    let slowest = (0..3).map(|app| {
        world.google.put_service(&format!("{}/services/app-{app}", place(0)), off.clone());
        seconds(|| drop(world.reaches(&format!("rel/app-0-{app}"), "Drifted")))
    });
    let took = slowest.fold(0.0, f64::max);
    report.row(
        "A change shows, at the latest",
        format!("{took:.1} s"),
        "10 s, one interval",
        took <= INTERVAL,
    );
    let next = world.google.push(&format!("{REPOSITORY}:v2"), "next");
    world.edit("rel/app-0-9", json!({"image": next}));
    world.reaches("rel/app-0-9", "NeverRan");
    migrate_and_deploy(&world, 0, 9..10, &next);
    let took = seconds(|| drop(world.reaches("rel/app-0-9", "Proven")));
    report.row("A release that is under way shows", format!("{took:.1} s"), "10 s, two polls", took <= 10.0);
    let peak = few.controller.memory("VmHWM");
    report.row("Their peak memory", format!("{peak:.0} MiB"), "64 MiB", peak <= 64.0);

    let growth = [many.reads / few.reads, many.cpu_seconds / few.cpu_seconds, large_peak / peak];
    let measured = format!(
        "{:.1}× the reads, {:.1}× the CPU, {:.1}× the memory, {} writes",
        growth[0], growth[1], growth[2], many.writes
    );
    // The larger heap is slower to allocate from, and times are noisy. So CPU time has a wider limit than the counts.
    let is_linear = growth[0] <= 10.0 && growth[1] <= 13.0 && growth[2] <= 10.0;
    report.row(
        "10,000 in ten projects",
        measured,
        "10× the reads, 13× the CPU, 10× the memory",
        is_linear && many.writes == 0,
    );
}
