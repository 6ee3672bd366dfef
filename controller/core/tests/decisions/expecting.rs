//! Every flag, variable and file goes into an expectation, or is refused.

use runwitness_core::{
    base::names::{Environment, Number, ProjectId, Region, SourceRevision},
    offline::reviewed::{Jobs, Resolved, ReviewedJobs},
    source::{
        asked::{Asked, Variables},
        images::GivenImage,
    },
};
use runwitness_crds::{EvidencePolicy, ReusePolicy};

use crate::prelude::*;

fn resolve(reviewed: ReviewedJobs, count: Jobs, ask: impl FnOnce(&mut Asked)) -> Result<Resolved, String> {
    let mut asked = Asked::default();
    ask(&mut asked);
    reviewed.resolve(&asked, count, &Default::default()).map_err(|problems| problems.first().to_string())
}

fn manifests(observation: Value) -> ReviewedJobs {
    ReviewedJobs::Manifests(Box::new(loaded(&[profile(), intent(), observation])))
}

fn given(images: &[&str]) -> Vec<GivenImage> {
    images.iter().map(|image| GivenImage::parse(image).unwrap()).collect()
}

fn contradicts(flag: &str, ask: fn(&mut Asked)) {
    let refusal = |variables: &[&str]| {
        resolve(manifests(observation()), Jobs::One, |asked| {
            asked.variables = Variables::of(variables.iter().copied());
            ask(asked);
        })
        .err()
        .unwrap()
    };
    assert!(refusal(&[]).contains(&format!("--{flag}")));
    assert!(refusal(&[flag]).contains(&format!("RUNWITNESS_{}", flag.to_uppercase().replace('-', "_"))));
}

cases! { contradicts:
    another_project_is_refused: "project", |asked| asked.project = ProjectId::parse("orders-prod");
    another_region_is_refused: "region", |asked| asked.region = Region::parse("europe-west1");
    another_project_number_is_refused: "project-number", |asked| asked.number = Number::parse("1");
    another_revision_is_refused: "source-revision", |asked| asked.source_revision = SourceRevision::parse(NEXT_REVISION);
    another_environment_is_refused: "environment", |asked| asked.environment = Environment::parse("production");
    another_build_is_refused: "image", |asked| asked.images = given(&[&image("other")]);
    an_image_that_no_container_has_is_refused: "image", |asked| asked.images = given(&[&IMAGE.replace("orders", "web")]);
    a_job_that_is_not_there_is_refused: "job", |asked| asked.job = Some("seed".into());
    reuse_that_the_observation_forbids_is_refused: "reuse", |asked| asked.reuse = Some(ReusePolicy::Allow);
}

#[test]
fn the_observations_rules_are_added_to_those_of_the_flags() {
    let strict =
        observation().with("/spec/evidence", "Strict").with("/spec/rules/startedBy/-", "*@ci.example");
    let resolved =
        resolve(manifests(strict), Jobs::One, |asked| asked.rules.allow_only_starters(&["a@*".into()]))
            .unwrap();
    let rules = &resolved.expectations[0].rules;
    assert_eq!(rules.evidence, EvidencePolicy::Strict);
    assert_eq!(
        ["a@ci.example", "b@ci.example", "a@other", ""].map(|it| rules.allows_starter(it)),
        [true, false, false, false]
    );
}

#[test]
fn reuse_is_forbidden_unless_someone_allows_it() {
    let reuse = |written: Value| {
        resolve(manifests(observation().with("/spec/rules/reuse", written)), Jobs::One, |_| {})
            .unwrap()
            .expectations[0]
            .rules
            .reuse
    };
    assert_eq!([Value::Null, json!("Allow")].map(reuse), [ReusePolicy::Forbid, ReusePolicy::Allow]);
}

#[test]
fn only_the_flag_narrows_a_command_that_checks_every_job() {
    let count = |variables: &[&str]| {
        let two =
            [profile().with("/spec/jobs/seed", "seed"), intent(), intent().with("/metadata/name", "seed")];
        let ask = |asked: &mut Asked| {
            asked.job = Some("migrate".into());
            asked.variables = Variables::of(variables.iter().copied());
        };
        let resolved = resolve(ReviewedJobs::Manifests(Box::new(loaded(&two))), Jobs::Declared, ask).unwrap();
        (resolved.expectations.len(), resolved.notes.len())
    };
    assert_eq!([count(&[]), count(&["job"])], [(1, 0), (2, 1)]);
}

fn plan_with(actions: Value) -> Value {
    let task = json!([{"containers": [{"image": IMAGE}]}]);
    let after =
        json!({"project": PROJECT, "location": REGION, "name": "migrate", "template": [{"template": task}]});
    let change = json!({"actions": actions, "after": after});
    let resource =
        json!({"address": "x.y", "type": "google_cloud_run_v2_job", "mode": "managed", "change": change});
    json!({"format_version": "1.2", "resource_changes": [resource]})
}

fn is_reviewed(actions: Value, expected: bool) {
    let resolved = resolve(ReviewedJobs::File(plan_with(actions).to_string().into()), Jobs::One, |_| {});
    assert_eq!(resolved.err().map(|refusal| refusal.contains("-replace='x.y'")), (!expected).then_some(true));
}

cases! { is_reviewed:
    a_plan_that_creates_is_reviewed: json!(["create"]), true;
    a_plan_that_replaces_is_reviewed: json!(["delete", "create"]), true;
    a_plan_that_updates_is_not: json!(["update"]), false;
    a_plan_that_changes_nothing_is_not: json!(["no-op"]), false;
    a_plan_that_names_no_action_is_not: Value::Null, false;
}

fn images_become(written: &[&str], flags: &[&str], expected: Result<&[&str], &str>) {
    let containers: Value = written
        .iter()
        .enumerate()
        .map(|(at, image)| json!({"name": format!("c{at}"), "image": image}))
        .collect();
    let file = json!({"name": JOB, "template": {"template": {"containers": containers}}});
    let resolved =
        resolve(ReviewedJobs::File(file.to_string().into()), Jobs::One, |asked| asked.images = given(flags));
    match expected {
        Ok(images) => assert_eq!(resolved.unwrap().expectations[0].job.images(), images),
        Err(part) => assert!(resolved.err().unwrap().contains(part)),
    }
}

cases! { images_become:
    an_image_replaces_those_of_its_repository: &["app:v1", "proxy:v1"], &["app:v2"], Ok(&["app:v2", "proxy:v1"]);
    an_image_replaces_the_placeholder_of_the_only_container: &["${IMAGE}"], &["app:v2"], Ok(&["app:v2"]);
    an_image_replaces_that_of_the_container_which_it_names: &["proxy:v1", "PLACEHOLDER"], &["c1=app:v2"], Ok(&["proxy:v1", "app:v2"]);
    an_image_that_fits_neither_of_two_containers_is_refused: &["proxy:v1", "PLACEHOLDER"], &["app:v2"], Err("NAME=IMAGE");
    two_images_for_one_container_are_refused: &["app:v1"], &["app:v2", "web:v2"], Err("two images");
}
