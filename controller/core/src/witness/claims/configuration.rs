//! The claim `configuration`: what ran, or what serves, is what the reviewed file declares.

use std::collections::{BTreeMap, BTreeSet};

use runwitness_crds::template::RevisionTemplate;

use super::{
    finding::{Basis, Conclusion, Finding},
    ran::Ran,
};
use crate::{
    Diagnostic::*,
    Problem,
    google::{
        compare::{outermost, revision_differences},
        evidence::survey::{IgnoredFields, Reach},
        recording::{NotRead, Recording, concluded},
        request::Request,
        service::{Revision, Service},
    },
    source::{
        release::{Migration, ReleasedService},
        reviewed_service::ReviewedService,
        service_file::KeptService,
    },
    witness::{
        comparison::{Against, Comparison, Settled},
        history::{Fit, MigrationHistory, MigrationRun},
        image::Has,
    },
};

const NO_FILE: &str = "No file was given";

/// `history` is `None` if the Job could not be read.
pub fn of_migration(asked: &Migration, ran: &Ran, history: Option<&MigrationHistory>) -> Finding {
    let overridden = asked.recorded_rules().overridden_fields.join(", ");
    let with_override = if overridden.is_empty() {
        String::new()
    } else {
        format!(", with the declared override of {overridden}")
    };
    if asked.reviewed.is_none() {
        let facts =
            history.zip(ran.migration.as_ref()).map(|(history, run)| describe(history, run, &with_override));
        return Finding::new(Conclusion::NotAsked, format!("{NO_FILE}{}", facts.unwrap_or_default()));
    }
    let run = ran.migration.as_ref().or(ran.run.as_ref());
    let Some((name, fit)) = run.and_then(|run| Some((&run.name, run.comparison.fit_to_file.as_deref()?)))
    else {
        let held_back = ran.finding.hold_back("There is no run to compare");
        return held_back.unwrap_or_else(|| Finding::of_problem(Internal.into()));
    };
    match fit {
        Fit::Same => {
            Finding::proven(format!("{name} had what was reviewed{with_override}"), Basis::default())
        }
        Fit::Different(problem) => Finding::hindered(
            problem.clone(),
            format!("{name} differs from what was reviewed in {}", problem.fields.join(", ")),
        ),
        Fit::Unknown(problem) => Finding::hindered(problem.clone(), format!("{name} could not be compared")),
    }
}

/// What can be said of a migration's configuration when nobody has reviewed it.
fn describe(history: &MigrationHistory, migration: &MigrationRun, with_override: &str) -> String {
    let fields = &migration.comparison.fields;
    let mut facts = if !fields.is_empty() {
        format!(". The Job has changed since it ran, in {}", fields.join(", "))
    } else if with_override.is_empty() && history.job.is_unchanged_since(migration.created_at) {
        ". It ran with the Job's current settings, and no override".to_owned()
    } else {
        format!(". It ran with the Job's current settings{with_override}")
    };
    let changed = changed_fields(history, migration);
    if !changed.is_empty() {
        facts += &format!(". Changed since the release before: {}", changed.join(", "));
    }
    facts
}

/// The paths at which the migration differs from the last success of another image. It only informs, so no more
/// history is read for it.
pub fn changed_fields(history: &MigrationHistory, migration: &MigrationRun) -> Vec<String> {
    let is_release_before = |run: &&MigrationRun| {
        run.created_at < migration.created_at
            && run.has_succeeded()
            && run.comparison.has_the_jobs_image() == Has::No
    };
    let Some(before) = history.runs.iter().find(is_release_before) else { return Vec::new() };
    let [ours, theirs] = [migration, before].map(|run| run.comparison.fields.iter().collect::<BTreeSet<_>>());
    ours.symmetric_difference(&theirs).map(|path| (*path).clone()).collect()
}

fn declares_maximum(template: &RevisionTemplate) -> bool {
    template.scaling.max_instance_count.is_some_and(|count| count > 0)
}

/// A service, the revisions that its claim `serving` or `deployed` is about, and what was reviewed of it.
pub struct ServiceConfiguration<'a> {
    pub asked: &'a ReleasedService,
    pub reviewed: &'a ReviewedService,
    pub service: &'a Service,
    pub revisions: &'a [Revision],
    /// The variables that a migration was started with, and that its Job lacks. Each may be meant for that run alone.
    pub overrides_of_a_run: &'a BTreeSet<String>,
    pub ignored: &'a IgnoredFields,
}

impl ServiceConfiguration<'_> {
    pub fn judge(&self, recording: &Recording) -> Result<Finding, NotRead> {
        let templates: Vec<_> = self.revisions.iter().map(|revision| &revision.template).collect();
        let (paths, doubt) = match self.reviewed {
            ReviewedService::File(kept) => self.against_file(kept, &templates, recording)?,
            ReviewedService::Intent(intended) => {
                let settings = &self.service.settings;
                match concluded(intended.declaration.differing_paths(
                    settings,
                    &templates,
                    self.ignored,
                    recording,
                ))? {
                    Ok(paths) => (paths, None),
                    Err(doubt) => (Vec::new(), Some(doubt)),
                }
            }
        };
        if !paths.is_empty() {
            let problem = ServesOtherConfiguration.at_all(paths);
            let seen = format!("It differs from what was reviewed in {}", problem.fields.join(", "));
            return Ok(Finding::hindered(problem, seen));
        }
        // The service's template is the next revision's, and may not be what serves.
        let mut unknown = self.service.survey.unclassified(self.ignored, Reach::Everywhere);
        unknown.retain(|path| !path.starts_with("template"));
        for revision in self.revisions {
            unknown.extend(revision.survey.unclassified(self.ignored, Reach::Everywhere));
        }
        let doubt = doubt.or((!unknown.is_empty()).then(|| UnclassifiedField.at_all(unknown)));
        let names: Vec<_> = self.revisions.iter().map(|revision| &*revision.name).collect();
        let mut seen = format!("The service and {} have what was reviewed", names.join(" and "));
        if let ReviewedService::File(kept) = self.reviewed
            && ((kept.settings.cap().is_none() && self.service.settings.cap().is_some())
                || (!declares_maximum(&kept.template) && templates.iter().any(|it| declares_maximum(it))))
        {
            seen += ". A maximum of instances that the file does not declare was not compared";
        }
        Ok(doubt.map_or_else(|| Finding::proven(seen, Basis::default()), Finding::of_problem))
    }

    /// The paths that surely differ, and the first doubt.
    fn against_file(
        &self,
        kept: &KeptService,
        revisions: &[&RevisionTemplate],
        recording: &Recording,
    ) -> Result<(Vec<String>, Option<Problem>), NotRead> {
        let id = &self.asked.id;
        let comparison = Comparison {
            place: &id.place,
            against: Against::Execution,
            number_request: Some(Request::service_v1(&id.place, &id.name)),
        };
        // Google's default for a maximum depends on the quota and the size, so only a declared one can be wrong.
        let mut settings = kept.settings.clone();
        if settings.cap().is_none() {
            settings.scaling.max_instance_count = self.service.settings.scaling.max_instance_count;
        }
        let of_service = settings.differences(&self.service.settings, &id.place);
        let mut paths: Vec<_> = of_service.iter().map(|difference| difference.path.to_string()).collect();
        let mut doubt = None;
        for live in revisions {
            let mut wanted = self.with_given_values(&kept.template, live);
            if !declares_maximum(&wanted) {
                wanted.scaling.max_instance_count = live.scaling.max_instance_count;
            }
            let Settled { certain, doubts } =
                comparison.settle(|place| revision_differences(&wanted, live, place), recording)?;
            paths.extend(outermost(&certain).map(|difference| format!("template.{}", difference.path)));
            let first = doubts.first();
            doubt = doubt
                .or(first
                    .map(|(diagnostic, difference)| diagnostic.at(format!("template.{}", difference.path))));
        }
        Ok((paths, doubt))
    }

    /// The file's template, with the values of `--update-env-vars`. One that may be meant for a run alone leaves
    /// the file's own value, unless the revision has it too.
    fn with_given_values(&self, file: &RevisionTemplate, live: &RevisionTemplate) -> RevisionTemplate {
        let variables = live.containers.iter().flat_map(|container| &container.env);
        let live_values: BTreeMap<_, _> =
            variables.map(|variable| (&variable.name, &variable.value)).collect();
        let mut wanted = file.clone();
        for variable in wanted.containers.iter_mut().flat_map(|container| &mut container.env) {
            let Some(given) = self.asked.variables.get(&variable.name) else { continue };
            if !self.overrides_of_a_run.contains(&variable.name)
                || live_values.get(&variable.name) == Some(&given)
            {
                (variable.value, variable.value_source) = (given.clone(), None);
            }
        }
        wanted
    }
}
