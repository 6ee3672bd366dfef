//! A diff as text, or as Markdown for a pull request.

use serde_json::Value;

use super::ObjectDiff;
use crate::deploy::plan::{Change, Mark};

const NO_CHANGE: &str = "No change.\n";

pub fn text(diffs: &[ObjectDiff]) -> String {
    let mut lines = Vec::new();
    for diff in diffs {
        lines.push(format!("{} {} ({})", sign(diff.mark), title(diff), diff.file));
        for change in &diff.changes {
            lines.push(format!(
                "    {} {}{}",
                sign(change.mark),
                change.field,
                values(change, str::to_owned)
            ));
        }
        lines.extend(diff.effects.iter().map(|effect| format!("  {effect}")));
    }
    let text: String = lines.iter().map(|line| line.replace(char::is_control, " ") + "\n").collect();
    if text.is_empty() { NO_CHANGE.into() } else { text }
}

/// All of a user's text is in code spans, where nothing is markup, a mention or a link.
pub fn markdown(diffs: &[ObjectDiff]) -> String {
    let mut sections = Vec::new();
    for diff in diffs {
        let mut section =
            format!("#### {} {} in {}\n", verb(diff.mark), code(&title(diff)), code(&diff.file));
        if !diff.changes.is_empty() {
            section.push('\n');
        }
        for change in &diff.changes {
            section += &format!("- {} {}{}\n", verb(change.mark), code(&change.field), values(change, code));
        }
        section.extend(diff.effects.iter().map(|effect| format!("\n{effect}\n")));
        sections.push(section);
    }
    if sections.is_empty() { NO_CHANGE.into() } else { sections.join("\n") }
}

fn title(diff: &ObjectDiff) -> String {
    let namespace = diff.namespace.as_ref().map(|namespace| format!(" in namespace {namespace}"));
    format!("{}/{}{}", diff.kind, diff.name, namespace.unwrap_or_default())
}

fn values(change: &Change, quote: fn(&str) -> String) -> String {
    let shown = [&change.before, &change.after].into_iter().filter(|value| !value.is_null());
    let written = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let shown: Vec<_> = shown.map(|value| quote(&written(value))).collect();
    if shown.is_empty() { String::new() } else { format!(": {}", shown.join(" → ")) }
}

/// A code span ends only at a run of backticks as long as its first, or at the end of the paragraph.
fn code(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

fn sign(mark: Mark) -> char {
    match mark {
        Mark::Added => '+',
        Mark::Changed => '~',
        Mark::Removed => '-',
    }
}

fn verb(mark: Mark) -> &'static str {
    match mark {
        Mark::Added => "Adds",
        Mark::Changed => "Changes",
        Mark::Removed => "Removes",
    }
}
