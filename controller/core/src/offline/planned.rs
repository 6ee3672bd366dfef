//! Where `plan --out` puts each of several plans.

use std::collections::BTreeMap;

use runwitness_crds::Kind;

use super::manifest::{Origin, Scope};
use crate::{
    Problem, base::names::ObjectName, bundle::folder::check_distinct, deploy::plan::Plan,
    google::service::ServiceId,
};

/// A plan, and the object that it is for.
pub struct Planned {
    pub kind: Kind,
    pub origin: Origin,
    pub plan: Plan,
}

/// A folder is named for its object. Objects of one name also get their namespace, or else their service.
pub fn folder_names(plans: &[Planned]) -> Result<Vec<String>, Problem> {
    let own_name = |planned: &Planned| format!("{}-{}", planned.kind.short_name(), planned.origin.name);
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    plans.iter().for_each(|planned| *counts.entry(own_name(planned)).or_default() += 1);
    let name_of = |planned: &Planned| {
        let (own, ServiceId { place, name, .. }) = (own_name(planned), &planned.plan.service);
        match &planned.origin.scope {
            _ if counts[&own] == 1 => own,
            Scope::Namespace(namespace) if ObjectName::parse(namespace).is_some() => {
                format!("{own}.{namespace}")
            }
            _ => format!("{own}.{}.{}.{name}", place.project, place.region),
        }
    };
    let names: Vec<_> = plans.iter().map(name_of).collect();
    check_distinct(names.iter().map(String::as_str)).map(|()| names)
}
