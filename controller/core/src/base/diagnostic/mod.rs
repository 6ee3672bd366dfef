//! Diagnostics, and the only text that may reach a status, an Event, a log or a metric.

mod table;

use std::{fmt, ops::RangeInclusive};

pub use table::Diagnostic;

/// What a diagnostic means for whoever waits. Every gate, schedule and exit code takes it from the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consequence {
    /// The release may go on.
    Pass,
    /// Google, or a first read, is still at work.
    Underway,
    /// Google gave no answer, and the same read may well succeed later with nobody's help.
    Retry,
    /// Another object must arrive, or someone must act, first.
    Wait,
    /// The cloud differs from what is declared, and the pipeline can apply that.
    Apply,
    /// Google's answer proves nothing. A repeating check goes on, and an observation ends.
    Unproven,
    /// Waiting cannot help, so the release fails now.
    Stall,
    /// It is probably a mistake, but it stops nothing.
    Warn,
}

/// How a reason shows that a claim is false.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refutation {
    /// A run of the migration failed or was cancelled.
    RunFailed,
    /// What happened is not what was asked for.
    NotAsAsked,
}

/// One row of the table.
pub struct Entry {
    pub code: &'static str,
    pub reason: &'static str,
    pub consequence: Consequence,
    pub problem: &'static str,
    pub cause: &'static str,
    pub fix: &'static str,
    /// What runwitness does, and does not do, to recover.
    pub limit: &'static str,
    /// `None` if the claim may yet be true.
    pub refutation: Option<Refutation>,
}

impl Diagnostic {
    pub fn code(self) -> &'static str {
        self.entry().code
    }

    pub fn reason(self) -> &'static str {
        self.entry().reason
    }

    pub fn consequence(self) -> Consequence {
        self.entry().consequence
    }

    pub fn refutation(self) -> Option<Refutation> {
        self.entry().refutation
    }

    /// Every diagnostic with this code. Several causes can share one.
    pub fn with_code(code: &str) -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(move |diagnostic| diagnostic.code().eq_ignore_ascii_case(code))
    }

    /// Recovers a diagnostic from a status.
    pub fn from_status(code: &str, reason: &str) -> Option<Self> {
        Self::with_code(code).find(|found| found.reason() == reason).or_else(|| Self::with_code(code).next())
    }

    pub fn at(self, field: impl Into<String>) -> Problem {
        self.at_each([field.into()])
    }

    /// The fields stay as they are given.
    pub fn at_each(self, fields: impl IntoIterator<Item = String>) -> Problem {
        Problem { diagnostic: self, fields: fields.into_iter().collect(), expected: None, suggestion: None }
    }

    pub fn at_all(self, fields: impl IntoIterator<Item = String>) -> Problem {
        let mut fields: Vec<_> = fields.into_iter().collect();
        fields.sort();
        fields.dedup();
        fields.truncate(MAX_FIELDS);
        self.at_each(fields)
    }
}

/// Keeps a status small when a reply differs everywhere.
const MAX_FIELDS: usize = 100;
const MAX_FIELDS_IN_MESSAGE: usize = 10;

/// A diagnostic and the paths that it is about. A path never holds a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub diagnostic: Diagnostic,
    pub fields: Vec<String>,
    /// What was wanted there. It holds our own words, and of the user's input at most a number.
    pub expected: Option<Box<str>>,
    /// What a misspelt name was probably meant to be. It is one of our own names, or of an object's.
    pub suggestion: Option<Box<str>>,
}

impl Problem {
    pub fn expecting(self, expected: &str) -> Self {
        Self { expected: Some(expected.into()), ..self }
    }

    pub fn suggesting(self, meant: Option<&str>) -> Self {
        Self { suggestion: meant.map(Box::from), ..self }
    }

    pub fn consequence(&self) -> Consequence {
        self.diagnostic.consequence()
    }
}

impl From<Diagnostic> for Problem {
    fn from(diagnostic: Diagnostic) -> Self {
        diagnostic.at_each([])
    }
}

impl Problem {
    /// The fields, and what was wanted there.
    fn detail(&self) -> Option<String> {
        if self.fields.is_empty() {
            return None;
        }
        let (named, rest) = self.fields.split_at(self.fields.len().min(MAX_FIELDS_IN_MESSAGE));
        let mut detail = named.join(", ");
        if !rest.is_empty() {
            detail += ", and more";
        }
        if let Some(expected) = &self.expected {
            detail += &format!(": expected {expected}");
        }
        Some(detail)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Diagnostic::*;
        let Entry { code, problem, fix, limit, .. } = self.diagnostic.entry();
        // Some rows cover so many causes that their own sentences would add nothing to the detail.
        let (statement, fix) = match (self.detail(), self.diagnostic) {
            (None, _) => (problem.to_owned(), Some(fix)),
            (
                Some(detail),
                InvalidOption | InvalidRequest | InvalidJob | InvalidServiceSetting | InvalidTraffic,
            ) => (detail, None),
            (Some(detail), InvalidJobFile | InvalidServiceFile | InvalidStageFile | ObjectUnreadable) => {
                (format!("{problem} ({detail})"), None)
            }
            (Some(detail), _) => (format!("{problem} ({detail})"), Some(fix)),
        };
        write!(f, "{code}: {statement}.")?;
        match (&self.suggestion, fix) {
            (Some(meant), _) => write!(f, " Did you mean {meant}?")?,
            (None, Some(fix)) => write!(f, " {fix}.")?,
            (None, None) => {}
        }
        // The other recoveries are for `explain`. This one keeps a person from running a migration twice.
        if limit == table::UNPROVEN { write!(f, " {limit}.") } else { Ok(()) }
    }
}

/// Every problem with one input. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems {
    first: Problem,
    rest: Vec<Problem>,
}

impl Problems {
    pub fn of(problems: Vec<Problem>) -> Option<Self> {
        let mut problems = problems.into_iter();
        Some(Self { first: problems.next()?, rest: problems.collect() })
    }

    pub fn first(&self) -> &Problem {
        &self.first
    }

    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        std::iter::once(&self.first).chain(&self.rest)
    }

    /// The same problems, with each path rewritten.
    pub fn map_fields(mut self, rewrite: impl Fn(&str) -> String) -> Self {
        let problems = std::iter::once(&mut self.first).chain(&mut self.rest);
        problems.flat_map(|problem| &mut problem.fields).for_each(|field| *field = rewrite(field));
        self
    }
}

impl<P: Into<Problem>> From<P> for Problems {
    fn from(first: P) -> Self {
        Self { first: first.into(), rest: Vec::new() }
    }
}

/// Collects problems, so that one pass reports all of them.
#[derive(Default)]
pub struct Findings(Vec<Problem>);

impl Findings {
    pub fn add(&mut self, diagnostic: Diagnostic, field: &str) {
        self.0.push(diagnostic.at(field));
    }

    pub fn push(&mut self, problem: Problem) {
        self.0.push(problem);
    }

    pub fn require(&mut self, holds: bool, diagnostic: Diagnostic, field: &str) {
        if !holds {
            self.add(diagnostic, field);
        }
    }

    /// The same, where the diagnostic alone does not say what was wanted.
    pub fn expect(&mut self, holds: bool, diagnostic: Diagnostic, field: &str, expected: &str) {
        if !holds {
            self.push(diagnostic.at(field).expecting(expected));
        }
    }

    pub fn expect_within(
        &mut self,
        value: i64,
        allowed: RangeInclusive<i64>,
        diagnostic: Diagnostic,
        field: &str,
    ) {
        let expected = format!("from {} to {}, and found {value}", allowed.start(), allowed.end());
        self.expect(allowed.contains(&value), diagnostic, field, &expected);
    }

    /// Passes a parsed value through, and records its absence.
    pub fn take<T>(&mut self, parsed: Option<T>, diagnostic: Diagnostic, field: &str) -> Option<T> {
        self.require(parsed.is_some(), diagnostic, field);
        parsed
    }

    /// Passes a nested result through, and records its problems.
    pub fn absorb<T>(&mut self, result: Result<T, Problems>) -> Option<T> {
        result.map_err(|problems| self.0.extend(problems.iter().cloned())).ok()
    }

    /// Builds the validated value, if nothing was found.
    pub fn finish<T>(self, build: impl FnOnce() -> Option<T>) -> Result<T, Problems> {
        let mut found = self.0.into_iter();
        match found.next() {
            Some(first) => Err(Problems { first, rest: found.collect() }),
            None => build().ok_or_else(|| Diagnostic::Internal.into()),
        }
    }
}

pub const HIDDEN: &str = "<hidden>";

/// A key as it may be shown. One that could be a value in disguise is replaced.
pub fn shown(key: &str) -> &str {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_./-".contains(&byte);
    if (1..=128).contains(&key.len()) && key.bytes().all(plain) { key } else { HIDDEN }
}

/// `parent.key`, for a key that came from outside.
pub fn child_path(parent: &str, key: &str) -> String {
    if parent.is_empty() { shown(key).to_owned() } else { format!("{parent}.{}", shown(key)) }
}

/// The text of `docs/diagnostics.md`.
pub fn manual() -> String {
    let mut page = String::from(
        "# Diagnostics\n\n<!-- Generated by `make generate`. Edit the table in runwitness-core. -->\n\n\
         `status.diagnosticCode` holds the code, and a condition's `reason` holds the name. \
         Where one code has several causes, the name tells them apart. \
         `runwitness explain CODE` adds the cause, and what happens meanwhile.\n\n\
         To observe an execution again, run the command once more. \
         In a cluster, [ask for a check](operating.md#everyday-commands).\n\n\
         | Code and name | Problem and fix |\n|---|---|\n",
    );
    for Entry { code, reason, problem, fix, .. } in Diagnostic::ALL.iter().map(|d| d.entry()) {
        page += &format!("| {code} {reason} | {problem}. {fix}. |\n");
    }
    page
}
