//! An audit as metrics. `audit --format prometheus` and `run --audit` both come here.

use std::collections::BTreeMap;

use jiff::Timestamp;
use prometheus::{IntGaugeVec, Opts, Registry, TextEncoder};
use runwitness_core::witness::audit::{Audit, Location};

/// When each region was last read whole. `None` if it never was.
pub type LastSuccesses = BTreeMap<Location, Option<Timestamp>>;

/// A region that is no longer audited is dropped.
pub fn last_successes(audit: &Audit, earlier: &LastSuccesses, now: Timestamp) -> LastSuccesses {
    let before = |at| earlier.get(at).copied().flatten();
    audit
        .regions
        .iter()
        .map(|it| (it.at.clone(), if it.is_whole { Some(now) } else { before(&it.at) }))
        .collect()
}

/// It is made anew from each audit, so no series is left over from an earlier one.
pub fn page(audit: &Audit, last_successes: &LastSuccesses) -> prometheus::Result<String> {
    let registry = Registry::new_custom(Some("runwitness".into()), None)?;
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        let gauge = IntGaugeVec::new(Opts::new(name, help), &[&["project", "region"], labels].concat())?;
        registry.register(Box::new(gauge.clone()))?;
        Ok::<_, prometheus::Error>(move |at: &Location, values: &[&str], amount: i64| {
            let values = [&[at.project.as_str(), at.region.as_str()], values].concat();
            gauge.get_metric_with_label_values(&values).map(|series| series.add(amount))
        })
    };
    let deployed = gauge(
        "deployed_info",
        "What is deployed. The value is a revision's share, or 100 for a Job.",
        &["kind", "name", "revision", "image", "commit"],
    )?;
    let last_success =
        gauge("job_last_success_timestamp_seconds", "When the Job's last success ended.", &["name"])?;
    let last_run =
        gauge("job_last_run_timestamp_seconds", "When the Job's last run was created.", &["name"])?;
    let findings = gauge("audit_findings", "The findings of the last audit.", &["kind", "name", "reason"])?;
    let audited = gauge(
        "audit_last_success_timestamp_seconds",
        "When the region was last read whole, or 0 if it never was.",
        &[],
    )?;

    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    for service in audit.services_and_pools().filter(|service| service.unread.is_none()) {
        let kind = kind_of(service.kind.collection());
        for it in &service.serving {
            let values = [kind, &service.name, &it.revision, &text(&it.build), &text(&it.commit)];
            deployed(&service.at, &values, it.percent.into())?;
        }
    }
    for job in audit.jobs.iter().filter(|job| job.unread.is_none()) {
        deployed(&job.at, &["Job", &job.name, "", &text(&job.build), &text(&job.commit)], 100)?;
        if let Some(time) = job.last_success_at {
            last_success(&job.at, &[&job.name], time.as_second())?;
        }
        if let Some(run) = &job.last_run {
            last_run(&job.at, &[&job.name], run.created_at.as_second())?;
        }
    }
    for finding in &audit.findings {
        let (collection, name) = finding.resource.split_once('/').unwrap_or_default();
        findings(&finding.at, &[kind_of(collection), name, finding.reason], 1)?;
    }
    for (at, time) in last_successes {
        audited(at, &[], time.map_or(0, Timestamp::as_second))?;
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}

fn kind_of(collection: &str) -> &'static str {
    match collection {
        "services" => "Service",
        "workerPools" => "WorkerPool",
        _ => "Job",
    }
}
