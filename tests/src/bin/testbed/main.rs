//! `make demo`, `make bench`, the last step of `make test`, and the recording of a release.

mod bench;
mod command_bench;
mod demo;
mod demo_week;
mod fleet_bench;
mod manifest_bench;
mod playground;
mod releases_bench;
mod service_bench;

use std::process::ExitCode;

use runwitness_testbed::{Desk, binary, items, read, release, text};
use serde_json::Value;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let passed = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["demo"] => demo::run(false),
        ["demo", "--keep"] => demo::run(true),
        ["bench", name, measured] => {
            binary::use_released(measured.as_ref());
            bench::run(name)
        }
        ["codes", seen] => every_reason_was_produced(seen),
        ["freeze", released, folder] => {
            binary::use_released(released.as_ref());
            release::freeze(folder.as_ref());
            true
        }
        _ => {
            eprintln!("usage: testbed demo [--keep] | bench NAME BINARY | codes FILE | freeze BINARY FOLDER");
            false
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Compares the diagnostics table with the messages that the tests saw.
fn every_reason_was_produced(seen: &str) -> bool {
    let (table, seen) = (Desk::default().run("runwitness explain --json").ok().json(), read(seen));
    let table = items(&table["diagnostics"]);
    let mut missing = 0;
    for entry in table {
        let code = format!("{}: ", text(&entry["code"]));
        let mut messages = seen.split(&code).skip(1);
        if !messages.any(|message| entry_of(message, &entry["code"], table) == Some(entry)) {
            println!("no test produced {} {}", entry["code"], entry["reason"]);
            missing += 1;
        }
    }
    println!("{} of {} diagnostic reasons were produced by a test", table.len() - missing, table.len());
    !table.is_empty() && missing == 0
}

/// Reasons that share a code are told apart by their text. Only a code's first reason may give its detail alone.
fn entry_of<'a>(message: &str, code: &Value, table: &'a [Value]) -> Option<&'a Value> {
    let mut entries = table.iter().filter(|entry| entry["code"] == *code);
    let opens_message = |entry: &&Value| {
        let rest = message.strip_prefix(text(&entry["problem"]));
        rest.is_some_and(|rest| rest.starts_with('.') || rest.starts_with(" ("))
    };
    match entries.clone().find(opens_message) {
        None if is_detail(message) => entries.next(),
        found => found,
    }
}

/// A detail opens with a path or a flag, and the table's sentences with a capital.
fn is_detail(message: &str) -> bool {
    !message.starts_with(char::is_uppercase)
}
