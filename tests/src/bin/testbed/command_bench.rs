//! `prove` and `audit`, beside the gcloud commands that would answer the same questions.

use std::time::Duration;

use runwitness_samples::short;
use runwitness_testbed::{fixtures::*, simulator::Outcome, *};

use crate::bench::{Report, medians_in_turns, seconds};

const REPLY_TIME: Duration = Duration::from_millis(100);

/// The seconds that a command takes, and its peak memory in MiB.
fn measured(desk: &Desk, line: &str) -> (f64, f64) {
    // The testbed builds the binary when it first makes a command, so that is done before the clock starts.
    let mut command = desk.command(line);
    let mut peak = 0.0_f64;
    let took = seconds(|| {
        let mut running = desk.spawn(&mut command);
        while running.ended().is_none() {
            peak = peak.max(running.memory("VmHWM"));
            pause(0.005);
        }
        assert_eq!(running.wait(), 0, "{:?}", running.log().lines().rev().take(5).collect::<Vec<_>>());
    });
    (took, peak)
}

/// How many instructions a command runs. Other work on the machine does not change that.
fn count_instructions(desk: &Desk, line: &str, exit: i32) -> f64 {
    desk.run(&format!("valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file=counts {line}"))
        .exits(exit, "");
    let counts = desk.read("counts");
    counts.lines().find_map(|line| line.strip_prefix("summary: ")).unwrap().parse().unwrap()
}

fn deploy(desk: &Desk, service: &str, image: &str) {
    desk.google.put_service(service, json!({"template": {"containers": [{"image": image}]}}));
}

/// A release behind `history` executions. It gives the line that proves it.
fn released(desk: &Desk, history: usize) -> String {
    desk.google.deploy(JOB, job());
    (0..history).for_each(|_| drop(desk.google.executed(JOB, Outcome::Succeeded)));
    deploy(desk, SERVICE, IMAGE);
    // Those runs are of earlier releases, so none can still be going.
    desk.google.pass(Duration::from_secs(24 * 3600));
    let tagged = format!("{REPOSITORY}:v2");
    desk.google.push(&tagged, "next");
    desk.google.deploy(JOB, job().with(&format!("{CONTAINER}/image"), &*tagged));
    desk.google.executed(JOB, Outcome::Succeeded);
    desk.google.pass_a_minute();
    deploy(desk, SERVICE, &tagged);
    format!("runwitness prove --image {tagged} --job {} --service {}", short(JOB), short(SERVICE))
}

pub fn prove(report: &mut Report) {
    let desk = Desk::default();
    let line = released(&desk, 600);
    desk.google.state().latency = REPLY_TIME;
    let (took, memory) = measured(&desk, &line);
    let (reads, reply_times) = (desk.google.reads("").len(), took / REPLY_TIME.as_secs_f64());
    let figures = format!("{reads} reads, {reply_times:.1} reply times");
    report.row(
        "prove, behind 600 executions",
        figures,
        "8 reads, 5 reply times",
        reads <= 8 && reply_times <= 5.0,
    );

    let revision = text(&desk.google.resource(SERVICE)["trafficStatuses"][0]["revision"]).to_owned();
    let theirs = [
        format!("jobs describe {}", short(JOB)),
        format!("jobs executions list --job {} --limit 50", short(JOB)),
        format!("services describe {}", short(SERVICE)),
        format!("revisions describe {revision}"),
    ];
    let theirs = seconds(|| {
        theirs.iter().for_each(|line| drop(desk.run(&format!("gcloud run {line} --format json")).ok()))
    });
    report.row(
        "The same, beside four gcloud commands",
        format!("{took:.2} s beside {theirs:.2} s"),
        "faster",
        took < theirs,
    );

    poll(report, &desk, &line);

    // A rerun after as many runs again reads the whole history, to find the migration that came first.
    let longer = Desk::default();
    let line = released(&longer, 0);
    (0..6000).for_each(|_| drop(longer.google.executed(JOB, Outcome::Succeeded)));
    let (_, more) = measured(&longer, &format!("{line} --reads-per-minute 0"));
    report.row(
        "prove's memory, paging through 6,000",
        format!("{more:.0} MiB beside {memory:.0} MiB"),
        "no growth",
        more <= memory + 4.0,
    );
}

/// What `prove` reads while a run is going and nothing changes.
fn poll(report: &mut Report, desk: &Desk, line: &str) {
    const POLLS: usize = 10;
    (desk.google.state().latency, desk.google.state().settles_at_once) = (Duration::ZERO, true);
    desk.google.execute(JOB);
    let _waiting = desk.spawn(&mut desk.command(&format!("{line} --poll-interval 200ms")));
    let calls_of_poll = |count: usize| {
        until("a poll", || desk.google.reads("/executions/").len() >= count);
        pause(0.1);
        (desk.google.reads("/executions/").len(), desk.google.reads("").len())
    };
    let ((polls_before, reads_before), (polls, reads)) = (calls_of_poll(1), calls_of_poll(1 + POLLS));
    let each = (reads - reads_before) as f64 / (polls - polls_before) as f64;
    report.row(
        "A poll of prove, with a Job, a service and a run that is going",
        format!("{each:.1} reads"),
        "3 reads",
        each <= 3.0,
    );
}

/// How the work of `--service-file` grows with its services, and with the variables that differ.
pub fn service_files(report: &mut Report) {
    let instructions = |services: usize, variables: usize| {
        let desk = Desk::default();
        desk.google.state().quota = Some(usize::MAX);
        let service = |index: usize, value: &str| {
            let env: Vec<_> =
                (0..variables).map(|at| json!({"name": format!("V{at}"), "value": value})).collect();
            json!({"name": format!("{PLACE}/services/app-{index}"), "template": {"containers": [{"image": IMAGE, "env": env}]}})
        };
        desk.google.state().accepts_any_service = true;
        for live in (0..services).map(|index| service(index, "live")) {
            desk.google.put_service(text(&live["name"]), live.clone());
        }
        desk.write(
            "services.json",
            (0..services).map(|index| service(index, "kept")).collect::<Value>().to_string(),
        );
        count_instructions(
            &desk,
            "runwitness prove --service-file services.json --reads-per-minute 0 --timeout 1h",
            1,
        )
    };
    for (work, few, many) in [
        ("--service-file with 100, then 1,000, services", (100, 1), (1000, 1)),
        ("--service-file with 400, then 4,000, variables that differ", (1, 400), (1, 4000)),
    ] {
        let growth = instructions(many.0, many.1) / instructions(few.0, few.1);
        report.row(work, format!("{growth:.1} times the instructions"), "12 times", growth <= 12.0);
    }
}

/// A region of so many Jobs and services, with 50 executions of each Job. It gives the flags that name them all.
fn region(desk: &Desk, size: usize) -> String {
    desk.google.state().quota = Some(usize::MAX);
    let names: Vec<_> = (0..size).map(|index| format!("app-{index}")).collect();
    for name in &names {
        let job_name = format!("{PLACE}/jobs/{name}");
        desk.google.deploy(&job_name, job());
        (0..50).for_each(|_| drop(desk.google.executed(&job_name, Outcome::Succeeded)));
        deploy(desk, &format!("{PLACE}/services/{name}"), IMAGE);
    }
    format!("--job {}", names.join(","))
}

pub fn audit(report: &mut Report) {
    let desk = Desk::default();
    let every_job = region(&desk, 200);
    let lists = ["jobs list", "services list", "revisions list", "jobs executions list"];
    let theirs = seconds(|| {
        lists.iter().for_each(|list| drop(desk.run(&format!("gcloud run {list} --format json")).ok()))
    });
    let medians = medians_in_turns(5, ["", &every_job], |flags| {
        desk.google.state().calls.clear();
        let (took, memory) = measured(&desk, &format!("runwitness audit {flags}"));
        (took, memory, desk.google.reads("").len())
    });
    let works = ["audit of 200 Jobs and 200 services", "The same, with all 10,000 executions"];
    for (work, (took, memory, reads)) in works.into_iter().zip(medians) {
        let figures = format!(
            "{took:.2} s beside {theirs:.1} s: {:.0}× faster, {reads} reads, {memory:.0} MiB",
            theirs / took
        );
        report.row(work, figures, "100×, 64 MiB", theirs / took >= 100.0 && memory <= 64.0);
    }
    picture(report, &desk, &every_job);
    audit_growth(report, &desk, &every_job);
}

fn picture(report: &mut Report, desk: &Desk, every_job: &str) {
    let line =
        |format| format!("runwitness audit {every_job} --since 7d --format {format} --reads-per-minute 0");
    let [(of_text, _), (took, memory)] =
        medians_in_turns(3, ["text", "html"].map(line), |it| measured(desk, it));
    let page = desk.run(&line("html")).ok().stdout;
    desk.write("audit.html", &page);
    // Chromium does not start as root with its sandbox.
    let sandbox = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    let browser = format!(
        "chromium --headless {sandbox} --user-data-dir=chromium --no-first-run --disable-gpu --disable-quic \
         --disable-background-networking --disable-component-update --disable-sync --dump-dom audit.html"
    );
    let opened =
        seconds(|| assert_eq!(desk.run(&browser).ok().stdout.matches("class=\"run").count(), 10_000));
    let figures = format!(
        "{took:.2} s beside {of_text:.2} s for the text, {memory:.0} MiB. The file has {:.1} MB, and Chromium opens it in {opened:.1} s",
        page.len() as f64 / 1e6
    );
    report.row("Its picture", figures, "2 times", took < 2.0 * of_text);
}

/// The controller's first audit of 1,000 services, and its later ones.
pub fn continuous_audit(report: &mut Report) {
    let world = World::default();
    world.google.state().quota = Some(usize::MAX);
    let service = |index| format!("{PLACE}/services/app-{index}");
    (0..1000).for_each(|index| deploy(&world, &service(index), IMAGE));
    let controller =
        world.controller(&format!("--audit {PROJECT}/{REGION} --audit-interval 10s --reads-per-minute 0"));
    let reads_of_next_audit = || {
        let last = controller.metric(&["audit_last_success"]);
        until("an audit", || controller.metric(&["audit_last_success"]) > last);
        std::mem::take(&mut world.google.state().calls).iter().filter(|call| call.is_witness()).count()
    };
    until("the first audit", || controller.metric(&["audit_last_success"]) > 0.0);
    let first = world.google.reads("").len();
    world.google.state().calls.clear();
    let quiet = reads_of_next_audit();
    (0..10).for_each(|index| {
        deploy(&world, &service(index), &world.google.push(&format!("{REPOSITORY}:v2"), "v2"))
    });
    let changed = reads_of_next_audit();
    let memory = controller.memory("VmHWM");
    report.row(
        "run --audit on 1,000 services",
        format!("{first} reads at first, then {quiet}, and {changed} after 10 deploys. {memory:.0} MiB"),
        "the lists, and what changed",
        quiet <= 25 && changed <= quiet + 20 && memory <= 64.0,
    );
}

/// Time moves too much between runs to tell ten times from twelve. So reads and instructions have the close limit.
fn audit_growth(report: &mut Report, smaller: &Desk, every_job: &str) {
    // The read budget would hide how the work itself grows.
    let line = |flags: &str| format!("runwitness audit {flags} --reads-per-minute 0");
    let larger = Desk::default();
    let sides = [(smaller, line(every_job)), (&larger, line(&region(&larger, 2000)))];

    let [(few_instructions, few_reads), (instructions, reads)] = sides.each_ref().map(|(desk, line)| {
        desk.google.state().calls.clear();
        (count_instructions(desk, line, 0), desk.google.reads("").len())
    });
    let more_instructions = instructions / few_instructions;
    report.row(
        "The work of ten times as much",
        format!("{reads} reads beside {few_reads}, {more_instructions:.2} times the instructions"),
        "10 and 11 times",
        reads <= 10 * few_reads && more_instructions <= 11.0,
    );

    let [(of_smaller, _), (took, memory)] = medians_in_turns(3, sides, |(desk, line)| measured(desk, line));
    let longer = took / of_smaller;
    report.row(
        "Its time",
        format!("{took:.1} s beside {of_smaller:.1} s: {longer:.1} times as long, {memory:.0} MiB"),
        "15 times",
        longer <= 15.0,
    );
}
