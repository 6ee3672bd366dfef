//! Writes the profile and the intent that match an existing Job, or names all that they cannot express.

use std::collections::BTreeSet;

use runwitness_crds::{API_VERSION, Kind};
use serde_json::{Map, Value, json};

use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{
        diagnostic::child_path,
        json::{self, without_nulls},
        names::*,
        units,
    },
    google::evidence::{EnvValue, Job, JobConfig, survey::IgnoredFields},
    job::{
        compare,
        format::plan_file::secret_binding,
        intent::{JobIntent, Resources},
        profile::{Egress, Profile},
        release::{ENVIRONMENT_LABEL, Release},
    },
};

pub struct Options {
    pub source_revision: SourceRevision,
    pub project: ProjectId,
    pub project_number: Option<Number>,
    pub environment: Option<String>,
    /// Which secret is the database connection, when the Job has several.
    pub connection_variable: Option<String>,
}

/// The project id that a Job's reply gives, and whether it is certain.
/// The v1 API names a project only by number, so the service account's project is the best guess.
pub fn project_of(job: &Job) -> Option<(ProjectId, bool)> {
    let of_account = || {
        let (_, domain) = job.config.service_account.split_once('@')?;
        ProjectId::parse(domain.strip_suffix(".iam.gserviceaccount.com")?)
    };
    ProjectId::parse(&job.name.project).map(|id| (id, true)).or_else(|| Some((of_account()?, false)))
}

/// The two manifests, proven to match the Job.
pub fn adopt(job: &Job, options: &Options, ignored: &IgnoredFields) -> Result<[Value; 2], Problem> {
    let region = Region::parse(&job.name.region).ok_or_else(|| JobReplyMalformed.at("name"))?;
    let number = Number::parse(&job.name.project).or_else(|| options.project_number.clone());
    let place = Place { project: options.project.clone(), number, region };
    if !place.is_project(&job.name.project) {
        return Err(InvalidOption.at("--project: the Job is another project's"));
    }
    let environment = options
        .environment
        .as_ref()
        .or(job.labels.get(ENVIRONMENT_LABEL))
        .map_or("production", String::as_str);
    let live = &job.config;
    let id = &job.name.job;

    let mut unfit: BTreeSet<String> =
        live.additions.iter().cloned().chain(job.survey.unclassified(ignored, false)).collect();
    unfit.extend(secret_shaped_values(live));
    let secrets = Secrets::of(live, &place, options.connection_variable.as_deref(), &mut unfit)?;
    let network = network(live, &place);
    let default = Resources::default();
    let cpu = live.cpu.as_ref().filter(|cpu| units::cpu_millis(cpu) != units::cpu_millis(&default.cpu));
    let memory = live
        .memory
        .as_ref()
        .filter(|memory| units::memory_bytes(memory) != units::memory_bytes(&default.memory));
    let settings: Map<_, _> = (live.env.iter())
        .filter_map(|(name, values)| match values.last()? {
            EnvValue::Plain(value) => Some((name.clone(), json!(value))),
            EnvValue::Secret { .. } => None,
        })
        .collect();

    let profile = without_nulls(json!({
        "environment": environment,
        "project": place.project,
        "projectNumber": place.number,
        "region": place.region,
        "jobs": {id: id},
        "cloudSqlInstanceConnectionName": live.cloud_sql.first(),
        "network": network,
        "serviceAccounts": {id: live.service_account},
        "secrets": secrets.bindings,
    }));
    let intent = without_nulls(json!({
        "profileRef": {"name": id},
        "environment": environment,
        "sourceRevision": options.source_revision,
        "image": live.image,
        "command": live.command.first(),
        "args": (!live.args.is_empty()).then_some(&live.args),
        "env": (!settings.is_empty()).then_some(settings),
        "execution": {
            "tasks": live.tasks,
            "parallelism": live.parallelism,
            "retries": live.retries,
            "timeout": live.timeout.map(|timeout| format!("{}s", timeout.as_secs_f64())),
        },
        "resources": cpu.or(memory).map(|_| json!({"cpu": cpu, "memory": memory})),
        "connectionSecret": secrets.connection,
        "additionalSecrets": (!secrets.additional.is_empty()).then_some(secrets.additional),
        "database": {"id": id, "requireUnixSocket": live.cloud_sql.is_empty().then_some(false)},
        "requirePrivateNetwork": network.is_none().then_some(false),
        "serviceIdentity": id,
        "parity": "Shadow",
    }));

    // These are found by the comparison too, but that needs both manifests to be valid.
    let repeated =
        live.env.iter().filter(|(_, values)| values.len() > 1).map(|(name, _)| child_path("env", name));
    unfit.extend(repeated.chain((live.command.len() > 1).then(|| "command".into())));
    unfit.extend((live.cloud_sql.len() > 1).then(|| "cloudSqlInstanceConnectionName".into()));
    unfit.extend(unmatched(id, &profile, &intent, live));
    if !unfit.is_empty() {
        return Err(Problem { diagnostic: NotExpressible, fields: unfit.into_iter().collect() });
    }
    let manifest = |kind: Kind, spec| {
        json!({
            "apiVersion": API_VERSION,
            "kind": kind.name(),
            "metadata": {"name": id},
            "spec": spec,
        })
    };
    Ok([manifest(Kind::BindingProfile, profile), manifest(Kind::MigrationJobIntent, intent)])
}

/// The fields at which the two specs are invalid, or do not match the Job.
fn unmatched(name: &str, profile: &Value, intent: &Value, live: &JobConfig) -> Vec<String> {
    let fields =
        |problems: &Problems| problems.iter().flat_map(|problem| problem.fields.clone()).collect::<Vec<_>>();
    let intent = json::typed(intent, "").map_err(|misfit| NotExpressible.at(misfit.to_string()).into());
    match (Profile::from_value(profile), intent.and_then(|spec| JobIntent::validate(name, &spec))) {
        (Ok(profile), Ok(intent)) => match Release::bind(&profile, vec![intent]) {
            Ok(release) => compare::differences(release.first(), live).into_iter().collect(),
            Err(problems) => fields(&problems),
        },
        (profile, intent) => [profile.err(), intent.err()].iter().flatten().flat_map(fields).collect(),
    }
}

/// Arguments and values that look like credentials. Printing them would copy them into Git.
fn secret_shaped_values(live: &JobConfig) -> Vec<String> {
    let holds_secret = |text: &String| {
        let mut words = text.split(|c: char| c.is_whitespace() || ";&?,".contains(c));
        is_match!(r"://[^/\s]*:[^/\s]+@|-----BEGIN", text)
            || words.any(|word| {
                word.split_once('=')
                    .map_or(word.starts_with('-') && is_secret_shaped(word), |(key, _)| is_secret_shaped(key))
            })
    };
    let settings = (live.env.iter())
        .filter(|(_, values)| {
            values.iter().any(|value| matches!(value, EnvValue::Plain(text) if holds_secret(text)))
        })
        .map(|(name, _)| child_path("env", name));
    let lists = [("command", &live.command), ("args", &live.args)];
    settings
        .chain(
            lists
                .into_iter()
                .filter(|(_, list)| list.iter().any(holds_secret))
                .map(|(field, _)| field.to_owned()),
        )
        .collect()
}

struct Secrets {
    bindings: Map<String, Value>,
    connection: Value,
    additional: Vec<Value>,
}

impl Secrets {
    fn of(
        live: &JobConfig,
        place: &Place,
        chosen: Option<&str>,
        unfit: &mut BTreeSet<String>,
    ) -> Result<Self, Problem> {
        let mut bindings = Map::new();
        let mut uses: Vec<(&str, Value)> = Vec::new();
        for (variable, values) in &live.env {
            let Some(EnvValue::Secret { name, version }) = values.last() else { continue };
            let full = place.expand(name, "secrets");
            let secret_id = full.rsplit('/').next().unwrap_or_default();
            if full != place.expand(secret_id, "secrets") {
                unfit.insert(child_path("env", variable));
            }
            let readable = LogicalId::parse(&variable.to_ascii_lowercase().replace('_', "-"));
            let id = readable
                .filter(|id| !bindings.contains_key(&**id))
                .map_or(format!("secret-{}", uses.len() + 1), |id| id.to_string());
            bindings.insert(id.clone(), secret_binding(&secret_id.into(), &json!(version)));
            uses.push((variable, json!({"id": id, "environmentVariable": variable})));
        }

        let position = match chosen {
            Some(chosen) => (uses.iter().position(|(variable, _)| *variable == chosen))
                .ok_or_else(|| InvalidOption.at("--connection-variable: the Job has no such secret"))?,
            None => uses
                .iter()
                .position(|(variable, _)| is_match!("(?i)database|connection|dsn|^db_|^pg", variable))
                .unwrap_or(0),
        };
        let connection = if uses.is_empty() {
            // A stand-in, so that validation goes on to find whatever else is unfit.
            unfit.insert("connectionSecret".into());
            bindings.insert("none".into(), secret_binding(&"none".into(), &"latest".into()));
            json!({"id": "none", "environmentVariable": "NONE"})
        } else {
            uses.remove(position).1
        };
        Ok(Self { bindings, connection, additional: uses.into_iter().map(|(_, used)| used).collect() })
    }
}

fn network(live: &JobConfig, place: &Place) -> Option<Value> {
    let egress = live.vpc.egress.unwrap_or(Egress::PrivateRangesOnly);
    if let Some(interface) = &live.vpc.interface {
        let (network, subnetwork) = compare::interface_paths(interface, place);
        let tags = (!interface.tags.is_empty()).then_some(&interface.tags);
        return Some(json!({"network": network, "subnetwork": subnetwork, "tags": tags, "egress": egress}));
    }
    Some(json!({"connector": compare::connector_path(live.vpc.connector.as_ref()?, place), "egress": egress}))
}
