//! The gates: real Argo CD, `helm --wait` and `kubectl wait`.

use runwitness_testbed::argo_cd::ArgoCd;

use crate::prelude::*;

fn git(world: &World, args: &str) {
    world.run(&format!("git -C git -c user.name=test -c user.email=test@example.com {args}")).ok();
}

/// One commit that moves the shipped example to a revision.
fn commit(world: &World, revision: &str) {
    for file in ["profile.yaml", "migration.yaml", "workload.yaml"] {
        world.write(
            &format!("git/{file}"),
            read(repository("config/argocd/example").join(file)).replace(REVISION, revision),
        );
    }
    git(world, "add .");
    git(world, "commit --message release");
}

#[test]
fn argo_cd_holds_each_release_until_its_own_migration_is_proven() {
    // Argo CD's controller serves its metrics on every address that it has.
    process::with_only_loopback(releases_through_argo_cd);
}

fn releases_through_argo_cd() {
    let world = World::on(ControlPlane::with_chart(), "orders");
    let _controller = world.controller("");
    let unmarked = job().without(&format!("{CONTAINER}/args/1")).without(&format!("{CONTAINER}/env/1"));
    world.google.deploy(JOB, unmarked);
    world.run("git init --initial-branch main git").ok();
    commit(&world, REVISION);
    let argo = ArgoCd::start(&world);

    let deployed = || {
        Some(text(&world.get("Deployment/orders")?["spec"]["template"]["metadata"]["annotations"]["source-revision"]).to_owned())
    };
    let bind = |revision: &str, execution: &str| {
        world
            .run(&format!(
                "runwitness bind migrate --source-revision {revision} --execution {execution} --timeout 2m"
            ))
            .ok();
    };
    let held_at = |revision: Option<&str>| {
        until("the sync to wait", || {
            text(&argo.status()["operationState"]["message"]).contains("waiting for healthy state")
        });
        // The refresh shows that Argo CD has looked once its own pause between waves was over.
        pause(2.0);
        argo.looks_again();
        assert_eq!(deployed().as_deref(), revision);
    };
    let completes = |revision: &str| {
        until("the workload", || deployed().as_deref() == Some(revision));
        until("the sync", || {
            argo.status()["operationState"]["phase"] == "Succeeded"
                && argo.status()["sync"]["status"] == "Synced"
        });
    };

    bind(REVISION, &world.google.executed(JOB, Outcome::Failed));
    until("Degraded", || argo.status()["health"]["status"] == "Degraded");
    assert_eq!(deployed(), None);
    let first = world.google.execute(JOB);
    bind(REVISION, &first);
    held_at(None);
    world.google.finish(&first, Outcome::Succeeded);
    completes(REVISION);

    commit(&world, NEXT_REVISION);
    argo.refresh();
    world.reaches(OBSERVATION, "WaitingForExecution");
    held_at(Some(REVISION));
    bind(NEXT_REVISION, &world.google.executed(JOB, Outcome::Succeeded));
    completes(NEXT_REVISION);

    git(&world, "revert --no-edit HEAD");
    argo.refresh();
    let reverted = world.reaches(OBSERVATION, "WaitingForExecution");
    let earlier =
        items(&reverted["previous"]).iter().find(|verdict| verdict["sourceRevision"] == REVISION).unwrap();
    bind(REVISION, text(&earlier["executionResourceName"]));
    completes(REVISION);

    argo.looks_again();
    assert_eq!((argo.status()["sync"]["status"].take(), world.config_maps().len()), (json!("Synced"), 2));
    assert_eq!(world.status(OBSERVATION)["executionResourceName"], first);

    // The migration changes under the same revision, and so does the workload that needs it.
    world.write(
        "git/migration.yaml",
        world.read("git/migration.yaml").replace("SCHEMA: orders", "SCHEMA: changed"),
    );
    world.write(
        "git/workload.yaml",
        world
            .read("git/workload.yaml")
            .replace(&format!("source-revision: {REVISION}"), "source-revision: changed"),
    );
    git(&world, "commit --all --message change");
    argo.refresh();
    world.reaches(OBSERVATION, "Superseded");
    held_at(Some(REVISION));

    // Of two pipelines, only the one whose execution is bound last can pass, and Argo CD goes by that one.
    world.google.edit(JOB, &format!("{CONTAINER}/env/0/value"), "changed");
    let [replaced, last] = [(); 2].map(|()| world.google.execute(JOB));
    bind(REVISION, &replaced);
    world.reaches(OBSERVATION, "Running");
    bind(REVISION, &last);
    world.google.finish(&replaced, Outcome::Succeeded);
    held_at(Some(REVISION));
    world.run(&format!("runwitness wait exo/migrate --execution {replaced}")).exits(2, "RW131");
    world.google.finish(&last, Outcome::Succeeded);
    completes("changed");
}

#[test]
fn with_discover_a_release_and_its_revert_need_nothing_but_git_and_gcloud() {
    process::with_only_loopback(discovers_through_argo_cd);
}

/// It follows docs/reviewed-migrations.md.
fn discovers_through_argo_cd() {
    let world = World::on(ControlPlane::with_chart(), "orders");
    let (_controller, observation) = (world.controller(""), "exo/orders-migrate");
    world.google.state().script = Some((Outcome::Succeeded, Duration::from_millis(300)));
    world.run("git init --initial-branch main git").ok();
    commit(&world, REVISION);
    git(&world, "rm profile.yaml");
    world.google.deploy(JOB, json!({"template": {"template": {"containers": [{"image": IMAGE}]}}}));
    let page = read(repository("docs/reviewed-migrations.md"));
    let blocks: Vec<_> = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let shell = |containing: &str, revision: &str, image: &str| {
        let block = blocks
            .iter()
            .find(|block| block.contains(containing))
            .unwrap()
            .replace("git push", "")
            .replace("deploy/", "git/")
            .replace("-f deploy", "-f git");
        let block = block.replace(
            "git commit",
            "git -C git add . && git -C git -c user.name=pipeline -c user.email=pipeline@example.com commit",
        );
        Ran::of(world.command("bash -e -c").arg(block).env("SHA", revision).env("IMAGE", image)).ok();
    };
    let deployed = |revision: &str| {
        let annotation = || {
            world
                .get("Deployment/orders")
                .map(|it| it["spec"]["template"]["metadata"]["annotations"]["source-revision"].clone())
        };
        annotation().is_some_and(|found| found == revision)
    };
    let release = |revision: &str, image: &str| {
        world.write("git/workload.yaml", world.read("git/workload.yaml").replace(REVISION, revision));
        shell("runwitness set", revision, image);
    };

    shell("runwitness adopt", REVISION, IMAGE);
    release(REVISION, IMAGE);
    let argo = ArgoCd::start(&world);
    world.reaches(observation, "Discovering");
    shell("jobs execute", REVISION, IMAGE);
    until("the workload", || deployed(REVISION));
    let first = world.status(observation)["executionResourceName"].take();

    release(NEXT_REVISION, &image("next"));
    argo.refresh();
    world.reaches(observation, "Discovering");
    until("the sync to wait", || {
        text(&argo.status()["operationState"]["message"]).contains("waiting for healthy state")
    });
    argo.looks_again();
    assert!(deployed(REVISION));
    shell("jobs execute", NEXT_REVISION, IMAGE);
    until("the next workload", || deployed(NEXT_REVISION));

    until("the sync", || argo.status()["operationState"]["phase"] == "Succeeded");
    git(&world, "revert --no-edit HEAD");
    argo.refresh();
    until("the revert", || deployed(REVISION));
    assert_eq!(world.status(observation)["executionResourceName"], first);
    assert_eq!(condition(&world.check("mji/orders-migrate"), "RunsReviewed")["status"], "True");
}

#[test]
fn argo_cds_own_evaluator_calls_only_a_current_stall_degraded() {
    let world = deployed_world();
    let scripts = yaml(&read(repository("config/argocd/argocd-cm.yaml"))).remove(0);
    world.write(
        "argocd-cm.json",
        scripts
            .with("/apiVersion", "v1")
            .with("/kind", "ConfigMap")
            .with("/metadata/name", "argocd-cm")
            .to_string(),
    );
    let health = |object: &str, expected: &str| {
        world.write("object.json", world.get(object).unwrap().to_string());
        world
            .run(
                "argocd admin settings resource-overrides health object.json --argocd-cm-path argocd-cm.json",
            )
            .exits(0, &format!("STATUS: {expected}"));
    };
    health(INTENT, "Progressing");
    let controller = world.controller("");
    world.reaches(INTENT, "Matched");
    health(INTENT, "Healthy");
    world.google.put_service(SERVICE, unmanaged_service());
    world.apply(&[service(), preview("pr-1").with("/spec/pinLatest", true)]);
    for (object, state, expected) in
        [("svi/orders-staging", "Refused", "Degraded"), ("prv/pr-1", "Missing", "Progressing")]
    {
        world.reaches(object, state);
        health(object, expected);
    }
    for (spec, word, expected) in [
        (json!({"args": []}), "Drifted", "Progressing"),
        (json!({"suspend": true}), "Suspended", "Suspended"),
        (json!({"environment": "other"}), "Invalid", "Degraded"),
    ] {
        world.edit(INTENT, spec);
        world.reaches(INTENT, word);
        health(INTENT, expected);
    }
    drop(controller);
    world.edit(INTENT, json!({"environment": "staging"}));
    health(INTENT, "Progressing");
}

#[test]
fn helm_and_kubectl_never_pass_early() {
    let world = World::default();
    world.google.deploy(JOB, job());
    world.write("chart/Chart.yaml", "apiVersion: v2\nname: orders\nversion: 1.0.0\n");
    let release = |execution: &str, retries: u8| {
        let manifests = [
            profile(),
            intent().with("/spec/execution/retries", retries),
            observation().with("/spec/executionResourceName", execution),
        ];
        world.write_manifests("chart/templates/all.yaml", &manifests);
    };
    let helm =
        |timeout| world.run(&format!("helm upgrade --install orders chart --wait --timeout {timeout}"));
    let kubectl = |object, timeout| {
        world.run(&format!("kubectl wait {object} --for condition=Ready --timeout {timeout}"))
    };
    let held = |objects: &[&'static str]| {
        helm("6s").exits(1, "not ready");
        objects.iter().for_each(|object| drop(kubectl(*object, "1s").exits(1, "timed out")));
    };
    let passes = || drop((helm("2m").ok(), kubectl(INTENT, "2m").ok(), kubectl(OBSERVATION, "2m").ok()));

    release(&world.google.executed(JOB, Outcome::Succeeded), 0);
    held(&[INTENT, OBSERVATION]);
    let controller = world.controller("");
    passes();

    // Just after an edit, the status still says Ready.
    drop(controller);
    world.google.edit(JOB, "/template/template/maxRetries", 1);
    release(&world.google.executed(JOB, Outcome::Succeeded), 1);
    held(&[INTENT, OBSERVATION]);
    assert!(is_ready(&world.status(INTENT)));
    world.google.fail("", Fault::Hang, ALWAYS);
    let controller = world.controller("--read-timeout 1h");
    world.reaches(INTENT, "CheckPending");
    held(&[INTENT, OBSERVATION]);
    drop(controller);
    world.google.heal();
    let _controller = world.controller("");
    passes();

    // The Job changes under the same revision, and nothing runs.
    world.google.edit(JOB, "/template/template/maxRetries", 2);
    release(text(&world.status(OBSERVATION)["executionResourceName"]), 2);
    held(&[OBSERVATION]);
    world.reaches(OBSERVATION, "Superseded");

    // An execution that was replaced passes nothing, even if it succeeds.
    let replaced = world.google.execute(JOB);
    release(&replaced, 2);
    held(&[OBSERVATION]);
    release(&world.google.execute(JOB), 2);
    held(&[OBSERVATION]);
    world.google.finish(&replaced, Outcome::Succeeded);
    held(&[OBSERVATION]);
    assert_eq!(world.status(OBSERVATION)["previous"][0]["diagnosticCode"], "RW131");

    release(&world.google.executed(JOB, Outcome::Failed), 2);
    helm("10m").exits(1, "Failed");
}
