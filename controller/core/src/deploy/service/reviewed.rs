//! An intent as what was reviewed of a service, for `prove`.

use std::sync::Arc;

use runwitness_crds::template::{RevisionTemplate, Text};
use serde_json::json;

use super::{
    ServiceIntent,
    declared::DeclaredRevision,
    record::Record,
    settings::{self, Mending},
    template::{self, Versions},
};
use crate::{
    Diagnostic::Internal,
    Problem,
    base::names::Digest,
    google::{
        evidence::survey::IgnoredFields,
        recording::{Halt, Recording},
        service::ServiceSettings,
    },
    source::{
        expectation::{Reviewed, ReviewedKind},
        images::GivenImage,
        reviewed_service::{Declaration, IntendedService, ReviewedService},
    },
};

impl ServiceIntent {
    pub fn as_reviewed(&self) -> Result<ReviewedService, Problem> {
        let declared =
            json!([settings::declared(self), DeclaredRevision::of(self, &Versions::new()).rendered]);
        Ok(ReviewedService::Intent(Box::new(IntendedService {
            id: self.id.clone(),
            image: GivenImage::parse(&self.workload.image).ok_or(Internal)?,
            reviewed: Reviewed::new(ReviewedKind::Intent, &Digest::of(declared.to_string().as_bytes())),
            declaration: Arc::new(self.clone()),
        })))
    }

    /// An intent that names no version of a secret leaves it to the day of the deploy. So the revision's stands.
    fn versions_in(&self, live: &RevisionTemplate) -> Versions {
        let secret_variables = |template: &RevisionTemplate| -> Vec<_> {
            let variables = template.containers.iter().flat_map(|container| &container.env);
            variables
                .filter_map(|it| Some((it.name.clone(), it.value_source.clone()?.secret_key_ref)))
                .collect()
        };
        let (of_revision, mut versions) = (secret_variables(live), Versions::new());
        for (name, declared) in secret_variables(&template::build(self, &Versions::new())) {
            // A variable that has its declared version says nothing about another of the same secret.
            if let Some((_, used)) = of_revision.iter().find(|(other, _)| *other == name)
                && used.version != declared.version
            {
                let Text(version) = used.version.clone();
                versions.insert(declared.secret, version);
            }
        }
        versions
    }
}

impl Declaration for ServiceIntent {
    fn differing_paths(
        &self,
        settings: &ServiceSettings,
        revisions: &[&RevisionTemplate],
        ignored: &IgnoredFields,
        recording: &Recording,
    ) -> Result<Vec<String>, Halt> {
        let Mending { mut changes, mut undeclared, .. } =
            settings.mend(self, &Record::of_all(revisions.iter().copied()));
        undeclared.retain(|path| !ignored.has(path));
        for live in revisions {
            let declared = DeclaredRevision::of(self, &self.versions_in(live));
            changes.extend(declared.changes_from(live, settings.cap(), recording)?);
        }
        Ok(changes.into_iter().map(|change| change.field).chain(undeclared).collect())
    }
}
