//! Results go to stdout, and diagnostics and progress to stderr. No failure to write can panic.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use parking_lot::Mutex;
use runwitness_core::{
    Diagnostic::{Interrupted, OutputFailed},
    Problem, Problems,
    base::{
        diagnostic::{Refutation, shown},
        json::{if_set, members},
        printable,
    },
    observation::waiting::End,
    offline::manifest::{Located, Origin, Scope},
    proof::Decision,
    witness::execution::Verdict,
};
use runwitness_crds::ExecutionState;
use serde_json::{Value, json};

use crate::cluster::Key;

/// A receipt can hold any text, and one long cell would widen every row.
const LONGEST_CELL: usize = 1000;
const RED: u8 = 31;
const CYAN: u8 = 36;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Yes = 0,
    No = 1,
    Unknown = 2,
    StillRunning = 3,
    Interrupted = 130,
}

impl Exit {
    /// Only the policy gives `Yes`. A gate on one execution exits 1 only for a run that failed.
    pub fn of_execution(decision: &Decision, verdict: &Verdict) -> Self {
        match verdict.problem.diagnostic.refutation() {
            _ if decision.is_proven() => Self::Yes,
            Some(Refutation::RunFailed) => Self::No,
            _ if verdict.state() == ExecutionState::Running => Self::StillRunning,
            Some(Refutation::NotAsAsked) | None => Self::Unknown,
        }
    }
}

impl From<End> for Exit {
    fn from(end: End) -> Self {
        match end {
            End::Met => Self::Yes,
            End::Failed => Self::No,
            End::Stalled => Self::Unknown,
            End::StillRunning => Self::StillRunning,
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
    progress_shown: AtomicBool,
    last_awaited: Mutex<String>,
    /// The object in the cluster that the command is about.
    subject: OnceLock<String>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        let terminal = io::stderr().is_terminal();
        let colour = terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self {
            json,
            terminal,
            colour,
            started: Instant::now(),
            progress_shown: AtomicBool::new(false),
            last_awaited: Mutex::default(),
            subject: OnceLock::new(),
        }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Every later error names this object.
    pub fn is_about(&self, key: &Key) {
        self.subject
            .get_or_init(|| format!("{}/{} in namespace {}: ", key.kind.name(), key.name, key.namespace));
    }

    fn subject(&self) -> &str {
        self.subject.get().map_or("", String::as_str)
    }

    /// Prints `text`, or with `--json` the members of `object` after the schema version.
    pub fn result(&self, text: impl Display, object: Value) -> Result<(), Problem> {
        if self.json { self.print_json(&object) } else { self.print(&printable::lines(&text.to_string())) }
    }

    /// The same for a file to be saved, such as a manifest, which its own format has escaped.
    pub fn document(&self, text: &str, object: Value) -> Result<(), Problem> {
        if self.json { self.print_json(&object) } else { self.print(text) }
    }

    fn print_json(&self, object: &Value) -> Result<(), Problem> {
        let mut versioned = json!({"schemaVersion": "1.0"});
        for (key, value) in members(object) {
            versioned[key] = value.clone();
        }
        self.print(&format!("{}\n", printable::line(&versioned.to_string())))
    }

    fn print(&self, text: &str) -> Result<(), Problem> {
        self.end_progress();
        let mut stdout = io::stdout().lock();
        let written = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
        written.map_err(|error| OutputFailed.at(error.kind().to_string()))
    }

    /// One line on stderr.
    pub fn note(&self, text: impl Display) {
        self.note_after("", text);
    }

    /// `label` is our own, and may have a colour.
    fn note_after(&self, label: &str, text: impl Display) {
        self.end_progress();
        let _ = writeln!(io::stderr(), "{label}{}", printable::line(&text.to_string()));
    }

    /// Says why an execution, or another object, has not passed.
    pub fn explain_verdict(&self, message: impl Display, log_url: Option<&str>) {
        self.note(format_args!("{}{message}", self.subject()));
        if let Some(url) = log_url {
            self.note(format_args!("Logs: {url}"));
        }
    }

    /// Says what is awaited, once each time that it changes. A terminal also gets a line that counts the seconds.
    pub fn progress(&self, awaited: impl Display) {
        let awaited = awaited.to_string();
        if std::mem::replace(&mut *self.last_awaited.lock(), awaited.clone()) != awaited {
            self.note(format_args!("waiting: {}{awaited}", self.subject()));
        }
        if self.terminal {
            let line = format!("{:.64} ({}s)", printable::line(&awaited), self.started.elapsed().as_secs());
            let _ = write!(io::stderr(), "\r{:<78}", self.paint(&line, CYAN));
            self.progress_shown.store(true, Relaxed);
        }
    }

    fn end_progress(&self) {
        if self.progress_shown.swap(false, Relaxed) {
            let _ = write!(io::stderr(), "\r{:78}\r", "");
        }
    }

    fn paint(&self, text: &str, colour: u8) -> String {
        if self.colour { format!("\x1b[{colour}m{text}\x1b[0m") } else { text.to_owned() }
    }

    /// Prints a problem, and gives its form in `--json`.
    pub fn report(&self, label: &str, origin: &Origin, problem: &Problem) -> Value {
        let mut place = self.subject().to_owned();
        if !origin.file.is_empty() {
            place += &format!("{}: ", origin.file);
        }
        match (origin.object.as_str(), &origin.scope) {
            ("", _) => {}
            (object, Scope::Namespace(namespace)) => {
                place += &format!("{object} in namespace {}: ", shown(namespace))
            }
            (object, _) => place += &format!("{object}: "),
        }
        self.note_after(&self.paint(label, RED), format_args!(" {place}{problem}"));
        json!({
            "file": if_set(&origin.file),
            "object": if_set(&origin.object),
            "diagnosticCode": problem.diagnostic.code(),
            "reason": problem.diagnostic.reason(),
            "fields": problem.fields,
            "suggestion": problem.suggestion,
            "message": problem.to_string(),
        })
    }

    pub fn fail(&self, failure: &Failure) -> Exit {
        let nowhere = Origin::default();
        let problems: Vec<(&Origin, &Problem)> = match failure {
            Failure::Problems(problems) => problems.iter().map(|problem| (&nowhere, problem)).collect(),
            Failure::InFiles(found) => found.iter().map(|found| (&found.origin, &found.value)).collect(),
        };
        let described: Vec<_> =
            problems.iter().map(|(origin, problem)| self.report("error:", origin, problem)).collect();
        // The exit code says it too, if this cannot be written.
        let _ = self.result("", json!({"problems": described}));
        let interrupted = problems.iter().any(|(_, problem)| problem.diagnostic == Interrupted);
        if interrupted { Exit::Interrupted } else { Exit::Unknown }
    }
}

/// Rows under a heading, in columns. With no row there is no heading either.
pub fn table(heading: &[&str], mut rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    for cell in rows.iter_mut().flatten().filter(|cell| cell.len() > LONGEST_CELL) {
        *cell = format!("{}…", &cell[..cell.floor_char_boundary(LONGEST_CELL)]);
    }
    rows.insert(0, heading.iter().map(|title| title.to_string()).collect());
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(String::len).max().unwrap_or(0);
    let widths: Vec<_> = (0..heading.len()).map(width).collect();
    let mut text = String::new();
    for row in &rows {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{:width$}", if cell.is_empty() { "-" } else { cell }));
        text += cells.collect::<Vec<_>>().join("   ").replace('\n', " ").trim_end();
        text.push('\n');
    }
    text
}

/// Rows under a heading, as a spreadsheet reads them.
pub fn csv(heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<String, Problem> {
    // A spreadsheet takes a cell that starts with one of these for a formula.
    let as_text = |cell: &String| {
        let cell = printable::line(cell);
        if cell.starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell.to_string() }
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(heading).map_err(|_| OutputFailed)?;
    for row in rows {
        writer.write_record(row.iter().map(as_text)).map_err(|_| OutputFailed)?;
    }
    Ok(String::from_utf8_lossy(&writer.into_inner().map_err(|_| OutputFailed)?).into_owned())
}
