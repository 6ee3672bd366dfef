use runwitness_testbed::{fixtures::*, simulator::*, *};
#[test]
fn smoke() {
    let world = World::default();
    let _c = world.controller("");
    world.apply(&[observation(), intent(), profile()]);
    world.reaches("mji/migrate", "Missing");
    world.run("runwitness export mji/migrate --out bundle").ok();
    world.tofu_apply();
    assert_eq!(world.check("mji/migrate")["state"], "Matched");
    let e = world.google.execute(JOB);
    world.bind("exo/migrate", &e);
    world.reaches("exo/migrate", "Running");
    world.google.finish(&e, Outcome::Succeeded);
    world.reaches("exo/migrate", "Succeeded");
}
