"""The project that the scenario plays in: what it creates there, and what it has seen."""

from __future__ import annotations

import json
import os
import re
import secrets
import subprocess
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path

LABEL = "runwitness-live"
COLLECTIONS = {"jobs": "jobs", "services": "services", "worker-pools": "workerPools"}
PATIENCE_SECONDS = 600


class StageFailed(Exception):
    """A stage could not be played to its end, which says nothing about runwitness."""


class Cloud:
    def __init__(self, project: str, region: str, runwitness: str) -> None:
        self.project, self.region, self.program = project, region, runwitness
        self.prefix = f"rw-{secrets.token_hex(4)}"
        # This machine's clock may be ahead of Google's.
        began = datetime.now(timezone.utc) - timedelta(minutes=10)
        self.began = began.strftime("%Y-%m-%dT%H:%M:%SZ")
        self.stopping = threading.Event()
        self.created: list[tuple[str, str]] = []
        self.assumptions: dict[str, bool] = {}
        self.wrong_verdicts: list[str] = []
        self.replies: dict[str, dict] = {}
        self.token = self.gcloud_output("auth", "print-access-token").strip()

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        # In a session of its own, Ctrl-C does not cut a write short, so nothing appears after the clean-up.
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
            check=False,
        )

    def gcloud_output(self, *words: str) -> str:
        ran = self.run("gcloud", *words, "--project", self.project, "--quiet")
        if ran.returncode != 0:
            raise StageFailed(f"gcloud {' '.join(words)}: {ran.stderr.strip()}")
        return ran.stdout

    def gcloud(self, line: str) -> str:
        """One `gcloud run` command. No word of it has a space."""
        if self.stopping.is_set():
            raise StageFailed("it was interrupted")
        return self.gcloud_output("run", *line.split(), "--region", self.region)

    def create(self, group: str, verb: str, suffix: str, flags: str) -> str:
        name = f"{self.prefix}-{suffix}"
        # It is noted first, since a command that fails may have created it.
        self.created.append((group, name))
        command = verb if group == "services" else f"{group} {verb}"
        self.gcloud(f"{command} {name} --labels {LABEL}={self.prefix} {flags}")
        return name

    def get(self, path: str) -> dict:
        """A resource or a list of the v2 API. It is empty if there is none."""
        endpoint = os.environ.get(
            "RUNWITNESS_CLOUD_RUN_ENDPOINT", "https://run.googleapis.com"
        )
        url = f"{endpoint}/v2/projects/{self.project}/locations/{self.region}/{path}"
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(url, headers=headers)
        try:
            with urllib.request.urlopen(request, timeout=60) as reply:
                return json.load(reply)
        except OSError as error:
            if isinstance(error, urllib.error.HTTPError) and error.code == 404:
                return {}
            raise StageFailed(f"GET {path}: {error}") from error

    def until(self, path: str, holds: Callable[[dict], bool]) -> dict:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds(reply := self.get(path)):
            if self.stopping.wait(1) or time.monotonic() > deadline:
                raise StageFailed(f"it gave up waiting for {path}")
        return reply

    def keep(self, name: str, reply: dict) -> dict:
        self.replies[name] = reply
        return reply

    def assume(self, name: str, holds: bool) -> None:
        self.assumptions[name] = self.assumptions.get(name, True) and holds

    def runwitness(self, line: str) -> subprocess.CompletedProcess[str]:
        place = ["--project", self.project, "--region", self.region]
        has_token = "RUNWITNESS_ACCESS_TOKEN_FILE" in os.environ
        credentials = [] if has_token else ["--credentials", "gcloud"]
        return self.run(self.program, *line.split(), *place, *credentials)

    def expect(self, what: str, line: str, exit_code: int, text: str = "") -> None:
        """Checks one verdict of runwitness."""
        if line.startswith("prove"):
            line += f" --not-before {self.began}"
        ran = self.runwitness(line)
        output = ran.stdout + ran.stderr
        is_right = ran.returncode == exit_code and text in output
        print(f"{'right' if is_right else 'WRONG':9}  verdict on {what}", flush=True)
        if not is_right:
            print(f"  expected exit {exit_code}, got {ran.returncode}:\n{output}")
            self.wrong_verdicts.append(what)

    def delete(self, group: str, name: str) -> bool:
        """Deletes a resource only if it has this run's label. It says whether it is gone."""
        try:
            resource = self.get(f"{COLLECTIONS[group]}/{name}")
            if resource.get("labels", {}).get(LABEL) == self.prefix:
                self.gcloud_output(
                    "run", group, "delete", name, "--region", self.region
                )
            elif resource:
                raise StageFailed("it lacks this run's label")
        except StageFailed as error:
            print(f"Not deleted: {group} {name}: {error}")
            return False
        return True

    def save_replies(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, reply in self.replies.items():
            text = json.dumps(reply, indent=2)
            text = re.sub(r"[\w.+-]+@(?!sha256:)[\w.-]+", "account@example.com", text)
            text = re.sub(r"https://[\w.-]+\.run\.app", "https://example.run.app", text)
            # A project's number stands alone, and a digest's digits do not.
            text = re.sub(r"(?<![\w.-])\d{10,13}(?![\w-])", "123456789012", text)
            text = re.sub(rf"\b{re.escape(self.project)}\b", "demo-project", text)
            (folder / f"{name}.json").write_text(text + "\n")
