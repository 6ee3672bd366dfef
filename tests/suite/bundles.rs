//! What is rendered, what OpenTofu makes of it, and what the cross-check lets through.

use std::path::Path;

use runwitness_core::job::format::{FILE_NAMES, INTENT_FILE, PLAN_FILE, TERRAFORM_FILE, cross_check};

use crate::prelude::*;

fn renders_byte_for_byte(folder: &Path) {
    let desk = Desk::default();
    desk.write("manifests.yaml", read(folder.join("manifests.yaml")));
    desk.run("runwitness render -f manifests.yaml --out bundle").ok();
    assert_eq!(files(&desk.path("bundle")), files(&folder.join("bundle")));
}

#[test]
fn the_example_renders_byte_for_byte_offline_and_in_the_cluster() {
    let example = repository("tests/fixtures/example");
    renders_byte_for_byte(&example);
    let world = World::default();
    let _controller = world.controller("");
    world.apply(&yaml(&read(example.join("manifests.yaml"))));
    world.run("runwitness export mji/schema-preparation --out bundle").ok();
    assert_eq!(files(&world.path("bundle")), files(&example.join("bundle")));
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn the_reference_example_renders_byte_for_byte() {
    renders_byte_for_byte(&reference("example"));
}

#[test]
fn two_jobs_with_different_options_render_the_golden_bundle() {
    renders_byte_for_byte(&repository("tests/fixtures/two-jobs"));
}

#[test]
fn opentofu_applies_template_shaped_text_as_text() {
    let texts = [
        "${HOME}",
        "%{if x}",
        "$${a}",
        "%%{b}",
        "$$${c}",
        "${",
        "$",
        "a \"b\" 'c' \\n",
        "one\ntwo\t",
        "żółć 🚀",
        "",
    ];
    let env: Value = texts
        .iter()
        .enumerate()
        .map(|(index, text)| (format!("V{index}"), *text))
        .chain([("${KEY}".into(), "k")])
        .collect();
    let desk = Desk::default();
    // The provider sends an empty argument as null, so only a setting can be empty.
    let args = json!(texts[..texts.len() - 1]);
    let intent = intent()
        .with("/spec/command", "${run}")
        .with("/spec/args", args.clone())
        .with("/spec/env", env.clone());
    desk.render(&[profile(), intent]);
    desk.tofu_apply();

    let job = desk.google.resource(JOB);
    let container = job.pointer(CONTAINER).unwrap();
    let plain = items(&container["env"]).iter().filter(|variable| variable["valueSource"].is_null());
    assert_eq!((&container["command"], &container["args"]), (&json!(["${run}"]), &args));
    assert_eq!(
        plain.map(|variable| (text(&variable["name"]), text(&variable["value"]))).collect::<Value>(),
        env
    );
    desk.tofu("plan -detailed-exitcode").exits(0, "No changes");
    desk.run("runwitness verify --bundle-dir bundle --parity owned").ok();
}

#[test]
fn the_terraform_states_zero_retries_and_the_mount_and_starts_nothing() {
    let desk = deployed_desk();
    let terraform = desk.read(&format!("bundle/{TERRAFORM_FILE}"));
    assert!(terraform.contains(r#""max_retries": 0"#) && terraform.contains(r#""mount_path": "/cloudsql""#));
    assert!(!terraform.contains("execution_token") && !terraform.contains("launch_stage"));
}

#[test]
fn manifests_as_people_save_them_give_the_same_bundle() {
    let desk = Desk::default();
    let (profile, migration) =
        (read(repository("config/samples/profile.yaml")), read(repository("config/samples/migration.yaml")));
    let digest = |text: String| {
        desk.write("saved.yaml", text);
        desk.run("runwitness render -f saved.yaml --out bundle").ok().stdout
    };
    let clean = digest(format!("{profile}---\n{migration}"));
    let other = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n";
    let with_null = migration.replace("    SCHEMA: orders", "    UNSET: null # dropped\n    SCHEMA: orders");
    for saved in [
        format!("\u{feff}{profile}---\n{migration}").replace('\n', "\r\n"),
        format!("# A comment\n---\n---\n{with_null}---\n{other}---\n{profile}...\n"),
        json!({
            "apiVersion": "v1",
            "kind": "List",
            "items": [sample("migration.yaml")[0], sample("profile.yaml")[0]],
        })
        .to_string(),
    ] {
        assert_eq!(digest(saved), clean);
    }
}

fn golden() -> Files {
    let mut files = files(&repository("tests/fixtures/two-jobs/bundle"));
    files.retain(|name, _| FILE_NAMES.contains(&name.as_str()));
    files
}

fn forged(file: &str, edit: impl FnOnce(&mut Value)) -> Files {
    runwitness_samples::objects::forged(golden(), file, edit)
}

#[test]
fn a_tampered_bundle_gets_its_code_before_any_read() {
    assert!(cross_check(&forged(TERRAFORM_FILE, |_| {})).is_ok());
    let with_text =
        |name: &str, text: String| golden().into_iter().chain([(name.to_owned(), text)]).collect::<Files>();
    let desk = Desk::default();
    for (files, code) in [
        (
            forged(TERRAFORM_FILE, |it| it.set("/resource/google_project_iam_member/x/role", "roles/owner")),
            "ASDEPLOY152",
        ),
        (forged(PLAN_FILE, |it| it.set("/target", "other")), "ASDEPLOY150"),
        (with_text(PLAN_FILE, "{".into()), "ASDEPLOY151"),
        (with_text(INTENT_FILE, golden()[INTENT_FILE].replace('\n', "\r\n")), "CRLF"),
        (with_text(INTENT_FILE, " ".repeat((4 << 20) + 1)), "ASDEPLOY163"),
        (with_text("notes.txt", String::new()), "ASDEPLOY163"),
    ] {
        files.iter().for_each(|(name, text)| desk.write(&format!("bundle/{name}"), text));
        desk.run("runwitness verify --bundle-dir bundle").exits(2, code);
        desk.run(&format!(
            "runwitness observe-execution --bundle-dir bundle --job migrate --execution {JOB}/executions/e"
        ))
        .exits(2, "ASDEPLOY171");
    }
    assert!(desk.google.reads("").is_empty());
}
