//! The keys of a `runway.yaml`, and the type of each.

pub enum Node {
    Text,
    /// Text in which `${…}` is replaced.
    Template,
    Integer,
    /// A number or text, such as a CPU count or a version.
    Amount,
    Flag,
    List(&'static Node),
    /// Keys are the user's.
    Map(&'static Node),
    /// Keys are these, in snake_case. They become camelCase.
    Object(&'static [(&'static str, Node)]),
    /// An object, or a flag that stands for its `enabled`.
    Switch(&'static Node),
    /// A key of runway's that has no counterpart here. `false` asks for nothing, and is accepted.
    Unsupported,
}

impl Node {
    /// What an object's field of this name holds.
    pub fn field(&self, key: &str) -> Option<&Node> {
        let Node::Object(fields) = self else { return None };
        fields.iter().find(|(name, _)| *name == key).map(|(_, node)| node)
    }
}

use Node::*;

const TEXTS: Node = List(&Text);
const TEMPLATES: Node = List(&Template);
const ENV: Node = Map(&Template);
const SECRETS: Node = Map(&Object(&[("secret", Template), ("version", Amount), ("path", Text)]));
const PROBE: Node = Switch(&Object(&[
    ("enabled", Flag), ("initial_delay_seconds", Integer), ("period_seconds", Integer), ("timeout_seconds", Integer),
    ("failure_threshold", Integer),
]));

/// The keys of `service` that name what to build, in place of an image.
pub const BUILD_KEYS: [&str; 3] = ["source", "dockerfile", "builder"];
/// The keys of `service` whose entries a stage overrides one by one. All others are replaced whole.
pub const MERGED_KEYS: [&str; 5] = ["env", "secrets", "tags", "volumes", "sidecars"];

pub const SERVICE: Node = Object(&[
    ("image", Template), ("source", Text), ("dockerfile", Text), ("builder", Text), ("rebuild", Text),
    ("service_account", Template), ("port", Integer), ("cpu", Amount), ("memory", Text), ("cpu_idle", Flag),
    ("timeout_seconds", Integer), ("concurrency", Integer), ("min_instances", Integer), ("max_instances", Integer),
    ("public", Flag), ("ingress", Text), ("env", ENV), ("secrets", SECRETS), ("tags", Map(&Text)),
    ("command", TEMPLATES),
    ("args", TEMPLATES),
    ("cloud_sql", TEMPLATES),
    ("vpc", Object(&[
        ("network", Template), ("subnet", Template), ("network_tags", TEMPLATES), ("connector", Template), ("egress", Text),
    ])),
    ("labels", Map(&Template)),
    ("session_affinity", Flag),
    ("startup_cpu_boost", Flag),
    ("custom_audiences", TEMPLATES),
    ("execution_environment", Text),
    ("billing", Text),
    ("domains", Unsupported),
    ("sandbox", Unsupported),
    ("health_check", Object(&[("path", Text), ("startup", PROBE), ("liveness", PROBE)])),
    ("volumes", Map(&Object(&[("bucket", Template), ("mount_path", Text), ("read_only", Flag), ("mount_options", TEXTS)]))),
    ("identity", Object(&[
        ("create", Flag), ("display_name", Template),
        ("roles", List(&Object(&[
            ("role", Text), ("project", Template), ("bucket", Template), ("secret", Template), ("dataset", Template),
        ]))),
    ])),
    ("iap", Switch(&Object(&[("enabled", Flag), ("members", List(&Template))]))),
    ("sidecars", Map(&Object(&[
        ("image", Template), ("command", TEMPLATES), ("args", TEMPLATES), ("cpu", Amount), ("memory", Text), ("env", ENV),
        ("secrets", SECRETS), ("volumes", Map(&Text)), ("health_check", Object(&[("port", Integer), ("path", Text)])),
        ("start_before_app", Flag),
    ]))),
    ("otel_collector", Switch(&Object(&[
        ("enabled", Flag), ("image", Template), ("version", Text), ("cpu", Amount), ("memory", Text), ("config", Text),
    ]))),
    ("bootstrap", Object(&[("ingress", Text), ("image", Template)])),
]);

pub const PROVIDER: Node = Object(&[
    ("project", Text), ("region", Text), ("enable_apis", Flag), ("apis", TEXTS), ("tags", Map(&Text)),
    ("impersonate_service_account", Text), ("create_build_resources", Flag), ("artifact_repository", Text),
    ("artifact_location", Text), ("source_bucket", Text), ("build_service_account", Text),
]);

pub const BUCKETS: Node = Map(&Object(&[
    ("name", Template), ("location", Text), ("storage_class", Text), ("versioning", Flag), ("delete_after_days", Integer),
    ("labels", Map(&Text)),
]));

pub const MANAGED_SECRETS: Node =
    Map(&Object(&[("name", Template), ("adders", List(&Template)), ("locations", TEXTS), ("labels", Map(&Text))]));

pub const FILE: Node = Object(&[
    ("version", Integer), ("app", Text), ("vars", ENV), ("provider", PROVIDER), ("buckets", BUCKETS),
    ("secrets", MANAGED_SECRETS), ("service", SERVICE),
    ("retry", Object(&[("attempts", Integer), ("delay", Amount), ("max_delay", Amount)])),
    ("name", Template),
    ("discard", TEXTS),
    ("defaults", Unsupported), ("jobs", Unsupported), ("services", Unsupported), ("schedules", Unsupported), ("domains", Unsupported),
    ("stages", Map(&STAGE)),
]);

const STAGE: Node = Object(&[
    ("vars", ENV),
    ("provider", PROVIDER),
    ("service", SERVICE),
    ("name", Template),
    ("discard", TEXTS),
    ("defaults", Unsupported), ("jobs", Unsupported), ("services", Unsupported), ("schedules", Unsupported), ("domains", Unsupported),
]);
