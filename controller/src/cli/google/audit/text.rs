//! An audit as text.

use std::fmt::Display;

use runwitness_core::{
    base::image::shortened,
    witness::audit::{Audit, EarlierBuild, Event, JobReport, Location, RunReport, ServiceReport},
};

use crate::cli::output::table;

/// Puts the project and the region before a name, but only where the report has several.
pub struct Namer {
    shows_project: bool,
    shows_region: bool,
}

impl Namer {
    pub fn of(audit: &Audit) -> Self {
        let differ = |part: fn(&Location) -> &String| {
            audit.regions.windows(2).any(|pair| part(&pair[0].at) != part(&pair[1].at))
        };
        Self { shows_project: differ(|at| &at.project), shows_region: differ(|at| &at.region) }
    }

    pub fn name(&self, at: &Location, name: &str) -> String {
        let is_full = name.starts_with("projects/");
        let parts = [(self.shows_project, &at.project), (self.shows_region, &at.region)];
        let prefix: String =
            parts.iter().filter(|it| it.0 && !is_full).map(|it| format!("{}/", it.1)).collect();
        prefix + name
    }
}

pub fn or_blank(value: Option<impl Display>) -> String {
    value.map_or_else(String::new, |value| value.to_string())
}

pub fn short_commit(commit: &Option<String>) -> String {
    or_blank(commit.as_ref().map(|commit| format!("{commit:.12}")))
}

pub fn of(audit: &Audit, timeline: Option<&[Event]>, is_whole_region: bool) -> String {
    let namer = Namer::of(audit);
    let findings =
        audit.findings.iter().map(|it| format!("{}: {}\n", namer.name(&it.at, &it.resource), it.message));
    let before_rollback = audit.services_and_pools().filter_map(|service| {
        let name = namer.name(&service.at, &service.resource());
        Some(format!("{name}: {}\n", earlier_build(service.earlier_build.as_ref()?)))
    });
    let mut summary = summary(audit) + "\n";
    if is_whole_region && !audit.jobs.is_empty() && timeline.is_none() {
        summary += "Only each Job's last run is shown. --job NAME checks all of them, and --since 1d adds a timeline.\n";
    }
    summary.extend(empty_regions(audit).into_iter().map(|sentence| sentence + "\n"));
    let parts = [
        services("SERVICE", "TRAFFIC", &audit.services, &namer),
        services("WORKER POOL", "INSTANCES", &audit.worker_pools, &namer),
        jobs(&audit.jobs, &namer),
        runs(&audit.jobs, &namer),
        events(timeline.unwrap_or_default(), &namer),
        before_rollback.collect(),
        findings.collect(),
        summary,
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn summary(audit: &Audit) -> String {
    let shown = audit.regions.iter().filter(|region| !region.is_searched || !region.is_empty);
    let places: Vec<_> = shown.map(|it| format!("{}, {}", it.at.project, it.at.region)).collect();
    let pools = Some(audit.worker_pools.len()).filter(|count| *count > 0);
    format!(
        "Services: {}. {}Jobs: {}. Findings: {}.{}",
        audit.services.len(),
        or_blank(pools.map(|count| format!("Worker pools: {count}. "))),
        audit.jobs.len(),
        audit.findings.len(),
        if places.is_empty() { String::new() } else { format!(" That is in {}.", places.join("; ")) }
    )
}

/// An empty report most often means a wrong region.
pub fn empty_regions(audit: &Audit) -> Vec<String> {
    if audit.regions.iter().all(|region| region.is_searched && region.is_empty) {
        return vec!["No region has a service, a worker pool or a Job. Check the project.".into()];
    }
    let empty = audit.regions.iter().filter(|region| region.is_empty && !region.is_searched);
    let advice = "To look in every region, use --region all.";
    empty.map(|region| format!("{} has no service, worker pool or Job. {advice}", region.at)).collect()
}

pub fn earlier_build(earlier: &EarlierBuild) -> String {
    let runs: Vec<_> = (earlier.migrated_since.iter())
        .map(|run| format!("{} ({}, {:?})", shortened(&run.build), run.execution, run.state))
        .collect();
    format!(
        "The build before this one is {}, last in {}. {}{}",
        shortened(&earlier.build),
        earlier.revision,
        match runs.is_empty() {
            true => "No run of another build was seen since then.".to_owned(),
            false => format!("Since then, Jobs have run {}.", runs.join(" and ")),
        },
        if earlier.has_every_run { "" } else { " There may be runs that were not read." }
    )
}

fn services(title: &str, share: &str, services: &[ServiceReport], namer: &Namer) -> String {
    let mut rows = Vec::new();
    for service in services {
        let name = namer.name(&service.at, &service.name);
        rows.extend(service.serving.is_empty().then(|| vec![name.clone(), String::new()]));
        rows.extend(service.serving.iter().map(|it| {
            vec![
                name.clone(),
                it.revision.clone(),
                format!("{}%", it.percent),
                it.images.iter().map(|image| shortened(image)).collect::<Vec<_>>().join(", "),
                short_commit(&it.commit),
                it.deployed_at.to_string(),
                or_blank(it.deployed_by.as_ref()),
            ]
        }));
    }
    table(&[title, "REVISION", share, "IMAGE", "COMMIT", "DEPLOYED", "BY"], rows)
}

fn jobs(jobs: &[JobReport], namer: &Namer) -> String {
    let row = |job: &JobReport| {
        let run = job.last_run.as_ref();
        vec![
            namer.name(&job.at, &job.name),
            or_blank(job.build.as_deref().map(shortened)),
            short_commit(&job.commit),
            or_blank(run.map(|run| &run.name)),
            or_blank(run.map(|run| format!("{:?}", run.state))),
            or_blank(run.and_then(|run| run.ended_at)),
            or_blank(run.and_then(|run| run.started_by.as_ref())),
            or_blank(run.map(|run| format!("{:?}", run.configuration))),
        ]
    };
    let heading = ["JOB", "IMAGE", "COMMIT", "LAST RUN", "STATE", "ENDED", "STARTED BY", "CONFIGURATION"];
    table(&heading, jobs.iter().map(row).collect())
}

/// Every run of the Jobs that were named.
fn runs(jobs: &[JobReport], namer: &Namer) -> String {
    let row = |job: &JobReport, run: &RunReport| {
        vec![
            namer.name(&job.at, &job.name),
            run.name.clone(),
            format!("{:?}", run.state),
            run.created_at.to_string(),
            or_blank(run.started_by.as_ref()),
            format!("{:?}", run.configuration),
            if run.overlapped { "maybe" } else { "" }.into(),
        ]
    };
    let named = jobs.iter().filter(|job| job.role.is_some());
    let rows = named.flat_map(|job| job.executions.iter().map(move |run| row(job, run)));
    table(
        &["JOB", "EXECUTION", "STATE", "CREATED", "STARTED BY", "CONFIGURATION", "OVERLAPPED"],
        rows.collect(),
    )
}

fn events(timeline: &[Event], namer: &Namer) -> String {
    let row = |event: &Event| {
        vec![
            event.created_at.to_string(),
            event.kind.to_owned(),
            namer.name(&event.at, &event.name),
            event.state.clone(),
            or_blank(event.build.as_deref().map(shortened)),
            short_commit(&event.commit),
            or_blank(event.by.as_ref()),
        ]
    };
    table(&["TIME", "WHAT", "NAME", "STATE", "IMAGE", "COMMIT", "BY"], timeline.iter().map(row).collect())
}
