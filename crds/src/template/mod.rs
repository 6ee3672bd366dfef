//! Cloud Run's configuration, in the shape and with the names of Google's v2 API.
//!
//! This one model holds what is declared and what Google replies, for jobs and for services. As in Google's
//! JSON, an empty text, an empty list and `false` all mean that a field is not set.
//!
//! Core says how each field is compared, and does not compile until it has done so for a new one.

mod declare;
mod schema;

use std::collections::BTreeMap;

pub use declare::Text;
use declare::{enumerations, is_unset, objects};
pub use schema::{defines, field_names};

objects! {
    /// The part of a Cloud Run Job that a user can write.
    pub struct Job {
        /// projects/PROJECT/locations/REGION/jobs/JOB.
        name: String,
        /// Labels that the Job must have. It may have others.
        labels: BTreeMap<String, String>,
        /// Annotations that the Job must have. It may have others.
        annotations: BTreeMap<String, String>,
        /// Allows preview features. Google rewrites it, so it is not compared.
        launch_stage: LaunchStage,
        /// The name of the tool that wrote the Job. It is not compared.
        client: String,
        /// That tool's version. It is not compared.
        client_version: String,
        /// What kind of workload the Job is.
        functional_type: FunctionalType,
        /// The policy that images must pass.
        binary_authorization: Option<BinaryAuthorization>,
        /// What each execution is made from.
        template: ExecutionTemplate,
    }

    pub struct BinaryAuthorization {
        /// Uses the project's default policy.
        use_default: bool,
        /// The full name of another policy.
        policy: String,
        /// Why an image that fails the policy may run anyway.
        breakglass_justification: String,
    }

    pub struct ExecutionTemplate {
        /// Labels that the template must have. It may have others.
        labels: BTreeMap<String, String>,
        /// Annotations that the template must have. It may have others.
        annotations: BTreeMap<String, String>,
        /// The name of the tool that wrote the template. It is not compared.
        client: String,
        /// That tool's version. It is not compared.
        client_version: String,
        /// How many tasks an execution has. Defaults to 1.
        task_count: Option<i64>,
        /// How many tasks run at once. Defaults to all of them.
        parallelism: Option<i64>,
        /// Lets Google start an execution some hours later.
        delay_execution: bool,
        /// What each task is made from.
        template: TaskTemplate,
    }

    pub struct TaskTemplate {
        /// From one to ten containers.
        containers: Vec<Container>,
        /// What the containers may mount.
        volumes: Vec<Volume>,
        /// How often a failed task is run again. Defaults to 3.
        max_retries: Option<i64>,
        /// The limit of one attempt, such as 600s, which is the default.
        timeout: String,
        /// The email of the account that tasks run as. Defaults to the project's Compute account.
        service_account: String,
        /// Every Job is second generation.
        execution_environment: ExecutionEnvironment,
        /// The full name of a customer-managed key.
        encryption_key: String,
        /// How tasks reach a VPC network.
        vpc_access: Option<VpcAccess>,
        /// The hardware that tasks need.
        node_selector: Option<NodeSelector>,
        /// Turns off the reservation of GPUs in a second zone.
        gpu_zonal_redundancy_disabled: bool,
        /// Sandboxes that a container may launch.
        sandboxes: Option<Sandboxes>,
        /// The workload's own identity.
        workload_identity_config: Option<WorkloadIdentityConfig>,
    }

    /// What a service's revision is made from. A revision has the same fields at its top level.
    pub struct RevisionTemplate {
        revision: String,
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
        client: String,
        client_version: String,
        containers: Vec<Container>,
        volumes: Vec<Volume>,
        scaling: RevisionScaling,
        timeout: String,
        max_instance_request_concurrency: Option<i64>,
        service_account: String,
        execution_environment: ExecutionEnvironment,
        encryption_key: String,
        encryption_key_revocation_action: KeyRevocationAction,
        encryption_key_shutdown_duration: String,
        vpc_access: Option<VpcAccess>,
        node_selector: Option<NodeSelector>,
        gpu_zonal_redundancy_disabled: bool,
        session_affinity: bool,
        health_check_disabled: bool,
        service_mesh: Option<ServiceMesh>,
        ambient_networking: Option<AmbientNetworking>,
        sandboxes: Option<Sandboxes>,
        workload_identity_config: Option<WorkloadIdentityConfig>,
    }

    pub struct RevisionScaling {
        min_instance_count: Option<i64>,
        max_instance_count: Option<i64>,
        cpu_utilization: Option<f64>,
        concurrency_utilization: Option<f64>,
    }

    pub struct ServiceMesh {
        mesh: String,
    }

    pub struct AmbientNetworking {
        enabled: bool,
        ambient_scope: AmbientScope,
    }

    pub struct Container {
        /// Needed when other containers depend on this one.
        name: String,
        /// The image, pinned by digest.
        image: String,
        /// Replaces the image's entrypoint. Each word is an item.
        command: Vec<String>,
        /// Arguments, in order. They are stored in the bundle, so they must hold no secret.
        args: Vec<String>,
        /// Environment variables.
        env: Vec<EnvVar>,
        /// CPU, memory and GPUs.
        resources: Option<Resources>,
        /// The port that the container listens on.
        ports: Vec<ContainerPort>,
        /// Where the container sees volumes.
        volume_mounts: Vec<VolumeMount>,
        /// The folder that the command starts in.
        working_dir: String,
        /// The containers that must start before this one.
        depends_on: Vec<String>,
        /// Tells when the container has started.
        startup_probe: Option<Probe>,
        /// Tells when the container must be restarted.
        liveness_probe: Option<Probe>,
        /// Tells when the container may get requests.
        readiness_probe: Option<Probe>,
        /// A base image that Google keeps up to date.
        base_image_uri: String,
        /// Source code to run on the base image.
        source_code: Option<SourceCode>,
        /// How Google builds the image from source.
        build_config: Option<BuildConfig>,
        /// Lets the container launch sandboxes.
        sandbox_launcher: bool,
    }

    pub struct EnvVar {
        /// The variable's name.
        name: String,
        /// A value that is not secret.
        value: String,
        /// A reference to a secret, in place of a value.
        value_source: Option<EnvVarSource>,
    }

    pub struct EnvVarSource {
        /// A version of a secret in Secret Manager.
        secret_key_ref: SecretKeyRef,
    }

    pub struct SecretKeyRef {
        /// A secret's id, or projects/PROJECT/secrets/ID.
        secret: String,
        /// A number, an alias, or latest, which is the default.
        version: Text,
    }

    pub struct Resources {
        /// cpu (1), memory (512Mi) and nvidia.com/gpu.
        limits: BTreeMap<String, Text>,
        /// Allocates CPU only during requests.
        cpu_idle: bool,
        /// Adds CPU while the container starts.
        startup_cpu_boost: bool,
    }

    pub struct ContainerPort {
        /// The protocol: http1, which is the default, or h2c.
        name: String,
        /// Defaults to 8080.
        container_port: Option<i64>,
    }

    pub struct VolumeMount {
        /// The volume's name.
        name: String,
        /// Where the container sees it.
        mount_path: String,
        /// Mounts only this part of the volume.
        sub_path: String,
    }

    pub struct Probe {
        /// The wait before the first try. Defaults to 0.
        initial_delay_seconds: Option<i64>,
        /// The time between tries. Defaults to 10.
        period_seconds: Option<i64>,
        /// The limit of one try. Defaults to 1.
        timeout_seconds: Option<i64>,
        /// How many tries in a row must fail. Defaults to 3.
        failure_threshold: Option<i64>,
        /// Probes with an HTTP request.
        http_get: Option<HttpGet>,
        /// Probes by opening a port.
        tcp_socket: Option<TcpSocket>,
        /// Probes with gRPC's health check.
        grpc: Option<Grpc>,
    }

    pub struct HttpGet {
        /// Defaults to /.
        path: String,
        /// Defaults to the container's port.
        port: Option<i64>,
        /// Headers to send.
        http_headers: Vec<HttpHeader>,
    }

    pub struct HttpHeader {
        /// The header's name.
        name: String,
        /// Its value.
        value: String,
    }

    pub struct TcpSocket {
        /// Defaults to the container's port.
        port: Option<i64>,
    }

    pub struct Grpc {
        /// Defaults to the container's port.
        port: Option<i64>,
        /// The service to ask about.
        service: String,
    }

    pub struct SourceCode {
        /// An archive in Cloud Storage.
        cloud_storage_source: Option<CloudStorageSource>,
        /// Files that are given here.
        inlined_source: Option<InlinedSource>,
    }

    pub struct CloudStorageSource {
        /// The bucket's name.
        bucket: String,
        /// The object's name.
        object: String,
        /// The object's generation.
        generation: Text,
    }

    pub struct InlinedSource {
        /// The files.
        sources: Vec<SourceFile>,
    }

    pub struct SourceFile {
        /// The file's name.
        filename: String,
        /// Its text.
        content: String,
    }

    pub struct BuildConfig {
        /// Builds with buildpacks.
        buildpacks_build: Option<BuildpacksBuild>,
        /// Builds with a Dockerfile.
        docker_build: Option<DockerBuild>,
        /// Variables of the build.
        environment_variables: Vec<EnvVar>,
        /// The repository that the image is pushed to.
        image_repository_uri: String,
        /// The account that builds.
        service_account: String,
        /// Tags of the build.
        tags: Vec<String>,
        /// The machine that builds.
        worker_configuration: Option<WorkerConfiguration>,
    }

    pub struct BuildpacksBuild {
        /// The base image of the build.
        build_base_image_uri: String,
        /// The image that caches layers.
        cache_image_uri: String,
        /// Variables of the buildpacks.
        environment_variables: BTreeMap<String, String>,
    }

    pub struct DockerBuild {}

    pub struct WorkerConfiguration {
        /// A Cloud Build worker.
        cloud_build_worker_configuration: Option<CloudBuildWorker>,
    }

    pub struct CloudBuildWorker {
        /// The type of machine.
        machine_type: String,
        /// The full name of a private pool.
        worker_pool: String,
    }

    pub struct Volume {
        /// The name that containers mount it by. Cloud SQL's must be cloudsql.
        name: String,
        /// Sockets of Cloud SQL instances.
        cloud_sql_instance: Option<CloudSqlVolume>,
        /// Versions of a secret, as files.
        secret: Option<SecretVolume>,
        /// Scratch space.
        empty_dir: Option<EmptyDirVolume>,
        /// An NFS share.
        nfs: Option<NfsVolume>,
        /// A Cloud Storage bucket.
        gcs: Option<GcsVolume>,
    }

    pub struct CloudSqlVolume {
        /// Each as PROJECT:REGION:INSTANCE.
        instances: Vec<String>,
    }

    pub struct SecretVolume {
        /// A secret's id, or projects/PROJECT/secrets/ID.
        secret: String,
        /// The files. With none, the latest version is a file with the secret's name.
        items: Vec<SecretFile>,
        /// The files' permission bits. Defaults to 292, which is octal 444.
        default_mode: Option<i64>,
    }

    pub struct SecretFile {
        /// The file's path within the volume.
        path: String,
        /// A number, an alias, or latest, which is the default.
        version: Text,
        /// Its permission bits. Defaults to the volume's.
        mode: Option<i64>,
    }

    pub struct EmptyDirVolume {
        /// Defaults to MEMORY.
        medium: Medium,
        /// The most that it may hold, such as 256Mi.
        size_limit: String,
    }

    pub struct NfsVolume {
        /// The server's name or address.
        server: String,
        /// The exported path.
        path: String,
        /// Mounts it read-only.
        read_only: bool,
    }

    pub struct GcsVolume {
        /// The bucket's name.
        bucket: String,
        /// Mounts it read-only.
        read_only: bool,
        /// Cloud Storage FUSE options.
        mount_options: Vec<String>,
    }

    pub struct VpcAccess {
        /// A connector's name, or its full name.
        connector: String,
        /// Direct VPC egress, in place of a connector.
        network_interfaces: Vec<NetworkInterface>,
        /// Which traffic goes through the VPC. Defaults to PRIVATE_RANGES_ONLY.
        egress: VpcEgress,
    }

    pub struct NetworkInterface {
        /// A network's name, or its full name. Defaults to the subnetwork's network.
        network: String,
        /// A subnetwork's name, or its full name. Defaults to the one with the network's name.
        subnetwork: String,
        /// Network tags.
        tags: Vec<String>,
    }

    pub struct NodeSelector {
        /// The type of GPU, such as nvidia-l4.
        accelerator: String,
    }

    pub struct Sandboxes {
        /// The sandboxes.
        templates: Vec<Sandbox>,
    }

    pub struct Sandbox {
        /// The sandbox's name.
        name: String,
        /// The image, pinned by digest.
        image: String,
        /// Replaces the image's entrypoint.
        command: Vec<String>,
        /// Arguments, in order.
        args: Vec<String>,
        /// Environment variables.
        env: Vec<EnvVar>,
        /// Where the sandbox sees volumes.
        volume_mounts: Vec<VolumeMount>,
        /// The folder that the command starts in.
        working_dir: String,
    }

    pub struct WorkloadIdentityConfig {
        /// The identity's name.
        identity: String,
        /// What kind of identity it is.
        identity_type: IdentityType,
        /// Gives the workload a certificate of that identity.
        identity_certificate_enabled: bool,
    }
}

// A number is given where Google's published protocol files have it.
enumerations! {
    pub enum ExecutionEnvironment {
        Unspecified = "EXECUTION_ENVIRONMENT_UNSPECIFIED" | 0,
        Gen1 = "EXECUTION_ENVIRONMENT_GEN1" | 1,
        Gen2 = "EXECUTION_ENVIRONMENT_GEN2" | 2,
    }

    pub enum VpcEgress {
        Unspecified = "VPC_EGRESS_UNSPECIFIED" | 0,
        AllTraffic = "ALL_TRAFFIC" | 1,
        PrivateRangesOnly = "PRIVATE_RANGES_ONLY" | 2,
    }

    pub enum Medium {
        Unspecified = "MEDIUM_UNSPECIFIED" | 0,
        Memory = "MEMORY" | 1,
        Disk = "DISK",
    }

    pub enum LaunchStage {
        Unspecified = "LAUNCH_STAGE_UNSPECIFIED" | 0,
        EarlyAccess = "EARLY_ACCESS" | 1,
        Alpha = "ALPHA" | 2,
        Beta = "BETA" | 3,
        Ga = "GA" | 4,
        Deprecated = "DEPRECATED" | 5,
        Unimplemented = "UNIMPLEMENTED" | 6,
        Prelaunch = "PRELAUNCH" | 7,
    }

    pub enum FunctionalType {
        Unspecified = "FUNCTIONAL_TYPE_UNSPECIFIED" | 0,
        Agent = "FUNCTIONAL_TYPE_AGENT",
        McpServer = "FUNCTIONAL_TYPE_MCP_SERVER",
    }

    pub enum IdentityType {
        Unspecified = "IDENTITY_TYPE_UNSPECIFIED" | 0,
        ServiceAccount = "IDENTITY_TYPE_SERVICE_ACCOUNT",
        AgentIdentity = "IDENTITY_TYPE_AGENT_IDENTITY",
    }

    pub enum KeyRevocationAction {
        Unspecified = "ENCRYPTION_KEY_REVOCATION_ACTION_UNSPECIFIED" | 0,
        PreventNew = "PREVENT_NEW" | 1,
        Shutdown = "SHUTDOWN" | 2,
    }

    pub enum AmbientScope {
        Unspecified = "AMBIENT_SCOPE_UNSPECIFIED" | 0,
        Regional = "AMBIENT_SCOPE_REGIONAL",
        Global = "AMBIENT_SCOPE_GLOBAL",
    }
}
