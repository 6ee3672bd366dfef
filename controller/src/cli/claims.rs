//! The table of claims that `prove` and `verify-receipt` print, and the verdict that ends it.

use runwitness_core::{
    proof::{Claim, Outcome},
    source::release::Release,
};

const COLUMN: usize = 14;

pub fn row(label: &str, text: &str) -> String {
    format!("{label:<COLUMN$} {text}\n")
}

/// Writes about the claims of one release.
pub struct Table<'a> {
    release: &'a Release,
    name_of: Box<dyn Fn(&str) -> String>,
}

impl<'a> Table<'a> {
    pub fn of(release: &'a Release) -> Self {
        Self { release, name_of: Box::new(release.namer()) }
    }

    pub fn image_rows(&self) -> String {
        self.release.all_images().iter().map(|image| row("image", image)).collect()
    }

    pub fn member_name(&self, claim: &Claim) -> String {
        (self.name_of)(&claim.resource)
    }

    pub fn claim_row(&self, claim: &Claim, seen: &str) -> String {
        let outcome = match claim.outcome {
            Outcome::Proven => "proven",
            Outcome::Refuted => "refuted",
            Outcome::Unknown => "unknown",
            Outcome::NotChecked => "not checked",
        };
        row(outcome, &format!("{:<COLUMN$} {}: {seen}", claim.claim, self.member_name(claim)))
    }

    /// Such as `ran (migrate), serving (orders)`.
    pub fn names_of<'c>(&self, claims: impl IntoIterator<Item = &'c Claim>) -> String {
        let names: Vec<_> = claims
            .into_iter()
            .map(|claim| format!("{} ({})", claim.claim, self.member_name(claim)))
            .collect();
        names.join(", ")
    }

    /// The last line of a green, which says what it does not cover.
    pub fn green_line<'c>(&self, claims: impl IntoIterator<Item = &'c Claim>) -> String {
        let (proven, others): (Vec<_>, Vec<_>) =
            claims.into_iter().partition(|claim| claim.outcome == Outcome::Proven);
        let not_checked = if others.is_empty() {
            String::new()
        } else {
            format!(" Not checked: {}.", self.names_of(others))
        };
        format!("Proven: {}.{not_checked}\n", self.names_of(proven))
    }
}
