//! The grants that the intent once asked for, and that are still in place though it no longer declares them.

use std::collections::BTreeSet;

use super::{InPlace, Inspector, Phase, tags::PROJECTS};
use crate::{base::names::shell_word, deploy::service::grants::LastingGrant};

/// The field of their steps. In `discard` it has them forgotten, for a grant that something else needs.
const FIELD: &str = "undeclaredGrants";

impl Inspector<'_> {
    pub(super) fn undeclared_grants(&mut self, earlier: &BTreeSet<LastingGrant>) {
        let declared = LastingGrant::all_of(self.intent);
        if !self.intent.discards(FIELD) {
            for grant in earlier.difference(&declared) {
                self.undeclared_grant(grant);
            }
        }
        self.found.grants.extend(declared);
    }

    fn undeclared_grant(&mut self, grant: &LastingGrant) {
        let (what, in_place, revoking) = self.look_for(grant);
        // One that could not be read is remembered too.
        if !matches!(in_place, Ok(false)) {
            let description = format!("{what} is no longer declared, and is revoked");
            self.step(Phase::Access, FIELD, description, in_place.map(|_| false))
                .fix_if_pending(format!("{revoking}  # To keep it, add {FIELD} to discard"));
            self.found.grants.insert(grant.clone());
        }
    }

    /// The grant in words, whether it is in place, and the command that revokes it.
    fn look_for(&self, grant: &LastingGrant) -> (String, InPlace, String) {
        let unbind = |tag: &str, parent: &str| {
            format!(
                "gcloud resource-manager tags bindings delete --tag-value={} --parent={parent}",
                shell_word(tag)
            )
        };
        match grant {
            LastingGrant::Dataset { project, id, role, account } => (
                format!("{role} on dataset {project}.{id} for {account}"),
                self.has_dataset_access(project, id, role, account),
                format!(
                    "bq query --nouse_legacy_sql 'REVOKE `{role}` ON SCHEMA `{project}.{id}` FROM \"serviceAccount:{account}\"'"
                ),
            ),
            LastingGrant::ProjectTag(tag) => (
                format!("project tag {tag}"),
                self.has_project_tag(tag),
                unbind(tag, &format!("{PROJECTS}/{}", self.place().project)),
            ),
            LastingGrant::ServiceTag(tag) => (
                format!("service tag {tag}"),
                self.has_service_tag(tag),
                format!("{} --location={}", unbind(tag, &self.service_as_parent()), self.place().region),
            ),
        }
    }
}
