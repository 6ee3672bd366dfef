//! The buckets that the foundations create.

use runwitness_crds::Bucket;
use serde_json::{Value, json};

use super::{InPlace, Inspector, Phase, existing};
use crate::{
    base::{
        diagnostic::child_path,
        json::{items, text_of},
    },
    google::permission::GET_BUCKET,
};

impl Inspector<'_> {
    pub(super) fn buckets(&mut self) {
        let place = self.place();
        for (key, bucket) in &self.intent.foundations.buckets {
            let name = &bucket.name;
            let location = bucket.location.as_deref().unwrap_or(&place.region);
            let lookup = self.get("storage", format!("/storage/v1/b/{name}"), GET_BUCKET);
            let existing =
                existing(&lookup, |found| self.has_our_labels(found), format!("{}/{name}", place.project));
            let in_place = lookup.and_then(|found| match found {
                Some(found) => self.is_as_declared(bucket, location, &found),
                None => Ok(false),
            });
            let field = child_path("foundations.buckets", key);
            self.step(Phase::BeforeRevision, &field, format!("bucket {name}"), in_place);

            let expiry = |days| json!([{"action": {"type": "Delete"}, "condition": {"age": days}}]);
            let arguments = json!({
                "project": place.project,
                "name": name,
                "location": location,
                "storage_class": bucket.storage_class,
                "uniform_bucket_level_access": true,
                "public_access_prevention": "enforced",
                "versioning": {"enabled": bucket.versioning},
                "lifecycle_rule": bucket.delete_after_days.map(expiry),
                "labels": self.labels(&bucket.labels),
            });
            self.found.root.add_lasting("google_storage_bucket", name, existing, arguments);
        }
    }

    /// Bucket names are global, so one of this name may be a stranger's.
    fn is_as_declared(&self, bucket: &Bucket, location: &str, found: &Value) -> InPlace {
        let is_in_project =
            self.project_number()?.is_some_and(|number| found["projectNumber"] == number.as_str());
        if !is_in_project || !text_of(&found["location"]).eq_ignore_ascii_case(location) {
            return Ok(false);
        }
        // The project's bucket that another owner made is used as it is.
        Ok(!self.has_our_labels(found) || has_settings(bucket, found))
    }
}

fn has_settings(bucket: &Bucket, found: &Value) -> bool {
    let access = &found["iamConfiguration"];
    let deletions =
        items(&found["lifecycle"]["rule"]).iter().filter(|rule| rule["action"]["type"] == "Delete");
    let deletion_ages: Vec<_> = deletions.map(|rule| rule["condition"]["age"].as_i64()).collect();
    let expires_as_declared = match bucket.delete_after_days {
        Some(days) => deletion_ages == [Some(days)],
        None => deletion_ages.is_empty(),
    };
    let is_versioned = found["versioning"]["enabled"] == true;
    access["uniformBucketLevelAccess"]["enabled"] == true
        && access["publicAccessPrevention"] == "enforced"
        && is_versioned == bucket.versioning
        && bucket.storage_class.as_ref().is_none_or(|class| found["storageClass"] == *class)
        && expires_as_declared
        && bucket.labels.iter().all(|(key, value)| found["labels"][key] == *value)
}
