//! `run --audit`: the leader audits some regions again and again, and serves the result as metrics.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_cloudrun::Purpose;
use runwitness_core::{
    google::access::OPERATOR,
    source::scope::{Area, AuditScope},
    witness::audit::{Audit, Location},
};
use tokio::time::{MissedTickBehavior, interval};

use super::context::Context;
use crate::{
    google::{
        Reader,
        audit::{Auditor, Memory},
    },
    telemetry::audit::{self, LastSuccesses},
};

pub struct Audits {
    pub areas: Vec<Area>,
    pub every: Duration,
}

/// In an outage every resource is unread for one reason.
const MOST_LOGGED: usize = 10;

impl Audits {
    pub(super) async fn keep_running(&self, context: &Context) {
        if self.areas.is_empty() {
            return;
        }
        let serve = |audit: &Audit, successes: &LastSuccesses| {
            *context.metrics.audit_page.lock() = audit::page(audit, successes).unwrap_or_default();
        };
        let mut successes = self.areas.iter().map(|area| (Location::of_area(area), None)).collect();
        serve(&Audit::default(), &successes);

        let (memory, mut ticks) = (Memory::default(), interval(self.every));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            // An audit that runs out of time has kept what it read, so the next goes on from there.
            let reader = Reader::new(context.google.clone(), OPERATOR.into(), Purpose::Spare);
            let reader = reader.retrying().within(self.every);
            let auditor = Auditor { reader: &reader, memory: Some(&memory), on_progress: &|| () };
            let (places, lists) = auditor.places_in(&self.areas).await;
            let scopes: Vec<_> = places.into_iter().map(|(place, _)| AuditScope::of_region(place)).collect();
            let audit = auditor.audit(&scopes, lists).await;
            for unread in audit.unread.iter().take(MOST_LOGGED) {
                let (region, resource, cause) = (&unread.at, &unread.resource, &unread.message);
                tracing::warn!(%region, resource, code = unread.diagnostic_code, cause, "unread");
            }
            successes = audit::last_successes(&audit, &successes, Timestamp::now());
            serve(&audit, &successes);
        }
    }
}
