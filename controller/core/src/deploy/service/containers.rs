//! The containers of a workload: the app, its sidecars and the collector, and their defaults.

use std::collections::BTreeMap;

use runwitness_crds::{Collector, SecretRef, Sidecar, SidecarCheck, Workload};

pub const COLLECTOR: &str = "otel-collector";

pub const COLLECTOR_ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

const COLLECTOR_CONFIG: &str = "\
receivers:
  otlp:
    protocols:
      grpc: {endpoint: 'localhost:4317'}
      http: {endpoint: 'localhost:4318'}
processors:
  batch: {}
  resourcedetection: {detectors: [gcp]}
exporters:
  googlecloud: {log: {default_log_name: opentelemetry}}
  googlemanagedprometheus: {}
extensions:
  health_check: {endpoint: '0.0.0.0:13133'}
service:
  extensions: [health_check]
  pipelines:
    traces: {receivers: [otlp], processors: [resourcedetection, batch], exporters: [googlecloud]}
    logs: {receivers: [otlp], processors: [resourcedetection, batch], exporters: [googlecloud]}
    metrics: {receivers: [otlp], processors: [resourcedetection, batch], exporters: [googlemanagedprometheus]}
";

pub fn collector(workload: &Workload) -> Option<&Collector> {
    workload.otel_collector.as_ref().filter(|collector| collector.enabled)
}

/// The declared sidecars, and the collector as one more.
pub fn sidecars(workload: &Workload) -> BTreeMap<String, Sidecar> {
    let as_sidecar = |collector: &Collector| Sidecar {
        image: collector.image.clone().unwrap_or_default(),
        command: Vec::new(),
        args: vec!["--config=env:OTELCOL_CONFIG".into()],
        cpu: collector.cpu.clone(),
        memory: collector.memory.clone(),
        env: [("OTELCOL_CONFIG".into(), collector.config.as_deref().unwrap_or(COLLECTOR_CONFIG).into())]
            .into(),
        secrets: BTreeMap::new(),
        volumes: BTreeMap::new(),
        health_check: Some(SidecarCheck { port: 13133, path: Some("/".into()) }),
        start_before_app: true,
    };
    workload
        .sidecars
        .clone()
        .into_iter()
        .chain(collector(workload).map(|it| (COLLECTOR.into(), as_sidecar(it))))
        .collect()
}

/// Every secret that any container uses.
pub fn secrets(workload: &Workload) -> impl Iterator<Item = &SecretRef> {
    workload.secrets.values().chain(workload.sidecars.values().flat_map(|sidecar| sidecar.secrets.values()))
}

pub const MAIN_CONTAINER: &str = "app";

pub const STARTUP: ProbeDefaults = ProbeDefaults { period: 10, timeout: 3, failures: 12 };

pub const LIVENESS: ProbeDefaults = ProbeDefaults { period: 30, timeout: 3, failures: 3 };

/// What a probe gets unless it gives its own. The times are in seconds.
#[derive(Clone, Copy)]
pub struct ProbeDefaults {
    pub period: i64,
    pub timeout: i64,
    pub failures: i64,
}
