//! The manual's examples, taken from its pages and run as they are written.

use runwitness_crds::Kind;

use crate::prelude::*;

/// The fenced blocks of one language, in order.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let opening = format!("```{language}\n");
    page.split(&opening).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

#[test]
fn each_kinds_page_opens_with_an_example_that_is_valid_and_admitted() {
    let world = World::default();
    let mut kinds = Vec::new();
    for entry in std::fs::read_dir(repository("docs/kinds")).unwrap() {
        let page = read(entry.unwrap().path());
        let opening = page.split("\n## ").next().unwrap();
        let example = blocks(opening, "yaml").remove(0);
        let kind = text(&yaml(&example)[0]["kind"]).to_owned();
        assert!(page.starts_with(&format!("# {kind}\n")), "{kind}");
        world.write(&format!("examples/{kind}.yaml"), example);
        kinds.push(kind);
    }
    assert!(Kind::ALL.iter().all(|kind| kinds.contains(&kind.name().to_owned())), "{kinds:?}");
    world.run("kubectl apply -f examples").ok();
    for kind in kinds {
        world.run(&format!("runwitness validate -f examples/{kind}.yaml")).exits(0, "1 valid");
    }
}

#[test]
fn a_receipt_is_signed_and_verified_with_the_pages_commands() {
    let desk = deployed_desk();
    let [make_keys, verify] = blocks(&read(repository("docs/receipts.md")), "sh").try_into().unwrap();
    let run = |script: &str| Ran::of(desk.command("bash -e -c").arg(script).env("SHA", REVISION));
    run(&make_keys).ok();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let flags = "--bundle-dir bundle --signing-key receipts.pem --receipt receipt.json";
    desk.run(&format!("runwitness observe-execution --execution {execution} {flags}")).ok();
    run(&verify).exits(0, "Verified OK");
}

#[test]
fn the_lines_of_the_readme_and_of_the_first_pages_work_in_an_empty_folder() {
    let desk = Desk::default();
    let image = crate::prove::build(&desk, "v1");
    let shell = |script: &str| Ran::of(desk.command("bash -e -c").arg(script).env("IMAGE", &image));
    desk.google.state().script = Some((Outcome::Succeeded, Duration::ZERO));
    for step in ["jobs deploy migrate --execute-now --wait", "deploy orders"] {
        shell(&format!("gcloud run {step} --image $IMAGE")).ok();
        desk.google.pass_a_minute();
    }
    desk.make_keys("receipts");
    let lines = |page: &str| {
        blocks(&read(repository(page)), "sh").into_iter().filter(|block| block.starts_with("runwitness"))
    };
    let [audit, prove] = lines("README.md").collect::<Vec<_>>().try_into().unwrap();

    // Each has only the permissions that its row of the manual lists.
    let roles = read(repository("docs/security.md"));
    for (command, line) in [("audit", &audit), ("prove", &prove)] {
        let row = roles.lines().find(|line| line.starts_with(&format!("| `{command}` |"))).unwrap();
        let all = [
            "run.jobs.get",
            "run.jobs.list",
            "run.jobs.getIamPolicy",
            "run.executions.get",
            "run.executions.list",
            "run.tasks.list",
            "run.services.get",
            "run.services.list",
            "run.services.getIamPolicy",
            "run.revisions.get",
            "run.revisions.list",
        ];
        desk.google.state().denied =
            all.into_iter().filter(|permission| !row.contains(&format!("`{permission}`"))).collect();
        shell(line).exits(0, "100%");
    }
    shell(&format!("{} --receipt staging.json --signing-key receipts.pem", prove.trim())).ok();
    desk.google.state().denied.clear();
    shell("gcloud run jobs describe migrate --format export > job.yaml; gcloud run services describe orders --format export > service.yaml").ok();
    for line in lines("docs/prove.md").chain(lines("docs/audit.md")).chain(lines("docs/job-files.md")) {
        shell(&line).ok();
    }
}
