//! The metrics. Per-object series are computed from the cache at each scrape, so none outlives its object.

use std::time::Duration;

use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
    core::Collector,
};
use runwitness_cloudrun::{Meter, Purpose};
use runwitness_core::{
    base::{diagnostic::shown, names::Image, units},
    status::{JOBS_ON_TIME, READY, RUNS_REVIEWED, Summary},
};
use runwitness_crds::{
    ConditionStatus, ExecutionObservationSpec, ExecutionObservationStatus, Kind, ReleaseSpec,
};

use crate::runtime::{
    cache::{Cache, Entry},
    health::Health,
};

const SHORT_BUCKETS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];
const DELAY_BUCKETS: [f64; 10] = [0.5, 1.0, 2.5, 5.0, 5.5, 10.0, 30.0, 60.0, 300.0, 1800.0];

pub struct Metrics {
    registry: Registry,
    per_object: bool,
    pub verdicts: IntCounterVec,
    pub verdict_delay: Histogram,
    pub reconciles: IntCounterVec,
    pub reconcile_duration: HistogramVec,
    pub leader: IntGauge,
    pub watch_errors: IntCounter,
    /// The series of the last audit, as they are served.
    pub audit_page: parking_lot::Mutex<String>,
    watches_healthy: IntGauge,
    requests: IntCounterVec,
    request_duration: HistogramVec,
    deferred: IntCounterVec,
}

impl Metrics {
    pub fn new(per_object: bool) -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(
            to: &Registry,
            made: prometheus::Result<C>,
        ) -> prometheus::Result<C> {
            let metric = made?;
            to.register(Box::new(metric.clone()))?;
            Ok(metric)
        }
        let registry = Registry::new_custom(Some("runwitness".into()), None)?;
        let counter = |name, help, labels| add(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let gauge = |name, help| add(&registry, IntGauge::new(name, help));
        let timer = |name, help, label| {
            add(
                &registry,
                HistogramVec::new(HistogramOpts::new(name, help).buckets(SHORT_BUCKETS.into()), &[label]),
            )
        };
        let build = Opts::new("build_info", "Always 1.").const_label("version", env!("CARGO_PKG_VERSION"));
        add(&registry, IntGauge::with_opts(build))?.set(1);
        let delay =
            HistogramOpts::new("verdict_delay_seconds", "From an execution's end to its verdict in status.");

        let metrics = Self {
            per_object,
            audit_page: Default::default(),
            verdicts: counter("verdicts_total", "Observations that finished.", &["state", "code"])?,
            verdict_delay: add(&registry, Histogram::with_opts(delay.buckets(DELAY_BUCKETS.into())))?,
            reconciles: counter("reconcile_total", "Reconciles.", &["kind", "result"])?,
            reconcile_duration: timer("reconcile_duration_seconds", "The time of a reconcile.", "kind")?,
            leader: gauge("leader", "1 on the replica that reconciles.")?,
            watch_errors: add(
                &registry,
                IntCounter::new("watch_errors_total", "Lists and watches that failed."),
            )?,
            watches_healthy: gauge(
                "watches_healthy",
                "0 before the first sync, and in a lasting API outage.",
            )?,
            requests: counter("google_requests_total", "Reads sent to Google.", &["resource", "status"])?,
            request_duration: timer("google_request_duration_seconds", "The time of a read.", "resource")?,
            deferred: counter("reads_deferred_total", "Reads that waited for the budget.", &["purpose"])?,
            registry,
        };
        // A series that starts at 1 shows no increase, so the first failure would raise no alert.
        for (state, code) in
            [("Succeeded", "ASDEPLOY183"), ("Failed", "ASDEPLOY184"), ("Cancelled", "ASDEPLOY185")]
        {
            metrics.verdicts.with_label_values(&[state, code]);
        }
        for purpose in ["observation", "parity"] {
            metrics.deferred.with_label_values(&[purpose]);
        }
        Ok(metrics)
    }

    pub fn render(&self, cache: &Cache, health: &Health) -> String {
        self.watches_healthy.set(health.is_ready().into());
        let mut page = TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default();
        // Only the leader reports objects, so that each has one series.
        if self.per_object && self.leader.get() == 1 {
            let entries = Kind::ALL.into_iter().flat_map(|kind| cache.all(kind, None));
            let entries: Vec<_> = entries.filter(|entry| cache.shard.owns(&entry.object.key)).collect();
            write_objects(&entries, &mut page);
            write_observed_runs(&entries, &mut page);
            write_releases(&entries, &mut page);
        }
        page + &self.audit_page.lock()
    }
}

fn write_objects(entries: &[Entry], page: &mut String) {
    // Kubernetes allows no character in these that would need escaping.
    let identity = |Entry { object, .. }: &Entry| {
        let key = &object.key;
        format!(r#"kind="{}",resource_namespace="{}",name="{}""#, key.kind.name(), key.namespace, key.name)
    };
    let label = |text: Option<&str>| text.map_or("", shown).to_owned();

    *page += "# HELP runwitness_resource_info 1 for each object.\n# TYPE runwitness_resource_info gauge\n";
    let mut unreviewed = String::from(
        "# HELP runwitness_unreviewed_executions Runs of an intent's Job that are to be acknowledged.\n\
         # TYPE runwitness_unreviewed_executions gauge\n",
    );
    let mut unread = String::from(
        "# HELP runwitness_runs_unread 1 while the controller cannot see every run of an intent's Job.\n\
         # TYPE runwitness_runs_unread gauge\n",
    );
    for entry in entries {
        let status: Summary = entry.object.status();
        if let Some(runs) = &status.runs {
            let count =
                runs.more_unreviewed.saturating_add(runs.unreviewed.len().try_into().unwrap_or(i64::MAX));
            unreviewed += &format!("runwitness_unreviewed_executions{{{}}} {count}\n", identity(entry));
            let reviewed = status.common.condition(RUNS_REVIEWED).map(|condition| condition.status);
            let is_unread = reviewed == Some(ConditionStatus::Unknown)
                || (reviewed.is_some() && runs.ledger.obstacle.is_some());
            unread += &format!("runwitness_runs_unread{{{}}} {}\n", identity(entry), u8::from(is_unread));
        }
        let ready = status
            .common
            .condition(READY)
            .filter(|ready| ready.observed_generation == entry.object.generation);
        *page += &format!(
            "runwitness_resource_info{{{},state=\"{}\",ready=\"{}\",reason=\"{}\",code=\"{}\"}} 1\n",
            identity(entry),
            label(status.state.as_deref()),
            ready.map_or_else(|| "Unknown".into(), |ready| format!("{:?}", ready.status)),
            label(status.headline().map(|condition| condition.reason.as_str())),
            label(status.common.diagnostic_code.as_deref()),
        );
    }
    *page += &unreviewed;
    *page += &unread;
    *page += "# HELP runwitness_last_check_timestamp_seconds When Google last answered about the object.\n\
        # TYPE runwitness_last_check_timestamp_seconds gauge\n";
    for entry in entries {
        if let Some(at) = entry.last_check {
            *page += &format!(
                "runwitness_last_check_timestamp_seconds{{{}}} {}\n",
                identity(entry),
                at.as_second()
            );
        }
    }
}

/// One series for each observation that has an execution, from which a query picks each migration's newest.
fn write_observed_runs(entries: &[Entry], page: &mut String) {
    *page += "# HELP runwitness_release_timestamp_seconds When the observed execution was created.\n\
        # TYPE runwitness_release_timestamp_seconds gauge\n";
    for Entry { object, .. } in
        entries.iter().filter(|entry| entry.object.key.kind == Kind::ExecutionObservation)
    {
        let Ok(spec) = object.spec::<ExecutionObservationSpec>() else { continue };
        let status: ExecutionObservationStatus = object.status();
        // Under a new revision, the last one's verdict would be a false green.
        if status.common.observed_generation != Some(object.generation) {
            continue;
        }
        let Some(execution) = &status.execution_resource_name else { continue };
        let time = status.run.created_at.as_ref().or(status.finished_at.as_ref());
        let Some(time) = time.and_then(|time| units::timestamp(time)) else { continue };
        *page += &format!(
            "runwitness_release_timestamp_seconds{{resource_namespace=\"{}\",name=\"{}\",intent=\"{}\",\
             source_revision=\"{}\",execution=\"{}\",state=\"{}\"}} {}\n",
            object.key.namespace,
            object.key.name,
            shown(&spec.intent_ref.name),
            shown(&spec.source_revision),
            shown(execution.rsplit('/').next().unwrap_or_default()),
            object.status::<Summary>().state.as_deref().map_or("", shown),
            time.as_second(),
        );
    }
}

/// The image and the commit are the spec's, and Ready is Unknown while the status is behind it. So a query that names
/// them cannot pass on the last release.
fn write_releases(entries: &[Entry], page: &mut String) {
    let mut info = String::from(
        "# HELP runwitness_release_info 1 for each Release.\n# TYPE runwitness_release_info gauge\n",
    );
    let mut overdue = String::from(
        "# HELP runwitness_release_jobs_overdue 1 while a scheduled Job of the Release has had no success in time.\n\
         # TYPE runwitness_release_jobs_overdue gauge\n",
    );
    for Entry { object, .. } in entries.iter().filter(|entry| entry.object.key.kind == Kind::Release) {
        let Ok(spec) = object.spec::<ReleaseSpec>() else { continue };
        let status = Some(object.status::<Summary>())
            .filter(|it| it.common.observed_generation == Some(object.generation))
            .unwrap_or_default();
        let identity = format!(r#"resource_namespace="{}",name="{}""#, object.key.namespace, object.key.name);
        info += &format!(
            "runwitness_release_info{{{identity},image=\"{}\",source_revision=\"{}\",state=\"{}\",ready=\"{:?}\"}} 1\n",
            Image::parse(&spec.image).as_deref().unwrap_or_default(),
            spec.source_revision.as_deref().map_or("", shown),
            status.state.as_deref().map_or("", shown),
            status.common.condition(READY).map_or(ConditionStatus::Unknown, |ready| ready.status),
        );
        if let Some(on_time) = status.common.condition(JOBS_ON_TIME) {
            overdue += &format!(
                "runwitness_release_jobs_overdue{{{identity}}} {}\n",
                u8::from(on_time.status == ConditionStatus::False)
            );
        }
    }
    *page += &(info + &overdue);
}

impl Meter for Metrics {
    fn request(&self, resource: &'static str, status: Option<u16>, took: Duration) {
        let status = status.map_or_else(|| "error".into(), |status| status.to_string());
        self.requests.with_label_values(&[resource, &status]).inc();
        self.request_duration.with_label_values(&[resource]).observe(took.as_secs_f64());
    }

    fn deferred(&self, purpose: Purpose) {
        let purpose = match purpose {
            Purpose::Observation => "observation",
            Purpose::Change | Purpose::Routine => "parity",
            // It waits by design, which says nothing of the budget.
            Purpose::Spare => return,
        };
        self.deferred.with_label_values(&[purpose]).inc();
    }
}
