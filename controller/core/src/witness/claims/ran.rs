//! The claim `ran`: the Job ran this image, as declared, and succeeded. Nothing that ended later, or is still
//! going, puts that in doubt.

use jiff::Timestamp;
use runwitness_crds::{ExecutionState, ReusePolicy};

use super::finding::{Basis, ClaimedImage, ClaimedRun, Conclusion, Finding};
use crate::{
    Consequence,
    Diagnostic::*,
    Problem,
    base::{diagnostic::shown, units},
    source::release::Migration,
    witness::{
        history::{Lack, Likeness, MigrationHistory, MigrationRun, NewestRun, is_surely_before},
        image::Has,
    },
};

/// How many later runs are named.
const NAMED_RUNS: usize = 5;

#[derive(Clone, Debug)]
pub struct Ran {
    pub finding: Finding,
    /// The run that the finding speaks of.
    pub run: Option<MigrationRun>,
    /// The migration, even if a later run puts it in doubt.
    pub migration: Option<MigrationRun>,
}

impl From<Finding> for Ran {
    fn from(finding: Finding) -> Self {
        Self { finding, run: None, migration: None }
    }
}

fn about(run: &MigrationRun, finding: Finding) -> Ran {
    Ran { finding, run: Some(run.clone()), migration: None }
}

pub fn ran(asked: &Migration, history: &MigrationHistory) -> Result<Ran, Lack> {
    let successes = history.runs.iter().filter(|run| is_migration(asked, run));
    let Some((ended_at, migration)) =
        successes.filter_map(|run| Some((run.ended_at?, run))).max_by_key(|it| it.0)
    else {
        return without_migration(asked, history);
    };
    // Runs overlap, so one that was created earlier may have ended later.
    history.require_all_at_work_since(ended_at)?;
    let ran = later_doubt(asked, history, &migration.name, ended_at)
        .unwrap_or_else(|| about(migration, proven(asked, history, migration, ended_at)));
    Ok(Ran { migration: Some(migration.clone()), ..ran })
}

fn is_migration(asked: &Migration, run: &MigrationRun) -> bool {
    run.has_succeeded()
        && run.comparison.has_the_jobs_image() == Has::Yes
        && run.comparison.likeness == Likeness::AsDeclared
        && is_eligible(asked, run)
}

/// Whether `--execution`, `--not-before` and `--started-by` let this run be the migration.
fn is_eligible(asked: &Migration, run: &MigrationRun) -> bool {
    asked.execution.as_ref().is_none_or(|named| named.short() == &*run.name)
        && asked.rules.check(run.created_at, &run.creator).is_ok()
}

/// Whether a run can have migrated the database for this image, for all that Google's record shows.
pub(super) fn may_have_migrated(asked: &Migration, history: &MigrationHistory, run: &MigrationRun) -> bool {
    let likeness = &run.comparison.likeness;
    let is_surely_overridden = asked.reviewed.is_none()
        && history.job.is_unchanged_since(run.created_at)
        && matches!(likeness, Likeness::Plain | Likeness::Allowed | Likeness::Different);
    let may_have_succeeded = matches!(run.state, ExecutionState::Succeeded | ExecutionState::Unknown);
    may_have_succeeded && run.comparison.has_the_jobs_image() != Has::No && !is_surely_overridden
}

/// The runs other than `migration` that ended after it, or with it, or are still going.
fn later_runs<'a>(
    history: &'a MigrationHistory,
    migration: &str,
    ended_at: Timestamp,
) -> Vec<&'a MigrationRun> {
    let is_later = |run: &&MigrationRun| !is_surely_before(history.latest_end(run), ended_at);
    history.runs.iter().filter(|run| *run.name != *migration).filter(is_later).collect()
}

/// What puts a success in doubt, if anything does. The history reaches back far enough for `ended_at`.
pub fn later_doubt(
    asked: &Migration,
    history: &MigrationHistory,
    migration: &str,
    ended_at: Timestamp,
) -> Option<Ran> {
    if asked.rules.reuse == ReusePolicy::Allow {
        return None;
    }
    let later = later_runs(history, migration, ended_at);
    let image_of = |run: &&MigrationRun| run.comparison.has_an_image_of_the_release() != Has::No;
    let (of_release, of_others): (Vec<_>, Vec<_>) = later.iter().copied().partition(image_of);

    if let Some(running) = of_release.iter().find(|run| run.is_running()) {
        return Some(awaiting(history, running));
    }
    if history.newest_run == NewestRun::NotListedYet {
        return unlisted_newest(history);
    }
    let unsuccessful = || of_release.iter().copied().filter(|run| !run.has_succeeded());
    let is_failure =
        |run: &&MigrationRun| run.has_failed() && run.comparison.has_an_image_of_the_release() == Has::Yes;
    if let Some(failure) = unsuccessful().filter(is_failure).max_by_key(|run| history.latest_end(run)) {
        let (name, seen) =
            (&failure.name, format!("{migration} succeeded, and then {}", outcome_of(failure)));
        // A retry may have mended it, even if that cannot be proven.
        let is_retry = |run: &&MigrationRun| {
            may_have_migrated(asked, history, run)
                && is_eligible(asked, run)
                && is_surely_before(history.latest_end(failure), history.latest_end(run))
        };
        if !later.iter().any(is_retry) {
            return Some(about(failure, Finding::hindered(FailureFollows.at(&**name), seen)));
        }
    } else if let Some(run) = unsuccessful().next() {
        let seen =
            format!("{migration} succeeded, and then {}, which may have had the image, did not", run.name);
        return Some(about(
            run,
            Finding::hindered(why_unclear(run, run.comparison.has_an_image_of_the_release()), seen),
        ));
    }
    if let Some(run) = of_release.iter().chain(&of_others).find(|run| run.comparison.likeness.is_doubtful()) {
        return Some(about(run, doubtful(migration, run)));
    }
    if let Some(failure) = unsuccessful().next() {
        let seen = format!("{migration} succeeded, and then {}", outcome_of(failure));
        return Some(about(
            failure,
            Finding::new(Conclusion::InDoubt(FailureFollows.at(&*failure.name)), seen),
        ));
    }
    unlisted_newest(history)
}

fn proven(
    asked: &Migration,
    history: &MigrationHistory,
    migration: &MigrationRun,
    ended_at: Timestamp,
) -> Finding {
    let mut seen = format!("{} succeeded at {}", migration.name, units::status_time(ended_at));
    if let Some(starter) = migration.started_by() {
        seen += &format!(", started by {starter}");
    }
    let later = later_runs(history, &migration.name, ended_at);
    if !later.is_empty() {
        let named: Vec<_> =
            later.iter().take(NAMED_RUNS).map(|run| format!("{} ({:?})", run.name, run.state)).collect();
        let more = if later.len() > NAMED_RUNS { ", and more" } else { "" };
        seen += &format!(". Other runs since: {}{more}", named.join(", "));
    }
    let images = ClaimedImage::all_of(&migration.comparison.images, &asked.images);
    Finding::proven(
        seen,
        Basis { images, executions: vec![ClaimedRun::of(migration, history)], ..Basis::default() },
    )
}

pub fn awaiting(history: &MigrationHistory, running: &MigrationRun) -> Ran {
    let seen = match running.comparison.has_an_image_of_the_release() {
        Has::Tag => {
            format!("{} is running. It still shows a tag, so its image is not known yet", running.name)
        }
        _ => format!("{} is running", running.name),
    };
    Finding::new(Conclusion::Underway(StillRunning.at(&*running.name), history.run_limit), seen).into()
}

/// The Job's newest run may be a failure of this image, or its migration.
pub fn unlisted_newest(history: &MigrationHistory) -> Option<Ran> {
    let name = shown(history.job.tally.newest_run.as_deref()?);
    let (problem, seen) = match &history.newest_run {
        NewestRun::Listed => return None,
        NewestRun::NotListedYet => (ListIsBehind.at(name), "is not listed yet"),
        NewestRun::Deleted => (RunsMissing.at(name), "was deleted"),
        NewestRun::Unread(problem) if problem.consequence() == Consequence::Retry => {
            (problem.clone(), "is not listed, and could not be read")
        }
        NewestRun::Unread(_) => (RunsMissing.at(name), "is not listed"),
    };
    Some(Finding::hindered(problem, format!("The Job's newest run, {name}, {seen}")).into())
}

fn doubtful(migration: &str, run: &MigrationRun) -> Finding {
    let (name, fields) = (&run.name, &run.comparison.fields);
    match &run.comparison.likeness {
        Likeness::Unclear(problem) => Finding::hindered(
            (**problem).clone(),
            format!("{migration} succeeded, and the later run {name} could not be compared"),
        ),
        _ => Finding::hindered(
            DifferentRunFollows.at_each([name.to_string()].into_iter().chain(fields.clone())),
            format!("{migration} succeeded, and then {name} ran with a difference in {}", fields.join(", ")),
        ),
    }
}

fn outcome_of(failure: &MigrationRun) -> String {
    let how = if failure.state == ExecutionState::Cancelled { "was cancelled" } else { "failed" };
    format!("{} {how}", failure.name)
}

/// Why a run that has ended cannot be judged. `has` is what it shows of the image in question.
fn why_unclear(run: &MigrationRun, has: Has<'_>) -> Problem {
    match has {
        Has::Tag => ImageNotResolved.at(&*run.name),
        Has::MaybeChild(problem) => problem.clone(),
        Has::Yes | Has::No => EvidenceUnsupported.at(&*run.name),
    }
}

/// No run is the migration. This finds the one that comes nearest, and says what it lacks.
fn without_migration(asked: &Migration, history: &MigrationHistory) -> Result<Ran, Lack> {
    if let Some(named) = &asked.execution {
        return named_run(asked, history, named.short());
    }
    let of_image = || history.runs.iter().filter(|run| run.comparison.has_the_jobs_image() != Has::No);
    let is_awaited = |run: &&MigrationRun| {
        run.is_running() && !matches!(run.comparison.has_the_jobs_image(), Has::MaybeChild(_))
    };
    if let Some(running) = of_image().find(is_awaited) {
        return Ok(awaiting(history, running));
    }
    if let (NewestRun::NotListedYet, Some(unlisted)) = (&history.newest_run, unlisted_newest(history)) {
        return Ok(unlisted);
    }
    history.require_whole()?;

    let end = |run: &&MigrationRun| history.latest_end(run);
    let is_sure = |run: &&MigrationRun| run.comparison.has_the_jobs_image() == Has::Yes;
    let failure = of_image().filter(is_sure).filter(|run| run.has_failed()).max_by_key(end);
    let possible = of_image().filter(|run| run.is_running() || may_have_migrated(asked, history, run));
    let possible = possible.filter(|run| is_eligible(asked, run)).max_by_key(end);
    let nearest = match (possible, failure) {
        (Some(possible), Some(failure)) if end(&failure) >= end(&possible) => Some(failure),
        (Some(possible), _) => Some(possible),
        (None, _) => of_image().filter(is_sure).max_by_key(end),
    };
    let mut ran = match nearest {
        Some(run) => about(run, why_not(asked, history, run)),
        None => never_ran(history),
    };
    // A run that is no longer listed may have been the migration. After a failure, only the newest matters.
    let has_failed = ran.run.as_ref().is_some_and(MigrationRun::has_failed);
    if let (Conclusion::Blocked(problem), true) = (&ran.finding.conclusion, ran.finding.is_refuted()) {
        if has_failed && let Some(unlisted) = unlisted_newest(history) {
            return Ok(unlisted);
        }
        if !has_failed && (history.missing() > 0 || history.newest_run != NewestRun::Listed) {
            ran.finding.conclusion = Conclusion::InDoubt(problem.clone());
        }
    }
    Ok(ran)
}

fn named_run(asked: &Migration, history: &MigrationHistory, name: &str) -> Result<Ran, Lack> {
    match history.runs.iter().find(|run| *run.name == *name) {
        Some(run) if run.is_running() => Ok(awaiting(history, run)),
        Some(run) => Ok(about(run, why_not(asked, history, run))),
        None if history.newest_run == NewestRun::NotListedYet => Err(Lack::Fact(ListIsBehind.at(name))),
        None => {
            history.require_whole()?;
            let seen = format!("{name} is not among the Job's {} runs", history.runs.len());
            Ok(Finding::hindered(NoSuchExecution.at(name), seen).into())
        }
    }
}

/// Why this run is not the migration.
pub fn why_not(asked: &Migration, history: &MigrationHistory, run: &MigrationRun) -> Finding {
    let (name, fields) = (&run.name, &run.comparison.fields);
    match run.comparison.has_the_jobs_image() {
        Has::Yes => {}
        Has::No if run.comparison.images.all() == Has::Yes => {
            return Finding::hindered(ImageOnlyInSidecar, format!("{name} had the image only in a sidecar"));
        }
        Has::No => return Finding::hindered(OtherImage, format!("{name} ran another image")),
        Has::Tag => {
            return Finding::hindered(
                why_unclear(run, Has::Tag),
                format!("{name} shows only a tag, so its image is not known"),
            );
        }
        has => {
            return Finding::hindered(
                why_unclear(run, has),
                format!("{name} shows another digest of the image"),
            );
        }
    }
    match run.state {
        ExecutionState::Failed => return Finding::hindered(Failed, outcome_of(run)),
        ExecutionState::Cancelled => return Finding::hindered(Cancelled, outcome_of(run)),
        ExecutionState::Succeeded => {}
        ExecutionState::Running | ExecutionState::Unknown => {
            return Finding::hindered(
                why_unclear(run, Has::Yes),
                format!("Google does not say how {name} ended"),
            );
        }
    }
    if let Err(rule) = asked.rules.check(run.created_at, &run.creator) {
        let (created, starter) =
            (units::status_time(run.created_at), run.started_by().unwrap_or("an unnamed account"));
        return Finding::hindered(rule, format!("{name} was started at {created}, by {starter}"));
    }
    let (reason, baseline) = match &run.comparison.likeness {
        Likeness::Unclear(problem) => {
            return Finding::hindered((**problem).clone(), format!("{name} could not be compared"));
        }
        _ if asked.reviewed.is_some() => (ConfigurationMismatch, "what was reviewed"),
        _ if history.job.is_unchanged_since(run.created_at) => (RunOverridden, "the Job"),
        _ => (JobChangedSince, "the Job"),
    };
    let overrides = if asked.overrides.is_empty() { "" } else { ", with the declared overrides," };
    let seen = format!("{name} differs from {baseline}{overrides} in {}", fields.join(", "));
    Finding::hindered(reason.at_all(fields.clone()), seen)
}

fn never_ran(history: &MigrationHistory) -> Ran {
    if let Some(run) = history.runs.iter().find(|run| run.comparison.has_the_jobs_image() != Has::No) {
        let seen = format!("{} did not succeed, and its image is not known", run.name);
        return about(run, Finding::hindered(why_unclear(run, run.comparison.has_the_jobs_image()), seen));
    }
    if let Some(run) = history.runs.iter().find(|run| run.comparison.images.all() == Has::Yes) {
        let seen = format!("{} had the image only in a sidecar", run.name);
        return Finding::hindered(ImageOnlyInSidecar, seen).into();
    }
    let seen = match history.runs.first() {
        None => "The Job lists no run".to_owned(),
        Some(newest) => format!(
            "None of the Job's {} runs had the image. The newest is {}",
            history.runs.len(),
            newest.name
        ),
    };
    match history.missing() {
        0 => Finding::hindered(NeverRan, seen).into(),
        missing => Finding::hindered(
            RunsMissing.at(format!("{missing} of {}", history.job.tally.execution_count)),
            seen,
        )
        .into(),
    }
}
