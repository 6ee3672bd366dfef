//! A running `runwitness run`.

use std::{
    ops::{Deref, DerefMut},
    path::PathBuf,
    process::Command,
};

use serde_json::Value;

use crate::{checks, kube::Answer, process::Daemon, runtime, text, until};

pub struct Controller {
    daemon: Daemon,
    pub address: String,
}

impl Controller {
    /// Starts it, and waits until it serves its probes.
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let mut daemon = Daemon::start(command, log);
        let started = daemon
            .until("its first log line", |it| serde_json::from_str::<Value>(it.log().lines().next()?).ok());
        Self { daemon, address: text(&started["address"]).into() }
    }

    pub fn get(&self, path: &str) -> Answer<String> {
        http_get(&format!("http://{}{path}", self.address))
    }

    pub fn is_ready(&self) -> bool {
        self.get("/readyz").status == 200
    }

    pub fn metrics(&self) -> String {
        let page = self.get("/metrics").body;
        checks::no_leak("the metrics", &page);
        page
    }

    /// The sum of the series whose line holds each of these parts.
    pub fn metric(&self, parts: &[&str]) -> f64 {
        let page = self.metrics();
        let series = page
            .lines()
            .filter(|line| !line.starts_with('#') && parts.iter().all(|part| line.contains(part)));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// How many reconciles of this kind have ended.
    pub fn reconciles(&self, kind: &str) -> f64 {
        self.metric(&["reconcile_total", kind])
    }

    /// Makes a change, and waits until a reconcile of this kind has ended after it.
    #[track_caller]
    pub fn reconciles_after(&self, kind: &str, change: impl FnOnce()) {
        change();
        let before = self.reconciles(kind);
        until("another reconcile", || self.reconciles(kind) > before);
    }

    /// Waits until this process has had an answer from Google about an object of this kind, and has acted on it.
    #[track_caller]
    pub fn has_checked(&self, kind: &str) {
        // The first reconcile starts the read, and the second gets its answer.
        until("a check", || {
            self.metric(&["last_check_timestamp", kind]) > 0.0 && self.reconciles(kind) >= 2.0
        });
    }

    /// The log records with this message.
    pub fn records(&self, message: &str) -> Vec<Value> {
        let log = self.log();
        let records = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        records.filter(|record| record["message"] == message).collect()
    }
}

pub fn http_get(url: &str) -> Answer<String> {
    let client =
        reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(std::time::Duration::from_secs(30));
    runtime().block_on(async {
        let Ok(reply) = client.build().unwrap().get(url).send().await else { return Answer::default() };
        Answer { status: reply.status().as_u16(), body: reply.text().await.unwrap_or_default() }
    })
}

impl Deref for Controller {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.daemon
    }
}

impl DerefMut for Controller {
    fn deref_mut(&mut self) -> &mut Daemon {
        &mut self.daemon
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if !std::thread::panicking() && self.ended().is_none() {
            self.metrics();
        }
    }
}
