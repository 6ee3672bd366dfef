//! The shapes of public pipelines, with the real gcloud and OpenTofu. Each is proven, and then broken in every way.

use super::*;

const RUN: &str = "gcloud run jobs execute orders-migrate --wait";

/// A pipeline, with `$IMAGE` in its lines.
struct Shape {
    update: &'static str,
    run: &'static str,
    deploy: &'static str,
    /// What `prove` is told besides the names.
    flags: &'static str,
}

const BY_FLAGS: Shape = Shape {
    update: "gcloud run jobs deploy orders-migrate --image $IMAGE --args LEAKMARK",
    run: RUN,
    deploy: "gcloud run deploy orders-staging --image $IMAGE --allow-unauthenticated",
    flags: "",
};

pub const MAIN_TF: &str = r#"
variable "image" {}
variable "job_image" {}
provider "google" {
  project = "demo-project"
  region  = "us-central1"
}
resource "google_cloud_run_v2_job" "migrate" {
  name                = "orders-migrate"
  location            = "us-central1"
  deletion_protection = false
  template {
    template {
      containers {
        image = var.job_image
        args  = ["LEAKMARK"]
      }
    }
  }
}
resource "google_cloud_run_v2_service" "orders" {
  name                = "orders-staging"
  location            = "us-central1"
  deletion_protection = false
  # OpenTofu would make the two side by side. A Job that is newer than the first revision may be one that was
  # made again, and then no order can be refuted.
  depends_on = [google_cloud_run_v2_job.migrate]
  template {
    containers {
      image = var.image
      env {
        name  = "MODE"
        value = "LEAKMARK"
      }
    }
  }
}
"#;

fn run_line(desk: &Desk, line: &str, image: &str) {
    if !line.is_empty() {
        step(desk, &format!("export IMAGE={image}; {line}")).ok();
    }
}

/// `image` is given for the second build. Each break starts from the release that the real tools made.
fn proves_and_breaks(desk: &Desk, shape: &Shape, image: &str) {
    let flags = format!("{WHOLE} {}", shape.flags);
    let snapshot = || desk.google.state().resources.clone();
    let restore = |resources: &std::collections::BTreeMap<String, Value>| {
        desk.google.state().resources = resources.clone()
    };
    let is_not_proven = |code: &str| drop(prove(desk, image, &flags).exits(1, code));

    // An old image, and then one that never ran.
    is_not_proven("RW151");
    run_line(desk, shape.update, image);
    if !shape.run.is_empty() {
        is_not_proven("RW151");
    }
    run_line(desk, shape.run, image);
    is_not_proven("No revision has the image");
    let migrated = snapshot();
    run_line(desk, shape.deploy, image);
    prove(desk, image, &flags).ok();
    let released = snapshot();

    desk.google.state().script = None;
    desk.google.executed_with(JOB, &["other"], Outcome::Failed);
    is_not_proven("RW132");

    let newest = text(&released[JOB]["latestCreatedExecution"]["name"]);
    let execution = format!("{JOB}/executions/{newest}");
    restore(&released);
    desk.google.edit(&execution, "/template/containers/0/args", json!(["--fake"]));
    is_not_proven("containers.0.args");

    restore(&released);
    desk.google.edit(&execution, "/runningCount", 1);
    desk.google.edit(&execution, "/succeededCount", Value::Null);
    desk.google.finish(&execution, Outcome::OutOfMemory);
    is_not_proven("OutOfMemory");

    let old = text(&migrated[SERVICE]["trafficStatuses"][0]["revision"]);
    for share in [100, 40] {
        restore(&released);
        let mut traffic = vec![
            json!({"type": "TRAFFIC_TARGET_ALLOCATION_TYPE_REVISION", "revision": old, "percent": share}),
        ];
        traffic.extend(
            (share < 100)
                .then(|| json!({"type": "TRAFFIC_TARGET_ALLOCATION_TYPE_LATEST", "percent": 100 - share})),
        );
        desk.google.put_service(SERVICE, json!({"traffic": traffic}));
        is_not_proven("less of the traffic");
    }

    restore(&released);
    desk.google.edit(&execution, "/completionTime", jiff::Timestamp::now().to_string());
    is_not_proven("RW156");

    restore(&released);
    if !image.contains('@') {
        desk.google.push(image, "another pipeline's");
        is_not_proven("RW151");
    }
}

#[test]
fn a_job_and_a_service_that_are_kept_as_flags() {
    let desk = released_desk();
    proves_and_breaks(&desk, &BY_FLAGS, &build(&desk, "9fceb02"));
}

#[test]
fn a_job_that_is_kept_nowhere_and_run_by_its_update_with_a_digest() {
    let desk = released_desk();
    let update = "gcloud run jobs update orders-migrate --image $IMAGE --execute-now --wait";
    let shape = Shape {
        update,
        run: "",
        deploy: "gcloud run services update orders-staging --image $IMAGE",
        flags: "",
    };
    proves_and_breaks(&desk, &shape, &desk.google.push(&format!("{REPOSITORY}:v2"), "v2"));
}

#[test]
fn a_moving_tag_and_an_override_that_is_meant() {
    let desk = released_desk();
    let run = "gcloud run jobs execute orders-migrate --wait --args=^:^a,b:LEAKMARK --update-env-vars MODE=x,NEW=LEAKMARK --tasks 1 --task-timeout 5m";
    let flags = "--not-before 2020-01-01T00:00:00Z --args=^:^a,b:LEAKMARK --update-env-vars MODE=x,NEW=LEAKMARK --tasks 1 --task-timeout 300";
    proves_and_breaks(&desk, &Shape { run, flags, ..BY_FLAGS }, &build(&desk, "latest"));
}

#[test]
fn a_job_and_a_service_that_are_kept_as_files_with_placeholders() {
    let desk = released_desk();
    let container = json!({"image": "${IMAGE}", "args": ["LEAKMARK"]});
    let job =
        json!({"apiVersion": "run.googleapis.com/v1", "kind": "Job", "metadata": {"name": "orders-migrate"}});
    desk.write_manifests(
        "job.yaml",
        &[job.with("/spec/template/spec/template/spec/containers/-", container)],
    );
    desk.write_manifests("service.yaml", &[super::files::service_file("IMAGE_PLACEHOLDER")]);
    let shape = Shape {
        update: r#"sed "s|\${IMAGE}|$IMAGE|" job.yaml > sent.yaml && gcloud run jobs replace sent.yaml"#,
        run: RUN,
        deploy: r#"sed "s|IMAGE_PLACEHOLDER|$IMAGE|" service.yaml > sent.yaml && gcloud run services replace sent.yaml"#,
        flags: "--job-file job.yaml --service-file service.yaml",
    };
    proves_and_breaks(&desk, &shape, &build(&desk, "v2"));
}

fn opentofu_desk() -> Desk {
    let desk = Desk::default();
    desk.google.state().settles_at_once = true;
    desk.google.state().script = Some((Outcome::Succeeded, Duration::ZERO));
    desk.write("root/main.tf", MAIN_TF);
    desk.tofu("init").ok();
    let first = build(&desk, "v1");
    desk.tofu(&format!("apply -auto-approve -var image={first} -var job_image={first}")).ok();
    let sample = "us-docker.pkg.dev/cloudrun/container/hello";
    let replace = "-replace=google_cloud_run_v2_job.migrate -replace=google_cloud_run_v2_service.orders";
    desk.tofu(&format!("plan -out gate {replace} -var image={sample} -var job_image={sample}")).ok();
    desk.write("plan.json", desk.tofu("show -json gate").ok().stdout);
    desk.write("state.json", desk.tofu("show -json").ok().stdout);
    desk.google.pass_a_minute();
    desk
}

#[test]
fn a_job_and_a_service_that_opentofu_applies() {
    let desk = opentofu_desk();
    let shape = Shape {
        update: "tofu -chdir=root apply -auto-approve -target google_cloud_run_v2_job.migrate -var image=$IMAGE -var job_image=$IMAGE",
        run: RUN,
        deploy: "tofu -chdir=root apply -auto-approve -var image=$IMAGE -var job_image=$IMAGE",
        flags: "--job-file plan.json --service-file plan.json",
    };
    let image = build(&desk, "v2");
    proves_and_breaks(&desk, &shape, &image);
    for file in ["state.json", "root/terraform.tfstate"] {
        prove(&desk, &image, &format!("--service-file {file}"))
            .exits(2, "-replace='google_cloud_run_v2_service.orders'");
        prove(&desk, &image, &format!("--job-file {file}"))
            .exits(2, "-replace='google_cloud_run_v2_job.migrate'");
    }
    prove(&desk, &image, "--job-file root/gate").exits(2, "tofu show -json");
}

#[test]
fn a_job_of_opentofus_whose_image_gcloud_updates() {
    let desk = opentofu_desk();
    let images = format!(
        "-var image={} -var job_image=us-docker.pkg.dev/cloudrun/container/hello",
        build(&desk, "v1")
    );
    desk.tofu(&format!("plan -out gate -replace=google_cloud_run_v2_job.migrate {images}")).ok();
    desk.write("plan.json", desk.tofu("show -json gate").ok().stdout);
    let shape = Shape {
        update: "gcloud run jobs update orders-migrate --image $IMAGE",
        flags: "--job-file plan.json",
        ..BY_FLAGS
    };
    proves_and_breaks(&desk, &shape, &build(&desk, "v2"));
}

#[test]
fn a_pipeline_that_deploys_first_shifts_by_hand_and_deletes_its_job() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    run_line(&desk, "gcloud run deploy orders-staging --image $IMAGE --no-traffic --tag next", &image);
    run_line(&desk, "gcloud run jobs create once --image $IMAGE --execute-now --wait", &image);
    let flags = "--job once --service orders-staging";
    prove(&desk, &image, flags).exits(1, "only a tag");
    run_line(&desk, "gcloud run services update-traffic orders-staging --to-latest", &image);
    prove(&desk, &image, flags).exits(2, "--order any");
    prove(&desk, &image, &format!("{flags} --order any")).ok();

    desk.run("gcloud run services describe orders-staging").exits(0, "100% LATEST");
    desk.run("gcloud run services list").exits(0, "orders-staging");
    desk.run("gcloud run revisions list --service orders-staging").exits(0, "orders-staging-0");
    let listed = desk.run("gcloud run jobs executions list --job once").exits(0, "once-").stdout;
    assert!(!listed.contains("orders-migrate"), "{listed}");
    run_line(&desk, "gcloud run jobs delete once", &image);
    prove(&desk, &image, &format!("{flags} --order any")).exits(2, "put this line before the deletion");
}
