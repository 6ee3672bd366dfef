//! Finds the receipts in files: each in a file of its own, or on lines of the controller's log.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use runwitness_core::{
    Diagnostic::ReceiptUnreadable,
    Problem,
    base::json::{self, MAX_REPLY_BYTES},
    observation::{history::receipt_in_log_line, record::Record},
};

/// A log escapes the receipt, which can make it longer.
const LONGEST_LINE: u64 = 4 * MAX_REPLY_BYTES as u64;

/// One file that cannot be read hides no other.
#[derive(Default)]
pub struct Found {
    pub records: Vec<Record>,
    pub problems: Vec<Problem>,
}

pub fn read(path: &Path) -> Found {
    let mut found = Found::default();
    if path.is_dir() {
        found.add_folder(path)
    } else {
        found.add_file(path, true)
    }
    found
}

impl Found {
    fn note(&mut self, path: &Path, why: impl IntoIterator<Item = String>) {
        self.problems.push(ReceiptUnreadable.at_each([path.display().to_string()].into_iter().chain(why)));
    }

    fn add_folder(&mut self, folder: &Path) {
        let mut entries = match fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Ok(entries) => entries,
            Err(error) => return self.note(folder, [error.kind().to_string()]),
        };
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            // A link to a folder could lead in a circle.
            if path.is_dir() && !path.is_symlink() && entry.file_name() != ".git" {
                self.add_folder(&path);
            } else if path.is_file() {
                self.add_file(&path, path.extension().is_some_and(|extension| extension == "json"));
            }
        }
    }

    fn add_file(&mut self, path: &Path, must_have_one: bool) {
        match receipts_in(path) {
            Ok(receipts) => {
                for receipt in receipts {
                    match receipt {
                        Ok(record) => self.records.push(record),
                        Err(Unread::WholeFile(_)) if !must_have_one => {}
                        Err(Unread::WholeFile(problem) | Unread::Line(problem)) => {
                            self.note(path, problem.fields)
                        }
                    }
                }
            }
            Err(error) => self.note(path, [error.kind().to_string()]),
        }
    }
}

enum Unread {
    /// It is no receipt, and no log that has one.
    WholeFile(Problem),
    Line(Problem),
}

fn receipts_in(path: &Path) -> io::Result<Vec<Result<Record, Unread>>> {
    let mut source: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut start = Vec::new();
    source.by_ref().take(MAX_REPLY_BYTES as u64 + 1).read_to_end(&mut start)?;
    let text = json::file_text(&start, MAX_REPLY_BYTES).map_err(|why| ReceiptUnreadable.at(why.to_string()));
    let no_receipt = match text.and_then(|text| Record::read(text.into_owned())) {
        Ok(record) => return Ok(vec![Ok(record)]),
        Err(problem) => problem,
    };

    let (mut log, mut line, mut receipts) = (BufReader::new(start.chain(source)), Vec::new(), Vec::new());
    while log.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        let receipt = receipt_in_log_line(&String::from_utf8_lossy(&line));
        receipts.extend(receipt.map(|text| Record::read(text).map_err(Unread::Line)));
        line.clear();
    }
    Ok(if receipts.is_empty() { vec![Err(Unread::WholeFile(no_receipt))] } else { receipts })
}
