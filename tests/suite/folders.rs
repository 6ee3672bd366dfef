//! The bundle folder's writer and the JSON profile's loader.

use std::{fs, os::unix::fs::symlink};

use crate::prelude::*;

const RENDER: &str = "runwitness render -f manifests.yaml";

#[test]
fn only_a_folder_of_ours_is_replaced_and_a_refusal_loses_nothing() {
    let desk = deployed_desk();
    let refused = |flags: &str, code| drop(desk.run(&format!("{RENDER} {flags}")).exits(2, code));
    desk.write("theirs/notes.txt", "mine");
    refused("--out theirs", "ASDEPLOY123");
    refused("--out .", "ASDEPLOY121");
    refused("--out manifests.yaml", "ASDEPLOY121");
    refused("--out bundle --format cloud-run-yaml", "ASDEPLOY124");
    desk.write("bundle/notes.txt", "mine");
    refused("--out bundle", "ASDEPLOY125");
    desk.write("bundle/NOTES.txt", "mine");
    refused("--out bundle", "ASDEPLOY120");
    assert_eq!([desk.read("theirs/notes.txt"), desk.read("bundle/notes.txt")], ["mine"; 2]);

    symlink(desk.path("theirs"), desk.path("link")).unwrap();
    refused("--out link/bundle", "ASDEPLOY122");
    refused("--out elsewhere --trusted-root theirs", "ASDEPLOY122");
    desk.run(&format!("{RENDER} --out link/bundle --trusted-root link")).ok();
    desk.run("runwitness verify --bundle-dir link/bundle").exits(2, "ASDEPLOY122");

    let device = [profile().with("/spec/jobs/con", "con"), intent().with("/spec/logicalId", "con")];
    desk.write_manifests("manifests.yaml", &device);
    refused("--out new --format cloud-run-yaml", "ASDEPLOY119");
}

#[test]
fn a_killed_write_leaves_one_whole_bundle_and_the_next_recovers() {
    let desk = Desk::default();
    let sources = [1, 2].map(|seed| {
        let name = format!("{seed}.yaml");
        desk.write_manifests(
            &name,
            &[profile(), intent().with("/spec/args", vec![seed.to_string().repeat(200); 200])],
        );
        desk.run(&format!("runwitness render -f {name} --out out/bundle")).ok();
        files(&desk.path("out/bundle"))
    });
    let render = |seed: usize| format!("runwitness render -f {seed}.yaml --out out/bundle");

    // The kernel kills it in the middle of the first file.
    desk.write_script("limited", &format!("ulimit -f 8; exec {}", render(1)));
    assert_eq!(desk.run("sh limited").code, -1);
    assert!(desk.path("out/.bundle.runwitness-staging").exists());
    assert_eq!(files(&desk.path("out/bundle")), sources[1]);

    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..60 {
        let writer = desk.spawn(&mut desk.command(&render(1 + round % 2)));
        pause(random.f64() * 0.06);
        drop(writer);
        assert!(sources.contains(&files(&desk.path("out/bundle"))));
    }
    // Where folders cannot be exchanged, a kill between the two renames leaves this.
    desk.run(&render(2)).ok();
    fs::rename(desk.path("out/bundle"), desk.path("out/.bundle.runwitness-previous")).unwrap();
    desk.run(&render(1)).ok();
    assert_eq!(
        (files(&desk.path("out/bundle")), fs::read_dir(desk.path("out")).unwrap().count()),
        (sources[0].clone(), 1)
    );
}

#[test]
fn a_json_profile_gives_the_same_bundle_or_its_own_code() {
    let desk = deployed_desk();
    let expected = files(&desk.path("bundle"));
    desk.write_manifests("manifests.yaml", &[intent()]);
    let valid = profile()["spec"].take().with("/schemaVersion", "1.0");
    let render = |text: String| {
        desk.write("profile.json", text);
        desk.run(&format!("{RENDER} --profile profile.json --out bundle"))
    };
    render(format!("\u{feff}{valid:#}").replace('\n', "\r\n")).ok();
    for (pointer, value, code) in [
        ("/schemaVersion", json!(null), "ASDEPLOY133"),
        ("/project", json!(null), "ASDEPLOY132"),
        ("/jobs", json!(["LEAKMARK"]), "ASDEPLOY132"),
        ("/environment", json!("Staging"), "ASDEPLOY134"),
        ("/network/egress", json!("all"), "ASDEPLOY136"),
        ("/network", json!(null), "ASDEPLOY128"),
        ("/secrets/orders-connection/versionMode", json!("newest"), "ASDEPLOY137"),
        ("/secrets/orders-connection/value", json!("LEAKMARK"), "ASDEPLOY139"),
        ("/password", json!("LEAKMARK"), "ASDEPLOY139"),
        ("/zone", json!("a"), "ASDEPLOY140"),
        ("/project", json!("${LEAKMARK}"), "ASDEPLOY141"),
        ("/serviceAccounts", json!({}), "ASDEPLOY159"),
    ] {
        render(valid.clone().with(pointer, value).to_string()).exits(2, code);
    }
    render(valid.to_string().replacen('{', r#"{"region": "us-east1","#, 1)).exits(2, "ASDEPLOY143");
    let padded = |past: usize| format!("{valid}{}", " ".repeat((4 << 20) + past - valid.to_string().len()));
    render(padded(0)).ok();
    render(padded(1)).exits(2, "ASDEPLOY132");
    symlink(desk.path("profile.json"), desk.path("link.json")).unwrap();
    for (flag, code) in [
        ("--profile link.json", "ASDEPLOY131"),
        ("--profile absent.json", "ASDEPLOY130"),
        ("", "ASDEPLOY130"),
    ] {
        desk.run(&format!("{RENDER} {flag} --out bundle")).exits(2, code);
    }
    assert_eq!(files(&desk.path("bundle")), expected);
}
