//! What keeps callers away from a service: its ingress, and IAP.
//!
//! A request never lifts one that the intent did not name. And it lifts none while a binding that is to go
//! would let the public in, so the service is at no moment more open than at both its start and its end.

use runwitness_crds::Ingress;

use super::ServiceIntent;
use crate::google::service::{INGRESS_ALL, ServiceSettings};

pub const INGRESS: &str = "ingress";
pub const IAP: &str = "iapEnabled";

/// From the fewest sources to the most. An ingress that this version does not know counts as the narrowest.
fn reach(ingress: &str) -> Option<usize> {
    let ingress = if ingress == "INGRESS_TRAFFIC_UNSPECIFIED" { INGRESS_ALL } else { ingress };
    let known = [Ingress::Internal, Ingress::InternalAndCloudLoadBalancing, Ingress::All];
    known.into_iter().position(|known| ingress_name(known) == ingress)
}

pub fn ingress_name(ingress: Ingress) -> &'static str {
    match ingress {
        Ingress::All => INGRESS_ALL,
        Ingress::Internal => "INGRESS_TRAFFIC_INTERNAL_ONLY",
        Ingress::InternalAndCloudLoadBalancing => "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER",
    }
}

fn declared_reach(intent: &ServiceIntent) -> Option<usize> {
    reach(ingress_name(intent.workload.ingress.unwrap_or_default()))
}

/// A protection that the live service has, and that it would not have as declared.
pub struct Lifted {
    pub field: &'static str,
    /// Whether the intent says so, by the field itself or in `discard`.
    pub is_named: bool,
}

pub fn lifted(live: &ServiceSettings, intent: &ServiceIntent) -> Vec<Lifted> {
    let (workload, mut lifted) = (&intent.workload, Vec::new());
    if declared_reach(intent) > reach(live.ingress()) {
        // The intent itself asked for a bootstrap's ingress, and for its end.
        let is_bootstraps =
            workload.bootstrap.as_ref().is_some_and(|first| ingress_name(first.ingress) == live.ingress());
        lifted.push(Lifted {
            field: INGRESS,
            is_named: workload.ingress.is_some() || is_bootstraps || intent.discards(INGRESS),
        });
    }
    if live.iap_enabled && intent.iap().is_none() {
        lifted.push(Lifted { field: IAP, is_named: workload.iap.is_some() || intent.discards(IAP) });
    }
    lifted
}

/// Whether the live ingress lets in sources that the declared one keeps out. The public must not be bound until then.
pub fn is_wider_than_declared(live: &ServiceSettings, intent: &ServiceIntent) -> bool {
    reach(live.ingress()) > declared_reach(intent)
}
