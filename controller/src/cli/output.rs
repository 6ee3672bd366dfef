//! Results go to stdout, and diagnostics and progress to stderr. No failure to write can panic.

use std::{
    cell::Cell,
    fmt::Display,
    io::{self, IsTerminal, Write},
    time::Instant,
};

use runwitness_core::{
    Diagnostic::{Interrupted, OutputFailed},
    Problem, Problems,
    offline::manifest::Located,
};
use runwitness_crds::ExecutionState;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Yes = 0,
    No = 1,
    Unknown = 2,
    StillRunning = 3,
    Interrupted = 130,
}

impl From<ExecutionState> for Exit {
    fn from(state: ExecutionState) -> Self {
        match state {
            ExecutionState::Succeeded => Self::Yes,
            ExecutionState::Failed | ExecutionState::Cancelled => Self::No,
            ExecutionState::Running => Self::StillRunning,
            ExecutionState::Unknown => Self::Unknown,
        }
    }
}

pub type Outcome = Result<Exit, Failure>;

/// Why a command has no result.
pub enum Failure {
    Problems(Problems),
    InFiles(Vec<Located<Problem>>),
}

impl<P: Into<Problems>> From<P> for Failure {
    fn from(problems: P) -> Self {
        Self::Problems(problems.into())
    }
}

pub struct Output {
    json: bool,
    terminal: bool,
    colour: bool,
    started: Instant,
    progress_shown: Cell<bool>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        let terminal = io::stderr().is_terminal();
        let colour = terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self { json, terminal, colour, started: Instant::now(), progress_shown: Cell::new(false) }
    }

    /// Prints `text`, or with `--json` the members of `object` after the schema version.
    pub fn result(&self, text: impl Display, object: Value) -> Result<(), Problem> {
        if !self.json {
            return self.print(text);
        }
        let mut versioned = json!({"schemaVersion": "1.0"});
        object.as_object().into_iter().flatten().for_each(|(key, value)| versioned[key] = value.clone());
        self.print(format_args!("{versioned}\n"))
    }

    pub fn print(&self, text: impl Display) -> Result<(), Problem> {
        self.end_progress();
        let mut stdout = io::stdout().lock();
        let written = stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush());
        written.map_err(|error| OutputFailed.at(error.kind().to_string()))
    }

    pub fn note(&self, text: impl Display) {
        self.end_progress();
        let _ = writeln!(io::stderr(), "{text}");
    }

    /// Rewrites one line, on a terminal only, so that logs stay free of it.
    pub fn progress(&self, state: impl Display) {
        if self.terminal {
            let line = format!("{state} ({}s)", self.started.elapsed().as_secs());
            let _ = write!(io::stderr(), "\r{:<78}", self.paint(&line, 36));
            self.progress_shown.set(true);
        }
    }

    fn end_progress(&self) {
        if self.progress_shown.take() {
            let _ = write!(io::stderr(), "\r{:78}\r", "");
        }
    }

    fn paint(&self, text: &str, colour: u8) -> String {
        if self.colour { format!("\x1b[{colour}m{text}\x1b[0m") } else { text.to_owned() }
    }

    pub fn fail(&self, failure: &Failure) -> Exit {
        let problems: Vec<(&str, &str, &Problem)> = match failure {
            Failure::Problems(problems) => problems.iter().map(|problem| ("", "", problem)).collect(),
            Failure::InFiles(found) => {
                found.iter().map(|it| (&*it.origin.file, &*it.origin.object, &it.value)).collect()
            }
        };
        let mut described = Vec::new();
        for (file, object, problem) in &problems {
            let place: String = [file, object]
                .iter()
                .filter(|part| !part.is_empty())
                .map(|part| format!("{part}: "))
                .collect();
            self.note(format_args!("{} {place}{problem}", self.paint("error:", 31)));
            described.push(json!({
                "file": Some(file).filter(|file| !file.is_empty()),
                "object": Some(object).filter(|object| !object.is_empty()),
                "diagnosticCode": problem.diagnostic.code(),
                "reason": problem.diagnostic.reason(),
                "fields": problem.fields,
                "message": problem.to_string(),
            }));
        }
        // The exit code says it too, if this cannot be written.
        let _ = self.result("", json!({"problems": described}));
        let interrupted = problems.iter().any(|(.., problem)| problem.diagnostic == Interrupted);
        if interrupted { Exit::Interrupted } else { Exit::Unknown }
    }
}
