//! What a controller keeps from one look for the next. Google forgets both: what a Job was before an edit, and when a
//! revision first had traffic.

use jiff::Timestamp;
use runwitness_crds::{OrdinaryRun, SeenEarlier, UnroutedRevision};

use super::{
    claims::ran::Ran,
    history::{CLOCK_MARGIN, MigrationHistory, MigrationRun, ServiceHistory, is_surely_before},
    image::Has,
};

/// These keep a status small. What is forgotten can only make a claim unknown.
const MOST_RUNS_OF_A_JOB: usize = 50;
const MOST_REVISIONS: usize = 100;

/// Notes the migration, the successes of its image, and the runs that came after it.
pub fn add_runs(seen: &mut SeenEarlier, history: &MigrationHistory, ran: &Ran) {
    let migrated_at = ran.migration.as_ref().and_then(|run| run.ended_at);
    let matters = |run: &&MigrationRun| {
        let is_later = migrated_at.is_some_and(|time| !is_surely_before(history.latest_end(run), time));
        is_later || (run.comparison.has_the_jobs_image() == Has::Yes && !run.has_failed())
    };
    let others = history
        .runs
        .iter()
        .filter(matters)
        .filter(|run| ran.migration.as_ref().is_none_or(|it| it.uid != run.uid));
    let runs: Vec<_> = ran.migration.iter().chain(others).take(MOST_RUNS_OF_A_JOB).collect();
    let job = history.job.wanted.full_name();
    let remembered = runs.iter().filter_map(|run| {
        Some(OrdinaryRun {
            job: job.clone(),
            uid: run.uid.to_string(),
            kind: run.comparison.likeness.to_remember()?,
        })
    });
    // A look that ended early has not seen them all.
    let (of_job, mut all): (Vec<_>, Vec<_>) =
        std::mem::take(&mut seen.ordinary_runs).into_iter().partition(|run| run.job == job);
    let unseen = of_job.into_iter().filter(|known| runs.iter().all(|run| *run.uid != known.uid));
    all.extend(remembered.chain(unseen).take(MOST_RUNS_OF_A_JOB));
    all.sort_by(|a, b| (&a.job, &a.uid).cmp(&(&b.job, &b.uid)));
    seen.ordinary_runs = all;
}

/// Notes each revision with the image that is known to have had no traffic for some time after its creation.
/// `runs_ended_by` is a time that had passed when the service was last read.
pub fn add_revisions(seen: &mut SeenEarlier, history: &ServiceHistory, runs_ended_by: Option<Timestamp>) {
    for revision in history.revisions.iter().filter(|revision| revision.images.all() == Has::Yes) {
        // A route that failed may still come about, with no further write.
        let is_requested = history.service.requested.share(&revision.name) > 0;
        let generation = if is_requested { None } else { revision.unrouted_at };
        let after_runs = generation.and(runs_ended_by).and_then(|time| time.checked_add(CLOCK_MARGIN).ok());
        let until = revision.no_traffic_before.max(after_runs.unwrap_or(Timestamp::MIN));
        if generation.is_none() && until == revision.created_at {
            continue;
        }
        let known = UnroutedRevision {
            revision: revision.name.to_string(),
            uid: revision.uid.clone(),
            generation,
            no_traffic_before: (until > revision.created_at).then(|| until.to_string()),
        };
        let revisions = &mut seen.unrouted_revisions;
        match revisions
            .iter()
            .position(|earlier| earlier.uid == known.uid && earlier.revision == known.revision)
        {
            Some(at) => revisions[at] = known,
            None if revisions.len() < MOST_REVISIONS => revisions.push(known),
            None => {}
        }
    }
}
