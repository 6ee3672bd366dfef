//! A seeded property: however a pipeline orders what a plan offers, the service is never opened on the way.

use runwitness_core::{deploy::service::ServiceIntent, google::reply::ReadError};

use crate::prelude::*;

/// From the fewest sources to the most: each as the spec and as Google write it.
const INGRESSES: [(&str, &str); 3] = [
    ("internal", "INGRESS_TRAFFIC_INTERNAL_ONLY"),
    ("internal-and-cloud-load-balancing", "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER"),
    ("all", "INGRESS_TRAFFIC_ALL"),
];

#[derive(Clone, Debug, PartialEq)]
struct Live {
    service: Value,
    binds_the_public: bool,
}

impl Live {
    fn reach(&self) -> usize {
        1 + INGRESSES.iter().position(|(_, name)| self.service["ingress"] == *name).unwrap()
    }

    /// From how many kinds of source someone with no token gets in.
    fn openness(&self) -> usize {
        let needs_no_token = self.binds_the_public || self.service["invokerIamDisabled"] == true;
        if needs_no_token && self.service["iapEnabled"] != true { self.reach() } else { 0 }
    }

    /// The states that one step of the plan leads to: its request, its foundations, or a command that it advises.
    fn next_states(&self, intent: &ServiceIntent) -> Vec<Self> {
        let members: &[&str] = if self.binds_the_public { &["allUsers"] } else { &[] };
        let plan = decide(
            |recording| intent.plan(&Default::default(), &Default::default(), recording),
            |request| match &request.path {
                path if path.ends_with(SERVICE) => Ok(self.service.clone()),
                path if path.ends_with("-99195fb4") => Ok(fixture("revision")),
                path if path.contains("/revisions/") => Err(ReadError::NotFound),
                _ => Ok(
                    json!({"name": "projects/1", "etag": "A", "bindings": [{"role": "roles/run.invoker", "members": members}]}),
                ),
            },
        );
        let (files, mut states) = (plan.bundle().files, Vec::new());
        if let Some(request) = files.get("next-request.json") {
            let (request, mut sent) = (serde_json::from_str::<Value>(request).unwrap(), self.clone());
            request["body"]
                .as_object()
                .unwrap()
                .iter()
                .for_each(|(field, value)| sent.service[field] = value.clone());
            states.push(sent);
        }
        if files["foundations.tf.json"].contains("allUsers") {
            states.push(Self { binds_the_public: true, ..self.clone() });
        }
        if files["service.plan.json"].contains("remove-iam-policy-binding") {
            states.push(Self { binds_the_public: false, ..self.clone() });
        }
        states.retain(|state| state != self);
        states
    }
}

#[test]
fn no_order_of_a_plans_steps_lifts_an_unnamed_protection_or_opens_the_service_on_the_way() {
    let (mut random, mut widened, mut made_public) = (fastrand::Rng::with_seed(18), 0, 0);
    for _ in 0..600 {
        let service_reply = fixture("service")
            .with("/ingress", INGRESSES[random.usize(..3)].1)
            .with("/iapEnabled", random.bool())
            .with("/invokerIamDisabled", random.u8(..4) == 0);
        let start = Live { service: service_reply, binds_the_public: random.bool() };
        let ingress = INGRESSES.get(random.usize(..4)).map(|(name, _)| *name);
        let iap = [None, Some(false), Some(true)][random.usize(..3)];
        let rollback = (random.u8(..4) == 0)
            .then(|| json!({"split": [{"target": "orders-staging-99195fb4", "percent": 100}]}));
        let manifest = service()
            .with("/spec/service/ingress", ingress)
            .with("/spec/service/iap", iap.map(|enabled| json!({"enabled": enabled})))
            .with("/spec/service/public", iap != Some(true) && random.bool())
            .with("/spec/traffic", rollback);
        let intent = ServiceIntent::validate(&spec_of(&manifest)).unwrap();

        let mut states = vec![start.clone()];
        while let Some(next) = random.choice(states.last().unwrap().next_states(&intent)) {
            states.push(next);
            assert!(states.len() < 6, "it does not settle: {manifest}");
        }
        let (end, case) = (states.last().unwrap(), format!("{} from {start:?}", manifest["spec"]));
        for state in &states {
            assert!(ingress.is_some() || state.reach() <= start.reach(), "the ingress was widened: {case}");
            assert!(
                iap.is_some() || state.service["iapEnabled"] == start.service["iapEnabled"],
                "IAP was lifted: {case}"
            );
            assert!(
                state.openness() <= start.openness().max(end.openness()),
                "it was opened on the way: {case}"
            );
        }
        widened += usize::from(end.reach() > start.reach());
        made_public += usize::from(end.openness() > start.openness());
    }
    assert!(widened > 40 && made_public > 40, "{widened} and {made_public}");
}
