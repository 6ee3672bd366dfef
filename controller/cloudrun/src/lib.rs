//! The only code that talks to Google. Its API can express nothing but a bounded GET.
//!
//! This crate is internal to runwitness and promises nothing to other users.

mod budget;
mod gcloud;
mod http;
mod token;

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use runwitness_core::{
    base::names::Place,
    google::{
        access::Identity,
        reply::{ReadError, Reply},
        request::{Host, Request},
    },
};
use tokio::time::Instant;

use crate::{budget::Lane, http::Http, token::Tokens};

pub use budget::{Budget, Purpose};
pub use http::Endpoint;
pub use token::{CLOUD_PLATFORM_SCOPE, Credentials};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";

pub struct Settings {
    pub credentials: Credentials,
    /// The scope of the token that goes to Cloud Run. Other APIs do not accept its narrow scopes.
    pub cloud_run_scope: String,
    pub cloud_run_endpoint: Option<Endpoint>,
    pub registry_endpoint: Option<Endpoint>,
    pub api_endpoint: Option<Endpoint>,
    /// The limit of one request, from connecting to the last byte.
    pub read_timeout: Duration,
}

/// Told of each request. Every argument is fixed text or a number.
pub trait Meter: Send + Sync {
    fn request(&self, _resource: &'static str, _status: Option<u16>, _took: Duration) {}
    fn deferred(&self, _purpose: Purpose) {}
}

impl Meter for () {}

pub struct Answer {
    pub reply: Reply,
    /// After any wait for the budget.
    pub sent_at: Timestamp,
}

pub struct Client {
    settings: Settings,
    http: Arc<Http>,
    tokens: Tokens,
    budget: Budget,
    meter: Arc<dyn Meter>,
    first_refusal: OnceLock<Instant>,
    was_accepted: AtomicBool,
}

impl Client {
    pub fn new(settings: Settings, budget: Budget, meter: Arc<dyn Meter>) -> Self {
        let http = Arc::new(Http::new(settings.read_timeout));
        Self {
            tokens: Tokens::new(&settings, http.clone()),
            settings,
            http,
            budget,
            meter,
            first_refusal: OnceLock::new(),
            was_accepted: AtomicBool::new(false),
        }
    }

    /// Waits until the reads of Cloud Run that were asked for earlier are under way. It spends no budget.
    pub async fn wait_for_room(&self, place: &Place, purpose: Purpose) {
        self.budget.cloud_run_lane(place).wait_for_room(purpose).await;
    }

    /// Waits for the budget, then reads. Dropping the future gives up its place.
    pub async fn get(&self, request: &Request, identity: &Identity, purpose: Purpose) -> Answer {
        let lane = self.budget.lane(request);
        let _in_flight = lane.admit(purpose, || self.meter.deferred(purpose)).await;
        let sent_at = Timestamp::now();
        // Boxed, so that thousands of reads that wait their turn stay small.
        let reply = match Box::pin(self.authorised(request, identity, &lane, purpose)).await {
            Err(ReadError::Denied(None)) => Err(ReadError::Denied(Some(request.permission))),
            reply => reply,
        };
        match &reply {
            Err(ReadError::NoToken) => _ = self.first_refusal.get_or_init(Instant::now),
            Ok(_) | Err(ReadError::NotFound) => self.was_accepted.store(true, Ordering::Relaxed),
            Err(_) => {}
        }
        Answer { reply, sent_at }
    }

    /// For how long there has been no token that Google takes, if there never was one.
    pub fn without_token_for(&self) -> Option<Duration> {
        if self.was_accepted.load(Ordering::Relaxed) {
            return None;
        }
        self.first_refusal.get().map(Instant::elapsed)
    }

    /// Checks that a token can be had, without reading anything.
    pub async fn check_credentials(&self) -> Result<(), ReadError> {
        self.tokens.get(&Identity::Own, &self.settings.cloud_run_scope).await.map(drop)
    }

    async fn authorised(
        &self,
        request: &Request,
        identity: &Identity,
        lane: &Lane,
        purpose: Purpose,
    ) -> Reply {
        let is_cloud_run = matches!(request.host, Host::CloudRun(_));
        let scope = if is_cloud_run { &self.settings.cloud_run_scope } else { CLOUD_PLATFORM_SCOPE };
        let token = self.tokens.get(identity, scope).await?;
        match self.send(request, identity, &token, lane).await {
            Err(ReadError::NoToken) => {
                self.tokens.refuse(identity, scope, &token).await;
                let token = self.tokens.get(identity, scope).await?;
                lane.take_turn(purpose).await;
                self.send(request, identity, &token, lane).await
            }
            reply => reply,
        }
    }

    async fn send(&self, request: &Request, identity: &Identity, token: &str, lane: &Lane) -> Reply {
        let (host, endpoint, accept) = match &request.host {
            Host::CloudRun(host) => (host, &self.settings.cloud_run_endpoint, "application/json"),
            Host::Api(host) => (host, &self.settings.api_endpoint, "application/json"),
            Host::Registry(host) => (host, &self.settings.registry_endpoint, MANIFEST_TYPES),
        };
        let started = Instant::now();
        let endpoint = endpoint.clone().unwrap_or_else(|| Endpoint::google(host));
        let quota_project = match request.host {
            Host::CloudRun(_) | Host::Api(_) => self.tokens.quota_project(identity),
            Host::Registry(_) => None,
        };
        let response = self.http.get(&endpoint, &request.path, accept, token, quota_project).await;
        self.meter.request(request.resource, response.as_ref().ok().map(|got| got.status), started.elapsed());
        let response = response?;
        if let Some(pause) = response.retry_after {
            lane.pause(pause);
        }
        response.into_reply()
    }
}
