//! A real Prometheus, with the shipped rules and the dashboard's queries.

use std::collections::BTreeSet;

use crate::prelude::*;

#[test]
fn every_query_names_real_metrics_and_only_true_drift_alerts() {
    let world = deployed_world();
    let controller = world.controller("");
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

    let dashboard: Value = serde_json::from_str(&read(repository("config/grafana/dashboard.json"))).unwrap();
    let shipped = leaves(&json!([dashboard, yaml(&rules)]));
    let queries: Vec<_> = shipped
        .iter()
        .filter(|(pointer, _)| pointer.ends_with("/expr"))
        .map(|(_, it)| text(it).replace("$namespace", ".*"))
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
