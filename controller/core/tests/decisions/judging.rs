//! Seeded properties of the verdict, on synthetic replies.

use std::sync::LazyLock;

use proptest::{prelude::*, sample::select};
use runwitness_core::{
    base::names::ExecutionName,
    google::{evidence::survey::IgnoredFields, reply::ReadError},
    source::wanted_job::WantedJob,
    witness::execution::{Reading, Target, Verdict},
};
use runwitness_crds::{EvidencePolicy, ExecutionState};
use runwitness_samples::changes::{changes, expand};

use crate::prelude::*;

const TASKS: u64 = 3;

/// The v2 reply of an execution of three tasks that succeeded.
static SUCCESS: LazyLock<Value> = LazyLock::new(|| fixture("execution"));
static BOUND: LazyLock<WantedJob> =
    LazyLock::new(|| wanted_job(&[profile(), intent().with("/spec/execution/tasks", TASKS)]));

fn judge(reply: &Value, policy: EvidencePolicy) -> Verdict {
    let name = ExecutionName::parse(text(&SUCCESS["name"])).unwrap();
    let mut expected = expecting(&BOUND);
    expected.rules.evidence = policy;
    let target = Target::new(expected, name).unwrap();
    let reply = Ok(reply.to_string().into());
    decide(
        |recording| Reading::of_reply(&target, &reply, &IgnoredFields::default(), recording),
        |_| Err(ReadError::NotFound),
    )
    .into_verdict()
}

fn state(reply: &Value) -> ExecutionState {
    judge(reply, EvidencePolicy::Standard).state()
}

/// The succeeded reply with one to three parts of its progress or identity changed.
fn replies() -> impl Strategy<Value = Value> {
    let counters = ["/succeededCount", "/failedCount", "/cancelledCount", "/runningCount", "/retriedCount"];
    let mut edits: Vec<_> =
        counters.iter().flat_map(|pointer| (0..=TASKS + 1).map(|count| (*pointer, json!(count)))).collect();
    let mut add =
        |pointer, values: Value| edits.extend(items(&values).iter().map(|value| (pointer, value.clone())));
    add("/succeededCount", json!([null]));
    add(
        "/conditions/1/state",
        json!(["CONDITION_FAILED", "CONDITION_FAILED", "CONDITION_RECONCILING", "CONDITION_PENDING"]),
    );
    add(
        "/conditions/1/executionReason",
        json!(["NON_ZERO_EXIT_CODE", "CANCELLED", "CANCELLING", "INVENTED"]),
    );
    add("/conditions/1/type", json!(["Retry"]));
    add("/conditions/0/state", json!(["CONDITION_RECONCILING"]));
    add("/completionTime", json!([null, "2026-10-24", "yesterday"]));
    add("/generation", json!(["2"]));
    add("/observedGeneration", json!([null, "2"]));
    add("/job", json!(["other"]));
    add("/template/containers/0/args", json!([["--dry-run"]]));
    add("/template/maxRetries", json!([null]));
    prop::collection::vec(select(edits), 1..4).prop_map(|edits| {
        edits.into_iter().fold(SUCCESS.clone(), |reply, (pointer, value)| reply.with(pointer, value))
    })
}

fn shuffled(value: &Value, key: &str, random: &mut fastrand::Rng) -> Value {
    match value {
        Value::Object(members) => {
            let mut members: Vec<_> =
                members.iter().map(|(key, inner)| (key, shuffled(inner, key, random))).collect();
            random.shuffle(&mut members);
            members.into_iter().collect()
        }
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(|item| shuffled(item, "", random)).collect();
            if ["env", "conditions"].contains(&key) {
                random.shuffle(&mut items);
            }
            items.into()
        }
        scalar => scalar.clone(),
    }
}

/// The verdict, but for the hash of the reply's own bytes.
fn meaning(reply: &Value) -> Verdict {
    let mut verdict = judge(reply, EvidencePolicy::Standard);
    verdict.evidence_digest = None;
    verdict
}

proptest! {
    #![proptest_config(seeded(1200))]

    #[test]
    fn succeeded_is_exactly_the_case_with_every_proof(reply in replies(), reconciling in prop::bool::weighted(0.1)) {
        let reply = reply.with("/reconciling", reconciling);
        let count = |key: &str| reply[key].as_u64().unwrap_or(0);
        let completed = &reply["conditions"][1];
        let proven = completed["type"] == "Completed" && completed["state"] == "CONDITION_SUCCEEDED"
            && completed["executionReason"].is_null()
            && count("succeededCount") == TASKS
            && count("failedCount") + count("cancelledCount") + count("runningCount") == 0
            && !reconciling
            && reply["generation"] == reply["observedGeneration"]
            && ["completionTime", "job", "template"].iter().all(|key| reply[key] == SUCCESS[key]);
        prop_assert_eq!(state(&reply) == ExecutionState::Succeeded, proven);
    }

    #[test]
    fn the_v1_and_v2_forms_agree(reply in replies()) {
        let (older, verdict) = (v1::execution(&reply), meaning(&reply));
        prop_assert_eq!(&meaning(&older), &verdict);
        let strictly = judge(&older, EvidencePolicy::Strict).state();
        prop_assert_eq!(strictly == ExecutionState::Succeeded, verdict.state() == ExecutionState::Succeeded);
    }

    #[test]
    fn key_and_env_order_change_nothing(reply in replies(), seed: u64) {
        let reordered = shuffled(&reply, "", &mut fastrand::Rng::with_seed(seed));
        prop_assert_eq!(meaning(&reordered), meaning(&reply));
    }
}

#[test]
fn changing_any_compared_value_ends_the_success() {
    const COMPARED: [&str; 9] = [
        "/template",
        "/taskCount",
        "/parallelism",
        "/name",
        "/job",
        "/spec",
        "/metadata/name",
        "/metadata/labels",
        "/metadata/annotations",
    ];
    for reply in [SUCCESS.clone(), v1::execution(&SUCCESS)] {
        assert_eq!(state(&reply), ExecutionState::Succeeded);
        let mut compared = leaves(&reply);
        compared.retain(|(pointer, _)| {
            COMPARED.iter().any(|start| pointer.starts_with(start)) && !pointer.ends_with("creator")
        });
        assert!(compared.len() > 10);
        for (pointer, value) in compared {
            for extra in ["a", "7", "x9", "12z"] {
                let changed = match value.as_u64() {
                    Some(number) => json!(number + extra.len() as u64),
                    None => json!(format!("{extra}{}", text(&value))),
                };
                assert_eq!(
                    state(&reply.clone().with(&pointer, changed)),
                    ExecutionState::Unknown,
                    "{pointer}"
                );
            }
        }
    }
}

#[test]
fn each_changed_field_of_an_execution_is_named() {
    for (pointer, value, field) in changes() {
        let pointer = expand(pointer).replacen("/template", "", 1);
        let verdict = judge(&SUCCESS.clone().with(&pointer, value), EvidencePolicy::Standard);
        assert_eq!(
            (verdict.problem.diagnostic.code(), verdict.problem.fields),
            ("ASDEPLOY177", vec![field.to_owned()])
        );
    }
}

#[test]
fn counters_alone_decide_nothing() {
    let ended = |(member, reason): (&str, &str), [succeeded, failed, cancelled]: [u64; 3]| {
        let completed = json!({"type": "Completed", "state": "CONDITION_FAILED", member: reason});
        let reply = SUCCESS.clone().with("/conditions/1", completed).with("/succeededCount", succeeded);
        judge(
            &reply.with("/failedCount", failed).with("/cancelledCount", cancelled),
            EvidencePolicy::Standard,
        )
        .problem
        .diagnostic
        .code()
    };
    assert_eq!(ended(("executionReason", "CANCELLED"), [1, 0, 2]), "ASDEPLOY185");
    assert_eq!(ended(("executionReason", "NON_ZERO_EXIT_CODE"), [0, 1, 2]), "ASDEPLOY184");
    assert_eq!(ended(("executionReason", "NON_ZERO_EXIT_CODE"), [3, 0, 0]), "ASDEPLOY174");
    assert_eq!(ended(("reason", "CONTAINER_MISSING"), [0, 3, 0]), "ASDEPLOY175");
    assert_eq!(ended(("reason", "CANCELLED"), [0, 0, 3]), "ASDEPLOY175");
}

#[test]
fn a_v1_secret_alias_is_resolved_before_it_is_compared() {
    let aliased = |target: &str| {
        let annotation =
            format!("orders-connection-staging:projects/{target}/secrets/orders-connection-staging");
        state(&v1::execution(&SUCCESS).with("/metadata/annotations/run.googleapis.com~1secrets", annotation))
    };
    assert_eq!(
        [aliased(PROJECT_NUMBER), aliased("999")],
        [ExecutionState::Succeeded, ExecutionState::Unknown]
    );
}

#[test]
fn the_default_budget_outlasts_every_attempt_of_every_round() {
    let execution = json!({"tasks": 5, "parallelism": 2, "retries": 1, "timeout": "10m"});
    let job = wanted_job(&[profile(), intent().with("/spec/execution", execution)]);
    assert_eq!(
        runwitness_core::witness::history::run_limit_of(&job.job),
        Duration::from_secs((10 * 2 * 3 + 15) * 60)
    );
}

#[test]
fn v1s_other_words_for_running_and_its_untidy_replies() {
    use {EvidencePolicy::*, ExecutionState::*};

    let succeeded = v1::execution(&SUCCESS);
    let under_both = |reply: &Value| [Standard, Strict].map(|policy| judge(reply, policy).state());
    for reason in ["Running", "CANCELLING"] {
        let completed = json!({"type": "Completed", "status": "Unknown", "reason": reason});
        let running = succeeded.clone().without("/status/completionTime").without("/status/succeededCount");
        assert_eq!(under_both(&running.with("/status/conditions/1", completed)), [Running, Running]);
    }
    let elsewhere = format!("/apis/run.googleapis.com/v1/namespaces/{PROJECT_NUMBER}/executions/other");
    assert_eq!(under_both(&succeeded.clone().with("/metadata/selfLink", elsewhere)), [Unknown, Unknown]);
    let alias =
        format!("orders-connection-staging:projects/{PROJECT_NUMBER}/secrets/orders-connection-staging");
    for (aliases, strictly) in [
        (alias.clone(), Succeeded),
        (format!("{alias},{alias}"), Unknown),
        ("unused:projects/1/secrets/a".into(), Unknown),
    ] {
        assert_eq!(
            under_both(&succeeded.clone().with("/metadata/annotations/run.googleapis.com~1secrets", aliases)),
            [Succeeded, strictly]
        );
    }
}

#[test]
fn with_reuse_forbidden_an_execution_older_than_the_record_is_refused() {
    let verdict = |index| {
        json!({
            "sourceRevision": NEXT_REVISION, "executionResourceName": format!("{JOB}/executions/run-{index}"), "state": "Succeeded",
            "diagnosticCode": "ASDEPLOY183", "finishedAt": "2999-01-01T00:00:00Z",
        })
    };
    for (kept, expected) in [(9, ExecutionState::Succeeded), (10, ExecutionState::Unknown)] {
        let own =
            serde_json::from_value(json!({"previous": (0..kept).map(verdict).collect::<Value>()})).unwrap();
        let name = ExecutionName::parse(text(&SUCCESS["name"])).unwrap();
        let mut target = Target::new(expecting(&BOUND), name.clone()).unwrap();
        target.reuse = runwitness_core::observation::reuse::OnRecord::default().reuse(&name, REVISION, &own);
        let reading =
            Reading::of_document(&target, &Ok(SUCCESS.clone()), &Default::default(), &Default::default());
        assert_eq!(reading.unwrap().into_verdict().state(), expected);
    }
}
