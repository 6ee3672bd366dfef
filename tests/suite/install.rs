//! Installing with Helm and with Kustomize. There is no kubelet, so the binary runs with the Pod's arguments.

use runwitness_crds::{GROUP, Kind, definition};
use runwitness_testbed::argo_cd::open_definition;

use crate::prelude::*;

const ACCOUNT: &str = "system:serviceaccount:runwitness-system:runwitness";

fn pod(plane: &ControlPlane) -> Value {
    plane.admin.get(&object_path(SYSTEM_NAMESPACE, "Deployment/runwitness")).unwrap()["spec"]["template"]["spec"].take()
}

/// Runs the installed Deployment's own arguments and files, straight against the API server.
fn run_as_installed(world: &World) -> Controller {
    let files =
        world.plane.admin.get(&object_path(SYSTEM_NAMESPACE, "ConfigMap/runwitness")).unwrap_or_default();
    files["data"]
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(name, content)| world.write(name, text(content)));
    let args = pod(&world.plane)["containers"][0]["args"].take();
    let args =
        items(&args).iter().map(text).filter(|arg| *arg != "run" && !arg.starts_with("--http-address"));
    let mut command = world.controller_command(&world.plane.admin.url, "");
    world.start(
        command
            .env_remove("RUNWITNESS_WATCH_NAMESPACE")
            .args(args.map(|arg| arg.replace("/etc/runwitness/", ""))),
    )
}

/// An install reads nothing until it has the line that the refusal shows.
fn starts_closed(world: &World) {
    let _controller = run_as_installed(world);
    world.apply(&[profile(), intent()]);
    let refusal = world.reaches(INTENT, "RW102");
    assert!(world.google.state().calls.is_empty());
    let message = text(&condition(&refusal, "Ready")["message"]);
    let line = &message[message.find("- {").unwrap()..=message.find('}').unwrap()];
    assert_eq!(yaml(line)[0], json!([{"namespaces": [world.namespace], "projects": [PROJECT]}]));
    let policy = object_path(SYSTEM_NAMESPACE, "ConfigMap/runwitness");
    world.plane.admin.expect(Method::PATCH, &policy, &json!({"data": {"access-policy.yaml": line}}));
}

fn proves_a_migration(world: &World) {
    let controller = run_as_installed(world);
    world.google.deploy(JOB, job());
    world.apply(&[profile(), intent(), observation()]);
    world.bind(OBSERVATION, &world.google.executed(JOB, Outcome::Succeeded));
    world.reaches(OBSERVATION, "Succeeded");
    assert!(controller.is_ready());
}

fn meets_the_restricted_level(plane: &ControlPlane) {
    let label = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    plane.admin.expect(Method::PATCH, &object_path("", &format!("Namespace/{SYSTEM_NAMESPACE}")), &label);
    let admit = |spec: Value| {
        let path = format!("{}?dryRun=All", object_path(SYSTEM_NAMESPACE, "Pod"));
        plane.admin.call(Method::POST, &path, &json!({"metadata": {"name": "probe"}, "spec": spec})).status
    };
    let pod = pod(plane);
    until("the level to be enforced", || admit(pod.clone().without("/securityContext")) == 403);
    assert!(
        ["livenessProbe", "readinessProbe", "resources"]
            .iter()
            .all(|key| pod["containers"][0][key].is_object())
    );
    assert_eq!(admit(pod), 201);
}

/// `what` is a verb, a resource, and a namespace unless it is about all of them.
fn can(plane: &ControlPlane, who: &str, what: &str) -> bool {
    let words: Vec<_> = what.split(' ').collect();
    let (resource, subresource) = words[1].split_once('/').unwrap_or((words[1], ""));
    let (group, resource) = match Kind::from_alias(resource) {
        Some(kind) => (GROUP, kind.plural()),
        None if resource == "exr" => (GROUP, runwitness_crds::RECEIPT_PLURAL),
        None => ("", resource),
    };
    let asked = json!({
        "verb": words[0],
        "group": group,
        "resource": resource,
        "subresource": subresource,
        "namespace": words.get(2),
    });
    let review = json!({"spec": {"user": who, "resourceAttributes": asked}});
    plane.admin.expect(Method::POST, "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]
        ["allowed"]
        == true
}

#[test]
fn helm_installs_upgrades_and_uninstalls_and_the_crds_stay() {
    let world = World::on(ControlPlane::with_chart(), "orders");
    let plane = &world.plane;
    meets_the_restricted_level(plane);
    starts_closed(&world);
    proves_a_migration(&world);
    assert!(can(plane, ACCOUNT, "patch mji/status"));
    for forbidden in [
        "get secrets",
        "list secrets runwitness-system",
        "patch mji",
        "delete exo",
        "create pods",
        "patch exr",
        "delete exr",
    ] {
        assert!(!can(plane, ACCOUNT, forbidden), "{forbidden}");
    }

    // An older CRD, as an earlier release of the chart would have left it.
    let crd = object_path("", "CustomResourceDefinition/migrationjobintents.runwitness.dev");
    let mut older = plane.admin.get(&crd).unwrap().without("/metadata/managedFields");
    older.set("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/suspend", Value::Null);
    plane.admin.expect(Method::PATCH, &format!("{crd}?fieldManager=helm&force=true"), &older);
    ["ServiceMonitor", "PrometheusRule"]
        .iter()
        .for_each(|kind| drop(plane.admin.apply("", &open_definition("monitoring.coreos.com", "v1", kind))));
    plane.await_definitions();
    let everything = "signingKey.secretName=receipts,metrics.serviceMonitor=true,metrics.rules=true,metrics.dashboard=true,networkPolicy.enabled=true,\
        google.workloadIdentity.serviceAccount=witness@demo-project.iam.gserviceaccount.com,\
        google.federation.provider=projects/1/locations/global/workloadIdentityPools/pool/providers/cluster";
    let policy = r#"accessPolicy=[{"namespaces":["orders"],"projects":["demo-project"]}]"#;
    assert!(read(repository("README.md")).contains(policy));
    plane.helm("upgrade", &["--set", everything, "--set-json", policy, "--force-conflicts"]).ok();
    let stored = plane.admin.get(&object_path(SYSTEM_NAMESPACE, "ConfigMap/runwitness")).unwrap();
    assert_eq!(
        yaml(text(&stored["data"]["access-policy.yaml"]))[0],
        json!([{"namespaces": ["orders"], "projects": [PROJECT]}])
    );
    assert_eq!(
        plane.admin.get(&crd).unwrap()["spec"]["versions"],
        definition(Kind::MigrationJobIntent)["spec"]["versions"].clone().with(
            "/0/additionalPrinterColumns",
            older["spec"]["versions"][0]["additionalPrinterColumns"].take()
        )
    );
    meets_the_restricted_level(plane);
    let objects = "pdb/runwitness netpol/runwitness servicemonitor/runwitness prometheusrule/runwitness cm/runwitness-dashboard";
    world.run(&format!("kubectl get -n {SYSTEM_NAMESPACE} {objects}")).ok();
    world
        .run(&format!("kubectl get -n {SYSTEM_NAMESPACE} sa/runwitness -o yaml"))
        .exits(0, "iam.gke.io/gcp-service-account");
    let pod = world.run(&format!("kubectl get -n {SYSTEM_NAMESPACE} deploy/runwitness -o yaml"));
    pod.exits(0, "--signing-key=/var/run/signing/key.pem").exits(0, "secretName: receipts");
    plane.helm("upgrade", &["--set", "replica=3"]).exits(1, "replica");

    plane.run("helm", &["uninstall", "runwitness", "--namespace", SYSTEM_NAMESPACE]).ok();
    assert!(plane.admin.get(&object_path(SYSTEM_NAMESPACE, "Deployment/runwitness")).is_none());
    assert!(is_ready(&world.status(OBSERVATION)));
}

#[test]
fn kustomize_installs_and_the_crds_apply_twice() {
    let world = World::on(ControlPlane::empty(), "orders");
    world.run("runwitness doctor").exits(2, "MigrationJobIntent is not installed");
    world.run("runwitness run --http-address 127.0.0.1:0").exits(2, "is not installed");
    for (flag, folder) in [("-k", "config"), ("-f", "crds"), ("-f", "crds")] {
        let applied = world.plane.run("kubectl", &["apply", flag, repository(folder).to_str().unwrap()]).ok();
        assert_eq!(applied.stderr, "");
    }
    // Client-side apply keeps a copy in an annotation, whose limit is twice this.
    assert!(Kind::ALL.iter().all(|kind| definition(*kind).to_string().len() < 128 << 10));
    world.plane.await_definitions();
    meets_the_restricted_level(&world.plane);
    starts_closed(&world);
    proves_a_migration(&world);
}

#[test]
fn a_namespaced_install_has_only_roles_and_obeys_its_access_policy() {
    let world = World::on(ControlPlane::empty(), "orders");
    let policy = r#"accessPolicy=[{"namespaces": ["orders"], "projects": ["demo-*"]}]"#;
    world.plane.helm("install", &["--set", "watchNamespaces={orders}", "--set-json", policy]).ok();
    world.plane.await_definitions();
    assert!(!world.run("kubectl get clusterroles,clusterrolebindings").ok().stdout.contains("runwitness"));
    assert!(!can(&world.plane, ACCOUNT, "list configmaps default"));
    world.apply(&Fleet::new("other-project", 1).manifests());
    proves_a_migration(&world);
    world.reaches("mji/other-project-0", "RW102");
}

#[test]
fn view_and_edit_aggregate_and_profiles_need_their_own_role() {
    let world = World::default();
    for (user, role) in [
        ("viewer", "view"),
        ("editor", "edit"),
        ("platform", "runwitness-profile-edit"),
        ("ci", "runwitness-pipeline"),
    ] {
        world.run(&format!("kubectl create rolebinding {user} --clusterrole {role} --user {user}")).ok();
    }
    let may = |user, what| can(&world.plane, user, &format!("{what} {}", world.namespace));
    until("the aggregation", || {
        may("viewer", "list exo") && may("editor", "create mji") && may("editor", "get bprof")
    });
    assert!(may("platform", "update bprof") && may("ci", "patch exo"));
    for (user, what) in [
        ("viewer", "patch exo"),
        ("editor", "update bprof"),
        ("editor", "patch exo/status"),
        ("ci", "patch mji"),
    ] {
        assert!(!may(user, what), "{user} {what}");
    }
}
