//! A program that has ended, and what a test may assert of it.

use std::process::Command;

use serde_json::Value;

use crate::checks;

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let ran = Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        if command.get_program().to_string_lossy().ends_with("runwitness") {
            checks::no_leak("standard error", &ran.stderr);
            if !prints_values(command) {
                checks::no_leak("standard output", &ran.stdout);
            }
            checks::note_codes(&ran.stderr);
            if command.get_args().any(|argument| argument == "audit" || argument == "prove") {
                checks::note_codes(&ran.stdout);
            }
        }
        ran
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0, "")
    }

    /// Asserts the exit code, and a part of the output.
    #[track_caller]
    pub fn exits(self, code: i32, part: &str) -> Self {
        let Self { stdout, stderr, .. } = &self;
        let found = stdout.contains(part) || stderr.contains(part);
        assert!(
            self.code == code && found,
            "expected {code} and {part:?}, got {}:\n{stdout}\n{stderr}",
            self.code
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// Whether printing the user's own values is what the command is for.
fn prints_values(command: &Command) -> bool {
    let has = |word: &str| command.get_args().any(|argument| argument == word);
    // The JSON of a plan holds the template that the spec declares.
    has("adopt") || has("resolve") || has("--show-values") || (has("plan") && has("--json"))
}
