//! What a Release's status says. Its conditions follow from its last check and the time, so a restart changes none.

use jiff::Timestamp;
use runwitness_crds::{ConditionStatus, LastCheck, ReleaseState as State, ReleaseStatus, SuccessDue};

use super::Declared;
use crate::{
    Diagnostic::{self, *},
    Problem,
    base::{
        diagnostic::Refutation,
        image::{in_one_spelling, shortened},
        names::Digest,
        units,
    },
    proof::{ClaimKind, Judged},
    source::release::ClaimOn,
    status::{Cause, Gate, JOBS_ON_TIME, Note, Report},
    witness::claims::{Conclusion, Finding},
};

/// Starts the status afresh if it is about another release. After any other edit only the result is forgotten.
pub fn begin(status: &mut ReleaseStatus, subject: &Digest, image: &str, generation: i64, now: Timestamp) {
    if status.subject_digest.as_deref() != Some(&**subject) {
        *status = ReleaseStatus {
            common: status.common.clone(),
            inputs: status.inputs.clone(),
            build: Some(shortened(image)),
            subject_digest: Some(subject.to_string()),
            began_at: Some(units::status_time(now)),
            ..ReleaseStatus::default()
        };
    } else if status.common.observed_generation != Some(generation) {
        forget_result(status);
    }
}

fn forget_result(status: &mut ReleaseStatus) {
    (status.last_check, status.unproven, status.claims) = (None, None, Vec::new());
}

/// The report of a Release that is not being checked. What it has seen is kept, in case it comes back as it was.
pub fn unchecked(status: &mut ReleaseStatus, problem: &Problem) -> Report {
    forget_result(status);
    let (state, gate) = match problem.diagnostic {
        Suspended => (State::Suspended, Gate::Suspended),
        WaitingForIntent => (State::Pending, Gate::Waiting),
        _ => (State::Invalid, Gate::Stalled),
    };
    status.state = Some(state);
    Report::new(gate, problem)
}

pub fn deadline(declared: &Declared, status: &ReleaseStatus) -> Timestamp {
    let began_at = status.began_at.as_deref().and_then(units::timestamp);
    units::after(began_at.unwrap_or(Timestamp::UNIX_EPOCH), declared.timeout)
}

/// Notes that nothing can be said of the release now.
pub fn record_failure(status: &mut ReleaseStatus, problem: &Problem) {
    forget_result(status);
    status.last_check = Some(LastCheck {
        state: State::Unknown,
        reason: Some(problem.diagnostic.reason().to_owned()),
        message: problem.to_string(),
        fingerprint: None,
        successes_due: Vec::new(),
    });
}

/// Notes what a look found. A release that is proven still needs its receipt before it is Ready.
pub fn record(status: &mut ReleaseStatus, judged: &Judged<'_>, fingerprint: Option<String>) {
    let (Judged { release, findings, .. }, name_of) = (judged, judged.release.namer());
    let title = |on: ClaimOn| format!("{} ({})", ClaimKind::from(on), name_of(&release.resource_of(on)));
    let (state, obstacle) = state_of(judged, status.receipt.is_some());
    let message = match &obstacle {
        Some(Obstacle { on, finding, problem }) => {
            format!("{problem} That is the claim {}. {}.", title(*on), finding.seen)
        }
        None => {
            let proven = findings.claims.iter().filter(|(_, finding)| finding.is_proven());
            let proven: Vec<_> = proven.map(|(on, _)| title(*on)).collect();
            let notes: String = findings.notes.iter().map(|note| format!(" {note}.")).collect();
            format!("Proven: {}.{notes}", proven.join(", "))
        }
    };
    let scheduled = release
        .scheduled_jobs
        .iter()
        .zip(&findings.successes_due)
        .filter(|(job, _)| job.success_within.is_some());
    status.last_check = Some(LastCheck {
        state,
        reason: obstacle.map(|obstacle| obstacle.problem.diagnostic.reason().to_owned()),
        message,
        fingerprint: if has_failed_read(judged) { None } else { fingerprint },
        successes_due: scheduled
            .map(|(job, due)| SuccessDue { job: name_of(&job.full_name()), at: due.map(units::status_time) })
            .collect(),
    });
    status.unproven =
        findings.claims.iter().find(|(_, finding)| finding.problem().is_some()).map(|(on, _)| title(*on));
    status.claims = judged.described_claims();
    status.log_url = findings.main_run().map(|run| run.log_url.clone());
    status.seen_earlier.clone_from(&findings.seen);
}

/// Whether another look could find more, though nothing changes on Cloud Run.
pub fn has_failed_read(judged: &Judged<'_>) -> bool {
    judged.findings.all().filter_map(Finding::own_problem).any(|problem| is_failed_read(problem.diagnostic))
}

fn is_failed_read(diagnostic: Diagnostic) -> bool {
    matches!(
        diagnostic,
        AccessDenied
            | AccessBlocked
            | ApiDisabled
            | ProjectNotAllowed
            | ReadThrottled
            | ReadFailed
            | ReadRefused
            | CertificateNotTrusted
            | ReadTimedOut
            | NoCredentials
            | GcloudMissing
            | CleanupUnconfirmed
            | ServiceReplyMalformed
            | JobReplyMalformed
            | ChildUnknown
    )
}

/// The claim that explains a state.
#[derive(Clone)]
struct Obstacle<'a> {
    on: ClaimOn,
    finding: &'a Finding,
    problem: Problem,
}

fn state_of<'a>(judged: &Judged<'a>, was_proven: bool) -> (State, Option<Obstacle<'a>>) {
    if judged.decision.is_proven() {
        return (State::Proven, None);
    }
    let own = |(on, finding): &'a (ClaimOn, Finding)| {
        Some(Obstacle { on: *on, finding, problem: finding.own_problem()?.clone() })
    };
    let obstacles: Vec<_> = judged.findings.claims.iter().filter_map(own).collect();
    let first = |state, is_it: &dyn Fn(&Obstacle<'_>) -> bool| {
        Some((state, obstacles.iter().find(|it| is_it(it))?.clone()))
    };
    let is_unread = |it: &Obstacle<'_>| is_failed_read(it.problem.diagnostic);
    let settled = if was_proven {
        first(State::Superseded, &|it| is_superseded(judged, it))
            .or_else(|| first(State::Drifted, &|it| !is_unread(it) && !it.finding.is_awaited()))
    } else {
        first(State::Failed, &|it| has_failed(judged, it)).or_else(|| {
            let (state, obstacle) = first(State::Failed, &|it| serves_unmigrated(judged, it))?;
            Some((state, Obstacle { problem: ServesBeforeMigration.into(), ..obstacle }))
        })
    };
    match settled.or_else(|| first(State::Unknown, &is_unread)).or_else(|| first(State::Pending, &|_| true)) {
        Some((state, obstacle)) => (state, Some(obstacle)),
        None => {
            // No claim says why the policy is not met. That is our own fault, and still no green.
            let first = judged.findings.claims.first();
            (
                State::Unknown,
                first.map(|(on, finding)| Obstacle { on: *on, finding, problem: Internal.into() }),
            )
        }
    }
}

/// With `revisions`, the newer revision may be of the same build.
fn is_superseded(judged: &Judged<'_>, obstacle: &Obstacle<'_>) -> bool {
    obstacle.problem.diagnostic == NewerRevisionServes
        && matches!(obstacle.on, ClaimOn::Serving(at) if judged.release.services[at].revisions.is_empty())
}

/// Whether a step of the pipeline has failed, as opposed to not having run yet.
fn has_failed(judged: &Judged<'_>, Obstacle { on, finding, problem }: &Obstacle<'_>) -> bool {
    let is_of_this_release = |at: usize| {
        let created_at = judged.findings.runs[at]
            .as_ref()
            .and_then(|run| units::timestamp(run.facts.created_at.as_deref()?));
        created_at >= judged.release.migrations[at].rules.not_before.map(units::whole_second)
    };
    finding.is_refuted()
        && match on {
            ClaimOn::Ran(at) => {
                problem.diagnostic.refutation() == Some(Refutation::RunFailed) && is_of_this_release(*at)
            }
            _ => matches!(problem.diagnostic, DeployFailed | RouteFailed | ServedFirst | JobNotReady),
        }
}

/// Whether a build that the Job has never run already has traffic. No later migration can mend that order.
fn serves_unmigrated(judged: &Judged<'_>, Obstacle { on, finding, problem }: &Obstacle<'_>) -> bool {
    let (ClaimOn::Ran(migration), NeverRan, Conclusion::Blocked(_)) =
        (on, problem.diagnostic, &finding.conclusion)
    else {
        return false;
    };
    let migrated: Vec<_> = judged.release.migrations[*migration]
        .images
        .iter()
        .map(|given| in_one_spelling(&given.image))
        .collect();
    judged.findings.claims.iter().any(|(on, finding)| {
        let ClaimOn::Serving(at) = on else { return false };
        let service = &judged.release.services[*at];
        finding.is_proven()
            && !service.any_order
            && service.images.iter().any(|given| migrated.contains(&in_one_spelling(&given.image)))
    })
}

/// The conditions, and the next time at which they change with no new check.
pub fn report(
    status: &mut ReleaseStatus,
    declared: &Declared,
    now: Timestamp,
) -> (Report, Option<Timestamp>) {
    let Some(check) = status.last_check.clone() else {
        status.state = Some(State::Pending);
        return (Report::new(Gate::Waiting, CheckPending), None);
    };
    let diagnostic = Diagnostic::ALL
        .iter()
        .copied()
        .find(|it| Some(it.reason()) == check.reason.as_deref())
        .unwrap_or(Internal);
    let note = |cause| Note::new(cause, &check.message);
    let deadline = status.receipt.is_none().then(|| deadline(declared, status));
    let (state, report) = match check.state {
        State::Proven if status.receipt.is_some() => {
            (State::Proven, Report::new(Gate::Ready, note(Cause::Proven)))
        }
        State::Proven => (State::Unknown, Report::new(Gate::Waiting, ReceiptNotStored)),
        State::Pending if deadline.is_some_and(|deadline| now >= deadline) => {
            let message = format!("{} {}", Problem::from(ReleaseTimedOut), check.message);
            (
                State::TimedOut,
                Report::new(Gate::Stalled, Note::new(Cause::Diagnosed(ReleaseTimedOut), &message)),
            )
        }
        State::Failed => (State::Failed, Report::new(Gate::Stalled, note(Cause::Diagnosed(diagnostic)))),
        State::Superseded => {
            (State::Superseded, Report::new(Gate::NotReady, note(Cause::Superseded(diagnostic))))
        }
        State::Drifted => (State::Drifted, Report::new(Gate::NotReady, note(Cause::Drifted(diagnostic)))),
        state => (state, Report::new(Gate::Waiting, note(Cause::Diagnosed(diagnostic)))),
    };
    status.state = Some(state);
    let due = check.successes_due.iter().filter_map(|due| units::timestamp(due.at.as_deref()?));
    let next_change = deadline.into_iter().chain(due).filter(|time| *time > now).min();
    (with_jobs_on_time(report, declared, &check.successes_due, now), next_change)
}

fn with_jobs_on_time(
    report: Report,
    declared: &Declared,
    successes: &[SuccessDue],
    now: Timestamp,
) -> Report {
    if declared.scheduled_jobs.iter().all(|job| job.success_within.is_none()) {
        return report;
    }
    let due_at = |success: &SuccessDue| success.at.as_deref().and_then(units::timestamp);
    let late: Vec<_> = successes
        .iter()
        .filter(|it| due_at(it).is_some_and(|due| due <= now))
        .map(|it| it.job.clone())
        .collect();
    if !late.is_empty() {
        report.with(JOBS_ON_TIME, ConditionStatus::False, Note::from(&JobOverdue.at_each(late)))
    } else if successes.is_empty() || successes.iter().any(|it| due_at(it).is_none()) {
        report.with(
            JOBS_ON_TIME,
            ConditionStatus::Unknown,
            Note::from(&RunsUnread.at("a scheduled Job's runs could not be read")),
        )
    } else {
        report.with(
            JOBS_ON_TIME,
            ConditionStatus::True,
            Note::new(Cause::Matched, "Each scheduled Job has succeeded in time."),
        )
    }
}
