//! The one policy, as each gate asks it.

use jiff::Timestamp;
use runwitness_core::{
    base::names::{ExecutionName, ProjectId, Region, SourceRevision},
    google::reply::ReadError,
    observation::{proof::decide_requirement, status::is_proven},
    offline::{
        release::{MemberFlag, ReleaseFiles, ReleaseFlags, Source},
        reviewed::{Jobs, ReviewedJobs},
    },
    proof::{
        Decision, Demand, EvidenceSource, Outcome, Policy, Testimony, Verified,
        receipt::{Receipt, Statement},
    },
    source::{asked::Asked, expectation::Expectation, images::GivenImage},
    witness::execution::{Reading, Target},
};

use crate::prelude::*;

fn migration() -> Vec<Value> {
    let observation = observation().with("/spec/rules/startedBy/-", "pipeline@*");
    vec![profile(), intent().with("/spec/execution/tasks", 3), observation]
}

fn expectation() -> Expectation {
    let reviewed = ReviewedJobs::Manifests(Box::new(loaded(&migration())));
    reviewed.resolve(&Asked::default(), Jobs::One, &Default::default()).unwrap().expectations.remove(0)
}

fn success() -> Value {
    fixture("execution").with("/creator", "pipeline@demo-project.iam.gserviceaccount.com")
}

fn receipt_of(reply: &Value, source: EvidenceSource) -> Value {
    let target = Target::new(expectation(), ExecutionName::parse(text(&reply["name"])).unwrap()).unwrap();
    let read =
        |recording: &_| Reading::of_document(&target, &Ok(reply.clone()), &Default::default(), recording);
    let verdict = decide(read, |_| Err(ReadError::NotFound)).into_verdict();
    json!(Statement::of_verdict(&target, Some("uid"), &verdict, source, Timestamp::UNIX_EPOCH))
}

fn receipt() -> Value {
    receipt_of(&success(), EvidenceSource::Live)
}

fn testimonies(receipt: &Value) -> Vec<Testimony> {
    let read = Receipt::read(receipt.to_string().as_bytes()).and_then(|receipt| receipt.unverified());
    read.iter().map(Statement::testimony).collect()
}

fn by_place() -> Asked {
    Asked {
        project: ProjectId::parse(PROJECT),
        region: Region::parse(REGION),
        job: Some("orders-migrate".into()),
        images: GivenImage::parse(IMAGE).into_iter().collect(),
        ..Asked::default()
    }
}

type Gate = Box<dyn Fn(&[Testimony]) -> Decision>;

fn gate(policy: Policy) -> Gate {
    Box::new(move |testimonies| policy.decide(testimonies))
}

fn verify_receipt(asked: Asked, job: Option<ReviewedJobs>) -> Result<Gate, String> {
    let jobs = asked.job.iter().filter_map(|job| MemberFlag::parse(job)).collect();
    let (flags, files) =
        (ReleaseFlags { asked, jobs, ..Default::default() }, ReleaseFiles { job, services: Vec::new() });
    let resolved = flags.resolve(&files, Source::Receipts, &Default::default());
    let release = resolved.map_err(|problems| problems.first().to_string())?.release;
    Ok(Box::new(move |testimonies| Verified::of(&release, testimonies, None).decision))
}

fn plan_policy(manifests: &[Value], service: Value) -> Gate {
    let service = service.with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}}));
    let all = loaded(&[manifests, &[service]].concat());
    gate(all.requirement(all.services.iter().next().unwrap(), "migrate").unwrap().policy)
}

/// Each gate that takes a receipt, told all that it can be told, and the facts that it alone is not told.
fn gates() -> Vec<(&'static str, Gate, Vec<&'static str>)> {
    let told_all = Asked {
        source_revision: SourceRevision::parse(REVISION),
        environment: runwitness_core::base::names::Environment::parse("staging"),
        ..by_place()
    };
    let (starter, reuse, name) =
        ("/predicate/startedBy", "/predicate/rules/reuse", "/predicate/logicalJobId");
    vec![
        (
            "observe-execution",
            gate(Policy::new(Demand::of_expectation(&expectation()))),
            vec![starter, reuse, name],
        ),
        (
            "verify-receipt of manifests",
            verify_receipt(Asked::default(), Some(ReviewedJobs::Manifests(Box::new(loaded(&migration())))))
                .unwrap(),
            vec![starter, reuse, name],
        ),
        ("verify-receipt of a place", verify_receipt(told_all, None).unwrap(), vec![starter, name]),
        ("plan with the migration", plan_policy(&migration(), service()), vec![name]),
        ("plan without it", plan_policy(&[], service()), vec![starter, reuse]),
    ]
}

/// What a receipt says for people, and no gate rests on. In a signed one, the signature covers these too.
fn only_informs(pointer: &str) -> bool {
    let informing = [
        "diagnosticCode",
        "providerOutcome",
        "execution/uid",
        "createdAt",
        "startedAt",
        "completedAt",
        "finishedAt",
        "logUrl",
        "evidence",
        "evidenceDigest",
        "rules/startedBy/0/0",
        "claims/1/reviewed/kind",
    ];
    informing.iter().any(|field| pointer.strip_prefix("/predicate/") == Some(field))
}

/// Another value of the same kind, or none.
fn other_value(value: &Value, random: &mut fastrand::Rng) -> Value {
    let words =
        ["Refuted", "Unknown", "NotChecked", "Failed", "Running", "saved", "Allow", "order", "serving"];
    match (value, random.u8(..4)) {
        (_, 0) => Value::Null,
        (Value::Bool(set), _) => json!(!set),
        (_, 1) => json!(random.choice(words)),
        (_, 2) => json!(format!("x{}", text(value))),
        _ => json!(text(value).replace(['a', 'e', 'i', 'o'], "b")),
    }
}

#[test]
fn unchanged_a_receipt_passes_every_gate() {
    for (gate, policy, _) in gates() {
        assert_eq!(policy(&testimonies(&receipt())), Decision::Proven, "{gate}");
    }
}

#[test]
fn with_any_one_fact_changed_or_removed_a_receipt_passes_no_gate() {
    let (receipt, gates, mut random) = (receipt(), gates(), fastrand::Rng::with_seed(17));
    let facts: Vec<_> = leaves(&receipt).into_iter().filter(|(pointer, _)| !only_informs(pointer)).collect();
    assert!(facts.len() >= 20, "{}", facts.len());
    for (pointer, value) in facts.iter().cycle().take(facts.len() * 24) {
        let other = other_value(value, &mut random);
        // The rule that the receipt was made with vouches for a starter that is left out.
        if pointer == "/predicate/startedBy" && other.is_null() {
            continue;
        }
        let changed = testimonies(&receipt.clone().with(pointer, other.clone()));
        for (gate, policy, _) in gates.iter().filter(|(.., untold)| !untold.contains(&pointer.as_str())) {
            assert!(other == *value || !policy(&changed).is_proven(), "{gate} passes {pointer} = {other}");
        }
    }
}

fn status() -> Value {
    json!({
        "state": "Succeeded", "configurationMatched": true, "finishedAt": "2026-10-24T15:04:05Z",
        "executionResourceName": success()["name"], "sourceRevision": REVISION,
    })
}

#[test]
fn with_any_one_fact_changed_or_removed_a_status_is_not_ready_and_satisfies_no_requirement() {
    let (job, mut random) = (expectation().job, fastrand::Rng::with_seed(17));
    let gates = |status: Value| match serde_json::from_value(status) {
        Ok(status) => {
            let status = runwitness_crds::ExecutionObservationStatus {
                bundle_digest: Some(digest("bundle")),
                ..status
            };
            let bundle = runwitness_crds::BundleRef {
                digest: digest("bundle"),
                config_map_name: String::new(),
                source_revision: REVISION.into(),
            };
            let verdict = Testimony::of_status(&status, &job.images());
            [
                is_proven(&status),
                decide_requirement(verdict, &bundle, REVISION, vec![IMAGE.into()]).is_proven(),
            ]
        }
        Err(_) => [false; 2],
    };
    assert_eq!(gates(status()), [true; 2]);
    for (pointer, value) in leaves(&status()).iter().cycle().take(100) {
        let other = if pointer == "/finishedAt" { Value::Null } else { other_value(value, &mut random) };
        // Ready is about the status's own revision, whichever that is.
        let is_ready = pointer == "/sourceRevision";
        assert!(
            other == *value || gates(status().with(pointer, other.clone())) == [is_ready, false],
            "{pointer} = {other}"
        );
    }
}

fn is_refused(gate: Gate, receipt: Value, reason: &str) {
    let decision = gate(&testimonies(&receipt));
    assert!(decision.reasons().iter().any(|given| given.contains(reason)), "{decision:?}");
}

fn told(change: impl FnOnce(&mut Asked)) -> Gate {
    let mut asked = by_place();
    change(&mut asked);
    verify_receipt(asked, None).unwrap()
}

fn failure() -> Value {
    let failed =
        json!({"type": "Completed", "state": "CONDITION_FAILED", "executionReason": "NON_ZERO_EXIT_CODE"});
    success().without("/succeededCount").with("/failedCount", 3).with("/conditions/1", failed)
}

/// Written by release 0.1.0.
fn version_1(file: &str) -> Value {
    serde_json::from_str(&read(repository("tests/fixtures/predicate-v1").join(file))).unwrap()
}

cases! { is_refused:
    another_project: told(|asked| asked.project = ProjectId::parse("orders-prod")), receipt(), "not orders-prod";
    another_region: told(|asked| asked.region = Region::parse("europe-west1")), receipt(), "not europe-west1";
    another_job: told(|asked| asked.job = Some("seed".into())), receipt(), "not jobs/seed";
    another_image: told(|asked| asked.images[0].image = image("other")), receipt(), "another image";
    another_revision: told(|asked| asked.source_revision = SourceRevision::parse(NEXT_REVISION)), receipt(), "for the revision";
    a_failure: told(|_| {}), receipt_of(&failure(), EvidenceSource::Live), "its verdict is Failed";
    a_saved_reply: told(|_| {}), receipt_of(&success(), EvidenceSource::Saved), "saved reply";
    another_stage: plan_policy(&[], service().with("/spec/stage", "production")), receipt(), "not production";
    no_environment: plan_policy(&[], service()), receipt().without("/predicate/environment"), "names no environment";
    another_build_in_the_service: plan_policy(&migration(), service().with("/spec/service/image", image("other"))), receipt(), "another build";
    another_build_in_a_sidecar: plan_policy(&[], service().with("/spec/service/sidecars/worker/image", image("other"))), receipt(), "another build";
    another_bundle: plan_policy(&[profile(), intent(), observation()], service()), receipt(), "about the configuration";
    standard_evidence_where_strict_is_asked_for: plan_policy(&[&migration()[..2], &[observation().with("/spec/evidence", "Strict")]].concat(), service()), receipt(), "Strict";
    version_1_of_another_image: told(|asked| asked.images[0].image = image("other")), version_1("signed.json"), "another image";
    version_1_with_no_environment: plan_policy(&[], service()), version_1("signed.json"), "names no environment";
    version_1_that_may_rest_on_a_saved_reply: told(|_| {}), version_1("unsigned.json"), "observe again";
    version_1_of_a_failure: told(|_| {}), version_1("failure.json"), "its verdict is Failed";
}

#[test]
fn version_1_proves_what_it_records() {
    assert_eq!(told(|_| {})(&testimonies(&version_1("signed.json"))), Decision::Proven);
}

#[test]
fn no_receipt_at_all_proves_nothing() {
    assert!(matches!(told(|_| {})(&[]), Decision::Unknown(_)));
    assert!(Policy::of_all([]).is_none());
}

#[test]
fn a_service_of_another_repository_needs_no_equal_digest() {
    let web = service().with("/spec/service/image", image("web").replace("apps/orders", "apps/web"));
    assert_eq!(plan_policy(&migration(), web)(&testimonies(&receipt())), Decision::Proven);
}

#[test]
fn verify_receipt_must_be_told_where_and_which_release() {
    type Omission = fn(&mut Asked);
    let lacking: [(&str, Omission); 4] = [
        ("--project", |asked| asked.project = None),
        ("--region", |asked| asked.region = None),
        ("--job", |asked| asked.job = None),
        ("--image", |asked| asked.images.clear()),
    ];
    for (flag, remove) in lacking {
        let mut asked = by_place();
        remove(&mut asked);
        assert!(verify_receipt(asked, None).err().unwrap().contains(flag), "{flag}");
    }
}

#[test]
fn a_mismatch_refutes_by_its_paths_and_is_never_signed() {
    let receipt = receipt_of(
        &success().with("/template/containers/0/args", json!(["LEAKMARK-flush"])),
        EvidenceSource::Live,
    );
    let statement: Statement = serde_json::from_value(receipt.clone()).unwrap();
    let configuration = &statement.predicate.claims[1];
    assert_eq!(
        (configuration.outcome, &configuration.fields[..]),
        (Outcome::Refuted, &["args".to_owned()][..])
    );
    assert!(!statement.may_be_signed() && !receipt.to_string().contains("LEAKMARK"));
}

#[test]
fn only_a_success_that_was_read_from_google_is_signed() {
    let may_be_signed = |receipt| serde_json::from_value::<Statement>(receipt).unwrap().may_be_signed();
    assert!(may_be_signed(receipt()));
    assert!(!may_be_signed(receipt_of(&success(), EvidenceSource::Saved)));
    assert!(!may_be_signed(receipt_of(&failure(), EvidenceSource::Live)));
}

#[test]
fn a_job_form_bundle_keeps_the_bytes_that_receipts_are_about() {
    let folder = repository("tests/fixtures/predicate-v1");
    let release = loaded(&yaml(&read(folder.join("manifests.yaml")))).release(None).unwrap();
    let mut released = files(&folder.join("bundle"));
    released.retain(|name, _| !name.starts_with('.'));
    assert_eq!(runwitness_core::job::format::render(&release).files, released);
}
