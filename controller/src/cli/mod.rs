//! The command line: a module for each command, in folders by what it needs.

mod claims;
mod cluster;
mod commands;
mod files;
mod gate;
mod google;
mod help;
mod jobs;
mod manifests;
mod options;
mod output;
mod process;
mod refused;
mod release;
mod variables;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use runwitness_core::Diagnostic::Internal;

use self::{
    commands::{COMMANDS, Entry},
    output::{Exit, Failure, Outcome, Output},
    variables::with_variable,
};

/// Proves a release on Cloud Run. It never writes to the cloud.
#[derive(Parser)]
#[command(name = "runwitness", version, subcommand_required = true, arg_required_else_help = true)]
struct Cli {
    /// Print one versioned JSON object
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

/// Every command, with its help.
fn command() -> clap::Command {
    help::arranged(parser_of(COMMANDS))
}

fn parser_of<'a>(commands: impl IntoIterator<Item = &'a Entry>) -> clap::Command {
    Cli::command()
        .mut_args(|flag| with_variable("", flag))
        .subcommands(commands.into_iter().map(Entry::parser))
}

pub fn main() -> ExitCode {
    // Building every command and its help takes a good part of a quick command's time. So a line is first read
    // with only the commands that it names. One that is wrong, or asks for help, is read again with them all.
    let words: Vec<_> = std::env::args_os().collect();
    let mut parser = parser_of(COMMANDS.iter().filter(|entry| words.iter().any(|word| word == entry.name)));
    let parsed = parser.try_get_matches_from_mut(&words).or_else(|_| command().try_get_matches_from(&words));
    let matches = parsed.unwrap_or_else(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        refused::remove_earlier_receipt(&words);
        let out = Output::new(false);
        refused::message(&error, &words).lines().for_each(|line| out.note(line));
        std::process::exit(error.exit_code())
    });
    variables::note(&parser, &matches);
    // It lasts as long as the process, since work that runs aside may outlive the command.
    let out: &'static Output = Box::leak(Box::new(Output::new(matches.get_flag("json"))));
    let chosen = matches.subcommand().and_then(|(name, line)| {
        let entry = COMMANDS.iter().find(|entry| entry.name == name)?;
        Some((entry, line))
    });
    let outcome = match chosen {
        Some((entry, line)) => match variables::refuse_those_that_weaken(&parser, entry.name, line) {
            Ok(()) => (entry.run)(line, out),
            Err(problem) => {
                refused::remove_earlier_receipt(&words);
                Err(problem.into())
            }
        },
        None => Err(Internal.into()),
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
    fn every_flag_has_its_help_and_is_classed_as_weakening_or_not() {
        let mut command = super::command();
        command.build();
        let mut count = 0;
        for command in command.get_subcommands() {
            for flag in command.get_arguments() {
                let Some(long) = flag.get_long().filter(|long| *long != "help") else { continue };
                assert!(super::variables::class_of(command.get_name(), long).is_some(), "class --{long}");
                assert!(flag.get_help().is_some(), "{flag}");
                count += 1;
            }
        }
        assert!(count > 50);
    }
}
