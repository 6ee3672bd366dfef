//! The command line: a module for each command, in folders by what it needs.

mod cluster;
mod files;
mod gate;
mod google;
mod help;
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

/// Proves a release on Cloud Run. It never writes to the cloud.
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
    Audit(audit::Args),
    /// Prove that an image was migrated, serves, and came second
    Prove(prove::Args),
    /// Run the controller
    Run(run::Args),
    /// Check manifests offline, and report every problem
    Validate(validate::Args),
    /// Stamp a revision and images into manifests, in place
    Set(set::Args),
    /// Say what a change to manifests would do, offline
    Diff(diff::Args),
    /// Render one bundle of the jobs given, without a cluster
    Render(render::Args),
    /// Write an object's current bundle from the cluster to a folder
    Export(export::Args),
    /// Name the execution that an observation is to follow
    Bind(bind::Args),
    /// Compare the deployed Job with what was reviewed
    Verify(verify::Args),
    /// Follow one execution to a verdict, without a cluster
    ObserveExecution(observe::Args),
    /// Follow an object until it is Ready or Stalled
    Wait(wait::Args),
    /// List every migration, service and preview, and what is wrong with it
    Status(status::Args),
    /// List or write the receipts in a cluster or a folder
    History(history::Args),
    /// Check a signed receipt, to gate the next environment
    VerifyReceipt(verify_receipt::Args),
    /// Print the manifests that match an existing Job or service
    Adopt(adopt::Args),
    /// Print one stage of a runway.yaml as a ServiceIntent
    Resolve(resolve::Args),
    /// Plan each service and preview, without a cluster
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

fn command() -> clap::Command {
    help::arranged(command_without_help())
}

fn command_without_help() -> clap::Command {
    Cli::command().mut_args(with_variable).mut_subcommands(|command| command.mut_args(with_variable))
}

pub fn main() -> ExitCode {
    // Arranging the help takes a good part of a quick command's time, so only a line that needs it pays for it.
    let mut parser = command_without_help();
    let parsed =
        parser.try_get_matches_from_mut(std::env::args_os()).or_else(|_| command().try_get_matches());
    let matches = parsed.unwrap_or_else(|error| {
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
    variables::note(&parser, &matches);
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
    fn every_command_is_in_a_group_and_its_short_help_fits_on_a_screen() {
        let mut command = super::command();
        let overview = command.render_help().to_string();
        for command in command.get_subcommands_mut().filter(|command| command.get_name() != "help") {
            let (name, help) = (command.get_name().to_owned(), command.render_help().to_string());
            assert!(overview.contains(&format!("\n  {name} ")), "{name}");
            assert!(help.contains(&format!("runwitness {name}")) && help.lines().count() <= 24, "{help}");
        }
    }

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
