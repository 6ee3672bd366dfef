//! The marks by which a revision shows what it was made for.

use super::{
    ServiceIntent,
    template::{PREVIEW_ANNOTATION, SOURCE_ANNOTATION},
};
use crate::{base::names::is_match, google::service::Revision};

impl Revision {
    /// Whether this intent, or a preview on it, made the revision. Another tool's inherits the labels and the
    /// annotations, but it names that tool, and not a hash.
    pub(in crate::deploy) fn is_made_by(&self, intent: &ServiceIntent) -> bool {
        let is_marked = self.template.annotations.contains_key(SOURCE_ANNOTATION) || self.is_preview();
        is_marked
            && intent.owns(&self.template.labels)
            && self.template.client.is_empty()
            && is_match!("-[0-9a-f]{8}$", &self.name)
    }

    pub(in crate::deploy) fn is_preview(&self) -> bool {
        self.template.annotations.contains_key(PREVIEW_ANNOTATION)
    }

    pub(in crate::deploy) fn was_made_for(&self, source_revision: &str) -> bool {
        self.template.annotations.get(SOURCE_ANNOTATION).is_some_and(|made_for| made_for == source_revision)
    }
}

/// Whether a label or an annotation only says which tool wrote a revision.
pub fn is_stamp(key: &str) -> bool {
    is_match!(r"^(goog-|runwitness\.dev/|[a-z.]+\.(googleapis\.com|knative\.dev)/)", key)
}

/// Whether a label's value has the form that Google allows. Only then is it safe to repeat in a request.
pub fn is_label_value(value: &str) -> bool {
    value.chars().count() <= 63
        && value.chars().all(|c| c == '-' || c == '_' || (c.is_alphanumeric() && !c.is_uppercase()))
}
