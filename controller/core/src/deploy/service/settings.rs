//! The service's own settings. Changing them makes no revision.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::{
    Ingress,
    template::{BinaryAuthorization, FunctionalType},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{ServiceIntent, changes::Change, record::Record};
use crate::{
    base::{
        diagnostic::{child_path, shown},
        json::{if_set, is_unset},
    },
    google::service::{Scaling, ServiceSettings},
};

/// The cap on all instances that Google gives a new service, as three recordings show it.
const DEFAULT_CAP: i64 = 20;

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
        // There is no `..`, so a new field does not compile until it is compared here.
        let Self {
            labels,
            annotations: _,
            ingress,
            iap_enabled,
            invoker_iam_disabled,
            custom_audiences,
            scaling,
            default_uri_disabled,
            ssh_enabled,
            binary_authorization,
            multi_region_settings,
            build_config,
            functional_type,
        } = self;
        let mut mending = Mending::default();
        mending.labels(labels, intent, earlier);
        let live_ingress = ingress.as_deref().map_or(ingress_name(Ingress::All), shown);
        mending.set("ingress", live_ingress, ingress_name(intent.workload.ingress));
        mending.set("iapEnabled", iap_enabled, intent.iap().is_some());
        mending.set("invokerIamDisabled", invoker_iam_disabled, false);
        mending.audiences(custom_audiences, intent);
        mending.scaling(scaling, intent);

        // No intent can declare these. Each has whether it is set, and the value that clears it.
        for (field, is_set, cleared) in [
            ("defaultUriDisabled", *default_uri_disabled, json!(false)),
            ("sshEnabled", *ssh_enabled, json!(false)),
            ("binaryAuthorization", *binary_authorization != BinaryAuthorization::default(), json!({})),
            ("multiRegionSettings", !is_unset(multi_region_settings), json!({})),
            ("buildConfig", !is_unset(build_config), json!({})),
            (
                "functionalType",
                *functional_type != FunctionalType::Unspecified,
                json!(FunctionalType::Unspecified),
            ),
        ] {
            if is_set && mending.removes(field, intent) {
                mending.body[field] = cleared;
            }
        }
        mending
    }
}

impl Mending {
    fn set(&mut self, field: &str, live: impl Serialize, wanted: impl Serialize) {
        if let Some(change) = Change::of(field, live, wanted) {
            self.body[field] = change.after.clone();
            self.changes.push(change);
        }
    }

    /// Whether a setting that cannot be declared is to go. Either way it is noted.
    fn removes(&mut self, field: &str, intent: &ServiceIntent) -> bool {
        let is_discarded = intent.discards(field);
        if is_discarded {
            self.changes.push(Change::removal(field));
        } else {
            self.undeclared.push(field.into());
        }
        is_discarded
    }

    /// A request replaces all labels, so it repeats those of other tools.
    fn labels(&mut self, live: &BTreeMap<String, String>, intent: &ServiceIntent, earlier: &Record) {
        let (wanted, mut changes) = (intent.labels(), Vec::new());
        if !intent.owns(live) {
            changes.extend(Change::of("labels", Value::Null, intent.owner_labels()));
        }
        for (key, value) in &intent.workload.labels {
            changes.extend(Change::of(&child_path("labels", key), live.get(key), value));
        }
        let mut kept = Vec::new();
        for (key, value) in live.iter().filter(|(key, _)| !wanted.contains_key(key.as_str())) {
            let field = child_path("labels", key);
            if earlier.has_label(key) || intent.discards(&field) {
                changes.push(Change::removal(&field));
            } else {
                kept.push((key.as_str(), value.as_str()));
            }
        }
        if !changes.is_empty() {
            self.body["labels"] = kept.into_iter().chain(wanted).collect();
            self.changes.extend(changes);
        }
    }

    fn audiences(&mut self, live: &[String], intent: &ServiceIntent) {
        const FIELD: &str = "customAudiences";
        let live = BTreeSet::from_iter(live);
        let mut wanted = BTreeSet::from_iter(&intent.workload.custom_audiences);
        // A removal can be refused, and a rollback must not be.
        if intent.is_rollback() && !live.is_subset(&wanted) {
            self.undeclared.push(FIELD.into());
            wanted.extend(&live);
        }
        if let Some(change) = Change::of(FIELD, if_set(&live), if_set(&wanted)) {
            self.body[FIELD] = json!(wanted);
            self.changes.push(change.losing(live.difference(&wanted).map(|lost| audience_identity(lost))));
        }
    }

    fn scaling(&mut self, live: &Scaling, intent: &ServiceIntent) {
        const AUTOMATIC: &str = "AUTOMATIC";
        let (mut wanted, needed) = (live.clone(), intent.workload.max_instances);
        if !["", "SCALING_MODE_UNSPECIFIED", AUTOMATIC].contains(&live.scaling_mode.as_str()) {
            wanted.scaling_mode = AUTOMATIC.into();
            self.changes.extend(Change::of("scaling.scalingMode", shown(&live.scaling_mode), AUTOMATIC));
        }
        if live.manual_instance_count != 0 {
            wanted.manual_instance_count = 0;
            self.changes.extend(Change::of(
                "scaling.manualInstanceCount",
                live.manual_instance_count,
                Value::Null,
            ));
        }
        if live.max_instance_count != 0 && live.max_instance_count < needed {
            wanted.max_instance_count = needed;
            self.changes.extend(Change::of("scaling.maxInstanceCount", live.max_instance_count, needed));
        }
        if live.min_instance_count != 0 && self.removes("scaling.minInstanceCount", intent) {
            wanted.min_instance_count = 0;
        }
        if wanted != *live {
            let mut scaling = json!(wanted);
            // A count of zero, if it were sent, would be taken as one that was chosen.
            scaling.as_object_mut().into_iter().for_each(|counts| counts.retain(|_, count| *count != 0));
            self.body["scaling"] = scaling;
        }
    }
}

/// The service's own settings as a new service gets them.
pub(in crate::deploy) fn declared(intent: &ServiceIntent) -> Value {
    let workload = &intent.workload;
    let needs_higher_cap = workload.max_instances > DEFAULT_CAP;
    crate::base::json::without_nulls(json!({
        "labels": intent.labels(),
        "ingress": ingress_name(workload.ingress),
        "iapEnabled": intent.iap().is_some(),
        "invokerIamDisabled": false,
        "customAudiences": if_set(&workload.custom_audiences),
        "scaling": needs_higher_cap.then(|| json!({"maxInstanceCount": workload.max_instances})),
    }))
}

pub(in crate::deploy) fn audience_identity(audience: &str) -> String {
    format!("customAudiences={audience}")
}

pub(in crate::deploy) fn ingress_name(ingress: Ingress) -> &'static str {
    match ingress {
        Ingress::All => "INGRESS_TRAFFIC_ALL",
        Ingress::Internal => "INGRESS_TRAFFIC_INTERNAL_ONLY",
        Ingress::InternalAndCloudLoadBalancing => "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER",
    }
}
