//! How each field of the model is compared: its class, its default, its spelling, and whether it may be shown.
//!
//! Every struct is taken apart without `..`, so a new field does not compile until it has a line here.
//! A field that is bound to `_` is harmless, or is the name that its item is listed under.

use runwitness_crds::template::*;
use serde_json::json;

use super::{
    settings::{Compared, Lister, Setting},
    spelling::*,
};
use crate::base::names::is_match;

/// The templates' fields are listed beside the Job's own, so that a Job and an execution have the same paths.
impl Compared for Job {
    fn list(&self, out: &mut Lister<'_>) {
        let Self {
            name: _,
            labels,
            annotations,
            launch_stage: _,
            client: _,
            client_version: _,
            functional_type,
            binary_authorization,
            template,
        } = self;
        out.entries("labels", labels);
        out.entries("annotations", annotations);
        out.choice("functionalType", *functional_type);
        out.object("binaryAuthorization", binary_authorization);
        template.list(out);
    }
}

impl Compared for BinaryAuthorization {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { use_default, policy, breakglass_justification } = self;
        out.shown("useDefault", use_default);
        out.shown("policy", policy);
        out.hidden("breakglassJustification", breakglass_justification);
    }
}

/// The counts and the timeout get no default here. A Job has them, but an execution must state its own.
impl Compared for ExecutionTemplate {
    fn list(&self, out: &mut Lister<'_>) {
        let Self {
            labels,
            annotations,
            client: _,
            client_version: _,
            task_count,
            parallelism,
            delay_execution,
            template,
        } = self;
        out.within("template").entries("labels", labels);
        out.within("template").entries("annotations", annotations);
        out.shown("taskCount", task_count);
        out.shown("parallelism", parallelism);
        out.shown("delayExecution", delay_execution);
        template.list(out);
    }
}

impl Compared for TaskTemplate {
    fn list(&self, out: &mut Lister<'_>) {
        let Self {
            containers,
            volumes,
            max_retries,
            timeout,
            service_account,
            execution_environment,
            encryption_key,
            vpc_access,
            node_selector,
            gpu_zonal_redundancy_disabled,
            sandboxes,
            workload_identity_config,
        } = self;
        out.by_name("containers", containers, |container| &container.name);
        out.by_name("volumes", volumes, |volume| &volume.name);
        out.shown("maxRetries", max_retries);
        out.duration("timeout", timeout);
        out.shown("serviceAccount", service_account);
        // Every task is second generation, whether or not that is stated.
        if *execution_environment != ExecutionEnvironment::Gen2 {
            out.choice("executionEnvironment", *execution_environment);
        }
        out.shown("encryptionKey", encryption_key);
        out.object("vpcAccess", vpc_access);
        out.object("nodeSelector", node_selector);
        out.shown("gpuZonalRedundancyDisabled", gpu_zonal_redundancy_disabled);
        out.object("sandboxes", sandboxes);
        out.object("workloadIdentityConfig", workload_identity_config);
    }
}

impl Compared for RevisionTemplate {
    fn list(&self, out: &mut Lister<'_>) {
        let Self {
            revision: _,
            labels,
            annotations,
            client: _,
            client_version: _,
            containers,
            volumes,
            scaling,
            timeout,
            max_instance_request_concurrency,
            service_account,
            execution_environment,
            encryption_key,
            encryption_key_revocation_action,
            encryption_key_shutdown_duration,
            vpc_access,
            node_selector,
            gpu_zonal_redundancy_disabled,
            session_affinity,
            health_check_disabled,
            service_mesh,
            ambient_networking,
            sandboxes,
            workload_identity_config,
        } = self;
        out.entries("labels", labels);
        out.entries("annotations", annotations);
        out.by_name("containers", containers, |container| &container.name);
        out.by_name("volumes", volumes, |volume| &volume.name);
        scaling.list(&mut out.within("scaling"));
        out.duration("timeout", text_or(timeout, "300s"));
        out.shown("maxInstanceRequestConcurrency", number_or(*max_instance_request_concurrency, 80));
        out.shown("serviceAccount", service_account);
        out.choice("executionEnvironment", *execution_environment);
        out.shown("encryptionKey", encryption_key);
        out.choice("encryptionKeyRevocationAction", *encryption_key_revocation_action);
        out.duration("encryptionKeyShutdownDuration", encryption_key_shutdown_duration);
        out.object("vpcAccess", vpc_access);
        out.object("nodeSelector", node_selector);
        out.shown("gpuZonalRedundancyDisabled", gpu_zonal_redundancy_disabled);
        out.shown("sessionAffinity", session_affinity);
        out.shown("healthCheckDisabled", health_check_disabled);
        out.object("serviceMesh", service_mesh);
        out.object("ambientNetworking", ambient_networking);
        out.object("sandboxes", sandboxes);
        out.object("workloadIdentityConfig", workload_identity_config);
    }
}

impl Compared for RevisionScaling {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { min_instance_count, max_instance_count, cpu_utilization, concurrency_utilization } = self;
        out.shown("minInstanceCount", number_or(*min_instance_count, 0));
        out.shown("maxInstanceCount", number_or(*max_instance_count, DEFAULT_MAX_INSTANCES));
        out.shown("cpuUtilization", cpu_utilization);
        out.shown("concurrencyUtilization", concurrency_utilization);
    }
}

impl Compared for ServiceMesh {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { mesh } = self;
        out.shown("mesh", mesh);
    }
}

impl Compared for AmbientNetworking {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { enabled, ambient_scope } = self;
        out.shown("enabled", enabled);
        out.choice("ambientScope", *ambient_scope);
    }
}

impl Compared for Container {
    fn list(&self, out: &mut Lister<'_>) {
        let Self {
            name: _,
            image,
            command,
            args,
            env,
            resources,
            ports,
            volume_mounts,
            working_dir,
            depends_on,
            startup_probe,
            liveness_probe,
            readiness_probe,
            base_image_uri,
            source_code,
            build_config,
            sandbox_launcher,
        } = self;
        let on_own_port = |probe: &Option<Probe>| probe.clone().map(|probe| with_port(probe, port_of(self)));
        out.image(image);
        out.hidden("command", command);
        out.hidden("args", args);
        out.by_name("env", env, |variable| &variable.name);
        resources.clone().unwrap_or_default().list(&mut out.within("resources"));
        out.by_position("ports", ports);
        out.by_name("volumeMounts", volume_mounts, |mount| &mount.name);
        out.hidden("workingDir", working_dir);
        out.unordered("dependsOn", depends_on);
        out.object("startupProbe", &on_own_port(startup_probe));
        out.object("livenessProbe", &on_own_port(liveness_probe));
        out.object("readinessProbe", &on_own_port(readiness_probe));
        out.shown("baseImageUri", base_image_uri);
        // Nothing is known of how Google respells these two, so each is compared as a whole.
        out.hidden("sourceCode", source_code);
        out.hidden("buildConfig", build_config);
        out.shown("sandboxLauncher", sandbox_launcher);
    }
}

impl Compared for EnvVar {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { name: _, value, value_source } = self;
        match value_source {
            None => out.is(Setting::Hidden(json!(value))),
            Some(EnvVarSource { secret_key_ref: SecretKeyRef { secret, version } }) => {
                out.is(Setting::Shown(json!(secret_version_path(secret, version, out.place))));
                out.hidden("value", value);
            }
        }
    }
}

fn is_amount(text: &str) -> bool {
    is_match!("^[0-9.]+[A-Za-z]{0,2}$", text)
}

impl Compared for Resources {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { limits, cpu_idle, startup_cpu_boost } = self;
        let mut limited = out.within("limits");
        limited.shown("cpu", in_millicores(DEFAULT_CPU));
        limited.shown("memory", in_mebibytes(DEFAULT_MEMORY));
        for (resource, Text(amount)) in limits {
            let amount = match resource.as_str() {
                "cpu" => in_millicores(amount),
                "memory" => in_mebibytes(amount),
                _ => amount.clone(),
            };
            let class = if is_amount(&amount) { Setting::Shown } else { Setting::Hidden };
            limited.within(resource).is(class(json!(amount)));
        }
        out.shown("cpuIdle", cpu_idle);
        out.shown("startupCpuBoost", startup_cpu_boost);
    }
}

impl Compared for ContainerPort {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { name, container_port } = self;
        if name != "http1" {
            out.shown_if(name == "h2c", "name", name);
        }
        out.shown("containerPort", number_or(*container_port, DEFAULT_PORT));
    }
}

impl Compared for VolumeMount {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { name: _, mount_path, sub_path } = self;
        out.shown("mountPath", mount_path);
        out.shown("subPath", sub_path);
    }
}

/// A probe that names no port goes to its container's.
fn with_port(mut probe: Probe, container_port: i64) -> Probe {
    let ports = [
        probe.http_get.as_mut().map(|action| &mut action.port),
        probe.tcp_socket.as_mut().map(|action| &mut action.port),
        probe.grpc.as_mut().map(|action| &mut action.port),
    ];
    for port in ports.into_iter().flatten() {
        *port = Some(number_or(*port, container_port));
    }
    probe
}

impl Compared for Probe {
    fn list(&self, out: &mut Lister<'_>) {
        let Self {
            initial_delay_seconds,
            period_seconds,
            timeout_seconds,
            failure_threshold,
            http_get,
            tcp_socket,
            grpc,
        } = self;
        out.is(Setting::Present);
        out.shown("initialDelaySeconds", number_or(*initial_delay_seconds, 0));
        out.shown("periodSeconds", number_or(*period_seconds, DEFAULT_PROBE_PERIOD));
        out.shown("timeoutSeconds", number_or(*timeout_seconds, DEFAULT_PROBE_TIMEOUT));
        out.shown("failureThreshold", number_or(*failure_threshold, DEFAULT_PROBE_FAILURES));
        out.variant("httpGet", http_get);
        out.variant("tcpSocket", tcp_socket);
        out.variant("grpc", grpc);
    }
}

impl Compared for HttpGet {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { path, port, http_headers } = self;
        // A path can have a query, and a query a token.
        out.shown_if(text_or(path, "/") == "/", "path", text_or(path, "/"));
        out.shown("port", port);
        out.by_name("httpHeaders", http_headers, |header| &header.name);
    }
}

impl Compared for HttpHeader {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { name: _, value } = self;
        out.is(Setting::Hidden(json!(value)));
    }
}

impl Compared for TcpSocket {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { port } = self;
        out.shown("port", port);
    }
}

impl Compared for Grpc {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { port, service } = self;
        out.shown("port", port);
        out.hidden("service", service);
    }
}

impl Compared for Volume {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { name: _, cloud_sql_instance, secret, empty_dir, nfs, gcs } = self;
        out.variant("cloudSqlInstance", cloud_sql_instance);
        out.variant("secret", secret);
        out.variant("emptyDir", empty_dir);
        out.variant("nfs", nfs);
        out.variant("gcs", gcs);
    }
}

impl Compared for CloudSqlVolume {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { instances } = self;
        out.unordered("instances", instances);
    }
}

impl Compared for SecretVolume {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { secret, items, default_mode } = self;
        let default_mode = number_or(*default_mode, 0o444);
        let with_mode =
            |file: &SecretFile| SecretFile { mode: Some(number_or(file.mode, default_mode)), ..file.clone() };
        out.shown("secret", secret_path(secret, out.place));
        out.shown("defaultMode", default_mode);
        out.by_name("items", &items.iter().map(with_mode).collect::<Vec<_>>(), |file| &file.path);
    }
}

impl Compared for SecretFile {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { path: _, version, mode } = self;
        out.shown("version", version_or_latest(version));
        out.shown("mode", mode);
    }
}

impl Compared for EmptyDirVolume {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { medium, size_limit } = self;
        if *medium != Medium::Memory {
            out.choice("medium", *medium);
        }
        out.shown_if(is_amount(size_limit), "sizeLimit", in_mebibytes(size_limit));
    }
}

impl Compared for NfsVolume {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { server, path, read_only } = self;
        out.shown("server", server);
        out.shown("path", path);
        out.shown("readOnly", read_only);
    }
}

impl Compared for GcsVolume {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { bucket, read_only, mount_options } = self;
        out.shown("bucket", bucket);
        out.shown("readOnly", read_only);
        out.hidden("mountOptions", mount_options);
    }
}

impl Compared for VpcAccess {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { connector: _, network_interfaces, egress: _ } = self;
        out.shown("connector", connector_path(self, out.place));
        out.by_position("networkInterfaces", network_interfaces);
        if has_route(self) {
            out.shown("egress", egress_of(self));
        }
    }
}

impl Compared for NetworkInterface {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { network: _, subnetwork: _, tags } = self;
        // A subnetwork belongs to one network, so naming it alone names both.
        out.implied("network", network_path(self, out.place));
        out.shown("subnetwork", subnetwork_path(self, out.place));
        out.unordered("tags", tags);
    }
}

impl Compared for NodeSelector {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { accelerator } = self;
        out.shown("accelerator", accelerator);
    }
}

impl Compared for Sandboxes {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { templates } = self;
        out.by_name("templates", templates, |sandbox| &sandbox.name);
    }
}

impl Compared for Sandbox {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { name: _, image, command, args, env, volume_mounts, working_dir } = self;
        out.image(image);
        out.hidden("command", command);
        out.hidden("args", args);
        out.by_name("env", env, |variable| &variable.name);
        out.by_name("volumeMounts", volume_mounts, |mount| &mount.name);
        out.hidden("workingDir", working_dir);
    }
}

impl Compared for WorkloadIdentityConfig {
    fn list(&self, out: &mut Lister<'_>) {
        let Self { identity, identity_type, identity_certificate_enabled } = self;
        out.shown("identity", identity);
        out.choice("identityType", *identity_type);
        out.shown("identityCertificateEnabled", identity_certificate_enabled);
    }
}
