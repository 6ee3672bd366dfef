//! From a Job that gcloud deployed to Owned parity, as `docs/adopting.md` goes.

use crate::prelude::*;

/// The sample Job with neither Cloud SQL, a network nor labels, and then with these changes.
fn plain_job(changes: Vec<(&str, Value)>) -> Value {
    let bare = ["T/volumes", "C/volumeMounts", "T/vpcAccess", "/labels"]
        .iter()
        .fold(job(), |job, it| job.without(&expand(it)));
    changes.into_iter().fold(bare, |job, (pointer, value)| job.with(&expand(pointer), value))
}

#[test]
fn an_adopted_job_is_matched_at_once() {
    let world = World::default();
    let _controller = world.controller("");
    let shapes = [
        vec![("T/volumes", job().pointer(&expand("T/volumes")).unwrap().clone())],
        vec![("T/vpcAccess", json!({"networkInterfaces": [{"network": "default", "tags": ["db"]}]}))],
        vec![("T/vpcAccess", json!({"connector": "private", "egress": "ALL_TRAFFIC"}))],
        vec![
            ("C/env/-", secret_variable("API_KEY", "api-key", "latest")),
            ("C/env/-", secret_variable("B", "b", "latest")),
        ],
        vec![("C/env/2/valueSource/secretKeyRef/version", json!("12"))],
        vec![("C/resources/limits/memory", json!("4Gi"))],
        vec![
            ("C/command", json!(null)),
            ("T/maxRetries", json!(null)),
            ("/template/parallelism", json!(null)),
        ],
    ];
    for (index, changes) in shapes.into_iter().enumerate() {
        let name = format!("job-{index}");
        world.google.deploy(&format!("{PLACE}/jobs/{name}"), plain_job(changes));
        let format = ["json", "yaml"][index % 2];
        world.write(
            "job",
            world.run(&format!("gcloud run jobs describe {name} --format {format}")).ok().stdout,
        );
        let adopt = |source: &str| {
            world.run(&format!("runwitness adopt {source} --source-revision {REVISION}")).ok().stdout
        };
        let manifests = adopt("--evidence job");
        assert_eq!(manifests, adopt(&format!("{PLACE}/jobs/{name}")));
        world.write("adopted.yaml", manifests);
        world.run("kubectl apply -f adopted.yaml").ok();
        world.reaches(&format!("mji/{name}"), "Matched");
        assert!(world.history(&format!("mji/{name}")).iter().all(|status| status["state"] != "Drifted"));
    }
}

#[test]
fn adopt_names_all_that_it_cannot_express_and_prints_no_secret() {
    let desk = Desk::default();
    desk.google.deploy(
        JOB,
        plain_job(vec![
            ("C/image", json!(format!("{REPOSITORY}:latest"))),
            ("C/env/-", json!({"name": "DB_PASSWORD", "value": "LEAKMARK"})),
            ("C/env/-", json!({"name": "TARGET", "value": "postgres://user:LEAKMARK@host/db"})),
            ("C/args/-", json!("--password=LEAKMARK")),
            ("T/containers/-", json!({"image": IMAGE})),
        ]),
    );
    let ran = desk
        .run(&format!("runwitness adopt {JOB} --source-revision {REVISION} --form profile --json"))
        .exits(2, "RW111");
    checks::no_leak("the output", &ran.stdout);
    assert_eq!(
        ran.json()["problems"][0]["fields"],
        json!(["args", "containers", "env.DB_PASSWORD", "env.TARGET", "image"])
    );
}

#[test]
fn gclouds_description_of_an_execution_is_evidence() {
    let desk = deployed_desk();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    for format in ["json", "yaml"] {
        let describe = format!(
            "gcloud run jobs executions describe {} --format {format}",
            execution.rsplit('/').next().unwrap()
        );
        desk.write("saved", desk.run(&describe).ok().stdout);
        for policy in ["", "--strict"] {
            desk.run(&format!("runwitness observe-execution --bundle-dir bundle --job migrate --execution {execution} --evidence saved {policy}")).ok();
        }
    }
    assert!(desk.google.reads("").is_empty());
}

/// The paths at which a planned change differs.
fn changed(before: &Value, after: &Value) -> Vec<String> {
    let (before, after) = (leaves(before), leaves(after));
    let is_set = |(_, value): &&(String, Value)| !value.is_null() && *value != "";
    let only = |these: &[(String, Value)], those: &[(String, Value)]| {
        these
            .iter()
            .filter(is_set)
            .filter(|leaf| !those.contains(leaf))
            .map(|(path, _)| path.clone())
            .collect::<Vec<_>>()
    };
    [only(&before, &after), only(&after, &before)].concat()
}

#[test]
fn the_guides_import_changes_only_labels_and_can_be_rolled_back() {
    let desk = Desk::default();
    desk.run(&format!(
        "gcloud run jobs create orders-migrate --image {IMAGE} --command /app/migrate --args up --set-env-vars SCHEMA=orders \
         --set-secrets DATABASE_URL=orders-connection:latest --set-cloudsql-instances demo-project:us-central1:orders \
         --max-retries 0 --parallelism 1 --service-account migrator@demo-project.iam.gserviceaccount.com"
    )).ok();
    desk.write(
        "manifests.yaml",
        desk.run(&format!("runwitness adopt {JOB} --source-revision {REVISION} --form profile")).ok().stdout,
    );
    desk.run("runwitness render -f manifests.yaml --out bundle").ok();
    let verify =
        |mode: &str| desk.run(&format!("runwitness verify --bundle-dir bundle --parity {mode}")).code;
    assert_eq!([verify("shadow"), verify("owned")], [0, 1]);

    let guide = read(repository("docs/adopting.md"));
    for (file, block) in ["import.tf", "migration_override.tf"].iter().zip(guide.split("```hcl\n").skip(1)) {
        desk.write(&format!("root/{file}"), block.split("```").next().unwrap());
    }
    desk.tofu_init("bundle/gcp-cloud-run-migration.tf.json");
    desk.tofu("plan -out plan").exits(0, "1 to import, 0 to add, 1 to change, 0 to destroy");
    let change = desk.tofu("show -json plan").ok().json()["resource_changes"][0]["change"].take();
    let paths = changed(&change["before"], &change["after"]);
    assert!(!paths.is_empty() && paths.iter().all(|path| path.contains("labels/")), "{paths:?}");
    desk.tofu("apply plan").ok();
    assert_eq!(verify("owned"), 0);

    desk.tofu("state rm google_cloud_run_v2_job.appsurface_migration").ok();
    assert_eq!(verify("shadow"), 0);
}
