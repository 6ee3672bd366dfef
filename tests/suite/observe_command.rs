//! `observe-execution`: its output, its limits, the image-index proof, and how it ends.

use std::{fs::File, process::Stdio};

use crate::prelude::*;

fn observe(execution: &str, flags: &str) -> String {
    format!("runwitness observe-execution --bundle-dir bundle --job migrate --execution {execution} {flags}")
}

#[test]
fn the_exit_code_and_the_json_follow_the_state() {
    let desk = deployed_desk();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let result = desk.run(&observe(&execution, "--json")).ok().json();
    let time = text(&result["observedAt"]);
    assert_eq!(time.replace(|c: char| c.is_ascii_digit(), "0"), "0000-00-00T00:00:00.0000000+00:00");
    let expected = json!({
        "schemaVersion": "1.0", "logicalJobId": "migrate", "executionResourceName": execution, "state": "Succeeded",
        "configurationMatched": true, "observedAt": time, "diagnosticCode": "ASDEPLOY183",
        "mismatchedFields": [], "failure": null, "logUrl": result["logUrl"],
    });
    assert!(text(&result["logUrl"]).contains(execution.rsplit('/').next().unwrap()));
    assert_eq!(result.to_string(), expected.to_string());

    desk.run(&observe(&execution.replace(PROJECT, PROJECT_NUMBER), "")).ok();
    desk.run(&observe(&execution.replace(PROJECT, "999"), "")).exits(2, "ASDEPLOY172");
    desk.run(&observe("jobs/latest", "")).exits(2, "ASDEPLOY170");
    desk.run(&observe(&desk.google.executed(JOB, Outcome::Failed), "")).exits(1, "ASDEPLOY184");
    desk.run(&observe(&desk.google.executed(JOB, Outcome::Cancelled), "--strict")).exits(1, "ASDEPLOY185");
    desk.run(&observe(&desk.google.execute(JOB), "--timeout 5s")).exits(3, "ASDEPLOY182");
    desk.google.edit(&execution, "/deleteTime", "2026-10-24T15:04:05Z");
    desk.run(&observe(&execution, "")).exits(2, "ASDEPLOY176");
    assert!(desk.google.reads("").iter().all(|call| call.path.contains(PROJECT)));
}

#[test]
fn a_reply_passes_at_each_limit_and_gets_its_code_one_past_it() {
    let desk = deployed_desk();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let reply = desk.google.resource(&execution);
    let with_extra = |extra: Value| reply.clone().with("/extra", extra).to_string();
    let sized = |past: usize| with_extra(json!("x".repeat((1 << 20) + past - with_extra(json!("")).len())));
    let deep = |past: usize| with_extra((0..63 + past).fold(json!(1), |inner, _| json!([inner])));
    let long = |past: usize| with_extra(json!(vec![1; 4096 + past]));
    let wide = |past: usize| with_extra((0..4096 + past).map(|key| (key.to_string(), 1)).collect());
    let judged = |body: String, exit, code| {
        desk.google.can(&format!("/v2/{execution}"), &body);
        desk.write("reply.json", body);
        for flags in ["--timeout 3s", "--evidence reply.json"] {
            desk.run(&observe(&execution, flags)).exits(exit, code);
        }
    };
    let limits: [(&dyn Fn(usize) -> String, _); 4] =
        [(&sized, "180"), (&deep, "174"), (&long, "174"), (&wide, "174")];
    for (body, code) in limits {
        judged(body(0), 0, "183");
        judged(body(1), 2, code);
    }
    judged(reply.to_string().replacen('{', r#"{"succeededCount":0,"#, 1), 2, "duplicate key");
    desk.write("reply.json", b"{\"name\": \"\xff\"}");
    desk.run(&observe(&execution, "--evidence reply.json")).exits(2, "ASDEPLOY180");
    desk.run(&observe(&execution, "--evidence /dev/zero")).exits(2, "ASDEPLOY180");
}

#[test]
fn an_endless_reply_ends_at_the_limit_and_a_trickling_one_at_the_deadline() {
    let desk = deployed_desk();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    for (fault, flags, code) in [
        (Fault::Endless, "", "ASDEPLOY180"),
        (Fault::Trickle, "--timeout 500ms --read-timeout 1h", "ASDEPLOY181"),
        (Fault::Hang, "--timeout 500ms --read-timeout 1h", "ASDEPLOY181"),
        (Fault::Status(403), "", "ASDEPLOY179"),
    ] {
        desk.google.fail("", fault, ALWAYS);
        desk.run(&observe(&execution, flags)).exits(2, code);
        desk.google.heal();
    }
}

/// A desk whose intent declares a multi-platform image, and the digests of its two children.
fn multi_platform(repository: &str) -> (Desk, String, String, [String; 2]) {
    let child = |architecture| {
        json!({
            "digest": digest(architecture),
            "platform": {"os": "linux", "architecture": architecture},
        })
    };
    let index = json!({"schemaVersion": 2, "manifests": [child("arm64"), child("amd64")]}).to_string();
    let declared = format!("{repository}@{}", digest(&index));
    let desk = Desk::default();
    desk.render(&[profile(), intent().with("/spec/image", &*declared)]);
    desk.google.deploy(JOB, job().with(&format!("{CONTAINER}/image"), &*declared));
    (
        desk,
        declared,
        index,
        ["amd64", "arm64"].map(|architecture| format!("{repository}@{}", digest(architecture))),
    )
}

fn shown_as(desk: &Desk, declared: &str, shown: &str) -> String {
    desk.google.state().children.insert(declared.into(), shown.into());
    desk.google.executed(JOB, Outcome::Succeeded)
}

#[test]
fn only_the_linux_amd64_child_of_the_declared_index_is_accepted() {
    let (desk, declared, index, [amd64, arm64]) = multi_platform(REPOSITORY);
    let path = format!("/v2/demo-project/apps/orders/manifests/{}", digest(&index));
    let judge = |shown: &str, flags| desk.run(&observe(&shown_as(&desk, &declared, shown), flags));
    judge(&amd64, "").exits(2, "Grant artifactregistry.repositories.downloadArtifacts");
    desk.google.can(&path, &index);
    judge(&amd64, "").ok();
    for (shown, flags) in [
        (&arm64, ""),
        (&image("unlisted"), ""),
        (&amd64.replace("/apps/", "/other/"), ""),
        (&amd64, "--strict"),
    ] {
        judge(shown, flags).exits(2, "ASDEPLOY177");
    }
    desk.google.can(&path, format!("{index}\n"));
    judge(&amd64, "").exits(2, "ASDEPLOY177");
}

#[test]
fn the_token_goes_to_no_other_registry_and_a_saved_index_still_proves_the_child() {
    for host in ["registry.example", "us-docker.pkg.dev.example", "gcr.io.example", "notgcr.io"] {
        let (desk, declared, index, [amd64, _]) = multi_platform(&format!("{host}/demo-project/orders"));
        let execution = shown_as(&desk, &declared, &amd64);
        desk.run(&observe(&execution, "")).exits(2, "ASDEPLOY177");
        assert!(desk.google.reads("/manifests/").is_empty(), "{host}");
        desk.write("index.json", index);
        desk.run(&observe(&execution, "--image-index index.json")).ok();
    }
}

#[test]
fn a_saved_index_also_tells_that_a_later_failure_had_the_image() {
    let (desk, declared, index, [amd64, _]) = multi_platform("registry.example/demo-project/orders");
    desk.write("index.json", index);
    let success = shown_as(&desk, &declared, &amd64);
    desk.google.executed(JOB, Outcome::Failed);
    desk.run(&observe(&success, "--image-index index.json")).exits(1, "RW132");
}

#[test]
fn one_look_reads_nothing_twice() {
    let desk = Desk::default();
    // The earlier run has another digest, so the image's manifest must say that this is not its child.
    desk.google.deploy(JOB, job());
    desk.google.executed(JOB, Outcome::Succeeded);
    desk.google.pass_a_minute();
    desk.write("job.yaml", read(repository("tests/fixtures/job.yaml")));
    desk.google.push(&format!("{REPOSITORY}:v1"), "build");
    desk.google.deploy(JOB, runwitness_samples::v1::job_as_v2(&yaml(&desk.read("job.yaml"))[0]));
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let flags = format!("--job-file job.yaml --project {PROJECT} --region {REGION} --execution {execution}");
    desk.run(&format!("runwitness observe-execution {flags}")).ok();
    // The manifest gives the tag's digest, and the v1 API the number in the default account's name.
    assert_eq!(["/manifests/", "/apis/run.googleapis.com/v1/"].map(|it| desk.google.reads(it).len()), [1, 1]);
}

/// A command that takes its token from the `gcloud` in the desk's folder `bin`.
fn with_own_gcloud(desk: &Desk, line: &str) -> std::process::Command {
    let mut command = desk.command(&format!("{line} --credentials gcloud"));
    command.env_remove("RUNWITNESS_ACCESS_TOKEN_FILE").env("PATH", desk.path("bin"));
    command
}

#[test]
fn an_interrupt_gives_130_and_leaves_no_child() {
    let desk = deployed_desk();
    let sleep = process::find("sleep");
    desk.write_script("bin/gcloud", &format!("{} 600 & echo $$ $! >pids; wait", sleep.display()));
    let mut running = desk.spawn(&mut with_own_gcloud(&desk, &observe(&desk.google.execute(JOB), "")));
    let pids = running
        .until("gcloud", |_| std::fs::read_to_string(desk.path("pids")).ok().filter(|it| it.ends_with('\n')));
    running.signal(Signal::INT);
    assert_eq!(running.wait(), 130);
    assert!(running.log().contains("ASDEPLOY186"));
    checks::note_codes(&running.log());
    for pid in pids.split_whitespace() {
        let state = || std::fs::read_to_string(format!("/proc/{pid}/stat"));
        until("the child to end", || state().map_or(true, |state| state.contains(") Z ")));
    }
}

#[test]
fn gcloud_gives_the_token_or_its_own_code() {
    let desk = deployed_desk();
    let (observe, verify) = (
        observe(&desk.google.executed(JOB, Outcome::Succeeded), ""),
        "runwitness verify --bundle-dir bundle",
    );
    desk.write("gcloud-token", simulator::WITNESS_TOKEN);
    let mut real = desk.command(&format!("{observe} --credentials gcloud"));
    Ran::of(
        real.env_remove("RUNWITNESS_ACCESS_TOKEN_FILE")
            .env("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", desk.path("gcloud-token")),
    )
    .ok();

    let run = |line: &str| Ran::of(&mut with_own_gcloud(&desk, line));
    run(&observe).exits(2, "ASDEPLOY178");
    run(verify).exits(2, "ASDEPLOY165");
    desk.write_script("bin/gcloud", "echo LEAKMARK; echo LEAKMARK >&2; exit 1");
    run(verify).exits(2, "ASDEPLOY156");
    // A process that leaves the group, and holds the output open until the desk is cleared away.
    let [setsid, sleep] = ["setsid", "sleep"].map(|program| process::find(program).display().to_string());
    let linger = format!("echo >left; while [ -e left ]; do {sleep} 0.2; done");
    desk.write_script(
        "bin/gcloud",
        &format!("{setsid} /bin/sh -c '{linger}' &\nuntil [ -e left ]; do :; done"),
    );
    run(&observe).exits(2, "ASDEPLOY187");
}

#[test]
fn an_output_that_cannot_be_written_gives_2_and_no_panic() {
    let desk = deployed_desk();
    let observe = observe(&desk.google.executed(JOB, Outcome::Succeeded), "--json");
    for line in
        [&observe, "runwitness verify --bundle-dir bundle", "runwitness crds", "runwitness completions bash"]
    {
        let (reader, closed) = std::io::pipe().unwrap();
        drop(reader);
        for output in [Stdio::from(closed), File::options().write(true).open("/dev/full").unwrap().into()] {
            Ran::of(desk.command(line).stdout(output)).exits(2, "ASDEPLOY188");
        }
    }
    desk.write_script("starved", &format!("ulimit -n 4; exec {observe}"));
    checks::note_codes(&desk.run("sh starved").exits(2, "ASDEPLOY189").stderr);
}

#[test]
fn each_way_that_a_read_fails_has_its_own_message() {
    let desk = deployed_desk();
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let observe =
        format!("runwitness observe-execution --bundle-dir bundle --execution {execution} --timeout 5s");
    for (fault, part) in [
        (Fault::ApiDisabled, "The Cloud Run API is disabled"),
        (Fault::Status(400), "The execution could not be read"),
    ] {
        desk.google.fail(&execution, fault, 1);
        desk.run(&observe).exits(2, part);
    }
}
