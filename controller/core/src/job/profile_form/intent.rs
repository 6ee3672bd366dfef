//! Validates the profile form of an intent on its own, before any profile is known.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::{
    ConnectionSecretSpec, DatabaseSpec, ExecutionSpec, MigrationJobIntentSpec, ResourcesSpec, rules,
};

use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{
        diagnostic::{Findings, child_path},
        names::*,
        units,
        validate::{
            self, check_arguments, check_settings, interval, is_value, secret_variable, source_revision,
        },
    },
};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProfileIntent {
    pub id: LogicalId,
    pub profile: ObjectName,
    pub environment: Environment,
    pub source_revision: SourceRevision,
    pub image: Image,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub bounds: TaskBounds,
    pub resources: Option<Resources>,
    pub connection_secret: SecretUse,
    pub parameter: LogicalId,
    /// Sorted by variable.
    pub additional_secrets: Vec<SecretUse>,
    pub database: LogicalId,
    pub configuration_key: String,
    pub needs_socket: bool,
    pub needs_network: bool,
    pub service_identity: LogicalId,
    pub not_secret: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TaskBounds {
    pub tasks: u64,
    pub parallelism: u64,
    pub retries: u64,
    pub timeout_seconds: u64,
}

/// Limits as the user spelt them.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Resources {
    pub cpu: String,
    pub memory: String,
}

/// What Google gives a container that states no limits.
impl Default for Resources {
    fn default() -> Self {
        Self { cpu: "1".into(), memory: "512Mi".into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SecretUse {
    pub id: LogicalId,
    pub variable: Variable,
}

impl ProfileIntent {
    /// `name` is the object's name, which is the logical id unless the spec gives one.
    pub fn validate(name: &str, spec: &MigrationJobIntentSpec) -> Result<Self, Problems> {
        let profile_ref = required(&spec.profile_ref, "profileRef")?;
        let environment = required(&spec.environment, "environment")?;
        let image = required(&spec.image, "image")?;
        let execution = required(&spec.execution, "execution")?;
        let connection = required(&spec.connection_secret, "connectionSecret")?;
        let database_spec = required(&spec.database, "database")?;
        let service_identity = required(&spec.service_identity, "serviceIdentity")?;

        let mut found = Findings::default();
        found.require(spec.project_number.is_none(), FormsMixed, "projectNumber");
        let mut logical =
            |text: &str, field: &str| found.take(LogicalId::parse(text), InvalidLogicalId, field);
        let id = logical(spec.logical_id.as_deref().unwrap_or(name), "logicalId");
        let database = logical(&database_spec.id, "database.id");
        let service_identity = logical(service_identity, "serviceIdentity");
        let parameter =
            connection.parameter.as_ref().and_then(|text| logical(text, "connectionSecret.parameter"));

        let profile = found.take(ObjectName::parse(&profile_ref.name), InvalidLogicalId, "profileRef.name");
        let environment = validate::environment(environment, &mut found);
        let source_revision = source_revision(&spec.source_revision, &mut found);
        let image = found.take(Image::parse(image), InvalidImage, "image");
        let runnable = |command: &String| !command.trim().is_empty() && is_value(command);
        found.require(spec.command.as_ref().is_none_or(runnable), BlankCommand, "command");
        check_arguments(&spec.args, "args", &mut found);
        check_settings(&spec.env, "env", &spec.not_secret, &mut found);
        let bounds = bounds(execution, &mut found);
        let resources = spec.resources.as_ref().and_then(|spec| resources(spec, &mut found));

        let connection_secret =
            secret_use(&connection.id, &connection.environment_variable, "connectionSecret", &mut found);
        let mut additional_secrets: Vec<_> = (spec.additional_secrets.iter().enumerate())
            .filter_map(|(index, secret)| {
                secret_use(
                    &secret.id,
                    &secret.environment_variable,
                    &format!("additionalSecrets[{index}]"),
                    &mut found,
                )
            })
            .collect();
        additional_secrets.sort_by(|a, b| a.variable.cmp(&b.variable));
        check_variables(spec, connection, &mut found);
        check_database(database_spec, connection, &mut found);
        interval(&spec.interval, &mut found);

        found.finish(|| {
            let connection_secret = connection_secret?;
            let configuration_key =
                database_spec.configuration_key.as_ref().unwrap_or(&connection.environment_variable);
            Some(Self {
                id: id?,
                profile: profile?,
                environment: environment?,
                source_revision: source_revision?,
                image: image?,
                command: spec.command.clone(),
                args: spec.args.clone(),
                env: spec.env.clone(),
                bounds: bounds?,
                resources,
                parameter: parameter.unwrap_or_else(|| connection_secret.id.clone()),
                connection_secret,
                additional_secrets,
                database: database?,
                configuration_key: configuration_key.clone(),
                needs_socket: database_spec.require_unix_socket,
                needs_network: spec.require_private_network.unwrap_or(true),
                service_identity: service_identity?,
                not_secret: spec.not_secret.clone(),
            })
        })
    }
}

fn required<'a, T>(field: &'a Option<T>, name: &str) -> Result<&'a T, Problem> {
    field.as_ref().ok_or_else(|| ObjectUnreadable.at(format!("spec: {name} is required")))
}

fn secret_use(id: &str, variable: &str, field: &str, found: &mut Findings) -> Option<SecretUse> {
    let id = found.take(LogicalId::parse(id), InvalidLogicalId, &format!("{field}.id"));
    let variable = secret_variable(variable, &format!("{field}.environmentVariable"), found);
    Some(SecretUse { id: id?, variable: variable? })
}

fn check_variables(spec: &MigrationJobIntentSpec, connection: &ConnectionSecretSpec, found: &mut Findings) {
    let additional = spec.additional_secrets.iter().map(|secret| &secret.environment_variable);
    let mut seen = BTreeSet::new();
    for variable in std::iter::once(&connection.environment_variable).chain(additional) {
        let alone = seen.insert(variable) && !spec.env.contains_key(variable);
        found.require(alone, SettingCollidesWithSecret, &child_path("env", variable));
    }
    found.require(
        spec.env.len() + spec.additional_secrets.len() < rules::MAX_VARIABLES,
        TooManyVariables,
        "env",
    );
}

fn check_database(database: &DatabaseSpec, connection: &ConnectionSecretSpec, found: &mut Findings) {
    let named = |key: &String| !key.trim().is_empty() && key.chars().count() <= 1024;
    found.require(
        database.configuration_key.as_ref().is_none_or(named),
        InvalidConfigurationKey,
        "database.configurationKey",
    );
    let same_secret = database.connection_secret.as_ref().is_none_or(|id| *id == connection.id);
    found.require(same_secret, DatabaseSecretMismatch, "database.connectionSecret");
    found.require(database.migration_owner, NotMigrationOwner, "database.migrationOwner");
}

fn bounds(spec: &ExecutionSpec, found: &mut Findings) -> Option<TaskBounds> {
    let within =
        |value: i64, low: i64, high: i64| (low..=high).contains(&value).then(|| value.unsigned_abs());
    let tasks = found.take(within(spec.tasks, 1, 10_000), InvalidTaskCount, "execution.tasks");
    // A bad task count is one problem, not two.
    let most_parallel = if spec.tasks < 1 { i64::MAX } else { spec.tasks };
    let parallelism =
        found.take(within(spec.parallelism, 1, most_parallel), InvalidParallelism, "execution.parallelism");
    let retries = found.take(within(spec.retries, 0, 10), InvalidRetries, "execution.retries");
    let timeout = units::duration(&spec.timeout)
        .filter(|timeout| timeout.subsec_nanos() == 0 && (1..=168 * 3600).contains(&timeout.as_secs()));
    let timeout = found.take(timeout, InvalidTaskTimeout, "execution.timeout");
    Some(TaskBounds {
        tasks: tasks?,
        parallelism: parallelism?,
        retries: retries?,
        timeout_seconds: timeout?.as_secs(),
    })
}

fn resources(spec: &ResourcesSpec, found: &mut Findings) -> Option<Resources> {
    if spec.cpu.is_none() && spec.memory.is_none() {
        return None;
    }
    let default = Resources::default();
    let cpu = spec.cpu.as_ref().map_or(default.cpu, ToString::to_string);
    let memory = spec.memory.clone().unwrap_or(default.memory);
    let cpu_valid = is_match!(rules::CPU, &cpu) && units::cpu_millis(&cpu) > Some(0);
    found.require(cpu_valid, InvalidResources, "resources.cpu");
    let memory_valid = is_match!(rules::MEMORY, &memory) && units::memory_bytes(&memory) > Some(0);
    found.require(memory_valid, InvalidResources, "resources.memory");
    Some(Resources { cpu, memory })
}
