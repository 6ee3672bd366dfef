//! A seeded model of an intent and its observation, under random edits, binds, replies, restarts and lost writes.

use std::sync::LazyLock;

use jiff::Timestamp;
use runwitness_core::{
    bundle::{Bundle, retention},
    google::{recording::Recording, reply::ReadError},
    job::{format, status as job_status},
    observation::{
        lifecycle::{Action, Facts, Fetched, LiveIntent, Polling, Then, advance},
        proof::holds_intent,
    },
    status::READY,
    witness::execution::Reading,
};
use runwitness_crds::{ExecutionObservationSpec, ExecutionObservationStatus, Kind, MigrationJobIntentStatus};

use crate::prelude::*;

const CONFIGURATIONS: usize = 3;

fn args_of(configuration: usize) -> Value {
    json!([format!("configuration-{configuration}")])
}

static BUNDLES: LazyLock<Vec<Bundle>> = LazyLock::new(|| {
    let render = |configuration| {
        let intent = intent().with("/spec/args", args_of(configuration)).with("/spec/execution/tasks", 3);
        format::render(&loaded(&[profile(), intent]).release(None).unwrap())
    };
    (0..CONFIGURATIONS).map(render).collect()
});
static SUCCESS: LazyLock<Value> = LazyLock::new(|| fixture("execution"));

struct Run {
    configuration: usize,
    succeeds: bool,
    has_ended: bool,
}

#[derive(Clone, Copy, Debug)]
enum Answer {
    True,
    Unavailable,
    CutShort,
    HalfUpdated,
}

struct Model {
    now: Timestamp,
    declared: usize,
    /// The configuration that the intent's status was derived from.
    rendered: Option<usize>,
    intent: MigrationJobIntentStatus,
    cached_intent: MigrationJobIntentStatus,
    is_intent_ready: bool,
    runs: Vec<Run>,
    bound: Option<usize>,
    spec: ExecutionObservationSpec,
    generation: i64,
    stored: ExecutionObservationStatus,
    polling: Option<Polling>,
    wants_read: bool,
}

impl Model {
    fn new() -> Self {
        Self {
            now: Timestamp::from_second(1_800_000_000).unwrap(),
            declared: 0,
            rendered: None,
            intent: Default::default(),
            cached_intent: Default::default(),
            is_intent_ready: false,
            runs: Vec::new(),
            bound: None,
            spec: spec_of(&observation().with("/spec/timeout", "1000h").without("/spec/rules")),
            generation: 1,
            stored: Default::default(),
            polling: None,
            wants_read: false,
        }
    }

    fn name_of(run: usize) -> String {
        format!("{JOB}/executions/run-{run}")
    }

    fn bind(&mut self, run: usize) {
        if self.bound.replace(run) != Some(run) {
            self.spec.execution_resource_name = Some(Self::name_of(run));
            self.generation += 1;
        }
    }

    fn reconcile_intent(&mut self) {
        let bundle = &BUNDLES[self.declared];
        let name = retention::config_map_name(Kind::MigrationJobIntent, "migrate", &bundle.digest);
        retention::advance(&mut self.intent.bundles, bundle, name, REVISION, &[]);
        self.intent.common = job_status::not_compared(&mut self.intent, false).into_status(
            &Default::default(),
            1,
            None,
            self.now,
        );
        self.rendered = Some(self.declared);
        self.is_intent_ready = !holds_intent(&self.spec, &self.stored, &self.intent.bundles);
    }

    fn reconcile_observation(&mut self, write_lands: bool) {
        self.now += Duration::from_secs(2);
        let mut facts = Facts {
            spec: &self.spec,
            generation: self.generation,
            requested_at: None,
            stored: &self.stored,
            now: self.now,
            cached_intent: Some(self.cached_intent.clone()),
            intent_revision: Some(REVISION.into()),
            ignored: &Default::default(),
            live_intent: Fetched::NotAsked,
            unchanged_since: self.now,
            is_pinned_bundle_cached: true,
            bundle: Fetched::NotAsked,
            record: None,
            found: None,
        };
        let (mut status, report, then) = loop {
            match advance(&facts, &mut self.polling) {
                Action::FetchIntent => {
                    facts.live_intent =
                        Fetched::Found(LiveIntent { status: self.intent.clone(), is_current: None });
                }
                Action::FetchIntentAndProfile => {
                    let is_current = Some(self.rendered == Some(self.declared));
                    facts.live_intent =
                        Fetched::Found(LiveIntent { status: self.intent.clone(), is_current });
                }
                Action::FetchBundle(name) => {
                    let named = BUNDLES.iter().find(|bundle| name.ends_with(&bundle.digest.hex()[..12]));
                    facts.bundle = named.map(|bundle| bundle.files.clone()).into();
                }
                Action::FetchRecord(_) => facts.record = Some(Default::default()),
                Action::Write { status, report, then, .. } => break (status, report, then),
            }
        };
        self.wants_read = then == Then::Read;
        if write_lands {
            status.common = report.into_status(&self.stored.common, self.generation, None, self.now);
            self.stored = *status;
        }
    }

    fn reply(&self, run: usize, answer: Answer) -> Result<String, ReadError> {
        let Run { configuration, succeeds, has_ended } = self.runs[run];
        let mut reply = SUCCESS
            .clone()
            .with("/name", Self::name_of(run))
            .with("/template/containers/0/args", args_of(configuration));
        let running = json!({"type": "Completed", "state": "CONDITION_RECONCILING"});
        if !has_ended {
            reply = reply
                .without("/completionTime")
                .without("/succeededCount")
                .with("/conditions/1", running.clone());
        } else if !succeeds {
            let failed = json!({"type": "Completed", "state": "CONDITION_FAILED", "executionReason": "NON_ZERO_EXIT_CODE"});
            reply = reply.without("/succeededCount").with("/failedCount", 3).with("/conditions/1", failed);
        }
        match answer {
            Answer::True => Ok(reply.to_string()),
            Answer::Unavailable => Err(ReadError::Unavailable),
            Answer::CutShort => Ok(reply.to_string()[..200].to_owned()),
            Answer::HalfUpdated => Ok(reply.with("/conditions/1", running).to_string()),
        }
    }

    fn read(&mut self, answer: Answer) {
        let (true, Some(mut polling)) = (std::mem::take(&mut self.wants_read), self.polling.take()) else {
            return;
        };
        let run = polling.target.execution.rsplit('-').next().unwrap().parse().unwrap();
        let reply = self.reply(run, answer).map(String::into_bytes);
        polling.record(
            Reading::of_reply(&polling.target, &reply, &Default::default(), &Recording::default()).unwrap(),
            self.now,
        );
        self.polling = Some(polling);
    }

    fn is_observation_ready(&self) -> bool {
        self.stored.common.observed_generation == Some(self.generation) && self.stored.common.is_true(READY)
    }

    fn has_proved(&self, configuration: Option<usize>) -> bool {
        self.bound
            .map(|run| &self.runs[run])
            .is_some_and(|run| run.has_ended && run.succeeds && Some(run.configuration) == configuration)
    }

    fn step(&mut self, random: &mut fastrand::Rng) {
        match random.u8(..20) {
            0 => self.declared = random.usize(..CONFIGURATIONS),
            1 => {
                let configuration =
                    if random.u8(..4) == 0 { random.usize(..CONFIGURATIONS) } else { self.declared };
                self.runs.push(Run { configuration, succeeds: random.u8(..4) > 0, has_ended: random.bool() });
                self.bind(if random.u8(..4) == 0 {
                    random.usize(..self.runs.len())
                } else {
                    self.runs.len() - 1
                });
            }
            2 => self.runs.iter_mut().for_each(|run| run.has_ended = true),
            3 => self.polling = None,
            4..=6 => self.reconcile_intent(),
            7..=8 => self.cached_intent = self.intent.clone(),
            9..=12 => self.read(
                random
                    .choice([
                        Answer::True,
                        Answer::True,
                        Answer::Unavailable,
                        Answer::CutShort,
                        Answer::HalfUpdated,
                    ])
                    .unwrap(),
            ),
            _ => {
                let was_ready = self.is_observation_ready();
                self.reconcile_observation(random.u8(..5) > 0);
                assert!(
                    was_ready || !self.is_observation_ready() || self.has_proved(self.rendered),
                    "it became Ready on an earlier bundle"
                );
            }
        }
    }

    /// No more faults or edits.
    fn settle(&mut self) {
        self.runs.iter_mut().for_each(|run| run.has_ended = true);
        for _ in 0..8 {
            self.reconcile_intent();
            self.cached_intent = self.intent.clone();
            self.reconcile_observation(true);
            self.read(Answer::True);
        }
    }
}

#[test]
fn ready_means_a_success_on_the_newest_bundle_and_every_such_success_is_reached() {
    let (mut successes, mut superseded) = (0, 0);
    for seed in 0..400 {
        let (mut model, mut random) = (Model::new(), fastrand::Rng::with_seed(seed));
        for _ in 0..random.usize(20..120) {
            model.step(&mut random);
            let are_both_green = model.is_observation_ready()
                && model.is_intent_ready
                && model.rendered == Some(model.declared);
            assert!(!are_both_green || model.has_proved(Some(model.declared)), "seed {seed}: a false green");
        }
        model.settle();
        assert_eq!(
            model.is_observation_ready(),
            model.has_proved(Some(model.declared)),
            "seed {seed}: {:#}",
            json!(model.stored)
        );
        assert!(model.is_intent_ready, "seed {seed}");
        successes += usize::from(model.is_observation_ready());
        superseded += usize::from(model.stored.common.diagnostic_code.as_deref() == Some("RW130"));
    }
    assert!(successes > 50 && superseded > 10, "{successes} and {superseded}");
}
