//! The revision that an intent declares: how it is named, compared and sent.

use runwitness_crds::template::RevisionTemplate;
use serde_json::{Value, json};

use super::{
    ServiceIntent,
    changes::{self, Change},
    record::{RECORD_ANNOTATION, Record},
    settings::audience_identity,
    spelling,
    template::{self, SOURCE_ANNOTATION, Versions},
};
use crate::{
    Problem,
    base::names::ResourceName,
    google::{
        compare::{DEFAULT_MAX_INSTANCES, number_or},
        recording::{Halt, Recording},
    },
};

pub(in crate::deploy) struct DeclaredRevision<'a> {
    pub intent: &'a ServiceIntent,
    /// A revision's name is a hash of exactly this.
    pub rendered: Value,
    /// The same template, as it is compared.
    pub template: RevisionTemplate,
    pub record: Record,
}

impl<'a> DeclaredRevision<'a> {
    pub fn of(intent: &'a ServiceIntent, versions: &Versions) -> Self {
        let (workload, mut template) = (&intent.workload, template::build(intent, versions));
        let rendered = spelling::template(&template);
        // Ownership is judged on the service, so that adopting one makes no revision.
        template.labels.clone_from(&workload.labels);

        let mut identities = changes::identities(&template, &intent.id.place);
        identities.extend(workload.custom_audiences.iter().map(|audience| audience_identity(audience)));
        // `false` adds nothing to a template, but it does declare the setting.
        identities.extend(workload.session_affinity.map(|_| "sessionAffinity".into()));
        identities.extend(workload.startup_cpu_boost.map(|_| "startupCpuBoost".into()));
        Self { intent, rendered, template, record: Record::of(identities) }
    }

    /// The template holds the source revision, so a new commit can retry a revision that failed.
    pub fn name(&self) -> Result<ResourceName, Problem> {
        self.intent.id.revision_named_for(&self.rendered)
    }

    /// The `template` of a request. What is added here is no part of the name's hash.
    pub fn request_template(&self, name: &ResourceName) -> Value {
        let mut template = self.rendered.clone();
        template["annotations"][RECORD_ANNOTATION] = self.record.text().into();
        template["revision"] = json!(name);
        template
    }

    /// What would change from `live`. `cap` is the service's own limit on instances.
    pub fn changes_from(
        &self,
        live: &RevisionTemplate,
        cap: Option<i64>,
        recording: &Recording,
    ) -> Result<Vec<Change>, Halt> {
        let (mut live, wanted) = (live.clone(), &self.template);
        if descends_from_an_intent(&live) {
            let earlier = Record::read(&live).unwrap_or_default();
            live.labels.retain(|key, _| wanted.labels.contains_key(key) || earlier.has_label(key));
        } else {
            // Other tools may label only the service, and may leave the limit to the service's cap.
            live.labels.clone_from(&wanted.labels);
            let own_limit = number_or(live.scaling.max_instance_count, DEFAULT_MAX_INSTANCES);
            if cap == wanted.scaling.max_instance_count && cap < Some(own_limit) {
                live.scaling.max_instance_count = cap;
            }
        }
        changes::changes(Some(&live), wanted, &self.intent.id.place, recording)
    }
}

/// Whether an intent made this template, or the one that another tool copied it from.
fn descends_from_an_intent(template: &RevisionTemplate) -> bool {
    template.annotations.contains_key(SOURCE_ANNOTATION)
}

impl ServiceIntent {
    /// A revision that has the declared configuration is kept, whichever commit it was made for.
    pub fn needs_new_revision_after(&self, earlier: &Self) -> bool {
        let [old, new] =
            [earlier, self].map(|intent| DeclaredRevision::of(intent, &Versions::new()).template);
        !self.is_rollback()
            && (self.id != earlier.id || !changes::between(&old, &new, &self.id.place).is_empty())
    }
}
