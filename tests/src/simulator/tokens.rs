//! The metadata server, the token exchange of federation, and impersonation.

use std::{collections::BTreeMap, time::Duration};

use serde_json::json;

use super::{
    Call, PIPELINE_TOKEN, WITNESS_TOKEN,
    wire::{Reply, error},
};

#[derive(Default)]
pub struct Tokens {
    /// Each token that is still good, and what was asked for to get it.
    pub valid: BTreeMap<String, String>,
    /// In seconds. Unset, it is an hour.
    pub lifetime: Option<u64>,
    pub issued: usize,
}

impl Tokens {
    pub(super) fn accepts(&self, token: &str) -> bool {
        [WITNESS_TOKEN, PIPELINE_TOKEN].contains(&token) || self.valid.contains_key(token)
    }

    pub(super) fn serve(&mut self, call: &Call, body: &str) -> Option<Reply> {
        let lifetime = self.lifetime.unwrap_or(3600);
        let reply = if call.path.ends_with(":generateAccessToken") {
            if !self.accepts(&call.token) {
                return Some(error(401));
            }
            let expiry = jiff::Timestamp::now() + Duration::from_secs(lifetime);
            json!({"accessToken": self.issue(format!("{} {body}", call.path)), "expireTime": format!("{expiry:.0}")})
        } else if call.path.starts_with("/computeMetadata/") && call.path.ends_with("/token")
            || call.path == "/v1/token"
        {
            json!({
                "access_token": self.issue(format!("{} {}{body}", call.path, call.parameter("scopes"))),
                "expires_in": lifetime,
                "token_type": "Bearer",
                "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
            })
        } else {
            return None;
        };
        Some((200, reply.to_string()))
    }

    fn issue(&mut self, request: String) -> String {
        self.issued += 1;
        let token = format!("{WITNESS_TOKEN}-{}", self.issued);
        self.valid.insert(token.clone(), request);
        token
    }
}
