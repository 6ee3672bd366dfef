//! An audit as CSV. The column `type` says what each row is about.

use runwitness_core::{
    Problem,
    witness::audit::{Audit, Event, Location},
};

use super::text::or_blank;
use crate::cli::output;

/// A new column goes at the end, since a script may count them.
const HEADING: [&str; 17] = [
    "type",
    "resource",
    "name",
    "state",
    "createdAt",
    "startedBy",
    "configuration",
    "overlapped",
    "percent",
    "images",
    "diagnosticCode",
    "message",
    "project",
    "region",
    "commit",
    "deployedBy",
    "endedAt",
];

fn row<const N: usize>(
    kind: &str,
    at: &Location,
    resource: String,
    cells: [(&str, String); N],
) -> Vec<String> {
    let common = [
        ("type", kind.into()),
        ("resource", resource),
        ("project", at.project.clone()),
        ("region", at.region.clone()),
    ];
    let cell =
        |column| or_blank(common.iter().chain(&cells).find(|(name, _)| *name == column).map(|it| &it.1));
    HEADING.map(cell).into()
}

pub fn of(audit: &Audit, timeline: &[Event]) -> Result<String, Problem> {
    let mut rows = Vec::new();
    for service in audit.services_and_pools() {
        rows.extend(service.serving.iter().map(|it| {
            let cells = [
                ("name", it.revision.clone()),
                ("percent", it.percent.to_string()),
                ("images", it.images.join(" ")),
                ("commit", or_blank(it.commit.as_ref())),
                ("createdAt", it.deployed_at.to_string()),
                ("deployedBy", or_blank(it.deployed_by.as_ref())),
            ];
            row("revision", &service.at, service.resource(), cells)
        }));
    }
    for job in &audit.jobs {
        let cells = [("images", job.images.join(" ")), ("commit", or_blank(job.commit.as_ref()))];
        rows.push(row("job", &job.at, job.resource(), cells));
        rows.extend(job.executions.iter().map(|run| {
            let cells = [
                ("name", run.name.clone()),
                ("state", format!("{:?}", run.state)),
                ("createdAt", run.created_at.to_string()),
                ("startedBy", or_blank(run.started_by.as_ref())),
                ("configuration", format!("{:?}", run.configuration)),
                ("overlapped", run.overlapped.to_string()),
                ("images", or_blank(run.build.as_ref())),
                ("endedAt", or_blank(run.ended_at)),
            ];
            row("execution", &job.at, job.resource(), cells)
        }));
    }
    rows.extend(timeline.iter().map(|event| {
        let cells = [
            ("name", event.name.clone()),
            ("state", event.state.clone()),
            ("createdAt", event.created_at.to_string()),
            (if event.kind == "run" { "startedBy" } else { "deployedBy" }, or_blank(event.by.as_ref())),
            ("images", or_blank(event.build.as_ref())),
            ("commit", or_blank(event.commit.as_ref())),
            ("endedAt", or_blank(event.ended_at)),
        ];
        row("timeline", &event.at, event.resource.clone(), cells)
    }));
    for (kind, findings) in [("finding", &audit.findings), ("unread", &audit.unread)] {
        rows.extend(findings.iter().map(|finding| {
            let cells = [
                ("name", finding.executions.join(" ")),
                ("diagnosticCode", finding.diagnostic_code.into()),
                ("message", finding.message.clone()),
            ];
            row(kind, &finding.at, finding.resource.clone(), cells)
        }));
    }
    output::csv(&HEADING, rows)
}
