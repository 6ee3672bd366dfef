//! What `prove` prints: each claim, the next step below any that is not proven, and then the verdict.

use runwitness_core::{
    proof::{Decision, Judged, Outcome as ClaimOutcome},
    source::{
        images::GivenImage,
        release::{ClaimOn, Release},
    },
    witness::findings::Findings,
};
use runwitness_crds::ExecutionState;
use serde_json::json;

use crate::cli::{
    Exit, Outcome, Output,
    claims::{self, Table},
};

pub fn report(judged: &Judged<'_>, out: &Output) -> Outcome {
    let Judged { release, findings, decision, .. } = judged;
    let log_url_of = |at: usize| Some(&findings.runs.get(at)?.as_ref()?.log_url);
    let table = Table::of(release);
    let (mut text, mut notes) = (table.image_rows(), Vec::new());
    findings.notes.iter().for_each(|note| out.note(format_args!("note: {note}")));
    for ((claim, finding), (on, _)) in judged.claims.iter().zip(&findings.claims) {
        text += &table.claim_row(claim, &finding.seen);
        let mut next_steps = Vec::from_iter(finding.own_problem().map(ToString::to_string));
        if let (ClaimOn::Ran(at), false) = (on, next_steps.is_empty()) {
            next_steps.extend(log_url_of(*at).map(|url| format!("Logs: {url}")));
        }
        for step in next_steps {
            text += &claims::row("", &step);
            notes.push(format!("{}: {step}", table.member_name(claim)));
        }
    }
    let exit = match decision {
        Decision::Proven => Exit::Yes,
        Decision::Refuted(_) => Exit::No,
        Decision::Unknown(_) if judged.state() == ExecutionState::Running => Exit::StillRunning,
        Decision::Unknown(_) => Exit::Unknown,
    };
    let advice = if exit == Exit::Yes { hint(release) } else { pairs(release, findings) };
    text += &advice.iter().map(|line| format!("{line}\n")).collect::<String>();
    text += &verdict(judged, &table, exit);

    let run = findings.main_run();
    let described = json!({
        "proven": decision.is_proven(),
        "state": judged.state(),
        "images": release.all_images(),
        "claims": judged.described_claims(),
        "executionResourceName": run.map(|run| &run.name),
        "failure": run.and_then(|run| run.facts.failure.as_ref()),
        "logUrl": run.map(|run| &run.log_url),
        "changedFields": (!release.migrations.is_empty()).then_some(&findings.changed_fields),
    });
    out.result(text, described)?;
    // A person may be reading the log of a step that keeps the JSON for itself.
    if out.is_json() && exit != Exit::Yes {
        notes.iter().chain(&advice).for_each(|note| out.note(note));
        out.note(verdict(judged, &table, exit).trim_end());
    }
    Ok(exit)
}

fn verdict(judged: &Judged<'_>, table: &Table<'_>, exit: Exit) -> String {
    let with_own_problem = judged.claims.iter().filter(|(_, finding)| finding.own_problem().is_some());
    let of = |outcome| {
        table.names_of(with_own_problem.clone().map(|(claim, _)| claim).filter(|it| it.outcome == outcome))
    };
    let (word, unproven) = match exit {
        Exit::Yes => return table.green_line(judged.claims.iter().map(|(claim, _)| claim)),
        Exit::No => ("Refuted", of(ClaimOutcome::Refuted)),
        Exit::StillRunning => ("Still under way", of(ClaimOutcome::Unknown)),
        Exit::Unknown | Exit::Interrupted => ("Unknown", of(ClaimOutcome::Unknown)),
    };
    let unproven = if unproven.is_empty() { judged.decision.reasons().join("; ") } else { unproven };
    format!("{word}: {unproven}. The release is not proven.\n")
}

fn hint(release: &Release) -> Vec<String> {
    let Some(unreviewed) = release.migrations.iter().find(|migration| migration.reviewed.is_none()) else {
        return Vec::new();
    };
    vec![
        "To have configuration checked, review what this writes, and pass --job-file job.yaml:".to_owned(),
        format!("  gcloud run jobs describe {} --format export > job.yaml", unreviewed.job),
    ]
}

/// Several `--image` mean that each member has them all. If some member has only a part of them, this gives the
/// line that pairs each with what it has.
fn pairs(release: &Release, findings: &Findings) -> Vec<String> {
    let jobs = release.migrations.iter().map(|it| ("job", &it.job, &it.images));
    let services = release.services.iter().map(|it| (it.id.kind.flag(), &it.id.name, &it.images));
    let members: Vec<_> = jobs.chain(services).zip(&findings.images_seen).collect();
    let has_only_a_part = |((.., wanted), seen): &((_, _, &Vec<GivenImage>), &Vec<String>)| {
        !seen.is_empty() && seen.len() < wanted.len()
    };
    if members.len() < 2 || !members.iter().any(has_only_a_part) {
        return Vec::new();
    }
    let mut line = "  runwitness prove".to_owned();
    for ((flag, name, _), seen) in members {
        let unknown = seen.is_empty().then_some("IMAGE");
        line.extend(
            seen.iter().map(String::as_str).chain(unknown).map(|image| format!(" --{flag} {name}={image}")),
        );
    }
    let lead = "Several --image mean that each Job and service has them all. This line pairs each with the image that it has. If those are the pairs that you meant, use it with your other flags:";
    vec![lead.to_owned(), line]
}
