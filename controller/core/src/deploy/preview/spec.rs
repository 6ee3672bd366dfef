//! Validates a `PreviewRevision`, and names its revision.

use runwitness_crds::{Ensure, PreviewRevisionSpec};
use serde_json::json;

use crate::{
    Diagnostic::*,
    Problems,
    base::{
        diagnostic::{Findings, child_path},
        json::{self, without_nulls},
        names::{Image, Place, ResourceName},
        validate,
    },
    deploy::{naming::short_hash, service::workload},
    google::service::{MAX_SERVICE_AND_TAG, ServiceId, traffic::CANARY_TAG},
    job::doubtful::{Doubtful, Found, not_vouched_for},
};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Preview {
    pub id: ServiceId,
    pub tag: ResourceName,
    pub revision: ResourceName,
    pub(crate) spec: PreviewRevisionSpec,
}

impl Preview {
    /// A preview that only takes this tag away.
    pub fn removing(service: &ServiceId, tag: &str) -> Result<Self, Problems> {
        let Place { project, region, .. } = &service.place;
        let spec =
            json!({"project": project, "region": region, "service": service.name, "ensure": Ensure::Absent});
        Self::validate(tag, &json::typed(&spec, "").map_err(|_| Internal)?)
    }

    /// The values that may be credentials, and that nobody vouches for.
    pub fn doubtful_values(&self) -> Vec<Doubtful> {
        let mut found = Found::default();
        found.look_at_settings(&self.spec.env, "env");
        not_vouched_for(found.0, &self.spec.not_secret)
    }

    /// Its tag, unless that is to be removed.
    pub fn declared_tag(&self) -> Option<String> {
        (self.spec.ensure == Ensure::Present).then(|| self.tag.to_string())
    }

    /// `name` is the object's name, which is the tag unless the spec gives one.
    pub fn validate(name: &str, spec: &PreviewRevisionSpec) -> Result<Self, Problems> {
        let mut found = Findings::default();
        let place = validate::place(&spec.project, &spec.region, &mut found);
        let service = found.take(ResourceName::parse(&spec.service), InvalidServiceName, "service");
        let tag = spec.tag.as_deref().unwrap_or(name);
        // This limit also keeps the revision's name within its 63 characters.
        let fits = tag.len() >= 3 && spec.service.len() + tag.len() <= MAX_SERVICE_AND_TAG;
        let is_reserved = [CANARY_TAG, "latest"].contains(&tag);
        let parsed = if fits && !is_reserved { ResourceName::parse(tag) } else { None };
        let tag = found.take(parsed, InvalidServiceName, "tag");
        let has_image =
            spec.image.as_ref().map_or(spec.ensure == Ensure::Absent, |image| Image::parse(image).is_some());
        found.require(has_image, InvalidImage, "image");
        workload::check_variables(&spec.env, &spec.secrets, "", &spec.not_secret, &mut found);
        for (variable, used) in &spec.secrets {
            let field = child_path("secrets", variable) + ".path";
            found.expect(
                used.path.is_none(),
                InvalidServiceSetting,
                &field,
                "none, since a preview's own secrets are variables",
            );
        }
        let container_named = spec.container.as_ref().is_none_or(|name| ResourceName::parse(name).is_some());
        found.expect(container_named, InvalidServiceSetting, "container", "a DNS label");

        // Permissions such as pinLatest are not contents.
        let secrets = (!spec.secrets.is_empty()).then_some(&spec.secrets);
        let contents =
            json!({"container": spec.container, "env": spec.env, "image": spec.image, "secrets": secrets});
        found.finish(|| {
            let (name, tag) = (service?, tag?);
            let revision =
                ResourceName::parse(&format!("{name}-{tag}-{}", short_hash(&without_nulls(contents))))?;
            Some(Self { id: ServiceId::of_service(place?, name), tag, revision, spec: spec.clone() })
        })
    }
}
