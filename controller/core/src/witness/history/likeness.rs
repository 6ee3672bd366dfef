//! Which runs are ordinary. Google does not mark an override, so a run is compared with the Job as it is now, or
//! with the reviewed file in its place.

use runwitness_crds::RunKind;
use serde_json::json;

use super::listed_run::ListedRun;
use crate::{
    Problem,
    google::{
        compare::{Difference, Setting},
        evidence::survey::{IgnoredFields, Reach},
        recording::{NotRead, Recording},
    },
    source::{
        overrides::{AllowedOverrides, Overrides},
        wanted_job::WantedJob,
    },
    witness::comparison::Against,
};

/// What kind of run it is, whatever its image. The first three are ordinary.
#[derive(Clone, Debug, PartialEq)]
pub enum Likeness {
    /// It was started as the migration is declared.
    AsDeclared,
    /// It does what the migration does, with another limit or with an earlier release's value of a variable.
    AsAnEarlierAttempt,
    /// It does what the Job does, and lacks the overrides that are declared for the migration.
    Plain,
    /// It has overrides that `--allow-args` or `--allow-env` expects.
    Allowed,
    /// It was overridden, or the Job has been edited since.
    Different,
    /// It could not be compared, for this reason.
    Unclear(Box<Problem>),
}

#[derive(Clone, Debug)]
pub struct Compared {
    pub likeness: Likeness,
    /// Every path at which it differs from the declared migration, apart from its images.
    pub fields: Vec<String>,
    /// The declared variables that it was started with, and that the Job does not give that value.
    pub overridden_variables: Vec<String>,
}

/// What a run is compared with.
pub struct Baseline<'a> {
    pub job: &'a WantedJob,
    /// Whether `job` is a reviewed file. The claim `configuration` then judges the harmless differences.
    pub is_reviewed: bool,
    /// Whether the deployed Job has been updated since the run was created.
    pub is_job_newer: bool,
    pub overrides: &'a Overrides,
    pub allowed: &'a AllowedOverrides,
    pub ignored: &'a IgnoredFields,
}

impl Likeness {
    /// What a controller keeps of it. `None` for a run that is in doubt.
    pub fn to_remember(&self) -> Option<RunKind> {
        match self {
            Self::AsDeclared => Some(RunKind::Migration),
            Self::AsAnEarlierAttempt => Some(RunKind::EarlierAttempt),
            Self::Plain => Some(RunKind::Plain),
            Self::Allowed => Some(RunKind::Allowed),
            Self::Different | Self::Unclear(_) => None,
        }
    }

    /// The Job has been edited, so what was found before that edit says more, unless this says as much.
    pub(super) fn or_remembered(self, remembered: RunKind) -> Self {
        match remembered {
            _ if self == Self::AsDeclared => self,
            RunKind::Migration => Self::AsDeclared,
            RunKind::EarlierAttempt => Self::AsAnEarlierAttempt,
            RunKind::Plain => Self::Plain,
            RunKind::Allowed => Self::Allowed,
        }
    }

    /// Whether a success of this kind has migrated the database.
    pub fn migrates(&self) -> bool {
        matches!(self, Self::AsDeclared | Self::AsAnEarlierAttempt)
    }

    /// Whether a run of this kind may have undone a migration.
    pub fn is_doubtful(&self) -> bool {
        matches!(self, Self::Different | Self::Unclear(_))
    }
}

impl Baseline<'_> {
    pub fn compare(&self, run: &ListedRun, recording: &Recording) -> Result<Compared, NotRead> {
        let live = &run.execution.configuration;
        let overrides = self.overrides.without_those_of_services([self.job.containers(), run.containers()]);
        let mut declared = run.with_own_images(self.job);
        overrides.apply(&mut declared.job);
        let settled = declared.settle(live, Against::Execution, recording)?;
        let drift = declared.drift_of(&settled, live);

        let from_declared = &settled.certain;
        let from_plain = if overrides.is_empty() {
            None
        } else {
            Some(run.with_own_images(self.job).settle(live, Against::Execution, recording)?.certain)
        };
        let from_plain = from_plain.as_ref().unwrap_or(from_declared);
        let likeness = self.likeness(&overrides, from_declared, from_plain);
        let unclassified = run.execution.survey.require_classified(self.ignored, Reach::Workload).err();
        let likeness = match drift.doubt.or(unclassified) {
            _ if !live.unsupported.is_empty() => Likeness::Different,
            Some(doubt) if likeness != Likeness::Different => Likeness::Unclear(Box::new(doubt)),
            _ => likeness,
        };
        let overridden =
            from_plain.iter().filter_map(variable_of).filter(|name| overrides.variables.contains_key(*name));
        Ok(Compared {
            likeness,
            fields: drift.paths.into_iter().collect(),
            overridden_variables: overridden.map(str::to_owned).collect(),
        })
    }

    /// `from_plain` are the run's differences from the Job without the declared overrides.
    fn likeness(
        &self,
        overrides: &Overrides,
        from_declared: &[Difference],
        from_plain: &[Difference],
    ) -> Likeness {
        let is_declared_variable =
            |it: &Difference| variable_of(it).is_some_and(|name| overrides.variables.contains_key(name));
        let is_declared = |it: &Difference| {
            is_declared_variable(it) || (overrides.timeout.is_some() && it.path.names() == ["timeout"])
        };
        // Such as BUILD=1 where this release has BUILD=2. The Job's own value shows a plain run instead.
        let is_earlier_value = |it: &Difference| {
            self.is_job_newer
                && is_declared_variable(it)
                && from_plain.binary_search_by(|plain| plain.path.cmp(&it.path)).is_ok()
        };
        let does_the_migration =
            |it: &Difference| if is_declared_variable(it) { is_earlier_value(it) } else { is_harmless(it) };
        let is_ordinary =
            |it: &Difference| is_harmless(it) || (self.is_job_newer && is_declared_variable(it));
        let is_expected = |it: &Difference| is_ordinary(it) || self.is_allowed(it);

        let must_match_whole = !self.is_reviewed && !self.is_job_newer;
        if from_declared.iter().all(|it| !must_match_whole && is_harmless(it) && !is_declared(it)) {
            Likeness::AsDeclared
        } else if from_declared.iter().all(does_the_migration) {
            Likeness::AsAnEarlierAttempt
        } else if from_declared.iter().all(is_ordinary) || from_plain.iter().all(is_ordinary) {
            Likeness::Plain
        } else if from_declared.iter().all(is_expected) || from_plain.iter().all(is_expected) {
            Likeness::Allowed
        } else {
            Likeness::Different
        }
    }

    fn is_allowed(&self, difference: &Difference) -> bool {
        if let ["containers", _, "args"] = difference.path.names()[..] {
            let as_setting = |args: &Vec<String>| (!args.is_empty()).then(|| Setting::Hidden(json!(args)));
            return self.allowed.args.iter().any(|args| as_setting(args) == difference.live);
        }
        variable_of(difference).is_some_and(|name| self.allowed.variables.contains(name))
    }
}

/// Whether a difference leaves what the run does to the database as it is.
fn is_harmless(difference: &Difference) -> bool {
    match difference.path.names()[..] {
        // An override can add or change a variable, but never remove one.
        ["containers", _, "env", _] => difference.live.is_none(),
        ["containers", _, "resources", "limits", "cpu" | "memory"] | ["timeout" | "maxRetries"] => true,
        _ => false,
    }
}

fn variable_of(difference: &Difference) -> Option<&str> {
    match difference.path.names()[..] {
        ["containers", _, "env", name] => Some(name),
        _ => None,
    }
}
