//! What a rollout takes away from the traffic that it moves. All of it is listed, and some of it is refused.

use runwitness_crds::template::RevisionTemplate;
use serde_json::Value;

use super::{
    Planner,
    update::{OwnRevision, Update},
};
use crate::{
    base::{diagnostic::child_path, names::ResourceName},
    deploy::{
        plan::Plan,
        service::{
            changes::{self, Change},
            marks::{is_label_value, is_stamp},
            record::Record,
        },
    },
    google::{
        evidence::survey::{IgnoredFields, Reach},
        recording::{Halt, NotRead},
        service::{Revision, traffic::Traffic},
    },
};

impl Update<'_> {
    /// The fields of the changes that lose something which the intent neither declared nor discards.
    pub fn forbidden(&self, changes: &[Change], was_declared: impl Fn(&str) -> bool) -> Vec<String> {
        let Planner { intent, declared, .. } = self.planner;
        let is_ours = |identity: &String| declared.record.has(identity) || was_declared(identity);
        let forbidden = changes
            .iter()
            .filter(|change| !change.lost.iter().all(is_ours) && !intent.discards(&change.field));
        forbidden.map(|change| change.field.clone()).collect()
    }

    /// Lists what each revision that loses traffic has and the declared one lacks. Gives the forbidden fields.
    pub fn list_removals(
        &self,
        plan: &mut Plan,
        serving: &[Revision],
        own: &OwnRevision,
        wanted: &Traffic,
    ) -> Result<Vec<String>, Halt> {
        let mut forbidden = Vec::new();
        if wanted.share(own.name()) <= self.live.serving.share(own.name()) {
            return Ok(forbidden);
        }
        for revision in serving.iter().filter(|revision| self.loses_traffic(&revision.name, wanted)) {
            let mut removals = self.changes_from(revision)?;
            removals.retain(|change| !change.lost.is_empty());
            // A key that this version does not know is a setting too, and the declared template lacks it.
            for path in revision.survey.unclassified(&IgnoredFields::default(), Reach::Workload) {
                let lost = (!self.planner.ignored.has(&path)).then(|| path.clone());
                removals.push(Change::removal(&path).losing(lost));
            }
            let record = Record::read(&revision.template).unwrap_or_default();
            forbidden.extend(self.forbidden(&removals, |identity| record.has(identity)));
            plan.add_changes(removals);
        }
        Ok(forbidden)
    }

    /// The same list for a split to earlier revisions. It is never refused, not even when a read fails.
    pub fn list_removals_of_rollback(&self, plan: &mut Plan, wanted: &Traffic) -> Result<(), NotRead> {
        let serving = &self.live.serving;
        for gaining in wanted.shares.keys().filter(|name| wanted.share(name) > serving.share(name)) {
            for losing in serving.shares.keys().filter(|name| self.loses_traffic(name, wanted)) {
                match self.changes_between(losing, gaining) {
                    Ok(changes) => {
                        plan.add_changes(changes.into_iter().filter(|change| !change.lost.is_empty()))
                    }
                    Err(halt) => drop(halt.into_problem()?),
                }
            }
        }
        Ok(())
    }

    fn loses_traffic(&self, name: &ResourceName, wanted: &Traffic) -> bool {
        wanted.share(name) < self.live.serving.share(name)
    }

    fn changes_between(&self, from: &ResourceName, to: &ResourceName) -> Result<Vec<Change>, Halt> {
        let [from, to] = &self.revisions(&[from, to])?[..] else { return Ok(Vec::new()) };
        let [from, to] = [from, to]
            .map(|revision| RevisionTemplate { labels: Default::default(), ..revision.template.clone() });
        Ok(changes::between(&from, &to, &self.planner.intent.id.place))
    }

    /// The declared template, with the labels that others gave the revision that it replaces. Their annotations
    /// could hold anything, so those are listed, and are not copied into the bundle.
    pub fn new_template(&self, plan: &mut Plan, name: &ResourceName, replaced: Option<&Revision>) -> Value {
        let Planner { intent, declared, .. } = self.planner;
        let mut template = declared.request_template(name);
        let Some(replaced) = replaced.map(|revision| &revision.template) else { return template };
        let earlier = Record::read(replaced).unwrap_or_default();
        for (key, value) in replaced.labels.iter().filter(|(key, _)| !is_stamp(key)) {
            let field = child_path("labels", key);
            if !template["labels"][key].is_null() {
                continue;
            }
            if earlier.has_label(key) || intent.discards(&field) || !is_label_value(value) {
                plan.add_changes([Change::removal(&field)]);
            } else {
                template["labels"][key] = value.as_str().into();
            }
        }
        let annotations = replaced.annotations.keys().filter(|key| !is_stamp(key));
        plan.add_changes(annotations.map(|key| Change::removal(&child_path("annotations", key))));
        template
    }
}
