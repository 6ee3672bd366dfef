//! `serving`, `deployed` and `order` on awkward histories, and the advice that each gets.

use super::*;

const SERVICE_ONLY: &str = "--service orders-staging";

fn newest_revision(desk: &Desk) -> String {
    desk.google.revisions(SERVICE).pop().unwrap()
}

fn now() -> String {
    (jiff::Timestamp::now() - Duration::from_secs(1)).to_string()
}

#[test]
fn latest_needs_a_time_with_no_job_too_and_then_a_revision_from_that_time() {
    let desk = released_desk();
    let image = build(&desk, "latest");
    deploy(&desk, &image);
    prove(&desk, &image, SERVICE_ONLY).exits(2, "an old build would pass");
    let flags = format!("{SERVICE_ONLY} --not-before {}", now());
    prove(&desk, &image, &flags).exits(1, "was created too early");
    step(&desk, &format!("gcloud run deploy orders-staging --image {image}")).ok();
    desk.google.edit(
        &format!("{SERVICE}/revisions/{}", newest_revision(&desk)),
        "/createTime",
        jiff::Timestamp::now().to_string(),
    );
    prove(&desk, &image, &flags).ok();
}

#[test]
fn several_images_are_each_members_and_a_member_can_name_its_own() {
    let desk = Desk::default();
    let [api, web] = ["api", "web"].map(|name| desk.google.push(&format!("{REPOSITORY}-{name}:v1"), name));
    let [first, second] = ["v1", "v2"].map(|tag| desk.google.push(&format!("{REPOSITORY}:{tag}"), tag));
    let serve = |name: &str, images: &[&String]| {
        let containers: Value = images.iter().map(|image| json!({"image": image})).collect();
        desk.google.put_service(
            &format!("{PLACE}/services/{name}"),
            json!({"template": {"containers": containers}}),
        );
    };
    let paired = |of_api: &str, of_web: &str| {
        desk.run(&format!("runwitness prove --service api={of_api} --service web={of_web}"))
    };
    serve("api", &[&web]);
    serve("web", &[&api]);
    prove(&desk, &format!("{api},{web}"), "--service api,web")
        .exits(1, &format!("runwitness prove --service api={web} --service web={api}"));
    paired(&api, &web).exits(1, "Refuted: serving (api), serving (web)");
    paired(&web, &api).ok();

    serve("api", &[&first]);
    serve("web", &[&second]);
    paired(&first, &second).ok();
    paired(&second, &first).exits(1, "RW154");
    prove(&desk, &api, &format!("--service api={first}")).exits(2, "no Job or service is to have");
    desk.run("runwitness prove --service api=LEAKMARK").exits(2, "NAME=IMAGE");

    serve("api", &[&first, &second]);
    prove(&desk, &format!("{first},{second}"), "--service api").ok();
}

#[test]
fn a_revision_that_is_not_ready_and_a_service_that_is_switched_off_serve_nothing() {
    let desk = released_desk();
    let (image, revision) = (build(&desk, "v1"), format!("{SERVICE}/revisions/{}", newest_revision(&desk)));
    let honest = desk.google.state().resources.clone();
    let after = |name: &str, pointer: &str, value: Value| {
        desk.google.state().resources = honest.clone();
        desk.google.edit(name, pointer, value);
        prove(&desk, &image, &format!("{SERVICE_ONLY} --timeout 2s"))
    };
    let ready = |state: &str| json!([{"type": "Ready", "state": state}]);
    after(&revision, "/conditions", ready("CONDITION_SUCCEEDED")).ok();
    after(&revision, "/conditions", ready("CONDITION_FAILED")).exits(1, "did not start");
    after(&revision, "/conditions", ready("CONDITION_PENDING")).exits(3, "is not Ready yet");
    after(&revision, "/conditions", json!([])).exits(3, "is not Ready yet");
    after(SERVICE, "/scaling", json!({"scalingMode": "MANUAL", "manualInstanceCount": 1})).ok();
    // Google leaves a zero out.
    after(SERVICE, "/scaling", json!({"scalingMode": "MANUAL"})).exits(1, "switched off");

    desk.google.edit(SERVICE, "/scaling/manualInstanceCount", 1);
    let next = build(&desk, "v2");
    deploy(&desk, &next);
    route(&desk, &[(0, 50, None), (1, 50, None)]);
    desk.google.edit(SERVICE, "/scaling", json!({"scalingMode": "MANUAL", "manualInstanceCount": 1}));
    prove(&desk, &next, &format!("{SERVICE_ONLY} --percent 50")).exits(2, "fewer instances");
}

#[test]
fn a_release_of_one_setting_needs_the_traffic_and_its_rollback_needs_its_revision() {
    let desk = released_desk();
    let image = build(&desk, "v1");
    route(&desk, &[(0, 100, None)]);
    deploy(&desk, &image);
    let [old, new] = desk.google.revisions(SERVICE).try_into().unwrap();
    prove(&desk, &image, WHOLE).exits(1, &format!("{new} has the image, and no traffic"));
    prove(&desk, &image, &format!("{WHOLE} --revision {old}")).ok();
    prove(&desk, &image, &format!("{WHOLE} --revision {new}")).exits(1, "RW154");
    prove(&desk, &image, &format!("{WHOLE} --revision {old} --revision {new}")).exits(1, "no traffic");
    prove(&desk, &build(&desk, "v2"), &format!("{SERVICE_ONLY} --revision {old}"))
        .exits(1, "has another image");
    prove(&desk, &image, &format!("{WHOLE} --revision absent")).exits(2, "no such revision");
    prove(&desk, &image, &format!("--job orders-migrate --revision {old}"))
        .exits(2, "--revision needs --service");
    route(&desk, &[(0, 50, None), (1, 50, None)]);
    prove(&desk, &image, &format!("{WHOLE} --revision {old},{new}")).ok();
    route(&desk, &[(1, 100, None)]);
    prove(&desk, &image, WHOLE).ok();
}

#[test]
fn the_advice_stands_below_its_claim_and_never_rolls_a_newer_release_back() {
    let desk = released_desk();
    let (old, new) = (build(&desk, "v1"), build(&desk, "v2"));
    release(&desk, &new);
    let replaced = prove(&desk, &old, WHOLE).exits(1, "");
    let lines: Vec<_> = replaced.stdout.lines().collect();
    let serving = lines.iter().position(|line| line.starts_with("refuted        serving")).unwrap();
    assert!(
        lines[serving + 1].contains("A newer revision has taken")
            && lines[serving + 1].contains("Leave the traffic")
    );
    assert_eq!(lines.last(), Some(&"Refuted: serving (orders-staging). The release is not proven."));
    assert!(
        ["Deploy the image", "update-traffic", "--format export"]
            .iter()
            .all(|it| !replaced.stdout.contains(it))
    );
    let proven = prove(&desk, &new, WHOLE).exits(0, "--format export").stdout;
    assert!(
        proven
            .lines()
            .last()
            .unwrap()
            .starts_with("Proven: ran (orders-migrate), serving (orders-staging), order")
    );
    prove(&desk, &build(&desk, "v3"), SERVICE_ONLY).exits(1, "was not deployed");

    // Cloud Run took the route, and failed to make it.
    let [first, second] = desk.google.revisions(SERVICE).try_into().unwrap();
    desk.google.edit(SERVICE, "/trafficStatuses/0/revision", &*first);
    desk.google.edit(SERVICE, "/terminalCondition/state", "CONDITION_FAILED");
    let failed =
        prove(&desk, &new, SERVICE_ONLY).exits(1, &format!("{second} is Ready, and the route to it failed"));
    assert!(!failed.stdout.contains("revision's logs"));

    // A status of LATEST names no revision, and the newest ready one moves before the traffic does.
    desk.google.edit(SERVICE, "/trafficStatuses/0/revision", Value::Null);
    prove(&desk, &new, SERVICE_ONLY).ok();
    desk.google.edit(SERVICE, "/conditions", json!([{"type": "RoutesReady", "state": "CONDITION_FAILED"}]));
    prove(&desk, &new, SERVICE_ONLY).exits(2, "does not say which revision");
}

#[test]
fn before_traffic_passes_only_between_the_migration_and_the_shift() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    let flags = format!("{WHOLE} --before-traffic --json");
    step(&desk, &format!("gcloud run deploy orders-staging --image {image} --no-traffic --tag green")).ok();
    prove(&desk, &image, &flags).exits(1, "RW151");
    migrate(&desk, &image, Outcome::Succeeded);
    assert_eq!(
        outcomes(&prove(&desk, &image, &flags).ok()),
        "ran=Proven configuration=NotChecked deployed=Proven configuration=NotChecked order=Proven"
    );
    prove(&desk, &image, &format!("{flags} --percent 10")).exits(2, "asks for no traffic");
    prove(&desk, &image, "--job orders-migrate --before-traffic").exits(2, "needs --service");

    // It may have had traffic in between, for all that Google shows.
    route(&desk, &[(1, 100, None)]);
    route(&desk, &[(0, 100, None)]);
    prove(&desk, &image, &flags).exits(2, "RW156");
    let broken = desk.google.push(&format!("{REPOSITORY}:v3"), "v3");
    desk.google.state().broken_images.insert(broken.clone());
    release(&desk, &broken);
    prove(&desk, &broken, &flags).exits(1, "last deploy failed");
}

#[test]
fn a_variable_of_the_service_file_is_the_services_and_must_have_the_given_value() {
    let desk = released_desk();
    let image = build(&desk, "v1");
    let file = super::files::service_file(&image);
    desk.write_manifests("service.yaml", std::slice::from_ref(&file));
    let deploy_with = |value: &str| {
        let deployed = file.clone().with("/spec/template/spec/containers/0/env/0/value", value);
        desk.google.put_service(SERVICE, runwitness_samples::knative::service_as_v2(&deployed));
    };
    let flags = "--service-file service.yaml --update-env-vars RELEASE=LEAKMARK-1";
    deploy_with("LEAKMARK-0");
    prove(&desk, &image, flags).exits(1, "env.RELEASE");
    prove(&desk, &image, &format!("{flags} --job orders-migrate"))
        .exits(1, "Refuted: configuration (orders-staging).");
    deploy_with("LEAKMARK-1");
    prove(&desk, &image, flags).ok();
    prove(&desk, &image, &format!("{flags} --job orders-migrate")).ok();
    prove(&desk, &image, &format!("{flags},OTHER=1 --job orders-migrate")).exits(1, "env.OTHER");

    // Once the Job has the variable too, its run must have the value.
    let with_variable =
        job().with(&format!("{CONTAINER}/env/-"), json!({"name": "RELEASE", "value": "LEAKMARK-0"}));
    desk.google.deploy(JOB, with_variable.with(&format!("{CONTAINER}/image"), &*image));
    desk.google.executed(JOB, Outcome::Succeeded);
    prove(&desk, &image, &format!("{flags} --job orders-migrate")).exits(2, "env.RELEASE");
}
