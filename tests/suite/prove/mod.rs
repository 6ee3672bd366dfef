//! `prove`, at the end of pipelines that stay as they are.

mod claims;
pub mod files;
mod histories;
mod members;
mod outside_model;
mod outside_world;
mod public;
mod receipts;
mod recipes;
mod rollouts;
pub mod shapes;

use crate::prelude::*;

pub const WHOLE: &str = "--job orders-migrate --service orders-staging";

/// A desk on which an earlier release is out, and each new execution succeeds at once.
pub fn released_desk() -> Desk {
    let desk = Desk::default();
    desk.google.state().settles_at_once = true;
    release(&desk, &build(&desk, "v1"));
    desk.google.state().script = Some((Outcome::Succeeded, Duration::ZERO));
    desk
}

/// Pushes a build to the tag, and gives the image by that tag.
pub fn build(desk: &Desk, tag: &str) -> String {
    let tagged = format!("{REPOSITORY}:{tag}");
    desk.google.push(&tagged, tag);
    tagged
}

pub fn update_job(desk: &Desk, image: &str) {
    desk.google.deploy(JOB, job().with(&format!("{CONTAINER}/image"), image));
    desk.google.pass_a_minute();
}

pub fn migrate(desk: &Desk, image: &str, outcome: Outcome) -> String {
    update_job(desk, image);
    let script = desk.google.state().script.take();
    let execution = desk.google.executed(JOB, outcome);
    desk.google.state().script = script;
    desk.google.pass_a_minute();
    execution
}

pub fn deploy(desk: &Desk, image: &str) {
    // As gcloud does, a random label makes each deploy a new revision.
    let labels = json!({"nonce": desk.google.revisions(SERVICE).len().to_string()});
    let container = json!({"image": image, "env": [{"name": "MODE", "value": "LEAKMARK-env"}]});
    desk.google.put_service(SERVICE, json!({"template": {"labels": labels, "containers": [container]}}));
    desk.google.pass_a_minute();
}

/// Each share is a revision's position, its percentage, and a tag.
pub fn route(desk: &Desk, shares: &[(usize, u32, Option<&str>)]) {
    let revisions = desk.google.revisions(SERVICE);
    let target = |(position, percent, tag): &(usize, u32, Option<&str>)| json!({"type": "TRAFFIC_TARGET_ALLOCATION_TYPE_REVISION", "revision": revisions[*position], "percent": percent, "tag": tag});
    desk.google.put_service(SERVICE, json!({"traffic": shares.iter().map(target).collect::<Value>()}));
    desk.google.pass_a_minute();
}

pub fn release(desk: &Desk, image: &str) {
    migrate(desk, image, Outcome::Succeeded);
    deploy(desk, image);
}

/// The project and the region are gcloud's own.
#[track_caller]
pub fn prove(desk: &Desk, image: &str, flags: &str) -> Ran {
    desk.run(&format!("runwitness prove --image {image} {flags}"))
}

/// Runs a line of a pipeline through a shell. The next step then comes a minute later.
#[track_caller]
pub fn step(desk: &Desk, line: &str) -> Ran {
    let ran = Ran::of(desk.command("bash -c").arg(line));
    desk.google.pass_a_minute();
    ran
}

/// Each claim and its outcome, such as `ran=Proven`.
pub fn outcomes(ran: &Ran) -> String {
    let word = |claim: &Value| format!("{}={}", text(&claim["claim"]), text(&claim["outcome"]));
    items(&ran.json()["claims"]).iter().map(word).collect::<Vec<_>>().join(" ")
}
