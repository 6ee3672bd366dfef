//! Lists and watches into the cache, and knows whether that is working.
//!
//! kube's watcher is not used: it can hang in a list, and reports neither a silent drop nor a recovery.

use std::{collections::HashSet, pin::pin, time::Duration};

use futures::StreamExt;
use http::Method;
use kube::core::{
    Request,
    params::{ListParams, WatchParams},
};
use parking_lot::Mutex;
use runwitness_core::{Diagnostic::ClusterUnavailable, Problem};
use runwitness_crds::Kind;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::{Context, cache::Cache};
use crate::cluster::{
    self, ApiError, JSON, Key, Object,
    config_map::{self, ConfigMap},
};

const PAGE_SIZE: u32 = 500;
/// How long past its timeout a watch may stay open before it counts as dropped.
const SILENCE_MARGIN: Duration = Duration::from_secs(5);
/// A shorter failure, such as an API server's restart, leaves the controller ready.
const LASTING_OUTAGE: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

/// What this process is responsible for.
pub struct Scope {
    /// Empty means all.
    pub namespaces: Vec<String>,
    pub selector: Option<String>,
    pub timeout_seconds: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Objects(Kind),
    /// Every shard reads all profiles. This second watch tells it which are its own.
    OwnProfiles,
    ConfigMaps,
}

pub struct Feed {
    source: Source,
    namespace: Option<String>,
    state: Mutex<FeedState>,
}

#[derive(Default)]
struct FeedState {
    synced: bool,
    failing_since: Option<Instant>,
}

pub struct Health(Vec<Feed>);

impl Health {
    pub fn new(scope: &Scope) -> Self {
        let sources = Kind::ALL.map(Source::Objects).into_iter().chain([Source::ConfigMaps]);
        let sources = sources.chain(scope.selector.as_ref().map(|_| Source::OwnProfiles));
        let mut namespaces: Vec<_> = scope.namespaces.iter().cloned().map(Some).collect();
        namespaces.extend(scope.namespaces.is_empty().then_some(None));
        let feeds = |source| {
            namespaces.iter().map(move |name| Feed {
                source,
                namespace: name.clone(),
                state: Mutex::default(),
            })
        };
        Self(sources.flat_map(feeds).collect())
    }

    pub fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.0.iter()
    }

    pub fn is_synced(&self) -> bool {
        self.feeds().all(|feed| feed.state.lock().synced)
    }

    pub fn is_ready(&self) -> bool {
        self.is_synced()
            && self.feeds().all(|feed| {
                feed.state.lock().failing_since.is_none_or(|since| since.elapsed() < LASTING_OUTAGE)
            })
    }
}

#[derive(Deserialize)]
struct Page {
    metadata: Position,
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    resource_version: String,
    #[serde(rename = "continue")]
    next_page: Option<String>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    type_: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Positioned {
    metadata: Position,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Listed,
    Seen,
    Gone,
}

impl Feed {
    /// Keeps the cache up to date for ever. It ends only if the kind is not installed at start-up.
    pub async fn follow(&self, context: &Context, scope: &Scope) -> Result<(), Problem> {
        let mut position = None;
        let mut backoff = Duration::ZERO;
        loop {
            let started = Instant::now();
            let result = match position.take() {
                None => self.list(context, scope).await.map(Some),
                Some(from) => self.watch(context, scope, from).await,
            };
            match result {
                Ok(reached) => position = reached,
                Err(ApiError::NotFound) if !self.state.lock().synced => {
                    return Err(ClusterUnavailable.at(format!("the CRD of {} is not installed", self.name())));
                }
                Err(error) => {
                    tracing::warn!(resource = self.name(), %error, "the watch failed");
                    context.metrics.watch_errors.inc();
                    self.state
                        .lock()
                        .failing_since
                        .get_or_insert(started.max(Instant::now() - SILENCE_MARGIN));
                    backoff = (backoff * 2).clamp(Duration::from_millis(200), LONGEST_BACKOFF);
                    sleep(backoff.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
                }
            }
            if self.state.lock().failing_since.is_none() {
                backoff = Duration::ZERO;
            }
        }
    }

    fn name(&self) -> &'static str {
        match self.source {
            Source::Objects(kind) => kind.name(),
            Source::OwnProfiles => Kind::BindingProfile.name(),
            Source::ConfigMaps => "ConfigMap",
        }
    }

    fn request(&self, scope: &Scope) -> (Request, Option<String>) {
        let namespace = self.namespace.as_deref();
        let (path, selector) = match self.source {
            Source::Objects(Kind::BindingProfile) => {
                (cluster::objects(Kind::BindingProfile, namespace), None)
            }
            Source::OwnProfiles => {
                (cluster::objects(Kind::BindingProfile, namespace), scope.selector.clone())
            }
            Source::Objects(kind) => (cluster::objects(kind, namespace), scope.selector.clone()),
            Source::ConfigMaps => (config_map::path(namespace), Some(config_map::SELECTOR.into())),
        };
        (Request::new(path), selector)
    }

    /// Of a ConfigMap, only the metadata is wanted.
    fn accept(&self, form: &str) -> String {
        if self.source == Source::ConfigMaps {
            format!("{JSON};as={form};g=meta.k8s.io;v=v1")
        } else {
            JSON.into()
        }
    }

    async fn list(&self, context: &Context, scope: &Scope) -> Result<String, ApiError> {
        let (request, label_selector) = self.request(scope);
        let mut params = ListParams { label_selector, limit: Some(PAGE_SIZE), ..ListParams::default() };
        let accept = self.accept("PartialObjectMetadataList");
        let mut unseen = self.known(&context.cache);
        loop {
            let path = request.list(&params).map_err(|_| ApiError::Refused(400))?.uri().to_string();
            let page: Page = context.cluster.send(Method::GET, &path, &accept, None).await?;
            for item in page.items.unwrap_or_default() {
                unseen.remove(&self.apply(&context.cache, &item, Change::Listed)?);
            }
            params.continue_token = page.metadata.next_page.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                unseen.iter().for_each(|(namespace, name)| self.forget(&context.cache, namespace, name));
                self.state.lock().synced = true;
                return Ok(page.metadata.resource_version);
            }
        }
    }

    /// Follows one watch to its end. Returns where to go on from, or `None` to list again.
    async fn watch(
        &self,
        context: &Context,
        scope: &Scope,
        mut position: String,
    ) -> Result<Option<String>, ApiError> {
        let (request, label_selector) = self.request(scope);
        let params =
            WatchParams { label_selector, timeout: Some(scope.timeout_seconds), ..WatchParams::default() };
        let path = request.watch(&params, &position).map_err(|_| ApiError::Refused(400))?.uri().to_string();
        let mut lines = pin!(context.cluster.lines(&path, &self.accept("PartialObjectMetadata")).await?);
        self.state.lock().failing_since = None;

        let opened = Instant::now();
        let silence = Duration::from_secs(scope.timeout_seconds.into()) + SILENCE_MARGIN;
        while let Some(line) = timeout(silence, lines.next()).await.map_err(|_| ApiError::Unavailable)? {
            let line = line?;
            let Event { type_, object } = parse(&line)?;
            match type_ {
                "ADDED" | "MODIFIED" => drop(self.apply(&context.cache, object, Change::Seen)?),
                "DELETED" => drop(self.apply(&context.cache, object, Change::Gone)?),
                "BOOKMARK" => {}
                // Usually the position has expired.
                _ => {
                    sleep(Duration::from_secs(1)).await;
                    return Ok(None);
                }
            }
            position = parse::<Positioned>(object.get())?.metadata.resource_version;
        }
        // A proxy that closes each watch at once must not make us spin.
        tokio::time::sleep_until(opened + Duration::from_millis(500)).await;
        Ok(Some(position))
    }

    fn known(&self, cache: &Cache) -> HashSet<super::cache::MapKey> {
        let names = |key: &Key| (key.namespace.clone(), key.name.clone());
        let all: Vec<_> = match self.source {
            Source::Objects(kind) => {
                cache.all(kind, None).iter().map(|entry| names(&entry.object.key)).collect()
            }
            Source::OwnProfiles => cache.own_profiles().iter().map(names).collect(),
            Source::ConfigMaps => cache.map_keys(),
        };
        all.into_iter()
            .filter(|(namespace, _)| self.namespace.as_deref().is_none_or(|only| **namespace == *only))
            .collect()
    }

    fn apply(
        &self,
        cache: &Cache,
        item: &RawValue,
        change: Change,
    ) -> Result<super::cache::MapKey, ApiError> {
        let (namespace, name) = if self.source == Source::ConfigMaps {
            let map: ConfigMap = parse(item.get())?;
            if change != Change::Gone {
                cache.map_seen(&map);
            }
            (map.metadata.namespace.into(), map.metadata.name.into())
        } else {
            let object: Object = parse(item.get())?;
            let key = object.key.clone();
            match (change, self.source) {
                (Change::Gone, _) => {}
                (_, Source::OwnProfiles) => cache.set_own_profile(&key, true),
                _ => cache.seen(object, change == Change::Listed),
            }
            (key.namespace, key.name)
        };
        if change == Change::Gone {
            self.forget(cache, &namespace, &name);
        }
        Ok((namespace, name))
    }

    fn forget(&self, cache: &Cache, namespace: &str, name: &str) {
        match self.source {
            Source::Objects(kind) => cache.gone(&Key::new(kind, namespace, name)),
            Source::OwnProfiles => {
                cache.set_own_profile(&Key::new(Kind::BindingProfile, namespace, name), false)
            }
            Source::ConfigMaps => cache.map_gone(&(namespace.into(), name.into())),
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, ApiError> {
    serde_json::from_str(text).map_err(|_| ApiError::Unavailable)
}
