//! `validate`, `doctor`, `explain`, `completions`, and what every command shares.

use crate::prelude::*;

#[test]
fn validate_reports_every_problem_with_its_file_and_field() {
    let desk = Desk::default();
    let broken = intent()
        .with("/metadata/name", "other")
        .with("/spec/image", "nginx")
        .with("/spec/execution/retries", -1);
    desk.write_manifests(
        "all/a.yaml",
        &[profile(), intent(), observation().with("/spec/sourceRevision", NEXT_REVISION)],
    );
    desk.write_manifests(
        "all/deeper/b.yml",
        &[broken, json!({"apiVersion": "apps/v1", "kind": "Deployment"})],
    );
    desk.write("all/c.yaml", "a: [LEAKMARK\nb: 1\n");
    desk.write_manifests(
        "all/d.yaml",
        &[intent().with("/metadata/name", "typo").with("/spec/argz", json!([]))],
    );
    let report = desk.run("runwitness validate -f all --json").exits(2, "").json();
    let found: Vec<_> = items(&report["problems"])
        .iter()
        .map(|it| [&it["file"], &it["diagnosticCode"], &it["fields"][0]].map(text).join(" "))
        .collect();
    assert_eq!(
        found,
        [
            "all/c.yaml RW105 syntax error at line 2",
            "all/d.yaml ASDEPLOY140 spec.argz",
            "all/deeper/b.yml ASDEPLOY102 image",
            "all/deeper/b.yml ASDEPLOY106 execution.retries",
            "all/a.yaml RW110 sourceRevision",
        ]
    );
    let samples = std::fs::File::open(repository("config/samples/migration.yaml")).unwrap();
    Ran::of(desk.command("runwitness validate -f -").stdin(samples)).exits(0, "2 valid");
    desk.write("empty.yaml", "# nothing\n");
    desk.run("runwitness validate -f empty.yaml").exits(2, "ASDEPLOY118");
}

#[test]
fn every_shipped_manifest_is_valid() {
    for folder in ["config/samples", "config/argocd/example"] {
        Ran::of(Desk::default().command("runwitness validate -f").arg(repository(folder))).ok();
    }
}

#[test]
fn doctor_checks_the_crds_the_role_the_token_and_read_access() {
    let world = deployed_world();
    let _controller = world.controller("");
    world.reaches(INTENT, "Matched");
    world.run("runwitness doctor").exits(0, "ok    Read access for BindingProfile/staging");
    world.google.fail("/executions/", Fault::Status(403), 1);
    world.run("runwitness doctor").exits(2, "ASDEPLOY155");
    world.run("runwitness doctor --no-cluster --access-token-file absent").exits(2, "ASDEPLOY156");
    world.write(
        "kubeconfig",
        world.plane.kubeconfig(&world.plane.admin.url, &world.plane.controller_token(), &world.namespace),
    );
    world.run("runwitness doctor --role controller").ok();
    world.run("runwitness doctor --role pipeline").exits(2, "cannot patch executionobservations");
    Desk::default().run("runwitness wait exo/migrate").exits(2, "RW112");
}

#[test]
fn explain_and_completions_work_without_anything() {
    let desk = Desk::default();
    desk.run("runwitness explain asdeploy177").exits(0, "ImageUnproven");
    assert_eq!(
        desk.run("runwitness explain RW102 --json").json()["diagnostics"][0]["reason"],
        "ProjectNotAllowed"
    );
    desk.run("runwitness explain RW999").exits(2, "RW113");
    desk.write("completions", desk.run("runwitness completions bash").exits(0, "observe-execution").stdout);
    desk.run("bash -n completions").ok();
    desk.run("runwitness verify --bundle-dir b --cloud-run-endpoint http://run.example").exits(2, "loopback");
}

#[test]
fn progress_shows_on_a_terminal_only_and_no_color_is_honoured() {
    let desk = deployed_desk();
    let observe = format!(
        "runwitness observe-execution --bundle-dir bundle --job migrate --execution {} --timeout 4s",
        desk.google.execute(JOB)
    );
    let on_terminal = |no_color| {
        Ran::of(desk.command("script -qe /dev/null -c").arg(&observe).env("NO_COLOR", no_color))
            .exits(3, "The execution is running (")
            .stdout
    };
    assert!(on_terminal("").contains('\x1b') && !on_terminal("1").contains('\x1b'));
    assert!(!desk.run(&observe).stderr.contains(['\r', '\x1b']));
}
