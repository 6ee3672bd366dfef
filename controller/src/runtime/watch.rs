//! Runs kube's watcher for each feed, and takes the watches' health from its errors and from a probe.

use std::{cell::Cell, collections::HashSet, pin::pin, sync::Arc, time::Duration};

use futures::{
    FutureExt, StreamExt,
    future::{Fuse, LocalBoxFuture, try_join_all},
};
use kube::{
    Api, Resource,
    api::ListParams,
    runtime::watcher::{self, Event, watcher},
};
use prometheus::IntCounter;
use runwitness_core::{Diagnostic::ClusterUnavailable, Problem};
use runwitness_crds::Kind;
use tokio::time::sleep;

use super::{
    Scope,
    cache::{Arrival, Cache},
    feed::{Bundles, Feed, Objects, OwnProfiles},
    health::{Health, WatchHealth},
};
use crate::{
    backoff::backoff,
    cluster::{ApiError, Cluster, Namespaced, config_map::BUNDLE_LABEL},
};

/// Kubernetes clients keep a watch under five minutes.
const LONGEST_WATCH: Duration = Duration::from_secs(290);
/// How long past its timeout a watch may stay open before it counts as dropped. At five seconds kube's
/// watcher would reconnect by itself, and tell nobody.
const SILENCE_MARGIN: Duration = Duration::from_secs(4);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
/// The watcher says nothing when a watch opens. So one that has given no error for this long has recovered,
/// if the API server answers a probe too.
const QUIET_BEFORE_RECOVERY: Duration = Duration::from_secs(3);
/// The watcher resumes from its position after any error but an expired one. That position may itself be the
/// trouble, as after a restore of etcd. So after this many errors in a row, it lists again.
const ERRORS_BEFORE_RELIST: u32 = 16;

pub struct Watches<'a> {
    pub cluster: &'a Cluster,
    pub cache: &'a Cache,
    pub health: &'a Health,
    pub errors: &'a IntCounter,
    /// How long the API server is asked to keep each watch open.
    pub timeout: Duration,
}

impl Watches<'_> {
    /// Keeps the cache up to date for ever. It ends only if a kind that it needs is not installed at start-up.
    pub async fn run(&self, scope: &Scope) -> Result<(), Problem> {
        let mut namespaces: Vec<_> = scope.namespaces.iter().map(|name| Some(name.as_str())).collect();
        if namespaces.is_empty() {
            namespaces.push(None);
        }
        let shard = scope.selector.as_deref();
        let mut watches = Vec::new();
        for namespace in namespaces {
            for kind in Kind::ALL {
                let selector = if kind == Kind::BindingProfile { None } else { shard };
                watches.push(self.start(Objects(kind), namespace, selector));
            }
            watches.push(self.start(Bundles, namespace, Some(BUNDLE_LABEL)));
            if shard.is_some() {
                watches.push(self.start(OwnProfiles, namespace, shard));
            }
        }
        try_join_all(watches).await?;
        Ok(())
    }

    fn start<'a, F: Feed + 'a>(
        &'a self,
        feed: F,
        namespace: Option<&'a str>,
        selector: Option<&str>,
    ) -> LocalBoxFuture<'a, Result<(), Problem>> {
        let timeout = self.timeout.clamp(Duration::from_secs(1), LONGEST_WATCH);
        let config = watcher::Config {
            label_selector: selector.map(str::to_owned),
            timeout: timeout.as_secs().try_into().ok(),
            ..watcher::Config::default()
        };
        let silence = Duration::from_secs(timeout.as_secs()) + SILENCE_MARGIN;
        let api = feed.api(self.cluster.watch_client(silence), namespace);
        let watch = Watch {
            feed,
            api,
            config,
            namespace,
            cache: self.cache,
            errors: self.errors,
            health: self.health.add_watch(namespace),
            has_listed: Cell::new(false),
        };
        async move {
            loop {
                watch.follow().await?;
            }
        }
        .boxed_local()
    }
}

struct Watch<'a, F: Feed> {
    feed: F,
    api: Api<F::Item>,
    config: watcher::Config,
    namespace: Option<&'a str>,
    cache: &'a Cache,
    errors: &'a IntCounter,
    health: Arc<WatchHealth>,
    has_listed: Cell<bool>,
}

impl<F: Feed> Watch<'_, F> {
    /// Follows one watcher, until it is time for a new one.
    async fn follow(&self) -> Result<(), Problem> {
        let mut events = pin!(watcher(self.api.clone(), self.config.clone()));
        let mut recovery = pin!(self.recovery().fuse());
        let mut unlisted = HashSet::new();
        let mut errors_in_a_row = 0;
        while errors_in_a_row < ERRORS_BEFORE_RELIST {
            tokio::select! {
                Some(event) = events.next() => match event {
                    Ok(event) => self.apply(event, &mut unlisted),
                    Err(error) => {
                        recovery.set(Fuse::terminated());
                        self.report(redacted(error))?;
                        sleep(backoff(errors_in_a_row, LONGEST_BACKOFF)).await;
                        errors_in_a_row += 1;
                        recovery.set(self.recovery().fuse());
                    }
                },
                () = &mut recovery => {
                    self.health.note_recovery();
                    errors_in_a_row = 0;
                }
            }
        }
        Ok(())
    }

    /// `unlisted` holds what the cache had when a list began, and that list has not brought so far.
    fn apply(&self, event: Event<F::Item>, unlisted: &mut HashSet<Namespaced>) {
        match event {
            Event::Init => {
                let is_in_scope =
                    |name: &Namespaced| self.namespace.is_none_or(|only| *name.namespace == *only);
                *unlisted = self.feed.stored(self.cache).into_iter().filter(is_in_scope).collect();
            }
            Event::InitApply(item) => {
                unlisted.remove(&Namespaced::of(item.meta()));
                self.feed.store(self.cache, item, Arrival::Listed);
            }
            Event::InitDone => {
                for name in std::mem::take(unlisted) {
                    self.feed.forget(self.cache, &name);
                }
                self.health.note_sync();
                self.has_listed.set(true);
            }
            Event::Apply(item) => self.feed.store(self.cache, item, Arrival::Watched),
            Event::Delete(item) => self.feed.forget(self.cache, &Namespaced::of(item.meta())),
        }
    }

    fn report(&self, error: ApiError) -> Result<(), Problem> {
        let resource = self.feed.kind_name();
        let lacking = match error {
            ApiError::NotFound => Some("its CRD is not installed"),
            ApiError::Refused(403) => Some("the controller's role may not list and watch it"),
            _ => None,
        };
        if let Some(lacking) = lacking
            && self.feed.is_optional()
            && !self.has_listed.get()
        {
            // It is tried again all the time, and said once.
            if !self.health.has_synced() {
                tracing::error!(
                    resource,
                    lacking,
                    "this kind is not reconciled until that is mended, and the others go on"
                );
            }
            self.health.note_sync();
            self.health.note_recovery();
            return Ok(());
        }
        if error == ApiError::NotFound && !self.health.has_synced() {
            return Err(ClusterUnavailable.at(format!("the CRD of {resource} is not installed")));
        }
        tracing::warn!(resource, %error, "the watch failed");
        self.errors.inc();
        self.health.note_failure();
        Ok(())
    }

    /// Ready once the watch has been quiet for a while, and the API server answers.
    async fn recovery(&self) {
        sleep(QUIET_BEFORE_RECOVERY).await;
        let probe = ListParams {
            label_selector: self.config.label_selector.clone(),
            limit: Some(1),
            ..ListParams::default()
        };
        while self.health.is_failing() && self.api.list(&probe).await.is_err() {
            sleep(QUIET_BEFORE_RECOVERY).await;
        }
    }
}

fn redacted(error: watcher::Error) -> ApiError {
    use watcher::Error::*;

    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        WatchError(status) => kube::Error::Api(status).into(),
        NoResourceVersion => ApiError::Unavailable,
    }
}
