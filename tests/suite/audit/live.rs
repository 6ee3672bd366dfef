//! What is live, in several regions, and the findings that need no name.

use super::*;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

fn audited(desk: &Desk, flags: &str) -> Vec<String> {
    reasons(&audit(desk, &format!("{flags} --json")))
}

fn serve(desk: &Desk, service: &str, image: &str) {
    desk.google.put_service(service, json!({"template": {"containers": [{"image": image}]}}));
    desk.google.pass_a_minute();
}

#[test]
fn it_says_what_is_live_from_which_commit_who_shipped_it_and_when() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    migrate(&desk, &image, Outcome::Succeeded);
    let deploy = |commit| {
        format!("gcloud run deploy orders-staging --image {image} --labels commit-sha={commit},team=leak")
    };
    desk.run(&deploy(COMMIT)).ok();
    let report = audit(&desk, "--json").ok().json();
    let (share, job) = (&report["services"][0]["serving"][0], &report["jobs"][0]);
    assert_eq!((&share["commit"], &job["build"]), (&json!(COMMIT), &json!(image)));
    assert!(text(&share["deployedBy"]).starts_with("pipeline@") && share["deployedAt"].is_string());
    assert_eq!(
        (&job["lastRun"]["build"], &job["lastSuccessAt"]),
        (&share["build"], &job["lastRun"]["endedAt"])
    );
    for format in ["text", "csv", "html", "prometheus"] {
        let shown = audit(&desk, &format!("--format {format}")).exits(0, &COMMIT[..12]).stdout;
        assert!(!shown.contains("leak"), "{shown}");
    }
    desk.run(&deploy("hunter2")).ok();
    assert_eq!(audit(&desk, "--json").ok().json()["services"][0]["serving"][0]["commit"], Value::Null);
}

#[test]
fn regions_are_read_side_by_side_and_an_empty_or_unreadable_one_hides_nothing() {
    let desk = released_desk();
    serve(&desk, &SERVICE.replace(REGION, "europe-west1"), &build(&desk, "v1"));
    serve(&desk, &SERVICE.replace(PROJECT, "other-project"), &build(&desk, "v1"));
    audit(&desk, "--region asia-east1")
        .exits(0, "has no service, worker pool or Job. To look in every region, use --region all");
    audit(&desk, "--region asia-east1 --format csv").exits(0, "--region all");
    let everywhere = audit(&desk, "--region all").exits(0, "Services: 2. Jobs: 1").stdout;
    assert!(
        everywhere.contains("europe-west1/orders-staging") && !everywhere.contains("asia-east1"),
        "{everywhere}"
    );
    audit(&desk, &format!("--project {PROJECT} --project other-project"))
        .exits(0, "other-project/orders-staging");
    audit(&desk, "--project empty-project --region all").exits(0, "No region has");

    // A name need only be somewhere, unless its regions are given.
    audit(&desk, "--region all --job orders-migrate").ok();
    audit(&desk, "--region all --job absent").exits(2, "no such Job");
    audit(&desk, &format!("--region {REGION},europe-west1 --job orders-migrate"))
        .exits(2, "europe-west1/jobs/orders-migrate");
    audit(&desk, &format!("--region europe-west1 --job {JOB}")).exits(0, "orders-migrate");
    audit(&desk, "--region all --job-file job.yaml").exits(2, "one project and one region");

    desk.google.fail("/europe-west1/", Fault::Status(403), ALWAYS);
    let report = audit(&desk, "--region all --json").exits(2, "europe-west1/services").json();
    assert_eq!(report["services"][0]["region"], REGION);
    desk.google.state().denied.insert("run.locations.list");
    audit(&desk, "--region all").exits(2, "run.locations.list");
}

#[test]
fn a_job_whose_last_run_failed_and_a_service_that_is_switched_off_are_findings() {
    let desk = released_desk();
    desk.google.state().script = None;
    desk.google.executed(JOB, Outcome::Cancelled);
    audit(&desk, "").ok();
    let failed = desk.google.executed(JOB, Outcome::Failed);
    let retry = desk.google.execute(JOB);
    audit(&desk, "").exits(1, &format!("last run failed ({}", short(&failed)));
    assert!(audit(&desk, "--json").json()["jobs"][0]["lastSuccessAt"].is_string());
    desk.google.finish(&retry, Outcome::Succeeded);
    audit(&desk, "").ok();
    desk.google.edit(SERVICE, "/scaling", json!({"scalingMode": "MANUAL"}));
    assert_eq!(audited(&desk, ""), ["ServiceDisabled"]);
}

#[test]
fn a_job_is_left_behind_only_when_every_service_has_moved_on_without_it() {
    let desk = released_desk();
    let [first, second] = ["v1", "v2"].map(|tag| build(&desk, tag));
    let production = SERVICE.replace("staging", "production");
    serve(&desk, &production, &first);
    deploy(&desk, &second);
    assert_eq!(audited(&desk, ""), [""; 0], "staging is ahead of production");
    serve(&desk, &production, &second);
    assert_eq!(audited(&desk, ""), ["JobLeftBehind"]);

    desk.google.fail("/orders-production/revisions/", Fault::Status(403), ALWAYS);
    assert_eq!(audited(&desk, ""), [""; 0], "a service that is not read may serve it");
    desk.google.heal();
    desk.google.push(&first, "v2");
    assert_eq!(audited(&desk, ""), [""; 0], "its tag has moved, so its next run catches up");
    desk.google.push(&first, "v1");
    update_job(&desk, &second);
    assert_eq!(audited(&desk, ""), [""; 0], "it has been updated since");

    // The usual order of a release, and a rollback.
    migrate(&desk, &build(&desk, "v3"), Outcome::Succeeded);
    assert_eq!(audited(&desk, ""), [""; 0]);
    deploy(&desk, &build(&desk, "v3"));
    crate::prove::route(&desk, &[(1, 100, None)]);
    let ran = audit(&desk, "--json").exits(1, "After a rollback, deploy the fix first");
    assert!(reasons(&ran) == ["PinnedBehind"] && !ran.stdout.contains("--to-latest"));
}

#[test]
fn the_timeline_is_in_order_and_says_what_a_rollback_would_meet() {
    let desk = released_desk();
    let [first, second, third] =
        ["v1", "v2", "v3"].map(|tag| desk.google.push(&format!("{REPOSITORY}:{tag}"), tag));
    let migration = migrate(&desk, &second, Outcome::Succeeded);
    // A revision that changes only a setting must not hide the migration before it.
    deploy(&desk, &first);
    desk.google.pass(Duration::from_secs(3 * 24 * 3600));
    deploy(&desk, &second);
    let failure = migrate(&desk, &third, Outcome::Failed);
    deploy(&desk, &second);

    let report = audit(&desk, "--since 1d --json").json();
    let kinds: Vec<_> = items(&report["timeline"]).iter().map(|event| text(&event["type"])).collect();
    assert_eq!(kinds, ["deploy", "run", "deploy"]);
    let earlier = &report["services"][0]["earlierBuild"];
    assert_eq!(
        (text(&earlier["revision"]), &earlier["hasEveryRun"]),
        (&*desk.google.revisions(SERVICE)[1], &json!(true))
    );
    let runs: Vec<_> = items(&earlier["migratedSince"]).iter().map(|run| text(&run["execution"])).collect();
    assert_eq!(runs, [short(&migration), short(&failure)]);
    let shown = audit(&desk, "--since 1d").exits(1, "Since then, Jobs have run").stdout;
    assert!(!shown.to_lowercase().contains("safe"), "{shown}");
    audit(&desk, "--since 1d --format csv").exits(1, "timeline,jobs/orders-migrate,");
    desk.google.delete(&migration);
    audit(&desk, "--since 1d").exits(1, "There may be runs that were not read");
}

#[test]
fn the_picture_is_one_file_whose_findings_lead_to_lanes_and_whose_text_stays_text() {
    let desk = released_desk();
    let image = build(&desk, "v2");
    deploy(&desk, &image);
    migrate(&desk, &image, Outcome::Succeeded);
    let failed = migrate(&desk, &image, Outcome::Failed);
    desk.google.edit(&failed, "/creator", "\"><script>LEAKMARK</script>@example.com");
    desk.google.edit(&failed, "/template/<img src=x>", true);
    let page = audit(&desk, "--format html").exits(1, "only the present split is shown").stdout;
    assert!(
        page.contains("was created before orders-migrate had run its build") && page.contains(">B✕<"),
        "{page}"
    );
    desk.write("audit.html", &page);
    let parse = "import html.parser, json
tags = []
parser = html.parser.HTMLParser()
parser.handle_starttag = lambda tag, attributes: tags.append({'tag': tag, **dict(attributes)})
parser.feed(open('audit.html', encoding='utf-8').read())
print(json.dumps(tags))";
    let tags = Ran::of(desk.command("python3 -c").arg(parse)).ok().json();
    let all = |key: &str| items(&tags).iter().filter_map(|tag| tag[key].as_str()).collect::<Vec<_>>();
    assert!(all("src").is_empty() && !all("tag").iter().any(|tag| ["script", "link", "img"].contains(tag)));
    let (anchors, links): (Vec<_>, Vec<_>) = all("href").into_iter().partition(|href| href.starts_with('#'));
    assert!(!anchors.is_empty() && anchors.iter().all(|anchor| all("id").contains(&&anchor[1..])));
    assert!(
        links.len() == 3 && links[2].ends_with(&format!("{}/logs?project={PROJECT}", short(&failed))),
        "{links:?}"
    );
}
