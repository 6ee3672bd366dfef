//! What happens when a command line is refused before its command has started.

use std::{ffi::OsString, path::PathBuf};

use clap::error::{ContextKind, ContextValue, ErrorKind};
use runwitness_core::source::asked::Variables;

use crate::disk;

const WRITERS_OF_RECEIPTS: [&str; 3] = ["observe-execution", "prove", "wait"];

/// A gate that fails in any way must not leave an earlier success for the next step to find.
pub fn remove_earlier_receipt(words: &[OsString]) {
    let command = words.iter().skip(1).find(|word| *word != "--json");
    if !WRITERS_OF_RECEIPTS.iter().any(|writer| command.is_some_and(|command| command == writer)) {
        return;
    }
    let apart = words.windows(2).find(|pair| pair[0] == "--receipt").map(|pair| pair[1].clone());
    let joined =
        || words.iter().find_map(|word| word.to_str()?.strip_prefix("--receipt=").map(OsString::from));
    if let Some(path) = apart.or_else(joined).or_else(|| std::env::var_os(Variables::variable_of("receipt")))
    {
        // The command fails in any case.
        let _ = disk::remove_receipt(&PathBuf::from(path));
    }
}

/// The parser's message. It would quote a word that it cannot place, which is often a setting with its value.
pub fn message(error: &clap::Error, words: &[OsString]) -> String {
    let stray =
        match (error.kind(), error.get(ContextKind::InvalidArg), error.get(ContextKind::InvalidSubcommand)) {
            (ErrorKind::UnknownArgument, Some(ContextValue::String(word)), _) if !word.starts_with("--") => {
                word
            }
            (ErrorKind::InvalidSubcommand, _, Some(ContextValue::String(word))) if word.contains('=') => word,
            _ => return error.render().to_string(),
        };
    let is_stray = |word: &OsString| word.to_string_lossy().starts_with(stray.as_str());
    let position = words.iter().skip(1).rposition(is_stray).map_or(0, |index| index + 1);
    format!(
        "error: unexpected argument found: word {position} after runwitness. It is not shown, since it may hold a value.\n\
         \n  tip: put commas between several values, as in --update-env-vars A=1,B=2, and = before one that starts with a dash\n\
         \nFor more information, try '--help'.\n"
    )
}
