//! The `RUNWITNESS_*` variable of each flag.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use clap::{Arg, ArgAction, ArgMatches, builder::BoolishValueParser, parser::ValueSource};
use runwitness_core::{Diagnostic::InvalidOption, Problem, source::asked::Variables};

/// A variable is easily left over from another step, so none may put a file in the place of Google.
const WITHOUT_VARIABLE: &str = "evidence";

static IN_USE: OnceLock<Variables> = OnceLock::new();

/// Gives a flag its `RUNWITNESS_*` variable.
pub fn with_variable(arg: Arg) -> Arg {
    let Some(long) = arg.get_long().filter(|long| *long != WITHOUT_VARIABLE) else { return arg };
    let variable = Variables::variable_of(long);
    let arg = arg.env(variable).hide_env_values(true);
    if matches!(arg.get_action(), ArgAction::SetTrue) {
        arg.value_parser(BoolishValueParser::new())
    } else {
        arg
    }
}

/// Notes which flags of the command line got their values from variables.
pub fn note(command: &clap::Command, matches: &ArgMatches) {
    let Some((name, matches)) = matches.subcommand() else { return };
    let flags = command.find_subcommand(name).into_iter().flat_map(clap::Command::get_arguments);
    let given =
        flags.filter(|flag| matches.value_source(flag.get_id().as_str()) == Some(ValueSource::EnvVariable));
    IN_USE.get_or_init(|| Variables::of(given.filter_map(Arg::get_long)));
}

pub fn variables() -> &'static Variables {
    IN_USE.get_or_init(Variables::default)
}

/// Refuses the variable that `--evidence` does not have, so that it is not dropped in silence.
pub fn refuse_evidence_variable(flag: Option<&Path>) -> Result<(), Problem> {
    let variable = Variables::variable_of(WITHOUT_VARIABLE);
    if flag.is_none() && std::env::var_os(&variable).is_some_and(|value| !value.is_empty()) {
        return Err(InvalidOption
            .at(format!("{variable} is set, and only the flag --evidence may name a saved reply")));
    }
    Ok(())
}

/// The value of `--receipt` on a command line that could not be parsed.
pub fn receipt_of_refused_line() -> Option<PathBuf> {
    let words: Vec<_> = std::env::args_os().collect();
    let apart = words.windows(2).find(|pair| pair[0] == "--receipt").map(|pair| pair[1].clone());
    let joined =
        || words.iter().find_map(|word| word.to_str()?.strip_prefix("--receipt=").map(OsString::from));
    let is_gate =
        words.iter().any(|word| ["observe-execution", "prove", "wait"].iter().any(|gate| word == gate));
    let from_variable = || if is_gate { std::env::var_os(Variables::variable_of("receipt")) } else { None };
    apart.or_else(joined).or_else(from_variable).map(PathBuf::from)
}
