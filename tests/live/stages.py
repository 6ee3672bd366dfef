"""The stages of the scenario. Each has resources of its own, so they run side by side."""

from __future__ import annotations

import json
from contextlib import suppress
from urllib.parse import quote

from cloud import Cloud, StageFailed

SAMPLES = "us-docker.pkg.dev/cloudrun/container"
# It sleeps for SLEEP_MS, fails at the rate FAIL_RATE, and listens on no port.
JOB = f"{SAMPLES}/job:latest"
BLUE, GREEN = f"{SAMPLES}/hello:latest", f"{SAMPLES}/placeholder:latest"
WORKER = f"{SAMPLES}/worker-pool:latest"
MULTI_PLATFORM = "gcr.io/distroless/python3-debian12:latest"


def create_job(cloud: Cloud, suffix: str, flags: str = "", image: str = JOB) -> str:
    return cloud.create(
        "jobs", "create", suffix, f"--image {image} --max-retries 0 {flags}"
    )


def start(cloud: Cloud, job: str, flags: str = "") -> str:
    line = f"jobs execute {job} --async --format value(metadata.name) {flags}"
    return cloud.gcloud(line).strip()


def ended(cloud: Cloud, job: str, run: str) -> dict:
    def has_ended(reply: dict) -> bool:
        states = [
            condition.get("state")
            for condition in reply.get("conditions", [])
            if condition["type"] == "Completed"
        ]
        return states in (["CONDITION_SUCCEEDED"], ["CONDITION_FAILED"])

    return cloud.until(f"jobs/{job}/executions/{run}", has_ended)


def listed_job(cloud: Cloud, job: str) -> dict:
    token = ""
    while True:
        page = cloud.get(f"jobs?pageToken={quote(token, safe='')}")
        for item in page.get("jobs", []):
            if item["name"].endswith(f"/{job}"):
                return item
        if not (token := page.get("nextPageToken", "")):
            return {}


def check_fields(cloud: Cloud, flags: str) -> None:
    report = cloud.runwitness(f"audit --json {flags}").stdout
    if '"findings"' in report:
        cloud.assume("fields-classed", "UnclassifiedField" not in report)


def success_and_override(cloud: Cloud) -> None:
    job = create_job(cloud, "success", "--tasks 2")
    before = listed_job(cloud, job)
    run = start(cloud, job)
    counting = cloud.until(f"jobs/{job}", lambda it: it.get("executionCount") == 1)
    cloud.assume("counted-run-exists", bool(cloud.get(f"jobs/{job}/executions/{run}")))
    execution = cloud.keep("v2-execution-succeeded-live", ended(cloud, job, run))
    cloud.keep("v2-job-live", counting)
    after = listed_job(cloud, job)
    cloud.assume("run-shows-in-list", before != after)
    for field in ("generation", "updateTime"):
        cloud.assume("run-leaves-job", before.get(field) == after.get(field))
    image = execution["template"]["containers"][0]["image"]
    cloud.assume("digest-shown", "@sha256:" in image)
    cloud.assume("several-tasks", execution.get("succeededCount") == 2)
    described = cloud.gcloud(f"jobs executions describe {run} --format json")
    in_v1 = cloud.keep("v1-execution-succeeded-live", json.loads(described))
    generation = str(in_v1["metadata"]["generation"])
    cloud.assume("both-apis", generation == execution["generation"])
    prove = f"prove --image {JOB} --job {job}"
    cloud.expect("a success", prove, 0)

    overridden = ended(cloud, job, start(cloud, job, "--update-env-vars BY_HAND=1"))
    cloud.keep("v2-execution-overridden-live", overridden)
    cloud.assume("override-shown", "BY_HAND" in json.dumps(overridden["template"]))
    cloud.expect("an override after the migration", prove, 2, "--allow")
    cloud.expect("an override that is allowed", f"{prove} --allow-env BY_HAND", 0)
    check_fields(cloud, f"--job {job}")


def failure(cloud: Cloud) -> None:
    job = create_job(cloud, "failure", "--set-env-vars FAIL_RATE=1")
    cloud.keep("v2-execution-failed-live", ended(cloud, job, start(cloud, job)))
    cloud.expect("a failure", f"prove --image {JOB} --job {job}", 1, "ASDEPLOY184")


def cancellation(cloud: Cloud) -> None:
    job = create_job(cloud, "cancel", "--set-env-vars SLEEP_MS=540000")
    run = start(cloud, job)
    cloud.gcloud(f"jobs executions cancel {run}")
    cloud.keep("v2-execution-cancelled-live", ended(cloud, job, run))
    cloud.expect("a cancellation", f"prove --image {JOB} --job {job}", 1, "ASDEPLOY185")


def two_at_once_and_a_deleted_run(cloud: Cloud) -> None:
    job = create_job(cloud, "twice", "--set-env-vars SLEEP_MS=120000")
    runs = [start(cloud, job), start(cloud, job)]
    cloud.expect("two runs at once", f"prove --image {JOB} --job {job}", 0)
    cloud.expect("their overlap", f"audit --job {job}", 1, "overlapped")
    first = cloud.get(f"jobs/{job}/executions?pageSize=1")
    token = quote(first.get("nextPageToken", ""), safe="")
    second = cloud.get(f"jobs/{job}/executions?pageSize=50&pageToken={token}")
    cloud.keep("v2-list-of-executions-second-page-live", second)
    listed = first.get("executions", []) + second.get("executions", [])
    names = [execution["name"].split("/")[-1] for execution in listed]
    cloud.assume("newest-first", names == runs[::-1])

    cloud.gcloud(f"jobs executions delete {runs[1]}")
    after = cloud.keep("v2-job-after-a-deleted-run-live", cloud.get(f"jobs/{job}"))
    cloud.assume("deleted-run-counted", after.get("executionCount") == 2)
    cloud.expect("a deleted run", f"audit --job {job}", 1, "RW151")


def image_index(cloud: Cloud) -> None:
    job = create_job(cloud, "index", "--args=-V", MULTI_PLATFORM)
    cloud.keep("v2-execution-of-an-index-live", ended(cloud, job, start(cloud, job)))
    prove = f"prove --image {MULTI_PLATFORM} --job {job}"
    cloud.expect("an image index", prove, 0)
    # Exit 2 means that the registry could not be read, so nothing was seen.
    exit_code = cloud.runwitness(f"{prove} --not-before {cloud.began}").returncode
    if exit_code in (0, 1):
        cloud.assume("index-child", exit_code == 0)


def shares(service: dict) -> dict[str, int]:
    statuses = service.get("trafficStatuses", [])
    return {
        it.get("revision", ""): it["percent"] for it in statuses if it.get("percent")
    }


def rollouts(cloud: Cloud) -> None:
    flags = f"--image {BLUE} --no-allow-unauthenticated --max-instances 1"
    name = cloud.create("services", "deploy", "web", flags)
    path = f"services/{name}"
    first = cloud.get(path)
    blue = first["latestCreatedRevision"].split("/")[-1]

    cloud.gcloud(f"deploy {name} --image {GREEN} --no-traffic --tag green")
    staged = cloud.keep("v2-service-tagged-live", cloud.get(path))
    green = staged["latestCreatedRevision"].split("/")[-1]
    revision = cloud.keep("v2-revision-live", cloud.get(f"{path}/revisions/{green}"))
    writes = int(staged["generation"]) - int(first["generation"])
    is_no_later = instant(staged["updateTime"]) <= instant(revision["createTime"])
    cloud.assume("deploy-is-one-write", writes == 1 and is_no_later)
    job = create_job(cloud, "migrate")
    serving = f"prove --image {GREEN} --service {name}"
    before_traffic = f"{serving} --job {job}={JOB} --before-traffic"
    cloud.expect("blue/green before its migration", before_traffic, 1)
    ended(cloud, job, start(cloud, job))
    cloud.expect("blue/green after its migration", before_traffic, 0)

    cloud.gcloud(f"services update-traffic {name} --to-tags green=10")
    split = cloud.keep("v2-service-split-live", cloud.get(path))
    writes = int(split["generation"]) - int(staged["generation"])
    cloud.assume("shift-is-one-write", writes == 1)
    tags = {it.get("tag"): it.get("revision") for it in split["trafficStatuses"]}
    cloud.assume("split-shown", shares(split) == {blue: 90, green: 10})
    cloud.assume("split-shown", tags.get("green") == green)
    cloud.expect("a split", serving, 1)
    cloud.expect("a canary", f"{serving} --percent 10", 0)

    pin = f"--to-revisions {blue}=100 --remove-tags green"
    cloud.gcloud(f"services update-traffic {name} {pin}")
    cloud.expect("a pin", f"audit --service {name}", 1, "RW157")
    check_fields(cloud, f"--service {name}")

    # With a tag, Cloud Run starts the revision although it gets no traffic. It cannot start, so gcloud fails.
    with suppress(StageFailed):
        cloud.gcloud(f"deploy {name} --image {JOB} --tag broken")
    failed = cloud.until(path, lambda it: not it.get("reconciling"))
    cloud.keep("v2-service-failed-live", failed)
    state = failed["terminalCondition"]["state"]
    if failed["generation"] != split["generation"] and not cloud.stopping.is_set():
        is_kept = state == "CONDITION_FAILED" and shares(failed) == {blue: 100}
        cloud.assume("failure-keeps-traffic", is_kept)
    cloud.expect("a failed revision", f"prove --image {JOB} --service {name}", 1)


def instant(time: str) -> str:
    """Google writes as many digits of a second as it needs. This form compares as text."""
    seconds, _, fraction = time.rstrip("Z").partition(".")
    return f"{seconds}.{fraction:0<9}"


def worker_pool(cloud: Cloud) -> None:
    name = cloud.create("worker-pools", "deploy", "worker", f"--image {WORKER}")
    pool = cloud.keep("v2-worker-pool-live", cloud.get(f"workerPools/{name}"))
    cloud.assume("pool-reply", bool(pool.get("instanceSplitStatuses")))
    cloud.expect("a worker pool", f"prove --image {WORKER} --worker-pool {name}", 0)
    check_fields(cloud, f"--worker-pool {name}")


STAGES = {
    "success": success_and_override,
    "failure": failure,
    "cancellation": cancellation,
    "overlap": two_at_once_and_a_deleted_run,
    "index": image_index,
    "rollouts": rollouts,
    "worker-pool": worker_pool,
}
