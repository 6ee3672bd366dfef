//! The claim `order`: this image had no traffic before its migration had succeeded.
//!
//! No field says when a revision first took traffic. Its creation is the only time before which it had none, and
//! the last change of the route the only time by which it had some.

use jiff::Timestamp;

use super::{
    finding::{Basis, ClaimedRun, Finding, Proviso},
    ran::may_have_migrated,
};
use crate::{
    Diagnostic::*,
    base::image::in_one_spelling,
    google::service::Readiness,
    source::{
        images::GivenImage,
        release::{Migration, ReleasedService},
    },
    witness::{
        history::{Lack, MigrationHistory, MigrationRun, RevisionFacts, ServiceHistory, is_surely_before},
        image::Has,
    },
};

/// One migration that is proven, and one service whose whole history has been read.
pub struct Order<'a> {
    /// Whether no service of the release has the migration's image, as with a Flyway image.
    pub is_image_constant: bool,
    pub migration: &'a Migration,
    /// The image that the migration ran, and not a sidecar's.
    pub migrated_image: &'a GivenImage,
    pub service: &'a ReleasedService,
    pub revisions: &'a ServiceHistory,
}

/// What makes a run count for a revision.
#[derive(Clone, Copy, PartialEq)]
enum Counts {
    Always,
    OnlyWith(Proviso),
    Never,
}

impl Order<'_> {
    /// Whether `--not-before` shows that the service is no part of this release: it has had its own image since
    /// before then.
    pub fn is_service_unchanged(&self) -> bool {
        let first = self.revisions_with_image().next_back();
        let is_old = first.zip(self.not_before()).is_some_and(|(first, time)| first.created_at < time);
        is_old && self.position_in(self.service).is_none()
    }

    pub fn of_unchanged_service() -> Finding {
        let basis = Basis { rests_on: vec![Proviso::NotBefore], ..Basis::default() };
        Finding::proven("The service has had its image since before this release began", basis)
    }

    pub fn judge(&self, runs: &MigrationHistory) -> Result<Finding, Lack> {
        let own: Vec<_> = self.revisions_with_image().collect();
        let (judged, left_out): (Vec<_>, Vec<_>) =
            own.iter().copied().partition(|it| self.is_judged(it, own[0]));
        let (mut basis, mut seen) = (Basis::default(), None);
        if !left_out.is_empty() && !self.service.is_before_traffic {
            basis.rests_on.push(Proviso::NotBefore);
        }
        let mut unproven = Vec::new();
        for revision in judged.into_iter().rev() {
            basis.revisions.push(revision.into());
            if self.revisions.was_never_routed(revision) {
                seen.get_or_insert_with(|| format!("{} has never had traffic", revision.name));
                continue;
            }
            match self.migration_before(revision, runs)? {
                Some((run, counts)) => {
                    let (ended_at, name) = (runs.latest_end(run), &revision.name);
                    seen.get_or_insert_with(|| match is_surely_before(ended_at, revision.created_at) {
                        true => format!(
                            "{name} was created {} s after {} ended",
                            seconds(ended_at, revision.created_at),
                            run.name
                        ),
                        false => format!("{name} was seen to have no traffic until {} had ended", run.name),
                    });
                    basis.executions.push(ClaimedRun::of(run, runs));
                    basis.rests_on.extend(counts);
                }
                None => unproven.push(revision),
            }
        }
        basis.executions.dedup();
        match (unproven.first(), seen) {
            (None, Some(seen)) => Ok(Finding::proven(seen, basis)),
            (None, None) => {
                Err(Lack::Fact(ServiceReplyMalformed.at("the revision with the image is not listed")))
            }
            (Some(first), _) => Ok(self.refutation(&unproven, runs)?.unwrap_or_else(|| {
                let seen = format!("No migration is known to have ended before {} was created", first.name);
                Finding::hindered(OrderUnknown.at(&*first.name), seen)
            })),
        }
    }

    fn not_before(&self) -> Option<Timestamp> {
        self.migration.rules.not_before
    }

    fn position_in(&self, service: &ReleasedService) -> Option<usize> {
        position_of(self.migrated_image, &service.images)
    }

    /// If the service has the migrated build, a revision with that build counts, whatever its sidecars have.
    fn has_image<'a>(&self, revision: &'a RevisionFacts) -> Has<'a> {
        self.position_in(self.service).map_or(revision.images.all(), |position| revision.images.one(position))
    }

    fn started_revisions(&self) -> impl DoubleEndedIterator<Item = &RevisionFacts> {
        self.revisions.revisions.iter().filter(|it| it.readiness != Readiness::Failed || it.share > 0)
    }

    /// Newest first.
    fn revisions_with_image(&self) -> impl DoubleEndedIterator<Item = &RevisionFacts> {
        self.started_revisions().filter(|revision| self.has_image(revision) != Has::No)
    }

    /// A pipeline that is tried again leaves revisions behind. Those that have no share now are left out.
    fn is_judged(&self, revision: &RevisionFacts, newest: &RevisionFacts) -> bool {
        let is_of_this_attempt = !self.service.is_before_traffic
            && self.not_before().is_none_or(|time| revision.created_at >= time);
        is_of_this_attempt
            || revision.share > 0
            || revision.name == newest.name
            || self.service.revisions.contains(&revision.name)
    }

    /// The revision that served the release before: the last one before the first with this image.
    fn previous_revision(&self) -> Option<&RevisionFacts> {
        let first = self.started_revisions().rfind(|revision| self.has_image(revision) == Has::Yes)?;
        self.started_revisions().find(|revision| revision.created_at < first.created_at)
    }

    /// A constant image, such as Flyway's, is the same in every release. So last month's run of it says nothing,
    /// and only one that came after this time counts.
    fn previous_release(&self) -> Option<Timestamp> {
        if self.is_image_constant { Some(self.previous_revision()?.created_at) } else { None }
    }

    fn counts(
        &self,
        run: &MigrationRun,
        revision: &RevisionFacts,
        previous_release: Option<Timestamp>,
    ) -> Counts {
        let is_of_this_release = previous_release.is_none_or(|time| is_surely_before(time, run.created_at));
        let is_named = self.migration.execution.as_ref().is_some_and(|named| named.short() == &*run.name);
        match self.not_before().filter(|time| revision.created_at >= *time) {
            Some(time) if run.created_at < time => Counts::Never,
            _ if is_of_this_release => Counts::Always,
            Some(_) => Counts::OnlyWith(Proviso::NotBefore),
            None if is_named => Counts::OnlyWith(Proviso::Execution),
            None => Counts::Never,
        }
    }

    /// The last migration that ended before the revision could have traffic, unless a doubtful run came between the two.
    fn migration_before<'h>(
        &self,
        revision: &RevisionFacts,
        runs: &'h MigrationHistory,
    ) -> Result<Option<(&'h MigrationRun, Option<Proviso>)>, Lack> {
        let previous_release = self.previous_release();
        let is_migration = |run: &&MigrationRun| {
            run.has_succeeded()
                && run.comparison.likeness.migrates()
                && run.comparison.has_the_jobs_image() == Has::Yes
                && is_surely_before(runs.latest_end(run), revision.no_traffic_before)
                && self.counts(run, revision, previous_release) != Counts::Never
        };
        let Some(migration) = runs.runs.iter().filter(is_migration).max_by_key(|run| runs.latest_end(run))
        else {
            let earliest = self.not_before().filter(|time| revision.created_at >= *time).or(previous_release);
            runs.require_back_to(earliest.unwrap_or(Timestamp::MIN))?;
            return Ok(None);
        };
        let ended_at = runs.latest_end(migration);
        runs.require_all_at_work_since(ended_at)?;
        let is_between = |run: &MigrationRun| {
            !is_surely_before(runs.latest_end(run), ended_at)
                && !is_surely_before(revision.no_traffic_before, run.created_at)
        };
        if runs.runs.iter().any(|run| run.comparison.likeness.is_doubtful() && is_between(run)) {
            return Ok(None);
        }
        Ok(Some(match self.counts(migration, revision, previous_release) {
            Counts::OnlyWith(proviso) => (migration, Some(proviso)),
            Counts::Always | Counts::Never => (migration, None),
        }))
    }

    /// It is refuted only if a revision has a share, and the route settled before any run that could be its
    /// migration had succeeded.
    fn refutation(
        &self,
        unproven: &[&RevisionFacts],
        runs: &MigrationHistory,
    ) -> Result<Option<Finding>, Lack> {
        let routed =
            unproven.iter().find(|revision| revision.share > 0 && self.has_image(revision) == Has::Yes);
        let (Some(revision), Some(routed_at)) = (routed, self.revisions.service.routed_at) else {
            return Ok(None);
        };
        runs.require_whole()?;
        let previous_release = self.previous_release();
        let could_be_its_migration = |run: &&MigrationRun| {
            let is_of_an_earlier_release = previous_release
                .is_some_and(|time| is_surely_before(run.created_at, time))
                && self.counts(run, revision, previous_release) == Counts::Never;
            may_have_migrated(self.migration, runs, run) && !is_of_an_earlier_release
        };
        let first = runs.runs.iter().filter(could_be_its_migration).min_by_key(|run| run.ended_at);
        let Some((run, ended_at)) = first.and_then(|run| Some((run, run.ended_at?))) else { return Ok(None) };
        let is_sure = is_surely_before(routed_at, ended_at)
            && runs.missing() == 0
            && self.is_the_only_job(revision, runs);
        Ok(is_sure.then(|| {
            let gap = seconds(routed_at, ended_at);
            Finding::hindered(
                ServedFirst,
                format!("{} had traffic {gap} s before {} ended", revision.name, run.name),
            )
        }))
    }

    /// A Job that is deleted takes its runs with it. So this one must be older than this release, or else an
    /// earlier Job of its name may have run the migration.
    fn is_the_only_job(&self, revision: &RevisionFacts, runs: &MigrationHistory) -> bool {
        let is_earlier_build = |run: &MigrationRun| {
            run.comparison.has_the_jobs_image() == Has::No
                && is_surely_before(run.created_at, revision.created_at)
        };
        let release_began = self.previous_revision().unwrap_or(revision).created_at;
        runs.job.tally.created_at.is_some_and(|created_at| created_at < release_began)
            || runs.runs.iter().any(is_earlier_build)
    }
}

fn position_of(image: &GivenImage, among: &[GivenImage]) -> Option<usize> {
    let image = in_one_spelling(&image.image);
    among.iter().position(|other| in_one_spelling(&other.image) == image)
}

fn seconds(from: Timestamp, to: Timestamp) -> i64 {
    to.duration_since(from).as_secs()
}

/// The claim of one service, from its findings against each migration.
pub fn of_every_migration(findings: Vec<Finding>) -> Option<Finding> {
    let worst =
        findings.iter().find(|it| it.is_refuted()).or_else(|| findings.iter().find(|it| !it.is_proven()));
    if let Some(worst) = worst {
        return Some(worst.clone());
    }
    let mut all = findings.into_iter().reduce(|mut all, next| {
        if next.seen != all.seen {
            all.seen += &format!(". {}", next.seen);
        }
        all.basis.executions.extend(next.basis.executions);
        all.basis.rests_on.extend(next.basis.rests_on);
        let more: Vec<_> =
            next.basis.revisions.into_iter().filter(|it| !all.basis.revisions.contains(it)).collect();
        all.basis.revisions.extend(more);
        all
    })?;
    all.basis.rests_on.sort();
    all.basis.rests_on.dedup();
    Some(all)
}
