//! `audit`, with no file and no cluster.

mod live;
mod metrics;

use crate::{
    prelude::*,
    prove::{build, deploy, migrate, released_desk, update_job},
};

fn audit(desk: &Desk, flags: &str) -> Ran {
    desk.run(&format!("runwitness audit {flags}"))
}

fn reasons(ran: &Ran) -> Vec<String> {
    items(&ran.json()["findings"]).iter().map(|finding| text(&finding["reason"]).to_owned()).collect()
}

#[test]
fn a_quiet_region_has_no_finding_and_a_pinned_or_failed_service_has_one() {
    let desk = released_desk();
    desk.google.deploy(&format!("{PLACE}/jobs/never-run"), job());
    let text = audit(&desk, "").exits(0, "Services: 1. Jobs: 2. Findings: 0").stdout;
    assert!(
        ["100%", "orders@sha256:", "Succeeded", "AsTheJob", "never-run"]
            .iter()
            .all(|part| text.contains(part)),
        "{text}"
    );

    let pinned = json!({"type": "TRAFFIC_TARGET_ALLOCATION_TYPE_REVISION", "revision": desk.google.revisions(SERVICE)[0], "percent": 100});
    desk.google.put_service(SERVICE, json!({"traffic": [pinned]}));
    audit(&desk, "").ok();
    deploy(&desk, &build(&desk, "v2"));
    audit(&desk, "").exits(1, "services/orders-staging: RW157: Traffic is pinned");
    let tagged = pinned
        .clone()
        .with("/revision", &*desk.google.revisions(SERVICE)[1])
        .without("/percent")
        .with("/tag", "next");
    desk.google.put_service(SERVICE, json!({"traffic": [pinned, tagged]}));
    audit(&desk, "").ok();
    desk.google.state().broken_images.insert(IMAGE.into());
    deploy(&desk, IMAGE);
    audit(&desk, "--service orders-staging").exits(1, "last deploy failed");
}

#[test]
fn a_run_by_hand_is_a_finding_only_while_there_is_evidence() {
    let desk = released_desk();
    desk.run("gcloud run jobs execute orders-migrate --args LEAKMARK,--no-input --wait").ok();
    audit(&desk, "").exits(0, "Overridden");
    let ran = audit(&desk, "--job orders-migrate --json").exits(1, "started with an override");
    assert_eq!(ran.json()["findings"][0]["fields"], json!(["containers.0.args"]));
    let configurations = |ran: &Ran| {
        items(&ran.json()["jobs"][0]["executions"])
            .iter()
            .map(|run| run["configuration"].clone())
            .collect::<Value>()
    };
    assert_eq!(configurations(&ran), json!(["Overridden", "AsTheJob"]));

    update_job(&desk, &build(&desk, "v1"));
    assert_eq!(
        configurations(&audit(&desk, "--job orders-migrate --json").ok()),
        json!(["Unknown", "AsTheJob"])
    );
    desk.write_manifests("job.yaml", &[v1::job(&desk.google.resource(JOB))]);
    let ran = audit(&desk, "--job-file job.yaml --json").exits(1, "ASDEPLOY177");
    assert_eq!(configurations(&ran), json!(["Different", "AsDeclared"]));
    audit(&desk, "--job-file job.yaml --since 10s").ok();
    audit(&desk, "--job-file job.yaml --since 1d").exits(1, "ASDEPLOY177");
}

#[test]
fn overlaps_starters_missing_runs_and_an_unmigrated_build_are_findings() {
    let desk = released_desk();
    let named = "--job orders-migrate --json";
    desk.google.put_service(
        &format!("{PLACE}/services/other"),
        json!({"template": {"containers": [{"image": "other/image"}]}}),
    );
    assert_eq!(items(&audit(&desk, named).ok().json()["services"]).len(), 1);
    assert_eq!(
        reasons(&audit(&desk, &format!("{named} --started-by ci@*")).exits(1, "started by pipeline@")),
        ["StartedByAnother"]
    );

    let image = build(&desk, "v2");
    let failed = migrate(&desk, &image, Outcome::Failed);
    deploy(&desk, &image);
    assert_eq!(reasons(&audit(&desk, named).exits(1, "")), ["ServesUnmigrated", "LastRunFailed"]);
    // The run that is gone may have been the one that migrated it.
    desk.google.state().resources.remove(&failed);
    assert_eq!(reasons(&audit(&desk, named).exits(1, "")), ["RunsMissing"]);

    desk.google.state().script = None;
    let both = [desk.google.execute(JOB), desk.google.execute(JOB)];
    let ran = audit(&desk, named).exits(1, "may have overlapped (2 of 3)");
    assert_eq!(ran.json()["findings"][0]["executions"], json!([short(&both[1]), short(&both[0])]));
}

#[test]
fn what_cannot_be_read_hides_nothing_else_and_a_new_field_is_named_by_its_path() {
    let desk = released_desk();
    let other = format!("{PLACE}/jobs/other");
    desk.google.deploy(&other, job());
    desk.google.edit(&desk.google.executed(&other, Outcome::Succeeded), "/template/newField", "LEAKMARK");
    desk.google.state().page_limit = Some(1);
    audit(&desk, "").exits(
        1,
        "jobs/other: ASDEPLOY175: The reply has a field that this version does not know (template.newField)",
    );
    audit(&desk, "--ignore-evidence-field template.newField").ok();

    desk.google.fail("/orders-migrate/executions", Fault::Status(403), ALWAYS);
    desk.google.state().denied.insert("run.services.list");
    let ran = audit(&desk, "--json").exits(2, "run.executions.list").exits(2, "run.services.list");
    assert_eq!(reasons(&ran), ["UnclassifiedField"]);
    audit(&desk, "--job absent --service absent").exits(2, "no such Job").exits(2, "no such service");
    audit(&desk, "--started-by a@b").exits(2, "only with --job");
}

#[test]
fn many_named_jobs_come_from_one_list_and_the_report_is_the_same_without_it() {
    let desk = Desk::default();
    let names: Vec<_> = (0..30).map(|index| format!("app-{index}")).collect();
    for name in &names {
        desk.google.deploy(&format!("{PLACE}/jobs/{name}"), job());
        desk.google.executed(&format!("{PLACE}/jobs/{name}"), Outcome::Succeeded);
    }
    desk.run("gcloud run jobs execute app-7 --args flush --async").ok();
    let report_and_gets = || {
        desk.google.state().calls.clear();
        let ran = audit(&desk, &format!("--job absent,{} --json", names.join(","))).exits(2, "no such Job");
        assert_eq!(reasons(&ran), ["RunOverridden"]);
        let reads = desk.google.reads("/jobs/");
        (ran.json(), reads.iter().filter(|read| !read.path.contains("/executions")).count())
    };

    // One is for the Job that is absent, and one shows that the accused Job has not changed meanwhile.
    let (from_list, gets) = report_and_gets();
    assert_eq!(gets, 2);

    // The list breaks off after ten Jobs, so the other twenty are read by themselves.
    desk.google.state().page_limit = Some(10);
    desk.google.can(&format!("/v2/{PLACE}/jobs#a+b/10=="), "[]");
    assert_eq!(report_and_gets(), (from_list.clone(), 22));

    desk.google.state().denied.insert("run.jobs.list");
    assert_eq!(report_and_gets(), (from_list, 32));
}

#[test]
fn each_run_shows_its_own_starter_and_its_times_in_whole_seconds() {
    let desk = Desk::default();
    desk.google.deploy(JOB, job());
    let runs =
        [("01", "b@example.com"), ("02", "a@example.com"), ("03", "a@example.com"), ("04", "no address")];
    for (day, creator) in runs {
        let run = desk.google.executed(JOB, Outcome::Succeeded);
        desk.google.edit(&run, "/creator", creator);
        desk.google.edit(&run, "/createTime", format!("2026-03-{day}T10:00:00.999999Z"));
        desk.google.edit(&run, "/completionTime", format!("2026-03-{day}T10:05:00.500Z"));
    }
    let report = audit(&desk, "--job orders-migrate --json").ok().json();
    let shown = items(&report["jobs"][0]["executions"]);
    let starters: Value = shown.iter().map(|run| run["startedBy"].clone()).collect();
    assert_eq!(starters, json!([null, "a@example.com", "a@example.com", "b@example.com"]));
    assert_eq!(shown[0]["createdAt"], "2026-03-04T10:00:00Z");
    assert_eq!(shown[0]["endedAt"], "2026-03-04T10:05:00Z");
    audit(&desk, "--job orders-migrate").exits(0, "2026-03-01T10:00:00Z   b@example.com");
    audit(&desk, "--job orders-migrate --format csv").exits(0, ",2026-03-01T10:00:00Z,b@example.com,");
}

#[test]
fn a_users_text_stays_text_in_a_spreadsheet() {
    let desk = released_desk();
    desk.google.edit(&desk.google.executed(JOB, Outcome::Succeeded), "/creator", "-2+3@example.com");
    desk.google.edit(&desk.google.executed(JOB, Outcome::Succeeded), "/creator", "=cmd|LEAKMARK");
    let csv = audit(&desk, "--job orders-migrate --started-by pipeline@* --format csv")
        .exits(1, ",'-2+3@example.com,")
        .stdout;
    desk.write("audit.csv", &csv);
    let count = "import csv; rows = list(csv.DictReader(open('audit.csv'), strict=True)); print([row['type'] for row in rows if None not in row])";
    Ran::of(desk.command("python3 -c").arg(count))
        .exits(0, "['revision', 'job', 'execution', 'execution', 'execution', 'finding', 'finding']");
}

#[test]
#[ignore = "needs REFERENCE_DIR"]
fn a_real_history_is_counted_rightly_and_nobody_is_accused() {
    let listed = |name: &str| {
        serde_json::from_str::<Value>(&read(reference(&format!("cases/lists/{name}.json")))).unwrap()
    };
    let (desk, jobs) = (Desk::default(), listed("v1-job-generations-8-to-15"));
    let last = items(&jobs).iter().max_by_key(|job| job["metadata"]["generation"].as_u64()).unwrap();
    let name = format!("{PLACE}/jobs/{}", text(&last["metadata"]["name"]));
    desk.google.deploy(&name, v1::job_as_v2(last));
    desk.google.edit(
        &name,
        "/updateTime",
        last["metadata"]["labels"]["run.googleapis.com/lastUpdatedTime"].clone(),
    );
    desk.google.edit(&name, "/executionCount", last["status"]["executionCount"].clone());
    for execution in items(&listed("v1-executions-of-one-job-265")) {
        let execution = v1::execution_as_v2(execution, &name);
        desk.google.state().resources.insert(text(&execution["name"]).into(), execution);
    }

    let ran = audit(&desk, &format!("--job {} --json", short(&name))).exits(1, "");
    assert_eq!(reasons(&ran), ["RunsOverlapped"]);
    let report = ran.json();
    let count = |field: &str, value: Value| {
        items(&report["jobs"][0]["executions"]).iter().filter(|run| run[field] == value).count()
    };
    let counts = [
        ("state", json!("Succeeded")),
        ("state", json!("Failed")),
        ("overlapped", json!(true)),
        ("configuration", json!("Overridden")),
    ];
    assert_eq!(counts.map(|(field, value)| count(field, value)), [253, 12, 250, 0]);
}

#[test]
fn a_run_that_could_not_be_compared_with_the_file_makes_the_audit_unknown() {
    let desk = released_desk();
    let pinned = desk.google.push(&format!("{REPOSITORY}:v1"), "v1");
    desk.write_manifests(
        "job.yaml",
        &[v1::job(&desk.google.resource(JOB).with(&format!("{CONTAINER}/image"), pinned))],
    );
    audit(&desk, "--job-file job.yaml").ok();
    let other = migrate(&desk, &build(&desk, "v2"), Outcome::Succeeded);
    audit(&desk, "--job-file job.yaml").exits(1, "ASDEPLOY177");
    desk.google.fail("/manifests/", Fault::Status(403), ALWAYS);
    audit(&desk, "--job-file job.yaml")
        .exits(2, &format!("with no proof that it is the declared one's ({}", short(&other)));
}

#[test]
fn a_build_is_migrated_by_an_ordinary_run_of_any_named_job() {
    let desk = released_desk();
    desk.google.deploy(&format!("{PLACE}/jobs/seed"), job());
    let named = "--job orders-migrate --job seed --json";
    audit(&desk, named).ok();

    let image = build(&desk, "v2");
    update_job(&desk, &image);
    desk.google.executed_with(JOB, &["showmigrations"], Outcome::Succeeded);
    deploy(&desk, &image);
    assert_eq!(reasons(&audit(&desk, named).exits(1, "")), ["ServesUnmigrated", "RunOverridden"]);
    desk.google.executed_overriding(JOB, &json!({"timeoutSeconds": 7200}), Outcome::Succeeded);
    assert_eq!(reasons(&audit(&desk, named).exits(1, "")), ["RunOverridden", "RunOverridden"]);
}

#[test]
fn a_run_that_google_has_pruned_is_no_finding_for_a_later_time() {
    let desk = released_desk();
    let [pruned, _] = [(); 2].map(|()| migrate(&desk, &build(&desk, "v1"), Outcome::Succeeded));
    desk.google.delete(&pruned);
    desk.google.pass(Duration::from_secs(30 * 24 * 3600));
    let newest = migrate(&desk, &build(&desk, "v1"), Outcome::Succeeded);
    let named = "--job orders-migrate --json";
    assert_eq!(audit(&desk, &format!("{named} --since 7d")).ok().json()["jobs"][0]["missing"], 1);
    assert_eq!(reasons(&audit(&desk, named).exits(1, "")), ["RunsMissing"]);
    desk.google.delete(&newest);
    assert_eq!(reasons(&audit(&desk, &format!("{named} --since 7d")).exits(1, "")), ["RunsMissing"]);
}
