//! What the API server, the offline commands and `doctor` make of a Release.

use runwitness_testbed::argo_cd::open_definition;

use super::*;

#[test]
fn the_api_server_and_validate_refuse_the_usual_mistakes() {
    let (world, good) = (World::default(), release_of(IMAGE));
    for (mistake, code) in [
        (good.clone().with("/spec/image", format!("{REPOSITORY}:latest")), "ASDEPLOY102"),
        (good.clone().without("/spec/migrations").without("/spec/services"), "RW161"),
        (good.clone().with("/spec/services/-", json!({"name": "orders-staging"})), "RW161"),
        (good.clone().with("/spec/scheduledJobs/-", json!({"name": "orders-migrate"})), "RW161"),
        (good.clone().with("/spec/services/0/name", JOB), "RW161"),
        (good.clone().with("/spec/services/0/percent", 0), "RW161"),
        (good.clone().with("/spec/migrations/0/allowEnv/-", "A=b"), "RW161"),
        (
            good.clone().with("/spec/scheduledJobs/-", json!({"name": "nightly", "successWithin": "1 day"})),
            "RW161",
        ),
        (good.clone().with("/spec/interval", "1s"), "RW109"),
        (good.clone().with("/spec/sourceRevision", "9fceb02"), "ASDEPLOY103"),
    ] {
        world.write_manifests("bad.yaml", &[mistake]);
        world.run("kubectl apply -f bad.yaml").exits(1, code);
        world.run("runwitness validate -f bad.yaml").exits(2, code);
    }
    let most = |list: &str| {
        (0..64).map(|at| json!({"name": format!("{PLACE}/{list}-{at}"), "image": IMAGE})).collect::<Value>()
    };
    let lists = [
        ("migrations", "jobs/m"),
        ("services", "services/s"),
        ("workerPools", "workerPools/w"),
        ("scheduledJobs", "jobs/s"),
    ];
    world.apply(&[lists
        .iter()
        .fold(good, |release, (field, list)| release.with(&format!("/spec/{field}"), most(list)))]);
}

#[test]
fn set_diff_and_kustomize_know_the_kind() {
    let desk = Desk::default();
    let own = json!({"name": "worker", "image": IMAGE});
    let before =
        release_of(IMAGE).with("/spec/workerPools/-", own).with("/spec/notBefore", "2020-01-01T00:00:00Z");
    let before = before.with("/spec/migrations/0/variables/name", "LEAKMARK-0");
    desk.write_manifests("before/release.yaml", std::slice::from_ref(&before));
    desk.write_manifests(
        "after/release.yaml",
        &[before.without("/spec/services").with("/spec/migrations/0/variables/name", "LEAKMARK-1")],
    );
    desk.run(&format!("runwitness set -f after --image {}", image("next"))).ok();
    let stamped = desk.read("after/release.yaml");
    assert!(stamped.matches(&image("next")).count() == 2 && !stamped.contains("2020-01-01"));
    desk.run("runwitness diff --base before -f after")
        .exits(1, "workerPools.worker.image")
        .exits(1, "is no longer checked");

    let images = json!([{"name": REPOSITORY, "digest": digest("kustomized")}]);
    desk.write("before/fields.yaml", read(repository("config/kustomize/fields.yaml")));
    desk.write(
        "before/kustomization.yaml",
        json!({"resources": ["release.yaml"], "configurations": ["fields.yaml"], "images": images})
            .to_string(),
    );
    assert_eq!(desk.run("kustomize build before").ok().stdout.matches(&image("kustomized")).count(), 2);
}

#[test]
fn without_the_crd_or_its_role_the_other_kinds_go_on_and_doctor_says_what_is_missing() {
    let world = World::on(ControlPlane::with_chart(), "orders");
    world.google.deploy(JOB, job());
    world.apply(&[profile(), intent()]);
    let goes_on = |lacking: &str| {
        let controller = world.controller("");
        assert!(
            is_ready(&world.check(INTENT)) && controller.is_ready() && controller.log().contains(lacking)
        );
        controller
    };
    world.run("kubectl delete crd releases.runwitness.dev").ok();
    let controller = goes_on("its CRD is not installed");
    world.run("runwitness doctor").exits(2, "Release is not installed");
    world.run("runwitness status").exits(0, "mji/migrate");
    world.run(&format!("kubectl apply -f {}", repository("crds/releases.yaml").display())).ok();
    world.plane.await_definitions();
    world.apply(&[release_of(IMAGE)]);
    world.reaches(RELEASE, "Pending");
    drop(controller);

    let role = world.run("kubectl get clusterrole runwitness-controller -o json").ok().stdout;
    world.write("role.json", role.replace("\"releases\"", "\"others\""));
    world.run("kubectl replace -f role.json").ok();
    let _controller = goes_on("may not list and watch it");
    world.write(
        "as-controller",
        world.plane.kubeconfig(&world.plane.admin.url, &world.plane.controller_token(), "orders"),
    );
    Ran::of(
        world.command("runwitness doctor --role controller").env("KUBECONFIG", world.path("as-controller")),
    )
    .exits(2, "cannot list releases");

    world.plane.admin.apply("", &open_definition("argoproj.io", "v1alpha1", "Application"));
    world.plane.await_definitions();
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}});
    world.apply(std::slice::from_ref(&settings));
    until("Argo CD to be found", || world.run("runwitness doctor").stdout.contains("FAIL  Argo CD: RW162"));
    checks::note_codes(&world.run("runwitness doctor").exits(2, "RW162").stdout);
    world
        .apply(&[settings
            .with("/data", yaml(&read(repository("config/argocd/argocd-cm.yaml")))[0]["data"].clone())]);
    assert!(world.run("runwitness doctor").stdout.contains("ok    Argo CD\n"));
}
