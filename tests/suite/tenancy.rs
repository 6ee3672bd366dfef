//! Whose token reads which project.

use crate::prelude::*;

const READ_ONLY: &str = "https://www.googleapis.com/auth/run.readonly";

/// A controller on Application Default Credentials, which lead to the simulator's metadata server.
fn on_default_credentials(world: &World, flags: &str) -> std::process::Command {
    let mut command = world.controller_command(&world.proxy.url, flags);
    command.env_remove("RUNWITNESS_ACCESS_TOKEN_FILE");
    command
}

/// What was asked for to get the token of the last read.
fn last_grant(world: &World) -> String {
    let token = world.google.reads("/jobs/").pop().unwrap().token;
    world.google.state().tokens.valid[&token].clone()
}

#[test]
fn metadata_tokens_recover_after_a_failed_fetch_and_a_401() {
    let world = deployed_world();
    world.google.fail("/computeMetadata/", Fault::Status(403), ALWAYS);
    let _controller = world.start(&mut on_default_credentials(&world, &format!("--oauth-scope {READ_ONLY}")));
    assert!(!is_stalled(&world.reaches(INTENT, "NoCredentials")));
    world.google.heal();
    until("a token", || is_ready(&world.check(INTENT)));
    assert!(last_grant(&world).ends_with(READ_ONLY));

    let issued = world.google.state().tokens.issued;
    assert!(is_ready(&world.check(INTENT)) && world.google.state().tokens.issued == issued);
    world.google.state().tokens.valid.clear();
    assert!(is_ready(&world.check(INTENT)));
    assert_eq!(world.google.reads("").iter().filter(|call| call.status == 401).count(), 1);
}

#[test]
fn federated_tokens_are_refreshed_before_they_expire() {
    let world = deployed_world();
    world.google.state().tokens.lifetime = Some(3);
    world.write("subject", "cluster-token");
    let credentials = json!({
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/cluster",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": format!("{}/v1/token", world.google.url()),
        "credential_source": {"file": world.path("subject")},
    });
    world.write("credentials.json", credentials.to_string());
    let _controller = world
        .start(on_default_credentials(&world, "").env("GOOGLE_APPLICATION_CREDENTIALS", "credentials.json"));
    world.reaches(INTENT, "Matched");
    assert!(last_grant(&world).contains("cluster-token"));
    world.write("subject", "rotated-token");
    until("a new token", || is_ready(&world.check(INTENT)) && last_grant(&world).contains("rotated-token"));
    assert!(world.google.reads("").iter().all(|call| call.status == 200));
}

#[test]
fn a_listed_project_is_read_as_its_own_service_account() {
    let world = deployed_world();
    let account = "orders-reader@demo-project.iam.gserviceaccount.com";
    world.google.state().tokens.lifetime = Some(4);
    world.write(
        "policy.yaml",
        format!("- namespaces: [team-*]\n  projects: [{PROJECT}]\n  impersonate: {account}\n"),
    );
    let _controller = world.start(&mut on_default_credentials(
        &world,
        &format!("--access-policy policy.yaml --oauth-scope {READ_ONLY}"),
    ));
    world.reaches(INTENT, "Matched");
    assert!(last_grant(&world).contains(account) && last_grant(&world).contains(READ_ONLY));
    until("a refresh", || {
        is_ready(&world.check(INTENT)) && world.google.reads(":generateAccessToken").len() > 1
    });

    world.google.state().tokens.valid.clear();
    let reads = world.google.reads(":getIamPolicy").len();
    until("new tokens", || {
        is_ready(&world.check(INTENT)) && world.google.reads(":getIamPolicy").len() > reads
    });
    assert!(last_grant(&world).contains(account));
}

#[test]
fn a_namespace_outside_the_policy_causes_no_request() {
    let world = deployed_world();
    world.write(
        "policy.yaml",
        format!(
            "- {{namespaces: [other], projects: ['*']}}\n- {{namespaces: [{}], projects: [own-project]}}",
            world.namespace
        ),
    );
    let _controller = world.controller("--access-policy policy.yaml");
    assert!(is_stalled(&world.reaches(INTENT, "RW102")));
    let execution = world.google.executed(JOB, Outcome::Succeeded);
    for (project, code) in [(PROJECT, "RW102"), (PROJECT_NUMBER, "RW102"), ("own-project", "ASDEPLOY172")] {
        world.bind(OBSERVATION, &execution.replace(PROJECT, project));
        world.reaches(OBSERVATION, code);
    }
    assert!(world.google.state().calls.is_empty());

    // Its own project, with the other's number: the URL is built from the id.
    world.edit("bprof/staging", json!({"project": "own-project"}));
    world.reaches(INTENT, "Missing");
    world.bind(OBSERVATION, &execution.replace(PROJECT, PROJECT_NUMBER));
    world.reaches(OBSERVATION, "ExecutionNotFound");
    // The image's registry is in the other project, so its index is not read either.
    let own_job = JOB.replace(PROJECT, "own-project");
    world.google.deploy(&own_job, job());
    world.google.state().children.insert(IMAGE.into(), image("child"));
    world.bind(OBSERVATION, &world.google.executed(&own_job, Outcome::Succeeded));
    world.reaches(OBSERVATION, "ImageUnproven");
    assert!(world.google.state().calls.iter().all(|call| call.path.starts_with("/v2/projects/own-project/")));
}
