//! A real etcd and kube-apiserver, and on request the real garbage collector. There is no kubelet.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::json;

use crate::{
    Kube, Ran, items, object_path,
    process::{Daemon, Scratch, free_port, hermetic},
    repository, text, until,
};

pub const SYSTEM_NAMESPACE: &str = "runwitness-system";
const ADMIN_TOKEN: &str = "admin-token";

pub struct ControlPlane {
    pub admin: Kube,
    ports: Ports,
    api_server: Mutex<Option<Daemon>>,
    helpers: Mutex<Vec<Daemon>>,
    folder: Scratch,
}

#[derive(Clone, Copy)]
struct Ports {
    etcd: u16,
    api: u16,
}

impl ControlPlane {
    /// The one that tests share, each in a namespace of its own.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<ControlPlane>> = LazyLock::new(|| {
            let plane = ControlPlane::with_chart();
            plane.start_controller_manager();
            plane
        });
        SHARED.clone()
    }

    pub fn with_chart() -> Arc<Self> {
        let plane = Self::empty();
        plane.helm("install", &[]).ok();
        plane.await_definitions();
        plane
    }

    pub fn empty() -> Arc<Self> {
        let folder = Scratch::default();
        let ports = Ports { etcd: free_port(), api: free_port() };
        let (clients, peers) =
            (format!("http://127.0.0.1:{}", ports.etcd), format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = hermetic("etcd", &folder.path);
        etcd.args([
            "--listen-client-urls",
            &clients,
            "--advertise-client-urls",
            &clients,
            "--listen-peer-urls",
            &peers,
        ]);
        etcd.args([
            "--initial-advertise-peer-urls",
            &peers,
            "--initial-cluster",
            &format!("default={peers}"),
        ]);
        let etcd = Daemon::start(etcd.env("ETCD_UNSUPPORTED_ARCH", "arm64"), folder.path.join("etcd.log"));

        fs::write(folder.path.join("tokens.csv"), format!("{ADMIN_TOKEN},admin,admin,system:masters\n"))
            .unwrap();
        let (api_server, admin) = start_api_server(&folder, ports);
        let (api_server, helpers) = (Mutex::new(Some(api_server)), Mutex::new(vec![etcd]));
        let plane = Self { admin, ports, api_server, helpers, folder };
        fs::write(plane.admin_config(), plane.kubeconfig(&plane.admin.url, ADMIN_TOKEN, "default")).unwrap();
        Arc::new(plane)
    }

    pub fn stop_api_server(&self) {
        *self.api_server.lock() = None;
    }

    pub fn resume_api_server(&self) {
        let (api_server, _) = start_api_server(&self.folder, self.ports);
        *self.api_server.lock() = Some(api_server);
    }

    pub fn start_controller_manager(&self) {
        let mut command = hermetic("kube-controller-manager", &self.folder.path);
        command.args([
            "--controllers=garbagecollector,resourcequota,clusterrole-aggregation",
            "--secure-port=0",
        ]);
        command.args(["--leader-elect=false", "--kubeconfig"]).arg(self.admin_config());
        self.helpers
            .lock()
            .push(Daemon::start(&mut command, self.folder.path.join("controller-manager.log")));
    }

    fn admin_config(&self) -> PathBuf {
        self.folder.path.join("kubeconfig")
    }

    pub fn kubeconfig(&self, server: &str, token: &str, namespace: &str) -> String {
        let authority = self.folder.path.join("apiserver.crt");
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "testbed",
            "clusters": [{"name": "testbed", "cluster": {"server": server, "certificate-authority": authority}}],
            "users": [{"name": "testbed", "user": {"token": token}}],
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "testbed", "namespace": namespace}}],
        });
        config.to_string()
    }

    /// Runs kubectl or helm as the administrator.
    pub fn run(&self, program: &str, args: &[&str]) -> Ran {
        Ran::of(hermetic(program, &self.folder.path).env("KUBECONFIG", self.admin_config()).args(args))
    }

    /// Installs or upgrades the chart.
    pub fn helm(&self, verb: &str, extra: &[&str]) -> Ran {
        let chart = repository("charts/runwitness");
        let args = [
            verb,
            "runwitness",
            chart.to_str().unwrap(),
            "--namespace",
            SYSTEM_NAMESPACE,
            "--create-namespace",
        ];
        self.run("helm", &[&args, extra].concat())
    }

    /// The API server serves a kind, lists it for discovery and describes it in OpenAPI, each in its own time.
    /// kubectl and Helm need all three.
    pub fn await_definitions(&self) {
        for definition in self.admin.list(&object_path("", "CustomResourceDefinition")) {
            let spec = &definition["spec"];
            let api = format!("apis/{}/{}", text(&spec["group"]), text(&spec["versions"][0]["name"]));
            let plural = text(&spec["names"]["plural"]);
            let get = |path: String| self.admin.get(&path).unwrap_or_default();
            until(&format!("{plural} to be published"), || {
                get(format!("/{api}/{plural}?limit=1"))["items"].is_array()
                    && items(&get(format!("/{api}"))["resources"]).iter().any(|it| it["name"] == plural)
                    && get("/openapi/v3".into())["paths"][&api].is_object()
                    && get(format!("/openapi/v3/{api}"))["paths"][format!("/{api}/{plural}")].is_object()
            });
        }
    }

    /// A token of the service account that the install gave the controller.
    pub fn controller_token(&self) -> String {
        let path = object_path(SYSTEM_NAMESPACE, "ServiceAccount/runwitness/token");
        text(
            &self.admin.expect(Method::POST, &path, &json!({"spec": {"expirationSeconds": 86400}}))["status"]
                ["token"],
        )
        .into()
    }

    pub fn create_namespace(&self, name: &str) {
        self.admin.apply("", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    }
}

fn start_api_server(folder: &Scratch, Ports { etcd, api }: Ports) -> (Daemon, Kube) {
    // The server writes this key for TLS before it reads it for tokens, which saves making another.
    let key = "apiserver.key";
    let mut command = hermetic("kube-apiserver", &folder.path);
    command.args([format!("--etcd-servers=http://127.0.0.1:{etcd}"), format!("--secure-port={api}")]);
    command.args([
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
    ]);
    command.args([
        "--cert-dir=.",
        "--service-account-key-file",
        key,
        "--service-account-signing-key-file",
        key,
    ]);
    command.args(["--service-account-issuer=https://127.0.0.1", "--service-cluster-ip-range=10.0.0.0/24"]);
    command.args(["--token-auth-file=tokens.csv", "--authorization-mode=RBAC"]);
    // Nothing here makes the default service account that a Pod would need.
    command.arg("--disable-admission-plugins=ServiceAccount");
    let mut server = Daemon::start(&mut command, folder.path.join("apiserver.log"));
    let authority = server.until("its certificate", |_| {
        folder.path.join(key).exists().then(|| fs::read(folder.path.join("apiserver.crt")).unwrap())
    });
    let admin = Kube::new(format!("https://127.0.0.1:{api}"), ADMIN_TOKEN, &authority);
    server.until("the API server", |_| admin.get("/readyz"));
    (server, admin)
}
