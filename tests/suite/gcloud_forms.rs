//! A differential test: whatever form of a file the real gcloud sends, we read as what it sent.

use crate::{
    prelude::*,
    prove::{build, released_desk},
};

/// Ways to end a container, each at its indentation.
const OF_A_CONTAINER: [&str; 13] = [
    "args: up\ncommand: x\n",
    "args: [08, 0o17, 09:30, 1.2.3, '010', =a]\n",
    "args: [30:00]\n",
    "args:\n- |\n  one\n  two",
    "args:\n- |\n  one\n  two\n",
    "args:\n- >\n  żółć\n  two",
    "args:\n- |+\n  one",
    "args:\n- |-\n  one",
    "args:\n- |\n  one\n# one",
    "env: {name: A, value: &a x}\nargs: [*a]\n",
    "env:\n- name: EMPTY\n- name: NONE\n  value:\n",
    "startupProbe: {tcpSocket: {port: '8080'}, periodSeconds: '5'}\n",
    "resources: {limits: {cpu: '1', memory: 1Gi}, requests: {cpu: 500m}}\n",
];

fn indented(text: &str, spaces: usize) -> String {
    text.split_inclusive('\n')
        .map(|line| if line.starts_with('#') { line.into() } else { format!("{:spaces$}{line}", "") })
        .collect()
}

/// Each form comes with seeded choices of the others.
fn forms(head: &str, of_task: [&str; 3], depth: usize, image: &str) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(21);
    let form = |container: &&str| {
        let namespace =
            ["", "  namespace: 123456789012\n", "  namespace: '123456789012'\n"][random.usize(..3)];
        let task = format!("{}containers:\n- image: {image}\n", of_task[random.usize(..3)]);
        let file =
            head.replace("NAMESPACE", namespace) + &indented(&task, depth) + &indented(container, depth + 2);
        match random.u8(..3) {
            0 => format!("\u{feff}{file}"),
            1 => format!("# A comment\n---\n{}", file.replace('\n', "\r\n")),
            _ => file,
        }
    };
    OF_A_CONTAINER.iter().map(form).collect()
}

/// `send` gives the resource that holds what was sent, and the place of its container.
fn compare(
    desk: &Desk,
    files: Vec<String>,
    collection: &str,
    gate: &str,
    sent: impl Fn() -> (String, &'static str),
) {
    desk.google.can(&format!("/v1/projects/{PROJECT}"), json!({"projectNumber": PROJECT_NUMBER}));
    let mut compared = 0;
    for file in files {
        println!("{file:?}");
        desk.write("file.yaml", &file);
        if desk.run(&format!("gcloud run {collection} replace file.yaml")).code == 0 {
            let (resource, container) = sent();
            desk.run(gate).ok();
            desk.google.edit(&resource, &format!("{container}/args/-"), "more");
            assert_ne!(desk.run(gate).code, 0);
            compared += 1;
        }
    }
    assert!(compared >= 11, "{compared}");
}

#[test]
fn each_form_of_a_job_that_gcloud_sends_is_read_as_it_was_sent() {
    let desk = released_desk();
    let head = "apiVersion: run.googleapis.com/v1\nkind: Job\nmetadata:\n  name: orders-migrate\nNAMESPACEspec:\n  template:\n    spec:\n      taskCount: '1'\n      template:\n        spec:\n";
    let files = forms(head, ["", "maxRetries: '0'\n", "timeoutSeconds: 90\n"], 10, &build(&desk, "v2"));
    compare(&desk, files, "jobs", "runwitness prove --job-file file.yaml", || {
        desk.google.state().resources.retain(|name, _| !name.contains("/executions/"));
        (desk.google.executed(JOB, Outcome::Succeeded), "/template/containers/0")
    });
}

#[test]
fn each_form_of_a_service_that_gcloud_sends_is_read_as_it_was_sent() {
    let desk = released_desk();
    let head = "apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata:\n  name: orders-staging\nNAMESPACEspec:\n  template:\n    spec:\n";
    let files =
        forms(head, ["", "containerConcurrency: '7'\n", "timeoutSeconds: '90'\n"], 6, &build(&desk, "v2"));
    compare(&desk, files, "services", "runwitness prove --service-file file.yaml", || {
        (text(&desk.google.resource(SERVICE)["latestReadyRevision"]).to_owned(), "/containers/0")
    });
}

#[test]
fn a_manifest_that_kubectl_and_kustomize_would_read_differently_is_refused() {
    let desk = Desk::default();
    let intent =
        read(repository("config/samples/job.yaml")).split("---").next().unwrap().trim_end().to_owned();
    for (newline, exit, part) in [("", 2, "add one"), ("\n", 0, "valid")] {
        desk.write("intent.yaml", format!("{intent}\n  notSecret:\n    - |\n      A{newline}"));
        desk.run("runwitness validate -f intent.yaml").exits(exit, part);
    }
}
