//! Argo CD takes a custom resource with no health script for healthy at once, so no gate of ours would hold it.

use runwitness_core::{Diagnostic::HealthScriptsMissing, Problem};
use runwitness_crds::{GROUP, Kind};

use crate::cluster::Cluster;

const SETTINGS: &str = "argocd-cm";
const USUAL_NAMESPACE: &str = "argocd";

/// A line for the report, unless Argo CD is not installed.
pub async fn check(cluster: &Cluster) -> Option<(&'static str, Result<(), Problem>)> {
    if !cluster.serves("argoproj.io/v1alpha1", "applications").await.ok()? {
        return None;
    }
    let found = match cluster.config_maps_named(SETTINGS).await {
        Ok(found) => found,
        Err(_) => cluster.config_map(USUAL_NAMESPACE, SETTINGS).await.ok().flatten().into_iter().collect(),
    };
    if found.is_empty() {
        return Some((
            "Argo CD: its argocd-cm cannot be read here, so its health scripts were not checked",
            Ok(()),
        ));
    }
    let mut lacking = Vec::new();
    for settings in found {
        let (namespace, data) =
            (settings.metadata.namespace.unwrap_or_default(), settings.data.unwrap_or_default());
        let has_script = |kind: &Kind| {
            // The older form keeps every script in one key, where a kind may be a wildcard.
            let is_in_one_key =
                |all: &String| [kind.name(), "*"].iter().any(|name| all.contains(&format!("{GROUP}/{name}")));
            data.contains_key(&format!("resource.customizations.health.{GROUP}_{}", kind.name()))
                || data.get("resource.customizations").is_some_and(is_in_one_key)
        };
        let kinds: Vec<_> =
            Kind::ALL.iter().filter(|kind| !has_script(kind)).map(|kind| kind.name()).collect();
        lacking
            .extend((!kinds.is_empty()).then(|| format!("in namespace {namespace}: {}", kinds.join(", "))));
    }
    Some(("Argo CD", if lacking.is_empty() { Ok(()) } else { Err(HealthScriptsMissing.at_each(lacking)) }))
}
