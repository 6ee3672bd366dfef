//! Seeded Jobs, generated from Google's schema: each has its own choice of fields, values and list lengths.

use fastrand::Rng;
use runwitness_core::{
    google::compare::{Subject, job_differences},
    job::declared::locate,
    source::{asked::Asked, job_file::KeptJob},
};
use runwitness_crds::template::Job;

use crate::{
    prelude::*,
    schemas::{HARMLESS, changed, pinned},
};

/// Google accepts at most one field of each of these groups in an object.
const ONE_OF: [&[&str]; 5] = [
    &["value", "valueSource"],
    &["cloudSqlInstance", "secret", "emptyDir", "nfs", "gcs"],
    &["httpGet", "tcpSocket", "grpc"],
    &["connector", "networkInterfaces"],
    &["useDefault", "policy"],
];
/// Google, or its provider, refuses an object without these.
const REQUIRED: [&str; 11] = [
    "template",
    "containers",
    "image",
    "name",
    "mountPath",
    "secretKeyRef",
    "secret",
    "path",
    "server",
    "bucket",
    "accelerator",
];
/// The tokens start work, and the etag is no setting.
const NEVER_DECLARED: [&str; 3] = ["etag", "startExecutionToken", "runExecutionToken"];
const AWKWARD_TEXTS: [&str; 6] = ["no", "010", "${a}", "%{b}", "żółć \"c\"", "d\ne"];

struct Generator<'a> {
    schemas: &'a Value,
    random: Rng,
}

impl Generator<'_> {
    /// With `provider`, the Job has only the fields of that block of OpenTofu's schema.
    fn job(schemas: &Value, provider: Option<&Value>, seed: u64) -> Value {
        let mut generator = Generator { schemas, random: Rng::with_seed(seed) };
        let job = generator.object(&schemas["GoogleCloudRunV2Job"], provider);
        with_consistent_names(job).with("/name", format!("{PLACE}/jobs/seed-{seed}"))
    }

    fn object(&mut self, schema: &Value, provider: Option<&Value>) -> Value {
        let fields = schema["properties"].as_object().unwrap();
        let is_available = |key: &str| {
            let is_writable = fields.get(key).is_some_and(|field| field["readOnly"] != true);
            is_writable
                && !NEVER_DECLARED.contains(&key)
                && provider.is_none_or(|block| has_field(block, key))
        };
        let mut keys: Vec<_> = fields.keys().map(String::as_str).filter(|key| is_available(key)).collect();
        // An object with no field at all says nothing.
        let at_least = self.random.choice(keys.clone());
        keys.retain(|key| REQUIRED.contains(key) || at_least == Some(key) || self.random.bool());
        for group in ONE_OF.iter().filter(|group| group.iter().all(|key| fields.contains_key(*key))) {
            keys.retain(|key| !group.contains(key));
            keys.extend(self.random.choice(group.iter().filter(|key| is_available(key)).collect::<Vec<_>>()));
        }
        let mut object = json!({});
        for key in keys {
            let inner = provider.map(|block| &block["block_types"][snake_case(key)]["block"]);
            object[key] = self.value(&fields[key], key, inner);
        }
        object
    }

    fn value(&mut self, schema: &Value, key: &str, provider: Option<&Value>) -> Value {
        let schema = schema["$ref"].as_str().map_or(schema, |name| &self.schemas[name]);
        let word = format!("w{}", self.random.u32(..));
        match (text(&schema["type"]), key) {
            ("object", "limits") => {
                json!({"cpu": self.pick(&["2", "4000m"]), "memory": self.pick(&["2Gi", "4G"])})
            }
            ("object", _) if schema["additionalProperties"].is_object() => json!({&word: word}),
            ("object", _) => self.object(schema, provider),
            ("array", _) => {
                let longest = if ["ports", "networkInterfaces"].contains(&key) { 1 } else { 3 };
                (0..self.random.usize(1..=longest))
                    .map(|_| self.value(&schema["items"], key, provider))
                    .collect()
            }
            // These differ from Google's default, so that leaving one out is a change.
            ("string", "medium") => json!(if provider.is_some() { "MEMORY" } else { "DISK" }),
            ("string", "egress") => json!("ALL_TRAFFIC"),
            ("string", "executionEnvironment") => json!("EXECUTION_ENVIRONMENT_GEN1"),
            ("string", "launchStage") => self.pick(&["BETA", "GA"]),
            ("string", _) if schema["enum"].is_array() => {
                self.random.choice(&items(&schema["enum"])[1..]).unwrap().clone()
            }
            ("string", "image") => json!(image(&word)),
            ("string", "args" | "command" | "value" | "workingDir") => self.pick(&AWKWARD_TEXTS),
            ("string", "secret") if self.random.bool() => json!(format!("projects/987654321/secrets/{word}")),
            ("string", _) if schema["format"] == "google-duration" => {
                json!(format!("{}s", self.random.u16(1..)))
            }
            ("string", _) if schema["format"] == "int64" => json!(self.random.u16(1..).to_string()),
            ("string", _) => json!(word),
            ("boolean", _) => json!(true),
            ("integer", _) => json!(self.random.u8(1..10)),
            other => panic!("no value for {other:?}"),
        }
    }

    fn pick(&mut self, texts: &[&str]) -> Value {
        json!(self.random.choice(texts))
    }
}

fn snake_case(key: &str) -> String {
    key.chars().map(|c| if c.is_uppercase() { format!("_{}", c.to_lowercase()) } else { c.into() }).collect()
}

fn has_field(block: &Value, key: &str) -> bool {
    ["attributes", "block_types"].iter().any(|kind| block[kind][snake_case(key)].is_object())
}

/// The schema does not say that a mount names a volume, or that Cloud SQL has one volume with a fixed name.
fn with_consistent_names(mut job: Value) -> Value {
    let task = &mut job["template"]["template"];
    let (cloud_sql, mut volumes): (Vec<_>, Vec<_>) =
        items(&task["volumes"]).iter().cloned().partition(|volume| volume["cloudSqlInstance"].is_object());
    for container in task["containers"].as_array_mut().unwrap() {
        let mounts = items(&container["volumeMounts"]).iter().zip(&volumes);
        let mounts: Vec<_> =
            mounts.map(|(mount, volume)| mount.clone().with("/name", volume["name"].clone())).collect();
        container.set("/volumeMounts", (!mounts.is_empty()).then_some(mounts));
    }
    if let Some(volume) =
        cloud_sql.into_iter().find(|volume| volume["cloudSqlInstance"]["instances"].is_array())
    {
        volumes.push(volume.with("/name", "cloudsql"));
    }
    task.set("/volumes", (!volumes.is_empty()).then_some(volumes));
    job
}

fn intent_of(job: &Value) -> Value {
    let name = runwitness_samples::short(text(&job["name"]));
    manifest("MigrationJobIntent", name, json!({"sourceRevision": REVISION, "job": job}))
}

/// A Job in any of its forms, as the product reads it.
fn model(file: &str, job: &Value) -> Job {
    let given = Asked { job: Some(runwitness_samples::short(text(&job["name"])).into()), ..Asked::default() };
    KeptJob::read(file.as_bytes(), &given, &Default::default()).unwrap().job().clone()
}

fn differences(wanted: &Job, live: &Job) -> Vec<String> {
    let found = job_differences(wanted, live, Subject::Job, &locate(JOB).unwrap().0);
    found.iter().map(|difference| difference.path.to_string()).collect()
}

#[test]
fn each_can_be_declared_and_no_change_to_one_of_its_fields_is_green() {
    let (world, schemas) = (World::default(), pinned("v2"));
    let jobs: Vec<_> = (0..25).map(|seed| Generator::job(&schemas, None, seed)).collect();
    world.write_manifests("jobs.yaml", &jobs.iter().map(intent_of).collect::<Vec<_>>());
    world.run("kubectl apply --validate=strict -f jobs.yaml").ok();
    jobs.iter().for_each(|job| world.google.deploy(text(&job["name"]), job.clone()));
    world.run("runwitness verify -f jobs.yaml").ok();

    let mut compared = 0;
    for (seed, job) in jobs.iter().enumerate() {
        assert_eq!(world.get(&format!("mji/seed-{seed}")).unwrap()["spec"]["job"], *job);
        let wanted = model(&job.to_string(), job);
        for (pointer, value) in leaves(job).into_iter().filter(|(at, _)| !HARMLESS.contains(&at.as_str())) {
            let live = model(&job.clone().with(&pointer, changed(&value)).to_string(), job);
            assert!(!differences(&wanted, &live).is_empty(), "seed {seed}: {pointer}");
            compared += 1;
        }
    }
    assert!(compared > 1000, "{compared}");
}

#[test]
fn its_v1_v2_and_opentofu_forms_agree() {
    let (desk, schemas) = (Desk::default(), pinned("v2"));
    desk.write("providers.tf.json", r#"{"provider": {"google": {}}}"#);
    desk.tofu_init("providers.tf.json");
    let provider = desk.tofu("providers schema -json").ok().json()["provider_schemas"]
        ["registry.opentofu.org/hashicorp/google"]["resource_schemas"]["google_cloud_run_v2_job"]["block"]
        .take();
    let jobs: Vec<_> = (100..125).map(|seed| Generator::job(&schemas, Some(&provider), seed)).collect();

    desk.render(&jobs.iter().map(intent_of).collect::<Vec<_>>());
    for (name, contents) in files(&desk.path("bundle")).iter().filter(|(name, _)| name.ends_with(".tf.json"))
    {
        desk.write(&format!("root/{name}"), contents);
    }
    desk.tofu("plan -out plan").ok();
    let plan = desk.tofu("show -json plan").ok().stdout;
    desk.tofu("apply -parallelism=25 plan").ok();
    let state = desk.tofu("show -json").ok().stdout;
    desk.run("runwitness verify --bundle-dir bundle --parity owned").ok();

    for job in &jobs {
        let deployed = desk.google.resource(text(&job["name"]));
        let v2 = model(&deployed.to_string(), job);
        // Only an apply gives the Job the default account.
        let mut planned = model(&plan, job);
        if job["template"]["template"]["serviceAccount"].is_null() {
            planned.template.template.service_account.clone_from(&v2.template.template.service_account);
        }
        let others = [
            ("v1", model(&v1::job(&deployed).to_string(), job)),
            ("plan", planned),
            ("state", model(&state, job)),
        ];
        for (form, other) in others {
            assert_eq!(differences(&other, &v2), [""; 0], "{form} of {}", job["name"]);
        }
    }
}

#[test]
fn opentofu_refuses_by_name_a_field_that_its_provider_lacks() {
    let desk = Desk::default();
    let probe = format!("/spec/job{CONTAINER}/livenessProbe/tcpSocket/port");
    desk.render(&[job_intent().with(&probe, 9000)]);
    desk.tofu_init("bundle/orders-migrate_demo-project_us-central1.tf.json");
    desk.tofu("validate").exits(1, "liveness_probe");
}
