//! Migration Jobs from public repositories, in `REFERENCE_DIR`. `placeholder` stands for a credential in them.

use std::path::PathBuf;

use crate::{job_files::assert_gates_only_itself, prelude::*};

const MIGRATE: &str = "projects/demo-project/locations/us-central1/jobs/migrate";
const PLACED: &str = "--job-file job --project demo-project --region us-central1";

fn cases(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(reference(&format!("cases/jobs/{folder}"))).unwrap();
    let mut paths: Vec<_> =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    paths.sort();
    paths
}

/// Deploys a described Job, with a build behind each of its tags.
fn deploy(desk: &Desk, described: &Value) {
    let job = v1::job_as_v2(described);
    for container in items(&job["template"]["template"]["containers"]) {
        if !text(&container["image"]).contains('@') {
            desk.google.push(text(&container["image"]), "build");
        }
    }
    desk.google.deploy(MIGRATE, job);
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn each_gates_an_execution_of_itself_and_no_other() {
    let all = [cases(""), cases("kept"), cases("variations")].concat();
    assert!(all.len() >= 54);
    for path in all {
        let (desk, name) = (Desk::default(), path.file_stem().unwrap().to_str().unwrap());
        println!("{}", path.display());
        desk.write("job", read(&path));
        let is_kept = path.extension().unwrap() == "yaml";
        if is_kept && name == "10-prisma-yaml" {
            desk.run(&format!("runwitness verify {PLACED}")).exits(2, "duplicate key at line 18");
            continue;
        }
        let described = if is_kept { reference(&format!("cases/jobs/{name}.json")) } else { path.clone() };
        deploy(&desk, &serde_json::from_str(&read(described)).unwrap());
        desk.run(&format!("runwitness verify {PLACED}")).exits(0, "Matched");
        assert_gates_only_itself(&desk, PLACED, MIGRATE);
    }
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn each_without_a_credential_is_adopted_admitted_and_matched() {
    let world = World::default();
    let _controller = world.controller("--reads-per-minute 0");
    let mut adopted = 0;
    for path in [cases(""), cases("kept"), cases("variations")].concat() {
        if path.ends_with("kept/10-prisma-yaml.yaml") {
            continue;
        }
        println!("{}", path.display());
        world.write("job", read(&path));
        let described = path.to_str().unwrap().replace("/kept/", "/").replace(".yaml", ".json");
        deploy(&world, &serde_json::from_str(&read(described)).unwrap());
        for form in ["auto", "job"] {
            let ran =
                world.run(&format!("runwitness adopt {PLACED} --form {form} --source-revision {REVISION}"));
            assert!(!format!("{ran:?}").contains("placeholder"));
            if world.read("job").contains("placeholder") {
                ran.exits(2, "may be a credential");
                continue;
            }
            world.write("adopted.yaml", ran.ok().stdout);
            assert!(!world.read("adopted.yaml").contains("notSecret"));
            world.run("kubectl apply -f adopted.yaml").ok();
            assert_eq!(world.check(INTENT)["state"], "Matched");
            adopted += 1;
        }
    }
    assert!(adopted >= 80, "{adopted}");
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn a_recorded_task_reaches_the_comparison_unreplaced() {
    let desk = Desk::default();
    let mut compared = 0;
    for name in crate::recorded::recordings("-execution-").iter().filter(|name| name.starts_with('v')) {
        let recorded = recording(name);
        // The Job that the execution says it was made from.
        let (job, execution, task) = if name.starts_with("v1") {
            let metadata = &recorded["metadata"];
            let template =
                json!({"metadata": {"annotations": metadata["annotations"]}, "spec": recorded["spec"]});
            let own = json!({"name": metadata["labels"]["run.googleapis.com/job"], "namespace": metadata["namespace"], "labels": metadata["labels"]});
            let job = json!({"apiVersion": "run.googleapis.com/v1", "kind": "Job", "metadata": own, "spec": {"template": template}});
            (job, text(&metadata["name"]), "/spec/template/spec")
        } else {
            let (job, execution) = text(&recorded["name"]).split_once("/executions/").unwrap();
            let template = json!({"taskCount": recorded["taskCount"], "parallelism": recorded["parallelism"], "template": recorded["template"]});
            (json!({"name": job, "template": template}), execution, "/template")
        };
        let image = recorded.pointer(&format!("{task}/containers/0/image")).map_or("", text);
        if !image.contains('@') || name.contains("just-created") || name.contains("cancel-requested") {
            continue;
        }
        desk.write("job.json", job.to_string());
        let project = if name.starts_with("v1") { format!("--project {PROJECT}") } else { String::new() };
        let observe = format!(
            "runwitness observe-execution --json --job-file job.json {project} --execution {execution} --evidence reply.json"
        );
        for (reply, matches) in [
            (recorded.clone(), true),
            (recorded.clone().with(&format!("{task}/containers/0/args/-"), "more"), false),
        ] {
            desk.write("reply.json", reply.to_string());
            let ran = desk.run(&observe);
            assert_eq!(ran.json()["configurationMatched"], matches, "{name}: {}", ran.stderr);
        }
        compared += 1;
    }
    assert!(compared >= 10, "{compared}");
}
