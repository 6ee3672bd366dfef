//! `make demo`, `make bench`, the last step of `make test`, and the recording of a release.

mod bench;
mod demo;
mod fleet_bench;

use std::process::ExitCode;

use runwitness_testbed::{Desk, binary, checks::codes, read, release};

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let passed = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["demo"] => demo::run(false),
        ["demo", "--keep"] => demo::run(true),
        ["bench"] => bench::run(None),
        ["bench", name] => bench::run(Some(name)),
        ["codes", seen] => every_code_was_produced(seen),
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

/// Compares the diagnostics table with the codes that the tests saw the product give.
fn every_code_was_produced(seen: &str) -> bool {
    let table = codes(&Desk::default().run("runwitness explain").ok().stdout);
    let missing = &table - &codes(&read(seen));
    println!("{} of {} diagnostic codes were produced by a test", table.len() - missing.len(), table.len());
    missing.iter().for_each(|code| println!("no test produced {code}"));
    !table.is_empty() && missing.is_empty()
}
