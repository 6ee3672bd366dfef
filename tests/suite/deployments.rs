//! Several jobs in one bundle.

use crate::prelude::*;

const DEPLOYMENT: &str = "dpi/orders";

fn two_jobs() -> Vec<Value> {
    yaml(&read(repository("tests/fixtures/two-jobs/manifests.yaml")))
}

#[test]
fn two_jobs_apply_together_and_each_refuses_the_others_execution() {
    let world = World::default();
    let _controller = world.controller("");
    world.apply(&two_jobs());
    world.run(&format!("runwitness export {DEPLOYMENT} --source-revision {REVISION} --out bundle")).ok();
    assert_eq!(files(&world.path("bundle")), files(&repository("tests/fixtures/two-jobs/bundle")));
    assert!(!is_ready(&world.reaches(DEPLOYMENT, "MemberNotReady")));

    world.tofu_apply();
    world.tofu("plan -detailed-exitcode").ok();
    world.run("runwitness verify --bundle-dir bundle --parity owned").ok();
    ["mji/migrate", "mji/backfill"].iter().for_each(|member| assert!(is_ready(&world.check(member))));
    world.status_when(DEPLOYMENT, "Ready", is_ready);

    let names = ["migrate", "backfill"];
    let runs =
        names.map(|name| world.google.executed(&format!("{PLACE}/jobs/orders-{name}"), Outcome::Succeeded));
    for (index, name) in names.into_iter().enumerate() {
        world.apply(&[observation().with("/metadata/name", name).with("/spec/intentRef/name", name)]);
        for (execution, exit, code) in
            [(&runs[1 - index], 2, "ASDEPLOY172"), (&runs[index], 0, "ASDEPLOY183")]
        {
            world.bind(&format!("exo/{name}"), execution);
            assert_eq!(is_ready(&world.reaches(&format!("exo/{name}"), code)), exit == 0);
            let observe = format!(
                "runwitness observe-execution --bundle-dir bundle --job {name} --execution {execution}"
            );
            world.run(&observe).exits(exit, code);
        }
    }
}

#[test]
fn nothing_new_is_rendered_while_a_member_is_missing_or_behind() {
    let world = World::default();
    let _controller = world.controller("");
    let [profile, migrate, backfill, deployment] = two_jobs().try_into().unwrap();
    world.apply(&[deployment, migrate, profile]);
    assert!(world.reaches(DEPLOYMENT, "WaitingForMember")["bundle"].is_null());

    world.apply(&[backfill]);
    let first = world.reaches(DEPLOYMENT, "Rendered")["bundle"].take();
    let joint_bundles = || world.config_maps().iter().filter(|name| name.contains("-dpi-")).count();
    let held = || {
        let status = world.reaches(DEPLOYMENT, "WaitingForMember");
        assert!(status["bundle"] == first && !is_stalled(&status) && joint_bundles() == 1);
        world.run(&format!("runwitness export {DEPLOYMENT} --out bundle --timeout 500ms")).exits(2, "RW101");
    };
    for object in [DEPLOYMENT, INTENT] {
        world.edit(object, json!({"sourceRevision": NEXT_REVISION}));
        held();
    }
    world.edit("mji/backfill", json!({"sourceRevision": NEXT_REVISION}));
    assert_eq!(world.reaches(DEPLOYMENT, "Rendered")["bundle"]["sourceRevision"], NEXT_REVISION);
    world.delete("mji/backfill");
    world.reaches(DEPLOYMENT, "WaitingForMember");
    assert_eq!(joint_bundles(), 2);
}

#[test]
fn a_connector_applies_and_matches_too() {
    let desk = Desk::default();
    let network =
        json!({"connector": format!("{PLACE}/connectors/private"), "egress": "PRIVATE_RANGES_ONLY"});
    desk.render(&[profile().with("/spec/network", network), intent()]);
    desk.tofu_apply();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    desk.run("runwitness verify --bundle-dir bundle --parity owned").ok();
    for policy in ["", "--strict"] {
        desk.run(&format!(
            "runwitness observe-execution --bundle-dir bundle --job migrate --execution {execution} {policy}"
        ))
        .ok();
    }
}
