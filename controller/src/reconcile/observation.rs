//! `ExecutionObservation`: fetches what the lifecycle asks for, and keeps its read under way.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_cloudrun::Purpose;
use runwitness_core::{
    Diagnostic::{ReceiptNotStored, Replaced},
    Problem,
    base::{names::Digest, units},
    bundle::retention,
    google::reply::ReadError,
    observation::{
        Observation,
        discovery::Wanted,
        lifecycle::{self, Action, Basis, Facts, Fetched, LiveIntent, Polling, Then},
        record, status as observation_status,
        status::Ended,
    },
    status::{Gate, Report},
    witness::execution::Reading,
};
use runwitness_crds::{
    ExecutionObservationSpec, ExecutionObservationStatus as Status, ExecutionState, Kind,
    MigrationJobIntentStatus, PreviousVerdict,
};

use super::{Outcome, Pass, Reconcile, discovery::Discovery, on_record::unlisted, receipts::LastReceipt};
use crate::{
    cluster::{ApiError, Cluster, Key, Namespaced},
    google::TimedReading,
    runtime::background::Background,
};

#[derive(Default)]
pub struct Memory {
    polling: Option<Polling>,
    running: Option<Background<TimedReading>>,
    /// What the running read was started for.
    running_for: Option<Basis>,
    last_receipt: LastReceipt,
    discovery: Discovery,
}

impl Reconcile for ExecutionObservationSpec {
    type Memory = Memory;

    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Status,
        memory: &mut Memory,
    ) -> Result<Outcome, ApiError> {
        memory.take_in_read(pass);
        let (object, context) = (pass.object.clone(), pass.context);
        let intent = object.key.sibling(Kind::MigrationJobIntent, &self.intent_ref.name);
        let stored = status.clone();
        let cached_intent = context.cache.get(&intent).filter(|intent| !intent.deleting);
        let found = memory.discovery.found();
        let mut facts = Facts {
            spec: &self,
            generation: object.generation,
            requested_at: object.requested_at.as_deref(),
            stored: &stored,
            now: pass.now,
            // The API server gives whole seconds.
            unchanged_since: object
                .edited_at
                .map_or(pass.now, |time| units::after(time, Duration::from_secs(1)).min(pass.now)),
            cached_intent: cached_intent.as_ref().map(|intent| intent.status()),
            intent_revision: cached_intent.as_ref().and_then(|intent| intent.source_revision()),
            ignored: &context.google.ignored,
            live_intent: Fetched::NotAsked,
            is_pinned_bundle_cached: is_pinned_bundle_cached(pass, &intent, &stored),
            bundle: Fetched::NotAsked,
            record: None,
            found: found.as_ref(),
        };
        let mut lock = None;
        let (mut report, then, finish) = loop {
            match lifecycle::advance(&facts, &mut memory.polling) {
                Action::FetchIntent => {
                    let live = context.cluster.object(&intent).await?;
                    facts.live_intent =
                        live.map(|it| LiveIntent { status: it.status(), is_current: None }).into()
                }
                Action::FetchIntentAndProfile => {
                    facts.live_intent = intent_and_profile(&context.cluster, &intent).await?.into()
                }
                Action::FetchBundle(name) => {
                    facts.bundle = context.cluster.files(&intent.namespace, &name).await?.into()
                }
                Action::FetchRecord(execution) => {
                    lock = Some(context.executions.lock(&intent.namespace, execution.short()).await);
                    let (label, name) =
                        (record::of_execution(&execution), format!("/executions/{}", execution.short()));
                    match pass.namespace().on_record(&label, &name).await {
                        Ok(record) => facts.record = Some(record),
                        Err(error) if error.is_refusal() => {
                            let report = observation_status::without_receipts(
                                status,
                                &self,
                                &unlisted(error),
                                pass.now,
                            );
                            return Ok(Outcome::WriteAndRetry(report));
                        }
                        Err(error) => return Err(error),
                    }
                }
                Action::Write { status: decided, report, then, finish } => {
                    *status = *decided;
                    break (report, then, finish.map(|finish| *finish));
                }
            }
        };

        memory.set_reading(then == Then::Read, pass);
        // Receipts outlive every subject.
        status.receipts.clone_from(&stored.receipts);
        if let Some(statement) = finish {
            match memory.last_receipt.store(pass, statement).await {
                Ok(digest) => observation_status::list_receipt(status, &digest, self.receipts_kept),
                Err(error) if error.is_refusal() => {
                    *status = stored.clone();
                    let report = observation_status::without_receipts(
                        status,
                        &self,
                        &ReceiptNotStored.into(),
                        pass.now,
                    );
                    return Ok(Outcome::WriteAndRetry(report));
                }
                Err(error) => return Err(error),
            }
        }

        drop(lock);

        let cached_intent = facts.cached_intent.as_ref();
        let asked = Wanted::of(&self, status, cached_intent)
            .and_then(|wanted| Some((wanted, Observation::validate(&self).ok()?, cached_intent?)));
        memory.discovery.pursue(pass, asked, status).await?;
        if report.gate == Gate::Waiting
            && let Some(obstacle) = memory.discovery.obstacle()
        {
            report = Report::new(Gate::Waiting, obstacle);
        }
        if let Then::WakeAt(due) = then {
            pass.wake_at(due);
        }
        Ok(if then == Then::TryAgainLater { Outcome::WriteAndRetry(report) } else { Outcome::Write(report) })
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        observation_status::invalid(status, &problem)
    }

    async fn after_write(
        pass: &Pass<'_>,
        previous: &Status,
        status: &Status,
        memory: &mut Memory,
    ) -> Result<(), ApiError> {
        for ended in observation_status::just_ended(previous, status) {
            match ended {
                Ended::Finished => {
                    announce(pass, status, memory.polling.as_ref().and_then(Polling::completed_at))
                }
                Ended::FinishedTooLate(verdict) => {
                    let mut finished = Status {
                        state: Some(verdict.state),
                        bundle_digest: verdict.bundle_digest.clone(),
                        ..previous.clone()
                    };
                    finished.common.diagnostic_code = Some(verdict.diagnostic_code.clone());
                    announce(pass, &finished, None);
                }
                Ended::Replaced(PreviousVerdict { execution_resource_name: execution, .. }) => {
                    pass.context.events.publish(
                        &pass.object,
                        Replaced.reason(),
                        &Replaced.at(execution).to_string(),
                        true,
                    );
                    tracing::warn!(object = %pass.object.key, execution, code = Replaced.code(), "replaced");
                }
            }
        }
        Ok(())
    }
}

impl Memory {
    fn is_reading_for_polling(&self) -> bool {
        self.polling.as_ref().is_some_and(|polling| self.running_for.as_ref() == Some(&polling.basis))
    }

    /// Hands a read that has ended to the polling that it was started for.
    fn take_in_read(&mut self, pass: &Pass<'_>) {
        let Some(ended) = Background::finished(&mut self.running) else { return };
        let TimedReading { reading, sent_at, is_shared } = ended.unwrap_or_else(|_| TimedReading {
            reading: Reading::failed(ReadError::Unavailable),
            sent_at: pass.now,
            is_shared: false,
        });
        if self.is_reading_for_polling()
            && let Some(polling) = &mut self.polling
        {
            polling.set_shared(is_shared);
            let verdict = polling.record(reading, sent_at);
            if !verdict.is_failed_read() {
                pass.context.cache.note_check(&pass.object.key, sent_at);
            }
        }
    }

    /// Starts a read, or cancels one that is no longer wanted.
    fn set_reading(&mut self, is_wanted: bool, pass: &Pass<'_>) {
        if !is_wanted || !self.is_reading_for_polling() {
            self.running = None;
        }
        if is_wanted
            && self.running.is_none()
            && let Some(polling) = &self.polling
        {
            let target = polling.target.clone();
            self.running = Some(
                pass.read(Purpose::Observation, async move |reader| reader.execution(&target, &[]).await),
            );
            self.running_for = Some(polling.basis.clone());
        }
    }
}

fn is_pinned_bundle_cached(pass: &Pass<'_>, intent: &Key, stored: &Status) -> bool {
    let Some(digest) = stored.bundle_digest.as_deref().and_then(Digest::parse) else { return false };
    let name = retention::config_map_name(intent.kind, &intent.name, &digest);
    pass.context.cache.bundles.has(&Namespaced::beside(intent, &name))
}

async fn intent_and_profile(cluster: &Cluster, key: &Key) -> Result<Option<LiveIntent>, ApiError> {
    let Some(intent) = cluster.object(key).await? else { return Ok(None) };
    let status: MigrationJobIntentStatus = intent.status();
    let is_current = cluster.has_current_status(&intent, &status.common, &status.bundles.inputs).await?;
    Ok(Some(LiveIntent { status, is_current: Some(is_current) }))
}

/// The audit record and the metrics of a finish.
fn announce(pass: &Pass<'_>, status: &Status, completed_at: Option<Timestamp>) {
    let metrics = &pass.context.metrics;
    let state = format!("{:?}", status.state.unwrap_or(ExecutionState::Unknown));
    let code = status.common.diagnostic_code.as_deref().unwrap_or_default();
    metrics.verdicts.with_label_values(&[&state, code]).inc();
    if let Some(completed_at) = completed_at {
        metrics.verdict_delay.observe(units::until(completed_at, Timestamp::now()).as_secs_f64());
    }
    tracing::info!(
        object = %pass.object.key,
        state,
        code,
        execution = status.execution_resource_name,
        execution_uid = status.execution_uid,
        source_revision = status.source_revision,
        bundle_digest = status.bundle_digest,
        configuration_matched = status.configuration_matched,
        "verdict",
    );
}
