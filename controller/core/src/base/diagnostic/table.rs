//! The diagnostics table. Messages, `explain` and `docs/diagnostics.md` all come from it.
//!
//! A row is the code, the reason, the consequence and the recovery, and then the problem, its cause and its fix.
//! A reason that shows a claim to be false says `refutes` before the colon. Any other leaves the claim Unknown.

use super::{Consequence, Entry, Refutation};

macro_rules! diagnostics {
    ($($code:literal $reason:ident $consequence:ident $limit:ident $(refutes $refutation:ident)?: $problem:literal, $cause:literal, $fix:literal;)*) => {
        /// A variant's name is the `reason` of a condition, so it is public interface.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Diagnostic { $($reason),* }

        impl Diagnostic {
            pub const ALL: &[Self] = &[$(Self::$reason),*];

            pub fn entry(self) -> Entry {
                match self {
                    $(Self::$reason => Entry {
                        code: $code, reason: stringify!($reason), consequence: Consequence::$consequence,
                        problem: $problem, cause: $cause, fix: $fix, limit: $limit,
                        refutation: None$(.or(Some(Refutation::$refutation)))?,
                    }),*
                }
            }
        }
    };
}

const EDIT: &str = "Nothing proceeds until the input is corrected";
const KEPT: &str = "The output folder is left as it was";
const RETRY: &str = "In a cluster, it is checked again with nobody's help";
const REPORT: &str = "runwitness only reports this, and never changes the cloud";
pub(super) const UNPROVEN: &str = "The migration may have run, so do not just start it again";
const LOCAL: &str = "This says nothing of the execution, which goes on regardless";
const POLLS: &str = "Polling goes on until the deadline";
const HELD: &str = "No request is rendered meanwhile";
const ADVICE: &str = "This is a warning, and changes no exit code";
const UNPRINTED: &str = "No manifest is printed meanwhile";
const FINAL: &str = "The verdict is final for this execution";

diagnostics! {
    "ASDEPLOY101" InvalidLogicalId Stall EDIT: "An id or a name is not valid",
        "A logical id is a lowercase letter, then at most 62 lowercase letters, digits and hyphens",
        "Rename it, or set logicalId if the object's own name does not fit";
    "ASDEPLOY102" InvalidImage Stall EDIT: "The image is not pinned by digest",
        "A tag can move after review", "Write repository@sha256: and 64 lowercase hex digits";
    "ASDEPLOY103" InvalidSourceRevision Stall EDIT: "The source revision is not a full commit hash",
        "Branches and short hashes are ambiguous", "Give 40 lowercase hex digits";
    "ASDEPLOY104" InvalidTaskCount Stall EDIT: "The task count is out of range",
        "Cloud Run runs from 1 to 10,000 tasks", "Set tasks from 1 to 10000";
    "ASDEPLOY105" InvalidParallelism Stall EDIT: "Parallelism is out of range",
        "It is below 1 or above the task count", "Set parallelism from 1 to tasks";
    "ASDEPLOY106" InvalidRetries Stall EDIT: "The retry count is out of range",
        "Cloud Run retries a task at most 10 times", "Set retries from 0 to 10";
    "ASDEPLOY107" InvalidTaskTimeout Stall EDIT: "The task timeout is not valid",
        "It is not a duration in whole seconds, from 1s to 168h", "Write a duration such as 90s, 10m or 1h30m";
    "ASDEPLOY108" InvalidSecretVariable Stall EDIT: "A secret's variable name is not valid",
        "It is empty, too long, or holds other characters", "Use letters, digits and underscores, and start with no digit";
    "ASDEPLOY109" InvalidConfigurationKey Stall EDIT: "The configuration key is not valid",
        "It is blank or longer than 1,024 characters", "Name the key, or omit it to use the secret's variable";
    "ASDEPLOY110" BlankCommand Stall EDIT: "The command is blank or not valid",
        "It is empty, holds a NUL, or passes 32,768 bytes", "Name one executable, or omit it to use the entrypoint";
    "ASDEPLOY111" DatabaseSecretMismatch Stall EDIT: "The database names another secret",
        "A job has one connection secret", "Omit database.connectionSecret, or make it equal connectionSecret.id";
    "ASDEPLOY112" NotMigrationOwner Stall EDIT: "The job does not own the database's migrations",
        "migrationOwner is false", "Declare the migration on the job that owns it";
    "ASDEPLOY113" InvalidArgument Stall EDIT: "The arguments are not valid",
        "There are more than 1,000, or one holds a NUL", "Shorten the list, and remove any NUL";
    "ASDEPLOY114" InvalidSetting Stall EDIT: "An environment setting is not valid",
        "A name is blank, holds '=' or passes 256 characters, a value passes 32,768 bytes, or either holds a NUL",
        "Correct the name or shorten the value";
    "ASDEPLOY115" SecretShapedSetting Stall EDIT: "A plain setting looks like a secret",
        "Settings are stored in the bundle, where reviewers can read them", "Move it to Secret Manager and refer to it, or list its name in notSecret if it is harmless";
    "ASDEPLOY116" BlankEnvironment Stall EDIT: "The environment is blank",
        "Every intent and profile names its environment", "Set environment";
    "ASDEPLOY117" DuplicateJob Stall EDIT: "Two jobs or objects have one id",
        "A bundle holds each logical id once, and a service or a tag has one object", "Remove one, or give it its own id";
    "ASDEPLOY118" NoJobs Stall EDIT: "There is no job to render",
        "An empty bundle would make OpenTofu destroy every job", "Give at least one MigrationJobIntent";
    "ASDEPLOY119" UnportableFileName Stall KEPT: "A file name is not portable",
        "It holds a separator or a control character, or Windows reserves it", "Choose another logical id";
    "ASDEPLOY120" DuplicateFileName Stall KEPT: "A file name is reserved, or differs from another only by case",
        "The files would collide on some file systems", "Remove the extra file";
    "ASDEPLOY121" UnsafePath Stall KEPT: "The path cannot be a bundle folder",
        "It is a root, the working folder or a file, or it ends in '..'", "Name a folder of the bundle's own";
    "ASDEPLOY122" SymlinkInPath Stall KEPT: "The bundle path holds a symbolic link, or leaves the trusted root",
        "A link could point the bundle somewhere unreviewed", "Give the physical path, or pass --trusted-root";
    "ASDEPLOY123" FolderNotOurs Stall KEPT: "The folder holds files, but no ownership marker",
        "Writing a bundle replaces the whole folder", "Choose an empty or a new folder";
    "ASDEPLOY124" FolderOfOtherTarget Stall KEPT: "The folder holds another target's output",
        "Its marker names another target or format", "Give each target and format its own folder";
    "ASDEPLOY125" StrayFile Stall KEPT: "The folder holds an entry that is not part of the bundle",
        "Writing a bundle would delete it", "Move it out of the folder";
    "ASDEPLOY128" CapabilityNotBound Wait RETRY: "The profile lacks a socket or network that the intent requires",
        "requireUnixSocket and requirePrivateNetwork are true by default", "Add it to the profile, or set the option to false";
    "ASDEPLOY129" SettingCollidesWithSecret Stall EDIT: "A secret's variable is set twice",
        "A setting or another secret has the same name", "Give each variable one source";
    "ASDEPLOY130" ProfileMissing Stall EDIT: "The profile was not found",
        "The file cannot be read, or no manifest holds the referenced BindingProfile", "Check the path, or pass the profile too";
    "ASDEPLOY131" ProfilePathUnsafe Stall EDIT: "The profile path holds a symbolic link, or leaves the trusted root",
        "A link could point at an unreviewed profile", "Give the physical path, or pass --trusted-root";
    "ASDEPLOY132" ProfileMalformed Stall EDIT: "The profile is malformed",
        "It is not one UTF-8 JSON object of at most 4 MiB, or a field is absent or of the wrong type", "Correct the file";
    "ASDEPLOY133" ProfileSchemaVersion Stall EDIT: "The profile's schema version is absent or unsupported",
        "There is one version", "Set schemaVersion to the string 1.0";
    "ASDEPLOY134" EnvironmentMismatch Stall EDIT: "The intent and the profile name different environments",
        "The names must be equal, case included", "Refer to this environment's profile";
    "ASDEPLOY135" InvalidCloudSqlName Stall EDIT: "The Cloud SQL connection name is not valid",
        "It does not have three valid parts", "Write project:region:instance";
    "ASDEPLOY136" InvalidEgress Stall EDIT: "The egress setting is not valid",
        "Cloud Run has two", "Use PRIVATE_RANGES_ONLY or ALL_TRAFFIC";
    "ASDEPLOY137" InvalidVersionMode Stall EDIT: "A secret's version mode is not valid",
        "The mode is unknown, or disagrees with the version", "Use latest alone, or pinned with a version";
    "ASDEPLOY139" SecretBearingProperty Stall EDIT: "The profile has a property that could hold a secret",
        "A profile holds identifiers only", "Remove it, and rotate the secret if it was committed";
    "ASDEPLOY140" UnknownProperty Stall EDIT: "There is no such field",
        "The format is closed, so that a misspelling is never ignored", "Remove it, or correct its spelling";
    "ASDEPLOY141" InvalidIdentifier Stall EDIT: "A Google Cloud identifier is not valid",
        "It does not have Google's format, or it holds template text", "Write the literal identifier, as the kind's page shows it";
    "ASDEPLOY142" InvalidServiceAccount Stall EDIT: "A service account is not valid",
        "It is neither a user-managed account nor the default compute account", "Write the account's full email";
    "ASDEPLOY143" DuplicateProperty Stall EDIT: "A property appears twice",
        "Tools disagree about which one wins", "Keep one";
    "ASDEPLOY150" OtherTarget Stall EDIT: "The bundle is for another target",
        "Its plan or marker does not say gcp-cloud-run", "Give a bundle of Cloud Run Jobs";
    "ASDEPLOY151" PlanMalformed Stall EDIT: "The bundle's plan is malformed",
        "It is not JSON within the limits, or lacks a field", "Render or export the bundle again";
    "ASDEPLOY152" BundleInconsistent Stall EDIT: "The bundle's files disagree",
        "A file was edited after rendering", "Change the manifest instead, and render again";
    "ASDEPLOY153" PublicPrincipal Apply REPORT: "The Job's IAM policy grants a role to the public",
        "A binding names allUsers or allAuthenticatedUsers", "Remove that binding";
    "ASDEPLOY154" JobNotFound Apply REPORT: "The Job does not exist",
        "The bundle was not applied, or the Job was deleted", "Apply the bundle";
    "ASDEPLOY155" AccessDenied Unproven RETRY: "Google denied the read",
        "The identity lacks a permission, or the project or region does not exist",
        "Grant that, and check the project and the region. A federated identity must impersonate a service account";
    "ASDEPLOY155" AccessBlocked Unproven RETRY: "Google denied the read, and not for lack of a role",
        "It named a token's scopes, a service perimeter, a quota project or billing", "Mend that";
    "ASDEPLOY155" ApiDisabled Unproven RETRY: "An API is disabled",
        "Google answered SERVICE_DISABLED", "Enable the API";
    "ASDEPLOY156" NoCredentials Retry RETRY: "There is no usable Google access token",
        "No credentials were found, the token could not be fetched, or Google refused it", "After gcloud auth login, pass --credentials gcloud. Otherwise run gcloud auth application-default login, or check the credentials file. In a Pod, check its workload identity";
    "ASDEPLOY157" ReadFailed Retry RETRY: "Google could not be read",
        "It was unreachable, or answered with an error", "Check the network and Google Cloud's status";
    "ASDEPLOY157" ReadRefused Unproven RETRY: "Google's answer to the read could not be used",
        "It was a redirect, a client error, or past the size limit", "Check the endpoint and any proxy";
    "ASDEPLOY157" CertificateNotTrusted Unproven RETRY: "The server's TLS certificate could not be verified",
        "A proxy inspects TLS, or this machine has no CA certificates", "Install the CA certificates, or name a file of them in SSL_CERT_FILE";
    "ASDEPLOY157" ReadThrottled Retry RETRY: "Google throttled the read",
        "The project's read quota is spent", "Lower --reads-per-minute, or raise the quota";
    "ASDEPLOY157" CheckOverdue Unproven RETRY: "Three intervals have passed without a successful check",
        "The read budget is too small for the intervals", "Raise --reads-per-minute, or lengthen interval";
    "ASDEPLOY158" DuplicateJobName Stall EDIT: "Two logical jobs have one Job name",
        "Each would overwrite the other", "Give each job its own name";
    "ASDEPLOY159" BindingMissing Wait RETRY: "The profile does not bind an id that the intent uses",
        "A job, service account or secret is absent from it", "Add the id to the profile";
    "ASDEPLOY160" JobReplyMalformed Unproven RETRY: "The reply is not the requested Job",
        "It is malformed, past a limit, or about another resource", "Check the endpoint, any proxy, or the saved file";
    "ASDEPLOY161" Drifted Apply REPORT: "The deployed Job differs from the bundle",
        "It was changed outside the pipeline, or the bundle was not applied", "Apply the bundle, or change the intent";
    "ASDEPLOY162" PolicyReplyMalformed Unproven RETRY: "The IAM policy reply is malformed",
        "It is not a policy, or is past a limit", "Check the endpoint and any proxy";
    "ASDEPLOY163" WrongFileSet Stall EDIT: "The folder does not hold exactly a bundle's files",
        "A file is absent, extra, unreadable or over 4 MiB", "Render or export into a folder of its own";
    "ASDEPLOY164" InvalidParityMode Stall EDIT: "The parity mode is not valid",
        "There are two", "Use shadow or owned";
    "ASDEPLOY165" GcloudMissing Unproven EDIT: "gcloud could not be started",
        "It is not on PATH", "Install it, or choose other credentials";
    "ASDEPLOY166" ReadTimedOut Retry RETRY: "The read timed out",
        "No complete reply came within the limit", "Check the network and any proxy";
    "ASDEPLOY167" EnvironmentUnfitForLabel Stall EDIT: "The environment does not fit a label",
        "It becomes a label on the Job", "Use at most 63 letters, digits, underscores and hyphens";
    "ASDEPLOY168" ReservedVariable Stall EDIT: "A variable name is reserved",
        "Cloud Run owns CLOUD_RUN_*, K_*, X_GOOGLE_* and PORT, and GOOGLE_APPLICATION_CREDENTIALS would replace the service identity",
        "Choose another name";
    "ASDEPLOY169" TooManyVariables Stall EDIT: "There are too many variables",
        "Cloud Run allows 1,000, counting the secrets", "Remove some";
    "ASDEPLOY170" InvalidRequest Stall EDIT: "The request is not valid",
        "A name, digest, job id, duration or option is malformed or out of range", "Correct the named field";
    "ASDEPLOY170" ProjectNumberRequired Stall EDIT: "The project's number is needed",
        "Strict evidence, the default service account and the v1 API name a project only by its number",
        "Set projectNumber, or pass --project-number";
    "ASDEPLOY171" BundleUnusable Unproven UNPROVEN: "The bundle is lost, or fails its cross-check",
        "Its files were deleted or edited", "Restore the bundle, then observe again";
    "ASDEPLOY172" IdentityMismatch Unproven UNPROVEN: "The execution is not of the bundle's project, region and Job",
        "The name is another Job's, or uses a project number that the profile does not give",
        "Name the right execution, or set projectNumber";
    "ASDEPLOY173" UidChanged Unproven UNPROVEN: "The execution's UID changed",
        "It was deleted, and another took its name", "Find out which one ran, and observe it as a new subject";
    "ASDEPLOY174" EvidenceMalformed Unproven UNPROVEN: "The reply is malformed or contradicts itself",
        "It is not well formed, passes depth 64 or 4,096 entries, repeats a key, or its counters disagree",
        "Inspect the execution, then observe it again";
    "ASDEPLOY175" EvidenceUnsupported Unproven UNPROVEN: "The reply lacks evidence, or reports an outcome that proves nothing",
        "Its completion reason is not a recognised one, or Strict needs a field that Google omits",
        "Inspect the execution, or use Standard evidence";
    "ASDEPLOY175" UnclassifiedField Unproven UNPROVEN: "The reply has a field that this version does not know",
        "Google added one, and it may affect what runs", "Upgrade, or review it and pass --ignore-evidence-field";
    "ASDEPLOY176" EvidenceStale Underway POLLS: "Google's status does not describe the execution yet",
        "It was just created or just cancelled", "Wait";
    "ASDEPLOY176" EvidenceSettling Underway POLLS: "Waiting for Google's status of the execution, which may be half-updated",
        "Its parts disagree for a moment at the end of most runs, and a reply can be cut short", "Wait";
    "ASDEPLOY176" ExecutionDeleted Unproven UNPROVEN: "The execution is being deleted",
        "Someone deleted it, or Google's retention did", "Check its logs";
    "ASDEPLOY177" ConfigurationMismatch Unproven UNPROVEN refutes NotAsAsked: "The execution did not run the reviewed configuration",
        "The Job had drifted, or the launch overrode it", "Find out what the run did to the database before any other run";
    "ASDEPLOY177" ImageUnproven Unproven UNPROVEN: "The execution shows another digest of the image, with no proof that it is the declared one's",
        "It ran another build, or Cloud Run shows a multi-platform image as its linux/amd64 child and the index was not read",
        "Grant artifactregistry.repositories.downloadArtifacts or pass --image-index, then observe it again";
    "ASDEPLOY177" OtherImage Unproven UNPROVEN refutes NotAsAsked: "The execution ran another build of the image",
        "The registry shows that its digest is not the declared one's. It was started before the Job was updated, or the tag has moved",
        "Deploy the reviewed image, and observe an execution that starts after that";
    "ASDEPLOY177" ImageNotResolved Unproven UNPROVEN: "The execution has ended, and shows only a tag of the image",
        "A tag does not say which build ran", "Deploy the image by digest";
    "ASDEPLOY178" ObserverGcloudMissing Unproven UNPROVEN: "gcloud could not be started",
        "It is not on PATH", "Install it, or choose other credentials";
    "ASDEPLOY179" ExecutionNotFound Unproven UNPROVEN: "The execution does not exist",
        "The name is wrong, it is not created yet, or Google's retention removed it", "Check the name, or set awaitCreation";
    "ASDEPLOY179" ExecutionNotThere Unproven UNPROVEN: "Cloud Run has no such execution",
        "The project, the region or a name is another, or it is not created yet", "Check --project, --region and --execution. If it is still to come, pass --await-creation";
    "ASDEPLOY179" ExecutionGone Unproven UNPROVEN: "The execution was seen, and has since been deleted",
        "Someone deleted it or its Job before its outcome was read", "Find out from its logs and the database how far it got, before you start another";
    "ASDEPLOY179" AwaitingCreation Underway POLLS: "The execution does not exist yet",
        "awaitCreation is set", "Start the execution";
    "ASDEPLOY179" ExecutionDenied Unproven UNPROVEN: "Google denied reading the execution",
        "The identity lacks run.executions.get, or the region does not exist", "Grant that, then observe it again";
    "ASDEPLOY179" ExecutionApiDisabled Unproven UNPROVEN: "The Cloud Run API is disabled",
        "Google answered SERVICE_DISABLED", "Enable the API, then observe it again";
    "ASDEPLOY179" ExecutionReadRefused Unproven UNPROVEN: "The execution could not be read",
        "The reply was a redirect or a client error, or the saved file is unreadable", "Check the endpoint, any proxy, or the path";
    "ASDEPLOY179" ExecutionReadThrottled Retry POLLS: "Google throttled the read",
        "The project's read quota is spent", "Lengthen pollInterval, or raise the quota";
    "ASDEPLOY179" ExecutionReadFailed Retry POLLS: "Google could not be read",
        "It was unreachable or slow, or answered with a server error", "Check the network and Google Cloud's status";
    "ASDEPLOY179" TokenUnavailable Retry POLLS: "There is no usable Google access token",
        "No credentials were found, the token could not be fetched, or Google refused it", "After gcloud auth login, pass --credentials gcloud. Otherwise run gcloud auth application-default login, or check the credentials file. In a Pod, check its workload identity";
    "ASDEPLOY180" ReplyNotAdmitted Unproven UNPROVEN: "The reply is over 1 MiB, or is not UTF-8",
        "It did not come from Cloud Run, or was saved in another encoding", "Check any proxy, or save the file as UTF-8";
    "ASDEPLOY181" DeadlineWithoutEvidence Unproven UNPROVEN: "The deadline passed with no evidence of an outcome within it",
        "Reads failed, or the execution ended after the deadline", "Observe it again, with a longer timeout";
    "ASDEPLOY182" Running Underway POLLS: "The execution is running",
        "Its configuration matches, and it has not ended", "Wait";
    "ASDEPLOY182" RunningAtDeadline Unproven UNPROVEN: "The execution was still running at the deadline",
        "The timeout is shorter than the run", "Observe it again, with a longer timeout";
    "ASDEPLOY183" Succeeded Pass FINAL: "The execution ran the reviewed configuration and succeeded",
        "Every task completed", "Go on with the release";
    "ASDEPLOY184" Failed Stall FINAL refutes RunFailed: "The execution failed",
        "A task exited with an error, ran out of memory or time, or met an error of Google's",
        "Read its logs, mend the cause, and start a new execution";
    "ASDEPLOY185" Cancelled Stall FINAL refutes RunFailed: "The execution was cancelled",
        "Someone cancelled it", "Check the database's state, and start a new execution";
    "ASDEPLOY186" Interrupted Unproven LOCAL: "The command was interrupted",
        "It got SIGINT or SIGTERM, which does not stop an execution", "Run the command again";
    "ASDEPLOY187" CleanupUnconfirmed Unproven LOCAL: "A process that gcloud started could not be confirmed gone",
        "It left gcloud's process group and kept its output open", "End that process, and check any gcloud wrapper";
    "ASDEPLOY188" OutputFailed Unproven LOCAL: "The result could not be written",
        "The output is closed, full or not writable", "Check the destination, and run the command again";
    "ASDEPLOY189" Internal Unproven LOCAL: "runwitness met an internal error",
        "It is short of system resources, or has a defect", "Check the process's limits, and report it if it recurs";

    "RW101" WaitingForProfile Wait RETRY: "The BindingProfile does not exist yet, or is not valid",
        "Objects may be applied in any order", "Apply or correct the profile";
    "RW101" WaitingForMember Wait RETRY: "A member is absent, not valid, or on another revision or profile",
        "A partial bundle would make OpenTofu destroy the missing jobs", "Apply every member at this revision";
    "RW101" MemberNotReady Wait RETRY: "The bundle is rendered, but a member is not Ready",
        "Its Job does not match yet", "Apply the bundle, or see the member's status";
    "RW101" WaitingForBundle Wait RETRY: "The intent has no current bundle for this revision",
        "It is absent, not rendered, or on another revision", "Apply the intent at this revision";
    "RW101" WaitingForExecution Wait RETRY: "No execution is named for this revision",
        "Google picks the name when the pipeline starts the Job", "Run runwitness bind";
    "RW101" Discovering Wait RETRY: "No execution has run this revision's bundle yet",
        "discover is set, and the Job's list has none with its image and configuration that is not another revision's", "Apply the bundle, and start the Job";
    "RW101" WaitingForObservation Wait RETRY: "An observation is still about an earlier bundle of this revision",
        "Its verdict has not been set aside yet, or its execution is still running", "Let that execution end, or bind a new one";
    "RW101" WaitTimedOut Wait REPORT: "The wait timed out",
        "It is absent, on another revision, or still in progress", "Mend that, or raise --timeout";
    "RW102" ProjectNotAllowed Stall EDIT: "The access policy does not let this namespace read the project",
        "No entry lists both, and a new install has none", "Add that line to the chart's accessPolicy, or to the file of --access-policy";
    "RW102" AccountNotAllowed Stall EDIT: "The access policy does not let this namespace run as the service account",
        "The entry for the namespace and the project has serviceAccounts, and none matches", "Use a listed account, or ask the platform team to add this one";
    "RW103" BundleTooLarge Stall EDIT: "The bundle is too large",
        "A ConfigMap holds 1 MiB, and a file on disk 4 MiB", "Shorten the arguments and settings, or split the deployment";
    "RW104" ConfigMapNotOurs Wait RETRY: "Another owner's ConfigMap has the bundle's name",
        "runwitness never touches a ConfigMap that is not its own", "Delete or rename it";
    "RW104" ConfigMapNotWritable Wait RETRY: "The bundle's ConfigMap could not be written",
        "A quota, an admission policy or RBAC refused it", "Check the namespace's quota and the controller's role";
    "RW105" ObjectUnreadable Stall EDIT: "The object cannot be read",
        "It is not valid UTF-8 YAML, a field is absent or of the wrong type, or it was stored under another CRD",
        "Correct it, and keep the CRDs at the controller's version";
    "RW106" CheckPending Underway RETRY: "The first read has not finished",
        "It is under way, or waiting for the read budget", "Wait";
    "RW107" Suspended Wait REPORT: "Reads are suspended",
        "suspend is true", "Set suspend to false";
    "RW108" InvalidResources Stall EDIT: "A CPU or memory amount is not valid",
        "It is zero, out of Cloud Run's range, or not a quantity", "Write amounts such as 2, 500m and 1Gi";
    "RW109" InvalidInterval Stall EDIT: "The interval is not valid",
        "It is not a duration, or is under 10s", "Write a duration such as 10m";
    "RW110" RevisionMismatch Stall EDIT: "Objects that belong together name different revisions or profiles",
        "One was not updated for this release", "Give them the same sourceRevision and profileRef";
    "RW111" NotExpressible Stall REPORT: "The Job has settings that the profile form cannot express",
        "It uses an image tag, a plain secret, no secret, or a feature outside that form", "Adopt it with --form job";
    "RW111" ServiceNotExpressible Stall UNPRINTED: "The service has settings that a ServiceIntent cannot declare",
        "A rollout would change or remove them", "Take them off the service first. Or write the intent by hand, and name them in discard";
    "RW111" DoubtfulValue Stall UNPRINTED: "A value may be a credential",
        "Its name or its shape suggests one, and the manifest would copy it into Git",
        "Move it to Secret Manager. If it is harmless, pass --not-secret with the variable's name, or else with this path";
    "RW111" SensitiveValue Stall UNPRINTED: "OpenTofu marks a value as sensitive",
        "The manifest would copy it into Git", "Move it to Secret Manager, or gate on the file itself with --job-file, which stores nothing";
    "RW112" ClusterUnavailable Unproven REPORT: "The Kubernetes API could not be used",
        "There is no kubeconfig, the server is unreachable, or the CRDs are absent", "Check KUBECONFIG, --context, and that the API server can be reached";
    "RW112" ClusterDenied Unproven REPORT: "Kubernetes denied the request",
        "RBAC does not give this identity the permission", "Bind the role to this identity in the namespace";
    "RW112" NoController Unproven REPORT: "No running controller was found",
        "It is not installed, its Pods are down, or it does not watch this namespace or shard", "Check its Pods and logs, and its watchNamespaces and watchLabelSelector";
    "RW113" InvalidOption Stall EDIT: "An option, or the file that it names, is not valid",
        "It is malformed, or would weaken a guarantee", "See --help";
    "RW114" FormsMixed Stall EDIT: "The intent mixes the job form and the profile form",
        "It has a field that belongs to the other form", "Give job, or profileRef and the fields that go with it";
    "RW115" InvalidJob Stall EDIT: "A field of the Job is not valid",
        "Cloud Run would refuse it, or it could not be compared", "Correct it as the path says";
    "RW116" InvalidJobFile Stall EDIT: "The job file cannot be read",
        "It is not a v1 or v2 Job or the JSON of an OpenTofu plan, or it passes 32 MiB of JSON or 1 MiB of YAML",
        "Correct the file as the message says";
    "RW116" UnknownJobField Stall EDIT: "The job file has a key that Cloud Run does not define there",
        "It is misspelt, misplaced, or newer than this version",
        "Correct or remove it. A task's annotations belong in spec.template.metadata. To accept a new field, pass --ignore-evidence-field";
    "RW116" InvalidServiceFile Stall EDIT: "The service file cannot be read",
        "It is not a service.yaml, a v2 service or the JSON of an OpenTofu plan, or it passes 32 MiB of JSON or 1 MiB of YAML",
        "Correct the file as the message says";
    "RW116" UnknownServiceField Stall EDIT: "The service file has a key that Cloud Run does not define there",
        "It is misspelt, misplaced, or newer than this version", "Correct or remove it. To accept a new field, pass --ignore-evidence-field";
    "RW116" CopyOfLiveResource Stall EDIT: "The file is a state, or a plan of what exists already, so it holds every edit made by hand. Make a plan that replaces the resource",
        "OpenTofu copies in the live value of whatever is computed or under ignore_changes", "Give that plan, and never apply it";
    "RW116" ValueNotKnown Stall EDIT: "The plan does not know a value yet",
        "It comes from a resource that is still to be applied", "Apply the plan. Then give one that is made with tofu plan -replace=ADDRESS, and never applied";
    "RW117" TagUnreadable Unproven RETRY: "The deployed Job names its image by a tag that could not be looked up",
        "The registry is not Google's, it lacks the tag, or the read is not allowed", "Grant artifactregistry.repositories.downloadArtifacts, or deploy the image by digest";
    "RW118" NotInGcloudFormat Stall KEPT: "The Job has a setting that gcloud's file cannot hold",
        "The v1 API has no place for it", "Apply the bundle's OpenTofu file instead";
    "RW120" CommandHasSpaces Warn ADVICE: "The command is one word with spaces in it",
        "No shell splits it, so the container looks for a program of that whole name", "Put the other words in args";
    "RW121" RetriesByDefault Warn ADVICE: "Google will run a failed migration three more times",
        "That is its default when maxRetries is not set", "Set maxRetries, to 0 unless the migration is safe to repeat";
    "RW122" LooksLikeCredential Warn ADVICE: "A value looks like a credential",
        "It would be stored in the object and in its bundle", "Move it to Secret Manager. If it is harmless, list the variable's name, or else this path, in notSecret";
    "RW122" HoldsCredential Stall EDIT: "A value is a credential",
        "It is a URL with a password, or a key of a known kind, and a bundle would store it where many can read it",
        "Move it to Secret Manager, and rotate it. If it is harmless, list the variable's name, or else this path, in notSecret";
    "RW123" ReferenceNotGiven Warn ADVICE: "A reference names an object that is not among those given",
        "The name is misspelt, or the object is kept elsewhere", "Check the name, or add its file to have the two checked together";
    "RW124" BelowGooglesFloor Warn ADVICE: "Cloud Run will probably refuse this CPU and memory",
        "A Job needs 1 CPU and 512Mi, 4 CPUs need 2Gi, and 6 or 8 need 4Gi", "Raise the limit that is too low";
    "RW125" JobFileNamesProject Warn ADVICE: "A job.yaml has metadata.namespace",
        "It makes gcloud run jobs replace call Resource Manager, which the pipeline may not be allowed to do", "Remove it, and pass --project to gcloud";
    "RW126" RunwayWouldRefuse Warn ADVICE: "runway itself would refuse this",
        "Cloud Run accepts it, so it matters only if runway reads the same file", "Change it if runway does";
    "RW127" SidecarOnAppPort Warn ADVICE: "A sidecar is probed on the app's own port",
        "Containers share their ports, so one of the two will fail to start", "Give the sidecar a port of its own";
    "RW130" Superseded Wait RETRY: "The bound execution does not prove the intent's newest bundle for this revision",
        "The intent changed under the same sourceRevision. The earlier verdict is in status.previous",
        "Apply the new bundle, start the Job, and bind that execution";
    "RW130" IntentNotRendered Wait RETRY: "The intent is at this revision, but cannot be rendered",
        "It was edited under the same sourceRevision, so the verdict may be about a configuration that is no longer declared",
        "Mend what the intent's status names. The verdict is kept meanwhile";
    "RW131" Replaced Unproven UNPROVEN: "Another bind took the execution's place",
        "Two pipelines used one observation at the same time", "Look at the execution's logs, and let one pipeline run at a time";
    "RW132" ExecutionReused Unproven UNPROVEN refutes NotAsAsked: "The execution belongs to another revision",
        "It was bound for that one, and rules.reuse is not Allow", "Start the Job for this revision, and bind that execution";
    "RW132" FailureFollows Unproven UNPROVEN refutes RunFailed: "The execution succeeded, but a later run of its image did not",
        "That run may have left the database in any state", "Read that run's logs, and observe an execution that starts after it";
    "RW133" StartedByAnother Unproven UNPROVEN refutes NotAsAsked: "The execution was started by someone who is not listed",
        "Its creator matches none of rules.startedBy or --started-by, or Google does not name one", "Bind the pipeline's own execution, or list its account";
    "RW134" StartedTooEarly Unproven UNPROVEN refutes NotAsAsked: "The execution was created too early",
        "It is from before --not-before, or rules.notBefore",
        "Use the execution that this release started. If the pipeline migrates before it calls runwitness set, pass the time at which it started to set, as --not-before";
    "RW134" DeployedTooEarly Unproven REPORT refutes NotAsAsked: "The revision with the image was created too early",
        "It is from before --not-before, so this release has deployed nothing", "Check that the pipeline pushed the image and deployed it";
    "RW135" StatusUnreadable Wait REPORT: "The stored status cannot be read",
        "A newer version of runwitness wrote it. It is kept as it is, but is no longer Ready",
        "Upgrade again, or clear it: kubectl patch KIND NAME --subresource status --type json -p '[{\"op\": \"remove\", \"path\": \"/status\"}]'";

    "RW136" KindNotInstalled Stall EDIT: "The cluster has no CRD for this kind",
        "runwitness is not installed, or the kubeconfig names another cluster", "Check --context, or install the chart";
    "RW136" NamespaceAbsent Stall EDIT: "The namespace does not exist",
        "It is misspelt, or the kubeconfig names another cluster", "Pass the right one with --namespace";
    "RW136" ObjectAbsent Stall EDIT: "The object was not found",
        "Its name or its namespace is wrong, or it was never applied", "Check the name, and --namespace";
    "RW140" ReceiptNotProof Stall EDIT: "The receipt does not prove this migration",
        "It is unsigned or edited, or it is of a failure, a saved reply, or another place, Job, image, revision or environment", "Give the receipt of this release's successful run";
    "RW141" ReceiptUnreadable Stall EDIT: "The file is not a receipt",
        "It is not an in-toto Statement or a Sigstore bundle, in JSON of at most 1 MiB", "Give a file that --receipt or history --out wrote";
    "RW142" ReceiptMissing Unproven REPORT: "A receipt is not in the cluster",
        "Its ConfigMap was deleted, replaced or refused, receiptsKept is 0, or the verdict is from before receipts were kept", "Look at the observation's Events and at spec.receiptsKept";
    "RW142" ReceiptNotStored Wait RETRY: "The verdict's ExecutionReceipt could not be written, so the verdict is not shown yet",
        "A quota, an admission policy or RBAC refused it, or its CRD is not installed", "Check the namespace's quota, the controller's role and the CRDs";
    "RW150" NoSuchJob Unproven REPORT: "Cloud Run has no such Job",
        "The project, the region or the name is another, or the Job was deleted and its executions with it",
        "Check --project, --region and --job. If the pipeline deletes the Job, put this line before the deletion";
    "RW150" NoSuchService Unproven REPORT refutes NotAsAsked: "Cloud Run has no such service",
        "The project, the region or the name is another, or it was never deployed", "Check --project, --region and --service";
    "RW150" NoSuchRevision Unproven REPORT: "The service has no such revision",
        "The name is another, or it was deleted", "Check --revision, or leave it out";
    "RW150" NoSuchExecution Unproven UNPROVEN: "The Job lists no such execution",
        "The name is another, or it was deleted", "Check --execution, or leave it out";
    "RW151" NeverRan Unproven REPORT refutes NotAsAsked: "No execution of the Job ran this image",
        "The Job was not updated or not started, or the tag has moved to another build",
        "Check --image and the pipeline's migration step. If the migration has an image of its own, pass --job-image";
    "RW151" ImageOnlyInSidecar Unproven REPORT refutes NotAsAsked: "The image ran only in a container that another depends on",
        "Such a container is a sidecar, and the migration ran another image", "Give the image of the container that migrates, with --job-image or --job NAME=IMAGE";
    "RW151" RunsMissing Unproven UNPROVEN: "Google has counted executions that it does not list",
        "Someone deleted them, or they are past the newest 1,000", "Find out from the logs what they did";
    "RW151" ChildUnknown Unproven REPORT: "Google shows another digest of the image, and the registry did not say whether that is its linux/amd64 child",
        "The registry is not Google's, lacks the image, or denied the read", "Give the digest of the linux/amd64 image, or give prove the index with --image-index. In Google's registries, read access is enough";
    "RW152" RunOverridden Unproven UNPROVEN refutes NotAsAsked: "The execution was started with an override",
        "It differs from the Job, which has not changed since", "If that was intended, tell prove with --args, --update-env-vars, --tasks or --task-timeout";
    "RW152" JobChangedSince Unproven UNPROVEN: "The execution differs from the Job, which has changed since",
        "Google keeps no earlier version of a Job, so this may be an override or a later edit", "Give what it should have run with --job-file, or prove before the Job is changed";
    "RW152" DifferentRunFollows Unproven REPORT: "A later run was started differently, and may have undone the migration",
        "It was overridden, or the Job has been edited since",
        "If such runs are expected, pass --allow-args or --allow-env. Otherwise find out what it did to the database, and then run the migration again";
    "RW153" StillRunning Underway POLLS: "An execution of the image is still running",
        "It has not ended yet", "Wait, or prove again with a longer --timeout";
    "RW153" ListIsBehind Underway POLLS: "Cloud Run's list does not show the newest execution or revision yet",
        "A list can lag behind the Job or the service", "Wait, or try again in a moment";
    "RW153" RolloutUnderway Underway POLLS: "Cloud Run is still carrying out a change to the service",
        "A deploy or a shift of traffic has not settled", "Wait, or prove again with a longer --timeout";
    "RW154" OtherImageServes Unproven REPORT refutes NotAsAsked: "The image was not deployed to the service",
        "The deploy has not run, the tag has moved, or the revision was deleted",
        "Check --image and the pipeline's deploy step. If a later release has gone out since, prove that one instead";
    "RW154" NewerRevisionServes Unproven REPORT refutes NotAsAsked: "A newer revision has taken the image's traffic",
        "A later release has gone out, in whole or as a canary",
        "Leave the traffic as it is, and prove the later release. If this image is to keep only a part, pass --percent";
    "RW154" TrafficNotShifted Unproven REPORT refutes NotAsAsked: "The image is deployed, and has less of the traffic than is wanted",
        "Traffic is pinned to an older revision, and stays so through later deploys, or it is only partly shifted",
        "If that revision is meant to serve, run gcloud run services update-traffic --to-revisions REVISION=100. For a canary pass --percent, before a shift --before-traffic, and after a rollback of a setting --revision";
    "RW154" DeployFailed Unproven REPORT refutes NotAsAsked: "The service's last deploy failed",
        "The revision did not start, or its image was not found", "Read the revision's logs, and fix the cause before the next deploy";
    "RW154" RouteFailed Unproven REPORT refutes NotAsAsked: "Cloud Run could not move the traffic",
        "The revision is Ready, and the service's condition RoutesReady is not", "Read the service's conditions with gcloud run services describe, and fix what they name";
    "RW154" ServiceDisabled Unproven REPORT refutes NotAsAsked: "The service is switched off",
        "Its scaling is manual, with 0 instances", "If it is meant to answer, run gcloud run services update --scaling auto";
    "RW154" TooFewInstances Unproven REPORT: "The service has fewer instances than revisions with traffic",
        "Its scaling is manual, and Google does not say which revision goes without", "Raise the number of instances";
    "RW154" RevisionShowsTag Unproven REPORT: "A revision shows only a tag of the image",
        "A tag does not say which build it has", "Deploy by digest. If that revision is no part of this release, name the right one with --revision";
    "RW154" JobHasOtherImage Unproven REPORT refutes NotAsAsked: "The scheduled Job does not have the image",
        "The pipeline does not update it, or a later release has", "Have the pipeline run gcloud run jobs update with the image. If a later release has gone out, prove that one instead";
    "RW154" JobNotReady Unproven REPORT refutes NotAsAsked: "The scheduled Job is not ready to run",
        "Its last update failed", "Read its conditions with gcloud run jobs describe, and fix what they name";
    "RW155" ServesOtherConfiguration Unproven REPORT refutes NotAsAsked: "The service does not have the reviewed configuration",
        "It was changed outside the pipeline, or the file was not applied", "Apply the file, or change it";
    "RW156" ServedFirst Unproven REPORT refutes NotAsAsked: "The image had traffic before its migration had succeeded",
        "The pipeline deploys first, or does not wait for the Job", "Execute the Job with --wait before the deploy. If this order is meant, pass --order any";
    "RW156" OrderUnknown Unproven REPORT: "A revision with the image may have served before its migration",
        "Google does not record when a revision first took traffic",
        "For blue/green, prove with --before-traffic ahead of the shift. For a pipeline that was tried again, pass the time at which it started as --not-before. If this order is meant, pass --order any";
    "RW157" PinnedBehind Unproven REPORT: "Traffic is pinned behind a newer revision, which has no share and no tag",
        "After a rollback or --no-traffic, later deploys get no traffic", "After a rollback, deploy the fix first. Then send the traffic to the revision that you want, by its name";
    "RW157" LastRunFailed Unproven REPORT: "The Job's last run failed",
        "Its task exited with an error, ran out of time or could not start", "Read that run's logs. The finding ends when a run succeeds";
    "RW157" JobLeftBehind Unproven REPORT: "The Job still runs a build that the services of its repository have left",
        "The pipeline deploys the services, and does not update this Job", "Update the Job's image, and add that step to the pipeline";
    "RW157" ServesUnmigrated Unproven REPORT: "The service serves a build that no run has migrated",
        "The Job was not run for that release, or it failed", "Check the database's schema, and run the Job with that image";
    "RW157" RunsOverlapped Unproven REPORT: "Runs of the Job may have overlapped",
        "Google lets one start while another is at work", "Let each pipeline wait for the one before, or have the migration take a lock";
    "RW158" UnreviewedRuns Unproven REPORT: "An execution matched no bundle of its time, overlapped another, or was deleted unseen",
        "Someone ran the Job by hand, the Job had drifted, or two pipelines ran at once",
        "Find out what it did to the database. Then put its name in the intent's annotation runwitness.dev/acknowledged";
    "RW158" RunsUnread Unproven RETRY: "The Job has run, and its executions could not be accounted for",
        "The list was denied, or an execution could not be compared", "Mend that, or acknowledge the execution";
    "RW159" JobOverdue Unproven REPORT: "A scheduled Job has had no success within its successWithin",
        "Its runs fail, or its schedule has stopped", "Look at the Job's last runs, and at the schedule that starts it";
    "RW160" ReleaseTimedOut Unproven RETRY: "The release was not proven within its timeout",
        "The pipeline has not run, stopped halfway, or released another image", "Check the pipeline, and see status.claims for what is missing";
    "RW161" InvalidRelease Stall EDIT: "A field of the Release is not valid",
        "It is misspelt, out of range, or repeated", "See the field in docs/kinds/release.md";
    "RW161" WaitingForIntent Wait RETRY: "An intent that the Release refers to is absent, or is about another release",
        "The sync has not brought it yet, or its Job, service, image or commit is not the Release's", "Wait for the sync, or stamp both with runwitness set";
    "RW162" HealthScriptsMissing Stall EDIT: "Argo CD lacks the health scripts of runwitness, so it takes these kinds for healthy at once",
        "They were never installed, or are from before a kind was added", "Apply config/argocd/argocd-cm.yaml, as docs/gitops.md shows";
    "RW201" InvalidServiceSetting Stall EDIT: "A setting of the service is not valid",
        "It is out of range, or conflicts with another", "See the field in docs/kinds/service-intent.md";
    "RW202" InvalidServiceName Stall EDIT: "An app, stage, service or tag name is not valid",
        "It is not a DNS label, is reserved, or makes APP-STAGE pass 49 characters or service and tag 46", "Choose a shorter, plainer name";
    "RW203" InvalidTraffic Stall EDIT: "The traffic setting is not valid",
        "A canary is from 1 to 99, a split sums to 100, and only one may be given", "Correct it";
    "RW204" InvalidStageFile Stall EDIT: "The runway.yaml is not valid",
        "It is not one UTF-8 YAML document of at most 4 MiB, or a key is absent or of the wrong type", "Correct the named key";
    "RW204" UnknownVariable Stall EDIT: "A reference in the runway.yaml names nothing",
        "It is misspelt or unclosed, or a variable refers to another", "Define it, or write $$ for a literal dollar sign";
    "RW205" BuildNotRun Stall EDIT: "The stage is built from source",
        "Starting a build would be submitting work", "Build it in the pipeline, and pass --image";
    "RW206" TagUnresolved Stall EDIT: "An image's tag could not be resolved to a digest",
        "The tag does not exist, or the image is not in Artifact Registry, gcr.io or Google's mirror of Docker Hub", "Push it, or write the image by digest";
    "RW207" CloudRunWouldRefuse Stall HELD: "Cloud Run would refuse the request",
        "The service breaks one of Google's rules for CPU, memory or tags, which the message names", "Change the spec to keep that rule";
    "RW208" UnsupportedKey Stall EDIT: "runwitness does not support this key of runway's",
        "One stage resolves to one service, with no jobs, schedules or domains", "Take it out, and manage that part another way. A migration Job is a MigrationJobIntent";
    "RW210" ServiceAbsent Apply REPORT: "The service does not exist",
        "The plan was not applied, or the service was deleted", "Apply the plan";
    "RW211" ServiceDiffers Apply REPORT: "The service differs from the intent",
        "The plan was not applied, or the service was changed outside the pipeline", "Apply the plan, or change the intent";
    "RW212" ServiceReconciling Underway HELD: "Cloud Run is still carrying out the last change",
        "A revision is starting, or traffic is moving", "Wait";
    "RW213" ServiceReplyMalformed Unproven RETRY: "The reply is not the requested resource",
        "It is malformed, past a limit, or about another resource", "Check the endpoint, any proxy, or the saved file";
    "RW214" ServiceUnmanaged Stall HELD: "The service exists, and has no owner's labels",
        "It was made by hand or by another tool", "Set adopt to true to take it over";
    "RW215" ForeignService Stall HELD: "The service is another owner's",
        "Its managed-by, runway-app or runway-stage label is not this intent's", "Choose another name, or have its owner remove the labels";
    "RW216" RevisionFailed Stall HELD: "The revision failed to start",
        "Its image, probe or secrets kept it from becoming ready, and a failed revision keeps its name",
        "Read its logs and mend the cause. A new sourceRevision, or any change to a preview's contents, makes a new revision";
    "RW217" RevisionNameTaken Stall HELD: "A revision with the planned name has other contents",
        "Another writer used the name", "Delete that revision, or change the contents";
    "RW218" RevisionImageUnproven Unproven HELD: "The revision shows another digest of the image, with no proof that it is the declared one's",
        "Cloud Run shows a multi-platform image as its linux/amd64 child, and the index was unreadable or does not list it",
        "Declare the child's digest, or grant read access to the registry";
    "RW219" SecretEmpty Wait HELD: "A secret has no enabled version, or not the pinned one",
        "Secrets are created without values", "Add a version";
    "RW220" MigrationUnproven Wait HELD: "A required migration is not proven for this revision",
        "Its observation is absent, not Ready, or about another revision, an earlier bundle or another build of the image",
        "Run and bind the migration. A split to an earlier revision needs no proof";
    "RW220" ServesBeforeMigration Stall REPORT: "The image is already serving, and a required migration is not proven",
        "It was deployed outside the plan, ahead of its migration",
        "Run and bind the migration. If the image must not serve until then, split the traffic to an earlier revision";
    "RW221" FoundationsPending Apply REPORT: "A foundation is not in place",
        "foundations.tf.json was not applied, or the step is one that OpenTofu cannot do", "Apply it, and follow any fix in the plan's steps";
    "RW222" SplitTargetUnfit Stall HELD: "A split's target is absent, or is a preview",
        "No tag or revision has that name, or traffic would reach a pull request's code", "Name a revision that has served";
    "RW223" TrafficNotServing Unproven HELD: "The service does not route as its traffic field says",
        "Cloud Run accepted a route and then failed to make it", "Read the service's conditions, and send its traffic to a ready revision";
    "RW224" ServiceFailed Unproven HELD: "Cloud Run reports that the last change to the service failed",
        "Its newest revision or a route did not become ready, though an earlier revision may still serve", "Read the service's conditions, and deploy a revision that starts";
    "RW225" UndeclaredSetting Unproven REPORT: "The service has a setting that the intent does not declare",
        "It can change who reaches the service or how it scales. Plans leave it as it is", "Name it in discard to remove it. To keep it, review it and pass --ignore-evidence-field";
    "RW226" RemovesUndeclaredSetting Stall HELD: "The plan would remove a setting that this intent never declared",
        "Another tool or a person set it, and the service may depend on it", "Declare it in the intent, or name it in discard";
    "RW230" TrafficFollowsLatest Stall HELD: "Traffic follows LATEST, so a new revision would take it. Pinning binds it to the revision that serves now, and later deploys then get none by themselves",
        "That changes how the service is deployed, so it is never done unasked",
        "Set pinLatest, or pin it yourself with gcloud run services update-traffic --to-revisions=REVISION=100. To undo either, deploy the production revision again and pass --to-latest";
    "RW231" LiveTemplateHasValues Stall HELD: "The live template has values that are not safe to store, such as plain variables, arguments or a probe's path",
        "Building on it copies them into a ConfigMap", "Set copyLiveTemplate, or declare the service with a ServiceIntent";
    "RW232" LiveTemplateHasSecret Stall HELD: "The live template has a plain variable that looks like a secret",
        "Building on it would copy that into a ConfigMap", "Move it to Secret Manager, override it under secrets, or list it in notSecret if it is harmless";
    "RW233" AwaitingApproval Wait HELD: "The production preview is not approved",
        "production is true", "Set the annotation runwitness.dev/approved to this revision's name";
    "RW234" PreviewMissing Apply REPORT: "The preview's tag does not exist",
        "The plan was not applied, or the tag was removed", "Apply the plan";
    "RW235" PreviewChanged Apply REPORT: "The preview's tag is not as declared",
        "The spec changed, something else was deployed under the tag, or it is to be removed", "Apply the plan";
    "RW236" NoSuchContainer Stall HELD: "The template has no container of that name",
        "A service's only container is often unnamed", "Correct container, or omit it";
    "RW237" WaitingForService Wait HELD: "The preview's service does not exist",
        "A preview never creates one", "Deploy the service first";
    "RW240" RequestNotOurs Stall EDIT: "The bundle's request is not a guarded write to the object's own service",
        "Someone forged the ConfigMap and the status", "Do not send it. Find out who can write this kind's status";
}
