//! Gating and adopting a Job from the `job.yaml` that its owner keeps.

use crate::{prelude::*, schemas::changed};

const KEPT: &str = "--job-file job.yaml --project demo-project --region us-central1";

/// Asserts that an execution of the deployed Job passes, and that none does with a value of its task changed.
#[track_caller]
pub fn assert_gates_only_itself(desk: &Desk, source: &str, job: &str) {
    let execution = desk.google.executed(job, Outcome::Succeeded);
    let observe = format!(
        "runwitness observe-execution {source} --json --execution {}",
        runwitness_samples::short(&execution)
    );
    assert_eq!(desk.run(&observe).ok().json()["executionResourceName"], execution);
    let ran = desk.google.resource(&execution);
    let is_compared = |pointer: &str| {
        ["/template/", "/taskCount", "/parallelism"].iter().any(|start| pointer.starts_with(start))
    };
    for (pointer, value) in leaves(&ran).into_iter().filter(|(pointer, _)| is_compared(pointer)) {
        let other = match (runwitness_samples::short(&pointer), text(&value)) {
            ("executionEnvironment", _) => json!("EXECUTION_ENVIRONMENT_GEN1"),
            ("egress", "ALL_TRAFFIC") => json!("PRIVATE_RANGES_ONLY"),
            ("egress", _) => json!("ALL_TRAFFIC"),
            ("medium", "MEMORY") => json!("DISK"),
            _ => changed(&value),
        };
        let mut other_run = ran.clone().with(&pointer, other);
        // A count that disagrees with the tasks would be polled until the deadline.
        other_run["succeededCount"] = other_run["taskCount"].clone();
        desk.google.state().resources.insert(execution.clone(), other_run);
        let refused = desk.run(&observe);
        assert_eq!(
            (refused.code, &refused.json()["configurationMatched"]),
            (2, &json!(false)),
            "{source} {pointer}"
        );
        assert!(!format!("{refused:?}").contains("placeholder"));
    }
}

/// The kept file, deployed by the real gcloud, and its image by digest.
fn kept_desk() -> (Desk, String) {
    let desk = Desk::default();
    desk.write("job.yaml", read(repository("tests/fixtures/job.yaml")));
    let image = desk.google.push(&format!("{REPOSITORY}:v1"), "first");
    desk.google.deploy(JOB, v1::job_as_v2(&yaml(&desk.read("job.yaml"))[0]));
    (desk, image)
}

#[test]
fn one_line_gates_a_job_with_a_tag_a_plain_password_and_the_default_account() {
    let (desk, image) = kept_desk();
    desk.google.state().resources.clear();
    desk.google.state().script = Some((Outcome::Succeeded, Duration::from_millis(300)));
    let gate = format!(
        "set -e
        gcloud run jobs replace job.yaml
        run=$(gcloud run jobs execute orders-migrate --async --format 'value(metadata.name)')
        runwitness observe-execution {KEPT} --execution \"$run\" --timeout 30m"
    );
    desk.write_script("gate", &gate);
    let ran = desk.run("sh gate").exits(0, "Succeeded ASDEPLOY183");
    assert!(ran.stderr.contains("containers.app.image has a tag"), "{}", ran.stderr);
    checks::no_leak("the output", &format!("{}{}", ran.stdout, ran.stderr));

    assert_gates_only_itself(&desk, &format!("{KEPT} --image {image}"), JOB);
    desk.run(&format!("runwitness verify {KEPT}")).exits(0, "orders-migrate: Matched");
    desk.google.edit(JOB, &expand("C/env/1/value"), "LEAKMARK-other");
    let drifted = desk.run(&format!("runwitness verify {KEPT}")).exits(1, "containers.app.env.DB_PASSWORD");
    checks::no_leak("the output", &drifted.stdout);
}

#[test]
fn what_is_missing_or_contradictory_is_named() {
    let (desk, image) = kept_desk();
    for (flags, part) in [
        ("--job-file job.yaml --region us-central1".to_owned(), "--project is needed"),
        ("--job-file job.yaml --project demo-project".to_owned(), "--region is needed"),
        (format!("{KEPT} --job other"), "no such Job"),
        (format!("{KEPT} --image other={IMAGE}"), "no container of this name"),
        (format!("{KEPT} --image {image} --image {IMAGE}"), "two images"),
        (format!("{KEPT} --show-values"), "no value of a job file"),
        (format!("{KEPT} --parity owned"), "no provenance labels"),
        (format!("{KEPT} --bundle-dir bundle"), "give one of"),
    ] {
        desk.run(&format!("runwitness verify {flags}")).exits(2, part);
    }

    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let observe =
        format!("runwitness observe-execution {KEPT} --execution {execution} --evidence saved.json");
    for saved in [desk.google.resource(&execution), v1::execution(&desk.google.resource(&execution))] {
        desk.write("saved.json", saved.to_string());
        desk.run(&observe).exits(2, "--project-number");
        desk.run(&format!("{observe} --project-number {PROJECT_NUMBER}")).exits(0, "has a tag");
    }
    desk.write(
        "saved.json",
        desk.google
            .resource(&execution)
            .with("/template/containers/0/image", format!("{REPOSITORY}:v1"))
            .to_string(),
    );
    desk.run(&format!("{observe} --project-number {PROJECT_NUMBER}")).exits(2, "shows only a tag");
}

#[test]
fn a_file_as_people_save_it_is_read_alike_or_its_fault_is_named() {
    let (desk, _) = kept_desk();
    let clean = desk.read("job.yaml");
    let verify = |bytes: &[u8]| {
        desk.write("job.yaml", bytes);
        desk.run(&format!("runwitness verify {KEPT}"))
    };
    let service = "apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: web}\n";
    let on_the_job = "  annotations: {run.googleapis.com/cloudsql-instances: 'demo-project:us-central1:orders'}\nspec:\n  template:\n    spec:";
    let ((before, _), (_, after)) =
        (clean.split_once("\nspec:").unwrap(), clean.split_once("\n    spec:").unwrap());
    for saved in [
        format!("\u{feff}{clean}").replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("---\n---\n{service}---\n{clean}...\n").into_bytes(),
        format!("{clean}              args:\n").into_bytes(),
        json!(yaml(&clean)).to_string().into_bytes(),
        format!("{before}\n{on_the_job}{after}").into_bytes(),
    ] {
        verify(&saved).exits(0, "Matched");
    }
    for (saved, part) in [
        (format!("{clean}              command: [other]\n"), "duplicate key at line 27"),
        (clean.replace("maxRetries", "maxRetrys"), "spec.template.spec.template.spec.maxRetrys"),
        (
            clean.replace("        spec:\n", "        metadata: {}\n        spec:\n"),
            "spec.template.spec.template.metadata",
        ),
        (clean.replace("value: LEAKMARK-env", "value: 010"), "env[0].value: expected a string"),
        (clean.replace(&format!("{REPOSITORY}:v1"), "${IMAGE}"), "containers.app.image"),
        (format!("{clean}---\n{clean}"), "--job is needed"),
        (service.to_owned(), "no Cloud Run Job"),
        (format!("{clean}#{}", " ".repeat(1 << 20)), "past the size limit"),
        (format!("{{\"a\": \"{}\"}}", " ".repeat(32 << 20)), "past the size limit"),
    ] {
        verify(saved.as_bytes()).exits(2, part);
    }
}

#[test]
fn adopt_prints_no_doubtful_value_and_says_what_to_do() {
    let (desk, _) = kept_desk();
    let adopt = format!("runwitness adopt {JOB} --source-revision {REVISION}");
    let variables = [
        ("RAILS_MASTER_KEY", "LEAKMARK"),
        ("APP_KEY", "base64:LEAKMARK"),
        ("MYSQL_PWD", "LEAKMARK"),
        ("DSN", "app:LEAKMARK@tcp(db)/app"),
    ];
    let env: Value = variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    // The profile form could express this Job, so both forms must hold the values back.
    desk.google.deploy(
        JOB,
        job().with(&expand("C/env"), env).with(&expand("C/env/-"), secret_variable("DB", "db", "1")),
    );
    for form in ["auto", "job", "profile"] {
        let refused = desk.run(&format!("{adopt} --form {form}")).exits(2, "--not-secret");
        assert!(
            refused.stdout.is_empty()
                && variables.iter().all(|(name, _)| refused.stderr.contains(&format!("env.{name})")))
        );
    }

    let env = json!([{"name": "TOKEN_URL", "value": "https://login.example/token"}, {"name": "SORT_KEY", "value": "id"}]);
    desk.google
        .deploy(JOB, job().with(&expand("C/env"), env).with(&expand("C/image"), format!("{REPOSITORY}:v1")));
    desk.run(&adopt).exits(2, "env.SORT_KEY");
    let adopted = desk
        .run(&format!("{adopt} --not-secret SORT_KEY,TOKEN_URL"))
        .exits(0, "kind: ExecutionObservation")
        .stdout;
    assert_eq!(yaml(&adopted)[0]["spec"]["notSecret"], json!(["SORT_KEY", "TOKEN_URL"]));
    desk.write("adopted.yaml", adopted);
    assert_eq!(desk.run("runwitness validate -f adopted.yaml").ok().stderr, "");
    desk.run("runwitness verify -f adopted.yaml").ok();
}
