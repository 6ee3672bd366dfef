//! Cloud Run's own rules for a service, and how a plan gets out of a failed deploy.

use crate::{prelude::*, rollouts::*, service_plans::*};

fn with_workload(settings: Value) -> Value {
    let mut manifest = service();
    for (key, value) in settings.as_object().unwrap() {
        manifest["spec"]["service"][key] = value.clone();
    }
    manifest
}

fn next_release() -> Value {
    service().with("/spec/service/image", image("next")).with("/spec/sourceRevision", NEXT_REVISION)
}

#[test]
fn the_app_waits_only_for_sidecars_with_a_probe() {
    let (desk, _) = serving_desk();
    let sidecars =
        json!({"plain": {"image": IMAGE}, "probed": {"image": IMAGE, "healthCheck": {"port": 9000}}});
    converge(&desk, &with_workload(json!({"sidecars": sidecars})));
    assert_eq!(desk.google.resource(SERVICE)["template"]["containers"][0]["dependsOn"], json!(["probed"]));
}

#[test]
fn a_size_that_google_would_refuse_is_refused_with_its_rule() {
    let (desk, _) = serving_desk();
    let sidecar = |cpu: u8| json!({"helper": {"image": IMAGE, "cpu": cpu, "memory": "512Mi"}});
    for (settings, rule) in [
        (json!({"cpu": 4, "memory": "1Gi"}), "4 CPUs need 2Gi"),
        (json!({"cpu": 2, "sidecars": sidecar(2)}), "4 CPUs need 2Gi"),
        (json!({"cpu": 6, "memory": "2Gi"}), "6 CPUs or more need 4Gi"),
        (json!({"cpu": 8, "memory": "4Gi", "sidecars": sidecar(1)}), "at most 8 CPUs"),
        (json!({"cpu": "0.25", "memory": "1Gi"}), "below 0.5 CPU"),
        (json!({"cpu": "0.5", "memory": "2Gi"}), "below 1 CPU"),
        (json!({"cpu": "0.5", "cpuIdle": false}), "always-on CPU needs 1 CPU and 512Mi"),
        (
            json!({"memory": "256Mi", "volumes": {"files": {"bucket": "files", "mountPath": "/files"}}}),
            "second generation",
        ),
    ] {
        let manifest = with_workload(settings);
        let desired =
            plan(&desk, &manifest).exits(2, "RW207").exits(2, rule).json()["plans"][0]["plan"]["desired"]
                .take();
        assert!(!desk.path("plan/next-request.json").exists());
        assert_eq!(
            desk.google.try_service(SERVICE, json!({"template": desired["template"]})),
            Err(400),
            "{rule}"
        );
        desk.run("runwitness validate -f service.yaml").exits(0, rule);
    }
    converge(&desk, &with_workload(json!({"cpu": "0.5", "memory": "1Gi"})));
}

#[test]
fn a_canary_needs_room_for_its_tag() {
    let desk = Desk::default();
    desk.google.can(ACCOUNT, "{}");
    let canary =
        |length| service().with("/spec/app", "a".repeat(length)).with("/spec/traffic/canary/percent", 10);
    plan(&desk, &canary(32)).exits(1, "RW210");
    plan(&desk, &canary(33)).exits(2, "at most 46 characters");
}

#[test]
fn a_cap_below_max_instances_and_manual_scaling_are_mended() {
    let (desk, _) = serving_desk();
    for (scaling, field) in [
        (json!({"maxInstanceCount": 3}), "scaling.maxInstanceCount"),
        (json!({"scalingMode": "MANUAL", "manualInstanceCount": 0}), "scaling.scalingMode"),
    ] {
        desk.google.put_service(SERVICE, json!({"scaling": scaling}));
        assert_eq!(fields(&plan(&desk, &service()).exits(1, "RW211")), [field]);
        assert_eq!(converge(&desk, &service()), 1);
    }
    desk.google.put_service(SERVICE, json!({"scaling": {"maxInstanceCount": 20}}));
    let large = service().with("/spec/service/maxInstances", 100);
    converge(&desk, &large);
    assert_eq!(desk.google.resource(SERVICE)["scaling"]["maxInstanceCount"], 100);
}

#[test]
fn a_failed_deploy_blocks_neither_the_fix_nor_the_rollback() {
    for (lags, fails_when_tagged) in [(false, false), (true, false), (false, true), (true, true)] {
        for way_out in ["fix", "split", "revert"] {
            let (desk, _) = serving_desk();
            let (before, old) = (shares(&desk), desk.google.revisions(SERVICE).remove(0));
            let mut google = desk.google.state();
            google.observed_generation_lags_on_failure = lags;
            if fails_when_tagged {
                &mut google.images_that_fail_when_tagged
            } else {
                &mut google.broken_images
            }
            .insert(image("next"));
            drop(google);

            let broken = next_release().with("/spec/traffic/canary/percent", 10);
            while plan(&desk, &broken).code == 1 {
                carry_out(&desk);
            }
            plan(&desk, &broken).exits(2, "RW216");
            assert_eq!(shares(&desk), before);

            let manifest = match way_out {
                "fix" => next_release().with("/spec/service/image", image("fixed")),
                "split" => {
                    next_release().with("/spec/traffic/split/-", json!({"target": old, "percent": 100}))
                }
                _ => service(),
            };
            converge(&desk, &manifest);
            let settled = desk.google.resource(SERVICE);
            assert_eq!(settled["terminalCondition"]["state"], "CONDITION_SUCCEEDED", "{way_out}");
            assert_eq!(shares(&desk) == before, way_out != "fix");
        }
    }
}

#[test]
fn a_tag_on_a_failed_revision_is_not_sent_again() {
    let (desk, _) = serving_desk();
    let [broken, sound] = ["pr-1", "pr-2"].map(|name| preview(name).with("/spec/copyLiveTemplate", true));
    desk.google.state().images_that_fail_when_tagged.insert(image("pr-1"));
    while plan(&desk, &broken).code == 1 {
        carry_out(&desk);
    }
    plan(&desk, &broken).exits(2, "RW216");
    for manifest in [service(), sound.clone()] {
        assert!(fields(&plan(&desk, &manifest).exits(1, "")).contains(&"traffic.tags.pr-1".into()));
        assert!(!desk.read_json("plan/next-request.json")["body"]["traffic"].to_string().contains("pr-1"));
    }
    converge(&desk, &sound);
    converge(&desk, &service());
}

#[test]
fn nothing_is_no_change_while_the_service_has_failed() {
    let (desk, _) = serving_desk();
    let preview = preview("pr-1").with("/spec/copyLiveTemplate", true);
    converge(&desk, &preview);
    converge(&desk, &next_release());
    desk.google.edit(SERVICE, "/terminalCondition/state", "CONDITION_FAILED");
    for manifest in [next_release(), preview] {
        plan(&desk, &manifest).exits(2, "RW224");
    }
}

#[test]
fn the_script_retries_a_stale_etag_and_prints_any_other_refusal() {
    let (world, _controller) = service_world();
    world.apply(&[service()]);
    applies(&world, STAGE);
    for (release, reason, exit) in [("second", "ABORTED", 0), ("third", "ALREADY_EXISTS", 1)] {
        world.edit(STAGE, json!({"service": {"image": image(release)}}));
        world.google.state().next_write_is_refused = Some((409, reason));
        Ran::of(&mut apply_script(&world, STAGE)).exits(exit, &format!("409 {reason}: LEAKMARK from Google"));
    }
    assert_eq!(world.google.revisions(SERVICE).len(), 2);
}
