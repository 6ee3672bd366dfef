//! The service's own settings. Changing them makes no revision.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    ServiceIntent,
    changes::{Change, Mark},
    marks::is_label_value,
    protections::ingress_name,
    record::Record,
};
use crate::{
    base::{
        diagnostic::child_path,
        json::{if_set, is_unset, items, members},
    },
    google::{
        compare::{Difference, Setting, Settings},
        service::{AUTOMATIC, DEFAULT_CAP, ServiceSettings},
    },
};

const AUDIENCES: &str = "customAudiences";

/// What brings the service's own settings to those of the intent.
#[derive(Default)]
pub(in crate::deploy) struct Mending {
    /// The fields of a request's body, or null.
    pub body: Value,
    pub changes: Vec<Change>,
    /// The paths of settings that are not declared, and that stay because `discard` does not name them.
    pub undeclared: Vec<String>,
}

impl ServiceSettings {
    /// `earlier` says which labels the intent used to declare.
    pub(in crate::deploy) fn mend(&self, intent: &ServiceIntent, earlier: &Record) -> Mending {
        let mut mending = Mending::default();
        let (wanted, place) = (self.as_declared(intent, earlier, &mut mending.undeclared), &intent.id.place);
        let differences = Settings::of(&wanted, place).differences(&Settings::of(self, place));
        if !intent.owns(&self.labels) {
            mending.changes.extend(Change::of("labels", Value::Null, intent.owner_labels()));
        }
        // A request replaces each field that it names as a whole.
        for (field, value) in members(&json!(wanted)) {
            for difference in differences.iter().filter(|difference| difference.path.names()[0] == field) {
                mending.body[field] = if value.is_null() { json!({}) } else { value.clone() };
                mending.changes.extend(self.change(difference, intent));
            }
        }
        mending
    }

    /// These settings, as the intent would have them. What it cannot declare stays, unless it is discarded.
    fn as_declared(&self, intent: &ServiceIntent, earlier: &Record, undeclared: &mut Vec<String>) -> Self {
        let mut wanted = self.clone();
        wanted.labels.retain(|key, value| {
            is_label_value(value) && !earlier.has_label(key) && !intent.discards(&child_path("labels", key))
        });
        wanted
            .labels
            .extend(intent.labels().into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())));
        wanted.ingress = Some(ingress_name(intent.workload.ingress.unwrap_or_default()).into());
        wanted.iap_enabled = intent.iap().is_some();
        wanted.invoker_iam_disabled = false;

        let mut audiences = BTreeSet::from_iter(intent.workload.custom_audiences.clone());
        // A removal can be refused, and a rollback must not be.
        if intent.is_rollback() && !self.custom_audiences.iter().all(|live| audiences.contains(live)) {
            undeclared.push(AUDIENCES.into());
            audiences.extend(self.custom_audiences.clone());
        }
        wanted.custom_audiences = Vec::from_iter(audiences);

        let scaling = &mut wanted.scaling;
        if !scaling.is_automatic() {
            scaling.scaling_mode = AUTOMATIC.into();
        }
        scaling.manual_instance_count = 0;
        scaling.max_instance_count = self.cap().map_or(0, |cap| cap.max(intent.workload.max_instances));

        let mut discarding = Discarding { intent, undeclared };
        discarding.clear("scaling.minInstanceCount", &mut wanted.scaling.min_instance_count);
        discarding.clear("defaultUriDisabled", &mut wanted.default_uri_disabled);
        discarding.clear("sshEnabled", &mut wanted.ssh_enabled);
        discarding.clear("binaryAuthorization", &mut wanted.binary_authorization);
        discarding.clear("multiRegionSettings", &mut wanted.multi_region_settings);
        discarding.clear("buildConfig", &mut wanted.build_config);
        discarding.clear("functionalType", &mut wanted.functional_type);
        wanted
    }

    /// How a plan lists a difference. The owner's labels are listed as one.
    fn change(&self, difference: &Difference, intent: &ServiceIntent) -> Option<Change> {
        let Difference { path, wanted, live } = difference;
        let (field, mark) = (path.to_string(), Mark::of(live.is_some(), wanted.is_some()));
        let (before, after) = (Setting::printable(live), Setting::printable(wanted));
        match path.names()[..] {
            ["labels", key] if intent.owner_labels().contains_key(key) => None,
            ["labels", key] => {
                Some(Change::new(field, mark, Value::Null, json!(intent.workload.labels.get(key))))
            }
            ["iapEnabled" | "invokerIamDisabled"] => Change::of(&field, live.is_some(), wanted.is_some()),
            [AUDIENCES] => {
                let lost = self.custom_audiences.iter().filter(|live| !items(&after).contains(&json!(live)));
                let lost: Vec<_> = lost.map(|audience| audience_identity(audience)).collect();
                Some(Change::new(field, mark, before, after).losing(lost))
            }
            _ => Some(Change::new(field, mark, before, after)),
        }
    }
}

/// Clears the settings that no intent can declare, where `discard` names them. It notes the others.
struct Discarding<'a> {
    intent: &'a ServiceIntent,
    undeclared: &'a mut Vec<String>,
}

impl Discarding<'_> {
    fn clear<T: Default + PartialEq + Serialize>(&mut self, field: &str, setting: &mut T) {
        if *setting == T::default() || is_unset(&json!(setting)) {
            return;
        }
        if self.intent.discards(field) {
            *setting = T::default();
        } else {
            self.undeclared.push(field.into());
        }
    }
}

/// The service's own settings as a new service gets them.
pub(in crate::deploy) fn declared(intent: &ServiceIntent) -> Value {
    let workload = &intent.workload;
    let needs_higher_cap = workload.max_instances > DEFAULT_CAP;
    crate::base::json::without_nulls(json!({
        "labels": intent.labels(),
        "ingress": ingress_name(workload.ingress.unwrap_or_default()),
        "iapEnabled": intent.iap().is_some(),
        "invokerIamDisabled": false,
        "customAudiences": if_set(&workload.custom_audiences),
        "scaling": needs_higher_cap.then(|| json!({"maxInstanceCount": workload.max_instances})),
    }))
}

pub(in crate::deploy) fn audience_identity(audience: &str) -> String {
    format!("customAudiences={audience}")
}
