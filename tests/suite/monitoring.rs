//! A real Prometheus, with the shipped rules and the dashboard's queries.

use std::collections::BTreeSet;

use crate::prelude::*;

#[test]
fn every_query_names_real_metrics_and_only_true_drift_alerts() {
    let world = deployed_world();
    // So that every metric has a series: a scheduled Job, and one finding.
    let (nightly, scheduled) =
        (format!("{PLACE}/jobs/nightly"), json!({"name": "nightly", "successWithin": "1h"}));
    world.google.deploy(&nightly, job());
    for outcome in [Outcome::Succeeded, Outcome::Failed] {
        world.google.executed(&nightly, outcome);
    }
    world.apply(&[release_of(IMAGE).with("/spec/scheduledJobs/-", scheduled)]);
    let controller =
        world.controller(&format!("--audit {PROJECT}/{REGION} --audit-interval 2s --reads-per-minute 0"));
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    world.reaches(OBSERVATION, "Succeeded");

    // The rules as shipped, but for how long each must hold.
    let rules = read(repository("config/prometheus/rules.yaml"));
    world.write(
        "rules.yaml",
        rules.lines().filter(|line| !line.trim().starts_with("for:")).collect::<Vec<_>>().join("\n"),
    );
    let config = json!({
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "runwitness", "static_configs": [{"targets": [controller.address]}]}],
    });
    world.write("prometheus.yml", config.to_string());
    let address = format!("127.0.0.1:{}", process::free_port());
    let mut prometheus =
        world.spawn(&mut world.command(&format!("prometheus --web.listen-address {address}")));
    let query = |query: &str| {
        let mut url = reqwest::Url::parse(&format!("http://{address}/api/v1/query")).unwrap();
        let Answer { status, body } =
            http_get(url.query_pairs_mut().append_pair("query", query).finish().as_str());
        (status == 200)
            .then(|| items(&serde_json::from_str::<Value>(&body).unwrap()["data"]["result"]).to_vec())
    };
    prometheus.until("a scrape", |_| {
        query("runwitness_verdict_delay_seconds_count == 1").filter(|found| !found.is_empty())
    });

    let dashboard =
        |name| serde_json::from_str::<Value>(&read(repository("config/grafana").join(name))).unwrap();
    let shipped = leaves(&json!([dashboard("dashboard.json"), dashboard("audit.json"), yaml(&rules)]));
    let queries: Vec<_> = shipped
        .iter()
        .filter(|(pointer, _)| pointer.ends_with("/expr"))
        .map(|(_, it)| {
            text(it).replace("$namespace", ".*").replace("$project", ".*").replace("$region", ".*")
        })
        .collect();
    assert!(queries.len() > 20);
    let names = |text: &str| {
        let words = text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| word.starts_with("runwitness_"));
        words.map(str::to_owned).collect::<BTreeSet<_>>()
    };
    for each in &queries {
        assert!(query(each).is_some() && !names(each).is_empty(), "{each}");
        names(each).iter().for_each(|name| until(name, || !query(name).unwrap().is_empty()));
    }
    let (manual, runbook) = (read(repository("docs/metrics.md")), read(repository("docs/operating.md")));
    for line in controller.metrics().lines().filter_map(|line| line.strip_prefix("# TYPE runwitness_")) {
        assert!(
            manual.contains(&format!("`{}`", line.split(' ').next().unwrap())),
            "{line} is not in the manual"
        );
    }
    for (_, alert) in shipped.iter().filter(|(pointer, _)| pointer.ends_with("/alert")) {
        assert!(runbook.contains(&format!("### {}", text(alert))), "{alert} has no runbook entry");
        assert!(
            rules.contains(&format!("/docs/operating.md#{}\n", text(alert).to_lowercase())),
            "{alert} has no URL"
        );
    }

    let newest = query(queries.iter().find(|each| each.contains("release_timestamp")).unwrap()).unwrap();
    assert_eq!(newest.len(), 1);
    assert_eq!(
        (text(&newest[0]["metric"]["source_revision"]), text(&newest[0]["metric"]["state"])),
        (REVISION, "Succeeded")
    );

    let alerts = || query(r#"ALERTS{alertname="RunwitnessDrift", alertstate="firing"}"#).unwrap().len();
    world.edit(INTENT, json!({"sourceRevision": NEXT_REVISION}));
    until("a scrape", || {
        !query(r#"runwitness_resource_info{state="Drifted", reason="AwaitingApply"}"#).unwrap().is_empty()
    });
    let evaluated = || {
        let rules = http_get(&format!("http://{address}/api/v1/rules")).body;
        serde_json::from_str::<Value>(&rules).unwrap()["data"]["groups"][0]["lastEvaluation"].take()
    };
    // The first of these may have begun before the scrape.
    for _ in 0..2 {
        let before = evaluated();
        until("the rules to be evaluated", || evaluated() != before);
    }
    assert_eq!(alerts(), 0);
    world.google.edit(JOB, "/labels/appsurface-source-revision", NEXT_REVISION);
    assert!(is_ready(&world.check(INTENT)));
    world.google.edit(JOB, "/template/template/maxRetries", 3);
    world.check(INTENT);
    until("the alert", || alerts() == 1);
}

#[test]
fn an_objects_series_vanish_with_it_and_a_switch_leaves_them_out() {
    let world = deployed_world();
    let controller = world.controller("");
    world.reaches(INTENT, "Matched");
    let info =
        format!(r#"{{kind="MigrationJobIntent",resource_namespace="{}",name="migrate""#, world.namespace);
    until("the series", || {
        controller.metric(&[&info, r#"state="Matched",ready="True",reason="Matched""#]) == 1.0
    });
    assert!(controller.metric(&["last_check_timestamp_seconds", &info]) > 1e9);
    world.delete(INTENT);
    until("the series to go", || !controller.metrics().contains(&info));

    drop(controller);
    let quiet = world.controller("--no-object-metrics");
    until("it to lead", || quiet.metric(&["runwitness_leader"]) == 1.0);
    assert!(!quiet.metrics().contains("resource_namespace"));
}

#[test]
#[ignore = "needs promtool, which conda-forge lacks"]
fn each_alert_of_a_release_and_of_an_audit_fires_once_it_has_waited() {
    let release = |state: &str| format!(r#"runwitness_release_info{{name="orders",state="{state}"}}"#);
    let finding = |reason: &str| format!(r#"runwitness_audit_findings{{name="orders",reason="{reason}"}}"#);
    // Each alert, the series that raises it, and how many minutes that takes.
    let cases = [
        ("ReleaseFailed", release("Failed"), 1),
        ("ReleaseNeverArrived", release("TimedOut"), 1),
        ("ReleaseDrifted", release("Drifted"), 5),
        ("ReleaseSuperseded", release("Superseded"), 30),
        ("ReleaseUnreadable", release("Unknown"), 10),
        ("ScheduledJobOverdue", "runwitness_release_jobs_overdue".into(), 0),
        ("RunsUnread", "runwitness_runs_unread".into(), 15),
        ("JobFailed", finding("LastRunFailed"), 5),
        ("JobLeftBehind", finding("JobLeftBehind"), 60),
        ("TrafficPinned", finding("PinnedBehind"), 60),
        ("RolloutFailed", finding("DeployFailed"), 5),
        ("AuditFailing", "runwitness_audit_last_success_timestamp_seconds".into(), 30),
    ];
    let test = |(alert, series, minutes): (&str, String, u32)| {
        let firing = r#"count by (alertname) (ALERTS{alertstate="firing"})"#;
        let only_this = json!([{"labels": format!(r#"{{alertname="Runwitness{alert}"}}"#), "value": 1}]);
        let healthy = [release("Proven"), "runwitness_leader".into()]
            .map(|series| json!({"series": series, "values": "1x99"}));
        json!({
            "interval": "1m",
            "input_series": [healthy[0], healthy[1], {"series": series, "values": "_ 1x99"}],
            "promql_expr_test": [
                {"expr": firing, "eval_time": format!("{minutes}m"), "exp_samples": []},
                {"expr": firing, "eval_time": format!("{}m", minutes + 2), "exp_samples": only_this},
            ],
        })
    };
    let desk = Desk::default();
    desk.write(
        "test.yaml",
        json!({"rule_files": [repository("config/prometheus/rules.yaml")], "tests": cases.map(test)})
            .to_string(),
    );
    desk.run("promtool test rules test.yaml").exits(0, "SUCCESS");
}
