//! The promises that every test checks, whatever it is about.

use std::{fs::OpenOptions, io::Write};

use serde_json::Value;

use crate::{
    condition, items,
    simulator::{Call, WITNESS_TOKEN},
    text,
};

/// Planted in arguments, settings, tokens, Google's messages and the API server's errors.
pub const MARKER: &str = "LEAKMARK";

#[track_caller]
pub fn no_leak(place: &str, text: &str) {
    let leak = text.lines().find(|line| line.contains(MARKER) || line.contains("panicked at"));
    assert!(leak.is_none(), "a leak or a panic in {place}: {leak:?}");
}

/// Asking for a token is a POST, but not to a resource.
pub fn only_reads(calls: &[Call]) {
    let ours = calls.iter().filter(|call| call.is_witness() || call.token.starts_with(WITNESS_TOKEN));
    for call in ours.filter(|call| !call.path.ends_with(":generateAccessToken")) {
        assert_eq!(call.method, "GET", "runwitness sent a write to {}", call.path);
    }
}

/// The rules that kubectl, Helm, Flux and Argo CD rely on, for a status as it was stored.
pub fn condition_rules(object: &Value, earlier: Option<&Value>) {
    let (status, generation) = (&object["status"], &object["metadata"]["generation"]);
    let rule = |holds: bool, rule: &str| assert!(holds, "{rule}: {status:#}");
    let is = |type_: &str, value: &str| condition(status, type_)["status"] == value;
    let has = |type_: &str| !condition(status, type_).is_null();

    rule(
        status["observedGeneration"] == *generation,
        "a status is stamped with the generation that it landed on",
    );
    rule(has("Ready"), "Ready is always written");
    rule(!(has("Reconciling") && has("Stalled")), "Reconciling and Stalled exclude each other");
    rule(
        !has("Stalled") || is("Stalled", "True") && is("Ready", "False"),
        "Stalled is true, with Ready false",
    );
    rule(
        !has("Reconciling") || is("Reconciling", "True") && !is("Ready", "True"),
        "Reconciling is true, and not Ready",
    );
    for each in items(&status["conditions"]) {
        let reason = text(&each["reason"]);
        let camel_case = reason.starts_with(char::is_uppercase) && reason.chars().all(char::is_alphanumeric);
        rule(
            camel_case && each["observedGeneration"] == *generation,
            "a condition has a reason and the generation",
        );
        let before =
            earlier.map_or(&Value::Null, |earlier| condition(&earlier["status"], text(&each["type"])));
        let same_subject = earlier.is_some_and(|it| it["status"]["subjectDigest"] == status["subjectDigest"]);
        let kept = before["lastTransitionTime"] == each["lastTransitionTime"];
        rule(
            kept || before["status"] != each["status"] || !same_subject,
            "a transition time moves only with the status",
        );
    }
    if !is("Ready", "True") {
        let code = text(&status["diagnosticCode"]);
        rule(
            !code.is_empty() && text(&condition(status, "Ready")["message"]).starts_with(code),
            "the code is given",
        );
    } else if object["kind"] == "ExecutionObservation" {
        let proven = status["state"] == "Succeeded" && status["configurationMatched"] == true;
        rule(
            proven && status["sourceRevision"] == object["spec"]["sourceRevision"],
            "Ready needs a proven success",
        );
    }
    no_leak("a status", &status.to_string());
    for condition in items(&status["conditions"]) {
        note_codes(text(&condition["message"]));
    }
}

/// The diagnostic codes in a text.
pub fn codes(text: &str) -> std::collections::BTreeSet<String> {
    let is_code = |word: &&str| {
        let number = word.strip_prefix("ASDEPLOY").or_else(|| word.strip_prefix("RW"));
        number.is_some_and(|number| number.len() == 3 && number.parse::<u16>().is_ok())
    };
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(is_code).map(str::to_owned).collect()
}

/// Records each message that the product gave, for `testbed codes` to compare with the table.
pub fn note_codes(produced: &str) {
    let Some(path) = std::env::var_os("CODES_SEEN") else { return };
    let lines: String =
        produced.lines().filter(|line| !codes(line).is_empty()).map(|line| format!("{line}\n")).collect();
    OpenOptions::new().create(true).append(true).open(path).unwrap().write_all(lines.as_bytes()).unwrap();
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Edit;

    #[test]
    fn the_condition_rules_can_fail() {
        let ready = json!({"type": "Ready", "status": "True", "reason": "Fine", "observedGeneration": 2});
        let status = json!({"observedGeneration": 2, "conditions": [ready]});
        let good = json!({"metadata": {"generation": 2}, "status": status});
        condition_rules(&good, Some(&good));
        for (pointer, value) in [
            ("/status/observedGeneration", json!(1)),
            ("/status/conditions", json!([])),
            ("/status/conditions/-", ready.with("/type", "Stalled")),
            ("/status/conditions/0/status", json!("False")),
            ("/status/conditions/0/lastTransitionTime", json!("later")),
            ("/status/conditions/0/message", json!(MARKER)),
            ("/kind", json!("ExecutionObservation")),
        ] {
            let bad = good.clone().with(pointer, value);
            assert!(std::panic::catch_unwind(|| condition_rules(&bad, Some(&good))).is_err(), "{pointer}");
        }
    }

    #[test]
    #[should_panic(expected = "sent a write")]
    fn a_write_with_the_witness_token_is_caught() {
        only_reads(&[Call { method: "PATCH".into(), token: WITNESS_TOKEN.into(), ..Call::default() }]);
    }
}
