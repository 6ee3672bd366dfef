//! Plans of a service and of a preview, from synthetic replies.

use runwitness_core::{
    deploy::{plan::Plan, preview::Preview, service::ServiceIntent},
    google::{reply::ReadError, request::Request},
};

use crate::prelude::*;

/// The sample service as it serves, and its one revision.
#[derive(Clone)]
struct Live {
    service: Value,
    revision: Value,
}

impl Live {
    fn serving() -> Self {
        Self { service: fixture("service"), revision: fixture("revision") }
    }

    fn answer(&self, request: &Request) -> Result<Value, ReadError> {
        const REVISION: &str = "/revisions/orders-staging-99195fb4";
        match &request.path {
            path if path.ends_with(SERVICE) => Ok(self.service.clone()),
            path if path.ends_with(REVISION) => Ok(self.revision.clone()),
            path if path.contains("/revisions/") => Err(ReadError::NotFound),
            _ => Ok(json!({"etag": "A"})),
        }
    }

    fn plan(&self, intent: &ServiceIntent) -> Plan {
        decide(
            |recording| intent.plan(&Default::default(), &Default::default(), recording),
            |request| self.answer(request),
        )
    }

    fn plan_preview(&self, preview: &Preview) -> Plan {
        decide(|recording| preview.plan(None, None, recording), |request| self.answer(request))
    }
}

fn validated(manifest: &Value) -> ServiceIntent {
    ServiceIntent::validate(&spec_of(manifest)).unwrap()
}

fn code(plan: &Plan) -> Option<&'static str> {
    plan.problem.as_ref().map(|problem| problem.diagnostic.code())
}

#[test]
fn a_service_that_is_as_declared_needs_nothing() {
    assert_eq!(code(&Live::serving().plan(&validated(&service()))), None);
}

#[test]
fn a_changed_setting_is_planned_by_its_name_and_a_variable_without_its_value() {
    let changed = service().with("/spec/service/memory", "1Gi").with("/spec/service/env/MODE", "LEAKMARK-2");
    let plan = Live::serving().plan(&validated(&changed));
    assert_eq!(code(&plan), Some("RW211"));
    let fields: Vec<_> = plan.changes.iter().map(|change| change.field.as_str()).collect();
    assert_eq!(fields, ["memory", "env.MODE", "traffic"]);
    assert!(!json!(plan.changes).to_string().contains("LEAKMARK"));
}

#[test]
fn a_key_of_a_revision_that_is_not_classed_is_no_match() {
    let mut live = Live::serving();
    live.revision.set("/containers/0/invented", true);
    assert_eq!(live.plan(&validated(&service())).problem.unwrap().fields, ["containers.invented"]);
}

#[test]
fn no_seeded_damage_to_a_reply_panics_or_matches_another_image() {
    let junk = json!([null, -1, true, "LEAKMARK !", [], [1], {}, [[]]]);
    let mut random = fastrand::Rng::with_seed(7);
    let (serving, intent) = (Live::serving(), validated(&service()));
    let preview =
        Preview::validate("pr-1", &spec_of(&preview("pr-1").with("/spec/copyLiveTemplate", true))).unwrap();
    for _ in 0..2000 {
        let mut live = serving.clone();
        live.service.set("/template/annotations/runway.dev~1preview", "pr-2");
        let reply = if random.bool() { &mut live.service } else { &mut live.revision };
        let (leaf, _) = random.choice(leaves(reply)).unwrap();
        let keys: Vec<_> = leaf.split('/').collect();
        let damaged = keys[..random.usize(2..=keys.len())].join("/");
        reply.set(&damaged, random.choice(items(&junk)).cloned());

        let plans = [live.plan(&intent), live.plan_preview(&preview)];
        assert!(plans[0].problem.is_some() || live.revision["containers"][0]["image"] == IMAGE, "{damaged}");
        for plan in plans {
            assert!(!format!("{:?} {:?}", plan.problem, plan.url).contains("LEAKMARK"), "{damaged}");
        }
    }
}
