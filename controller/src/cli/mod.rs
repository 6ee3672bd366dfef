//! The command line: a module for each command, in folders by what it needs.

mod cluster;
mod files;
mod gate;
mod google;
mod jobs;
mod manifests;
mod options;
mod output;
mod process;
mod services;
mod variables;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::{
    cluster::{bind, doctor, export, history, run, status, wait},
    files::{describe, diff, info, render, set, validate, verify_receipt},
    google::{adopt, audit, observe, plan, prove, resolve, verify},
    output::{Exit, Failure, Outcome, Output},
    process::{block_on, interruptible},
    variables::with_variable,
};
use crate::disk;

/// Proves that one Cloud Run execution ran the reviewed configuration and succeeded. It never writes to the cloud.
#[derive(Parser)]
#[command(name = "runwitness", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one versioned JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Show what a region serves and runs, and what stands out
    #[command(after_help = "Exit: 0 no finding; 1 a finding; 2 something could not be read; 130 interrupted")]
    Audit(audit::Args),
    /// Prove a release: its migration succeeded, its image has the traffic, and it came second
    #[command(after_help = "Exit: 0 proven; 1 refuted; 2 unknown; 3 still under way; 130 interrupted")]
    Prove(prove::Args),
    /// Run the controller
    Run(run::Args),
    /// Check manifests offline, and report every problem
    Validate(validate::Args),
    /// Stamp a revision and images into manifests, in place
    Set(set::Args),
    /// Say what a change to manifests would do, offline
    #[command(after_help = "Exit: 0 same; 1 differs; 2 unreadable")]
    Diff(diff::Args),
    /// Render one bundle of the jobs given, without a cluster
    Render(render::Args),
    /// Write an object's current bundle from the cluster to a folder
    Export(export::Args),
    /// Name the execution that an observation is to follow
    Bind(bind::Args),
    /// Compare each job of a bundle, of manifests or of a job file with the deployed Job
    #[command(after_help = "Exit: 0 match; 1 drift, missing or public; 2 unknown; 130 interrupted")]
    Verify(verify::Args),
    /// Follow one execution to a verdict, without a cluster
    #[command(after_help = VERDICT_EXITS)]
    ObserveExecution(observe::Args),
    /// Follow an object until it is Ready or Stalled
    #[command(after_help = VERDICT_EXITS)]
    Wait(wait::Args),
    /// List every migration, service and preview, and what is wrong with it
    Status(status::Args),
    /// List or write the receipts that are kept for an observation
    History(history::Args),
    /// Check a signed receipt, offline
    #[command(after_help = "Exit: 0 proven; 1 not proven; 2 unreadable")]
    VerifyReceipt(verify_receipt::Args),
    /// Print the manifests that match an existing Job or service
    Adopt(adopt::Args),
    /// Print one stage of a runway.yaml as a ServiceIntent
    Resolve(resolve::Args),
    /// Plan each service and preview, without a cluster
    #[command(after_help = "Exit: 0 no change; 1 changes; 2 unknown or refused; 130 interrupted")]
    Plan(plan::Args),
    /// Draw and explain a stack, offline
    Describe(describe::Args),
    /// Check the CRDs, RBAC, credentials, read access and the controller
    Doctor(doctor::Args),
    /// Explain a diagnostic code
    Explain(info::Explain),
    /// Print the CustomResourceDefinitions
    Crds(info::Crds),
    /// Print a shell's completion script
    Completions(info::Completions),
}

const VERDICT_EXITS: &str =
    "Exit: 0 succeeded; 1 failed or cancelled; 2 unknown; 3 still running; 130 interrupted";

fn command() -> clap::Command {
    Cli::command().mut_args(with_variable).mut_subcommands(|command| command.mut_args(with_variable))
}

pub fn main() -> ExitCode {
    let mut command = command();
    let matches = command.try_get_matches_from_mut(std::env::args_os()).unwrap_or_else(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        if let Some(earlier) = variables::receipt_of_refused_line() {
            // The command fails in any case.
            let _ = disk::remove_receipt(&earlier);
        }
        // The message quotes the command line.
        let out = Output::new(false);
        error.render().to_string().lines().for_each(|line| out.note(line));
        std::process::exit(error.exit_code())
    });
    variables::note(&command, &matches);
    // Both last as long as the process, and work that runs aside may outlive the command.
    let cli: &'static Cli =
        Box::leak(Box::new(Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())));
    let out: &'static Output = Box::leak(Box::new(Output::new(cli.json)));
    let outcome = match &cli.command {
        Command::Audit(args) => block_on(interruptible(audit::run(args, out))),
        Command::Prove(args) => block_on(prove::run(args, out)),
        Command::Run(args) => block_on(run::run(args)),
        Command::Validate(args) => validate::run(args, out),
        Command::Set(args) => set::run(args, out),
        Command::Diff(args) => diff::run(args, out),
        Command::Status(args) => block_on(interruptible(status::run(args, out))),
        Command::Render(args) => render::run(args, out),
        Command::Export(args) => block_on(interruptible(export::run(args, out))),
        Command::Bind(args) => block_on(interruptible(bind::run(args, out))),
        Command::Verify(args) => block_on(interruptible(verify::run(args, out))),
        Command::ObserveExecution(args) => block_on(observe::run(args, out)),
        Command::Wait(args) => block_on(interruptible(wait::run(args, out))),
        Command::History(args) => block_on(interruptible(history::run(args, out))),
        Command::VerifyReceipt(args) => verify_receipt::run(args, out),
        Command::Adopt(args) => block_on(interruptible(adopt::run(args, out))),
        Command::Resolve(args) => block_on(interruptible(resolve::run(args, out))),
        Command::Plan(args) => block_on(interruptible(plan::run(args, out))),
        Command::Describe(args) => describe::run(args, out),
        Command::Doctor(args) => block_on(interruptible(doctor::run(args, out))),
        Command::Explain(args) => args.run(out),
        Command::Crds(args) => args.run(out),
        Command::Completions(args) => args.run(out),
    };
    ExitCode::from(outcome.unwrap_or_else(|failure| out.fail(&failure)) as u8)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_flag_has_its_help_and_all_but_evidence_their_variable() {
        let mut command = super::command();
        command.build();
        let flags = command.get_subcommands().flat_map(clap::Command::get_arguments);
        let flags: Vec<_> = flags.filter(|flag| flag.get_long().is_some_and(|long| long != "help")).collect();
        assert!(flags.len() > 50);
        for flag in flags {
            assert_eq!(flag.get_env().is_none(), flag.get_long() == Some("evidence"), "{flag}");
            assert!(flag.get_help().is_some(), "{flag}");
        }
    }
}
