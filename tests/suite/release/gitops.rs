//! `docs/first-release.md`, with the real Argo CD, gcloud and OpenTofu.

use runwitness_testbed::argo_cd::ArgoCd;

use super::*;

#[test]
fn argo_cd_follows_a_team_that_keeps_deploying_as_it_does() {
    // Argo CD's controller serves its metrics on every address that it has.
    process::with_only_loopback(releases_through_argo_cd);
}

fn releases_through_argo_cd() {
    let world = World::on(ControlPlane::with_chart(), "orders");
    let _controller = world.controller("");
    let page = read(repository("docs/first-release.md"));
    let block = |language: &str, containing: &str| {
        let blocks = crate::manual::blocks(&page, language);
        blocks.into_iter().find(|block| block.contains(containing)).unwrap().replace("git push", "")
    };
    let shell = |script: &str, image: &str| {
        let mut command = world.command("bash -e -c");
        let identity =
            ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"].map(|name| (name, "pipeline@example.com"));
        let ran = Ran::of(
            command
                .arg(script)
                .current_dir(world.path("git"))
                .envs(identity)
                .env("IMAGE", image)
                .env("SHA", &digest(image)[7..47]),
        );
        // The controller stores times, so here the clock really moves.
        pause(0.6);
        ran
    };
    let ends = |outcome| world.google.state().script = Some((outcome, Duration::from_millis(300)));
    let commit =
        |image: &str| drop(shell(&block("sh", "runwitness set").replace("-f deploy", "-f ."), image).ok());
    let pipeline = block("sh", "gcloud run deploy");

    let [first, second, third] = ["v1", "v2", "v3"].map(|tag| pushed(&world, tag));
    world.write("git/release.yaml", block("yaml", "kind: Release") + "  interval: 10s\n");
    shell("git init --initial-branch main && git add . && git commit --message start", &first).ok();
    commit(&first);
    let argo = ArgoCd::start(&world);
    let is = |image: &str, state: &str, health: &str| {
        argo.refresh();
        until("the sync", || world.get(RELEASE).is_some_and(|it| it["spec"]["image"] == image));
        world.reaches(RELEASE, state);
        until(health, || argo.status()["health"]["status"] == health);
    };
    is(&first, "Pending", "Progressing");
    ends(Outcome::Succeeded);
    shell(&pipeline, &first).ok();
    is(&first, "Proven", "Healthy");

    // A migration fails, and the pipeline is run again.
    commit(&second);
    ends(Outcome::Failed);
    assert_ne!(shell(&pipeline, &second).code, 0);
    is(&second, "Failed", "Degraded");
    ends(Outcome::Succeeded);
    shell(&pipeline, &second).ok();
    is(&second, "Proven", "Healthy");

    commit(&third);
    shell("gcloud run deploy orders --image $IMAGE --no-traffic --tag green", &third).ok();
    is(&third, "Pending", "Progressing");
    world.status_when(RELEASE, "aware of the revision", |status| {
        status["seenEarlier"]["unroutedRevisions"].is_array()
    });
    shell(pipeline.lines().next().unwrap(), &third).ok();
    shell("gcloud run services update-traffic orders --to-tags green=100", &third).ok();
    is(&third, "Proven", "Healthy");

    // Someone rolls back by hand, and Git then catches up.
    let earlier = &world.google.revisions(&format!("{PLACE}/services/orders"))[1];
    shell(&format!("gcloud run services update-traffic orders --to-revisions {earlier}=100"), &third).ok();
    is(&third, "Drifted", "Progressing");
    shell("git revert --no-edit HEAD", &third).ok();
    is(&second, "Proven", "Healthy");

    // With only a migration, it holds the next wave.
    let fourth = pushed(&world, "v4");
    world.write("git/release.yaml", world.read("git/release.yaml").replace("services:", "# services:"));
    world.write("git/workload.yaml", read(repository("config/argocd/example/workload.yaml")));
    shell("git add .", &fourth).ok();
    commit(&fourth);
    is(&fourth, "Pending", "Progressing");
    until("the sync to wait", || {
        text(&argo.status()["operationState"]["message"]).contains("waiting for healthy state")
    });
    argo.looks_again();
    assert!(world.get("Deployment/orders").is_none());
    shell(pipeline.lines().next().unwrap(), &fourth).ok();
    until("the workload", || world.get("Deployment/orders").is_some());
}

#[test]
fn opentofu_may_be_the_deployer() {
    let world = World::default();
    world.google.state().script = Some((Outcome::Succeeded, Duration::ZERO));
    world.write("root/main.tf", crate::prove::shapes::MAIN_TF);
    world.tofu("init").ok();
    let image = pushed(&world, "v1");
    world.apply(&[release_of(&image)]);
    let _controller = world.controller("");
    let apply = format!("apply -auto-approve -var image={image} -var job_image={image}");
    world.tofu(&format!("{apply} -target google_cloud_run_v2_job.migrate")).ok();
    world.run("gcloud run jobs execute orders-migrate --wait").ok();
    world.status_when(RELEASE, "past the migration", |status| {
        status["unproven"] == "serving (orders-staging)"
    });
    checked(&world, "Pending");
    world.google.pass_a_minute();
    world.tofu(&apply).ok();
    checked(&world, "Proven");
}
