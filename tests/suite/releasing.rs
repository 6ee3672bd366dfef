//! The guide, the workflows and the action, run as they are written. A small runner stands in for GitHub's.

use std::collections::BTreeMap;

use crate::prelude::*;

const ACTION: &str = "OWNER/runwitness@";
const STAGE: &str = "svi/orders-staging";

type Texts = BTreeMap<String, String>;

struct Runner<'a> {
    desk: &'a Desk,
    /// What each `${{ … }}` stands for.
    context: Texts,
    env: Texts,
    log: String,
}

impl<'a> Runner<'a> {
    fn new(desk: &'a Desk) -> Self {
        desk.write("temp/summary", "");
        let path = |name: &str| desk.path(name).display().to_string();
        let env = [
            ("GITHUB_SHA", NEXT_REVISION.to_owned()),
            ("GITHUB_ACTOR", "pipeline".to_owned()),
            ("GITHUB_ACTION_PATH", repository("").display().to_string()),
            ("GITHUB_OUTPUT", path("temp/output")),
            ("GITHUB_PATH", path("temp/path")),
            ("GITHUB_STEP_SUMMARY", path("temp/summary")),
            ("RUNNER_TEMP", path("temp")),
            ("POLL_SECONDS", "0.1".to_owned()),
        ];
        let context = [("github.sha", NEXT_REVISION), ("github.action_repository", "owner/runwitness")];
        Self {
            desk,
            context: context.map(|(key, value)| (key.into(), value.into())).into(),
            env: env.map(|(key, value)| (key.into(), value)).into(),
            log: String::new(),
        }
    }

    fn expand(&self, map: &Value) -> Texts {
        let value_of = |value: &Value| {
            let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            match written.strip_prefix("${{ ").and_then(|rest| rest.strip_suffix(" }}")) {
                Some(name) => self.context.get(name).unwrap_or_else(|| panic!("{name} is not set")).clone(),
                None => written,
            }
        };
        map.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value_of(value))).collect()
    }

    /// The exit code of the first step that fails.
    fn steps(&mut self, steps: &Value) -> i32 {
        for step in items(steps).iter().filter(|step| step["id"] != "build") {
            let code = match (step["run"].as_str(), step["uses"].as_str()) {
                (Some(script), _) => self.script(step, script),
                (_, Some(action)) if action.starts_with(ACTION) => self.action(self.expand(&step["with"])),
                _ => 0,
            };
            if code != 0 {
                return code;
            }
        }
        0
    }

    fn script(&mut self, step: &Value, script: &str) -> i32 {
        assert!(!script.contains("${{"), "text is pasted into a script: {script}");
        self.desk.write("temp/output", "");
        let mut command = self.desk.command("bash -e -c");
        let ran = Ran::of(command.arg(script).envs(&self.env).envs(self.expand(&step["env"])));
        self.log += &format!("{}{}", ran.stdout, ran.stderr);
        for (key, value) in self.desk.read("temp/output").lines().filter_map(|line| line.split_once('=')) {
            self.context.insert(format!("steps.{}.outputs.{key}", text(&step["id"])), value.into());
        }
        ran.code
    }

    fn action(&mut self, mut given: Texts) -> i32 {
        let action = yaml(&read(repository("action.yml"))).remove(0);
        for (name, input) in action["inputs"].as_object().unwrap() {
            let value = given.remove(name).unwrap_or_else(|| input["default"].as_str().unwrap_or("").into());
            self.context.insert(format!("inputs.{name}"), value);
        }
        assert_eq!(given, Texts::new(), "the action has no such input");
        self.steps(&action["runs"]["steps"])
    }

    fn workflow(&mut self, name: &str) -> i32 {
        let workflow = yaml(&read(repository("examples/github").join(name))).remove(0);
        self.context.insert("steps.build.outputs.image".into(), image("next"));
        self.env.extend(self.expand(&workflow["env"]));
        self.steps(&workflow["jobs"]["release"]["steps"])
    }
}

fn ends(desk: &Desk, outcome: Outcome) {
    desk.google.state().script = Some((outcome, Duration::from_millis(300)));
}

fn check_out(desk: &Desk, folder: &str) {
    for sample in ["migration.yaml", "profile.yaml", "service.yaml"] {
        desk.write(&format!("{folder}/{sample}"), read(repository("config/samples").join(sample)));
    }
    desk.write("ci/apply-service.sh", read(repository("examples/apply-service.sh")));
    desk.make_keys("receipts");
    desk.write("ci/receipts.pub", desk.read("receipts.pub"));
    desk.google.can(ACCOUNT, "{}");
}

/// A configuration repository whose every push is applied to the cluster.
fn configuration_repository(world: &World) {
    check_out(world, "configuration/staging");
    world.run("git init --quiet --bare --initial-branch main origin").ok();
    let sync = "git archive main staging | tar -x -C .. && kubectl apply --server-side --field-manager argocd -f ../staging";
    world.write_script("origin/hooks/post-receive", sync);
    for command in [
        "init --quiet --initial-branch main",
        "config user.name pipeline",
        "config user.email pipeline@example.com",
        "add .",
        "commit --message First",
        "remote add origin ../origin",
        "push --set-upstream origin main",
    ] {
        world.run(&format!("git -C configuration {command}")).ok();
    }
}

fn guide(desk: &Desk, heading: &str) -> Ran {
    let page = read(repository("docs/releasing.md"));
    let section = page.split_once(&format!("\n## {heading}\n")).unwrap().1;
    let commands = section.split_once("```sh\n").unwrap().1.split("```").next().unwrap();
    let values = [("SHA", NEXT_REVISION), ("IMAGE", &image("next")), ("POLL_SECONDS", "0.1")];
    Ran::of(desk.command("bash -e -c").arg(commands).envs(values))
}

#[track_caller]
fn assert_released(desk: &Desk) {
    assert_eq!(desk.google.resource(SERVICE)["template"]["containers"][0]["image"], image("next"));
    let place = format!("--project {PROJECT} --region {REGION} --job orders-migrate");
    desk.run(&format!(
        "runwitness verify-receipt receipt.json --key receipts.pub {place} --source-revision {NEXT_REVISION}"
    ))
    .ok();
}

#[test]
fn the_guide_releases_from_ci_alone() {
    let desk = Desk::default();
    check_out(&desk, "deploy");
    // With no receipt, or with manifests that cannot be read, the script sends nothing.
    desk.run("bash ci/apply-service.sh -f deploy").exits(1, "ServiceIntent/orders-staging");
    desk.run("bash ci/apply-service.sh -f nowhere").exits(1, "nowhere");
    assert!(!desk.google.state().resources.contains_key(SERVICE));
    ends(&desk, Outcome::Succeeded);
    guide(&desk, "From CI alone").exits(0, "no_change");
    assert_released(&desk);
}

#[test]
fn the_guide_releases_through_a_configuration_repository() {
    let world = World::default();
    configuration_repository(&world);
    let _controller = world.controller("--signing-key receipts.pem");
    ends(&world, Outcome::Succeeded);
    guide(&world, "Through a configuration repository").exits(0, STAGE);
    assert_released(&world);
    guide(&world, "Reviewing a change").ok();
    assert!(world.read("comment.md").contains("A new revision is created."));
}

#[test]
fn the_ci_workflow_rolls_out_only_after_a_proven_migration() {
    let desk = Desk::default();
    check_out(&desk, "deploy");
    let mut runner = Runner::new(&desk);
    runner.context.insert("secrets.RECEIPT_KEY".into(), desk.read("receipts.pem"));

    ends(&desk, Outcome::OutOfMemory);
    assert_eq!(runner.workflow("from-ci.yaml"), 1, "{}", runner.log);
    assert!(!desk.google.state().resources.contains_key(SERVICE));
    let summary = desk.read("temp/summary");
    assert!(summary.starts_with("### runwitness: Failed") && summary.contains("Logs: https://"), "{summary}");

    ends(&desk, Outcome::Succeeded);
    assert_eq!(runner.workflow("from-ci.yaml"), 0, "{}", runner.log);
    assert_eq!(runner.context["steps.gate.outputs.state"], "Succeeded");
    assert_released(&desk);
    desk.run("grep -r PRIVATE temp").exits(1, "");
}

#[test]
fn the_argo_cd_workflow_can_be_run_again_after_a_failure() {
    let world = World::default();
    configuration_repository(&world);
    let _controller = world.controller("--signing-key receipts.pem");
    // From here on, only RUNWITNESS_NAMESPACE names the right namespace.
    world.write("elsewhere", world.read("kubeconfig").replace(&world.namespace, "default"));
    world.write_script(
        "origin/hooks/post-receive",
        &world.read("origin/hooks/post-receive").replace("apply", &format!("apply -n {}", world.namespace)),
    );
    let mut runner = Runner::new(&world);
    runner.env.insert("KUBECONFIG".into(), world.path("elsewhere").display().to_string());
    runner.context.insert("vars.NAMESPACE".into(), world.namespace.clone());

    for (outcome, exit) in [(Outcome::Failed, 1), (Outcome::Succeeded, 0)] {
        assert!(!world.google.state().resources.contains_key(SERVICE));
        ends(&world, outcome);
        assert_eq!(runner.workflow("through-argo-cd.yaml"), exit, "{}", runner.log);
    }
    assert_released(&world);
}

#[test]
fn a_users_text_stays_text_in_the_actions_shell_log_and_summary() {
    let desk = Desk::default();
    let odd = "$(touch made) `touch made`; <b>*x*</b>\n::error::x\r# x\nstate=Succeeded";
    let file = "-my job $(touch made).yaml";
    desk.write(file, read(repository("tests/fixtures/job.yaml")));
    desk.google.push(&format!("{REPOSITORY}:v1"), "first");
    desk.google.deploy(JOB, v1::job_as_v2(&yaml(&desk.read(file))[0]));
    let execution = desk.google.executed(JOB, Outcome::Succeeded);
    let good = [("job-file", file), ("project", PROJECT), ("region", REGION), ("execution", &execution)];
    let good = Texts::from(good.map(|(key, value)| (key.into(), value.into())));
    assert_eq!(Runner::new(&desk).action(good.clone()), 0);

    let inputs = ["execution", "job-file", "project", "timeout", "observation", "signing-key", "image"];
    for (input, value) in inputs.map(|input| (input, odd)).into_iter().chain([("execution", "")]) {
        let (mut runner, mut given) = (Runner::new(&desk), good.clone());
        given.insert(input.into(), value.into());
        assert_eq!(runner.action(given), 2, "{input}: {}", runner.log);
        assert_eq!(desk.read("temp/output"), "state=Unknown\n");
        let summary = desk.read("temp/summary");
        assert!(summary.split(['\n', '\r']).skip(2).all(|line| line.is_empty() || line.starts_with("    ")));
        let token = runner.log.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
        assert!(runner.log.ends_with(&format!("\n::{token}::\n")), "{}", runner.log);
    }
    assert!(!desk.path("made").exists());
}

#[test]
fn the_action_never_passes_an_execution_that_it_was_told_not_to_judge() {
    let desk = Desk::default();
    let action = |inputs: &[(&str, &str)]| {
        Runner::new(&desk)
            .action(inputs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect())
    };
    assert_eq!(action(&[("install-only", "true")]), 0);
    assert_eq!(action(&[("install-only", "true"), ("execution", "orders-migrate-x7k2p")]), 2);
    assert_eq!(action(&[("install-only", "true"), ("job-file", "job.yaml")]), 2);
    assert_eq!(action(&[("install-only", "yes")]), 2);
}

#[test]
fn the_action_proves_a_release_takes_each_rule_and_writes_the_claims() {
    let desk = crate::prove::released_desk();
    let image = format!("{REPOSITORY}:v1");
    let release = [("image", &*image), ("job", short(JOB)), ("service", short(SERVICE))];
    let action = |more: &[(&str, &str)]| {
        Runner::new(&desk).action(
            release.iter().chain(more).map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        )
    };
    assert_eq!(action(&[]), 0);
    let summary = desk.read("temp/summary");
    assert!(
        ["Succeeded", "    Proven      ran", "    NotChecked  configuration", "order"]
            .iter()
            .all(|part| summary.contains(part)),
        "{summary}"
    );
    assert_eq!(desk.read_json("receipt.json")["predicate"]["state"], "Succeeded");
    for rule in [
        ("started-by", "ci@*"),
        ("not-before", "2100-01-01T00:00:00Z"),
        ("args", "other"),
        ("tasks", "2"),
        ("service", "absent"),
    ] {
        assert_eq!(action(&[rule]), 1, "{rule:?}");
        assert!(desk.read("temp/summary").contains("Refuted"));
    }
    assert_eq!(action(&[("strict", "true")]), 2);

    // A missing secret or step output arrives like this.
    for input in ["job", "service", "execution", "signing-key", "started-by"] {
        assert_eq!(action(&[(input, "")]), 2, "{input}");
        assert!(desk.read("temp/summary").contains(&format!("given, but empty: {input}")));
    }
    assert_eq!(action(&[("execution", "a\u{1b}[2J\u{9b}")]), 2);
    assert!(!desk.read("temp/summary").contains(['\u{1b}', '\u{9b}']));
    desk.write("provenance.json", r#"{"predicateType": "https://slsa.dev/provenance/v1"}"#);
    assert_eq!(action(&[("receipt", "provenance.json")]), 2);
    assert!(desk.path("provenance.json").exists());

    desk.write_manifests("job.yaml", &[v1::job(&desk.google.resource(JOB))]);
    let of_file = [("image", &*image), ("job-file", "job.yaml"), ("project", PROJECT)];
    assert_eq!(Runner::new(&desk).action(of_file.map(|(name, value)| (name.into(), value.into())).into()), 0);
}

#[test]
fn the_action_takes_paired_images_other_runs_and_blue_green() {
    use crate::prove::{build, deploy, migrate, route};

    let desk = crate::prove::released_desk();
    let image = build(&desk, "v2");
    let (job, service) = (format!("{}={image}", short(JOB)), format!("{}={image}", short(SERVICE)));
    let action = |more: &[(&str, &str)]| {
        let inputs = [("job", &*job), ("service", &*service)].into_iter().chain(more.iter().copied());
        Runner::new(&desk).action(inputs.map(|(name, value)| (name.into(), value.into())).collect())
    };
    route(&desk, &[(0, 100, None)]);
    deploy(&desk, &image);
    migrate(&desk, &image, Outcome::Succeeded);
    assert_eq!((action(&[]), action(&[("before-traffic", "true")])), (1, 0));

    desk.google.executed_with(JOB, &["seed", "--all"], Outcome::Succeeded);
    desk.google.executed_with(JOB, &["report"], Outcome::Succeeded);
    let scheduled = json!({"containerOverrides": [{"env": [{"name": "DAY", "value": "LEAKMARK"}]}]});
    desk.google.executed_overriding(JOB, &scheduled, Outcome::Succeeded);
    let allowed = [("before-traffic", "true"), ("allow-args", "seed,--all\nreport"), ("allow-env", "DAY")];
    assert_eq!((action(&allowed[..2]), action(&allowed)), (2, 0));
    let first = desk.google.revisions(SERVICE).remove(0);
    assert_eq!(action(&[&allowed[..], &[("revision", &*first)]].concat()), 1);
}

#[test]
fn the_steps_for_cloud_build_prove_their_release() {
    let desk = crate::prove::released_desk();
    let image = crate::prove::build(&desk, "v2");
    let steps = read(repository("examples/cloudbuild.yaml"))
        .replace("${_IMAGE}", &image)
        .replace("${_REGION}", REGION)
        .replace("${PROJECT_ID}", PROJECT)
        .replace("$$", "$");
    // `make test-install` installs the wheel. Here the binary is on the PATH already.
    desk.write_script("bin/pip", "test \"$1\" = install");
    for step in
        items(&yaml(&steps)[0]["steps"]).iter().filter(|step| !text(&step["name"]).ends_with("docker"))
    {
        Ran::of(
            desk.command(step["entrypoint"].as_str().unwrap_or("runwitness"))
                .args(items(&step["args"]).iter().map(text)),
        )
        .ok();
        desk.google.pass_a_minute();
    }
    assert!(!desk.google.reads("/revisions").is_empty());
}

#[test]
fn the_action_installs_its_own_release_and_refuses_a_damaged_one() {
    let desk = Desk::default();
    let version = env!("CARGO_PKG_VERSION");
    let name = format!("runwitness-{version}-{}-unknown-linux-gnu", std::env::consts::ARCH);
    let folder = format!("site/owner/runwitness/releases/download/v{version}");
    desk.write_script(&format!("{folder}/{name}/runwitness"), "echo installed");
    let pack = format!(
        "cd {folder} && tar -czf {name}.tar.gz {name} && sha256sum {name}.tar.gz >{name}.tar.gz.sha256"
    );
    Ran::of(desk.command("sh -c").arg(pack)).ok();

    let mut runner = Runner::new(&desk);
    let without_ours = format!("/usr/bin:/bin:{}", process::find("curl").with_file_name("").display());
    runner.env.insert("PATH".into(), without_ours);
    runner.env.insert("GITHUB_SERVER_URL".into(), format!("file://{}", desk.path("site").display()));
    let install_only = Texts::from([("install-only".into(), "true".into())]);
    assert_eq!(runner.action(install_only.clone()), 0, "{}", runner.log);
    desk.run(&format!("sh {}/runwitness", desk.read("temp/path").trim())).exits(0, "installed");

    desk.write(&format!("{folder}/{name}.tar.gz"), "damaged");
    assert_eq!(runner.action(install_only), 1);
}

#[test]
fn kustomize_rewrites_the_images_and_the_references_of_every_kind() {
    let desk = Desk::default();
    let spec = json!({"sourceRevision": REVISION, "jobRefs": [{"name": "migrate"}]});
    let deployment = intent().with("/kind", "DeploymentIntent").with("/spec", spec);
    let requiring = service().with("/spec/requires/-", json!({"observationRef": {"name": "migrate"}}));
    let declared = job_intent().with("/metadata/name", "declared");
    let preview = yaml(&read(repository("config/samples/preview.yaml"))).remove(0).with("/spec/image", IMAGE);
    let migration = intent().with("/spec/logicalId", "migrate");
    desk.write_manifests(
        "base/all.yaml",
        &[profile(), migration, observation(), deployment, requiring, declared, preview],
    );
    desk.write("base/kustomization.yaml", "resources: [all.yaml]");
    for file in ["kustomization.yaml", "fields.yaml"] {
        desk.write(&format!("runwitness/{file}"), read(repository("config/kustomize").join(file)));
    }
    let page = read(repository("docs/releasing.md"));
    desk.write("eu/kustomization.yaml", page.split_once("```yaml\n").unwrap().1.split("```").next().unwrap());

    let built = desk.run("kustomize build eu").ok().stdout;
    assert_eq!((built.matches("@sha256:7d865e95").count(), built.matches(IMAGE).count()), (4, 0), "{built}");
    assert!(!built.contains("name: migrate\n") && !built.contains("name: staging\n"), "{built}");
    desk.write("built.yaml", built);
    let checked = desk.run("runwitness validate -f built.yaml").exits(0, "7 valid");
    assert!(!checked.stderr.contains("not among"), "{}", checked.stderr);
}
