//! runwitness: the controller and its command line. It fetches, asks core to decide, and writes.

mod backoff;
mod cli;
mod cluster;
mod disk;
mod google;
mod reconcile;
mod runtime;
mod signing;
mod telemetry;

fn main() -> std::process::ExitCode {
    cli::main()
}
