//! `set`, `diff` and `status`: a release on its way in, under review, and in the cluster.

use crate::prelude::*;

/// Synthetic. OLD and BUILT mark what a stamp must change, and KEPT what it must not.
const KEPT_FILE: &str = "\u{feff}# żółć: releases KEPT
---
apiVersion: runwitness.dev/v1alpha1
kind: MigrationJobIntent
metadata:
  name: migrate
  labels: {version: &revision OLD}
spec:
  sourceRevision:   *revision   # stamped
  job:
    template:
      template:
        containers:
          - &app
            image: 'BUILT'
            env: [{name: image, value: REPOSITORY:kept}]
          - <<: *app
            name: second
          - image: >-
              BUILT
          - {image: REPOSITORY-proxy:v2}
---
# nothing here
---
{\"apiVersion\": \"runwitness.dev/v1alpha1\", \"kind\": \"ExecutionObservation\",
 \"spec\": {\"sourceRevision\":\"OLD\", \"executionSourceRevision\": \"KEPT\"}}
---
apiVersion: v1
kind: List
items:
- kind: ServiceIntent
  apiVersion: runwitness.dev/v1alpha1
  spec:
    sourceRevision: !!str OLD
    service:
      env: {image: REPOSITORY:kept}
      sidecars: {worker: {image: \"BUILT\"}}
      image: BUILT
- {apiVersion: v1, kind: Pod, spec: {image: REPOSITORY:kept}}";

#[test]
fn set_changes_only_the_bytes_that_it_must() {
    let desk = Desk::default();
    let set =
        format!("runwitness set -f deploy deploy/all.yaml --source-revision {NEXT_REVISION} --image {IMAGE}");
    for (line_end, old, built) in
        [("\n", REVISION, image("old")), ("\r\n", "0000000", format!("{REPOSITORY}:v1"))]
    {
        let file = |revision: &str, image: &str| {
            let file = KEPT_FILE.replace("KEPT", REVISION).replace("REPOSITORY", REPOSITORY);
            file.replace("OLD", revision).replace("BUILT", image).replace('\n', line_end)
        };
        desk.write("deploy/all.yaml", file(old, &built));
        desk.run(&set).exits(0, "deploy/all.yaml:7: MigrationJobIntent/migrate sourceRevision");
        assert_eq!(desk.read("deploy/all.yaml"), file(NEXT_REVISION, IMAGE));
        desk.run(&set).exits(0, "already hold this release");
    }

    desk.write("sample.yaml", read(repository("config/samples/job.yaml")));
    for like_a_number in ["1".repeat(40), format!("{}e1", "0".repeat(38)), format!("1e{}", "9".repeat(38))] {
        desk.write("sample.yaml", read(repository("config/samples/job.yaml")));
        desk.run(&format!("runwitness set -f sample.yaml --source-revision {like_a_number}")).ok();
        assert_eq!(desk.read("sample.yaml").matches(&format!("\"{like_a_number}\"")).count(), 2);
    }
}

#[test]
fn set_writes_nothing_unless_all_of_the_release_has_a_place() {
    let desk = Desk::default();
    let sample = read(repository("config/samples/migration.yaml"));
    let release = format!("--source-revision {NEXT_REVISION} --image {}", image("next"));
    let utf_16 = format!("\u{feff}{sample}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (other, flags, part) in [
        (
            vec![],
            format!("{release} --image gcr.io/other/app@{}", digest("")),
            "an image of gcr.io/other/app",
        ),
        (vec![], format!("--image {REPOSITORY}:v2"), "@sha256:DIGEST"),
        (vec![], "--source-revision 9fceb02".into(), "--source-revision"),
        (vec![], String::new(), "give --source-revision"),
        (b"a: [".to_vec(), release.clone(), "deploy/z.yaml"),
        (sample.replace("v1alpha1", "v1").into(), release.clone(), "spelt exactly"),
        (sample.replace(REVISION, "").into(), release.clone(), "cannot be replaced"),
        (utf_16, release.clone(), "only UTF-8"),
    ] {
        desk.write("deploy/a.yaml", &sample);
        desk.write("deploy/z.yaml", other);
        desk.run(&format!("runwitness set -f deploy {flags}")).exits(2, part);
        assert_eq!(desk.read("deploy/a.yaml"), sample);
    }
}

fn diff(desk: &Desk, base: &[Value], new: &[Value], flags: &str) -> Ran {
    desk.write_manifests("base.yaml", base);
    desk.write_manifests("new.yaml", new);
    let ran = desk.run(&format!("runwitness diff --base base.yaml -f new.yaml {flags}"));
    checks::no_leak("the diff", &ran.stdout);
    ran
}

#[test]
fn diff_says_what_would_happen_and_shows_no_setting() {
    let desk = Desk::default();
    let all = [profile(), intent(), observation(), service()];
    let spelt_otherwise = [
        service().with("/spec/service/port", 8080),
        observation(),
        intent().with("/spec/execution/timeout", "600s"),
        profile(),
    ];
    diff(&desk, &all, &spelt_otherwise, "").exits(0, "No change.");

    for (position, pointer, value, part) in [
        (0, "/spec/jobs/migrate", json!("other"), "Its Job must be applied and run"),
        (1, "/spec/execution/retries", json!(2), "maxRetries: 0 → 2"),
        (1, "/spec/args/0", json!("LEAKMARK-other"), ".args\n"),
        (1, "/spec/env/NEW", json!("LEAKMARK-new"), "env.NEW"),
        (3, "/spec/service/env/image", json!("LEAKMARK-new"), "+ service.env.image\n"),
        (3, "/spec/service/memory", json!("1Gi"), "512Mi → 1Gi\n  A new revision is created."),
        (3, "/spec/service/public", json!(true), "The service becomes public."),
    ] {
        let mut changed = all.clone();
        changed[position].set(pointer, value);
        for flags in ["--json", "--format markdown"] {
            diff(&desk, &all, &changed, flags).exits(1, "");
        }
        diff(&desk, &all, &changed, "").exits(1, part);
    }
    let labelled = job_intent().with("/spec/job/labels/cost", "a");
    diff(&desk, &[labelled], &[job_intent()], "").exits(1, "- job.labels.cost");
    diff(&desk, &[], &[every_field_intent(), service()], "").exits(1, "+ ServiceIntent/orders-staging");
    diff(&desk, &all, &[], "").exits(1, "OpenTofu destroys the Job");
    diff(&desk, &[], &[], "").exits(2, "no runwitness.dev object");
    diff(&desk, &all, &[service().with("/spec/servce", 1)], "").exits(2, "new.yaml");
}

#[test]
fn diff_compares_each_overlay_with_its_own_earlier_self() {
    let desk = Desk::default();
    for (folder, region) in [
        ("old/eu", "europe-west1"),
        ("old/us", "us-central1"),
        ("new/asia", "asia-east1"),
        ("new/eu", "europe-west1"),
        ("new/us", "us-central1"),
    ] {
        desk.write(&format!("{folder}/kustomization.yaml"), "resources: [service.yaml]");
        desk.write_manifests(&format!("{folder}/service.yaml"), &[service().with("/spec/region", region)]);
    }
    let objects = desk.run("runwitness diff --base old -f new --json").exits(1, "").json()["objects"].take();
    assert_eq!((items(&objects).len(), text(&objects[0]["file"])), (1, "new/asia/service.yaml"));
}

#[test]
fn a_users_text_stays_text_in_markdown() {
    let desk = Desk::default();
    let odd = "`a` ``b`` <img src=x> [c](d) @team |\n\n# e";
    desk.write_manifests("base.yaml", &[service()]);
    desk.write_manifests(&format!("new/{odd}.yaml"), &[service().with("/spec/service/memory", "1Gi")]);
    let markdown = desk.run("runwitness diff --base base.yaml -f new --format markdown").exits(1, "").stdout;
    let expected = "#### Changes `ServiceIntent/orders-staging` in \
        ``` new/`a` ``b`` <img src=x> [c](d) @team |  # e.yaml ```\n\n\
        - Changes `service.memory`: `512Mi` → `1Gi`\n\nA new revision is created.\n";
    assert_eq!(markdown, expected);
}

#[test]
fn status_lists_every_release_and_never_a_stale_green() {
    let world = deployed_world();
    let controller = world.controller("");
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::OutOfMemory));
    world.reaches(OBSERVATION, "Failed");
    world.reaches(INTENT, "Matched");
    let rows = |flags: &str| {
        let table = world.run(&format!("runwitness status {flags}")).ok().stdout;
        let own = table.lines().filter(|line| line.starts_with(&format!("{} ", world.namespace)));
        own.map(|line| line.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
    };
    for listed in [rows(""), rows("-A -n default")] {
        assert!(
            listed[0].starts_with("mji/migrate 9fceb02 Matched ") && listed[0].ends_with("s -"),
            "{listed:?}"
        );
        assert!(
            listed[1].starts_with("exo/migrate 9fceb02 Failed ") && listed[1].contains("OutOfMemory"),
            "{listed:?}"
        );
    }
    world.run("runwitness status -n default").exits(0, "has no object");

    // The intent's own generation does not change with its profile.
    drop(controller);
    world.edit("BindingProfile/staging", json!({"jobs": {"migrate": "other"}}));
    let first = world.run("runwitness status --json").ok().json()["objects"][0].take();
    assert_eq!((&first["state"], &first["ready"]), (&json!("NotReconciled"), &json!(false)));
}
