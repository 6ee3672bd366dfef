//! `resolve`: from a `runway.yaml` to a ServiceIntent.

use crate::prelude::*;

fn file() -> String {
    read(repository("examples/runway.yaml"))
}

fn resolve(desk: &Desk, file: &str, flags: &str) -> Ran {
    desk.write("runway.yaml", file);
    desk.run(&format!("runwitness resolve runway.yaml --source-revision {REVISION} {flags}"))
}

pub fn example(desk: &Desk, stage: &str) -> Value {
    resolve(desk, &file(), &format!("--stage {stage} --json")).ok().json()["manifests"][0].take()
}

#[test]
fn stages_merge_interpolate_and_delete_with_null() {
    let world = World::default();
    let [staging, production] = ["staging", "production"].map(|stage| example(&world, stage)["spec"].take());
    let uploads = |stage| format!("demo-project-orders-{stage}-uploads");
    assert_eq!(
        staging["service"]["env"],
        json!({"LOG_LEVEL": "debug", "UPLOADS": uploads("staging"), "API_VERSION": "1.10", "DEBUG_TOOLBAR": "true"})
    );
    assert_eq!(
        production["service"]["env"],
        json!({"LOG_LEVEL": "info", "UPLOADS": uploads("production"), "API_VERSION": "1.10"})
    );
    assert_eq!(staging["service"]["sidecars"]["proxy"]["args"], json!(["--port", "5432"]));
    assert_eq!(staging["foundations"]["buckets"]["uploads"]["labels"], json!({"cost-centre": "0420"}));
    let service = &production["service"];
    assert_eq!(
        json!([
            service["sidecars"],
            service["iap"],
            service["minInstances"],
            service["healthCheck"]["liveness"]
        ]),
        json!([null, null, 1, {"enabled": false}])
    );
    assert_eq!(service["secrets"]["DATABASE_URL"]["secret"], "orders-connection-production");

    world.write("stage.yaml", resolve(&world, &file(), "--stage staging").ok().stdout);
    world.run("kubectl apply -f stage.yaml").exits(0, "orders-staging created");
    let saved = format!("\u{feff}---\n{}---\n", file()).replace('\n', "\r\n");
    assert_eq!(resolve(&world, &saved, "--stage staging").ok().stdout, world.read("stage.yaml"));
}

#[test]
fn dollars_whole_replacement_and_the_image_mode_follow_the_rules() {
    let desk = Desk::default();
    let file = format!(
        "version: 1\napp: web\nprovider: {{project: demo-project, region: us-central1}}\nretry: {{attempts: 5}}\n\
         service:\n  source: .\n  service_account: web-app@demo-project.iam.gserviceaccount.com\n  cpu: 0.5\n  \
         env: {{A: '$$HOME $5 $${{app}} $', B: '${{vars.absent}}'}}\n  health_check: {{path: /a, liveness: false}}\n\
         stages:\n  built: {{service: {{env: {{B: no}}}}}}\n  \
         pulled:\n    provider: {{region: europe-west1}}\n    service: {{image: '{IMAGE}', health_check: {{path: /b}}, env: {{B: '${{region}}'}}}}\n"
    );
    let pulled =
        resolve(&desk, &file, "--stage pulled --json").exits(0, "retry has no effect").json()["manifests"][0]
            ["spec"]["service"]
            .take();
    assert_eq!(
        json!([pulled["env"], pulled["healthCheck"], pulled["cpu"]]),
        json!([{"A": "$HOME $5 ${app} $", "B": "europe-west1"}, {"path": "/b"}, "0.5"])
    );

    resolve(&desk, &file, "--stage built").exits(2, "RW205: The stage is built from source (service.source)");
    let manifest = r#"{"schemaVersion": 2}"#;
    desk.google.can("/v2/demo-project/apps/orders/manifests/v1.2", manifest);
    for given in [format!("{REPOSITORY}:v1.2"), format!("{REPOSITORY}:other@{}", digest(manifest))] {
        resolve(&desk, &file, &format!("--stage built --image {given}"))
            .exits(0, &image(manifest))
            .exits(0, "B: \"no\"");
    }
    for given in [
        &format!("{REPOSITORY}:absent"),
        "registry.example/demo-project/orders:v1",
        &format!("{REPOSITORY}/../x:v1"),
    ] {
        resolve(&desk, &file, &format!("--stage built --image {given}")).exits(2, "RW206");
    }
    assert_eq!(desk.google.reads("").len(), 2);
}

#[test]
fn the_revision_defaults_to_the_checkouts_head() {
    let desk = Desk::default();
    desk.write("runway.yaml", file());
    desk.run("runwitness resolve runway.yaml --stage staging").exits(2, "ASDEPLOY103");
    desk.run("git init").ok();
    desk.run("git -c user.name=test -c user.email=test@example.com commit --allow-empty --message first")
        .ok();
    desk.run("runwitness resolve runway.yaml --stage staging")
        .exits(0, desk.run("git rev-parse HEAD").stdout.trim());
}

#[test]
fn each_error_names_its_exact_path_in_the_file() {
    let desk = Desk::default();
    for (from, to, code, path) in [
        ("version: 1", "version: 2", "RW204", "version: expected 1"),
        ("app: orders", "app: orders\napp: other", "RW204", "duplicate key at line 4"),
        ("app: orders", "app: or--ders", "RW202", "app"),
        ("min_instances: 1", "min_instance: 1", "ASDEPLOY140", "stages.production.service.min_instance"),
        (
            "min_instances: 1",
            "min_instances: LEAKMARK",
            "RW204",
            "stages.production.service.min_instances: expected a whole number",
        ),
        ("log_level: debug", "log_level: ${vars.other}", "RW204", "stages.staging.vars.log_level"),
        ("UPLOADS: ${buckets.uploads}", "UPLOADS: ${buckets.uploads", "RW204", "service.env.UPLOADS"),
        ("API_VERSION: 1.10", "API_KEY: LEAKMARK", "ASDEPLOY115", "service.env.API_KEY"),
        ("API_VERSION: 1.10", "PORT: 80", "ASDEPLOY168", "service.env.PORT"),
        ("API_VERSION: 1.10", "DATABASE_URL: x", "ASDEPLOY129", "service.secrets.DATABASE_URL"),
        ("memory: 1Gi", "memory: 9Gi", "RW108", "service.memory"),
        ("memory: 1Gi", "source: .", "RW204", "service: give image or a source, not both"),
        (
            "bootstrap: {ingress: internal}",
            "timeout_seconds: 0",
            "RW201",
            "stages.staging.service.timeout_seconds",
        ),
        (
            "bootstrap: {ingress: internal}",
            "bootstrap: {ingress: x}",
            "RW204",
            "stages.staging.service.bootstrap.ingress: expected one of",
        ),
        (
            "\"group:developers@example.com\"",
            "developers",
            "ASDEPLOY141",
            "stages.staging.service.iap.members[0]",
        ),
        ("dataset: analytics", "dataset: a, bucket: b", "RW201", "service.identity.roles[1]"),
        ("/etc/tls/client.pem", "/mnt/uploads/client.pem", "RW201", "service.secrets.certificate.path"),
        ("delete_after_days: 30", "delete_after_days: 0", "RW201", "buckets.uploads.delete_after_days"),
        (
            "artifact_repository: apps",
            "artifact_repository: A",
            "ASDEPLOY141",
            "provider.artifact_repository",
        ),
        ("region: us-central1", "region: nowhere", "ASDEPLOY141", "provider.region"),
        ("    path: /healthz\n", "", "RW204", "service.health_check: path is required"),
        ("  staging:", "  testing:", "RW113", "--stage: the file has testing, production"),
    ] {
        assert!(file().contains(from));
        let report =
            resolve(&desk, &file().replacen(from, to, 1), "--stage staging --json").exits(2, code).json();
        let names_it = |problem: &Value| {
            problem["diagnosticCode"] == code && text(&problem["fields"][0]).starts_with(path)
        };
        assert!(items(&report["problems"]).iter().any(names_it), "{to}: {report}");
    }
}

/// A small synthetic file. Each argument is more lines for that block.
fn small_file(top: &str, provider: &str, service: &str) -> String {
    format!(
        "version: 1\napp: shop\n{top}\nprovider: {{project: demo-project, region: us-central1, {provider}}}\n\
         service: {{image: '{IMAGE}', service_account: orders@demo-project.iam.gserviceaccount.com, {service}}}\n\
         stages: {{dev: {{}}}}\n"
    )
}

#[test]
fn the_new_keys_are_read_and_references_work_in_them() {
    let service = format!(
        "cloud_sql: ['db-${{stage}}'], vpc: {{network: main, network_tags: [db]}}, command: [serve], args: [1.10], \
         labels: {{stage: '${{stage}}'}}, session_affinity: true, startup_cpu_boost: true, billing: instance-based, \
         custom_audiences: [a], execution_environment: gen2, sandbox: false, env: {{TOKEN_URL: x}}, \
         sidecars: {{helper: {{image: '{IMAGE}', args: ['${{stage}}.conf']}}}}"
    );
    let file = small_file("name: web-${stage}\ndiscard: [env.OLD]", "", &service);
    let manifest = resolve(&Desk::default(), &file, "--stage dev --not-secret TOKEN_URL --json").ok().json()
        ["manifests"][0]
        .take();
    for (pointer, value) in [
        ("/metadata/name", "web-dev"),
        ("/spec/discard/0", "env.OLD"),
        ("/spec/notSecret/0", "TOKEN_URL"),
        ("/spec/service/cloudSql/0", "db-dev"),
        ("/spec/service/vpc/networkTags/0", "db"),
        ("/spec/service/args/0", "1.10"),
        ("/spec/service/labels/stage", "dev"),
        ("/spec/service/billing", "instance-based"),
        ("/spec/service/sidecars/helper/args/0", "dev.conf"),
    ] {
        assert_eq!(manifest.pointer(pointer), Some(&json!(value)), "{pointer}");
    }
}

#[test]
fn what_is_not_supported_is_refused_as_such_and_what_runway_refuses_is_a_warning() {
    let desk = Desk::default();
    let helper = |settings: &str| format!("sidecars: {{helper: {{image: '{IMAGE}', {settings}}}}}");
    for (top, service, exit, said) in [
        (
            "jobs: {migrate: {}}",
            String::new(),
            2,
            "RW208: runwitness does not support this key of runway's (jobs)",
        ),
        ("", "domains: [shop.example]".into(), 2, "of runway's (service.domains)"),
        ("", "sandbox: true".into(), 2, "of runway's (service.sandbox)"),
        (
            "",
            "env: {LOG-LEVEL: info}".into(),
            0,
            "RW126: runway itself would refuse this (service.env.LOG-LEVEL",
        ),
        (
            "",
            helper("secrets: {KEY: {secret: key, path: /keys/key}}"),
            0,
            "(service.sidecars.helper.secrets.KEY.path",
        ),
        ("", helper("health_check: {port: 8080}"), 0, "RW127"),
    ] {
        resolve(&desk, &small_file(top, "", &service), "--stage dev").exits(exit, said);
    }
}

#[test]
fn the_default_repository_is_runway() {
    let desk = Desk::default();
    let file = small_file("", "create_build_resources: true", "");
    let manifest = resolve(&desk, &file, "--stage dev --json").ok().json()["manifests"][0].take();
    crate::service_plans::plan(&desk, &manifest);
    desk.tofu_init("plan/foundations.tf.json");
    desk.tofu("apply -auto-approve").ok();
    assert_eq!(
        desk.google.state().foundations.names_under(&format!("/v1/{PLACE}/repositories/")),
        ["runway"]
    );
}

/// The results are model-labelled, from runway's own tests and manual.
#[test]
#[ignore = "needs REFERENCE_DIR"]
fn the_outside_cases_get_runways_results() {
    let cases = [
        ("misread-sidecar-args", "", 0, "--config=/etc/dev.conf"),
        ("misread-default-repository", "", 0, "name: runway"),
        ("refused-cloud-sql-vpc", "", 0, "subnet: main"),
        ("refused-dataset-colon", "", 0, "demo-project:sales"),
        ("refused-hub-digest", "", 0, "nginx@sha256:"),
        ("refused-service-keys", "", 2, "of runway's (service.domains)"),
        ("refused-token-name", "--not-secret TOKEN_URL", 0, "TOKEN_URL"),
        ("refused-jobs-block", "", 2, "of runway's (jobs)"),
        ("accepted-hyphen-variable", "", 0, "warning: RW126"),
        ("accepted-sidecar-on-app-port", "", 0, "warning: RW127"),
        ("accepted-sidecar-secret-file", "", 0, "warning: RW126"),
    ];
    assert_eq!(std::fs::read_dir(reference("cases/runway")).unwrap().count(), cases.len());
    for (name, flags, exit, said) in cases {
        let file = read(reference(&format!("cases/runway/{name}.yaml")));
        let ran = resolve(&Desk::default(), &file, &format!("--stage dev {flags}")).exits(exit, said);
        assert!(!ran.stderr.contains("ASDEPLOY140"), "{name}: {}", ran.stderr);
    }
}
