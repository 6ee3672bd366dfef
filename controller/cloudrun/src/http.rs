//! One HTTP exchange, bounded in time and bytes.

use std::{error::Error, io, net::IpAddr, str::FromStr, sync::OnceLock, time::Duration};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{
    Client, RequestBuilder, Url,
    header::{ACCEPT, CONTENT_TYPE, HeaderValue, RETRY_AFTER},
    redirect,
};
use runwitness_core::{
    base::{json::MAX_REPLY_BYTES, units},
    google::reply::{ReadError, Reply},
};

/// A base URL that a token may be sent to.
#[derive(Clone, Debug)]
pub struct Endpoint {
    base: String,
    plain: bool,
}

impl Endpoint {
    pub(crate) fn google(host: &str) -> Self {
        Self { base: format!("https://{host}"), plain: false }
    }
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).map_err(|_| "expected a URL")?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let loopback =
            host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        let plain = url.scheme() == "http";
        if !(url.scheme() == "https" || plain && loopback) {
            return Err("expected https, or http on loopback");
        }
        if url.authority().contains('@') || url.query().is_some() || url.fragment().is_some() {
            return Err("expected no user, query or fragment");
        }
        Ok(Self { base: url.as_str().trim_end_matches('/').to_owned(), plain })
    }
}

pub struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    is_page: bool,
    body: Reply,
}

impl Response {
    pub fn into_reply(self) -> Reply {
        match self.status {
            // A web page is a proxy's or a load balancer's doing, and says nothing about the resource.
            200 if self.is_page => Err(ReadError::Unavailable),
            200 => self.body,
            status => Err(ReadError::from_response(status, &self.body.unwrap_or_default())),
        }
    }
}

pub const QUOTA_PROJECT: &str = "x-goog-user-project";

pub struct Http {
    timeout: Duration,
    tls: OnceLock<Option<Client>>,
    /// It uses no proxy, which would see the token in the clear.
    plain: OnceLock<Option<Client>>,
}

impl Http {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, tls: OnceLock::new(), plain: OnceLock::new() }
    }

    pub async fn get(
        &self,
        to: &Endpoint,
        path: &str,
        accept: &str,
        token: &str,
        quota_project: Option<&HeaderValue>,
    ) -> Result<Response, ReadError> {
        let mut request =
            self.client(to)?.get(format!("{}{path}", to.base)).header(ACCEPT, accept).bearer_auth(token);
        if let Some(project) = quota_project {
            request = request.header(QUOTA_PROJECT, project);
        }
        exchange(request).await
    }

    /// The one request that is not a GET. It asks for a token, and touches no resource.
    pub async fn generate_access_token(
        &self,
        at: &Endpoint,
        account: &str,
        body: String,
        token: &str,
    ) -> Reply {
        let url = format!("{}/v1/projects/-/serviceAccounts/{account}:generateAccessToken", at.base);
        let request = self.client(at)?.post(url).header(CONTENT_TYPE, "application/json").bearer_auth(token);
        exchange(request.body(body)).await?.into_reply()
    }

    /// Google's library for credentials panics on a machine that has no CA certificates.
    pub fn require_certificates(&self) -> Result<(), ReadError> {
        self.client(&Endpoint::google("")).map(drop)
    }

    fn client(&self, endpoint: &Endpoint) -> Result<&Client, ReadError> {
        let build = || {
            let builder = Client::builder()
                .redirect(redirect::Policy::none())
                .timeout(self.timeout)
                // Requests share an HTTP/2 connection, so a dead one must be noticed.
                .http2_keep_alive_interval(self.timeout)
                .user_agent(concat!("runwitness/", env!("CARGO_PKG_VERSION")));
            if endpoint.plain { builder.no_proxy().tls_certs_only([]) } else { builder }.build().ok()
        };
        if endpoint.plain { &self.plain } else { &self.tls }
            .get_or_init(build)
            .as_ref()
            .ok_or(ReadError::Untrusted)
    }
}

async fn exchange(request: RequestBuilder) -> Result<Response, ReadError> {
    let response = request.send().await.map_err(failure)?;
    let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
    Ok(Response {
        status: response.status().as_u16(),
        retry_after: header(RETRY_AFTER).and_then(retry_after),
        is_page: header(CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html")),
        body: bounded_body(response).await,
    })
}

async fn bounded_body(mut response: reqwest::Response) -> Reply {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(ReadError::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn failure(error: reqwest::Error) -> ReadError {
    // An `io::Error` does not give what it wraps as its source.
    let causes =
        std::iter::successors(Some(&error as &dyn Error), |cause| match cause.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
            None => (*cause).source(),
        });
    let mut of_tls = causes.filter_map(|cause| cause.downcast_ref());
    if of_tls.any(|cause| matches!(cause, rustls::Error::InvalidCertificate(_))) {
        return ReadError::Untrusted;
    }
    if error.is_timeout() { ReadError::TimedOut } else { ReadError::Unavailable }
}

fn retry_after(text: &str) -> Option<Duration> {
    let date = || Some(units::until(Timestamp::now(), DateTimeParser::new().parse_timestamp(text).ok()?));
    text.parse().ok().map(Duration::from_secs).or_else(date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        for good in
            ["https://run.example", "http://127.0.0.1:1/", "http://[::1]:1", "http://localhost:1/base"]
        {
            assert!(good.parse::<Endpoint>().is_ok(), "{good}");
        }
        for bad in [
            "http://run.example",
            "http://127.0.0.1.example",
            "http://localhost@run.example",
            "ftp://localhost",
            "x",
        ] {
            assert!(bad.parse::<Endpoint>().is_err(), "{bad}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(retry_after("7"), Some(Duration::from_secs(7)));
        assert_eq!(retry_after("Wed, 21 Oct 2015 07:28:00 GMT"), Some(Duration::ZERO));
        assert_eq!(retry_after("soon"), None);
    }
}
