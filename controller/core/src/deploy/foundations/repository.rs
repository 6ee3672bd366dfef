//! The Docker repository that the foundations create.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Inspector, Phase, existing};
use crate::google::permission::GET_REPOSITORY;

/// The repository of a `runway.yaml` that names none.
pub const DEFAULT_REPOSITORY: &str = "runway";
const RESOURCE_TYPE: &str = "google_artifact_registry_repository";

impl Inspector<'_> {
    pub(super) fn repository(&mut self) {
        let Some(repository) = &self.intent.foundations.repository else { return };
        let (place, name) = (self.place(), &repository.name);
        let location = repository.location.as_deref().unwrap_or(&place.region);
        let path = format!("projects/{}/locations/{location}/repositories/{name}", place.project);
        let lookup = self.get("artifactregistry", format!("/v1/{path}"), GET_REPOSITORY);
        let existing = existing(&lookup, |found| self.has_our_labels(found), path.clone());
        let in_place = lookup.map(|found| found.is_some_and(|repository| repository["format"] == "DOCKER"));
        self.step(Phase::BeforeRevision, "foundations.repository", format!("repository {name}"), in_place);

        let arguments = json!({
            "project": place.project,
            "location": location,
            "repository_id": name,
            "format": "DOCKER",
            "labels": self.labels(&BTreeMap::new()),
        });
        self.found.root.add_lasting(RESOURCE_TYPE, &path, existing, arguments);
    }
}
