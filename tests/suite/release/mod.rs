//! The kind `Release`, in a real cluster.

mod gitops;
mod lifecycle;
mod tools;

use crate::{
    prelude::*,
    prove::{deploy, migrate, release, route},
};

const RELEASE: &str = "rel/orders";

/// A world in which an earlier release is out. It gives the next build, which no pipeline has touched yet.
fn released_world() -> (World, String) {
    let world = World::default();
    world.google.state().settles_at_once = true;
    release(&world, &pushed(&world, "v1"));
    let next = pushed(&world, "v2");
    (world, next)
}

fn pushed(world: &World, tag: &str) -> String {
    world.google.push(&format!("{REPOSITORY}:{tag}"), tag)
}

/// Asks for a check, and holds the status that answers it against `prove`.
#[track_caller]
fn checked(world: &World, state: &str) -> Value {
    let status = world.check(RELEASE);
    assert_eq!(status["state"], state, "{status}");
    world.write_manifests(
        "live.yaml",
        &[manifest("Release", "orders", world.get(RELEASE).unwrap()["spec"].take())],
    );
    let proved = world.run("runwitness prove -f live.yaml --json --timeout 3s");
    assert_eq!((is_ready(&status), &status["claims"]), (proved.code == 0, &proved.json()["claims"]));
    status
}

fn reason(status: &Value) -> &str {
    text(&condition(status, "Ready")["reason"])
}
