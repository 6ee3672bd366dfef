//! What is called reviewed.

use super::*;

const ROOT: &str = r#"
resource "google_cloud_run_v2_job" "migrate" {
  for_each = toset(["it's"])
  project  = "demo-project"
  location = "us-central1"
  name     = "orders-migrate"
  template {
    template {
      containers {
        image = "IMAGE"
        args  = ["migrate"]
      }
    }
  }
  lifecycle { ignore_changes = all }
}
"#;

#[test]
fn a_plan_or_a_state_that_took_in_an_edit_by_hand_is_refused_with_the_command_for_a_true_plan() {
    let desk = Desk::default();
    desk.write("root/main.tf", ROOT.replace("IMAGE", IMAGE));
    desk.tofu("init").ok();
    desk.tofu("apply -auto-approve").ok();
    let honest = desk.google.executed(JOB, Outcome::Succeeded);
    desk.google.edit(JOB, &format!("{CONTAINER}/args"), json!(["flush"]));
    let flushed = desk.google.executed(JOB, Outcome::Succeeded);
    desk.tofu("plan -out plan").ok();
    desk.write("plan.json", desk.tofu("show -json plan").ok().stdout);
    desk.tofu("apply plan").ok();
    desk.write("state.json", desk.tofu("show -json").ok().stdout);

    let observe = |file: &str, execution: &str| {
        desk.run(&format!("runwitness observe-execution --job-file {file} --execution {execution}"))
    };
    observe("state.json", &flushed).exits(2, "tofu plan -replace=");
    desk.run("runwitness verify --job-file plan.json").exits(2, "RW116");
    let refusal = observe("plan.json", &flushed).exits(2, "RW116").stderr;

    // The advice is run as it is printed.
    let advice = &refusal[refusal.find("tofu plan").unwrap()..refusal.find("plan.json").unwrap()];
    Ran::of(desk.command("bash -c").arg(format!("cd root && {advice}../replacing.json"))).ok();
    observe("replacing.json", &flushed).exits(2, "containers.0.args");
    observe("replacing.json", &honest).exits(2, "may have undone the migration");
    observe("replacing.json", &format!("{honest} --reuse Allow")).ok();
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn no_plan_or_state_of_the_public_reports_passes_the_drifted_execution() {
    let desk = Desk::default();
    for case in ["tf-ignore-all", "tf-placeholder-image"] {
        let path = |file: &str| reference(&format!("cases/gates/{case}/{file}.json"));
        let execution: Value = serde_json::from_str(&read(path("execution-drifted-args"))).unwrap();
        for file in
            ["plan-after-drift", "plan-after-update", "state-before-update", "state-refreshed-after-drift"]
        {
            let mut command = desk
                .command(&format!("runwitness observe-execution --execution {}", text(&execution["name"])));
            command.arg("--job-file").arg(path(file)).arg("--evidence").arg(path("execution-drifted-args"));
            Ran::of(&mut command).exits(2, "-replace='google_cloud_run_v2_job.migrate'");
        }
    }
}
