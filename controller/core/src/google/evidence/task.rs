//! The container and network settings that v1 and v2 write nearly alike.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{EnvValue, Interface, JobConfig, Malformed};
use crate::base::diagnostic::child_path;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    image: String,
    command: Vec<String>,
    args: Vec<String>,
    env: Vec<Variable>,
    resources: Resources,
    pub volume_mounts: Vec<Mount>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mount {
    pub name: String,
    pub mount_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    limits: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: Option<String>,
    #[serde(rename = "valueSource", alias = "valueFrom")]
    source: Option<Source>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    secret_key_ref: SecretRef,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SecretRef {
    #[serde(alias = "name")]
    secret: String,
    #[serde(alias = "key")]
    version: String,
}

/// The configuration of the first container. `aliases` are v1's names for secrets of other projects.
pub fn containers(
    containers: Vec<Container>,
    aliases: &BTreeMap<&str, &str>,
) -> Result<JobConfig, Malformed> {
    let mut config = JobConfig::default();
    let mut containers = containers.into_iter();
    let Container { image, command, args, env, resources, .. } =
        containers.next().ok_or_else(|| Malformed("containers".into()))?;
    if containers.next().is_some() {
        config.additions.insert("containers".into());
    }
    for Variable { name, value, source } in env {
        let value = match (value.unwrap_or_default(), source) {
            (text, None) => EnvValue::Plain(text),
            (text, Some(Source { secret_key_ref: SecretRef { secret, version } })) if text.is_empty() => {
                EnvValue::Secret {
                    name: aliases.get(secret.as_str()).map_or(secret.clone(), |full| (*full).to_owned()),
                    version,
                }
            }
            _ => return Err(Malformed(child_path("env", &name))),
        };
        config.env.entry(name).or_default().push(value);
    }
    let mut limits = resources.limits;
    let (cpu, memory) = (limits.remove("cpu"), limits.remove("memory"));
    config.additions.extend(limits.keys().map(|other| child_path("resources", other)));
    Ok(JobConfig { image, command, args, cpu, memory, ..config })
}

pub fn set_interfaces(config: &mut JobConfig, interfaces: Vec<Interface>) {
    if interfaces.len() > 1 {
        config.additions.insert("networkInterfaces".into());
    }
    config.vpc.interface = interfaces.into_iter().next();
}
