//! `make demo`, `make bench`, the last step of `make test`, and the recording of a release.

mod bench;
mod demo;
mod fleet_bench;
mod manifest_bench;
mod playground;
mod service_bench;

use std::process::ExitCode;

use runwitness_testbed::{Desk, binary, items, read, release, text};

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let passed = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["demo"] => demo::run(false),
        ["demo", "--keep"] => demo::run(true),
        ["bench"] => bench::run(None),
        ["bench", name] => bench::run(Some(name)),
        ["codes", seen] => every_reason_was_produced(seen),
        ["freeze", released, folder] => {
            binary::use_released(released.as_ref());
            release::freeze(folder.as_ref());
            true
        }
        _ => {
            eprintln!("usage: testbed demo [--keep] | bench [NAME] | codes FILE | freeze BINARY FOLDER");
            false
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Compares the diagnostics table with the messages that the tests saw. Reasons that share a code are told
/// apart by their text.
fn every_reason_was_produced(seen: &str) -> bool {
    let (table, seen) = (Desk::default().run("runwitness explain --json").ok().json(), read(seen));
    let table = items(&table["diagnostics"]);
    let mut missing = 0;
    for entry in table {
        let start = format!("{}: {}", text(&entry["code"]), text(&entry["problem"]));
        if !seen.contains(&format!("{start}.")) && !seen.contains(&format!("{start} (")) {
            println!("no test produced {} {}", entry["code"], entry["reason"]);
            missing += 1;
        }
    }
    println!("{} of {} diagnostic reasons were produced by a test", table.len() - missing, table.len());
    !table.is_empty() && missing == 0
}
