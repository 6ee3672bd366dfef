//! The patterns and limits that admission and core's validation share, and the CEL built from them.
//!
//! Schema bounds are looser than the real limits. Passing a schema bound skips CEL, and the code with it.

use kube::core::Rule;

pub const LOGICAL_ID: &str = "^[a-z][a-z0-9-]{0,62}$";
pub const OBJECT_NAME: &str = "^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$";
pub const ENVIRONMENT: &str = "^[A-Za-z0-9_-]{1,63}$";
pub const SOURCE_REVISION: &str = "^[0-9a-f]{40}$";
pub const DIGEST: &str = "^sha256:[0-9a-f]{64}$";
pub const IMAGE: &str =
    r"^[a-z0-9][a-z0-9._-]*((:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)+)?(:\w[\w.-]{0,127})?@sha256:[0-9a-f]{64}$";
pub const VARIABLE: &str = "^[A-Za-z_][A-Za-z0-9_]{0,255}$";
pub const RESERVED_VARIABLE: &str = "^(CLOUD_RUN_|K_|X_GOOGLE_|PORT$|GOOGLE_APPLICATION_CREDENTIALS$)";
/// Matched against a name that was lowercased and stripped to ASCII letters and digits.
pub const SECRET_SHAPED: &str =
    "secret|password|passwd|token|credential|connectionstring|databaseurl|apikey|privatekey|accesskey";
/// The one secret-shaped name that may hold a URL with no password. CEL cannot afford to search every value.
pub const DATABASE_URL: &str = "DATABASE_URL";
/// `user:password@`, or a word that an option with a credential would be named by.
pub const CREDENTIAL_IN_URL: &str = "(?i)//[^/]*:.*@|pass|pwd|secret|token|key";
pub const DURATION: &str = r"^([0-9]*\.?[0-9]+(ns|us|ms|s|m|h))+$";
pub const CPU: &str = r"^([0-9]{1,5}m|[0-9]{1,2}(\.[0-9]{1,3})?)$";
pub const MEMORY: &str = r"^[0-9]{1,9}(\.[0-9]{1,3})?(Ki|Mi|Gi|k|M|G)$";

pub const PROJECT: &str = "^[a-z][a-z0-9-]{4,28}[a-z0-9]$";
pub const REGION: &str = "^[a-z]{2,20}-[a-z]{2,20}[0-9]{1,2}$";
/// A Job, an execution, a service, a revision or a network tag.
pub const RESOURCE_NAME: &str = "^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$";
pub const CLOUD_SQL: &str =
    "^[a-z][a-z0-9-]{4,28}[a-z0-9]:[a-z]{2,20}-[a-z]{2,20}[0-9]{1,2}:[a-z]([a-z0-9-]{0,95}[a-z0-9])?$";
pub const NETWORK: &str = "^projects/[a-z][a-z0-9-]{4,28}[a-z0-9]/global/networks/[a-z][a-z0-9-]{0,62}$";
pub const SUBNETWORK: &str =
    "^projects/[a-z][a-z0-9-]{4,28}[a-z0-9]/regions/[a-z0-9-]{1,43}/subnetworks/[a-z][a-z0-9-]{0,62}$";
pub const CONNECTOR: &str =
    "^projects/[a-z][a-z0-9-]{4,28}[a-z0-9]/locations/[a-z0-9-]{1,43}/connectors/[a-z][a-z0-9-]{0,62}$";
pub const SERVICE_ACCOUNT: &str = r"^([a-z][a-z0-9-]{4,28}[a-z0-9]@[a-z][a-z0-9-]{4,28}[a-z0-9]\.iam|[1-9][0-9]{0,18}-compute@developer)\.gserviceaccount\.com$";
pub const SECRET_ID: &str = "^[A-Za-z0-9_-]{1,255}$";
pub const POSITIVE_NUMBER: &str = "^[1-9][0-9]{0,18}$";
pub const EXECUTION: &str = "^projects/([a-z][a-z0-9-]{4,28}[a-z0-9]|[1-9][0-9]{0,18})/locations/[a-z]{2,20}-[a-z]{2,20}[0-9]{1,2}/jobs/[a-z]([a-z0-9-]{0,61}[a-z0-9])?/executions/[a-z]([a-z0-9-]{0,126}[a-z0-9])?$";

pub const JOB: &str = "^projects/[a-z][a-z0-9-]{4,28}[a-z0-9]/locations/[a-z]{2,20}-[a-z]{2,20}[0-9]{1,2}/jobs/[a-z]([a-z0-9-]{0,61}[a-z0-9])?$";

/// The fields of a MigrationJobIntent that cannot stand beside `job`.
pub const PROFILE_FORM_FIELDS: [&str; 12] = [
    "profileRef",
    "image",
    "command",
    "args",
    "env",
    "execution",
    "resources",
    "connectionSecret",
    "additionalSecrets",
    "database",
    "requirePrivateNetwork",
    "serviceIdentity",
];

pub const MAX_CONTAINERS: usize = 10;
pub const MAX_JOBS: usize = 256;
pub const MAX_ARGUMENTS: usize = 1000;
pub const MAX_VARIABLES: usize = 1000;
pub const MAX_VARIABLE_NAME: usize = 256;
pub const MAX_VALUE_BYTES: usize = 32_768;
/// For the schema of a value that is searched in each container, since CEL prices a search by this bound.
pub(crate) const VALUE_BOUND: usize = 2 * MAX_VALUE_BYTES;

pub(crate) fn rule(code: &str, condition: impl Into<String>, message: &str) -> Rule {
    Rule::new(condition).message(format!("{code}: {message}").as_str())
}

/// A CEL test of `subject`. The raw string keeps a pattern's backslashes.
pub(crate) fn test(subject: &str, pattern: &str) -> String {
    format!("{subject}.matches(r'{pattern}')")
}

pub(crate) fn matches(code: &str, pattern: &str, message: &str) -> Rule {
    rule(code, test("self", pattern), message)
}

pub(crate) fn logical_id() -> Rule {
    matches("ASDEPLOY101", LOGICAL_ID, "must be a lowercase letter, then at most 62 of a-z, 0-9 and '-'")
}

pub(crate) fn logical_keys() -> Rule {
    rule("ASDEPLOY101", format!("self.all(k, {})", test("k", LOGICAL_ID)), "every key must be a logical id")
}

pub(crate) fn source_revision() -> Rule {
    matches("ASDEPLOY103", SOURCE_REVISION, "must be 40 lowercase hexadecimal digits")
}

pub(crate) fn image() -> Rule {
    matches("ASDEPLOY102", IMAGE, "must be repository@sha256: and 64 lowercase hexadecimal digits")
}

pub(crate) fn environment_given() -> Rule {
    rule("ASDEPLOY116", "self.trim() != ''", "must not be blank")
}

pub(crate) fn environment_fits_label() -> Rule {
    let condition = format!("self.trim() == '' || {}", test("self", ENVIRONMENT));
    rule("ASDEPLOY167", condition, "must be at most 63 of A-Z, a-z, 0-9, '_' and '-'")
}

pub(crate) fn identifier(pattern: &str, what: &str) -> Rule {
    matches("ASDEPLOY141", pattern, &format!("must be {what}"))
}

pub(crate) fn positive_number() -> Rule {
    // Kubernetes 1.33 prices a pattern, or `type(self)`, at the largest string that a request could hold.
    // Text with a leading zero or a sign sorts before '1'.
    let condition = "int(self) > 0 && (self == int(self) || self >= '1')";
    rule("ASDEPLOY141", condition, "must be a positive 64-bit number with no leading zero")
}

/// `bounds` is a CEL condition on `d`, the parsed duration.
pub(crate) fn duration(code: &str, bounds: &str, message: &str) -> Rule {
    rule(code, format!("{} && [duration(self)].all(d, {bounds})", test("self", DURATION)), message)
}

pub(crate) fn within(low: i64, high: i64) -> Rule {
    rule("RW201", format!("self >= {low} && self <= {high}"), &format!("must be from {low} to {high}"))
}

pub(crate) fn interval() -> Rule {
    duration("RW109", "d >= duration('10s')", "must be a duration of at least 10s")
}

pub(crate) fn setting_names() -> Rule {
    let condition = format!(
        "self.all(k, k.trim() != '' && size(k) <= {MAX_VARIABLE_NAME} && !k.contains('=') \
         && size(self[k]) <= {MAX_VALUE_BYTES})"
    );
    rule("ASDEPLOY114", condition, "a name is blank, too long or holds '=', or a value is too long")
}

/// For a spec's own rule: whether every name of the map `env` is harmless, or is among the spec's `notSecret`.
pub(crate) fn has_no_secret_shaped_name(env: &str) -> String {
    format!(
        "(!has({env}) || {env}.all(k, !k.lowerAscii().findAll('[a-z0-9]+').join('').matches('{SECRET_SHAPED}') \
         || has(self.notSecret) && k in self.notSecret || {env}[k] == '' \
         || k.endsWith('_FILE') && {env}[k].startsWith('/') || k == '{DATABASE_URL}'))"
    )
}

/// The same for the one name that `has_no_secret_shaped_name` leaves out.
pub(crate) fn has_harmless_database_url(env: &str) -> String {
    let is_harmless = is_harmless_database_url(&format!("{env}['{DATABASE_URL}']"));
    format!("(!has({env}) || !('{DATABASE_URL}' in {env}) || {is_harmless})")
}

pub(crate) fn is_harmless_database_url(value: &str) -> String {
    format!(
        "(has(self.notSecret) && '{DATABASE_URL}' in self.notSecret || {value} == '' \
         || {value}.contains('://') && !{value}.matches('{CREDENTIAL_IN_URL}'))"
    )
}

pub(crate) fn no_secret_shaped(condition: String) -> Rule {
    rule(
        "ASDEPLOY115",
        condition,
        "a name in env looks like a secret; refer to Secret Manager, or list it in notSecret",
    )
}

pub(crate) fn no_reserved_setting() -> Rule {
    rule("ASDEPLOY168", format!("self.all(k, !{})", test("k", RESERVED_VARIABLE)), "a name is reserved")
}

pub(crate) fn secret_variable() -> Rule {
    matches("ASDEPLOY108", VARIABLE, "must be letters, digits and '_', and not start with a digit")
}

pub(crate) fn not_reserved() -> Rule {
    rule("ASDEPLOY168", format!("!{}", test("self", RESERVED_VARIABLE)), "this name is reserved")
}
