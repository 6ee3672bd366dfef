//! The table of claims that `prove` and `verify-receipt` print, and the verdict that ends it.

use runwitness_core::{
    proof::{Claim, Outcome},
    source::release::Release,
};
use serde_json::{Value, json};

const COLUMN: usize = 14;

pub fn row(label: &str, text: &str) -> String {
    format!("{label:<COLUMN$} {text}\n")
}

pub fn image_rows(release: &Release) -> String {
    release.all_images().iter().map(|image| row("image", image)).collect()
}

pub fn member_name(claim: &Claim) -> &str {
    claim.resource.rsplit('/').next().unwrap_or_default()
}

pub fn claim_row(claim: &Claim, seen: &str) -> String {
    let outcome = match claim.outcome {
        Outcome::Proven => "proven",
        Outcome::Refuted => "refuted",
        Outcome::Unknown => "unknown",
        Outcome::NotChecked => "not checked",
    };
    row(outcome, &format!("{:<COLUMN$} {}: {seen}", claim.claim, member_name(claim)))
}

pub fn described(claim: &Claim, seen: &str) -> Value {
    let mut described = json!(claim);
    described["seen"] = json!(seen);
    described
}

/// Such as `ran (migrate), serving (orders)`.
pub fn names_of<'a>(claims: impl IntoIterator<Item = &'a Claim>) -> String {
    let names: Vec<_> =
        claims.into_iter().map(|claim| format!("{} ({})", claim.claim, member_name(claim))).collect();
    names.join(", ")
}

/// The last line of a green, which says what it does not cover.
pub fn green_line<'a>(claims: impl IntoIterator<Item = &'a Claim>) -> String {
    let (proven, others): (Vec<_>, Vec<_>) =
        claims.into_iter().partition(|claim| claim.outcome == Outcome::Proven);
    let not_checked =
        if others.is_empty() { String::new() } else { format!(" Not checked: {}.", names_of(others)) };
    format!("Proven: {}.{not_checked}\n", names_of(proven))
}
