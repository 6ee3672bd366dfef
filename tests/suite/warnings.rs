//! What `validate` warns of.

use crate::prelude::*;

#[test]
fn each_probable_mistake_is_a_warning_and_changes_no_exit_code() {
    let desk = Desk::default();
    let job_with =
        |pointer: &str, value: Value| job_intent().with(&format!("/spec/job{}", expand(pointer)), value);
    let kept = yaml(&read(repository("tests/fixtures/job.yaml"))).remove(0);
    for (manifests, warning) in [
        (vec![job_intent(), observation(), kept.clone()], ""),
        (vec![profile(), intent()], ""),
        (vec![job_with("C/args", json!(["-password=$DB_PASSWORD"]))], ""),
        (vec![profile(), intent().with("/spec/command", "rails db:migrate")], "RW120 command"),
        (vec![job_with("C/command", json!(["rails db:migrate"]))], "RW120 containers.app.command"),
        (vec![job_with("T/maxRetries", json!(null))], "RW121 job.template.template.maxRetries"),
        (vec![job_with("C/args", json!(["--password", "LEAKMARK"]))], "RW122 containers.app.args"),
        (
            vec![job_with("C/env/-", json!({"name": "DB_PASS", "value": "LEAKMARK"}))],
            "RW122 containers.app.env.DB_PASS",
        ),
        (vec![profile(), intent().with("/spec/args/-", "app:LEAKMARK@tcp(db)/app")], "RW122 args"),
        (vec![service().with("/spec/service/env/APP_KEY", "LEAKMARK")], "RW122 service.env.APP_KEY"),
        (vec![preview("pr-1").with("/spec/env/TARGET", "Server=db;Pwd=LEAKMARK")], "RW122 env.TARGET"),
        (
            vec![
                profile(),
                intent().with("/spec/args/-", "--key=id").with("/spec/notSecret", json!(["args"])),
            ],
            "",
        ),
        (vec![intent()], "RW123 profileRef: staging"),
        (vec![observation()], "RW123 intentRef: migrate"),
        (
            vec![profile(), intent().with("/spec/resources", json!({"cpu": 4, "memory": "1Gi"}))],
            "RW124 resources",
        ),
        (
            vec![job_with("C/resources/limits", json!({"cpu": 8, "memory": "2Gi"}))],
            "RW124 containers.resources.limits",
        ),
        (
            vec![job_with("C/resources/limits", json!({"memory": "256Mi"}))],
            "RW124 containers.resources.limits",
        ),
        (vec![job_intent(), kept.with("/metadata/namespace", PROJECT_NUMBER)], "RW125 "),
    ] {
        desk.write_manifests("manifests.yaml", &manifests);
        let ran = desk.run("runwitness validate -f manifests.yaml --json").ok();
        checks::no_leak("the output", &ran.stdout);
        let described =
            |warning: &Value| format!("{} {}", text(&warning["diagnosticCode"]), text(&warning["fields"][0]));
        assert_eq!(items(&ran.json()["warnings"]).iter().map(described).collect::<String>(), warning);
        assert_eq!(ran.stderr.contains("warning:"), !warning.is_empty());
    }
}
