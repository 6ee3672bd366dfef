//! The benchmarks of `docs/performance.md`. Each pair runs side by side, against one simulator.

use std::time::Instant;

use runwitness_testbed::{fixtures::*, simulator::Outcome, *};

use crate::{command_bench, fleet_bench, manifest_bench, releases_bench, service_bench};

/// Prints each figure beside its target, and remembers a miss.
#[derive(Default)]
pub struct Report {
    missed: bool,
}

impl Report {
    pub fn row(&mut self, work: &str, measured: String, target: &str, met: bool) {
        println!("| {work} | {measured} | {target} | {} |", if met { "met" } else { "MISSED" });
        self.missed |= !met;
    }
}

pub fn run(wanted: &str) -> bool {
    type Benchmark = fn(&mut Report);
    let all: [(&str, Benchmark); 18] = [
        ("prove", command_bench::prove),
        ("service-files", command_bench::service_files),
        ("audit", command_bench::audit),
        ("continuous-audit", command_bench::continuous_audit),
        ("verify", verify),
        ("observe", observe),
        ("manifests", manifest_bench::manifests),
        ("validate", manifest_bench::validate),
        ("idle", fleet_bench::idle),
        ("hundreds", fleet_bench::hundreds),
        ("thousand", fleet_bench::thousand),
        ("job-form", fleet_bench::job_form),
        ("ten-thousand", fleet_bench::ten_thousand),
        ("observations", fleet_bench::observations),
        ("releases", releases_bench::releases),
        ("services", service_bench::services),
        ("failover", fleet_bench::failover),
        ("churn", fleet_bench::churn),
    ];
    let chosen: Vec<_> = all.iter().filter(|(name, _)| wanted == "all" || wanted == *name).collect();
    if chosen.is_empty() {
        eprintln!("the benchmarks are: all, {}", all.map(|(name, _)| name).join(", "));
        return false;
    }
    let mut report = Report::default();
    chosen.iter().for_each(|(_, benchmark)| benchmark(&mut report));
    !report.missed
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// Measures two sides in turns, so many times each, and gives the median of each.
pub fn medians_in_turns<Side, Figure: Copy + PartialOrd>(
    rounds: usize,
    sides: [Side; 2],
    measure: impl Fn(&Side) -> Figure,
) -> [Figure; 2] {
    let rounds: Vec<_> = (0..rounds).map(|_| sides.each_ref().map(&measure)).collect();
    [0, 1].map(|side| {
        let mut figures: Vec<_> = rounds.iter().map(|round| round[side]).collect();
        figures.sort_by(|a, b| a.partial_cmp(b).unwrap());
        figures[figures.len() / 2]
    })
}

/// The median times of two commands.
fn side_by_side(desk: &Desk, rounds: usize, ours: &str, theirs: &str) -> [f64; 2] {
    medians_in_turns(rounds, [ours, theirs], |line| {
        let mut command = desk.command(line);
        seconds(|| drop(Ran::of(&mut command).ok()))
    })
}

fn faster(report: &mut Report, work: &str, [ours, theirs]: [f64; 2], factor: f64) {
    let measured = format!("{:.0} ms beside {theirs:.2} s: {:.0}× faster", ours * 1000.0, theirs / ours);
    report.row(work, measured, &format!("{factor}×"), theirs / ours >= factor);
}

fn verify(report: &mut Report) {
    let desk = Desk::default();
    desk.google.state().quota = Some(usize::MAX);
    desk.render(&Fleet::new(PROJECT, 200).manifests());
    desk.tofu_apply();
    let ours = "runwitness verify --bundle-dir bundle --parity owned --reads-per-minute 0";
    faster(
        report,
        "verify of 200 jobs",
        side_by_side(&desk, 5, ours, "tofu -chdir=root plan -refresh-only"),
        50.0,
    );
}

fn observe(report: &mut Report) {
    /// A run of a few milliseconds is easily disturbed.
    const ROUNDS: usize = 21;
    let desk = Desk::default();
    desk.render(&[profile(), intent()]);
    desk.google.deploy(JOB, job());
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let ours =
        format!("runwitness observe-execution --bundle-dir bundle --job migrate --execution {execution}");
    let theirs = format!(
        "gcloud run jobs executions describe {} --format json",
        execution.rsplit('/').next().unwrap()
    );
    faster(report, "observe-execution", side_by_side(&desk, ROUNDS, &ours, &theirs), 40.0);

    // A file as it is usually kept costs two more reads: its tag, and the number in the default account's name.
    desk.write("job.yaml", read(repository("tests/fixtures/job.yaml")));
    desk.google.push(&format!("{REPOSITORY}:v1"), "build");
    desk.google.deploy(JOB, runwitness_samples::v1::job_as_v2(&yaml(&desk.read("job.yaml"))[0]));
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let ours = format!(
        "runwitness observe-execution --job-file job.yaml --project {PROJECT} --region {REGION} --execution {execution}"
    );
    faster(report, "observe-execution --job-file", side_by_side(&desk, ROUNDS, &ours, &theirs), 100.0);
}
