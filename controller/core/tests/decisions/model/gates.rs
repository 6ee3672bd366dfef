//! Each gate, asked about one world.

use jiff::Timestamp;
use runwitness_core::{
    Diagnostic,
    base::names::{ExecutionName, ProjectId, Region},
    google::{evidence::survey::IgnoredFields, recording::concluded},
    job::runs::{Account, Accounting, Bundles},
    observation::{
        Observation,
        discovery::{Search, Wanted},
    },
    offline::{
        release::{MemberFlag, ReleaseFiles, ReleaseFlags, Source},
        reviewed::{Jobs, ReviewedJobs},
    },
    proof::{ClaimKind, Judged, Outcome, Verified, receipt::Statement},
    source::{
        asked::Asked, expectation::Expectation, images::GivenImage, overrides::AllowedOverrides,
        release::Release, scope::AuditRequest,
    },
    witness::{
        audit::{Audit, NamedJobs, RegionReading, ServiceAudit},
        execution::{ExecutionRef, Reading, Target},
        findings::Findings,
        history::LiveJob,
        later_runs::{LaterRuns, Success},
        look::Look,
    },
};
use runwitness_crds::{ExecutionObservationStatus, RunsStatus};

use super::{
    google::{Google, proxy, time},
    world::{Build, Settings, Time},
};
use crate::prelude::*;

/// One line of `prove`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Question {
    pub build: Build,
    pub by_tag: bool,
    pub percent: Option<u32>,
    pub before_traffic: bool,
    pub not_before: Option<Time>,
    pub allows_seed: bool,
    pub execution: Option<usize>,
    pub file: Option<Settings>,
}

pub struct Answer {
    pub findings: Findings,
    pub claims: Vec<(ClaimKind, Outcome)>,
    pub is_proven: bool,
    pub receipt: Option<Statement>,
}

impl Answer {
    /// Of two claims of a kind, it is the Job's.
    pub fn outcome(&self, kind: ClaimKind) -> Option<Outcome> {
        self.claims.iter().find(|(own, _)| *own == kind).map(|(_, outcome)| *outcome)
    }
}

fn here() -> Asked {
    Asked { project: ProjectId::parse(PROJECT), region: Region::parse(REGION), ..Asked::default() }
}

/// `None` if a tag cannot be looked up.
pub fn release_of(question: Question, google: &mut Google) -> Option<Release> {
    let app = if question.by_tag {
        format!("{REPOSITORY}:v{}", question.build)
    } else {
        google.image(question.build)
    };
    let mut asked = here();
    asked.images = [app]
        .into_iter()
        .chain(google.quirks.has_sidecar.then(proxy))
        .filter_map(|it| GivenImage::parse(&it))
        .collect();
    asked.rules.not_before = question.not_before.map(time);
    asked.allowed =
        AllowedOverrides::parse(&Vec::from_iter(question.allows_seed.then(|| "seed".into())), &[]).unwrap();
    let flags = ReleaseFlags {
        asked,
        jobs: Vec::from_iter(MemberFlag::parse(short(JOB))),
        services: Vec::from_iter(MemberFlag::parse(short(SERVICE))),
        execution: question.execution.map(|position| ExecutionRef::Short(format!("run-{position}"))),
        percent: question.percent,
        before_traffic: question.before_traffic,
        ..ReleaseFlags::default()
    };
    let files = ReleaseFiles {
        job: question.file.map(|it| ReviewedJobs::File(google.job_file(it))),
        services: Vec::new(),
    };
    let release = flags.resolve(&files, Source::Google, &Default::default()).unwrap().release;
    google.serve(|recording| concluded(release.pinned(recording))).ok().map(|(pinned, _)| pinned)
}

pub fn prove(question: Question, google: &mut Google) -> Option<Answer> {
    let (release, ignored) = (release_of(question, google)?, IgnoredFields::default());
    let mut look = Look::new(&release, &ignored);
    let findings = google.serve(|recording| look.advance(recording));
    let judged = Judged::of(&release, &findings);
    let receipt = Statement::of_release(&judged, time(google.world.now));
    assert!(!format!("{:?} {receipt:?}", findings.claims).contains("LEAKMARK"));
    Some(Answer {
        claims: judged.claims.iter().map(|(claim, _)| (claim.claim, claim.outcome)).collect(),
        is_proven: judged.decision.is_proven(),
        findings: findings.clone(),
        receipt,
    })
}

/// The receipts go through their file's form.
pub fn verifies(receipts: &[&Value], question: Question, google: &mut Google) -> bool {
    let statements =
        receipts.iter().filter_map(|receipt| serde_json::from_value::<Statement>((*receipt).clone()).ok());
    let testimonies: Vec<_> = statements.map(|statement| statement.testimony()).collect();
    let release = release_of(Question { by_tag: false, ..question }, google).unwrap();
    Verified::of(&release, &testimonies, None).decision.is_proven()
}

fn expectation(file: Settings, google: &Google) -> Expectation {
    let reviewed = ReviewedJobs::File(google.job_file(file));
    reviewed.resolve(&here(), Jobs::One, &Default::default()).unwrap().expectations.remove(0)
}

/// What `observe-execution` and an observation make of one read of a run.
pub fn observe(position: usize, file: Settings, google: &mut Google) -> Diagnostic {
    let name = ExecutionName::parse(&format!("{JOB}/executions/run-{position}")).unwrap();
    let (target, ignored) = (Target::new(expectation(file, google), name).unwrap(), IgnoredFields::default());
    let reading = google.serve(|recording| {
        Reading::of_reply(&target, recording.reply(target.request())?, &ignored, recording)
    });
    let Some(success) = Success::of(&reading, &target) else { return reading.verdict().problem.diagnostic };
    let mut later = LaterRuns::new(&success, None, &ignored);
    google.serve(|recording| later.advance(recording)).map_or(Diagnostic::Succeeded, |doubt| doubt.diagnostic)
}

/// The run that `discover` takes. `set_at` is given for a commit that changes neither image nor configuration.
pub fn discover(file: Settings, set_at: Option<Time>, google: &mut Google) -> Option<usize> {
    let spec = spec_of(&observation().with("/spec/discover", true));
    let rendered = json!({"type": "Rendered", "status": "True", "reason": "Rendered", "message": "", "lastTransitionTime": "", "observedGeneration": 1});
    let bundle =
        json!({"digest": digest(""), "configMapName": "bundle", "sourceRevision": REVISION, "artifacts": []});
    let intent = serde_json::from_value(json!({"conditions": [rendered], "bundle": bundle})).unwrap();
    let status = ExecutionObservationStatus {
        revision_set_at: Some(time(set_at.unwrap_or(0)).to_string()),
        ..Default::default()
    };
    let (wanted, job) = (Wanted::of(&spec, &status, Some(&intent)).unwrap(), expectation(file, google).job);
    let of_other_commits = Vec::from_iter(set_at.map(|_| job.clone()));
    let search =
        Search::new(&wanted, &Observation::validate(&spec).unwrap(), &status, job, &of_other_commits)
            .unwrap();

    let ignored = IgnoredFields::default();
    let mut reader = google.serve(|recording| concluded(search.reader(&ignored, recording))).ok()?;
    let found = google.serve(|recording| {
        concluded(reader.answer(recording, |history| search.choose(history, &Default::default(), &status)))
    });
    found.ok()?.execution?.short().strip_prefix("run-")?.parse().ok()
}

pub fn audit(google: &mut Google) -> Audit {
    let (jobs, services) = (vec![short(JOB).into()], vec![short(SERVICE).into()]);
    let scopes = AuditRequest { jobs, services, ..AuditRequest::default() }.resolve(&[], &here()).unwrap();
    let (scope, ignored) = (&scopes[0], IgnoredFields::default());
    let mut of_job = NamedJobs::of(scope).into_audits(&ignored).next().unwrap();
    let job = google.serve(|recording| of_job.advance(&Default::default(), recording));
    let mut of_service = ServiceAudit::of_named(&scope.services[0]);
    let service = google.serve(|recording| of_service.advance(None, &ignored, recording));
    Audit::of(vec![RegionReading::of(scope, vec![job], vec![service], Vec::new())], Timestamp::MAX)
}

/// One check of an intent that declares `file`.
pub fn account_for_runs(runs: &mut RunsStatus, file: Settings, google: &mut Google) {
    let (current, ignored) = (expectation(file, google).job, IgnoredFields::default());
    let bundle = format!("{file:?}");
    let account = Account { stored: runs.clone(), current_bundle: bundle.clone(), oldest_bundle: bundle };
    let job = LiveJob::of(&current.place, &google.job()).unwrap();
    let accounted = account.without_list(&job.tally).unwrap_or_else(|| {
        let mut accounting =
            Accounting::new(&account, job, Bundles { current: &current, earlier: &[], ignored: &ignored });
        google.serve(|recording| accounting.advance(recording))
    });
    accounted.record_in(runs);
}

pub fn ledger_from(since: Timestamp) -> RunsStatus {
    let mut runs = None;
    runwitness_core::job::runs::open_ledger(&mut runs, JOB, since).clone()
}
