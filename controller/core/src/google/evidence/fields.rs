//! The class of each field of a reply that is not configuration. Configuration is the model's.

/// The known keys of one kind of object.
pub struct Shape {
    /// Read and checked: identity and progress, and what the v1 API writes in place of a field of the model.
    pub read: &'static [&'static str],
    /// Cannot change what runs. Nothing below such a key is looked at.
    pub harmless: &'static [&'static str],
    pub nested: &'static [(&'static str, Nested)],
}

pub enum Nested {
    Object(&'static Shape),
    List(&'static Shape),
    /// Keys under `run.googleapis.com/` are Google's and must be known. All others are the user's.
    Annotations(&'static Shape),
    /// The model reads it, and finds the unknown keys in it.
    Modelled,
}

#[derive(Clone, Copy)]
pub enum Class {
    Read,
    Harmless,
    Nested(&'static Nested),
}

impl Shape {
    pub fn class(&self, key: &str) -> Option<Class> {
        if self.read.contains(&key) {
            return Some(Class::Read);
        }
        if self.harmless.contains(&key) {
            return Some(Class::Harmless);
        }
        let (_, nested) = self.nested.iter().find(|(name, _)| *name == key)?;
        Some(Class::Nested(nested))
    }

    /// The class of a dotted path without indices, as diagnostics give it.
    pub fn class_at(&self, path: &str) -> Option<Class> {
        if let Some(class) = self.class(path) {
            return Some(class);
        }
        let (key, rest) = path.split_once('.')?;
        match self.class(key)? {
            Class::Nested(Object(shape) | List(shape) | Annotations(shape)) => shape.class_at(rest),
            Class::Nested(Modelled) => None,
            inherited => Some(inherited),
        }
    }
}

use Nested::{Annotations, List, Modelled, Object};

const NOTHING: Shape = Shape { read: &[], harmless: &[], nested: &[] };

pub static DOCUMENTS: [&Shape; 5] = [&V2_JOB, &V2_EXECUTION, &V2_REVISION, &V1_JOB, &V1_EXECUTION];

/// What Google writes into a container by itself.
pub const OUTPUT_ONLY_IN_A_CONTAINER: &str = "containers.buildInfo";

/// It decides how soon a run starts, and not what the run does. gcloud knows it, and Google's API description does not.
pub const PRIORITY_TIER: [&str; 3] = ["priorityTier", "template.priorityTier", "spec.template.spec.priorityTier"];

pub static V2_JOB: Shape = Shape {
    read: &["deleteTime"],
    harmless: &[
        "@type", "uid", "generation", "observedGeneration", "reconciling", "conditions", "terminalCondition",
        "createTime", "updateTime", "expireTime", "creator", "lastModifier", "etag", "satisfiesPzs", "executionCount",
        "latestCreatedExecution",
        // A token starts a run when the Job is written. It does not change what the run does.
        "startExecutionToken", "runExecutionToken",
    ],
    nested: &[],
};

pub static V2_EXECUTION: Shape = Shape {
    read: &[
        "name", "uid", "job", "generation", "observedGeneration", "reconciling", "deleteTime", "startTime",
        "completionTime", "runningCount", "succeededCount", "failedCount", "cancelledCount", "createTime", "creator",
    ],
    harmless: &[
        "@type", "updateTime", "expireTime", "etag", "launchStage", "logUri", "satisfiesPzs",
        "retriedCount",
    ],
    nested: &[("conditions", List(&V2_CONDITION))],
};

static V2_CONDITION: Shape = Shape {
    read: &["type", "state", "reason", "executionReason", "revisionReason", "instanceReason"],
    harmless: &["message", "lastTransitionTime", "severity", "buildReason"],
    ..NOTHING
};

/// The fields that are not here are the service's own settings, and each of those is compared.
pub static V2_SERVICE: Shape = Shape {
    read: &[
        "name", "etag", "generation", "observedGeneration", "reconciling", "deleteTime", "terminalCondition",
        "latestCreatedRevision", "latestReadyRevision", "uri",
    ],
    harmless: &[
        "@type", "uid", "description", "client", "clientVersion", "launchStage", "conditions", "createTime",
        "updateTime", "expireTime", "creator", "lastModifier", "satisfiesPzs", "threatDetectionEnabled", "urls",
    ],
    nested: &[("template", Modelled), ("traffic", List(&V2_TRAFFIC)), ("trafficStatuses", List(&V2_TRAFFIC))],
};

static V2_TRAFFIC: Shape = Shape { read: &["type", "revision", "percent", "tag", "uri"], ..NOTHING };

pub static V2_REVISION: Shape = Shape {
    read: &["name", "conditions", "createTime", "deleteTime"],
    harmless: &[
        "@type", "uid", "service", "generation", "observedGeneration", "reconciling", "updateTime", "expireTime",
        "creator", "etag", "launchStage", "logUri", "satisfiesPzs", "scalingStatus", "containerStatuses",
    ],
    nested: &[],
};

/// The annotations that say who wrote a resource, and with what.
pub const STAMPS: &[&str] = &[
    "run.googleapis.com/client-name", "run.googleapis.com/client-version", "run.googleapis.com/creator",
    "run.googleapis.com/lastModifier", "run.googleapis.com/operation-id", "run.googleapis.com/launch-stage",
];

static V1_ANNOTATIONS: Shape = Shape {
    read: &[
        "run.googleapis.com/execution-environment", "run.googleapis.com/cloudsql-instances", "run.googleapis.com/secrets",
        "run.googleapis.com/network-interfaces", "run.googleapis.com/vpc-access-connector",
        "run.googleapis.com/vpc-access-egress", "run.googleapis.com/encryption-key",
        "run.googleapis.com/binary-authorization", "run.googleapis.com/binary-authorization-breakglass",
        "run.googleapis.com/container-dependencies", "run.googleapis.com/gpu-zonal-redundancy-disabled",
    ],
    harmless: STAMPS,
    nested: &[],
};

pub static V1_JOB: Shape = Shape {
    read: &["apiVersion", "kind"],
    harmless: &["status"],
    nested: &[("metadata", Object(&V1_METADATA)), ("spec", Object(&V1_JOB_SPEC))],
};

static V1_JOB_SPEC: Shape = Shape {
    harmless: &["startExecutionToken", "runExecutionToken"],
    nested: &[("template", Object(&V1_EXECUTION_TEMPLATE))],
    ..NOTHING
};

static V1_EXECUTION_TEMPLATE: Shape =
    Shape { nested: &[("metadata", Object(&V1_METADATA)), ("spec", Modelled)], ..NOTHING };

pub static V1_EXECUTION: Shape = Shape {
    read: &["apiVersion", "kind"],
    nested: &[("metadata", Object(&V1_METADATA)), ("spec", Modelled), ("status", Object(&V1_STATUS))],
    ..NOTHING
};

static V1_METADATA: Shape = Shape {
    read: &[
        "name", "namespace", "selfLink", "uid", "generation", "labels", "ownerReferences", "creationTimestamp",
        "deletionTimestamp",
    ],
    harmless: &["resourceVersion", "clusterName", "generateName", "finalizers", "deletionGracePeriodSeconds"],
    nested: &[("annotations", Annotations(&V1_ANNOTATIONS))],
};

static V1_STATUS: Shape = Shape {
    read: &[
        "observedGeneration", "startTime", "completionTime", "runningCount", "succeededCount", "failedCount",
        "cancelledCount",
    ],
    harmless: &["logUri", "retriedCount"],
    nested: &[("conditions", List(&V1_CONDITION))],
};

static V1_CONDITION: Shape =
    Shape { read: &["type", "status", "reason"], harmless: &["message", "lastTransitionTime", "severity"], ..NOTHING };
