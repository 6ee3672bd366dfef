//! The settings that belong to a service itself, and not to a revision.

use std::collections::BTreeMap;

use runwitness_crds::template::{BinaryAuthorization, FunctionalType};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    base::names::{Place, is_match},
    google::compare::{Compared, Difference, Lister, Settings, keep_declared},
};

/// The cap on all instances that Google gives a new service that states none, as three recordings show it.
pub const DEFAULT_CAP: i64 = 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceSettings {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub ingress: Option<String>,
    pub iap_enabled: bool,
    pub invoker_iam_disabled: bool,
    pub custom_audiences: Vec<String>,
    pub scaling: Scaling,
    pub default_uri_disabled: bool,
    pub ssh_enabled: bool,
    pub binary_authorization: BinaryAuthorization,
    pub multi_region_settings: Value,
    pub build_config: Value,
    pub functional_type: FunctionalType,
}

/// To Google, zero means "not set" for each count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scaling {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub scaling_mode: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub manual_instance_count: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub min_instance_count: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub max_instance_count: i64,
}

pub const INGRESS_ALL: &str = "INGRESS_TRAFFIC_ALL";
pub const AUTOMATIC: &str = "AUTOMATIC";

/// As in `compare::fields`, there is no `..`, so a new field does not compile until it is classed.
impl Compared for ServiceSettings {
    fn list(&self, out: &mut Lister<'_>) {
        let Self {
            labels,
            annotations: _,
            ingress: _,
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
        out.entries("labels", labels);
        out.shown_if(is_match!("^INGRESS_TRAFFIC_[A-Z_]{1,30}$", self.ingress()), "ingress", self.ingress());
        out.shown("iapEnabled", iap_enabled);
        out.shown("invokerIamDisabled", invoker_iam_disabled);
        out.unordered("customAudiences", custom_audiences);
        scaling.list(&mut out.within("scaling"));
        out.shown("defaultUriDisabled", default_uri_disabled);
        out.shown("sshEnabled", ssh_enabled);
        out.hidden("binaryAuthorization", binary_authorization);
        out.hidden("multiRegionSettings", multi_region_settings);
        out.hidden("buildConfig", build_config);
        out.choice("functionalType", *functional_type);
    }
}

impl Compared for Scaling {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { scaling_mode, manual_instance_count, min_instance_count, max_instance_count } = self;
        let mode = if self.is_automatic() { AUTOMATIC } else { scaling_mode };
        out.shown_if([AUTOMATIC, "MANUAL"].contains(&mode), "scalingMode", mode);
        out.choice("manualInstanceCount", *manual_instance_count);
        out.choice("minInstanceCount", *min_instance_count);
        out.choice("maxInstanceCount", *max_instance_count);
    }
}

impl Scaling {
    pub fn is_automatic(&self) -> bool {
        ["", "SCALING_MODE_UNSPECIFIED", AUTOMATIC].contains(&self.scaling_mode.as_str())
    }
}

impl ServiceSettings {
    /// The number of instances, if it is set by hand. Zero is how a service is switched off.
    pub fn manual_instances(&self) -> Option<usize> {
        (!self.scaling.is_automatic()).then(|| self.scaling.manual_instance_count.try_into().unwrap_or(0))
    }

    /// How a live service's own settings differ from these, which are declared.
    pub fn differences(&self, live: &Self, place: &Place) -> Vec<Difference> {
        let mut live = live.clone();
        keep_declared(&mut live.labels, &self.labels);
        if self.cap().is_none() && live.cap() == Some(DEFAULT_CAP) {
            live.scaling.max_instance_count = 0;
        }
        // It tells of a build, and the image is what runs.
        live.build_config = self.build_config.clone();
        if let Some(id) = live.multi_region_settings.as_object_mut() {
            id.remove("multiRegionId");
        }
        Settings::of(self, place).differences(&Settings::of(&live, place))
    }

    pub fn ingress(&self) -> &str {
        self.ingress.as_deref().unwrap_or(INGRESS_ALL)
    }

    /// The most instances of all revisions together.
    pub(crate) fn cap(&self) -> Option<i64> {
        Some(self.scaling.max_instance_count).filter(|cap| *cap > 0)
    }
}

/// A count of zero, if it were sent, would be taken as one that was chosen.
fn is_zero(count: &i64) -> bool {
    *count == 0
}
