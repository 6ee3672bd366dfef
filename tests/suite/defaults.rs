//! Nothing is opened, leaked or lost under default settings.

use std::process::Stdio;

use crate::{
    prelude::*,
    service_plans::{carry_out, converge, plan, serving_desk},
};

#[test]
fn adopting_a_protected_service_by_hand_does_not_open_it() {
    let desk = Desk::default();
    desk.google.can(ACCOUNT, "{}");
    let protected = unmanaged_service()
        .with("/ingress", "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER")
        .with("/iapEnabled", true);
    desk.google.put_service(SERVICE, protected);
    let public = json!({"etag": "A", "bindings": [{"role": "roles/run.invoker", "members": ["allUsers"]}]});
    desk.google.state().policies.insert(SERVICE.into(), public);
    let adopting = service().with("/spec/adopt", true);
    plan(&desk, &adopting).exits(2, "RW226").exits(2, "(iapEnabled, ingress)");
    assert!(!desk.path("plan/next-request.json").exists());

    // Named, the two go only once nobody can call the service without a token.
    let opening = adopting.with("/spec/service/ingress", "all").with("/spec/service/iap/enabled", false);
    let protections = || ["ingress", "iapEnabled"].map(|field| desk.google.resource(SERVICE)[field].take());
    while plan(&desk, &opening).code == 1 && desk.path("plan/next-request.json").exists() {
        carry_out(&desk);
    }
    assert_eq!(protections(), [json!("INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER"), json!(true)]);
    desk.google.state().policies.clear();
    converge(&desk, &opening);
    assert_eq!(protections(), [json!("INGRESS_TRAFFIC_ALL"), Value::Null]);
}

/// Each grant that OpenTofu forgets: where the spec has it, its value there, and a part of the way to revoke it.
fn forgotten_grants() -> [(&'static str, Value, &'static str); 3] {
    let role = json!({"roles": [{"role": "roles/bigquery.dataViewer", "dataset": "analytics"}]});
    let tag = json!({"demo-project/team": "it's ours"});
    [
        (
            "/spec/service/identity",
            role,
            "REVOKE `roles/bigquery.dataViewer` ON SCHEMA `demo-project.analytics`",
        ),
        (
            "/spec/service/tags",
            tag.clone(),
            r"tags bindings delete --tag-value='demo-project/team/it'\''s ours' --parent=//run",
        ),
        (
            "/spec/foundations",
            json!({"tags": tag}),
            "--parent=//cloudresourcemanager.googleapis.com/projects/demo-project",
        ),
    ]
}

fn set_grants(desk: &Desk, are_in_place: bool) {
    let (email, tag) = if are_in_place {
        ("orders@demo-project.iam.gserviceaccount.com", "it's ours")
    } else {
        ("other", "other")
    };
    desk.google.can(ACCOUNT, "{}");
    desk.google.can("/v3/projects/demo-project", json!({"name": format!("projects/{PROJECT_NUMBER}")}));
    desk.google.can(
        "/v3/effectiveTags",
        json!({"effectiveTags": [{"namespacedTagValue": format!("demo-project/team/{tag}")}]}),
    );
    desk.google.can(
        "/bigquery/v2/projects/demo-project/datasets/analytics",
        json!({"access": [{"role": "READER", "userByEmail": email}]}),
    );
}

#[test]
fn a_grant_that_is_no_longer_declared_is_in_every_plan_until_it_is_revoked() {
    for (pointer, value, revoking) in forgotten_grants() {
        let desk = Desk::default();
        set_grants(&desk, true);
        converge(&desk, &service().with(pointer, value));
        let next = service().with("/spec/service/image", image("next"));
        while plan(&desk, &next).code == 1 && desk.path("plan/next-request.json").exists() {
            carry_out(&desk);
        }
        desk.run("runwitness plan -f service.yaml").exits(1, "RW221").exits(1, revoking);
        plan(&desk, &next.clone().with("/spec/discard/-", "undeclaredGrants")).ok();
        set_grants(&desk, false);
        plan(&desk, &next).ok();
    }
}

#[test]
fn the_controller_remembers_a_grant_that_no_revision_records() {
    const STAGE: &str = "svi/orders-staging";
    let world = World::default();
    set_grants(&world, true);
    converge(&world, &service());
    let _controller = world.controller("");
    let [(pointer, value, _), ..] = forgotten_grants();
    world.apply(&[service().with(pointer, value)]);
    world.reaches(STAGE, "Matched");
    world.apply(&[service()]);
    assert!(!is_ready(&world.reaches(STAGE, "RW221")));
    set_grants(&world, false);
    assert!(is_ready(&world.check(STAGE)));
}

/// The fields that say what something is called. Google restricts each, and none is a place for a secret.
const NAMES: [&str; 23] = [
    "name",
    "serviceAccount",
    "secret",
    "version",
    "bucket",
    "instances",
    "mountPath",
    "subPath",
    "server",
    "nfs/path",
    "items/0/path",
    "network",
    "subnetwork",
    "connector",
    "tags",
    "encryptionKey",
    "accelerator",
    "mesh",
    "identity",
    "dependsOn",
    "baseImageUri",
    "customAudiences",
    "etag",
];

/// The pointer of each text that a schema has, with one item for a list and one entry for a map.
fn text_fields(schemas: &Value, schema: &Value, pointer: &str, found: &mut Vec<String>) {
    let schema = schema["$ref"].as_str().map_or(schema, |name| &schemas[name]);
    if schema["type"] == "string" {
        found.push(pointer.to_owned());
    }
    for (key, inner) in [("-", &schema["items"]), ("key", &schema["additionalProperties"])] {
        if inner.is_object() {
            text_fields(schemas, inner, &format!("{pointer}/{key}"), found);
        }
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        text_fields(schemas, inner, &format!("{pointer}/{key}"), found);
    }
}

/// Whether a text holds the marker, as it is, in hex, or in base64 at any of its three alignments.
fn holds_marker(text: &str) -> bool {
    ["LEAKMARK", "4c45414b4d41524b", "TEVBS01BUk", "xFQUtNQVJL", "MRUFLTUFSS"]
        .iter()
        .any(|form| text.contains(form))
}

#[test]
fn a_marker_in_any_text_of_a_live_service_reaches_a_plan_only_from_a_name() {
    let (desk, schemas) = (Desk::default(), crate::schemas::pinned("v2"));
    let (stage, preview) = (
        service().without("/spec/service/env").with("/spec/adopt", true),
        preview("pr-1").without("/spec/env"),
    );
    desk.write_manifests(
        "stage.yaml",
        &[stage.with("/spec/discard/-", "*").with("/spec/service/labels/key", "own")],
    );
    desk.write_manifests("preview.yaml", &[preview.with("/spec/pinLatest", true)]);
    desk.google.can(ACCOUNT, "{}");
    desk.google.put_service(SERVICE, unmanaged_service());
    let (clean, mut fields) = (desk.google.state().resources.clone(), Vec::new());
    text_fields(&schemas, &schemas["GoogleCloudRunV2Service"], "", &mut fields);
    assert!(fields.len() > 120, "{}", fields.len());

    let (mut leaks, mut requests) = (Vec::new(), 0);
    for field in fields {
        let field = field.replace("/template/containers/-", "/template/containers/0");
        let mut resources = clean.clone();
        for (name, resource) in &mut resources {
            let pointer = if name == SERVICE { Some(&*field) } else { field.strip_prefix("/template") };
            pointer.into_iter().for_each(|pointer| resource.set(pointer, "LEAKMARK"));
            // A bucket is described only where it is mounted.
            if let Some(template) = resource.pointer_mut(if name == SERVICE { "/template" } else { "" })
                && field.contains("/gcs/")
            {
                template.set("/volumes/0/name", "data");
                template.set("/containers/0/volumeMounts/-", json!({"name": "data", "mountPath": "/data"}));
            }
        }
        desk.google.state().resources = resources;
        for manifest in ["stage", "preview"] {
            let line = format!("runwitness plan -f {manifest}.yaml --out plan");
            let output = desk.command(&line).output().unwrap();
            let stored: String = files(&desk.path("plan")).into_values().collect();
            requests += usize::from(desk.path("plan/next-request.json").exists());
            let all = format!(
                "{stored}{}{}",
                String::from_utf8_lossy(&output.stdout),
                String::from_utf8_lossy(&output.stderr)
            );
            let path = field.trim_end_matches("/-").replace("/-", "/0");
            if holds_marker(&all) && !NAMES.iter().any(|name| path.ends_with(&format!("/{name}"))) {
                leaks.push(format!("{manifest}: {field}"));
            }
        }
    }
    assert_eq!(leaks, [""; 0]);
    assert!(requests > 100, "{requests}");
}

const CONNECTION: &str = "postgres://app:LEAKMARK@db/app";

#[test]
fn what_is_surely_a_credential_is_rendered_only_if_it_is_vouched_for() {
    let (desk, _) = serving_desk();
    let job_with = |args: &str| job_intent().with(&format!("/spec/job{CONTAINER}/args/-"), args);
    for (command, manifests, vouching) in [
        ("render", vec![job_with(CONNECTION)], "containers.app.args"),
        ("render", vec![intent().with("/spec/args/-", CONNECTION), profile()], "args"),
        ("plan", vec![service().with("/spec/service/env/TARGET", CONNECTION)], "TARGET"),
        (
            "plan",
            vec![preview("pr-1").with("/spec/env/TARGET", CONNECTION).with("/spec/copyLiveTemplate", true)],
            "TARGET",
        ),
    ] {
        let run = |manifests: &[Value]| {
            desk.write_manifests("all.yaml", manifests);
            desk.run(&format!("runwitness {command} -f all.yaml --out {command}-{}", manifests[0]["kind"]))
        };
        run(&manifests).exits(2, "RW122");
        desk.run("runwitness validate -f all.yaml").exits(2, "RW122");
        let vouched = [&[manifests[0].clone().with("/spec/notSecret/-", vouching)], &manifests[1..]].concat();
        assert_ne!(run(&vouched).code, 2);
    }
    desk.render(&[job_with("postgres://app@db/app")]);
    desk.render(&[job_with("postgres://app:$(DB_PASSWORD)@db/app")]);
}

#[test]
fn the_controller_stores_no_credential() {
    let world = World::default();
    let _controller = world.controller("");
    world.apply(&[
        job_intent().with(&format!("/spec/job{CONTAINER}/args/-"), CONNECTION),
        service().with("/spec/service/args/-", CONNECTION),
        preview("pr-1").with("/spec/env/TARGET", CONNECTION),
    ]);
    for object in [INTENT, "svi/orders-staging", "prv/pr-1"] {
        assert!(is_stalled(&world.reaches(object, "RW122")));
    }
    assert_eq!(world.config_maps().iter().filter(|name| *name != "kube-root-ca.crt").count(), 0);
}

#[test]
fn adopt_prints_no_credential_and_vouches_for_nothing_by_itself() {
    let desk = Desk::default();
    let adopt = |container: &Value, flags: &str| {
        let image = container["image"].as_str().unwrap_or(IMAGE).to_owned();
        let task = json!({"containers": [container.clone().with("/image", image)]});
        desk.write("job.json", json!({"name": JOB, "template": {"template": task}}).to_string());
        desk.run(&format!("runwitness adopt --job-file job.json --source-revision {REVISION} {flags}"))
    };
    let variable = |name: &str, value: &str| json!({"env": [{"name": name, "value": value}]});
    for held in [
        variable("ENCRYPTION_KEY_V2", "hunter"),
        variable("STRIPE_KEY_LIVE", "hunter"),
        variable("DB_PSWD", "hunter"),
        variable("DB_PASSWORD", "$(x9!hunter"),
        variable("ANYTHING", "hunterZq8vLk2Xw9Rt4Bn7"),
        variable("SETTINGS", "<password>hunter</password>"),
        json!({"args": ["/TargetPassword:hunter"]}),
        json!({"args": ["--anything", "hunterZq8vLk2Xw9Rt4Bn7"]}),
        json!({"args": ["-phunter"], "image": format!("mysql@{}", digest(""))}),
        json!({"command": ["cqlsh", "-p", "hunter"]}),
    ] {
        let refused = adopt(&held, "").exits(2, "RW111");
        assert!(!format!("{refused:?}").contains("hunter"), "{held}");
    }
    adopt(&variable("USE_TOKEN", "true"), "").exits(2, "--not-secret");
    adopt(&variable("USE_TOKEN", "true"), "--not-secret USE_TOKEN").exits(0, "notSecret");
    adopt(&variable("TOKEN_URL", "https://login.example"), "").exits(2, "--not-secret");
    for harmless in [variable("DB_PASSWORD", ""), variable("DATABASE_URL", "postgres://app@db/app")] {
        assert!(!adopt(&harmless, "").ok().stdout.contains("notSecret"));
    }
    let plain =
        ["migrate", "--steps=20260101120000", "orders-abc123xyz-uc.a.run.app", "/app/db/V2__add_users.sql"];
    assert!(!adopt(&json!({"args": plain}), "").ok().stdout.contains("notSecret"));
}

#[test]
fn two_services_of_one_name_get_a_folder_each() {
    let desk = Desk::default();
    desk.google.can(ACCOUNT, "{}");
    let stage = |name: &str| {
        service().with("/metadata/name", "orders").with("/metadata/namespace", name).with("/spec/stage", name)
    };
    desk.write_manifests("all.yaml", &[stage("staging"), stage("production")]);
    let planned = desk.run("runwitness plan -f all.yaml --out plans --json").exits(1, "").json();
    for (plan, stage) in items(&planned["plans"]).iter().zip(["staging", "production"]) {
        let request = desk.read_json(&format!("plans/svi-orders.{stage}/next-request.json"));
        assert!(text(&request["url"]).ends_with(stage));
        assert_eq!(plan["folder"], format!("plans/svi-orders.{stage}"));
    }
}

#[test]
fn set_leaves_the_previews_of_a_release_alone() {
    let desk = Desk::default();
    desk.write_manifests("deploy/service.yaml", &[service()]);
    desk.write_manifests("deploy/preview.yaml", &[preview("pr-1")]);
    let set = |path: &str| desk.run(&format!("runwitness set -f {path} --image {}", image("next")));
    set("deploy").exits(0, "PreviewRevision/pr-1 keeps its own image");
    assert!(desk.read("deploy/preview.yaml").contains(&image("pr-1")));
    set("deploy/preview.yaml").ok();
    assert!(desk.read("deploy/preview.yaml").contains(&image("next")));
}

#[test]
fn set_changes_every_file_or_none() {
    let desk = Desk::default();
    desk.write_manifests("deploy/a.yaml", &[service()]);
    desk.write("deploy/b.yaml", format!("{}\n# {}\n", intent(), "long ".repeat(4000)));
    let before = files(&desk.path("deploy"));
    // The limit on a file's size lets only the first be written.
    let line =
        format!("trap '' XFSZ; ulimit -f 8; runwitness set -f deploy --source-revision {NEXT_REVISION}");
    Ran::of(desk.command("bash -c").arg(line)).exits(2, "ASDEPLOY188");
    assert_eq!(files(&desk.path("deploy")), before);
}

#[test]
fn diff_says_what_the_controller_would_do() {
    let desk = Desk::default();
    let diff = |before: Value, pointer: &str, value: &str| {
        desk.write_manifests("after.yaml", &[before.clone().with(pointer, value)]);
        desk.write_manifests("before.yaml", &[before]);
        desk.run("runwitness diff -f after.yaml --base before.yaml")
    };
    let production = preview("pr-1").with("/spec/production", true);
    diff(production, "/metadata/annotations/runwitness.dev~1approved", "orders-pr-1-0")
        .exits(1, "runwitness.dev/approved");
    diff(observation(), "/metadata/annotations/runwitness.dev~1requestedAt", "now").exits(1, "checked again");
    diff(service(), "/metadata/annotations/note", "other").exits(0, "No change.");
    for (pointer, value) in [("/spec/sourceRevision", NEXT_REVISION), ("/spec/service/cpu", "1000m")] {
        assert!(!diff(service(), pointer, value).exits(1, "").stdout.contains("new revision"), "{pointer}");
    }
    diff(service(), "/spec/service/cpu", "2").exits(1, "A new revision is created.");
}

#[test]
fn a_pipe_that_stalls_holds_no_command_past_its_limit_or_a_signal() {
    let desk = Desk::default();
    let stalled = |line: &str| {
        desk.command(&format!("runwitness {line}"))
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let ends = |mut child: std::process::Child| {
        eventually("the command to end", || child.try_wait().unwrap()).code()
    };
    assert_eq!(ends(stalled("observe-execution --job-file - --execution x --timeout 300ms")), Some(2));
    for line in [
        "observe-execution -f - --execution x".to_owned(),
        "verify --job-file -".into(),
        "plan -f -".into(),
        format!("adopt --job-file - --source-revision {REVISION}"),
        format!("resolve - --stage dev --source-revision {REVISION}"),
    ] {
        for signal in ["INT", "TERM"] {
            let child = stalled(&line);
            let status = || read(format!("/proc/{}/status", child.id()));
            until("its signal handler", || {
                status().lines().any(|line| line.starts_with("SigCgt") && line.ends_with('2'))
            });
            pause(0.1);
            Ran::of(desk.command("bash -c").arg(format!("kill -{signal} {}", child.id()))).ok();
            assert_eq!(ends(child), Some(130), "{line}");
        }
    }
}

#[test]
fn no_text_of_a_users_reaches_a_terminal_or_a_runner_as_a_command() {
    let (desk, _) = serving_desk();
    let name = "\u{1b}[31m\n::error::x ##[error]y.yaml";
    desk.write_manifests(&format!("bad/{name}"), &[intent().with("/spec/image", "nginx")]);
    desk.write_manifests(&format!("good/{name}"), &[intent()]);
    let bucket = json!({"bucket": "data", "mountPath": "/data", "mountOptions": ["\u{9b}31m"]});
    // YAML allows this character only as an escape.
    desk.write(
        "service.yaml",
        service().with("/spec/service/volumes/data", bucket).to_string().replace('\u{9b}', r"\u009b"),
    );
    let set = format!("set -f good --source-revision {NEXT_REVISION}");
    let mut runs = Vec::from(
        [
            "validate -f bad",
            "validate -f bad --json",
            &set,
            "plan -f service.yaml",
            "plan -f service.yaml --json",
        ]
        .map(|line| desk.run(&format!("runwitness {line}"))),
    );
    runs.push(Ran::of(desk.command("runwitness wait exo/a --for").arg(name)));
    for ran in runs {
        let output = format!("{}{}", ran.stdout, ran.stderr);
        assert!(output.contains("31m") || output.contains("--for"), "{output}");
        assert!(
            !output.contains(['\u{1b}', '\u{9b}']) && !output.contains("\n::") && !output.contains("##["),
            "{output:?}"
        );
    }
}
