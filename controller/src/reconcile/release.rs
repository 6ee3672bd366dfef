//! `Release`: attach the intents, keep checking, and store a receipt before the first Ready.

use std::time::Duration;

use jiff::Timestamp;
use runwitness_cloudrun::Purpose;
use runwitness_core::{
    Consequence,
    Diagnostic::{CheckOverdue, Internal, ReceiptNotStored, Suspended},
    Problem,
    base::{names::Digest, units},
    deploy::service::ServiceIntent,
    job::{intent::Intent, job_set::JobSet},
    observation::record::{Record, name_of},
    proof::{
        Judged,
        receipt::{ObjectRef, Statement},
    },
    release::{Declared, IntentRef, status as release_status, timing},
    source::release::Release,
    status::{JOBS_ON_TIME, Report, is_requested},
    witness::{findings::Findings, watch::Watch},
};
use runwitness_crds::{ConditionStatus, Kind, ReleaseSpec, ReleaseState, ReleaseStatus as Status};

use super::{
    Outcome, Pass, Reconcile,
    context::Inputs,
    release_check::{Check, Known, Question},
};
use crate::{
    cluster::{ApiError, Object},
    runtime::background::Background,
    signing::receipt_file,
    telemetry::log_receipt,
};

/// How long a new or edited Release's status may wait for its first check, which saves one write of two.
const FIRST_CHECK_GRACE: Duration = Duration::from_secs(1);

/// The checks of one generation of one release, since this process began them.
pub struct Checks {
    /// The subject, the generation and any request for a check. When one changes, the checks begin anew.
    question: (Digest, i64, Option<String>),
    /// It may still be waiting for its time.
    next_check: Option<Background<Check>>,
    /// When the last check ended, or else when the checks began.
    checked_at: Timestamp,
    has_checked: bool,
    /// When Google last showed that the result holds.
    confirmed_at: Option<Timestamp>,
    failures: u32,
    look_again_at: Timestamp,
    /// What to do with the status, until it is written.
    unwritten: Option<Unwritten>,
    /// A fingerprint that is not enough by itself, and so is not stored.
    watched: Option<(String, Watch)>,
}

enum Unwritten {
    Findings(Box<Findings>, String),
    Failure(Problem),
}

impl Reconcile for ReleaseSpec {
    type Memory = Option<Checks>;

    async fn reconcile(
        self,
        pass: &mut Pass<'_>,
        status: &mut Status,
        memory: &mut Option<Checks>,
    ) -> Result<Outcome, ApiError> {
        let mut inputs = Inputs::after(&status.inputs);
        let resolved = resolve(&self, pass, &mut inputs).await?;
        status.inputs = inputs.used;
        let (declared, release) = match resolved {
            Ok(resolved) => resolved,
            Err(problem) => {
                *memory = None;
                return Ok(Outcome::Write(release_status::unchecked(status, &problem)));
            }
        };
        let (subject, generation) = (declared.subject(&self), pass.object.generation);
        release_status::begin(status, &subject, &self.image, generation, pass.now);
        let question = (subject, generation, pass.object.requested_at.clone());
        memory.take_if(|checks| checks.question != question);
        let checks = memory.get_or_insert_with(|| Checks::begin(question, &declared, pass.now));

        checks.take_in_result(pass, &declared);
        checks.record(pass, &release, status).await?;
        checks.expire(pass, &declared, status);
        checks.start_next(pass, &declared, release, status);

        let grace_ends = units::after(checks.checked_at, FIRST_CHECK_GRACE);
        if !checks.has_checked
            && status.common.observed_generation != Some(generation)
            && pass.now < grace_ends
        {
            pass.wake_at(grace_ends);
            return Ok(Outcome::Postpone);
        }
        let (report, next_change) = release_status::report(status, &declared, pass.now);
        next_change.inspect(|time| pass.wake_at(*time));
        Ok(Outcome::Write(if checks.has_checked { report } else { report.provisional() }))
    }

    fn unreadable(status: &mut Status, problem: Problem) -> Report {
        status.inputs.clear();
        release_status::unchecked(status, &problem)
    }

    async fn after_write(
        pass: &Pass<'_>,
        previous: &Status,
        status: &Status,
        memory: &mut Option<Checks>,
    ) -> Result<(), ApiError> {
        memory.iter_mut().for_each(|checks| checks.unwritten = None);
        let late = |status: &Status| {
            status.common.condition(JOBS_ON_TIME).filter(|it| it.status == ConditionStatus::False).cloned()
        };
        if let (None, Some(condition)) = (late(previous), late(status)) {
            pass.context.events.publish(&pass.object, &condition.reason, &condition.message, true);
        }
        Ok(())
    }
}

/// The release to check, or why there is none.
async fn resolve(
    spec: &ReleaseSpec,
    pass: &Pass<'_>,
    inputs: &mut Inputs,
) -> Result<Result<(Declared, Release), Problem>, ApiError> {
    let mut declared = match Declared::validate(spec) {
        Ok(declared) => declared,
        Err(problems) => return Ok(Err(problems.first().clone())),
    };
    let mut usable =
        declared.require_digests().and(if spec.suspend { Err(Suspended.into()) } else { Ok(()) });
    for to in declared.intents.clone() {
        usable = usable.and(attach(&mut declared, &to, pass, inputs).await?);
    }
    let release =
        usable.and_then(|()| declared.to_release(&pass.context.google.ignored).map_err(|_| Internal.into()));
    Ok(release.map(|release| (declared, release)))
}

async fn attach(
    declared: &mut Declared,
    to: &IntentRef,
    pass: &Pass<'_>,
    inputs: &mut Inputs,
) -> Result<Result<(), Problem>, ApiError> {
    let object = inputs.find(pass, to.kind, &to.name).await?;
    let attached = if to.kind == Kind::ServiceIntent {
        let intent = object.and_then(|object| ServiceIntent::validate(&object.spec().ok()?).ok());
        intent.map(|intent| declared.attach_service(to, &intent))
    } else {
        let intent = object.and_then(|object| Intent::validate(&to.name, &object.spec().ok()?).ok());
        let profile = match intent.as_ref().and_then(Intent::profile) {
            Some(name) => inputs.find(pass, Kind::BindingProfile, name).await?,
            None => None,
        };
        let jobs = intent
            .and_then(|intent| JobSet::of(profile.as_deref().and_then(Object::profile), vec![intent]).ok());
        jobs.map(|jobs| declared.attach_job(to, &jobs))
    };
    Ok(attached.unwrap_or_else(|| Err(to.is_absent())))
}

fn next_look(declared: &Declared, now: Timestamp) -> Timestamp {
    let share = fastrand::u32(timing::INTERVALS_BETWEEN_LOOKS / 2..=timing::INTERVALS_BETWEEN_LOOKS);
    units::after(now, declared.interval.saturating_mul(share))
}

impl Checks {
    fn begin(question: (Digest, i64, Option<String>), declared: &Declared, now: Timestamp) -> Self {
        Self {
            question,
            next_check: None,
            checked_at: now,
            has_checked: false,
            confirmed_at: None,
            failures: 0,
            look_again_at: next_look(declared, now),
            unwritten: None,
            watched: None,
        }
    }

    fn take_in_result(&mut self, pass: &Pass<'_>, declared: &Declared) {
        let Some(Ok(check)) = Background::finished(&mut self.next_check) else { return };
        (self.checked_at, self.has_checked) = (pass.now, true);
        match check {
            Check::Unread(problem) => {
                self.failures = self.failures.saturating_add(1);
                // A result from before a restart is of unknown age, so it outlives no failed read.
                if problem.consequence() != Consequence::Retry || self.confirmed_at.is_none() {
                    (self.unwritten, self.watched, self.confirmed_at) =
                        (Some(Unwritten::Failure(problem)), None, None);
                }
                return;
            }
            Check::Unchanged => self.failures = 0,
            Check::Looked { findings, fingerprint } => {
                (self.unwritten, self.look_again_at) =
                    (Some(Unwritten::Findings(findings, fingerprint)), next_look(declared, pass.now));
            }
        }
        self.confirmed_at = Some(pass.now);
        pass.context.cache.note_check(&pass.object.key, pass.now);
    }

    async fn record(
        &mut self,
        pass: &Pass<'_>,
        release: &Release,
        status: &mut Status,
    ) -> Result<(), ApiError> {
        let (findings, fingerprint) = match &self.unwritten {
            None => return Ok(()),
            Some(Unwritten::Failure(problem)) => {
                release_status::record_failure(status, problem);
                return Ok(());
            }
            Some(Unwritten::Findings(findings, fingerprint)) => (findings, fingerprint),
        };
        let judged = Judged::of(release, findings);
        let watch = if release_status::has_failed_read(&judged) { None } else { findings.watch.as_ref() };
        release_status::record(
            status,
            &judged,
            watch.filter(|watch| watch.is_of_members_alone()).map(|_| fingerprint.clone()),
        );
        self.watched = watch
            .filter(|watch| !watch.is_of_members_alone())
            .map(|watch| (fingerprint.clone(), watch.clone()));
        self.failures =
            if release_status::has_failed_read(&judged) { self.failures.saturating_add(1) } else { 0 };
        if judged.decision.is_proven() && status.receipt.is_none() {
            match store_receipt(pass, &judged, &self.question.0).await {
                Ok(name) => status.receipt = Some(name),
                Err(error) if error.is_refusal() => {
                    (self.watched, self.failures) = (None, 2);
                    release_status::record_failure(status, &ReceiptNotStored.into());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Withdraws a result that no read has confirmed for too long.
    fn expire(&mut self, pass: &mut Pass<'_>, declared: &Declared, status: &mut Status) {
        if status.last_check.as_ref().is_none_or(|check| check.state == ReleaseState::Unknown) {
            return;
        }
        let expiry = units::after(
            self.confirmed_at.unwrap_or(self.checked_at),
            declared.interval.saturating_mul(timing::MISSED_INTERVALS),
        );
        if pass.now < expiry {
            return pass.wake_at(expiry);
        }
        // A check that is under way may find the fingerprint unchanged, and there is no result left to confirm.
        (self.confirmed_at, self.watched, self.next_check, self.unwritten) = (None, None, None, None);
        release_status::record_failure(status, &CheckOverdue.into());
    }

    /// The check waits for its time by itself. If it needed a worker to begin, a backlog of writes would make proven
    /// Releases overdue, and proving those again would keep the backlog up for good.
    fn start_next(&mut self, pass: &Pass<'_>, declared: &Declared, release: Release, status: &Status) {
        if self.next_check.is_some() {
            return;
        }
        let period = timing::period(declared, status, self.failures, pass.now);
        let due_at = timing::next_tick(declared, period, self.checked_at);
        let start_at = if self.has_checked { due_at } else { pass.now };
        let is_asked_for = is_requested(&status.common, pass.object.requested_at.as_deref());
        let stored = status.last_check.as_ref().and_then(|check| check.fingerprint.clone());
        let known = match (stored, self.watched.clone()) {
            _ if is_asked_for || self.look_again_at <= pass.now => Known::Nothing,
            (Some(fingerprint), _) => Known::Fingerprint(fingerprint),
            (None, Some((fingerprint, watch))) => Known::FingerprintAnd(fingerprint, watch),
            (None, None) => Known::Nothing,
        };
        // The first checks after a restart share a list too, though none of them is at a tick.
        let tick = if self.has_checked { due_at } else { units::whole_second(pass.now) };
        let purpose = if period <= timing::POLL { Purpose::Observation } else { Purpose::Routine };
        let question = Question {
            release,
            seen: status.seen_earlier.clone(),
            known,
            tick: (!is_asked_for).then_some((period, tick)),
        };
        self.next_check = Some(pass.read(purpose, async move |reader| {
            tokio::time::sleep(units::until(Timestamp::now(), start_at)).await;
            // Boxed, so that thousands of checks that have not begun stay small.
            Box::pin(question.ask(reader)).await
        }));
    }
}

/// It gives the name of the ExecutionReceipt.
async fn store_receipt(pass: &Pass<'_>, judged: &Judged<'_>, subject: &Digest) -> Result<String, ApiError> {
    let (Pass { context, object, .. }, key) = (pass, &pass.object.key);
    let unfit = ApiError::Refused(422);
    let mut statement = Statement::of_release(judged, pass.now).ok_or(unfit)?;
    statement.predicate.release =
        Some(ObjectRef { namespace: key.namespace.to_string(), name: key.name.to_string() });
    let record =
        receipt_file(&statement, context.signing_key.as_ref()).and_then(Record::read).map_err(|_| unfit)?;
    let name =
        name_of(&key.name, &Digest::of(format!("{} {} {subject}", object.uid, object.generation).as_bytes()));
    let stored = match context.cluster.create_receipt_once(&key.namespace, &name, &record).await? {
        true => record,
        false => context.cluster.receipt(&key.namespace, &name).await?.ok_or(ApiError::Conflict)?,
    };
    log_receipt(&key.to_string(), &stored.text);
    Ok(name)
}
