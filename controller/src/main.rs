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

/// An audit makes and drops millions of small values, and the system's allocator spends half its time on them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
