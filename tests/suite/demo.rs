//! `make demo KEEP=1`, used as its own text says.

use crate::prelude::*;

#[test]
fn the_demo_ends_in_a_playground_where_every_tool_works() {
    let desk = Desk::default();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_testbed"));
    let mut demo = desk.spawn(command.args(["demo", "--keep"]));
    // Each part gets a wait of its own, since the whole tour is longer than one.
    for part in [
        "== After the shift",
        "== A rollback",
        "OutOfMemory",
        "== OpenTofu applies",
        "== The next release",
        "== A pull request",
    ] {
        demo.until(part, |demo| demo.log().contains(part).then_some(()));
    }
    let source = demo.until("the playground", |demo| {
        demo.log().lines().map(str::trim).find(|line| line.starts_with("source ")).map(str::to_owned)
    });

    let play = |commands: &str| {
        let script = format!("set -e\n{source}\n{commands}");
        Ran::of(process::hermetic("bash", &desk.path("")).env("PATH", "/usr/bin:/bin").arg("-c").arg(script))
    };
    let gate = "gcloud run jobs replace job.yaml\n\
        run=$(gcloud run jobs execute billing-migrate --async --format 'value(metadata.name)')\n\
        runwitness observe-execution --job-file job.yaml --project demo-project --region us-central1 --execution $run --timeout 1m";
    play(&format!("executions_end TimedOut\n{gate}")).exits(1, "Logs: ");
    play(&format!("executions_end Succeeded\n{gate}")).exits(0, "Succeeded");
    play("executions_end Badly").exits(1, "OutOfMemory");
    play("kubectl get exo\nrunwitness status\ntofu -chdir=root plan -detailed-exitcode")
        .exits(0, "exo/migrate");
}
