//! Access tokens: fetched once for all who wait, kept while fresh, and replaced after a refusal.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use google_cloud_auth::credentials::{
    AccessTokenCredentials, Builder, CacheableResource, CredentialsProvider,
};
use jiff::Timestamp;
use reqwest::header::HeaderValue;
use runwitness_core::{
    base::units,
    google::{
        access::Identity,
        permission::IMPERSONATE,
        reply::{self, ReadError},
    },
};
use serde_json::json;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use crate::{
    Endpoint, Settings, gcloud,
    http::{Http, QUOTA_PROJECT},
};

pub const CLOUD_PLATFORM_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// However many reads fail, a token's source is troubled no more often than this.
const RETRY_SPACING: Duration = Duration::from_secs(1);
/// Neither a file nor gcloud says when its token expires.
const UNDATED_TOKEN_KEPT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub enum Credentials {
    ApplicationDefault,
    Gcloud,
    File(PathBuf),
}

type Token = Result<Arc<str>, ReadError>;

#[derive(Default)]
struct Slot {
    kept: Option<(Token, Instant)>,
    refused_at: Option<Instant>,
    /// The library cannot forget a token, and stops refreshing after some errors. So it is built anew.
    library: Option<AccessTokenCredentials>,
}

/// An identity and a scope.
type Holder = (Identity, String);

pub struct Tokens {
    credentials: Credentials,
    timeout: Duration,
    token_service: Endpoint,
    http: Arc<Http>,
    slots: parking_lot::Mutex<HashMap<Holder, Arc<Mutex<Slot>>>>,
    /// The project that the default credentials bill their reads to, if they name one.
    quota_project: OnceLock<Option<HeaderValue>>,
}

impl Tokens {
    pub fn new(settings: &Settings, http: Arc<Http>) -> Self {
        Self {
            credentials: settings.credentials.clone(),
            timeout: settings.read_timeout,
            token_service: (settings.api_endpoint.clone())
                .unwrap_or_else(|| Endpoint::google("iamcredentials.googleapis.com")),
            http,
            slots: parking_lot::Mutex::default(),
            quota_project: OnceLock::new(),
        }
    }

    /// An account that is impersonated has a project of its own.
    pub fn quota_project(&self, identity: &Identity) -> Option<&HeaderValue> {
        if *identity != Identity::Own {
            return None;
        }
        self.quota_project.get()?.as_ref()
    }

    fn slot(&self, identity: &Identity, scope: &str) -> Arc<Mutex<Slot>> {
        self.slots.lock().entry((identity.clone(), scope.to_owned())).or_default().clone()
    }

    pub async fn get(&self, identity: &Identity, scope: &str) -> Token {
        let slot = self.slot(identity, scope);
        let mut slot = slot.lock().await;
        if let Some((token, _)) = slot.kept.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return token.clone();
        }
        let fetched = match identity {
            Identity::Own => self.own(&mut slot, scope).await,
            Identity::Impersonated(account) => Box::pin(self.impersonated(account, scope)).await,
        };
        let token = fetched.as_ref().map_err(ReadError::clone).and_then(|issued| usable(&issued.text));
        let keep_for = match (&token, fetched) {
            (Ok(_), Ok(issued)) => issued.keep_for,
            _ => RETRY_SPACING,
        };
        slot.kept = Some((token.clone(), Instant::now() + keep_for));
        token
    }

    /// Forgets a token that Google answered with 401.
    pub async fn refuse(&self, identity: &Identity, scope: &str, refused: &str) {
        let slot = self.slot(identity, scope);
        let mut slot = slot.lock().await;
        let still_kept = matches!(&slot.kept, Some((Ok(token), _)) if **token == *refused);
        if still_kept && slot.refused_at.is_none_or(|at| at.elapsed() >= RETRY_SPACING) {
            *slot = Slot { refused_at: Some(Instant::now()), ..Slot::default() };
        }
    }

    async fn own(&self, slot: &mut Slot, scope: &str) -> Result<Issued, ReadError> {
        match &self.credentials {
            Credentials::File(path) => {
                let text = std::fs::read_to_string(path).map_err(|_| ReadError::NoToken)?;
                Ok(Issued { text, keep_for: UNDATED_TOKEN_KEPT })
            }
            Credentials::Gcloud => Ok(Issued {
                text: gcloud::print_access_token(self.timeout).await?,
                keep_for: UNDATED_TOKEN_KEPT,
            }),
            Credentials::ApplicationDefault => {
                self.http.require_certificates()?;
                let build = || Builder::default().with_scopes([scope]).build_access_token_credentials().ok();
                let library = slot.library.take().or_else(build).ok_or(ReadError::NoToken)?;
                let Ok(Ok(fetched)) = timeout(self.timeout, library.access_token()).await else {
                    return Err(ReadError::NoToken);
                };
                if self.quota_project.get().is_none()
                    && let Ok(Ok(CacheableResource::New { data, .. })) =
                        timeout(self.timeout, library.headers(Default::default())).await
                {
                    self.quota_project.get_or_init(|| data.get(QUOTA_PROJECT).cloned());
                }
                slot.library = Some(library);
                // The library keeps and refreshes the token itself.
                Ok(Issued { text: fetched.token, keep_for: Duration::ZERO })
            }
        }
    }

    async fn impersonated(&self, account: &str, scope: &str) -> Result<Issued, ReadError> {
        let own = self.get(&Identity::Own, CLOUD_PLATFORM_SCOPE).await?;
        let body = json!({"scope": [scope]}).to_string();
        let reply = self.http.generate_access_token(&self.token_service, account, body, &own).await;
        if reply == Err(ReadError::NoToken) {
            self.refuse(&Identity::Own, CLOUD_PLATFORM_SCOPE, &own).await;
        }
        // Google has said no, which waiting will not change.
        if let Err(disabled @ ReadError::ApiDisabled(_)) = reply {
            return Err(disabled);
        }
        if let Err(ReadError::Denied(_) | ReadError::NotFound | ReadError::Refused) = reply {
            return Err(ReadError::Denied(Some(IMPERSONATE)));
        }
        let parsed = || {
            let reply = reply::admit(&reply.ok()?).ok()?;
            let lifetime = units::until(Timestamp::now(), units::timestamp(reply["expireTime"].as_str()?)?);
            Some(Issued { text: reply["accessToken"].as_str()?.to_owned(), keep_for: lifetime / 2 })
        };
        parsed().ok_or(ReadError::NoToken)
    }
}

/// A token as its source gave it.
struct Issued {
    text: String,
    keep_for: Duration,
}

fn usable(text: &str) -> Token {
    let token = text.trim_start_matches('\u{feff}').trim();
    let fits_header = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    fits_header.then(|| token.into()).ok_or(ReadError::NoToken)
}
