//! Manifests as people write them, beside the real kubectl.

use crate::prelude::*;

fn sample_text() -> String {
    read(repository("config/samples/migration.yaml")).split("---\n").next().unwrap().to_owned()
}

fn render(desk: &Desk, bytes: impl AsRef<[u8]>) -> Ran {
    desk.write_manifests("profile.yaml", &[profile()]);
    desk.write("written.yaml", bytes);
    desk.run("runwitness render -f profile.yaml written.yaml --out bundle")
}

#[test]
fn each_form_gives_the_bundle_of_kubectls_reading_or_is_refused_by_its_cause() {
    let (world, clean) = (World::default(), sample_text());
    let with_env = |lines: &str| {
        clean
            .replace(
                "    SCHEMA: orders\n",
                &lines.lines().map(|line| format!("    {line}\n")).collect::<String>(),
            )
            .into_bytes()
    };
    let as_json = yaml(&clean).remove(0).with("/spec/env/TEXT", "a/b 🚀");
    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}});
    let anchored: String = (0..300).map(|index| format!("V{index}: *one\n")).collect();
    let forms: Vec<(Vec<u8>, Option<&str>)> = vec![
        (format!("\u{feff}{clean}").replace('\n', "\r\n").into(), None),
        (format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(), None),
        (format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_be_bytes).collect(), None),
        (format!("{other:#}\n{as_json:#}\n").into(), None),
        (as_json.to_string().replace("a/b 🚀", r"a\/b \ud83d\ude80").into(), None),
        (with_env(&format!("ONE: &one x\n{anchored}")), None),
        (with_env("<<: {A: merged, B: merged}\nA: own"), None),
        (with_env("<<: [{A: first}, {A: second}]"), None),
        (with_env("'ON': a\n\"010\": b\n10: c"), None),
        (with_env("A: 2026-12-26\nB: 1:30\nC: !!str 010\nD: >-\n  folded\n  text\nE: ~"), None),
        (clean.replace("tasks: 1", "tasks: 010").replace("retries: 0", "retries: 0x2").into(), None),
        (
            clean
                .replace("tasks: 1", "tasks: 1_0")
                .replace("  parity:", "  requirePrivateNetwork: off\n  parity:")
                .into(),
            None,
        ),
        (with_env("A: own\n<<: {A: merged}"), Some("must come first")),
        (with_env("ON: a"), Some("line 14 needs quotes")),
        (with_env("Y: a"), Some("needs quotes")),
        (with_env("010: a"), Some("needs quotes")),
        (with_env("1.10: a"), Some("needs quotes")),
        (with_env("A: a\nA: b"), Some("duplicate key")),
        (with_env("A: yes"), Some("env.A: expected a string")),
        (with_env("A: 1e3"), Some("env.A: expected a string")),
        (
            clean.replace("  name: migrate\n", "  name: migrate\n  namspace: team\n").into(),
            Some("metadata.namspace"),
        ),
        (
            clean.replace("  name: migrate\n", "  name: migrate\n  labels: {tier: 1}\n").into(),
            Some("metadata.labels"),
        ),
    ];
    for (index, (written, refusal)) in forms.into_iter().enumerate() {
        println!("form {index}");
        let ours = render(&world, written);
        if let Some(cause) = refusal {
            ours.exits(2, cause);
            continue;
        }
        let kubectls =
            world.run("kubectl create --dry-run=client --validate=false -o json -f written.yaml").ok().stdout;
        assert_eq!(ours.ok().stdout, render(&world, kubectls).ok().stdout);
    }
}

#[test]
fn nothing_that_looks_like_one_of_ours_is_left_out_in_silence() {
    let (desk, clean) = (Desk::default(), sample_text());
    let second = clean.replace("name: migrate", "name: second");
    for slip in [
        second.replace("runwitness.dev/", "runwitness.io/"),
        second.replace("runwitness.dev/", ""),
        second.replace("runwitness.dev/", "example.com/"),
        second.replace("apiVersion", "apiversion").replace("kind:", "Kind:"),
        second.replace("MigrationJobIntent", "migrationJobIntent"),
        second.replace("apiVersion: runwitness.dev/v1alpha1\nkind: MigrationJobIntent\n", ""),
        json!(yaml(&second)).to_string(),
        json!({"apiVersion": "v1", "kind": "List", "Items": yaml(&second)}).to_string(),
        json!({"jobs": yaml(&second)}).to_string(),
    ] {
        render(&desk, format!("{clean}---\n{slip}")).exits(2, "RW105");
        desk.run("runwitness validate -f written.yaml").exits(2, "RW105");
    }
    let mention = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\npatches: [{target: {kind: MigrationJobIntent}}]\n";
    render(&desk, format!("{clean}---\n{mention}---\nkind: ConfigMap\n")).exits(0, "skipped: 2");
    assert_eq!(desk.run("runwitness validate -f written.yaml --json").ok().json()["skipped"], 2);
}

#[test]
fn validate_refuses_a_bundle_that_the_cluster_would() {
    let world = World::default();
    let large = |name: &str| {
        let intent =
            job_intent().with("/metadata/name", name).with("/spec/job/name", format!("{PLACE}/jobs/{name}"));
        intent.with(&format!("/spec/job{CONTAINER}/args"), vec!["a".repeat(1000); 300])
    };
    let both = manifest(
        "DeploymentIntent",
        "both",
        json!({"sourceRevision": REVISION, "jobRefs": [{"name": "a"}, {"name": "b"}]}),
    );
    let objects = [large("a"), large("b"), both];
    world.write_manifests("members.yaml", &objects[..2]);
    world.run("runwitness validate -f members.yaml").ok();
    world.write_manifests("all.yaml", &objects);
    world.run("runwitness validate -f all.yaml").exits(2, "DeploymentIntent/both: RW103");
    world.apply(&objects);
    let _controller = world.controller("");
    world.reaches("dpi/both", "RW103");
}

#[test]
fn each_kustomize_overlay_is_checked_by_itself() {
    let desk = Desk::default();
    desk.write("repo/base/kustomization.yaml", "resources: [observation.yaml]");
    desk.write_manifests("repo/base/observation.yaml", &[observation()]);
    for environment in ["staging", "production"] {
        let folder = format!("repo/overlays/{environment}");
        desk.write(
            &format!("{folder}/kustomization.yaml"),
            format!(
                "namespace: {environment}\nresources: [../../base, all.yaml]\npatches: [{{path: patch.yaml}}]"
            ),
        );
        desk.write_manifests(
            &format!("{folder}/all.yaml"),
            &[profile(), intent()].map(|object| object.with("/spec/environment", environment)),
        );
        desk.write_manifests(
            &format!("{folder}/patch.yaml"),
            &[manifest("ExecutionObservation", "migrate", json!({"timeout": "1h"}))],
        );
        desk.run(&format!("kustomize build {folder}")).ok();
    }
    desk.run("runwitness validate -f repo").exits(0, "5 valid");
    desk.run("runwitness render -f repo/overlays/staging --out bundle").exits(2, "patch.yaml");
    desk.write_manifests("repo/overlays/staging/again.yaml", &[profile()]);
    desk.run("runwitness validate -f repo").exits(2, "ASDEPLOY117");
}

#[test]
fn a_file_past_a_limit_is_refused_and_only_so_many_errors_are_printed() {
    let desk = Desk::default();
    let laughs: String = (1..12)
        .map(|level| format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", ")))
        .collect();
    for (text, part) in [
        (format!("a0: &a0 x\n{laughs}"), "more than 1000000 values"),
        (format!("{{\"a\": [{}1]}}", "1,".repeat(1_000_000)), "more than 1000000 values"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(70)), "past the size limit"),
        (" ".repeat((64 << 20) + 1), "past the size limit"),
        (format!("a: {}{}", "[".repeat(70), "]".repeat(70)), "nested deeper"),
    ] {
        desk.write("large.yaml", text);
        desk.run("runwitness validate -f large.yaml").exits(2, part);
    }
    desk.write("many.yaml", "---\nkind: MigrationJobIntent\n".repeat(5000));
    let ran = desk.run("runwitness validate -f many.yaml").exits(2, "4900 more problems");
    assert_eq!(ran.stderr.lines().count(), 101);
}
