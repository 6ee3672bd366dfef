//! Plans of a service and of a preview, from synthetic replies.

use std::collections::BTreeSet;

use runwitness_core::{
    deploy::{plan::Plan, preview::Preview, rollout::Premises, service::ServiceIntent},
    google::{recording::concluded, reply::ReadError, request::Request},
    source::reviewed_service::ReviewedService,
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
        self.plan_on(intent, &Premises::default())
    }

    fn plan_on(&self, intent: &ServiceIntent, premises: &Premises) -> Plan {
        decide(
            |recording| intent.plan(premises, &Default::default(), recording),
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

fn request(plan: &Plan) -> Value {
    plan.bundle()
        .files
        .get("next-request.json")
        .map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
}

fn with_unproven_migration(manifest: Value, has_request: bool) {
    let premises = Premises { unproven: vec!["migrate".into()], ..Premises::default() };
    let plan = Live::serving().plan_on(&validated(&manifest), &premises);
    assert_eq!(
        (code(&plan), !request(&plan).is_null()),
        (Some(if has_request { "RW211" } else { "RW220" }), has_request)
    );
}

cases! { with_unproven_migration:
    a_service_that_is_already_deployed_is_no_match: service(), false;
    a_new_revision_is_held: service().with("/spec/service/image", image("next")), false;
    a_setting_of_the_service_itself_is_not_held: service().with("/spec/service/ingress", "internal"), true;
}

#[test]
fn a_rollback_to_another_releases_revision_matches_without_a_migration() {
    let split = json!([{"target": "orders-staging-99195fb4", "percent": 100}]);
    let rollback = service().with("/spec/sourceRevision", NEXT_REVISION).with("/spec/traffic/split", split);
    let premises = Premises { unproven: vec!["migrate".into()], ..Premises::default() };
    assert_eq!(code(&Live::serving().plan_on(&validated(&rollback), &premises)), None);
}

fn live_setting_comes_to(field: &str, value: Value, expected: &str, body: Value) {
    let mut live = Live::serving();
    live.service[field] = value;
    let plan = live.plan(&validated(&service()));
    assert_eq!((code(&plan), &request(&plan)["body"][field]), (Some(expected), &body));
}

cases! { live_setting_comes_to:
    a_disabled_iam_check_is_enabled: "invokerIamDisabled", json!(true), "RW211", json!(false);
    a_cap_below_the_declared_instances_is_raised: "scaling", json!({"maxInstanceCount": 2}), "RW211", json!({"maxInstanceCount": 10});
    manual_scaling_is_ended: "scaling", json!({"scalingMode": "MANUAL", "manualInstanceCount": 1}), "RW211", json!({"scalingMode": "AUTOMATIC"});
    an_audience_that_was_never_declared_stops_the_plan: "customAudiences", json!(["other"]), "RW226", Value::Null;
    binary_authorization_is_left_in_place: "binaryAuthorization", json!({"useDefault": true}), "RW225", Value::Null;
    another_owners_service_is_refused: "labels", json!({"managed-by": "other"}), "RW215", Value::Null;
}

/// Every place in a document: its leaves, and all that holds one.
fn places_in(document: &Value) -> BTreeSet<String> {
    let mut places = BTreeSet::new();
    for (leaf, _) in leaves(document) {
        places.extend(leaf.match_indices('/').skip(1).map(|(end, _)| leaf[..end].to_owned()));
        places.insert(leaf);
    }
    places
}

#[test]
fn no_damage_to_a_reply_panics_or_matches_another_image() {
    let intent = validated(&service());
    let preview =
        Preview::validate("pr-1", &spec_of(&preview("pr-1").with("/spec/copyLiveTemplate", true))).unwrap();
    let mut whole = Live::serving();
    whole.service.set("/template/annotations/runway.dev~1preview", "pr-2");
    // No damage to either reply may hide that another image serves.
    whole.revision.set("/containers/0/image", image("other"));
    let check = |live: Live, damaged: &str| {
        let plans = [live.plan(&intent), live.plan_preview(&preview)];
        assert!(plans[0].problem.is_some(), "{damaged}");
        for plan in plans {
            assert!(!format!("{:?} {:?}", plan.problem, plan.url).contains("LEAKMARK"), "{damaged}");
        }
    };

    for junk in items(&json!([null, -1, true, "LEAKMARK !", [], [1], {}, [[]]])) {
        for place in places_in(&whole.service) {
            check(
                Live { service: whole.service.clone().with(&place, junk.clone()), ..whole.clone() },
                &place,
            );
        }
        for place in places_in(&whole.revision) {
            check(
                Live { revision: whole.revision.clone().with(&place, junk.clone()), ..whole.clone() },
                &place,
            );
        }
    }
}

/// Where `prove` finds a revision with these further variables to differ from an intent.
fn paths_that_differ(intent: &Value, variables: &[Value]) -> Vec<String> {
    let ReviewedService::Intent(intended) = validated(intent).as_reviewed().unwrap() else {
        panic!("it is an intent")
    };
    let mut revision = fixture("revision");
    variables.iter().for_each(|variable| revision.set("/containers/0/env/-", variable.clone()));
    let revision = serde_json::from_value(revision).unwrap();
    let settings = serde_json::from_value(fixture("service")).unwrap();
    let paths = decide(
        |recording| {
            concluded(intended.declaration.differing_paths(
                &settings,
                &[&revision],
                &Default::default(),
                recording,
            ))
        },
        |_| Err(ReadError::NotFound),
    );
    paths.unwrap()
}

fn secret_differs(declared: Option<&str>, [secret, version]: [&str; 2], expected: &[&str]) {
    let used =
        declared.map_or(json!({"secret": "db"}), |version| json!({"secret": "db", "version": version}));
    let intent = service().with("/spec/service/secrets/DB", used);
    assert_eq!(paths_that_differ(&intent, &[secret_variable("DB", secret, version)]), expected);
}

cases! { secret_differs:
    a_secret_with_no_version_may_have_any: None, ["db", "7"], &[];
    a_secret_with_no_version_must_be_the_same_secret: None, ["other", "7"], &["secrets.DB"];
    a_secret_with_a_version_has_it: Some("7"), ["db", "7"], &[];
    a_secret_with_a_version_may_have_no_other: Some("6"), ["db", "7"], &["secrets.DB"];
}

#[test]
fn a_secret_may_have_a_version_in_one_variable_and_any_in_another() {
    let declared = service()
        .with("/spec/service/secrets/DB", json!({"secret": "db"}))
        .with("/spec/service/secrets/DB_BEFORE", json!({"secret": "db", "version": "6"}));
    let with_versions = |[any, fixed]: [&str; 2]| {
        let variables = [secret_variable("DB", "db", any), secret_variable("DB_BEFORE", "db", fixed)];
        paths_that_differ(&declared, &variables)
    };
    assert_eq!(with_versions(["7", "6"]), [""; 0]);
    assert!(with_versions(["7", "7"]).contains(&"secrets.DB_BEFORE".to_owned()));
}
