//! A folder in which real tools run, with every endpoint, proxy and metadata setting on the simulator.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
};

use serde_json::Value;

use crate::{
    Ran, checks,
    process::{self, Daemon, Scratch, hermetic},
    read, repository,
    simulator::{PIPELINE_TOKEN, Simulator, WITNESS_TOKEN},
};

const PROVIDER: &str = "hashicorp/google/7.33.0/linux_amd64";

pub struct Desk {
    pub google: Simulator,
    logs: AtomicU32,
    folder: Scratch,
}

impl Default for Desk {
    fn default() -> Self {
        let desk = Self { google: Simulator::start(), logs: AtomicU32::new(0), folder: Scratch::default() };
        desk.write("witness-token", WITNESS_TOKEN);
        desk.write("pipeline-token", PIPELINE_TOKEN);
        let mirror = desk.path("mirror");
        desk.write(
            "tofurc",
            format!("provider_installation {{\n  filesystem_mirror {{\n    path = {mirror:?}\n  }}\n}}\n"),
        );
        let link = mirror.join("registry.opentofu.org").join(PROVIDER);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        let installed = repository(".tools/plugins/registry.terraform.io").join(PROVIDER);
        symlink(std::env::var_os("GOOGLE_PROVIDER_DIR").map_or(installed, PathBuf::from), link).unwrap();
        desk
    }
}

impl Desk {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path.join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn write_script(&self, name: &str, body: &str) {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn write_manifests(&self, name: &str, manifests: &[Value]) {
        self.write(name, manifests.iter().map(|manifest| format!("---\n{manifest}\n")).collect::<String>());
    }

    pub fn read(&self, name: &str) -> String {
        read(self.path(name))
    }

    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// A command line, split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = hermetic(words.next().unwrap(), &self.folder.path);
        let url = self.google.url();
        for name in ["HTTPS_PROXY", "https_proxy", "http_proxy"] {
            command.env(name, &url);
        }
        for name in ["CLOUD_RUN", "REGISTRY", "GOOGLE_API"] {
            command.env(format!("RUNWITNESS_{name}_ENDPOINT"), &url);
        }
        for (api, version) in [
            ("ARTIFACT_REGISTRY", "v1"),
            ("BIG_QUERY", "bigquery/v2"),
            ("CLOUD_BILLING", "v1"),
            ("CLOUD_RUN_V2", "v2"),
            ("IAM", "v1"),
            ("IAM_BETA", "v1"),
            ("IAP", "v1"),
            ("RESOURCE_MANAGER", "v1"),
            ("RESOURCE_MANAGER_V3", "v3"),
            ("SECRET_MANAGER", "v1"),
            ("SERVICE_USAGE", "v1"),
            ("STORAGE", "storage/v1"),
            ("TAGS", "v3"),
            ("TAGS_LOCATION", "v3"),
        ] {
            command.env(format!("GOOGLE_{api}_CUSTOM_ENDPOINT"), format!("{url}/{version}/"));
        }
        command.args(words).envs([
            ("NO_PROXY", "127.0.0.1"),
            ("no_proxy", "127.0.0.1"),
            ("GCE_METADATA_HOST", &self.google.address.to_string()),
            ("GOOGLE_OAUTH_ACCESS_TOKEN", PIPELINE_TOKEN),
            // gcloud puts the region before the host's name, so it reaches the simulator as its proxy.
            ("CLOUDSDK_API_ENDPOINT_OVERRIDES_RUN", "http://run.localhost/"),
            ("CLOUDSDK_API_ENDPOINT_OVERRIDES_SERVICEUSAGE", &format!("{url}/")),
            ("CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDRESOURCEMANAGER", &format!("{url}/")),
            ("CLOUDSDK_CORE_PROJECT", crate::fixtures::PROJECT),
            ("CLOUDSDK_RUN_REGION", crate::fixtures::REGION),
            ("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false"),
            ("CLOUDSDK_CORE_DISABLE_PROMPTS", "true"),
            ("CLOUDSDK_CORE_DISABLE_USAGE_REPORTING", "true"),
            ("CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ]);
        command.envs([
            ("KUBECONFIG", self.path("kubeconfig")),
            ("RUNWITNESS_ACCESS_TOKEN_FILE", self.path("witness-token")),
            ("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", self.path("pipeline-token")),
            ("CLOUDSDK_CONFIG", self.path("gcloud")),
            ("TF_CLI_CONFIG_FILE", self.path("tofurc")),
        ]);
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    pub fn spawn(&self, command: &mut Command) -> Daemon {
        Daemon::start(command, self.next_log("program"))
    }

    /// gcloud manages worker pools over gRPC with TLS. This starts a front for that, and puts a `gcloud` on the desk's
    /// PATH that uses it for those commands. It lasts as long as the result.
    pub fn serve_worker_pools(&self) -> Daemon {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout front.key -out front.crt";
        self.run(&format!("openssl req -x509 {key} -subj /CN=front -addext subjectAltName=IP:127.0.0.1"))
            .ok();
        let gcloud = process::find("gcloud");
        let library = gcloud.canonicalize().unwrap().ancestors().nth(2).unwrap().join("lib");
        let python = gcloud.with_file_name("python3");
        let mut front = self.command("env");
        front.arg(&python).arg(crate::repository("tests/grpc_front.py")).arg(library);
        let mut front = self.spawn(front.args([&self.google.url(), "front.key", "front.crt"]));
        let port = front.until("its port", |it| {
            Some(it.log().lines().find_map(|line| line.strip_prefix("port "))?.to_owned())
        });
        // With a regional endpoint, gcloud puts no region before the host.
        let settings = format!(
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_RUN=https://127.0.0.1:{port}/ CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE={:?} \
             CLOUDSDK_REGIONAL_ENDPOINT_MODE=regional CLOUDSDK_REGIONAL_ENDPOINT_COMPATIBILITY=true \
             CLOUDSDK_PYTHON={python:?} CLOUDSDK_PYTHON_SITEPACKAGES=1",
            self.path("front.crt")
        );
        let script =
            format!("if [ \"$2\" = worker-pools ]; then export {settings}; fi\nexec {gcloud:?} \"$@\"");
        self.write_script("bin/gcloud", &script);
        front
    }

    pub fn next_log(&self, name: &str) -> PathBuf {
        self.path(&format!("{name}-{}.log", self.logs.fetch_add(1, Ordering::Relaxed)))
    }

    /// Makes `NAME.pem` and `NAME.pub` as the manual does.
    pub fn make_keys(&self, name: &str) {
        self.run(&format!("openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out {name}.pem"))
            .ok();
        self.run(&format!("openssl pkey -in {name}.pem -pubout -out {name}.pub")).ok();
    }

    /// Renders manifests into the folder `bundle`.
    #[track_caller]
    pub fn render(&self, manifests: &[Value]) {
        self.write_manifests("manifests.yaml", manifests);
        self.run("runwitness render -f manifests.yaml --out bundle").ok();
    }

    /// Copies a rendered file into the OpenTofu root, as a pipeline does, and initialises that.
    #[track_caller]
    pub fn tofu_init(&self, file: &str) {
        self.write("root/main.tf.json", self.read(file));
        self.tofu("init").ok();
    }

    pub fn tofu(&self, args: &str) -> Ran {
        self.tofu_in("root", args)
    }

    pub fn tofu_in(&self, root: &str, args: &str) -> Ran {
        Ran::of(self.command(&format!("tofu -chdir={root} {args}")).env("TF_CLI_ARGS", "-no-color"))
    }

    #[track_caller]
    pub fn tofu_apply(&self) -> Ran {
        self.tofu_init("bundle/gcp-cloud-run-migration.tf.json");
        self.tofu("apply -auto-approve").ok()
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            checks::only_reads(&self.google.state().calls);
        }
    }
}
