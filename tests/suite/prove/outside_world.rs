//! What Google and other services were found to do, in their documents and in recordings.

use super::*;

fn described(desk: &Desk) -> Value {
    desk.run("gcloud run services describe orders-staging --format json").ok().json()
}

fn proves_file(desk: &Desk, file: &Value) -> Ran {
    desk.write("service.json", file.to_string());
    prove(desk, &build(desk, "v1"), "--service-file service.json")
}

#[test]
fn googles_defaults_for_scaling_are_not_constants_and_a_declared_number_is_still_compared() {
    let desk = released_desk();
    let revision = format!("{SERVICE}/revisions/{}", desk.google.revisions(SERVICE)[0]);
    desk.google.edit(&revision, "/containers/0/resources/limits/cpu", "2");
    let file = described(&desk)
        .with("/spec/template/spec/containers/0/resources/limits/cpu", "2")
        .without("/spec/template/spec/containerConcurrency")
        .without("/spec/template/metadata/annotations/autoscaling.knative.dev~1maxScale")
        .without("/metadata/annotations/run.googleapis.com~1maxScale");
    desk.google.edit(SERVICE, "/scaling", json!({"maxInstanceCount": 100}));
    desk.google.edit(&revision, "/scaling", json!({"maxInstanceCount": 37}));
    for (concurrency, exit) in [(81, 1), (80, 0), (160, 0)] {
        desk.google.edit(&revision, "/maxInstanceRequestConcurrency", concurrency);
        proves_file(&desk, &file).exits(exit, if exit == 0 { "was not compared" } else { "Concurrency" });
    }
    for declared in [
        "/metadata/annotations/run.googleapis.com~1maxScale",
        "/spec/template/metadata/annotations/autoscaling.knative.dev~1maxScale",
    ] {
        proves_file(&desk, &file.clone().with(declared, "5")).exits(1, "maxInstanceCount");
    }
}

#[test]
fn googles_own_annotations_and_gclouds_newer_fields_are_classed() {
    let desk = released_desk();
    let of_template = |name: &str| format!("/spec/template/metadata/annotations/run.googleapis.com~1{name}");
    let file = described(&desk)
        .with("/metadata/annotations/run.googleapis.com~1gc-traffic-tags", "{}")
        .with("/metadata/annotations/run.googleapis.com~1source-location", "gs://sources/a.zip")
        .with(&of_template("secure-session-agent"), "true");
    proves_file(&desk, &file).exits(0, "secure-session-agent is not compared");

    // With no build, the archive is the code that runs.
    let file = file.with(&of_template("sources"), r#"{"": "gs://sources/a.zip#7"}"#);
    let revision = format!("{SERVICE}/revisions/{}", desk.google.revisions(SERVICE)[0]);
    for (generation, exit) in [("7", 0), ("8", 1)] {
        let archive = json!({"bucket": "sources", "object": "a.zip", "generation": generation});
        desk.google.edit(&revision, "/containers/0/sourceCode", json!({"cloudStorageSource": archive}));
        proves_file(&desk, &file).exits(exit, "");
    }

    let run = desk.google.executed(JOB, Outcome::Succeeded);
    desk.google.edit(JOB, "/template/priorityTier", "FLEX");
    desk.google.edit(
        &run,
        "/conditions/-",
        json!({"type": "Built", "buildReason": "BUILD_REASON_UNDEFINED"}),
    );
    desk.run("runwitness audit").ok();
}

#[test]
fn a_cancellation_is_one_before_its_counters_move_and_a_new_reason_proves_nothing() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    let run = migrate(&desk, &image, Outcome::Cancelled);
    desk.google.edit(&run, "/cancelledCount", 0);
    desk.google.edit(&run, "/runningCount", 1);
    prove(&desk, &image, "--job orders-migrate").exits(1, "");
    prove(&desk, &image, "--job orders-migrate").exits(1, "was cancelled");
    let ended =
        json!({"type": "Completed", "state": "CONDITION_SUCCEEDED", "executionReason": "A_NEW_REASON"});
    desk.google.edit(&run, "/conditions/1", ended);
    prove(&desk, &image, "--job orders-migrate").exits(2, "lacks evidence");
}

#[test]
fn a_multi_platform_image_from_another_registry_is_proven_with_its_index() {
    let desk = released_desk();
    let child = format!("sha256:{}", "c".repeat(64));
    let index = json!({"schemaVersion": 2, "manifests": [{"digest": child, "platform": {"os": "linux", "architecture": "amd64"}}]});
    desk.write("index.json", index.to_string());
    desk.write("other.json", index.clone().with("/annotations", json!({})).to_string());
    let image = format!(
        "ghcr.io/team/orders@{}",
        runwitness_core::base::names::Digest::of(index.to_string().as_bytes())
    );
    desk.google.state().children.insert(image.clone(), format!("ghcr.io/team/orders@{child}"));
    release(&desk, &image);
    prove(&desk, &image, WHOLE).exits(2, "--image-index");
    prove(&desk, &image, &format!("{WHOLE} --image-index other.json")).exits(2, "--image-index");
    prove(&desk, &image, &format!("{WHOLE} --image-index index.json")).ok();
}

#[test]
fn a_certificate_that_is_not_trusted_is_named_and_is_no_outage() {
    let desk = Desk::default();
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tls.key -out tls.crt";
    desk.run(&format!("openssl req -x509 {key} -subj /CN=stranger")).ok();
    let address = format!("127.0.0.1:{}", process::free_port());
    let serve = format!("openssl s_server -www -key tls.key -cert tls.crt -accept {address}");
    let mut server = desk.spawn(&mut desk.command(&serve));
    server.until("its port", |_| std::net::TcpStream::connect(&address).ok());
    let line = format!("runwitness prove --image {IMAGE} {WHOLE} --cloud-run-endpoint https://{address}");
    desk.run(&line).exits(2, "SSL_CERT_FILE");

    desk.write("none/empty.pem", "");
    let mut without_roots = desk.command(&line);
    without_roots.envs([("SSL_CERT_FILE", "none/empty.pem"), ("SSL_CERT_DIR", "none")]);
    Ran::of(without_roots.env_remove("RUNWITNESS_ACCESS_TOKEN_FILE")).exits(2, "SSL_CERT_FILE");
}

#[test]
fn the_custom_role_of_the_manual_has_every_permission_that_the_readmes_lines_use() {
    let desk = released_desk();
    let page = read(repository("docs/security.md"));
    let role =
        crate::manual::blocks(&page, "sh").into_iter().find(|block| block.contains("roles create")).unwrap();
    for line in ["audit --region all --since 1d", &format!("prove --image {} {WHOLE}", build(&desk, "v1"))] {
        desk.run(&format!("runwitness {line}")).ok();
    }
    for collection in ["jobs", "executions", "services", "revisions", "workerpools", "locations"] {
        let denied = ["get", "list"].map(|verb| format!("run.{collection}.{verb}"));
        let lacking = denied.into_iter().filter(|permission| !role.contains(&format!("{permission},")));
        desk.google.state().denied.extend(lacking.map(|permission| &*permission.leak()));
    }
    for line in ["audit --region all --since 1d", &format!("prove --image {} {WHOLE}", build(&desk, "v1"))] {
        desk.run(&format!("runwitness {line}")).ok();
    }
}

/// The expected results are model-labelled, from the README of the recordings.
#[test]
#[ignore = "needs REFERENCE_DIR"]
fn recorded_services_revisions_and_jobs_are_read_as_their_sources_describe_them() {
    let desk = Desk::default();
    let recorded = |name: &str| {
        serde_json::from_str::<Value>(&read(reference(&format!("cases/live-services/{name}.json")))).unwrap()
    };
    let store = |name: &str| {
        let reply = recorded(name);
        let listed = ["services", "jobs"].iter().find_map(|key| reply[key].as_array().cloned());
        for resource in listed.unwrap_or_else(|| vec![reply]) {
            desk.google.state().resources.insert(text(&resource["name"]).into(), resource);
        }
    };
    let audit = |flags: &str| desk.run(&format!("runwitness audit --json {flags}"));
    let proves = |flags: &str, revision: &str| {
        prove(&desk, text(&recorded(revision)["containers"][0]["image"]), flags)
    };

    ["v2-service-function-base-image", "v2-revision-function-base-image", "v2-job-list-never-ran"]
        .into_iter()
        .for_each(store);
    let report = audit("").ok().json();
    assert_eq!(
        (&report["services"][0]["serving"][0]["percent"], &report["jobs"][0]["lastRun"]),
        (&json!(100), &Value::Null)
    );
    proves("--service createunit", "v2-revision-function-base-image").ok();

    for revision in ["v2-revision-terraform-retired", "v2-revision-terraform-active"] {
        ["v2-service-list-terraform-latest-unnamed", revision].into_iter().for_each(store);
        assert_eq!(
            audit("--region us-west1").ok().json()["services"][0]["serving"][0]["revision"],
            "worker-qx5lj"
        );
    }
    proves("--region us-west1 --service worker", "v2-revision-terraform-active").ok();

    ["v2-service-list-three-failed-first-deploys", "v2-service-failed-latest-unnamed"]
        .into_iter()
        .for_each(store);
    let report = audit("").exits(1, "").json();
    let reasons: Vec<_> = items(&report["findings"]).iter().map(|finding| text(&finding["reason"])).collect();
    assert_eq!(reasons, ["DeployFailed"; 4]);
    assert_eq!(items(&report["services"]).iter().filter(|it| it["serving"] != json!([])).count(), 1);
    // Its revision was not recorded. That it is asked for shows that LATEST was understood.
    store("v2-service-two-containers-latest-unnamed");
    audit("--service multi-container").exits(2, "multi-container-00001-9hq serves");

    let serving = |v1: &Value| {
        runwitness_core::google::evidence::v1_service::as_v2(v1).ok().unwrap().0["trafficStatuses"].take()
    };
    let pinned = recorded("v1-service-pinned-two-tags");
    let shares =
        |statuses: &Value| items(statuses).iter().filter_map(|it| it["percent"].as_u64()).sum::<u64>();
    assert_eq!(shares(&serving(&pinned)), 100);
    let assigning = pinned.with("/status", recorded("v1-service-status-assigning-traffic.partial"));
    assert_eq!(serving(&assigning)[0]["revision"], "frontend-00005-paq");
}
