//! Binds the profile form to the model, and names the differences as that form's own fields.

use std::collections::BTreeSet;

use runwitness_crds::template::{self, *};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    bound::{BoundJob, BoundSecret},
    profile::{Egress, Network, Route},
};
use crate::{
    base::{diagnostic::child_path, json, names::Place},
    google::{
        compare::{
            CLOUD_SQL_VOLUME, Difference, FieldPath, Subject, in_seconds, job_differences, limit_of,
            secret_path, version_or_latest,
        },
        evidence::Configuration,
    },
    source::wanted_job::{Drift, ENVIRONMENT_LABEL, REVISION_LABEL, Shorthand, Values},
};

/// The profile form's one container has no name, so the comparison knows it by its position.
const CONTAINER: &str = "0";

impl Shorthand for BoundJob {
    /// `differences` are those of `live` from `as_job`, with or without the provenance labels.
    fn name_differences(&self, differences: &[Difference], live: &Configuration) -> Drift {
        let mut drift = Drift::default();
        let has_both_interfaces = first_interface(self.as_job().template.template.vpc_access.as_ref())
            .is_some()
            && first_interface(live.task().vpc_access.as_ref()).is_some();
        for difference in differences {
            if let Some(addition) = addition_at(&difference.path) {
                drift.added(&addition);
                continue;
            }
            match difference.path.names()[..] {
                ["taskCount"] => drift.changed("execution.tasks"),
                ["parallelism"] => drift.changed("execution.parallelism"),
                ["maxRetries"] => drift.changed("execution.retries"),
                ["timeout"] => drift.changed("execution.timeout"),
                ["serviceAccount"] => drift.changed("serviceIdentity"),
                ["labels", ENVIRONMENT_LABEL] => drift.changed("environment"),
                ["labels", REVISION_LABEL] => drift.changed("sourceRevision"),
                ["containers", _, "env", name] => self.name_variable(name, live, &mut drift),
                ["containers", _, "resources", _, limit] => drift.changed(&format!("resources.{limit}")),
                ["containers", _, field] => drift.changed(field),
                ["volumes", ..] => drift.changed("cloudSqlInstanceConnectionName"),
                ["vpcAccess", "connector"] => drift.changed("network.connector"),
                ["vpcAccess", "egress"] if difference.is_on_both_sides() => drift.changed("network.egress"),
                // The route that one side lacks is named instead.
                ["vpcAccess", "egress"] => {}
                ["vpcAccess", "networkInterfaces", _, field] if has_both_interfaces => {
                    drift.changed(&format!("network.{field}"));
                }
                ["vpcAccess", ..] => drift.changed("network"),
                _ => drift.changed(&difference.path.to_string()),
            }
        }
        live.unsupported.iter().for_each(|key| drift.added(key));
        drift
    }

    /// The two values at a path of a `Drift`, for a person who asked to see them.
    fn values_at(&self, path: &str, live: &Configuration) -> Values {
        let (intent, bounds) = (&self.intent, self.intent.bounds);
        let resources = intent.resources.clone().unwrap_or_default();
        let (execution, task) = (&live.job.template, live.task());
        let container = task.containers.first().cloned().unwrap_or_default();
        let (field, rest) = path.split_once('.').unwrap_or((path, ""));
        match (field, rest) {
            ("image", _) => Values::of(&intent.image, &container.image),
            ("command", _) => Values::of(intent.command.as_slice(), &container.command),
            ("args", _) => Values::of(&intent.args, &container.args),
            ("env", name) => Values::of(intent.env.get(name), variable_value(live, name)),
            ("execution", "tasks") => Values::of(bounds.tasks, execution.task_count),
            ("execution", "parallelism") => Values::of(bounds.parallelism, execution.parallelism),
            ("execution", "retries") => Values::of(bounds.retries, task.max_retries),
            ("execution", _) => Values::of(bounds.timeout_seconds, in_seconds(&task.timeout)),
            ("resources", "cpu") => Values::of(resources.cpu, limit_of(&container, "cpu")),
            ("resources", "memory") => Values::of(resources.memory, limit_of(&container, "memory")),
            ("serviceIdentity", _) => Values::of(&self.service_account, &task.service_account),
            ("cloudSqlInstanceConnectionName", _) => {
                Values::of(self.cloud_sql.as_slice(), cloud_sql_instances(task))
            }
            ("network", _) => Values::of(&self.network, network_value(task)),
            ("connectionSecret", _) => secret_values(Some(&self.connection_secret), live),
            ("additionalSecrets", name) => {
                secret_values(self.secrets().find(|bound| *bound.variable == *name), live)
            }
            ("secrets", rest) => {
                secret_values(self.secrets().find(|bound| rest.starts_with(&format!("{}.", bound.id))), live)
            }
            ("environment", _) => {
                Values::of(self.environment_label(), live.job.labels.get(ENVIRONMENT_LABEL))
            }
            ("sourceRevision", _) => Values::of(&intent.source_revision, live.job.labels.get(REVISION_LABEL)),
            // An addition, which the profile form cannot declare.
            _ => Values::of(Value::Null, "set"),
        }
    }
}

impl BoundJob {
    /// The Job that an apply of the bundle leaves, but for its provenance labels.
    pub fn as_job(&self) -> Job {
        let intent = &self.intent;
        let settings = intent.env.iter().map(|(name, value)| EnvVar {
            name: name.clone(),
            value: value.clone(),
            value_source: None,
        });
        let limits = intent.resources.clone().unwrap_or_default();
        let limits = [("cpu".into(), Text(limits.cpu)), ("memory".into(), Text(limits.memory))].into();
        let container = Container {
            image: intent.image.to_string(),
            command: intent.command.iter().cloned().collect(),
            args: intent.args.clone(),
            env: settings.chain(self.secrets().map(secret_variable)).collect(),
            resources: Some(template::Resources { limits, ..Default::default() }),
            ..Container::default()
        };
        let volumes = self.cloud_sql.iter().map(|instance| Volume {
            name: CLOUD_SQL_VOLUME.into(),
            cloud_sql_instance: Some(CloudSqlVolume { instances: vec![instance.to_string()] }),
            ..Volume::default()
        });
        let task = TaskTemplate {
            containers: vec![container],
            volumes: volumes.collect(),
            max_retries: Some(intent.bounds.retries.cast_signed()),
            timeout: format!("{}s", intent.bounds.timeout_seconds),
            service_account: self.service_account.to_string(),
            vpc_access: self.network.as_ref().map(vpc_access),
            ..TaskTemplate::default()
        };
        let template = ExecutionTemplate {
            task_count: Some(intent.bounds.tasks.cast_signed()),
            parallelism: Some(intent.bounds.parallelism.cast_signed()),
            template: task,
            ..ExecutionTemplate::default()
        };
        Job { template, ..Job::default() }
    }

    fn name_variable(&self, name: &str, live: &Configuration, drift: &mut Drift) {
        let Some(bound) = self.secrets().find(|bound| *bound.variable == *name) else {
            return drift.changed(&child_path("env", name));
        };
        let named: Vec<_> = variables_named(live, name).collect();
        let [EnvVar { value_source: Some(source), .. }] = named[..] else {
            if bound.variable == self.connection_secret.variable {
                return drift.changed("connectionSecret");
            }
            return drift.changed(&child_path("additionalSecrets", name));
        };
        let SecretKeyRef { secret, version } = &source.secret_key_ref;
        if secret_path(secret, &self.place) != secret_path(&bound.secret.id, &self.place) {
            drift.changed(&format!("secrets.{}.secretId", bound.id));
        }
        if version_or_latest(version) != bound.secret.version() {
            drift.changed(&format!("secrets.{}.version", bound.id));
        }
    }
}

/// The profile form's name for a setting that it cannot declare. It is `None` for one that it can.
fn addition_at(path: &FieldPath) -> Option<String> {
    let name = match path.names()[..] {
        ["taskCount" | "parallelism" | "maxRetries" | "timeout" | "serviceAccount"]
        | ["labels", ENVIRONMENT_LABEL | REVISION_LABEL]
        | ["containers", CONTAINER, "env", _]
        | ["containers", CONTAINER, "image" | "command" | "args"]
        | ["containers", CONTAINER, "resources", "limits", "cpu" | "memory"]
        | ["volumes", CLOUD_SQL_VOLUME]
        | ["volumes", CLOUD_SQL_VOLUME, "cloudSqlInstance", ..]
        | ["vpcAccess", "connector" | "egress"]
        | ["vpcAccess", "networkInterfaces", "0", ..] => return None,

        ["containers", CONTAINER, "resources", "limits", other] => child_path("resources", other),
        ["containers", CONTAINER, "resources", field] | ["containers", CONTAINER, field, ..] => field.into(),
        ["volumes", _, kind, _, ..] if kind != "cloudSqlInstance" => kind.into(),
        ["vpcAccess", field, ..] | [field, ..] => field.into(),
        [] => path.to_string(),
    };
    Some(name)
}

/// All that a Job has which the profile form cannot declare.
pub(in crate::job) fn additions(live: &Configuration, place: &Place) -> Vec<String> {
    let mut bare = Job::default();
    bare.template.template.containers.push(Container::default());
    let differences = job_differences(&bare, &live.job, Subject::Job, place);
    let named = differences.iter().filter_map(|difference| addition_at(&difference.path));
    named.chain(live.unsupported.iter().cloned()).collect()
}

impl Values {
    fn of(expected: impl Serialize, found: impl Serialize) -> Self {
        Self { expected: json!(expected), found: json!(found) }
    }
}

impl Drift {
    fn changed(&mut self, path: &str) {
        self.paths.insert(path.to_owned());
    }

    fn added(&mut self, path: &str) {
        self.changed(path);
        self.additions.insert(path.to_owned());
    }
}

fn secret_variable(bound: &BoundSecret) -> EnvVar {
    let secret_key_ref =
        SecretKeyRef { secret: bound.secret.id.to_string(), version: bound.secret.version().into() };
    EnvVar {
        name: bound.variable.to_string(),
        value: String::new(),
        value_source: Some(EnvVarSource { secret_key_ref }),
    }
}

fn vpc_access(Network { route, egress }: &Network) -> VpcAccess {
    let egress = match egress {
        Egress::PrivateRangesOnly => VpcEgress::PrivateRangesOnly,
        Egress::AllTraffic => VpcEgress::AllTraffic,
    };
    match route {
        Route::Connector(connector) => {
            VpcAccess { connector: connector.to_string(), egress, ..VpcAccess::default() }
        }
        Route::Direct { network, subnetwork, tags } => {
            let tags = tags.iter().map(ToString::to_string).collect();
            let interface =
                NetworkInterface { network: network.to_string(), subnetwork: subnetwork.to_string(), tags };
            VpcAccess { network_interfaces: vec![interface], egress, ..VpcAccess::default() }
        }
    }
}

fn first_interface(access: Option<&VpcAccess>) -> Option<&NetworkInterface> {
    access?.network_interfaces.first()
}

pub(in crate::job) fn cloud_sql_instances(task: &TaskTemplate) -> BTreeSet<&String> {
    task.volumes.iter().flat_map(|volume| &volume.cloud_sql_instance).flat_map(|sql| &sql.instances).collect()
}

fn variables_named<'a>(live: &'a Configuration, name: &str) -> impl Iterator<Item = &'a EnvVar> {
    let variables = live.task().containers.iter().take(1).flat_map(|container| &container.env);
    variables.filter(move |variable| variable.name == name)
}

fn variable_value(live: &Configuration, name: &str) -> Value {
    match variables_named(live, name).last() {
        None => Value::Null,
        Some(EnvVar { value_source: None, value, .. }) => json!(value),
        Some(EnvVar { value_source: Some(EnvVarSource { secret_key_ref }), .. }) => {
            json!({"name": secret_key_ref.secret, "version": secret_key_ref.version})
        }
    }
}

fn secret_values(bound: Option<&BoundSecret>, live: &Configuration) -> Values {
    let Some(BoundSecret { variable, secret, .. }) = bound else {
        return Values::of(Value::Null, Value::Null);
    };
    Values::of(json!({"name": secret.id, "version": secret.version()}), variable_value(live, variable))
}

fn network_value(task: &TaskTemplate) -> Value {
    let access = task.vpc_access.clone().unwrap_or_default();
    let interface = access.network_interfaces.first().map(|interface| {
        let tags: BTreeSet<_> = interface.tags.iter().collect();
        json!({"network": interface.network, "subnetwork": interface.subnetwork, "tags": tags})
    });
    json!({
        "interface": interface,
        "connector": json::if_set(&access.connector),
        "egress": (access.egress != VpcEgress::Unspecified).then_some(access.egress),
    })
}
