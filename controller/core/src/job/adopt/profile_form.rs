//! Writes the profile and the intent that match an existing Job, or names all that they cannot express.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::{
    Kind,
    template::{Container, SecretKeyRef, VpcAccess},
};
use serde_json::{Map, Value, json};

use super::{Options, manifest, names_to_vouch_for};
use crate::{
    Diagnostic::*,
    Problem,
    base::{
        diagnostic::{Findings, child_path},
        json::{self, if_set, without_nulls},
        names::*,
        units,
    },
    google::{
        compare::{
            DEFAULT_CPU, DEFAULT_MEMORY, Subject, connector_path, container_path, egress_of, in_mebibytes,
            in_millicores, job_differences, limit_of, network_path, subnetwork_path, version_or_latest,
        },
        evidence::{
            Configuration, DeployedJob,
            survey::{IgnoredFields, Reach},
        },
    },
    job::{
        doubtful::doubtful_values,
        format::plan_file::secret_binding,
        profile_form::{bound::BoundJobs, drift, intent::ProfileIntent, profile::Profile},
    },
    source::wanted_job::{ENVIRONMENT_LABEL, Shorthand},
};

/// The two manifests, proven to match the Job.
pub fn profile_form(
    job: &DeployedJob,
    options: &Options,
    ignored: &IgnoredFields,
) -> Result<[Value; 2], Problem> {
    let place = options.place.clone();
    let live = &job.configuration;
    let environment = options.environment.as_ref().or(live.job.labels.get(ENVIRONMENT_LABEL));
    let environment = environment.map_or("production", String::as_str);
    let (id, task) = (&job.name.job, live.task());
    let container = task.containers.first().cloned().unwrap_or_default();

    let mut unfit: BTreeSet<String> = job.survey.unclassified(ignored, Reach::Workload).into_iter().collect();
    let doubted =
        doubtful_values(&live.job).into_iter().filter(|value| !options.not_secret.contains(&value.name));
    let first_container = format!("{}.", container_path(0, &container));
    unfit.extend(doubted.filter_map(|value| Some(value.path.strip_prefix(&first_container)?.to_owned())));
    let secrets = Secrets::of(&container, &place, options.connection_variable.as_deref(), &mut unfit)?;
    let network = task.vpc_access.as_ref().and_then(|access| network(access, &place));
    let cloud_sql = drift::cloud_sql_instances(task);
    let profile = without_nulls(json!({
        "environment": environment,
        "project": place.project,
        "projectNumber": place.number,
        "region": place.region,
        "jobs": {id: id},
        "cloudSqlInstanceConnectionName": cloud_sql.first(),
        "network": network,
        "serviceAccounts": {id: task.service_account},
        "secrets": secrets.bindings,
    }));
    let plain = container.env.iter().filter(|variable| variable.value_source.is_none());
    let settings: BTreeMap<_, _> = plain.map(|variable| (&variable.name, &variable.value)).collect();
    let intent = without_nulls(json!({
        "profileRef": {"name": id},
        "environment": environment,
        "sourceRevision": options.source_revision,
        "image": container.image,
        "command": container.command.first(),
        "args": if_set(&container.args),
        "env": if_set(settings),
        "execution": {
            "tasks": live.job.template.task_count,
            "parallelism": live.job.template.parallelism,
            "retries": task.max_retries,
            "timeout": units::duration(&task.timeout).map(|timeout| format!("{}s", timeout.as_secs_f64())),
        },
        "resources": if_set(limits_beyond_defaults(&container)),
        "connectionSecret": secrets.connection,
        "additionalSecrets": if_set(secrets.additional),
        "database": {"id": id, "requireUnixSocket": cloud_sql.is_empty().then_some(false)},
        "requirePrivateNetwork": network.is_none().then_some(false),
        "serviceIdentity": id,
        "notSecret": if_set(names_to_vouch_for(&live.job.template.template.containers, &options.not_secret)),
        "parity": "Shadow",
    }));

    let manifests = [
        manifest(Kind::BindingProfile, id, profile.clone()),
        manifest(Kind::MigrationJobIntent, id, intent.clone()),
    ];
    if Image::parse(&container.image).is_none() {
        unfit.insert("image".into());
    }
    unfit.extend(drift::additions(live, &place));
    unfit.extend(unmatched(id, &profile, &intent, live));
    if unfit.is_empty() { Ok(manifests) } else { Err(NotExpressible.at_each(unfit)) }
}

fn limits_beyond_defaults(container: &Container) -> Value {
    let cpu = limit_of(container, "cpu").filter(|cpu| in_millicores(cpu) != in_millicores(DEFAULT_CPU));
    let memory =
        limit_of(container, "memory").filter(|memory| in_mebibytes(memory) != in_mebibytes(DEFAULT_MEMORY));
    without_nulls(json!({"cpu": cpu, "memory": memory}))
}

/// The fields at which the two specs are invalid, or do not match the Job.
fn unmatched(name: &str, profile: &Value, intent: &Value, live: &Configuration) -> Vec<String> {
    let mut found = Findings::default();
    let profile = found.absorb(Profile::from_value(profile));
    let spec = json::typed(intent, "").map_err(|misfit| NotExpressible.at(misfit.to_string()).into());
    let intent = found.absorb(spec.and_then(|spec| ProfileIntent::validate(name, &spec)));
    match found
        .finish(|| profile.zip(intent))
        .and_then(|(profile, intent)| BoundJobs::bind(&profile, vec![intent]))
    {
        Ok(release) => {
            let job = release.first();
            let differences = job_differences(&job.as_job(), &live.job, Subject::Job, &job.place);
            job.name_differences(&differences, live).paths.into_iter().collect()
        }
        Err(problems) => problems.iter().flat_map(|problem| problem.fields.clone()).collect(),
    }
}

struct Secrets {
    bindings: Map<String, Value>,
    connection: Value,
    additional: Vec<Value>,
}

impl Secrets {
    fn of(
        container: &Container,
        place: &Place,
        chosen: Option<&str>,
        unfit: &mut BTreeSet<String>,
    ) -> Result<Self, Problem> {
        let mut bindings = Map::new();
        let mut uses: Vec<Value> = Vec::new();
        let references = container
            .env
            .iter()
            .filter_map(|variable| Some((&variable.name, variable.value_source.as_ref()?)));
        let references: BTreeMap<_, _> = references.collect();
        for (variable, source) in &references {
            let SecretKeyRef { secret, version } = &source.secret_key_ref;
            let full = place.expand(secret, "secrets");
            let secret_id = full.rsplit('/').next().unwrap_or_default();
            if full != place.expand(secret_id, "secrets") {
                unfit.insert(child_path("env", variable));
            }
            let readable = LogicalId::parse(&variable.to_ascii_lowercase().replace('_', "-"));
            let id = readable
                .filter(|id| !bindings.contains_key(&**id))
                .map_or(format!("secret-{}", uses.len() + 1), |id| id.to_string());
            bindings
                .insert(id.clone(), secret_binding(&secret_id.into(), &json!(version_or_latest(version))));
            uses.push(json!({"id": id, "environmentVariable": variable}));
        }

        let mut variables = references.keys();
        let position = match chosen {
            Some(chosen) => variables
                .position(|variable| *variable == chosen)
                .ok_or_else(|| InvalidOption.at("--connection-variable: the Job has no such secret"))?,
            None => variables
                .position(|variable| is_match!("(?i)database|connection|dsn|^db_|^pg", variable))
                .unwrap_or(0),
        };
        let connection = if uses.is_empty() {
            // A stand-in, so that validation goes on to find whatever else is unfit.
            unfit.insert("connectionSecret".into());
            bindings.insert("none".into(), secret_binding(&"none".into(), &"latest".into()));
            json!({"id": "none", "environmentVariable": "NONE"})
        } else {
            uses.remove(position)
        };
        Ok(Self { bindings, connection, additional: uses })
    }
}

fn network(access: &VpcAccess, place: &Place) -> Option<Value> {
    let Some(interface) = access.network_interfaces.first() else {
        return Some(json!({"connector": connector_path(access, place)?, "egress": egress_of(access)}));
    };
    Some(json!({
        "network": network_path(interface, place),
        "subnetwork": subnetwork_path(interface, place),
        "tags": if_set(interface.tags.iter().collect::<BTreeSet<_>>()),
        "egress": egress_of(access),
    }))
}
