//! The class of every field that Google defines for a Job or an Execution.

/// The known keys of one kind of object.
pub struct Shape {
    /// Read and checked: configuration, identity and progress.
    pub compared: &'static [&'static str],
    /// Cannot change what runs. Nothing below such a key is looked at.
    pub harmless: &'static [&'static str],
    /// Can change what runs, and no intent can declare it. Any value but the default is a difference.
    pub unsupported: &'static [&'static str],
    pub nested: &'static [(&'static str, Nested)],
}

pub enum Nested {
    Object(&'static Shape),
    List(&'static Shape),
    /// The task template. An unknown key at any depth below it could change what runs.
    Task(&'static Shape),
    /// Keys under `run.googleapis.com/` are Google's and must be known. All others are the user's.
    Annotations(&'static Shape),
}

#[derive(Clone, Copy)]
pub enum Class {
    Compared,
    Harmless,
    Unsupported,
    Nested(&'static Nested),
}

impl Nested {
    pub fn shape(&self) -> &'static Shape {
        let (Self::Object(shape) | Self::List(shape) | Self::Task(shape) | Self::Annotations(shape)) = self;
        shape
    }
}

impl Shape {
    pub fn class(&self, key: &str) -> Option<Class> {
        let plain = [(self.compared, Class::Compared), (self.harmless, Class::Harmless), (self.unsupported, Class::Unsupported)];
        let nested = || self.nested.iter().find(|(name, _)| *name == key).map(|(_, nested)| Class::Nested(nested));
        plain.into_iter().find(|(keys, _)| keys.contains(&key)).map(|(_, class)| class).or_else(nested)
    }

    /// The class of a dotted path without indices, as diagnostics give it.
    pub fn class_at(&self, path: &str) -> Option<Class> {
        self.class(path).or_else(|| {
            let (key, rest) = path.split_once('.')?;
            match self.class(key)? {
                Class::Nested(nested) => nested.shape().class_at(rest),
                inherited => Some(inherited),
            }
        })
    }
}

use Nested::{Annotations, List, Object, Task};

const NOTHING: Shape = Shape { compared: &[], harmless: &[], unsupported: &[], nested: &[] };

pub static DOCUMENTS: [&Shape; 4] = [&V2_JOB, &V2_EXECUTION, &V1_JOB, &V1_EXECUTION];

pub static V2_JOB: Shape = Shape {
    compared: &["name", "labels", "deleteTime"],
    harmless: &[
        "@type", "uid", "generation", "observedGeneration", "reconciling", "conditions", "terminalCondition",
        "createTime", "updateTime", "expireTime", "creator", "lastModifier", "client", "clientVersion", "etag",
        "launchStage", "satisfiesPzs", "functionalType", "executionCount", "latestCreatedExecution",
        // A token starts a run when the Job is written. It does not change what the run does.
        "startExecutionToken", "runExecutionToken",
    ],
    unsupported: &["binaryAuthorization"],
    nested: &[("annotations", Annotations(&V2_ANNOTATIONS)), ("template", Object(&V2_EXECUTION_TEMPLATE))],
};

static V2_EXECUTION_TEMPLATE: Shape = Shape {
    compared: &["taskCount", "parallelism"],
    harmless: &["labels", "client", "clientVersion"],
    unsupported: &["delayExecution"],
    nested: &[("annotations", Annotations(&V2_ANNOTATIONS)), ("template", Task(&V2_TASK))],
};

pub static V2_EXECUTION: Shape = Shape {
    compared: &[
        "name", "uid", "job", "labels", "generation", "observedGeneration", "reconciling", "deleteTime", "startTime",
        "completionTime", "taskCount", "parallelism", "runningCount", "succeededCount", "failedCount", "cancelledCount",
    ],
    harmless: &[
        "@type", "createTime", "updateTime", "expireTime", "creator", "client", "clientVersion", "etag", "launchStage",
        "logUri", "satisfiesPzs", "retriedCount",
    ],
    unsupported: &[],
    nested: &[
        ("annotations", Annotations(&V2_ANNOTATIONS)),
        ("conditions", List(&V2_CONDITION)),
        ("template", Task(&V2_TASK)),
    ],
};

static V2_CONDITION: Shape = Shape {
    compared: &["type", "state", "reason", "executionReason", "revisionReason", "instanceReason"],
    harmless: &["message", "lastTransitionTime", "severity"],
    ..NOTHING
};

static V2_TASK: Shape = Shape {
    compared: &["maxRetries", "timeout", "serviceAccount", "executionEnvironment"],
    harmless: &[],
    unsupported: &["encryptionKey", "nodeSelector", "gpuZonalRedundancyDisabled", "sandboxes", "workloadIdentityConfig"],
    nested: &[("containers", List(&V2_CONTAINER)), ("volumes", List(&V2_VOLUME)), ("vpcAccess", Object(&V2_VPC))],
};

static V2_CONTAINER: Shape = Shape {
    compared: &["image", "command", "args"],
    harmless: &["name", "buildInfo"],
    unsupported: &[
        "workingDir", "ports", "startupProbe", "livenessProbe", "readinessProbe", "dependsOn", "baseImageUri",
        "buildConfig", "sourceCode", "sandboxLauncher",
    ],
    nested: &[("env", List(&V2_ENV)), ("resources", Object(&V2_RESOURCES)), ("volumeMounts", List(&V2_MOUNT))],
};

static V2_ENV: Shape = Shape { compared: &["name", "value"], nested: &[("valueSource", Object(&V2_SOURCE))], ..NOTHING };
static V2_SOURCE: Shape = Shape { nested: &[("secretKeyRef", Object(&V2_SECRET))], ..NOTHING };
static V2_SECRET: Shape = Shape { compared: &["secret", "version"], ..NOTHING };
static V2_RESOURCES: Shape = Shape { compared: &["limits"], unsupported: &["cpuIdle", "startupCpuBoost"], ..NOTHING };
static V2_MOUNT: Shape = Shape { compared: &["name", "mountPath"], unsupported: &["subPath"], ..NOTHING };
static V2_VOLUME: Shape = Shape {
    compared: &["name"],
    harmless: &[],
    unsupported: &["secret", "emptyDir", "nfs", "gcs"],
    nested: &[("cloudSqlInstance", Object(&V2_CLOUD_SQL))],
};
static V2_CLOUD_SQL: Shape = Shape { compared: &["instances"], ..NOTHING };
static V2_VPC: Shape =
    Shape { compared: &["connector", "egress"], nested: &[("networkInterfaces", List(&INTERFACE))], ..NOTHING };
pub(super) static INTERFACE: Shape = Shape { compared: &["network", "subnetwork", "tags"], ..NOTHING };

const STAMPS: &[&str] = &[
    "run.googleapis.com/client-name", "run.googleapis.com/client-version", "run.googleapis.com/creator",
    "run.googleapis.com/lastModifier", "run.googleapis.com/operation-id", "run.googleapis.com/launch-stage",
];
static V2_ANNOTATIONS: Shape = Shape { harmless: STAMPS, ..NOTHING };

static V1_ANNOTATIONS: Shape = Shape {
    compared: &[
        "run.googleapis.com/execution-environment", "run.googleapis.com/cloudsql-instances", "run.googleapis.com/secrets",
        "run.googleapis.com/network-interfaces", "run.googleapis.com/vpc-access-connector",
        "run.googleapis.com/vpc-access-egress",
    ],
    harmless: STAMPS,
    unsupported: &[
        "run.googleapis.com/encryption-key", "run.googleapis.com/binary-authorization",
        "run.googleapis.com/binary-authorization-breakglass", "run.googleapis.com/container-dependencies",
        "run.googleapis.com/gpu-zonal-redundancy-disabled",
    ],
    nested: &[],
};

pub static V1_JOB: Shape = Shape {
    compared: &["apiVersion", "kind"],
    harmless: &["status"],
    unsupported: &[],
    nested: &[("metadata", Object(&V1_METADATA)), ("spec", Object(&V1_JOB_SPEC))],
};

static V1_JOB_SPEC: Shape = Shape {
    harmless: &["startExecutionToken", "runExecutionToken"],
    nested: &[("template", Object(&V1_EXECUTION_TEMPLATE))],
    ..NOTHING
};

static V1_EXECUTION_TEMPLATE: Shape =
    Shape { nested: &[("metadata", Object(&V1_METADATA)), ("spec", Object(&V1_EXECUTION_SPEC))], ..NOTHING };

pub static V1_EXECUTION: Shape = Shape {
    compared: &["apiVersion", "kind"],
    nested: &[("metadata", Object(&V1_METADATA)), ("spec", Object(&V1_EXECUTION_SPEC)), ("status", Object(&V1_STATUS))],
    ..NOTHING
};

static V1_METADATA: Shape = Shape {
    compared: &["name", "namespace", "uid", "generation", "labels", "ownerReferences", "deletionTimestamp"],
    harmless: &[
        "selfLink", "resourceVersion", "creationTimestamp", "clusterName", "generateName", "finalizers",
        "deletionGracePeriodSeconds",
    ],
    unsupported: &[],
    nested: &[("annotations", Annotations(&V1_ANNOTATIONS))],
};

static V1_STATUS: Shape = Shape {
    compared: &[
        "observedGeneration", "startTime", "completionTime", "runningCount", "succeededCount", "failedCount",
        "cancelledCount",
    ],
    harmless: &["logUri", "retriedCount"],
    unsupported: &[],
    nested: &[("conditions", List(&V1_CONDITION))],
};

static V1_CONDITION: Shape =
    Shape { compared: &["type", "status", "reason"], harmless: &["message", "lastTransitionTime", "severity"], ..NOTHING };

static V1_EXECUTION_SPEC: Shape = Shape {
    compared: &["taskCount", "parallelism"],
    harmless: &[],
    unsupported: &["delayExecution"],
    nested: &[("template", Task(&V1_TASK_TEMPLATE))],
};

static V1_TASK_TEMPLATE: Shape = Shape { nested: &[("spec", Object(&V1_TASK))], ..NOTHING };

static V1_TASK: Shape = Shape {
    compared: &["maxRetries", "timeoutSeconds", "serviceAccountName"],
    harmless: &[],
    // v1 attaches Cloud SQL by annotation, so every volume is an addition.
    unsupported: &["volumes", "nodeSelector", "sandboxes"],
    nested: &[("containers", List(&V1_CONTAINER))],
};

static V1_CONTAINER: Shape = Shape {
    compared: &["image", "command", "args"],
    harmless: &["name"],
    unsupported: &[
        "workingDir", "volumeMounts", "ports", "startupProbe", "livenessProbe", "readinessProbe", "sandboxLauncher",
        "imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy", "envFrom", "securityContext",
    ],
    nested: &[("env", List(&V1_ENV)), ("resources", Object(&V1_RESOURCES))],
};

static V1_ENV: Shape = Shape { compared: &["name", "value"], nested: &[("valueFrom", Object(&V1_SOURCE))], ..NOTHING };
static V1_SOURCE: Shape =
    Shape { unsupported: &["configMapKeyRef"], nested: &[("secretKeyRef", Object(&V1_SECRET))], ..NOTHING };
static V1_SECRET: Shape = Shape { compared: &["name", "key"], unsupported: &["optional", "localObjectReference"], ..NOTHING };
static V1_RESOURCES: Shape = Shape { compared: &["limits"], unsupported: &["requests"], ..NOTHING };
