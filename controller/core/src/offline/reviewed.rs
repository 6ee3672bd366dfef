//! Resolves what a command line names into expectations.

use std::time::Duration;

use runwitness_crds::ReusePolicy;

use super::manifest::Manifests;
use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{
        names::{Digest, ExecutionName, ResourceName},
        suggest::nearest,
    },
    bundle::Files,
    google::evidence::survey::IgnoredFields,
    job::{format, job_set::JobSet},
    observation::Observation,
    source::{
        asked::Asked,
        expectation::{Expectation, Reviewed, ReviewedKind},
        images::{GivenImage, images_for},
        job_file::KeptJob,
        wanted_job::WantedJob,
    },
};

/// Where the reviewed Jobs come from.
pub enum ReviewedJobs {
    Bundle(JobSet, Digest),
    Manifests(Box<Manifests>),
    /// The bytes of a job file.
    File(Vec<u8>),
}

pub struct Resolved {
    /// There is at least one. An image of a job file may still have a tag.
    pub expectations: Vec<Expectation>,
    /// How the observations among the manifests follow an execution.
    pub following: Following,
    /// What the user should know of how the input was taken.
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct Following {
    pub timeout: Option<Duration>,
    pub poll_interval: Option<Duration>,
    pub await_creation: bool,
    /// Each with the Job of its observation's intent.
    executions: Vec<(ResourceName, ExecutionName)>,
}

impl Following {
    /// Joins what the observations of another Job say.
    pub fn add(&mut self, other: Self) {
        self.timeout = self.timeout.max(other.timeout);
        self.poll_interval = self.poll_interval.max(other.poll_interval);
        self.await_creation |= other.await_creation;
        self.executions.extend(other.executions);
    }

    /// The execution that an observation of this Job names, if one does.
    pub fn execution_of(&self, job: &ResourceName) -> Option<ExecutionName> {
        self.executions.iter().find(|(own, _)| own == job).map(|(_, execution)| execution.clone())
    }

    /// Refuses another execution than the one that an observation of this Job names.
    pub fn require_execution(&self, job: &ResourceName, execution: &ExecutionName) -> Result<(), Problem> {
        if self.executions.iter().all(|(own, named)| own != job || named.short() == execution.short()) {
            return Ok(());
        }
        Err(InvalidOption.at("--execution: the observation's executionResourceName is another"))
    }
}

/// How many Jobs a command is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Jobs {
    One,
    /// Every Job of a bundle or of manifests, unless the flag `--job` names one. Of a job file, one.
    Declared,
    /// The same, and every Job of a job file too.
    All,
    /// The same, as the migrations of a release. Each takes those of the given images that it has a container for.
    OfRelease,
}

impl ReviewedJobs {
    pub fn of_bundle(files: &Files) -> Result<Self, Problem> {
        let release = format::cross_check(files)?;
        let digest = format::rendered_digest(&release, files);
        Ok(Self::Bundle(release, digest))
    }

    /// Whether `--job` with this name chooses one of them.
    pub fn has_job(&self, name: &str) -> bool {
        let is_named = |job: WantedJob| *job.id == *name || *job.name == *name;
        match self {
            Self::Bundle(jobs, _) => jobs.jobs().into_iter().any(is_named),
            Self::Manifests(manifests) => {
                manifests.intents.iter().filter_map(|it| manifests.job_of(it).ok()).any(is_named)
            }
            Self::File(bytes) => KeptJob::is_in(bytes, name),
        }
    }

    pub fn resolve(&self, asked: &Asked, count: Jobs, ignored: &IgnoredFields) -> Result<Resolved, Problems> {
        let mut resolved =
            Resolved { expectations: Vec::new(), following: Following::default(), notes: Vec::new() };
        let mut asked = asked.clone();
        asked.rules.ignored_fields = ignored.paths();
        // A variable that was set for another command must not leave Jobs unchecked.
        let takes_whole_file = matches!(count, Jobs::All | Jobs::OfRelease);
        let checks_all = takes_whole_file || (count == Jobs::Declared && !matches!(self, Self::File(_)));
        if checks_all && asked.variables.gave("job") {
            asked.job = None;
            resolved
                .notes
                .push("RUNWITNESS_JOB is passed over, so every Job is checked. --job checks only one".into());
        }
        match self {
            Self::Bundle(release, digest) => {
                let reviewed = Reviewed::new(ReviewedKind::Bundle, digest);
                for job in chosen(release.jobs(), |job| job, &asked, count)? {
                    resolved.expectations.push(Expectation::of_declared(job, reviewed.clone(), &asked)?);
                }
            }
            Self::Manifests(manifests) => resolved.add_manifests(manifests, &asked, count)?,
            Self::File(bytes) if takes_whole_file => {
                let file = Digest::of(bytes);
                for kept in KeptJob::read_all(bytes, &asked, ignored)? {
                    let images = images_for(&kept.job().template.template.containers, &asked.images);
                    resolved.add_kept(&kept, &file, &Asked { images, ..asked.clone() })?;
                }
            }
            Self::File(bytes) => {
                resolved.add_kept(&KeptJob::read(bytes, &asked, ignored)?, &Digest::of(bytes), &asked)?
            }
        }
        let containers = || resolved.expectations.iter().flat_map(|expected| expected.job.containers());
        let is_used = |given: &GivenImage| containers().any(|container| given.is_for(container));
        if count != Jobs::OfRelease && !asked.images.iter().all(is_used) {
            return Err(asked.refuse("image", "what was reviewed has no such image").into());
        }
        Ok(resolved)
    }
}

impl Resolved {
    fn add_kept(&mut self, kept: &KeptJob, file: &Digest, asked: &Asked) -> Result<(), Problem> {
        self.notes.extend(kept.notes.iter().cloned());
        self.expectations.push(Expectation::of_file(kept, file, asked)?);
        Ok(())
    }

    fn add_manifests(&mut self, manifests: &Manifests, asked: &Asked, count: Jobs) -> Result<(), Problems> {
        let mut all = Vec::new();
        for intent in manifests.intents.iter() {
            all.push((intent, manifests.job_of(intent)?));
        }
        // `render` makes one bundle of all the jobs given, if they can share one.
        let joint = manifests.release(None).ok().map(|release| format::render(&release).digest);
        for (intent, job) in chosen(all, |(_, job)| job, asked, count)? {
            let own = || manifests.own_release(intent).map(|release| format::render(&release).digest);
            let digest = joint.clone().map_or_else(own, Ok)?;
            let mut expected =
                Expectation::of_declared(job, Reviewed::new(ReviewedKind::Intent, &digest), asked)?;
            let observations = manifests.observations_of(intent);
            if matches!(count, Jobs::One | Jobs::OfRelease) && !observations.is_empty() {
                self.heed(&observations, &own()?, &mut expected, asked)?;
            }
            self.expectations.push(expected);
        }
        Ok(())
    }

    /// Every observation of the intent has its say, and the stricter rule wins.
    fn heed(
        &mut self,
        observations: &[&Observation],
        bundle: &Digest,
        Expectation { job, rules, .. }: &mut Expectation,
        asked: &Asked,
    ) -> Result<(), Problem> {
        for observation in observations {
            if observation.bundle_digest.as_ref().is_some_and(|named| named != bundle) {
                return Err(InvalidOption
                    .at(format!("-f: the observation's bundleDigest is not the intent's, {bundle}")));
            }
            if asked.reuse == Some(ReusePolicy::Allow) && observation.reuse == Some(ReusePolicy::Forbid) {
                return Err(asked.refuse("reuse", "the observation forbids it"));
            }
            observation.add_rules_to(rules);
            let following = &mut self.following;
            following.timeout = following.timeout.max(observation.timing.timeout);
            following.poll_interval = following.poll_interval.max(Some(observation.timing.poll_interval));
            following.await_creation |= observation.await_creation;
            following.executions.extend(observation.execution.clone().map(|named| (job.name.clone(), named)));
        }
        let all_allow = observations.iter().all(|observation| observation.reuse == Some(ReusePolicy::Allow));
        if asked.reuse.is_none() && all_allow {
            rules.reuse = ReusePolicy::Allow;
        }
        Ok(())
    }
}

/// The jobs that `--job` leaves. It gives a logical id, or else a Job's name.
fn chosen<T>(
    mut all: Vec<T>,
    job_of: fn(&T) -> &WantedJob,
    asked: &Asked,
    count: Jobs,
) -> Result<Vec<T>, Problem> {
    let flag = asked.variables.name("job");
    if let Some(wanted) = asked.job.as_deref() {
        let is_id = all.iter().any(|item| *job_of(item).id == *wanted);
        let meant = nearest(wanted, all.iter().map(|item| &*job_of(item).id)).map(str::to_owned);
        all.retain(|item| if is_id { *job_of(item).id == *wanted } else { *job_of(item).name == *wanted });
        if all.is_empty() {
            return Err(InvalidRequest
                .at(format!("{flag}: there is no such job"))
                .suggesting(meant.as_deref()));
        }
    }
    match all.len() {
        0 => Err(NoJobs.into()),
        2.. if count == Jobs::One => {
            Err(InvalidRequest.at(format!("{flag} must name one of the several jobs")))
        }
        _ => Ok(all),
    }
}
