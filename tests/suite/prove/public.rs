//! Lines and files from public pipelines, sent by the real gcloud.

use std::path::PathBuf;

use super::*;

fn cases(folder: &str, prefix: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(reference(&format!("cases/{folder}"))).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| name_of(path).starts_with(prefix) && name_of(path).ends_with(extension));
    paths.sort();
    paths
}

fn name_of(path: &std::path::Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

fn push(desk: &Desk, image: &str) {
    if !image.contains('@') {
        desk.google.push(image, "build");
    }
}

/// Sends the line, after making the resource that it may update. It gives the resource's name and its image.
fn send(desk: &Desk, path: &std::path::Path, make: impl Fn(&str, &str)) -> Option<(String, String)> {
    println!("{}", path.display());
    let line = read(path).replace("\\\n", " ").replace(" beta ", " ");
    let words: Vec<_> = line.split([' ', '=', '\n']).filter(|word| !word.is_empty()).collect();
    let after = |wanted: &[&str]| {
        words.iter().position(|word| wanted.contains(word)).map(|at| words[at + 1].to_owned())
    };
    let name = after(&["deploy", "create", "update"]).unwrap();
    let image = after(&["--image"]).unwrap_or_else(|| build(desk, "v1"));
    push(desk, &image);
    if !line.contains(" create ") {
        make(&name, &build(desk, "v1"));
    }
    desk.write("job-16.env.yaml", read(reference("cases/pipelines/job-16.env.yaml")));
    let sent = step(desk, &line);
    println!("{}", sent.stderr);
    (sent.code == 0).then_some((name, image))
}

fn desk() -> Desk {
    let desk = Desk::default();
    desk.google.state().script = Some((Outcome::Succeeded, Duration::ZERO));
    desk
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn each_line_that_deploys_a_job_is_proven_with_one_more() {
    let all = cases("pipelines", "job-", ".txt");
    assert_eq!(all.len(), 25);
    for path in all {
        let desk = desk();
        let make = |name: &str, image: &str| {
            desk.google.deploy(
                &format!("{PLACE}/jobs/{name}"),
                json!({"template": {"template": {"containers": [{"image": image}]}}}),
            )
        };
        let (name, image) = send(&desk, &path, make).expect("gcloud sends it");
        let flags = format!("--job {name} --not-before 2020-01-01T00:00:00Z");
        if !read(&path).contains("--execute-now") {
            prove(&desk, &image, &flags).exits(1, "RW151");
            desk.google.execute(&format!("{PLACE}/jobs/{name}"));
        }
        assert!(!format!("{:?}", prove(&desk, &image, &flags).ok()).contains("placeholder"));
    }
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn each_line_that_deploys_a_service_is_proven_with_one_more() {
    let mut refused = Vec::new();
    for path in cases("pipelines", "service-", ".txt") {
        let desk = desk();
        let is_update = name_of(&path) == "service-14.txt";
        let make = |name: &str, image: &str| {
            if is_update {
                desk.google.put_service(
                    &format!("{PLACE}/services/{name}"),
                    json!({"template": {"containers": [{"image": image}]}}),
                );
            }
        };
        let Some((name, image)) = send(&desk, &path, make) else {
            refused.push(name_of(&path).to_owned());
            continue;
        };
        // Some of them deploy the tag latest.
        let flags = format!("--service {name} --not-before 2020-01-01T00:00:00Z");
        if is_update {
            prove(&desk, &image, &flags).exits(1, "no traffic");
            step(&desk, &format!("gcloud run services update-traffic {name} --to-latest")).ok();
        }
        prove(&desk, &image, &flags).ok();
    }
    assert_eq!(refused, ["service-08.txt", "service-12.txt"]);
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn each_service_file_is_read_as_gcloud_reads_it() {
    let mut refused = Vec::new();
    for path in cases("services", "", ".yaml") {
        println!("{}", path.display());
        let (desk, file) = (desk(), yaml(&read(&path)).remove(0));
        desk.write("service.yaml", read(&path));
        desk.google.can(&format!("/v1/projects/{PROJECT}"), json!({"projectNumber": PROJECT_NUMBER}));
        for container in items(&file["spec"]["template"]["spec"]["containers"]) {
            push(&desk, text(&container["image"]));
        }
        desk.google.state().accepts_any_service = true;
        let service = format!("{PLACE}/services/api");
        let is_pinned = name_of(&path).starts_with("20");
        if is_pinned {
            desk.google.put_service(&service, json!({"template": {"revision": "api-00007-abc", "containers": [{"image": build(&desk, "v0")}]}}));
        }
        let sent = desk.run("gcloud run services replace service.yaml");
        let gate = "runwitness prove --service-file service.yaml --not-before 2020-01-01T00:00:00Z";
        if sent.code != 0 {
            println!("{}", sent.stderr);
            desk.run(gate).exits(2, "spec.");
            refused.push(name_of(&path)[..2].to_owned());
            continue;
        }
        if is_pinned {
            desk.run(gate).exits(1, "RW154");
            step(&desk, "gcloud run services update-traffic api --to-latest").ok();
        }
        desk.run(gate).exits(0, "have what was reviewed");
        let revision = text(&desk.google.resource(&service)["latestReadyRevision"]).to_owned();
        desk.google.edit(&revision, "/containers/0/args", json!(["other"]));
        desk.run(gate).exits(1, "args");
    }
    assert_eq!(refused, ["05", "06", "13"]);
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn each_job_file_is_read_as_gcloud_reads_it() {
    let mut refused = Vec::new();
    for path in cases("job-files", "", ".yaml") {
        println!("{}", path.display());
        let (desk, file) = (desk(), yaml(&read(&path)).remove(0));
        desk.write("job.yaml", read(&path));
        desk.google.can(&format!("/v1/projects/{PROJECT}"), json!({"projectNumber": PROJECT_NUMBER}));
        for container in items(&file["spec"]["template"]["spec"]["template"]["spec"]["containers"]) {
            push(&desk, text(&container["image"]));
        }
        let gate = "runwitness prove --job-file job.yaml --not-before 2020-01-01T00:00:00Z";
        if desk.run("gcloud run jobs replace job.yaml").code != 0 {
            desk.run(gate).exits(2, "spec.");
            refused.push(name_of(&path)[..2].to_owned());
            continue;
        }
        desk.google.execute(&format!("{PLACE}/jobs/{}", text(&file["metadata"]["name"])));
        desk.run(gate).exits(0, "had what was reviewed");
    }
    assert_eq!(refused, ["05", "06", "09"]);
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn a_reviewed_override_passes_once_it_is_declared() {
    let (desk, case) = (Desk::default(), reference("cases/gates/reviewed-override"));
    let execution: Value = serde_json::from_str(&read(case.join("execution.json"))).unwrap();
    let container = execution
        .pointer("/template/containers/0")
        .or(execution.pointer("/spec/template/spec/containers/0"))
        .unwrap();
    let name = execution["name"].as_str().unwrap_or(text(&execution["metadata"]["name"]));
    let gate = format!(
        "runwitness observe-execution --job-file {0}/job.yaml --evidence {0}/execution.json --execution {name} --project {PROJECT} --region {REGION} --project-number {PROJECT_NUMBER} --image {1}",
        case.display(),
        text(&container["image"]),
    );
    desk.run(&gate).exits(2, "args");
    desk.run(&format!(
        "{gate} --args={}",
        items(&container["args"]).iter().map(text).collect::<Vec<_>>().join(",")
    ))
    .ok();
}
