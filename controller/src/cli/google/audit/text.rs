//! An audit as text and as CSV.

use runwitness_core::{
    Diagnostic::OutputFailed,
    Problem,
    base::{image::shortened, printable},
    source::scope::AuditScope,
    witness::audit::{Audit, JobReport, RunReport},
};

use crate::cli::output::table;

fn run_cells(job: &JobReport, run: Option<&RunReport>) -> Vec<String> {
    let Some(run) = run else { return vec![job.name.clone(), String::new()] };
    vec![
        job.name.clone(),
        run.name.clone(),
        format!("{:?}", run.state),
        run.created_at.to_string(),
        run.started_by.as_deref().unwrap_or_default().to_owned(),
        format!("{:?}", run.configuration),
        if run.overlapped { "maybe" } else { "" }.into(),
    ]
}

/// A row for each run, and one for a Job that has none.
fn run_rows(audit: &Audit) -> impl Iterator<Item = Vec<String>> {
    audit.jobs.iter().flat_map(|job| {
        let none = job.executions.is_empty().then(|| run_cells(job, None));
        job.executions.iter().map(|run| run_cells(job, Some(run))).chain(none)
    })
}

pub fn text(audit: &Audit, scope: &AuditScope) -> String {
    let mut shares = Vec::new();
    for service in &audit.services {
        shares.extend(service.serving.is_empty().then(|| vec![service.name.clone(), String::new()]));
        for share in &service.serving {
            let images: Vec<_> = share.images.iter().map(|image| shortened(image)).collect();
            shares.push(vec![
                service.name.clone(),
                share.revision.clone(),
                format!("{}%", share.percent),
                images.join(", "),
            ]);
        }
    }
    let heading = ["JOB", "EXECUTION", "STATE", "CREATED", "STARTED BY", "CONFIGURATION", "OVERLAPPED"];
    let mut runs: Vec<_> = run_rows(audit).collect();
    let columns = heading.len() - usize::from(scope.is_whole_region());
    runs.iter_mut().for_each(|row| row.truncate(columns));

    let findings =
        audit.findings.iter().map(|finding| format!("{}: {}\n", finding.resource, finding.message));
    let (place, count) = (&scope.place, audit.findings.len());
    let mut summary = format!(
        "Services: {}. Jobs: {}. Findings: {count}. That is in {}, {}.\n",
        audit.services.len(),
        audit.jobs.len(),
        place.project,
        place.region
    );
    if scope.is_whole_region() && !audit.jobs.is_empty() {
        summary += "Only each Job's last run was read. --job NAME checks all of them.\n";
    }
    let parts = [
        table(&["SERVICE", "REVISION", "TRAFFIC", "IMAGE"], shares),
        table(&heading[..columns], runs),
        findings.collect(),
        summary,
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// A spreadsheet takes a cell that starts with one of these for a formula.
fn as_text(cell: &str) -> String {
    let cell = printable::line(cell);
    if cell.starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell.to_string() }
}

pub fn csv(audit: &Audit) -> Result<String, Problem> {
    const HEADING: [&str; 12] = [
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
    ];
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut write = |cells: &[(&str, &str)]| {
        let cell = |column| {
            cells.iter().find(|(name, _)| *name == column).map_or_else(String::new, |(_, text)| as_text(text))
        };
        writer.write_record(HEADING.map(cell)).map_err(|_| OutputFailed)
    };
    write(&HEADING.map(|column| (column, column)))?;
    for service in &audit.services {
        let resource = format!("services/{}", service.name);
        for share in &service.serving {
            let (percent, images) = (share.percent.to_string(), share.images.join(" "));
            write(&[
                ("type", "revision"),
                ("resource", &resource),
                ("name", &share.revision),
                ("percent", &percent),
                ("images", &images),
            ])?;
        }
    }
    for job in &audit.jobs {
        for run in &job.executions {
            write(&[
                ("type", "execution"),
                ("resource", &format!("jobs/{}", job.name)),
                ("name", &run.name),
                ("state", &format!("{:?}", run.state)),
                ("createdAt", &run.created_at.to_string()),
                ("startedBy", run.started_by.as_deref().unwrap_or_default()),
                ("configuration", &format!("{:?}", run.configuration)),
                ("overlapped", &run.overlapped.to_string()),
            ])?;
        }
    }
    for (kind, findings) in [("finding", &audit.findings), ("unread", &audit.unread)] {
        for finding in findings {
            let name = finding.executions.join(" ");
            write(&[
                ("type", kind),
                ("resource", &finding.resource),
                ("name", &name),
                ("diagnosticCode", finding.diagnostic_code),
                ("message", &finding.message),
            ])?;
        }
    }
    Ok(String::from_utf8_lossy(&writer.into_inner().map_err(|_| OutputFailed)?).into_owned())
}
