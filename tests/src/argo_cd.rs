//! Argo CD's real application controller and repository server, with the shipped health scripts.

use serde_json::{Value, json};

use crate::{
    Edit, World, object_path,
    process::{Daemon, free_port},
    read, repository, yaml,
};

const NAMESPACE: &str = "argocd";

pub struct ArgoCd<'a> {
    world: &'a World,
    processes: [Daemon; 3],
}

impl<'a> ArgoCd<'a> {
    /// Syncs the shipped Application from the Git repository in the desk's folder `git`.
    pub fn start(world: &'a World) -> Self {
        let (plane, shipped) =
            (&world.plane, |file| yaml(&read(repository("config/argocd").join(file))).remove(0));
        plane.create_namespace(NAMESPACE);
        for kind in ["Application", "AppProject"] {
            plane.admin.apply("", &open_definition("argoproj.io", "v1alpha1", kind));
        }
        plane.await_definitions();
        let object = |api: &str, kind: &str, name: &str| {
            json!({
                "apiVersion": api,
                "kind": kind,
                "metadata": {"name": name, "labels": {"app.kubernetes.io/part-of": "argocd"}},
            })
        };
        let anywhere = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
        for object in [
            object("v1", "ConfigMap", "argocd-cm").with("/data", shipped("argocd-cm.yaml")["data"].take()),
            object("v1", "Secret", "argocd-secret").with("/stringData/server.secretkey", "synthetic"),
            object("argoproj.io/v1alpha1", "AppProject", "default").with("/spec", anywhere),
            shipped("application.yaml")
                .with("/spec/source/repoURL", format!("file://{}", world.path("git").display())),
        ] {
            plane.admin.apply(NAMESPACE, &object);
        }

        world.write("argocd-kubeconfig", plane.kubeconfig(&plane.admin.url, &plane.admin.token, NAMESPACE));
        let (redis, repositories) = (free_port(), free_port());
        let component = |name: &str, flags: String| {
            let mut command = world.command(&format!("argocd --redis 127.0.0.1:{redis} {flags}"));
            command.env("ARGOCD_BINARY_NAME", name).env("KUBECONFIG", world.path("argocd-kubeconfig"));
            world.spawn(command.envs([("ARGOCD_FAKE_IN_CLUSTER", "true"), ("ARGOCD_GPG_ENABLED", "false")]))
        };
        let listen = format!(
            "--address 127.0.0.1 --port {repositories} --metrics-address 127.0.0.1 --metrics-port {}",
            free_port()
        );
        let processes = [
            world.spawn(&mut world.command(&format!("redis-server --bind 127.0.0.1 --port {redis}"))),
            component("argocd-repo-server", listen),
            component(
                "argocd-application-controller",
                format!("--repo-server 127.0.0.1:{repositories} --metrics-port {}", free_port()),
            ),
        ];
        Self { world, processes }
    }

    fn path() -> String {
        object_path(NAMESPACE, "Application/orders")
    }

    pub fn status(&self) -> Value {
        self.world.plane.admin.get(&Self::path()).unwrap()["status"].take()
    }

    /// Waits until Argo CD has compared the application with the cluster once more.
    #[track_caller]
    pub fn looks_again(&self) {
        self.refresh();
        crate::until("a refresh", || {
            let application = self.world.plane.admin.get(&Self::path()).unwrap();
            application["metadata"]["annotations"]["argocd.argoproj.io/refresh"].is_null()
        });
    }

    /// What a Git host's webhook does after a push.
    pub fn refresh(&self) {
        let patch = json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}});
        self.world.plane.admin.expect(reqwest::Method::PATCH, &Self::path(), &patch);
    }
}

impl Drop for ArgoCd<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.status());
            self.processes
                .iter()
                .for_each(|it| it.log().lines().rev().take(5).for_each(|line| eprintln!("{line}")));
        }
    }
}

/// A CRD that accepts any object, for a kind whose own definition is not at hand.
pub fn open_definition(group: &str, version: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    })
}
