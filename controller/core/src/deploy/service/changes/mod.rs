//! Compares a revision with a template, and names the differences as a ServiceIntent's own fields.

mod fields;

use std::collections::BTreeMap;

use runwitness_crds::template::*;
use serde::Serialize;
use serde_json::{Value, json};

use self::fields::{Field, Side, Visibility};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::child_path,
        image::ImageRef,
        json::text_of,
        names::{Digest, Place},
    },
    google::{
        compare::Difference,
        image_index,
        recording::{Halt, Recording, concluded},
        service::Revision,
    },
    witness::service::is_child_image,
};

pub(in crate::deploy) const CPU_IDLE: &str = "cpuIdle";

/// One field that a plan would change. A variable, an argument and the like show only their path.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub field: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub before: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub after: Value,
    pub mark: Mark,
    /// The identities of the live settings that it takes away, for the rule on removals.
    #[serde(skip)]
    pub(in crate::deploy) lost: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Mark {
    #[serde(rename = "+")]
    Added,
    #[serde(rename = "~")]
    Changed,
    #[serde(rename = "-")]
    Removed,
}

impl Mark {
    pub(crate) fn of(is_there_before: bool, is_there_after: bool) -> Self {
        match (is_there_before, is_there_after) {
            (false, _) => Self::Added,
            (true, true) => Self::Changed,
            (true, false) => Self::Removed,
        }
    }
}

impl Change {
    pub(crate) fn new(field: String, mark: Mark, before: Value, after: Value) -> Self {
        Self { field, before, after, mark, lost: Vec::new() }
    }

    pub(in crate::deploy) fn of(field: &str, before: impl Serialize, after: impl Serialize) -> Option<Self> {
        let (before, after) = (json!(before), json!(after));
        let mark = Mark::of(!before.is_null(), !after.is_null());
        (before != after).then(|| Self { field: field.into(), before, after, mark, lost: Vec::new() })
    }

    /// A removal that shows only its path.
    pub(in crate::deploy) fn removal(field: &str) -> Self {
        Self::new(field.into(), Mark::Removed, Value::Null, Value::Null)
    }

    pub(in crate::deploy) fn losing(self, lost: impl IntoIterator<Item = String>) -> Self {
        Self { lost: lost.into_iter().collect(), ..self }
    }

    /// The declared image and the digest that is shown, if only the digest differs.
    fn other_digest(&self) -> Option<(ImageRef, Digest)> {
        let (declared, shown) =
            (ImageRef::parse(text_of(&self.after))?, ImageRef::parse(text_of(&self.before))?);
        let is_other_digest = self.field.ends_with("image") && image_index::could_be_child(&declared, &shown);
        is_other_digest.then_some((declared, shown.digest()?.clone()))
    }

    /// Whether this is only Cloud Run showing the declared image as its linux/amd64 child.
    fn is_child_image(&self, place: &Place, recording: &Recording) -> Result<bool, Halt> {
        let Some((declared, shown)) = self.other_digest() else { return Ok(false) };
        let is_child = concluded(is_child_image(&declared, &shown, place, recording))?;
        Ok(is_child.map_err(|problem| problem.diagnostic.at(&self.field))?)
    }
}

/// A revision is named for its contents. Checks that the one with this name has them, and is ready.
pub(in crate::deploy) fn require_as_named(revision: &Revision, changes: &[Change]) -> Result<(), Problem> {
    let fields = changes.iter().map(|change| change.field.clone());
    if changes.iter().any(|change| change.other_digest().is_none()) {
        return Err(RevisionNameTaken.at_all(fields));
    }
    revision.require_ready()?;
    if changes.is_empty() { Ok(()) } else { Err(RevisionImageUnproven.at_all(fields)) }
}

/// What would change from `live` to `wanted`. With no revision yet, that is every field.
pub(in crate::deploy) fn changes(
    live: Option<&RevisionTemplate>,
    wanted: &RevisionTemplate,
    place: &Place,
    recording: &Recording,
) -> Result<Vec<Change>, Halt> {
    let (mut changes, mut doubts) = (Vec::new(), Vec::new());
    for (field, values) in differing_fields(live, wanted, true, place) {
        let change = values.into_change(&field);
        match change.is_child_image(place, recording) {
            Ok(true) => {}
            Ok(false) => changes.push(change),
            Err(halt) => {
                doubts.push(halt.into_problem()?);
                changes.push(change);
            }
        }
    }
    // An image that could not be looked up matters only if nothing else differs.
    if doubts.len() == changes.len()
        && let Some(doubt) = doubts.pop()
    {
        return Err(doubt.into());
    }
    Ok(changes)
}

/// What would change from one live template to another.
pub(in crate::deploy) fn between(
    from: &RevisionTemplate,
    to: &RevisionTemplate,
    place: &Place,
) -> Vec<Change> {
    differing_fields(Some(from), to, false, place)
        .into_iter()
        .map(|(field, values)| values.into_change(&field))
        .collect()
}

/// The identity of every setting of a template.
pub(in crate::deploy) fn identities(template: &RevisionTemplate, place: &Place) -> Vec<String> {
    let mut identities = Vec::new();
    for (field, values) in differing_fields(None, template, true, place) {
        identities.extend(values.after.iter().flat_map(|value| field.identities(value)));
    }
    identities
}

fn differing_fields(
    live: Option<&RevisionTemplate>,
    wanted: &RevisionTemplate,
    is_wanted_declared: bool,
    place: &Place,
) -> BTreeMap<Field, BeforeAndAfter> {
    let live = live.map_or_else(Side::default, |live| Side::of(live, false, place));
    let wanted = Side::of(wanted, is_wanted_declared, place);

    let mut fields: BTreeMap<Field, BeforeAndAfter> = BTreeMap::new();
    for Difference { path, .. } in wanted.settings.differences(&live.settings) {
        for (field, value) in live.fields_at(&path, place) {
            fields.entry(field).or_default().before = Some(value);
        }
        for (field, value) in wanted.fields_at(&path, place) {
            fields.entry(field).or_default().after = Some(value);
        }
    }
    fields
}

#[derive(Default)]
struct BeforeAndAfter {
    before: Option<Visibility>,
    after: Option<Visibility>,
}

impl BeforeAndAfter {
    fn into_change(self, field: &Field) -> Change {
        use Visibility::{Hidden, Shown};
        let mark = Mark::of(self.before.is_some(), self.after.is_some());
        let [mut lost, kept] = [&self.before, &self.after]
            .map(|side| side.as_ref().map(|value| field.identities(value)).unwrap_or_default());
        lost.retain(|identity| !kept.contains(identity));

        let (before, after) = match (self.before, self.after) {
            (Some(Shown(before)), Some(Shown(after))) if before != after => (before, after),
            (Some(Shown(before)), None) => (before, Value::Null),
            (None, Some(Shown(after))) => (Value::Null, after),
            // What differs is hidden, or is a detail that the field's value leaves out.
            (Some(Hidden | Shown(_)), _) | (None, Some(Hidden) | None) => (Value::Null, Value::Null),
        };
        Change { field: child_path(&field.parent, &field.key), before, after, mark, lost }
    }
}
