//! What the bare words of a YAML file mean, to kubectl and to gcloud.

use serde_json::Value;

use crate::base::{
    json::{self, Refusal},
    names::is_match,
};

/// Which words are booleans.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// YAML 1.1, with `yes` and `on`.
    Kubectl,
    /// It prints those words without quotes, as text.
    Gcloud,
}

pub fn options(dialect: Dialect) -> serde_saphyr::Options {
    let mut options = serde_saphyr::Options::default();
    // kubectl reads 0123 as octal.
    options.legacy_octal_numbers = true;
    options.strict_booleans = dialect == Dialect::Gcloud;
    options.with_snippet = false;
    // The size of the file bounds all but what aliases expand to, which has limits of its own.
    options.budget = serde_saphyr::budget! {
        max_documents: usize::MAX,
        max_events: usize::MAX,
        max_nodes: usize::MAX,
        max_aliases: usize::MAX,
        max_anchors: usize::MAX,
        max_merge_keys: usize::MAX,
        enforce_alias_anchor_ratio: false,
        max_depth: json::MAX_DEPTH,
    };
    options
}

pub fn refusal(error: serde_saphyr::Error) -> Refusal {
    let line = error.location().map_or(0, |location| location.line());
    match error.without_snippet() {
        serde_saphyr::Error::DuplicateMappingKey { .. } => Refusal::DuplicateKey { line },
        serde_saphyr::Error::Budget { breach: serde_saphyr::budget::BudgetBreach::Depth { .. }, .. } => {
            Refusal::TooDeep
        }
        serde_saphyr::Error::Budget { .. } => Refusal::TooLarge,
        _ => Refusal::Syntax { line },
    }
}

impl Dialect {
    /// A word without quotes. The library is asked only about those that could be something other than text.
    pub fn resolve(self, word: &str) -> Value {
        // gcloud goes by YAML 1.1, which has no `0o`, and in which a leading zero makes a number octal.
        if self == Self::Gcloud && is_match!("^[-+]?0(o.*|[0-9_]*[89][0-9_]*)$", word) {
            return word.into();
        }
        if !is_match!(r"^(?i:|~|null|y|n|yes|no|on|off|true|false|[-+]?\.(inf|nan)|[-+.0-9][-+.\w]*)$", word)
        {
            return word.into();
        }
        serde_saphyr::from_str_with_options(word, options(self))
            .ok()
            .filter(|value: &Value| !value.is_array())
            .unwrap_or_else(|| word.into())
    }
}

pub fn check_key(key: &str, is_first: bool, line: u64) -> Result<(), Refusal> {
    // kubectl lets a merge overwrite the keys before it, where YAML itself says that they win.
    if key == "<<" && !is_first {
        return Err(Refusal::LateMerge { line });
    }
    // kubectl reads these as booleans and numbers, and then writes them back as other text.
    const WORDS: &[&str] = &[
        "y", "Y", "n", "N", "yes", "Yes", "YES", "no", "No", "NO", "on", "On", "ON", "off", "Off", "OFF",
        "True", "TRUE", "False", "FALSE", "~", "null", "Null", "NULL",
    ];
    const NUMBER: &str = r"^[-+]?(0[xXoObB][0-9a-fA-F_]+|[0-9][0-9_]*\.?[0-9_]*([eE][-+]?[0-9]+)?|\.[0-9]+([eE][-+]?[0-9]+)?|\.(inf|Inf|INF|nan|NaN|NAN))$";
    let is_number = !key.starts_with(char::is_alphabetic) && is_match!(NUMBER, key);
    if WORDS.contains(&key) || (is_number && !is_match!("^(0|[1-9][0-9]{0,17})$", key)) {
        return Err(Refusal::AmbiguousKey { line });
    }
    Ok(())
}
