//! What `make demo KEEP=1` leaves up: a shell's settings for every tool, and executions that end as chosen.

use std::time::Duration;

use runwitness_testbed::{simulator::Outcome, *};

const OUTCOMES: [Outcome; 7] = [
    Outcome::Succeeded,
    Outcome::Failed,
    Outcome::OutOfMemory,
    Outcome::TimedOut,
    Outcome::InternalError,
    Outcome::Killed,
    Outcome::Cancelled,
];
const RUNS_FOR: Duration = Duration::from_secs(3);

pub fn run(world: &World, metrics: &str) -> ! {
    world.write("outcome", "Succeeded");
    world.write("playground.sh", settings(world));
    println!(
        "\nIt is still up. In another terminal:\n\n  source {}\n\n\
         That shell's gcloud, tofu, kubectl and runwitness then reach only this playground. Try:\n\n  \
         runwitness audit\n  runwitness status\n  executions_end OutOfMemory\n  \
         gcloud run jobs execute billing-migrate --async\n  curl http://{metrics}/metrics\n\n\
         Ctrl-C here stops it and cleans up.",
        world.path("playground.sh").display(),
    );
    loop {
        let chosen = std::fs::read_to_string(world.path("outcome")).unwrap_or_default();
        if let Some(outcome) = OUTCOMES.into_iter().find(|outcome| format!("{outcome:?}") == chosen.trim()) {
            world.google.state().script = Some((outcome, RUNS_FOR));
        }
        pause(0.05);
    }
}

fn settings(world: &World) -> String {
    let quoted = |text: &std::ffi::OsStr| format!("'{}'", text.to_string_lossy().replace('\'', r"'\''"));
    let mut script = String::new();
    for (name, value) in world.command("sh").get_envs().filter(|(name, _)| *name != "HOME") {
        script += &format!("export {}={}\n", name.display(), quoted(value.unwrap_or_default()));
    }
    let (folder, outcome) = (quoted(world.path("").as_os_str()), quoted(world.path("outcome").as_os_str()));
    let names = OUTCOMES.map(|outcome| format!("{outcome:?}")).join("|");
    script
        + &format!(
            "cd {folder}\n\
             executions_end() {{\n  case $1 in\n    {names}) echo \"$1\" >{outcome} ;;\n    \
             *) echo 'usage: executions_end {names}' >&2; return 1 ;;\n  esac\n}}\n"
        )
}
