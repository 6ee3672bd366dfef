//! Runs each block of `docs/recipes.md`.

use super::*;

/// Each must pass as it is written, and its gate must fail if the pipeline's writes are left out.
fn run_recipes(is_mine: impl Fn(usize) -> bool) {
    let page = read(repository("docs/recipes.md"));
    let recipes = crate::manual::blocks(&page, "sh");
    assert_eq!(recipes.len(), 13);
    for (_, recipe) in recipes.iter().enumerate().filter(|(at, _)| is_mine(*at)) {
        let desk = Desk::default();
        desk.google.state().settles_at_once = true;
        let pushed = |repository: &str, tag| desk.google.push(&format!("{repository}:{tag}"), tag);
        let (old, image) = (pushed(REPOSITORY, "v1"), pushed(REPOSITORY, "v2"));
        let job_name = format!("{PLACE}/jobs/migrate");
        desk.google.deploy(&job_name, job().with(&format!("{CONTAINER}/image"), &*old));
        desk.google.executed(&job_name, Outcome::Succeeded);
        desk.google.pass_a_minute();
        let service = json!({"template": {"containers": [{"image": old}]}});
        desk.google.put_service(&format!("{PLACE}/services/orders"), service);
        desk.google.pass_a_minute();
        desk.google.state().script = Some((Outcome::Succeeded, Duration::ZERO));
        desk.make_keys("receipts");
        let _front = recipe.contains("worker-pools").then(|| desk.serve_worker_pools());
        if recipe.contains("tofu") {
            desk.write("main.tf", shapes::MAIN_TF);
            desk.run("tofu init").ok();
        }
        let web = pushed(&REPOSITORY.replace("orders", "web"), "web");
        let run = |script: &str| {
            let images = [("IMAGE", &image), ("OLD_IMAGE", &old), ("WEB_IMAGE", &web)];
            Ran::of(desk.command("bash -euo pipefail -c").arg(script).envs(images))
        };
        // These two prove what is already out, so they rightly pass with no deploy.
        if !recipe.contains("earlier=") && !recipe.contains("describe") {
            assert_eq!(run(&format!("gcloud() {{ :; }}; tofu() {{ :; }}\n{recipe}")).code, 1, "{recipe}");
        }
        // A simulated run takes no time, and two steps closer than half a second have no order.
        run(&recipe.replace("--wait\n", "--wait\nsleep 0.6\n")).ok();
    }
}

#[test]
fn the_first_recipes_work_as_written() {
    run_recipes(|at| at < 6);
}

#[test]
fn the_other_recipes_work_as_written() {
    run_recipes(|at| at >= 6);
}
