"""The release build in a scratch home, with scripted reviewers and nothing of the user's."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

PROGRAM = Path(__file__).resolve().parent.parent / "target/release/swisscheese"
# Clears whatever it is asked about, and notes the size of each prompt and the number of its hunks.
CLEARS = """
import json, sys
request = json.load(sys.stdin)
open(sys.argv[1], "a").write(f"{len(request['prompt'].encode())}\\n")
open(sys.argv[1] + ".hunks", "a").write("." * len(request["hunks"]))
print(json.dumps({"type": "coverage", "hunks": [hunk["id"] for hunk in request["hunks"]],
                  "confidence": 0.9}))
"""


class Home:
    def __init__(self, root: Path, reviewers: int = 1) -> None:
        self.root, self.sizes = root, root / "sizes"
        (root / "bin").mkdir(parents=True)
        (root / "bin/git").symlink_to(shutil.which("git") or "git")
        self.env = {"PATH": str(root / "bin"), "HOME": str(root), "SWISSCHEESE_HOME": str(root)}
        command = json.dumps([sys.executable, "-c", CLEARS, str(self.sizes)])
        seats = (
            f'[[reviewer]]\nname = "r{n}"\nagent = "command"\ncommand = {command}\n'
            for n in range(reviewers)
        )
        (root / "config.toml").write_text('[review]\nsandbox = "off"\n' + "".join(seats))

    def run(self, folder: Path, *command: str | Path) -> bytes:
        return subprocess.run(
            command, cwd=folder, env=self.env, capture_output=True, check=False
        ).stdout

    def json(self, folder: Path, command: str, *args: str) -> dict[str, Any]:
        printed: dict[str, Any] = json.loads(
            self.run(folder, PROGRAM, command, "--format", "json", *args)
        )
        return printed

    def prompt_bytes(self) -> int:
        """What has been sent since this was last asked."""
        sent = sum(map(int, self.sizes.read_text().split())) if self.sizes.exists() else 0
        self.sizes.unlink(missing_ok=True)
        return sent

    def hunks_sent(self) -> int:
        """How many hunks have been sent since this was last asked."""
        tally = self.sizes.with_suffix(".hunks")
        sent = len(tally.read_text()) if tally.exists() else 0
        tally.unlink(missing_ok=True)
        return sent


def milliseconds(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """The median time of each job. They take turns, after one round to warm up."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(1000 * (time.perf_counter() - start))
    return [median(own[1:]) for own in times]
