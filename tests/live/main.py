"""Plays a scenario in a Google Cloud project, and tests runwitness's verdicts and assumptions. See docs/live.md."""

from __future__ import annotations

import argparse
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cloud import LABEL, Cloud, StageFailed
from stages import STAGES

MANUAL = Path(__file__).resolve().parents[2] / "docs/live.md"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", required=True)
    parser.add_argument("--region", required=True)
    parser.add_argument("--runwitness", default="runwitness", help="the binary")
    parser.add_argument("--out", type=Path, required=True, help="for the replies")
    parser.add_argument("--only", choices=STAGES, help="play one stage")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    return parser.parse_args()


def play(cloud: Cloud, stage: str) -> bool:
    try:
        STAGES[stage](cloud)
    except (StageFailed, LookupError, ValueError) as error:
        print(f"The stage {stage} was not finished: {error!r}", flush=True)
        return False
    return True


def print_assumptions(cloud: Cloud) -> None:
    rows = re.findall(
        r"^\| `([\w-]+)` \| (.*) \| \w+ \|$", MANUAL.read_text(), re.MULTILINE
    )
    words = {True: "confirmed", False: "refuted", None: "not seen"}
    for name, sentence in rows:
        print(f"{words[cloud.assumptions.get(name)]:9}  {name}: {sentence}")


def main() -> int:
    args = arguments()
    cloud = Cloud(args.project, args.region, args.runwitness)
    print(
        f"This creates up to six Jobs, a service and a worker pool in {args.project}, {args.region}.\n"
        f"Their names start with {cloud.prefix}, they have the label {LABEL}, and none is public.\n"
        "They run for a few minutes, which costs a little, and are then deleted.",
        flush=True,
    )
    if not args.yes:
        print("Go on? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("Nothing was created.")
            return 1

    def stop(*_: object) -> None:
        cloud.stopping.set()
        os.write(1, b"Stopping. What was created is deleted once gcloud has ended.\n")

    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, stop)
    stages = [args.only] if args.only else list(STAGES)
    try:
        with ThreadPoolExecutor(len(STAGES)) as pool:
            finished = list(pool.map(lambda stage: play(cloud, stage), stages))
    finally:
        with ThreadPoolExecutor(len(STAGES)) as pool:
            deleted = list(pool.map(lambda it: cloud.delete(*it), cloud.created))

    print_assumptions(cloud)
    cloud.save_replies(args.out)
    print(f"The replies are in {args.out}. Nothing was uploaded.")
    if endpoint := os.environ.get("RUNWITNESS_CLOUD_RUN_ENDPOINT"):
        print(f"This is no live result: {endpoint} stood in for Google.")
    went_well = finished + deleted + list(cloud.assumptions.values())
    return 0 if all(went_well) and not cloud.wrong_verdicts else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (StageFailed, FileNotFoundError) as error:
        sys.exit(f"error: {error}")
