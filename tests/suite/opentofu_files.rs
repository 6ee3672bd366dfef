//! A Job in its owner's own OpenTofu, read from what the real `tofu show -json` prints.

use crate::prelude::*;

const ROOT: &str = r#"
provider "google" { project = "demo-project" }

variable "password" {
  default   = "LEAKMARK-password"
  sensitive = true
}

resource "terraform_data" "account" { input = "migrator@demo-project.iam.gserviceaccount.com" }

module "jobs" {
  for_each = { "a.b" = null, late = terraform_data.account.output }
  source   = "./job"
  name     = replace(each.key, ".", "-")
  account  = each.value
  password = var.password
}

resource "google_cloud_run_v2_job" "plain" {
  for_each = toset(["one", "two"])
  name     = each.key
  location = "us-central1"
  template {
    template {
      containers {
        image = "IMAGE"
        args  = [each.key]
      }
      volumes {
        name = "scratch"
        empty_dir {}
      }
      vpc_access {
        network_interfaces { subnetwork = "private" }
      }
    }
  }
}
"#;

const MODULE: &str = r#"
variable "name" {}
variable "account" {}
variable "password" {}

resource "google_cloud_run_v2_job" "this" {
  name     = var.name
  location = "us-central1"
  labels   = { snake_case = "kept" }
  template {
    template {
      max_retries     = 0
      service_account = coalesce(var.account, "other@demo-project.iam.gserviceaccount.com")
      containers {
        image   = "IMAGE"
        command = ["sh", "-c", "migrate"]
        dynamic "env" {
          for_each = ["MODE"]
          content {
            name  = env.value
            value = "up"
          }
        }
        env {
          name  = "INNOCENT"
          value = var.password
        }
      }
    }
  }
}
"#;

#[test]
fn a_plan_and_a_state_with_modules_for_each_a_sensitive_and_an_unknown_value() {
    let desk = Desk::default();
    desk.write("root/main.tf", ROOT.replace("IMAGE", IMAGE));
    desk.write("root/job/main.tf", MODULE.replace("IMAGE", IMAGE));
    desk.tofu("init").ok();
    desk.tofu("plan -out plan").ok();
    desk.write("plan.json", desk.tofu("show -json plan").ok().stdout);
    desk.tofu("apply plan").ok();
    desk.write("state.json", desk.tofu("show -json").ok().stdout);
    desk.tofu(r#"plan -out plan -replace module.jobs["late"].google_cloud_run_v2_job.this"#).ok();
    desk.write("replacing.json", desk.tofu("show -json plan").ok().stdout);
    let run = |command: &str, file: &str, job: &str| {
        let ran = desk.run(&format!("runwitness {command} --job-file {file} --job {job}"));
        checks::no_leak("the output", &ran.stdout);
        ran
    };

    desk.run("runwitness verify --job-file plan.json").exits(2, "4 Jobs");
    run("verify", "plan.json", "late")
        .exits(2, "does not know a value yet (template.template.service_account)");
    run("verify", "replacing.json", "late").ok();
    let adopt = format!("adopt --source-revision {REVISION} --not-secret INNOCENT");
    for job in ["one", r#"google_cloud_run_v2_job.plain["two"]"#, "a-b"] {
        run("verify", "plan.json", job).exits(0, "Matched");
    }
    for job in ["one", "a-b"] {
        let source = format!("--job-file plan.json --job {job}");
        crate::job_files::assert_gates_only_itself(&desk, &source, &format!("{PLACE}/jobs/{job}"));
    }
    for file in ["plan.json", "state.json"] {
        run(&adopt, file, "a-b").exits(2, "sensitive (template.template.containers.env");
        desk.write("adopted.yaml", run(&adopt, file, "one").ok().stdout);
        desk.run("runwitness verify -f adopted.yaml").exits(0, "one: Matched");
    }
    desk.google.edit(
        &format!("{PLACE}/jobs/a-b"),
        &expand("C/env"),
        json!([{"name": "MODE", "value": "up"}]),
    );
    run("verify", "plan.json", "a-b").exits(1, "containers.0.env.INNOCENT");

    // A Job that the plan destroys is not one to gate on.
    desk.write("root/main.tf", ROOT.replace("IMAGE", IMAGE).replace(r#", "two""#, ""));
    desk.tofu("plan -out plan").ok();
    desk.write("plan.json", desk.tofu("show -json plan").ok().stdout);
    run("verify", "plan.json", "two").exits(2, "no such Job");
    run("verify", "plan.json", "one").exits(2, "-replace=");
}
